"""Map scores to calibrated probabilities. Every step preserves the order within a query."""

from dataclasses import dataclass

import numpy as np
import scipy  # It loads `scipy.special` on first use, which the first screen need not wait for.

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.numeric.logistic import fit_logistic

PENALTY = 5.0  # L2 penalty towards the identity, log-odds = score.
INTERCEPT_PENALTY = 0.5  # Weaker, since the base rate needs little data.
MIN_SLOPE = 0.05
_MAX_NEWTON_STEP_COUNT = 15


@dataclass(frozen=True, eq=False)
class Calibration:
    """log-odds = slope × score + extra_slope × max(score, 0) + a shift that is linear in the query's features."""

    slope: float
    extra_slope: float
    intercept: float
    shift_weights: Array  # [query features, and the two summaries of the scores]

    def predict_probabilities(self, scores: Array, is_valid: Array, query_features: Array) -> Array:
        """Return [queries, ranks], the shape of `scores` and `is_valid`. `query_features` is [queries, features]."""
        shift = self.intercept + _compute_shift_terms(scores, is_valid, query_features) @ self.shift_weights
        return scipy.special.expit(self.slope * scores + self.extra_slope * np.maximum(scores, 0) + shift[:, None])


def fit_calibration(
    scores: Array, is_valid: Array, query_features: Array, is_relevant: Array, query_weights: Array
) -> Calibration:
    """Fit a penalised logistic regression of `is_relevant` on held-out `scores`, by Newton's method."""
    query = np.nonzero(is_valid)[0]
    shift_terms = _compute_shift_terms(scores, is_valid, query_features)
    centre = shift_terms.mean(axis=0)
    score = scores[is_valid]
    terms = np.column_stack([score, np.maximum(score, 0), np.ones(len(score)), (shift_terms - centre)[query]])
    prior = np.array([1, 0, 0, *np.zeros(len(centre))])
    penalty = np.array([PENALTY, PENALTY, INTERCEPT_PENALTY, *np.full(len(centre), PENALTY)])
    row_weights = query_weights[query]
    labels = is_relevant[is_valid]
    weights = fit_logistic(
        terms, labels, row_weights, prior=prior, penalty=penalty, max_step_count=_MAX_NEWTON_STEP_COUNT
    )
    slope, extra_slope, intercept, *shift_weights = weights.tolist()
    slope = max(slope, MIN_SLOPE)
    return Calibration(
        slope=slope,
        extra_slope=max(extra_slope, MIN_SLOPE - slope),
        intercept=intercept - float(centre @ shift_weights),
        shift_weights=np.array(shift_weights),
    )


def _compute_shift_terms(scores: Array, is_valid: Array, query_features: Array) -> Array:
    """Return [queries, terms]: the log of the summed odds, the log of the summed probabilities, and
    `query_features`.
    """
    odds = np.where(is_valid, np.exp(scores.clip(-50, 50)), 0)
    summed_odds = odds.sum(axis=1)
    summed_probabilities = (odds / (1 + odds)).sum(axis=1)
    return np.column_stack([np.log(summed_odds + 1e-6), np.log(summed_probabilities + 0.01), query_features])


def cap_by_case_count(probabilities: Array, case_count: Array) -> Array:
    """Shrink probabilities above 0.5 so that none exceeds (n + 1) / (n + 2), where n is `case_count`, [queries].

    By the rule of succession, that is the probability that the next case holds an item which all n cases hold.
    """
    shrinkage = (case_count / (case_count + 2))[:, None]
    return np.minimum(probabilities, 0.5 + (probabilities - 0.5) * shrinkage)
