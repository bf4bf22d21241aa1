from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.diversity.candidates import Candidates
from tests import oracles
from tests.synthetic import make_random_dataset, make_random_weights


def compute_objective(distances, columns, coverage):
    selected = distances[:, list(columns)]
    return np.sort(selected, axis=1)[:, :coverage].sum().round(9), selected.sum().round(9)


@pytest.mark.parametrize("seed", range(30))
def test_p_median_equals_brute_force_and_breaks_ties_by_total_distance(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 8), rng.integers(4, 10)
    distances = rng.integers(-1, 3, shape).astype(float) if seed % 2 else rng.random(shape)
    coverage = rng.integers(1, (size := rng.integers(1, 5)) + 1)
    best = min(compute_objective(distances, each, coverage) for each in combinations(range(shape[1]), size))
    for exact in (True, False):
        selected = bz.p_median(distances, size, coverage, exact)
        assert len(set(selected)) == size
        assert compute_objective(distances, selected, coverage) == best


def make_random_candidates(seed, count=9):
    rng = np.random.default_rng(seed)
    pairwise_similarities = (half := rng.random((count, count)) / 2) + half.T
    np.fill_diagonal(pairwise_similarities, 1)
    return Candidates(rng.random((1, count)), pairwise_similarities)


def compute_diversity(pairwise_similarities, selected):
    return np.mean([1 - pairwise_similarities[pair] for pair in combinations(selected, 2)])


@pytest.mark.parametrize("seed", range(10))
def test_greedy_follows_smyth_and_mcclave(seed):
    candidates = make_random_candidates(seed)
    query_similarities = candidates.query_similarities[0]
    for selector, pool in ((bz.Greedy(), range(9)), (bz.BoundedGreedy(), np.argsort(-query_similarities)[:6])):
        selected = [query_similarities.argmax()]
        for _ in range(2):
            selected.append(
                max(
                    set(pool) - set(selected),
                    key=lambda column: (
                        query_similarities[column] * np.mean(1 - candidates.pairwise_similarities[column, selected])
                    ),
                )
            )
        assert set(selector.select(candidates, 3)[0]) == set(selected)


@pytest.mark.parametrize("seed", range(10))
def test_frontier_selection_is_swap_optimal(seed):
    candidates, balance = make_random_candidates(seed), seed / 10

    def compute_quality(selected):
        return (1 - balance) * candidates.query_similarities[0, list(selected)].mean() + balance * compute_diversity(
            candidates.pairwise_similarities, selected
        )

    selected = set(bz.Frontier(balance).select(candidates, 4)[0])
    assert all(
        compute_quality(selected - {removed} | {added}) <= compute_quality(selected) + 1e-4
        for removed in selected
        for added in set(range(9)) - selected
    )


def test_random_cases_draws_reproducibly_from_the_nearest():
    candidates = make_random_candidates(0)
    draws = [frozenset(bz.RandomCases(seed).select(candidates, 2)[0]) for seed in (0, *range(20))]
    assert draws[0] == draws[1]
    assert set().union(*draws) == set(np.argsort(-candidates.query_similarities[0])[:4])


@pytest.mark.parametrize("seed", range(4))
def test_trade_off_equals_the_oracle(seed):
    dataset, weights = make_random_dataset(seed, 12, dense=True), make_random_weights(seed) | {"items": 0}
    pairwise_similarities = {
        key: oracles.compute_similarities(dataset, case | {"process": None}, (), weights)
        for key, case in dataset.cases.items()
    }
    cases = dataset.load()
    content_hashes = dict(zip(cases.case_ids, cases.hash_contents(0).tolist(), strict=True))
    similarities, diversities, gaps = [], [], []
    for key, case in dataset.cases.items():
        query_similarities = oracles.compute_similarities(
            dataset.without_cases(dataset.get_group_case_ids(key)), case, (), weights
        )
        selected = sorted(
            query_similarities, key=lambda other: (-round(query_similarities[other], 8), content_hashes[other])
        )[:3]
        similarities += [np.mean([query_similarities[other] for other in selected])] if selected else []
        diversities += (
            [
                np.mean(
                    [
                        1 - (pairwise_similarities[a][b] + pairwise_similarities[b][a]) / 2
                        for a, b in combinations(selected, 2)
                    ]
                )
            ]
            if selected[1:]
            else []
        )
        if selected[1:] and similarities[-1] > 0:
            gaps.append((similarities[-1] - diversities[-1]) / similarities[-1])
    row = bz.trade_off(cases, {"top": bz.TopCases()}, 3, weights).iloc[0]
    expected = np.mean(similarities), np.mean(diversities), np.std(similarities, ddof=1)
    assert (row.similarity, row.diversity, row.similarity_sd) == pytest.approx(expected)
    assert row.gap == pytest.approx(np.mean(gaps))


@pytest.mark.parametrize("exact", [False, True])
def test_p_median_covers_each_query_attribute(exact):
    rows = [("near1", *"aab"), ("near2", *"aab"), ("rare", *"bba"), ("far", *"bbb")]
    cases = bz.load(pd.DataFrame(rows, columns=["case_id", *"xyz"]))
    query = dict.fromkeys("xyz", "a")
    assert list(bz.select_cases(cases, query, bz.TopCases(), 2).case_id) == ["near1", "near2"]
    for kind in ("weighted", "frequency"):
        found = bz.select_cases(cases, query, bz.PMedian(1, exact, kind), 2)
        assert found[[*"xyz"]].to_numpy().tolist() == [[1, 1, 0], [0, 0, 1]]
    assert "rare" not in set(bz.select_cases(cases, query, bz.PMedian(1, exact, pool=2), 2).case_id)


def test_coverage_above_size_raises_and_size_above_case_count_is_capped():
    cases = bz.load(pd.DataFrame({"case_id": [*"abc"], "x": [*"ppq"]}))
    for invalid_call in (
        lambda: bz.trade_off(cases, {"": bz.PMedian(3)}, 2),
        lambda: bz.p_median(np.eye(4), 2, 3),
        lambda: bz.CaseBased(selector=bz.PMedian(3)),
    ):
        with pytest.raises(bz.InputError, match="coverage of 3 needs"):
            invalid_call()
    table = bz.trade_off(cases, {"top": bz.TopCases(), "median": bz.PMedian(4), "frontier": bz.Frontier()}, 9)
    assert table.similarity.tolist() == pytest.approx([1 / 3] * 3)
    assert "capped" in table.attrs["notes"][0]


def test_coverage_grid_includes_every_coverage_up_to_the_size():
    grid = bz.coverage_grid(bz.sample("travel"), [3, 5], [2, 3, 5])
    assert grid[["size", "coverage"]].to_numpy().tolist() == [[3, 2], [3, 3], [5, 2], [5, 3], [5, 5]]


def test_top_cases_selector_equals_no_selector(consultancy):
    plain, selected = (
        bz.CaseBased(selector=each).fit(consultancy).recommend({"industry": "Food"}, ["Revenue"])
        for each in (None, bz.TopCases())
    )
    pd.testing.assert_frame_equal(plain, selected)


def test_diversified_increases_item_diversity(consultancy):
    result = bz.Experiment(consultancy, bz.LeaveOneOut([2]), ["diversity"]).run(
        {str(each): bz.Diversified(balance=each) for each in (0, 0.8)}
    )
    assert result.summary["diversity@10"].diff().iloc[1] > 0.05
