"""Time and memory on extreme data shapes, at scales 1 and 10: `python -m benchmarks.shapes`.

Each shape runs in a separate process, which evaluates the hybrid and requests `Auto`'s first recommendation. Pass shape
names to run only those, and `small` or `large` to run only one scale. A full run takes several minutes.
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

import bizrec_widgets as bz
from benchmarks.common import get_peak_memory_mb, measure_seconds, print_result

MAX_SECONDS = 30
MAX_MEMORY_MB = 2000
MAX_EVALUATED_CASE_COUNT = (
    20_000  # Leave-one-out of all cases is quadratic by nature, so a larger case base is sampled.
)


def make_case_base(case_count, item_count=1000, skew=2, sizes=None, roles=None, **columns):
    """Return cases of 10 to 25 items. A higher `skew` favours the first items. `columns` are further attributes."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(10, 26, case_count) if sizes is None else sizes
    ids = np.array([f"c{number}" for number in range(case_count)])
    selected_items = (item_count * rng.random(sizes.sum()) ** skew).astype(int)
    columns = {"industry": rng.integers(20, size=case_count)} | columns
    roles = roles or {}
    kinds = {
        name: {"kind": "text" if name == "notes" else "category"} for name in columns if name not in roles.values()
    }
    tables = {
        "cases": pd.DataFrame({"case_id": ids, **columns}).astype(str),
        "selections": pd.DataFrame(
            {"case_id": ids.repeat(sizes), "item": selected_items.astype(str)}
        ).drop_duplicates(),
    }
    return bz.load(tables, roles | {"attributes": kinds})


def make_many_items(scale):
    """Exceed the item count at which the random walk's inverse fits in memory."""
    return make_case_base(200 * scale, item_count=900 * scale)


def make_long_tail(scale):
    """At scale 10, 3,000 cases use about 30,000 of 100,000 items."""
    return make_case_base(300 * scale, item_count=10_000 * scale, skew=3)


def make_many_values(scale):
    """The first categorical attribute, whose values are nodes of the random walk, has thousands of values."""
    values = np.random.default_rng(1).integers(1000 * scale, size=2000 * scale)
    return make_case_base(2000 * scale, item_count=300, industry=values)


def make_one_group(scale):
    """80% of the cases belong to one group."""
    case_count = 200 * scale
    return make_case_base(
        case_count, roles={"group": "customer"}, customer=np.arange(case_count).clip(case_count * 4 // 5)
    )


def make_many_partitions(scale):
    """Partitions of five cases."""
    return make_case_base(1000 * scale, roles={"partition": "process"}, process=np.arange(1000 * scale) // 5)


def make_huge_cases(scale):
    """Five cases of hundreds or thousands of items, among 300."""
    return make_case_base(300, item_count=500 * scale, sizes=np.where(np.arange(300) < 5, 500 * scale, 18))


def make_long_texts(scale):
    """Texts of 200 or 2,000 words."""
    words = (20_000 * np.random.default_rng(1).random((1000, 200 * scale)) ** 3).astype(int)
    return make_case_base(1000, notes=[" ".join(f"word{number}" for number in text) for text in words])


def make_many_attributes(scale):
    """20 or 200 categorical attributes."""
    values = np.random.default_rng(1).integers(8, size=(20 * scale - 1, 1000))
    return make_case_base(1000, **{f"a{number}": column for number, column in enumerate(values)})


def make_many_cases(scale):
    """Small cases of few items, of which thousands tie."""
    return make_case_base(10_000 * scale, item_count=200, sizes=np.full(10_000 * scale, 5))


SHAPES = {
    shape.__name__.removeprefix("make_"): shape
    for shape in (
        make_many_items,
        make_long_tail,
        make_many_values,
        make_one_group,
        make_many_partitions,
        make_huge_cases,
        make_long_texts,
        make_many_attributes,
        make_many_cases,
    )
}


def evaluate_hybrid(cases):
    """Leave-one-out at the default verbosities."""
    levels = bz.LeaveOneOut.suited_to(cases).verbosity
    protocol = bz.LeaveOneOut(levels, sample=2000 if len(cases) > MAX_EVALUATED_CASE_COUNT else None)
    return bz.Experiment(cases, protocol).run({"hybrid": bz.Hybrid()})


def fit_and_recommend(cases):
    """Fit `Auto`, and recommend for the profile and first three items of the first case."""
    company = cases.cases.drop(columns="case_id").iloc[0].to_dict()
    return bz.Auto().fit(cases).recommend(company, cases.items_of(cases.case_ids[0])[:3])


def measure_shape(name, scale):
    """Return the case base's summary, the seconds of the hybrid and of `Auto`, and the peak memory in MB."""
    cases = SHAPES[name](scale)
    evaluate_hybrid(bz.sample())  # Loads the compiled code.
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_CACHE_HOME"] = directory  # Start with an empty disk cache.
        hybrid_seconds = measure_seconds(lambda _: evaluate_hybrid(cases))
        auto_seconds = measure_seconds(lambda _: fit_and_recommend(cases))
    return cases.summary, hybrid_seconds, auto_seconds, get_peak_memory_mb()


def main(arguments):
    """Report each chosen shape at each chosen size."""
    scales = [scale for word, scale in {"small": 1, "large": 10}.items() if word in arguments] or [1, 10]
    for scale in scales:
        for name in [name for name in SHAPES if name in arguments] or SHAPES:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                summary, hybrid_seconds, auto_seconds, megabytes = process.submit(measure_shape, name, scale).result()
            is_met = hybrid_seconds + auto_seconds <= MAX_SECONDS and megabytes <= MAX_MEMORY_MB
            measurement = f"{hybrid_seconds:.1f} + {auto_seconds:.1f} s, {megabytes:,} MB"
            print_result(f"{name}: {summary}", measurement, f"{MAX_SECONDS} s, {MAX_MEMORY_MB:,} MB", is_met)


if __name__ == "__main__":
    main(sys.argv[1:])
