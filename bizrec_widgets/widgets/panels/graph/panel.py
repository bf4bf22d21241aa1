"""The Graph panel, with three views: the walk in layers, the walk as a network, and a map of the cases."""

from dataclasses import replace
from typing import TYPE_CHECKING

import ipywidgets as widgets
import pandas as pd

from bizrec_widgets._utils import markup
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.evaluation.results.segments import list_segment_columns
from bizrec_widgets.explanation.graph.flow import AGGREGATE
from bizrec_widgets.explanation.graph.walk_view import CASE, WalkView, format_node_key, serialize_graphml
from bizrec_widgets.recommenders.walk.random_walk import RandomWalk
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.widgets.controls.company_form import CompanyForm
from bizrec_widgets.widgets.controls.forms import create_settings_controls
from bizrec_widgets.widgets.controls.hosts import ChartHost
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import (
    create_column_layout,
    create_hbox,
    create_heading,
    create_vbox,
    set_widget_visible,
)
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.graph import drawings
from bizrec_widgets.widgets.panels.graph.map_picture import MapRenderer
from bizrec_widgets.widgets.panels.graph.walk_picture import WalkRenderer

if TYPE_CHECKING:
    import networkx as nx

LAYERS = "layers"
NETWORK = "network"
MAP = "map"
_PRECISION_LABEL = "How well served"
_MAX_OPTION_COUNT = 3000


class Graph(Panel):
    """Show how the random walk produces its recommendations, and which cases are similar.

    The query starts as the open engagement. Changing it here sets the workspace's `what_if`, and never edits the
    engagement. The walk is that of the calibrated hybrid.

    Parameters
    ----------
    source : Workspace, CaseBase or path, optional
        A shared workspace, or the data to create one from. Defaults to the sample.

    Attributes
    ----------
    chart : ChartHost
        `chart.chart` is the displayed view as an Altair chart, and `chart.frame` its rows.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> panel = bz.Graph()
    >>> panel.find("Client 34")
    >>> panel.workspace.selected_case is not None
    True
    >>> panel.close()
    """

    reads = ("hybrid", "engagement", "what_if", "selected_case", "result")

    def setup(self) -> None:
        """Clear the node selection, and register the actions."""
        self._selected_node_key: str | None = None  # Never a case node: the workspace holds the selected case.
        self.on("add-item", self._add_item)
        self.on("use-as-query", self._use_as_query)
        self.on("show-partition-of", self._show_partition_of)
        self.on("reset-query", lambda _: self.workspace.change(what_if=None))
        self.on("select-case", self._select_case)

    def build(self) -> list[widgets.Widget]:
        """Lay out the query form, the walk's settings and the chart."""
        cases = self.workspace.cases
        has_items = not cases.selections.empty
        colour_options = [(format_column_title(name), name) for name in list_segment_columns(cases)]
        if has_items:
            colour_options.insert(0, (_PRECISION_LABEL, ""))
        views = [("From client to items", LAYERS), ("Network", NETWORK)] if has_items else []
        views.append(("Map of the cases", MAP))
        self._view = self.local(widgets.Dropdown(description="Show", options=views))
        self._colour_dropdown = self.local(widgets.Dropdown(description="Colour by", options=colour_options))
        names = [*cases.item_names[:_MAX_OPTION_COUNT], *cases.titles[:_MAX_OPTION_COUNT]]
        search_field = widgets.Combobox(
            description="Find",
            options=list(dict.fromkeys(names)),
            placeholder="a case or item",
            continuous_update=False,
        )
        self._export_button = self.button(
            "GraphML", "Download the whole graph, for Gephi or networkx.", self._download_graphml
        )
        self.chart = ChartHost(self.gesture(self._handle_chart_click))
        self.chart.observe(lambda _change: self.redraw(), "available_width")
        self.notes = Html()
        self.caption = Html()
        self.details = Html()
        self._walk_renderer = WalkRenderer(self, self.chart, self.notes, self.caption, self.details)
        self._map_renderer = MapRenderer(self, self.chart, self.notes, self.caption, self.details)

        graph_attributes = replace(self._get_walk(), goal_words=True).resolve_attributes(cases)
        query_columns = [cases.schema.partition, *(attribute.name for attribute in graph_attributes)]
        self.form = CompanyForm(
            self, [name for name in query_columns if name], lambda: self.workspace.graph_query, self._set_query
        )
        self._what_if_notice = Html()
        self._walk_settings = create_vbox(create_heading("The walk and its knowledge"), kind="")
        if has_items:
            self._walk_settings.children += tuple(create_settings_controls(self, self._get_walk, self._set_walk))
        side = create_vbox(
            create_heading("The query"),
            self._what_if_notice,
            *self.form.widgets,
            self.details,
            self._walk_settings,
            kind="bz-side bz-narrow",
        )
        toolbar = create_hbox(
            self._view, self._colour_dropdown, self.input(search_field, lambda: "", self.find), self._export_button
        )
        return [create_column_layout(side, create_vbox(toolbar, self.notes, self.chart, self.caption))]

    def draw(self) -> None:
        """Draw the selected view."""
        is_map = self._view.value == MAP
        self.form.draw()
        self._what_if_notice.value = markup.render_hint(
            "A what-if, in Graph only. ", action("Back to the client", "reset-query")
        )
        set_widget_visible(self._what_if_notice, self.workspace.what_if is not None)
        set_widget_visible(self._colour_dropdown, is_map)
        set_widget_visible(self._export_button, not is_map)
        set_widget_visible(self._walk_settings, not is_map)
        if is_map:
            self._map_renderer.draw(self._colour_dropdown.value or None)
        else:
            self._walk_renderer.draw(self._view.value == LAYERS, self._get_selected_key())

    @property
    def graph(self) -> "nx.Graph":
        """The whole graph for the current query, as from `bz.case_graph`. The views show only a part of it."""
        return self._compute_walk_view().to_networkx(self._get_walk().restart)

    def find(self, name: str) -> None:
        """Select and draw the case, item or value called `name`, or the only one whose name contains it.

        Parameters
        ----------
        name : str

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> panel = bz.Graph()
        >>> panel.find("Revenue")
        >>> panel.close()
        """
        if not name.strip():
            return
        cases = self.workspace.cases
        candidates = pd.Series([format_node_key(CASE, case_id) for case_id in cases.case_ids], index=cases.titles)
        if self._view.value != MAP:
            nodes = self._compute_walk_view().nodes
            candidates = pd.concat([pd.Series(nodes["key"].to_numpy(), index=nodes["label"]), candidates])
        folded_names = candidates.index.str.casefold()
        search_text = name.strip().casefold()
        matches = candidates[folded_names == search_text]
        if matches.empty:
            matches = candidates[folded_names.str.contains(search_text, regex=False)].drop_duplicates()
            if len(matches) != 1:
                raise InputError(
                    f"nothing here is called {name!r}. {suggest_spelling(name, [*matches.index] or candidates.index)}"
                )
        self._select_node(matches.iloc[0])

    def _get_walk(self) -> RandomWalk:
        """Return the walk of the calibrated hybrid."""
        return self.workspace.hybrid.second

    def _set_walk(self, walk: Recommender) -> None:
        """Replace the walk of the calibrated hybrid."""
        self.workspace.hybrid = replace(self.workspace.hybrid, second=walk)

    def _set_query(self, query: Engagement) -> None:
        """Show `query` as a what-if, or return to the open engagement if the two are equal."""
        self.workspace.what_if = None if query == self.workspace.engagement else query

    def _compute_walk_view(self) -> WalkView:
        """Compute the current query's walk synchronously, for callers that cannot wait for a background job."""
        workspace = self.workspace
        return drawings.build_walk_query(
            workspace.model(self._get_walk()), self._get_walk(), workspace.graph_query
        ).view

    def _get_selected_key(self) -> str | None:
        """Return the key of the selected node or case, or None."""
        case_id = self.workspace.selected_case
        return self._selected_node_key or (None if case_id is None else format_node_key(CASE, case_id))

    def _handle_chart_click(self, key: str) -> None:
        """Select the node `key`, or deselect it if it is already selected."""
        if self._view.value == MAP:
            key = format_node_key(CASE, key)
        if key == self._get_selected_key():
            self._selected_node_key = None
            self.workspace.select(None)
        elif not key.startswith(f"{AGGREGATE}:"):
            self._select_node(key)

    def _select_node(self, key: str) -> None:
        """Select the node `key`. A case is selected in the workspace, so that the other panels follow."""
        role, _, name = key.partition(":")
        if role == CASE:
            self._select_case(name)
        else:
            self._selected_node_key = key
        self.redraw()

    def _select_case(self, case_id: str) -> None:
        """Select `case_id`, and clear any other node selection."""
        self._selected_node_key = None
        self.workspace.select(case_id)

    def _add_item(self, item: str) -> None:
        """Add `item` to the query."""
        self._selected_node_key = None
        self._set_query(self.workspace.graph_query.having(item))

    def _use_as_query(self, case_id: str) -> None:
        """Use the case `case_id` as the query."""
        self.form.select_customer(case_id)

    def _show_partition_of(self, case_id: str) -> None:
        """Set the query's partition to that of `case_id`, so that the view includes the case."""
        workspace = self.workspace
        partition = workspace.cases.schema.partition
        if partition is not None:
            value = workspace.cases.cases[partition].iloc[workspace.cases.positions([case_id])[0]]
            self._set_query(replace(workspace.graph_query, company={**workspace.graph_query.company, partition: value}))

    def _download_graphml(self) -> None:
        self.download("graph.graphml", serialize_graphml(self.graph))
