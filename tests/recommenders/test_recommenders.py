"""Small examples with evident results, and the methods that `test_exactness` does not cover."""

import random

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import bizrec_widgets as bz
from bizrec_widgets.recommenders.walk.clusters import (
    compute_log_likelihood_ratio,
    find_linguistic_clusters,
    find_statistical_clusters,
)
from tests import oracles
from tests.synthetic import make_cases_from_items


def recommend_items(recommender, cases, *items, **options):
    return list(recommender.fit(cases).recommend(items=items, **options).item)


def test_user_knn_splits_votes_among_tied_neighbours():
    advice = bz.UserKNN(2).fit(make_cases_from_items(c1="a x", c2="a y", c3="a z")).recommend(items=["a"])
    assert dict(zip(advice.item, advice.score, strict=True)) == pytest.approx(dict.fromkeys("xyz", 0.5**0.5 * 2 / 3))


def test_ranking_breaks_ties_by_popularity_then_id():
    assert recommend_items(bz.UserKNN(1), make_cases_from_items(c1="q b a z", c2="z"), "q") == ["z", "a", "b"]


def test_random_walk_omits_unreachable_items():
    assert recommend_items(bz.RandomWalk(), make_cases_from_items(c1="a b", c2="b c", c3="x y"), "a") == ["b", "c"]


def test_recommend_returns_fewer_than_n_items_if_candidates_run_out():
    assert recommend_items(bz.Hybrid(), make_cases_from_items(c1="a b", c2="a c"), "a", n=5) == ["b", "c"]


def test_recommend_suggests_spellings_for_unknown_values(consultancy):
    advice = bz.Hybrid().fit(consultancy).recommend({"industry": "Enrgy", "process": "sales"}, ["Revenu"])
    assert len(advice) == 10
    assert advice.attrs["notes"][:2] == [
        "No case has the industry 'Enrgy'. Did you mean 'Energy'?",
        "No case has the item 'Revenu'. Did you mean 'Revenue'?",
    ]


def test_hybrid_order_is_unaffected_by_a_constant_part():
    cases = make_cases_from_items(c1="a b", c2="b c", c3="c d", c4="d e", c5="e f", c6="f a")
    assert recommend_items(bz.Hybrid(bz.Popular(), bz.RandomWalk()), cases, "a") == recommend_items(
        bz.RandomWalk(), cases, "a"
    )


@pytest.mark.parametrize(
    ("make_recommender", "message"),
    [
        (lambda: bz.CaseBased({"industy": 1}), "Did you mean 'industry'"),
        (lambda: bz.CaseBased({"industry": 0}), "all weights are zero"),
        (lambda: bz.CaseBased({"industry": -1}), "0 or more"),
        (lambda: bz.CaseBased(neighbours=2.5), "whole number"),
        (lambda: bz.Hybrid(beta=1.1), "from 0 to 1"),
        (lambda: bz.Hybrid(beta=float("nan")), "from 0 to 1"),
        (lambda: bz.Hybrid(bz.Popular), "must be a recommender"),
        (lambda: bz.RandomWalk(restart=0), "restart must be"),
        (lambda: bz.RandomWalk(taxonomy="bush"), "'tree', 'leaves'"),
        (lambda: bz.RandomWalk(clusters="expert"), "no expert clusters"),
        (lambda: bz.RandomWalk(accepted=[["Revenue", "Revenu"]]), "no item"),
        (lambda: bz.CategoryBlend(bz.Popular(), 0, 0, 0), "all three weights"),
    ],
)
def test_invalid_settings_raise_input_error(make_recommender, message, consultancy):
    with pytest.raises(bz.InputError, match=message):
        make_recommender().fit(consultancy)


def test_recommend_accepts_a_customer_id(wholesale):
    model, owned_items = bz.Popular().fit(wholesale), set(wholesale.items_of("s001"))
    assert set(model.recommend(customer="s001", listing="own", n=None).item) == owned_items
    first, second = model.recommend(customer="s001", n=2).item
    assert first not in owned_items
    assert model.recommend(customer="s001", exclude=[first]).item[0] == second


@pytest.mark.parametrize("seed", range(6))
def test_confidence_hybrid_equals_the_oracle(seed):
    rng = random.Random(seed)
    categories = {f"i{number:02}": rng.choice("ABC") for number in range(15)}
    holdings = {f"c{number:02}": set(rng.sample(list(categories)[:13], rng.randint(0, 7))) for number in range(20)}
    profiles = {key: {rng.choice("xyz"), rng.choice("uv")} for key in holdings}
    frame = pd.DataFrame([(key, *sorted(profiles[key]), items) for key, items in holdings.items()])
    cases = bz.load(
        {
            "cases": frame.set_axis(["case_id", "size", "land", "items"], axis=1),
            "items": pd.DataFrame(categories.items(), columns=["item", "category"]),
        }
    )
    shown = set(rng.sample(list(categories), seed))
    advice = bz.ConfidenceHybrid(4).fit(cases).recommend({"size": "u", "land": "x"}, shown, None)
    items = {item: {category} for item, category in categories.items()}
    expected = oracles.score_confidence_hybrid(holdings, profiles, items, shown, {"u", "x"}, 4)
    assert dict(zip(advice.item, advice.score, strict=True)) == pytest.approx(expected)


def test_confidence_hybrid_recommends_a_new_item():
    cases = pd.DataFrame({"case_id": ["c1", "c2"], "items": ["tea", "soap"]})
    items = pd.DataFrame({"item": ["tea", "new coffee", "soap"], "category": ["drinks", "drinks", "home"]})
    assert recommend_items(bz.ConfidenceHybrid(), bz.load({"cases": cases, "items": items}), "tea") == ["new coffee"]


def test_bpr_fold_in_finds_the_cluster_and_is_seeded():
    rng = random.Random(0)
    cases = make_cases_from_items(
        **{f"c{n}": " ".join(rng.sample([f"{'ab'[n % 2]}{i}" for i in range(8)], 5)) for n in range(120)}
    )
    assert {item[0] for item in recommend_items(bz.BPR(), cases, "a0", "a1", n=6)} == {"a"}
    first, again, other = (bz.BPR(seed=seed).fit(cases).recommend(items=["b0"]).score for seed in (0, 0, 1))
    assert first.equals(again)
    assert not first.equals(other)


def test_reranking_promotes_cluster_members_non_transitively():
    cases = make_cases_from_items(c1="q a b c d e", c2="q a b c d", c3="q a b c", c4="q a b", c5="q a")
    assert recommend_items(bz.RandomWalk(), cases, "q") == [*"abcde"]
    assert recommend_items(bz.RandomWalk(accepted=[["a", "d"], ["d", "e"]], rerank=True), cases, "q") == [*"adbce"]
    assert recommend_items(bz.RandomWalk(accepted=[["q", "e", "c"]], rerank=True), cases, "q") == [*"ceabd"]


def test_log_likelihood_ratio_matches_scipy_g_test():
    expected = chi2_contingency([[5, 3], [2, 40]], correction=False, lambda_="log-likelihood").statistic
    assert compute_log_likelihood_ratio(np.array(5), np.array(8), np.array(7), 50) == pytest.approx(expected)


def test_statistical_clusters_group_cooccurring_items():
    cases = make_cases_from_items(
        **{f"c{n}": ("budget actual all", "x y z all", f"once{n} only{n} all")[n % 3] for n in range(18)}
    )
    assert set(find_statistical_clusters(cases).values()) == {("actual", "budget"), ("x", "y", "z")}


def test_linguistic_clusters_split_compounds_and_skip_stop_words():
    names = ["Kosten", "Personalkosten", "Umsatz der Region", "Umsatzrendite", "Anzahl der Kunden"]
    clusters = find_linguistic_clusters(bz.load(pd.DataFrame({"case_id": ["c"], "items": [names]})))
    assert clusters == {"kosten": ("Kosten", "Personalkosten"), "umsatz": ("Umsatz der Region", "Umsatzrendite")}


def test_custom_reads_changed_variables_and_rejects_unknown_items():
    cases, scores = make_cases_from_items(c1="a b", c2="a b", c3="a"), {"a": 2, "b": 1}
    custom, experiment = bz.Custom(lambda _: lambda company, items: scores), bz.Experiment(cases, bz.LeaveOneOut([0]))
    assert experiment.run({"mine": custom}).by_case("mine")["c3"] == 1
    scores["b"] = 3
    assert experiment.run({"mine": custom}).by_case("mine")["c3"] == 0.5
    scores["typo"] = 1
    with pytest.raises(bz.InputError, match="'typo'"):
        experiment.run({"mine": custom})
