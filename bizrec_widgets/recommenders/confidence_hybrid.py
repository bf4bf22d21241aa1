"""A hybrid of item-based and customer-based collaborative filtering, weighted by confidence."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, SparseRows, compute_dense_product, normalize_rows
from bizrec_widgets._utils.numeric.postings import Postings
from bizrec_widgets.recommenders.case_based import NEIGHBOURS
from bizrec_widgets.scoring.neighbours.nearest import find_nearest_neighbours
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import UNLISTED, Scores
from bizrec_widgets.scoring.settings import Setting
from bizrec_widgets.scoring.similarity.profiles import CaseTermEncoder, encode_item_terms
from bizrec_widgets.scoring.similarity.weighted import Similarity

HALFWAY = Setting(
    "Trust behaviour at",
    "At this many items or buyers, behaviour and profile count the same. With fewer, the profile counts more.",
    slider=(1, 30, 1),
    allowed=(1, 10**6),
)
_NEIGHBOURS = replace(NEIGHBOURS, help="How many similar customers, and similar items, are asked.")
_MAX_CHUNK_CELL_COUNT = 1_000_000


class _EntityVectors(NamedTuple):
    """Customers or items as unit vectors of their purchases (`behaviour`) and their attributes (`profile`)."""

    behaviour: Sparse
    profile: Sparse
    counts: Array  # The item count of each customer, or the buyer count of each item.


class _EntityIndex(NamedTuple):
    """An inverted index of `_EntityVectors`, for dot products."""

    behaviour: Postings
    profile: Postings
    counts: Array

    @classmethod
    def from_vectors(cls, vectors: _EntityVectors) -> _EntityIndex:
        return cls(Postings(vectors.behaviour), Postings(vectors.profile), vectors.counts)


class _NeighbourContributions(NamedTuple):
    """Each neighbour's contribution to a prediction and to its confidence."""

    prediction: Sparse
    confidence: Sparse


@dataclass(frozen=True)
class ConfidenceHybrid(Recommender):
    """The mean of an item-based and a customer-based prediction, weighted by the confidence in each.

    A prediction is the similarity-weighted share of the nearest items that the customer has, or of the nearest
    customers that have the item. Its confidence is the sum of those neighbours' positive z-scores, divided by the
    number of neighbours. It serves new customers, and items that no case holds if they have a category.

    Parameters
    ----------
    neighbours : int, default 30
        The number of nearest customers, and of nearest items. Those tied at the last rank share the remaining votes.
    halfway : int, default 5
        The number of items or buyers at which behaviour and profile have equal weight in a similarity.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.ConfidenceHybrid().fit(bz.sample("wholesale"))
    >>> list(model.recommend(customer="s001").columns)
    ['item', 'name', 'score', 'similar_items', 'similar_customers']
    """

    neighbours: int = _NEIGHBOURS.field(30)
    halfway: int = HALFWAY.field(5)
    caches_scores = True

    @property
    def serves_new_items(self) -> bool:
        """An item with no buyer is compared by its profile."""
        return True

    def score(self, queries: Queries) -> Scores:
        """Average the two predictions, weighted by confidence, or equally where both confidences are 0."""
        if not queries.item_count:
            return Scores.from_table(queries, np.empty((len(queries), 0)))
        customers = self._compute_customer_contributions(queries)
        by_customers = compute_dense_product(customers.prediction, queries.partition.matrix)
        customer_confidence = compute_dense_product(customers.confidence, queries.partition.matrix)
        items = queries.fit_partition(self._compute_item_contributions)
        by_items = compute_dense_product(queries.shown_in_partition, items.prediction)
        item_confidence = compute_dense_product(queries.shown_in_partition, items.confidence)

        confidence = item_confidence + customer_confidence
        item_share = np.divide(
            item_confidence, confidence, out=np.full(confidence.shape, 0.5), where=confidence > 1e-12
        )
        parts = {"similar_items": item_share * by_items, "similar_customers": (1 - item_share) * by_customers}
        scores = Scores.from_table(queries, np.where(by_items + by_customers > 0, sum(parts.values()), UNLISTED))
        if len(queries) > 1:  # Keeping the parts of a batch would triple its memory use.
            return scores
        return replace(scores, parts=lambda: parts)

    def _compute_customer_contributions(self, queries: Queries) -> _NeighbourContributions:
        """Return [queries, partition cases]: the contributions of each query's nearest customers."""
        profiles = queries.fit_case_base(CaseTermEncoder)
        query_vectors = _EntityVectors(
            behaviour=queries.shown_in_partition.multiply(queries.verbosity.clip(1)[:, None] ** -0.5).tocsr(),
            profile=normalize_rows(profiles.encode(queries.values, queries.profile_count))[queries.profile],
            counts=queries.verbosity,
        )
        customer_index = queries.fit_partition(_index_customers, profiles)
        return self._compute_contributions(query_vectors, customer_index, queries.excluded_cases[queries.profile])

    def _compute_item_contributions(self, partition: Partition) -> _NeighbourContributions:
        """Return [shown items, candidate items]: each item's contribution to the candidates that it is a neighbour
        of.
        """
        items = _EntityVectors(
            behaviour=normalize_rows(partition.matrix.T.tocsr()),
            profile=normalize_rows(encode_item_terms(partition.case_base)[partition.items]),
            counts=partition.popularity,
        )
        index = _EntityIndex.from_vectors(items)
        item_count = len(partition.items)
        identity = sparse.eye_array(item_count, format="csr")
        chunk_size = _MAX_CHUNK_CELL_COUNT // item_count + 1
        chunks = []
        for start in range(0, item_count, chunk_size):
            rows = slice(start, start + chunk_size)
            candidates = _EntityVectors(items.behaviour[rows], items.profile[rows], items.counts[rows])
            chunks.append(self._compute_contributions(candidates, index, identity[rows]))
        return _NeighbourContributions(
            prediction=sparse.vstack([chunk.prediction for chunk in chunks]).T.tocsr(),
            confidence=sparse.vstack([chunk.confidence for chunk in chunks]).T.tocsr(),
        )

    def _compute_contributions(
        self, subjects: _EntityVectors, others: _EntityIndex, excluded: Sparse
    ) -> _NeighbourContributions:
        """Return [subjects, others]: the contributions of each subject's nearest `others` that are not `excluded`."""
        similarity = self._compute_similarity(subjects, others)
        similarity[excluded.nonzero()] = 0
        other_count = (similarity.shape[1] - np.diff(excluded.indptr)).clip(1)
        mean = similarity.sum(axis=1) / other_count
        variance = np.einsum("ij,ij->i", similarity, similarity) / other_count - mean**2
        deviation = np.sqrt(np.where(variance > 1e-12, variance, np.inf))

        neighbours = find_nearest_neighbours(
            Similarity.from_dense(similarity), SparseRows.from_csr(excluded), self.neighbours
        )
        nearest = neighbours.similarities
        row = nearest.row_indices
        z_scores = (nearest.values - mean[row]) / deviation[row]
        votes = nearest.values * neighbours.shares
        prediction = votes / np.bincount(row, votes)[row]
        confidence = np.where(z_scores > 1e-9, z_scores, 0) * neighbours.shares / self.neighbours
        width = similarity.shape[1]
        return _NeighbourContributions(
            nearest._replace(values=prediction).to_csr(width), nearest._replace(values=confidence).to_csr(width)
        )

    def _compute_similarity(self, subjects: _EntityVectors, others: _EntityIndex) -> Array:
        """Return [subjects, others]: w · behaviour + (1 − w) · profile.

        w = n / (n + `halfway`), where n is the smaller count of the pair.
        """
        subject_weights = subjects.counts / (subjects.counts + self.halfway)
        other_weights = others.counts / (others.counts + self.halfway)
        profile_similarity = others.profile.dot(subjects.profile)
        similarity = others.behaviour.dot(subjects.behaviour) - profile_similarity
        similarity *= np.minimum(subject_weights[:, None], other_weights)
        similarity += profile_similarity
        return similarity


def _index_customers(partition: Partition, profiles: CaseTermEncoder) -> _EntityIndex:
    holdings = partition.matrix
    return _EntityIndex.from_vectors(
        _EntityVectors(normalize_rows(holdings), normalize_rows(profiles.cases[partition.cases]), holdings.sum(axis=1))
    )
