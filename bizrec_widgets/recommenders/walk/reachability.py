"""Unlist the items that are unreachable from a query's seeds.

An unreachable item scores 0, or rounding error if an absent case was its only connection. A very distant item scores as
little, so near-zero scores are checked against the graph's connected components.
"""

from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows, get_row_indices
from bizrec_widgets._utils.numeric.kernels import inline_kernel, kernel
from bizrec_widgets.recommenders.walk.graph import CaseGraph
from bizrec_widgets.recommenders.walk.seeds import WalkSeeds
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.scores import UNLISTED

_NEAR_ZERO_SCORE = 1e-13
_MIN_SCORE = 1e-300


class _Connectivity(NamedTuple):
    """The connectivity of a graph's features. A component is labelled by one of its features."""

    cliques: SparseRows  # [cases + knowledge edges, features]: each row's features are connected
    components: Array  # [features], with no case absent


def mask_unreachable_items(visits: Array, queries: Queries, graph: CaseGraph, walk_seeds: WalkSeeds) -> None:
    """Set the unreachable items in `visits`, [queries, partition items], to UNLISTED."""
    rows, items = np.divmod(np.flatnonzero(visits < _NEAR_ZERO_SCORE), max(graph.item_count, 1))
    scores = visits[rows, items].clip(_MIN_SCORE)
    visits[rows, items] = UNLISTED
    profiles = queries.profile[rows]
    absent_links = SparseRows.from_csr(walk_seeds.absent_links)
    is_isolated = absent_links.values == graph.degrees[absent_links.columns]
    isolated_keys = absent_links.row_indices[is_isolated] * graph.feature_count + absent_links.columns[is_isolated]
    undecided = np.flatnonzero(
        (graph.degrees[items] > 0) & ~np.isin(profiles * graph.feature_count + items, isolated_keys)
    )
    if not len(undecided):
        return

    # Most undecided items are unreachable in the full graph too. The rest are checked without the absent cases.
    connectivity = queries.fit_partition(_compute_connectivity, graph)
    undecided = undecided[_is_connected(walk_seeds, rows[undecided], items[undecided], connectivity.components)]
    absent = queries.absent_in_partition
    for profile_entries in (
        np.split(undecided, np.flatnonzero(np.diff(profiles[undecided])) + 1) if len(undecided) else ()
    ):
        profile = profiles[profile_entries[0]]
        absent_cases = absent.indices[absent.indptr[profile] : absent.indptr[profile + 1]]
        components = _label_components(connectivity.cliques, absent_cases, graph.feature_count)
        reachable = profile_entries[
            _is_connected(walk_seeds, rows[profile_entries], items[profile_entries], components)
        ]
        visits[rows[reachable], items[reachable]] = scores[reachable]


def _is_connected(walk_seeds: WalkSeeds, rows: Array, items: Array, components: Array) -> Array:
    """Return, for each (row, item) pair, whether the item's component contains a seed of the query."""
    seeded_keys = get_row_indices(walk_seeds.seeds) * len(components) + components[walk_seeds.seeds.indices]
    return walk_seeds.is_unseeded[rows] | np.isin(rows * len(components) + components[items], seeded_keys)


def _compute_connectivity(partition: Partition, graph: CaseGraph) -> _Connectivity:
    ends = np.stack([get_row_indices(graph.knowledge), graph.knowledge.indices], axis=1).astype(np.uint32).ravel()
    knowledge = SparseRows(np.arange(0, len(ends) + 1, 2), ends, np.empty(0))
    cliques = SparseRows.concatenate([SparseRows.from_csr(graph.links), knowledge])
    return _Connectivity(cliques, _label_components(cliques, np.empty(0, dtype=int), graph.feature_count))


def _label_components(cliques: SparseRows, absent_cases: Array, feature_count: int) -> Array:
    """Return [features]: the component of each feature in the graph without `absent_cases`."""
    is_absent = np.zeros(len(cliques.starts) - 1, dtype=bool)
    is_absent[absent_cases] = True
    components = np.arange(feature_count)
    _merge_cliques(cliques, is_absent, components)
    return components


@kernel
def _merge_cliques(cliques: SparseRows, is_absent: Array, parents: Array) -> None:
    """Union-find: merge the features of each clique that is not absent, and store each feature's root in `parents`."""
    for clique in range(len(is_absent)):
        members = cliques.columns[cliques.starts[clique] : cliques.starts[clique + 1]]
        if is_absent[clique] or len(members) == 0:
            continue
        root = _find_root(parents, np.int64(members[0]))
        for member in members:
            parents[_find_root(parents, np.int64(member))] = root
    for feature in range(len(parents)):
        parents[feature] = _find_root(parents, feature)


@inline_kernel
def _find_root(parents: Array, feature: np.int64 | int) -> np.int64 | int:
    """Return the root of `feature`, with path halving."""
    while parents[feature] != feature:
        parents[feature] = parents[parents[feature]]
        feature = parents[feature]
    return feature
