"""The base class of the Graph panel's renderers."""

from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.widgets.controls.hosts import ChartHost
from bizrec_widgets.widgets.controls.html import Html, action, case_link
from bizrec_widgets.widgets.panel import Panel

ZOOM_HELP = "Drag to pan, Ctrl and scroll to zoom, double-click to reset."


class GraphRenderer:
    """Draws into the panel's `chart`, `notes`, `caption` and `details` widgets."""

    def __init__(self, panel: Panel, chart: ChartHost, notes: Html, caption: Html, details: Html) -> None:
        self.panel = panel
        self.workspace = panel.workspace
        self.chart = chart
        self.notes = notes
        self.caption = caption
        self.details = details

    def _render_case_details(self, case_id: str, details: Markup) -> Markup:
        """Wrap `details` with a link to the case and a button that uses it as the query."""
        name = markup.render_heading(case_link(self.workspace.cases, case_id))
        return name + details + action("Use this case as the query", "use-as-query", case_id)

    def _render_other_partition_hint(self, case_id: str) -> Markup:
        """Explain that `case_id` is not drawn because it is in another partition."""
        cases = self.workspace.cases
        partition = cases.schema.partition
        if partition is None:
            return Markup()
        value = cases.cases[partition].iloc[cases.positions([case_id])[0]] or "blank"
        title = format_column_title(partition).lower()
        switch_button = action(f"Show that {title}", "show-partition-of", case_id, f"Try the {title} of this case")
        return markup.render_hint(f"Its {title} is {value}, which this picture does not show. ", switch_button)
