"""The baseline recommenders that `Auto` uses as features, with their scores scaled to [0, 1]."""

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, compute_dense_product
from bizrec_widgets.recommenders.case_based import CaseBased
from bizrec_widgets.recommenders.walk.random_walk import RandomWalk
from bizrec_widgets.scoring.queries import Queries

MANY_NEIGHBOURS = CaseBased(neighbours=80, sharpness=3)
FEW_NEIGHBOURS = CaseBased(neighbours=5)


def compute_popularity(queries: Queries) -> Array:
    """Return [profiles, partition items]: the smoothed fraction of training cases that hold each item."""
    counts = queries.partition.popularity - queries.absent_item_counts.toarray()
    return counts / (queries.training_in_partition[:, None] + 0.5)


def compute_vote_shares(queries: Queries, recommender: CaseBased) -> Array:
    """Return [queries, partition items]: each item's share of the neighbours' votes.

    A query without neighbours falls back to popularity.
    """
    votes = (
        recommender.find_neighbours(queries).compute_votes(recommender.sharpness).to_csr(len(queries.partition.cases))
    )
    total = votes.sum(axis=1)
    shares = compute_dense_product(votes, queries.partition.matrix) / total.clip(1e-300)[:, None]
    rows_without_neighbours = np.flatnonzero(total == 0)
    shares[rows_without_neighbours] = queries.per_batch(compute_popularity)[queries.profile[rows_without_neighbours]]
    return shares


def compute_walk_visits(queries: Queries) -> Array:
    """Return [queries, partition items]: the `RandomWalk` score of each candidate, and 0 for other items."""
    return RandomWalk().score(queries).dense(queries.item_count).clip(0)
