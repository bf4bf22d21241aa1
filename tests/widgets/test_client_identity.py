"""Entering another client never overwrites an engagement, and keeping a client never duplicates it."""

from dataclasses import replace

import pandas as pd
import pytest

import bizrec_widgets as bz
from tests.widgets.probes import click_button, find_field, get_view_text

NAMES = ["Stadtwerke Nord", "Müller Bakery", "Hotel 2", "Meier", "Maier"]


@pytest.fixture
def panel():
    table = pd.DataFrame({"customer": NAMES, "industry": "Energy", "process": "Sales", "items": "Load;Margin;Stock"})
    table.loc[0, "items"] = "Load"
    schema = {"label": "customer", "partition": "process", "attributes": {"industry": {"kind": "category"}}}
    panel = bz.Advise(bz.load(table, schema))
    panel.workspace.adviser = "Hybrid"
    yield panel
    panel.close()


def record_decisions(panel):
    workspace = panel.workspace
    workspace.engagement = replace(
        workspace.engagement, accepted=["Margin"], rejected=["Stock"], comment="Go", notes="Call"
    )
    return workspace.engagement


def test_selecting_known_customer_preserves_open_engagement(panel):
    workspace = panel.workspace
    expected = record_decisions(panel)
    find_field(panel, "Known customer").value = "Hotel 2"
    assert workspace.engagements["Client 1"] == expected
    assert (workspace.engagement.company["customer"], workspace.engagement.accepted) == ("Hotel 2", ())
    workspace.undo()
    assert dict(workspace.engagements) == {"Client 1": expected}


def test_reselecting_customer_resumes_its_engagement(panel):
    workspace = panel.workspace
    find_field(panel, "Known customer").value = "Hotel 2"
    expected = record_decisions(panel)
    for name in ("HOTEL 2", "Meier", "Maier", "Hotel 2"):
        find_field(panel, "Known customer").value = name
    assert workspace.engagement == expected
    assert len(workspace.engagements) == 2


def test_clearing_the_known_customer_keeps_its_engagement(panel):
    find_field(panel, "Known customer").value = "Hotel 2"
    expected = record_decisions(panel)
    find_field(panel, "Known customer").value = ""
    next_client = bz.Engagement({"process": "Sales", "industry": "Energy"})
    assert list(panel.workspace.engagements.values()) == [expected, next_client]


@pytest.mark.parametrize(
    ("name", "new_name"),
    [("Stadtwerke Nord", "Stadwerke Nord"), ("Müller Bakery", "Mueller Bakrey"), ("Hotel 2", "Hotel-2"), ("Meier", "")],
)
def test_a_respelled_name_is_a_correction(panel, name, new_name):
    find_field(panel, "Known customer").value = name
    before = record_decisions(panel)
    find_field(panel, "Customer").value = new_name
    expected = replace(before, company={**before.company, "customer": new_name})
    assert dict(panel.workspace.engagements) == {"Client 1": expected}


@pytest.mark.parametrize(
    ("name", "new_name"), [("Stadtwerke Nord", "Stadtwerke Süd"), ("Hotel 2", "Hotel 3"), ("Meier", "Maier")]
)
def test_a_different_name_starts_an_engagement_and_can_be_turned_into_a_rename(panel, name, new_name):
    workspace = panel.workspace
    find_field(panel, "Known customer").value = name
    before = record_decisions(panel)
    find_field(panel, "Customer").value = new_name
    next_client = bz.Engagement({"customer": new_name, "process": "Sales", "industry": "Energy"})
    assert list(workspace.engagements.values()) == [before, next_client]
    assert f"Rename {name} instead" in get_view_text(panel)
    panel.click("rename-client", "Client 1")
    assert dict(workspace.engagements) == {
        "Client 1": replace(before, company={**before.company, "customer": new_name})
    }


def test_a_name_typed_after_clearing_the_field_is_still_another_client(panel):
    find_field(panel, "Known customer").value = "Hotel 2"
    find_field(panel, "Customer").value = ""
    find_field(panel, "Customer").value = "Ours"
    assert panel.workspace.engagement.customer is None


def keep_case(panel):
    click_button(panel, "Keep as a case")
    panel.click("confirm")


def test_keep_case_twice_updates_existing_case(panel):
    workspace = panel.workspace
    find_field(panel, "Customer").value = "Bakrey"
    record_decisions(panel)
    keep_case(panel)
    find_field(panel, "Customer").value = "Bakery"
    panel.click("accept", "Load")
    keep_case(panel)
    assert list(workspace.cases.labels).count("Bakery") == 1
    assert len(workspace.cases) == len(NAMES) + 1
    assert workspace.cases.items_of(workspace.engagement.customer) == ["Load", "Margin"]


def test_keep_case_in_another_partition_adds_case(panel):
    find_field(panel, "Known customer").value = "Hotel 2"
    record_decisions(panel)
    find_field(panel, "Process").value = "Finance"
    keep_case(panel)
    assert sorted(panel.workspace.cases.cases.query("customer == 'Hotel 2'")["process"]) == ["Finance", "Sales"]
