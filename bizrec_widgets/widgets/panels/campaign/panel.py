"""The Campaign panel, with four views: white space, lists, one product, and a backtest."""

import json
from functools import partial
from pathlib import Path

import ipywidgets as widgets
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.campaign.backtest import backtest
from bizrec_widgets.campaign.forecast import CampaignForecast
from bizrec_widgets.campaign.white_space import WhiteSpace
from bizrec_widgets.cases.revision import require_item_index
from bizrec_widgets.charts.campaign import plot_cumulative_gains
from bizrec_widgets.evaluation.results.segments import list_segment_columns
from bizrec_widgets.scoring.recommender import require_items
from bizrec_widgets.widgets.controls.hosts import ChartHost
from bizrec_widgets.widgets.controls.html import Html
from bizrec_widgets.widgets.controls.layout import (
    create_column_layout,
    create_hbox,
    create_heading,
    create_vbox,
    escape_label,
    set_options,
    set_widget_visible,
)
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.campaign import jobs, tables
from bizrec_widgets.widgets.panels.campaign.rules import RulesForm

_WHITE_SPACE = "white_space"
_LISTS = "lists"
_PRODUCT = "product"
_BACKTEST = "backtest"
_VIEW_OPTIONS = [("White space", _WHITE_SPACE), ("Lists", _LISTS), ("One product", _PRODUCT), ("Backtest", _BACKTEST)]
_MAX_OPTION_COUNT = 6000
_PROGRESS_HINT = markup.render_hint("Scoring every customer…")


class Campaign(Panel):
    """Recommend products to every customer, with expected values, business rules and an export for the CRM.

    Parameters
    ----------
    source : CaseBase, Workspace or path, optional
        The cases, or a workspace to share; by default the sample.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> workspace = bz.Workspace("wholesale")
    >>> workspace.adviser = "Popular"
    >>> workspace.campaign = bz.CampaignSettings(n=3, by="value", where={"in_stock": "yes"})
    >>> panel = bz.Campaign(workspace).wait()
    >>> "offers to 150 customers" in panel.totals.value
    True
    >>> panel.close()
    """

    reads = ("campaign", "adviser", "hybrid", "comparison")
    stylesheet = Path(__file__).with_name("campaign.css")

    def build(self) -> list[widgets.Widget]:
        """Lay out the form on the left, and the four views on the right."""
        workspace = self.workspace
        cases = require_items(workspace.cases)
        self._selected_cell: tuple[str, str] | None = None
        popular_indices = (-cases.matrix.sum(axis=0)).argsort(kind="stable")[:_MAX_OPTION_COUNT]
        self._selected_item: str = cases.item_ids[popular_indices[0]]
        self.on("cell", self._select_cell)
        self.on("product", self._select_product)

        self._method_dropdown = widgets.Dropdown(
            description="Method", options=list(workspace.work.get_available_advisers())
        )
        method = self.input(
            self._method_dropdown, lambda: workspace.adviser, partial(setattr, workspace, "adviser"), "As in Advise."
        )
        self._rules_form = RulesForm(self)
        downloads = create_hbox(
            self.button("Excel", "Download for a CRM.", partial(self._download_offers, ".xlsx"), primary=True),
            self.button("CSV", "Download for a CRM.", partial(self._download_offers, ".csv")),
        )
        self._download_heading = Html()
        side = create_vbox(
            create_heading("The lists"),
            method,
            *self._rules_form.widgets,
            self._download_heading,
            downloads,
            kind="bz-side bz-narrow",
        )

        self._view = self.local(widgets.ToggleButtons(options=_VIEW_OPTIONS))
        segment_options = [(escape_label(format_column_title(name)), name) for name in list_segment_columns(cases)]
        self._segment_dropdown = self.local(widgets.Dropdown(description="Customers by", options=segment_options))
        names = list(dict.fromkeys(cases.item_names[popular_indices]))
        product_field = widgets.Combobox(description="Product", options=names, continuous_update=False)
        self._product_control = self.input(
            product_field, self._get_product_name, self._select_product, "A name or an id."
        )
        self.totals = Html()
        self.curve = ChartHost()
        self.body = Html()
        main = create_vbox(
            self.totals, create_hbox(self._view, self._segment_dropdown, self._product_control), self.curve, self.body
        )
        return [create_column_layout(side, main)]

    def draw(self) -> None:
        """Show the totals and the selected view."""
        workspace = self.workspace
        view = self._view.value
        set_options(self._method_dropdown, list(workspace.work.get_available_advisers()))
        self._rules_form.draw()
        set_widget_visible(self._segment_dropdown, view == _WHITE_SPACE)
        set_widget_visible(self._product_control, view == _PRODUCT)
        set_widget_visible(self.curve, view == _PRODUCT)
        self._download_heading.value = markup.render_heading(
            "This product's prospects" if view == _PRODUCT else "All lists"
        )

        self._forecast = self.memo(
            jobs.create_cached_forecast, workspace.model(workspace.work.adviser_recommender), workspace.campaign.listing
        )
        summary = self.job(jobs.summarize_campaign, self._forecast, workspace.campaign, worker="learn")
        self.totals.value = (
            markup.render_tiles(summary.value.totals) + markup.render_notes(summary.value.notes)
            if summary.value
            else ""
        )
        if view == _WHITE_SPACE:
            self.body.value = self._render_white_space(self._forecast)
        elif view == _PRODUCT:
            self.body.value = self._render_product(self._forecast)
        elif view == _BACKTEST:
            self.body.value = self._render_backtest(self._forecast)
        elif summary.value:
            table = tables.render_offers_table(workspace.cases, summary.value.top_lists, with_items=True)
            self.body.value = table + markup.render_hint(
                "These customers have most to gain. The download has all lists."
            )
        else:
            self.body.value = "" if summary.error else _PROGRESS_HINT

    def _render_white_space(self, forecast: CampaignForecast) -> Markup:
        """Render the white-space map, and the accounts of its selected cell."""
        job = self.job(jobs.compute_white_space, forecast, self.workspace.campaign.rules, worker="learn")
        if job.value is None:
            return Markup() if job.error else _PROGRESS_HINT
        white_space: WhiteSpace = job.value
        cells = self.memo(WhiteSpace.summarise_by_segment, white_space, self._segment_dropdown.value)
        content = tables.render_white_space_caption(white_space, self.workspace.campaign, forecast.has_probabilities)
        content += tables.render_white_space_map(cells, self._selected_cell)
        content += markup.render_hint(
            "“Have” is the share of customers with such an item. Click a cell for its accounts."
        )
        if self._selected_cell not in set(zip(cells["segment"], cells["category"], strict=True)):
            return content
        segment, category = self._selected_cell
        accounts = white_space.list_accounts(self._segment_dropdown.value, segment, category)
        title = markup.render_heading(f"{segment}: {category}")
        return (
            content
            + title
            + tables.render_accounts_table(forecast.cases, accounts, tables.format_map_heading(white_space))
        )

    def _render_product(self, forecast: CampaignForecast) -> Markup:
        """Update the selected product's gains chart, and render its top prospects."""
        backtest_cache = self.memo(jobs.LastWindowCache, forecast)
        job = self.job(
            jobs.compute_product_view,
            forecast,
            backtest_cache,
            self._selected_item,
            self.workspace.campaign,
            worker="learn",
        )
        set_widget_visible(self.curve, job.value is not None and not job.value.curve.empty)
        if job.value is None:
            return Markup() if job.error else _PROGRESS_HINT
        product: jobs.ProductView = job.value
        axis_title = "Share of the buyers" if product.is_measured else "Share of the expected buyers"
        self.curve.show(plot_cumulative_gains, product.curve, buyers=axis_title)
        prospects = tables.render_offers_table(forecast.cases, product.prospects, with_items=False)
        return markup.render_notes(product.notes) + markup.render_heading("The best prospects now") + prospects

    def _render_backtest(self, forecast: CampaignForecast) -> Markup:
        """Render the results of the same campaign settings in earlier windows."""
        if forecast.horizon is None:
            return markup.render_hint("A backtest needs dated purchases. Load order lines that have a date.")
        job = self.job(backtest, forecast.cases, forecast.model.recommender, self.workspace.campaign, worker="learn")
        if not job.current:
            return Markup() if job.error else markup.render_hint("Drawing up the lists at earlier dates…")
        return tables.render_backtest_table(job.value, forecast.value_name, forecast.cases.schema.currency)

    def _select_cell(self, key: str) -> None:
        """Select a cell of the map. `key` is its segment and category, as JSON."""
        segment, category = json.loads(key)
        self._selected_cell = (segment, category)

    def _get_product_name(self) -> str:
        cases = self.workspace.cases
        return cases.item_names[cases.item_ids.get_loc(self._selected_item)]

    def _select_product(self, name: str) -> None:
        """Switch to the product view for the item with the id or name `name`."""
        cases = self.workspace.cases
        self._selected_item = cases.item_ids[require_item_index(cases, name)]
        self._view.value = _PRODUCT

    def _download_offers(self, suffix: str) -> None:
        """Download the selected product's prospects in the product view, and all lists in the other views."""
        settings = self.workspace.campaign
        if self._view.value == _PRODUCT:
            self.download_later(
                f"prospects{suffix}", jobs.export_prospects, self._forecast, self._selected_item, settings, suffix
            )
        else:
            self.download_later(f"campaign{suffix}", jobs.export_lists, self._forecast, settings, suffix)
