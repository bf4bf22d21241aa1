"""The node-link diagram of the case graph around a query."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.charts.graph_layout import compute_positions
from bizrec_widgets.charts.lazy_altair import alt
from bizrec_widgets.charts.style import (
    BLUE,
    DEFAULT_WIDTH,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    RED,
    SKY,
    VIOLET,
    Chart,
    Colours,
    Frame,
    create_base_chart,
    create_zoom_parameter,
    encode_colour,
    estimate_text_width,
    filter_by_kind,
    wrap_label,
)
from bizrec_widgets.explanation.graph.walk_view import ATTRIBUTE, CASE, DIAGRAM, ITEM, WalkView, get_item_kinds

_ITEM_STYLES = ((BLUE, "circle"), (SKY, "triangle-down"), (VIOLET, "triangle-right"))
_ATTRIBUTE_STYLES = ((GREEN, "diamond"), (GREY, "cross"))
_NODE_QUOTAS = {ITEM: 60, CASE: 25, ATTRIBUTE: 12, DIAGRAM: 8}
_MAX_QUERY_NODE_COUNT = 20
_MAX_EDGE_COUNT = 300
# Nodes are selected at this fixed restart, so that moving the slider keeps the layout.
_LAYOUT_RESTART = 0.3
_QUERY_MARK = "★"
_QUOTA_FACTORS = (1, 0.85, 0.7, 0.6, 0.5, 0.4, 0.3)  # Of `_NODE_QUOTAS`. The smallest still covers the ten best items.
_MAX_ASPECT_RATIO = 1.5
# Lengths in pixels.
_MIN_HEIGHT = 300
_TARGET_HEIGHT = 480
_LEGEND_HEIGHT = 50
_MAX_LABEL_WIDTH = 140
_FONT_SIZE = 11
_LINE_HEIGHT = 12
_BOLD_WIDTH_RATIO = 1.08  # Bold text at `_FONT_SIZE`, relative to `estimate_text_width`.
_LABEL_PADDING = 8
_MARKER_RADIUS = 11
_MIN_BOX_WIDTH = 64  # A marker, and a rank on either side of it.


def _select_nodes(view: WalkView, width: int) -> Array:
    """Return the query's nodes and each role's highest scoring, as many as can be labelled in `width` pixels."""
    by_score = np.argsort(-view.compute_scores(_LAYOUT_RESTART).round(12), kind="stable")
    by_score = by_score[~np.isin(by_score, view.seeds)]
    roles = view.nodes["role"].to_numpy()[by_score]
    candidates = [np.arange(len(view.nodes))] if len(view.nodes) <= sum(_NODE_QUOTAS.values()) else []
    for factor in _QUOTA_FACTORS:
        best_by_role = [by_score[roles == role][: round(quota * factor)] for role, quota in _NODE_QUOTAS.items()]
        candidates.append(np.unique(np.concatenate([view.seeds[:_MAX_QUERY_NODE_COUNT], *best_by_role])))
    for nodes in candidates:
        if _measure_boxes(view.nodes["label"].iloc[nodes]).prod(axis=1).sum() <= width * _TARGET_HEIGHT:
            break
    return nodes


def _measure_boxes(labels: Iterable[str]) -> Array:
    """Return the width and height in pixels of each node's marker with its wrapped label above, as [nodes, 2]."""
    sizes = []
    for label in labels:
        lines = wrap_label(label, _MAX_LABEL_WIDTH)
        label_width = max(map(estimate_text_width, lines)) * _BOLD_WIDTH_RATIO + _LABEL_PADDING
        sizes.append((max(label_width, _MIN_BOX_WIDTH), len(lines) * _LINE_HEIGHT + 2 * _MARKER_RADIUS))
    return np.array(sizes).reshape(-1, 2)


class NetworkLayout:
    """The displayed subgraph of a walk. Its nodes and their coordinates are independent of `restart`.

    Parameters
    ----------
    view : WalkView
        The walk of one query.
    also : iterable of int, optional
        Nodes to draw besides the most relevant.
    width : int, default 820
        The chart's width in pixels. A narrower chart has fewer nodes, so that every label fits.

    Attributes
    ----------
    height : int
        The chart's height in pixels, for `plot_network`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.explanation.graph import walk_view
    >>> view = walk_view.create_walk_view(bz.sample(), {"process": "Sales"}, ["Revenue"], bz.RandomWalk())
    >>> layout = NetworkLayout(view)
    >>> list(layout.legend)
    ['Dimension', 'KPI', 'Case', 'Industry']
    """

    def __init__(self, view: WalkView, also: Iterable[int] = (), width: int = DEFAULT_WIDTH) -> None:
        self.view = view
        self.displayed_nodes = np.union1d(_select_nodes(view, width), np.array(list(also), dtype=int))
        self._nodes = view.nodes.iloc[self.displayed_nodes]
        adjacency = view.adjacency[self.displayed_nodes][:, self.displayed_nodes]
        sizes = _measure_boxes(self._nodes["label"])
        # A small graph is packed into short rows and then stretched, so that it does not collapse into one line.
        row_width = min(width, np.sqrt(_MAX_ASPECT_RATIO * sizes.prod(axis=1).sum()) + sizes[:, 0].max())
        positions, plot_height = compute_positions(adjacency, sizes, row_width)
        self._coordinates = (positions - (0, _MARKER_RADIUS)) / (row_width, plot_height)
        self.height = max(round(plot_height), _MIN_HEIGHT) + _LEGEND_HEIGHT

        # Edges to hubs are the least informative, so they are dropped first.
        edges = sparse.coo_array(sparse.triu(adjacency))
        degrees = view.degrees[self.displayed_nodes]
        importance = edges.data / np.sqrt(degrees[edges.row] * degrees[edges.col])
        kept_edges = np.argsort(-importance, kind="stable")[:_MAX_EDGE_COUNT]
        self._edges = np.column_stack([edges.row[kept_edges], edges.col[kept_edges]])
        self.omitted_edge_count = edges.nnz - len(kept_edges)

        drawn_kinds = set(self._nodes["kind"])
        styles = {kind: style for kind, style in _assign_node_styles(view).items() if kind in drawn_kinds}
        self.legend = {format_column_title(kind): colour for kind, (colour, _) in styles.items()}
        self.shapes = {format_column_title(kind): shape for kind, (_, shape) in styles.items()}

    def build_rows(
        self,
        restart: float,
        top_items: Sequence[int] = (),
        ringed_nodes: Sequence[int] = (),
        paths: Sequence[Sequence[int]] = (),
    ) -> pd.DataFrame:
        """Return the rows for `plot_network`, with ranks on `top_items`, rings on `ringed_nodes` and `paths` in red."""
        steps = [step for path in paths for step in pairwise(path) if np.isin(step, self.displayed_nodes).all()]
        path_edges = self.displayed_nodes.searchsorted(np.array(steps, dtype=int).reshape(-1, 2))
        edge_strength = min(0.35, 60 / max(len(self._edges), 1))
        return pd.concat(
            [
                self._build_edge_rows("edge", self._edges).assign(strength=edge_strength),
                self._build_edge_rows("path", path_edges),
                self._build_node_rows(restart, top_items, ringed_nodes, [node for path in paths for node in path]),
            ]
        )

    def _build_node_rows(
        self, restart: float, top_items: Sequence[int], ringed_nodes: Sequence[int], path_nodes: Sequence[int]
    ) -> pd.DataFrame:
        """Return one row per displayed node, with its size, mark and wrapped label."""
        scores = self.view.compute_scores(restart)[self.displayed_nodes]
        mark_by_node = dict.fromkeys(self.view.seeds.tolist(), _QUERY_MARK)
        mark_by_node |= {node: f"{rank}." for rank, node in enumerate(top_items, 1)}
        marks = np.array([mark_by_node.get(node, "") for node in self.displayed_nodes.tolist()], dtype=object)
        is_marked = marks != ""
        is_on_path = np.isin(self.displayed_nodes, path_nodes)
        is_ringed = np.isin(self.displayed_nodes, ringed_nodes)

        labels = [wrap_label(label, _MAX_LABEL_WIDTH) for label in self._nodes["label"]]
        max_score = scores[marks != _QUERY_MARK].max(initial=1e-12)
        return self._nodes[["key", "label"]].assign(
            kind="node",
            what=self._nodes["kind"].map(format_column_title),
            x=self._coordinates[:, 0],
            y=self._coordinates[:, 1],
            score=scores,
            size=(24 + 200 * np.minimum(scores / max_score, 1.5) ** 0.65).round(),
            strength=np.where(is_marked | is_on_path | is_ringed, 1, 0.7),
            ring=is_ringed,
            mark=marks,
            text=["\n".join(lines).strip() for lines in labels],
            rise=[(len(lines) - 1) * _LINE_HEIGHT for lines in labels],
        )

    def _build_edge_rows(self, kind: str, edges: Array) -> pd.DataFrame:
        """Return one row per edge. `edges` is [edges, 2]: indices into `displayed_nodes`."""
        ends = self._coordinates[edges].reshape(len(edges), 4).round(3)
        return pd.DataFrame(ends, columns=["x", "y", "x2", "y2"]).assign(kind=kind)


def _assign_node_styles(view: WalkView) -> dict[str, tuple[str, str]]:
    """Return (colour, shape) by node kind. The assignment is the same for every query and partition."""
    categories = sorted(set(get_item_kinds(view.queries.case_base).values())) or [ITEM]
    styles = dict(zip(categories, _ITEM_STYLES, strict=False))
    styles.setdefault(ITEM, (GREY, "circle"))  # Domain knowledge can add an item that no case holds.
    styles[CASE] = (ORANGE, "square")
    for index, attribute in enumerate(view.graph.attributes):
        styles[attribute.name] = _ATTRIBUTE_STYLES[min(index, len(_ATTRIBUTE_STYLES) - 1)]
    styles[DIAGRAM] = (PINK, "triangle-up")
    return styles


def plot_network(rows: Frame, legend: Colours, shapes: Mapping[str, str], height: int = _TARGET_HEIGHT) -> Chart:
    """Draw a network, with each node's label above it and its rank or the query's star to its left.

    Parameters
    ----------
    rows : DataFrame or None
        From `NetworkLayout.build_rows`.
    legend, shapes : mapping of str to str
        The colour and the shape of each kind of node, from the same layout.
    height : int
        The `height` of the same layout.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.explanation.graph import walk_view
    >>> view = walk_view.create_walk_view(bz.sample(), {"process": "Sales"}, ["Revenue"], bz.RandomWalk())
    >>> layout = NetworkLayout(view)
    >>> chart = plot_network(layout.build_rows(restart=0.3), layout.legend, layout.shapes, layout.height)
    """
    base_chart = create_base_chart(rows).encode(
        x=alt.X("x:Q", axis=None, scale=alt.Scale(domain=[0, 1], nice=False)),
        y=alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[0, 1], reverse=True, nice=False)),
    )
    opacity = alt.Opacity("strength:Q", scale=None)
    colour = encode_colour("what", legend)
    shape = alt.Shape("what:N", scale=alt.Scale(domain=[*shapes], range=[*shapes.values()]), legend=colour["legend"])

    edges = filter_by_kind(base_chart, "edge").mark_rule(clip=True, color=GREY, aria=False)
    edges = edges.encode(x2="x2:Q", y2="y2:Q", opacity=opacity)
    paths = filter_by_kind(base_chart, "path").mark_rule(clip=True, color=RED, strokeWidth=2.2, aria=False)
    paths = paths.encode(x2="x2:Q", y2="y2:Q")

    nodes = filter_by_kind(base_chart, "node")
    points = nodes.mark_point(filled=True, clip=True, cursor="pointer").encode(
        color=colour,
        shape=shape,
        size=alt.Size("size:Q", scale=None),
        opacity=opacity,
        description="label:N",
        tooltip=[
            alt.Tooltip("label:N", title="name"),
            alt.Tooltip("what:N", title="kind"),
            alt.Tooltip("score:Q", format=".5f"),
        ],
    )
    rings = nodes.transform_filter("datum.ring").transform_calculate(outer="datum.size * 1.6 + 110")
    rings = rings.mark_point(clip=True, color=RED, strokeWidth=2, opacity=1, aria=False)
    rings = rings.encode(size=alt.Size("outer:Q", scale=None))

    text_style: dict[str, Any] = {"clip": True, "aria": False, "fontSize": _FONT_SIZE}
    labels = nodes.mark_text(
        lineBreak="\n",
        lineHeight=_LINE_HEIGHT,
        dy=alt.ExprRef("-7 - sqrt(datum.size) / 2 - datum.rise"),
        fontWeight=alt.ExprRef("datum.mark ? 700 : 400"),
        **text_style,
    ).encode(text="text:N")
    ranks = nodes.transform_filter("datum.mark").mark_text(
        align="right", dx=alt.ExprRef("-4 - sqrt(datum.size) / 2"), fontWeight=700, **text_style
    )
    ranks = ranks.encode(text="mark:N")
    return alt.layer(edges, paths, rings, points.add_params(create_zoom_parameter()), labels, ranks).properties(
        height=height
    )
