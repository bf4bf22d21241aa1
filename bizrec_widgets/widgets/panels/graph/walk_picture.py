"""The Graph panel's layered view and network view of the random walk."""

from dataclasses import replace

from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.charts.flow import plot_flows
from bizrec_widgets.charts.network import plot_network
from bizrec_widgets.errors import pluralize
from bizrec_widgets.explanation.graph.walk_view import CASE, WalkView
from bizrec_widgets.recommenders.walk.random_walk import RandomWalk
from bizrec_widgets.widgets.controls.layout import set_widget_visible
from bizrec_widgets.widgets.panels.graph import drawings
from bizrec_widgets.widgets.panels.graph.picture import ZOOM_HELP, GraphRenderer


class WalkRenderer(GraphRenderer):
    """Runs a chain of background jobs, so that a change of `restart` reruns only the last one."""

    def draw(self, is_layered: bool, selected_key: str | None) -> None:
        """Draw the layered view or the network view, including the node `selected_key`."""
        workspace = self.workspace
        walk = workspace.hybrid.second
        default_restart_walk = replace(walk, restart=RandomWalk().restart)  # The graph is the same for every restart.
        walk_query = self.panel.job(
            drawings.build_walk_query,
            workspace.model(default_restart_walk),
            default_restart_walk,
            workspace.graph_query,
        ).value
        if walk_query is None:
            return
        view = walk_query.view
        self.notes.value = markup.render_notes(walk_query.notes)
        if is_layered:
            self._draw_layers(view, walk, selected_key)
        else:
            self._draw_network(view, walk, selected_key)
        details_job = self.panel.job(drawings.render_node_details, view, walk, selected_key)
        if details_job.current and details_job.value is not None:
            self.details.value = self._render_selection(view, selected_key, details_job.value)

    def _draw_layers(self, view: WalkView, walk: RandomWalk, selected_key: str | None) -> None:
        """Draw the flows from the query through the cases to the best items."""
        job = self.panel.job(drawings.compute_walk_layout, view, walk, selected_key, self.chart.available_width)
        if job.value is not None:
            self.chart.show(plot_flows, job.value.rows, height=job.value.height)
            self.caption.value = markup.render_hint(
                "The random walk's best items, and where their score comes from. Each flow is as wide as its share. "
                "Click a name to follow its flows."
            )
        elif job.current:
            self.caption.value = markup.render_notes(["The walk reaches no item that the client lacks."])
        set_widget_visible(self.chart, job.value is not None)

    def _draw_network(self, view: WalkView, walk: RandomWalk, selected_key: str | None) -> None:
        """Draw the most relevant part of the graph."""
        layout = self.panel.job(drawings.compute_network_layout, view, selected_key, self.chart.available_width).value
        drawing = (
            None
            if layout is None
            else self.panel.job(drawings.compute_network_drawing, layout, walk, selected_key).value
        )
        if drawing is None:
            return
        layout = drawing.picture
        set_widget_visible(self.chart, True)
        self.chart.show(plot_network, drawing.rows, legend=layout.legend, shapes=layout.shapes, height=layout.height)
        sentences = ["Size is the walk's score."]
        if len(view.seeds):
            sentences.append("★ marks the query, and numbers its best items.")
        else:
            sentences.append("With no query the walk starts everywhere.")
        if len(layout.displayed_nodes) < len(view.nodes):
            sentences.append(
                f"Of {len(view.nodes):,} nodes, the {len(layout.displayed_nodes):,} most relevant are drawn."
            )
        if layout.omitted_edge_count:
            sentences.append(f"{pluralize(layout.omitted_edge_count, 'link')} to very common nodes are left out.")
        self.caption.value = markup.render_hint(" ".join([*sentences, ZOOM_HELP]))

    def _render_selection(self, view: WalkView, selected_key: str | None, details: Markup) -> Markup:
        """Return `details` under the selected node's name, or a hint if no node is selected."""
        node = view.find_node(selected_key)
        role, _, case_id = (selected_key or "").partition(":")
        if role == CASE:
            return self._render_case_details(
                case_id, self._render_other_partition_hint(case_id) if node is None else details
            )
        if node is None:
            return markup.render_hint("Click an item or a case for the paths that lead to it.")
        return markup.render_heading(view.nodes["label"][node]) + details
