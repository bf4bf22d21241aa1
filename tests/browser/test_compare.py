"""The Compare panel in a browser, with mouse and keyboard input."""

import pytest
from playwright.sync_api import expect

TWO_RECOMMENDER_SETUP = """
workspace = bz.Workspace({source!r})
workspace.comparison = {{name: workspace.comparison[name] for name in ("Hybrid", "Popular")}}
"""
LONG_NAME = "A hybrid with the settings that we agreed on in the second workshop, before the March data"


def open_compare(notebook_page, source="bi_consultancy"):
    notebook_page.run_python("import bizrec_widgets as bz" + TWO_RECOMMENDER_SETUP.format(source=source))
    notebook_page.show_view("bz.Workbench(workspace)")
    notebook_page.select_tab("Compare")
    expect(notebook_page.find_visible("tr [data-action=edit]")).to_have_count(2)
    return notebook_page.wait_until_idle()


@pytest.fixture
def compare_page(blank_page):
    return open_compare(blank_page)


def find_row(notebook_page, name):
    return notebook_page.find_visible("tr").filter(
        has=notebook_page.page.locator(f"[data-action=edit][data-key='{name}']")
    )


def get_calibration_map(notebook_page):
    return notebook_page.run_python("f'{workspace.wait().result.by_case(\"Hybrid\").mean():.3f}'")


def test_row_tracks_sliders_until_unlinked(compare_page):
    compare_page.select_tab("Calibrate")
    compare_page.drag_slider("Neighbours", 0.3)
    compare_page.click("Reset")
    compare_page.select_tab("Compare")
    compare_page.select_tab("Calibrate")
    compare_page.drag_slider("Neighbours", 0.1)
    compare_page.select_tab("Compare")
    linked_map = get_calibration_map(compare_page.wait_until_idle())
    expect(find_row(compare_page, "Hybrid")).to_contain_text("follows the sliders")
    expect(find_row(compare_page, "Hybrid")).to_contain_text(linked_map)

    compare_page.page.get_by_label("Follows the sliders", exact=True).focus()
    compare_page.press_keys("Space")
    expect(find_row(compare_page, "Hybrid")).not_to_contain_text("follows the sliders")
    compare_page.run_python("workspace.adjust(neighbours=1)")
    assert get_calibration_map(compare_page.wait_until_idle()) != linked_map
    expect(find_row(compare_page, "Hybrid")).to_contain_text(linked_map)

    compare_page.reload()
    compare_page.click_and_hold(compare_page.page.get_by_label("Follows the sliders", exact=True))
    expect(find_row(compare_page, "Hybrid")).to_contain_text(get_calibration_map(compare_page))


def test_switching_back_to_map_drops_cutoff(compare_page):
    compare_page.find_field("Metric").locator("select").focus()
    compare_page.press_keys("ArrowDown")
    expect(compare_page.find_visible("th", has_text="NDCG@10")).to_be_visible()
    compare_page.press_keys("ArrowUp")
    expect(compare_page.find_visible("th").nth(1)).to_have_text("MAP")
    assert compare_page.run_python("workspace.metrics") == ["map"]


def test_copy_click_commits_pending_rename_and_updates_adviser(compare_page):
    compare_page.run_python("workspace.adviser = 'Hybrid'")
    compare_page.find_field("Name").locator("input").click()
    compare_page.press_keys("Control+a")
    compare_page.page.keyboard.type("<b>Mine")
    compare_page.click_and_hold(
        compare_page.find_button("Copy"), during=lambda: expect(find_row(compare_page, "<b>Mine")).to_be_visible()
    )
    expect(compare_page.find_field("Name").locator("input")).to_have_value("<b>Mine 2")
    assert compare_page.run_python("[list(workspace.comparison), workspace.adviser]") == [
        ["<b>Mine", "Popular", "<b>Mine 2"],
        "<b>Mine",
    ]


def test_long_name_does_not_shrink_scatter_or_overflow_table(compare_page):
    scatter = compare_page.find_visible(".bz-chart").nth(2)

    def measure_plot_height():
        return scatter.locator(".mark-symbol.role-mark").bounding_box()["height"]

    before = measure_plot_height()
    compare_page.fill_field("Name", LONG_NAME)
    expect(scatter).to_contain_text("March data")
    compare_page.wait_until_idle()
    assert measure_plot_height() > 0.9 * before
    assert compare_page.find_visible(".bz-scroll").first.evaluate("table => table.scrollWidth <= table.clientWidth")


def test_coverage_shows_no_empty_chart(compare_page):
    expect(compare_page.find_visible(".bz-chart")).to_have_count(3)
    compare_page.select_option("Metric", "Coverage")
    expect(compare_page.wait_for_chart("Coverage@10")).to_be_visible()
    expect(compare_page.find_visible(".bz-chart")).to_have_count(1)


def test_scatter_point_links_to_its_case(compare_page):
    compare_page.find_visible(".bz-chart").nth(2).locator(".mark-symbol.role-mark path").last.click(force=True)
    link = compare_page.find_visible("[data-action=open-case]")
    compare_page.click_and_hold(link)
    compare_page.find_visible("[role=tab][data-key=Data][aria-selected=true]").wait_for()
    opened, selected = compare_page.run_python("[workspace.open_case, workspace.selected_case]")
    assert opened == selected is not None


def test_protocols_switch_and_corrected_input_clears_error(blank_page):
    notebook_page = open_compare(blank_page, "wholesale")
    notebook_page.run_python("workspace.comparison_protocol = bz.HoldOutCases()")
    expect(notebook_page.find_visible(".bz-hint", has_text="Compared on 30 cases")).to_be_visible()
    notebook_page.select_option("Protocol", "Answer round by round")
    expect(notebook_page.wait_for_chart("Items proposed")).to_be_visible()
    notebook_page.select_option("Protocol", "Hide the last days")
    notebook_page.select_option("Task", "restock")
    expect(notebook_page.find_visible(".bz-hint", has_text="for restock")).to_be_visible()
    notebook_page.fill_field("Until", "last May")
    expect(notebook_page.find_visible("[role=alert]")).to_contain_text("such as")
    notebook_page.fill_field("Until", "")
    expect(notebook_page.find_visible("[role=alert]")).to_have_count(0)
    expect(notebook_page.find_visible(".bz-error")).to_have_count(0)
