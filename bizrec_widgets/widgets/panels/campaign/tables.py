"""The Campaign panel's tables, as HTML."""

import json

import numpy as np
import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.campaign.backtest import BACKTEST_NOTE, BEST_SELLERS, CAMPAIGN
from bizrec_widgets.campaign.settings import CampaignSettings
from bizrec_widgets.campaign.white_space import WhiteSpace
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.orders.currency import format_money_header
from bizrec_widgets.charts.style import truncate_middle
from bizrec_widgets.errors import pluralize
from bizrec_widgets.widgets.controls.html import action, case_link

_MAX_ACCOUNT_COUNT = 15


def render_amount(value: float) -> Markup:
    """Render a monetary value or a sales count, with fewer decimals for larger magnitudes."""
    decimals = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    return markup.render_tag("span", "n/a" if np.isnan(value) else f"{value:,.{decimals}f}", kind="bz-number")


def format_map_heading(white_space: WhiteSpace) -> str:
    """Return the title of the map's values, with the currency if they are monetary."""
    currency = white_space.cases.schema.currency if white_space.is_monetary else None
    return format_money_header(f"Expected {white_space.unit}", currency)


def render_white_space_caption(white_space: WhiteSpace, settings: CampaignSettings, has_probabilities: bool) -> Markup:
    """Render the map's total, and explain why it exceeds the total of the lists."""
    if not has_probabilities:
        return Markup()
    total = f"{format_map_heading(white_space)} from every possible offer: {white_space.potential.sum():,.0f} in all"
    caps = " and within the caps" if settings.has_caps else ""
    limit = f"The totals above count only the lists, of at most {pluralize(settings.n, 'offer')} a customer{caps}."
    return markup.render_heading(total) + markup.render_hint(limit)


def render_white_space_map(cells: pd.DataFrame, selected_cell: tuple[str, str] | None) -> Markup:
    """Render `WhiteSpace.summarise_by_segment`. A cell's action key is its segment and category, as JSON."""
    max_value = cells["open"].max() or 1
    header_cells = [
        markup.render_tag("th", truncate_middle(name, 36), title=name) for name in cells["category"].unique()
    ]
    rows = []
    for segment, segment_cells in cells.groupby("segment", sort=False):
        size = markup.render_tag("small", pluralize(int(segment_cells["customers"].iloc[0]), "customer"))
        row = [markup.render_tag("th", truncate_middle(segment), size, title=segment)]
        for cell in segment_cells.itertuples():
            text = markup.render_tag("b", render_amount(cell.open)) + markup.render_tag(
                "small", f"{cell.held:.0%} have"
            )
            css_class = "bz-chosen" if selected_cell == (segment, cell.category) else ""
            button = action(
                text, "cell", json.dumps([segment, cell.category]), f"{segment}: {cell.category}", css_class
            )
            row.append(markup.render_tag("td", button, style=f"--shade:{max(cell.open, 0) / max_value:.2f}"))
        rows.append(markup.render_tag("tr", *row))
    head = markup.render_tag("thead", markup.render_tag("tr", markup.render_tag("th"), *header_cells))
    table = markup.render_tag("table", head, markup.render_tag("tbody", *rows), kind="bz-white-space")
    return markup.render_tag("div", table, kind="bz-scroll")


def render_accounts_table(cases: CaseBase, accounts: pd.DataFrame, value_header: str) -> Markup:
    """Render the first rows of `WhiteSpace.list_accounts`."""
    top_accounts = accounts.head(_MAX_ACCOUNT_COUNT)
    table = {
        "Customer": [case_link(cases, customer) for customer in top_accounts["customer"]],
        "Items held": list(top_accounts["held"]),
        value_header: [render_amount(value) for value in top_accounts["open"]],
        "Best offer": list(top_accounts["best_offer"]),
    }
    omitted_count = len(accounts) - len(top_accounts)
    return markup.render_table(table) + (
        markup.render_hint(f"{omitted_count:,} more customers, with less to gain, are not shown.")
        if omitted_count
        else ""
    )


def render_offers_table(cases: CaseBase, offers: pd.DataFrame, with_items: bool) -> Markup:
    """Render rows of `recommend_all` or `prospects`. A customer's name appears only in its first row."""
    is_first = ~offers["customer"].duplicated()
    customers = [
        case_link(cases, name) if first else "" for name, first in zip(offers["customer"], is_first, strict=True)
    ]
    table: dict[str, list[object]] = {"Customer": list(customers)}
    if with_items:
        table["Offer"] = [action(offer.name, "product", offer.item) for offer in offers.itertuples()]
    if offers["chance"].notna().any():
        table["Chance"] = [
            markup.render_tag("span", f"{probability:.1%}", kind="bz-number") for probability in offers["chance"]
        ]
    if offers["value"].notna().any():
        value_header = format_money_header("Expected value", cases.schema.currency)
        table[value_header] = [render_amount(value) for value in offers["value"]]
    table["Why"] = [markup.render_tag("span", reason, kind="bz-offer-reason") for reason in offers["reason"]]
    return markup.render_table(table) if len(offers) else markup.render_hint("There is nothing to offer.")


def render_backtest_table(windows: pd.DataFrame, value_name: str, currency: str | None) -> Markup:
    """Render the result of `backtest`, with the campaign beside the best-sellers baseline for each window."""
    campaign = windows[windows["list"] == CAMPAIGN]
    best_sellers = windows[windows["list"] == BEST_SELLERS]
    dates = [f"{first} to {last}" for first, last in zip(campaign["from"], campaign["until"], strict=True)]
    measures = {"sales": "Sales on the lists"}
    if campaign["value"].notna().any():
        measures = {"value": format_money_header(f"{value_name.capitalize()} on the lists", currency)} | measures
    sections = []
    for measure, title in measures.items():
        table = {
            "Window": dates,
            "Predicted": [render_amount(value) for value in campaign[f"predicted_{measure}"].round()],
            "Real": [round(value) for value in campaign[measure]],
            "Best sellers, real": [round(value) for value in best_sellers[measure]],
        }
        sections += [markup.render_heading(title), markup.render_table(table)]
    return markup.join_markup(sections) + markup.render_hint(BACKTEST_NOTE)
