"""Customer-based collaborative filtering on recent purchases."""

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
from bizrec_widgets.recommenders.auto.forecast.history import OwnPurchases, PurchaseHistory
from bizrec_widgets.recommenders.auto.ranking.evidence import normalise_rows

MAX_PEER_COUNT = 1500  # The customers with the most recent purchases are kept.


@dataclass(frozen=True, eq=False)
class Peers:
    """The customers that can be neighbours in a forecast."""

    customers: Array  # [peers]: indices into the partition cases
    counts: Array  # [pairs]: the decayed purchase count
    item_weights: Array  # [items]
    purchase_vectors: Sparse  # [items, peers]
    recent_purchases: Sparse  # [items, peers]

    @classmethod
    def from_history(cls, history: PurchaseHistory, ranks: Array) -> Peers:
        """Select the peers. Ties are broken by `ranks`, [partition cases]."""
        recent = history.to_matrix(history.compute_decay(history.last_purchase_age, "months"))
        customers = np.lexsort((ranks, -recent.sum(axis=1).round(9)))[:MAX_PEER_COUNT]
        counts = history.sum_by_pair(history.compute_decay(history.age, "long"))
        item_weights = (history.buyer_counts["ever"] + 10) ** -0.25
        purchase_vectors = _build_purchase_vectors(history.to_matrix(counts)[customers], item_weights)
        return cls(customers, counts, item_weights, purchase_vectors.T.tocsr(), recent[customers].T.tocsr())

    def compute_weights(self, own_purchases: OwnPurchases) -> Array:
        """Return [queries, peers]: the cubed cosines, normalised to sum to 1. A customer is not its own peer."""
        counts = own_purchases.to_matrix(own_purchases.gather_pair_values(self.counts, default=1))
        cosines = compute_dense_product(_build_purchase_vectors(counts, self.item_weights), self.purchase_vectors)
        cosines[own_purchases.customer[:, None] == self.customers] = 0
        return normalise_rows(cosines * cosines * cosines)

    def compute_votes(self, own_purchases: OwnPurchases) -> Array:
        """Return [queries, items]: the weighted share of peers who recently bought each item."""
        return multiply_sparse_dense(
            self.recent_purchases, np.ascontiguousarray(self.compute_weights(own_purchases).T)
        ).T


def _build_purchase_vectors(counts: Sparse, item_weights: Array) -> Sparse:
    """Return unit rows of √`counts` × `item_weights`."""
    return normalize_rows(with_values(counts, np.sqrt(counts.data) * item_weights[counts.indices]))
