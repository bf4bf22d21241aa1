"""The charts, rendered to SVG by Vega."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import vl_convert

import bizrec_widgets as bz
from bizrec_widgets.charts.case_map import plot_case_map
from bizrec_widgets.charts.diagnostics import case_sizes, sizes_rows
from bizrec_widgets.charts.flow import compute_flow_layout, plot_flows
from bizrec_widgets.charts.network import NetworkLayout, plot_network
from bizrec_widgets.charts.style import create_base_chart, encode_colour
from bizrec_widgets.explanation.graph.flow import compute_flows
from bizrec_widgets.explanation.graph.walk_view import create_walk_view

LONG_NAME = (
    "Income (Loss) from Continuing Operations before Equity Method Investments, Income Taxes, Noncontrolling Interest"
)


def render_text_lines(chart):
    return re.findall(r"<(?:text|tspan)[^>]*>([^<]+)<", vl_convert.vegalite_to_svg(chart.to_json()))


@pytest.fixture(scope="module")
def long_name_view():
    rows = [(f"Firm {case}", f"{LONG_NAME} {item}") for case in range(9) for item in range(14) if (case + item) % 3]
    cases = bz.load(pd.DataFrame(rows, columns=["case_id", "item"]))
    return create_walk_view(cases, None, [f"{LONG_NAME} 1", f"{LONG_NAME} 2"], bz.RandomWalk())


def test_importing_charts_neither_loads_nor_stubs_altair():
    code = """
import sys
from bizrec_widgets.charts import case_map, diagnostics, flow, network, runtime, style, trade_off
assert "altair" not in sys.modules and None not in sys.modules.values()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_integer_axis_has_no_duplicate_labels():
    labels = [text for text in render_text_lines(case_sizes(sizes_rows(np.array([1, 2, 2])))) if text[0].isdigit()]
    assert labels == ["0", "1", "2", "0", "1", "2"]


def test_legend_does_not_truncate_a_long_name():
    name = "Manufacture of computer and optical products"
    chart = (
        create_base_chart(pd.DataFrame({"trade": [name]}))
        .mark_point()
        .encode(color=encode_colour("trade", {name: "red"}))
    )
    assert name in render_text_lines(chart.properties(width=600))


def test_flow_labels_are_not_truncated_and_do_not_overlap(long_name_view):
    layout = compute_flow_layout(compute_flows(long_name_view, bz.RandomWalk()))
    nodes = layout.rows.query("kind == 'node'")
    rendered_text = " ".join(render_text_lines(plot_flows(layout.rows, layout.height)))
    assert all(label in rendered_text for label in nodes.label)
    for _, layer in nodes.groupby("x"):
        bottoms = (layer.label_top + 14 * layer.lines).to_numpy()
        assert (bottoms[:-1] <= layer.label_top.to_numpy()[1:]).all()
        assert bottoms[-1] <= layout.height


def test_flow_width_is_proportional_to_its_share(long_name_view):
    flows = compute_flow_layout(compute_flows(long_name_view, bz.RandomWalk())).rows.query("kind == 'flow'")
    assert flows.groupby("x").share.sum().tolist() == pytest.approx([1, 1])
    assert (flows.thickness / flows.share).std() == pytest.approx(0, abs=1e-9)


def test_network_wraps_a_long_label(long_name_view):
    layout = NetworkLayout(long_name_view)
    rows = layout.build_rows(0.3, ringed_nodes=[long_name_view.find_node(f"item:{LONG_NAME} 7")])
    chart = plot_network(rows, layout.legend, layout.shapes).properties(width=820)
    assert f"{LONG_NAME} 7" in " ".join(render_text_lines(chart))


def test_network_colours_item_kinds_equally_in_every_partition(consultancy):
    processes = set(consultancy.cases.process)
    layouts = [
        NetworkLayout(create_walk_view(consultancy, {"process": name}, [], bz.RandomWalk())) for name in processes
    ]
    assert len({(layout.legend["KPI"], layout.legend["Dimension"]) for layout in layouts}) == 1


def test_case_map_uses_a_fixed_precision_colour_scale():
    def render_first_point_colour(precisions):
        rows = pd.DataFrame({"x": [0, 1], "y": [0, 1], "case": ["A", "B"], "ap": precisions, "selected": False})
        svg = vl_convert.vegalite_to_svg(plot_case_map(rows).to_json())
        return re.search(r'aria-label="A"[^>]* fill="([^"]+)"', svg)[1]

    assert (
        render_first_point_colour([0.6, 0.9])
        == render_first_point_colour([0.6, 0.1])
        != render_first_point_colour([0.1, 0.6])
    )
