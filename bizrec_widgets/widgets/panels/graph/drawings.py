"""Background jobs of the Graph panel. They compute chart data and HTML, and access no widgets."""

from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.charts.flow import FlowLayout, compute_flow_layout
from bizrec_widgets.charts.network import NetworkLayout
from bizrec_widgets.charts.style import Colours, assign_palette_colours
from bizrec_widgets.evaluation.results.segments import assign_segments
from bizrec_widgets.explanation.graph.flow import compute_flows
from bizrec_widgets.explanation.graph.walk_view import ITEM, WalkView
from bizrec_widgets.model.model import Model
from bizrec_widgets.recommenders.walk.random_walk import RandomWalk
from bizrec_widgets.widgets.controls.html import action

TOP_ITEM_COUNT = 10
# Relative to the best path's share. All highlighted paths have the same width, so weaker ones would mislead.
_MIN_PATH_SHARE_RATIO = 0.1


class WalkQuery(NamedTuple):
    """The walk for an engagement, and notes about its unknown values and items."""

    view: WalkView
    notes: tuple[str, ...]


class NetworkDrawing(NamedTuple):
    """The network's layout, and its chart rows for one restart probability."""

    picture: NetworkLayout
    rows: pd.DataFrame


class MapDrawing(NamedTuple):
    """The map's chart rows and legend. `legend` is None if the colour encodes average precision."""

    rows: pd.DataFrame
    legend: Colours | None


def build_walk_query(model: Model, walk: RandomWalk, engagement: Engagement) -> WalkQuery:
    """Parse `engagement` into a query, and build the view of `walk` for it."""
    queries, notes = model.ask(**engagement.options())
    return WalkQuery(WalkView(queries, walk), tuple(notes))


def compute_walk_layout(view: WalkView, walk: RandomWalk, selected_key: str | None, width: int) -> FlowLayout | None:
    """Lay out the flows to the top items, or return None if the walk reaches no new item."""
    flows = compute_flows(view, walk, TOP_ITEM_COUNT, extra_node=view.find_node(selected_key))
    return compute_flow_layout(flows, selected_key, width) if flows.items else None


def compute_network_layout(view: WalkView, selected_key: str | None, width: int) -> NetworkLayout:
    """Lay out the most relevant nodes and the node `selected_key`."""
    node = view.find_node(selected_key)
    return NetworkLayout(view, also=[] if node is None else [node], width=width)


def compute_network_drawing(picture: NetworkLayout, walk: RandomWalk, selected_key: str | None) -> NetworkDrawing:
    """Size the nodes by the walk's scores, and highlight the selected node and the paths to it."""
    view = picture.view
    node = view.find_node(selected_key)
    highlighted_nodes = [] if node is None else [node]
    best_paths = [] if node is None else view.find_top_paths(node, walk.restart)
    paths = [path for path, share in best_paths if share >= _MIN_PATH_SHARE_RATIO * best_paths[0][1]]
    return NetworkDrawing(
        picture, picture.build_rows(walk.restart, view.rank_items(walk, TOP_ITEM_COUNT), highlighted_nodes, paths)
    )


def render_node_details(view: WalkView, walk: RandomWalk, selected_key: str | None) -> Markup:
    """Render the paths that contribute to the selected node's score, and its actions."""
    node = view.find_node(selected_key)
    if node is None:
        return Markup()
    node_row = view.nodes.iloc[node]
    if node in view.seeds:
        return markup.render_hint("It is part of the query: the walk starts here.")
    if len(view.seeds):
        details = _render_paths_table(view, view.find_top_paths(node, walk.restart))
    else:
        details = markup.render_hint("Describe the client or add an item, to see the paths that lead here.")
    if node_row["role"] == ITEM:
        details += action("Add it to the query", "add-item", node_row["id"])
    return details


def _render_paths_table(view: WalkView, paths: list[tuple[tuple[int, ...], float]]) -> Markup:
    """Render `paths` with their shares of a node's score."""
    if not paths:
        return markup.render_hint("No short path leads here from the query.")
    labels = view.nodes["label"]
    routes = [" → ".join(labels.iloc[list(path)]) for path, _ in paths]
    shares = [share for _, share in paths]
    percents = [markup.render_tag("span", f"{share:.1%}", kind="bz-number") for share in (*shares, 1 - sum(shares))]
    return markup.render_table({"From the query": [*routes, "All other paths"], "Share": percents})


def compute_map_drawing(
    cases: CaseBase,
    coordinates: pd.DataFrame,
    colour_by: str | None,
    precision: pd.Series | None,
    selected_case_id: str | None,
) -> MapDrawing:
    """Colour the map by the column `colour_by`, or by `precision` (indexed by case id) if that is None."""
    ids = coordinates["case_id"]
    rows = coordinates.assign(key=ids, case=cases.titles[cases.positions(ids)], selected=ids == selected_case_id)
    rows["ap"] = float("nan") if precision is None else precision.reindex(ids).to_numpy()
    if colour_by is None:
        return MapDrawing(rows, None)
    segments = assign_segments(cases, colour_by)
    rows["segment"] = segments.loc[ids].to_numpy(str)
    # Assign colours over the whole case base, so that a segment has the same colour in every partition.
    colours = assign_palette_colours(segments.cat.categories)
    visible_segments = set(rows["segment"])
    return MapDrawing(rows, {segment: colour for segment, colour in colours.items() if segment in visible_segments})
