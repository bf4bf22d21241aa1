"""The Campaign panel from Python."""

import io
import re

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.widgets.panels.campaign import jobs


def create_panel(sample: str) -> bz.Campaign:
    """Return the panel for a sample, with lists of three best sellers."""
    workspace = bz.Workspace(sample)
    workspace.change(adviser="Popular", campaign=bz.CampaignSettings(n=3))
    return bz.Campaign(workspace).wait()


def test_white_space_caption_states_total_and_list_limit():
    panel = create_panel("wholesale")
    all_offers = bz.Popular().fit(panel.workspace.cases).recommend_all(n=len(panel.workspace.cases.items))
    total_match = re.search(r"([\d,]+) in all", panel.body.value)
    assert float(total_match[1].replace(",", "")) == pytest.approx(all_offers["value"].sum(), abs=1)
    assert "at most 3 offers a customer" in panel.body.value
    panel.workspace.close()


@pytest.mark.parametrize(("sample", "has_prices"), [("wholesale", True), ("bi_consultancy", False)])
def test_totals_show_currency_only_with_prices(sample, has_prices):
    panel = create_panel(sample)
    assert ("EUR" in panel.totals.value) == has_prices
    panel.workspace.close()


def test_export_prospects_contains_only_requested_item():
    cases = bz.sample("wholesale")
    model = bz.Popular().fit(cases)
    name = cases.item_names[0]
    forecast = jobs.create_cached_forecast(model, bz.CampaignSettings().listing)
    table = pd.read_csv(io.BytesIO(jobs.export_prospects(forecast, name, bz.CampaignSettings(), ".csv")))
    assert set(table["name"]) == {name}
