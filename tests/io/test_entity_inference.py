"""Exports in which the highest-scoring customer or item columns are wrong or ambiguous."""

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from tests.io.test_inference import LINES, assert_items, build_export, make_lines


def select_option(preview, label_part):
    option = next(option for option in preview.questions[0].options if label_part in option.label)
    return preview.revised(option.recipe)


def test_columns_without_true_marks_are_not_items():
    export = build_export(order_id="order", Zeta="product", Quantity="quantity", Price="price", Date="date")
    export = export.assign(**{f"Kappa {letter}": "0" for letter in "abcdefghij"})
    assert_items(bz.load(export), "order")


@pytest.mark.parametrize("flag_count", [0, 10])
def test_repeated_orders_without_item_column_raise_question(flag_count):
    export = build_export(order_id="order", Price="price")
    export = export.assign(**{f"Kappa {index}": (LINES.index == index).astype(int) for index in range(flag_count)})
    preview = bz.preview(export)
    assert preview.cases is None
    assert preview.questions


def test_ambiguous_customer_name_raises_question_that_offers_id():
    lines = make_lines(96).assign(user=lambda lines: 500 + lines["order"] % 21)
    preview = bz.preview(build_export(lines, UserId="user", CustomerName="customer", Product="product"))
    assert preview.cases is None
    assert_items(select_option(preview, "UserId").cases, "user", lines=lines)


def test_foreign_key_under_unknown_header_is_offered_as_customer():
    lines = make_lines(96).assign(buyer=[f"Z{index % 13}" for index in range(96)])
    sales = build_export(lines, OrderId="order", Zeta="buyer", Product="product", Quantity="quantity")
    lookup = pd.DataFrame({"Zeta": lines["buyer"].unique(), "Theta": [*"ab" * 6, "c"]})
    preview = bz.preview({"sales": sales, "omega": lookup})
    assert preview.cases is None
    assert_items(select_option(preview, "Zeta").cases, "buyer", lines=lines)


@pytest.mark.parametrize("prefix", ["Zeta", "Kappa"])
def test_count_columns_and_flag_columns_are_alternative_items(prefix):
    rng = np.random.default_rng(0)
    export = pd.DataFrame({"CustomerId": range(100, 160)})
    for name in ("Saw", "Glue", "Tape", "Rope"):
        export[f"Zeta {name}"] = rng.integers(1, 400, 60) * (np.arange(60) % 20 > 0)
    export["Sector"] = ["Retail", "Energy"] * 30
    for name in ("Alder", "Birch", "Cedar"):
        export[f"Kappa {name}"] = rng.integers(0, 2, 60)
    preview = bz.preview(export)
    assert preview.cases is None
    cases = select_option(preview, prefix).cases
    assert set(cases.selections["item"]) == {header for header in export if header.startswith(prefix)}
