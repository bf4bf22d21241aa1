"""L2-regularised logistic regression with few features, by Newton's method."""

import numpy as np
import scipy  # Loads `scipy.special` lazily, which shortens the start.

from bizrec_widgets._utils.numeric.arrays import Array

_STEP_TOLERANCE = 1e-3  # Newton's error is about the square of its last step.


def fit_logistic(
    features: Array, labels: Array, row_weights: Array, *, prior: Array, penalty: Array, max_step_count: int
) -> Array:
    """Return the weights that minimise the weighted log loss + Σ penalty × (weight − prior)² / 2.

    `features` is [rows, features], with a column of ones for an intercept. `labels` and `row_weights` are [rows].
    `prior` and `penalty` are [features]. The iteration starts at `prior`, and a step changes no weight by more than 1.
    """
    weights = prior.astype(float)
    for _ in range(max_step_count):
        probability = scipy.special.expit(features @ weights)
        gradient = (row_weights * (probability - labels)) @ features + penalty * (weights - prior)
        hessian = (features.T * (row_weights * probability * (1 - probability))) @ features + np.diag(penalty)
        step = np.linalg.solve(hessian, gradient)
        step_size = np.abs(step).max()
        weights -= step / max(step_size, 1)  # A full step overshoots when far from the optimum.
        if step_size < _STEP_TOLERANCE:
            break
    return weights
