"""Personalised PageRank for a batch of queries, each on the graph without its absent cases.

Let A be the adjacency matrix, D the diagonal of its degrees, and g = 1 − restart the damping factor. The walk
from a prior p visits the nodes in the shares restart · D x, where

    (D − g A) x = p.

There are two exact ways to solve this, and this module picks the cheaper. `inverse` inverts the system once, and
`corrections` adapts that to each query, which suits graphs of up to some thousands of items. `iteration` is vectorised
over queries, and its time and memory are linear in the number of edges.
"""

import math

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets.recommenders.walk import corrections, inverse, iteration
from bizrec_widgets.recommenders.walk.graph import CaseGraph
from bizrec_widgets.recommenders.walk.reachability import mask_unreachable_items
from bizrec_widgets.recommenders.walk.seeds import find_seeds
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries

_SMALL_GRAPH_FEATURE_COUNT = 1500  # Graphs up to this size are always inverted.
_DEFAULT_MAX_CELL_COUNT = 8000**2  # An inverse of this size takes 0.5 GB.
_EXTENDED_MAX_CELL_COUNT = 12_000**2
_SLOW_ITERATION_NANOSECONDS = 60e9  # If iteration would take longer, the extended cell limit applies.
_QUERIES_PER_CASE = 4  # Typical for an evaluation.


def compute_item_visits(queries: Queries, graph: CaseGraph, restart: float) -> Array:
    """Return [queries, partition items]: each item's stationary probability, or UNLISTED if it is unreachable."""
    walk_seeds = queries.per_batch(find_seeds, graph)
    visits = np.empty((len(queries), graph.item_count))
    iterated_rows = np.arange(len(queries))
    if queries.fit_partition(_should_invert, graph):
        plan = queries.per_batch(corrections.plan_corrections, graph)
        corrections.solve(queries.fit_partition(inverse.invert, graph, restart), plan, graph, restart, visits)
        iterated_rows = plan.iterated_rows
    if len(iterated_rows):
        iteration.solve(queries, graph, walk_seeds, restart, iterated_rows, visits)
    mask_unreachable_items(visits, queries, graph, walk_seeds)
    return visits


def _should_invert(partition: Partition, graph: CaseGraph) -> bool:
    """Return whether the inverse fits in memory and is faster than iteration for an evaluation of all cases."""
    if graph.feature_count <= _SMALL_GRAPH_FEATURE_COUNT:
        return True
    iteration_cost = _QUERIES_PER_CASE * len(partition.cases) * iteration.estimate_nanoseconds_per_query(graph)
    inversion_cost, cell_count = inverse.estimate_inversion_cost(graph)
    return inversion_cost < iteration_cost and cell_count <= (
        _EXTENDED_MAX_CELL_COUNT if iteration_cost > _SLOW_ITERATION_NANOSECONDS else _DEFAULT_MAX_CELL_COUNT
    )


def build_prior(adjacency: Sparse, seeds: Sparse) -> Array:
    """Return [nodes, rows of `seeds`]: uniform over a row's seeds, or over all nodes with an edge if it has none."""
    prior = np.pad(seeds.toarray().T, ((0, adjacency.shape[0] - seeds.shape[1]), (0, 0)))
    prior = np.where(prior.any(axis=0), prior, np.diff(adjacency.indptr)[:, None] > 0)
    return prior / prior.sum(axis=0).clip(1)


def compute_node_scores(adjacency: Sparse, prior: Array, restart: float, tolerance: float = 1e-15) -> Array:
    """Return [nodes, columns of `prior`]: the score of every node, including cases, by power iteration."""
    degrees = adjacency.sum(axis=1)[:, None]
    damping_per_edge = (1 - restart) / np.where(degrees, degrees, 1)
    scores = prior
    for _ in range(math.ceil(math.log(tolerance) / math.log(1 - restart))):
        scores = restart * prior + adjacency @ (damping_per_edge * scores)
    return scores
