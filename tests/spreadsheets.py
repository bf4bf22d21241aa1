"""A small reference case base in three table layouts, and writers for three workbook formats."""

import odf.opendocument
import odf.table
import odf.text
import openpyxl
import xlwt

HEADER = ["case_id", "customer", "industry", "staff", "items"]
ROWS = [
    ["007", "Müller & Söhne", "Café", 12.5, "Revenue;Margin, gross"],
    ["7", "Nordlicht", "Energy", 1200, "Revenue;NA;null"],
    ["8", "Nordlicht", "Energy", 3, "nan;Revenue"],
    ["9", "Östra", "", "", "Margin, gross;NA"],
]


def make_item_list_rows():
    return [HEADER, *ROWS]


def make_long_format_rows():
    return [[*HEADER[:4], "item"], *([*row[:4], item] for row in ROWS for item in row[4].split(";"))]


def make_indicator_rows():
    items = sorted({item for row in ROWS for item in row[4].split(";")})
    return [HEADER[:4] + items, *(row[:4] + ["x" * (item in row[4].split(";")) for item in items] for row in ROWS)]


def write_workbook(path, rows, merged=(), **extra_sheets):
    """Write `rows`. `merged` holds zero-based (first row, last row, first column, last column); covered cells are
    empty.
    """
    covered = {
        (row_index, column_index)
        for top, bottom, left, right in merged
        for row_index in range(top, bottom + 1)
        for column_index in range(left, right + 1)
    }
    covered -= {(top, left) for top, _, left, _ in merged}
    rows = [
        ["" if (row_index, column_index) in covered else cell for column_index, cell in enumerate(row)]
        for row_index, row in enumerate(rows)
    ]
    {".xlsx": _write_xlsx, ".xls": _write_xls, ".ods": _write_ods}[path.suffix](path, rows, merged, **extra_sheets)
    return path


def _write_xlsx(path, rows, merged, **extra_sheets):
    book = openpyxl.Workbook()
    for sheet, sheet_rows in (
        (book.active, rows),
        *((book.create_sheet(name), sheet_rows) for name, sheet_rows in extra_sheets.items()),
    ):
        for row in sheet_rows:
            sheet.append([None if cell == "" else cell for cell in row])
            for cell in sheet[sheet.max_row]:
                cell.data_type = "s" if cell.data_type == "f" else cell.data_type
    for top, bottom, left, right in merged:
        book.active.merge_cells(start_row=top + 1, end_row=bottom + 1, start_column=left + 1, end_column=right + 1)
    book.save(path)


def _write_xls(path, rows, merged):
    sheet = (book := xlwt.Workbook()).add_sheet("Tabelle1", cell_overwrite_ok=True)
    for row_index, row in enumerate(rows):
        for column_index, cell in enumerate(row):
            sheet.write(row_index, column_index, cell)
    for cell_range in merged:
        sheet.merge(*cell_range)
    book.save(path)


def _write_ods(path, rows, merged):
    book, sheet = odf.opendocument.OpenDocumentSpreadsheet(), odf.table.Table(name="Blatt")
    spans = {
        (top, left): {"numberrowsspanned": bottom - top + 1, "numbercolumnsspanned": right - left + 1}
        for top, bottom, left, right in merged
    }
    for row_index, row in enumerate(rows):
        sheet.addElement(line := odf.table.TableRow())
        for column_index, value in enumerate(row):
            type_attributes = (
                {"valuetype": "string"} if isinstance(value, str) else {"valuetype": "float", "value": value}
            )
            line.addElement(cell := odf.table.TableCell(**type_attributes, **spans.get((row_index, column_index), {})))
            cell.addElement(odf.text.P(text=str(value)))
    book.spreadsheet.addElement(sheet)
    book.save(str(path))
