"""The Knowledge panel in a browser, with long presses and double clicks."""

import pytest
from playwright.sync_api import expect

ACCEPTED_AND_REJECTED = "[workspace.hybrid.second.accepted, workspace.rejected_clusters]"


@pytest.fixture
def knowledge_page(blank_page):
    notebook_page = blank_page.show_view("bz.Workbench(bz.sample().without(bz.sample().case_ids[24:]))")
    notebook_page.select_tab("Knowledge")
    notebook_page.find_button("Accept").wait_for()
    return notebook_page


def assert_accepted_count(notebook_page, count):
    expect(notebook_page.find_visible(".bz-hint", has_text=f"· {count} accepted")).to_be_visible()


def test_a_double_click_accepts_one_cluster_and_reset_keeps_it(knowledge_page):
    knowledge_page.double_click(
        knowledge_page.find_button("Accept"), between=lambda: assert_accepted_count(knowledge_page, 1)
    )
    expect(knowledge_page.find_visible(".bz-note", has_text="optimistic")).to_be_visible()
    knowledge_page.select_tab("Calibrate")
    knowledge_page.drag_slider("Neighbours", 0.5)
    knowledge_page.click("Reset")
    accepted, rejected = knowledge_page.wait_until_idle().run_python(ACCEPTED_AND_REJECTED)
    assert (len(accepted), rejected) == (1, [])


def test_cluster_edit_is_one_undo_step(knowledge_page):
    card = (
        knowledge_page.find_visible(".bz-card").filter(has=knowledge_page.page.locator(".bz-chip:nth-of-type(3)")).first
    )
    knowledge_page.click_and_hold(card.locator(".bz-chip").first)
    assert_accepted_count(knowledge_page, 1)
    (original,) = knowledge_page.run_python("workspace.superseded_clusters")
    assert knowledge_page.run_python(ACCEPTED_AND_REJECTED) == [[original[1:]], []]
    knowledge_page.click_and_hold(knowledge_page.find_button("Undo"))
    assert_accepted_count(knowledge_page, 0)
    assert knowledge_page.run_python(ACCEPTED_AND_REJECTED) == [[], []]


def test_a_click_on_an_item_of_a_two_item_cluster_changes_nothing(knowledge_page):
    knowledge_page.run_python("""
        from dataclasses import replace
        walk = replace(workspace.hybrid.second, accepted=[["Month", "Year"]])
        workspace.hybrid = replace(workspace.hybrid, second=walk)
    """)
    knowledge_page.select_option("Show", "Accepted")
    knowledge_page.wait_until_idle().click_and_hold(knowledge_page.find_visible(".bz-card .bz-chip", has_text="Month"))
    assert knowledge_page.wait_until_idle().run_python(ACCEPTED_AND_REJECTED) == [[["Month", "Year"]], []]
    expect(knowledge_page.find_visible(".bz-error")).to_have_count(0)


def test_keyboard_rejects_cluster_and_clears_previous_error(knowledge_page):
    knowledge_page.click("Add item")
    message = knowledge_page.page.get_by_text("choose an item under")
    expect(message).to_be_visible()
    knowledge_page.find_button("Reject").focus()
    knowledge_page.press_keys("Enter")
    expect(message).to_have_count(0)
    accepted, rejected = knowledge_page.wait_until_idle().run_python(ACCEPTED_AND_REJECTED)
    assert (accepted, len(rejected)) == ([], 1)


def test_checkbox_is_vertically_aligned_with_label(blank_page):
    checkbox = blank_page.show_view("bz.Knowledge()").find_visible(".widget-checkbox").first
    box = checkbox.locator("input").bounding_box()
    label = checkbox.locator(".widget-label-basic span").bounding_box()
    assert abs(box["y"] + box["height"] / 2 - label["y"] - label["height"] / 2) <= 1
