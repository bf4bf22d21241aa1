"""Behaviour inherited from `Panel`: click and key handling, error messages, and the unsaved-changes prompt."""

import os
import signal

import pytest
from playwright.sync_api import expect

from tests.browser.notebook_page import start_server

PROBE_PANEL_SOURCE = '''
import threading
import ipywidgets as widgets
import bizrec_widgets as bz
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.widgets import Html, action, case_link
from bizrec_widgets.widgets.controls.layout import create_vbox, replace_children

class Probe(bz.Panel):
    """A list from which accepted items are removed, and a form that is rebuilt when its name changes."""
    reads = ("engagement", "comparison")

    def build(self):
        workspace = self.workspace
        self.items = Html()
        self.form = create_vbox()
        self.on("accept", lambda item: workspace.change(engagement=workspace.engagement.judging(item, True)))
        menu = widgets.Dropdown(description="Method", options=["Auto", "Hybrid", "Case-based"])
        remove = lambda: self.confirm("Remove it?", "Remove it", lambda: workspace.remove_recommender("Hybrid"))
        return [
            self.items,
            self.input(menu, lambda: workspace.adviser, lambda name: workspace.change(adviser=name)),
            self.form,
            self.button("Remove", "", remove),
            self.button("Fetch", "", lambda: self.download_later("a.txt", str.encode, "made in a thread")),
            Html(case_link(workspace.cases, "c17", "A case")),
        ]

    def draw(self):
        workspace = self.workspace
        pending_items = [item for item in "ABCDEF" if item not in workspace.engagement.accepted]
        self.items.value = "".join(f"<div>{action(f'Take {item}', 'accept', item)}</div>" for item in pending_items)
        self.memo(self.fill_form, list(workspace.comparison)[3])

    def fill_form(self, name):
        workspace = self.workspace
        field = widgets.Text(description="Name", continuous_update=False)
        add_copy = lambda: workspace.change(comparison={**workspace.comparison, f"{name} 2": bz.Popular()})
        copy = self.button("Copy", "", add_copy)
        control = self.input(field, lambda: name, lambda new: workspace.rename_recommender(name, new))
        replace_children(self.form, control, copy)

def run_endless_job():
    with track_progress("For ever", 10**6) as step:
        for count in range(10**6):
            with track_progress("For ever", 1):
                threading.Event().wait(0.005)
            for _ in range(1000):
                step()
'''


@pytest.fixture
def probe_page(blank_page):
    blank_page.run_python(PROBE_PANEL_SOURCE)
    return blank_page.show_view("Probe()")


def get_accepted_items(notebook_page):
    return notebook_page.run_python("workspace.engagement.accepted")


def test_long_press_targets_original_item_after_redraw(probe_page):
    def accept_first_item():
        probe_page.run_python("workspace.engagement = workspace.engagement.judging('A', True)")
        expect(probe_page.find_button("Take A")).to_have_count(0)

    probe_page.click_and_hold(probe_page.find_button("Take B"), during=accept_first_item)
    assert get_accepted_items(probe_page) == ["A", "B"]


def test_cancel_works_while_progress_redraws_the_header(probe_page):
    for _ in range(3):
        probe_page.run_python("workspace.scheduler.workers['slow'].submit('endless', run_endless_job)")
        probe_page.click_and_hold(probe_page.find_button("Cancel"), milliseconds=350)
        expect(probe_page.find_button("Cancel")).to_have_count(0)
        assert not probe_page.wait_until_idle().run_python("workspace.scheduler.is_busy")


def test_double_click_fires_once_except_on_undo(probe_page):
    probe_page.double_click(probe_page.find_button("Take A"), between=probe_page.wait_until_idle)
    assert get_accepted_items(probe_page) == ["A"]
    probe_page.find_button("Take B").press("Enter")
    expect(probe_page.find_button("Take C")).to_be_focused()
    probe_page.press_keys("Space")
    assert get_accepted_items(probe_page) == ["A", "B", "C"]
    probe_page.double_click(probe_page.find_button("Undo"))
    assert get_accepted_items(probe_page) == ["A"]
    probe_page.press_keys("Control+Shift+Z")
    assert get_accepted_items(probe_page) == ["A", "B"]


def test_release_outside_button_does_not_click(probe_page):
    probe_page.click_and_hold(probe_page.find_button("Take A"), during=lambda: probe_page.find_button("Take F").hover())
    assert get_accepted_items(probe_page) == []


@pytest.mark.parametrize("is_long_press", [True, False])
def test_a_click_after_typing_is_not_lost(probe_page, is_long_press):
    probe_page.fill_field("Name", "Mine", enter=False)
    if is_long_press:
        probe_page.click_and_hold(probe_page.find_button("Copy"), during=probe_page.wait_until_idle)
    else:
        probe_page.click("Copy")
    assert probe_page.run_python("list(workspace.comparison)[3:]") == ["Mine", "Mine 2"]


def test_invalid_input_and_error_persist_until_corrected(probe_page):
    probe_page.fill_field("Name", "Hybrid")
    expect(probe_page.find_visible(".bz-message")).to_contain_text("taken")
    probe_page.click("Take A")
    expect(probe_page.wait_until_idle().find_field("Name").locator("input")).to_have_value("Hybrid")
    probe_page.fill_field("Name", "Mine")
    expect(probe_page.find_visible(".bz-message")).to_have_count(0)


def test_dropdown_keys_do_not_reach_notebook(probe_page):
    dropdown = probe_page.find_field("Method").locator("select")
    dropdown.focus()
    probe_page.press_keys("ArrowDown", "ArrowDown", "ArrowUp", "m", "d", "d")
    expect(dropdown).to_be_focused()
    probe_page.wait_until(lambda: probe_page.run_python("workspace.adviser") == "Hybrid")
    expect(probe_page.page.locator(".jp-Cell.jp-CodeCell")).to_have_count(1)


def test_dialog_is_dismissed_by_escape_or_confirmed(probe_page):
    probe_page.click("Remove")
    expect(probe_page.find_visible("dialog")).to_contain_text("Remove it?")
    probe_page.press_keys("Escape")
    expect(probe_page.wait_until_idle().page.locator(".bz dialog")).to_have_count(0)
    assert not probe_page.run_python("workspace.store.history.can_undo")
    probe_page.run_python("workspace.compare({'Other': bz.Popular()})")
    probe_page.click("Remove")
    probe_page.click("Remove it")
    assert "Hybrid" not in probe_page.run_python("list(workspace.comparison)")


def test_case_link_works_without_data_tab(probe_page):
    probe_page.click("A case")
    expect(probe_page.find_visible(".bz-card")).to_contain_text("Target group: ")
    probe_page.click("Close")
    expect(probe_page.find_visible(".bz-card")).to_have_count(0)


def test_results_and_downloads_arrive_when_host_drops_thread_messages(probe_page):
    probe_page.run_python("""
        from ipywidgets import Widget
        send = Widget._send
        def send_from_main_thread_only(widget, *arguments, **options):
            if threading.current_thread() is threading.main_thread():
                send(widget, *arguments, **options)
        Widget._send = send_from_main_thread_only
    """)
    try:
        assert probe_page.capture_download(lambda: probe_page.click("Fetch")) == ("a.txt", b"made in a thread")
        probe_page.show_view()
        expect(probe_page.find_visible("td", has_text="Item kNN")).to_be_visible()
        probe_page.fill_field("Neighbours", "30")
        expected = probe_page.run_python("workspace.wait().result.by_verbosity().loc['Hybrid'].mean()")
        expect(probe_page.find_visible(".bz-tiles b").first).to_have_text(f"{expected:.3f}")
        probe_page.wait_for_chart("ceiling")
    finally:
        probe_page.run_python("Widget._send = send")


def test_widgets_sync_after_anywidget_initialisation_timeout(blank_page):
    notebook_page = blank_page
    notebook_page.page.evaluate("""() => {
        window.timeout = AbortSignal.timeout;
        AbortSignal.timeout = () => timeout.call(AbortSignal, 0);
    }""")
    try:
        notebook_page.show_view().wait_for_chart("ceiling")
        notebook_page.fill_field("Neighbours", "30")
        expected = notebook_page.run_python("workspace.wait().result.by_verbosity().loc['Hybrid'].mean()")
        expect(notebook_page.find_visible(".bz-tiles b").first).to_have_text(f"{expected:.3f}")
        notebook_page.click("Undo")
        expect(notebook_page.find_readout("Neighbours")).to_have_value("2")
    finally:
        notebook_page.page.evaluate("() => { AbortSignal.timeout = timeout }")


def test_dropdown_arrows_are_light_in_dark_theme(probe_page):
    probe_page.set_theme("dark")
    arrow = probe_page.find_field("Method").locator("select").evaluate("menu => getComputedStyle(menu).backgroundImage")
    probe_page.set_theme("light")
    assert "255, 255, 255" in arrow


@pytest.mark.parametrize("view", ["bz.Workbench()", "bz.Calibrate(workspace := bz.Workspace())"])
def test_second_panel_warns_when_first_cell_is_rerun(blank_page, view):
    blank_page.show_view(view).run_python("second = bz.Calibrate(workspace)")
    header = "second._header.value"
    assert "run again" not in blank_page.run_python(header)
    blank_page.show_view(view)
    assert "run again" in blank_page.run_python(header)
    blank_page.run_python("second.close()")


def test_app_confirms_unload_and_reports_lost_connection(open_page, tmp_path):
    with start_server(tmp_path, "app") as (server, url):
        notebook_page = open_page(url)
        notebook_page.wait_for_chart("ceiling")
        expect(notebook_page.page.locator("[data-bz-unsaved]")).to_have_count(0)
        notebook_page.drag_slider("Industry", 0.9)
        expect(notebook_page.find_visible("[data-bz-unsaved]")).to_have_text("Not saved")
        notebook_page.page.once("dialog", lambda dialog: dialog.dismiss())
        with notebook_page.page.expect_event("dialog") as dialog_event:
            notebook_page.page.evaluate("setTimeout(() => location.reload())")
        assert dialog_event.value.type == "beforeunload"
        notebook_page.click("Undo")
        expect(notebook_page.find_readout("Industry")).to_have_value("0.24")
        expect(notebook_page.find_visible(".bz-lost")).to_have_count(0)
        os.killpg(server.pid, signal.SIGTERM)
        expect(notebook_page.find_visible(".bz-lost")).to_contain_text("connection to Python is lost")
        notebook_page.script_errors.clear()  # Voilà's own client fails as it tries to reconnect.
