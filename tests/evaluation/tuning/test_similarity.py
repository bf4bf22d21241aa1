"""A suggested similarity table is validated on held-out customers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.evaluation.tuning.similarity import suggest_similarity

EMPTY_QUERIES = bz.LeaveOneOut([0])
CASE_BASED = bz.CaseBased(neighbours=20)


def make_trade_cases(is_predictive):
    """Return cases in 40 small trades and two item clusters. The trade determines the cluster only if
    `is_predictive`.
    """
    rng = np.random.default_rng(0)
    trade = np.arange(240) % 40
    clusters = trade % 2 if is_predictive else rng.integers(2, size=240)
    items = [[f"{cluster}-{item}" for item in rng.geometric(0.12, 5)] for cluster in clusters]
    frame = pd.DataFrame({"case_id": range(240), "trade": [f"trade {number}" for number in trade], "items": items})
    return bz.load(frame, {"attributes": {"trade": {"kind": "category"}}})


def test_suggest_similarity_is_reliable_for_predictive_attribute():
    suggested = suggest_similarity(make_trade_cases(is_predictive=True), "Trade", CASE_BASED, protocol=EMPTY_QUERIES)
    assert suggested.reliable
    assert suggested.recommender.measures["trade"] == suggested.table
    assert "apply it" in repr(suggested)


def test_suggest_similarity_gain_is_below_in_sample_gain():
    cases = make_trade_cases(is_predictive=False)
    suggested = suggest_similarity(cases, "trade", CASE_BASED, protocol=EMPTY_QUERIES)
    methods = {"with": suggested.recommender, "without": CASE_BASED}
    in_sample_gain = bz.Experiment(cases, EMPTY_QUERIES).run(methods).leaderboard(against="without")["gain"].max()
    assert suggested.interval[1] < in_sample_gain


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["industy"], "Did you mean"), (["goal"], "no table"), (["industry", bz.Popular()], "has no weight")],
)
def test_suggest_similarity_rejects_unsuitable_attribute(consultancy, arguments, message):
    with pytest.raises(bz.InputError, match=message):
        suggest_similarity(consultancy, *arguments)


def test_suggest_similarity_is_unreliable_without_gain_over_popular():
    suggested = suggest_similarity(make_trade_cases(is_predictive=True), "trade", CASE_BASED, protocol=EMPTY_QUERIES)
    zero_gain = suggested.over_current._replace(gain=0.0, gain_low=-0.01, gain_high=0.01, p=1.0)
    tied_with_popular = replace(suggested, over_popular=zero_gain)
    assert not tied_with_popular.reliable
    assert "apply it" not in tied_with_popular.advice
