"""The Graph panel in a browser."""

import io

import networkx as nx
from playwright.sync_api import expect


def find_node(notebook_page, label):
    return notebook_page.find_visible(".bz-chart").locator(f"[aria-label='{label}']").first


def test_layered_graph_shows_paths_extends_query_and_exports(notebook_page):
    notebook_page.select_tab("Graph")
    notebook_page.fill_field("Industry", "Energy")
    chart = notebook_page.wait_for_chart("Industry: Energy")
    top_items = notebook_page.run_python(
        "workspace.hybrid.second.fit(workspace.cases).recommend(workspace.what_if.company).name.tolist()"
    )
    notebook_page.wait_until_idle().click_and_hold(find_node(notebook_page, f"1. {top_items[0]}"))
    expect(notebook_page.find_visible("td", has_text="Energy → ").first).to_contain_text(f"→ {top_items[0]}")
    notebook_page.click_and_hold(notebook_page.find_button("Add it to the query"))
    expect(find_node(notebook_page, f"1. {top_items[0]}")).to_have_count(0)
    expect(find_node(notebook_page, top_items[0])).to_be_visible()

    chart_box = chart.bounding_box()
    for label in chart.locator(".role-mark text").all():
        box = label.bounding_box()
        assert chart_box["x"] <= box["x"] and box["x"] + box["width"] <= chart_box["x"] + chart_box["width"]
    _, content = notebook_page.capture_download(lambda: notebook_page.click("GraphML"))
    assert "case:" in "".join(nx.read_graphml(io.BytesIO(content)))


def test_node_is_selectable_by_keyboard(notebook_page):
    notebook_page.select_tab("Graph")
    notebook_page.fill_field("Industry", "Energy")
    notebook_page.wait_for_chart("Industry: Energy")
    notebook_page.wait_until_idle().find_button("GraphML").focus()
    notebook_page.press_keys("Tab", "ArrowDown", "Enter")
    expect(notebook_page.find_visible(".bz-heading", has_text="Client 34")).to_be_visible()
    assert (
        notebook_page.run_python("workspace.cases.cases.set_index('case_id').customer[workspace.selected_case]")
        == "Client 34"
    )


def test_misspelt_names_and_empty_query_show_hints(notebook_page):
    notebook_page.select_tab("Graph")
    notebook_page.select_option("Show", "Network")
    notebook_page.wait_for_chart("KPI")
    notebook_page.wait_until_idle().click_and_hold(find_node(notebook_page, "Revenue"))
    expect(notebook_page.find_visible(".bz-hint", has_text="Describe the client")).to_be_visible()
    notebook_page.fill_field("Find", "Revenoo")
    expect(notebook_page.find_visible(".bz-message")).to_contain_text("Did you mean 'Revenue'?")
    notebook_page.fill_field("Add an item", "Revenu")
    expect(notebook_page.find_visible(":is(.bz-note, .bz-message)", has_text="'Revenu'")).to_contain_text(
        "Did you mean"
    )


def test_search_adds_hidden_case_to_graph(notebook_page):
    notebook_page.select_tab("Graph")
    notebook_page.fill_field("Industry", "Energy")
    notebook_page.wait_for_chart("Industry: Energy")
    rendered_labels = notebook_page.run_python("workbench.tab('Graph').wait().chart.frame.label.tolist()")
    names = notebook_page.run_python("workspace.cases.cases.query('process == \"Sales\"').customer.tolist()")
    hidden_label = next(name for name in names if name not in rendered_labels)
    notebook_page.fill_field("Find", hidden_label)
    expect(find_node(notebook_page, hidden_label)).to_be_visible()


def test_case_map_explains_low_precision(notebook_page):
    notebook_page.select_tab("Graph")
    notebook_page.select_option("Show", "Map of the cases")
    notebook_page.wait_for_chart("From badly to well served")
    expect(notebook_page.find_visible(".bz-hint", has_text="whose process is Sales")).to_be_visible()
    notebook_page.wait_until_idle().click_and_hold(notebook_page.find_visible("[data-action=select-case]").first)
    expect(notebook_page.find_visible(".bz-side .bz-note").first).to_contain_text("No other customer in Sales")

    point = notebook_page.find_visible(".bz-chart").locator(".role-mark [aria-label]").last
    notebook_page.wait_until_idle().click_and_hold(point)
    expect(notebook_page.find_visible(".bz-heading [data-action=open-case]")).to_have_text(
        point.get_attribute("aria-label")
    )
