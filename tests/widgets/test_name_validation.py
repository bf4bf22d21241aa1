"""Edits that would create a misspelt value or an ambiguous item name."""

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.cases import editing
from tests.widgets.probes import click_button, find_field, get_view_text


@pytest.fixture(scope="module")
def cases():
    items = pd.DataFrame({"item": ["P1", "P2", "P3", "P4", "P5"], "name": ["Saw", "Drill", "Rope", "Rope", "Borer"]})
    selections = pd.DataFrame({"case_id": ["c1", "c1", "c2", "c2", "c3"], "item": items["item"]})
    profiles = pd.DataFrame({"case_id": ["c1", "c2", "c3"], "region": ["North", "Nord", "South"]})
    schema = {"attributes": {"region": {"kind": "category"}}}
    loaded = bz.load({"cases": profiles, "selections": selections, "items": items}, schema=schema)
    return editing.with_items_merged(loaded, "P2", ["P5"])


@pytest.mark.parametrize("name", ["Drill", " DRILL ", "p2", "Borer", "P5", "Rope"])
def test_an_item_cannot_take_the_id_name_or_alias_of_another(cases, name):
    with pytest.raises(bz.InputError, match="is taken"):
        editing.with_item_changed(cases, "P1", {"name": name})
    with pytest.raises(bz.InputError, match="is taken"):
        editing.with_item(cases, "P9", {"name": name})
    with pytest.raises(bz.InputError, match="is taken"):
        editing.with_item(cases, name)


@pytest.mark.parametrize(("name", "expected"), [("DRILL", "DRILL"), ("Borer", "Borer"), ("", "P2")])
def test_an_item_can_take_its_own_id_name_or_alias(cases, name, expected):
    assert editing.with_item_changed(cases, "P2", {"name": name}).item_names[1] == expected


def test_items_imported_with_duplicate_names_stay_editable(cases):
    assert editing.with_item_changed(cases, "P3", {"price": 2}).item_prices[2] == 2


def test_merging_into_an_unknown_value_needs_confirmation(cases):
    panel = bz.Data(cases)
    panel.page("Vocabulary")
    find_field(panel, "Names of").label = "Region"
    find_field(panel, "Merge").value = "Nord"
    find_field(panel, "into").value = "Nortth"
    click_button(panel, "Merge these two")
    assert panel.workspace.cases is cases
    assert "Did you mean &#39;North&#39;?" in get_view_text(panel)
    panel.click("decline")
    assert (panel.workspace.cases, find_field(panel, "into").value) == (cases, "Nortth")

    find_field(panel, "into").value = "Scandinavia"
    click_button(panel, "Merge these two")
    panel.click("confirm")
    assert list(panel.workspace.cases.cases["region"]) == ["North", "Scandinavia", "South"]
    panel.close()
