"""Read the tables of a source: a file, a directory, a list of files or data frames."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from bizrec_widgets._utils.parsing import dates
from bizrec_widgets._utils.parsing.numbers import infer_decimal_separator
from bizrec_widgets._utils.parsing.table import STANDARD_COLUMNS
from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.errors import InputError, format_quoted_list
from bizrec_widgets.io.layout.columns import Column, stack_columns
from bizrec_widgets.io.layout.footers import remove_footer_rows
from bizrec_widgets.io.layout.headers import build_source_table
from bizrec_widgets.io.layout.headings import parse_header, tokenize_header
from bizrec_widgets.io.layout.tables import SourceTable, deduplicate_headers
from bizrec_widgets.io.readers import reading
from bizrec_widgets.io.readers.databases import read_database
from bizrec_widgets.io.readers.delimited import read_delimited
from bizrec_widgets.io.readers.reading import HEADER_SEARCH_ROW_COUNT, Grid
from bizrec_widgets.io.readers.workbooks import read_workbook
from bizrec_widgets.io.recipe import ENCODINGS, Recipe

type PathArgument = str | PathLike[str]
type Source = PathArgument | Sequence[PathArgument] | pd.DataFrame | Mapping[str, pd.DataFrame]

# Domain knowledge tables. They are read verbatim, and are never the lines or the cases.
KNOWLEDGE_TABLES = ("taxonomy", "diagrams", "clusters", "rules", "aliases", "schema")
_IGNORED_FILE_STEMS = ("readme", "license", "licence", "requirements")
_SCHEMA_FILE = "schema.toml"
_MAX_DIRECTORY_DEPTH = 3
_BACKUP_DIRECTORY = re.compile(r"(?i)backup|archiv|(?<![a-z])(?:old|bak)(?![a-z])")
_SWAP_MARKS = str.maketrans(".,", ",.")
_WORKBOOK_SIGNATURES = (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")
_COMMON_HEADERS = ("case_id", "customer", "company", "client", "item", "items", "product", "products", "kpi", "kpis")


@dataclass(frozen=True)
class SourceContents:
    """The grids of a source by name, its files, and its schema file if it has one."""

    name: str
    grids: Mapping[str, Grid]
    files: tuple[Path, ...] = ()
    schema_file: Path | None = None

    @property
    def encoding(self) -> str | None:
        """The encoding of the text files. A non-Unicode encoding takes precedence."""
        encodings = [grid.encoding for grid in self.grids.values() if grid.encoding]
        return min(encodings, key=lambda encoding: encoding.startswith("utf"), default=None)


def read_source(source: Source, encoding: str | None = None) -> SourceContents:
    """Read all grids of `source`."""
    if isinstance(source, pd.DataFrame):
        return SourceContents("cases", {"cases": reading.convert_frame_to_grid("the cases frame", source)})
    if isinstance(source, Mapping) and source:
        grids = {
            to_cell_text(name): reading.convert_frame_to_grid(f"the {name} frame", frame)
            for name, frame in source.items()
        }
        return SourceContents("cases", grids)
    path_arguments = [source] if isinstance(source, str | PathLike) else source
    if (
        not isinstance(path_arguments, list | tuple)
        or not path_arguments
        or not all(isinstance(path, str | PathLike) for path in path_arguments)
    ):
        received = f"a {type(source).__name__}" if not isinstance(source, Mapping | list) or source else "nothing"
        raise InputError(
            f"`path` must be a path, a list of paths, a data frame or a mapping of frames, got {received}."
        )
    paths = [_require_existing_path(path) for path in path_arguments]
    files = [file for path in paths for file in (_list_source_files(path) if path.is_dir() else [path])]
    backups = [file for path in paths if path.is_dir() for file in files if _is_backup(file, path)]
    files = [file for file in files if file not in backups]
    schema_file = next((file for file in files if file.name.casefold() == _SCHEMA_FILE), None)
    table_files = [file for file in files if file != schema_file]
    if not table_files:
        raise InputError("there is no table here. Add a CSV file or a workbook.", file=str(paths[0]))
    is_single_file = len(table_files) == 1 and not paths[0].is_dir()
    grids = read_grids(table_files[0], encoding) if is_single_file else _read_files(table_files, encoding)
    if not grids:
        raise InputError("it is empty.", file=str(paths[0]))
    if backups:
        names = format_quoted_list(f"{file.parent.name}/{file.name}" for file in backups)
        warning = f"These files look like backups, and are not read: {names}. List them to include them."
        grids = {name: replace(grid, warnings=(*grid.warnings, warning)) for name, grid in grids.items()}
    first_path = paths[0].resolve()
    return SourceContents(first_path.name if first_path.is_dir() else first_path.stem, grids, tuple(files), schema_file)


def _require_existing_path(raw_path: PathArgument) -> Path:
    """Return `raw_path` expanded. Raise `InputError` if it is missing or inaccessible."""
    path = Path(raw_path)
    try:
        path = path.expanduser()
        path.stat()
    except FileNotFoundError:
        raise InputError("there is no such file or folder. Check the path.", file=str(path)) from None
    except (OSError, ValueError, RuntimeError) as error:
        raise reading.make_open_error(path, error) from None
    return path


def _list_source_files(directory: Path, depth: int = 0) -> list[Path]:
    """Return the table files in `directory` and its subdirectories, and its schema file."""
    try:
        paths = [path for path in sorted(directory.iterdir()) if not path.name.startswith((".", "~$", "__"))]
    except OSError as error:
        raise reading.make_open_error(directory, error) from None
    schema_files = [path for path in paths if path.name.casefold() == _SCHEMA_FILE and not depth]
    tables = [path for path in paths if _is_table_file(path)]
    if any(file.stem.casefold() == "cases" for file in tables):
        # The standard layout is self-contained, so it is not combined with the tables above or below it.
        return [] if depth else [file for file in tables if file.stem.casefold() in STANDARD_COLUMNS] + schema_files
    for path in paths if depth < _MAX_DIRECTORY_DEPTH else ():
        if path.is_dir() and not path.is_symlink():
            tables += _list_source_files(path, depth + 1)
    return tables + schema_files


def _is_backup(file: Path, root: Path) -> bool:
    """Return whether `file` is in a subdirectory of `root` that is named like a backup, or has a namesake above it."""
    directories = [directory for directory in file.parents if root in directory.parents]
    return any(
        _BACKUP_DIRECTORY.search(directory.name) or (directory.parent / file.name).exists() for directory in directories
    )


def _is_table_file(path: Path) -> bool:
    """Return whether a directory entry holds tables. Other programs use the suffix .db too, as in Thumbs.db."""
    suffix = path.suffix.casefold()
    if suffix not in reading.SOURCE_SUFFIXES or path.is_dir() or path.stem.casefold() in _IGNORED_FILE_STEMS:
        return False
    return suffix != ".db" or reading.read_signature(path).startswith(b"SQLite")


def read_grids(path: Path, encoding: str | None = None) -> dict[str, Grid]:
    """Return the grids of one file, keyed by sheet name, table name or file stem."""
    suffix = path.suffix.casefold()
    # Many systems export text or HTML under the suffix .xls.
    is_mislabelled = suffix == ".xls" and not reading.read_signature(path).startswith(_WORKBOOK_SIGNATURES)
    if suffix in reading.WORKBOOK_SUFFIXES and not is_mislabelled:
        return read_workbook(path)
    if suffix in reading.DATABASE_SUFFIXES:
        return read_database(path)
    return {path.stem: reading.read_parquet(path) if suffix == ".parquet" else read_delimited(path, encoding)}


def _read_files(files: Iterable[Path], encoding: str | None) -> dict[str, Grid]:
    """Return the grids of several `files`. The grid of a single-table file is named after the file."""
    named_grids: list[tuple[str, Grid]] = []
    for file in files:
        grids = read_grids(file, encoding)
        if len(grids) > 1:
            grids = {name: grid for name, grid in grids.items() if _is_tabular(grid)}
        if file.stem.casefold() in STANDARD_COLUMNS:
            grids = {name: grid for name, grid in grids.items() if name.casefold() == file.stem.casefold()} or grids
            if any(name.casefold() == file.stem.casefold() for name, _ in named_grids):
                problem = f"two files hold the {file.stem.casefold()}. Move one of them elsewhere."
                raise InputError(problem, file=str(file))
        named_grids += [(file.stem if len(grids) == 1 else name, grid) for name, grid in grids.items()]
    return dict(
        zip(deduplicate_headers(name for name, _ in named_grids), (grid for _, grid in named_grids), strict=True)
    )


def _is_tabular(grid: Grid) -> bool:
    """Return whether `grid` has a row with several values, unlike a cover sheet or a page of remarks."""
    return any(len(set(row) - {""}) > 1 for row in grid.get_first_rows(HEADER_SEARCH_ROW_COUNT))


def build_source_tables(contents: SourceContents, recipe: Recipe) -> dict[str, SourceTable]:
    """Return the tables by name, with headers detected, footers removed and the parts of a split table stacked."""
    is_single_grid = len(contents.grids) == 1
    tables = {}
    for name, grid in contents.grids.items():
        role = "cases" if is_single_grid else normalize_header(name)
        if role not in STANDARD_COLUMNS and name != recipe.main_table and not _is_tabular(grid):
            continue
        layout = STANDARD_COLUMNS.get(role, STANDARD_COLUMNS["cases"])
        expected_headers = [*layout.required, *layout.optional, *(choice.column for choice in recipe.columns)]
        if role in KNOWLEDGE_TABLES:
            tables[name] = build_source_table(name, grid, expected_headers, has_header=True)
        else:
            table = remove_footer_rows(
                build_source_table(name, grid, [*expected_headers, *_COMMON_HEADERS], recipe.header)
            )
            table = _convert_1904_dates(table, recipe) if grid.has_1904_dates else table
            table = _mark_period_labels(table)
            tables[name] = replace(table, notes=(*_describe_assumed_encoding(name, grid, recipe), *table.notes))
    if not tables:
        name, grid = next(iter(contents.grids.items()))
        return {name: build_source_table(name, grid, has_header=recipe.header)}
    return _stack_split_tables(tables, recipe.main_table)


def _mark_period_labels(table: SourceTable) -> SourceTable:
    """Set `is_period_label` on the columns of months, if another column of `table` has full dates."""
    months = [column for column in table.columns if column.compute_match_share(dates.has_month_format) > 0.5]
    if months and any(column.has_dates for column in table.columns if column not in months):
        return table.with_columns(replace(column, is_period_label=True) for column in months)
    return table


def _convert_1904_dates(table: SourceTable, recipe: Recipe) -> SourceTable:
    """Convert the serial numbers in date columns from the 1904 date system to the usual one."""
    date_headers = {choice.column for choice in recipe.columns if "date" in (choice.role, choice.kind)}
    return table.with_columns(
        column.map_texts([dates.convert_1904_serial(text) for text in column.texts])
        for column in table.columns
        if column.header in date_headers or column.has_dates
    )


def _describe_assumed_encoding(name: str, grid: Grid, recipe: Recipe) -> list[str]:
    """Return a note with non-ASCII examples if the code page was assumed, since a wrong one raises no error."""
    if recipe.encoding or not grid.encoding or grid.encoding.startswith("utf"):
        return []
    accented = [text[:40] for column in grid.columns for text in column.texts[:2000] if not text.isascii()]
    assumed = ENCODINGS.get(grid.encoding, grid.encoding)
    remedy = "If these letters are wrong, choose another encoding, such as cp1250 or mac_roman."
    return [f"{name} is read as {assumed}: {format_quoted_list(accented[:3])}. {remedy}"]


def _stack_split_tables(tables: Mapping[str, SourceTable], main_table: str | None) -> dict[str, SourceTable]:
    """Stack the tables that are parts of one, such as monthly files. `main_table` is never stacked."""
    parts: dict[str, list[SourceTable]] = {}
    for name, table in tables.items():
        earlier = [
            first
            for first in parts
            if main_table not in (first, name) and _are_parts_of_one_table(tables[first], table)
        ]
        parts.setdefault(earlier[0] if earlier else name, []).append(table)
    return {name: _stack_tables(group) if len(group) > 1 else group[0] for name, group in parts.items()}


def _are_parts_of_one_table(first: SourceTable, second: SourceTable) -> bool:
    """Return whether two tables have the same headers, and names that do not denote different entities."""
    if set(map(normalize_header, first.headers)) != set(map(normalize_header, second.headers)):
        return False
    if normalize_header(first.name) in STANDARD_COLUMNS or normalize_header(second.name) in STANDARD_COLUMNS:
        return False
    if tokenize_header(first.name) == tokenize_header(second.name):
        return True
    is_list_of_names = all(column.meaning.has_only("id", "name", "wording") for column in first.columns)
    return parse_header(first.name).concepts == parse_header(second.name).concepts and not is_list_of_names


def _stack_tables(parts: Sequence[SourceTable]) -> SourceTable:
    """Concatenate the rows of `parts`, under the name of the first."""
    first = parts[0]
    columns = [
        stack_columns(_reconcile_formats([part.find_column(column.header) or column for part in parts]))
        for column in first.columns
    ]
    numbers = np.concatenate([part.row_numbers for part in parts])
    reading.check_table_size(first.source, len(numbers), len(columns))
    note = (
        f"These tables have the same headings, and are read as one: {format_quoted_list(part.name for part in parts)}."
    )
    notes = (note, *(note for part in parts for note in part.notes))
    exclusions = tuple(rows for part in parts for rows in part.left_out)
    warnings = tuple(warning for part in parts for warning in part.warnings)
    return SourceTable(first.source, columns, numbers, first.name, notes, exclusions, warnings=warnings)


def _reconcile_formats(parts: list[Column]) -> list[Column]:
    """Rewrite the `parts` of a column in one format if their date orders or decimal marks contradict each other.

    A part that is ambiguous by itself is unchanged, so that it raises a question later.
    """
    if all(part.has_dates for part in parts if part.sample):
        orders = [dates.infer_date_orders(part.values) for part in parts]
        is_decided = [
            len(candidates) == 1 and dates.has_order_dependent_date(part.sample)
            for part, candidates in zip(parts, orders, strict=True)
        ]
        if len({candidates[0] for candidates in compress(orders, is_decided)}) > 1:
            return [
                part.map_texts(dates.to_iso_dates(part.texts, candidates[0])) if len(candidates) == 1 else part
                for part, candidates in zip(parts, orders, strict=True)
            ]
    elif all(part.is_numeric for part in parts if part.sample):
        marks = [infer_decimal_separator(part.sample) for part in parts]
        if {".", ","} <= set(marks):
            return [
                part.map_texts([text.translate(_SWAP_MARKS) for text in part.texts]) if mark == "," else part
                for part, mark in zip(parts, marks, strict=True)
            ]
    return parts
