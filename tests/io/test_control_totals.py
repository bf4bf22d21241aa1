"""Control totals: every row that is read is either used or excluded for one reason, in every shape of source."""

import random
from collections import Counter

import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import bizrec_widgets as bz
from bizrec_widgets.cli import main

CUSTOMERS = ("Alder", "Birch", "Cedar", "Dogwood", "Elm", "Fir", "Ginkgo", "Hazel")
PRODUCTS = ("Saw", "Drill", "Glue", "Rasp", "Clamp", "Tape")
DEFECTS = {
    "blank customer": {"Customer": ""},
    "placeholder": {"Customer": "Guest"},
    "cancelled": {"Status": "Cancelled"},
    "blank item": {"Product": ""},
    "currency": {"Currency": "JPY"},
}


def make_lines(seed):
    """Return order lines, and the number of defects in each. A line may have several, or be a return."""
    rng = random.Random(seed)
    rows, defect_counts = [], []
    for index in range(rng.randint(80, 160)):
        quantity = -1 if rng.random() < 0.05 else rng.randint(1, 5)
        row = {
            "Customer": rng.choice(CUSTOMERS),
            "Product": rng.choice(PRODUCTS),
            "Date": f"2025-{index % 12 + 1:02}-{rng.randint(1, 28):02}",
            "Status": "Shipped",
            "Quantity": quantity,
            "Amount": quantity * rng.randint(100, 900) / 4,
            "Currency": "EUR",
        }
        defects = [cells for cells in DEFECTS.values() if rng.random() < 0.04]
        for cells in defects:
            row |= cells
        rows.append(row)
        defect_counts.append(len(defects))
    return pd.DataFrame(rows), pd.Series(defect_counts)


def write_flat_file(lines, directory):
    lines.to_csv(directory / "lines.csv", index=False)
    return 0


def write_monthly_files(lines, directory):
    """Write two parts, each with a misaligned row."""
    for month, part in enumerate((lines[:40], lines[40:]), 1):
        misaligned_row = "Oak, Ltd,Saw,2025-01-01,Shipped,1,5,EUR\n"
        (directory / f"sales 2025-0{month}.csv").write_text(part.to_csv(index=False) + misaligned_row)
    return 2


def write_joined_tables(lines, directory):
    """Write the lines and a product table. The footnote of the latter is no row of the lines."""
    ids = {name: f"P{index}" for index, name in enumerate(PRODUCTS)}
    lines.assign(Product=lines["Product"].map(ids)).rename(columns={"Product": "Product ID"}).to_csv(
        directory / "lines.csv", index=False
    )
    products = "".join(f"{product_id},{name}\n" for name, product_id in ids.items())
    (directory / "products.csv").write_text(f"Product ID,Product name\n{products}\nSource: the catalogue of 2025\n")
    return 0


@pytest.mark.parametrize("write_source", [write_flat_file, write_monthly_files, write_joined_tables])
@pytest.mark.parametrize("seed", range(8))
def test_rows_read_equal_used_plus_excluded(write_source, seed, tmp_path):
    lines, defect_counts = make_lines(seed)
    extra_row_count = write_source(lines, tmp_path)
    totals = bz.load(tmp_path, currency="EUR", rates={"JPY": None}).control_totals
    expected = lines[defect_counts == 0]
    assert totals.read_row_count == len(lines) + extra_row_count == totals.used_row_count + totals.excluded_row_count
    assert totals.used_row_count == totals.line_count == len(expected)
    assert (totals.customer_count, totals.item_count) == (expected["Customer"].nunique(), expected["Product"].nunique())
    assert (totals.first_date, totals.last_date) == (expected["Date"].min(), expected["Date"].max())
    assert (totals.total_value, totals.currency) == (pytest.approx(expected["Amount"].sum()), "EUR")
    assert totals.return_count == (expected["Quantity"] < 0).sum()
    assert totals.return_value == pytest.approx(expected["Amount"].clip(upper=0).sum())


@pytest.mark.parametrize("shape", ["lists", "indicators"])
@pytest.mark.parametrize("seed", range(5))
def test_rows_with_several_items_count_once(shape, seed):
    rng = random.Random(seed)
    baskets = [rng.sample(PRODUCTS, rng.randint(0, 4)) for _ in range(40)]
    frame = pd.DataFrame({"Customer": [f"Firm {index}" if index % 13 else "" for index in range(1, 41)]})
    frame["Region"] = [rng.choice(["North", "South", "East"]) for _ in baskets]
    if shape == "lists":
        frame["Products"] = list(map("; ".join, baskets))
    else:
        frame = frame.assign(**{name: [int(name in basket) for basket in baskets] for name in PRODUCTS})
    totals = bz.load(frame, where={"Region": "not East"}).control_totals
    is_used = (frame["Customer"] != "") & (frame["Region"] != "East")
    assert (totals.read_row_count, totals.used_row_count) == (40, is_used.sum())
    assert totals.excluded_row_count == 40 - is_used.sum()
    assert totals.line_count == sum(len(baskets[index]) for index in frame.index[is_used])


def test_standard_layout_counts_the_lines_of_excluded_cases():
    cases = pd.DataFrame({"case_id": ["a", "b", "c"], "region": ["North", "South", "North"]})
    selections = pd.DataFrame({"case_id": list("aabbc"), "item": ["Saw", "Glue", "Saw", "Tape", "Saw"]})
    totals = bz.load({"cases": cases, "selections": selections}, where={"region": "North"}).control_totals
    assert (totals.table, totals.read_row_count, totals.used_row_count) == ("selections", 5, 3)
    assert totals.excluded_rows == {"the case is left out": 2}


def test_section_titles_and_subtotals_are_counted(tmp_path):
    rows = ["Customer,Product,Date,Amount"]
    for index, customer in enumerate(CUSTOMERS):
        rows += [f"{customer},,,", f",{PRODUCTS[index % 6]},2025-01-13,5", f",{PRODUCTS[index % 5]},2025-02-14,7"]
        rows.append(f"Total for {customer},,,12")
    (tmp_path / "report.csv").write_text("\n".join(rows))
    totals = bz.load(tmp_path / "report.csv").control_totals
    assert (totals.read_row_count, totals.used_row_count, totals.total_value) == (32, 16, 96)
    assert Counter(totals.excluded_rows.values()) == {8: 2}


def test_unread_tables_and_error_cells_are_reported():
    lines = pd.DataFrame({"Customer": list("ABAB"), "Product": list("xyyx"), "Amount": ["1.5", "#DIV/0!", "2", "3"]})
    holidays = pd.DataFrame({"Holiday": ["Easter", "Whitsun"], "Length": [4, 3]})
    totals = bz.preview({"lines": lines, "holidays": holidays}).control_totals
    assert totals.unread_tables == {"holidays": 2}
    assert (totals.used_row_count, totals.excluded_row_count, totals.total_value) == (4, 0, 6.5)
    assert "#DIV/0!" in repr(totals) and "There is no usable value in 1 line." in totals.warnings


def test_totals_do_not_outlive_an_edit(wholesale):
    assert wholesale.control_totals.line_count == len(wholesale.selections)
    assert wholesale.without(["s001"]).control_totals is None


def test_command_prints_totals_to_standard_error(tmp_path):
    lines, defect_counts = make_lines(0)
    write_flat_file(lines, tmp_path)
    result = CliRunner().invoke(main, ["audit", str(tmp_path), "--currency", "EUR", "--rate", "JPY=drop"])
    used_lines = lines[defect_counts == 0]
    assert f"Rows of lines: {len(lines)} read, {len(used_lines)} used" in result.stderr
    assert f"Total value: {used_lines['Amount'].sum():,.2f} EUR" in result.stderr and "Rows of" not in result.stdout


def test_error_cells_and_uncached_formulas_are_counted(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Customer", "Product", "Amount"])
    for index, amount in enumerate([1.5, 2.5, 3.5, 4.5, 5.5, "#REF!", "=C2*2", "=C3*2"]):
        workbook.active.append([CUSTOMERS[index % 3], PRODUCTS[index % 4], amount])
    workbook.save(tmp_path / "sales.xlsx")
    totals = bz.load(tmp_path / "sales.xlsx").control_totals
    assert (totals.read_row_count, totals.used_row_count, totals.total_value) == (8, 8, 17.5)
    assert "#REF!" in repr(totals) and "formula" in repr(totals)
    assert "There is no usable value in 3 lines." in totals.warnings
