"""The ranking order: by score, then training popularity, then id. Scores within rounding error are tied.

`rank_items` sorts, to produce lists. `compute_ranks` only counts, to evaluate the relevant items.
"""

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.ranking.rank_counting import (
    MIN_TOLERANCE,
    RELATIVE_TOLERANCE,
    TOP_SCORE_TOLERANCE,
    TieBreak,
    count_ranks,
)
from bizrec_widgets.scoring.scores import UNLISTED, Scores

_TIE_MARGIN = 1e-6  # Scores within this fraction of the top score from rank n may be tied with it.


def compute_ranks(queries: Queries, scores: Scores, relevant: SparseRows) -> Array:
    """Return the 1-based rank of each entry of `relevant` [queries, partition items], or 0 if it is unlisted."""
    ties = queries.per_batch(_build_tie_break)
    list_scale = np.ones(len(queries)) if scores.list_scale is None else scores.list_scale
    return count_ranks(scores.table, scores.lists, list_scale, ties, relevant, scores.memo, queries.item_count)


def rank_items(queries: Queries, scores: Scores, n: int | None = None) -> Array:
    """Return [queries, at most n]: the listed columns in rank order, padded with -1."""
    n = queries.item_count if n is None else min(n, queries.item_count)
    if n == 0:
        return np.empty((len(queries), 0), dtype=np.int64)
    cells = scores.dense(queries.item_count)
    columns = _select_top_columns(cells, n)
    values = np.take_along_axis(cells, columns, axis=1)
    is_listed = values > UNLISTED

    # Consecutive scores within the tolerance form a tie group, which is ordered by the tie-breaking keys.
    values = np.where(is_listed, values, 0)
    is_group_start = (values[:, :-1] - values[:, 1:] > _compute_tolerances(scores, values)[:, :-1]) | ~is_listed[:, 1:]
    tie_group = np.pad(is_group_start.cumsum(axis=1), ((0, 0), (1, 0)))
    keys = _get_tie_keys(queries, columns)
    keys -= keys.min()
    order = np.argsort(tie_group * (keys.max() + 1) + keys, axis=1)[:, :n]
    return np.where(is_listed[:, :n], np.take_along_axis(columns, order, axis=1), -1)


def _select_top_columns(cells: Array, n: int) -> Array:
    """Return [queries, n or more]: by descending score, all columns that may be in the top `n` after tie-breaking."""
    width = cells.shape[1]
    if n < width:
        top_scores = np.partition(cells, -n, axis=1)[:, -n:]
        magnitude = np.abs(top_scores).max(axis=1, initial=0, where=top_scores > UNLISTED)
        threshold = np.maximum(top_scores[:, 0] - _TIE_MARGIN * magnitude, np.finfo(float).min)
        count = max(int(np.count_nonzero(cells >= threshold[:, None], axis=1).max()), n)
        if count < width:
            columns = np.argpartition(cells, -count, axis=1)[:, -count:]
            order = np.argsort(-np.take_along_axis(cells, columns, axis=1), axis=1)
            return np.take_along_axis(columns, order, axis=1)
    return np.argsort(-cells, axis=1)


def _compute_tolerances(scores: Scores, values: Array) -> Array:
    """Return the tie tolerance of each of `values`, which are [queries, columns] in descending order.

    Scaling does not reduce a table's rounding error, so the tolerance is derived from the unscaled cells.
    """
    table = scores.table
    maximum = table.segment_maxima.max(axis=1, initial=UNLISTED)
    is_scaled_table = (table.scale > 0) & (maximum > UNLISTED)
    offset = np.where(is_scaled_table, table.scale * table.shift, 0)
    top = np.where(is_scaled_table, table.scale * np.nan_to_num(maximum, neginf=0), values[:, 0])
    return (
        RELATIVE_TOLERANCE * np.abs(values + offset[:, None])
        + TOP_SCORE_TOLERANCE * np.abs(top)[:, None]
        + MIN_TOLERANCE
    )


def _get_tie_keys(queries: Queries, columns: Array) -> Array:
    """Return the tie-breaking key of each of `columns`, which has one row per query."""
    ties = queries.per_batch(_build_tie_break)
    by_profile = np.tile(ties.keys.astype(np.int64), (queries.profile_count, 1))
    by_profile[ties.overrides.row_indices, ties.overrides.columns] = ties.overrides.values
    return by_profile[queries.profile[:, None], columns]


def _build_tie_break(queries: Queries) -> TieBreak:
    """Return the keys `item index - item count * popularity`, which order by descending popularity and then by id."""
    partition = queries.partition
    step = len(queries.case_base.items)
    keys = partition.items - step * partition.popularity
    absent_counts = SparseRows.from_csr(queries.absent_item_counts)
    overrides = absent_counts._replace(values=keys[absent_counts.columns] + step * absent_counts.values)
    return TieBreak(keys, overrides)
