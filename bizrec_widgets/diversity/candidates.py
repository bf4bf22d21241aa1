"""The input of a selector: query similarities, pairwise similarities and p-median costs."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.numeric.arrays import Array, Sparse, SparseRows
from bizrec_widgets.attributes.comparator import FIXED_POINT_SCALE
from bizrec_widgets.attributes.distances import compute_bin_edges, to_signed_log
from bizrec_widgets.attributes.kinds.quantities import Number, Ordinal
from bizrec_widgets.attributes.measures import Measures
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import InputError
from bizrec_widgets.scoring.batching import split_into_batches
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.settings import Weights
from bizrec_widgets.scoring.similarity.local import compute_local_similarity
from bizrec_widgets.scoring.similarity.weighted import compute_weighted_similarity

MAX_CASE_COUNT = 10_000  # The pairwise similarities then take 0.8 GB.
UNAVAILABLE = -np.inf
_DECIMAL_COUNT = 9  # Similarities are rounded, so that floating-point error does not break ties.
_TIE_STEP = 1e-14  # Multiplied by any column index, this stays below the rounding step.
_CHUNK_CASE_COUNT = 500
_DEFAULT_BIN_COUNT = 3  # Section 5.2 of the p-median paper.


class Candidates(NamedTuple):
    """The columns, cases or items, that a selector selects from. Ties go to the lower column index.

    Attributes
    ----------
    query_similarities
        [queries, columns]: the similarity to the query, or UNAVAILABLE for a column that cannot be chosen.
    pairwise_similarities
        [columns, columns], symmetric.
    compute_costs
        Takes a value of `PMedian.cost` and returns [queries, attributes, columns].
    """

    query_similarities: Array
    pairwise_similarities: Array
    compute_costs: Callable[[str], Array] | None = None

    def find_nearest(self, count: int) -> Array:
        """Return [queries, count]: the columns most similar to each query, nearest first, padded with -1."""
        column_count = self.query_similarities.shape[1]
        keys = np.arange(column_count) * _TIE_STEP - self.query_similarities
        count = min(count, column_count)
        columns = np.argpartition(keys, count - 1, axis=1)[:, :count]
        columns = np.take_along_axis(columns, np.take_along_axis(keys, columns, axis=1).argsort(axis=1), axis=1)
        return np.where(self.gather_similarities(columns) > UNAVAILABLE, columns, -1)

    def gather_similarities(self, columns: Array) -> Array:
        """Return the query similarity of each of `columns`, [queries, ranks], and UNAVAILABLE for padding."""
        return np.where(columns >= 0, np.take_along_axis(self.query_similarities, columns, axis=1), UNAVAILABLE)

    def keep_columns(self, columns: Array) -> Candidates:
        """Return a copy in which only `columns`, [queries, ranks], are available."""
        rows, ranks = np.nonzero(columns >= 0)
        kept_columns = columns[rows, ranks]
        query_similarities = np.full(self.query_similarities.shape, UNAVAILABLE)
        query_similarities[rows, kept_columns] = self.query_similarities[rows, kept_columns]
        return self._replace(query_similarities=query_similarities)


class CaseCandidates(NamedTuple):
    """A partition's cases as candidates, sorted by content hash so that ties do not depend on case ids."""

    columns: Candidates
    case_indices: Array  # [columns]: indices into the partition cases

    def to_sparse_rows(self, selected: Array) -> SparseRows:
        """Return [queries, partition cases]: the query similarities of `selected`, [queries, ranks], in rank order."""
        rows, ranks = np.nonzero(selected >= 0)
        columns = selected[rows, ranks]
        starts = rows.searchsorted(np.arange(len(selected) + 1))
        return SparseRows(
            starts, self.case_indices[columns].astype(np.uint32), self.columns.query_similarities[rows, columns]
        )


def build_case_candidates(
    queries: Queries, weights: Mapping[str, float], measures: Measures | None = None
) -> CaseCandidates:
    """Return the candidate cases of each query, compared under `weights` and `measures`."""
    frozen_weights = Weights(weights)
    columns = Candidates(
        query_similarities=queries.per_batch(_compute_query_similarities, frozen_weights, measures),
        pairwise_similarities=queries.fit_partition(
            _compute_column_similarities, queries.fit_cache, frozen_weights, measures
        ),
        compute_costs=lambda cost_type: queries.per_batch(_compute_mismatch_costs, frozen_weights, measures, cost_type),
    )
    return CaseCandidates(columns, queries.fit_partition(_sort_cases_by_content))


def compute_case_similarities(
    queries: Queries, weights: Mapping[str, float], measures: Measures | None = None
) -> Array:
    """Return [partition cases, partition cases]: the pairwise similarities, averaged over both directions."""
    identity_order = np.arange(len(queries.partition.cases))
    return _compute_pairwise_similarities(queries.partition, queries.fit_cache, weights, measures, identity_order)


def _sort_cases_by_content(partition: Partition) -> Array:
    """Return [partition cases]: the case indices in order of content hash, which does not depend on case ids."""
    return partition.case_base.hash_contents(0)[partition.cases].argsort(kind="stable")


def _compute_query_similarities(queries: Queries, weights: Weights, measures: Measures | None) -> Array:
    """Return [queries, columns]: `Candidates.query_similarities`."""
    table = compute_weighted_similarity(queries, weights, measures).to_dense().round(_DECIMAL_COUNT)
    table[queries.excluded_cases[queries.profile].nonzero()] = UNAVAILABLE
    return table.take(queries.fit_partition(_sort_cases_by_content), axis=1)


def _compute_column_similarities(
    partition: Partition, fit_cache: Cache, weights: Weights, measures: Measures | None
) -> Array:
    """Return [columns, columns]: `Candidates.pairwise_similarities`."""
    return _compute_pairwise_similarities(partition, fit_cache, weights, measures, _sort_cases_by_content(partition))


def _compute_pairwise_similarities(
    partition: Partition, fit_cache: Cache, weights: Mapping[str, float], measures: Measures | None, order: Array
) -> Array:
    """Return the symmetric similarities between the partition cases, with rows and columns in `order`."""
    case_count = len(partition.cases)
    if case_count > MAX_CASE_COUNT:
        raise InputError(
            f"diversity is measured among at most {MAX_CASE_COUNT:,} cases of a partition, not {case_count:,}."
        )
    table = np.empty((case_count, case_count))
    for rows in split_into_batches(np.arange(case_count), _CHUNK_CASE_COUNT):
        queries = _build_queries_from_cases(partition, fit_cache, partition.cases[order[rows]])
        table[rows] = compute_weighted_similarity(queries, weights, measures).to_dense().take(order, axis=1)
    table += table.T
    table /= 2
    return np.round(table, _DECIMAL_COUNT, out=table)


def _build_queries_from_cases(partition: Partition, fit_cache: Cache, case_indices: Array) -> Queries:
    """Return the cases at `case_indices` as queries that show all their items, with no absent case."""
    cases = partition.case_base
    return Queries(
        partition,
        texts={},
        values={name: column[case_indices] for name, column in cases.values.items()},
        absent=Sparse((len(case_indices), len(cases))),
        own_case=np.full(len(case_indices), -1),
        shown=cases.matrix[case_indices],
        verbosity=cases.sizes[case_indices],
        listing="new",
        fit_cache=fit_cache,
    )


def _compute_mismatch_costs(queries: Queries, weights: Weights, measures: Measures | None, cost_type: str) -> Array:
    """Return [queries, attributes, columns]: the p-median costs. An attribute that the query lacks costs 0."""
    names = [name for name, weight in weights.items() if weight]
    costs = np.zeros((len(queries), len(names), len(queries.partition.cases)))
    for attribute_index, name in enumerate(names):
        table, row = compute_local_similarity(queries, name, measures)
        row_of_query = row if name == ITEMS else row[queries.profile]
        has_value = row_of_query >= 0
        similarities = table[row_of_query[has_value]] / FIXED_POINT_SCALE
        if cost_type == "weighted":
            costs[has_value, attribute_index] = weights[name] * (1 - similarities)
            continue
        costs[has_value, attribute_index] = _compute_frequency_costs(
            queries, name, measures, has_value, similarities == 1
        )
    return costs.take(queries.fit_partition(_sort_cases_by_content), axis=2)


def _compute_frequency_costs(
    queries: Queries, name: str, measures: Measures | None, has_value: Array, is_match: Array
) -> Array:
    """Return equation 7 of the p-median paper for one attribute: [queries with a value, partition cases].

    A mismatch costs 1 / (cases with the query's value) + 1 / (cases with the case's value). `is_match` marks the pairs
    whose similarity is 1. Excluded cases are not counted.
    """
    profiles = queries.profile[has_value]
    excluded = queries.excluded_cases[profiles].astype(bool)
    is_present = ~excluded.toarray()
    kind = queries.case_base.kinds.get(name)
    if isinstance(kind, Number) and not isinstance(kind, Ordinal):
        query_bins, case_bins = _assign_bins(queries, kind, profiles)
        is_match = is_match | (case_bins == query_bins[:, None])
        case_counts = np.zeros(case_bins.shape, int)
        for bin_index in np.unique(case_bins[case_bins >= 0]):
            is_in_bin = case_bins == bin_index
            case_counts += is_in_bin * (is_in_bin & is_present).sum(axis=1, keepdims=True)
    else:
        case_counts = _count_equal_values(queries, name, measures, excluded)
    query_counts = (is_match & is_present).sum(axis=1, keepdims=True)
    return np.where(is_match, 0, 1 / query_counts.clip(min=1) + 1 / case_counts.clip(min=1))


def _assign_bins(queries: Queries, kind: Number, profiles: Array) -> tuple[Array, Array]:
    """Return the bin indices of the queries [profiles] and of the cases [profiles, partition cases]; -1 for a blank.

    The bins have equal width over the range of the cases that are not absent for the profile.
    """
    values = queries.case_base.values[kind.column]
    query_values = queries.values[kind.column][profiles]
    if kind.attribute.scale == "log":
        values, query_values = to_signed_log(values), to_signed_log(query_values)
    case_values = values[queries.partition.cases]
    absent = queries.absent[profiles]
    query_bins = np.zeros(len(profiles), int)
    case_bins = np.zeros((len(profiles), len(case_values)), int)
    for row, (start, end) in enumerate(pairwise(absent.indptr)):
        training_values = np.delete(values, absent.indices[start:end])
        training_values = training_values[~np.isnan(training_values)]
        if len(training_values):
            bin_count = kind.attribute.bins or _DEFAULT_BIN_COUNT
            edges = compute_bin_edges(training_values.min(), training_values.max(), bin_count)
            query_bins[row], case_bins[row] = np.digitize(query_values[row], edges), np.digitize(case_values, edges)
    case_bins[:, np.isnan(case_values)] = -1
    return query_bins, case_bins


def _count_equal_values(queries: Queries, name: str, measures: Measures | None, excluded: Sparse) -> Array:
    """For each row of `excluded` and each partition case, count the remaining cases with that case's value."""
    counts = queries.fit_partition(_count_value_frequencies, queries.fit_cache, name, measures)
    indices = np.unique(excluded.indices)
    if not len(indices):
        return counts
    excluded_queries = _build_queries_from_cases(queries.partition, queries.fit_cache, queries.partition.cases[indices])
    is_equal = (
        compute_weighted_similarity(excluded_queries, {name: 1.0}, measures).to_dense().round(_DECIMAL_COUNT) == 1
    )
    return counts - excluded[:, indices].astype(int) @ is_equal


def _count_value_frequencies(partition: Partition, fit_cache: Cache, name: str, measures: Measures | None) -> Array:
    """Return [partition cases]: the number of cases with the same value of attribute `name`, at least 1."""
    similarities = _compute_pairwise_similarities(
        partition, fit_cache, {name: 1.0}, measures, np.arange(len(partition.cases))
    )
    return (similarities == 1).sum(axis=1).clip(min=1)
