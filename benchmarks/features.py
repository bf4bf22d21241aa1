"""Benchmark each feature against its target: `python -m benchmarks.features DATA [PART ...]`.

DATA is the directory of public case bases. Each part runs in a separate process to isolate its peak memory.
"""

import logging
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import shortest_path

import bizrec_widgets as bz
from benchmarks.common import get_peak_memory_mb, make_synthetic_cases, measure_seconds, print_result
from bizrec_widgets.charts.diagnostics import plot_reliability
from bizrec_widgets.recommenders.auto import disk_cache


def report_timing(label, function, target=None, repeat_count=1):
    elapsed_seconds = measure_seconds(function, repeat_count)
    duration_text = f"{elapsed_seconds * 1000:.0f} ms" if elapsed_seconds < 1 else f"{elapsed_seconds:.1f} s"
    print_result(
        label,
        f"{duration_text}, {get_peak_memory_mb():,} MB",
        *((f"{target:g} s", elapsed_seconds <= target) if target else ()),
    )


def benchmark_confidence(data_directory):
    cases = make_synthetic_cases(5233, 615, items_per_case=5)
    report_timing(
        "Confidence hybrid, 5,233 × 615",
        lambda _: bz.Experiment(cases, bz.HoldOutItem()).run({"": bz.ConfidenceHybrid()}),
        3,
        3,
    )
    print(
        bz.Experiment(bz.load(data_directory / "online_retail"), bz.HoldOutItem()).run(
            {"confidence": bz.ConfidenceHybrid(), "popular": bz.Popular()}
        )
    )


def benchmark_blend(data_directory):
    report_timing("Loading complete_journey", lambda _: bz.load(data_directory / "complete_journey"), 2, 3)
    experiment = bz.Experiment(bz.load(data_directory / "complete_journey"), bz.TimeSplit())
    report_timing("Fitting the blend on it", lambda _: experiment.run({"": bz.CategoryBlend()}))
    report_timing(
        "A blend weight",
        lambda iteration: experiment.run({"": bz.CategoryBlend(base_weight=0.4 + iteration / 100)}),
        0.1,
        9,
    )


def benchmark_tuning(data_directory):
    report_timing("tune, the sample", lambda _: bz.tune(bz.sample()), 5)
    report_timing("tune, sec_kpis", lambda _: print(bz.tune(bz.load(data_directory / "sec_kpis")).advice), 60)


def benchmark_auto(data_directory, name="sec_kpis"):
    for cases, target in ((bz.sample(), 3), (bz.load(data_directory / name), 60)):
        models = []
        report_timing(
            f"Auto's fit, {cases.name}",
            lambda _, cases=cases, models=models: models.append(bz.Auto().fit(cases)),
            target,
        )
        rows = cases.cases.drop(columns="case_id").head(21).to_dict("records")
        queries = [(row, cases.items_of(case_id)[:5]) for row, case_id in zip(rows, cases.case_ids, strict=False)]
        report_timing(
            "  A query",
            lambda iteration, model=models[0], queries=queries: model.recommend(*queries[iteration]),
            0.02,
            21,
        )


def benchmark_auto_dated(data_directory):
    benchmark_auto(data_directory, "online_retail")


def benchmark_probabilities(data_directory):
    for name in ("sec_kpis", "us_colleges"):
        cases = bz.load(data_directory / name)
        bands = bz.reliability(bz.Experiment(cases, bz.HoldOutCases([0, 2, 5, 10]), cache_mb=0), bz.Auto())
        errors = (bands.predicted - bands.observed).abs()
        print_result(
            f"Auto's calibration error, {name}",
            f"mean {np.average(errors, weights=bands['items']):.3f}, worst {errors.max():.3f}",
        )
        plot_reliability(bands).properties(width=260, title=name).save(
            Path(tempfile.gettempdir(), f"reliability-{name}.png"), scale_factor=1.5
        )


def benchmark_shuffled(data_directory):
    """Evaluate on shuffled data. Shuffling whole lists preserves the items of small cases, which MAP rewards, so a
    baseline with votes of 1 / size is included.
    """
    tables, rng = (cases := bz.load(data_directory / "us_colleges")).tables(), np.random.default_rng(0)
    original_selections, permuted_ids = (
        tables["selections"],
        dict(zip(cases.case_ids, rng.permutation(cases.case_ids), strict=True)),
    )

    @bz.Custom
    def fit_size_weighted_votes(training):
        rows = training.selections
        votes = (1 / rows.groupby("case_id").item.transform("size")).groupby(rows.item).sum()
        return lambda company, items: votes

    for label, selections, levels in (
        (
            "items",
            original_selections.assign(item=rng.permutation(original_selections.item)).drop_duplicates(),
            [0, 2, 5, 10],
        ),
        ("whole lists", original_selections.assign(case_id=original_selections.case_id.map(permuted_ids)), [0]),
    ):
        shuffled_cases = bz.load(tables | {"selections": selections}, cases.schema)
        print(f"us_colleges, {label} shuffled.", bz.tune(shuffled_cases, protocol=bz.LeaveOneOut(levels)).advice)
        recommenders = {"auto": bz.Auto(), "popular": bz.Popular(), "votes by size": fit_size_weighted_votes}
        result = bz.Experiment(shuffled_cases, bz.HoldOutCases(levels)).run(recommenders)
        print(result.leaderboard(against="popular").iloc[:, :8].round(4).to_string())


def benchmark_diversity(data_directory):
    travel = bz.load(data_directory / "travel")
    selectors = {
        "top": bz.TopCases(),
        "random": bz.RandomCases(),
        "bounded": bz.BoundedGreedy(),
        "greedy": bz.Greedy(),
        "p-median": bz.PMedian(),
    }
    curve = {f"frontier {balance / 100}": bz.Frontier(balance / 100) for balance in (0, 25, 30, 32, 35, 37, 40)}
    print(bz.trade_off(travel, selectors | curve).round(3).to_string())
    for name, selector in (selectors | {"frontier": bz.Frontier()}).items():
        report_timing(
            f"{name} on travel, from cold", lambda _, selector=selector: bz.trade_off(travel, {"": selector}), 0.2, 3
        )
    report_timing("The paper's grid", lambda _: bz.coverage_grid(travel))
    edges, gaps = pd.read_csv(data_directory / "pmed/edges.csv"), []
    for problem in pd.read_csv(data_directory / "pmed/instances.csv").itertuples():
        lengths = np.zeros((problem.nodes, problem.nodes))
        for edge in edges[edges.instance == problem.instance].itertuples():
            lengths[edge.i - 1, edge.j - 1] = lengths[edge.j - 1, edge.i - 1] = edge.cost
        distances = shortest_path(lengths)
        gaps.append(
            [
                distances[:, bz.p_median(distances, problem.p, exact=exact)].min(axis=1).sum() / problem.optimum - 1
                for exact in (False, True)
            ]
        )
    heuristic, exact = np.mean(gaps, axis=0)
    print_result(
        "p-median's mean gap: heuristic, exact",
        f"{heuristic:.2%}, {exact:.2%}",
        "0.2%, 0",
        heuristic <= 0.002 and not exact,
    )


def benchmark_commands(data_directory):
    with tempfile.TemporaryDirectory() as directory:
        for path in ("bi_consultancy", data_directory / "sec_kpis"):
            # The second `recommend` loads Auto's fitted model from the disk cache.
            for command in (["evaluate"], ["recommend", "-r", "hybrid"], ["recommend"], ["recommend"], ["report"]):
                Path(directory, "report.html").unlink(missing_ok=True)
                command_line = [sys.executable, "-m", "bizrec_widgets", *command, str(path)]
                elapsed_seconds = measure_seconds(
                    lambda _, command_line=command_line: subprocess.run(
                        command_line, cwd=directory, capture_output=True, check=True
                    )
                )
                print_result(f"bizrec {' '.join(command[:3])}, {Path(path).name}", f"{elapsed_seconds:.1f} s")


PARTS = {
    part.__name__.removeprefix("benchmark_"): part
    for part in (
        benchmark_confidence,
        benchmark_blend,
        benchmark_tuning,
        benchmark_auto,
        benchmark_auto_dated,
        benchmark_probabilities,
        benchmark_shuffled,
        benchmark_diversity,
        benchmark_commands,
    )
}


def run_part_after_warmup(name, data_directory):
    logging.disable(logging.WARNING)
    shutil.rmtree(disk_cache.get_cache_directory(), ignore_errors=True)  # Time Auto with a cold cache.
    bz.Experiment(bz.sample("wholesale"), bz.HoldOutItem()).run(
        {recommender.name: recommender for recommender in (bz.Hybrid(), bz.CategoryBlend(), bz.ConfidenceHybrid())}
    )
    PARTS[name](data_directory)


if __name__ == "__main__":
    for name in sys.argv[2:] or PARTS:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(run_part_after_warmup, name, Path(sys.argv[1]).resolve()).result()
