"""Comparisons treat customers as the unit, and use the same trials, tasks and folds for all recommenders."""

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.evaluation.results.significance import compare_paired, estimate_mean
from tests.synthetic import make_cases_from_items

ITEMS = [f"i{number:02}" for number in range(20)]


def make_duplicated_cases(rng, customer_count, duplicate_count):
    """Return `duplicate_count` identical cases with random items for each customer."""
    chosen = [list(rng.choice(ITEMS, 5, replace=False)) for _ in range(customer_count)]
    rows = [(f"k{k}-{index}", f"k{k}", chosen[k]) for k in range(customer_count) for index in range(duplicate_count)]
    return bz.load(pd.DataFrame(rows, columns=["case_id", "customer", "items"]), {"group": "customer"})


def make_static_recommender(order):
    scores = {item: len(order) - rank for rank, item in enumerate(order)}
    return bz.Custom(lambda cases: lambda company, items: scores)


@pytest.mark.parametrize("is_binary", [False, True])
@pytest.mark.parametrize("cases_per_customer", [1, 5])
def test_compare_paired_has_nominal_false_positive_rate(cases_per_customer, is_binary):
    rng = np.random.default_rng(cases_per_customer)
    groups = np.repeat(np.arange(40), cases_per_customer)
    tests = []
    for _ in range(500):
        values, baseline = rng.random((2, 40))[:, groups] + 0.05 * rng.random((2, len(groups)))
        if is_binary:
            values, baseline = values.round().clip(0, 1), baseline.round().clip(0, 1)
        tests.append(compare_paired(values, baseline, groups))
    # The exact McNemar test is discrete, and therefore conservative.
    assert (0.01 if is_binary else 0.03) <= np.mean([test.p < 0.05 for test in tests]) <= 0.075
    assert 0.91 <= np.mean([test.gain_low <= 0 <= test.gain_high for test in tests]) <= 0.97


@pytest.mark.parametrize("duplicate_count", [1, 5])
@pytest.mark.slow
def test_leaderboard_rarely_finds_equivalent_recommenders_significant(duplicate_count):
    rng = np.random.default_rng(0)
    cases = make_duplicated_cases(rng, 200, duplicate_count)
    methods = {f"m{number}": make_static_recommender(rng.permutation(ITEMS)) for number in range(40)}
    experiment = bz.Experiment(cases, bz.HoldOutCases([0]))
    results = {name: experiment.run({name: method}) for name, method in methods.items()}
    pairs = [(f"m{first}", f"m{(first + step) % 40}") for first in range(40) for step in (1, 2, 3)]
    boards = [bz.Result.joined({name: results[name] for name in pair}).leaderboard() for pair in pairs]
    assert np.mean([board["significant"].any() for board in boards]) <= 0.1


def test_leaderboard_statistics_are_invariant_to_duplicate_cases():
    def compute_leaderboard(duplicate_count):
        cases = make_duplicated_cases(np.random.default_rng(1), 40, duplicate_count)
        methods = {"up": make_static_recommender(ITEMS), "down": make_static_recommender(ITEMS[::-1])}
        return bz.Experiment(cases, bz.LeaveOneOut([0])).run(methods).leaderboard()

    once, five_times = compute_leaderboard(1), compute_leaderboard(5)
    figures = ["map", "low", "high", "gain_low", "gain_high", "wins", "ties", "losses", "p", "customers"]
    pd.testing.assert_frame_equal(once[figures], five_times[figures], atol=1e-6)
    assert five_times[["cases", "customers"]].iloc[0].tolist() == [200, 40]


def test_estimate_mean_matches_cluster_bootstrap_in_any_group_order():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), rng.integers(1, 9, 60))
    values = rng.random(60)[groups] + 0.1 * rng.random(len(groups))
    members = [values[groups == group] for group in range(60)]
    means = [np.concatenate([members[k] for k in rng.integers(60, size=60)]).mean() for _ in range(4000)]
    estimate = estimate_mean(values, groups)
    assert estimate == pytest.approx((values.mean(), *np.quantile(means, [0.025, 0.975])), abs=0.012)
    assert estimate_mean(values, rng.permutation(60)[groups]) == pytest.approx(estimate)


@pytest.fixture(scope="module")
def single_item_cases():
    """Only four cases have an item to show, so kNN answers only those."""
    singles = dict(zip("efghijkl", ["rope", "chain", "glue", "tape", "paint", "brush", "rope", "chain"], strict=True))
    return make_cases_from_items(**dict.fromkeys("abcd", "saw glue"), **singles)


@pytest.mark.parametrize("verbosity", [[1], [0, 1]])
def test_leaderboard_uses_trials_answered_by_all(single_item_cases, verbosity):
    methods = {"knn": bz.ItemKNN(), "popular": bz.Popular()}
    result = bz.Experiment(single_item_cases, bz.LeaveOneOut(verbosity)).run(methods)
    board = result.leaderboard()
    assert board[["cases", "map", "gain"]].to_numpy().tolist() == [[4, 1, 0], [4, 1, 0]]
    assert set(board["compared_on"]) == {"4 of 12 cases at verbosity 1"}
    assert result.by_verbosity()[1].tolist() == [1, 1, 1]
    assert result.summary.query("verbosity == 1")["trials"].tolist() == [4, 12]


def test_recommender_without_answers_excludes_no_trials(single_item_cases):
    methods = {"knn": bz.ItemKNN(), "popular": bz.Popular()}
    result = bz.Experiment(single_item_cases, bz.LeaveOneOut([0, 1])).run(methods)
    board = result.leaderboard(level=0)
    assert board[["recommender", "cases"]].to_numpy().tolist() == [["popular", 12], ["knn", 0]]
    assert result.by_verbosity()[0]["popular"] == pytest.approx(result.by_case("popular", level=0).mean())
    assert bz.Experiment(single_item_cases, bz.LeaveOneOut([0])).run({"knn": bz.ItemKNN()}).leaderboard().cases[0] == 0


def test_result_never_averages_over_tasks(wholesale):
    experiment = bz.Experiment(wholesale, bz.TimeSplit(), ["precision@5"])
    result = experiment.run({"walk": bz.RandomWalk(), "popular": bz.Popular()})
    expected = result.summary.set_index(["task", "recommender"])["precision@5"]
    board = result.leaderboard("precision@5").set_index(["task", "recommender"])
    assert board["precision@5"].to_dict() == pytest.approx(expected.to_dict())
    assert result.by_case("walk").mean() == pytest.approx(expected["cross-sell", "walk"])
    segments = result.by_segment("case size")
    assert np.average(segments["walk"], weights=segments["cases"]) == pytest.approx(expected["cross-sell", "walk"])
    assert set(bz.reliability(experiment, bz.Popular())["task"]) == {"cross-sell", "restock"}


@bz.Custom
def fit_custom_popular(cases):
    counts = cases.selections.drop_duplicates(["case_id", "item"])["item"].value_counts()
    return lambda company, items: counts


def test_comparison_with_refitted_recommender_uses_same_folds(wholesale):
    experiment = bz.Experiment(wholesale, bz.LeaveOneOut([0, 2]))
    exact = experiment.run({"popular": bz.Popular()}).by_case("popular").mean()
    methods = {"popular": bz.Popular(), "refitted": fit_custom_popular}
    single_run = experiment.run(methods)
    separate_runs = {name: experiment.run({name: method}, beside=methods.values()) for name, method in methods.items()}
    for result in (single_run, bz.Result.joined(separate_runs)):
        board = result.leaderboard(against="popular").set_index("recommender")
        assert board.loc["refitted", ["gain", "wins", "losses"]].tolist() == [0, 0, 0]
        assert board.loc["popular", "exact"] == pytest.approx(exact) != board.loc["popular", "map"]
        assert board["compared_on"].iloc[0].endswith("in the same 5 folds")
        assert result.by_verbosity().loc["popular"].tolist() == result.by_verbosity().loc["refitted"].tolist()
        assert result.by_case("popular").mean() == exact
    in_folds = experiment.rankings(bz.Popular(), beside=methods.values())
    assert in_folds["item"].tolist() == experiment.rankings(fit_custom_popular)["item"].tolist()


def test_joined_runs_with_different_folds_have_nan_gain(wholesale):
    experiment = bz.Experiment(wholesale, bz.LeaveOneOut([0]))
    runs = {"popular": experiment.run({"": bz.Popular()}), "refitted": experiment.run({"": fit_custom_popular})}
    assert np.isnan(bz.Result.joined(runs).leaderboard(against="refitted").set_index("recommender").gain["popular"])


def test_leaderboard_is_invariant_to_case_ids():
    def compute_leaderboard(names):
        items = ["rope;chain"] * 2 + ["saw;drill"] * 18
        frame = pd.DataFrame({"case_id": names, "segment": "all", "items": items})
        cases = bz.load(frame, {"attributes": {"segment": {"kind": "category"}}})
        return bz.Experiment(cases).run({"cases": bz.CaseBased(), "popular": bz.Popular()}).leaderboard()

    names = [f"c{number:02}" for number in range(20)]
    pd.testing.assert_frame_equal(compute_leaderboard(names), compute_leaderboard(names[::-1]))
