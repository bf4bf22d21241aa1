"""The layout in a 1280 × 720 window with JupyterLab's file browser open."""

from itertools import combinations
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect

from tests.browser.notebook_page import NotebookPage, start_server, write_notebook

LONG_NAME_CASES = """bz.load(__import__("pandas").DataFrame(
    [
        (f"Firm {case}", f"Income (Loss) from Continuing Operations before Equity Method Investments {item}")
        for case in range(30) for item in range(70) if (case + item) % 3
    ],
    columns=["case_id", "item"],
))"""
GET_LABELS_SCRIPT = """(elements) => elements.map((element) => ({
    ...element.getBoundingClientRect().toJSON(),
    text: [...element.childNodes].map((line) => line.textContent).join(" "),
    font_size: parseFloat(getComputedStyle(element).fontSize),
}))"""


@pytest.fixture(scope="module")
def module_page(chromium, tmp_path_factory):
    directory = tmp_path_factory.mktemp("lab")
    write_notebook(directory / "view.ipynb")
    with start_server(directory) as (_, address):
        url = urlparse(address)._replace(path="/lab/tree/view.ipynb").geturl()
        notebook_page = NotebookPage(chromium, url, height=720, width=1280, root_directory=directory)
        notebook_page.wait_for_kernel()
        expect(notebook_page.page.locator("#filebrowser")).to_be_visible()
        yield notebook_page
        notebook_page.page.context.close()


def get_labels(chart):
    return chart.locator(".role-mark text").evaluate_all(GET_LABELS_SCRIPT)


def is_overlapping(first, second, tolerance=2):
    overlap_x = min(first["right"], second["right"]) - max(first["left"], second["left"])
    overlap_y = min(first["bottom"], second["bottom"]) - max(first["top"], second["top"])
    return min(overlap_x, overlap_y) > tolerance


@pytest.mark.parametrize("view", ["From client to items", "Network"])
@pytest.mark.parametrize("cases", ["bz.sample()", LONG_NAME_CASES], ids=["sample", "long_names"])
def test_every_graph_node_has_a_legible_label(blank_page, cases, view):
    notebook_page = blank_page.show_view(f"bz.Graph({cases})")
    notebook_page.select_option("Show", view)
    chart = notebook_page.wait_for_chart("Best items" if view != "Network" else "Case")
    notebook_page.wait_until_idle()
    names = notebook_page.run_python("workbench.chart.frame.query('kind == \"node\"').label.tolist()")
    notebook_page.wait_until(
        lambda: chart.get_attribute("data-rows") == str(notebook_page.run_python("len(workbench.chart.frame)"))
    )
    labels = get_labels(notebook_page.wait_until_idle().wait_for_chart(""))
    chart_box = chart.bounding_box()

    assert len(names) > 10
    assert [name for name in names if not any(name in label["text"] for label in labels)] == []
    assert min(label["font_size"] for label in labels) >= 11
    assert [(a["text"], b["text"]) for a, b in combinations(labels, 2) if is_overlapping(a, b)] == []
    assert min(label["left"] for label in labels) >= chart_box["x"]
    assert max(label["right"] for label in labels) <= chart_box["x"] + chart_box["width"]


def test_the_diversity_lists_are_side_by_side(blank_page):
    notebook_page = blank_page.show_view("bz.Workbench(tab='Diversity')")
    first, second = (column.bounding_box() for column in notebook_page.find_visible(".bz-half").all())
    assert first["y"] == second["y"]
    assert first["x"] + first["width"] <= second["x"]
    assert notebook_page.find_visible(".bz-scroll").evaluate_all(
        "boxes => boxes.every(box => box.scrollWidth <= box.clientWidth)"
    )


def test_the_calibration_chart_is_in_view_beside_the_sliders(blank_page):
    notebook_page = blank_page.show_view("bz.Workbench(tab='Calibrate')")
    expect(notebook_page.wait_for_chart("Popular")).to_be_in_viewport(ratio=1)
    expect(notebook_page.find_readout("Verbosity threshold")).to_be_in_viewport()
