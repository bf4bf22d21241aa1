"""The top-k search of `find_nearest_neighbours`, which runs for every query whenever a weight changes.

A float32 pass over all columns finds a few candidates for the top k. Only their sums are computed in float64, and only
those decide the result.
"""

import math
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows
from bizrec_widgets._utils.numeric.kernels import borrow, inline_kernel, kernel
from bizrec_widgets.scoring.similarity.weighted import Similarity

_TIE_TOLERANCE = 1e-9  # Similarities that differ by at most this are tied, and one below it counts as 0.
_FLOAT32_RELATIVE_ERROR = 2e-6  # More than twice the relative error of a float32 sum of ten terms.
_VECTOR_WIDTH = 32  # Loop lengths are padded to a multiple of this, so that SIMD needs no scalar remainder.
_MIN_STRIPE_COUNT = 64
_STRIPES_PER_NEIGHBOUR = 4
_MAX_BISECTION_STEP_COUNT = 16


class _Scratch(NamedTuple):
    """Work buffers for one query. The approximate sums are float32, zero-padded to whole stripes."""

    attribute_sums: Array  # [columns]: the approximate sum over the attributes
    approximate_sums: Array  # [columns]: `attribute_sums` plus the item term
    stripe_maxima: Array  # [stripes]
    columns: Array  # [candidates]
    values: Array  # [candidates]: their exact sums
    heap: Array  # [neighbours]


def search_neighbours(
    similarity: Similarity, excluded: SparseRows, count: int
) -> tuple[SparseRows, SparseRows, Array, Array]:
    """Return the fields of `Neighbours` for the `count` nearest columns."""
    query_count = len(similarity.total)
    width = similarity.width
    count = max(min(count, width), 1)
    certain = SparseRows.allocate(query_count, query_count * count)
    # All columns may tie. Pages that are never written use no physical memory.
    tied = SparseRows(np.zeros(query_count + 1, np.int64), np.empty(query_count * width, np.uint32), np.empty(0))
    tied_similarity = np.zeros(query_count)
    tied_share = np.zeros(query_count)
    if query_count and width:
        _select_neighbours(
            similarity, excluded, _allocate_scratch(width, count), certain, tied, tied_similarity, tied_share
        )
    return certain.trim(), tied.trim(), tied_similarity, tied_share


def _allocate_scratch(width: int, neighbour_count: int) -> _Scratch:
    stripe_count = min(max(_MIN_STRIPE_COUNT, _STRIPES_PER_NEIGHBOUR * neighbour_count, math.isqrt(width)), width)
    stripe_count += -stripe_count % _VECTOR_WIDTH
    padded_width = width + -width % (4 * stripe_count)
    return _Scratch(
        attribute_sums=np.zeros(padded_width, np.float32),
        approximate_sums=np.zeros(padded_width, np.float32),
        stripe_maxima=np.empty(stripe_count, np.float32),
        columns=np.empty(padded_width + 1, np.uint32),
        values=np.empty(padded_width),
        heap=np.empty(neighbour_count),
    )


@kernel
def _select_neighbours(
    similarity: Similarity,
    excluded: SparseRows,
    scratch: _Scratch,
    certain: SparseRows,
    tied: SparseRows,
    tied_similarity: Array,
    tied_share: Array,
) -> None:
    """Write the result to `certain`, `tied`, `tied_similarity` and `tied_share`."""
    similarity, excluded, scratch, certain, tied = borrow((similarity, excluded, scratch, certain, tied))
    neighbour_count = len(scratch.heap)
    level_count = len(similarity.total) // len(similarity.summed)
    normaliser = 1.0
    for query in range(len(similarity.total)):
        profile = query // level_count
        if query % level_count == 0:
            normaliser = _compute_normaliser(similarity.total[query : query + level_count])
            _sum_attributes(similarity, profile, normaliser, excluded, scratch.attribute_sums)
        total = similarity.total[query]
        tolerance = _TIE_TOLERANCE * total
        approximate_sums = scratch.attribute_sums
        if similarity.item_rows[query] >= 0:
            approximate_sums = scratch.approximate_sums
            terms = similarity.item_table[similarity.item_rows[query]]
            _add_scaled_float32(scratch.attribute_sums, similarity.item_weight / normaliser, terms, approximate_sums)
        candidate_count = _find_candidates(
            approximate_sums, similarity.width, neighbour_count, tolerance / normaliser, scratch
        )
        columns = scratch.columns[:candidate_count]
        values = scratch.values[:candidate_count]
        _compute_exact_sums(similarity, profile, query, columns, values)

        kth_value = _find_kth_largest(values, scratch.heap) if candidate_count > neighbour_count else 0.0
        qualifying_count = 0
        for value in values:
            qualifying_count += (value >= kth_value - tolerance) & (value > tolerance)
        certain_end = certain.starts[query]
        tied_end = tied.starts[query]
        for index in range(candidate_count):
            if values[index] < kth_value - tolerance or values[index] <= tolerance:
                continue
            if qualifying_count <= neighbour_count or values[index] > kth_value + tolerance:
                certain.columns[certain_end] = columns[index]
                certain.values[certain_end] = values[index] / total
                certain_end += 1
            else:
                tied.columns[tied_end] = columns[index]
                tied_end += 1
        certain.starts[query + 1] = certain_end
        tied.starts[query + 1] = tied_end
        if qualifying_count > neighbour_count:
            tied_similarity[query] = kth_value / total
            tied_share[query] = (neighbour_count - (certain_end - certain.starts[query])) / (
                tied_end - tied.starts[query]
            )


@inline_kernel
def _compute_normaliser(totals: Array) -> float:
    """Return the largest of `totals`, or 1. Dividing by it keeps any weights within the range of float32."""
    largest = 0.0
    for total in totals:
        largest = total if total > largest else largest
    return largest if largest > 0 else 1.0


@inline_kernel
def _sum_attributes(similarity: Similarity, profile: int, normaliser: float, excluded: SparseRows, sums: Array) -> None:
    """Write a profile's approximate sums over its attributes to `sums`, with -inf at its excluded columns."""
    summed = similarity.summed[profile]
    inverse_normaliser = 1 / normaliser
    if len(summed):
        for column in range(len(summed)):
            sums[column] = summed[column] * inverse_normaliser
    else:
        for column in range(similarity.width):
            sums[column] = 0
    for attribute in range(len(similarity.attribute_weights)):
        row = similarity.attribute_rows[attribute, profile]
        if row >= 0:
            terms = similarity.attribute_tables[attribute][row]
            _add_scaled_float32(sums, similarity.attribute_weights[attribute] / normaliser, terms, sums)
    for entry in range(excluded.starts[profile], excluded.starts[profile + 1]):
        sums[excluded.columns[entry]] = -np.inf


@inline_kernel
def _add_scaled_float32(sums: Array, weight: float, terms: Array, out: Array) -> None:
    """Write `sums + weight * terms` to `out`, in single precision."""
    float32_weight = np.float32(weight)
    for column in range(len(terms)):
        out[column] = sums[column] + float32_weight * np.float32(terms[column])


@inline_kernel
def _find_candidates(
    approximate_sums: Array, width: int, neighbour_count: int, tolerance: float, scratch: _Scratch
) -> int:
    """Write the columns that may be in the top k to `scratch.columns`, and return their number.

    Column j is in stripe `j % len(stripe_maxima)`. If the maxima of k stripes reach a threshold, so do at least k
    columns. One pass finds the maxima, and only the stripes that reach the threshold are read again.
    """
    stripe_maxima = scratch.stripe_maxima
    maximum = _compute_stripe_maxima(approximate_sums, stripe_maxima)
    lower_bound = _bisect_threshold(neighbour_count, stripe_maxima, maximum)
    threshold = np.float32(
        (lower_bound - 2 * tolerance if lower_bound > 3 * tolerance else tolerance) * (1 - _FLOAT32_RELATIVE_ERROR)
    )
    count = 0
    for stripe in range(len(stripe_maxima)):
        if stripe_maxima[stripe] >= threshold:
            column = stripe
            while column < width:
                # Unconditional, to avoid an unpredictable branch.
                scratch.columns[np.uint64(count)] = column
                count += approximate_sums[np.uint64(column)] >= threshold
                column += len(stripe_maxima)
    return count


@inline_kernel
def _compute_stripe_maxima(approximate_sums: Array, stripe_maxima: Array) -> float:
    """Write each stripe's maximum, clipped at 0, to `stripe_maxima`, and return the overall maximum.

    Positive floats have the same order as their bit patterns, and an integer maximum vectorises better.
    """
    bits = approximate_sums.view(np.int32)
    maximum_bits = stripe_maxima.view(np.int32)
    stripe_count = len(stripe_maxima)
    for stripe in range(stripe_count):
        maximum_bits[stripe] = 0
    for first in range(0, len(approximate_sums), 4 * stripe_count):  # Unrolled by four to reduce the stores.
        a = bits[first:]
        b = bits[first + stripe_count :]
        c = bits[first + 2 * stripe_count :]
        d = bits[first + 3 * stripe_count :]
        for stripe in range(stripe_count):
            maximum_bits[stripe] = max(a[stripe], b[stripe], c[stripe], d[stripe], maximum_bits[stripe])
    maximum = np.int32(0)
    for stripe in range(stripe_count):
        maximum = max(maximum, maximum_bits[stripe])
    return float(np.int32(maximum).view(np.float32))


@inline_kernel
def _bisect_threshold(neighbour_count: int, stripe_maxima: Array, maximum: float) -> float:
    """Return a value that at least `neighbour_count` of `stripe_maxima` reach, and few more; or 0."""
    lower_bound = np.float32(0)
    upper_bound = np.float32(maximum)
    for _ in range(_MAX_BISECTION_STEP_COUNT):
        midpoint = (lower_bound + upper_bound) * np.float32(0.5)
        count = np.int32(0)
        for stripe in range(len(stripe_maxima)):
            count = np.int32(count + (stripe_maxima[stripe] >= midpoint))
        lower_bound = midpoint if count >= neighbour_count else lower_bound
        upper_bound = upper_bound if count >= neighbour_count else midpoint
        if count == neighbour_count:
            break
    return float(lower_bound)


@inline_kernel
def _compute_exact_sums(similarity: Similarity, profile: int, query: int, columns: Array, values: Array) -> None:
    """Write a query's exact sums at `columns` to `values`."""
    summed = similarity.summed[profile]
    for index in range(len(columns)):
        values[index] = summed[columns[index]] if len(summed) else 0.0
    for attribute in range(len(similarity.attribute_weights)):
        row = similarity.attribute_rows[attribute, profile]
        if row >= 0:
            terms = similarity.attribute_tables[attribute][row]
            _add_at(terms, similarity.attribute_weights[attribute], columns, values)
    if similarity.item_rows[query] >= 0:
        _add_at(similarity.item_table[similarity.item_rows[query]], similarity.item_weight, columns, values)


@inline_kernel
def _add_at(terms: Array, weight: float, columns: Array, values: Array) -> None:
    """Add the weighted terms at `columns` to `values`."""
    for index in range(len(columns)):
        values[index] += weight * terms[columns[index]]


@inline_kernel
def _find_kth_largest(values: Array, heap: Array) -> float:
    """Return the k-th largest of `values`, clipped at 0, where k is `len(heap)`.

    `heap` is a work buffer, used as a binary min-heap of the k largest values so far.
    """
    for node in range(len(heap)):
        heap[node] = 0.0
    for value in values:
        if value <= heap[0]:
            continue
        node = 0
        child = 1
        while child < len(heap):
            if child + 1 < len(heap) and heap[child + 1] < heap[child]:
                child += 1
            if heap[child] >= value:
                break
            heap[node] = heap[child]
            node = child
            child = 2 * node + 1
        heap[node] = value
    return heap[0]
