"""Solve the walk iteratively, vectorised over queries.

The notation is that of `solver`. A query's absent cases change only its degrees: write R for its D⁻¹, with 0 for
an absent case or a feature with no edge left. Then x = R (p + g A x) holds with the whole graph's A, and all queries
can share each pass over the edges.

Features that are linked only to cases are the *outer* nodes, and are eliminated. The cases and the features with
knowledge edges are the *inner* nodes. On these x = b + M x, where M takes one step among them or two through an outer
node. M's eigenvalues lie in a known range, so Chebyshev's iteration applies. At the default restart it needs about 20
passes, where power iteration needs 100.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, SparseRows, add_weighted_rows, multiply_sparse_dense
from bizrec_widgets._utils.numeric.kernels import kernel
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.recommenders.walk.graph import CaseGraph
from bizrec_widgets.recommenders.walk.seeds import WalkSeeds
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries

_TOLERANCE = 1e-16
_CHUNK_QUERY_COUNT = 32  # A multiple of the SIMD width, and small enough for the flows to fit the CPU cache.
_NANOSECONDS_PER_EDGE = 8  # For all passes of one query.


@dataclass(frozen=True, eq=False)
class SplitGraph:
    """A case graph's edges, split by node type. Nodes are numbered as in `CaseGraph.build_adjacency`."""

    degrees: Array  # [nodes]
    inner: Array  # The inner nodes.
    bridges: Array  # The outer nodes that link several cases.
    inner_edges: SparseRows  # [inner, inner]
    bridge_edges: SparseRows  # [bridges, inner]
    outer_edges: SparseRows  # [inner, nodes]: the edges to all outer nodes
    leaf_edges: SparseRows  # [inner, nodes]: the edges to outer nodes of degree 1, such as rare items
    item_edges: Sparse  # [partition items, inner]


def estimate_nanoseconds_per_query(graph: CaseGraph) -> float:
    return _NANOSECONDS_PER_EDGE * (graph.links.nnz + graph.knowledge.nnz)


def split_graph(partition: Partition, graph: CaseGraph) -> SplitGraph:
    """Classify the nodes of `graph` as inner nodes, bridges and leaves."""
    adjacency = graph.build_adjacency(np.empty(0, dtype=int))
    is_inner = np.append(np.diff(graph.knowledge.indptr) > 0, np.ones(len(graph.case_degrees), dtype=bool))
    is_leaf = ~is_inner & (np.diff(adjacency.indptr) <= 1)
    inner = np.flatnonzero(is_inner)
    bridges = np.flatnonzero(~is_inner & ~is_leaf)
    inner_columns = adjacency[:, inner]

    def select_edges(is_target: Array) -> SparseRows:
        """Return [inner, nodes]: the edges that end in a node marked by `is_target`."""
        edges = adjacency[inner].multiply(is_target).tocsr()
        edges.eliminate_zeros()
        return SparseRows.from_csr(edges)

    return SplitGraph(
        degrees=np.append(graph.degrees, graph.case_degrees),
        inner=inner,
        bridges=bridges,
        inner_edges=SparseRows.from_csr(inner_columns[inner]),
        bridge_edges=SparseRows.from_csr(inner_columns[bridges]),
        outer_edges=select_edges(~is_inner),
        leaf_edges=select_edges(is_leaf),
        item_edges=inner_columns[: graph.item_count],
    )


def solve(
    queries: Queries, graph: CaseGraph, walk_seeds: WalkSeeds, restart: float, rows: Array, visits: Array
) -> None:
    """Fill the given `rows` of `visits`, [queries, partition items]."""
    split = queries.fit_partition(split_graph, graph)
    chunks = [rows[start : start + _CHUNK_QUERY_COUNT] for start in range(0, len(rows), _CHUNK_QUERY_COUNT)]
    with track_progress("Walking", len(chunks)) as step:
        for chunk in chunks:
            profiles = queries.profile[chunk]
            inverse_degrees = _compute_inverse_degrees(
                split, walk_seeds.absent_links[profiles], queries.absent_in_partition[profiles]
            )
            prior = _build_prior(walk_seeds.seeds[chunk], walk_seeds.is_unseeded[chunk], inverse_degrees)
            flow = _solve_inner_flow(split, inverse_degrees, prior, 1 - restart)
            # D x = p + g A x, and all of an item's neighbours are inner nodes.
            item_visits = multiply_sparse_dense(split.item_edges, (1 - restart) * flow, out=prior[: graph.item_count])
            item_visits *= restart
            visits[chunk] = item_visits.T
            step()


def _compute_inverse_degrees(split: SplitGraph, absent_links: Sparse, absent: Sparse) -> Array:
    """Return R, [nodes, queries]. `absent_links` is [queries, features], and `absent` is [queries, partition cases]."""
    query_count, feature_count = absent_links.shape
    inverse_degrees = np.repeat(_invert_degrees(split.degrees)[:, None], query_count, axis=1)
    links = absent_links.tocoo()
    inverse_degrees[links.col, links.row] = _invert_degrees(split.degrees[links.col] - links.data)
    query, case = absent.nonzero()
    inverse_degrees[feature_count + case, query] = 0
    return inverse_degrees


def _invert_degrees(degrees: Array) -> Array:
    """Return 1 / degree, or 0 for an isolated node."""
    return np.divide(1, degrees, out=np.zeros(len(degrees)), where=degrees > 0)


def _build_prior(seeds: Sparse, is_unseeded: Array, inverse_degrees: Array) -> Array:
    """Return p, [nodes, queries]: uniform over a query's seeds, or over all nodes with an edge if it has no seed."""
    prior = np.zeros(inverse_degrees.shape)
    query, feature = seeds.nonzero()
    prior[feature, query] = 1 / np.diff(seeds.indptr)[query]
    has_edges = inverse_degrees[:, is_unseeded] > 0
    prior[:, is_unseeded] = has_edges / has_edges.sum(axis=0).clip(1)
    return prior


def _solve_inner_flow(split: SplitGraph, inverse_degrees: Array, prior: Array, damping: float) -> Array:
    """Return x on the inner nodes, [inner, queries]."""
    inner_inverse_degrees = inverse_degrees[split.inner]
    bridge_inverse_degrees = inverse_degrees[split.bridges]
    # Links have weight 1, so a round trip to a leaf has the weight of the leaf's R.
    leaf_return_weights = np.zeros(inner_inverse_degrees.shape)
    add_weighted_rows(split.leaf_edges, inverse_degrees, leaf_return_weights)
    scratch = np.empty(prior.shape[1])
    has_knowledge = len(split.inner_edges.values) > 0

    def apply_transition(flow: Array) -> Array:
        """Return M times `flow`."""
        inflow = leaf_return_weights * flow
        _add_bridge_flow(split.bridge_edges, bridge_inverse_degrees, flow, scratch, inflow)
        if has_knowledge:
            add_weighted_rows(split.inner_edges, flow / damping, inflow)
        inflow *= inner_inverse_degrees
        inflow *= damping**2
        return inflow

    outer_inflow = np.zeros(inner_inverse_degrees.shape)
    add_weighted_rows(split.outer_edges, inverse_degrees * prior, outer_inflow)
    constant = inner_inverse_degrees * (prior[split.inner] + damping * outer_inflow)
    min_eigenvalue, max_eigenvalue = (-damping, damping) if has_knowledge else (0, damping**2)
    return solve_fixed_point(apply_transition, constant, min_eigenvalue, max_eigenvalue)


def solve_fixed_point(
    operator: Callable[[Array], Array], constant: Array, min_eigenvalue: float, max_eigenvalue: float
) -> Array:
    """Solve x = constant + operator(x) by Chebyshev iteration.

    `operator` must be linear, with real eigenvalues from `min_eigenvalue` to `max_eigenvalue`, which is below 1.

    >>> solve_fixed_point(lambda x: x / 2, np.array([1.0]), 0, 0.9).round(12).tolist()
    [2.0]
    """
    centre = 1 - (max_eigenvalue + min_eigenvalue) / 2  # Of the eigenvalues of I − operator
    radius = (max_eigenvalue - min_eigenvalue) / 2
    iteration_count = math.ceil(math.acosh(1 / _TOLERANCE) / math.acosh(centre / radius))
    residual = constant.copy()
    change = residual / centre
    solution = change.copy()
    ratio = radius / centre  # Of the last two Chebyshev polynomials, at centre / radius
    for _ in range(iteration_count - 1):
        residual -= change
        residual += operator(change)
        next_ratio = 1 / (2 * centre / radius - ratio)
        change *= next_ratio * ratio
        change += (2 * next_ratio / radius) * residual
        solution += change
        ratio = next_ratio
    return solution


@kernel
def _add_bridge_flow(
    bridges: SparseRows, inverse_degrees: Array, flow: Array, bridge_flow: Array, inflow: Array
) -> None:
    """Add to `inflow` the two-step flow from inner nodes through each bridge. All links have weight 1."""
    for bridge in range(len(inverse_degrees)):
        ends = bridges.columns[bridges.starts[bridge] : bridges.starts[bridge + 1]]
        bridge_inverse_degrees = inverse_degrees[bridge]
        first = flow[ends[0]]
        second = flow[ends[1]]
        for query in range(len(bridge_flow)):
            bridge_flow[query] = (first[query] + second[query]) * bridge_inverse_degrees[query]
        for node in ends[2:]:
            node_flow = flow[node]
            for query in range(len(bridge_flow)):
                bridge_flow[query] += node_flow[query] * bridge_inverse_degrees[query]
        for node in ends:
            total = inflow[node]
            for query in range(len(bridge_flow)):
                total[query] += bridge_flow[query]
