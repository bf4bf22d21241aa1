"""The first stage of the holdings model: estimate all items, build the shortlist and compute its features."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, get_row_indices
from bizrec_widgets.recommenders.auto import base_methods
from bizrec_widgets.recommenders.auto.holdings.cooccurrence import add_cooccurrence_features
from bizrec_widgets.recommenders.auto.holdings.item_features import (
    add_facet_features,
    add_mention_features,
    add_name_similarity_features,
)
from bizrec_widgets.recommenders.auto.holdings.neighbours import (
    CaseItemIndex,
    compute_neighbour_weights,
    rescale_softmax,
)
from bizrec_widgets.recommenders.auto.holdings.semantic_scores import SemanticScores
from bizrec_widgets.recommenders.auto.ranking.evidence import Evidence, Features, Shortlist, normalise_rows, to_log_odds
from bizrec_widgets.recommenders.auto.ranking.ranker import RankerPrior
from bizrec_widgets.recommenders.linear import Linear
from bizrec_widgets.scoring.queries import Queries

SHORTLIST_LENGTH = 100
NEIGHBOURS_SHARE = 0.59  # Weights in the first estimate. Popularity has the remainder.
LINEAR_SHARE = 0.39
MIN_SEMANTIC_MASS = 0.3  # The minimum probability mass that is distributed by embedding similarity.
WEAK_ITEM_PENALTY = 15.0  # Values of `Linear.item_caution`.
STRONG_ITEM_PENALTY = 150.0
LINEAR_FLOOR = 0.02  # Smaller estimates of `Linear` are mostly noise.
VOTE_FLOOR = 0.01

PRIOR = RankerPrior(
    method_weights={
        "soft neighbours": 0.35,
        "linear": 0.3,
        "walk": 0.3,
        "80 neighbours": 0.0,
        "popularity": 0.05,
        "first estimate": 0.05,
    },
    method_penalty=40.0,
    network_penalty=30.0,
)


class LinearEstimates(NamedTuple):
    """The output of `Linear`. All fields are [queries, partition items]."""

    from_attributes: Array
    weak_penalty_shift: Array  # the shift from the shown and rejected items
    strong_penalty_shift: Array
    probabilities: Array  # `from_attributes` + `weak_penalty_shift`, clipped to [0, 1]


def compute_linear_estimates(queries: Queries) -> LinearEstimates:
    """Run `Linear` with a weak and a strong penalty on the shown and rejected items."""
    by_profile, (weak_penalty_shift, strong_penalty_shift) = Linear().compute_prior_and_shifts(
        queries, (WEAK_ITEM_PENALTY, STRONG_ITEM_PENALTY)
    )
    from_attributes = by_profile[queries.profile]
    return LinearEstimates(
        from_attributes, weak_penalty_shift, strong_penalty_shift, (from_attributes + weak_penalty_shift).clip(0, 1)
    )


def gather_evidence(queries: Queries, feature_weights: Sequence[Mapping[str, float]]) -> Evidence:
    """Blend the soft neighbours with `Linear`, shortlist the top items, and compute their features.

    `feature_weights` are those of the soft neighbours, for each profile or once for all.
    """
    linear = compute_linear_estimates(queries)
    weights = compute_neighbour_weights(queries, linear.probabilities, feature_weights)
    votes = queries.fit_partition(CaseItemIndex.from_partition).sum_by_item(weights)
    popularity = queries.per_batch(base_methods.compute_popularity)[queries.profile]
    estimate = NEIGHBOURS_SHARE * votes + LINEAR_SHARE * linear.probabilities
    estimate += (1 - NEIGHBOURS_SHARE - LINEAR_SHARE) * popularity

    # After n cases, the next one is novel with probability about 1 / (n + 1). That mass is distributed by embedding
    # similarity.
    case_count = queries.training_in_partition[queries.profile]
    confidence = (case_count / (case_count + 1))[:, None]
    estimate *= confidence
    semantic_scores = SemanticScores.from_queries(queries) if queries.case_base.sentence_model else None
    semantic_estimate = np.broadcast_to(0.0, estimate.shape)
    if semantic_scores:
        semantic_estimate = (1 - estimate) * np.maximum(1 - confidence, MIN_SEMANTIC_MASS) * semantic_scores.shares
        estimate += semantic_estimate

    def compute_parts() -> dict[str, Array]:
        """Decompose the estimate into popularity and the contribution of each kind of evidence."""
        from_attributes = linear.from_attributes.clip(0, 1)
        tables = {
            "popularity": confidence * popularity,
            "similar_cases": confidence * NEIGHBOURS_SHARE * (votes - popularity),
            "attributes": confidence * LINEAR_SHARE * (from_attributes - popularity),
            "named_items": confidence * LINEAR_SHARE * (linear.probabilities - from_attributes),
        }
        return tables | {"meaning": semantic_estimate} if semantic_scores else tables

    shortlist = Shortlist.from_estimate(queries, estimate, queries.excluded_items, SHORTLIST_LENGTH)
    listed_estimate = shortlist.take(estimate)
    listed_votes = shortlist.take(votes)
    listed_popularity = shortlist.take(popularity)
    listed_semantic_estimate = shortlist.take(semantic_estimate)
    features = Features()
    features.add("first estimate", to_log_odds(listed_estimate, floor=1e-5))
    features.add("popularity", to_log_odds(listed_popularity, VOTE_FLOOR))
    features.add("soft neighbours", to_log_odds(confidence * listed_votes + listed_semantic_estimate))
    features.add(
        "linear",
        to_log_odds(confidence * shortlist.take(linear.probabilities) + listed_semantic_estimate, LINEAR_FLOOR),
    )
    _add_base_method_features(features, queries, shortlist, listed_estimate)
    _add_linear_features(features, shortlist, linear)
    _add_vote_features(features, queries, shortlist, weights, listed_votes)
    add_cooccurrence_features(features, queries, shortlist, listed_popularity)
    add_name_similarity_features(features, queries, shortlist, listed_votes, listed_estimate - listed_popularity)
    add_mention_features(features, queries, shortlist)
    add_facet_features(features, queries, shortlist, votes, popularity)
    if semantic_scores:
        semantic_scores.add_features(features, shortlist)
    _add_query_features(features, queries, votes, listed_estimate)
    return Evidence(estimate, compute_parts, shortlist, features, case_count)


def _add_base_method_features(features: Features, queries: Queries, shortlist: Shortlist, estimate: Array) -> None:
    """Add the scores of `CaseBased` and `RandomWalk`. `estimate` is the first estimate, [queries, ranks]."""
    for name, recommender in {
        "80 neighbours": base_methods.MANY_NEIGHBOURS,
        "5 neighbours": base_methods.FEW_NEIGHBOURS,
    }.items():
        features.add(
            name, to_log_odds(shortlist.take(base_methods.compute_vote_shares(queries, recommender)), VOTE_FLOOR)
        )
    visits = normalise_rows(shortlist.take(base_methods.compute_walk_visits(queries)))
    # The walk does not predict the number of items, so its scores are scaled to the estimate's sum.
    features.add("walk", to_log_odds(0.9 * visits * estimate.sum(axis=1, keepdims=True)))
    features.add("walk, against its best", np.log(visits / visits.max(axis=1, keepdims=True).clip(1e-30) + 1e-3))


def _add_linear_features(features: Features, shortlist: Shortlist, linear: LinearEstimates) -> None:
    """Add the prior and the shifts of `Linear` as separate features."""
    from_attributes = shortlist.take(linear.from_attributes)
    features.add("from the attributes", from_attributes, scale=3)
    features.add("from the attributes, as log-odds", to_log_odds(from_attributes, LINEAR_FLOOR))
    features.add("shift by the answers, bold", shortlist.take(linear.weak_penalty_shift), scale=8)
    features.add("shift by the answers, wary", shortlist.take(linear.strong_penalty_shift), scale=12)


def _add_vote_features(
    features: Features, queries: Queries, shortlist: Shortlist, weights: Array, votes: Array
) -> None:
    """Add reweighted votes of the soft neighbours, and statistics of the neighbours' sizes.

    `weights` is [queries, partition cases], and `votes` is [queries, ranks].
    """
    holdings = queries.fit_partition(CaseItemIndex.from_partition)

    def sum_over_cases(case_values: Array) -> Array:
        """Return [queries, ranks]: the sum of `case_values` over the cases that hold each shortlisted item."""
        return shortlist.take(holdings.sum_by_item(case_values))

    features.add("votes", votes, scale=4)
    features.add("votes, against the first item's", to_log_odds(votes) - to_log_odds(votes[:, :1]))
    features.add("votes of a wider circle", to_log_odds(sum_over_cases(rescale_softmax(weights, 0.5))))
    features.add("votes of a closer circle", to_log_odds(sum_over_cases(rescale_softmax(weights, 2)), VOTE_FLOOR))
    # Average precision weights all cases equally, so an item of a small case contributes more.
    features.add("votes divided by case size", to_log_odds(sum_over_cases(normalise_rows(weights / holdings.sizes))))

    log_size = np.log(holdings.sizes)
    mean_size = weights @ log_size
    holders_size = (sum_over_cases(weights * log_size) + 1e-3 * mean_size[:, None]) / (votes + 1e-3)
    features.add("size of its holders", holders_size - mean_size[:, None])
    features.add_query_feature("size of the neighbours", mean_size)
    features.add_query_feature("spread of their sizes", np.sqrt((weights @ log_size**2 - mean_size**2).clip(1e-4)))
    features.add_query_feature("effective neighbours", -np.log(np.einsum("qc,qc->q", weights, weights).clip(1e-9)))


def _add_query_features(features: Features, queries: Queries, votes: Array, estimate: Array) -> None:
    """Add the query-level features. `votes` is [queries, partition items], and `estimate` is [queries, ranks]."""
    shown = queries.shown_in_partition
    query = get_row_indices(shown)
    support = np.bincount(query, np.log1p(100 * votes[query, shown.indices]), len(queries))
    features.add_query_feature("votes for the shown items", support / queries.verbosity.clip(1))
    features.add_query_feature("shown items", np.log1p(queries.verbosity))
    features.add_query_feature("rejected items", np.log1p(np.diff(queries.rejected_in_partition.indptr)))
    features.add_query_feature("expected items", np.log(votes.sum(axis=1).clip(0.1)))
    features.add_query_feature("best estimate", to_log_odds(estimate[:, 0], VOTE_FLOOR))
