"""Domain knowledge as edges between the features of a case graph."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np

from bizrec_widgets.attributes.taxonomy import Taxonomy
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.recommenders.walk.clusters import ItemCluster
from bizrec_widgets.recommenders.walk.graph import DIAGRAM, Edge


def build_diagram_edges(cases: CaseBase) -> list[Edge]:
    """Return an edge from each diagram of the catalogue to each of its items."""
    pairs = set(zip(cases.diagrams["diagram"], cases.diagrams["item"], strict=True))
    return [((DIAGRAM, diagram), (ITEMS, item), 1.0) for diagram, item in sorted(pairs)]


def build_tree_edges(tree: Taxonomy, attribute: str) -> list[Edge]:
    """Return an edge from each node of the taxonomy `tree` to its parent."""
    nodes = [(attribute, key) for key in tree.node_indices]
    return [(nodes[child], nodes[parent], 1.0) for child, parent in enumerate(tree.parents) if parent >= 0]


def build_leaf_edges(tree: Taxonomy, attribute: str) -> list[Edge]:
    """Return an edge for each pair of leaves of the taxonomy `tree`, weighted by their similarity."""
    keys = list(tree.node_indices)
    leaves = np.setdiff1d(np.arange(len(tree.nodes)), tree.parents)
    nodes = [(attribute, keys[leaf]) for leaf in leaves]
    similarities = np.triu(tree.compare(leaves, leaves), 1)
    sources, targets = similarities.nonzero()
    edges = zip(sources.tolist(), targets.tolist(), similarities[sources, targets].tolist(), strict=True)
    return [(nodes[first], nodes[second], weight) for first, second, weight in edges]


def build_cluster_edges(clusters: Iterable[ItemCluster]) -> list[Edge]:
    """Return one edge for each pair of items that share at least one cluster."""
    pairs = {pair for cluster in clusters for pair in combinations(sorted(cluster), 2)}
    return [((ITEMS, first), (ITEMS, second), 1.0) for first, second in sorted(pairs)]
