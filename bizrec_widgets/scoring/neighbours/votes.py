"""Sum the item votes of each query's neighbours, efficiently even for thousands of tied neighbours."""

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows
from bizrec_widgets._utils.numeric.kernels import inline_kernel, kernel
from bizrec_widgets.scoring.neighbours.nearest import Neighbours

_MIN_LARGE_TIE_SIZE = 32  # Item counts of ties of at least this size are computed incrementally between queries.
_MIN_VOTE_WEIGHT = 1e-200  # A high `sharpness` can underflow a vote to 0, but its items must stay listed.


def sum_votes(
    neighbours: Neighbours,
    item_rows: SparseRows,
    width: int,
    sharpness: float = 1.0,
    excluded_bits: Array | None = None,
) -> SparseRows:
    """Return [queries, width]: the sparse product `neighbours.compute_votes(sharpness) @ item_rows`, unordered per row.

    `item_rows` is [neighbour columns, width]. Its values are positive, and integers if any neighbours are tied.
    `excluded_bits` is a packed [queries, width] mask of the cells to omit.
    """
    query_count = len(neighbours.tied_share)
    if excluded_bits is None:
        excluded_bits = np.zeros((query_count, (width + 7) // 8), np.uint8)
    certain, tied = neighbours.certain, neighbours.tied
    if sharpness != 1:
        certain = certain._replace(values=certain.values**sharpness)
    tied_votes = neighbours.tied_share * neighbours.tied_similarity**sharpness
    large_tie_rows, large_tie_counts = _count_large_ties(tied, item_rows, width)
    capacity = query_count * width  # Unwritten pages use no physical memory, but a large allocation is slow.
    if not len(large_tie_counts):
        capacity = min(int(item_rows.sizes.take(np.append(certain.columns, tied.columns)).sum()), capacity)
    totals = SparseRows.allocate(query_count, capacity + 1)
    scratch = (np.zeros(width), np.empty(width + 1, np.uint32))
    _accumulate_votes(
        certain, tied, tied_votes, large_tie_rows, large_tie_counts, item_rows, excluded_bits, *scratch, totals
    )
    return totals.trim()


def _count_large_ties(tied: SparseRows, item_rows: SparseRows, width: int) -> tuple[Array, Array]:
    """Return each query's row index (or -1) in a table, and the table: [large ties, width], the sum of tied
    `item_rows`.

    Queries with equal values have the same tied neighbours, except for their absent cases. So each row starts from the
    previous one, and only the neighbours that differ are added or subtracted. Integer values keep this exact.
    """
    large_tie_queries = np.flatnonzero(tied.sizes >= _MIN_LARGE_TIE_SIZE)
    row = np.full(len(tied.starts) - 1, -1)
    counts = np.zeros((len(large_tie_queries), width))
    if len(large_tie_queries):
        first_members = tied.columns[tied.starts[large_tie_queries]]
        large_tie_queries = large_tie_queries[first_members.argsort(kind="stable")]  # Makes similar ties adjacent.
        row[large_tie_queries] = np.arange(len(large_tie_queries))
        _count_incrementally(large_tie_queries, tied, item_rows, np.full(len(item_rows.starts) - 1, -2), counts)
    return row, counts


@kernel
def _count_incrementally(
    large_tie_queries: Array, tied: SparseRows, item_rows: SparseRows, last_row: Array, counts: Array
) -> None:
    """Fill `counts` row by row. `last_row[neighbour]` is the last row whose tie contained `neighbour`."""
    for row in range(len(large_tie_queries)):
        current = counts[row]
        if row:
            previous = counts[row - 1]
            for item in range(len(current)):
                current[item] = previous[item]
        for neighbour in tied.columns[tied.starts[large_tie_queries[row]] : tied.starts[large_tie_queries[row] + 1]]:
            if last_row[neighbour] != row - 1:
                _add_item_row(item_rows, neighbour, 1.0, current)
            last_row[neighbour] = row
        if row:
            for neighbour in tied.columns[
                tied.starts[large_tie_queries[row - 1]] : tied.starts[large_tie_queries[row - 1] + 1]
            ]:
                if last_row[neighbour] != row:
                    _add_item_row(item_rows, neighbour, -1.0, current)


@inline_kernel
def _add_item_row(item_rows: SparseRows, neighbour: int, weight: float, sums: Array) -> None:
    """Add `weight * item_rows[neighbour]` to `sums`."""
    for entry in range(item_rows.starts[neighbour], item_rows.starts[np.int64(neighbour) + 1]):
        sums[item_rows.columns[entry]] += weight * item_rows.values[entry]


@kernel
def _accumulate_votes(
    certain: SparseRows,
    tied: SparseRows,
    tied_votes: Array,
    large_tie_rows: Array,
    large_tie_counts: Array,
    item_rows: SparseRows,
    excluded_bits: Array,
    sums: Array,
    touched: Array,
    totals: SparseRows,
) -> None:
    """Fill `totals`. `sums` accumulates one query's votes, and `touched` lists its non-zero items."""
    size = 0
    for query in range(len(certain.starts) - 1):
        count = np.int64(0)  # With a literal 0, numba would compile `_add_vote` twice.
        tied_vote = max(tied_votes[query], _MIN_VOTE_WEIGHT)
        if large_tie_rows[query] >= 0:
            item_counts = large_tie_counts[large_tie_rows[query]]
            for item in range(len(sums)):
                sums[item] = tied_vote * item_counts[item]
                touched[count] = item
                count += item_counts[item] > 0
        else:
            for entry in range(tied.starts[query], tied.starts[query + 1]):
                count = _add_vote(item_rows, tied.columns[entry], tied_vote, sums, touched, count)
        for entry in range(certain.starts[query], certain.starts[query + 1]):
            vote = max(certain.values[entry], _MIN_VOTE_WEIGHT)
            count = _add_vote(item_rows, certain.columns[entry], vote, sums, touched, count)

        excluded = excluded_bits[query]
        for slot in range(count):
            item = touched[slot]
            total = sums[item]
            sums[item] = 0
            is_excluded = (excluded[np.uint32(item >> 3)] >> (item & 7)) & 1
            totals.columns[np.uint64(size)] = item
            totals.values[np.uint64(size)] = total
            size += (total > 0) & (is_excluded == 0)
        totals.starts[query + 1] = size


@inline_kernel
def _add_vote(
    item_rows: SparseRows, neighbour: int, vote: float, sums: Array, touched: Array, count: np.int64
) -> np.int64:
    """Add `vote * item_rows[neighbour]` to `sums`, append new items to `touched[:count]`, and return the new count.

    Votes are positive, so an item is new if its sum is 0. The write is unconditional, to avoid an unpredictable branch.
    """
    first = item_rows.starts[neighbour]
    end = item_rows.starts[np.int64(neighbour) + 1]
    items = item_rows.columns[first:end]
    values = item_rows.values[first:end]
    for entry in range(len(items)):
        item = items[entry]
        previous_sum = sums[item]
        sums[item] = previous_sum + vote * values[entry]
        touched[np.uint64(count)] = item
        count += previous_sum == 0
    return count
