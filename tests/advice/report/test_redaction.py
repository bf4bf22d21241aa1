"""The allow list, the name check and releases, in reports and in exported settings."""

import json
import re
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.advice.redaction.redactor import WITHHELD, Redactor
from bizrec_widgets.cases import editing
from tests.advice.report.helpers import (
    SECRETS,
    SUFFIXES,
    extract_all_text,
    make_confidential_cases,
    make_confidential_table,
    parse_report_lists,
)

CLIENT = bz.Engagement({"customer": "Ours", "industry": "Retail", "goal": "grow"}, ["=1+1"])
FIRM_ITEMS = {
    "Korvik AG": "Revenue; Margin; Korvik plant uptime",
    "Brühl GmbH": "Revenue; Margin; Waste; Bruehl returns",
    "Tavo": "Revenue; Footfall; Waste; Tavo basket size",
    "Ostra": "Revenue; Footfall; Waste; Price gap to Tavo",
    "Denko": "Revenue; Margin; Denkoumsatz",
    "Quenby": "Revenue; Project Heron savings",
}
COMMON_ITEMS = {"Revenue", "Margin", "Waste"}


def load_firm(items_by_customer=FIRM_ITEMS, **tables):
    cases = pd.DataFrame({"customer": list(items_by_customer), "items": list(items_by_customer.values())})
    cases["case_id"] = [f"k{index}" for index in range(len(cases))]
    return bz.load({"cases": cases, **tables}, {"label": "customer", "attributes": {}})


def load_shared_item(client, item):
    """Return a case base in which `client` and two others hold `item`."""
    return load_firm(dict.fromkeys([client, "Ostra", "Quenby"], f"Revenue;{item}"))


def list_disclosed_items(cases, policy=None, engagement=None):
    redactor = Redactor(cases, policy or bz.RedactionPolicy(), engagement)
    return {redactor.redact_item(item).name for item in cases.item_ids} - {WITHHELD}


def write_report(tmp_path, suffix, model, engagement, **options):
    return bz.write_report(tmp_path / f"r{suffix}", model, engagement, n=30, overwrite=True, **options).read_bytes()


@pytest.fixture
def open_workspace():
    workspaces = []

    def open_source(source):
        workspaces.append(bz.Workspace(source))
        return workspaces[-1]

    yield open_source
    for workspace in workspaces:
        workspace.close()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("recommender", [bz.Auto(), bz.Hybrid()], ids=["auto", "hybrid"])
def test_report_discloses_no_other_client_unless_requested(recommender, suffix, tmp_path):
    model = recommender.fit(make_confidential_cases())
    redacted = extract_all_text(write_report(tmp_path, suffix, model, CLIENT.judging("Sales at Zq3name", False)))
    assert SECRETS.findall(redacted) == []
    assert all(text in redacted for text in ("Ours", "Footfall", WITHHELD, "at least 3 clients have it"))
    assert "No other client is named" not in redacted
    named = extract_all_text(write_report(tmp_path, suffix, model, CLIENT, name_clients=True))
    assert all(text in named for text in ("Novartis Pharma AG", "BP fuel card volume"))
    assert not any(text in named for text in ("zqremark", "at least 3 clients have it"))


def test_item_needs_three_customers_or_a_release():
    cases = load_firm()
    assert list_disclosed_items(cases) == COMMON_ITEMS
    assert list_disclosed_items(cases, bz.RedactionPolicy(["Tavo basket size"])) == {*COMMON_ITEMS, "Tavo basket size"}
    assert list_disclosed_items(cases, bz.RedactionPolicy(withheld_items=["Waste"])) == {"Revenue", "Margin"}
    released = list_disclosed_items(cases, bz.RedactionPolicy(is_catalogue_released=True))
    assert released >= {*COMMON_ITEMS, "Footfall", "Project Heron savings"}
    assert not released & {"Korvik plant uptime", "Bruehl returns", "Tavo basket size", "Price gap to Tavo"}


@pytest.mark.parametrize("role", ["label", "group"])
def test_cases_of_one_customer_count_once(role):
    rows = [(f"k{index}", name, "Revenue;Heron") for index, name in enumerate(["Tavo", "TAVO", "Tavo", "Ostra"])]
    table = pd.DataFrame([*rows, ("k4", "Denko", "Revenue")], columns=["case_id", "customer", "items"])
    cases = bz.load(table, {role: "customer", "attributes": {}})
    assert list_disclosed_items(cases) == {"Revenue"}
    reasons = bz.Advice(bz.Popular().fit(cases), bz.Engagement()).reasons()["reason"].tolist()
    assert reasons == ["All 5 past cases have this.", "Too few of the past cases have this to give a count."]


@pytest.mark.parametrize(
    ("client", "item"),
    [
        ("Nestlé S.A.", "NESTLE rebate"),
        ("AT&T Inc.", "Rebate at AT&T"),
        ("E.ON SE", "EON rebate"),
        ("3M", "3M_rebate"),
        ("Siemens", "RebateSiemensEMEA"),
        ("Novartis", "Novartisrabatt"),
        ("Brühl GmbH & Co. KG", "Bruehl returns"),
        ("Bruehl", "Brühl returns"),
        ("Melva Group", "Melva2025 target"),
        ("L'Arvo", "Larvo listing fee"),
        ("Газпром", "Скидка Газпром"),
        ("华联有限公司", "对华联的销售额"),
    ],
)
def test_name_check_withholds_a_common_item_with_a_client_name(client, item):
    cases = load_shared_item(client, item)
    assert list_disclosed_items(cases) == {"Revenue"}
    assert list_disclosed_items(cases, engagement=bz.Engagement({"customer": client})) == {"Revenue", item}


@pytest.mark.parametrize(
    ("client", "item"),
    [("Nordic Energy", "Energy sold"), ("Stra", "Cost rate"), ("17", "Top 17"), ("AES Corp", "Paid as cash")],
)
def test_name_check_ignores_partial_names_and_numbers(client, item):
    assert item in list_disclosed_items(load_shared_item(client, item))


@pytest.mark.parametrize(
    "edit",
    [
        lambda workspace: workspace.merge_values("customer", "Denko", ["Tavo"]),
        lambda workspace: workspace.revise(editing.without_cases(workspace.cases, ["k0"])),
        lambda workspace: workspace.revise(editing.with_case_changed(workspace.cases, "k0", {"customer": "Pellin"})),
    ],
    ids=["merged", "deleted", "renamed"],
)
def test_name_check_includes_former_clients(edit, open_workspace, tmp_path):
    workspace = open_workspace(load_firm(dict.fromkeys(["Tavo", "Ostra", "Quenby", "Denko"], "Revenue;Gap to Tavo")))
    edit(workspace)
    reopened = open_workspace(workspace.save(tmp_path / "work.bizrec"))
    assert list_disclosed_items(reopened.cases, reopened.redaction_policy) == {"Revenue"}


def test_client_sees_the_items_that_it_alone_holds():
    cases = load_firm()
    for engagement in (bz.Engagement({"customer": "quenby"}), bz.Engagement(customer="k5")):
        assert list_disclosed_items(cases, engagement=engagement) == {*COMMON_ITEMS, "Project Heron savings"}
    assert list_disclosed_items(cases, engagement=bz.Engagement({"customer": "Shell"}, customer="k5")) == COMMON_ITEMS
    assert list_disclosed_items(cases, engagement=bz.Engagement(customer="k3")) == COMMON_ITEMS


def test_accepting_a_withheld_item_and_keeping_the_case_discloses_nothing(open_workspace):
    workspace = open_workspace(load_firm())
    workspace.engagement = bz.Engagement({"customer": "Ours"}, ["Project Heron savings"])
    workspace.keep_case("ours")
    assert list_disclosed_items(workspace.cases, workspace.redaction_policy, workspace.engagement) == COMMON_ITEMS
    workspace.revise(editing.without_cases(workspace.cases, ["k5"]))
    assert list_disclosed_items(workspace.cases, workspace.redaction_policy, workspace.engagement) == COMMON_ITEMS


def test_item_outside_the_item_list_is_printed_only_if_existing_or_released(open_workspace, tmp_path):
    workspace = open_workspace(load_firm())
    workspace.engagement = bz.Engagement(accepted=["Orbits"], existing=["Payroll"])
    model = workspace.model(bz.Popular())
    text = write_report(tmp_path, ".html", model, workspace.engagement).decode()
    assert ("Payroll" in text, "Orbits" in text) == (True, False)
    workspace.release_items("Orbits")
    assert b"Orbits" in write_report(tmp_path, ".html", model, workspace.engagement, policy=workspace.redaction_policy)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_id_category_and_definition_of_a_disclosed_item_are_checked(suffix, tmp_path):
    items = pd.DataFrame(
        [
            ("TAVO_01", "Bids won", "Tavo figures", "Unlike Project Heron savings, it is gross."),
            ("Revenue", "", "Finance", "Net sales."),
        ],
        columns=["item", "name", "category", "description"],
    )
    cases = load_firm({name: f"{held_items};TAVO_01" for name, held_items in FIRM_ITEMS.items()}, items=items)
    text = extract_all_text(write_report(tmp_path, suffix, bz.Popular().fit(cases), bz.Engagement()))
    assert all(expected in text for expected in ("Bids won", "Finance", "Net sales."))
    assert re.findall("tavo|heron", text, re.IGNORECASE) == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_rewording_replaces_the_name_in_lists_and_reasons(suffix, tmp_path):
    table = make_confidential_table()
    for row in (0, 4, 5):
        table.at[row, "items"] = ["Total revenue", "BP fuel card volume", "Mileage"]
    model = bz.Linear().fit(bz.load(table, {"label": "customer"}))
    rewordings = {"BP fuel card volume": "Fleet spend", "Novartis tender share": "Bids won"}
    engagement = bz.Engagement(accepted=["BP fuel card volume"], rewordings=rewordings)
    content = write_report(tmp_path, suffix, model, engagement)
    reason_by_name = dict(parse_report_lists(content, suffix)["Recommended"])
    assert "that have “Fleet spend” also" in reason_by_name["Mileage"]
    assert "Bids won" in reason_by_name
    assert SECRETS.findall(extract_all_text(content)) == []


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_note_is_printed_only_if_selected(suffix, tmp_path):
    model = bz.Popular().fit(make_confidential_cases())
    engagement = bz.Engagement(customer="zq5id")
    assert "zqremark" not in extract_all_text(write_report(tmp_path, suffix, model, engagement))
    engagement = replace(engagement, printed_notes=["internal_remark"])
    text = extract_all_text(write_report(tmp_path, suffix, model, engagement))
    assert "zqremark5" in text
    assert "Internal remark" in text
    assert "internal_remark" not in text


@pytest.mark.parametrize("recommender", [bz.Hybrid(), bz.Linear(), bz.Popular()], ids=repr)
def test_reasons_count_at_least_three_holders(recommender, consultancy):
    engagement = bz.Engagement({"process": "Sales", "industry": "Energy"}, ["Revenue"])
    reasons = bz.Advice(recommender.fit(consultancy), engagement).reasons(200)["reason"]
    holder_counts = reasons[~reasons.str.startswith("Too few")].str.extract(r"^(?:All )?(\d+) ")[0].astype(int)
    assert holder_counts.min() == 3


def test_cohort_of_one_customer_is_not_counted():
    rows = [("Tavo", "Energy", "Revenue;Load")] * 4 + [(f"Firm {index}", "Retail", "Revenue") for index in range(20)]
    rows += [("Ostra", "Retail", "Load"), ("Denko", "Retail", "Load")]
    table = pd.DataFrame(rows, columns=["customer", "industry", "items"]).rename_axis("case_id").reset_index()
    cases = bz.load(table, {"label": "customer", "attributes": {"industry": {"kind": "category"}}})
    model = bz.CaseBased({"industry": 1}, neighbours=4).fit(cases)
    assert bz.explain(model, "Load", {"industry": "Energy"}).reason == "6 of the 26 past cases have this."


def test_workbook_omits_the_score_behind_a_suppressed_count(tmp_path):
    path = bz.write_report(tmp_path / "r.xlsx", bz.Popular().fit(load_firm()), bz.Engagement())
    _, *rows = openpyxl.load_workbook(path)["Recommended"].values
    assert {row[1] for row in rows if row[3] is not None} == COMMON_ITEMS


def test_release_is_undoable_and_saved(open_workspace, tmp_path):
    workspace = open_workspace(load_firm())
    workspace.release_items(["footfall"])
    workspace.release_catalogue()
    expected = bz.RedactionPolicy(["Footfall"], is_catalogue_released=True)
    assert open_workspace(workspace.save(tmp_path / "work.bizrec")).redaction_policy == expected
    workspace.undo()
    assert workspace.redaction_policy == bz.RedactionPolicy(["Footfall"])
    workspace.withhold_items(["Footfall"])
    assert list_disclosed_items(workspace.cases, workspace.redaction_policy) == COMMON_ITEMS
    with pytest.raises(bz.InputError, match="Did you mean 'Footfall'"):
        workspace.release_items(["Revenue", "Fotfall"])
    assert workspace.redaction_policy.released_items == ()


def test_release_follows_a_rename_and_ends_with_the_item(open_workspace):
    workspace = open_workspace(load_firm())
    workspace.release_items(["Footfall"])
    workspace.revise(editing.with_item_changed(workspace.cases, "Footfall", {"name": "Visitors"}))
    assert "Visitors" in list_disclosed_items(workspace.cases, workspace.redaction_policy)
    workspace.revise(editing.without_items(workspace.cases, ["Footfall"]))
    workspace.revise(editing.with_item(workspace.cases, "Footfall", {"name": "Heron visits"}))
    assert list_disclosed_items(workspace.cases, workspace.redaction_policy) == COMMON_ITEMS


def test_merge_transfers_neither_support_nor_release_to_a_rare_name(open_workspace):
    workspace = open_workspace(load_firm())
    workspace.release_items(["Footfall"])
    workspace.merge_items("Project Heron savings", ["Footfall", "Waste"])
    assert list_disclosed_items(workspace.cases, workspace.redaction_policy) == {"Revenue", "Margin"}
    workspace.release_items(["Project Heron savings"])
    assert "Project Heron savings" in list_disclosed_items(workspace.cases, workspace.redaction_policy)


def test_export_keeps_the_knowledge_of_disclosed_items(open_workspace):
    clusters = pd.DataFrame({"cluster": ["Heron", "Heron", "Core", "Core"], "note": "Private"})
    clusters["item"] = ["Project Heron savings", "Margin", "Revenue", "Margin"]
    workspace = open_workspace(load_firm(clusters=clusters))
    workspace.merge_items("Margin", ["Waste", "Denkoumsatz"])
    tables = json.loads(workspace.settings_bytes())["tables"]
    assert tables["aliases"]["alias"] == ["Waste"]
    assert tables["clusters"] == {"cluster": ["Core", "Core", "No. 2"], "item": ["Margin", "Revenue", "Margin"]}
    workspace.release_items(["Project Heron savings"])
    assert json.loads(workspace.settings_bytes())["tables"]["clusters"]["cluster"] == ["Core", "Core", "Heron", "Heron"]
