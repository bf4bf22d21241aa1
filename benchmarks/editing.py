"""Edit latency: from a similarity table or curve edit to the new MAP, and for edits of a large case base.

python -m benchmarks.editing DATA
"""

import sys
from pathlib import Path

import bizrec_widgets as bz
from benchmarks.common import make_synthetic_cases, measure_seconds
from bizrec_widgets.cases import editing
from bizrec_widgets.cases.assembly import build_from_frames
from bizrec_widgets.scoring.similarity.suggestion import suggest_table_from_cases


def report_measures(cases, numeric_column=None):
    """Print the time to re-evaluate the hybrid after editing one table pair, or the curve of `numeric_column`."""
    experiment = bz.Experiment(cases)
    table = suggest_table_from_cases(cases, "industry")
    first, second, _ = table.pairs[0]

    def evaluate_hybrid(measures):
        return experiment.run({"hybrid": bz.Hybrid(bz.CaseBased(measures=measures))})

    evaluate_hybrid({"industry": table})
    table_seconds = measure_seconds(
        lambda iteration: evaluate_hybrid({"industry": table.with_pair(first, second, 0.01 + iteration / 10)}), 7
    )
    print(f"{cases.name}, one of {len(table.pairs)} pairs: {table_seconds * 1000:.0f} ms")
    if numeric_column:
        evaluate_hybrid({numeric_column: bz.SimilarityCurve(larger=1)})
        curve_seconds = measure_seconds(
            lambda iteration: evaluate_hybrid({numeric_column: bz.SimilarityCurve(larger=iteration / 10)}), 7
        )
        print(f"{cases.name}, a curve: {curve_seconds * 1000:.0f} ms")


def report_edits(cases):
    """Print the time of each kind of edit, and of assembling the whole case base from tidy tables."""
    case = cases.case_ids[0]
    first, second = cases.item_ids[:2]
    edits = {
        "assemble": lambda _: build_from_frames(cases.name, cases.tables(), cases.schema),
        "add a case": lambda _: editing.with_case(cases, "new", {"goal": "grow"}, [first]),
        "change a case": lambda _: editing.with_case_changed(cases, case, {"goal": "grow"}),
        "delete a case": lambda _: editing.without_cases(cases, [case]),
        "change an item": lambda _: editing.with_item_changed(cases, first, {"name": "New name"}),
        "merge two items": lambda _: editing.with_items_merged(cases, first, [second]),
    }
    print(f"{len(cases):,} cases, {len(cases.selections):,} lines")
    for name, edit in edits.items():
        print(f"  {name}: {measure_seconds(edit, 3) * 1000:.0f} ms")


if __name__ == "__main__":
    report_measures(bz.sample())
    report_measures(bz.load(Path(sys.argv[1]) / "sec_kpis"), "total_assets_musd")
    report_edits(make_synthetic_cases(50_000, 5_000, items_per_case=20))
