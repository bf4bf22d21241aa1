"""The second stage: score = a weighted sum of base methods + a fraction of a network's correction.

The method weights are regularised towards their defaults. The fraction is selected on held-out examples.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy  # It loads `scipy.special` on first use, which the first screen need not wait for.

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.recommenders.auto.ranking.calibration import Calibration, cap_by_case_count, fit_calibration
from bizrec_widgets.recommenders.auto.ranking.evidence import Evidence
from bizrec_widgets.recommenders.auto.ranking.examples import RankingExamples, compute_ranking_loss
from bizrec_widgets.recommenders.auto.ranking.network import Network, train_network

MIN_NETWORK_CASE_COUNT = 12
# Above this, one network is trained and validated on one of `HOLDOUT_FOLD_COUNT` folds.
MAX_CROSS_FIT_QUERY_COUNT = 2500
CROSS_FIT_FOLD_COUNT = 3
HOLDOUT_FOLD_COUNT = 8
CORRECTION_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
_MAX_LINEAR_FIT_QUERY_COUNT = 1500
_CHUNK_QUERY_COUNT = 32  # Keeps the network's activations in the CPU cache.
_TAIL_RANK_COUNT = 10


@dataclass(frozen=True)
class RankerPrior:
    """The ranker's default weights and regularisation strengths."""

    method_weights: Mapping[str, float]  # by the name of the feature that holds the method's log-odds
    method_penalty: float  # L2 penalty towards `method_weights`, added to the summed query loss
    network_penalty: float  # the weight decay, times the number of queries
    max_correction_share: float = 1.0


@dataclass(frozen=True, eq=False)
class Ranker:
    """The trained parameters that convert `Evidence` to probabilities."""

    methods: tuple[str, ...]
    method_weights: Array
    item_features: tuple[str, ...] = ()
    query_features: tuple[str, ...] = ()
    networks: tuple[Network, ...] = ()  # Their corrections are averaged.
    correction_share: float = 0.0
    calibration: Calibration | None = None  # None without training examples; scores are then log-odds.

    def predict_probabilities(self, evidence: Evidence, rows: Array) -> Array:
        """Return [rows, partition items]: the probabilities for the queries at `rows` of `evidence`."""
        is_valid = evidence.shortlist.is_valid[rows]
        scores = evidence.features.stack(self.methods, rows) @ self.method_weights
        if self.calibration is None:
            probabilities = scipy.special.expit(scores)
        else:
            corrections = self._predict_corrections(evidence, rows)
            query_features = np.column_stack(
                [evidence.features.query_features[name][rows] for name in self.query_features]
            )
            scores += self.correction_share * corrections
            probabilities = self.calibration.predict_probabilities(
                scores, is_valid, _append_mean_correction(query_features, corrections, is_valid)
            )
        probabilities = cap_by_case_count(probabilities, evidence.case_count[rows])
        return _expand_to_all_items(probabilities, evidence.estimate[rows], evidence.shortlist.columns[rows], is_valid)

    def _predict_corrections(self, evidence: Evidence, rows: Array) -> Array:
        """Return [rows, ranks]: the mean output of `networks`, or 0 if there are none."""
        is_valid = evidence.shortlist.is_valid[rows]
        corrections = np.zeros(is_valid.shape)
        if not self.networks:
            return corrections
        names = self.item_features + self.query_features
        for start in range(0, len(rows), _CHUNK_QUERY_COUNT):
            chunk = slice(start, start + _CHUNK_QUERY_COUNT)
            features = evidence.features.stack(names, rows[chunk])[is_valid[chunk]]
            outputs = [network.predict_correction(features) for network in self.networks]
            corrections[chunk][is_valid[chunk]] = np.mean(outputs, axis=0)
        return corrections


def _append_mean_correction(query_features: Array, corrections: Array, is_valid: Array) -> Array:
    """Append each query's mean correction to `query_features`.

    A network that does not improve the order may still predict the base rate, for example of an inactive customer.
    """
    mean_correction = np.where(is_valid, corrections, 0).sum(axis=1) / is_valid.sum(axis=1).clip(1)
    return np.column_stack([query_features, mean_correction])


def _expand_to_all_items(probabilities: Array, estimate: Array, columns: Array, is_valid: Array) -> Array:
    """Write the shortlist's `probabilities` into `estimate`, and scale the other items like the shortlist's tail."""
    tail_estimates = np.take_along_axis(estimate, columns[:, -_TAIL_RANK_COUNT:], axis=1).sum(axis=1)
    scale = probabilities[:, -_TAIL_RANK_COUNT:].sum(axis=1) / tail_estimates.clip(1e-12)
    estimate *= np.where(is_valid[:, -1], scale, 0)[:, None]
    # The estimate of a non-candidate is unbounded, so it is capped.
    np.minimum(estimate, probabilities.max(axis=1, keepdims=True), out=estimate)
    query, rank = np.nonzero(is_valid)
    estimate[query, columns[query, rank]] = probabilities[query, rank]
    return estimate


def fit_ranker(batches: Sequence[RankingExamples], prior: RankerPrior) -> Ranker:
    """Fit the methods' weights, then the networks, then their share and the calibration on held-out examples."""
    ranker = Ranker(tuple(prior.method_weights), np.array(list(prior.method_weights.values()), dtype=float))
    if not any(batch.is_valid.any() for batch in batches):
        return ranker
    examples = RankingExamples.concatenate(batches)
    ranker = replace(
        ranker,
        method_weights=_fit_method_weights(examples, prior),
        item_features=examples.item_feature_names,
        query_features=examples.query_feature_names,
    )
    scores = examples.select_features(ranker.methods) @ ranker.method_weights
    networks, corrections = _fit_cross_validated_networks(examples, scores, prior)
    held_out_rows = _sample_rows(np.flatnonzero(~np.isnan(corrections[:, 0]) & examples.is_valid[:, 0]))
    validation = examples.take(held_out_rows)
    share = min(
        _select_correction_share(validation, scores[held_out_rows], corrections[held_out_rows]),
        prior.max_correction_share,
    )
    calibration = fit_calibration(
        scores[held_out_rows] + share * corrections[held_out_rows],
        validation.is_valid,
        _append_mean_correction(
            validation.select_features(ranker.query_features)[:, 0], corrections[held_out_rows], validation.is_valid
        ),
        validation.is_relevant,
        validation.sample_weights * validation.recency_weights,
    )
    return replace(ranker, networks=networks, correction_share=share, calibration=calibration)


def _sample_rows(rows: Array) -> Array:
    """Return a seeded sample of at most `_MAX_LINEAR_FIT_QUERY_COUNT` of `rows`."""
    return np.random.default_rng(0).permutation(rows)[:_MAX_LINEAR_FIT_QUERY_COUNT]


def _compute_query_weights(examples: RankingExamples) -> Array:
    """Return [queries]: the sample weights, scaled so that a query's loss is a mean over its relevant items."""
    return examples.sample_weights / examples.relevant_counts.clip(1)


def _fit_method_weights(examples: RankingExamples, prior: RankerPrior) -> Array:
    """Return the non-negative weights that minimise the ranking loss plus the L2 penalty towards `prior`."""
    from scipy.optimize import minimize  # Slow to import, and only needed for training.

    default_weights = np.array(list(prior.method_weights.values()), dtype=float)
    positive_rows = np.flatnonzero(examples.has_relevant_item)
    if not len(positive_rows):
        return default_weights
    sample = examples.take(_sample_rows(positive_rows))
    log_odds = np.ascontiguousarray(sample.select_features(tuple(prior.method_weights)))
    query_weights = _compute_query_weights(sample)
    query_weights *= examples.sample_weights[positive_rows].sum() / sample.sample_weights.sum()

    def compute_objective(weights: Array) -> tuple[float, Array]:
        """Return the penalised loss and its gradient."""
        loss, score_gradient = compute_ranking_loss(
            log_odds @ weights, sample.is_relevant, sample.is_valid, query_weights
        )
        deviation = weights - default_weights
        gradient = score_gradient.ravel() @ log_odds.reshape(-1, len(weights)) + 2 * prior.method_penalty * deviation
        return loss + prior.method_penalty * float(deviation @ deviation), gradient

    bounds = [(0, None)] * len(default_weights)
    return minimize(
        compute_objective, default_weights, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": 20}
    ).x


def _fit_cross_validated_networks(
    examples: RankingExamples, scores: Array, prior: RankerPrior
) -> tuple[tuple[Network, ...], Array]:
    """Train one network without each validation fold.

    Return the networks and the out-of-fold corrections, [queries, ranks]. Corrections are NaN outside the validation
    folds, and all 0 if there are too few examples to train a network.
    """
    has_relevant_item = examples.has_relevant_item
    uses_all_folds = len(examples) <= MAX_CROSS_FIT_QUERY_COUNT
    fold = np.unique(examples.validation_groups, return_inverse=True)[1] % (
        CROSS_FIT_FOLD_COUNT if uses_all_folds else HOLDOUT_FOLD_COUNT
    )
    validation_folds = np.unique(fold[has_relevant_item])
    if len(np.unique(examples.case_keys[has_relevant_item])) < MIN_NETWORK_CASE_COUNT or len(validation_folds) < 2:
        return (), np.zeros(scores.shape)
    networks = []
    corrections = np.full(scores.shape, np.nan)
    for fold_index in validation_folds if uses_all_folds else validation_folds[:1]:
        training_rows = np.flatnonzero((fold != fold_index) & has_relevant_item)
        network = train_network(
            examples, training_rows, scores, prior.network_penalty / len(training_rows), seed=fold_index
        )
        networks.append(network)
        held_out_rows = np.flatnonzero(fold == fold_index)
        for rows in np.array_split(held_out_rows, len(held_out_rows) // _CHUNK_QUERY_COUNT + 1):
            features = examples.features[rows].reshape(-1, len(network.mean)).astype(np.float32)
            corrections[rows] = network.predict_correction(features).reshape(len(rows), -1)
    return tuple(networks), corrections


def _select_correction_share(validation: RankingExamples, scores: Array, corrections: Array) -> float:
    """Return the value of `CORRECTION_SHARES` with the lowest validation loss. Ties go to the smaller value."""
    query_weights = _compute_query_weights(validation)
    losses = [
        compute_ranking_loss(scores + share * corrections, validation.is_relevant, validation.is_valid, query_weights)[
            0
        ]
        for share in CORRECTION_SHARES
    ]
    return CORRECTION_SHARES[int(np.argmin(losses))]
