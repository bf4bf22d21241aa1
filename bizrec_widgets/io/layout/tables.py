"""`SourceTable`: text columns with headers, before roles are assigned."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.io.layout.columns import Column, ColumnReference
from bizrec_widgets.io.layout.rows import NumberedRows
from bizrec_widgets.io.questions import Exclusion


@dataclass(frozen=True, eq=False)
class SourceTable(NumberedRows):
    """Numbered rows whose columns have headers.

    `name` is short, unlike `source`. `notes` and `left_out` report the findings of parsing. After a join the table
    includes the joined columns, and `lookups` maps each referenced key to its table. `warnings` are the notes that
    belong in the control totals too.
    """

    name: str
    notes: tuple[str, ...] = ()
    left_out: tuple[Exclusion, ...] = ()
    lookups: Mapping[ColumnReference, SourceTable] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def headers(self) -> list[str]:
        return [column.header for column in self.columns]

    def find_column(self, header: str) -> Column | None:
        """Return the column with `header`, ignoring case and separators, or None."""
        return next(
            (column for column in self.columns if normalize_header(column.header) == normalize_header(header)), None
        )

    def get_column(self, reference: ColumnReference) -> Column:
        """Return the column at `reference`, or the one that is joined to the key there."""
        return next(column for column in self.columns if reference == column.reference or reference in column.links)

    def with_columns(self, replacements: Iterable[Column]) -> SourceTable:
        """Return the table with each of `replacements` in place of the column with the same reference."""
        by_reference = {column.reference: column for column in replacements}
        return replace(self, columns=[by_reference.get(column.reference, column) for column in self.columns])

    def exclude_rows(self, row_mask: Array, reason: str) -> SourceTable:
        """Drop the rows in `row_mask`, and record them in `left_out` with `reason`."""
        if not row_mask.any():
            return self
        exclusions = Exclusion.from_rows(self.name, reason, self.row_numbers[row_mask])
        return replace(self.take(~row_mask), left_out=(*self.left_out, exclusions))

    def to_table(self) -> Table:
        """Return the cells as a `Table` of text."""
        return Table(
            self.source, build_text_frame({column.header: column.cells for column in self.columns}, self.row_numbers)
        )


def build_text_frame(cells: Mapping[str, Array], row_numbers: Array) -> pd.DataFrame:
    """Return a frame of text columns, indexed by `row_numbers`."""
    return pd.DataFrame(dict(cells), index=np.asarray(row_numbers), dtype=object, copy=False)


def deduplicate_headers(headers: Iterable[str]) -> list[str]:
    """Append a number to each header that repeats an earlier one.

    >>> deduplicate_headers(["Funding", "funding", "Staff"])
    ['Funding', 'funding (2)', 'Staff']
    """
    used_keys: set[str] = set()
    distinct = []
    for header in headers:
        name = header
        count = 1
        while normalize_header(name) in used_keys:
            count += 1
            name = f"{header} ({count})"
        used_keys.add(normalize_header(name))
        distinct.append(name)
    return distinct
