"""The `Comparator` protocol of a fitted attribute measure, and its result, `LocalSimilarity`."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, factorize_keys

# Similarities are int32 multiples of 1 / FIXED_POINT_SCALE: half the memory of float64, and accurate to nine decimals.
# Every integer up to 22 divides the scale, so simple fractions and their ties are exact.
FIXED_POINT_SCALE = 2_095_133_040


class LocalSimilarity(NamedTuple):
    """One attribute's similarities between queries and cases. Queries with the same value may share a row."""

    table: Array  # [rows, partition cases], fixed-point
    row: Array  # [queries]: the query's row of the table, or -1 where the query has no value

    @classmethod
    def from_floats(cls, similarities: Array, row: Array) -> LocalSimilarity:
        """Convert `similarities` in [0, 1] to fixed point. The array is overwritten, to avoid a copy."""
        return cls(to_fixed_point(similarities), row)

    def gather(self, queries: Array | int, cases: Array) -> Array:
        """Return the similarities in [0, 1] of `queries` and `cases`, with broadcasting. NaN for a blank query
        value.
        """
        row, cases = np.broadcast_arrays(self.row[queries], cases)
        has_value = row >= 0
        result = np.full(row.shape, np.nan)
        result[has_value] = self.table[row[has_value], cases[has_value]] / FIXED_POINT_SCALE
        return result

    def find_row_queries(self) -> Array:
        """Return [rows]: for each row of `table`, the index of one query that uses it."""
        filled_queries = np.flatnonzero(self.row >= 0)
        queries = np.zeros(len(self.table), dtype=int)
        queries[self.row[filled_queries]] = filled_queries
        return queries


class Comparator(Protocol):
    """An attribute measure fitted on the training cases, which compares queries with one partition."""

    def compare(self, query_values: Array, absent: Sparse) -> LocalSimilarity:
        """Compare [queries] values with the partition's cases.

        `absent` is [queries, all cases]. Each query gets the similarities that a refit without those cases would give.
        """


class PairwiseComparator:
    """A comparator for measures that depend only on the two values, so that absent cases have no effect."""

    def __init__(self, similarities: Callable[[Array, Array], Array], case_values: Array) -> None:
        """`similarities` maps unique non-blank query values and case values to a [query values, case values] matrix."""
        self._similarities = similarities
        self._case_codes, self._case_values = factorize_filled(case_values)

    def compare(self, query_values: Array, absent: Sparse) -> LocalSimilarity:
        """Compare each distinct pair of values once. A case that has no value scores 0."""
        row, distinct_values = factorize_filled(query_values)
        # The code of a blank, -1, picks the extra column of zeros.
        table = np.zeros((len(distinct_values), len(self._case_values) + 1))
        if len(distinct_values) and len(self._case_values):
            table[:, :-1] = self._similarities(distinct_values, self._case_values)
        return LocalSimilarity(to_fixed_point(table).take(self._case_codes, axis=1), row)


def to_fixed_point(similarities: Array) -> Array:
    """Convert `similarities` in [0, 1] to int32 fixed point, overwriting the argument."""
    similarities *= FIXED_POINT_SCALE
    return np.rint(similarities, out=similarities).astype(np.int32)


def is_filled(values: Array) -> Array:
    """Return the mask of non-blank values. A blank is NaN in a numeric array and "" in a text array."""
    return ~np.isnan(values) if values.dtype == float else values != ""


def factorize_filled(values: Array) -> tuple[Array, Array]:
    """Return each value's code, with -1 for a blank, and the unique non-blank values that the codes index."""
    filled = is_filled(values)
    codes = np.full(len(values), -1)
    codes[filled], distinct_values = pd.factorize(values[filled])
    return codes, np.asarray(distinct_values, dtype=values.dtype)


def deduplicate_queries(keys: Sequence[Hashable], has_value: Array) -> tuple[Array, Array]:
    """Assign one row per unique key. Return one query index per row, and each query's row or -1 if it is blank."""
    queries = np.flatnonzero(has_value)
    first_indices, codes = factorize_keys(keys[query] for query in queries.tolist())
    row = np.full(len(has_value), -1)
    row[queries] = codes
    return queries[first_indices], row
