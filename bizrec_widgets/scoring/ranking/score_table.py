"""A dense score table, with summary statistics that let scaling and ranking skip most cells."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.numeric.kernels import inline_kernel, kernel

UNLISTED = -np.inf  # The score of an item that has no evidence or is not a candidate.
_FIRST_SEGMENT_WIDTH = 64  # In columns. Each later segment doubles the end index.
_MAGNITUDE_BITS = 2**63 - 1


class ScoreTable(NamedTuple):
    """Item j of query q scores `scale[q] * (cells[q, j] - shift[q])`, unless its cell is UNLISTED.

    The columns are split into segments. Popular items come first and tend to score high, so ranking can skip most
    segments by checking `segment_maxima`.
    """

    cells: Array  # [queries, partition items], or no columns if there is no table
    scale: Array  # [queries]
    shift: Array  # [queries]
    edges: Array  # [segments + 1]: segment s is the columns edges[s]:edges[s + 1]
    segment_maxima: Array  # [queries, segments]
    minima: Array  # [queries]: the lowest listed cell, or infinity
    listed_counts: Array  # [queries]: the number of listed cells

    @classmethod
    def from_cells(cls, cells: Array, excluded_bits: Array | None = None) -> ScoreTable:
        """Wrap `cells`, setting those that are NaN or marked in the packed `excluded_bits` to UNLISTED in place."""
        cells = np.require(cells, float, ["C_CONTIGUOUS", "WRITEABLE", "ENSUREARRAY"])
        query_count, width = cells.shape
        edges = [0]
        while edges[-1] < width:
            edges.append(min(max(2 * edges[-1], _FIRST_SEGMENT_WIDTH), width))
        table = cls(
            cells,
            scale=np.ones(query_count),
            shift=np.zeros(query_count),
            edges=np.array(edges, dtype=np.int64),
            segment_maxima=np.empty((query_count, len(edges) - 1)),
            minima=np.full(query_count, np.inf),
            listed_counts=np.zeros(query_count, dtype=np.int64),
        )
        if width:
            _mask_and_summarise(table, np.empty((query_count, 0), np.uint8) if excluded_bits is None else excluded_bits)
        return table

    @staticmethod
    @lru_cache(maxsize=64)
    def get_empty(query_count: int) -> ScoreTable:
        """Return a table with `query_count` rows and no columns. It is shared and must not be mutated."""
        return ScoreTable.from_cells(np.empty((query_count, 0)))


@kernel
def _mask_and_summarise(table: ScoreTable, excluded_bits: Array) -> None:
    """Mask the excluded cells and fill the summary fields of `table`, in one pass per row for cache locality."""
    for query in range(len(table.cells)):
        row = table.cells[query]
        bits = excluded_bits[query]
        for byte in range(len(bits)):
            if bits[byte]:
                for bit in range(8):
                    if (bits[byte] >> bit) & 1:
                        row[8 * byte + bit] = UNLISTED
        minimum = _to_ordered_integer(np.inf)
        listed_count = 0
        for segment in range(len(table.edges) - 1):
            cells = row[table.edges[segment] : table.edges[segment + 1]]
            maximum = _to_ordered_integer(UNLISTED)
            for j in range(len(cells)):
                is_listed = cells[j] > UNLISTED
                cell = cells[j] if is_listed else UNLISTED
                cells[j] = cell
                maximum = max(maximum, _to_ordered_integer(cell))
                minimum = min(minimum, _to_ordered_integer(cell if is_listed else np.inf))
                listed_count += is_listed
            table.segment_maxima[query, segment] = _from_ordered_integer(maximum)
        table.minima[query] = _from_ordered_integer(minimum)
        table.listed_counts[query] = listed_count


@inline_kernel
def _to_ordered_integer(value: float) -> np.int64:
    """Return an integer with the same order as `value`. Integer min and max reductions vectorise; float ones do not.

    The bits of a positive float are already ordered. Negative floats are in reverse order, so their magnitude bits are
    inverted.
    """
    bits = np.float64(value).view(np.int64)
    return bits ^ ((bits >> 63) & _MAGNITUDE_BITS)


@inline_kernel
def _from_ordered_integer(ordered: np.int64) -> np.float64:
    """Invert `_to_ordered_integer`."""
    return np.int64(ordered ^ ((ordered >> 63) & _MAGNITUDE_BITS)).view(np.float64)
