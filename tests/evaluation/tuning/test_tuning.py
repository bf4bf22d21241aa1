"""Tuning finds real gains and reports no spurious ones."""

import numpy as np
import pytest

import bizrec_widgets as bz
from tests.synthetic import make_two_cluster_cases

EMPTY_QUERIES = bz.LeaveOneOut([0])


def make_misweighted_cases():
    """Return cases whose cluster determines the items, with nearly all weight on a noise attribute."""
    tables = make_two_cluster_cases().tables()
    tables["cases"] = tables["cases"].assign(noise=np.random.default_rng(0).permutation(240))
    weights = {"camp": {"kind": "category", "weight": 0.001}, "noise": {"kind": "number", "weight": 0.9}}
    return bz.load(tables, {"attributes": weights})


def test_tune_finds_gain_and_keeps_locked_settings():
    result = bz.tune(make_misweighted_cases(), locked=["restart", "noise"], protocol=EMPTY_QUERIES, trials=24)
    assert result.reliable
    assert result.beats_popular
    assert result.interval[0] < result.gain < result.interval[1]
    assert (result.recommender.second.restart, result.recommender.first.weights["noise"]) == (0.3, 0.9)
    assert not bz.tune(make_misweighted_cases(), result.recommender, protocol=EMPTY_QUERIES, trials=12).reliable


@pytest.mark.slow
def test_tune_does_not_beat_popular_on_shuffled_items():
    cases = make_two_cluster_cases(shuffled=True)
    result = bz.tune(cases, protocol=EMPTY_QUERIES, trials=24)
    assert not result.beats_popular
    assert "no reliable gain over Popular" in result.advice
    leaderboard = (
        bz.Experiment(cases, EMPTY_QUERIES)
        .run({"auto": bz.Auto(), "popular": bz.Popular()})
        .leaderboard(against="popular")
    )
    assert leaderboard.set_index("recommender").gain_low["auto"] <= 0


def test_tune_excludes_validation_fold_from_search(consultancy, monkeypatch):
    training_ids = []
    monkeypatch.setattr(
        "bizrec_widgets.evaluation.tuning.search.optimise_settings",
        lambda cases, current, *_: training_ids.append(set(cases.case_ids)) or current,
    )
    assert "keep the current settings" in bz.tune(consultancy).advice
    fold = consultancy.assign_folds(3)
    assert training_ids[:3] == [set(consultancy.case_ids[fold != number]) for number in range(3)]


def test_tune_tests_gain_over_customers(consultancy):
    result = bz.tune(consultancy, bz.UserKNN(), protocol=bz.LeaveOneOut([0, 2]), trials=12)
    customers = len(set(consultancy.groups))
    assert result.over_current.customers == result.over_popular.customers == customers < len(consultancy)
    assert f"On {customers} customers" in result.advice


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"locked": ["bta"]}, "Did you mean 'beta'"),
        ({"recommender": bz.Popular()}, "nothing to tune"),
        ({"trials": 0}, "whole number"),
    ],
)
def test_tune_rejects_invalid_arguments(arguments, message, consultancy):
    with pytest.raises(bz.InputError, match=message):
        bz.tune(consultancy, **arguments)


def test_sensitivity_matches_experiment_at_each_setting(consultancy):
    result, experiment = bz.sensitivity(consultancy), bz.Experiment(consultancy)

    def compute_map(recommender):
        return experiment.run({"": recommender}).summary["map"].mean()

    cell = result.grid.iloc[8]
    assert cell["map"] == compute_map(bz.Hybrid(beta=cell.beta, threshold=cell.threshold))
    without = bz.Hybrid(bz.CaseBased(consultancy.schema.weights | {"industry": 0}))
    assert result.dropped.set_index("attribute").cost["industry"] == compute_map(bz.Hybrid()) - compute_map(without)


def test_tune_is_unreliable_without_gain_over_popular():
    result = bz.tune(
        make_two_cluster_cases(shuffled=True), bz.CaseBased(neighbours=1), protocol=EMPTY_QUERIES, trials=24
    )
    assert result.over_current.is_reliable_gain
    assert not result.beats_popular
    assert not result.reliable
    assert "apply it" not in result.advice
    assert result.advice.endswith("keep the current settings, or use Popular.")
