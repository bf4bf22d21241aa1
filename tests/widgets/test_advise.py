import html
import re
from dataclasses import dataclass
from threading import Event

import pytest

import bizrec_widgets as bz
from bizrec_widgets.widgets.panels.advise import report_form
from tests.advice.report.helpers import SECRETS, extract_all_text, make_confidential_cases, parse_report_lists
from tests.widgets.probes import click_button, find_control, find_field, get_view_text


@pytest.fixture
def create_panel():
    workspaces = []

    def create(cases=None):
        workspaces.append(bz.Workspace(cases))
        workspaces[-1].adviser = "Hybrid"
        return bz.Advise(workspaces[-1]).wait()

    yield create
    for workspace in workspaces:
        workspace.close()


def get_listed_names(panel):
    return [html.unescape(name) for name in re.findall('class="bz-item-name">(.*?)</b>', panel.list.value)]


def download_report(panel, monkeypatch, button="Web page"):
    """Click a download button, and return the file, built synchronously."""
    files = []
    monkeypatch.setattr(panel, "download_later", lambda name, build_file, *inputs: files.append(build_file(*inputs)))
    click_button(panel, button)
    return files[0]


@pytest.mark.parametrize("clears_first", [True, False])
def test_new_client_inherits_no_data_from_known_customer(create_panel, monkeypatch, clears_first):
    panel = create_panel(make_confidential_cases())
    find_field(panel, "Known customer").value = "Zq5name Holdings"
    assert find_field(panel, "Internal remark").value.startswith("zqremark5")
    find_field(panel, "Name other clients").value = True
    if clears_first:
        find_field(panel, "Known customer").value = ""
    find_field(panel, "Customer").value = "Ours"
    panel.wait().click("accept", "Footfall")
    assert panel.workspace.engagement == bz.Engagement({"customer": "Ours", "industry": "Energy"}, ["Footfall"])
    assert SECRETS.findall(extract_all_text(download_report(panel.wait(), monkeypatch))) == []


def test_keep_case_requires_confirmation_and_preserves_accepted_items_in_report(create_panel, monkeypatch):
    panel = create_panel(make_confidential_cases())
    workspace = panel.workspace
    before = workspace.cases
    find_field(panel, "Known customer").value = "BP"
    find_field(panel, "Industry").value = "Energy"
    find_field(panel, "Add an item").value = "grid LOAD"
    panel.click("accept", "Margin")
    find_field(panel, "New case’s id").value = "zq0id"
    click_button(panel, "Keep as a case")
    assert "taken" in find_control(panel, "New case’s id").message
    find_field(panel, "New case’s id").value = "second"
    click_button(panel, "Keep as a case")
    assert workspace.cases is before
    panel.click("confirm")
    assert workspace.cases.items_of("second") == ["Grid load", "Margin"]
    assert workspace.cases.without(["second"]).cases.equals(before.cases)
    assert workspace.cases.items_of("zq0id") == before.items_of("zq0id")
    panel.click("release", "Margin")
    page = download_report(panel.wait(), monkeypatch).decode()
    assert "<h4>Margin</h4>" in page.partition("<h2>Agreed")[2].partition("</section>")[0]
    assert "<li>Grid load</li>" in page


def test_update_case_requires_confirmation_and_adds_no_case(create_panel):
    panel = create_panel(make_confidential_cases())
    find_field(panel, "Known customer").value = "BP"
    panel.click("accept", "Margin")
    click_button(panel, "Update its case")
    assert "Margin" not in panel.workspace.cases.items_of("zq0id")
    panel.click("confirm")
    assert "Margin" in panel.workspace.cases.items_of("zq0id")
    assert len(panel.workspace.cases) == 12


def test_new_engagement_is_empty_and_previous_is_restored_by_name(create_panel):
    panel = create_panel()
    find_field(panel, "Engagement").value = "Stadtwerke"
    find_field(panel, "Industry").value = "Energy"
    find_field(panel, "Name other clients").value = True
    panel.click("accept", "Revenue")
    first = get_listed_names(panel.wait())
    click_button(panel, "New client")
    assert not find_field(panel, "Name other clients").value
    assert not find_field(panel, "Industry").value
    assert get_listed_names(panel.wait()) != first
    find_field(panel, "Switch to").value = "Stadtwerke"
    assert get_listed_names(panel.wait()) == first


def test_method_dropdown_follows_recommender_rename(create_panel):
    panel = create_panel()
    workspace = panel.workspace
    workspace.compare({"Mine": bz.Linear()})
    find_field(panel, "Method").value = "Mine"
    workspace.rename_recommender("Mine", "Ours")
    assert find_field(panel.wait(), "Method").value == "Ours"
    assert panel.listing.proposal.model.recommender == bz.Linear()


def make_slow_recommender(on_prepare):
    @dataclass(frozen=True)
    class Slow(bz.Recommender):
        subtracts = False

        def prepare(self, cases, cache):
            on_prepare()

        def score(self, queries):
            return bz.Popular().score(queries)

    return Slow()


def test_report_uses_displayed_hybrid_list_while_method_is_fitting(create_panel, monkeypatch):
    panel = create_panel()
    workspace = panel.workspace
    find_field(panel, "Industry").value = "Water"
    hybrid_names = get_listed_names(panel.wait())
    fit_allowed = Event()
    try:
        workspace.change(comparison={"Slow": make_slow_recommender(lambda: fit_allowed.wait(60))}, adviser="Slow")
        assert "Slow is still learning" in get_view_text(panel)
        listed = parse_report_lists(download_report(panel, monkeypatch), ".html")["Recommended"]
    finally:
        fit_allowed.set()
    assert [name for name, _ in listed] == hybrid_names != get_listed_names(panel.wait())
    assert "still learning" not in get_view_text(panel)


def test_failed_fit_shows_error_and_falls_back_to_hybrid(create_panel):
    def raise_input_error():
        raise bz.InputError("there are too many items.")

    panel = create_panel()
    panel.workspace.change(comparison={"Slow": make_slow_recommender(raise_input_error)}, adviser="Slow")
    panel.wait().click("accept", "Revenue")
    text = get_view_text(panel.wait())
    assert "still learning" not in text
    assert "too many items" in text
    assert "has not learned" in text
    assert len(get_listed_names(panel)) == 10


def test_report_from_stale_listing_reflects_latest_rejection(create_panel):
    panel = create_panel()
    stale = panel.listing
    first = stale.proposal.lists[0].items[0].item
    content = report_form._export_report(
        ".xlsx", stale, stale.engagement.judging(first, False), bz.RedactionPolicy(), 10, "one", None
    )
    panel.click("reject", first)
    assert [name for name, _ in parse_report_lists(content, ".xlsx")["Recommended"]] == get_listed_names(panel.wait())


def test_form_preserves_value_missing_from_dropdown(create_panel):
    panel = create_panel()
    engagement = bz.Engagement({"process": "Marketing", "target_group": "Owners;EMPLOYEES"})
    panel.workspace.engagement = engagement
    assert find_field(panel.wait(), "Process").children[0].value == "Marketing"
    assert find_field(panel, "Target group").children[0].value == ("Owners", "employees")
    assert panel.workspace.engagement == engagement


def test_invalid_input_shows_error_at_its_field(create_panel):
    panel = create_panel("wholesale")
    find_field(panel, "Known customer").value = "Hotle 2"
    assert "Did you mean 'Hotel 2'" in find_control(panel, "Known customer").message
    find_field(panel, "is").value = "Bakerry"
    assert "No case has the shop" in find_control(panel, "is").message
    assert panel.workspace.engagement == bz.Engagement()
