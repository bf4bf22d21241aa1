"""Soft neighbours: every case votes, weighted by a softmax of its learned similarity to the query.

The logit of a case is a weighted sum of the features below. `neighbour_training` learns their weights.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import (
    Array,
    Sparse,
    SparseRows,
    add_weighted_rows,
    gather_entries,
    get_row_indices,
    with_values,
)
from bizrec_widgets._utils.numeric.postings import Postings
from bizrec_widgets.attributes.comparator import FIXED_POINT_SCALE
from bizrec_widgets.attributes.kinds.text import Text
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.recommenders.auto.base_methods import compute_popularity
from bizrec_widgets.recommenders.auto.holdings.semantic_scores import compute_semantic_similarity
from bizrec_widgets.recommenders.auto.ranking.evidence import normalise_rows, to_log_odds
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.similarity.local import compute_local_similarity

# With more attributes the default weights are scaled down, or noise would concentrate the softmax on one case.
MAX_FULL_WEIGHT_ATTRIBUTE_COUNT = 8
_CHUNK_QUERY_COUNT = 32  # Keeps a chunk of a table in the CPU cache.


class CaseFeature(NamedTuple):
    """One feature of a (query, case) pair."""

    name: str
    default_weight: float  # The initial weight, and the centre of the L2 penalty.
    values: Array  # broadcasts to [profiles, levels, partition cases]


def iter_case_features(queries: Queries, linear_estimate: Array) -> Iterator[CaseFeature]:
    """Yield all features. `linear_estimate` is `Linear`'s estimate in [0, 1], [queries, partition items]."""
    kinds = queries.case_base.kinds
    share = MAX_FULL_WEIGHT_ATTRIBUTE_COUNT / max(len(kinds), MAX_FULL_WEIGHT_ATTRIBUTE_COUNT)
    for name, kind in kinds.items():
        similarity = _compute_local_similarity(queries, name)[:, None, :]
        for power, weight in kind.similarity_powers.items():
            yield CaseFeature(f"similarity of {name} ^ {power}", share * weight, _raise_to_power(similarity, power))
    if queries.case_base.sentence_model:
        similarity = compute_semantic_similarity(queries)[:, None, :]
        yield CaseFeature("meaning", 2.0, similarity)
        yield CaseFeature("meaning ^ 4", 1.0, _raise_to_power(similarity, 4))
    for name, weight, values in _iter_item_features(queries, linear_estimate):
        by_query = np.broadcast_to(values, (len(queries), len(queries.partition.cases)))
        yield CaseFeature(name, weight, by_query.reshape(queries.profile_count, queries.level_count, -1))


def _iter_item_features(queries: Queries, linear_estimate: Array) -> Iterator[CaseFeature]:
    """Yield the features that depend on the case's items. Their values broadcast to [queries, partition cases]."""
    holdings = queries.fit_partition(CaseItemIndex.from_partition)
    similarity = _compute_local_similarity(queries, ITEMS)
    for power, weight in Text.similarity_powers.items():
        yield CaseFeature(f"item similarity ^ {power}", weight, _raise_to_power(similarity, power))

    shown = queries.shown_in_partition
    shown_count = queries.verbosity[:, None]
    for name, items in {"shown items held": shown, "rare shown items held": _apply_idf_weights(queries, shown)}.items():
        yield CaseFeature(f"{name}, damped", 0.0, holdings.compute_overlap(items, shown_count**0.5))
        yield CaseFeature(f"{name}, as a share", 0.0, holdings.compute_overlap(items, shown_count))
    rejected = queries.rejected_in_partition
    rejected_count = np.diff(rejected.indptr)[:, None]
    yield CaseFeature("rejected items held, damped", -0.5, holdings.compute_overlap(rejected, rejected_count**0.5))

    sizes = holdings.sizes
    yield CaseFeature("size", 0.0, np.log(sizes))
    yield CaseFeature("size, if many items are shown", 0.0, np.log(sizes) * (np.sqrt(shown_count) / 2))
    yield CaseFeature("no larger than the query", 0.0, sizes <= shown_count)

    is_candidate = ~queries.excluded_items
    expected = np.where(is_candidate, linear_estimate, 0)
    unit_expected = expected / np.linalg.norm(expected, axis=1, keepdims=True).clip(1e-9)
    yield CaseFeature("cosine with the expected items", 0.0, holdings.sum_by_case(unit_expected) * (3 / np.sqrt(sizes)))
    baseline_log_odds = to_log_odds(queries.per_batch(compute_popularity), floor=0.05)[queries.profile]
    lift = holdings.sum_by_case(np.where(is_candidate, to_log_odds(expected, floor=0.05) - baseline_log_odds, 0))
    yield CaseFeature("lift of its items, damped", 0.0, lift / (3 * np.sqrt(sizes)))
    yield CaseFeature("mean lift of its items", 0.0, lift / sizes)
    expected_size = expected.sum(axis=1, keepdims=True) + shown_count
    yield CaseFeature("gap to the expected size", 0.0, np.abs(np.log1p(expected_size) - np.log1p(sizes)))


def _compute_local_similarity(queries: Queries, name: str) -> Array:
    """Return [rows, partition cases], with a row per profile for an attribute and per query for the items.

    The similarity is 0 where the query's value is blank.
    """
    table, row = compute_local_similarity(queries, name)
    similarity = np.zeros((len(row), len(queries.partition.cases)))
    similarity[row >= 0] = table[row[row >= 0]]
    similarity /= FIXED_POINT_SCALE
    return similarity


def _raise_to_power(similarity: Array, power: float) -> Array:
    """Return `similarity ** power`, by repeated squaring where possible, which is many times faster."""
    if power % 2 == 0 and power > 0:
        return np.square(_raise_to_power(similarity, power / 2))
    return similarity if power == 1 else similarity**power


def _apply_idf_weights(queries: Queries, items: Sparse) -> Sparse:
    """Return `items`, [queries, partition items], weighted by inverse frequency among the training cases."""
    profile = queries.profile[get_row_indices(items)]
    case_counts = queries.partition.popularity[items.indices] - gather_entries(
        queries.absent_item_counts, profile, items.indices
    )
    idf = np.log((queries.training_in_partition[profile] + 1) / (case_counts + 0.5)) / 3
    return with_values(items, np.where(case_counts > 0, idf, 0))


def compute_neighbour_weights(
    queries: Queries, linear_estimate: Array, feature_weights: Sequence[Mapping[str, float]]
) -> Array:
    """Return [queries, partition cases]: the weight of each case's vote. A row sums to 1 unless all cases are masked.

    `feature_weights` holds the trained weights by name, for each profile or once for all. Missing names get their
    default weight.
    """
    logits = np.zeros((queries.profile_count, 1, len(queries.partition.cases)))
    for feature in iter_case_features(queries, linear_estimate):
        weight = np.array([learned.get(feature.name, feature.default_weight) for learned in feature_weights])
        # So far, all levels of a profile have shared one row.
        if logits.shape[1] < feature.values.shape[1]:
            logits = logits.repeat(queries.level_count, axis=1)
        logits += weight[:, None, None] * feature.values
    return compute_masked_softmax(logits.reshape(len(queries), -1), mask=mask_excluded_cases(queries))


def mask_excluded_cases(queries: Queries) -> Array:
    """Return [queries, partition cases]: true for absent cases, the query's own case and cases without items."""
    is_empty = queries.case_base.sizes[queries.partition.cases] == 0
    return (queries.excluded_cases.astype(bool).toarray() | is_empty)[queries.profile]


def compute_masked_softmax(logits: Array, mask: Array) -> Array:
    """Return the softmax of each row, with 0 where `mask` is true."""
    weights = np.where(mask, -1e30, logits)
    weights -= weights.max(axis=1, keepdims=True, initial=-1e30)
    np.exp(np.maximum(weights, -60, out=weights), out=weights)  # Lower values would be subnormal, which is slow.
    weights[mask] = 0
    totals = weights.sum(axis=1, keepdims=True)
    return weights / np.where(totals > 0, totals, 1)


def rescale_softmax(weights: Array, power: float) -> Array:
    """Return the softmax `weights` that result from multiplying their logits by `power`."""
    return normalise_rows(weights**power)


@dataclass(frozen=True, eq=False)
class CaseItemIndex:
    """A binary case-item matrix, indexed for fast sums along both axes."""

    items_of_cases: SparseRows
    cases_of_items: SparseRows
    postings: Postings
    sizes: Array  # [cases]: the item count, at least 1

    @classmethod
    def from_partition(cls, partition: Partition) -> CaseItemIndex:
        return cls.from_matrix(partition.matrix)

    @classmethod
    def from_matrix(cls, matrix: Sparse) -> CaseItemIndex:
        """Index a binary `matrix`, [cases, items]."""
        sizes = np.diff(matrix.indptr).clip(1).astype(float)
        return cls(SparseRows.from_csr(matrix), SparseRows.from_csr(matrix.T.tocsr()), Postings(matrix), sizes)

    def sum_by_item(self, case_values: Array) -> Array:
        """Map [queries, cases] to [queries, items]: the sum over the cases that hold each item."""
        return _sum_column_groups(self.cases_of_items, case_values)

    def sum_by_case(self, item_values: Array) -> Array:
        """Map [queries, items] to [queries, cases]: the sum over each case's items."""
        return _sum_column_groups(self.items_of_cases, item_values)

    def compute_overlap(self, items: Sparse, divisor: Array) -> Array:
        """Return [queries, cases]: the sum of the query's `items` that the case holds, divided by max(`divisor`, 1)."""
        return self.postings.dot(with_values(items, items.data / divisor.ravel().clip(1)[get_row_indices(items)]))


def _sum_column_groups(members: SparseRows, table: Array) -> Array:
    """Return [queries, rows of `members`]: the sum of the columns of `table` that each row of `members` lists."""
    result = np.empty((len(table), len(members.starts) - 1), table.dtype)
    members = members._replace(values=members.values.astype(table.dtype, copy=False))
    for start in range(0, len(table), _CHUNK_QUERY_COUNT):
        chunk = slice(start, start + _CHUNK_QUERY_COUNT)
        transposed = np.ascontiguousarray(table[chunk].T)
        sums = np.zeros((result.shape[1], transposed.shape[1]), table.dtype)
        add_weighted_rows(members, transposed, sums)
        result[chunk] = sums.T
    return result
