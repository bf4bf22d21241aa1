"""Compare algebraic leave-one-out with a refit without the case and its group, on random case bases."""

import numpy as np
import pytest
import pytrec_eval

import bizrec_widgets as bz
from bizrec_widgets.evaluation import batches
from bizrec_widgets.recommenders.walk import solver
from tests import oracles
from tests.synthetic import make_random_dataset, make_random_weights


def make_recommenders_and_oracles(seed):
    """Return (recommender, oracle) by name. An oracle takes (dataset, query, shown items, excluded items)."""
    weights, neighbour_count, restart, beta = (
        make_random_weights(seed),
        1 + seed % 4,
        (0.15, 0.3, 0.8)[seed % 3],
        (0.3, 0, 1)[seed % 3],
    )
    case_based, walk = bz.CaseBased(weights, neighbour_count), bz.RandomWalk(restart)

    def score_hybrid(*arguments):
        parts = (
            oracles.score_case_based(*arguments[:3], weights, neighbour_count),
            oracles.score_walk(*arguments[:3], restart),
        )
        return oracles.score_hybrid(*arguments, *parts, beta)

    def score_popular_hybrid(*arguments):
        return oracles.score_hybrid(
            *arguments, oracles.score_popular(*arguments[:3]), oracles.score_walk(*arguments[:3], restart), beta
        )

    return {
        "popular": (bz.Popular(), lambda *arguments: oracles.score_popular(*arguments[:3])),
        "case_based": (
            case_based,
            lambda *arguments: oracles.score_case_based(*arguments[:3], weights, neighbour_count),
        ),
        "walk": (walk, lambda *arguments: oracles.score_walk(*arguments[:3], restart)),
        "hybrid": (bz.Hybrid(case_based, walk, beta), score_hybrid),
        "other_hybrid": (bz.Hybrid(bz.Popular(), walk, beta), score_popular_hybrid),
        "sharp_votes": (
            bz.CaseBased(weights, 30, sharpness=3),
            lambda *arguments: oracles.sum_votes(
                arguments[0], oracles.select_neighbours(oracles.compute_similarities(*arguments[:3], weights), 30), 3
            ),
        ),
        "knowledge": (
            bz.RandomWalk(
                restart, diagrams=True, taxonomy=("tree", "leaves")[seed % 2], clusters="expert", goal_words=True
            ),
            lambda *arguments: oracles.score_walk_with_knowledge(*arguments[:3], restart, leaves=seed % 2),
        ),
        "local_walk": (
            bz.LocalWalk(case_based, restart),
            lambda *arguments: oracles.score_local_walk(*arguments[:3], weights, neighbour_count, restart),
        ),
        "blend": (
            bz.CategoryBlend(case_based, 0.31, 0.17, 0.52),
            lambda *arguments: oracles.score_category_blend(
                *arguments, oracles.score_case_based(*arguments[:3], weights, neighbour_count)
            ),
        ),
        "user_knn": (
            bz.UserKNN(neighbour_count),
            lambda *arguments: oracles.score_user_knn(*arguments[:3], neighbour_count),
        ),
        "item_knn": (
            bz.ItemKNN(neighbour_count),
            lambda *arguments: oracles.score_item_knn(*arguments[:3], neighbour_count),
        ),
    }


def compute_trec_average_precision(relevant_items, ranking):
    run = {item: float(-rank) for rank, item in enumerate(ranking)}
    measured = pytrec_eval.RelevanceEvaluator({"q": dict.fromkeys(relevant_items, 1)}, {"map"}).evaluate({"q": run})
    return measured["q"]["map"] if ranking else 0


def assert_matches_oracle(seed, recommender, oracle):
    dataset, counts_query_items = make_random_dataset(seed), seed % 4 == 3
    cases = dataset.load()
    model = recommender.fit(cases)
    protocol = bz.LeaveOneOut([0, 1, 3], seed, count_query_items=counts_query_items)
    trials = bz.Experiment(cases, protocol).run({"tested": recommender}).trials
    assert set(trials.case_id) == {key for key, case in dataset.cases.items() if case["items"]}
    for trial in trials.itertuples():
        case, group, shown = dataset.cases[trial.case_id], dataset.get_group_case_ids(trial.case_id), trial.query_items
        training, excluded = dataset.without_cases(group), () if counts_query_items else shown
        scores = oracle(training, case, shown, excluded)
        expected = oracles.rank_items(training, case, scores, excluded)
        advice = model.recommend(
            case | {"items": None}, shown, None, without=group, listing="all" if counts_query_items else "new"
        )
        assert list(advice.item) == expected
        np.testing.assert_allclose(advice.score, [scores[item] for item in expected], atol=1e-8)
        if shown or not isinstance(recommender, bz.UserKNN | bz.ItemKNN):
            assert trial.ap == pytest.approx(
                compute_trec_average_precision(case["items"] - set(excluded), expected), abs=1e-12
            )
        else:
            assert np.isnan(trial.ap)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", make_recommenders_and_oracles(0))
def test_leave_one_out_equals_the_refitted_oracle(name, seed):
    assert_matches_oracle(seed, *make_recommenders_and_oracles(seed)[name])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["walk", "knowledge"])
def test_iterative_walk_solver_equals_the_oracle(name, seed, monkeypatch):
    monkeypatch.setattr(solver, "_should_invert", lambda partition, graph: False)
    assert_matches_oracle(seed, *make_recommenders_and_oracles(seed)[name])


@pytest.mark.parametrize("seed", range(3))
def test_results_are_invariant_to_batch_size_threads_and_cache_size(seed, monkeypatch):
    cases = make_random_dataset(seed, max_case_count=60).load()
    recommenders = {name: recommender for name, (recommender, _) in make_recommenders_and_oracles(seed).items()}
    expected = bz.Experiment(cases, threads=1).run(recommenders)
    monkeypatch.setattr(batches, "_MAX_BATCH_CELL_COUNT", 300)
    monkeypatch.setattr(batches, "_MIN_PROFILE_COUNT", 2)
    monkeypatch.setattr(batches, "_MAX_SIMILARITY_COUNT", 300)
    actual = bz.Experiment(cases, threads=3, cache_mb=0).run(recommenders)
    np.testing.assert_allclose(actual.trials.ap, expected.trials.ap, atol=1e-12)


def test_reused_experiment_equals_a_new_one_after_settings_change():
    cases = make_random_dataset(5, max_case_count=40).load()
    experiment = bz.Experiment(cases)
    for seed in range(6):
        recommenders = {name: recommender for name, (recommender, _) in make_recommenders_and_oracles(seed).items()}
        np.testing.assert_array_equal(
            experiment.run(recommenders).trials.ap, bz.Experiment(cases).run(recommenders).trials.ap
        )
