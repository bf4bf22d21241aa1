"""Select each query's k nearest columns. Ties at rank k get fractional weights, so that ids have no effect."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows
from bizrec_widgets.scoring.neighbours.search import search_neighbours
from bizrec_widgets.scoring.similarity.weighted import Similarity


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The k nearest columns of each query, which are cases or items.

    With k = 3 and the similarities 0.9, 0.5, 0.5, 0.5 and 0.5, the first column is `certain`. The other four are `tied`
    for the two remaining slots, and each has a share of 2 / 4.
    """

    certain: SparseRows  # [queries, columns]: the similarities of the neighbours with share 1
    tied: SparseRows  # [queries, columns]: the neighbours tied at rank k, without values
    tied_similarity: Array  # [queries]
    tied_share: Array  # [queries]

    @classmethod
    def from_similarities(cls, similarities: SparseRows) -> Neighbours:
        """Create neighbours that all have share 1, such as those chosen by a selector."""
        count = len(similarities.starts) - 1
        return cls(similarities, SparseRows.allocate(count, 0), np.zeros(count), np.zeros(count))

    @property
    def similarities(self) -> SparseRows:
        """[queries, columns]: all neighbours by descending similarity. A row with ties has more than k entries."""
        return self._sorted_entries[0]

    @property
    def shares(self) -> Array:
        """The share of each entry of `similarities`: 1 unless it is tied."""
        return self._sorted_entries[1]

    def compute_votes(self, sharpness: float = 1.0) -> SparseRows:
        """Return [queries, columns]: `share * similarity**sharpness`, unordered within a row."""
        similarities, shares = self._append_tied(self.certain)
        return similarities._replace(values=shares * similarities.values**sharpness)

    def take_top(self, count: int) -> SparseRows:
        """Return the first `count` entries of each row of `similarities`. This may split a tie, so use it only for
        display.
        """
        rows = self.similarities
        is_kept = np.arange(len(rows.columns)) - rows.starts[rows.row_indices] < count
        starts = np.append(0, np.minimum(rows.sizes, count).cumsum())
        return SparseRows(starts, rows.columns[is_kept], rows.values[is_kept])

    @cached_property
    def _sorted_entries(self) -> tuple[SparseRows, Array]:
        """Each row's certain neighbours by descending similarity, then its tied ones; and their shares."""
        certain = self.certain
        order = np.lexsort((certain.columns, -certain.values.round(9), certain.row_indices))
        return self._append_tied(SparseRows(certain.starts, certain.columns[order], certain.values[order]))

    def _append_tied(self, certain: SparseRows) -> tuple[SparseRows, Array]:
        """Return each row of `certain` followed by that row's tied neighbours, and the share of every entry."""
        tied = self.tied
        merged = SparseRows.allocate(len(self.tied_share), len(certain.columns) + len(tied.columns))
        merged.starts[:] = certain.starts + tied.starts
        shares = np.ones(len(merged.columns))

        rows = certain.row_indices
        indices = np.arange(len(rows)) + tied.starts[rows]
        merged.columns[indices] = certain.columns
        merged.values[indices] = certain.values

        rows = tied.row_indices
        indices = np.arange(len(rows)) + certain.starts[rows + 1]
        merged.columns[indices] = tied.columns
        merged.values[indices] = self.tied_similarity[rows]
        shares[indices] = self.tied_share[rows]
        return merged, shares


def find_nearest_neighbours(similarity: Similarity, excluded: SparseRows, count: int) -> Neighbours:
    """Return the `count` columns with the highest positive similarity for each query.

    `excluded` is [profiles, columns] and lists the columns to skip.

    >>> similarity = Similarity.from_dense(np.array([[0.5, 0.9, 0.0, 0.5]]))
    >>> neighbours = find_nearest_neighbours(similarity, SparseRows.allocate(1, 0), 2)
    >>> neighbours.similarities.columns.tolist(), neighbours.shares.tolist()
    ([1, 0, 3], [1.0, 0.5, 0.5])
    """
    return Neighbours(*search_neighbours(similarity, excluded, count))
