"""Auto against the other built-in and third-party models: `python -m benchmarks.quality [PART] DIRECTORY ...`.

| Part | What it prints |
|---|---|
| `peers`, the default | Auto and every other method. Each outside model gets the best of its grid on the test cases. |
| `floor` | Auto against the best of the four plain methods, with 30, 82 and all training cases, and over time. |
| `rejections` | The AP@40 gain from using rejections as feedback, over only excluding those items. |

Auto has one set of defaults, which were chosen on other seeds and earlier windows than these.
"""

import sys

import pandas as pd

import bizrec_widgets as bz
from benchmarks.outside import DATED_BASELINES, UNDATED_BASELINES

SEEDS = (0, 1, 2)
VERBOSITY = (0, 2, 5, 10)
TEST_CASE_COUNT = 700
SIMPLE_RECOMMENDERS = {
    "Popular": bz.Popular(),
    "Linear": bz.Linear(),
    "Case-based, 80": bz.CaseBased(neighbours=80, sharpness=3),
    "Random walk": bz.RandomWalk(),
}
BUILT_IN_RECOMMENDERS = {
    "Auto": bz.Auto(),
    "Hybrid": bz.Hybrid(),
    **SIMPLE_RECOMMENDERS,
    "Confidence hybrid": bz.ConfidenceHybrid(),
    "BPR": bz.BPR(),
}


def evaluate_by_level(cases, protocol, recommenders):
    """Return [recommenders, levels]: the protocol's first metric. Each runs separately, so all its trials count."""
    experiment = bz.Experiment(cases, protocol, cache_mb=0)
    rows = {
        key: experiment.run({"tested": recommender}).by_verbosity().loc["tested"]
        for key, recommender in recommenders.items()
    }
    return pd.DataFrame(rows).T


def compute_mean_map(cases, training, recommenders):
    """Return each recommender's MAP, averaged over the verbosities and the seeded splits."""
    protocols = [bz.HoldOutCases(VERBOSITY, seed, sample=TEST_CASE_COUNT, training=training) for seed in SEEDS]
    return sum(evaluate_by_level(cases, protocol, recommenders).mean(axis=1) for protocol in protocols) / len(SEEDS)


def expand_grids(grids):
    """Return the built-in recommenders and every entry of `grids`, keyed by (name, grid index)."""
    candidates = {name: [recommender] for name, recommender in BUILT_IN_RECOMMENDERS.items()} | grids
    return {(name, number): recommender for name, grid in candidates.items() for number, recommender in enumerate(grid)}


def compare_with_peers(case_bases):
    """Return a table of all methods, with a column for each case base and size or task."""
    columns = {}
    for cases in case_bases:
        if cases.days is not None:
            by_task = (
                evaluate_by_level(cases, bz.TimeSplit(60), expand_grids(DATED_BASELINES))
                .groupby(level=0, sort=False)
                .max()
            )
            columns |= {f"{cases.name} {task}": by_task[task] for task in by_task}
            continue
        for training in (None, 82) if len(cases) > 500 else (None,):
            means = compute_mean_map(cases, training, expand_grids(UNDATED_BASELINES))
            columns[f"{cases.name} {training or ''}".strip()] = means.groupby(level=0, sort=False).max()
    table = (
        pd.DataFrame(columns)
        .reindex(list(dict.fromkeys([*BUILT_IN_RECOMMENDERS, *UNDATED_BASELINES, *DATED_BASELINES])))
        .dropna(how="all")
    )
    table.loc["Auto / Hybrid"] = table.loc["Auto"] / table.loc["Hybrid"]
    return table


def compare_with_simple_methods(case_bases):
    """Return a row for each case base and size or window. The target for the last column is 0.995."""
    recommenders = {"Auto": bz.Auto(), **SIMPLE_RECOMMENDERS}
    rows = {}
    for cases in case_bases:
        for training in [size for size in (30, 82) if size < 0.8 * len(cases)] + [None]:
            rows[f"{cases.name}, {training or 'all'} cases"] = compute_mean_map(cases, training, recommenders)
        if cases.days is not None:
            is_long = cases.today - cases.first_day > 2000
            for days in (180, 270, 365, 450, 540) if is_long else (60,):
                rows[f"{cases.name}, {days} days"] = evaluate_by_level(cases, bz.TimeSplit(days), recommenders)[
                    "cross-sell"
                ]
    table = pd.DataFrame(rows).T
    table["Auto / best"] = table["Auto"] / table[list(SIMPLE_RECOMMENDERS)].max(axis=1)
    return table


def measure_rejection_gain(case_bases):
    """Return a row for each case base: AP@40 of 300 held-out cases after eight rounds of five proposals."""
    rows = {}
    start = bz.HoldOutCases([0], sample=300)
    for cases in case_bases:
        rows[cases.name] = {
            name: evaluate_by_level(cases, bz.FeedbackRounds(start, hears_no=hears_no), {"Auto": bz.Auto()}).iloc[0, 0]
            for name, hears_no in {"skips": False, "hears": True}.items()
        }
    table = pd.DataFrame(rows).T
    table["hears / skips"] = table["hears"] / table["skips"]
    return table


def main(arguments):
    """Print the table of the part named by the first argument, for the directories that follow."""
    parts = {"peers": compare_with_peers, "floor": compare_with_simple_methods, "rejections": measure_rejection_gain}
    part = parts[arguments.pop(0)] if arguments and arguments[0] in parts else compare_with_peers
    print(part(map(bz.load, arguments)).to_string(float_format="{:.3f}".format, na_rep="–"))


if __name__ == "__main__":
    main(sys.argv[1:])
