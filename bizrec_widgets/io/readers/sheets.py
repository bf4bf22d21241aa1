"""A subprocess script that parses a workbook. It imports nothing from the package.

A single cell at the end of a sheet can allocate hundreds of gigabytes, which would abort the notebook's kernel.
"""

import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict
from xml.etree.ElementTree import ParseError, fromstring, iterparse
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

CellRange = tuple[tuple[int, int], tuple[int, int]]
UNCALCULATED = "#UNCALCULATED!"  # Stands for a formula without a cached value.
_ODS_TABLE_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_HIDDEN_ROW = re.compile(rb'<row (?=[^>]*hidden="(?:1|true)")[^>]*?\br="(\d+)"')
# With t="str", an empty value is the cached empty string.
_UNCALCULATED_CELL = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


class Sheet(TypedDict):
    """The non-empty `rows` of a sheet by row number. A hidden sheet has only a `row_count`."""

    rows: dict[int, list[Any]]
    row_count: int
    hidden_row_count: int
    has_1904_dates: bool


def read_sheets(path: str, max_cell_count: int) -> dict[str, Sheet]:
    """Return the sheets by name. A merged cell's value fills its whole range, and an error cell is its text."""
    is_ods = path.casefold().endswith(".ods")
    xml_paths, has_1904_dates = _read_xlsx_index(path)
    sheets = {}
    with Path(path).open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        for metadata in workbook.sheets_metadata:
            name = metadata.name
            if metadata.typ != SheetTypeEnum.WorkSheet:
                continue
            hidden_rows, uncalculated_cells = _scan_sheet_xml(path, xml_paths[name]) if name in xml_paths else ([], [])
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=not is_ods)
            if metadata.visible != SheetVisibleEnum.Visible:
                sheets[name] = Sheet(rows={}, row_count=sheet.height, hidden_row_count=0, has_1904_dates=False)
                continue
            if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > max_cell_count:
                raise MemoryError
            rows = [
                [cell.value if type(cell) is CellError else cell for cell in row]
                for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
            ]
            for row_index, column_index in uncalculated_cells:
                with suppress(IndexError):  # The cell is outside the table.
                    rows[row_index][column_index] = UNCALCULATED
            merged = _iter_ods_merged_ranges(path, name) if is_ods else sheet.merged_cell_ranges
            for cell_range in merged or ():
                _fill_merged_range(rows, cell_range)
            filled = {number: row for number, row in enumerate(rows, 1) if row.count("") < len(row)}
            hidden_count = len(filled.keys() & hidden_rows)
            sheets[name] = Sheet(
                rows=filled, row_count=len(filled), hidden_row_count=hidden_count, has_1904_dates=has_1904_dates
            )
    return sheets


def _read_xlsx_index(path: str) -> tuple[dict[str, str], bool]:
    """Return the archive path of each sheet's XML, and whether dates count from 1904. Other formats have neither.

    Calamine reports neither the date system, nor hidden rows, nor formulas.
    """
    if not is_zipfile(path):
        return {}, False
    with suppress(KeyError, BadZipFile), ZipFile(path) as archive:
        workbook = fromstring(archive.read("xl/workbook.xml"))
        relations = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): "xl/" + link.attrib["Target"].removeprefix("/xl/") for link in relations}
        xml_paths = {
            sheet.attrib["name"]: targets[value]
            for sheet in workbook.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and targets.get(value) in archive.namelist()
        }
        return xml_paths, any(part.get("date1904") in ("1", "true") for part in workbook.iterfind("{*}workbookPr"))
    return {}, False


def _scan_sheet_xml(path: str, xml_path: str) -> tuple[list[int], list[tuple[int, int]]]:
    """Return the numbers of a sheet's hidden rows, and the indices of its formulas without a cached value."""
    with ZipFile(path) as archive:
        xml = archive.read(xml_path)
    cells = [
        (int(number) - 1, sum((code - ord("@")) * 26**power for power, code in enumerate(reversed(letters))) - 1)
        for letters, number in (_UNCALCULATED_CELL.findall(xml) if b"<f" in xml else ())
    ]
    return list(map(int, _HIDDEN_ROW.findall(xml))), cells


def _fill_merged_range(rows: list[list[Any]], cell_range: CellRange) -> None:
    """Copy the first cell of `cell_range` into its other cells."""
    (top, left), (bottom, right) = cell_range
    for row in rows[top : bottom + 1]:
        for column in range(left, min(right + 1, len(row))):
            row[column] = rows[top][left]


def _iter_ods_merged_ranges(path: str, sheet_name: str) -> Iterator[CellRange]:
    """Yield the merged ranges of a sheet in an OpenDocument file, which Calamine does not report."""
    with ZipFile(path) as archive, archive.open("content.xml") as content:
        for _, table in iterparse(content):
            if table.tag == f"{_ODS_TABLE_NAMESPACE}table" and table.get(f"{_ODS_TABLE_NAMESPACE}name") == sheet_name:
                top = 0
                for row in table.iter(f"{_ODS_TABLE_NAMESPACE}table-row"):
                    left = 0
                    for cell in row:
                        row_span = int(cell.get(f"{_ODS_TABLE_NAMESPACE}number-rows-spanned", 1))
                        column_span = int(cell.get(f"{_ODS_TABLE_NAMESPACE}number-columns-spanned", 1))
                        if row_span * column_span > 1:
                            yield (top, left), (top + row_span - 1, left + column_span - 1)
                        left += int(cell.get(f"{_ODS_TABLE_NAMESPACE}number-columns-repeated", 1))
                    top += int(row.get(f"{_ODS_TABLE_NAMESPACE}number-rows-repeated", 1))


if __name__ == "__main__":
    with suppress(ImportError, ValueError, OSError):  # Without a memory limit, the timeout still applies.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[2]) * 2**20,) * 2)
    try:
        pickle.dump(read_sheets(sys.argv[1], int(sys.argv[3])), sys.stdout.buffer)
    except (CalamineError, OSError, BadZipFile, KeyError, ParseError) as error:
        if "limit exceeded" in str(error):
            raise
        pickle.dump(str(error), sys.stdout.buffer)
