"""Scores, purchase probabilities and expected values for every customer and item."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.campaign.blocks import CustomerBatches
from bizrec_widgets.campaign.horizon import resolve_horizon_days
from bizrec_widgets.campaign.probabilities import RankCalibration, fit_rank_calibration
from bizrec_widgets.campaign.spend import SpendModel, compute_margin_shares, fit_spend_model
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.conditions import match_items
from bizrec_widgets.errors import InputError, MissingDataError, validate_choice
from bizrec_widgets.scoring.fitted import FittedRecommender
from bizrec_widgets.scoring.queries import Listing, Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import UNLISTED, Scores

_MIXED_CURRENCIES_MESSAGE = (
    "The amounts are in several currencies, so there is no expected value. "
    "Import the export again, or pass `currency` and `rates` to bz.load."
)


@dataclass(frozen=True)
class Valuation:
    """The models that map queries to probabilities and expected values. It is small enough to send to cluster
    workers.
    """

    recommender: Recommender
    calibration: RankCalibration | None  # Only for a recommender whose scores are not probabilities.
    spend_model: SpendModel | None
    margin_shares: Array  # [items]


@dataclass(frozen=True, eq=False)
class ScoredBatch:
    """Lazily computed predictions for a batch of customers. Arrays are [customers, partition items], NaN if unknown."""

    queries: Queries
    valuation: Valuation

    @cached_property
    def scores(self) -> Scores:
        return self.valuation.recommender.get_scores(self.queries)

    @cached_property
    def dense_scores(self) -> Array:
        """The scores, with `UNLISTED` for an item that is not a candidate or has no evidence."""
        return self.scores.dense(self.queries.item_count)

    @cached_property
    def probabilities(self) -> Array:
        """The purchase probability; 0 for an unlisted item."""
        if self.valuation.recommender.has_probability_scores:
            return np.maximum(self.dense_scores, 0)
        if self.valuation.calibration is None:
            return np.full(self.dense_scores.shape, np.nan)
        return self.valuation.calibration.predict_probabilities(self.queries, self.dense_scores)

    @cached_property
    def spend(self) -> Array:
        """The expected spend, given a purchase."""
        if self.valuation.spend_model is None:
            return np.full(self.dense_scores.shape, np.nan)
        return self.valuation.spend_model.predict_spend(self.queries.own_case, self.queries.partition.items)

    @cached_property
    def expected_values(self) -> Array:
        """Probability × expected spend × margin share."""
        return self.probabilities * self.spend * self.valuation.margin_shares[self.queries.partition.items]

    def build_ranking_scores(self, by: str, is_allowed: Array) -> Scores:
        """Return the scores that rank by `by`, restricted to the mask `is_allowed` [all items]."""
        if by == "chance" and is_allowed.all():
            return self.scores
        is_candidate = (self.dense_scores > UNLISTED) & is_allowed[self.queries.partition.items]
        table = self.dense_scores if by == "chance" else self.expected_values
        return Scores.from_table(self.queries, np.where(is_candidate, table, UNLISTED))


class CampaignForecast:
    """A fitted recommender's purchase forecast for some or all of its customers.

    Parameters
    ----------
    model : FittedRecommender
        A fitted recommender.
    listing : {"new", "own", "all"}
        The candidates: the items that a customer does not hold, those that it holds, or both.
    customers : list of str, optional
        Case ids; by default all.
    days : int, optional
        The forecast horizon; by default the model's.
    cache_scores : bool
        Whether scores stay in the model's cache for later passes.
    cases_with_money : CaseBase, optional
        The model's cases with the prices and margins that value the offers, if the model was fitted without them.
    """

    def __init__(
        self,
        model: FittedRecommender,
        listing: Listing = "new",
        customers: Iterable[object] | None = None,
        days: int | None = None,
        cache_scores: bool = False,
        cases_with_money: CaseBase | None = None,
    ) -> None:
        validate_choice("listing", listing, ("new", "own", "all"))
        self.model = model
        self.cases = model.cases if cases_with_money is None else cases_with_money
        self.listing = listing
        self.horizon = days or resolve_horizon_days(model)
        self.customers = np.arange(len(self.cases)) if customers is None else self.cases.positions(customers)
        self.batches = CustomerBatches(model, self.customers, listing, days, cache_scores)

    @cached_property
    def valuation(self) -> Valuation:
        """The calibration and the spend model, fitted once per model."""
        recommender = self.model.recommender
        fit = self.model.cache.fit_case_base
        calibration = None
        if not recommender.has_probability_scores:
            calibration = fit(fit_rank_calibration, self.model.cases, recommender, self.listing, self.horizon)
        return Valuation(
            recommender, calibration, fit(fit_spend_model, self.cases, self.horizon), compute_margin_shares(self.cases)
        )

    @property
    def has_probabilities(self) -> bool:
        return self.model.recommender.has_probability_scores or self.valuation.calibration is not None

    @property
    def has_values(self) -> bool:
        """Whether expected values are available."""
        return self.has_probabilities and self.valuation.spend_model is not None

    @property
    def value_name(self) -> str:
        """The unit of an expected value: "margin" or "revenue"."""
        return "revenue" if self.cases.item_margins is None else "margin"

    @property
    def notes(self) -> list[str]:
        """User-facing notes on missing data and its consequences."""
        notes = []
        if self.horizon is None:
            notes.append("The purchases have no dates to learn from, so a chance has no horizon and no backtest.")
        if self.cases.has_unconverted_amounts:
            notes.append(_MIXED_CURRENCIES_MESSAGE)
        elif self.valuation.spend_model is None:
            notes.append("There are no prices or line values, so there is no expected value.")
        if not self.has_probabilities:
            notes.append("There are too few purchases to turn this method's scores into chances.")
        return notes

    def map[T](self, summarise: Callable[[ScoredBatch], T]) -> list[T]:
        """Score every batch, and return the result of `summarise` for each."""
        return self.batches.map(partial(_score_and_summarise, summarise, self.valuation), "Scoring the customers")

    def check_rank_criterion(self, by: str) -> None:
        """Raise `InputError` if `by` is invalid, or the data for ranking by it is missing."""
        validate_choice("by", by, ("chance", "value"))
        if by == "value" and self.cases.has_unconverted_amounts:
            raise MissingDataError(_MIXED_CURRENCIES_MESSAGE)
        if by == "value" and self.valuation.spend_model is None:
            raise MissingDataError(
                "ranking by value needs prices. Add a column 'price' to the items or the order lines."
            )
        if by == "value" and not self.has_probabilities:
            raise MissingDataError(
                "there are too few purchases to turn this method's scores into chances. Use bz.Auto()."
            )


def compute_allowed_mask(cases: CaseBase, rules: Sequence[tuple[str, str]]) -> Array:
    """Return [items]: whether each item meets all (column, condition) `rules`. Raises `InputError` if none does."""
    allowed = np.ones(len(cases.items), dtype=bool)
    for column, condition in rules:
        allowed &= match_items(cases, {column: condition})
    if rules and not allowed.any():
        raise InputError(f"no item meets the rule {format_rules(rules)}. Loosen it.")
    return allowed


def format_rules(rules: Sequence[tuple[str, str]]) -> str:
    """Return (column, condition) `rules` as text for a message."""
    return " and ".join(f"{column} {condition!r}" for column, condition in rules)


def _score_and_summarise[T](summarise: Callable[[ScoredBatch], T], valuation: Valuation, queries: Queries) -> T:
    return summarise(ScoredBatch(queries, valuation))
