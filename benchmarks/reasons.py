"""Correctness, faithfulness and latency of reasons, and the latency of reports.

python -m benchmarks.reasons DATA [SET ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import bizrec_widgets as bz
from benchmarks.common import measure_seconds, print_result
from bizrec_widgets.advice.proposal import build_proposal
from bizrec_widgets.scoring.hooks import get_title
from tests.explanation.reason_oracle import audit_reasons, sample_engagements

DATASET_NAMES = ("sec_kpis", "online_retail", "fedramp")
CLIENT_COUNT = 40
ITEMS_PER_CLIENT = 5


def report_reason_accuracy(name, model, engagements):
    """Verify the counts in the text of 200 reasons, and rescore each item without the cited evidence."""
    for verify, where in ((True, "Advise"), (False, "campaign")):
        audited = audit_reasons(model, engagements, ITEMS_PER_CLIENT, verify)
        label = f"{name}, {get_title(model.recommender)}, as in {where}"
        true_count = audited["is_true"].sum()
        print_result(f"{label}: counts true", f"{true_count} of {len(audited)}", "all", true_count == len(audited))
        faithful_fraction = audited["lowers"].mean()
        print_result(f"{label}: score falls", f"{faithful_fraction:.1%}", "90%", faithful_fraction >= 0.9)
        by_kind = audited.groupby("evidence")["lowers"].agg(["sum", "size"])
        print("   ", ", ".join(f"{kind} {row['sum']} of {row['size']}" for kind, row in by_kind.iterrows()))


def report_advice_latency(name, model, engagement):
    """Time the list with reasons after each of seven accepted items, and the first report in each format."""
    durations = []
    for _ in range(7):
        durations.append(
            measure_seconds(lambda _, current_engagement=engagement: build_proposal(model, current_engagement))
        )
        engagement = engagement.judging(build_proposal(model, engagement).lists[0].items[0].item, True)
    median_seconds = float(np.median(durations))
    print_result(
        f"{name}: ten items with reasons, after a tick",
        f"{median_seconds * 1000:.0f} ms",
        "100 ms",
        median_seconds <= 0.1,
    )
    with tempfile.TemporaryDirectory() as directory:
        for suffix in (".pptx", ".html", ".xlsx"):
            path = Path(directory, f"report{suffix}")
            elapsed_seconds = measure_seconds(lambda _, path=path: bz.write_report(path, model, engagement, view="one"))
            print_result(f"{name}: report as {suffix}", f"{elapsed_seconds:.1f} s", "3 s", elapsed_seconds <= 3)


def main(data_directory, *names):
    for name in names or DATASET_NAMES:
        cases = bz.load(Path(data_directory, name))
        cases, engagements = sample_engagements(cases, CLIENT_COUNT)
        model = bz.Auto().fit(cases)
        report_advice_latency(name, model, engagements[0])
        report_reason_accuracy(name, model, engagements)


if __name__ == "__main__":
    main(*sys.argv[1:])
