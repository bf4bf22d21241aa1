"""Compute the ranks of the relevant items without sorting: a rank is 1 plus the number of items ahead.

This is the inner loop of every slider move. A query's scores are a scaled table plus a sparse list: in the default
hybrid, the random walk's scores plus the case-based votes. Only the `restart` slider changes the table's cells; the
others change the scale or the list. So each rank is computed in two steps:

1. Count the *cells* ahead of the item, ignoring the list. The count is often cached from an earlier run, or needs
   only the table's top cells (`RankStatistics`).
2. Correct the count for the items in the list, using their total score instead of their cell.
"""

from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows
from bizrec_widgets._utils.numeric.kernels import inline_kernel, kernel
from bizrec_widgets.scoring.ranking.rank_statistics import UNKNOWN, RankMemo, RankStatistics
from bizrec_widgets.scoring.ranking.score_table import UNLISTED, ScoreTable

# Two scores are tied if they differ by less than the sum of these tolerances. The first is a fraction of the score, and
# the second a fraction of the query's top score.
RELATIVE_TOLERANCE = 2e-9
TOP_SCORE_TOLERANCE = 1e-13
MIN_TOLERANCE = 1e-300  # So that 0 ties with 0.
_MAX_SCORE = 1e300
_VECTOR_WIDTH = 16  # Loop lengths are padded to a multiple of this, so that SIMD needs no scalar remainder.
_THRESHOLD_SEARCH_STEP_COUNT = 7


class TieBreak(NamedTuple):
    """Tie-breaking keys: of two tied items, the one with the lower key ranks first."""

    keys: Array  # [partition items], ascending
    overrides: SparseRows  # [profiles, partition items]: the items of absent cases, with their keys for that profile


class _Lists(NamedTuple):
    """The sparse part of the scores, with the table cells at the same indices."""

    votes: SparseRows  # [queries, partition items]
    scale: Array  # [queries]: the multiplier of `votes`
    cells: Array  # For each entry of `votes`, the table's cell.


class _Scratch(NamedTuple):
    """Work buffers for one query."""

    item_keys: Array  # [partition items]: the keys of the query's profile
    votes: Array  # [partition items]: the scaled list value, or UNLISTED
    keys: Array  # [list]. This and the next two are padded to whole vectors.
    cells: Array
    scores: Array


class _Thresholds(NamedTuple):
    """The score that another item must exceed to rank ahead: `low` if it wins the tie-break, else `high`."""

    low: float
    high: float


def count_ranks(
    table: ScoreTable,
    lists: SparseRows,
    list_scale: Array,
    ties: TieBreak,
    relevant: SparseRows,
    memo: RankMemo,
    width: int,
) -> Array:
    """Return the 1-based rank of each entry of `relevant` [queries, partition items], or 0 if it is unlisted.

    `table`, `lists`, `list_scale` and `memo` are the fields of a `Scores`. `width` is the number of partition items.
    """
    with memo.lock:
        if memo.statistics is None or memo.relevant is not relevant:
            statistics = memo.reset(table, relevant)
            _count_cells(table, ties, relevant, ties.keys.copy(), statistics)
        else:
            statistics = memo.statistics
        if not len(lists.columns) and (table.scale > 0).all():
            return statistics.ahead_counts + 1
        if memo.register_blend(table):
            statistics = memo.statistics = statistics.allocate_top_cells()
            _extract_top_cells(table, ties, ties.keys.copy(), statistics)
        ranks = np.zeros(len(relevant.columns), dtype=np.int32)
        scratch = _Scratch(ties.keys.copy(), np.full(width, UNLISTED), *np.empty((3, width + _VECTOR_WIDTH)))
        sparse_part = _Lists(lists, list_scale, memo.gather_list_cells(table, lists))
        _count_with_lists(table, sparse_part, ties, relevant, statistics, scratch, ranks)
    return ranks


@kernel
def _count_cells(
    table: ScoreTable, ties: TieBreak, relevant: SparseRows, keys: Array, statistics: RankStatistics
) -> None:
    """Step 1 for the unscaled table: fill `statistics.relevant_cells` and `statistics.ahead_counts`."""
    for query in range(len(table.cells) if table.cells.shape[1] else 0):
        _update_tie_keys(ties, query, len(table.cells), keys)
        maximum = _get_row_maximum(table, query)
        for entry in range(relevant.starts[query], relevant.starts[query + 1]):
            item = relevant.columns[entry]
            cell = table.cells[query, item]
            statistics.relevant_cells[entry] = cell
            if cell > UNLISTED:
                tolerance = _compute_tolerance(cell, maximum)
                statistics.ahead_counts[entry] = _count_ahead_in_row(
                    table, query, keys, keys[item], _Thresholds(cell - tolerance, cell + tolerance)
                )


@kernel
def _count_with_lists(
    table: ScoreTable,
    lists: _Lists,
    ties: TieBreak,
    relevant: SparseRows,
    statistics: RankStatistics,
    scratch: _Scratch,
    ranks: Array,
) -> None:
    """Write the ranks under the scaled table plus `lists` to `ranks`."""
    for query in range(len(table.cells)):
        _update_tie_keys(ties, query, len(table.cells), scratch.item_keys)
        scale = table.scale[query]
        shift = table.shift[query]
        maximum = _get_row_maximum(table, query)
        size, top_vote = _load_list(lists, query, scale, shift, scratch)

        for entry in range(np.uint64(relevant.starts[query]), np.uint64(relevant.starts[query + 1])):
            item = relevant.columns[entry]
            cell = statistics.relevant_cells[entry]
            score = _compute_total_score(cell, scratch.votes[item], scale, shift)
            if score == UNLISTED:
                continue
            key = scratch.item_keys[item]

            # Step 1. The thresholds are in unscaled units.
            if scale > 0 and maximum > UNLISTED:
                is_cell = score == scale * (cell - shift)
                unscaled_score = cell if is_cell else score / scale + shift
                cell_tolerance = _compute_tolerance(unscaled_score, maximum)
                tolerance = scale * cell_tolerance
                cell_thresholds = _Thresholds(unscaled_score - cell_tolerance, unscaled_score + cell_tolerance)
                if is_cell:
                    ahead_count = statistics.ahead_counts[entry]
                elif cell_thresholds.low >= statistics.top_thresholds[query]:
                    ahead_count = _count_ahead(
                        statistics.top_cells[query], statistics.top_keys[query], key, cell_thresholds
                    )
                else:
                    ahead_count = _count_ahead_in_row(table, query, scratch.item_keys, key, cell_thresholds)
            else:  # Every listed cell scores 0, so it is tied with this item or behind it.
                tolerance = _compute_tolerance(score, top_vote)
                if score >= tolerance:
                    thresholds = _Thresholds(score - tolerance, score + tolerance)
                    ranks[entry] = 1 + _count_ahead(scratch.scores[:size], scratch.keys, key, thresholds)
                    continue
                cell_thresholds = _Thresholds(-_MAX_SCORE, _MAX_SCORE)
                if statistics.tie_ahead_counts[entry] == UNKNOWN:
                    statistics.tie_ahead_counts[entry] = _count_ahead_in_row(
                        table, query, scratch.item_keys, key, cell_thresholds
                    )
                ahead_count = statistics.tie_ahead_counts[entry]

            # Step 2.
            thresholds = _Thresholds(score - tolerance, score + tolerance)
            for other in range(size):
                wins_tie = scratch.keys[other] < key
                ahead_count += scratch.scores[other] > (thresholds.low if wins_tie else thresholds.high)
                ahead_count -= scratch.cells[other] > (cell_thresholds.low if wins_tie else cell_thresholds.high)
            ranks[entry] = ahead_count + 1

        for item in lists.votes.columns[lists.votes.starts[query] : lists.votes.starts[query + 1]]:
            scratch.votes[item] = UNLISTED


@inline_kernel
def _update_tie_keys(ties: TieBreak, query: int, query_count: int, keys: Array) -> None:
    """Update `keys` in place for the profile of `query`. Must be called for the queries in ascending order."""
    overrides = ties.overrides
    level_count = query_count // (len(overrides.starts) - 1)
    if query % level_count == 0:
        profile = query // level_count
        for entry in range(overrides.starts[max(profile - 1, 0)], overrides.starts[profile + 1]):
            item = overrides.columns[entry]
            keys[item] = overrides.values[entry] if entry >= overrides.starts[profile] else ties.keys[item]


@inline_kernel
def _get_row_maximum(table: ScoreTable, query: int) -> float:
    maximum = UNLISTED
    for segment in range(table.segment_maxima.shape[1]):
        maximum = table.segment_maxima[query, segment] if table.segment_maxima[query, segment] > maximum else maximum
    return maximum


@inline_kernel
def _compute_tolerance(value: float, top: float) -> float:
    """Return the tie tolerance of `value`, where `top` is the query's highest score."""
    return RELATIVE_TOLERANCE * abs(value) + TOP_SCORE_TOLERANCE * abs(top) + MIN_TOLERANCE


@inline_kernel
def _compute_total_score(cell: float, vote: float, scale: float, shift: float) -> float:
    """Return the scaled `cell` plus `vote`. An UNLISTED term adds nothing."""
    total = scale * (cell - shift) + (vote if vote > UNLISTED else 0.0)
    return total if cell > UNLISTED else vote


@inline_kernel
def _load_list(lists: _Lists, query: int, scale: float, shift: float, scratch: _Scratch) -> tuple[int, float]:
    """Copy a query's list to `scratch`, padded with UNLISTED. Return the padded size and the highest vote."""
    entries = slice(lists.votes.starts[query], lists.votes.starts[query + 1])
    items = lists.votes.columns[entries]
    votes = lists.votes.values[entries]
    cells = lists.cells[entries]
    vote_scale = lists.scale[query]
    top_vote = 0.0
    for slot in range(len(items)):
        item = items[slot]
        vote = votes[slot] * vote_scale
        scratch.votes[item] = vote
        scratch.keys[slot] = scratch.item_keys[item]
        top_vote = vote if vote > top_vote else top_vote
    for slot in range(len(items)):
        scratch.cells[slot] = cells[slot]
        scratch.scores[slot] = _compute_total_score(cells[slot], votes[slot] * vote_scale, scale, shift)
    size = (len(items) + _VECTOR_WIDTH - 1) // _VECTOR_WIDTH * _VECTOR_WIDTH
    for slot in range(len(items), size):
        scratch.cells[slot] = UNLISTED
        scratch.scores[slot] = UNLISTED
    return size, top_vote


@kernel
def _extract_top_cells(table: ScoreTable, ties: TieBreak, keys: Array, statistics: RankStatistics) -> None:
    """Copy each query's cells above a threshold to `statistics.top_cells`. The threshold is searched so that they
    fit.
    """
    for query in range(len(table.cells)):
        _update_tie_keys(ties, query, len(table.cells), keys)
        cells = table.cells[query]
        top_cells = statistics.top_cells[query]
        top_keys = statistics.top_keys[query]
        lower_bound = table.shift[query]
        threshold = max(_get_row_maximum(table, query), lower_bound)
        for _ in range(_THRESHOLD_SEARCH_STEP_COUNT):
            probe = lower_bound + (threshold - lower_bound) / 3  # Most cells are near the minimum.
            above_count = 0
            for j in range(len(cells)):
                above_count += cells[j] > probe
            if above_count < len(top_cells):
                threshold = probe
            else:
                lower_bound = probe
        size = 0
        for j in range(len(cells)):
            top_cells[size] = cells[j]
            top_keys[size] = keys[j]
            size += cells[j] > threshold
        for j in range(size, len(top_cells)):
            top_cells[j] = UNLISTED
        statistics.top_thresholds[query] = threshold


@inline_kernel
def _count_ahead_in_row(table: ScoreTable, query: int, keys: Array, key: float, thresholds: _Thresholds) -> int:
    """Return the number of the query's cells that rank ahead of an item with `key` and `thresholds`."""
    ahead_count = 0
    for segment in range(len(table.edges) - 1):
        if table.segment_maxima[query, segment] > thresholds.low:
            columns = slice(table.edges[segment], table.edges[segment + 1])
            ahead_count += _count_ahead(table.cells[query][columns], keys[columns], key, thresholds)
    return ahead_count


@inline_kernel
def _count_ahead(values: Array, keys: Array, key: float, thresholds: _Thresholds) -> int:
    """Return the number of `values` that exceed the threshold selected by their key."""
    ahead_count = 0
    for j in range(len(values)):
        ahead_count += values[j] > (thresholds.low if keys[j] < key else thresholds.high)
    return ahead_count
