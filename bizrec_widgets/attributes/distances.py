"""Numeric similarity: 1 minus the distance, normalised to [0, 1] by the training cases."""

from collections.abc import Callable

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets.attributes.comparator import LocalSimilarity, deduplicate_queries

# (query value, sorted unique values, their training counts) -> the similarity to each unique value
type NumericMeasure = Callable[[float, Array, Array], Array]


class NumericComparator:
    """Compares numbers. Absent cases are subtracted from the value counts that normalise the distance."""

    def __init__(self, measure: NumericMeasure, values: Array, partition_cases: Array) -> None:
        self._measure = measure
        # np.unique puts NaN last, as one value.
        self._values, self._codes, self._counts = np.unique(values, return_inverse=True, return_counts=True)
        self._partition_codes = self._codes[partition_cases]

    def compare(self, query_values: Array, absent: Sparse) -> LocalSimilarity:
        """Compare each query with the unique values, and expand the result to the partition's cases."""
        filled_values = self._values[~np.isnan(self._values)]
        absent_codes = np.split(self._codes[absent.indices], absent.indptr[1:-1])
        keys = [(value, codes.tobytes()) for value, codes in zip(query_values, absent_codes, strict=True)]
        queries, row = deduplicate_queries(keys, ~np.isnan(query_values))

        table = np.zeros((len(queries), len(self._partition_codes)))
        by_value = np.zeros(len(self._values))
        for similarities, query in zip(table, queries, strict=True):
            counts = self._counts - np.bincount(absent_codes[query], minlength=len(self._values))
            counts = counts[: len(filled_values)]
            if counts.any():
                by_value[: len(filled_values)] = self._measure(query_values[query], filled_values, counts)
                by_value.take(self._partition_codes, out=similarities, mode="clip")
        return LocalSimilarity.from_floats(table, row)


def compare_by_rank(query_value: float, values: Array, counts: Array) -> Array:
    """Return 1 minus the difference in mid-rank: the fraction of cases below a value, plus half of those equal to it.

    >>> compare_by_rank(2, np.array([1, 2, 3, 1000]), np.ones(4)).tolist()
    [0.75, 1.0, 0.75, 0.5]
    """
    cumulative_counts = counts.cumsum()
    start = values.searchsorted(query_value, "left")
    end = values.searchsorted(query_value, "right")
    count_below_query = cumulative_counts[start - 1] if start else 0
    count_through_query = cumulative_counts[end - 1] if end else 0
    return 1 - np.abs(2 * cumulative_counts - counts - (count_below_query + count_through_query)) / (
        2 * cumulative_counts[-1]
    )


def compare_by_range(query_value: float, values: Array, counts: Array, bins: int | None = None) -> Array:
    """Return 1 − distance / training range. With `bins`, return 1 within the query's equal-width bin and 0 elsewhere.

    >>> compare_by_range(4, np.array([0, 5, 10]), np.ones(3), bins=3).tolist()
    [0.0, 1.0, 0.0]
    """
    low, high = values[counts > 0][[0, -1]]
    if low == high:
        return (values == query_value).astype(float)
    if bins:
        inner_edges = compute_bin_edges(low, high, bins)
        return (np.digitize(values, inner_edges) == np.digitize(query_value, inner_edges)).astype(float)
    return np.maximum(1 - np.abs(values - query_value) / (high - low), 0)


def compare_by_log_range(query_value: float, values: Array, counts: Array, bins: int | None = None) -> Array:
    """Like `compare_by_range`, on a signed logarithmic scale."""
    return compare_by_range(float(to_signed_log(query_value)), to_signed_log(values), counts, bins)


def compute_bin_edges(low: float, high: float, bin_count: int) -> Array:
    """Return the inner edges [bin_count - 1] of equal-width bins from `low` to `high`."""
    return low + (high - low) * np.arange(1, bin_count) / bin_count


def to_signed_log(values: Array | float) -> Array:
    """Return sign(x) · log(1 + |x|) for each value."""
    return np.sign(values) * np.log1p(np.abs(values))


def compare_by_level(query_value: float, values: Array, counts: Array, level_count: int) -> Array:
    """Return 1 − distance / (`level_count` − 1), regardless of which levels the cases use."""
    return 1 - np.abs(values - query_value) / max(level_count - 1, 1)
