"""The backtest against a recount from the order lines."""

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.campaign.backtest import compute_gains_curve, forecast_last_window

SETTINGS = bz.CampaignSettings(n=4, by="value")


def replace_lines(cases, lines):
    return bz.load(cases.tables() | {"selections": lines}, cases.schema)


def test_backtest_totals_match_recount_from_order_lines(wholesale):
    table = bz.backtest(wholesale, bz.ItemKNN(), SETTINGS, days=60, windows=2, until="2025-10-31").set_index("list")
    assert list(table["until"]) == ["2025-09-01"] * 2 + ["2025-10-31"] * 2
    lines = wholesale.selections
    earlier = lines[lines["date"] <= "2025-09-01"]
    later = lines[lines["date"].between("2025-09-02", "2025-10-31")].merge(wholesale.items[["item", "margin"]])
    later["earned"] = later["quantity"].astype(float) * later["margin"].astype(float)
    offers = (
        bz.ItemKNN().fit(replace_lines(wholesale, earlier)).recommend_all(earlier["case_id"].unique(), 4, by="value")
    )
    purchased_offers = later.merge(offers, left_on=["case_id", "item"], right_on=["customer", "item"])

    campaign = table.loc["campaign"].iloc[-1]
    assert campaign["sales"] == len(purchased_offers.drop_duplicates(["case_id", "item"])) > 0
    assert campaign["value"] == pytest.approx(purchased_offers["earned"].sum())
    assert campaign["predicted_value"] == pytest.approx(offers["value"].sum())
    assert campaign["predicted_sales"] == pytest.approx(campaign["sales"], rel=0.5)
    assert "sales call" in table.attrs["notes"][0]


def test_backtest_predictions_ignore_purchases_in_window(wholesale):
    lines = wholesale.selections
    rewritten = lines.assign(item=lines["item"].mask(lines["date"] > "2025-11-01", "P001"))
    before = bz.backtest(wholesale, bz.Auto(), SETTINGS, days=60, windows=1)
    after = bz.backtest(replace_lines(wholesale, rewritten), bz.Auto(), SETTINGS, days=60, windows=1)
    pd.testing.assert_frame_equal(before.filter(like="predicted"), after.filter(like="predicted"))
    assert before["sales"][0] != after["sales"][0]


def test_gains_curve_counts_buyers_of_last_window(wholesale):
    forecast, window = forecast_last_window(wholesale, bz.UserKNN(), "new")
    lines = wholesale.selections
    first_dates = lines.groupby(["item", "case_id"])["date"].min()
    new_buyers = first_dates[first_dates > "2025-11-01"].reset_index()
    item = new_buyers["item"].mode()[0]
    offered = set(bz.UserKNN().fit(window.before).prospects(item, n=None)["customer"]) & set(
        wholesale.case_ids[forecast.customers]
    )
    curve = compute_gains_curve(forecast, wholesale.item_ids.get_loc(item), window)
    assert curve.attrs["buyers"] == len(offered & set(new_buyers["case_id"][new_buyers["item"] == item])) > 0
    assert curve["buyers"].is_monotonic_increasing
    assert curve.iloc[-1].tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("sample", "arguments", "message"),
    [
        ("bi_consultancy", {}, "needs dated"),
        ("wholesale", {"days": 300}, "too little before"),
        ("wholesale", {"until": "2030-01-01"}, "dates end on"),
    ],
)
def test_backtest_rejects_missing_dates_and_invalid_windows(sample, arguments, message):
    with pytest.raises(bz.InputError, match=message):
        bz.backtest(bz.sample(sample), bz.Popular(), **arguments)
