"""Detect the header row of a grid, and build a table from the rows below it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bizrec_widgets._utils.parsing.dates import DAY_FIRST, MONTH_FIRST, parse_date
from bizrec_widgets._utils.parsing.numbers import is_number
from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.errors import InputError, format_quoted_list
from bizrec_widgets.io.layout.columns import Column, ColumnReference
from bizrec_widgets.io.layout.headings import parse_header
from bizrec_widgets.io.layout.tables import SourceTable, deduplicate_headers
from bizrec_widgets.io.questions import Exclusion
from bizrec_widgets.io.readers.reading import HEADER_SEARCH_ROW_COUNT, Grid
from bizrec_widgets.io.readers.sheets import UNCALCULATED

_FORMULA_ERROR = re.compile(
    r"#(?:N/A|NV|N/D|N/B|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|UNCALCULATED|BEZUG|WERT|ZAHL|VALEUR|VALORE?|RIF|WAARDE|VERW)!"
    r"|GETTING_DATA|(?:BLOCKED|BUSY|CONNECT|FIELD|PYTHON|UNKNOWN)!|¡(?:REF|VALOR|DIV/0)!|(?:NAME|NOM|NOME|NAAM)\?|#{3,})"
)
_QUESTION_CODE = re.compile(r"(?i)[qfv]\d+[\w.#]*")
_SAMPLE_ROW_COUNT = 2000


def build_source_table(
    name: str, grid: Grid, expected_headers: Iterable[str] = (), has_header: bool | None = None
) -> SourceTable:
    """Build a table without title rows and empty rows and columns. `expected_headers` guide header detection."""
    grid = _drop_empty_rows_and_columns(grid)
    if not grid.columns:
        raise InputError("this table is empty. It needs a header row, and a row for each entry.", file=grid.source)
    notes = []
    if not has_header and len(grid.columns) > 2 and _is_column_numbering(grid.get_first_rows(1)[0]):
        body = grid.take(slice(1, None))
        grid = body if _is_basket_format(body) else grid
    if not has_header and _is_basket_format(grid):
        headers = [f"Item {index}" for index in range(1, len(grid.columns) + 1)]
        headers = headers if len(headers) > 1 else ["Items"]
        notes.append(f"{name} has no header: each row is read as the items of one case.")
    else:
        header_index = _find_header_row(grid, {normalize_header(to_cell_text(header)) for header in expected_headers})
        grid = grid.take(slice(header_index, None))
        if has_header is False or (has_header is None and _is_first_row_data(grid)):
            headers = [f"Column {index}" for index in range(1, len(grid.columns) + 1)]
            notes.append(f"{name} has no header, so its columns go by their numbers.")
        else:
            headers, grid = _split_header(grid)
    table = _attach_headers(name, grid, headers)
    return _clear_formula_errors(replace(table, notes=(*grid.warnings, *notes, *table.notes), warnings=grid.warnings))


def _drop_empty_rows_and_columns(grid: Grid) -> Grid:
    """Drop empty rows and columns, and separator lines of dashes."""
    columns = [column for column in grid.columns if column.codes.any()]
    filled_counts = np.sum([column.codes != 0 for column in columns], axis=0, dtype=np.int32)
    is_kept = np.atleast_1d(filled_counts > 0)
    for column in columns[:2] if len(columns) > 1 else ():
        single_cell_rows = np.flatnonzero((filled_counts == 1) & (column.codes != 0))
        is_kept[single_cell_rows] = [
            not re.fullmatch("[-=_]{10,}", text) for text in column.take(single_cell_rows).cells
        ]
    grid = replace(grid, columns=columns)
    return grid if is_kept.all() or not columns else _drop_empty_rows_and_columns(grid.take(is_kept))


def _is_column_numbering(row: list[str]) -> bool:
    """Return whether `row` consists of the column numbers, from 0 or from 1."""
    return any(row == [str(number) for number in range(start, start + len(row))] for start in (0, 1))


def _is_basket_format(grid: Grid) -> bool:
    """Return whether the rows are item lists of varying length, whose cells recur across columns, including row 1."""
    rows = grid.get_first_rows(_SAMPLE_ROW_COUNT)
    if len(grid.columns) == 1:  # Each cell is a comma-separated list.
        rows = [[part.strip() for part in cell.split(",")] for (cell,) in rows]
    lists = [[cell for cell in row if cell] for row in rows]
    if len(set(map(len, lists))) < 2 or any(row[: len(cells)] != cells for row, cells in zip(rows, lists, strict=True)):
        return False
    leading = {cells[0] for cells in lists}
    following = {cell for cells in lists for cell in cells[1:]}
    later = {cell for cells in lists[1:] if cells != lists[0] for cell in cells}
    first_row_recurs = 2 * len(later.intersection(lists[0])) >= len(lists[0])
    repeats_within_rows = sum(len(set(cells)) < len(cells) for cells in lists) > len(lists) / 2
    return first_row_recurs and not repeats_within_rows and 3 * len(leading & following) >= len(leading)


def _find_header_row(grid: Grid, expected_headers: set[str]) -> int:
    """Return the index of the first nearly full row, unless another wide row has more expected or known headers."""
    rows = grid.get_first_rows(HEADER_SEARCH_ROW_COUNT)
    keys = [[normalize_header(cell) for cell in row if cell] for row in rows]
    widths = sorted(len(set(row)) for row in keys)
    max_width = widths[-1]
    if len(widths) > 2 and 1 < widths[-3] == widths[-2] == max_width - 1 == len(keys[0]):
        max_width -= 1  # One row is misaligned.
    first_full_index = next(index for index, row in enumerate(keys) if len(set(row)) >= 0.7 * max_width)

    def count_known_headers(index: int) -> int:
        """Count the known headers in a wide row. Cells that recur below are values, even "Item" or "Customer"."""
        row = rows[index]
        if 2 * len(keys[index]) <= max_width and len(keys[index]) < 4:
            return 0
        others = [other for other in rows[index + 1 :] if other != row]
        non_recurring = {
            cell
            for column_index, cell in enumerate(row)
            if cell and all(other[column_index] != cell for other in others)
        }
        known = [cell for cell in non_recurring if normalize_header(cell) in expected_headers or _is_known_header(cell)]
        if index == first_full_index or not known:
            return len(known)
        has_values = any(is_number(cell) or _is_date(cell) for cell in row if cell)
        is_unambiguous = len(known) > 1 or not expected_headers.isdisjoint(map(normalize_header, known))
        return len(known) if is_unambiguous and not has_values else 0

    header_index = max(range(len(rows)), key=lambda index: (count_known_headers(index), index == first_full_index))
    # Below a merged header that spans several columns, the next row distinguishes them.
    while (
        header_index + 1 < len(keys)
        and len(set(keys[header_index])) < len(keys[header_index])
        and keys[header_index + 1][:1] == keys[header_index][:1]
    ):
        header_index += 1
    if header_index and _is_second_header(grid.take(slice(header_index, None)), rows[header_index - 1]):
        return header_index - 1
    return header_index


def _is_known_header(cell: str) -> bool:
    """Return whether `cell` consists of header vocabulary and has no digits, unlike "Firm 7"."""
    meaning = parse_header(cell)
    return bool(meaning.concepts) and not meaning.unknown_word_count and not any(map(str.isdigit, cell))


def _is_date(text: str) -> bool:
    """Return whether `text` is a date and not a bare number."""
    return not is_number(text) and any(parse_date(text, order) for order in (DAY_FIRST, MONTH_FIRST))


def _is_first_row_data(grid: Grid) -> bool:
    """Return whether the first row is data: its numbers and dates match their columns, and its cells recur below."""
    first_row = grid.get_first_rows(1)[0]
    below = grid.take(slice(1, _SAMPLE_ROW_COUNT)).columns
    pairs = [(cell, column) for cell, column in zip(first_row, below, strict=True) if cell]
    has_date = any(_is_date(cell) and column.has_dates for cell, column in pairs)
    if not has_date:
        recurring = [cell for cell, column in pairs if not is_number(cell) and cell in column.values]
        if 2 * len(recurring) < len(pairs) or any(parse_header(cell).concepts for cell in first_row):
            return False
        if first_row in grid.take(slice(1, None)).get_first_rows(_SAMPLE_ROW_COUNT):
            return False
    # Checked last, because it is slow.
    typed = [cell for cell, column in pairs if column.is_numeric or column.has_dates]
    return all(is_number(cell) or _is_date(cell) for cell in typed)


def _is_second_header(grid: Grid, previous_row: Sequence[str]) -> bool:
    """Return whether the first row of `grid` holds survey questions and options, below the header `previous_row`."""
    first_row = grid.get_first_rows(1)[0]
    below = grid.take(slice(1, _SAMPLE_ROW_COUNT)).columns
    if len(grid.row_numbers) < 3 or sum(map(bool, previous_row)) < 2:
        return False
    option_count = 0
    for header, cell, column in zip(previous_row, first_row, below, strict=True):
        if len(column.values) == 1 and cell.endswith(column.values[0]):
            option_count += cell != column.values[0] or not header
        elif cell and cell in column.values:
            return False
    has_questions = any(
        _QUESTION_CODE.fullmatch(header) and " " in cell for header, cell in zip(previous_row, first_row, strict=True)
    )
    if not (option_count or has_questions):
        return False
    typed_column_cells = [
        cell for cell, column in zip(first_row, below, strict=True) if column.is_numeric or column.has_dates
    ]
    if any(cell and (is_number(cell) or _is_date(cell)) for cell in typed_column_cells):
        return False
    return bool(typed_column_cells) or option_count > 1


def _split_header(grid: Grid) -> tuple[list[str], Grid]:
    """Return the headers from the first one or two rows of `grid`, and the remaining rows."""
    headers = grid.get_first_rows(1)[0]
    body = grid.take(slice(1, None))
    # Qualtrics writes a third row, of its own ids.
    is_import_id = [row[0].startswith('{"ImportId"') for row in body.get_first_rows(2)]
    if any(is_import_id):
        body = body.take(np.arange(len(body.row_numbers)) != is_import_id.index(True))
    if any(is_import_id[1:]) or (len(body.row_numbers) and _is_second_header(body, headers)):
        wordings = body.get_first_rows(1)[0]
        body = body.take(slice(1, None))
        for index, (wording, column) in enumerate(zip(wordings, body.columns, strict=True)):
            is_option = list(column.values) == [wording]
            if wording and (is_option or not headers[index] or _QUESTION_CODE.fullmatch(headers[index])):
                headers[index] = wording
    return headers, body


def _attach_headers(name: str, body: Grid, headers: list[str]) -> SourceTable:
    """Build a table from `body` and `headers`. Rows with a cell beyond the last header are misaligned and excluded."""
    last_header_index = max(index for index, header in enumerate(headers) if header)
    is_misaligned = np.zeros(len(body.row_numbers), dtype=bool)
    kept_columns: list[tuple[str, Column]] = []
    for index, (header, column) in enumerate(zip(headers, body.columns, strict=True)):
        is_row_number = index == 0 and column.is_unique and all(map(str.isdigit, column.values))
        if header:
            kept_columns.append((header, column))
        elif index > last_header_index and body.separator and 2 * column.filled_count <= len(column):
            is_misaligned |= column.codes != 0
        elif column.filled_count and not is_row_number:
            kept_columns.append((f"Column {index + 1}", column))
    names = deduplicate_headers(header for header, _ in kept_columns)
    columns = [
        replace(column, reference=ColumnReference(name, distinct), meaning=parse_header(header))
        for distinct, (header, column) in zip(names, kept_columns, strict=True)
    ]
    renamed = [distinct for distinct, (header, _) in zip(names, kept_columns, strict=True) if distinct != header]
    notes = (f"{name}: headings that repeat are numbered: {format_quoted_list(renamed)}.",) if renamed else ()
    table = SourceTable(body.source, columns, body.row_numbers, name, notes)
    reason = f"there are more cells than headings; a cell that holds a {body.separator!r} needs quotation marks"
    return _drop_repeated_headers(table.exclude_rows(is_misaligned, reason), headers)


def _drop_repeated_headers(table: SourceTable, headers: list[str]) -> SourceTable:
    """Drop the rows that repeat the header, as in concatenated exports."""
    spellings = set(headers)
    rows = np.arange(len(table))
    for column in sorted(table.columns, key=lambda column: len(column.texts)):
        if column.header in spellings and len(rows):
            rows = rows[(column.texts == column.header)[column.codes[rows]]]
    if not len(rows) or spellings.isdisjoint(table.headers):
        return table
    return table.take(~np.isin(np.arange(len(table)), rows))


def _clear_formula_errors(table: SourceTable) -> SourceTable:
    """Blank the cells with a spreadsheet formula error, such as #N/A."""
    exclusions = list(table.left_out)
    columns = []
    for column in table.columns:
        if "#" in "".join(column.texts):
            is_error = column.match_texts(_FORMULA_ERROR.fullmatch)
            is_error &= column.counts > 0
            is_uncalculated = is_error & (column.texts == UNCALCULATED)
            is_stored = is_error & ~is_uncalculated
            for is_text, content in (
                (is_stored, f"a spreadsheet's error, {format_quoted_list(column.texts[is_stored])}"),
                (is_uncalculated, "formulas with no stored result; recalculate and save the workbook"),
            ):
                if is_text.any():
                    rows = table.row_numbers[is_text[column.codes]]
                    exclusions.append(
                        Exclusion.from_rows(table.name, f"{column.header!r} holds {content}", rows, "cell")
                    )
            columns.append(column.clear_texts(is_error))
    return replace(table.with_columns(columns), left_out=tuple(exclusions))
