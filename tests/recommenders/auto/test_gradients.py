"""Compare the analytic gradients with central differences, and the calibration with scikit-learn."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from bizrec_widgets.recommenders.auto.holdings.neighbour_training import VotingExamples, compute_voting_loss
from bizrec_widgets.recommenders.auto.holdings.neighbours import CaseItemIndex
from bizrec_widgets.recommenders.auto.ranking import calibration
from bizrec_widgets.recommenders.auto.ranking.examples import compute_ranking_loss
from bizrec_widgets.recommenders.auto.ranking.network import Layers, Minibatch, compute_loss_and_gradient


def compute_central_differences(loss, point, step=1e-6):
    return np.array(
        [(loss(point + offset) - loss(point - offset)) / (2 * step) for offset in step * np.eye(len(point))]
    )


@pytest.mark.parametrize("seed", range(2))
def test_network_gradient_matches_central_differences(seed):
    rng = np.random.default_rng(seed)
    is_valid = np.arange(7) < np.array([[7], [5], [7], [1]])
    is_relevant = (rng.random((4, 7)) < 0.4) & is_valid
    is_relevant[2] = True  # A query without irrelevant items.
    batch = Minibatch(rng.normal(size=(28, 3)), rng.normal(size=(4, 7)), is_relevant, is_valid, rng.random(4))
    parameters = rng.normal(0, 0.25, Layers.count_parameters(3))
    _, gradient = compute_loss_and_gradient(parameters, batch, decay=0.05)
    expected = compute_central_differences(
        lambda point: compute_loss_and_gradient(point, batch, decay=0.05)[0], parameters
    )
    np.testing.assert_allclose(gradient, expected, atol=1e-7)


def test_ranking_loss_compares_each_relevant_item_with_the_irrelevant_items():
    scores = np.log([[4.0, 2.0, 1.0, 9.0]])
    is_relevant = np.array([[True, False, True, False]])
    is_valid = np.array([[True, True, True, False]])
    loss, _ = compute_ranking_loss(scores, is_relevant, is_valid, np.array([0.5]))
    assert loss == pytest.approx(-0.5 * np.log(4 / 6 * 1 / 3))


@pytest.mark.parametrize("seed", range(2))
def test_voting_loss_gradient_matches_central_differences(seed):
    rng = np.random.default_rng(seed)
    is_excluded = rng.random((5, 12)) < 0.3
    is_excluded[0] = True
    examples = VotingExamples(
        default_weights={},
        features=rng.normal(size=(4, 5, 12)),
        is_excluded=is_excluded,
        holdings=CaseItemIndex.from_matrix(sparse.csr_array(rng.random((12, 9)) < 0.4, dtype=float)),
        popularity=rng.uniform(0.1, 0.9, (5, 9)),
        is_relevant=rng.random((5, 9)) < 0.4,
        cell_weights=rng.choice([0, 0.5, 1], (5, 9)),
    )
    weights = rng.normal(size=4)
    expected = compute_central_differences(lambda point: compute_voting_loss(point, examples)[0], weights)
    np.testing.assert_allclose(compute_voting_loss(weights, examples)[1], expected, atol=1e-6)


def test_calibration_matches_sklearn_logistic_regression(monkeypatch):
    monkeypatch.setattr(calibration, "PENALTY", 1e-9)
    monkeypatch.setattr(calibration, "INTERCEPT_PENALTY", 1e-9)
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 2, (200, 10))
    activity = rng.normal(size=(200, 1))
    is_relevant = rng.random(scores.shape) < expit(0.5 * scores + activity - 1)
    is_valid = np.ones(scores.shape, bool)
    fitted = calibration.fit_calibration(scores, is_valid, activity, is_relevant, np.ones(200))

    summed_odds = np.exp(scores).sum(axis=1, keepdims=True)
    summed_probabilities = expit(scores).sum(axis=1, keepdims=True)
    terms = np.broadcast_arrays(
        scores, scores.clip(0), np.log(summed_odds), np.log(summed_probabilities + 0.01), activity
    )
    terms = np.stack(terms, axis=-1).reshape(-1, 5)
    oracle = LogisticRegression(alpha=1e-12, tol=1e-10, solver="newton-cholesky").fit(terms, is_relevant.ravel())
    probabilities = fitted.predict_probabilities(scores, is_valid, activity)
    np.testing.assert_allclose(probabilities.ravel(), oracle.predict_proba(terms)[:, 1], atol=1e-4)
