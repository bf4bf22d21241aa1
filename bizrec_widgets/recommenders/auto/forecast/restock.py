"""The first stage for items that a known customer has bought before."""

from dataclasses import dataclass

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.recommenders.auto.forecast.history import OwnPurchases
from bizrec_widgets.recommenders.auto.forecast.market import MarketStatistics
from bizrec_widgets.recommenders.auto.ranking.evidence import Evidence, Features, Shortlist
from bizrec_widgets.recommenders.auto.ranking.ranker import RankerPrior
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries

SHORTLIST_LENGTH = 120
DEMAND_POWER = 0.2
TREND_WEIGHT = 0.005

PRIOR = RankerPrior(
    method_weights={"own purchases": 1.0, "demand": 0.25, "season": 0.15, "popularity": 0.0},
    method_penalty=20.0,
    network_penalty=30.0,
)


@dataclass(frozen=True, eq=False)
class RepurchaseStatistics:
    """Purchase statistics of each (customer, item) pair. All arrays are [pairs]."""

    counts: dict[str, Array]  # by half-life: the decayed number of purchase days
    last_quantity: Array  # log(last quantity / the pair's geometric mean)
    mean_quantity: Array  # log(the pair's geometric mean / the item's)

    @classmethod
    def from_market(cls, _: Partition, market: MarketStatistics) -> RepurchaseStatistics:
        history = market.history
        half_lives = ("weeks", "months", "long", "ever")
        counts = {
            half_life: history.sum_by_pair(history.compute_decay(history.age, half_life)) for half_life in half_lives
        }
        if "quantity" not in history.amounts:
            return cls(counts, np.zeros(len(history.last_purchase_age)), np.zeros(len(history.last_purchase_age)))
        logs = history.amounts["quantity"]
        pair_mean = history.sum_by_pair(logs) / counts["ever"]
        item_mean = market.amounts["quantity"].item_mean[history.pair_item]
        return cls(counts, logs[history.pair_starts] - pair_mean, pair_mean - item_mean)


def gather_restock_evidence(queries: Queries, market: MarketStatistics) -> Evidence:
    """Estimate by decayed own purchases × demand, shortlist the top items, and compute their features."""
    history = market.history
    own_purchases = OwnPurchases.from_queries(queries, history)
    statistics = queries.fit_partition(RepurchaseStatistics.from_market, market)
    counts = {
        half_life: own_purchases.gather_pair_values(values, default=1)
        for half_life, values in statistics.counts.items()
    }
    purchase_rate = (counts["months"] + 0.5 * counts["long"] + 0.03 * counts["ever"]) / 6
    demand = market.demand + 0.003

    own_odds = own_purchases.to_matrix(purchase_rate).toarray() * demand**DEMAND_POWER
    odds = own_odds + TREND_WEIGHT * demand
    estimate = odds / (1 + odds)
    shortlist = Shortlist.from_estimate(queries, estimate, queries.excluded_items | (own_odds == 0), SHORTLIST_LENGTH)
    entry = shortlist.take(own_purchases.to_matrix(np.arange(1, own_purchases.shown.nnz + 1)).toarray())

    def to_shortlist(values: Array) -> Array:
        """Map [entries of the shown items] to [queries, ranks], with 1 for padding."""
        return np.append(1.0, values)[entry]

    features = Features()
    features.add("own purchases", np.log(to_shortlist(purchase_rate)))
    features.add("demand", np.log(demand)[shortlist.columns])
    features.add("season", np.log(market.season.compute_ratio(pseudo_count=2))[shortlist.columns])
    features.add("popularity", np.log((history.buyer_counts["ever"] + 1) / history.shape[0])[shortlist.columns])
    for half_life, values in counts.items():
        features.add(f"own purchases: {half_life}", np.log(to_shortlist(values) + 0.05))
    last_purchase_age = to_shortlist(own_purchases.age / history.time_scale)
    first_purchase_age = to_shortlist(
        own_purchases.gather_pair_values(history.first_purchase_age, default=0) / history.time_scale
    )
    features.add("time since the last purchase", np.log(last_purchase_age + 0.05))
    features.add("time since the first purchase", np.log(first_purchase_age + 0.05))
    features.add("usual gap", np.log((first_purchase_age - last_purchase_age + 1) / to_shortlist(counts["ever"])))
    features.add("last quantity", to_shortlist(own_purchases.gather_pair_values(statistics.last_quantity, default=0)))
    features.add("usual quantity", to_shortlist(own_purchases.gather_pair_values(statistics.mean_quantity, default=0)))
    market.add_features(features, queries, shortlist, own_purchases)

    def compute_parts() -> dict[str, Array]:
        """Split the estimate in proportion to the two terms of the odds."""
        return {"own_purchases": own_odds / (1 + odds), "trend": TREND_WEIGHT * demand / (1 + odds)}

    return Evidence(estimate, compute_parts, shortlist, features, np.full(len(queries), history.shape[0]))
