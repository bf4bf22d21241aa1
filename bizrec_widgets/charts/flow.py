"""The Sankey diagram of a random walk: query nodes on the left, cases in the middle, top items on the right."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.charts.lazy_altair import alt
from bizrec_widgets.charts.style import (
    BLUE,
    DEFAULT_WIDTH,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    Chart,
    Frame,
    create_base_chart,
    filter_by_kind,
    wrap_label,
)
from bizrec_widgets.explanation.graph.flow import AGGREGATE, FlowNode, Flows
from bizrec_widgets.explanation.graph.walk_view import ATTRIBUTE, CASE, DIAGRAM, ITEM

_ROLE_COLOURS = {ATTRIBUTE: GREEN, ITEM: BLUE, CASE: ORANGE, DIAGRAM: PINK, AGGREGATE: GREY}
# Sizes in pixels. In a narrow chart the margins shrink to a fraction of the width; the font size is constant.
_LEFT_MARGIN = 190
_RIGHT_MARGIN = 280
_MAX_LEFT_FRACTION = 0.29
_MAX_RIGHT_FRACTION = 0.34
_LABEL_PADDING = 28
_LINE_HEIGHT = 14
_NODE_GAP = 8
_HEADING_HEIGHT = 36
_TOTAL_BAR_HEIGHT = 230  # Per layer.
_MIN_HEIGHT = 480
_HEIGHT_STEP = 60  # A height change remounts the chart, so the height is quantised.
_MIN_BAR_HEIGHT = 2


class Layer(NamedTuple):
    """The position and label style of one of the three layers."""

    x: float  # From 0 to 1.
    heading: str
    align: str
    has_label_above: bool = False
    has_share_label: bool = False


_SOURCE_LAYER = Layer(0, "What the client said", "right")
_INTERMEDIATE_LAYER = Layer(0.5, "Cases that matter most", "center", has_label_above=True, has_share_label=True)
_ITEM_LAYER = Layer(1, "Best items", "left")


class FlowLayout(NamedTuple):
    """The arguments of `plot_flows`."""

    rows: pd.DataFrame
    height: int


def compute_flow_layout(flows: Flows, chosen: str | None = None, width: int = DEFAULT_WIDTH) -> FlowLayout:
    """Compute the layout of `flows`. Labels are wrapped, never truncated, and the height grows to fit them.

    Parameters
    ----------
    flows : Flows
        From `compute_flows`, with at least one item.
    chosen : str, optional
        The key of a node whose flows are highlighted.
    width : int, default 820
        The chart's width in pixels, which the labels are wrapped to.

    Returns
    -------
    FlowPicture
        The `rows` and the `height` for `plot_flows`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.explanation.graph import flow, walk_view
    >>> view = walk_view.create_walk_view(bz.sample(), {"process": "Sales", "industry": "Energy"}, [], bz.RandomWalk())
    >>> sorted(set(compute_flow_layout(flow.compute_flows(view, bz.RandomWalk())).rows["kind"]))
    ['flow', 'heading', 'node']
    """
    shares = flows.shares
    left_margin = min(_LEFT_MARGIN, width * _MAX_LEFT_FRACTION)
    right_margin = min(_RIGHT_MARGIN, width * _MAX_RIGHT_FRACTION)
    label_widths = {
        _SOURCE_LAYER: left_margin - _LABEL_PADDING,
        _INTERMEDIATE_LAYER: width - left_margin - right_margin - _LABEL_PADDING,
        _ITEM_LAYER: right_margin - _LABEL_PADDING,
    }
    ranked_items = [
        node._replace(label=f"{rank}. {node.label}") for rank, node in zip(flows.ranks, flows.items, strict=True)
    ]
    layers = [
        _build_node_rows(_SOURCE_LAYER, flows.sources, shares.sum(axis=(1, 2)), label_widths[_SOURCE_LAYER]),
        _build_node_rows(
            _INTERMEDIATE_LAYER, flows.intermediates, shares.sum(axis=(0, 2)), label_widths[_INTERMEDIATE_LAYER]
        ),
        _build_node_rows(_ITEM_LAYER, ranked_items, shares.sum(axis=(0, 1)), label_widths[_ITEM_LAYER]),
    ]
    required_height = _HEADING_HEIGHT + max(bars["slot"].sum() for bars in layers)
    height = max(_MIN_HEIGHT, math.ceil(required_height / _HEIGHT_STEP) * _HEIGHT_STEP)
    left, middle, right = (_stack_nodes(bars, height) for bars in layers)

    links = pd.concat(
        [
            _build_link_rows(left, middle, shares.sum(axis=2)),
            _build_link_rows(middle, right, shares.sum(axis=0)),
        ]
    )
    nodes = pd.concat([left, middle, right]).drop(columns=["slot", "bar", "above"])
    nodes["chosen"] = nodes["key"] == chosen
    links["strength"] = 0.3
    if nodes["chosen"].any():
        links["strength"] = np.where((links["start"] == chosen) | (links["end"] == chosen), 0.65, 0.1)
    headings = pd.DataFrame(
        {
            "kind": "heading",
            "x": layer.x,
            "align": layer.align,
            "text": "\n".join(wrap_label(layer.heading, label_width)),
        }
        for layer, label_width in label_widths.items()
    )
    return FlowLayout(pd.concat([links, nodes, headings], ignore_index=True), height)


def _build_node_rows(layer: Layer, nodes: list[FlowNode], shares: Array, label_width: float) -> pd.DataFrame:
    """Return one row per node, with the height of its bar and of the slot that contains the bar and the label."""
    rows = []
    for node, share in zip(nodes, shares, strict=True):
        label = node.label
        if layer.has_share_label:
            label += f" ({share:.0%})" if share >= 0.095 else f" ({share:.1%})"
        lines = wrap_label(label, label_width)
        bar = max(share * _TOTAL_BAR_HEIGHT, _MIN_BAR_HEIGHT)
        label_height = len(lines) * _LINE_HEIGHT
        rows.append(
            {
                "kind": "node",
                "key": node.key,
                "label": node.label,
                "text": "\n".join(lines),
                "share": share,
                "colour": _ROLE_COLOURS[node.role],
                "x": layer.x,
                "align": layer.align,
                "lines": len(lines),
                "bar": bar,
                "above": layer.has_label_above,
                "slot": _NODE_GAP + (bar + label_height if layer.has_label_above else max(bar, label_height)),
            }
        )
    return pd.DataFrame(rows)


def _stack_nodes(bars: pd.DataFrame, height: int) -> pd.DataFrame:
    """Distribute a layer's slots over `height`, adding the columns `top`, `bottom` and `label_top`."""
    slots = bars["slot"] + (height - _HEADING_HEIGHT - bars["slot"].sum()) / len(bars)
    centres = _HEADING_HEIGHT + slots.cumsum() - slots / 2
    label_heights = bars["lines"] * _LINE_HEIGHT
    label_above = label_heights.where(bars["above"], 0)
    tops = centres - (bars["bar"] - label_above) / 2
    label_tops = (tops - label_heights).where(bars["above"], centres - label_heights / 2)
    return bars.assign(top=tops, bottom=tops + bars["bar"], label_top=label_tops)


def _build_link_rows(starts: pd.DataFrame, ends: pd.DataFrame, shares: Array) -> pd.DataFrame:
    """Return one row per link between two layers. `shares` is [starts, ends]."""
    widths = shares * _TOTAL_BAR_HEIGHT
    start_tops = starts["top"].to_numpy()[:, None] + widths.cumsum(axis=1) - widths
    end_tops = ends["top"].to_numpy()[None, :] + widths.cumsum(axis=0) - widths
    start, end = np.nonzero(shares)
    first = starts.iloc[start].reset_index()
    second = ends.iloc[end].reset_index()
    return pd.DataFrame(
        {
            "kind": "flow",
            "start": first["key"],
            "end": second["key"],
            "label": first["label"] + " → " + second["label"],
            "colour": first["colour"],
            "share": shares[start, end],
            "x": first["x"],
            "start_top": start_tops[start, end],
            "end_top": end_tops[start, end],
            "thickness": widths[start, end],
        }
    )


def plot_flows(rows: Frame, height: int = _MIN_HEIGHT) -> Chart:
    """Draw the Sankey diagram. The width of each link is proportional to its share.

    Parameters
    ----------
    rows : DataFrame or None
        From `compute_flow_layout`.
    height : int
        Its height.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.explanation.graph import flow, walk_view
    >>> view = walk_view.create_walk_view(bz.sample(), {"process": "Sales", "industry": "Energy"}, [], bz.RandomWalk())
    >>> layout = compute_flow_layout(flow.compute_flows(view, bz.RandomWalk()))
    >>> chart = plot_flows(layout.rows, layout.height)
    """
    x_range = [
        alt.ExprRef(f"min({_LEFT_MARGIN}, width * {_MAX_LEFT_FRACTION})"),
        alt.ExprRef(f"width - min({_RIGHT_MARGIN}, width * {_MAX_RIGHT_FRACTION})"),
    ]
    x_scale = alt.Scale(domain=[0, 1], range=x_range)
    y_scale = alt.Scale(domain=[0, height], reverse=True, nice=False)
    base_chart = create_base_chart(rows).encode(x=alt.X("x:Q", axis=None, scale=x_scale))
    colour = alt.Color("colour:N", scale=None)
    tooltip = [alt.Tooltip("label:N", title="name"), alt.Tooltip("share:Q", title="share of the score", format=".1%")]

    # A link is a spline through four points: two at the height of its start, two at the height of its end.
    link_points = (
        filter_by_kind(base_chart, "flow")
        .transform_calculate(along="[0, 0.4, 0.6, 1]", start_x="datum.x")
        .transform_flatten(["along"])
        .transform_calculate(
            x="datum.x + datum.along / 2",
            top="datum.along < 0.5 ? datum.start_top : datum.end_top",
            bottom="datum.top + datum.thickness",
        )
    )
    links = link_points.mark_area(interpolate="basis", orient="vertical", aria=False).encode(
        y=alt.Y("top:Q", axis=None, scale=y_scale, stack=None),
        y2="bottom:Q",
        detail=["start_x:N", "start:N", "end:N"],
        color=colour,
        opacity=alt.Opacity("strength:Q", scale=None),
        tooltip=tooltip,
    )
    nodes = filter_by_kind(base_chart, "node")
    bars = nodes.mark_rule(strokeWidth=10, cursor="pointer", aria=False).encode(
        y="top:Q", y2="bottom:Q", color=colour, tooltip=tooltip
    )
    text_style: dict[str, Any] = {
        "align": alt.ExprRef("datum.align"),
        "dx": alt.ExprRef("datum.align == 'left' ? 11 : datum.align == 'right' ? -11 : 0"),
        "baseline": "top",
        "fontSize": 12,
        "lineBreak": "\n",
        "lineHeight": _LINE_HEIGHT,
    }
    labels = nodes.mark_text(
        fontWeight=alt.ExprRef("datum.chosen ? 700 : 400"),
        cursor="pointer",
        **text_style,
    ).encode(y="label_top:Q", text="text:N", description="label:N", tooltip=tooltip)
    headings = filter_by_kind(base_chart, "heading").mark_text(fontWeight=600, **text_style)
    headings = headings.encode(y=alt.value(4), text="text:N")
    return alt.layer(links, bars, labels, headings).properties(width=DEFAULT_WIDTH, height=height)
