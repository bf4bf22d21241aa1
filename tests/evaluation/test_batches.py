"""Batches give exact results within the memory budget on extreme data shapes."""

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.evaluation import batches
from bizrec_widgets.evaluation.metrics import sum_precisions
from bizrec_widgets.evaluation.protocols import standard

SCHEMA = {"group": "customer", "partition": "process", "attributes": {"sector": {"kind": "category"}}}


def make_cases(customers, processes):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"case_id": range(len(customers)), "customer": customers, "process": processes})
    frame["sector"] = rng.choice([*"abcd"], len(frame))
    frame["items"] = [[f"i{item}" for item in rng.geometric(0.05, 8)] for _ in customers]
    return bz.load(frame, SCHEMA)


def test_large_group_is_refitted_and_matches_subtraction(monkeypatch):
    cases = make_cases(["chain"] * 80 + [f"k{number}" for number in range(20)], ["p", "q"] * 50)
    methods = {"hybrid": bz.Hybrid(), "linear": bz.Linear(), "knn": bz.UserKNN()}
    built_batches = batches.build_batches(bz.LeaveOneOut([0, 3]).build_splits(cases), 2)
    assert sum(batch.queries.absent.nnz for batch in built_batches) == 20
    refitted = bz.Experiment(cases, bz.LeaveOneOut([0, 3])).run(methods)
    monkeypatch.setattr(batches, "_MIN_REFIT_GROUP_SIZE", 1000)
    subtracted = bz.Experiment(cases, bz.LeaveOneOut([0, 3])).run(methods)
    pd.testing.assert_frame_equal(refitted.trials, subtracted.trials)


def test_single_customer_scores_zero_with_note():
    result = bz.Experiment(make_cases(["chain"] * 60, "p"), bz.LeaveOneOut([0, 2])).run({"hybrid": bz.Hybrid()})
    assert result.summary["map"].tolist() == [0, 0]
    assert "no other customer" in result.notes[0]


@pytest.mark.slow
def test_cache_budget_bounds_memory_without_changing_results():
    cases = make_cases([f"k{number}" for number in range(900)], [f"p{number % 150}" for number in range(900)])
    large_budget, small_budget = (
        bz.Experiment(cases, bz.LeaveOneOut([0, 3]), cache_mb=megabytes, threads=1) for megabytes in (750, 3)
    )
    results = [experiment.run({"hybrid": bz.Hybrid()}).trials for experiment in (large_budget, small_budget)]
    assert small_budget._cache.size <= 3 * 2**20 < large_budget._cache.size
    pd.testing.assert_frame_equal(*results)


def test_default_protocol_samples_large_partition_with_note(monkeypatch):
    monkeypatch.setattr(standard, "_MAX_UNSAMPLED_CASE_COUNT", 50)
    monkeypatch.setattr(standard, "_DEFAULT_SAMPLE_SIZE", 20)
    customers = [f"k{number}" for number in range(100)]
    assert bz.Experiment(make_cases(customers, ["p", "q"] * 50)).notes == ()
    assert bz.Experiment(make_cases(customers, "p")).notes == ("Scored on a fixed sample of 20 of the 100 cases.",)


@pytest.mark.parametrize("seed", range(20))
def test_sum_precisions_matches_sorting(seed):
    rng = np.random.default_rng(seed)
    rows = [rng.permutation(3000)[: rng.choice([0, 1, 7, 33, 900])] + 1 for _ in range(6)]
    rows = [np.where(rng.random(len(row)) < 0.2, 0, row).astype(np.int32) for row in rows]
    cut_off = int(rng.choice([1, 40, 2**31 - 1]))
    sums = sum_precisions(np.cumsum([0, *map(len, rows)]), np.concatenate(rows), cut_off)
    listed = [np.sort(row[(row > 0) & (row <= cut_off)]) for row in rows]
    assert sums == pytest.approx([(np.arange(1, len(ranks) + 1) / ranks).sum() for ranks in listed])
