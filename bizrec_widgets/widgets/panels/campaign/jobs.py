"""Background jobs of the Campaign panel. Each function depends only on its arguments."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets.campaign.backtest import compute_gains_curve, count_backtest_windows, forecast_last_window
from bizrec_widgets.campaign.export import encode_campaign
from bizrec_widgets.campaign.forecast import CampaignForecast, compute_allowed_mask
from bizrec_widgets.campaign.lists import build_offer_table, choose_offers, rank_prospects
from bizrec_widgets.campaign.settings import CampaignSettings
from bizrec_widgets.campaign.white_space import WhiteSpace
from bizrec_widgets.cases.orders.currency import format_money
from bizrec_widgets.cases.orders.window import Window
from bizrec_widgets.cases.revision import require_item_index
from bizrec_widgets.errors import pluralize
from bizrec_widgets.model.model import Model
from bizrec_widgets.scoring.queries import Listing

_MAX_CUSTOMER_COUNT = 6
_MAX_ROW_COUNT = 40
_MAX_PROSPECT_COUNT = 12
_CURVE_INTERVAL_COUNT = 200
_TOP_SHARE = 0.1
_MIN_BUYER_COUNT = 5  # A curve measured on fewer buyers is mostly noise.


class CampaignSummary(NamedTuple):
    """The totals over all lists, and the lists of the highest-scoring customers."""

    totals: dict[str, str]  # by caption
    notes: list[str]
    top_lists: pd.DataFrame


class ProductView(NamedTuple):
    """An item's best prospects, and its gains curve, with notes on both."""

    prospects: pd.DataFrame
    curve: pd.DataFrame
    is_measured: bool  # True if observed in the last window, False if predicted.
    notes: list[str]


class LastWindowCache:
    """Lazily computes the forecast as of one horizon ago, which all products share."""

    def __init__(self, forecast: CampaignForecast) -> None:
        self._forecast = forecast

    @property
    def has_window(self) -> bool:
        """Whether the dates span the last window and one before it."""
        return bool(self._forecast.horizon and count_backtest_windows(self._forecast.cases, self._forecast.horizon))

    @cached_property
    def forecast_and_window(self) -> tuple[CampaignForecast, Window]:
        """The forecast at the start of the last window, and that window."""
        return forecast_last_window(self._forecast.cases, self._forecast.model.recommender, self._forecast.listing)


def create_cached_forecast(model: Model, listing: Listing) -> CampaignForecast:
    """Return a forecast that retains its scores, so that a change of view or rules does not recompute them."""
    return CampaignForecast(model, listing, cache_scores=True)


def summarize_campaign(forecast: CampaignForecast, settings: CampaignSettings) -> CampaignSummary:
    """Select the offers for all customers, and compute their totals."""
    offers = choose_offers(forecast, settings)
    period_text = f" in {forecast.horizon} days" if forecast.horizon else ""
    tile_values = {f"offers to {pluralize(offers['customer'].nunique(), 'customer')}": f"{len(offers):,}"}
    if forecast.has_probabilities:
        tile_values[f"expected sales{period_text}"] = f"{offers['chance'].sum():,.0f}"
    if forecast.has_values:
        total = format_money(offers["value"].sum(), forecast.cases.schema.currency)
        unit = "" if forecast.cases.schema.currency else ", in the currency of your prices"
        tile_values[f"expected {forecast.value_name}{period_text}{unit}"] = total
    customer_totals = offers[settings.by].fillna(offers["score"]).groupby(offers["customer"]).sum()
    customer_ranks = pd.Index(customer_totals.nlargest(_MAX_CUSTOMER_COUNT).index).get_indexer(offers["customer"])
    row_indices = np.argsort(customer_ranks, kind="stable")[np.count_nonzero(customer_ranks < 0) :][:_MAX_ROW_COUNT]
    top_lists = build_offer_table(forecast, offers.iloc[row_indices])
    return CampaignSummary(tile_values, top_lists.attrs["notes"], top_lists)


def compute_white_space(forecast: CampaignForecast, rules: Sequence[tuple[str, str]]) -> WhiteSpace:
    """Sum the expected value by customer and category, over the items that `rules` allow."""
    return WhiteSpace.from_forecast(forecast, compute_allowed_mask(forecast.cases, rules))


def compute_product_view(
    forecast: CampaignForecast, backtest_cache: LastWindowCache, item: str, settings: CampaignSettings
) -> ProductView:
    """Rank the prospects for `item`. With dates, measure its gains curve on the held-out last window."""
    item_index = require_item_index(forecast.cases, item)
    offers = rank_prospects(forecast, item_index, settings)
    prospects = build_offer_table(forecast, offers.head(_MAX_PROSPECT_COUNT))
    rule_notes = offers.attrs["notes"]
    curve = pd.DataFrame()
    if offers.empty and rule_notes:
        return ProductView(prospects, curve, False, rule_notes)
    if backtest_cache.has_window:
        earlier_forecast, window = backtest_cache.forecast_and_window
        curve = compute_gains_curve(earlier_forecast, item_index, window)
    is_measured = curve.attrs.get("buyers", 0) >= _MIN_BUYER_COUNT
    if not is_measured:
        curve = compute_gains_curve(forecast, item_index)
    if curve.empty:
        return ProductView(prospects, curve, False, [*rule_notes, "There are no buyers to draw a curve from."])

    buyer_count = curve.attrs["buyers"]
    prospect_shares = np.linspace(0, 1, _CURVE_INTERVAL_COUNT + 1)
    buyer_shares = np.interp(prospect_shares, [0, *curve["prospects"]], [0, *curve["buyers"]])
    top_text = f"top {_TOP_SHARE:.0%} of prospects"
    share = np.interp(_TOP_SHARE, prospect_shares, buyer_shares)
    sentence = f"The {top_text} are expected to hold {share:.0%} of the buyers. Recent sales are too few to check that."
    if is_measured:
        buyers_text = f"{share:.0%} of its {pluralize(int(buyer_count), 'buyer')}"
        sentence = f"In the last {forecast.horizon} days, the {top_text} held {buyers_text}."
    curve = pd.DataFrame({"prospects": prospect_shares, "buyers": buyer_shares})
    return ProductView(prospects, curve, is_measured, [*rule_notes, sentence])


def export_lists(forecast: CampaignForecast, settings: CampaignSettings, suffix: str) -> bytes:
    """Return all customers' lists as a file in the format of `suffix`."""
    return encode_campaign(build_offer_table(forecast, choose_offers(forecast, settings)), suffix)


def export_prospects(forecast: CampaignForecast, item: str, settings: CampaignSettings, suffix: str) -> bytes:
    """Return the prospects for `item` as a file in the format of `suffix`."""
    offers = rank_prospects(forecast, require_item_index(forecast.cases, item), settings)
    return encode_campaign(build_offer_table(forecast, offers), suffix)
