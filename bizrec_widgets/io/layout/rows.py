"""The base class of `Grid` and `SourceTable`: equal-length columns with their source row numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.io.layout.columns import Column


@dataclass(frozen=True, eq=False)
class NumberedRows:
    """Columns with `row_numbers` [rows] as shown in the user's editor. `source` names the file in errors."""

    source: str
    columns: Sequence[Column]
    row_numbers: Array

    def take(self, rows: Array | slice) -> Self:
        """Return the subset `rows`, given as indices, a mask or a slice."""
        return replace(self, columns=[column.take(rows) for column in self.columns], row_numbers=self.row_numbers[rows])
