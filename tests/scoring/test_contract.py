"""The contract of every built-in recommender and option."""

import copy
import json
import pickle
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.model.contract import check_recommender
from bizrec_widgets.model.registry import RECOMMENDERS, from_json_data, to_json_data, to_python_code
from tests.recommenders.test_exactness import compute_trec_average_precision
from tests.synthetic import SCHEMA, make_dated_two_cluster_cases, make_random_dataset, permute_identifiers


@bz.Custom
def same_country_recommender(cases):
    chosen = cases.selections.merge(cases.cases)
    return lambda company, items: Counter(chosen.item[chosen.country == company["country"]])


WALK_OPTIONS = [
    {"diagrams": True},
    {"taxonomy": "tree"},
    {"taxonomy": "leaves"},
    {"goal_words": True},
    {"accepted": [["i00", "i03"]]},
    *(
        {"clusters": source, "rerank": use}
        for source in ("statistical", "linguistic", "expert")
        for use in (False, True)
    ),
]
SELECTORS = [bz.Frontier(), bz.PMedian(2), bz.BoundedGreedy(), bz.TopCases()]
CUSTOM_MEASURES = {"country": bz.SimilarityTable({("ch", "de"): 0.8}), "assets": bz.SimilarityCurve()}
DEFAULT_RECOMMENDERS = [kind() for kind in RECOMMENDERS.values()]
BUILT_IN_RECOMMENDERS = [
    *DEFAULT_RECOMMENDERS,
    *(bz.RandomWalk(**switch) for switch in WALK_OPTIONS),
    bz.Hybrid(bz.BPR(), bz.Hybrid()),
    bz.CategoryBlend(bz.Hybrid()),
    bz.CaseBased(measures=CUSTOM_MEASURES),
    *(bz.CaseBased(neighbours=4, selector=selector) for selector in SELECTORS),
]
parametrize_recommenders = pytest.mark.parametrize(
    "recommender", [*BUILT_IN_RECOMMENDERS, same_country_recommender], ids=to_python_code
)
COMPANY = {"industry": "bread", "country": "ch", "goal": "net sales"}


@pytest.fixture(scope="module")
def dataset():
    return make_random_dataset(17, max_case_count=18, dense=True)


@pytest.fixture(scope="module")
def cases(dataset):
    return dataset.load()


def get_held_out_ranking(cases, recommender, case_id):
    return bz.Experiment(cases, bz.LeaveOneOut([0])).rankings(recommender, None, case_id).drop(columns="hit")


def get_scores_by_item(recommendations):
    return dict(zip(recommendations.item, recommendations.score, strict=True))


@parametrize_recommenders
@pytest.mark.slow
def test_recommender_passes_contract_checks(recommender, cases):
    assert "It learns nothing from a held-out case." in check_recommender(recommender, cases)


@parametrize_recommenders
def test_leave_one_out_ignores_items_of_held_out_group(recommender, dataset, cases):
    case_id = max(
        dataset.cases, key=lambda key: (dataset.cases[key]["process"] is None, len(dataset.get_group_case_ids(key)))
    )
    rewritten = copy.deepcopy(dataset)
    for member in dataset.get_group_case_ids(case_id):
        rewritten.cases[member]["items"] = set(random.Random(member).sample(list(dataset.names), 5))
    listed = get_held_out_ranking(cases, recommender, case_id)
    assert len(listed) or isinstance(recommender, bz.UserKNN | bz.ItemKNN)
    tolerance = 1e-4 if recommender.name == "auto" else 1e-8
    pd.testing.assert_frame_equal(listed, get_held_out_ranking(rewritten.load(), recommender, case_id), atol=tolerance)


@pytest.mark.parametrize(
    "recommender",
    [method for method in (*BUILT_IN_RECOMMENDERS, same_country_recommender) if method.name != "auto"],
    ids=to_python_code,
)
def test_experiment_matches_refit(recommender, dataset, cases):
    result = bz.Experiment(cases, bz.LeaveOneOut([2])).run({"tested": recommender})
    for trial in result.trials.dropna().head(3).itertuples():
        case = dataset.cases[trial.case_id]
        model = recommender.fit(cases.without(dataset.get_group_case_ids(trial.case_id)))
        recommendations = model.recommend(case | {"items": trial.query_items}, n=None)
        assert trial.ap == pytest.approx(
            compute_trec_average_precision(case["items"] - set(trial.query_items), list(recommendations.item))
        )
    assert recommender.subtracts or "refitted" in result.notes[-1]


@parametrize_recommenders
def test_scores_are_invariant_to_case_ids_and_order(recommender, dataset, cases):
    tables = {
        name: table.sample(frac=1, random_state=1) for name, table in permute_identifiers(dataset).to_tables().items()
    }
    original = recommender.fit(cases)
    other = recommender.fit(bz.load(tables, SCHEMA))
    # A query of one category ties a third of the cases.
    for company, items in [(COMPANY, ["i01"]), ({"country": "ch"}, []), ({}, ["i03"])]:
        expected = get_scores_by_item(original.recommend(company, items, None))
        tolerance = 1e-4 if recommender.name == "auto" else 1e-8
        assert get_scores_by_item(other.recommend(company, items, None)) == pytest.approx(expected, abs=tolerance)


@parametrize_recommenders
def test_recommend_returns_sorted_unique_items_and_notes_unknown_values(recommender, cases):
    model = recommender.fit(cases)
    full_ranking = model.recommend(COMPANY, ["i01", "i02", "unheard of"], None)
    assert len(full_ranking) > 3
    assert full_ranking.item.is_unique
    assert (np.diff(full_ranking.score) < 1e-8).all()
    assert any("'unheard of'" in note for note in full_ranking.attrs["notes"])
    assert list(model.recommend(COMPANY, ["i01", "i02", "unheard of"], 3).item) == list(full_ranking.item[:3])
    unknown_partition = model.recommend({"process": "nowhere"}, ["i01"])
    assert unknown_partition.empty
    assert "'nowhere'" in unknown_partition.attrs["notes"][0]


@pytest.mark.parametrize(
    "recommender", [*DEFAULT_RECOMMENDERS, bz.RandomWalk(clusters="expert", rerank=True)], ids=to_python_code
)
def test_recommend_excludes_items_ineligible_by_rules(recommender, dataset, cases):
    top_item = recommender.fit(cases).recommend(COMPANY, ["i01"]).item[0]
    for allowed, listed in [("services", False), ("banks; goods", True), ("", True)]:
        rules = pd.DataFrame({"item": [top_item], "attribute": "industry", "allowed": allowed})
        recommendations = recommender.fit(bz.load(dataset.to_tables() | {"rules": rules}, SCHEMA)).recommend(
            COMPANY, ["i01"], None
        )
        assert (top_item in set(recommendations.item)) == listed


@bz.Custom
def reversed_popularity(cases):
    counts = cases.selections.item.value_counts()
    return lambda company, items: -counts


@pytest.fixture(scope="module", params=[bz.HoldOutItem(), bz.TimeSplit(30)], ids=repr)
def cluster_experiment(request):
    return bz.Experiment(make_dated_two_cluster_cases(), request.param, ["hit@5"])


def is_better_than_random(experiment, recommender):
    """With about 55 candidates, a random top 5 has a hit rate of about 0.1."""
    return experiment.run({"tested": recommender}).summary["hit@5"].iloc[0] > 0.2


@pytest.mark.parametrize("recommender", DEFAULT_RECOMMENDERS, ids=to_python_code)
def test_recommender_beats_random_under_item_holdout_and_time_split(recommender, cluster_experiment):
    assert is_better_than_random(cluster_experiment, recommender)


def test_reversed_popularity_does_not_beat_random(cluster_experiment):
    assert not is_better_than_random(cluster_experiment, reversed_popularity)


@pytest.mark.parametrize("recommender", BUILT_IN_RECOMMENDERS, ids=to_python_code)
def test_recommender_and_model_serialisation_round_trips(recommender, cases):
    assert (
        eval(to_python_code(recommender))
        == from_json_data(json.loads(json.dumps(to_json_data(recommender))))
        == recommender
    )
    assert hash(pickle.loads(pickle.dumps(recommender))) == hash(recommender)
    model = recommender.fit(cases)
    recommendations = model.recommend(COMPANY, ["i01"])
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(model)).recommend(COMPANY, ["i01"]), recommendations)
