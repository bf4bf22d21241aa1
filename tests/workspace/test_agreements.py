"""An accepted item that is written to the cases is a selection without date or value, and is not counted as a sale."""

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.campaign.spend import fit_spend_model
from bizrec_widgets.cases import editing

SETTINGS = bz.CampaignSettings(n=10, by="value")


def run_backtest(cases):
    return bz.backtest(cases, bz.Popular(), SETTINGS, days=60, windows=1)


def run_time_split(cases):
    return bz.Experiment(cases, bz.TimeSplit(60), ["hit@10", "revenue@10"]).run({"popular": bz.Popular()}).trials


@pytest.fixture(scope="module")
def accepted_items(wholesale):
    return bz.Popular().fit(wholesale).recommend(customer="s001", n=10)["item"].tolist()


@pytest.mark.parametrize("case_id", ["s001", "new"])
def test_accepted_items_do_not_affect_backtest_or_time_split(wholesale, accepted_items, case_id):
    workspace = bz.Workspace(wholesale)
    if case_id == "new":
        workspace.engagement = bz.Engagement({"shop": "Hotel"}, accepted=accepted_items)
        workspace.keep_case(case_id)
    else:
        workspace.engagement = bz.Engagement(accepted=accepted_items, customer=case_id)
        workspace.update_case()
    cases = workspace.wait().cases
    assert set(accepted_items) <= set(cases.items_of(case_id))
    pd.testing.assert_frame_equal(run_backtest(cases), run_backtest(wholesale))
    pd.testing.assert_frame_equal(run_time_split(cases), run_time_split(wholesale))


@pytest.mark.parametrize("suffix", [".bizrec", ".xlsx"])
def test_accepted_items_have_no_date_or_value_after_round_trip(wholesale, accepted_items, tmp_path, suffix):
    edited = editing.with_case_changed(wholesale, "s001", add=accepted_items)
    for cases in (edited, bz.load(edited.save(tmp_path / f"cases{suffix}"))):
        assert set(accepted_items) <= set(cases.items_of("s001"))
        assert np.isnan(cases.days).sum() == len(accepted_items)
        assert np.nansum(cases.line_values) == pytest.approx(wholesale.line_values.sum())
        assert fit_spend_model(cases, 60).first_purchase_spend == pytest.approx(
            fit_spend_model(wholesale, 60).first_purchase_spend
        )


def test_accepting_held_item_adds_no_row(wholesale):
    edited = editing.with_case_changed(wholesale, "s001", add=wholesale.items_of("s001"))
    assert edited.fingerprint == wholesale.fingerprint


def test_order_of_accepted_item_counts_as_one_sale(wholesale, accepted_items):
    order = pd.DataFrame({"case_id": ["s001"], "item": accepted_items[:1], "date": ["2025-12-31"], "quantity": [1]})
    agreed = editing.with_case_changed(wholesale, "s001", add=accepted_items).append(order)
    assert np.nansum(agreed.line_values) == pytest.approx(wholesale.append(order).line_values.sum())
    pd.testing.assert_frame_equal(run_time_split(agreed), run_time_split(wholesale.append(order)))
