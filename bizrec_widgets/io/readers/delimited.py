"""Read delimited text, separated by commas, semicolons, tabs or vertical bars."""

import csv
import io
import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from bizrec_widgets._utils import limits
from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.errors import InputError
from bizrec_widgets.io.layout.columns import Column
from bizrec_widgets.io.readers.reading import HEADER_SEARCH_ROW_COUNT, Grid, check_table_size
from bizrec_widgets.io.readers.text import read_text

_SEPARATORS = ",;\t|"
_CONFLICT_MARKS = (b"<<<<<<<", b"=======", b">>>>>>>")
_HEAD_SIZE_BYTES = 100_000  # Below `csv.field_size_limit()`, which is process-wide and so is not changed.
_UNCLOSED_QUOTE_MESSAGE = "a quotation mark is never closed. Check the quotation marks in this row."


def read_delimited(path: Path, encoding: str | None) -> Grid:
    """Read a text file, with the separator that gives its first rows the most consistent width."""
    source = str(path)
    content, encoding = _read_as_utf8(path, encoding)
    line_count = content.count(b"\n")
    check_table_size(source, line_count, 1)
    _check_merge_conflict(content, source)
    head = content[:_HEAD_SIZE_BYTES].decode(errors="ignore")
    if re.match(r"(?i)\s*(?:<(?:\?xml|!doctype|html|head|meta|style|table|div)\b|MIME-Version:)", head):
        problem = "this is HTML or XML, whatever its suffix. Open it in a spreadsheet, and save it as .xlsx or CSV."
        raise InputError(problem, file=source)
    separator_hint = re.match(r'"?sep=(.)"?\n', head)  # Excel's separator declaration.
    separator = separator_hint[1] if separator_hint else max(_SEPARATORS, key=lambda mark: _score_separator(head, mark))
    if b'"' in content:
        content = _standardize_quotes(content, separator.encode())
        head = content[:_HEAD_SIZE_BYTES].decode(errors="ignore")
    width = max(map(len, _parse_head_rows(head, separator)), default=1)
    frame = _parse_records(content, separator, width, line_count, source)
    factorised = [pd.factorize(frame.pop(index).to_numpy()) for index in list(frame)]
    row_numbers = np.arange(1, len(frame) + 1)
    if len(frame) < line_count:
        row_numbers = _compute_line_numbers(factorised, content, separator, source)
    # Where commas do not separate the cells, they may be the decimal mark, and a point the thousands mark.
    columns = [Column.from_codes(codes, raw, point_is_decimal=separator == ",") for codes, raw in factorised]
    warnings = []
    if not content.isascii() and (offset := content.find("\ufffd".encode())) >= 0:
        line_number = content.count(b"\n", 0, offset) + 1
        warnings.append(f"{path.name} has characters that are invalid in {encoding}, first in row {line_number}.")
    grid = Grid(source, columns, row_numbers, separator, encoding, tuple(warnings))
    return grid.take(slice(1, None)) if separator_hint else grid


def _read_as_utf8(path: Path, encoding: str | None) -> tuple[bytes, str]:
    """Return the file in UTF-8, with a line feed after every line and no NUL padding, and its original encoding."""
    text, encoding = read_text(path, encoding)
    content = text.encode(errors="replace").rstrip(b"\x1a").replace(b"\0", b"")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if fenced := re.match(rb"(?s)(\s*)```\w* *(\n.*)\n```", content):  # A Markdown code block, as copied from a chat.
        content = fenced[1] + fenced[2]
    return content if content.endswith(b"\n") else content + b"\n", encoding


def _standardize_quotes(content: bytes, separator: bytes) -> bytes:
    """Return `content` with its quotation marks as in RFC 4180, if it uses backslash escapes or is unquoted TSV."""
    boundary = re.escape(separator) + rb"\n"
    # The first pattern is invalid in RFC 4180, and the second is invalid with backslash escapes.
    if re.search(rb'\\"(?:[^"%b]|"[%b])' % (boundary, boundary), content) and not re.search(
        rb'\\""[^%b]' % boundary, content
    ):
        return re.sub(rb'\\(["\\])', lambda escape: b'""' if escape[1] == b'"' else escape[1], content)
    if separator == b"\t":
        lines = content.split(b"\n")
        if len({line.count(separator) for line in lines if line}) == 1:  # Hence no cell spans several lines.
            unbalanced_cell = rb'(?<![^\t\n])"(?!(?:[^"\t\n]|"")*+"[\t\n])[^\t\n]*'
            return re.sub(unbalanced_cell, lambda cell: b'"' + cell[0].replace(b'"', b'""') + b'"', content)
    return content


def _check_merge_conflict(content: bytes, source: str) -> None:
    """Raise `InputError` if `content` contains version control conflict markers."""
    if content.startswith(_CONFLICT_MARKS[0]) or b"\n" + _CONFLICT_MARKS[0] in content:
        line_numbers = [
            number for number, line in enumerate(content.split(b"\n"), 1) if line.startswith(_CONFLICT_MARKS)
        ]
        problem = (
            f"lines {', '.join(map(str, line_numbers[:40]))} mark a merge conflict. Keep one version and delete them."
        )
        raise InputError(problem, file=source, row=line_numbers[0])


def _parse_head_rows(head: str, separator: str, max_row_count: int = 1000) -> list[list[str]]:
    return list(islice(csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True), max_row_count))


def _score_separator(head: str, separator: str) -> tuple[bool, int, int]:
    """Return a sort key: whether `separator` yields a standard header, the modal width's frequency, the maximum width.

    The header comes first because semicolons also separate the members of sets.
    """
    lines = head.split("\n")[:HEADER_SEARCH_ROW_COUNT]
    line_rows = [row for line in lines for row in _parse_head_rows(line, separator)]
    has_standard_header = any(
        normalize_header(to_cell_text(cell)) in ("case_id", "item", "node") for row in line_rows for cell in row
    )
    widths = [len(row) for row in _parse_head_rows(head, separator, HEADER_SEARCH_ROW_COUNT) if len(row) > 1]
    return has_standard_header, max(map(widths.count, widths), default=0), max(widths, default=0)


def _parse_records(content: bytes, separator: str, width: int, line_count: int, source: str) -> pd.DataFrame:
    """Return each record as a row of text. `width` is an estimate, which grows until the longest record fits."""
    while True:
        limits.check_limit(limits.MAX_COLUMN_COUNT, width, "columns", source)
        # Quoted cells may contain line breaks, so the exact cell count is checked after parsing.
        limits.check_limit(limits.MAX_CELL_COUNT, line_count * width // 2, "cells", source)
        try:
            frame = pd.read_csv(
                io.BytesIO(content),
                sep=separator,
                header=None,
                names=range(width + 1),  # One extra, as the parser does not check a chunk's first record.
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserError as error:
            width_match = re.search(r"saw (\d+)", str(error))
            if not width_match:
                unclosed_match = re.search(r"starting at row (\d+)", str(error))
                problem = (
                    _UNCLOSED_QUOTE_MESSAGE
                    if unclosed_match
                    else f"this is not a table ({error}). Save it as CSV again."
                )
                raise InputError(
                    problem, file=source, row=int(unclosed_match[1]) + 1 if unclosed_match else None
                ) from None
            width = max(int(width_match[1]), width + width // 4)
            continue
        if not isinstance(frame.index, pd.RangeIndex):  # The first record is longer than the head of the file.
            width += frame.index.nlevels
            continue
        check_table_size(source, len(frame), width)
        return frame


def _compute_line_numbers(factorised: list[tuple[Array, Array]], content: bytes, separator: str, source: str) -> Array:
    """Return [rows]: the line on which each record starts, for files with line breaks inside cells."""
    breaks = np.sum([np.array([text.count("\n") for text in raw])[codes] for codes, raw in factorised], axis=0)
    starts = 1 + np.arange(len(breaks)) + np.cumsum(breaks) - breaks
    lines = content.split(b"\n")
    separator_count = len(factorised) - 2  # `_parse_records` adds a column.
    for row in np.flatnonzero(breaks):
        # An unbalanced quotation mark consumes all lines up to the next one, and each of them is a full record.
        record_lines = lines[starts[row] - 1 : starts[row] + breaks[row]]
        are_records = all(line.count(separator.encode()) >= separator_count > 0 for line in record_lines if line)
        if are_records or b"".join(record_lines).count(b'"') % 2:
            raise InputError(_UNCLOSED_QUOTE_MESSAGE, file=source, row=int(starts[row]))
    return starts
