import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets.recommenders.auto.holdings.evidence import gather_evidence
from bizrec_widgets.recommenders.auto.training_queries import build_training_queries
from bizrec_widgets.scoring.partition import Partition
from tests.recommenders.auto.synthetic_cases import make_six_cluster_cases
from tests.synthetic import make_cases_from_items, make_random_dataset, make_two_cluster_cases


def test_auto_outperforms_hybrid_and_is_calibrated():
    experiment = bz.Experiment(make_two_cluster_cases(400), bz.HoldOutCases([0, 2]))
    means = experiment.run({"auto": bz.Auto(), "hybrid": bz.Hybrid()}).by_verbosity().mean(axis=1)
    assert means["auto"] > means["hybrid"] + 0.03
    bands = bz.reliability(experiment, bz.Auto())
    assert np.average((bands.predicted - bands.observed).abs(), weights=bands["items"]) < 0.04


def test_auto_matches_item_names_in_goal_text():
    """Each word occurs in one goal only, so the item's name is the only link."""
    rng = random.Random(0)
    words = ["".join(rng.sample("bcdfghklmnprst", 5)) for _ in range(60)]
    rows = [(number, f"more {word}", f"{word} rate;{rng.choice(words)} rate") for number, word in enumerate(words)]
    rows += [(100 + number, "", f"{word} rate") for number, word in enumerate([*words, "zzzzz"])]
    frame = pd.DataFrame(rows, columns=["case_id", "goal", "items"])
    cases = bz.load(frame, {"attributes": {"goal": {"kind": "text"}}})
    assert bz.Auto().fit(cases).recommend({"goal": "more zzzzz"}).item[0] == "zzzzz rate"


def test_auto_recommends_from_one_or_three_cases():
    assert list(bz.Auto().fit(make_cases_from_items(c1="a b")).recommend(items=["a"]).item) == ["b"]
    assert bz.Auto().fit(make_cases_from_items(c1="a b", c2="a b", c3="c d")).recommend(items=["a"]).item[0] == "b"


def test_auto_probability_increases_with_the_supporting_case_count():
    probabilities = []
    for case_count in (1, 2, 3, 10, 60):
        cases = make_cases_from_items(**{f"c{number}": "a b" for number in range(case_count)})
        probabilities.append(bz.Auto().fit(cases).recommend(items=["a"]).score[0])
        assert probabilities[-1] <= (case_count + 1) / (case_count + 2)
    assert probabilities == sorted(probabilities)
    assert probabilities[-1] > 0.9


@pytest.mark.parametrize("case_count", [1, 2, 3])
def test_auto_top_probabilities_are_calibrated_on_tiny_case_bases(case_count):
    all_cases = make_two_cluster_cases(120)
    predicted = []
    observed = []
    for first in range(0, 12 * case_count, case_count):
        cases = all_cases.without(all_cases.case_ids.delete(range(first, first + case_count)))
        advice = bz.Auto().fit(cases).recommend({"camp": "a"}, n=3)
        is_in_cluster = (all_cases.cases["camp"] == "a").to_numpy()
        shares = all_cases.matrix[is_in_cluster].toarray().mean(axis=0)
        predicted += list(advice.score)
        observed += list(shares[all_cases.item_ids.get_indexer(advice.item)])
    assert max(predicted) < 0.8
    assert np.mean(predicted) == pytest.approx(np.mean(observed), abs=0.2)


def test_auto_score_parts_respond_to_their_own_evidence():
    cases = make_two_cluster_cases(120)
    model = bz.Auto().fit(cases)
    in_a, in_b, after_a0 = (
        model.recommend({"camp": cluster}, items, n=None).set_index("item")
        for cluster, items in [("a", []), ("b", []), ("a", ["a0"])]
    )
    shares = pd.Series(cases.matrix.toarray().mean(axis=0), cases.item_ids)
    np.testing.assert_allclose(in_a.popularity, shares[in_a.index], rtol=0.02)
    for part in ("attributes", "similar_cases"):
        assert in_a[part]["a1"] > 0.03 > -0.03 > in_a[part]["b1"]
        assert in_b[part]["b1"] > 0.03 > -0.03 > in_b[part]["a1"]
    assert not in_a.named_items.any()
    assert after_a0.named_items.any()
    # The residual is small, so the named parts explain the score.
    assert in_a.fine_tuning.abs().mean() < 0.2 * in_a.score.mean()


def test_evidence_with_an_absent_group_equals_a_refit():
    cases = make_random_dataset(17, max_case_count=18, dense=True).load()
    group = cases.members[[np.bincount(cases.groups).argmax()]]
    case_indices = group.indices[:1]
    shown, rejected = (cases.matrix[case_indices] * mask for mask in np.arange(len(cases.items)) % 3 == [[0], [1]])
    tables = []
    for training, absent in [(cases, group), (cases.without(cases.case_ids[group.indices]), None)]:
        queries = build_training_queries(cases, case_indices, Partition(training), _drop_explicit_zeros(shown), Cache())
        queries = replace(
            queries, rejected=_drop_explicit_zeros(rejected), absent=queries.absent if absent is None else absent
        )
        evidence = gather_evidence(queries, [{}])
        names = [*evidence.features.item_features, *evidence.features.query_features]
        is_valid = evidence.shortlist.is_valid[0]
        items = queries.partition.items[evidence.shortlist.columns[0, is_valid]]
        tables.append(pd.DataFrame(evidence.features.stack(names)[0, is_valid], items, names))
    assert len(tables[0]) > 3
    pd.testing.assert_frame_equal(*tables, atol=1e-6)


def _drop_explicit_zeros(matrix):
    matrix = matrix.tocsr()
    matrix.eliminate_zeros()
    return matrix


@pytest.mark.slow
def test_auto_scores_are_invariant_to_case_ids():
    names = [f"firm {number * 37 % 70}" for number in range(70)]
    first, second = make_six_cluster_cases(70), make_six_cluster_cases(70, case_ids=names)
    for query in ({}, {"size": "small", "items": ["i10"]}):
        one, other = (bz.Auto().fit(cases).recommend(query, n=None) for cases in (first, second))
        pd.testing.assert_frame_equal(one, other, atol=1e-9, rtol=0)
    one, other = (
        bz.Experiment(cases, bz.LeaveOneOut([0])).rankings(bz.Auto(), 10, case_id)
        for cases, case_id in [(first, "c5"), (second, names[5])]
    )
    np.testing.assert_allclose(one.score, other.score, atol=1e-9, rtol=0)


@pytest.mark.slow
def test_auto_lowers_items_correlated_with_rejected_items():
    cases = make_six_cluster_cases(300)
    model = bz.Auto().fit(cases)
    rejected_items = ["i00", "i01", "i02"]
    excluded_scores = model.recommend(n=None, exclude=rejected_items).set_index("item").score
    rejected_scores = model.recommend(n=None, rejected=rejected_items).set_index("item").score
    assert rejected_scores["i03"] < excluded_scores["i03"] / 2
    assert rejected_scores["i13"] > excluded_scores["i13"]
    start = bz.HoldOutCases([0])
    map_with_rejections, map_without_rejections = (
        bz.Experiment(cases, bz.FeedbackRounds(start, rounds=6, per_round=2, hears_no=uses_rejections), ["map@12"])
        .run({"auto": bz.Auto()})
        .summary["map@12"]
        .iloc[0]
        for uses_rejections in (True, False)
    )
    assert map_with_rejections > 1.1 * map_without_rejections


def test_auto_finds_one_informative_attribute_among_two_hundred():
    rng = np.random.default_rng(0)
    columns = {f"number{n}": rng.choice([1, 16], 120) for n in range(100)}
    columns |= {f"label{n}": rng.choice(list("ab"), 120) for n in range(100)}
    schema = {"attributes": {name: {"kind": "number" if "number" in name else "category"} for name in columns}}
    items = [[f"{label}{n}" for n in range(5) if rng.random() < 0.9] for label in columns["label50"]]
    cases = bz.load(pd.DataFrame({"case_id": range(120), **columns, "items": items}), schema)
    company = {name: values[0] for name, values in columns.items()}
    advice = bz.Auto().fit(cases.without(["0"])).recommend(company, n=None)
    assert advice.score.between(0, 1).all()
    assert {item[0] for item in advice.item[:5]} == {company["label50"]}


@pytest.mark.parametrize("groups", [["chain"] * 96 + list(range(24)), ["north", "south"] * 60], ids=["one", "two"])
def test_auto_trains_when_most_cases_are_in_large_groups(groups):
    tables = make_two_cluster_cases(120).tables()
    tables["cases"] = tables["cases"].assign(owner=[str(group) for group in groups])
    kinds = {"camp": {"kind": "category"}, "noise": {"kind": "category"}}
    model = bz.Auto().fit(bz.load(tables, {"group": "owner", "attributes": kinds}))
    assert {item[0] for item in model.recommend({"camp": "b"}, n=4).item} == {"b"}
    weights = bz.Auto().get_fitted_state(model.cases, model.cache).holdings.feature_weights
    assert weights["similarity of camp ^ 1"] > weights["similarity of noise ^ 1"] + 0.5
