"""Encode text and tables as JSON, CSV and xlsx, so that any string is accepted and none becomes a formula."""

import csv
import io
import json
import math
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

import pandas as pd

from bizrec_widgets._utils.parsing.text import replace_surrogates
from bizrec_widgets.errors import InputError

MAX_SHEET_ROW_COUNT = 1_048_576  # Excel's limit, header included.
_MAX_COLUMN_WIDTH_PIXELS = 420
_XML_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_XML_NONCHARACTERS = re.compile(r"[\ufffe\uffff]")
# A spreadsheet that splits at semicolons or tabs ignores the quotes of a comma-separated field, so a cell can also
# start after one of those or after a line break.
_FORMULA_START = re.compile(r"""^(?=[=@\t\r]|[+-](?![\d.,]*\Z))|(?<=[;\t\r\n])(?="*[=@+-])""")


def encode_json_text(text: str) -> bytes:
    r"""Encode JSON text as UTF-8. A lone surrogate becomes its JSON escape, so it is read back unchanged.

    >>> json.loads(encode_json_text('"é\ud83d"')) == "é\ud83d"
    True
    """
    return text.encode(errors="backslashreplace")


def encode_json(data: object) -> bytes:
    """Return `data` as indented UTF-8 JSON."""
    return encode_json_text(json.dumps(data, ensure_ascii=False, indent=1))


def sanitize_xml_text(text: str) -> str:
    r"""Replace what XML 1.0 forbids: control characters with a space, U+FFFE, U+FFFF and surrogates with U+FFFD.

    >>> ascii(sanitize_xml_text("a\x01b\uffff"))
    "'a b\\ufffd'"
    """
    return _XML_NONCHARACTERS.sub("\ufffd", _XML_CONTROL_CHARACTERS.sub(" ", replace_surrogates(text)))


def escape_formula(cell: object) -> object:
    """Insert an apostrophe wherever a spreadsheet could start a formula in a CSV field.

    >>> escape_formula("=1+1"), escape_formula("x;=1+1"), escape_formula("-5"), escape_formula(0.5)
    ("'=1+1", "x;'=1+1", '-5', 0.5)
    """
    return _FORMULA_START.sub("'", replace_surrogates(cell)) if isinstance(cell, str) else cell


def format_csv(frame: pd.DataFrame, line_terminator: str) -> str:
    """Return `frame` as CSV text, with formulas escaped and with every text field below the header quoted."""
    options = {"index": False, "lineterminator": line_terminator}
    header = frame.head(0).rename(columns=escape_formula).to_csv(**options)
    return header + frame.map(escape_formula).to_csv(header=False, quoting=csv.QUOTE_NONNUMERIC, **options)


def encode_workbook(sheets: Mapping[str, pd.DataFrame], fallback_suffix: str) -> bytes:
    """Return an xlsx workbook in which text is text, never a formula, a link or a number.

    `fallback_suffix` is the format that the error recommends if a table exceeds Excel's limits.
    """
    import xlsxwriter  # Seldom needed.

    remedy = f"Save it as {fallback_suffix} instead."
    for name, frame in sheets.items():
        if len(frame) >= MAX_SHEET_ROW_COUNT:
            limit = f"an Excel sheet holds {MAX_SHEET_ROW_COUNT - 1:,} below its header"
            raise InputError(f"the table {name!r} has {len(frame):,} rows, and {limit}. {remedy}")
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        header_style = workbook.add_format({"bold": True, "bottom": 1})
        float_style = workbook.add_format({"num_format": "0.000"})
        for name, frame in sheets.items():
            sheet = workbook.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for row, cells in enumerate([list(frame), *frame.to_numpy(dtype=object)]):
                text_style = header_style if row == 0 else None
                for column, cell in enumerate(cells):
                    if not _write_cell(sheet, row, column, cell, text_style, float_style):
                        raise InputError(f"row {row + 1} of {name!r} does not fit in Excel. {remedy}")
            sheet.autofit(_MAX_COLUMN_WIDTH_PIXELS)
    return content.getvalue()


def _write_cell(sheet: Any, row: int, column: int, cell: object, text_style: object, float_style: object) -> bool:
    """Write a finite number as a number and all else as text. Return whether the cell fits in a sheet."""
    if cell is None or (pd.api.types.is_scalar(cell) and pd.isna(cell)) or cell == "":
        return True
    if isinstance(cell, Real) and not isinstance(cell, bool) and math.isfinite(cell):
        return sheet.write_number(row, column, cell, float_style if isinstance(cell, float) else None) == 0
    return sheet.write_string(row, column, replace_surrogates(str(cell)), text_style) == 0
