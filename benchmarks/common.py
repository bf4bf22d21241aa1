"""Timing utilities and synthetic case bases of any size. The data is unsuitable for measuring quality."""

import statistics
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import bizrec_widgets as bz

SCHEMA = {
    "attributes": {
        "industry": {"kind": "taxonomy", "weight": 0.24},
        "goal": {"kind": "text", "weight": 0.06},
        "target_group": {"kind": "set", "weight": 0.1},
    }
}


def make_synthetic_tables(case_count, item_count, items_per_case=28, seed=0):
    """Return tables with long-tailed item popularity, three-word item names and 40 industry preferences."""
    rng = np.random.default_rng(seed)
    words = np.array([f"word{number}" for number in range(600)])
    industry = rng.integers(40, size=case_count)
    item_logits = -np.log(np.arange(item_count) + 10.0) + rng.normal(0, 1, (40, item_count))
    selected_items = [
        np.argpartition(item_logits[industry_index] + rng.gumbel(size=item_count), -items_per_case)[
            -items_per_case:
        ].copy()
        for industry_index in industry
    ]
    tree = [
        ("all", ""),
        *((f"branch{n}", "all") for n in range(8)),
        *((f"leaf{n}", f"branch{n % 8}") for n in range(40)),
    ]
    columns = {
        "case_id": [f"c{number}" for number in range(case_count)],
        "industry": [f"leaf{number}" for number in industry],
        "goal": [" ".join(rng.choice(words[:150], 6)) for _ in range(case_count)],
        "target_group": [";".join(rng.choice(["staff", "heads", "board"], 2)) for _ in range(case_count)],
    }
    names = [" ".join(rng.choice(words, 3)) for _ in range(item_count)]
    return {
        "cases": pd.DataFrame(columns),
        "selections": pd.DataFrame(
            {"case_id": np.repeat(columns["case_id"], items_per_case), "item": np.concatenate(selected_items)}
        ),
        "items": pd.DataFrame({"item": range(item_count), "name": names, "category": np.arange(item_count) % 25}),
        "taxonomy": pd.DataFrame(tree, columns=["node", "parent"]),
    }


def make_synthetic_cases(case_count, item_count, items_per_case=28, seed=0):
    return bz.load(make_synthetic_tables(case_count, item_count, items_per_case, seed), SCHEMA)


def measure_seconds(function, repeat_count=1):
    """Return the median wall time of `function(iteration)` over `repeat_count` iterations."""
    durations = []
    for iteration in range(repeat_count):
        start = time.perf_counter()
        function(iteration)
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def get_peak_memory_mb(process=None):
    """Return the peak resident set size of `process` (default: the current one). Linux only."""
    status = Path(f"/proc/{(process or psutil.Process()).pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024 if "VmHWM:" in status else 0


def print_result(label, measurement, target="", is_met=None):
    verdict = "" if is_met is None else "met" if is_met else "MISSED"
    print(f"{label:<62} {measurement:>24}   {target} {verdict}".rstrip(), flush=True)
