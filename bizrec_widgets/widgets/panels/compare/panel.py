"""The Compare panel: a leaderboard of recommenders, with the uncertainty of each difference."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

import ipywidgets as widgets
import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.charts.style import assign_recommender_colours
from bizrec_widgets.errors import InputError
from bizrec_widgets.evaluation.experiment import Experiment
from bizrec_widgets.evaluation.protocols.standard import Level
from bizrec_widgets.evaluation.results.result import Result
from bizrec_widgets.evaluation.trec import format_trec_files
from bizrec_widgets.scoring.recommender import Recommender, require_items
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import create_column_layout, create_hbox, create_vbox
from bizrec_widgets.widgets.controls.leaderboard import render_leaderboard
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.compare.breakdown import Breakdown
from bizrec_widgets.widgets.panels.compare.choices import ComparisonForm
from bizrec_widgets.widgets.panels.compare.editor import RecommenderEditor
from bizrec_widgets.workspace.jobs.comparison import CANCELLED_STATUS

_EXPORTED_LIST_LENGTH = 100


class Compare(Panel):
    """Rank recommenders on the same trials, under any protocol and metric. Each row appears when it is evaluated.

    Parameters
    ----------
    source : Workspace, CaseBase or path, optional
        A shared workspace, or the data to create one from. Defaults to the sample.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> workspace = bz.Workspace()
    >>> workspace.comparison = {"Neighbours": bz.UserKNN(), "Popular": bz.Popular()}
    >>> panel = bz.Compare(workspace).wait()
    >>> list(workspace.standing.result.recommenders)
    ['Neighbours', 'Popular']
    >>> panel.close()
    """

    reads = ("comparison", "following", "comparison_protocol", "protocol", "metrics", "standing", "selected_case")
    stylesheet = Path(__file__).with_name("compare.css")

    def build(self) -> list[widgets.Widget]:
        """Lay out the form on top, the editor in the sidebar, and the leaderboard above its breakdown."""
        require_items(self.workspace.cases)
        self.form = ComparisonForm(self)
        self.editor = RecommenderEditor(self)
        self.table = Html()
        self.breakdown = Breakdown(self)
        self.on("retry", lambda _: self.workspace.compare())
        export_button = self.button("TREC files", "Download the rankings and the right answers.", self._download_trec)
        main = create_vbox(self.table, *self.breakdown.widgets, kind="bz-main bz-compare")
        return [create_hbox(*self.form.widgets, export_button), create_column_layout(self.editor.widget, main)]

    def draw(self) -> None:
        """Start evaluating the rows that have no result, and show the available results."""
        workspace = self.workspace
        workspace.run_comparison()
        self.form.draw()
        self.editor.draw()
        result = self._get_current_result()
        level = self.form.level
        evaluated = result.recommenders if result else {}
        row_colours = assign_recommender_colours({**evaluated, **workspace.comparison})
        name_cells = {name: self._render_name_cell(name, colour) for name, colour in row_colours.items()}
        parts: list[Markup] = []
        if result:
            parts.append(
                render_leaderboard(self.memo(_compute_leaderboard, result, level), result.metrics[0], name_cells)
            )
        for name, reason in workspace.standing.missing.items():
            if name in name_cells and name not in evaluated:
                retry_button = action("Run it", "retry") if reason == CANCELLED_STATUS else ""
                parts.append(markup.render_hint(name_cells[name], f": {reason} ", retry_button))
        if result:
            parts.append(markup.render_notes(result.notes))
        if result and len(result.metrics) > 1:
            parts.append(self.memo(_render_metrics_table, result, level))
        self.table.value = markup.join_markup(parts)
        self.breakdown.draw(result, level, row_colours)

    def _get_current_result(self) -> Result | None:
        """Return the comparison's result, or None if it is for other cases, another protocol or another metric."""
        workspace = self.workspace
        result = workspace.standing.result
        if result is None or result.cases is not workspace.cases:
            return None
        return (
            result
            if result.protocol == workspace.comparison_runner.protocol and result.metrics[0] == self.form.metric
            else None
        )

    def _render_name_cell(self, name: str, colour: str) -> Markup:
        """Render `name` as a link that selects the row, with a badge if it follows the sliders."""
        link = action(name, "edit", name, kind="bz-link bz-chosen" if name == self.editor.name else "bz-link")
        badge = (
            markup.render_tag("span", "follows the sliders", kind="bz-follows")
            if name in self.workspace.following
            else ""
        )
        return markup.render_swatch(colour, markup.render_tag("span", link, " ", badge))

    def _download_trec(self) -> None:
        """Download the rankings of the rows that have a result."""
        result = self._get_current_result()
        if result is None:
            raise InputError("there are no rankings yet. Wait for the first row of the table.")
        self.download_later(
            "trec.zip", _export_trec_archive, self.workspace.comparison_runner.experiment, result.recommenders
        )


def _compute_leaderboard(result: Result, level: Level | None) -> pd.DataFrame:
    return result.leaderboard(level=level)


def _render_metrics_table(result: Result, level: Level | None) -> Markup:
    """Render the like-for-like means with one row per metric, since the metrics do not fit as columns."""
    means = [result.like_for_like(str(metric), level).mean() for metric in result.metrics]
    table: dict[str, list[object]] = {"": [metric.title for metric in result.metrics]}
    for name in result.recommenders:
        table[name] = [by_recommender[name] for by_recommender in means]
    return markup.render_heading("All metrics") + markup.render_table(table)


def _export_trec_archive(experiment: Experiment, recommenders: Mapping[str, Recommender]) -> bytes:
    """Return the files of `write_trec` as a ZIP archive."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in format_trec_files(experiment, recommenders, _EXPORTED_LIST_LENGTH).items():
            archive.writestr(name, text)
    return buffer.getvalue()
