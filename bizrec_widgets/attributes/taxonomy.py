"""A tree of values, such as industries, with a similarity on each node."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bizrec_widgets._utils import limits
from bizrec_widgets._utils.numeric.arrays import Array, build_index
from bizrec_widgets._utils.parsing.numbers import read_numbers
from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import find_canonical_spellings, to_cell_text


@dataclass(frozen=True, eq=False)
class Taxonomy:
    """A forest of named nodes. A node's *key* is its case-folded name, and its *index* addresses the arrays."""

    nodes: tuple[str, ...]
    paths: Array  # [nodes, levels]: a node's ancestors from its root down to itself, padded with -1
    similarity: Array  # [nodes]: the similarity of two nodes with this lowest common ancestor
    table: pd.DataFrame  # node, parent and the similarities that were given, as text

    @cached_property
    def node_indices(self) -> dict[str, int]:
        """Each node's index, by key."""
        return {node.casefold(): index for index, node in enumerate(self.nodes)}

    @cached_property
    def parents(self) -> Array:
        """[nodes]: the index of the parent, or -1 for a root."""
        depths = (self.paths >= 0).sum(axis=1) - 1
        return np.where(depths > 0, self.paths[np.arange(len(depths)), depths - 1], -1)

    def get_indices(self, keys: Iterable[str]) -> Array:
        """Return the node index of each key, or -1 for an unknown key."""
        return np.array([self.node_indices.get(key, -1) for key in keys], dtype=int)

    def get_lineage(self, key: str) -> list[str]:
        """Return the keys from the root down to `key`, or `[key]` for an unknown key."""
        return list(self._lineages.get(key, [key]))

    @cached_property
    def _lineages(self) -> dict[str, list[str]]:
        """Each node's lineage, by its key."""
        keys = list(self.node_indices)
        return {
            key: [keys[node] for node in path if node >= 0] for key, path in zip(keys, self.paths.tolist(), strict=True)
        }

    def compare(self, first: Array, second: Array) -> Array:
        """Return [first, second]: the similarity of the lowest common ancestor, or 1 if one node contains the other."""
        result = np.zeros((len(first), len(second)))
        for ancestors in self.paths.T:  # From the roots down, so that the lowest common one is written last.
            first_ancestors = ancestors[first, None]
            second_ancestors = ancestors[second]
            is_common = (first_ancestors == second_ancestors) & (first_ancestors >= 0)
            is_either_node = (first_ancestors == first[:, None]) | (second_ancestors == second)
            result = np.where(is_common, np.where(is_either_node, 1.0, self.similarity[first_ancestors]), result)
        return result


def read_taxonomy(table: Table) -> Taxonomy:
    """Build a taxonomy from rows of node, parent and optional similarity. Reject a cycle or a second parent."""
    table.require_filled("node")
    frame = table.frame
    keys = frame["node"].str.casefold()
    parent_keys = frame["parent"].str.casefold()
    table.reject_cells("node", keys.duplicated(), "{} is in an earlier row too. A node has one parent: keep one row.")
    # Roots may be implicit. If any root has a row, however, a parent without a row is treated as a typo.
    if (parent_keys == "").any():
        is_unlisted = (parent_keys != "") & ~parent_keys.isin(keys)
        table.reject_cells("parent", is_unlisted, "{} has no row of its own. Add one.", frame["node"])

    spellings = find_canonical_spellings(frame["parent"]) | dict(zip(keys, frame["node"], strict=True))
    node_indices = build_index(spellings)
    parents = dict(zip(keys, parent_keys, strict=True))
    lineages = [_trace_lineage(key, parents, spellings, table) for key in node_indices]
    paths = np.full((len(lineages), max(map(len, lineages), default=0)), -1)
    for path, lineage in zip(paths, lineages, strict=True):
        path[: len(lineage)] = [node_indices[key] for key in lineage]

    similarity = _compute_relative_depths(paths)
    similarity_texts = np.full(len(node_indices), "", dtype=object)
    if "similarity" in frame:
        explicit_similarities = pd.Series(read_numbers(table, "similarity"), index=frame.index).dropna()
        table.reject_cells(
            "similarity", ~explicit_similarities.between(0, 1), "{} is out of range. Write a similarity from 0 to 1."
        )
        rows = [node_indices[key] for key in keys[explicit_similarities.index]]
        similarity[rows] = explicit_similarities
        similarity_texts[rows] = explicit_similarities.map(to_cell_text)

    nodes = [spellings[key] for key in node_indices]
    parent_names = [spellings.get(parents.get(key, ""), "") for key in node_indices]
    normalized_frame = pd.DataFrame(
        {"node": nodes, "parent": parent_names, "similarity": similarity_texts}, dtype=object
    )
    return Taxonomy(tuple(nodes), paths, similarity, normalized_frame)


def _trace_lineage(key: str, parents: Mapping[str, str], spellings: Mapping[str, str], table: Table) -> list[str]:
    """Return the keys from the root down to `key`. Raise `InputError` for a cycle, naming its nodes."""
    path = [key]
    while parents.get(path[-1]):
        parent = parents[path[-1]]
        if parent in path:
            cycle = " → ".join(repr(spellings[node]) for node in [*path[path.index(parent) :], parent])
            row = table.frame.index[table.frame["node"] == spellings[parent]][0]
            problem = f"the parents form a cycle, {cycle}. Give one of these nodes another parent, or none."
            raise table.make_error(problem, row, "parent")
        path.append(parent)
        limits.check_limit(limits.MAX_TAXONOMY_DEPTH, len(path), "levels", table.source)
    return path[::-1]


def _compute_relative_depths(paths: Array) -> Array:
    """Return each node's depth divided by the maximum. A single root has depth 0; several share an implicit parent."""
    depths = (paths >= 0).sum(axis=1)
    if np.count_nonzero(depths == 1) == 1:
        depths = depths - 1
    return depths / depths.max(initial=1)
