"""Rules apply equally to lists and prospects, in Python, the CLI and saved work."""

import json

import pytest
from click.testing import CliRunner

import bizrec_widgets as bz
from bizrec_widgets.cli import main

MARGIN_RANGE = [{"margin": "> 2"}, {"margin": "< 4"}]


@pytest.fixture(scope="module")
def model():
    return bz.Popular().fit(bz.sample("wholesale"))


def find_item(model, in_stock: str) -> str:
    items = model.cases.items
    return items["item"][(items["in_stock"] == in_stock) & (model.cases.matrix.sum(axis=0) > 0)].iloc[0]


def run_campaign(*arguments) -> list[dict]:
    result = CliRunner().invoke(main, ["campaign", *map(str, arguments), "-r", "popular", "--format", "json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("cap", [None, 4])
def test_prospects_are_empty_for_excluded_item(model, cap):
    item = find_item(model, "no")
    assert len(model.prospects(item)) > 0
    prospects = model.prospects(item, where={"in_stock": "yes"}, most_per_item=cap)
    assert prospects.empty
    assert "fails the rule in_stock 'yes'" in prospects.attrs["notes"][0]


@pytest.mark.parametrize("by", ["chance", "value"])
def test_item_cap_keeps_top_prospects(model, by):
    item = find_item(model, "yes")
    capped = model.prospects(item, by=by, where={"in_stock": "yes"}, most_per_item=4)
    assert capped["customer"].tolist() == model.prospects(item, n=4, by=by)["customer"].tolist()


def test_where_applies_both_rules_on_one_column(model):
    margins = model.cases.items.set_index("item")["margin"].astype(float)
    offered = model.recommend_all(n=20, where=MARGIN_RANGE)["item"]
    assert len(offered) > 0
    assert margins[offered].between(2, 4, inclusive="neither").all()


def test_campaign_command_adds_rules_to_saved_rules(model, tmp_path):
    path = tmp_path / "work.bizrec"
    workspace = bz.Workspace(model.cases)
    workspace.campaign = bz.CampaignSettings(where=[{"in_stock": "yes"}, *MARGIN_RANGE], most_per_item=4)
    workspace.save(path)
    workspace.close()
    rules = [{"in_stock": "yes"}, *MARGIN_RANGE, {"margin": "> 1"}, {"margin": "< 3"}]
    expected = model.recommend_all(where=rules, most_per_item=4)["item"].tolist()
    assert [row["item"] for row in run_campaign(path, "--where", "margin=> 1", "--where", "margin=< 3")] == expected
    assert len(run_campaign(path, "--item", expected[0])) == 4
    assert run_campaign("wholesale", "--item", find_item(model, "no"), "--where", "in_stock=yes") == []
