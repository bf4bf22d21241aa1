"""Minimal exports that each cover one table layout or cell format."""

import subprocess
import sys

import openpyxl
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.io.questions import Question
from tests.io.firms import get_items_by_case
from tests.spreadsheets import write_workbook

ITEM_NAMES = ["Saw", "Drill", "Glue", "Tape", "Paint", "Brush", "Rope", "Chain"]


@pytest.fixture
def load_csv(tmp_path):
    def load_text(*rows, file_encoding="utf-8", **options):
        (tmp_path / "export.csv").write_bytes("\n".join(rows).encode(file_encoding))
        return bz.load(tmp_path / "export.csv", **options)

    return load_text


def join_notes(cases):
    return " ".join(cases.notes)


def make_deal_rows(format_row):
    """Return CSV rows for twenty firms with three products each."""
    pairs = [(firm, (firm * step + step) % 8) for firm in range(20) for step in (1, 3, 6)]
    return [
        format_row(number, f"Firm {firm}", ["Retail", "Energy"][firm % 2], product)
        for number, (firm, product) in enumerate(pairs)
    ]


def test_load_ignores_line_id_and_assigns_product_dependent_columns_to_items(load_csv):
    rows = make_deal_rows(
        lambda number, firm, sector, product: (
            f"{number},{firm},{sector},{ITEM_NAMES[product]},M{product},{80 * product + 10}"
        )
    )
    cases = load_csv("ID,Customer,Sector,Product,Maker,Price", *rows)
    assert (len(cases), cases.schema.names) == (20, ["Sector"])
    assert dict(zip(cases.item_ids, cases.items["Maker"], strict=True))["Glue"] == "M2"
    assert set(cases.selections["price"][cases.selections["item"] == "Glue"]) == {"170"}


@pytest.mark.parametrize("columns", [None, {"case_id": "Deal"}])
def test_product_dependent_amount_is_not_an_attribute(load_csv, columns):
    rows = make_deal_rows(
        lambda number, firm, sector, product: (
            f"D{number},{firm},{sector},{ITEM_NAMES[product]},{80 * product + number % 7}"
        )
    )
    cases = load_csv("Deal,Account,Sector,Product,Amount", *rows, columns=columns)
    assert (cases.schema.names, cases.schema.group) == (["Sector"], "Account")


@pytest.mark.parametrize("header", ["customerID", "Kunde", "Customer No", "CUSTOMERNAME", "Klantnummer", "Zorp"])
def test_customer_column_becomes_group_under_any_header(load_csv, header):
    rows = [
        f"O{firm}{order},K{firm},T{(5 * firm + step) % 29}"
        for firm in range(12)
        for order in "abc"
        for step in (0, 7, 16)
    ]
    cases = load_csv(f"case_id,{header},item", *rows)
    assert (len(cases), cases.schema.group, cases.schema.names) == (36, header, [])


def test_predictive_customer_segment_remains_attribute(load_csv):
    rows = [f"Firm {n},{'ABC'[n % 3]},{ITEM_NAMES[2 * (n % 3)]};{ITEM_NAMES[2 * (n % 3) + 1]}" for n in range(30)]
    cases = load_csv("Customer,Group,Products", *rows)
    assert (cases.schema.names, cases.schema.group) == (["Group"], "Customer")


def test_keys_tokens_and_phone_numbers_are_not_attributes(load_csv):
    rows = [
        f"{100 + n},{n:08x}-3fbd-79b6-1a30-d4982c036c57,555-01{n:02},"
        f"2024-{n + 1:02}-10 00:00:00.000,{10115 + n % 4},S{n % 3},Saw"
        for n in range(12)
    ]
    cases = load_csv("ClientKey,Token,Phone,Joined,Zip,Sector,Products", *rows)
    kinds = {attribute.name: attribute.kind for attribute in cases.schema.attributes}
    assert kinds == {"Joined": "date", "Zip": "category", "Sector": "category"}


@pytest.mark.parametrize(
    "header", ["CustomerID,ProductID,OrderDate", "Client,SKU,Invoice Date", "Firm,Key figure,Datum"]
)
def test_headers_match_in_any_naming_style(load_csv, header):
    cases = load_csv(header, "K1,P1,2024-01-05", "K1,P2,2024-02-05", "K2,P1,2024-03-05")
    assert get_items_by_case(cases) == {"K1": {"P1", "P2"}, "K2": {"P1"}}
    assert list(cases.selections["date"]) == ["2024-01-05", "2024-02-05", "2024-03-05"]


def test_projects_of_one_client_are_separate_cases(load_csv):
    cases = load_csv("Project ID,Client,KPI", "P1,A,x", "P1,A,y", "P2,A,z", "P3,B,x")
    assert (get_items_by_case(cases), cases.schema.group) == ({"P1": {"x", "y"}, "P2": {"z"}, "P3": {"x"}}, "Client")
    cases = load_csv("Client,Goal,KPIs", "A,Grow,x;y", "A,Save,z", "B,Grow,x")
    assert (get_items_by_case(cases), cases.schema.group) == (
        {"A / 1": {"x", "y"}, "A / 2": {"z"}, "B": {"x"}},
        "Client",
    )


NINE_VALID_ROWS = [f"F{n},{n},x,x" for n in range(9)]


@pytest.mark.parametrize(
    ("rows", "expected_case_count", "expected_note"),
    [
        (["Account,Product", "A,Saw", "A,Glue", ",Tape", "B,Saw"], 2, "'Account' is blank (row 4)"),
        (["title,area", "Margin,Finance", "Scrap,share,Plant", "Lead time,Plant"], 2, "quotation marks (row 3)"),
        (["Customer;Funding;Funding;Products", "A;4400;4.4 bn;Saw", "B;80;80 m;Glue"], 2, "'Funding (2)'"),
        (["Customer,Staff,p,q", *NINE_VALID_ROWS, "Z,ten,x,"], 10, "'ten' (row 11)"),
        (["Customer,Staff,p,q", *NINE_VALID_ROWS, "Z,10,x,later"], 10, "neither a tick nor a number there (row 11)"),
        (["Client,Item,Date", "A,x,2025-01-31", "A,y,soon", "B,x,2025-02-01"], 2, "'soon' (row 3)"),
        (["Client,Item,Qty", "A,x,2", "A,y,some", "B,x,1"], 2, "'some'"),
        (["Client,Item,Status", "A,x,Shipped", "A,y,On hold", "B,x,Shipped", "B,y,Shipped"], 2, "compared: 'Status'"),
        (["Customer,Postcode,Products", *(f"F{n},1015{n},Saw" for n in range(9)), "Z,AB1 2CD,Saw"], 10, "'Postcode'"),
    ],
)
def test_invalid_cell_is_excluded_and_reported(load_csv, rows, expected_case_count, expected_note):
    cases = load_csv(*rows)
    assert len(cases) == expected_case_count
    assert expected_note in join_notes(cases)


def test_value_outside_inferred_taxonomy_is_excluded_and_reported():
    frame = pd.DataFrame({"case_id": range(10), "trade": ["Retail"] * 9 + ["Retial"], "items": "Saw"})
    cases = bz.load({"cases": frame, "taxonomy": pd.DataFrame({"node": ["Retail"], "parent": ["Services"]})})
    assert cases.schema.attribute("trade").kind == "taxonomy"
    assert "not in the taxonomy: 'Retial' (row 11)" in join_notes(cases)


def test_inconsistent_case_attribute_takes_modal_value(load_csv):
    rows = [f"F{n},SE,{product}" for n in range(8) for product in ITEM_NAMES[:3]]
    cases = load_csv("Customer,Country,Product", "F0,Sweden,Tape", *rows)
    assert set(cases.cases["Country"]) == {"SE"}
    assert "'Country' differs within 1 case" in join_notes(cases)


def test_load_extracts_item_names_and_categories(load_csv):
    cases = load_csv(
        "Customer,Product ID,Product Name,Category", "A,P4,Paint,Decor", "A,P2,Glue,Sticky", "B,P4,Paint,Decor"
    )
    assert cases.items.to_numpy().tolist() == [["P2", "Glue", "Sticky"], ["P4", "Paint", "Decor"]]


def test_lost_open_and_returned_lines_are_excluded_and_counted(load_csv):
    rows = ["A,Saw,1,Won", "A,Glue,0,Won", "A,Tape,-2,Won", "A,Rope,1,Lost", "B,Saw,1,Won", "B,Glue,1,Proposal"]
    cases = load_csv("Customer,Product,Quantity,Stage", *rows)
    assert get_items_by_case(cases) == {"A": {"Saw"}, "B": {"Saw"}}
    assert "2 rows are left out, as 'Stage' is 'Lost', 'Proposal' (rows 5, 7)" in join_notes(cases)
    assert cases.control_totals.return_count == 2
    refunded = load_csv("Customer,Product,Amount", "A,Saw,10", "A,Saw,(10)", "A,Glue,5", "B,Saw,20", "B,Saw,-5")
    assert get_items_by_case(refunded) == {"A": {"Glue"}, "B": {"Saw"}}


def test_customer_status_does_not_filter_lines(load_csv):
    rows = [f"F{n},{'Lost' if n % 3 else 'Active'},{product}" for n in range(8) for product in ITEM_NAMES[n % 4 :][:2]]
    cases = load_csv("Customer,Status,Product", *rows)
    assert (len(get_items_by_case(cases)), cases.schema.names) == (8, ["Status"])


def test_where_filters_lines_by_any_column(load_csv):
    rows = ["Client,Land,Item,Date", "A,SE,x,2024-05-01", "A,SE,y,2025-05-01", "B,FI,x,2025-05-02"]
    assert list(load_csv(*rows, where={"Land": "se"}).case_ids) == ["A"]
    assert get_items_by_case(load_csv(*rows, where={"Item": "not x"})) == {"A": {"y"}}
    assert get_items_by_case(load_csv(*rows, where={"Date": ">= 2025-01-01"})) == {"A": {"y"}, "B": {"x"}}
    with pytest.raises(bz.InputError, match=r"no row has 'FIN'. Did you mean 'FI'"):
        load_csv(*rows, where={"Land": "FIN"})
    with pytest.raises(bz.InputError, match=r"no such column. Did you mean 'Land'"):
        load_csv(*rows, where={"Lnad": "FI"})


def test_cross_is_false_only_if_check_marks_occur(load_csv):
    assert get_items_by_case(load_csv("Customer,Saw,Glue,Tape", "A,✓,✗,✗", "B,✗,✓,✗")) == {"A": {"Saw"}, "B": {"Glue"}}
    assert get_items_by_case(load_csv("Customer,Saw,Glue", "A,✗,", "B,,✗")) == {"A": {"Saw"}, "B": {"Glue"}}


def test_item_named_x_is_not_an_indicator(load_csv):
    assert get_items_by_case(load_csv("case_id,items", "a,x", "b,x", "c,")) == {"a": {"x"}, "b": {"x"}}


def test_not_applicable_is_false_and_indicator_columns_are_reported(load_csv):
    rows = [
        "Customer,Family owned,Left us,Backup,Firewall",
        "A,Yes,No,No line,No line",
        "B,Yes,Yes,No,Yes",
        "C,No,No,Yes,Yes",
    ]
    cases = load_csv(*rows)
    assert get_items_by_case(cases) == {"B": {"Firewall"}, "C": {"Backup", "Firewall"}}
    assert cases.schema.names == ["Family owned", "Left us"]
    assert "2 columns count as items: 'Backup', 'Firewall'" in join_notes(cases)
    assert list(load_csv(*rows, columns={"ticks": ["Backup"]}).item_ids) == ["Backup"]


def test_positive_count_selects_item(load_csv):
    cases = load_csv("Customer,Employees,Bolts,Nuts,Saws,Glue", "A,0,3,0,1,0", "B,7,0,4,0,1", "C,9,2,2,0,1")
    assert get_items_by_case(cases) == {"A": {"Bolts", "Saws"}, "B": {"Nuts", "Glue"}, "C": {"Bolts", "Nuts", "Glue"}}
    assert (cases.quantities.sum(), cases.schema.names) == (14, ["Employees"])


def test_sparse_numeric_attributes_are_not_item_counts(load_csv):
    cases = load_csv("case_id,students,fees,admitted", "a,5000,,0.7", "b,,9000,", "c,300,12000,", "d,800,,0.2")
    assert (len(cases.selections), len(cases.schema.names)) == (0, 3)


def test_load_reads_baskets_with_and_without_header(load_csv):
    rows = ["saw,glue,tape", "glue", "saw,rope", "tape,glue,rope,saw"]
    expected = {str(number): set(row.split(",")) for number, row in enumerate(rows, 1)}
    assert get_items_by_case(load_csv(*rows)) == expected
    assert get_items_by_case(load_csv("Item 1,Item 2,Item 3,Item 4", *rows)) == expected
    assert get_items_by_case(load_csv("0,1,2,3", *rows)) == expected
    assert get_items_by_case(load_csv("Products", *(f'"{row}"' for row in rows))) == expected
    assert get_items_by_case(load_csv(*(f'"{row}"' for row in rows))) == expected


def test_rows_without_id_get_sequential_case_ids(load_csv):
    cases = load_csv("Sector,Staff,Products", "Retail,10,Saw;Glue", "Energy,200,Saw;Rope", "Retail,15,Glue")
    assert (list(cases.case_ids), cases.schema.names) == (["1", "2", "3"], ["Sector", "Staff"])


@pytest.mark.parametrize(
    "header",
    [
        ["id,Q1,Q2_1,Q2_2", "Number,Your sector?,Tools in use - Saw,Tools in use - Glue"],
        ["id,Q1,Q2_1,Q2_2", "Number,Your sector?,Tools - Saw,Tools - Glue", '"{""ImportId"":""id""}",a,b,c'],
        ["Respondent ID,Your sector?,Which tools do you use?,", ",Response,Saw,Glue"],
        ["id,Your sector?,Tools [Saw],Tools [Glue]"],
    ],
)
def test_load_reads_survey_with_option_columns(load_csv, header):
    cases = load_csv(*header, "1,Retail,Saw,", "2,Energy,Saw,Glue", "3,Retail,,Glue")
    assert get_items_by_case(cases) == {"1": {"Saw"}, "2": {"Saw", "Glue"}, "3": {"Glue"}}
    assert cases.schema.names == ["Your sector?"]


def test_load_reads_items_from_multiple_choice_column(load_csv):
    answers = ["Saw, Glue", "Glue, Tape", "Saw", "Saw, Tape", "Tape, Glue, Saw", "NA"]
    rows = [f'Firm {number},"Lund, Sweden",{number % 2},"{answer}"' for number, answer in enumerate(answers)]
    cases = load_csv("Company,Where are you?,Response,Which do you use?", *rows)
    assert (len(cases), list(cases.item_ids)) == (6, ["Glue", "Saw", "Tape"])


def test_load_reads_printed_list_with_separator_lines_and_units(load_csv):
    rule = "-" * 30
    cases = load_csv(
        "Sales", rule, "|Customer|Material|Qty|", f"|{rule}|", "|0100|M-1| 2 ST|", "|0100|M-2| 1 ST|", rule
    )
    assert (get_items_by_case(cases), list(cases.quantities)) == ({"0100": {"M-1", "M-2"}}, [2, 1])


def test_header_detection_skips_wide_metadata_row(load_csv):
    settings = '"EXTF";700;21;"Buchungsstapel";12;20240101;1001;5;20241231;4'
    cases = load_csv(
        settings, "Umsatz;Konto;Artikel;Belegdatum", "12,50;10001;Saw;31.01.2024", "5,00;10001;Glue;01.02.2024"
    )
    assert get_items_by_case(cases) == {"10001": {"Saw", "Glue"}}


def test_load_reports_filter_that_excludes_all_cases(load_csv):
    with pytest.raises(bz.InputError, match=r"no case remains.*'Stage' is 'Lost'"):
        load_csv("Customer,Product,Stage", "A,x,Lost", "B,y,Lost")


def test_load_reads_lines_without_header(load_csv):
    cases = load_csv(
        *(
            f"{firm} Ltd,{ITEM_NAMES[(n + step) % 8]},2025-01-1{step}"
            for n, firm in enumerate("ABCDEF")
            for step in (1, 2, 4)
        )
    )
    assert (len(cases), len(cases.selections)) == (6, 18)


def test_pivot_table_blanks_raise_question(load_csv):
    rows = ["Customer,Product", "A,Saw", ",Glue", "B,Saw", ",Tape"]
    with pytest.raises(Question, match=r"row 3.*what does a blank cell mean") as raised:
        load_csv(*rows)
    assert get_items_by_case(load_csv(*rows, recipe=raised.value.options[0].recipe)) == {
        "A": {"Saw", "Glue"},
        "B": {"Saw", "Tape"},
    }
    assert get_items_by_case(load_csv(*rows, recipe=raised.value.options[1].recipe)) == {"A": {"Saw"}, "B": {"Saw"}}


def test_formula_error_is_not_an_item(load_csv, tmp_path):
    cases = load_csv("Customer,Product", "A,Saw", "A,#N/A", "B,#N/A", "B,Glue")
    assert list(cases.item_ids) == ["Glue", "Saw"]
    assert "(rows 3, 4)" in join_notes(cases)
    book = openpyxl.Workbook()
    for row in (["Customer", "Product"], ["A", "Saw"], ["A", "#REF!"], ["B", "Saw"]):
        book.active.append(row)
    book.save(tmp_path / "errors.xlsx")
    assert "'Product' names no item (row 3)" in join_notes(bz.load(tmp_path / "errors.xlsx"))


def test_null_placeholder_is_not_a_customer(load_csv):
    assert get_items_by_case(load_csv("CustomerID,SKU", "17,x", "17,y", "NA,x", "18,x")) == {
        "17": {"x", "y"},
        "18": {"x"},
    }
    assert get_items_by_case(load_csv("CustomerID,SKU", "17.0,x", "17.0,y", ",x", "18.0,x")) == {
        "17": {"x", "y"},
        "18": {"x"},
    }
    assert get_items_by_case(load_csv("Customer,SKU", "A,x", "A,y", "NULL,x", "B,NULL")) == {"A": {"x", "y"}}


def test_load_items_infers_category_from_header():
    catalogue = pd.DataFrame(
        {"productID": [1, 2], "productName": ["Saw", "Glue"], "categoryID": 1, "packSize": ["5 a box", "one"]}
    )
    assert bz.load_items(catalogue).iloc[0].to_dict() == {
        "item": "1",
        "name": "Saw",
        "category": "1",
        "packSize": "5 a box",
    }


@pytest.mark.parametrize("cell", ["Warenkorb\nUmsatz\r\nNA", "['Warenkorb', 'Umsatz', 'NA']"])
def test_load_splits_multiline_cells_and_list_literals(load_csv, cell):
    assert get_items_by_case(load_csv("Customer,KPIs", f'A,"{cell}"', "B,Umsatz"))["A"] == {"Warenkorb", "Umsatz", "NA"}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1. 2. 2025", "13. 2. 2025"], ["2025-02-01", "2025-02-13"]),
        (["25-02-01", "24-12-13", "25-01-30"], ["2025-02-01", "2024-12-13", "2025-01-30"]),
        (["01-03-17", "25-10-16", "13-01-17"], ["2017-03-01", "2016-10-25", "2017-01-13"]),
        (["2/1/69", "2/13/99"], ["1969-02-01", "1999-02-13"]),
        (["45296", "45297.5"], ["2024-01-05", "2024-01-06"]),
        (["3. März 2025", "1 févr. 2025", "04-DIC-24"], ["2025-03-03", "2025-02-01", "2024-12-04"]),
    ],
)
def test_date_format_is_inferred_per_column(load_csv, cells, expected):
    cases = load_csv("Client;Item;Date", *(f"A;x{index};{cell}" for index, cell in enumerate(cells)))
    assert list(cases.selections["date"]) == expected


def test_ambiguous_date_uses_sibling_format_or_raises_question(load_csv):
    assert load_csv("Client,Item,Date,Due", "A,x,01/02/2025,01/31/2025").selections["date"][0] == "2025-01-02"
    with pytest.raises(Question, match=r"row 2, column 'Date'.*formats=\{'Date': 'day first'\}"):
        load_csv("Client,Item,Date", "A,x,01/02/2025")
    assert (
        load_csv("Client,Item,Date", "A,x,01/02/2025", formats={"Date": "month first"}).selections["date"][0]
        == "2025-01-02"
    )


def test_ambiguous_decimal_point_in_text_raises_question(load_csv, tmp_path):
    rows = [["Client", "Staff"], ["A", "1.200"], ["B", "950"], ["C", "12.500"]]
    workbook = write_workbook(tmp_path / "text.xlsx", rows)
    loaders = [lambda **options: bz.load(workbook, **options)]
    loaders += [lambda mark=mark, **options: load_csv(*map(mark.join, rows), **options) for mark in ";\t"]
    for loader in loaders:
        with pytest.raises(Question, match=r"'1.200' the mark may be"):
            loader()
        assert list(loader(formats={"Staff": "decimal comma"}).values["Staff"]) == [1200, 950, 12500]
    typed = write_workbook(tmp_path / "typed.xlsx", [["Client", "Staff"], ["A", 1.234], ["B", 950]])
    assert list(bz.load(typed).values["Staff"]) == [1.234, 950]


def test_query_uses_decimal_mark_of_source(load_csv):
    cases = load_csv("Client;Staff;Share;Items", "A;1.200;0,5;x", "B;950;0,25;y")
    assert list(cases.values["Staff"]) == [1200, 950]
    assert cases.cell("Staff", "1.200") == "1200"


@pytest.mark.parametrize(("name", "encoding"), [("Dvořák", "cp1250"), ("Müller", "mac_roman"), ("Škoda", "utf-8-sig")])
def test_explicit_encoding_overrides_detection(load_csv, name, encoding):
    assert list(load_csv("Client,Item", f"{name},x", file_encoding=encoding, encoding=encoding).case_ids) == [name]


def test_encoding_detection_prefers_utf_8_for_accented_capitals(load_csv):
    rows = [f"K{n % 9},P{n % 7},{n},Ölwerk" for n in range(300)]
    assert "VERKÄUFER" in load_csv("KUNDENNR,ARTIKEL,QUANTITÉ,VERKÄUFER", *rows).cases


def test_assumed_code_page_is_reported_with_examples(load_csv):
    assert "'Gyõr'. If these letters are wrong" in join_notes(load_csv("Client,Item", "Győr,x", file_encoding="cp1250"))
    with pytest.raises(Question, match="Which encoding") as raised:
        load_csv("Client,Item", "Françoise,x", file_encoding="mac_roman")
    assert "Western European (Mac Roman): Françoise" in [option.label for option in raised.value.options]


def test_load_does_not_change_csv_field_size_limit(tmp_path):
    (tmp_path / "long.csv").write_text(f"case_id,goal\na,{'word ' * 50_000}\n")
    script = (
        "import csv, sys; before = csv.field_size_limit(); import bizrec_widgets as bz;"
        "assert len(bz.load(sys.argv[1]).cases['goal'][0]) == 249_999; assert csv.field_size_limit() == before"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "long.csv"], check=True)


def test_parquet_error_without_pyarrow_names_extra(tmp_path, monkeypatch):
    (tmp_path / "lines.parquet").touch()
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(bz.InputError, match=r"\[parquet\]"):
        bz.load(tmp_path / "lines.parquet")
