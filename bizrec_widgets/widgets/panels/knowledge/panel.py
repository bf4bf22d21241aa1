"""The Knowledge panel: add domain knowledge to the case graph, and measure its effect."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import ipywidgets as widgets
import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.charts.comparisons import plot_personalisation_gain
from bizrec_widgets.evaluation.experiment import REFIT_NOTES
from bizrec_widgets.evaluation.results.result import Result
from bizrec_widgets.recommenders.case_based import CaseBased
from bizrec_widgets.recommenders.walk.local_walk import LocalWalk
from bizrec_widgets.recommenders.walk.random_walk import RandomWalk
from bizrec_widgets.scoring.recommender import Recommender, require_items
from bizrec_widgets.scoring.standard_items import compute_standard_fractions
from bizrec_widgets.widgets.controls.forms import create_settings_controls
from bizrec_widgets.widgets.controls.hosts import ChartHost, build_case_scatter_frame
from bizrec_widgets.widgets.controls.html import Html, action, case_link
from bizrec_widgets.widgets.controls.layout import create_column_layout, create_heading, create_vbox, set_widget_visible
from bizrec_widgets.widgets.controls.leaderboard import render_leaderboard
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.knowledge.cluster_review import ClusterReview
from bizrec_widgets.workspace.jobs.comparison import CANCELLED_STATUS

_BASELINE_NAME = "No knowledge"
_CURRENT_WALK_NAME = "Your walk"
_HIGH_RESTART_NAME = "Restart 0.9"
_LOW_RESTART_NAME = "Restart 0.1"
_NEIGHBOUR_COUNT = 20
_MAX_SVG_POINT_COUNT = 1000


class Knowledge(Panel):
    """Enable knowledge sources for the calibrated hybrid's walk, review mined clusters, and measure each one's MAP.

    Parameters
    ----------
    source : Workspace, CaseBase or path, optional
        A shared workspace, or the data to create one from. Defaults to the sample.

    Attributes
    ----------
    standing : Standing
        The measurements so far: `result`, and why any row is `missing`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> cases = bz.sample()
    >>> panel = bz.Knowledge(cases.without(cases.case_ids[10:])).wait()
    >>> "Taxonomy as a tree" in panel.standing.result.recommenders
    True
    >>> panel.close()
    """

    reads = ("hybrid", "protocol", "rejected_clusters", "superseded_clusters", "selected_case")

    def build(self) -> list[widgets.Widget]:
        """Lay out the walk's settings and the clusters in the sidebar, beside their measured effects."""
        workspace = self.workspace
        cases = require_items(workspace.cases)
        self._typicality = _compute_typicality(cases)
        self.review = ClusterReview(self)
        self.table = Html()
        renderer = "svg" if len(cases) < _MAX_SVG_POINT_COUNT else "canvas"
        self.gains = ChartHost(self.gesture(workspace.select), renderer=renderer)
        self._selection_html = Html()
        form = create_settings_controls(self, lambda: workspace.hybrid.second, self._set_walk)
        side = create_vbox(create_heading("Your walk"), *form, *self.review.widgets, kind="bz-side")
        effects_heading = create_heading(
            "What each switch does to MAP", "Each on its own. Clusters are mined without the cases they are scored on."
        )
        help_text = f"A restart of 0.9 against 0.1. {self._typicality.help_text}"
        gains_heading = create_heading("Who gains from personal advice", help_text)
        self._gains_section = create_vbox(gains_heading, self.gains, self._selection_html, kind="")
        return [create_column_layout(side, create_vbox(effects_heading, self.table, self._gains_section))]

    def draw(self) -> None:
        """Start evaluating the variants of the walk, and show the available results."""
        workspace = self.workspace
        self.review.draw()
        variants = _build_walk_variants(workspace.hybrid.second, workspace.hybrid.first)
        self.standing = self.comparison(
            workspace.cases, workspace.live_evaluator.protocol, ("map",), variants, cache_mb=0
        )
        result = self.standing.result
        evaluated_names = result.recommenders.keys() if result else set()
        table, notes = self.memo(_render_effects, result) if result and _BASELINE_NAME in evaluated_names else ("", "")
        self.table.value = markup.join_markup([table, _render_missing_reasons(self.standing.missing), notes])
        has_gains = {_HIGH_RESTART_NAME, _LOW_RESTART_NAME} <= evaluated_names
        set_widget_visible(self._gains_section, has_gains)
        if result and has_gains:
            self.memo(self._draw_gains, result, workspace.selected_case)

    def _set_walk(self, walk: Recommender) -> None:
        """Replace the walk of the calibrated hybrid."""
        self.workspace.hybrid = replace(self.workspace.hybrid, second=walk)

    def _draw_gains(self, result: Result, selected_case_id: str | None) -> None:
        """Plot each case's gain from a high restart probability, and show the selected case's gain."""
        by_case = result.select_recommenders([_HIGH_RESTART_NAME, _LOW_RESTART_NAME]).like_for_like()
        gains = by_case[_HIGH_RESTART_NAME] - by_case[_LOW_RESTART_NAME]
        rows = build_case_scatter_frame(result.cases, self._typicality.values[gains.index], gains, selected_case_id)
        self.gains.show(plot_personalisation_gain, rows, x_title=self._typicality.title)
        if selected_case_id is not None and selected_case_id in gains.index:
            self._selection_html.value = markup.render_hint(
                case_link(result.cases, selected_case_id), ": ", markup.render_change(gains[selected_case_id])
            )
        else:
            self._selection_html.value = markup.render_hint("Click a point to see which case it is.")


class _Typicality(NamedTuple):
    """The typicality of each case's items, indexed by case id, with the chart's axis title and help text."""

    values: pd.Series
    title: str
    help_text: str


def _compute_typicality(cases: CaseBase) -> _Typicality:
    """Return each case's share of standard items or, if that is constant, the mean popularity of its items."""
    shares = pd.Series(compute_standard_fractions(cases), index=cases.case_ids)
    if shares.nunique() > 1:
        definition = "in the diagram catalogue" if len(cases.diagrams) else "held by at least half the cases"
        return _Typicality(shares, "Share of standard items in the case", f"Standard items are those {definition}.")
    popularity = cases.matrix @ cases.matrix.mean(axis=0) / cases.sizes.clip(min=1)
    help_text = "An item's popularity is the share of the cases that hold it."
    return _Typicality(pd.Series(popularity, index=cases.case_ids), "Mean popularity of the case's items", help_text)


def _build_walk_variants(walk: RandomWalk, case_based: CaseBased) -> dict[str, Recommender]:
    """Return, by name: `walk`, a baseline without knowledge, and the baseline with each knowledge source alone."""
    baseline = RandomWalk(walk.restart, attributes=walk.attributes)
    variants: dict[str, Recommender] = {
        _BASELINE_NAME: baseline,
        _CURRENT_WALK_NAME: walk,
        _HIGH_RESTART_NAME: replace(baseline, restart=0.9),
        _LOW_RESTART_NAME: replace(baseline, restart=0.1),
        "Diagram catalogue": replace(baseline, diagrams=True),
        "Taxonomy as a tree": replace(baseline, taxonomy="tree"),
        "Taxonomy as leaf similarity": replace(baseline, taxonomy="leaves"),
        "Goal words": replace(baseline, goal_words=True),
    }
    for source in ("statistical", "linguistic", "expert"):
        variants[f"{source.capitalize()} clusters, edges"] = replace(baseline, clusters=(source,))
        variants[f"{source.capitalize()} clusters, re-ranking"] = replace(baseline, clusters=(source,), rerank=True)
    nearest = replace(case_based, neighbours=_NEIGHBOUR_COUNT)
    variants[f"On the {_NEIGHBOUR_COUNT} nearest cases"] = LocalWalk(nearest, walk.restart)
    return variants


def _render_effects(result: Result) -> tuple[Markup, Markup]:
    """Render the leaderboard against the baseline, and its notes. The heading already covers refitting."""
    names = {
        name: markup.render_tag("b", name) if name in (_BASELINE_NAME, _CURRENT_WALK_NAME) else name
        for name in result.recommenders
    }
    table = render_leaderboard(result.leaderboard(against=_BASELINE_NAME), result.metrics[0], names)
    return table, markup.render_notes(note for note in result.notes if not note.endswith(REFIT_NOTES))


def _render_missing_reasons(missing: dict[str, str]) -> Markup:
    """Render one line per reason in `missing`, with the variants that have no result for that reason."""
    names_by_reason = defaultdict(list)
    for name, reason in missing.items():
        names_by_reason[reason].append(name)
    lines = []
    for reason, names in names_by_reason.items():
        retry_button = action("Run them", "run-again") if reason == CANCELLED_STATUS else ""
        lines.append(markup.render_hint("; ".join(names), f": {reason} ", retry_button))
    return markup.join_markup(lines)
