"""Rank statistics of a score table, cached between slider moves."""

from dataclasses import dataclass, field
from threading import Lock
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows
from bizrec_widgets._utils.numeric.kernels import kernel
from bizrec_widgets.scoring.ranking.score_table import UNLISTED, ScoreTable

UNKNOWN = -1
_TOP_CELL_COUNT = 32  # The number of highest cells cached per query.
_MIN_WIDTH_FOR_TOP_CELLS = 4 * _TOP_CELL_COUNT


class RankStatistics(NamedTuple):
    """Statistics of a score table that are invariant under scaling and blending."""

    relevant_cells: Array  # [relevant]: the item's cell
    ahead_counts: Array  # [relevant]: the number of cells ahead of the item's; -1 if it is unlisted
    tie_ahead_counts: Array  # [relevant]: the number of listed cells with a lower key; used at scale 0
    top_thresholds: Array  # [queries]: all cells above this are in `top_cells`
    top_cells: Array  # [queries, top cells], padded with UNLISTED
    top_keys: Array  # [queries, top cells]

    def allocate_top_cells(self) -> RankStatistics:
        """Return a copy with uninitialised `top_cells` and `top_keys`."""
        shape = (len(self.top_thresholds), _TOP_CELL_COUNT)
        return self._replace(top_cells=np.empty(shape), top_keys=np.empty(shape))


@dataclass
class RankMemo:
    """Caches the `RankStatistics` of one table for one set of relevant items. Callers must hold `lock`."""

    relevant: SparseRows | None = None
    statistics: RankStatistics | None = None
    blend_count: int = 0  # The number of times that the table was ranked together with lists.
    list_cells: SparseRows | None = None  # The table cells at the indices of the last lists.
    lock: Lock = field(default_factory=Lock)

    def reset(self, table: ScoreTable, relevant: SparseRows) -> RankStatistics:
        """Reinitialise `statistics` as for a table with no listed cells, and return them."""
        query_count = len(table.cells)
        self.relevant = relevant
        self.blend_count = 0
        self.statistics = RankStatistics(
            relevant_cells=np.full(len(relevant.columns), UNLISTED),
            ahead_counts=np.full(len(relevant.columns), UNKNOWN, np.int32),
            tie_ahead_counts=np.full(len(relevant.columns), UNKNOWN, np.int32),
            top_thresholds=np.full(query_count, np.inf),
            top_cells=np.empty((query_count, 0)),
            top_keys=np.empty((query_count, 0)),
        )
        return self.statistics

    def register_blend(self, table: ScoreTable) -> bool:
        """Increment `blend_count`, and return whether to extract the top cells now: at a wide table's second blend."""
        self.blend_count += 1
        return self.blend_count == 2 and table.cells.shape[1] > _MIN_WIDTH_FOR_TOP_CELLS

    def gather_list_cells(self, table: ScoreTable, lists: SparseRows) -> Array:
        """Return the table's cell for each entry of `lists`. Gathering is slow, so unchanged rows are reused."""
        if not table.cells.shape[1]:
            return np.full(len(lists.columns), UNLISTED)
        if self.list_cells is None or self.list_cells.columns is not lists.columns:
            cells = np.empty(len(lists.columns))
            _gather_cells(table.cells, lists, self.list_cells or SparseRows.allocate(len(table.cells), 0), cells)
            self.list_cells = lists._replace(values=cells)
        return self.list_cells.values


@kernel
def _gather_cells(table: Array, entries: SparseRows, cached: SparseRows, cells: Array) -> None:
    """Fill `cells` from `cached` for the rows whose columns are unchanged, and from `table` for the others."""
    for row in range(len(table)):
        columns = entries.columns[entries.starts[row] : entries.starts[row + 1]]
        row_cells = cells[entries.starts[row] : entries.starts[row + 1]]
        cached_columns = cached.columns[cached.starts[row] : cached.starts[row + 1]]
        cached_cells = cached.values[cached.starts[row] : cached.starts[row + 1]]
        difference_count = abs(len(columns) - len(cached_columns))
        for slot in range(min(len(columns), len(cached_columns))):
            difference_count += columns[slot] != cached_columns[slot]
            row_cells[slot] = cached_cells[slot]
        if difference_count:
            for slot in range(len(columns)):
                row_cells[slot] = table[row, columns[slot]]
