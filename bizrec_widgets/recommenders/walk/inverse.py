"""The inverse of a whole partition's walk, from which `corrections` solves each query.

The notation is that of `solver`, where g is called `damping` in the code. Cases are linked only to features, by the
matrix B, so they can be eliminated. With W for the knowledge edges, the features' part of x then solves S x = p, where

    S = D − g W − g² Bᵀ D⁻¹ B.

This module computes G = S⁻¹. Each case has at most one value of a category, so among those nodes S is a diagonal d.
If there are many, they are eliminated as well, as the *fringe*, and only the other features, the *core*, need LAPACK.
With L = −d⁻¹ S[fringe, core], that gives

    G[core, core] = (S[core, core] − Lᵀ d L)⁻¹,   G[fringe, core] = L G[core, core],
    G[fringe, fringe] = d⁻¹ + G[fringe, core] Lᵀ.

The last part may be huge, and few of its cells are ever needed, so they are computed on demand.
"""

from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import (
    Array,
    Sparse,
    SparseRows,
    add_products,
    get_row_indices,
    multiply_sparse_dense,
)
from bizrec_widgets._utils.numeric.linalg import invert_positive_definite
from bizrec_widgets.recommenders.walk.graph import CaseGraph
from bizrec_widgets.scoring.partition import Partition

FLOPS_PER_NANOSECOND = 50
_MIN_FRINGE_SIZE = 100  # Eliminating fewer features saves no time.


class Inverse(NamedTuple):
    """G, with two extra nodes after the features.

    The `uniform` node represents a prior of 1 on every node, so that an unseeded query is solved like any other. The
    `padding` node is all zeros, and pads blocks to a common size.
    """

    table: Array  # [features + 2, core + 1]: G[:, core], then the column of the `uniform` node
    fringe_links: SparseRows  # [fringe, core]: L
    fringe_diagonal: Array  # [fringe]: d


def count_core_features(graph: CaseGraph) -> int:
    """Return the core size. The fringe is the longest suffix of features that share no case and no edge."""
    links = graph.links.sorted_indices()
    multi_link_cases = np.flatnonzero(np.diff(links.indptr) > 1)
    penultimate_features = links.indices[links.indptr[multi_link_cases + 1] - 2]
    size = int(
        max(graph.item_count, penultimate_features.max(initial=-1) + 1, graph.knowledge.indices.max(initial=-1) + 1)
    )
    return size if graph.feature_count - size >= _MIN_FRINGE_SIZE else graph.feature_count


def estimate_inversion_cost(graph: CaseGraph) -> tuple[float, int]:
    """Return the approximate run time of `invert` in nanoseconds, and the cell count of its table."""
    core_size = count_core_features(graph)
    if _has_few_cases(graph, core_size):
        cell_count = graph.feature_count**2
        return len(
            graph.case_degrees
        ) ** 3 / FLOPS_PER_NANOSECOND + graph.links.nnz * graph.feature_count / 2 + cell_count, cell_count
    return core_size**3 / FLOPS_PER_NANOSECOND + graph.feature_count * core_size, graph.feature_count * core_size


def invert(partition: Partition, graph: CaseGraph, restart: float) -> Inverse:
    """Compute G for a graph."""
    damping = 1 - restart
    core_size = count_core_features(graph)
    # An isolated node gets a 1 on the diagonal, which keeps S non-singular.
    degrees = np.where(graph.degrees > 0, graph.degrees, 1)
    case_degrees = np.where(graph.case_degrees > 0, graph.case_degrees, 1)
    from_cases = _scale_entries(graph.links, 1 / case_degrees[get_row_indices(graph.links)])
    if _has_few_cases(graph, core_size):
        inverse = _invert_through_cases(graph.links, degrees, case_degrees, damping)
    else:
        inverse = _invert_core(graph, core_size, from_cases, degrees, damping)
    _fill_uniform_node(inverse, (graph.degrees > 0) + damping * from_cases.sum(axis=0))
    return inverse


def _has_few_cases(graph: CaseGraph, core_size: int) -> bool:
    """Return whether eliminating the features instead of the cases is both possible and faster."""
    return len(graph.case_degrees) < 0.8 * core_size and not graph.knowledge.nnz


def _scale_entries(matrix: Sparse, factors: Array) -> Sparse:
    """Return `matrix` with its stored entries multiplied elementwise by `factors`."""
    return Sparse((matrix.data * factors, matrix.indices, matrix.indptr), shape=matrix.shape)


def _invert_core(graph: CaseGraph, core_size: int, from_cases: Sparse, degrees: Array, damping: float) -> Inverse:
    """Build S, eliminate the fringe, and invert the rest. `from_cases` is D⁻¹ B."""
    table = np.zeros((graph.feature_count + 2, core_size + 1))
    to_cases = damping**2 * graph.links.T.tocsr()
    from_cases_to_core = from_cases[:, :core_size]
    add_products(SparseRows.from_csr(-to_cases[:core_size]), SparseRows.from_csr(from_cases_to_core), table[:core_size])
    table[get_row_indices(graph.knowledge), graph.knowledge.indices] -= damping * graph.knowledge.data
    table[np.diag_indices(core_size)] += degrees[:core_size]
    if core_size == graph.feature_count:
        invert_positive_definite(table[:core_size, :core_size])
        return Inverse(table, SparseRows.allocate(0, 0), np.empty(0))

    diagonal = degrees[core_size:] - (to_cases[core_size:] @ from_cases[:, core_size:]).diagonal()
    two_steps = to_cases[core_size:] @ from_cases_to_core  # −S[fringe, core]
    fringe_links = _scale_entries(two_steps, 1 / diagonal[get_row_indices(two_steps)])
    fringe_rows = table[core_size : graph.feature_count]
    fringe_rows[:, :core_size] = -two_steps.toarray()
    multiply_sparse_dense(fringe_links.T.tocsr(), fringe_rows, out=table[:core_size])
    invert_positive_definite(table[:core_size, :core_size])
    fringe_rows[:] = 0
    multiply_sparse_dense(fringe_links, table[:core_size], out=fringe_rows)
    return Inverse(table, SparseRows.from_csr(fringe_links), diagonal)


def _invert_through_cases(links: Sparse, degrees: Array, case_degrees: Array, damping: float) -> Inverse:
    """Compute G = D⁻¹ + Mᵀ K M, with M = g B D⁻¹ and K the inverse of the cases' Schur complement."""
    feature_count = len(degrees)
    to_cases = _scale_entries(links, damping / degrees[links.indices]).T.tocsr()
    case_system = np.diag(case_degrees)
    add_products(SparseRows.from_csr(-damping * links), SparseRows.from_csr(to_cases), case_system)
    right_half = np.zeros((len(case_degrees), feature_count + 1))
    right_half[:, :feature_count] = multiply_sparse_dense(to_cases, invert_positive_definite(case_system)).T
    table = np.zeros((feature_count + 2, feature_count + 1))
    multiply_sparse_dense(to_cases, right_half, out=table[:feature_count])
    table[np.diag_indices(feature_count)] += 1 / degrees
    return Inverse(table, SparseRows.allocate(0, 0), np.empty(0))


def _fill_uniform_node(inverse: Inverse, prior: Array) -> None:
    """Write G times `prior`, [features], to the row and the column of the `uniform` node."""
    table = inverse.table
    feature_count = len(prior)
    core_size = table.shape[1] - 1
    core_values = (prior @ table[:feature_count])[:core_size]
    table[feature_count, :core_size] = table[:core_size, core_size] = core_values
    if core_size < feature_count:
        table[core_size:feature_count, core_size] = (
            prior[core_size:] / inverse.fringe_diagonal + inverse.fringe_links.to_csr(core_size) @ core_values
        )
