"""Item and customer statistics from the purchase history: trend, seasonality, activity and mean amounts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, compute_dense_product
from bizrec_widgets.recommenders.auto.forecast.history import OwnPurchases, PurchaseHistory
from bizrec_widgets.recommenders.auto.item_text import find_item_facets
from bizrec_widgets.recommenders.auto.ranking.evidence import Features, Shortlist
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries

DAYS_PER_YEAR = 365


class Lift(NamedTuple):
    """Each item's observed sales in a period, and the sales expected from its long-term share. Both are [items]."""

    observed: Array
    expected: Array

    def compute_ratio(self, pseudo_count: float) -> Array:
        """Return observed / expected, smoothed towards 1 by adding `pseudo_count` to both."""
        return (self.observed + pseudo_count) / (self.expected + pseudo_count)

    def aggregate_by_name(self, name_similarity: Sparse) -> Lift:
        """Return the lift summed over items with similar names, such as all items that contain "Christmas"."""
        return Lift(name_similarity @ self.observed, name_similarity @ self.expected)


class AmountStatistics(NamedTuple):
    """Statistics of the log of a price, quantity or line value."""

    item_mean: Array  # [items]
    customer_mean: Array  # [customers]: the mean over the customer's purchases
    basket_mean: Array  # [customers]: the mean of `item_mean` over those purchases
    basket_deviation: Array  # [customers]: the standard deviation of `item_mean` over those purchases

    @classmethod
    def from_history(cls, history: PurchaseHistory, logs: Array) -> AmountStatistics:
        """Aggregate the centred `logs`, [purchases]. Means of few purchases are shrunk towards 0."""
        customer_count, item_count = history.shape
        item_mean = np.bincount(history.item, logs, item_count) / (np.bincount(history.item, minlength=item_count) + 1)
        purchase_counts = np.bincount(history.customer, minlength=customer_count) + 1
        customer_mean = np.bincount(history.customer, logs, customer_count) / purchase_counts
        purchase_item_mean = item_mean[history.item]
        basket_mean = np.bincount(history.customer, purchase_item_mean, customer_count) / purchase_counts
        squares = np.bincount(
            history.customer, (purchase_item_mean - basket_mean[history.customer]) ** 2, customer_count
        )
        basket_deviation = np.sqrt((squares + 3 * purchase_item_mean.var()) / (purchase_counts + 2)) + 0.05
        return cls(item_mean, customer_mean, basket_mean, basket_deviation)


@dataclass(frozen=True, eq=False)
class MarketStatistics:
    """The statistics of a partition's history that cross-sell and restock share."""

    history: PurchaseHistory
    demand: Array  # [items]: recent buyers, scaled to a maximum of 1
    growth: Lift  # recent buyers, relative to long-term buyers
    season: Lift  # purchases in the forecast period one year earlier, relative to the whole year
    item_features: dict[str, Array]  # each [items]
    customer_features: dict[str, Array]  # each [customers]
    amounts: dict[str, AmountStatistics]

    @classmethod
    def from_partition(cls, partition: Partition, time_scale: int, horizon: int) -> MarketStatistics:
        """Compute the statistics of `partition` for a forecast of `horizon` days."""
        history = PurchaseHistory.from_partition(partition, time_scale)
        buyers = history.buyer_counts
        recent_buyers = buyers["week"] + 0.3 * buyers["weeks"] + 1e-9
        long_term_buyers = 0.5 * buyers["months"] + 0.2 * buyers["ever"]
        return cls(
            history,
            demand=recent_buyers / recent_buyers.max(),
            growth=Lift(recent_buyers * (long_term_buyers.sum() / recent_buyers.sum()), long_term_buyers),
            season=_compute_seasonal_lift(history, horizon),
            item_features=_compute_item_features(history),
            customer_features=_compute_customer_features(history),
            amounts={name: AmountStatistics.from_history(history, logs) for name, logs in history.amounts.items()},
        )

    def add_features(
        self, features: Features, queries: Queries, shortlist: Shortlist, own_purchases: OwnPurchases
    ) -> None:
        """Add the item features, the customer features and their interactions."""
        for name, values in self.item_features.items():
            features.add(name, values[shortlist.columns])
        for name, values in self.customer_features.items():
            features.add_query_feature(name, values[own_purchases.customer])
        features.add_query_feature("items bought", np.log1p(queries.verbosity))
        for name, statistics in self.amounts.items():
            item_mean = statistics.item_mean[shortlist.columns]
            z_scores = (item_mean - statistics.basket_mean[own_purchases.customer, None]) / statistics.basket_deviation[
                own_purchases.customer, None
            ]
            features.add(f"item's {name}", item_mean)
            features.add(f"item's {name}, against what the customer buys", z_scores)
            features.add_query_feature(f"customer's {name}", statistics.customer_mean[own_purchases.customer])
        self._add_facet_features(features, queries, shortlist, own_purchases)

    def _add_facet_features(
        self, features: Features, queries: Queries, shortlist: Shortlist, own_purchases: OwnPurchases
    ) -> None:
        """Add the customer's purchases and the overall demand in each item's class."""
        history = self.history
        purchases = {"lately": history.compute_decay(own_purchases.age, "months"), "ever": own_purchases.shown.data}
        for facet in queries.fit_case_base(find_item_facets):
            members = facet.members[queries.partition.items]
            item_class = facet.classes[queries.partition.items[shortlist.columns]]
            for period, weights in purchases.items():
                by_class = compute_dense_product(own_purchases.to_matrix(weights), members)
                features.add(
                    f"{facet.column}: bought {period}", np.log(np.take_along_axis(by_class, item_class, 1) + 0.2)
                )
            features.add(f"{facet.column}: demand", np.log(self.demand @ members + 0.01)[item_class])


def _compute_seasonal_lift(history: PurchaseHistory, horizon: int) -> Lift:
    """Return the lift of the forecast period one year earlier.

    It is neutral for an item that was not yet sold then, and for a `horizon` above half a year.
    """
    item_count = history.shape[1]
    in_year = history.age <= DAYS_PER_YEAR
    in_season = in_year & (history.age >= DAYS_PER_YEAR - horizon)
    if horizon > DAYS_PER_YEAR / 2 or not in_season.any():
        return Lift(np.zeros(item_count), np.zeros(item_count))
    was_sold = history.sum_by_item(history.first_purchase_age >= DAYS_PER_YEAR - horizon) > 0
    observed = np.bincount(history.item, in_season, item_count)
    whole_year = np.bincount(history.item, in_year, item_count) * was_sold
    return Lift(observed, whole_year * (observed.sum() / whole_year.sum()))


def _compute_item_features(history: PurchaseHistory) -> dict[str, Array]:
    """Return features by name, [items]. They are shares or ratios, so they are comparable between windows."""

    def compute_log_share(counts: Array) -> Array:
        """Return the log of each item's share of `counts`, in thousandths."""
        return np.log(1000 * counts / max(counts.sum(), 1e-9) + 0.02)

    features = {
        f"buyers: {half_life}": compute_log_share(history.buyer_counts[half_life])
        for half_life in ("days", "week", "weeks", "months", "ever")
    }
    for half_life in ("week", "months", "long"):
        features[f"new buyers: {half_life}"] = compute_log_share(
            history.sum_by_item(history.compute_decay(history.first_purchase_age, half_life))
        )
    features["purchases: weeks"] = compute_log_share(
        np.bincount(history.item, history.compute_decay(history.age, "weeks"), history.shape[1])
    )
    last_sold = np.full(history.shape[1], history.age.max())
    np.minimum.at(last_sold, history.pair_item, history.last_purchase_age)
    features["time since it was sold"] = np.log(last_sold / history.time_scale + 0.02)
    purchases = np.bincount(history.item, minlength=history.shape[1])
    features["purchases a buyer"] = np.log((purchases + 3) / (history.buyer_counts["ever"] + 2))
    return features


def _compute_customer_features(history: PurchaseHistory) -> dict[str, Array]:
    """Return features by name, [customers]: the logs of decayed counts of order days and of first purchases."""
    day_count = history.age.max() + 1
    customer, age = np.divmod(np.unique(history.customer * day_count + history.age), day_count)
    counts = {
        f"days with an order: {half_life}": np.bincount(
            customer, history.compute_decay(age, half_life), history.shape[0]
        )
        for half_life in ("weeks", "months", "long")
    }
    counts["items tried"] = np.bincount(
        history.pair_customer, history.compute_decay(history.first_purchase_age, "months"), history.shape[0]
    )
    return {name: np.log(values + 0.1) for name, values in counts.items()}
