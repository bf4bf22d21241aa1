"""Select the top items for each customer, and the top customers for an item."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.campaign.caps import apply_caps
from bizrec_widgets.campaign.forecast import CampaignForecast, ScoredBatch, compute_allowed_mask, format_rules
from bizrec_widgets.campaign.settings import CampaignSettings, Where
from bizrec_widgets.cases.revision import require_item_index
from bizrec_widgets.errors import pluralize, validate_integer
from bizrec_widgets.explanation.reasons.search import generate_reasons
from bizrec_widgets.scoring.fitted import FittedRecommender
from bizrec_widgets.scoring.queries import Listing, Queries
from bizrec_widgets.scoring.ranking.ordering import rank_items
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import UNLISTED

_DEPTH_GROWTH_FACTOR = 6  # Under caps, each iteration multiplies the candidates per customer by this.
_MAX_CANDIDATE_COUNT = 20_000_000
_MAX_VERIFIED_REASON_COUNT = 500  # Verifying a reason costs about as much as scoring one more customer.


def recommend_all(
    model: FittedRecommender,
    customers: Iterable[object] | None = None,
    n: int = 5,
    listing: Listing = "new",
    by: str = "chance",
    *,
    where: Where | None = None,
    most_per_category: int | None = None,
    most_per_item: int | None = None,
) -> pd.DataFrame:
    """Return each customer's best items. `Model.recommend_all` describes the arguments and the columns."""
    settings = CampaignSettings(n, listing, by, {} if where is None else where, most_per_category, most_per_item)
    forecast = CampaignForecast(model, listing, customers, cache_scores=settings.has_caps)
    return build_offer_table(forecast, choose_offers(forecast, settings))


def find_prospects(
    model: FittedRecommender,
    item: object,
    n: int | None,
    listing: Listing,
    by: str,
    where: Where | None,
    most_per_category: int | None,
    most_per_item: int | None,
) -> pd.DataFrame:
    """Return an item's best customers. `Model.prospects` describes the arguments and the columns."""
    count = None if n is None else validate_integer("n", n)
    item_index = require_item_index(model.cases, item)
    settings = CampaignSettings(1, listing, by, {} if where is None else where, most_per_category, most_per_item)
    forecast = CampaignForecast(model, listing)
    return build_offer_table(forecast, rank_prospects(forecast, item_index, settings).iloc[:count])


def choose_offers(forecast: CampaignForecast, settings: CampaignSettings, allowed: Array | None = None) -> pd.DataFrame:
    """Return the offers: `customer` and `item` (indices), `score`, `chance`, `spend`, `value` and `rank`.

    `allowed` [items] is the mask of `settings.rules`, if the caller has evaluated them on a longer item list.
    """
    forecast.check_rank_criterion(settings.by)
    if allowed is None:
        allowed = compute_allowed_mask(forecast.cases, settings.rules)
    depth = settings.n * _DEPTH_GROWTH_FACTOR if settings.has_caps else settings.n
    while True:
        candidates = _concatenate_offers(forecast.map(partial(_select_top_offers, settings.by, allowed, depth)))
        offers = apply_caps(candidates, forecast.cases, settings) if settings.has_caps else candidates
        list_lengths = np.bincount(offers["customer"], minlength=len(forecast.cases))
        may_have_more = np.bincount(candidates["customer"], minlength=len(forecast.cases)) == depth
        # A full list rejects all further candidates, so only short lists need a greater depth.
        is_complete = not (may_have_more & (list_lengths < settings.n)).any()
        if is_complete or len(candidates) * _DEPTH_GROWTH_FACTOR > _MAX_CANDIDATE_COUNT:
            break
        depth *= _DEPTH_GROWTH_FACTOR

    customer_order = pd.Index(forecast.customers).get_indexer(offers["customer"])
    offers = offers.iloc[np.argsort(customer_order, kind="stable")].reset_index(drop=True)
    offers["rank"] = offers.groupby("customer").cumcount() + 1
    offers.attrs["notes"] = []
    short_list_count = np.count_nonzero(list_lengths[forecast.customers] < settings.n)
    if short_list_count:
        cause = "no more are allowed or have evidence" if is_complete else f"only the best {depth:,} were looked at"
        offers.attrs["notes"].append(
            f"Lists with fewer than {pluralize(settings.n, 'item')}, as {cause}: {short_list_count:,}."
        )
    return offers


def rank_prospects(forecast: CampaignForecast, item: int, settings: CampaignSettings | None = None) -> pd.DataFrame:
    """Return the offers of the item at index `item`, best first, under the same rules and caps as `choose_offers`."""
    settings = settings or CampaignSettings()
    forecast.check_rank_criterion(settings.by)
    cases = forecast.cases
    is_allowed = compute_allowed_mask(cases, settings.rules)[item]
    candidates = _concatenate_offers(forecast.map(partial(_select_item_offers, item)) if is_allowed else [])
    candidates = candidates.sort_values([settings.by, "score", "customer"], ascending=[False, False, True])
    offers = apply_caps(candidates, cases, settings) if settings.has_caps else candidates
    offers = offers.reset_index(drop=True).assign(rank=np.arange(len(offers)) + 1)
    offers.attrs["notes"] = []
    if not is_allowed:
        failed_rules = format_rules([rule for rule in settings.rules if not compute_allowed_mask(cases, [rule])[item]])
        offers.attrs["notes"].append(f"{cases.item_names[item]} fails the rule {failed_rules}, so it has no prospects.")
    elif len(offers) < len(candidates):
        offers.attrs["notes"].append(f"The cap on an item keeps {len(offers):,} of {len(candidates):,} prospects.")
    return offers


def build_offer_table(forecast: CampaignForecast, offers: pd.DataFrame) -> pd.DataFrame:
    """Return the user-facing table of `offers`, with ids, names, reasons and `attrs["notes"]`."""
    cases = forecast.cases
    customer = offers["customer"].to_numpy()
    item = offers["item"].to_numpy()
    table = pd.DataFrame(
        {
            "customer": cases.case_ids[customer],
            "rank": offers["rank"].to_numpy(),
            "item": cases.item_ids[item],
            "name": cases.item_names[item],
            "score": offers["score"].to_numpy(),
            "reason": _generate_reasons(forecast, customer, item),
            "chance": offers["chance"].to_numpy(),
            "horizon": forecast.horizon or np.nan,
            "spend": offers["spend"].to_numpy(),
            "value": offers["value"].to_numpy(),
            "customer_name": cases.labels[customer],
        }
    )
    if "category" in cases.items:
        table["category"] = cases.items["category"].to_numpy()[item]
    if cases.schema.currency:
        table["currency"] = cases.schema.currency
    table.attrs["notes"] = [*offers.attrs.get("notes", ()), *forecast.notes]
    return table


def _select_top_offers(by: str, is_allowed: Array, depth: int, batch: ScoredBatch) -> pd.DataFrame:
    """Return the top `depth` candidates of each customer in `batch`, in rank order."""
    top_columns = rank_items(batch.queries, batch.build_ranking_scores(by, is_allowed), depth)
    row, rank = np.nonzero(top_columns >= 0)
    return _gather_offers(batch, row, top_columns[row, rank])


def _select_item_offers(item: int, batch: ScoredBatch) -> pd.DataFrame:
    """Return an offer of `item` for each customer in `batch` for whom it is listed."""
    columns = np.flatnonzero(batch.queries.partition.items == item)
    row, index = np.nonzero(batch.dense_scores[:, columns] > UNLISTED)
    return _gather_offers(batch, row, columns[index])


def _gather_offers(batch: ScoredBatch, row: Array, column: Array) -> pd.DataFrame:
    """Return an offer for each (`row`, `column`) cell of `batch`."""
    return pd.DataFrame(
        {
            "customer": batch.queries.own_case[row],
            "item": batch.queries.partition.items[column],
            "score": batch.dense_scores[row, column],
            "chance": batch.probabilities[row, column],
            "spend": batch.spend[row, column],
            "value": batch.expected_values[row, column],
        }
    )


def _concatenate_offers(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `parts`. The result has the offer columns even if `parts` is empty."""
    index_columns = pd.DataFrame(columns=["customer", "item"], dtype=np.int64)
    value_columns = pd.DataFrame(columns=["score", "chance", "spend", "value"], dtype=float)
    return pd.concat(parts, ignore_index=True) if parts else index_columns.join(value_columns)


def _generate_reasons(forecast: CampaignForecast, customer: Array, item: Array) -> Array:
    """Return a reason sentence for each (`customer`, `item`) pair of indices."""
    batches = forecast.batches.select_customers(np.unique(customer))
    verify = len(customer) <= _MAX_VERIFIED_REASON_COUNT
    explain = partial(_generate_batch_reasons, forecast.model.recommender, customer, item, verify)
    sentences = np.empty(len(customer), dtype=object)
    for pairs, batch_sentences in batches.map(explain, "Writing the reasons"):
        sentences[pairs] = batch_sentences
    return sentences


def _generate_batch_reasons(
    recommender: Recommender, customer: Array, item: Array, verify: bool, queries: Queries
) -> tuple[Array, list[str]]:
    """Return the indices of the pairs whose customer is in `queries`, and their reason sentences."""
    rows = pd.Index(queries.own_case).get_indexer(customer)
    pairs = np.flatnonzero(rows >= 0)
    columns = pd.Index(queries.partition.items).get_indexer(item[pairs])
    return pairs, generate_reasons(recommender, queries, rows[pairs], columns, verify)
