"""Files as other programs save them give the right tables, or an error that names the cause."""

import sqlite3
import uuid
from contextlib import closing
from datetime import date, datetime
from pathlib import PureWindowsPath

import openpyxl
import pytest

import bizrec_widgets as bz
from bizrec_widgets._utils.parsing.dates import parse_date
from bizrec_widgets.io.layout.sources import build_source_tables, read_source
from bizrec_widgets.io.readers.databases import build_read_only_uri
from tests.io.firms import get_items_by_case, write_csv

HEADER = ["Customer", "Product", "Date", "Quantity", "Price"]
LINES = [
    ["Alder", "Glue", "2025-01-13", "5", "3.2"],
    ["Birch", "Saw", "2025-01-18", "3", "12.5"],
    ["Cedar", "Saw", "2025-02-23", "4", "12.5"],
    ["Alder", "Drill", "2025-03-02", "4", "89.9"],
    ["Birch", "Rasp", "2025-03-07", "2", "5.6"],
    ["Cedar", "Glue", "2025-04-12", "1", "3.2"],
]


def read_tables(source):
    return build_source_tables(read_source(source), bz.Recipe())


def read_rows(source):
    (table,) = read_tables(source).values()
    return [table.headers, *table.to_table().frame.to_numpy().tolist()]


def write_files(directory, rows_by_path):
    for relative_path, rows in rows_by_path.items():
        (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
        write_csv(directory / relative_path, rows)
    return directory


@pytest.mark.parametrize(
    "paths", [("Sales/Sales 2024.csv", "Sales/Sales 2025.csv"), ("2024/sales.csv", "2025/sales.csv")]
)
def test_files_in_subdirectories_are_read_and_stacked(tmp_path, paths):
    write_files(tmp_path, {paths[0]: [HEADER, *LINES[:3]], paths[1]: [HEADER, *LINES[3:]]})
    assert read_rows(tmp_path) == [HEADER, *LINES]


@pytest.mark.parametrize(
    "path", ["copy/sales.csv", "old/sales 2.csv", ".git/lines.csv", "__MACOSX/lines.csv", "saved/cases.csv"]
)
def test_backups_and_tool_directories_are_not_stacked(tmp_path, path):
    write_files(tmp_path, {"sales.csv": [HEADER, *LINES], path: [HEADER, *LINES[:3]]})
    assert read_rows(tmp_path) == [HEADER, *LINES]
    assert (path in " ".join(bz.load(tmp_path).notes)) == ("sales" in path)


def test_thumbnail_cache_in_directory_is_ignored(tmp_path):
    write_files(tmp_path, {"sales.csv": [HEADER, *LINES]})
    (tmp_path / "Thumbs.db").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600))
    assert read_rows(tmp_path) == [HEADER, *LINES]


def test_blob_keys_identify_customers(tmp_path):
    keys = {name: uuid.uuid5(uuid.NAMESPACE_OID, name).bytes for name, *_ in LINES}
    with closing(sqlite3.connect(path := tmp_path / "shop #1%.db")) as connection, connection:
        connection.execute("CREATE TABLE sales (customer_id BLOB, product TEXT, scan BLOB)")
        rows = [(keys[name], product, bytes(5000)) for name, product, *_ in LINES]
        connection.executemany("INSERT INTO sales VALUES (?, ?, ?)", rows)
    expected = {key.hex(): {line[1] for line in LINES if line[0] == name} for name, key in keys.items()}
    assert get_items_by_case(bz.load(path)) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [(r"\\server\share\my shop.db", "file:////server/share/my%20shop.db"), (r"C:\shop.db", "file:///C:/shop.db")],
)
def test_database_uri_has_no_authority(path, expected):
    assert build_read_only_uri(PureWindowsPath(path)) == f"{expected}?mode=ro"


def to_text(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def with_cells(column_index, cells_by_row):
    """Return `LINES` with some cells of one column replaced."""
    lines = [list(line) for line in LINES]
    for row_index, cell in cells_by_row.items():
        lines[row_index][column_index] = cell
    return lines


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("sales.csv", f"```csv\n{to_text([HEADER, *LINES])}```\nAnything else?\n"),
        ("sales.csv", to_text([HEADER, *LINES]).replace("Birch", "Birch\0\0")),
        ("sales.xls", to_text([HEADER, *LINES], "\t")),
    ],
    ids=["markdown_fence", "nul_padding", "text_named_xls"],
)
def test_irregular_text_gives_same_rows(tmp_path, name, text):
    (path := tmp_path / name).write_text(text)
    assert read_rows(path) == [HEADER, *LINES]


def test_html_named_xls_raises_error_with_real_format(tmp_path):
    (path := tmp_path / "sales.xls").write_text("<html><body><table><tr><td>Customer</td></tr></table></body></html>")
    with pytest.raises(bz.InputError, match="this is HTML"):
        bz.load(path)


def test_stray_quotes_in_tsv_are_literal(tmp_path):
    lines = with_cells(1, {1: '"Best saw', 3: 'Pipe 2"', 4: '"Pro" rasp'})
    (path := tmp_path / "sales.tsv").write_text(to_text([HEADER, *lines], "\t").replace("Cedar", '"Cedar"'))
    assert read_rows(path) == [HEADER, *lines]


def test_stray_quotes_in_csv_raise_error_with_row(tmp_path):
    (path := tmp_path / "sales.csv").write_text(to_text([HEADER, *with_cells(1, {1: '"Best saw', 3: 'Pipe 2"'})]))
    with pytest.raises(bz.InputError, match="row 3: a quotation mark is never closed"):
        bz.load(path)


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (r'"Pipe 2\" long, zinc"', 'Pipe 2" long, zinc'),
        (r'"Pipe 2\""', 'Pipe 2"'),
        (r'"C:\tools\"', "C:\\tools\\"),
        (r'"a \""b\"" c"', r"a \"b\" c"),
    ],
)
def test_backslash_escapes_quote_only_where_rfc_4180_fails(tmp_path, field, expected):
    (path := tmp_path / "sales.csv").write_text(to_text([HEADER, *with_cells(1, {1: field})]))
    assert read_rows(path) == [HEADER, *with_cells(1, {1: expected})]


@pytest.mark.parametrize(
    ("name", "encoding"), [("Łódź", "cp1250"), ("Dvořák", "cp1250"), ("Выручка", "cp1251"), ("Françoise", "mac_roman")]
)
def test_other_code_page_raises_question_that_shows_letters(tmp_path, name, encoding):
    path = write_csv(tmp_path / "sales.csv", [HEADER, *with_cells(0, {2: name})], encoding)
    with pytest.raises(bz.Question, match=r"row 4.*Which encoding") as raised:
        bz.load(path)
    option = next(option for option in raised.value.options if option.label.endswith(name))
    assert name in bz.load(path, recipe=option.recipe).case_ids


@pytest.mark.parametrize("name", ["Müller", "Crème brûlée", "São João", "Ærø", "Peña®", "£5 Store", "Größe m³"])
def test_western_code_page_needs_no_question(tmp_path, name):
    lines = with_cells(0, {2: name})
    assert read_rows(write_csv(tmp_path / "sales.csv", [HEADER, *lines], "cp1252")) == [HEADER, *lines]


def test_chosen_code_page_does_not_apply_to_unicode_files(tmp_path):
    write_csv(tmp_path / "sales 1.csv", [HEADER, *with_cells(0, {0: "Łódź"})], "cp1250")
    write_csv(tmp_path / "sales 2.csv", [HEADER, *with_cells(0, {0: "Żabka"})], "utf-8")
    assert {"Łódź", "Żabka"} < set(bz.load(tmp_path, encoding="cp1250").case_ids)


def test_one_invalid_byte_in_utf_8_is_located(tmp_path):
    content = to_text([HEADER, *with_cells(0, {0: "Álamo", 1: "Cajón"})]).encode().replace(b"Rasp", b"Jard\xedn")
    (path := tmp_path / "sales.csv").write_bytes(content)
    with pytest.raises(bz.Question) as raised:
        bz.load(path)
    option = next(option for option in raised.value.options if option.label.endswith("Álamo"))
    cases = bz.load(path, recipe=option.recipe)
    assert "Cajón" in cases.case_ids and "invalid in utf-8, first in row 6" in " ".join(cases.notes)


def test_each_file_has_its_own_date_order_and_decimal_mark(tmp_path):
    first = [["Alder", "Glue", "01/13/2024", "1", "3.2"], ["Birch", "Saw", "02/03/2024", "1", "1,012.5"]]
    second = [["Alder", "Saw", "13/01/2025", "1", "1.012,5"], ["Birch", "Glue", "02/03/2025", "1", "3,2"]]
    write_files(tmp_path, {"sales 2024.csv": [HEADER, *first], "sales 2025.csv": [HEADER, *second]})
    cases = bz.load(tmp_path)
    assert sorted(cases.selections["date"]) == ["2024-01-13", "2024-02-03", "2025-01-13", "2025-03-02"]
    assert cases.line_values.sum() == pytest.approx(2031.4)
    write_files(tmp_path, {"sales 2026.csv": [HEADER, ["Cedar", "Saw", "04/05/2026", "1", "2.5"]]})
    with pytest.raises(bz.Question, match="'04/05/2026' may have the day or the month first"):
        bz.load(tmp_path)


@pytest.mark.parametrize("pattern", ["%Y-%m", "%m/%Y", "%YM%m", "%b %Y", "%B %Y", "%Y-%b"])
def test_month_is_read_as_its_first_day(tmp_path, pattern):
    lines = with_cells(2, {index: date.fromisoformat(line[2]).strftime(pattern) for index, line in enumerate(LINES)})
    cases = bz.load(write_csv(tmp_path / "sales.csv", [HEADER, *lines]))
    assert sorted(cases.selections["date"]) == [f"{line[2][:7]}-01" for line in LINES]


def test_full_dates_take_precedence_over_months(tmp_path):
    rows = [["Order Month", *HEADER], *([line[2][:7], *line] for line in LINES)]
    cases = bz.load(write_csv(tmp_path / "sales.csv", rows))
    assert sorted(cases.selections["date"]) == [line[2] for line in LINES]


@pytest.mark.parametrize("text", ["Marketing 2025", "Decor 2024", "2025-13", "2025.01"])
def test_year_with_other_text_is_not_a_month(text):
    assert parse_date(text) is None


def make_workbook(rows):
    workbook = openpyxl.Workbook()
    workbook.active.title = "Orders"
    for row in [HEADER, *rows]:
        workbook.active.append(row)
    return workbook


def test_serial_dates_follow_1904_date_system(tmp_path):
    serials = {index: (date.fromisoformat(line[2]) - date(1904, 1, 1)).days for index, line in enumerate(LINES)}
    workbook = make_workbook(with_cells(2, serials))
    workbook.epoch = datetime(1904, 1, 1)
    workbook.save(path := tmp_path / "sales.xlsx")
    assert sorted(bz.load(path).selections["date"]) == [line[2] for line in LINES]


@pytest.mark.parametrize(("cell", "reason"), [("#DIV/0!", "error, '#DIV/0!'"), ("=D3*2", "no stored result")])
def test_cells_without_value_are_counted(tmp_path, cell, reason):
    make_workbook(with_cells(4, {1: cell, 3: cell})).save(path := tmp_path / "sales.xlsx")
    (exclusion,) = bz.preview(path).left_out
    assert (exclusion.count, exclusion.noun, exclusion.rows) == (2, "cell", (3, 5)) and reason in exclusion.reason


def test_hidden_sheets_and_rows_are_counted(tmp_path):
    workbook = make_workbook(LINES)
    workbook.copy_worksheet(workbook.active).sheet_state = "hidden"
    workbook.active.row_dimensions[3].hidden = workbook.active.row_dimensions[4].hidden = True
    workbook.save(path := tmp_path / "sales.xlsx")
    assert read_rows(path) == [HEADER, *LINES]
    sheet_warning, row_warning = bz.load(path).control_totals.warnings
    assert "hidden sheet 'Orders Copy' (7 rows)" in sheet_warning and "2 hidden or filtered rows" in row_warning
