"""The kernels of the `Greedy` and `Frontier` selectors."""

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.numeric.kernels import inline_kernel, kernel
from bizrec_widgets.diversity.candidates import UNAVAILABLE, Candidates

_MIN_IMPROVEMENT = 1e-12  # The gain in quality that a column needs to replace another.
_MIN_DISTANCE = 1e-6  # Breaks ties by similarity where the distance, and so the product, is 0.


def select_greedily(candidates: Candidates, size: int) -> Array:
    """Return [queries, size]: each next column maximises similarity × summed distance to the columns before it."""
    query_count, column_count = candidates.query_similarities.shape
    selected = np.full((query_count, size), -1)
    _fill_greedily(
        candidates.query_similarities,
        candidates.pairwise_similarities,
        selected,
        np.empty(column_count),
        np.empty(column_count),
    )
    return selected


def select_by_swap_search(candidates: Candidates, size: int, similarity_weight: float, distance_weight: float) -> Array:
    """Return [queries, size]: lists whose weighted sum of similarities and pairwise distances no swap improves."""
    query_count, column_count = candidates.query_similarities.shape
    selected = np.full((query_count, size), -1)
    _swap_until_stable(
        candidates.query_similarities,
        candidates.pairwise_similarities,
        similarity_weight,
        distance_weight,
        selected,
        np.empty(column_count),
        np.empty(column_count),
    )
    return selected


@inline_kernel
def _add_distances(distances: Array, pairwise_similarities: Array, column: int, sign: float) -> None:
    """Add `sign` × the distance from `column` to every column to `distances`. Do nothing if `column` is -1."""
    if column >= 0:
        similarities = pairwise_similarities[column]
        for other in range(len(distances)):
            distances[other] += sign * (1 - similarities[other])


@inline_kernel
def _find_best_column(quality: Array, selection: Array, incumbent: int) -> int:
    """Return the column outside `selection` with the highest `quality`. A tie goes to `incumbent`, unless it is -1."""
    best = incumbent
    threshold = quality[incumbent] + _MIN_IMPROVEMENT if incumbent >= 0 else UNAVAILABLE
    for column in selection:
        if column >= 0:
            quality[column] = UNAVAILABLE
    for column in range(len(quality)):
        if quality[column] > threshold:
            best = column
            threshold = quality[column] + _MIN_IMPROVEMENT
    return best


@kernel
def _fill_greedily(
    query_similarities: Array, pairwise_similarities: Array, selected: Array, distances: Array, quality: Array
) -> None:
    """Fill `selected`, which must be all -1. `distances` and `quality`, [columns], are scratch buffers."""
    for query in range(len(query_similarities)):
        similarities = query_similarities[query]
        selection = selected[query]
        for column in range(len(distances)):
            distances[column] = 0.0
        for slot in range(len(selection)):
            for column in range(len(quality)):
                quality[column] = similarities[column] * (distances[column] + _MIN_DISTANCE)
            selection[slot] = _find_best_column(quality, selection, -1)
            _add_distances(distances, pairwise_similarities, selection[slot], 1.0)


@kernel
def _swap_until_stable(
    query_similarities: Array,
    pairwise_similarities: Array,
    similarity_weight: float,
    distance_weight: float,
    selected: Array,
    distances: Array,
    quality: Array,
) -> None:
    """Refill each slot of `selected` in turn with the best column, until a full pass changes nothing."""
    for query in range(len(query_similarities)):
        similarities = query_similarities[query]
        selection = selected[query]
        for column in range(len(distances)):
            distances[column] = 0.0
        slot = 0
        stable_count = 0
        while stable_count < len(selection):
            incumbent = selection[slot]
            _add_distances(distances, pairwise_similarities, incumbent, -1.0)
            for column in range(len(quality)):
                quality[column] = similarity_weight * similarities[column] + distance_weight * distances[column]
            selection[slot] = _find_best_column(quality, selection, incumbent)
            _add_distances(distances, pairwise_similarities, selection[slot], 1.0)
            stable_count = stable_count + 1 if selection[slot] == incumbent else 1
            slot = (slot + 1) % len(selection)
