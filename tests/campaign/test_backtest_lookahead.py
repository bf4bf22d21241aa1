"""A backtest depends only on the lines dated before or in each window."""

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.campaign.backtest import compute_gains_curve, forecast_last_window
from tests.evaluation.test_no_lookahead import (
    LATER_ITEMS,
    UNTIL,
    WINDOW_DAYS,
    build_cases,
    generate_order_history,
    generate_variants,
)

# Only later items are in "category 1", so the rule names a value that the training data lack.
SETTINGS = bz.CampaignSettings(n=3, by="value", where={"price": "> 9", "category": "not category 1"})


@pytest.fixture(scope="module")
def lines():
    return generate_order_history()


def run_backtest(cases, recommender, settings=SETTINGS):
    return bz.backtest(cases, recommender, settings, days=WINDOW_DAYS, windows=1, until=UNTIL)


@pytest.mark.parametrize("recommender", [bz.Hybrid(), bz.Auto()], ids=["Hybrid", "Auto"])
def test_backtest_ignores_later_lines_undated_lines_and_list_prices(lines, recommender):
    expected = run_backtest(build_cases(lines), recommender)
    assert (expected[["predicted_value", "value"]] > 0).all(axis=None)
    for name, cases in generate_variants(lines, seed=2):
        pd.testing.assert_frame_equal(run_backtest(cases, recommender), expected, obj=name)


def test_backtest_without_line_prices_uses_list_prices_only_for_values(lines):
    first, second = (
        run_backtest(build_cases(lines.drop(columns="price"), seed), bz.Auto(), bz.CampaignSettings(n=3))
        for seed in (0, 1)
    )
    pd.testing.assert_frame_equal(first.filter(like="sales"), second.filter(like="sales"))
    assert (first["predicted_value"] > 0).all()
    assert (first["value"] != second["value"]).all()


def test_gains_curve_maps_item_to_training_index(lines):
    cases = build_cases(lines[lines["date"] <= UNTIL])
    forecast, window = forecast_last_window(cases, bz.Popular(), "new")
    assert compute_gains_curve(forecast, cases.item_ids.get_loc(LATER_ITEMS[0]), window).empty
    curve = compute_gains_curve(forecast, cases.item_ids.get_loc("i30"), window)
    prospects = set(bz.Popular().fit(window.before).prospects("i30", n=None)["customer"])
    buyers = {customer for customer in prospects if "i30" in window.during.items_of(customer)}
    assert (len(curve), curve.attrs["buyers"]) == (len(prospects), len(buyers))
