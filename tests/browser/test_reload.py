"""A page reload restores the work in JupyterLab, and asks before discarding it in the app."""

from urllib.parse import urlparse

from playwright.sync_api import expect

from tests.browser.test_data import upload_files
from tests.widgets.test_data_import import make_erp_export


def assert_edit_survives_reload(notebook_page, neighbour_count):
    notebook_page.wait_for_chart("ceiling")
    notebook_page.fill_field("Neighbours", neighbour_count)
    expect(notebook_page.find_visible("[data-bz-unsaved]")).to_be_visible()
    notebook_page.page.reload()
    expect(notebook_page.find_readout("Neighbours")).to_have_value(neighbour_count)
    notebook_page.click("Undo")
    expect(notebook_page.find_readout("Neighbours")).to_have_value("2")


def test_work_is_restored_when_the_saved_notebook_has_no_output_or_an_outdated_one(start_bizrec, open_page, tmp_path):
    notebook_page = open_page(start_bizrec())
    notebook_page.page.on("dialog", lambda dialog: dialog.accept())
    assert_edit_survives_reload(notebook_page, "7")
    assert "widget-view" not in (tmp_path / "bizrec-sample.ipynb").read_text()

    notebook_page.evaluate_async("() => jupyterapp.commands.execute('docmanager:save')")
    notebook_page.execute_command("notebook:run-all-cells")
    expect(notebook_page.page.locator(".jp-CodeCell .jp-InputPrompt").first).to_have_text("[2]:")
    assert_edit_survives_reload(notebook_page, "9")


def test_work_is_restored_in_the_notebook_of_the_launcher_tile(start_bizrec, open_page, tmp_path):
    notebook_page = open_page(urlparse(start_bizrec())._replace(path="/lab/workspaces/tile").geturl())
    notebook_page.page.on("dialog", lambda dialog: dialog.accept())
    notebook_page.page.locator(".jp-LauncherCard", has_text="Recommender workbench").click()
    notebook_page.wait_for_chart("ceiling")
    notebook_page.wait_until(lambda: "widget-view" in (tmp_path / "Untitled.ipynb").read_text())
    assert_edit_survives_reload(notebook_page, "7")


def assert_reload_prompts(notebook_page):
    expect(notebook_page.find_visible("[data-bz-unsaved]")).to_have_text("Not saved")
    notebook_page.page.once("dialog", lambda dialog: dialog.dismiss())
    with notebook_page.page.expect_event("dialog") as dialog_event:
        notebook_page.page.evaluate("setTimeout(() => location.reload())")
    assert dialog_event.value.type == "beforeunload"


def test_app_confirms_before_discarding_import(start_bizrec, open_page):
    notebook_page = open_page(start_bizrec("app"))
    notebook_page.select_tab("Data")
    upload_files(notebook_page, "Upload files", make_erp_export())
    expect(notebook_page.find_visible(".bz-outcome")).to_contain_text("12 cases, 6 items")
    assert_reload_prompts(notebook_page)

    notebook_page.click("Use these cases")
    expect(notebook_page.find_visible(".bz-title").first).to_contain_text("12 cases")
    assert_reload_prompts(notebook_page)

    notebook_page.select_tab("Data")
    notebook_page.capture_download(lambda: notebook_page.click("Download"))
    expect(notebook_page.page.locator("[data-bz-unsaved]")).to_have_count(0)
