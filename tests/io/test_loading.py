"""`load`: file formats, encodings, irregular layouts, error locations and limits."""

import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets._utils import limits
from bizrec_widgets._utils.resources import get_resource_directory
from bizrec_widgets.io.serialization import build_template_workbook
from sample_data.generators.__main__ import write_samples
from tests.io.firms import write_csv
from tests.spreadsheets import ROWS, make_indicator_rows, make_item_list_rows, make_long_format_rows, write_workbook

parametrize_layouts = pytest.mark.parametrize(
    "make_rows", [make_item_list_rows, make_long_format_rows, make_indicator_rows]
)


def assert_matches_reference_cases(cases):
    assert {case_id: set(cases.items_of(case_id)) for case_id in cases.case_ids} == {
        row[0]: set(row[4].split(";")) for row in ROWS
    }
    assert [(attribute.name.casefold(), attribute.kind) for attribute in cases.schema.attributes] == [
        ("industry", "category"),
        ("staff", "number"),
    ]
    industry, staff = cases.values.values()
    assert list(industry) == ["café", "energy", "energy", ""]
    np.testing.assert_array_equal(staff, [12.5, 1200, 3, np.nan])
    assert list(cases.labels) == [row[1] for row in ROWS]
    assert list(cases.groups) == [0, 1, 1, 2]


def write_source_files(path, **files):
    for name, text in files.items():
        (path / f"{name}.{'toml' if name == 'schema' else 'csv'}").write_text(text, encoding="utf-8")
    return path


@parametrize_layouts
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_load_detects_separator_and_encoding(make_rows, delimiter, encoding, tmp_path):
    assert_matches_reference_cases(
        bz.load(write_csv(tmp_path / "firm.csv", make_rows(), encoding, delimiter=delimiter))
    )


def with_title(rows):
    return [["Projects, 2025; all offices"], [], *rows]


def with_empty_rows_and_columns(rows):
    return [line for row in rows for line in (["", *row[:2], "", *row[2:], ""], [""] * 3)]


def with_extra_whitespace(rows):
    return [[f" {cell}\N{NO-BREAK SPACE} ".replace(";", " ; ") for cell in row] for row in rows]


def with_decomposed_accents(rows):
    return [[unicodedata.normalize("NFD", str(cell)) for cell in row] for row in rows]


def with_decimal_commas(rows):
    return [[{12.5: "12,5", 1200: "1.200,0"}.get(cell, cell) for cell in row] for row in rows]


def with_changed_letter_case(rows):
    header = [
        "Case ID",
        "CUSTOMER",
        "Industry",
        "Staff",
        *(cell.title() if cell.startswith("item") else cell for cell in rows[0][4:]),
    ]
    return [
        header,
        *([cell.upper() if row[0] == "8" and cell in ("Energy", "x") else cell for cell in row] for row in rows[1:]),
    ]


def with_repeated_header(rows):
    return [*rows[:3], rows[0], *rows[3:]]


def with_currency_symbols(rows):
    return [[{12.5: "12,50 €", 1200: "€1.200,00"}.get(cell, cell) for cell in row] for row in rows]


def with_totals_and_footnotes(rows):
    indicator_totals = [sum(row[column_index] == "x" for row in rows) or "" for column_index in range(4, len(rows[0]))]
    totals = ["Total:", "", "", sum(row[3] or 0 for row in rows[1:]), *indicator_totals]
    return [*rows, totals, [], ["Source: our CRM"], ["* as of last May"]]


@parametrize_layouts
@pytest.mark.parametrize(
    "perturb_rows",
    [
        with_title,
        with_empty_rows_and_columns,
        with_extra_whitespace,
        with_decomposed_accents,
        with_decimal_commas,
        with_changed_letter_case,
        with_repeated_header,
        with_currency_symbols,
        with_totals_and_footnotes,
    ],
)
def test_load_is_invariant_to_layout_perturbations(make_rows, perturb_rows, tmp_path):
    assert_matches_reference_cases(bz.load(write_csv(tmp_path / "firm.csv", perturb_rows(make_rows()), delimiter=";")))


def test_footer_detection_keeps_company_named_total_and_id_only_row(tmp_path):
    rows = [["case_id", "staff"], ["Aral", 5], ["Esso", 7], ["Total", 30]]
    assert len(bz.load(write_csv(tmp_path / "oil.csv", rows))) == 3
    assert len(bz.load(write_csv(tmp_path / "oil.csv", [*rows, [], ["Agip"]]))) == 4


def test_load_parses_units_and_rejects_mixed_units():
    def load_shares(*cells, schema=None):
        return list(bz.load(pd.DataFrame({"case_id": ["a", "b", "c"], "share": cells}), schema).values["share"])

    assert load_shares("7%", "12.5 %", "-1%") == [0.07, 0.125, -0.01]
    assert load_shares("-$7", "$ 1", "2") == [-7, 1, 2]
    for mixed in (("7%", "0.5", "1%"), ("$7", "5 €", "$1")):
        with pytest.raises(bz.InputError, match=r"row 3, column 'share'.*is not in the unit of"):
            load_shares(*mixed, schema={"attributes": {"share": {"kind": "number"}}})
        assert list(np.isnan(load_shares(*mixed))) == [False, True, False]


@parametrize_layouts
@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".ods"])
def test_load_reads_workbook_with_title_and_merged_cells(make_rows, suffix, tmp_path):
    rows = [["Projects", "", ""], [""], *make_rows()]
    merged_rows = [number for number, row in enumerate(rows) if "Nordlicht" in row]
    merged = [(0, 0, 0, 2), *((merged_rows[0], merged_rows[-1], column, column) for column in (1, 2))]
    assert_matches_reference_cases(bz.load(write_workbook(tmp_path / f"firm{suffix}", rows, merged)))


def test_load_skips_merged_header_above_indicator_columns(tmp_path):
    header, *rows = make_indicator_rows()
    merged = [*((0, 1, column, column) for column in range(4)), (0, 0, 4, len(header) - 1)]
    assert_matches_reference_cases(
        bz.load(write_workbook(tmp_path / "firm.xlsx", [[*header[:4], *["KPIs"] * 5], header, *rows], merged))
    )


@parametrize_layouts
def test_load_reads_frames_and_parquet(make_rows, tmp_path):
    frame = pd.DataFrame(make_rows()[1:], columns=make_rows()[0]).replace("", None).astype({"staff": "float32"})
    frame.to_parquet(tmp_path / "firm.parquet")
    for source in (frame, frame.set_index("case_id"), tmp_path / "firm.parquet"):
        assert_matches_reference_cases(bz.load(source))


def test_load_merges_item_case_variants_unless_both_are_listed():
    cases = pd.DataFrame({"case_id": [*"abc"], "items": ["Revenue", "REVENUE", "Revenue"]})
    assert list(bz.load(cases).item_ids) == ["Revenue"]
    assert bz.load({"cases": cases, "items": pd.DataFrame({"item": ["Revenue", "REVENUE"]})}).items_of("b") == [
        "REVENUE"
    ]


def test_load_builds_case_id_from_company_and_process():
    frame = pd.DataFrame({"Company": ["A", "A", "B"], "Process": [*"pqp"], "KPIs": ["x, y", "y", "z, x"]})
    cases = bz.load(frame)
    assert {case_id: cases.items_of(case_id) for case_id in cases.case_ids} == {
        "A / p": ["x", "y"],
        "A / q": ["y"],
        "B / p": ["x", "z"],
    }
    assert (cases.schema.group, cases.schema.partition) == ("Company", "Process")


def test_load_applies_explicit_roles_and_detects_item_columns():
    rows = [(user, source, f"{source}.gov", f"size {user}") for user in "abcd" for source in "xy"]
    cases = bz.load(
        pd.DataFrame(rows, columns=["used by", "source", "url", "size"]),
        columns={"case_id": "used_by", "item": "Source"},
    )
    assert cases.items_of("c") == ["x", "y"]
    assert "size" in cases.schema.names
    assert list(cases.items["url"]) == ["x.gov", "y.gov"]


@pytest.mark.parametrize(
    "spellings",
    [
        ["2025-03-04", "2025-12-31T23:30:00+01:00"],
        ["04.03.2025", "31.12.25"],
        ["04/03/2025", "31/12/2025 10:15"],
        ["3/4/2025", "12/31/2025"],
        ["4 Mar 2025", "December 31, 2025"],
        ["20250304", "2025/12/31"],
        [pd.Timestamp(2025, 3, 4, 9), pd.Timestamp(2025, 12, 31)],
    ],
)
def test_load_parses_date_formats(spellings):
    cases = bz.load(pd.DataFrame({"case_id": "a", "item": ["x", "y"], "date": spellings}))
    assert list(cases.selections["date"]) == ["2025-03-04", "2025-12-31"]


CASES_CSV = "case_id,size\na,1\nb,2\n"
NUMBER_SCHEMA_TOML = "[attributes]\nsize = { kind = 'number' }"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"cases": ""}, "cases.csv: this table is empty"),
        ({"cases": "case_id,size\n"}, "no cases below the header"),
        ({"cases": "case_id,size\na,1\na,2\n"}, "row 3, column 'case_id': 'a' is in an earlier row"),
        ({"cases": 'case_id,size\na,"1\nb,2\n'}, "row 2: a quotation mark is never closed"),
        (
            {"cases": "case_id,size\n<<<<<<< ours\na,1\n=======\n>>>>>>> theirs\n"},
            "lines 2, 4, 5 mark a merge conflict",
        ),
        ({"cases": "case_id;size\na;1.200\nb;2\n"}, "row 2, column 'size': in '1.200' the mark may be"),
        (
            {
                "cases": "case_id,size\n" + "".join(f"{n},{n}\n" for n in range(9)) + "x,ten\n",
                "schema": NUMBER_SCHEMA_TOML,
            },
            "row 11, column 'size': 'ten'",
        ),
        ({"cases": 'case_id,items\na,"x, y"\nb,z\n'}, "may be one item or several"),
        ({"cases": CASES_CSV, "selections": "case_id,item\naa,x\n"}, "selections.csv, row 2.*Did you mean 'a'"),
        (
            {"cases": CASES_CSV, "selections": "case_id,item,date\na,x,01/02/2025\n"},
            "row 2, column 'date'.*day or the month",
        ),
        (
            {"cases": CASES_CSV, "selections": "case_id,item,date\na,x,May\n", "schema": NUMBER_SCHEMA_TOML},
            "'May' is not a whole date",
        ),
        (
            {"cases": CASES_CSV, "selections": "case_id,item,date\na,x,2025-02-30\n", "schema": NUMBER_SCHEMA_TOML},
            "not a whole date",
        ),
        ({"cases": CASES_CSV, "taxonomy": "node,parent\nx,y\ny,x\n"}, "cycle, 'x' → 'y' → 'x'"),
        ({"cases": CASES_CSV, "taxonomy": "node,parent,similarity\nx,,7\n"}, "row 2, column 'similarity'"),
        ({"cases": CASES_CSV, "schema": "[attributes]\nsiz = { kind = 'number' }"}, "Did you mean 'size'"),
        (
            {"cases": CASES_CSV, "schema": "[attributes]\nsize = { kind = 'numbr' }"},
            "schema.toml.*Did you mean 'number'",
        ),
        ({"cases": CASES_CSV, "schema": "[attributes"}, "not valid TOML"),
        (
            {"cases": "case_id,items\na,x\n", "rules": "item,attribute,allowed\nx,size,1\n"},
            "rules.csv, row 2, column 'attribute'",
        ),
    ],
)
def test_load_errors_include_location(files, message, tmp_path):
    with pytest.raises(bz.InputError, match=message):
        bz.load(write_source_files(tmp_path, **files))


@pytest.mark.parametrize("name", ["x.xlsx", "x.ods", "x.xls", "x.parquet", "x.csv", "x.bizrec"])
def test_load_rejects_content_that_does_not_match_suffix(name, tmp_path):
    (tmp_path / name).write_bytes(bytes(range(256)) * 4)
    with pytest.raises(bz.InputError, match=name):
        bz.load(tmp_path / name)


def test_load_accepts_explicit_code_page(tmp_path):
    path = write_csv(tmp_path / "firm.csv", [["case_id", "items"], ["a", "Выручка"]], "cp1251")
    assert bz.load(path, encoding="cp1251").items_of("a") == ["Выручка"]


def test_load_selects_sheets_by_name_and_notes_unused_ones(tmp_path):
    path = write_workbook(
        tmp_path / "firm.xlsx",
        make_item_list_rows(),
        Notes=[["to do", "by"]],
        Items=[["item", "name"], ["NA", "North America"]],
    )
    assert "North America" in bz.load(path).item_names
    cases = bz.load(path, sheet="Sheet")
    assert "North America" in cases.item_names
    assert "'Notes'" in cases.notes[0]
    assert_matches_reference_cases(
        bz.load(write_workbook(path, make_item_list_rows(), Cover=[["Our projects"], ["Ask us before you edit."]]))
    )


def test_file_suffixes_are_case_insensitive(tmp_path):
    for name in ("firm.BIZREC", "firm.XLSX"):
        assert_matches_reference_cases(
            bz.load(bz.load(write_csv(tmp_path / "firm.CSV", make_item_list_rows())).save(tmp_path / name))
        )


def test_load_items_reads_catalogue_with_sections_and_footnotes(tmp_path):
    rows = [["Indicator framework", "", ""], ["Target", "Indicator", "Indicator code†"], ["Goal 1. Sell more", "", ""]]
    rows += [["1.1 Grow", "Revenue a head", "C01"], ["", "Orders a day", "C02"], ["1.2 Keep", "Revenue a head", "C01"]]
    path = write_workbook(
        tmp_path / "list.xlsx",
        [*rows, ["1.2 Keep", "Churn", "C03"], ["† Our own", "", ""]],
        [(0, 0, 0, 2), (2, 2, 0, 2), (3, 4, 0, 0)],
    )
    items = bz.load_items(path, {"name": "Indicator"})
    assert items.to_numpy().tolist() == [
        ["C01", "Revenue a head", "1.1 Grow"],
        ["C02", "Orders a day", "1.1 Grow"],
        ["C03", "Churn", "1.2 Keep"],
    ]
    assert [note.rpartition(": ")[2] for note in items.attrs["notes"][-2:]] == ["3, 8.", "6."]
    assert "Churn" in bz.load(pd.DataFrame({"case_id": ["a"], "items": ["C03"]}), items=items).item_names


def test_load_rejects_sheet_with_oversized_used_range(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "case_id", "oops"
    book.save(tmp_path / "corner.xlsx")
    with pytest.raises(bz.InputError, match="stray cells"):
        bz.load(tmp_path / "corner.xlsx")


def test_load_rejects_workbook_above_memory_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_MB", 150)
    with (
        zipfile.ZipFile(write_workbook(tmp_path / "small.xlsx", make_item_list_rows())) as small,
        zipfile.ZipFile(tmp_path / "large.xlsx", "w", zipfile.ZIP_DEFLATED) as large,
    ):
        for name in small.namelist():
            large.writestr(name, small.read(name).replace(b"Nordlicht", b"N" * 10**8))
    assert_matches_reference_cases(bz.load(tmp_path / "small.xlsx"))
    with pytest.raises(bz.InputError, match="past the limit"):
        bz.load(tmp_path / "large.xlsx")


@pytest.mark.parametrize(
    "limit",
    ["MAX_ROW_COUNT", "MAX_COLUMN_COUNT", "MAX_CELL_COUNT", "MAX_CASE_COUNT", "MAX_ITEM_COUNT", "MAX_ATTRIBUTE_COUNT"],
)
def test_load_reports_each_exceeded_limit(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(bz.InputError, match=f"{limit.split('_')[1].casefold()}s are more than the limit of 1"):
        bz.load(write_csv(tmp_path / "firm.csv", make_item_list_rows()))


def test_load_rejects_oversized_file_before_reading(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**33)
    with pytest.raises(bz.InputError, match="8,192 megabytes"):
        bz.load(tmp_path / "huge.csv")


def test_template_workbook_loads(tmp_path):
    (tmp_path / "template.xlsx").write_bytes(build_template_workbook())
    assert [attribute.kind for attribute in bz.load(tmp_path / "template.xlsx").schema.attributes] == [
        "taxonomy",
        "text",
        "number",
    ]


def test_samples_match_generator_output_and_are_marked_synthetic(tmp_path, consultancy):
    write_samples(tmp_path)
    for path in tmp_path.glob("*/*"):
        assert path.read_bytes() == (get_resource_directory("sample_data") / path.relative_to(tmp_path)).read_bytes()
        assert "synthetic" in repr(bz.sample(path.parent.name))
    assert (len(consultancy), len(set(consultancy.partitions)), round(consultancy.sizes.mean())) == (82, 9, 28)
