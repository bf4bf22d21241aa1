"""Time and memory by case count, each in a separate process: `python -m benchmarks.scale [CASES ...]`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import bizrec_widgets as bz
from benchmarks.common import get_peak_memory_mb, make_synthetic_cases, measure_seconds, print_result

ITEM_COUNT_BY_CASE_COUNT = {82: 300, 500: 1000, 5000: 2500, 50_000: 5000}
PROTOCOL = bz.LeaveOneOut([0, 5, 10])


def measure_full_evaluation(case_count):
    cases = make_synthetic_cases(case_count, ITEM_COUNT_BY_CASE_COUNT[case_count])
    bz.Experiment(bz.sample()).run({"compiled": bz.Hybrid()})
    elapsed_seconds = measure_seconds(lambda _: bz.Experiment(cases, PROTOCOL).run({"hybrid": bz.Hybrid()}))
    return (
        f"{elapsed_seconds:.2f} s, {get_peak_memory_mb():,} MB",
        elapsed_seconds <= 180 and get_peak_memory_mb() <= 2000,
    )


def measure_slider_latency(case_count):
    workspace = bz.Workspace(make_synthetic_cases(case_count, ITEM_COUNT_BY_CASE_COUNT[case_count]))
    workspace.protocol = PROTOCOL
    workspace.scheduler.workers["live"].wait()

    def move_slider(iteration):
        workspace.adjust(weights={"industry": 0.3 + iteration / 100})
        workspace.scheduler.workers["live"].wait()

    elapsed_seconds, sample = measure_seconds(move_slider, 11), workspace.live_evaluator.protocol.sample
    workspace.close()
    return (
        f"{elapsed_seconds * 1000:.0f} ms{f' on {sample:,}' if sample else ''}, {get_peak_memory_mb():,} MB",
        elapsed_seconds <= 0.3,
    )


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or ITEM_COUNT_BY_CASE_COUNT):
        for what, measure, target in (
            ("Full leave-one-out", measure_full_evaluation, "180 s, 2,000 MB"),
            ("A weight slider", measure_slider_latency, "300 ms"),
        ):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                figure, met = process.submit(measure, count).result()
            print_result(f"{what}, {count:,} × {ITEM_COUNT_BY_CASE_COUNT[count]:,}", figure, target, met)
