"""Auto's speed, and its forecast compared with the two-stage baseline: `python -m benchmarks.forecast DATA`.

`DATA` holds `sec_kpis` and `online_retail`. Times are CPU seconds, and nothing is read from Auto's cache on disk.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import bizrec_widgets as bz
from benchmarks.common import get_peak_memory_mb, print_result
from benchmarks.outside import TwoStageRecommender
from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets.cases.orders.window import Window
from bizrec_widgets.recommenders.auto.holdings.model import fit_holdings
from bizrec_widgets.recommenders.auto.training_queries import build_training_queries, split_training_cases
from bizrec_widgets.scoring.partition import Partition

HORIZON_DAYS = 60


def measure_cpu_seconds(function):
    """Return the CPU time of `function()`, summed over all threads."""
    start = time.process_time()
    function()
    return time.process_time() - start


def iter_cross_sell_scores(cases, recommender, cache):
    """Yield (customer indices, cross-sell scores) for each batch, fitting `recommender` on first use."""
    partition = Partition(cases)
    for customers in split_training_cases(partition, np.flatnonzero(cases.sizes)):
        queries = build_training_queries(cases, customers, partition, cases.matrix[customers], cache)
        queries = replace(queries, own_case=customers, forecast=True, horizon=HORIZON_DAYS)
        yield customers, recommender.score(queries).dense(queries.item_count)


def sum_cross_sell_scores(cases, recommender, cache):
    """Return the sum of the positive cross-sell scores of all customers."""
    return sum(scores.clip(0).sum() for _, scores in iter_cross_sell_scores(cases, recommender, cache))


def benchmark_fit(data_directory):
    """Time the fit on undated cases. It must run first, because it reports the process's peak memory."""
    fit_holdings(bz.sample("bi_consultancy"))  # Compile the kernels.
    cases = bz.load(data_directory / "sec_kpis")
    seconds = measure_cpu_seconds(lambda: fit_holdings(cases))
    print_result("Auto's fit on sec_kpis", f"{seconds:.1f} s", "5 s", seconds <= 5)
    print_result("Its peak memory", f"{get_peak_memory_mb()} MB", "1,000 MB", get_peak_memory_mb() < 1000)


def benchmark_forecast(data_directory):
    """Report the time to fit and score all customers, NDCG@10, and the predicted purchase count."""
    cases = bz.load(data_directory / "online_retail")
    window = Window(cases, cases.today, HORIZON_DAYS)
    training_cases = window.before
    cache = Cache()
    auto_seconds = measure_cpu_seconds(lambda: sum_cross_sell_scores(training_cases, bz.Auto(), cache))
    baseline_seconds = measure_cpu_seconds(
        lambda: sum_cross_sell_scores(training_cases, TwoStageRecommender(), Cache())
    )
    print_result(
        "Fit and score everyone's cross-sell",
        f"{auto_seconds:.1f} s, peer {baseline_seconds:.1f} s",
        "half",
        auto_seconds <= baseline_seconds / 2,
    )
    cached_seconds = measure_cpu_seconds(lambda: sum_cross_sell_scores(training_cases, bz.Auto(), cache))
    print_result("Score everyone, once fitted", f"{cached_seconds:.1f} s", "2 s", cached_seconds <= 2)

    is_new = (window.during.matrix > window.history.matrix)[np.flatnonzero(window.history.sizes)]
    print_result(
        "New purchases, predicted and real",
        f"{sum_cross_sell_scores(training_cases, bz.Auto(), cache):,.0f}, {is_new.nnz:,}",
    )
    result = bz.Experiment(cases, bz.TimeSplit(HORIZON_DAYS)).run({"Auto": bz.Auto(), "peer": TwoStageRecommender()})
    ndcg = result.by_verbosity()["cross-sell"]
    print_result("Cross-sell NDCG@10", f"{ndcg['Auto']:.3f}, peer {ndcg['peer']:.3f}", ".145", ndcg["Auto"] >= 0.145)


if __name__ == "__main__":
    benchmark_fit(Path(sys.argv[1]))
    benchmark_forecast(Path(sys.argv[1]))
