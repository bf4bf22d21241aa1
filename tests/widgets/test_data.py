"""The Data panel's pages, from Python."""

import html
import re

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.embeddings import sentence_model
from bizrec_widgets.widgets.controls.layout import iter_widget_tree
from bizrec_widgets.widgets.panels.data.records import (
    COUNT_COLUMN,
    HAS_ITEM_COLUMN,
    RecordQuery,
    build_case_table,
    build_item_table,
)
from tests.widgets.probes import click_button, find_control, find_field, get_view_text

SCHEMA = {"label": "firm", "attributes": {"region": {"kind": "category"}, "staff": {"kind": "number"}}}


@pytest.fixture(scope="module")
def firms():
    indices = pd.RangeIndex(45)
    cases = pd.DataFrame({"case_id": [f"c{n}" for n in indices], "firm": [f"Firm {n}" for n in indices]})
    cases["region"] = ["North", "South", "Nord"] * 15
    cases["staff"] = [""] + [str(n * 50) for n in indices[1:]]
    cases.loc[7, "firm"] = "<img src=x>"
    selections = [(f"c{n}", item) for n in indices for item in ("Saw", "Drill", "Rope")[: 1 + n % 3]]
    selections += [("c0", "Gross margin"), ("c1", "Gross margin"), ("c2", "Gross-Margin")]
    selections += [("c0", "Order intake"), ("c1", "Order intake"), ("c3", "Order in-take")]
    return bz.load({"cases": cases, "selections": pd.DataFrame(selections, columns=["case_id", "item"])}, schema=SCHEMA)


@pytest.fixture
def panel(firms):
    panel = bz.Data(firms)
    yield panel
    assert panel.wait().workspace.error == ""
    panel.close()


def find_action_keys(widget, action):
    return re.findall(rf'data-action="{action}" data-key="([^"]*)"', widget.value)


def query_record_ids(records, **query_options):
    return records.ids[records.find_indices(RecordQuery(**query_options))].tolist()


def test_record_search_filter_and_sort_match_pandas(firms):
    records = build_case_table(firms)
    table = firms.cases.assign(staff=pd.to_numeric(firms.cases.staff), size=firms.sizes)
    assert query_record_ids(records)[:4] == ["c7", "c0", "c1", "c2"]
    assert query_record_ids(records)[10:12] == ["c10", "c11"]
    assert set(query_record_ids(records, search="FIRM sou")) == set(table.query("region == 'South'").case_id) - {"c7"}
    conditions = (("staff", "< 900"), ("region", "not North"), (HAS_ITEM_COLUMN, "rope"))
    assert set(query_record_ids(records, conditions=conditions)) == set(
        table.query("staff < 900 and region == 'Nord'").case_id
    )
    for descending in (False, True):
        expected = table.sort_values("staff", ascending=not descending, na_position="last").case_id.tolist()
        assert query_record_ids(records, sort_by="staff", descending=descending) == expected
    assert query_record_ids(build_item_table(firms), sort_by=COUNT_COLUMN, descending=True)[:3] == [
        "Saw",
        "Drill",
        "Rope",
    ]


def test_paging_lists_each_case_once_and_escapes_names(panel, firms):
    table = panel.page("Cases").browser.table
    assert "&lt;img src=x&gt;" in table.value and "<img" not in table.value
    seen = find_action_keys(table, "open-case")
    for _ in range(2):
        panel.click("page-cases", "next")
        seen += find_action_keys(table, "open-case")
    assert sorted(seen) == sorted(firms.case_ids)
    panel.click("page-cases", "next")
    assert "41–45 of 45 cases" in table.value


def test_invalid_filter_shows_error_at_its_field(panel):
    panel.page("Cases")
    find_field(panel, "Filter by").label = "Has the item"
    find_field(panel, "is").value = "Rop"
    assert "Did you mean 'Rope'?" in find_control(panel, "is").message


def test_each_case_edit_is_one_undo_step(panel, firms):
    workspace = panel.workspace
    panel.page("Cases")
    find_field(panel, "New case").value = "new"
    find_field(panel, "Region").value = "West"
    find_field(panel, "Add an item").value = "drill"
    find_field(panel, "Add an item").value = "Saw"
    panel.click("remove-item-from-case", "Drill")
    assert workspace.cases.cases.set_index("case_id").region["new"] == "West"
    assert workspace.cases.items_of("new") == ["Saw"]
    panel.click("delete-case", "new")
    assert "new" in workspace.cases.case_ids
    panel.click("confirm")
    assert "new" not in workspace.cases.case_ids
    for _ in range(6):
        workspace.undo()
    assert workspace.cases is firms and not workspace.store.history.can_undo


def test_invalid_input_stays_in_field_and_leaves_cases_unchanged(panel, firms):
    panel.workspace.read_case("c3")
    panel.click("edit-case", "c3")
    for label, text in (("Staff", "many"), ("Add an item", "Dril"), ("New case", "c4")):
        find_field(panel, label).value = text
        assert find_control(panel, label).message
        assert find_field(panel, label).value == text
    assert panel.workspace.cases is firms


def test_items_page_adds_edits_and_deletes_item(panel):
    workspace = panel.workspace
    page = panel.page("Items")
    find_field(panel, "New item").value = "K-1"
    find_field(panel, "Name").value = "Kiln"
    find_field(panel, "Category").value = "Ovens"
    assert workspace.cases.items.set_index("item").loc["K-1", ["name", "category"]].tolist() == ["Kiln", "Ovens"]
    panel.click("open-item", "Rope")
    assert "Held by 15 cases" in page.body.value
    panel.click("delete-item", "Rope")
    panel.click("confirm")
    assert workspace.cases.items_of("c5") == ["Drill", "Saw"]


def test_merge_is_one_undo_step_and_affects_only_clicked_pair(panel, firms):
    workspace = panel.workspace
    workspace.engagement = bz.Engagement({}, ["Gross-Margin"])
    synonyms = panel.page("Vocabulary").synonyms
    panel.wait()
    assert len(find_action_keys(synonyms, "merge")) == 2
    for _ in range(2):
        panel.click("merge", '["items", "Gross margin", "Gross-Margin"]')
    assert "Order in-take" in workspace.cases.item_ids and "Gross-Margin" not in workspace.cases.item_ids
    assert workspace.engagement.accepted == ("Gross margin",)
    workspace.undo()
    assert workspace.cases is firms and workspace.engagement.accepted == ("Gross-Margin",)


def test_value_merge_keeps_old_value_as_alias(panel):
    page = panel.page("Vocabulary")
    find_field(panel, "Names of").label = "Region"
    find_field(panel, "Merge").value = "Nord"
    find_field(panel, "into").value = "North"
    click_button(panel, "Merge these two")
    model = bz.CaseBased().fit(panel.workspace.cases)
    assert set(model.cases.cases.region) == {"North", "South"}
    pd.testing.assert_frame_equal(model.recommend({"region": "Nord"}), model.recommend({"region": "North"}))
    assert "North" in page.aliases.value


def test_columns_page_sets_kinds_roles_and_taxonomy(panel):
    workspace = panel.workspace
    panel.page("Columns")
    find_field(panel, "Staff").value = ""
    find_field(panel, "Region").value = "taxonomy"
    find_field(panel, "Node").value = "Cold"
    click_button(panel, "Set node")
    panel.click("pick-node", "North")
    find_field(panel, "Belongs to").value = "Cold"
    click_button(panel, "Set node")
    find_field(panel, "Customer").value = "firm"
    assert (workspace.cases.schema.names, workspace.cases.schema.group) == (["region"], "firm")
    assert workspace.cases.taxonomy.table.set_index("node").parent["North"] == "Cold"


def test_sentence_model_is_downloaded_only_on_button_click(panel, monkeypatch):
    fetched = []
    monkeypatch.setattr(sentence_model, "_LIBRARIES", ())
    monkeypatch.setattr(sentence_model, "download", fetched.append)
    monkeypatch.setattr(sentence_model, "is_available", lambda name: name in fetched)
    status = panel.page("Columns").model_status
    assert sentence_model.DEFAULT_MODEL in status.value and not panel.wait().workspace.scheduler.is_busy and not fetched
    click_button(panel, "Download the sentence model")
    panel.wait()
    assert fetched == [sentence_model.DEFAULT_MODEL] and "is on this computer" in status.value


def test_missing_extra_shows_install_hint_and_hides_download_button(panel, monkeypatch):
    monkeypatch.setattr(sentence_model, "_LIBRARIES", ("no_such_library",))
    page = panel.page("Columns")
    page.draw()
    assert "pip install" in page.model_status.value
    assert page._download_button.layout.display == "none"


def test_audit_updates_when_cases_change(panel, firms):
    findings = panel.page("Overview").findings
    small_cases = firms.without(firms.case_ids[10:])
    panel.workspace.revise(small_cases)
    panel.wait()
    assert "too little data" in findings.value
    panel.workspace.undo()
    panel.wait()
    assert "too little data" not in findings.value


def test_audit_shows_column_that_the_import_excluded(panel):
    rows = [(f"c{number}", f"item{number % 6}", (number % 6 == 0) * (20 + number)) for number in range(60)]
    findings = panel.page("Overview").findings
    panel.workspace.revise(bz.load(pd.DataFrame(rows, columns=["case_id", "items", "premium"])))
    panel.wait()
    assert "premium shows whether a case holds" in findings.value
    assert "found nothing" not in findings.value


def test_append_lines_is_idempotent_and_preserves_settings(panel, tmp_path):
    workspace = panel.workspace
    workspace.adjust(beta=0.8)
    lines = tmp_path / "May.csv"
    lines.write_text("case_id,item\nc0,Rope\nc99,Kiln\n")
    panel.page("Open and save")
    find_field(panel, "or from").value = str(lines)
    click_button(panel, "Add lines")
    assert "Added 2 lines, with 1 new case and 1 new item." in get_view_text(panel)
    assert (workspace.cases.items_of("c99"), workspace.hybrid.beta) == (["Kiln"], 0.8)
    click_button(panel, "Add lines")
    assert "nothing has changed" in get_view_text(panel)


def test_files_disabled_rejects_paths(firms, tmp_path):
    firms.save(tmp_path / "private.bizrec")
    panel = bz.Data(bz.Workspace(firms, files=False))
    panel.page("Open and save")
    find_field(panel, "Sample").value = str(tmp_path / "private.bizrec")
    click_button(panel, "Open")
    assert "upload a file" in find_control(panel, "Sample").message.lower()
    assert "Save as" not in {getattr(widget, "description", "") for widget in iter_widget_tree(panel)}
    panel.workspace.close()
    panel.close()


def test_showing_pages_leaves_state_unchanged(panel):
    before = panel.workspace.store.state
    for title in ("Cases", "Items", "Columns", "Vocabulary", "Open and save", "Overview"):
        panel.page(title)
        panel.wait()
    assert panel.workspace.store.state is before


def test_generated_code_reproduces_live_result(tmp_path, firms):
    panel = bz.Data(firms.save(tmp_path / "firms.xlsx"))
    panel.workspace.adjust(beta=0.8)
    panel.workspace.adviser = "Hybrid"
    page = panel.page("Open and save")
    click_button(panel, "Copy as Python")
    namespace = {}
    exec(html.unescape(re.search(r"<pre[^>]*>(.*)</pre>", page.code.value, re.DOTALL)[1]), namespace)
    assert namespace["calibration"].by_case("Hybrid").equals(panel.wait().workspace.result.by_case("Hybrid"))
    panel.close()
