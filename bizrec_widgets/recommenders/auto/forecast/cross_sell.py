"""The first stage for items that a known customer has not bought yet."""

from dataclasses import dataclass

import numpy as np

from bizrec_widgets._utils.numeric.arrays import (
    Array,
    Sparse,
    compute_dense_product,
    multiply_sparse_dense,
    normalize_rows,
    with_values,
)
from bizrec_widgets.recommenders.auto import base_methods
from bizrec_widgets.recommenders.auto.forecast.affinity import Affinity
from bizrec_widgets.recommenders.auto.forecast.history import OwnPurchases
from bizrec_widgets.recommenders.auto.forecast.market import MarketStatistics
from bizrec_widgets.recommenders.auto.forecast.peers import Peers
from bizrec_widgets.recommenders.auto.ranking.evidence import Evidence, Features, Shortlist, normalise_rows
from bizrec_widgets.recommenders.auto.ranking.ranker import RankerPrior
from bizrec_widgets.recommenders.auto.sampling import rank_by_content
from bizrec_widgets.recommenders.linear import Linear
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.similarity.profiles import CaseTermEncoder

SHORTLIST_LENGTH = 120
DEMAND_WEIGHT = 0.004  # Added to the affinity, so that a best seller scores above 0 without any.
NAME_GROWTH_POWER = 0.4
SEASON_POWER = 0.3
REJECTION_WEIGHT = -0.5  # A purchase made today has weight 1.
MAX_SEGMENT_COUNT = 300

# With many purchases, trends and affinities can be estimated reliably.
DENSE_PRIOR = RankerPrior(
    method_weights={"affinity": 0.8, "growth": 0.7, "growth of its namesakes": 0.3, "season": 0.3, "popularity": 0.0},
    method_penalty=20.0,
    network_penalty=50.0,
    max_correction_share=0.5,  # Validation uses other customers of the same windows, so it is optimistic.
)
# With few purchases, the default weight is on the base methods, which ignore dates.
SPARSE_PRIOR = RankerPrior(
    method_weights=dict.fromkeys(DENSE_PRIOR.method_weights, 0.0)
    | {"popularity": 0.33, "walk": 0.33, "80 neighbours": 0.33, "linear": 0.0},
    method_penalty=20.0,
    network_penalty=60.0,
)


@dataclass(frozen=True, eq=False)
class Segments:
    """The recent purchase lifts of customer segments. A segment is the customers with one attribute value."""

    profiles: CaseTermEncoder
    terms: Array  # [segments]: the commonest terms of the profiles
    lifts: Array  # [segments, modelled items + 1]: log(bought / expected), and a last column of zeros

    @classmethod
    def fit(cls, partition: Partition, market: MarketStatistics, affinity: Affinity) -> Segments:
        """Compare each segment's purchases with those of all customers."""
        profiles = CaseTermEncoder(partition.case_base)
        members = profiles.cases[partition.cases]
        terms = np.argsort(-members.sum(axis=0), kind="stable")[:MAX_SEGMENT_COUNT]
        history = market.history
        purchases = history.to_matrix(history.compute_decay(history.last_purchase_age, "long"))[:, affinity.columns]
        bought = compute_dense_product(members[:, terms].T, purchases)
        expected = np.outer(bought.sum(axis=1), normalise_rows(purchases.sum(axis=0)[None]))
        return cls(profiles, terms, np.pad(np.log((bought + 2) / (expected + 2)), ((0, 0), (0, 1))))


def _fit_affinity(partition: Partition, market: MarketStatistics) -> Affinity:
    return Affinity.fit(partition, market.history, rank_by_content(partition.case_base))


def _select_peers(partition: Partition, market: MarketStatistics) -> Peers:
    return Peers.from_history(market.history, rank_by_content(partition.case_base)[partition.cases])


def gather_cross_sell_evidence(queries: Queries, market: MarketStatistics, uses_base_methods: bool) -> Evidence:
    """Estimate by affinity × growth × season, shortlist the top items, and compute their features."""
    history = market.history
    own_purchases = OwnPurchases.from_queries(queries, history)
    affinity = queries.fit_partition(_fit_affinity, market)
    purchases = own_purchases.to_matrix(history.compute_decay(own_purchases.age, "long"))
    affinities = affinity.score_items(purchases + REJECTION_WEIGHT * queries.rejected_in_partition)

    # Unlike the other lifts, growth is smoothed towards 0, so that rarely sold items rank low.
    growth = (market.growth.observed + 0.3) / (market.growth.expected + 3)
    name_growth = market.growth.aggregate_by_name(affinity.name_similarity).compute_ratio(pseudo_count=3)
    season = np.sqrt(
        market.season.compute_ratio(pseudo_count=2)
        * market.season.aggregate_by_name(affinity.name_similarity).compute_ratio(pseudo_count=5)
    )
    momentum = growth * name_growth**NAME_GROWTH_POWER * season**SEASON_POWER
    by_trend = DEMAND_WEIGHT * market.demand * momentum
    by_affinity = affinities.clip(0)
    by_affinity *= momentum
    tables = {"bought_together": by_affinity, "trend": np.broadcast_to(by_trend, by_affinity.shape)}
    estimate = by_affinity + by_trend

    excluded = queries.excluded_items
    excluded[own_purchases.shown.nonzero()] = True
    base_shares = _compute_base_method_shares(queries, excluded) if uses_base_methods else {}
    if base_shares:
        tables |= {
            "popularity": base_shares["popularity"],
            "similar_cases": base_shares["walk"] + base_shares["80 neighbours"],
        }
        estimate += tables["popularity"] + tables["similar_cases"]

    shortlist = Shortlist.from_estimate(queries, estimate, excluded, SHORTLIST_LENGTH)
    columns = shortlist.columns
    listed_affinities = shortlist.take(affinities)
    features = Features()
    features.add("affinity", np.log(listed_affinities.clip(0) + DEMAND_WEIGHT * market.demand[columns] + 1e-5))
    features.add("growth", np.log(growth)[columns])
    features.add("growth of its namesakes", np.log(name_growth)[columns])
    features.add("season", np.log(season)[columns])
    features.add("popularity", np.log((history.buyer_counts["ever"] + 0.1) / len(history.last_purchase_age))[columns])
    for name, shares in base_shares.items():
        features.add(name, np.log(shortlist.take(shares) + 0.03 / queries.item_count))
    features.add("affinity, with its sign", np.arcsinh(200 * listed_affinities))
    recent = history.compute_decay(own_purchases.age, "weeks")
    recent_purchases = with_values(own_purchases.shown, np.where(recent > 0.05, recent, 0))
    features.add(
        "affinity to the last purchases", np.arcsinh(200 * shortlist.take(affinity.score_items(recent_purchases)))
    )
    features.add(
        "votes of its peers",
        np.log(shortlist.take(queries.fit_partition(_select_peers, market).compute_votes(own_purchases)) + 0.003),
    )
    features.add(
        "namesakes bought", np.log(shortlist.take(compute_dense_product(purchases, affinity.name_similarity)) + 0.05)
    )
    features.add("lift in its segments", _compute_segment_lifts(queries, shortlist, market, affinity), scale=3)
    market.add_features(features, queries, shortlist, own_purchases)
    return Evidence(estimate, lambda: tables, shortlist, features, np.full(len(queries), history.shape[0]))


def _compute_base_method_shares(queries: Queries, excluded: Array) -> dict[str, Array]:
    """Return each base method's scores, [queries, partition items], normalised to sum to 1 over the candidates."""
    from_attributes, (shift,) = Linear().compute_prior_and_shifts(queries, [Linear().item_caution])
    scores = {
        "popularity": queries.per_batch(base_methods.compute_popularity)[queries.profile],
        "walk": base_methods.compute_walk_visits(queries),
        "80 neighbours": base_methods.compute_vote_shares(queries, base_methods.MANY_NEIGHBOURS),
        "linear": (from_attributes[queries.profile] + shift).clip(0),
    }
    return {name: normalise_rows(np.where(excluded, 0, table)) for name, table in scores.items()}


def _compute_segment_lifts(
    queries: Queries, shortlist: Shortlist, market: MarketStatistics, affinity: Affinity
) -> Array:
    """Return [queries, ranks]: each shortlisted item's log lift in the customer's segments."""
    segments = queries.fit_partition(Segments.fit, market, affinity)
    memberships: Sparse = segments.profiles.encode(queries.values, queries.profile_count)[:, segments.terms]
    lift_columns = np.full(queries.item_count, len(affinity.columns))
    lift_columns[affinity.columns] = np.arange(len(affinity.columns))
    return multiply_sparse_dense(normalize_rows(memberships), segments.lifts)[
        queries.profile[:, None], lift_columns[shortlist.columns]
    ]


def compute_peer_weights(queries: Queries, market: MarketStatistics) -> Array:
    """Return [queries, partition cases]: the weight of each customer's vote, and 0 for non-peers."""
    peers = queries.fit_partition(_select_peers, market)
    weights = np.zeros((len(queries), len(queries.partition.cases)))
    weights[:, peers.customers] = peers.compute_weights(OwnPurchases.from_queries(queries, market.history))
    return weights
