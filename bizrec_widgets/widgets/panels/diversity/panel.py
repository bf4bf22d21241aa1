"""The Diversity panel: the trade-off between similarity and diversity for each case selector."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import pandas as pd

from bizrec_widgets._utils import markup
from bizrec_widgets.charts.trade_off import plot_trade_off
from bizrec_widgets.diversity.diversified import Diversified
from bizrec_widgets.evaluation.trade_off import resolve_attribute_weights
from bizrec_widgets.scoring.hooks import get_similarity_measures
from bizrec_widgets.scoring.settings import get_numeric_settings
from bizrec_widgets.widgets.controls.hosts import ChartHost
from bizrec_widgets.widgets.controls.html import Html
from bizrec_widgets.widgets.controls.layout import create_column_layout, create_hbox, create_heading, create_vbox
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.diversity import tables
from bizrec_widgets.widgets.panels.diversity.study import SelectorPoints, TradeOffEvaluator, sample_cases
from bizrec_widgets.workspace.state.shortlisting import Shortlisting

_MAX_SAMPLE_SIZE = 500


class Diversity(Panel):
    """Compare selectors that choose a short list of cases that is both similar to the query and diverse.

    Cases are compared under the calibrated weights of their attributes.

    Parameters
    ----------
    source : Workspace, CaseBase or path, optional
        A shared workspace, or the data to create one from. Defaults to the sample.

    Attributes
    ----------
    plane : ChartHost
        `plane.chart` is the chart on screen as an Altair chart, and `plane.frame` its rows.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> panel = bz.Diversity(bz.sample("travel")).wait()
    >>> sorted(set(panel.plane.frame["kind"]))
    ['curve', 'point']
    >>> panel.close()
    """

    reads = ("shortlisting", "hybrid", "selected_case", "protocol", "result")
    stylesheet = Path(__file__).with_name("diversity.css")

    def build(self) -> list[widgets.Widget]:
        """Lay out the sliders, the trade-off chart and the two lists."""
        workspace = self.workspace
        self._cases = sample_cases(workspace.cases)
        resolve_attribute_weights(workspace.cases, None)  # Raises InputError if the cases have no attributes.
        sliders = [
            self.slider(setting, partial(self._get_setting, name), partial(self._set_setting, name))
            for name, setting in get_numeric_settings(Shortlisting).items()
        ]
        self.plane = ChartHost()
        self.table = Html()
        self.costs = Html()
        self.query = Html()
        self.lists = [Html(), Html()]
        self._selector_dropdowns = [
            self.local(widgets.Dropdown(description=label, options=list(tables.SELECTOR_COLOURS), value=name))
            for label, name in (("One list by", "Top cases"), ("The other by", "Frontier"))
        ]
        case_options = list(zip(self._cases.titles, self._cases.case_ids, strict=True))
        query = self.input(
            widgets.Dropdown(description="For the query", options=case_options),
            self._get_query_case_id,
            workspace.select,
        )
        list_columns = [
            create_vbox(create_hbox(selector), cards, kind="bz-half bz-shortlist")
            for selector, cards in zip(self._selector_dropdowns, self.lists, strict=True)
        ]
        side = create_vbox(
            create_heading("The list"), *sliders, self.table, self.costs, kind="bz-side bz-diversity-side"
        )
        lists_heading = create_heading("Two lists side by side", "Marked values match the query.")
        return [
            create_column_layout(
                side, create_vbox(self.plane, lists_heading, query, self.query, create_column_layout(*list_columns))
            )
        ]

    def draw(self) -> None:
        """Evaluate the selectors under the current settings and weights, and show the available results."""
        workspace = self.workspace
        weights = resolve_attribute_weights(workspace.cases, workspace.hybrid.first.weights)
        study = self.job(
            TradeOffEvaluator, self._cases, weights, get_similarity_measures(workspace.hybrid.first), worker="live"
        ).value
        if study is not None:
            self._draw_trade_off(study)
            self._draw_lists(study)
        if not workspace.cases.selections.empty:
            self._draw_costs()

    def _get_setting(self, name: str) -> float:
        return getattr(self.workspace.shortlisting, name)

    def _set_setting(self, name: str, value: Any) -> None:
        self.workspace.shortlisting = replace(self.workspace.shortlisting, **{name: value})

    def _get_query_case_id(self) -> str:
        """Return the selected case's id if it is in the evaluated sample, or else the sample's first id."""
        selected = self.workspace.selected_case
        return selected if selected is not None and selected in self._cases.case_ids else self._cases.case_ids[0]

    def _draw_trade_off(self, study: TradeOffEvaluator) -> None:
        """Plot the selectors' points at once, and the slower curves when they are ready for the current list size."""
        settings = self.workspace.shortlisting
        points = self.job(TradeOffEvaluator.compute_points, study, settings, worker="live").value
        curves = self.job(TradeOffEvaluator.compute_curves, study, settings.size)
        if points is None:
            return
        rows = self.memo(_concatenate_chart_rows, points, curves.value if curves.current else None)
        self.plane.show(plot_trade_off, rows, legend=tables.SELECTOR_COLOURS)
        sample_size = None if self._cases is self.workspace.cases else len(self._cases)
        self.table.value = self.memo(tables.render_points_table, points, sample_size)

    def _draw_lists(self, study: TradeOffEvaluator) -> None:
        """Show the cases that the two selected selectors choose for the query."""
        settings = self.workspace.shortlisting
        attributes = [name for name, weight in study.weights.items() if weight]
        selectors = [settings.build_selectors().get(dropdown.value) for dropdown in self._selector_dropdowns]
        job = self.job(
            TradeOffEvaluator.select_shortlists,
            study,
            self._get_query_case_id(),
            selectors,
            settings.size,
            worker="live",
        )
        if not job.current or job.value is None:
            return
        shortlists = job.value
        self.query.value = tables.render_query_card(self._cases, self._get_query_case_id(), attributes)
        for cards, shortlist, other_shortlist in zip(self.lists, shortlists, reversed(shortlists), strict=True):
            if shortlist is None:
                cards.value = markup.render_hint("This method has no list under these sliders.")
            else:
                cards.value = tables.render_shortlist_cards(self._cases, shortlist, attributes, other_shortlist)

    def _draw_costs(self) -> None:
        """Show MAP with each selector choosing the case-based neighbours, and with the hybrid's items diversified."""
        workspace = self.workspace
        settings = workspace.shortlisting
        protocol = workspace.live_evaluator.protocol
        if min(protocol.sample or len(workspace.cases), len(workspace.cases)) > _MAX_SAMPLE_SIZE:
            protocol = replace(protocol, sample=_MAX_SAMPLE_SIZE)
        by_selector = {
            name: replace(workspace.hybrid.first, neighbours=settings.size, selector=selector)
            for name, selector in settings.build_selectors().items()
        }
        hybrids = {
            tables.UNDIVERSIFIED_NAME: workspace.hybrid,
            "Items diversified": Diversified(workspace.hybrid, settings.balance),
        }
        neighbour_status = self.comparison(
            self._cases, protocol, ("map",), by_selector, name="neighbours", cache_mb=100
        )
        item_status = self.comparison(workspace.cases, protocol, ("map",), hybrids, name="items", cache_mb=200)
        self.costs.value = markup.join_markup(
            [
                markup.render_heading("What diversity costs in MAP"),
                tables.render_costs_table(
                    "Case-based, with neighbours by", neighbour_status, list(by_selector), "Top cases"
                ),
                tables.render_costs_table(
                    "The hybrid's first ten items", item_status, list(hybrids), tables.UNDIVERSIFIED_NAME
                ),
                self.memo(tables.explain_calibration_difference, item_status, workspace.result),
            ]
        )


def _concatenate_chart_rows(points: SelectorPoints, curves: pd.DataFrame | None) -> pd.DataFrame:
    """Return the rows of `points`, followed by `curves` if available."""
    return points.rows if curves is None else pd.concat([points.rows, curves])
