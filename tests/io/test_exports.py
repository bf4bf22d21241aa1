"""Exports in the layouts of common systems load automatically and reproduce the firm's sales."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import bizrec_widgets as bz
from tests.io.firms import build_export_rows, get_items_by_case, make_firm, write_csv
from tests.io.layouts import MULTI_TABLE_LAYOUTS, SINGLE_TABLE_LAYOUTS

CUSTOMER_ATTRIBUTE_FIELDS = {"sector", "staff", "revenue", "joined", "city", "country", "postcode", "manager_number"}


def group_fields_by_header(layouts):
    pairs = [pair.strip().rsplit(": ", 1) for layout in layouts for pair in layout.split(",")]
    fields = {}
    for header, field in pairs:
        fields.setdefault(header, set()).add(field.rstrip("^"))
    return fields


def assert_import_is_correct(cases, firm, case_field, item_field, layouts):
    fields = group_fields_by_header(layouts)
    exported = set().union(*fields.values())
    has_statuses = any("/" in field for field in exported)
    assert get_items_by_case(cases) == firm.compute_expected_items(case_field, item_field, has_statuses)

    lines = [line for line in firm.lines if line["is_won"] or not has_statuses]
    if "date" in exported:
        assert sorted(cases.selections["date"]) == sorted(line["date"].isoformat() for line in lines)
    if "quantity" in exported:
        assert cases.quantities.sum() == sum(line["quantity"] for line in lines)
    if "value" in exported or {"price", "quantity"} <= exported:
        assert cases.line_values.sum() == pytest.approx(sum(line["value"] for line in lines))
    products = {str(product[item_field]): product for product in firm.products}
    if "product" in exported:
        assert list(cases.item_names) == [products[item_id]["product"] for item_id in cases.item_ids]
    grouping = next((field for field in ("category", "subcategory") if field in exported), None)
    if grouping:
        assert list(cases.items["category"]) == [products[item_id][grouping] for item_id in cases.item_ids]

    compared = {field for name in cases.schema.names for field in fields[name]}
    assert {field for field in compared if not field.startswith("=")} - {"created", "date"} <= CUSTOMER_ATTRIBUTE_FIELDS
    assert exported & {"sector", "staff", "country"} <= compared
    assert not any(cases.kinds[name].is_numeric and "postcode" in fields[name] for name in cases.schema.names)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", SINGLE_TABLE_LAYOUTS)
def test_load_reads_single_table_export(name, seed, tmp_path):
    case_field, item_field, layout, formats = SINGLE_TABLE_LAYOUTS[name]
    firm = make_firm(seed)
    delimiter = ";" if formats.get("decimal") == "," else ","
    cases = bz.load(
        write_csv(tmp_path / "export.csv", build_export_rows(firm.lines, layout, **formats), delimiter=delimiter)
    )
    assert_import_is_correct(cases, firm, case_field, item_field, [layout])


def build_export_frames(firm, tables):
    frames = {}
    for name, (rows, layout) in tables.items():
        header, *body = build_export_rows(getattr(firm, rows), layout)
        frames[name] = pd.DataFrame(body, columns=header).drop_duplicates()
    return frames


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", MULTI_TABLE_LAYOUTS)
def test_load_joins_multi_table_export(name, seed):
    case_field, item_field, tables = MULTI_TABLE_LAYOUTS[name]
    firm = make_firm(seed)
    cases = bz.load(build_export_frames(firm, tables))
    assert_import_is_correct(cases, firm, case_field, item_field, [layout for _, layout in tables.values()])
    assert len(cases.items) == len(firm.products)
    if any(rows == "customers" for rows, _ in tables.values()):
        assert len(cases) == len(firm.customers)


def test_load_is_equal_for_directory_file_list_workbook_and_database(tmp_path):
    frames = build_export_frames(make_firm(0), MULTI_TABLE_LAYOUTS["classic models"][2])
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "README.txt").write_text("Exported for the consultants, with thanks.")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection, pd.ExcelWriter(tmp_path / "shop.xlsx") as book:
        for name, frame in frames.items():
            frame.to_csv(tmp_path / "folder" / f"{name}.csv", index=False)
            frame.to_sql(name, connection, index=False)
            frame.to_excel(book, sheet_name=name, index=False)
    expected = bz.load(frames)
    for source in ("folder", "shop.db", "shop.xlsx"):
        assert bz.load(tmp_path / source).fingerprint == expected.fingerprint
    assert bz.load(list((tmp_path / "folder").glob("*.csv"))).fingerprint == expected.fingerprint


def test_load_stacks_yearly_files(tmp_path):
    case_field, item_field, layout, _ = SINGLE_TABLE_LAYOUTS["online retail"]
    firm = make_firm(0)
    for year in (2023, 2024):
        write_csv(
            tmp_path / f"sales {year}.csv",
            build_export_rows([line for line in firm.lines if line["year"] == year], layout),
        )
    assert_import_is_correct(bz.load(tmp_path), firm, case_field, item_field, [layout])


def test_load_excludes_orders_listed_in_returns_sheet():
    case_field, item_field, layout, _ = SINGLE_TABLE_LAYOUTS["superstore"]
    firm = make_firm(0)
    returned = [line for line in firm.lines if not line["is_won"]]
    frames = build_export_frames(firm, {"Orders": ("lines", layout)})
    frames["Returns"] = pd.DataFrame({"Returned": "Yes", "Order ID": [line["order_code"] for line in returned]})
    assert get_items_by_case(bz.load(frames)) == firm.compute_expected_items(case_field, item_field)


def test_load_reads_grouped_report_with_subtotals(tmp_path):
    firm = make_firm(0)
    layout = (
        "Date: date, Transaction Type: =Invoice, Num: order_id, Product/Service: product, Qty: quantity, Amount: value"
    )
    rows = [["Our Firm"], ["Sales by Customer Detail"], [], ["", *build_export_rows([], layout)[0]]]
    for customer in sorted({line["customer"] for line in firm.lines}):
        lines = [line for line in firm.lines if line["customer"] == customer]
        total = [f"Total for {customer}", "", "", "", "", "", f"${sum(line['value'] for line in lines):,.2f}"]
        rows += [[customer], *(["", *row] for row in build_export_rows(lines, layout)[1:]), total]
    rows += [
        ["TOTAL", "", "", "", "", "", f"{sum(line['value'] for line in firm.lines):.2f}"],
        [],
        ["Accrual basis, as of May 5"],
    ]
    assert_import_is_correct(bz.load(write_csv(tmp_path / "report.csv", rows)), firm, "customer", "product", [layout])
