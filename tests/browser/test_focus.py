"""After a click in the workbench, keys go to the workbench and not to the notebook."""

import pytest
from playwright.sync_api import expect

PANEL_SOURCE = """
import bizrec_widgets as bz
from bizrec_widgets.widgets import Html, action

class FocusPanel(bz.Panel):
    reads = ("hybrid",)

    def build(self):
        change_beta = lambda *_: self.workspace.adjust(beta=0.9)
        self.on("remove", change_beta)
        self.link = Html()
        self.hidden_button = self.button("Hide", "", change_beta)
        self.disabled_button = self.button("Disable", "", change_beta)
        confirm_button = self.button("Ask", "", lambda: self.confirm("Change beta?", "Confirm", change_beta))
        return [self.link, self.hidden_button, self.disabled_button, confirm_button]

    def draw(self):
        is_changed = self.workspace.hybrid.beta == 0.9
        self.link.value = "" if is_changed else action("Remove", "remove")
        self.hidden_button.layout.display = "none" if is_changed else None
        self.disabled_button.disabled = is_changed
"""


def assert_keys_reach_the_workbench(notebook_page):
    """Check that X does not cut the cell, and that Ctrl+Z reverts beta from 0.9 to its default."""
    assert notebook_page.wait_until_idle().run_python("workspace.hybrid.beta") == 0.9
    expect(notebook_page.page.locator(".bz:focus-within")).to_have_count(1, timeout=5000)
    notebook_page.press_keys("x", "Control+z")
    assert notebook_page.wait_until_idle().run_python("workspace.hybrid.beta") == 0.3
    expect(notebook_page.page.locator(".jp-CodeCell .bz")).to_have_count(1)


@pytest.mark.parametrize("labels", [["Remove"], ["Hide"], ["Disable"], ["Ask", "Confirm"]], ids="-".join)
def test_focus_stays_when_the_clicked_button_disappears(blank_page, labels):
    blank_page.run_python(PANEL_SOURCE)
    notebook_page = blank_page.show_view("FocusPanel()")
    for label in labels:
        notebook_page.click(label)
    assert_keys_reach_the_workbench(notebook_page)


def test_focus_stays_after_a_click_on_a_chart_mark(notebook_page):
    notebook_page.select_tab("Graph")
    notebook_page.fill_field("Industry", "Energy")
    mark = notebook_page.wait_for_chart("Industry: Energy").locator("[aria-label^='1. ']").first
    notebook_page.wait_until_idle().click_and_hold(mark)
    expect(notebook_page.find_button("Add it to the query")).to_be_visible()
    notebook_page.run_python("workspace.adjust(beta=0.9)")
    assert_keys_reach_the_workbench(notebook_page)


def test_focus_stays_after_a_click_on_text(notebook_page):
    notebook_page.run_python("workspace.adjust(beta=0.9)")
    notebook_page.find_visible(".bz-title b").first.click()
    assert_keys_reach_the_workbench(notebook_page)


def test_a_redraw_does_not_take_the_focus_back_after_a_click_outside(notebook_page):
    notebook_page.find_visible(".bz-title b").first.click()
    notebook_page.page.locator("#jp-MainLogo").click()
    notebook_page.run_python("workspace.adjust(beta=0.9)")
    expect(notebook_page.wait_until_idle().page.locator(".bz:focus-within")).to_have_count(0)
