"""Collaborative filtering by cosine similarity of binary vectors. Attributes are ignored."""

from dataclasses import dataclass, replace

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, SparseRows, gather_entries, get_row_indices
from bizrec_widgets._utils.numeric.postings import Postings
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.recommenders.case_based import NEIGHBOURS
from bizrec_widgets.scoring.neighbours.nearest import Neighbours, find_nearest_neighbours
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import Scores
from bizrec_widgets.scoring.similarity.weighted import Similarity

_RELATED_ITEMS = replace(NEIGHBOURS, help="How many related items each item in the query votes for.")
_MAX_CHUNK_CELL_COUNT = 500_000


@dataclass(frozen=True)
class UserKNN(Recommender):
    """Score an item by the summed cosine similarity of the nearest cases that hold it.

    Parameters
    ----------
    neighbours : int, default 20
        How many cases vote. Those tied at the last rank share the remaining votes.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> len(bz.UserKNN(10).fit(bz.sample()).recommend(items=["Revenue"], n=3))
    3
    """

    neighbours: int = NEIGHBOURS.field(20)
    subtracts = True

    def score(self, queries: Queries) -> Scores:
        scores = Scores.from_votes(queries, self.find_neighbours(queries), queries.partition.rows)
        return _mark_itemless_queries_silent(scores, queries)

    def find_neighbours(self, queries: Queries) -> Neighbours:
        """Return the cases with the highest cosine similarity to each query's shown items."""
        unit_queries = queries.shown_in_partition.multiply(_compute_inverse_norms(queries.verbosity)[:, None]).tocsr()
        cosines = queries.fit_partition(_index_normalised_cases).dot(unit_queries)
        excluded = SparseRows.from_csr(queries.excluded_cases[queries.profile])
        return find_nearest_neighbours(Similarity.from_dense(cosines), excluded, self.neighbours)

    @property
    def title(self) -> str:
        return "User kNN"

    def get_used_evidence(self, cases: CaseBase) -> frozenset[str]:
        return frozenset([ITEMS])


@dataclass(frozen=True)
class ItemKNN(Recommender):
    """Score an item by its summed cosine similarity to the shown items that have it as a neighbour.

    Parameters
    ----------
    neighbours : int, default 50
        How many items each shown item votes for. Those tied at the last rank share the remaining votes.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> len(bz.ItemKNN().fit(bz.sample()).recommend(items=["Revenue"], n=3))
    3
    """

    neighbours: int = _RELATED_ITEMS.field(50)
    subtracts = True

    def score(self, queries: Queries) -> Scores:
        """Sum the votes of each shown item for its nearest items, which depend on the profile's absent cases."""
        shown = queries.shown_in_partition
        width = max(queries.item_count, 1)
        # A profile's queries share many shown items, so votes are computed once per (profile, item) pair.
        pairs, pair_indices = np.unique(
            queries.profile[get_row_indices(shown)] * width + shown.indices, return_inverse=True
        )
        voters = Neighbours.from_similarities(
            SparseRows.from_csr(shown)._replace(columns=pair_indices.astype(np.uint32))
        )
        pair_votes = self._compute_item_votes(queries, *np.divmod(pairs, width))
        return _mark_itemless_queries_silent(Scores.from_votes(queries, voters, pair_votes), queries)

    def _compute_item_votes(self, queries: Queries, profiles: Array, items: Array) -> SparseRows:
        """Return [(profile, item) pairs, partition items]: each pair's votes for the nearest other items."""
        partition = queries.partition
        cooccurrences = queries.fit_partition(_count_cooccurrences)
        inverse_norms = _compute_inverse_norms(partition.popularity - queries.absent_item_counts.toarray())
        absent_holders = queries.absent_in_partition[profiles]
        absent_holders.data = gather_entries(
            partition.matrix, absent_holders.indices, items[get_row_indices(absent_holders)]
        )
        absent_cooccurrences = SparseRows.from_csr(absent_holders @ partition.matrix)
        entry_pairs = absent_cooccurrences.row_indices

        chunk_votes = []
        chunk_size = max(_MAX_CHUNK_CELL_COUNT // max(queries.item_count, 1), 1)
        for start in range(0, len(items), chunk_size):
            chunk = slice(start, start + chunk_size)
            products = cooccurrences[items[chunk]].toarray()
            entries = slice(absent_cooccurrences.starts[start], absent_cooccurrences.starts[start + len(products)])
            products[entry_pairs[entries] - start, absent_cooccurrences.columns[entries]] -= (
                absent_cooccurrences.values[entries]
            )
            products *= inverse_norms[profiles[chunk]]
            cosines = Similarity.from_dense(products)._replace(total=1 / inverse_norms[profiles[chunk], items[chunk]])
            self_matches = SparseRows(np.arange(len(products) + 1), items[chunk].astype(np.uint32), np.empty(0))
            chunk_votes.append(find_nearest_neighbours(cosines, self_matches, self.neighbours).compute_votes())
        return SparseRows.concatenate(chunk_votes)

    @property
    def title(self) -> str:
        return "Item kNN"

    def get_used_evidence(self, cases: CaseBase) -> frozenset[str]:
        return frozenset([ITEMS])


def _index_normalised_cases(partition: Partition) -> Postings:
    """Return an inverted index of the partition cases as unit vectors over their items."""
    inverse_norms = _compute_inverse_norms(partition.case_base.sizes[partition.cases])
    return Postings(partition.matrix.multiply(inverse_norms[:, None]).tocsr())


def _count_cooccurrences(partition: Partition) -> Sparse:
    """Return [partition items, partition items]: the number of cases that hold both items."""
    return (partition.matrix.T @ partition.matrix).tocsr()


def _compute_inverse_norms(counts: Array) -> Array:
    """Return 1 / norm of binary vectors with `counts` ones, and 1 for a zero vector."""
    return 1 / np.sqrt(np.maximum(counts, 1))


def _mark_itemless_queries_silent(scores: Scores, queries: Queries) -> Scores:
    silent = queries.verbosity == 0
    return replace(scores, silent=silent, notes={"With no item in the query, kNN has no opinion.": silent})
