"""The case graph of a partition: each case is linked to its items and to its values of some attributes."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, count_terms
from bizrec_widgets.attributes.attribute import Attribute
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries

type Node = tuple[str, str]  # (ITEMS, id), (DIAGRAM, name) or (attribute, case-folded value)
type Edge = tuple[Node, Node, float]
DIAGRAM = ""  # No attribute has this name.


class CaseGraph:
    """An undirected graph of cases and *features*. A feature is any other node: an item, a value or a diagram.

    The partition's items are the first features, in the order of its columns.
    """

    nodes: list[Node]  # [features]
    node_indices: dict[Node, int]
    item_count: int  # The number of partition items.
    links: Sparse  # [partition cases, features]
    knowledge: Sparse  # [features, features], symmetric
    case_degrees: Array  # [partition cases]
    degrees: Array  # [features]: the summed weight of links and knowledge edges

    def __init__(self, partition: Partition, attributes: tuple[Attribute, ...], edges: Sequence[Edge] = ()) -> None:
        """Link the partition's cases to their items and their values of `attributes`, and add the `edges`."""
        cases = partition.case_base
        self.attributes = attributes
        self._kinds = [cases.get_column_kind(attribute.name) for attribute in attributes]
        self.item_count = len(partition.items)

        case_values = {attribute.name: cases.values[attribute.name][partition.cases] for attribute in attributes}
        value_nodes = self._list_value_nodes(case_values, len(partition.cases))
        item_nodes = [(ITEMS, item) for item in cases.item_ids.to_numpy()[partition.items]]
        other_nodes = {node for nodes in value_nodes for node in nodes}
        other_nodes |= {node for first, second, _ in edges for node in (first, second)}
        self.nodes = item_nodes + sorted(other_nodes.difference(item_nodes))
        self.node_indices = {node: index for index, node in enumerate(self.nodes)}

        value_links = count_terms(value_nodes, self.node_indices)[:, self.item_count :].sign()
        self.links = sparse.hstack([partition.matrix, value_links], "csr")
        self.knowledge = self._build_edge_matrix(edges)
        self.case_degrees = self.links.sum(axis=1)
        self.degrees = self.links.sum(axis=0) + self.knowledge.sum(axis=0)

        # Knowledge edges may add items that no partition case holds, and a query may show these too.
        added_features = [
            index for index in range(self.item_count, self.feature_count) if self.nodes[index][0] == ITEMS
        ]
        added_items = cases.item_ids.get_indexer([self.nodes[index][1] for index in added_features])
        self._item_indices = np.append(partition.items, added_items).astype(np.int64)
        self._item_features = np.append(np.arange(self.item_count), added_features).astype(np.int64)

    @property
    def feature_count(self) -> int:
        return len(self.nodes)

    def encode_queries(self, queries: Queries) -> Sparse:
        """Return [queries, features]: 1 for each of a query's shown items and attribute values."""
        shown = queries.shown[:, self._item_indices]
        entries = (shown.data, self._item_features[shown.indices], shown.indptr)
        by_profile = count_terms(self._list_value_nodes(queries.values, queries.profile_count), self.node_indices)
        return sparse.csr_array(entries, shape=(len(queries), self.feature_count)) + by_profile[queries.profile]

    def build_adjacency(self, absent: Array) -> Sparse:
        """Return the adjacency matrix, [nodes, nodes], of the features followed by the cases that are not `absent`."""
        links = self.links[np.setdiff1d(np.arange(self.links.shape[0]), absent)]
        return sparse.block_array([[self.knowledge, links.T], [links, None]], format="csr")

    def _list_value_nodes(self, values: Mapping[str, Array], row_count: int) -> list[list[Node]]:
        """Return the attribute-value nodes of each of `row_count` cases or profiles."""
        nodes: list[list[Node]] = [[] for _ in range(row_count)]
        for kind in self._kinds:
            for row_nodes, value in zip(nodes, values[kind.column], strict=True):
                row_nodes += [(kind.column, name) for name in kind.nodes(value)]
        return nodes

    def _build_edge_matrix(self, edges: Sequence[Edge]) -> Sparse:
        """Return [features, features]: the symmetric matrix of edge weights."""
        sources = np.array([self.node_indices[first] for first, _, _ in edges], dtype=np.int64)
        targets = np.array([self.node_indices[second] for _, second, _ in edges], dtype=np.int64)
        weights = np.array([weight for _, _, weight in edges], dtype=float)
        entries = (np.tile(weights, 2), (np.append(sources, targets), np.append(targets, sources)))
        return sparse.csr_array(entries, shape=(self.feature_count, self.feature_count))
