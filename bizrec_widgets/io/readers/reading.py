"""Decode files to text, and convert data frames and Parquet files to grids of cells."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bizrec_widgets._utils import limits
from bizrec_widgets._utils.parsing.text import to_cell_text
from bizrec_widgets.errors import InputError
from bizrec_widgets.io.layout.columns import Column
from bizrec_widgets.io.layout.rows import NumberedRows

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".db")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
SOURCE_SUFFIXES = (*TABLE_SUFFIXES, *WORKBOOK_SUFFIXES, *DATABASE_SUFFIXES)
HEADER_SEARCH_ROW_COUNT = 30


@dataclass(frozen=True)
class Grid(NumberedRows):
    """The cells of a file, a sheet or a frame, before its header is found.

    `separator` and `encoding` are None unless it is text. `warnings` report what the cells do not show, such as hidden
    rows. `has_1904_dates` is true if serial dates count from 1904.
    """

    separator: str | None = None
    encoding: str | None = None
    warnings: tuple[str, ...] = ()
    has_1904_dates: bool = False

    def get_first_rows(self, row_count: int) -> list[list[str]]:
        return [
            list(row) for row in zip(*(column.take(slice(row_count)).cells for column in self.columns), strict=True)
        ]


def make_open_error(path: Path, error: Exception) -> InputError:
    """Return the `InputError` for a `path` that the operating system failed to open."""
    return InputError(
        f"cannot be opened ({getattr(error, 'strerror', None) or error}). Check the path.", file=str(path)
    )


def require_readable(path: Path, max_megabytes: int | None = None) -> None:
    """Raise `InputError` unless `path` is a readable regular file of at most `max_megabytes` (default: the file
    limit).
    """
    try:
        size = path.stat().st_size
        if path.is_file():
            path.open("rb").close()
    except (OSError, ValueError) as error:
        raise make_open_error(path, error) from None
    if not path.is_file():
        raise InputError("this is not a plain file. Name a file.", file=str(path))
    limits.check_limit(max_megabytes or limits.MAX_FILE_MB, size // 2**20, "megabytes", str(path))


def read_bytes(path: Path, max_megabytes: int | None = None) -> bytes:
    """Read a whole file of at most `max_megabytes` (default: `limits.MAX_FILE_MB`)."""
    require_readable(path, max_megabytes)
    try:
        return path.read_bytes()
    except OSError as error:
        raise make_open_error(path, error) from None


def read_signature(path: Path) -> bytes:
    """Return the first bytes of a file, which identify its format more reliably than its suffix."""
    require_readable(path)
    with path.open("rb") as file:
        return file.read(16)


def check_table_size(source: str, row_count: int, column_count: int) -> None:
    """Raise `InputError` if the number of rows, columns or cells exceeds its limit."""
    limits.check_limit(limits.MAX_ROW_COUNT, row_count, "rows", source)
    limits.check_limit(limits.MAX_COLUMN_COUNT, column_count, "columns", source)
    limits.check_limit(limits.MAX_CELL_COUNT, row_count * column_count, "cells", source)


def convert_frame_to_grid(source: str, frame: pd.DataFrame) -> Grid:
    """Return the cells of `frame`. Rows are numbered as in a file, with the header as row 1."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"expected a data frame, not a {type(frame).__name__}.", file=source)
    check_table_size(source, *frame.shape)
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [
        _encode_frame_column(_format_column_name(name), frame.iloc[:, index])
        for index, name in enumerate(frame.columns)
    ]
    return Grid(source, columns, np.arange(1, len(frame) + 2))


def _format_column_name(name: object) -> str:
    """Return a column name as text. For a multi-level name, return its last non-empty level."""
    levels = [to_cell_text(level) for level in (name if isinstance(name, tuple) else [name])]
    return next((level for level in reversed(levels) if level), "")


def _encode_frame_column(header: str, cells: pd.Series) -> Column:
    """Encode `cells`, with `header` as the first cell."""
    if cells.dtype == object:
        return Column.from_cells(np.concatenate([np.array([header], dtype=object), cells.to_numpy()]))
    if cells.dtype.type in (list, dict):  # Arrow cannot factorize its nested types.
        return Column.from_cells([header, *cells.tolist()])
    codes, distinct = pd.factorize(cells)
    # Converting float32 to Python floats would add spurious digits.
    values = distinct.to_numpy() if cells.dtype == np.float32 else distinct.tolist()
    texts = [value if isinstance(value, str) else to_cell_text(value) for value in values]
    renumbered, raw = pd.factorize(np.array([header, *texts, ""], dtype=object))
    return Column.from_codes(np.append(renumbered[0], renumbered[1:][codes]), raw)


def read_parquet(path: Path) -> Grid:
    """Read a Parquet file. Requires the extra `parquet`."""
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        problem = 'Parquet files need pyarrow. In the checkout, run: pip install ".[parquet]"'
        raise InputError(problem, file=str(path)) from None
    try:
        file = parquet.ParquetFile(io.BytesIO(read_bytes(path)))
        metadata = file.metadata
        check_table_size(str(path), metadata.num_rows, metadata.num_columns)
        uncompressed_bytes = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        limits.check_limit(limits.MAX_WORKBOOK_MB, uncompressed_bytes // 2**20, "unpacked megabytes", str(path))
        return convert_frame_to_grid(str(path), file.read().to_pandas(integer_object_nulls=True))
    except (ArrowException, OSError) as error:
        raise InputError(f"this Parquet file cannot be read ({error}). Save it again.", file=str(path)) from None
