"""A table of text cells that keeps their source location for error messages."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pandas as pd

from bizrec_widgets._utils.parsing.text import find_header, to_cell_text
from bizrec_widgets.errors import InputError, format_quoted_list, suggest_spelling


class StandardColumns(NamedTuple):
    """The required and optional columns of one table of a case base."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


STANDARD_COLUMNS = {
    "cases": StandardColumns(("case_id",), ("items",)),
    "selections": StandardColumns(("case_id", "item"), ("date", "quantity", "price", "value")),
    "items": StandardColumns(("item",), ("name", "category", "subcategory", "price", "margin")),
    "taxonomy": StandardColumns(("node", "parent"), ("similarity",)),
    "diagrams": StandardColumns(("diagram", "item")),
    "clusters": StandardColumns(("cluster", "item")),
    "rules": StandardColumns(("item", "attribute", "allowed")),
    "aliases": StandardColumns(("column", "alias", "name")),
    "schema": StandardColumns(("column", "kind"), ("weight", "levels", "bins", "scale")),
}


@dataclass(frozen=True)
class Table:
    """Normalised text, indexed by row number as in the user's editor. A blank cell is the empty string.

    `decimal` is the file's decimal separator, if known; it applies to a column whose cells are ambiguous. `formats`
    maps a column to its explicit number or date format. `source_headers` maps a standard column name to its header in
    the source.
    """

    source: str
    frame: pd.DataFrame
    decimal: str | None = None
    formats: Mapping[str, str] = field(default_factory=dict)
    source_headers: Mapping[str, str] = field(default_factory=dict)

    def make_error(self, problem: str, row: int | None = None, column: str | None = None) -> InputError:
        """Return an `InputError` located at this table's file, `row` and `column`."""
        return InputError(problem, file=self.source, row=None if row is None else int(row), column=column)

    def reject_cells(
        self, column: str, is_invalid: pd.Series, problem: str, choices: Iterable[str] | None = None
    ) -> None:
        """Raise `InputError` for the first cell marked in `is_invalid`, if any. Its text replaces `{}` in `problem`.

        With `choices`, the message suggests the closest one.
        """
        if not is_invalid.any():
            return
        cells = self.frame[column]
        # Row numbers repeat if a source row lists several items, so an aligned mask is applied by index order.
        is_aligned = is_invalid.index.equals(cells.index)
        cells = cells[is_invalid.to_numpy()] if is_aligned else cells[cells.index.isin(is_invalid.index[is_invalid])]
        first_index = cells.index.argmin()
        text = cells.iloc[first_index]
        hint = "" if choices is None else f" {suggest_spelling(text, choices)}"
        raise self.make_error(problem.replace("{}", repr(text)) + hint, cells.index[first_index], column)

    def require_filled(self, *columns: str) -> None:
        """Raise `InputError` for the first blank cell in `columns`."""
        for column in columns:
            self.reject_cells(column, self.frame[column] == "", "this cell is blank. Fill it in, or delete the row.")

    def require_unique(self, column: str) -> None:
        """Raise `InputError` for the first blank or duplicate cell in `column`."""
        self.require_filled(column)
        problem = f"{{}} is in an earlier row too. Each {column} needs one row: merge the two, or rename one."
        self.reject_cells(column, self.frame[column].duplicated(), problem)

    def with_frame(self, frame: pd.DataFrame) -> Table:
        return replace(self, frame=frame)

    def find_column(self, name: str) -> str | None:
        """Return the header that matches `name` after normalisation, or None."""
        return find_header(self.frame, name)

    def standardize_columns(self, role: str, columns: Mapping[str, str]) -> Table:
        """Return a copy with the standard column names of `role`. `columns` maps standard names to source headers."""
        required, optional = STANDARD_COLUMNS[role]
        names = {}
        for name in required + optional:
            expected_header = to_cell_text(columns.get(name, name))
            header = self.find_column(expected_header) or self.find_column(name)
            if header:
                names[header] = name
            elif name in required:
                problem = f"this column is missing. Add it, or rename one of {format_quoted_list(self.frame)}."
                if name in columns:
                    problem += f" {suggest_spelling(expected_header, self.frame)}"
                raise self.make_error(problem, column=expected_header)
        names |= {name: f"{name} (own)" for name in names.values() if name in self.frame and name not in names}
        formats = {names.get(header, header): column_format for header, column_format in self.formats.items()}
        source_headers = {name: header for header, name in names.items()}
        return replace(self, frame=self.frame.rename(columns=names), formats=formats, source_headers=source_headers)
