"""Rank calibration, compared with scikit-learn's logistic regression."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import bizrec_widgets as bz
from bizrec_widgets.campaign import probabilities


def assert_weights_match_scikit_learn(examples):
    """Compare all four weights with those of scikit-learn's default penalty."""
    oracle = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    oracle.fit(examples[["log_rank", "log_size", "is_owned"]], examples["was_bought"], examples["weight"])
    expected = [*oracle.intercept_, *oracle.coef_[0]]
    np.testing.assert_allclose(astuple(probabilities._fit_regression(examples)), expected, atol=1e-4)


@pytest.mark.parametrize("scenario", ["usual", "rare hits", "separable", "nothing owned", "one size"])
def test_calibration_matches_scikit_learn_on_synthetic_examples(scenario):
    """The scenarios stress Newton's method with a distant optimum or a constant feature."""
    rng = np.random.default_rng(0)
    ranks = rng.integers(1, 500, 5000)
    examples = pd.DataFrame({"log_rank": np.log(ranks), "weight": np.maximum(ranks / 50, 1)})
    examples["log_size"] = 2.0 if scenario == "one size" else rng.uniform(0, 5, len(ranks))
    examples["is_owned"] = False if scenario == "nothing owned" else rng.random(len(ranks)) < 0.2
    log_odds = examples["is_owned"] - examples["log_rank"] + 0.3 * examples["log_size"]
    examples["was_bought"] = rng.random(len(ranks)) < expit(log_odds - 3 * (scenario == "rare hits"))
    if scenario == "separable":
        examples["was_bought"] = ranks < 5
    assert_weights_match_scikit_learn(examples)


def test_calibration_matches_scikit_learn_on_campaign_examples(monkeypatch):
    captured = []
    with monkeypatch.context() as patch:
        patch.setattr(probabilities, "_fit_regression", captured.append)
        bz.ItemKNN().fit(bz.sample("wholesale")).recommend_all(n=3)
    assert_weights_match_scikit_learn(captured[0])
