from itertools import combinations
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from scipy import stats

import bizrec_widgets as bz
from bizrec_widgets.evaluation.results.significance import compare_paired, estimate_mean
from tests import oracles
from tests.synthetic import make_cases_from_items, make_random_dataset


def run_experiment(cases, protocol, recommender=None, metrics=None):
    return bz.Experiment(cases, protocol, metrics).run({"it": recommender or bz.Popular()})


def test_items_unique_to_held_out_case_count_as_misses():
    result = run_experiment(make_cases_from_items(c1="a b c d", c2="a"), bz.LeaveOneOut([0]))
    assert result.by_case("it")["c1"] == 0.25
    assert result.summary.ceiling[0] == (0.25 + 1) / 2


def test_isolated_cases_score_zero_and_empty_cases_are_skipped_with_notes():
    frame = pd.DataFrame({"case_id": [*"abcde"], "process": [*"ppqrp"], "items": ["saw"] * 4 + [""]})
    result = run_experiment(bz.load(frame), bz.LeaveOneOut([0]))
    assert result.summary[["trials", "map"]].to_numpy().tolist() == [[4, 0.5]]
    assert "1 case ('e')" in result.notes[0]
    assert "2 cases ('c', 'd')" in result.notes[1]


def test_shown_items_are_excluded_from_ranking_and_relevant_items():
    result = run_experiment(make_cases_from_items(c1="a b", c2="a b"), bz.LeaveOneOut([1, 9]))
    assert (result.trials.ap == 1).all()
    assert (result.trials.query_items.map(len) == 1).all()


def test_count_query_items_adds_echo_baseline(consultancy):
    summary = run_experiment(consultancy, bz.LeaveOneOut([0, 100], count_query_items=True)).summary
    assert summary.echo.tolist() == [0, 1]


def test_queries_are_nested_and_depend_only_on_seed_and_case(consultancy):
    def get_query_items(cases, seed):
        return run_experiment(cases, bz.LeaveOneOut([2, 5], seed)).trials.query("case_id == 'c20'").query_items.tolist()

    short, long = get_query_items(consultancy, 0)
    assert long[:2] == short
    assert get_query_items(consultancy.without(["c01", "c17"]), 0) == [short, long] != get_query_items(consultancy, 1)


def test_alphabetical_sampler_takes_every_second_item_up_to_five_percent():
    names = " ".join(f"i{number:02}" for number in range(60))
    trials = run_experiment(
        make_cases_from_items(c1=names, c2=names), bz.LeaveOneOut([99], sampler="alphabetical")
    ).trials
    assert trials.query_items[0] == ("i00", "i02", "i04")


def test_sampled_cases_score_as_in_full_run(consultancy):
    full_scores, sample_scores = (
        run_experiment(consultancy, bz.LeaveOneOut(sample=size), bz.Hybrid()).by_case("it") for size in (None, 20)
    )
    assert len(sample_scores) == 20
    pd.testing.assert_series_equal(sample_scores, full_scores[sample_scores.index])


def test_hold_out_item_removes_one_item_per_case_before_fitting():
    dataset = make_random_dataset(3, max_case_count=40)
    experiment = bz.Experiment(dataset.load(), bz.HoldOutItem(seed=2))
    result, trials = experiment.run({"it": bz.Popular()}), experiment.trials.frame
    for trial in trials.itertuples():
        assert len(trial.right_items) == 1
        dataset.cases[trial.case_id]["items"].remove(trial.right_items[0])
    for trial, hit in zip(trials.itertuples(), result.trials["hit@3"], strict=True):
        case = dataset.cases[trial.case_id]
        assert hit == (
            trial.right_items[0]
            in oracles.rank_items(dataset, case, oracles.score_popular(dataset, case), case["items"])[:3]
        )


def test_time_split_ranks_new_and_own_items_separately():
    orders = "a x 1, a y 1, b x 1, b z 1, c z 1, c x 1, c w 1, a w 9, a y 8, b x 9, d x 9"
    rows = [(*order.split()[:2], f"2025-01-0{order[-1]}") for order in orders.split(", ")]
    selections = pd.DataFrame(rows, columns=["case_id", "item", "date"])
    cases = bz.load({"cases": pd.DataFrame({"case_id": [*"abcd"]}), "selections": selections})
    trials = run_experiment(cases, bz.TimeSplit(days=2), metrics=["mrr"]).trials
    expected = [["a", "cross-sell", 1 / 2], ["a", "restock", 1 / 2], ["b", "restock", 1]]
    assert trials[["case_id", "task", "rr"]].to_numpy().tolist() == expected
    with pytest.raises(bz.InputError, match="span 8"):
        run_experiment(cases, bz.TimeSplit(days=9))


@pytest.mark.parametrize("protocol", [bz.LeaveOneOut([0, 5]), bz.TimeSplit(), bz.HoldOutItem()], ids=repr)
def test_metrics_match_trec_eval_on_exported_files(protocol, wholesale, tmp_path):
    names = {"map": "map", "map@5": "map_cut_5", "ndcg@10": "ndcg_cut_10", "precision@5": "P_5", "mrr": "recip_rank"}
    names |= {"recall@20": "recall_20", "hit@1": "success_1"}
    experiment = bz.Experiment(wholesale, protocol, names)
    result = experiment.run({"my hybrid": bz.Hybrid()})
    qrels, ranked = bz.write_trec(experiment, result.recommenders, tmp_path)
    evaluator = pytrec_eval.RelevanceEvaluator(
        pytrec_eval.parse_qrel(qrels.read_text().splitlines()), set(names.values())
    )
    expected = evaluator.evaluate(pytrec_eval.parse_run(ranked.read_text().splitlines()))
    for _, trial in result.trials.iterrows():
        query = quote(trial.case_id) + (f"/{trial[protocol.level_name]}" if protocol.level_name else "")
        for metric in result.metrics:
            assert trial[metric.column] == pytest.approx(expected[query][names[str(metric)]])


def test_list_metrics_match_definitions():
    dataset = make_random_dataset(17, max_case_count=18, dense=True)
    experiment = bz.Experiment(dataset.load(), bz.LeaveOneOut([2]))
    result = experiment.run(
        {"it": bz.Hybrid()}, ["coverage@4", "novelty@4", "popularity@4", "diversity@4", "category_fit@4"]
    )
    lists = experiment.rankings(bz.Hybrid(), 4)
    assert result.summary["coverage@4"][0] == pytest.approx(
        lists.item.nunique() / len(oracles.score_popular(dataset, {"process": None}))
    )
    for _, trial in result.trials.iterrows():
        items, case = list(lists.item[lists.case_id == trial.case_id]), dataset.cases[trial.case_id]
        training = dataset.without_cases(dataset.get_group_case_ids(trial.case_id))
        shares = [
            oracles.score_popular(training, case)[item] / len(oracles.select_partition_cases(training, case))
            for item in items
        ]
        holders = [
            {key for key, each in oracles.select_partition_cases(dataset, case).items() if item in each["items"]}
            for item in items
        ]
        categories = {dataset.categories[item][0] for item in trial.query_items} - {None}
        expected = {
            "popularity@4": np.mean(shares),
            "novelty@4": -np.log2(shares).mean(),
            "diversity@4": np.mean([1 - oracles.compute_cosine(*pair) for pair in combinations(holders, 2)]),
            "category_fit@4": np.mean([dataset.categories[item][0] in categories for item in items])
            if categories
            else np.nan,
        }
        assert trial[list(expected)].to_dict() == pytest.approx(expected, nan_ok=True, abs=1e-6)


def test_leaderboard_statistics_match_scipy(consultancy):
    result = bz.Experiment(consultancy).run({"popular": bz.Popular(), "hybrid": bz.Hybrid(), "walk": bz.RandomWalk()})
    leaderboard = result.leaderboard(against="walk").set_index("recommender")
    by_customer = {
        name: (result.by_case(name) - result.by_case("walk")).groupby(consultancy.groups)
        for name in ("popular", "hybrid")
    }
    gains = {name: cases.mean() for name, cases in by_customer.items()}
    smaller, larger = sorted(stats.wilcoxon(gain).pvalue for gain in gains.values())
    assert sorted(leaderboard.p.dropna()) == pytest.approx([2 * smaller, max(larger, 2 * smaller)])
    gain, row = gains["hybrid"], leaderboard.loc["hybrid"]
    assert [row.wins, row.ties, row.losses] == [(gain > 0).sum(), (gain == 0).sum(), (gain < 0).sum()]
    totals = by_customer["hybrid"].sum(), by_customer["hybrid"].size()
    interval = stats.bootstrap(
        totals, lambda sums, sizes: sums.sum() / sizes.sum(), paired=True, vectorized=False, method="percentile", rng=0
    ).confidence_interval
    assert (row.gain_low, row.gain_high) == pytest.approx(interval, abs=0.1 * (interval.high - interval.low))
    assert leaderboard["map"].is_monotonic_decreasing


def test_compare_paired_uses_exact_mcnemar_for_binary_values():
    values, baseline = np.array([1.0] * 9 + [0] * 2 + [1] * 30), np.array([0.0] * 9 + [1] * 2 + [1] * 30)
    assert compare_paired(values, baseline).p == pytest.approx(2 * stats.binom.cdf(2, 11, 0.5))
    assert compare_paired(values, values).p == 1


def test_estimate_mean_uses_normal_interval_for_large_sample():
    values = np.random.default_rng(0).random(20_000)
    assert estimate_mean(values)[1:] == pytest.approx(
        stats.norm.interval(0.95, values.mean(), stats.sem(values)), abs=1e-6
    )


@pytest.mark.parametrize("column", ["industry", "process", "case size"])
def test_segment_means_average_to_overall_mean(column, consultancy):
    result = run_experiment(consultancy, bz.LeaveOneOut())
    segments = result.by_segment(column)
    assert len(segments) > 2
    assert np.average(segments["it"], weights=segments.cases) == pytest.approx(result.summary["map"].mean())


def test_run_skips_recommender_with_missing_data():
    experiment = bz.Experiment(make_cases_from_items(c1="a b", c2="a b"), bz.LeaveOneOut([0]))
    result = experiment.run({"blend": bz.CategoryBlend(), "popular": bz.Popular()})
    assert result.summary.trials.tolist() == [0, 2]
    assert "needs categories" in result.notes[0]
    with pytest.raises(bz.InputError, match="needs categories"):
        experiment.run({"blend": bz.CategoryBlend()})
    with pytest.raises(bz.InputError, match="needs dates"):
        bz.Experiment(experiment.cases, bz.TimeSplit())


def test_large_case_base_is_refitted_in_grouped_folds(wholesale):
    training_ids = []

    @bz.Custom
    def record_training_ids(cases):
        training_ids.append(set(cases.case_ids))
        return lambda company, items: (
            {} if company["case_id"] not in cases.case_ids else pytest.fail("The test case is in the training data.")
        )

    assert "5 grouped folds" in run_experiment(wholesale, bz.LeaveOneOut([0]), record_training_ids).notes[0]
    assert [len(each) for each in training_ids] == [120] * 5
    cases = bz.sample()
    assert (cases.cases.assign(fold=cases.assign_folds(5)).groupby("customer").fold.nunique() == 1).all()


def test_accepted_clusters_add_optimistic_bias_note(consultancy):
    assert (
        "optimistic"
        in run_experiment(consultancy, None, bz.Hybrid(second=bz.RandomWalk(accepted=[["Budget", "Actual"]]))).notes[0]
    )


def test_paper_tables_have_expected_shapes(wholesale):
    tables = bz.paper_tables(wholesale)
    shapes = {"single methods": (8, 10), "hybrid": (8, 9), "taxonomy": (2, 4), "clusters": (2, 8)}
    assert {name: table.shape for name, table in tables.items()} == shapes | {
        "confidence hybrid": (2, 4),
        "category blend": (4, 6),
    }
    assert "no attribute is a taxonomy" in tables["taxonomy"].attrs["notes"][0]
    direct = run_experiment(wholesale, bz.LeaveOneOut([5], count_query_items=True), bz.Hybrid(beta=0.5)).summary["map"][
        0
    ]
    assert tables["hybrid"].loc[5, "hybrid β = 0.5"] == pytest.approx(direct)
