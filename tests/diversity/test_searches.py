"""Compare the search kernels with plain NumPy, on wide, tied and partly unavailable input."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.diversity.candidates import UNAVAILABLE, Candidates
from bizrec_widgets.diversity.median import run_swap_search

SELECTORS = [bz.TopCases(), bz.RandomCases(), bz.Greedy(), bz.BoundedGreedy(), bz.Frontier(), bz.PMedian(1)]


def make_tied_candidates(seed):
    """Return quantised similarities with many ties. The last query has at most two available columns."""
    rng = np.random.default_rng(seed)
    width, steps = rng.choice([6, 40, 300]), rng.choice([2, 4, 1024])
    pairwise_similarities = np.triu(rng.integers(steps + 1, size=(width, width)) / steps, 1)
    query_similarities = rng.integers(steps + 1, size=(4, width)) / steps
    query_similarities[rng.random(query_similarities.shape) < 0.2] = UNAVAILABLE
    query_similarities[-1, 2:] = UNAVAILABLE
    return Candidates(query_similarities, pairwise_similarities + pairwise_similarities.T + np.eye(width))


def iter_swapped_lists(selection, allowed):
    return (
        [*selection[:slot], new, *selection[slot + 1 :]]
        for slot in range(len(selection))
        for new in allowed - {*selection}
    )


@pytest.mark.parametrize("seed", range(12))
def test_find_nearest_equals_a_stable_sort(seed):
    candidates = make_tied_candidates(seed)
    for similarities, nearest in zip(candidates.query_similarities, candidates.find_nearest(5), strict=True):
        expected = np.argsort(-similarities, kind="stable")[:5]
        assert nearest.tolist() == np.where(similarities[expected] > UNAVAILABLE, expected, -1).tolist()


@pytest.mark.parametrize("seed", range(12))
def test_greedy_equals_its_definition(seed):
    candidates = make_tied_candidates(seed)
    for similarities, selected in zip(candidates.query_similarities, bz.Greedy().select(candidates, 5), strict=True):
        expected, remaining = [], list(np.flatnonzero(similarities > UNAVAILABLE))
        while remaining and len(expected) < 5:
            quality = similarities * (1 - candidates.pairwise_similarities[:, expected]).sum(axis=1).clip(1e-300)
            expected.append(max(remaining, key=lambda column: (round(quality[column], 9), similarities[column])))
            remaining.remove(expected[-1])
        assert sorted(selected[selected >= 0]) == sorted(expected)


@pytest.mark.parametrize("seed", range(12))
def test_frontier_selection_is_swap_optimal_with_ties(seed):
    candidates, balance = make_tied_candidates(seed), seed / 11
    for similarities, selected in zip(
        candidates.query_similarities, bz.Frontier(balance).select(candidates, 4), strict=True
    ):
        selection, allowed = selected[selected >= 0].tolist(), set(np.flatnonzero(similarities > UNAVAILABLE))
        assert len(set(selection) & allowed) == min(4, len(allowed))

        def compute_quality(columns, similarities=similarities):
            diversity = np.mean([1 - candidates.pairwise_similarities[pair] for pair in combinations(columns, 2)])
            return (1 - balance) * similarities[columns].mean() + balance * diversity

        assert all(
            compute_quality(other) <= compute_quality(selection) + 1e-4
            for other in iter_swapped_lists(selection, allowed)
        )


@pytest.mark.parametrize("seed", range(12))
def test_p_median_swap_search_is_swap_optimal(seed):
    rng = np.random.default_rng(seed)
    costs = rng.integers(rng.choice([2, 50]), size=(3, rng.integers(1, 30), rng.choice([5, 150]))) * 10.0 ** (seed - 6)
    allowed = rng.random((3, costs.shape[2])) < 0.8
    coverage = 1 + seed % 4
    for table, is_allowed, selected in zip(costs, allowed, run_swap_search(costs, allowed, 4, coverage), strict=True):
        selection, columns = selected[selected >= 0].tolist(), set(np.flatnonzero(is_allowed))
        assert len(set(selection) & columns) == min(4, len(columns))
        total_costs = [
            np.sort(table[:, variant], axis=1)[:, :coverage].sum()
            for variant in [selection, *iter_swapped_lists(selection, columns)]
        ]
        assert total_costs[0] <= min(total_costs) * (1 + 1e-9)


def test_exact_p_median_raises_input_error_on_timeout():
    with pytest.raises(bz.InputError, match="no optimum within"):
        bz.p_median(np.random.default_rng(0).random((120, 120)), 10, exact=True, time_limit=0.01)


@pytest.mark.parametrize(
    "solution",
    [
        SimpleNamespace(status=4, success=False, x=None, message="numerical trouble"),
        SimpleNamespace(status=0, success=True, x=np.ones(20), message="optimal"),
    ],
)
def test_exact_p_median_rejects_a_failed_or_invalid_solution(solution, monkeypatch):
    monkeypatch.setattr("scipy.optimize.milp", lambda *_, **__: solution)
    with pytest.raises(bz.InputError, match="gave no list of 2"):
        bz.p_median(np.eye(4), 2, exact=True)


def test_selector_metrics_are_invariant_to_case_ids():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.choice([*"abc"], 30) for name in "xyz"})
    frame["items"] = [list(rng.choice([*"klmnopq"], 3, replace=False)) for _ in range(30)]
    schema = {"attributes": {name: {"kind": "category"} for name in "xyz"}}

    def compute_metrics(names):
        cases = bz.load(frame.assign(case_id=names), schema)
        selectors = {str(selector): selector for selector in SELECTORS}
        recommenders = {name: bz.CaseBased(neighbours=3, selector=selector) for name, selector in selectors.items()}
        maps = bz.Experiment(cases, bz.LeaveOneOut([0])).run(recommenders).summary["map"]
        return bz.trade_off(cases, selectors, 3).assign(map=maps)

    pd.testing.assert_frame_equal(compute_metrics(np.arange(30)), compute_metrics(rng.permutation(30)))


def test_select_cases_rejects_a_query_with_items(consultancy):
    for items in (["Revenue"], "no such item"):
        with pytest.raises(bz.InputError, match="Leave 'items' out"):
            bz.select_cases(consultancy, {"industry": "Energy", "items": items}, bz.TopCases())
