"""Backtests: generate a campaign at an earlier date and compare it with the purchases that followed."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, gather_entries
from bizrec_widgets._utils.parsing.dates import format_date
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.campaign.forecast import CampaignForecast, compute_allowed_mask
from bizrec_widgets.campaign.horizon import resolve_horizon_days
from bizrec_widgets.campaign.lists import choose_offers, rank_prospects
from bizrec_widgets.campaign.settings import CampaignSettings
from bizrec_widgets.campaign.spend import compute_sales_values
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.orders.window import Window
from bizrec_widgets.errors import InputError, MissingDataError, validate_integer
from bizrec_widgets.evaluation.protocols.standard import TimeSplit
from bizrec_widgets.scoring.fitted import FittedRecommender
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Listing, Queries
from bizrec_widgets.scoring.recommender import Recommender, require_items, require_recommender
from bizrec_widgets.scoring.scores import Scores

BACKTEST_NOTE = (
    "A backtest measures foresight: how much of what customers bought by themselves was on the list. "
    "It does not measure what a sales call would have caused."
)
CAMPAIGN = "campaign"
BEST_SELLERS = "best sellers"


@dataclass(frozen=True)
class BestSellers(Recommender):
    """Baseline that scores an item by its buyer count in the last `days`, or by its sales value if `by="value"`."""

    days: int
    by: str

    def score(self, queries: Queries) -> Scores:
        totals = queries.fit_partition(self._sum_recent_sales)
        return Scores.from_table(queries, np.tile(totals, (len(queries), 1)))

    def _sum_recent_sales(self, partition: Partition) -> Array:
        """Return [partition items]: the sales to the partition's customers in the last `days`."""
        cases = partition.case_base
        assert cases.today is not None
        recent = Window(cases, cases.today, self.days).during
        sales = compute_sales_values(recent) if self.by == "value" else recent.matrix
        assert sales is not None
        return sales[partition.cases].sum(axis=0)[partition.items].astype(float)


def backtest(
    cases: CaseBase,
    recommender: Recommender,
    settings: CampaignSettings | None = None,
    *,
    days: int | None = None,
    windows: int = 3,
    until: str | date | None = None,
) -> pd.DataFrame:
    """Generate the offers at earlier dates, and count how many of them the customers then bought.

    For each window the recommender is fitted as under `TimeSplit`, and every customer known at that date gets a list.
    The baseline is the best sellers of the preceding window under the same rules, ranked by sales value if
    `settings.by` is "value". The result measures predictive accuracy, not the causal effect of a sales call.

    Parameters
    ----------
    cases : CaseBase
        Cases with dated purchases.
    recommender : Recommender
        The recommender to evaluate.
    settings : CampaignSettings, optional
        The lists' length, order and rules. A rule on the price reads the price paid before the window.
    days : int, optional
        The length of a window; by default the recommender's horizon.
    windows : int, default 3
        The number of consecutive windows. Windows with less than `days` of history are skipped.
    until : str or date, optional
        The last day of the latest window; by default the last date in the cases that is not an outlier.

    Returns
    -------
    pandas.DataFrame
        A row for each window and list: `from`, `until`, `list` ("campaign" or "best sellers"), `customers`, `offers`,
        `predicted_sales` beside `sales`, and `predicted_value` beside `value`. A value is revenue, or margin if the
        items have one, in the `currency` if the cases state one. Notes are in `attrs["notes"]`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> table = bz.backtest(bz.sample("wholesale"), bz.ItemKNN(), days=60, windows=1)
    >>> table[["from", "list"]].to_numpy().tolist()
    [['2025-11-02', 'campaign'], ['2025-11-02', 'best sellers']]
    """
    require_recommender(recommender, "the recommender").check(require_items(cases))
    settings = settings or CampaignSettings()
    days = _resolve_window_days(FittedRecommender(recommender, cases), days)
    last_days = _list_window_end_days(cases, days, validate_integer("windows", windows, minimum=1), until)
    rows = []
    with track_progress("Backtesting", len(last_days)) as step:
        for last_day in last_days:
            window = Window(cases, last_day, days)
            dates = {"from": format_date(last_day - days + 1), "until": format_date(last_day)}
            rows.append(
                dates
                | {"list": CAMPAIGN}
                | _evaluate_window(window, FittedRecommender(recommender, window.before), settings)
            )
            rows.append(dates | {"list": BEST_SELLERS} | _evaluate_best_sellers(window, settings))
            step()
    table = pd.DataFrame(rows)
    if cases.schema.currency:
        table["currency"] = cases.schema.currency
    table.attrs["notes"] = [BACKTEST_NOTE]
    return table


def forecast_last_window(
    cases: CaseBase, recommender: Recommender, listing: Listing
) -> tuple[CampaignForecast, Window]:
    """Return the forecast made one horizon before the last date, and the window that it predicts."""
    days = _resolve_window_days(FittedRecommender(recommender, cases), None)
    window = Window(cases, _list_window_end_days(cases, days, 1, None)[0], days)
    return _forecast_window(window, FittedRecommender(recommender, window.before), listing, cache_scores=True), window


def compute_gains_curve(forecast: CampaignForecast, item: int, window: Window | None = None) -> pd.DataFrame:
    """Return the cumulative shares of `prospects` and `buyers` of `item`, with prospects in rank order.

    With `window`, buyers are the actual buyers in it, `item` is an index in `window.cases`, and an item first sold in
    the window has no prospects. Otherwise buyers are expected counts. `attrs["buyers"]` is the total; if it is 0, the
    curve is empty.
    """
    if window is not None:
        item = int(pd.Index(window.item_indices).get_indexer([item])[0])
    if item < 0:
        curve = pd.DataFrame(columns=["prospects", "buyers"], dtype=float)
        curve.attrs["buyers"] = 0.0
        return curve
    offers = rank_prospects(forecast, item)
    buyers = offers["chance"].fillna(0).to_numpy()
    if window is not None:
        buyers = gather_entries(window.bought, offers["customer"].to_numpy(), offers["item"].to_numpy())
    # Prospects with equal probability are tied, so average their buyers.
    tie_averaged = pd.Series(buyers, dtype=float).groupby(offers["chance"].fillna(offers["score"])).transform("mean")
    curve = pd.DataFrame(
        {"prospects": offers["rank"] / len(offers), "buyers": tie_averaged.cumsum() / (buyers.sum() or 1)}
    )
    curve = curve if buyers.sum() else curve.iloc[:0]
    curve.attrs["buyers"] = float(buyers.sum())
    return curve


def count_backtest_windows(cases: CaseBase, days: int, last_day: float | None = None) -> int:
    """Return the number of windows up to `last_day` (default `cases.today`) that have `days` of history before them."""
    if cases.today is None or cases.first_day is None:
        return 0
    span = int((cases.today if last_day is None else last_day) - cases.first_day + 1)
    return max(span // days - 1, 0)


def _resolve_window_days(model: FittedRecommender, days: int | None) -> int:
    """Return `days`, or the model's horizon if it is None. Raises `MissingDataError` if the cases have no dates."""
    horizon = resolve_horizon_days(model)
    if horizon is None:
        raise MissingDataError("a backtest needs dated purchases. Add a column 'date' to the order lines.")
    return horizon if days is None else validate_integer("days", days, minimum=1)


def _list_window_end_days(cases: CaseBase, days: int, max_count: int, until: str | date | None) -> list[float]:
    """Return the last day of up to `max_count` windows that have `days` of history before them, earliest first."""
    assert cases.today is not None
    until_date = TimeSplit(days, until=until).until
    end_day = cases.today if until_date is None else float(np.datetime64(until_date, "D").astype(int))
    if end_day > cases.today:
        raise InputError(f"`until` is {until_date}, but the dates end on {format_date(cases.today)}.")
    max_count = min(max_count, count_backtest_windows(cases, days, end_day))
    if max_count < 1:
        raise InputError(f"a window of {days} days leaves too little before it for training. Reduce `days`.")
    return [end_day - days * index for index in reversed(range(max_count))]


def _forecast_window(
    window: Window, model: FittedRecommender, listing: Listing, cache_scores: bool
) -> CampaignForecast:
    """Return the forecast of a `model` fitted before `window`, for the customers that hold an item by then."""
    cases = window.before_with_money
    return CampaignForecast(
        model, listing, cases.case_ids[cases.sizes > 0], window.day_count, cache_scores, cases_with_money=cases
    )


def _evaluate_window(window: Window, model: FittedRecommender, settings: CampaignSettings) -> dict[str, float]:
    """Return the predicted and actual totals of the offers for `window`."""
    forecast = _forecast_window(window, model, settings.listing, cache_scores=settings.has_caps)
    # Evaluate the rules on all items, because a rule may name a value that only later items have.
    allowed = compute_allowed_mask(window.history, settings.rules)[window.item_indices]
    offers = choose_offers(forecast, settings, allowed)
    pairs = offers["customer"].to_numpy(), offers["item"].to_numpy()
    was_bought: Array = gather_entries(window.bought, *pairs)
    sales = compute_sales_values(window.during)
    return {
        "customers": len(forecast.customers),
        "offers": len(offers),
        "predicted_sales": offers["chance"].sum(skipna=False),
        "sales": int(was_bought.sum()),
        "predicted_value": offers["value"].sum(skipna=False),
        "value": np.nan
        if sales is None
        else (gather_entries(window.restrict_matrix(sales), *pairs) * was_bought).sum(),
    }


def _evaluate_best_sellers(window: Window, settings: CampaignSettings) -> dict[str, float]:
    """Return `_evaluate_window` for the `BestSellers` baseline."""
    model = FittedRecommender(BestSellers(window.day_count, settings.by), window.before_with_money)
    return _evaluate_window(window, model, replace(settings, by="chance"))
