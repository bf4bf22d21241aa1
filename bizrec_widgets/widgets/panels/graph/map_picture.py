"""The Graph panel's two-dimensional map of the cases."""

import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.charts.case_map import plot_case_map
from bizrec_widgets.errors import pluralize
from bizrec_widgets.evaluation.results.result import Result
from bizrec_widgets.explanation.graph.case_map import compute_case_coordinates, diagnose_case, sample_mapped_case_ids
from bizrec_widgets.widgets.controls.html import action
from bizrec_widgets.widgets.controls.layout import set_widget_visible
from bizrec_widgets.widgets.panels.graph import drawings
from bizrec_widgets.widgets.panels.graph.picture import ZOOM_HELP, GraphRenderer

_WORST_CASE_COUNT = 5
_MIN_GOOD_AVERAGE_PRECISION = 0.5  # A case at or above both this value and the mean is not diagnosed.


class MapRenderer(GraphRenderer):
    """Draws the map, the cases with the lowest average precision, and a diagnosis of the selected case."""

    def draw(self, colour_by: str | None) -> None:
        """Draw the cases of the query's partition, coloured by the column `colour_by` or else by average precision."""
        workspace = self.workspace
        cases = workspace.cases
        selected_case_id = workspace.selected_case
        partition = workspace.graph_query.company.get(cases.schema.partition or "") or None
        partition_case_ids = cases.case_ids[cases.partitions == partition.casefold()] if partition else cases.case_ids
        is_outside_sample = selected_case_id in partition_case_ids and selected_case_id not in self.panel.memo(
            sample_mapped_case_ids, cases, partition
        )
        self.notes.value = ""
        layout_job = self.panel.job(
            compute_case_coordinates,
            cases,
            workspace.hybrid.first,
            partition,
            selected_case_id if is_outside_sample else None,
        )
        set_widget_visible(self.chart, layout_job.value is not None)
        if layout_job.value is None:
            self.caption.value = "" if layout_job.error else markup.render_hint("Placing the cases…")
            return
        precision = self.panel.memo(_get_average_precisions, workspace.result)
        drawing = self.panel.memo(
            drawings.compute_map_drawing, cases, layout_job.value, colour_by, precision, selected_case_id
        )
        self.chart.show(plot_case_map, drawing.rows, legend=drawing.legend)
        if layout_job.current:
            self.caption.value = _render_map_caption(cases, drawing, partition, len(partition_case_ids))
        else:
            self.caption.value = markup.render_hint("Placing the cases anew…")
        self.details.value = _render_worst_cases(drawing.rows)
        if selected_case_id is not None:
            details = (
                self._render_diagnosis(selected_case_id, precision)
                if selected_case_id in partition_case_ids
                else self._render_other_partition_hint(selected_case_id)
            )
            self.details.value = self._render_case_details(selected_case_id, details) + _render_worst_cases(
                drawing.rows
            )

    def _render_diagnosis(self, case_id: str, precision: pd.Series | None) -> Markup:
        """Render the average precision of `case_id` and, if it is low, the likely causes."""
        workspace = self.workspace
        if precision is None:
            return Markup()
        score = precision.get(case_id)
        summary = Markup()
        if score is not None and pd.notna(score):
            summary = markup.render_hint(f"Left out and advised from the others, its average precision is {score:.2f}.")
            summary += markup.render_hint(f"The mean of all cases is {precision.mean():.2f}.")
            if score >= max(precision.mean(), _MIN_GOOD_AVERAGE_PRECISION):
                return summary
        causes_job = self.panel.job(diagnose_case, workspace.model(workspace.hybrid.first), case_id)
        if not causes_job.current or causes_job.value is None:
            return summary
        return summary + (
            markup.render_notes(causes_job.value) or markup.render_hint("Nothing in its data stands out as a cause.")
        )


def _get_average_precisions(result: Result | None) -> pd.Series | None:
    """Return the hybrid's average precision for each scored case, or None until it has been evaluated."""
    if result is None or "Hybrid" not in result.recommenders:
        return None
    return result.by_case("Hybrid")


def _render_map_caption(
    cases: CaseBase, drawing: drawings.MapDrawing, partition: str | None, case_count: int
) -> Markup:
    """Describe which cases the map shows, and how to read it."""
    cases_text = pluralize(case_count, "case")
    if partition and cases.schema.partition:
        cases_text += (
            f" whose {format_column_title(cases.schema.partition).lower()} is {partition}, of {len(cases):,} in all"
        )
    sentences = [
        f"A fixed sample of {len(drawing.rows):,} of the {cases_text}."
        if len(drawing.rows) < case_count
        else f"The {cases_text}."
    ]
    sentences.append("Cases lie close where the current weights find them alike.")
    if drawing.legend is None and drawing.rows["ap"].isna().any():
        sentences.append("A hollow case has no score.")
    return markup.render_hint(" ".join([*sentences, ZOOM_HELP]))


def _render_worst_cases(rows: pd.DataFrame) -> Markup:
    """List the cases on the map with the lowest average precision, each as a button that selects it."""
    worst = rows.dropna(subset="ap").nsmallest(_WORST_CASE_COUNT, "ap")
    if worst.empty:
        return Markup()
    names = [
        action(name, "select-case", key, "Show why") for name, key in zip(worst["case"], worst["key"], strict=True)
    ]
    return markup.render_heading("Worst served on this map") + markup.render_table(
        {"Case": names, "Average precision": worst["ap"]}, digits=2
    )
