"""Read the tables of a SQLite file as grids."""

import sqlite3
from contextlib import closing
from pathlib import Path, PurePath
from urllib.parse import quote

import numpy as np

from bizrec_widgets.errors import InputError
from bizrec_widgets.io.layout.columns import Column
from bizrec_widgets.io.readers.reading import Grid, check_table_size, require_readable

_MAX_BLOB_KEY_BYTES = 64
# Views and virtual tables are skipped, because they run code from the file with no time limit.
_TABLE_NAMES_QUERY = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*'"


def read_database(path: Path) -> dict[str, Grid]:
    """Return the non-empty tables by name. The file is opened read-only."""
    require_readable(path)
    try:
        with closing(sqlite3.connect(build_read_only_uri(path.resolve()), uri=True)) as connection:
            connection.text_factory = lambda text: text.decode(errors="replace")
            names = [name for (name,) in connection.execute(_TABLE_NAMES_QUERY)]
            grids = {name: _read_table(connection, name, f"{path}, table {name!r}") for name in names}
    except sqlite3.Error as error:
        problem = f"this is no SQLite database, or it is damaged ({error}). Export its tables as CSV."
        raise InputError(problem, file=str(path)) from None
    return {name: grid for name, grid in grids.items() if len(grid.row_numbers) > 1}


def build_read_only_uri(path: PurePath) -> str:
    """Return the SQLite URI of an absolute `path`. SQLite rejects a host name, so a UNC host stays in the path."""
    return f"file:///{quote(path.as_posix().removeprefix('/'), safe='/:', errors='surrogateescape')}?mode=ro"


def _read_table(connection: sqlite3.Connection, name: str, source: str) -> Grid:
    """Read one table, with its header as row 1."""
    quoted = '"' + name.replace('"', '""') + '"'
    (row_count,) = connection.execute(f"SELECT count(*) FROM {quoted}").fetchone()
    cursor = connection.execute(f"SELECT * FROM {quoted}")
    header = [description[0] for description in cursor.description]
    check_table_size(source, row_count, len(header))
    columns = [
        Column.from_cells([_format_blob(cell) if isinstance(cell, bytes) else cell for cell in cells])
        for cells in zip(header, *cursor, strict=True)
    ]
    return Grid(source, columns, np.arange(1, row_count + 2))


def _format_blob(blob: bytes) -> str:
    """Return a short BLOB, such as a UUID key, in hexadecimal. A longer one is an image or a document, and is blank."""
    return blob.hex() if len(blob) <= _MAX_BLOB_KEY_BYTES else ""
