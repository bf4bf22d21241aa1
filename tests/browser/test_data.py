"""The Data panel in a browser."""

import json

from playwright.sync_api import expect

from tests.widgets.test_data_import import make_erp_export
from tests.widgets.test_import_questions import make_ambiguous_export

DUPLICATE_ITEM_CASES = """bz.load(__import__('pandas').DataFrame({
    'case_id': list('abcdef'),
    'items': ['Gross margin; Order intake'] * 3 + ['Gross-Margin; Cash', 'Order in-take; Cash', 'Cash; Stock'],
}))"""


def upload_files(notebook_page, button, files):
    with notebook_page.page.expect_file_chooser() as chooser_info:
        notebook_page.click(button)
    chooser_info.value.set_files([{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()])


def open_data_page(notebook_page, title):
    notebook_page.select_tab("Data")
    notebook_page.click(title)
    return notebook_page.wait_until_idle()


def type_and_submit(notebook_page, label, text):
    notebook_page.find_field(label).locator("input").click()
    notebook_page.page.keyboard.press("Control+a")
    notebook_page.page.keyboard.type(text)
    notebook_page.press_keys("Enter")
    notebook_page.wait_until_idle()


def test_four_table_upload_is_evaluated_after_one_confirmation(notebook_page):
    notebook_page.select_tab("Data")
    upload_files(notebook_page, "Upload files", make_erp_export())
    expect(notebook_page.find_visible(".bz-outcome")).to_contain_text("12 cases, 6 items")
    expect(notebook_page.find_visible(".bz-role").first).to_be_visible()
    assert notebook_page.run_python("len(workspace.cases)") == 82
    notebook_page.click_and_hold(notebook_page.find_button("Use these cases"))
    expect(notebook_page.find_visible(".bz-title").first).to_contain_text("12 cases")
    expected_map = notebook_page.wait_until_idle().run_python("f'{workspace.result.interval(\"Hybrid\").mean:.3f}'")
    expect(notebook_page.find_visible(":is(td, b)", has_text=expected_map).first).to_be_visible()


def test_answered_questions_lead_to_control_totals(notebook_page, tmp_path):
    notebook_page.select_tab("Data")
    upload_files(notebook_page, "Upload files", make_ambiguous_export())
    expect(notebook_page.find_visible(".bz-note", has_text="Values of Date")).to_be_visible()
    expect(notebook_page.find_button("Use these cases")).to_be_disabled()
    notebook_page.wait_until_idle().save_screenshot(tmp_path / "questions.png")
    notebook_page.click("Leave out 'X'")
    notebook_page.wait_until_idle().find_visible(".bz-note .bz-chip").first.click()
    totals = notebook_page.find_visible(".bz-entries")
    expect(totals).to_contain_text("24 read, 20 used, 4 left out")
    expect(totals).to_contain_text("420.25 EUR")
    notebook_page.wait_until_idle().save_screenshot(tmp_path / "totals.png")
    notebook_page.click("Use these cases")
    expect(notebook_page.find_visible(".bz-title").first).to_contain_text("8 cases")


def test_cancelled_import_preserves_workspace(notebook_page):
    notebook_page.run_python("workspace.adjust(beta=0.8)")
    notebook_page.select_tab("Data")
    upload_files(
        notebook_page, "Upload files", {"addresses.csv": b"Name,Street\nAnn,High St 1\nBob,Mill Rd 2\nCy,Park Ln 3\n"}
    )
    expect(notebook_page.find_visible("td", has_text="High St 1")).to_be_visible()
    notebook_page.click_and_hold(notebook_page.find_button("Cancel"))
    expect(notebook_page.find_button("Vocabulary")).to_be_visible()
    assert notebook_page.run_python("[len(workspace.cases), workspace.hybrid.beta]") == [82, 0.8]


def test_save_writes_resumed_file_and_confirms_overwrite(notebook_page):
    workspace_path = notebook_page.root_directory / "March.bizrec"
    notebook_page.run_python("bz.Workspace('wholesale').save('March.bizrec'); None")
    open_data_page(notebook_page, "Open and save")
    type_and_submit(notebook_page, "Path", "March.bizrec")
    notebook_page.click("Open")
    notebook_page.click("Resume it")
    notebook_page.wait_until_idle().run_python("workspace.adjust(beta=0.8)")
    notebook_page.click_and_hold(notebook_page.find_button("Save"))
    expect(notebook_page.find_visible(".bz-news")).to_contain_text("March.bizrec")
    assert notebook_page.run_python("bz.Workspace('March.bizrec').hybrid.beta") == 0.8

    saved = workspace_path.read_bytes()
    notebook_page.click_and_hold(notebook_page.find_button("Undo"))
    notebook_page.click_and_hold(notebook_page.find_button("Undo"))
    assert notebook_page.wait_until_idle().run_python("len(workspace.cases)") == 82
    type_and_submit(notebook_page, "File name", "March")
    notebook_page.click("Save as")
    expect(notebook_page.find_visible("dialog")).to_contain_text("Replace it?")
    notebook_page.find_visible("dialog button", has_text="Cancel").click()
    assert notebook_page.wait_until_idle() and workspace_path.read_bytes() == saved
    notebook_page.click("Save as")
    notebook_page.click("Replace it")
    notebook_page.wait_until(lambda: workspace_path.read_bytes() != saved)


def test_undo_and_redo_apply_one_transaction_each(notebook_page):
    open_data_page(notebook_page, "Columns")
    notebook_page.select_option("Goal", "Not compared")
    notebook_page.wait_until_idle().run_python("workspace.engagement = bz.Engagement({'industry': 'Energy'})")
    notebook_page.run_python("workspace.adjust(beta=0.8)")
    state = "['goal' in workspace.cases.kinds, workspace.engagement.company.get('industry', ''), workspace.hybrid.beta]"
    for button, expected in (
        ("Undo", [False, "Energy", 0.3]),
        ("Undo", [False, "", 0.3]),
        ("Undo", [True, "", 0.3]),
        ("Redo", [False, "", 0.3]),
        ("Redo", [False, "Energy", 0.3]),
    ):
        notebook_page.click_and_hold(notebook_page.find_button(button))
        assert notebook_page.wait_until_idle().run_python(state) == expected
    expect(notebook_page.find_field("Goal").locator("option:checked")).to_have_text("Not compared")


def test_double_click_merges_one_pair_and_dismissal_keeps_other_warnings(blank_page):
    notebook_page = blank_page.show_view(f"bz.Workbench({DUPLICATE_ITEM_CASES})")
    open_data_page(notebook_page, "Vocabulary")
    expect(notebook_page.find_visible("[data-action=merge]")).to_have_count(2)
    notebook_page.double_click(notebook_page.find_button("Merge"), between=notebook_page.wait_until_idle)
    assert notebook_page.wait_until_idle().run_python("len(workspace.cases.items)") == 5
    notebook_page.click_and_hold(notebook_page.find_button("Keep both"))
    expect(notebook_page.find_visible(".bz-hint", has_text="No likely pair")).to_be_visible()
    notebook_page.click("Overview")
    expect(notebook_page.find_visible("td", has_text="too little data")).to_be_visible()
    notebook_page.click_and_hold(notebook_page.find_button("Undo"))
    notebook_page.click("Vocabulary")
    expect(notebook_page.find_visible("[data-action=merge]")).to_have_count(1)


def test_case_is_searchable_and_editable_by_keyboard(notebook_page):
    open_data_page(notebook_page, "Cases")
    type_and_submit(notebook_page, "Search", "client 34 sales")
    expect(notebook_page.find_visible("[data-action=open-case]")).to_have_count(1)
    notebook_page.find_visible("[data-action=open-case]").press("Enter")
    expect(notebook_page.find_visible(".bz-facts")).to_contain_text("Energy")
    notebook_page.click("Edit")
    notebook_page.find_field("Industry").locator("input").click()
    notebook_page.press_keys("Control+a", "M", "e", "d", "i", "a", "Tab")
    notebook_page.wait_until_idle()
    assert notebook_page.page.evaluate("document.activeElement.tagName") == "TEXTAREA"
    expect(notebook_page.find_visible("tr.bz-open")).to_contain_text("Media")
    item_count = notebook_page.run_python("len(workspace.cases.items_of(workspace.open_case))")
    notebook_page.double_click(
        notebook_page.find_visible("[data-action=remove-item-from-case]").first, between=notebook_page.wait_until_idle
    )
    assert (
        notebook_page.wait_until_idle().run_python("len(workspace.cases.items_of(workspace.open_case))")
        == item_count - 1
    )
    notebook_page.click("Undo")
    notebook_page.click("Undo")
    expect(notebook_page.find_field("Industry").locator("input")).to_have_value("Energy")


def test_case_link_opens_same_case_repeatedly(notebook_page):
    for _ in range(2):
        open_data_page(notebook_page, "Items")
        notebook_page.select_tab("Graph")
        type_and_submit(notebook_page, "Find", "Client 34")
        notebook_page.click_and_hold(notebook_page.find_visible("[data-action=open-case]").first)
        expect(notebook_page.find_visible(".bz-record-head")).to_contain_text("Client 34")


def test_settings_round_trip_and_uploaded_rows_are_appended(notebook_page):
    notebook_page.run_python("workspace.adjust(beta=0.8)")
    open_data_page(notebook_page, "Open and save")
    name, content = notebook_page.capture_download(lambda: notebook_page.click("Export settings"))
    assert json.loads(content) and b"Client 34" not in content
    notebook_page.click("Undo")
    upload_files(notebook_page, "Import settings", {name: content})
    notebook_page.wait_until(lambda: notebook_page.run_python("workspace.hybrid.beta") == 0.8)
    upload_files(notebook_page, "Upload new lines", {"May.csv": b"case_id,item\nnewcomer,Revenue\n"})
    expect(notebook_page.find_visible(".bz-news").first).to_contain_text("1 new case")
