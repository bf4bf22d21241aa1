"""Item-item affinities by EASE (Steck, 2019), with name similarity added to the Gram matrix.

EASE regresses each item on all others. With P = (XᵀX + λI)⁻¹, the weight of item i for item j is −Pᵢⱼ / Pⱼⱼ.
"""

from dataclasses import dataclass

import numpy as np

from bizrec_widgets._utils.numeric.arrays import (
    Array,
    Sparse,
    compute_dense_product,
    get_row_indices,
    multiply_sparse_dense,
    normalize_rows,
    with_values,
)
from bizrec_widgets._utils.numeric.linalg import invert_positive_definite
from bizrec_widgets.recommenders.auto.forecast.history import PurchaseHistory
from bizrec_widgets.recommenders.auto.item_text import embed_items
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.similarity.profiles import encode_item_terms

MAX_ITEM_COUNT = 2500  # Only the recent best sellers are modelled, which bounds the item-item matrices.
RIDGE_PENALTY = 45.0
NAME_WEIGHT = 9.0  # Identical names count as this many customers who bought only those two items.
MIN_NAME_COSINE = 0.3


@dataclass(frozen=True, eq=False)
class Affinity:
    """The fitted EASE weights and name similarities of the modelled items."""

    columns: Array  # [modelled items]: indices into the partition items
    weights: Array  # [modelled items, modelled items]
    name_similarity: Sparse  # [partition items, partition items]: squared name cosines, within `columns`

    @classmethod
    def fit(cls, partition: Partition, history: PurchaseHistory, case_ranks: Array) -> Affinity:
        """Fit EASE to the decayed purchases, summed in the order of `case_ranks` so that rounding ignores case ids."""
        columns = np.sort(np.argsort(-history.buyer_counts["months"].round(9), kind="stable")[:MAX_ITEM_COUNT])
        order = case_ranks[partition.cases].argsort()
        purchases = history.to_matrix(history.compute_decay(history.last_purchase_age, "long"))[order][:, columns]
        # Down-weight customers with many purchases, whose co-occurrences are less informative.
        purchases = with_values(
            purchases, purchases.data / np.sqrt(_compute_smoothed_norms(purchases))[get_row_indices(purchases)]
        )
        cosines = _compute_name_cosines(partition, columns)
        gram = compute_dense_product(purchases.T, purchases, np.float32)
        gram += np.float32(NAME_WEIGHT) * cosines
        gram[np.diag_indices(len(gram))] += RIDGE_PENALTY
        weights = invert_positive_definite(gram)
        weights /= -np.diag(weights)
        np.fill_diagonal(weights, 0)

        np.fill_diagonal(cosines, 0)
        first, second = np.divmod(np.flatnonzero(cosines > MIN_NAME_COSINE), len(columns))
        squares = cosines[first, second].astype(float) ** 2
        name_similarity = Sparse(
            (squares, (columns[first], columns[second])), shape=(history.shape[1], history.shape[1])
        )
        return cls(columns, weights, name_similarity)

    def score_items(self, purchases: Sparse) -> Array:
        """Map `purchases` to scores, both [queries, partition items]. Items that are not modelled score 0."""
        modelled = purchases[:, self.columns]
        modelled = with_values(modelled, modelled.data / _compute_smoothed_norms(modelled)[get_row_indices(modelled)])
        table = np.zeros(purchases.shape)
        table[:, self.columns] = multiply_sparse_dense(modelled, self.weights)
        return table


def _compute_smoothed_norms(purchases: Sparse) -> Array:
    """Return the norm of each row with three pseudo-purchases added, which down-weights short histories."""
    return np.sqrt(purchases.power(2).sum(axis=1) + 3)


def _compute_name_cosines(partition: Partition, columns: Array) -> Array:
    """Return [columns, columns]: the TF-IDF cosine of words and categories, averaged with any embedding cosine."""
    cases = partition.case_base
    items = partition.items[columns]
    terms = encode_item_terms(cases)
    idf = np.log((1 + len(cases.items)) / (1 + terms.sum(axis=0))) + 1
    vectors = normalize_rows(with_values(terms, idf[terms.indices]))[items]
    cosines = compute_dense_product(vectors, vectors.T, np.float32)
    if not cases.sentence_model:
        return cosines
    embeddings = embed_items(cases)[items]
    embeddings -= embeddings.mean(axis=0)  # Remove the component that all items share.
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-9)
    return (cosines + (embeddings @ embeddings.T).astype(np.float32)) / 2
