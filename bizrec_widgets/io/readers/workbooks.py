"""Read the sheets of a workbook as grids."""

import pickle
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bizrec_widgets._utils import limits
from bizrec_widgets._utils.parsing.numbers import has_ambiguous_separator
from bizrec_widgets.errors import InputError, pluralize
from bizrec_widgets.io.layout.columns import Column
from bizrec_widgets.io.readers.reading import Grid, check_table_size, require_readable
from bizrec_widgets.io.readers.sheets import Sheet


def read_workbook(path: Path) -> dict[str, Grid]:
    """Return the visible, non-empty sheets by name."""
    sheets = _read_sheets_in_subprocess(path)
    hidden_sheet_warnings = [
        f"The hidden sheet {name!r} ({pluralize(sheet['row_count'], 'row')}) is not read. Unhide it to include it."
        for name, sheet in sheets.items()
        if sheet["row_count"] > 1 and not sheet["rows"]
    ]
    grids = {}
    for name, sheet in sheets.items():
        if rows := sheet["rows"]:
            source = f"{path}, sheet {name!r}"
            check_table_size(source, len(rows), max(map(len, rows.values())))
            columns = [_encode_sheet_column(cells) for cells in zip(*rows.values(), strict=True)]
            warnings = list(hidden_sheet_warnings)
            if count := sheet["hidden_row_count"]:
                warnings.append(
                    f"The sheet {name!r} has {pluralize(count, 'hidden or filtered row')}. All rows are read."
                )
            grids[name] = Grid(
                source, columns, np.array(list(rows)), warnings=tuple(warnings), has_1904_dates=sheet["has_1904_dates"]
            )
    if not grids and hidden_sheet_warnings:
        raise InputError(f"the visible sheets are empty. {' '.join(hidden_sheet_warnings)}", file=str(path))
    return grids


def _encode_sheet_column(cells: Sequence[object]) -> Column:
    """Encode `cells`. A number stored as text has an ambiguous decimal mark, as in a text file."""
    texts = {cell for cell in cells if isinstance(cell, str) and "." in cell}
    return Column.from_cells(cells, point_is_decimal=not any(has_ambiguous_separator(text.strip()) for text in texts))


def _read_sheets_in_subprocess(path: Path) -> dict[str, Sheet]:
    """Return the sheets by name, from a subprocess with time and memory limits."""
    require_readable(path)
    script = Path(__file__).with_name("sheets.py")
    command = [sys.executable, "-P", str(script), str(path), str(limits.MAX_WORKBOOK_MB), str(limits.MAX_CELL_COUNT)]
    try:
        output = subprocess.run(command, capture_output=True, check=True, timeout=limits.MAX_WORKBOOK_SECONDS).stdout
    except subprocess.SubprocessError:
        problem = (
            f"this workbook is past the limit of {limits.MAX_CELL_COUNT:,} cells a sheet, or of "
            f"{limits.MAX_WORKBOOK_MB:,} MB "
            f"and {limits.MAX_WORKBOOK_SECONDS} s to unpack. Delete stray cells far from the table, or save it as CSV."
        )
        raise InputError(problem, file=str(path)) from None
    sheets = pickle.loads(output)
    if isinstance(sheets, str):
        problem = f"this workbook cannot be read ({sheets}). Save it again as .xlsx, with no password."
        raise InputError(problem, file=str(path))
    return sheets
