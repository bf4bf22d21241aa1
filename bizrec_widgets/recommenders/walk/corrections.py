"""Solve each query from the partition's inverse, with a low-rank correction for its absent cases.

The notation is that of `solver` and `inverse`. Removing some cases changes S by a matrix Δ that is 0 outside the
*block* of those cases' features. Widen the block to hold the seeds too. Then, by Woodbury's identity,

    (S − Δ)⁻¹ p = G z,  where  (I − Δ G) z = p  on the block, and z is 0 elsewhere.

So a query costs one solve of about 30 unknowns, which all levels of a profile share, and a sum of 30 rows of G.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, build_incidence_matrix, gather_entries
from bizrec_widgets._utils.numeric.kernels import kernel
from bizrec_widgets.recommenders.walk import iteration
from bizrec_widgets.recommenders.walk.graph import CaseGraph
from bizrec_widgets.recommenders.walk.inverse import FLOPS_PER_NANOSECOND, Inverse
from bizrec_widgets.recommenders.walk.seeds import WalkSeeds, find_seeds
from bizrec_widgets.scoring.queries import Queries

# Blocks up to this size are always corrected. Solving a larger one may be slower than iterating.
SMALL_BLOCK_NODE_COUNT = 200
_EXTRA_NODE_COUNT = 2
# Block sizes are rounded up to a multiple of this, so that many are equal and `_sum_rows` can unroll by four.
_BLOCK_SIZE_MULTIPLE = 8
_MAX_CHUNK_CELL_COUNT = 500_000
# In a smaller batch, padding all blocks to one size is cheaper than grouping them by size.
_MIN_GROUPING_CELL_COUNT = 50_000


class CorrectionSystems(NamedTuple):
    """The block systems of several profiles, padded to one size so that LAPACK solves them in one call."""

    rows: Array  # [profiles, levels]: the queries
    nodes: Array  # [profiles, block]
    degree_fraction: Array  # [profiles, block]: the part of a node's degree left without the absent cases
    diagonal: Array  # [profiles, block]: the diagonal that Δ subtracts from D
    absent_links: Array  # [profiles, absent cases, block]: their rows of B, divided by √degree
    prior: Array  # [profiles, block, levels]
    prior_per_step: Array  # [profiles, block, levels]: a further part of the prior, to be multiplied by g


class CorrectionPlan(NamedTuple):
    """The systems that solve a batch. They do not depend on the restart probability."""

    systems: list[CorrectionSystems]
    iterated_rows: Array  # The queries whose blocks are too large, which are solved by iteration.


def plan_corrections(queries: Queries, graph: CaseGraph) -> CorrectionPlan:
    """Build the block system of each profile, and group the systems by shape."""
    planner = _SystemBuilder(queries, graph, queries.per_batch(find_seeds, graph))
    block_sizes = np.ceil(np.diff(planner.blocks.indptr) / _BLOCK_SIZE_MULTIPLE).astype(int) * _BLOCK_SIZE_MULTIPLE
    absent_counts = np.diff(queries.absent_in_partition.indptr).clip(1)
    absent_capacities = 4 ** np.ceil(np.log2(absent_counts) / 2).astype(int)  # The next power of 4
    cost_nanoseconds = (block_sizes + 4.0 * absent_capacities) * block_sizes**2 / FLOPS_PER_NANOSECOND
    is_large = (block_sizes > SMALL_BLOCK_NODE_COUNT) & (
        cost_nanoseconds > queries.level_count * iteration.estimate_nanoseconds_per_query(graph)
    )
    if len(block_sizes) * block_sizes.max() ** 2 < _MIN_GROUPING_CELL_COUNT and not is_large.any():
        block_sizes[:] = block_sizes.max()
        absent_capacities[:] = absent_capacities.max()
    systems = []
    for block_size, absent_capacity in sorted(
        set(zip(block_sizes[~is_large], absent_capacities[~is_large], strict=True))
    ):
        same_shape_profiles = np.flatnonzero((block_sizes == block_size) & (absent_capacities == absent_capacity))
        chunk_count = min(
            math.ceil(len(same_shape_profiles) * block_size * max(block_size, absent_capacity) / _MAX_CHUNK_CELL_COUNT),
            len(same_shape_profiles),
        )
        systems += [
            planner.build_systems(profiles, block_size, absent_capacity)
            for profiles in np.array_split(same_shape_profiles, chunk_count)
        ]
    return CorrectionPlan(systems, np.flatnonzero(is_large[queries.profile]))


class _SystemBuilder:
    """A batch's seeds and absent links, padded with columns for the two extra nodes and a case without links."""

    def __init__(self, queries: Queries, graph: CaseGraph, walk_seeds: WalkSeeds) -> None:
        """Find each profile's block: the features of its absent cases, and the seeds of all its levels."""
        self._absent = queries.absent_in_partition
        self._is_unseeded = walk_seeds.is_unseeded
        self._rows = np.arange(len(queries)).reshape(queries.profile_count, queries.level_count)
        self._padding_node = graph.feature_count + 1
        self._absent_links = _pad_matrix(walk_seeds.absent_links, 0, _EXTRA_NODE_COUNT)
        self._links = _pad_matrix(graph.links, 1, _EXTRA_NODE_COUNT)
        self._degrees = np.append(graph.degrees, [np.inf] * _EXTRA_NODE_COUNT)
        self._case_degrees = np.append(graph.case_degrees, 0)
        self._connected_node_count = np.count_nonzero(graph.degrees) + np.count_nonzero(graph.case_degrees)
        unseeded_rows = np.flatnonzero(walk_seeds.is_unseeded)
        self._seeds = _pad_matrix(walk_seeds.seeds, 0, _EXTRA_NODE_COUNT)
        self._seeds += build_incidence_matrix(
            unseeded_rows, np.full(len(unseeded_rows), graph.feature_count), self._seeds.shape
        )
        profile_queries = build_incidence_matrix(
            queries.profile, self._rows.ravel(), (queries.profile_count, len(queries))
        )
        self.blocks = self._absent_links + profile_queries @ self._seeds

    def build_systems(self, profiles: Array, block_size: int, absent_capacity: int) -> CorrectionSystems:
        """Return the systems of `profiles`, padded to `block_size` nodes and `absent_capacity` absent cases."""
        rows = self._rows[profiles]
        nodes = _to_padded_indices(self.blocks[profiles], block_size, fill_value=self._padding_node)
        absent = _to_padded_indices(self._absent[profiles], absent_capacity, fill_value=len(self._case_degrees) - 1)
        removed_degrees = gather_entries(self._absent_links, profiles[:, None], nodes)
        absent_degrees = self._case_degrees[absent][:, :, None]
        absent_links = gather_entries(self._links, absent[:, :, None], nodes[:, None, :])
        # A node that loses every edge would make S singular. It keeps a 1 on the diagonal, and gets no prior.
        is_isolated = removed_degrees == self._degrees[nodes]

        # An unseeded query starts from the `uniform` node, minus the isolated nodes and the absent cases. An absent
        # case's prior reaches the features in one step of the walk, so it is subtracted there.
        seeds = gather_entries(self._seeds, rows[:, None, :], nodes[:, :, None])
        is_unseeded = self._is_unseeded[rows[:, None, :]]
        remaining_node_count = (
            self._connected_node_count - is_isolated.sum(axis=1) - np.count_nonzero(absent_degrees, axis=(1, 2))
        )
        prior_total = np.where(
            is_unseeded, remaining_node_count.clip(1)[:, None, None], seeds.sum(axis=1, keepdims=True)
        )
        absent_inflow = (absent_links / absent_degrees.clip(1)).sum(axis=1)[:, :, None]
        return CorrectionSystems(
            rows,
            nodes,
            degree_fraction=1 - removed_degrees / self._degrees[nodes],
            diagonal=np.where(is_isolated, removed_degrees - 1, removed_degrees),
            absent_links=absent_links / np.sqrt(absent_degrees.clip(1)),
            prior=(seeds - (is_unseeded & is_isolated[:, :, None])) / prior_total,
            prior_per_step=np.where(is_unseeded, -absent_inflow, 0) / prior_total,
        )


def _pad_matrix(matrix: Sparse, extra_row_count: int, extra_column_count: int) -> Sparse:
    """Return `matrix` with empty rows and columns appended."""
    starts = np.append(matrix.indptr, np.full(extra_row_count, matrix.nnz, dtype=matrix.indptr.dtype))
    shape = (matrix.shape[0] + extra_row_count, matrix.shape[1] + extra_column_count)
    return sparse.csr_array((matrix.data, matrix.indices, starts), shape=shape)


def _to_padded_indices(matrix: Sparse, width: int, fill_value: int) -> Array:
    """Return [rows, width]: the column indices of each row's entries, padded with `fill_value`."""
    columns = np.full((matrix.shape[0], width), fill_value)
    columns[np.arange(width) < np.diff(matrix.indptr)[:, None]] = matrix.indices
    return columns


def solve(inverse: Inverse, plan: CorrectionPlan, graph: CaseGraph, restart: float, visits: Array) -> None:
    """Fill the rows of `visits`, [queries, partition items], for which `plan` has systems."""
    damping = 1 - restart
    visits_per_flow = restart * graph.degrees[: graph.item_count]
    for systems in plan.systems:
        block = np.zeros((*systems.nodes.shape, systems.nodes.shape[1]))
        _gather_blocks(inverse, systems.nodes, block)
        # I − Δ G, where Δ is the removed degrees minus the absent cases' terms of g² Bᵀ D⁻¹ B.
        system = systems.absent_links.mT @ (damping**2 * (systems.absent_links @ block))
        system -= systems.diagonal[:, :, None] * block
        system += np.eye(block.shape[1])
        row_weights = np.linalg.solve(system, systems.prior + damping * systems.prior_per_step)
        _sum_rows(
            inverse.table, systems.nodes, row_weights, systems.rows, visits_per_flow, systems.degree_fraction, visits
        )


@kernel
def _gather_blocks(inverse: Inverse, nodes: Array, blocks: Array) -> None:
    """Write each profile's submatrix of G to `blocks`. The extra nodes' rows stay 0, since Δ is 0 for them."""
    table = inverse.table
    links = inverse.fringe_links
    core_size = table.shape[1] - 1
    uniform_node = len(table) - _EXTRA_NODE_COUNT
    for profile in range(len(nodes)):
        for i in range(nodes.shape[1]):
            row = nodes[profile, i]
            for j in range(nodes.shape[1] if row < uniform_node else 0):
                column = nodes[profile, j]
                cell = 0.0
                if column < core_size:
                    cell = table[row, column]
                elif column == uniform_node:
                    cell = table[row, core_size]
                elif column < uniform_node and row < core_size:
                    cell = table[column, row]
                elif column < uniform_node:  # Both are in the fringe.
                    cell = 1 / inverse.fringe_diagonal[row - core_size] if row == column else 0.0
                    for entry in range(links.starts[column - core_size], links.starts[column - core_size + 1]):
                        cell += links.values[entry] * table[row, links.columns[entry]]
                blocks[profile, i, j] = cell


@kernel
def _sum_rows(
    inverse: Array, nodes: Array, weights: Array, rows: Array, scale: Array, degree_fraction: Array, visits: Array
) -> None:
    """Write `scale` · G z to each query's row of `visits`, and multiply the block's items by `degree_fraction`.

    `weights` is z, [profiles, block, levels]. Each row of G is fetched once for all levels of a profile.
    """
    padding_node = len(inverse) - 1
    for profile in range(len(nodes)):
        block = nodes[profile]
        for row in rows[profile]:
            total = visits[row]
            for j in range(len(total)):
                total[j] = 0.0
        for slot in range(0, len(block), 4):
            if block[slot] == padding_node:
                break
            a = inverse[block[slot]]
            b = inverse[block[slot + 1]]
            c = inverse[block[slot + 2]]
            d = inverse[block[slot + 3]]
            for level in range(rows.shape[1]):
                total = visits[rows[profile, level]]
                weight_a = weights[profile, slot, level]
                weight_b = weights[profile, slot + 1, level]
                weight_c = weights[profile, slot + 2, level]
                weight_d = weights[profile, slot + 3, level]
                for j in range(len(total)):
                    total[j] += (weight_a * a[j] + weight_b * b[j]) + (weight_c * c[j] + weight_d * d[j])
        for row in rows[profile]:
            total = visits[row]
            for j in range(len(total)):
                total[j] *= scale[j]
            for slot in range(len(block)):
                if block[slot] < len(total):
                    total[block[slot]] *= degree_fraction[profile, slot]
