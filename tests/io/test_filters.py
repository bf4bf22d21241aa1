"""Inferred filters: statuses, flags, credit notes and placeholder customers."""

import pandas as pd
import pytest

import bizrec_widgets as bz
from tests.io.test_control_totals import CUSTOMERS, PRODUCTS

MARKED_ROWS = (3, 10, 17)


def make_lines(header=None, usual=None, marked=None):
    """Return 24 lines. The column `header` has `marked` in `MARKED_ROWS`, and `usual` or its own values elsewhere."""
    lines = pd.DataFrame(
        {
            "Customer": [CUSTOMERS[index % 8] for index in range(24)],
            "Product": [PRODUCTS[(index + index // 8) % 6] for index in range(24)],
            "Date": [f"2025-01-{index + 1:02}" for index in range(24)],
        }
    )
    if header is not None:
        lines[header] = lines[header] if usual is None else usual
        lines.loc[list(MARKED_ROWS), header] = marked
    return lines


def count_used_rows(source, **options):
    return bz.load(source, **options).control_totals.used_row_count


@pytest.mark.parametrize(
    ("header", "usual", "marked"),
    [
        ("Status", "Shipped", "Cancelled by customer"),
        ("Status", "Confirmed", "Draft"),
        ("Statut", "Livrée", "Annulée"),
        ("Stan", "Wysłane", "Anulowane"),
        ("Durum", "Teslim", "İptal"),
        ("Статус", "Доставлен", "Отменён"),
        ("状态", "已发货", "已退货"),
        ("Belegart", "Rechnung", "Gutschrift"),
        ("Tipo", "Factura", "Nota de crédito"),
        ("Type", "out_invoice", "out_refund"),
        ("Return status", "Not returned", "Returned"),
        ("Returned", "No", "Yes"),
        ("is_refunded", "0", "1"),
        ("IsCreditNote", "false", "true"),
        ("Cancelled at", "", "2025-02-01"),
    ],
)
def test_lines_that_are_no_purchases_are_excluded(header, usual, marked):
    lines = make_lines(header, usual, marked)
    assert count_used_rows(lines) == 21
    assert count_used_rows(lines, where={header: None}) == 24


@pytest.mark.parametrize(("header", "usual", "marked"), [("Serving", "Bottle", "Draft"), ("Marital status", "M", "S")])
def test_other_columns_exclude_nothing(header, usual, marked):
    assert count_used_rows(make_lines(header, usual, marked)) == 24


def test_unknown_statuses_are_listed_in_a_warning():
    totals = bz.load(make_lines("Status", "Shipped", "Disputed")).control_totals
    assert totals.used_row_count == 24 and "'Disputed'" in totals.warnings[0]


@pytest.mark.parametrize(
    ("lines", "sample", "expected_counts"),
    [
        (make_lines("Order status", "C", "X"), "'X' (3 lines)", [24, 21, 3]),
        (make_lines("Trip", "Return", "Single"), "'Return' (21 lines)", [24, 3]),
        (make_lines("Amount", 12.5, -12.5).assign(Quantity=[1, 2] * 12), "-12.5", [21, 24]),
    ],
)
def test_ambiguous_marks_raise_a_question_that_each_option_settles(lines, sample, expected_counts):
    with pytest.raises(bz.Question) as raised:
        bz.load(lines)
    assert sample in raised.value.text
    results = [bz.load(lines, recipe=option.recipe) for option in raised.value.options]
    assert [cases.control_totals.used_row_count for cases in results] == expected_counts
    assert [count_used_rows(lines, recipe=cases) for cases in results] == expected_counts


@pytest.mark.parametrize("name", ["Unknown", "GUEST", "Walk-in Customer", "(not set)", "Laufkunde", "Consumidor Final"])
def test_placeholder_customer_is_excluded_and_counted(name):
    lines = make_lines("Customer", marked=name)
    cases = bz.load(lines)
    assert set(cases.case_ids) == set(CUSTOMERS)
    assert cases.control_totals.excluded_rows == {f"'Customer' is {name!r}": 3}
    assert name in bz.load(lines, where={"Customer": None}).case_ids


@pytest.mark.parametrize("name", ["Guest 12", "Guest House Ltd", "Cash & Carry", "Na"])
def test_customer_that_resembles_a_placeholder_is_kept(name):
    assert name in bz.load(make_lines("Customer", marked=name)).case_ids


@pytest.mark.parametrize(
    ("customer_id", "name", "line_count", "is_excluded"),
    [
        (-1, "Oak", 2, True),
        (0, "Oak", 12, True),
        (0, "Oak", 2, False),
        (99, "Walk-in", 6, True),
        (99, "Guest", 2, False),
    ],
)
def test_placeholder_id_is_recognized_by_its_value_name_and_frequency(customer_id, name, line_count, is_excluded):
    lines = make_lines().assign(**{"Customer ID": [index % 8 + 1 for index in range(24)]})
    added = lines[:line_count].assign(**{"Customer ID": customer_id, "Customer": name})
    cases = bz.load(pd.concat([lines, added], ignore_index=True))
    assert len(cases) == (8 if is_excluded else 9)
