"""Fit the feature weights of the soft neighbours, so that their votes predict the hidden items."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets._utils.parallel import get_thread_count, map_in_threads
from bizrec_widgets.recommenders.auto.base_methods import compute_popularity
from bizrec_widgets.recommenders.auto.holdings.neighbours import (
    CaseItemIndex,
    compute_masked_softmax,
    iter_case_features,
    mask_excluded_cases,
)
from bizrec_widgets.scoring.queries import Queries

POPULARITY_SHARE = 0.03  # Mixed into the votes, so that the loss is finite for an item without votes.
PENALTY = 5.0  # L2 penalty towards the default weights, on standardised features.
STANDARD_DEVIATION_OFFSET = 0.15
MAX_EVALUATION_COUNT = 20


@dataclass(frozen=True, eq=False)
class VotingExamples:
    """Held-out queries of one partition with their labels, in single precision."""

    default_weights: dict[str, float]  # by the name of each feature
    features: Array  # [features, queries, cases]
    is_excluded: Array  # [queries, cases]
    holdings: CaseItemIndex
    popularity: Array  # [queries, items]
    is_relevant: Array  # [queries, items]
    cell_weights: Array  # [queries, items]: 0 for non-candidates

    @classmethod
    def from_queries(
        cls, queries: Queries, linear_estimate: Array, relevant_items: Sparse, case_ranks: Array
    ) -> VotingExamples:
        """Build the examples. `linear_estimate` and `relevant_items` are [queries, partition items].

        The cases are sorted by `case_ranks`, [all cases], so that rounding errors do not depend on case ids.
        """
        order = case_ranks[queries.partition.cases].argsort()
        shape = (queries.profile_count, queries.level_count, len(order))
        default_weights = {}
        tables = []
        for feature in iter_case_features(queries, linear_estimate):
            default_weights[feature.name] = feature.default_weight
            tables.append(np.broadcast_to(feature.values.astype(np.float32).take(order, axis=2), shape))
        query_weights = np.diff(relevant_items.indptr).clip(1) ** -0.5
        return cls(
            default_weights=default_weights,
            features=np.array(tables).reshape(len(tables), len(queries), len(order)),
            is_excluded=mask_excluded_cases(queries).take(order, axis=1),
            holdings=CaseItemIndex.from_matrix(queries.partition.matrix[order]),
            popularity=queries.per_batch(compute_popularity)[queries.profile].astype(np.float32),
            is_relevant=relevant_items.toarray() > 0,
            cell_weights=np.where(queries.excluded_items, 0, query_weights[:, None]).astype(np.float32),
        )


def compute_voting_loss(weights: Array, examples: VotingExamples) -> tuple[float, Array]:
    """Return the cross-entropy of the votes against the labels, and its gradient with respect to `weights`."""
    features = examples.features.reshape(len(weights), -1)
    logits = (weights.astype(features.dtype) @ features).reshape(examples.is_excluded.shape)
    neighbour_weights = compute_masked_softmax(logits, examples.is_excluded)
    votes = examples.holdings.sum_by_item(neighbour_weights)
    probability = (1 - POPULARITY_SHARE) * votes + POPULARITY_SHARE * examples.popularity
    likelihood = np.where(examples.is_relevant, probability, 1 - probability).clip(1e-6)
    loss = -(examples.cell_weights * np.log(likelihood)).sum(dtype=float)

    probability_gradient = np.where(examples.is_relevant, -examples.cell_weights, examples.cell_weights) / likelihood
    weight_gradient = examples.holdings.sum_by_case(probability_gradient)
    weight_gradient -= (neighbour_weights * weight_gradient).sum(axis=1, keepdims=True)
    logit_gradient = neighbour_weights * weight_gradient
    return float(loss), (1 - POPULARITY_SHARE) * (features @ logit_gradient.ravel()).astype(float)


def fit_feature_weights(batches: Sequence[VotingExamples]) -> dict[str, float]:
    """Return the weights, by feature name, that minimise the voting loss plus the L2 penalty, using L-BFGS."""
    from scipy.optimize import minimize  # Slow to import, and only needed for training.

    if not batches:
        return {}
    defaults = np.array(list(batches[0].default_weights.values()))
    query_count = sum(len(batch.is_relevant) for batch in batches)
    variances = [batch.features[:, :20].var(axis=2).mean(axis=1) for batch in batches]
    scales = 1 / (np.sqrt(np.mean(variances, axis=0)) + STANDARD_DEVIATION_OFFSET)

    def compute_objective(deviation: Array) -> tuple[float, Array]:
        """Return the penalised loss per query and its gradient, for a standardised `deviation` from the defaults."""
        results = map_in_threads(
            "Weighing", partial(compute_voting_loss, defaults + scales * deviation), batches, get_thread_count()
        )
        loss = sum(loss for loss, _ in results) + PENALTY * float(deviation @ deviation)
        gradient = scales * sum(gradient for _, gradient in results) + 2 * PENALTY * deviation
        return loss / query_count, gradient / query_count

    start = np.zeros(len(defaults))
    solution = minimize(compute_objective, start, jac=True, method="L-BFGS-B", options={"maxfun": MAX_EVALUATION_COUNT})
    return dict(zip(batches[0].default_weights, (defaults + scales * solution.x).tolist(), strict=True))
