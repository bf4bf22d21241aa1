"""Campaign speed, captured revenue and forecast error: `python -m benchmarks.campaign DATA`."""

import sys
import tempfile
from pathlib import Path

import bizrec_widgets as bz
from benchmarks.common import measure_seconds


def report_speed(cases):
    model = bz.Auto().fit(cases)
    sampled_ids = cases.case_ids[:: len(cases) // 100]
    model.recommend_all(sampled_ids[:2])
    sample_seconds = measure_seconds(lambda _: [model.recommend(customer=customer, n=5) for customer in sampled_ids])
    loop_seconds = sample_seconds * len(cases) / len(sampled_ids)
    batch_seconds = measure_seconds(lambda _: model.recommend_all())
    print(f"Everyone's top five, with reasons: {batch_seconds:.1f} s; the loop, scaled up: {loop_seconds:.0f} s")
    capped_seconds = measure_seconds(lambda _: model.recommend_all(by="value", most_per_item=200))
    print(f"By value, at most 200 customers an item: {capped_seconds:.1f} s")
    with tempfile.TemporaryDirectory() as directory:
        path = model.save(Path(directory, "model.bizmodel"))
        print(f"Loading the saved model: {measure_seconds(lambda _: bz.load_model(path)):.1f} s")


def report_revenue(cases):
    """Print the last 60 days' cross-sell revenue in the top ten, per customer with a new purchase in that window."""
    buyer_count = bz.Experiment(cases, bz.TimeSplit(60)).run({"popular": bz.Popular()}).summary["trials"][0]
    for by, window_count in (("value", 4), ("chance", 1)):
        table = bz.backtest(cases, bz.Auto(), bz.CampaignSettings(10, by=by), days=60, windows=window_count)
        revenue_per_buyer = table.tail(2).set_index("list")["value"] / buyer_count
        print(
            f"\nBy {by}: {revenue_per_buyer['campaign']:.1f} a customer; best sellers "
            f"{revenue_per_buyer['best sellers']:.1f}"
        )
        lists = table[table["list"] == "campaign"]
        errors = {f"{name} off by": lists[f"predicted_{name}"] / lists[name] - 1 for name in ("sales", "value")}
        print(lists.assign(**errors).drop(columns="list").round(2).to_string(index=False))


if __name__ == "__main__":
    retail = bz.load(Path(sys.argv[1], "online_retail"))
    report_speed(retail)
    report_revenue(retail)
