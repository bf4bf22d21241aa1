"""The app, the command's notebook, JupyterLab's launcher and Notebook 7."""

import json
import sys
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect

from tests.browser.notebook_page import start_server


def get_kernel_http_status(notebook_page, url, kernel_id):
    """Return the HTTP status of the app's endpoint for `kernel_id`: 200 while the kernel is running."""
    return notebook_page.page.request.get(urlparse(url)._replace(path=f"/api/kernels/{kernel_id}").geturl()).status


def get_kernel_id(notebook_page):
    return json.loads(notebook_page.page.locator("#jupyter-config-data").text_content())["kernelId"]


def test_app_isolates_sessions_and_hides_source(start_bizrec, open_page):
    url = start_bizrec("app", "wholesale")
    first_page = open_page(url)
    second_page = open_page(url)
    initial_marks = second_page.get_mark_geometry(second_page.wait_for_chart("ceiling"))
    before = first_page.get_mark_geometry(first_page.wait_for_chart("ceiling"))
    first_page.drag_slider("Neighbours", 0.5)
    first_page.wait_until(lambda: first_page.get_mark_geometry(first_page.wait_for_chart("ceiling")) != before)
    assert second_page.get_mark_geometry(second_page.wait_for_chart("ceiling")) == initial_marks
    assert "import bizrec_widgets" not in first_page.page.content()
    assert "jupyter-config-data" not in open_page(url.partition("?")[0]).page.content()


def test_app_confirms_unload_and_then_shuts_down_kernel(start_bizrec, open_page):
    url = start_bizrec("app")
    notebook_page = open_page(url)
    chart = notebook_page.wait_for_chart("ceiling")
    kernel_id = get_kernel_id(notebook_page)
    notebook_page.drag_slider("Neighbours", 0.5)
    notebook_page.page.locator("[data-bz-unsaved]").first.wait_for(state="attached")

    dialog_types = []
    notebook_page.page.once("dialog", lambda dialog: (dialog_types.append(dialog.type), dialog.dismiss()))
    notebook_page.page.evaluate("setTimeout(() => location.reload())")
    notebook_page.wait_until(lambda: dialog_types == ["beforeunload"])
    before = notebook_page.get_mark_geometry(chart)
    notebook_page.drag_slider("Neighbours", 0.1)
    notebook_page.wait_until(lambda: notebook_page.get_mark_geometry(chart) != before)
    assert get_kernel_http_status(notebook_page, url, kernel_id) == 200

    notebook_page.page.once("dialog", lambda dialog: dialog.accept())
    notebook_page.page.reload()
    notebook_page.wait_until(lambda: get_kernel_http_status(notebook_page, url, kernel_id) == 404)


@pytest.mark.skipif(sys.platform == "win32", reason="The browser stub is a shell script.")
def test_app_opens_browser_and_follows_system_dark_mode(open_page, tmp_path):
    url_file = tmp_path / "opened.txt"
    browser_stub = tmp_path / "browser.sh"
    browser_stub.write_text(f'#!/bin/sh\necho "$1" > "{url_file}"\n')
    browser_stub.chmod(0o700)
    with start_server(tmp_path, "app", "--browser", BROWSER=str(browser_stub)) as (_, url):
        notebook_page = open_page("about:blank")
        requested_hosts = []
        notebook_page.page.on("request", lambda request: requested_hosts.append(urlparse(request.url).hostname))
        notebook_page.page.emulate_media(color_scheme="dark")
        notebook_page.wait_until(lambda: url_file.exists() and url_file.read_text())
        assert url.partition("token=")[2] not in url_file.read_text()
        assert url_file.read_text().startswith("http://127.0.0.1:")  # A sandboxed browser cannot read a temporary file.
        notebook_page.page.goto(url_file.read_text().strip())
        notebook_page.wait_for_chart("ceiling")
        expect(notebook_page.page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
        expect(notebook_page.page.locator(".jp-Dialog")).to_have_count(0)
        assert set(requested_hosts) <= {None, "127.0.0.1"}


def test_launcher_autoruns_only_unmodified_notebook_once(start_bizrec, open_page, tmp_path):
    notebook_page = open_page(start_bizrec())
    notebook_page.wait_for_chart("ceiling")
    notebook_page.execute_command("docmanager:save")
    notebook_page.wait_until(lambda: "widget-view" in (tmp_path / "bizrec-sample.ipynb").read_text())
    notebook_page.page.reload()
    notebook_page.wait_for_chart("ceiling")
    expect(notebook_page.page.locator(".jp-CodeCell .jp-InputPrompt").first).to_have_text("[1]:")

    notebook = json.loads((tmp_path / "bizrec-sample.ipynb").read_text())
    notebook["cells"][1] |= {"source": "open('ran.txt', 'w')", "outputs": [], "execution_count": None}
    (tmp_path / "bizrec-sample.ipynb").write_text(json.dumps(notebook))
    modified_page = open_page(start_bizrec())
    modified_page.wait_for_kernel()
    modified_page.page.wait_for_timeout(2000)  # The cell must not run, so there is no event to await.
    assert not (tmp_path / "ran.txt").exists()


def test_busy_kernel_is_indicated_only_in_status_bar(start_bizrec, open_page):
    notebook_page = open_page(start_bizrec())
    notebook_page.wait_for_chart("ceiling")
    icon = notebook_page.page.locator("link[rel=icon]").first
    idle_icon = icon.get_attribute("href")
    notebook_page.page.evaluate("""() => {
        const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
        kernel.requestExecute({ code: "import time; time.sleep(9)" });
    }""")
    expect(notebook_page.page.locator("#jp-main-statusbar")).to_contain_text("Busy")
    expect(notebook_page.page.locator("#jp-main-statusbar")).to_be_visible()
    expect(notebook_page.page.locator(".jp-NotebookPanel-toolbar .jp-Notebook-ExecutionIndicator")).to_be_hidden()
    assert icon.get_attribute("href") == idle_icon


def test_server_requires_token_and_supports_launcher_tile_and_notebook_7(start_bizrec, open_page):
    url = urlparse(start_bizrec())
    assert url.hostname == "127.0.0.1"
    unauthenticated_page = open_page(url._replace(path="/api/contents", query="").geturl())
    assert "Forbidden" in unauthenticated_page.page.content()

    launcher_page = open_page(url._replace(path="/lab/workspaces/tile").geturl())
    tile = launcher_page.page.locator(".jp-LauncherCard", has_text="Recommender workbench")
    expect(tile.locator("svg circle")).to_have_count(3)
    tile.click()
    launcher_page.wait_for_chart("ceiling")

    notebook_7_page = open_page(url._replace(path="/notebooks/bizrec-sample.ipynb").geturl())
    notebook_7_page.page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    if notebook_7_page.page.locator("body[data-bizrec-autorun]").count() == 0:
        notebook_7_page.page.get_by_role("menuitem", name="Run", exact=True).click()
        notebook_7_page.page.get_by_text("Run All Cells", exact=True).click()
    chart = notebook_7_page.wait_for_chart("ceiling")
    before = notebook_7_page.get_mark_geometry(chart)
    notebook_7_page.drag_slider("Neighbours", 0.5)
    notebook_7_page.wait_until(lambda: notebook_7_page.get_mark_geometry(chart) != before)
