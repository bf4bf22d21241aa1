"""The range of each query's scores, for min-max scaling."""

from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows
from bizrec_widgets._utils.numeric.kernels import kernel
from bizrec_widgets.scoring.ranking.rank_counting import RELATIVE_TOLERANCE
from bizrec_widgets.scoring.ranking.score_table import ScoreTable


class ScoreRange(NamedTuple):
    """The range over each query's candidates, counting those without evidence as 0."""

    low: Array  # [queries]: the minimum score
    inverse_spread: Array  # [queries]: 1 / (maximum - minimum), or 0 if all scores are equal


def compute_score_range(table: ScoreTable, lists: SparseRows, candidate_counts: Array) -> ScoreRange:
    """Return the range of scores that are either an unscaled `table` or `lists`. `candidate_counts` is [queries]."""
    score_range = ScoreRange(np.empty(len(candidate_counts)), np.empty(len(candidate_counts)))
    _fill_score_range(table.minima, table.segment_maxima, table.listed_counts, lists, candidate_counts, score_range)
    return score_range


@kernel
def _fill_score_range(
    minima: Array,
    segment_maxima: Array,
    listed_counts: Array,
    lists: SparseRows,
    candidate_counts: Array,
    score_range: ScoreRange,
) -> None:
    """Fill `score_range`. The first three arguments are the `ScoreTable` fields of the same names."""
    for query in range(len(candidate_counts)):
        low = minima[query]
        high = -np.inf
        for segment in range(segment_maxima.shape[1]):
            high = segment_maxima[query, segment] if segment_maxima[query, segment] > high else high
        values = lists.values[lists.starts[query] : lists.starts[query + 1]]
        for entry in range(len(values)):
            low = values[entry] if values[entry] < low else low
            high = values[entry] if values[entry] > high else high
        count = listed_counts[query] + len(values)
        if count < candidate_counts[query] or count == 0:
            low = low if low < 0 else 0.0
            high = high if high > 0 else 0.0
        score_range.low[query] = low
        score_range.inverse_spread[query] = 1 / (high - low) if high - low > RELATIVE_TOLERANCE * abs(high) else 0.0
