"""Labelled training examples for the ranker, and the ranking loss."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, gather_entries
from bizrec_widgets.recommenders.auto.ranking.evidence import Evidence

_MAX_EFFECTIVE_QUERIES_PER_CASE = 2  # The queries of one case share their labels, so they are not independent.


@dataclass(frozen=True, eq=False)
class RankingExamples:
    """The shortlists of training queries, with features and labels."""

    item_feature_names: tuple[str, ...]
    query_feature_names: tuple[str, ...]
    features: Array  # [queries, ranks, item features then query features], in half precision
    is_valid: Array  # [queries, ranks]: false for padding
    is_relevant: Array  # [queries, ranks]
    relevant_counts: Array  # [queries]: including relevant items outside the shortlist
    case_keys: Array  # [queries]: equal for the queries of one case
    validation_groups: Array  # [queries]: equal for queries that are held out together in validation
    recency_weights: Array  # [queries]: the weight in calibration, from 0 to 1

    @classmethod
    def from_evidence(
        cls,
        evidence: Evidence,
        relevant_items: Sparse,
        case_keys: Array,
        validation_groups: Array,
        recency_weight: float = 1.0,
    ) -> RankingExamples:
        """Label `evidence` with `relevant_items`, [queries, partition items]."""
        shortlist = evidence.shortlist
        item_feature_names = tuple(evidence.features.item_features)
        query_feature_names = tuple(evidence.features.query_features)
        features = evidence.features.stack(item_feature_names + query_feature_names).astype(np.float16, order="C")
        features[~shortlist.is_valid] = 0
        is_relevant = gather_entries(relevant_items, np.arange(len(case_keys))[:, None], shortlist.columns) > 0
        return cls(
            item_feature_names,
            query_feature_names,
            features,
            shortlist.is_valid,
            is_relevant=is_relevant & shortlist.is_valid,
            relevant_counts=np.diff(relevant_items.indptr),
            case_keys=case_keys,
            validation_groups=validation_groups,
            recency_weights=np.full(len(case_keys), recency_weight),
        )

    @classmethod
    def concatenate(cls, batches: Sequence[RankingExamples]) -> RankingExamples:
        arrays = {name: np.concatenate([getattr(batch, name) for batch in batches]) for name in _ARRAY_FIELD_NAMES}
        return cls(batches[0].item_feature_names, batches[0].query_feature_names, **arrays)

    def __len__(self) -> int:
        """Return the number of queries."""
        return len(self.case_keys)

    def take(self, rows: Array) -> RankingExamples:
        """Return the examples of the queries at `rows`."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAY_FIELD_NAMES})

    def select_features(self, names: Sequence[str]) -> Array:
        """Return [queries, ranks, names]: the features in `names`, in double precision."""
        all_names = self.item_feature_names + self.query_feature_names
        return self.features[..., [all_names.index(name) for name in names]].astype(float)

    @property
    def has_relevant_item(self) -> Array:
        """[queries]: whether the shortlist has a relevant item. The other queries have no ranking loss."""
        return np.count_nonzero(self.is_relevant, axis=1) > 0

    @property
    def sample_weights(self) -> Array:
        """[queries]: weights from 0 to 1 that limit the total weight of each case's queries."""
        return np.minimum(_MAX_EFFECTIVE_QUERIES_PER_CASE / np.bincount(self.case_keys)[self.case_keys], 1)


_ARRAY_FIELD_NAMES = tuple(field.name for field in fields(RankingExamples) if field.type is Array)


def compute_ranking_loss(
    scores: Array, is_relevant: Array, is_valid: Array, query_weights: Array
) -> tuple[float, Array]:
    """Return a smooth surrogate loss for average precision, and its gradient with respect to `scores`.

    `scores` is [queries, ranks], and odds = exp(score). Each relevant item costs −log(odds / (odds + Σ odds of the
    query's irrelevant items)), times the query's weight.
    """
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -50))
    negative_odds = np.where(is_valid & ~is_relevant, odds, 0)
    negative_total = negative_odds.sum(axis=1, keepdims=True)
    weights = np.where(is_relevant, query_weights[:, None], 0)
    denominator = odds + negative_total
    loss = (weights * np.log(denominator / odds)).sum()
    gradient_scale = weights / denominator
    return float(loss), negative_odds * gradient_scale.sum(axis=1, keepdims=True) - gradient_scale * negative_total
