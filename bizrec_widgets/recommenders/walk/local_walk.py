"""A random walk on the subgraph of a query's nearest cases."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, SparseRows, gather_entries, get_row_indices
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError
from bizrec_widgets.recommenders.case_based import CaseBased
from bizrec_widgets.recommenders.walk.graph import CaseGraph
from bizrec_widgets.recommenders.walk.random_walk import RESTART, RandomWalk
from bizrec_widgets.scoring.neighbours.nearest import Neighbours
from bizrec_widgets.scoring.neighbours.votes import sum_votes
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import UNLISTED, Scores

_MAX_CHUNK_CELL_COUNT = 1_000_000


@dataclass(frozen=True)
class LocalWalk(Recommender):
    """Personalised PageRank on a small graph: the query's nearest cases, their items and their first category.

    If the query shares no node with that graph, the walk starts from all its nodes. Cases tied at the last rank
    are merged into one node, whose links are weighted by each case's fractional vote.

    Parameters
    ----------
    nearest : CaseBased, default CaseBased(neighbours=20)
        Selects the cases of the graph.
    restart : float, default 0.3
        The probability that a step jumps back to the query's nodes.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.LocalWalk(bz.CaseBased(neighbours=10)).fit(bz.sample())
    >>> len(model.recommend({"industry": "Energy"}, ["Revenue"], n=3))
    3
    """

    nearest: CaseBased = field(default_factory=lambda: CaseBased(neighbours=20))
    restart: float = RESTART.field(0.3)
    caches_scores = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.nearest, CaseBased):
            raise InputError(f"nearest must be a bz.CaseBased, not {self.nearest!r}.")

    @property
    def subtracts(self) -> bool:
        """Whether `nearest` subtracts. The subgraph contains only the cases that it selects."""
        return self.nearest.subtracts

    def get_used_evidence(self, cases: CaseBase) -> frozenset[str]:
        return self.nearest.get_used_evidence(cases) | RandomWalk().get_used_evidence(cases)

    def score(self, queries: Queries) -> Scores:
        """Return each item's visit probability on the query's subgraph."""
        graph = RandomWalk().get_graph(queries)
        seeds = graph.encode_queries(queries)
        links, starts = _build_case_links(graph, self.nearest.find_neighbours(queries))
        table = np.full((len(queries), queries.item_count), UNLISTED)
        for start, end in _iter_query_ranges(links, starts):
            chunk_links = links[starts[start] : starts[end]]
            chunk_starts = starts[start : end + 1] - starts[start]
            query, feature, visits = _solve_subgraphs(chunk_links, chunk_starts, seeds[start:end], self.restart)
            is_listed = (feature < queries.item_count) & (visits > 0)
            table[start + query[is_listed], feature[is_listed]] = visits[is_listed]
        return Scores.from_table(queries, table)


def _build_case_links(graph: CaseGraph, neighbours: Neighbours) -> tuple[Sparse, Array]:
    """Return the links of all queries' case nodes, [case nodes, features], and their row offsets `starts`.

    Query q has the rows `starts[q]:starts[q + 1]`.
    """
    query_count = len(neighbours.tied_share)
    only_tied = Neighbours(
        SparseRows.allocate(query_count, 0), neighbours.tied, np.ones(query_count), neighbours.tied_share
    )
    merged = sum_votes(only_tied, SparseRows.from_csr(graph.links), graph.feature_count).to_csr(graph.feature_count)
    queries_with_ties = np.flatnonzero(neighbours.tied_share)
    links = sparse.vstack([graph.links[neighbours.certain.columns], merged[queries_with_ties]], format="csr")
    query = np.concatenate([neighbours.certain.row_indices, queries_with_ties])
    order = query.argsort(kind="stable")
    return links[order], query[order].searchsorted(np.arange(query_count + 1))


def _iter_query_ranges(links: Sparse, starts: Array) -> Iterator[tuple[int, int]]:
    """Yield (start, end) ranges of queries whose subgraphs fit in memory together."""
    if not links.nnz:
        return
    query_count = len(starts) - 1
    cells_per_query = max(int(np.diff(starts).max()) ** 2, links.nnz // query_count, 1)
    chunk_size = max(_MAX_CHUNK_CELL_COUNT // cells_per_query, 1)
    for start in range(0, query_count, chunk_size):
        end = min(start + chunk_size, query_count)
        if starts[end] > starts[start]:
            yield start, end


def _solve_subgraphs(links: Sparse, starts: Array, seeds: Sparse, restart: float) -> tuple[Array, Array, Array]:
    """Solve several queries' subgraphs at once. Return the query, the feature and the score of each feature node.

    Eliminating the feature nodes leaves a small system for each query, with one unknown for each case node.
    """
    damping = 1 - restart
    query_count, feature_count = seeds.shape
    size = int(np.diff(starts).max())

    # Every query gets `size` rows, and a column for each feature that its cases link to.
    query_of_row = np.repeat(np.arange(query_count), np.diff(starts))
    padded_row = query_of_row * size + np.arange(len(query_of_row)) - starts[query_of_row]
    row = get_row_indices(links)
    keys, column = np.unique(query_of_row[row] * feature_count + links.indices, return_inverse=True)
    query, feature = np.divmod(keys, feature_count)
    links = sparse.csr_array((links.data, (padded_row[row], column)), shape=(query_count * size, len(keys)))
    degrees = links.sum(axis=0)
    case_degrees = links.sum(axis=1).reshape(query_count, size)

    prior = gather_entries(seeds, query, feature)
    is_unseeded = np.bincount(query, prior, query_count) == 0
    prior = prior + is_unseeded[query]
    case_prior = is_unseeded[:, None] & (case_degrees > 0)
    prior_total = np.bincount(query, prior, query_count) + case_prior.sum(axis=1)

    two_steps = sparse.coo_array(links.multiply(damping**2 / degrees).tocsr() @ links.T)
    system = np.eye(size) * np.where(case_degrees > 0, case_degrees, 1)[:, :, None]
    system.reshape(-1, size)[two_steps.row, two_steps.col % size] -= two_steps.data
    inflow = case_prior + damping * (links @ (prior / degrees)).reshape(query_count, size)
    case_flow = np.linalg.solve(system, inflow[:, :, None]).ravel()
    return query, feature, restart * (prior + damping * (links.T @ case_flow)) / prior_total[query]
