"""The random walk of one query: node scores, top contributing paths and graph export."""

import re
from collections.abc import Iterable, Mapping
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, get_row_indices
from bizrec_widgets._utils.parsing.text import find_canonical_spellings, split_members
from bizrec_widgets._utils.serialization import sanitize_xml_text
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.recommenders.walk import graph as walk_graph
from bizrec_widgets.recommenders.walk.random_walk import RandomWalk
from bizrec_widgets.recommenders.walk.solver import build_prior, compute_node_scores
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.ranking.ordering import rank_items
from bizrec_widgets.scoring.scores import UNLISTED

if TYPE_CHECKING:
    import networkx as nx

# The roles that a node can have.
CASE = "case"
ITEM = "item"
ATTRIBUTE = "attribute"
DIAGRAM = "diagram"

_MAX_ITEM_KIND_COUNT = 3
_MAX_PATH_LENGTH = 4
_BEAM_WIDTH = 200
_TOLERANCE = 1e-9
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class WalkView:
    """The walk of a single query. Nodes are indexed as in the graph's adjacency matrix: features, then cases.

    `restart` is a parameter of the methods, so that one view is reused while that slider moves.
    """

    def __init__(self, queries: Queries, walk: RandomWalk) -> None:
        self.queries = queries
        self.graph = walk.get_graph(queries)
        self.adjacency = queries.fit_partition(_build_full_adjacency, self.graph)
        self.degrees = self.adjacency.sum(axis=1)
        query_nodes = self.graph.encode_queries(queries)
        self.seeds = query_nodes.indices
        self.prior = build_prior(self.adjacency, query_nodes)[:, 0]
        self._scores_by_restart: dict[float, Array] = {}

    @property
    def nodes(self) -> pd.DataFrame:
        """A row for each node: its `role`, a finer `kind` for legends, its `id` and `label`, and a unique `key`."""
        return self.queries.fit_partition(_build_node_table, self.graph)

    def find_node(self, key: str | None) -> int | None:
        """Return the index of the node with `key`, or None if there is none."""
        matches = np.flatnonzero(self.nodes["key"] == key)
        return int(matches[0]) if len(matches) else None

    def compute_scores(self, restart: float) -> Array:
        """Return [nodes]: the walk's stationary distribution, cached by `restart`."""
        if restart not in self._scores_by_restart:
            scores = compute_node_scores(self.adjacency, self.prior[:, None], restart, _TOLERANCE)
            self._scores_by_restart[restart] = scores[:, 0]
        return self._scores_by_restart[restart]

    def rank_items(self, walk: RandomWalk, count: int) -> list[int]:
        """Return the nodes of the top `count` items of `walk`, in rank order. This needs no matrix inverse."""
        item_scores = self.compute_scores(walk.restart)[None, : self.queries.item_count]
        reachable_scores = np.where(item_scores > 0, item_scores, UNLISTED)
        top_items = rank_items(self.queries, walk.build_scores(self.queries, reachable_scores), count)[0]
        return top_items[top_items >= 0].tolist()

    def find_top_paths(self, node: int, restart: float, count: int = 5) -> list[tuple[tuple[int, ...], float]]:
        """Return the `count` paths from the query that contribute most to `node`, each with its fraction of the score.

        A path contributes restart × prior(start) × ∏ (1 − restart) × transition probability. A beam search runs
        backwards from `node` and extends the partial paths with the largest incoming score.
        """
        scores = self.compute_scores(restart)
        if not len(self.seeds) or not scores[node]:
            return []
        complete_paths: list[tuple[tuple[int, ...], float]] = []
        partial_paths = np.array([[node]])  # [paths, nodes so far]
        probabilities = np.ones(1)  # [paths]: of following each path from its first node to its end
        for _ in range(_MAX_PATH_LENGTH):
            edges = self.adjacency[partial_paths[:, 0]]
            extended = get_row_indices(edges)
            previous_nodes = edges.indices
            step_probabilities = (1 - restart) * edges.data / self.degrees[previous_nodes]
            has_no_loop = (partial_paths[extended] != previous_nodes[:, None]).all(axis=1)
            probabilities = (probabilities[extended] * step_probabilities)[has_no_loop]
            partial_paths = np.column_stack([previous_nodes, partial_paths[extended]])[has_no_loop]

            first_nodes = partial_paths[:, 0]
            shares = restart * self.prior[first_nodes] * probabilities / scores[node]
            for path in np.argsort(-shares, kind="stable")[:count]:
                if shares[path] > 0:
                    complete_paths.append((tuple(partial_paths[path].tolist()), float(shares[path])))

            beam = np.argsort(-scores[first_nodes] * probabilities, kind="stable")[:_BEAM_WIDTH]
            partial_paths = partial_paths[beam]
            probabilities = probabilities[beam]
        complete_paths.sort(key=lambda path_and_share: -path_and_share[1])
        return complete_paths[:count]

    def to_networkx(self, restart: float) -> "nx.Graph":
        """Return the whole graph. Control characters in names are escaped, because GraphML forbids them."""
        import networkx as nx

        nodes = self.nodes.map(_escape_invalid_xml).rename(columns={"id": "name"})
        nodes["score"] = self.compute_scores(restart)
        nodes["in_query"] = np.isin(nodes.index, self.seeds)
        keys = nodes["key"].to_numpy()
        edges = sparse.coo_array(sparse.triu(self.adjacency))
        graph = nx.Graph()
        graph.add_nodes_from(nodes.set_index("key").to_dict("index").items())
        graph.add_weighted_edges_from(zip(keys[edges.row], keys[edges.col], edges.data.tolist(), strict=True))
        return graph


def format_node_key(role: str, name: str) -> str:
    """Return a key that distinguishes an item from a case with the same id."""
    return f"{role}:{name}"


def get_item_kinds(cases: CaseBase) -> dict[str, str]:
    """Return the category by item id, or an empty mapping if there are too many categories for a legend.

    The whole case base is used, so that an item has the same style in every partition.
    """
    if "category" not in cases.items:
        return {}
    used_items = cases.items.iloc[np.unique(cases.matrix.indices)]
    if used_items["category"].nunique() > _MAX_ITEM_KIND_COUNT:
        return {}
    return {item: category or ITEM for item, category in zip(used_items["item"], used_items["category"], strict=True)}


def _build_full_adjacency(_: Partition, graph: walk_graph.CaseGraph) -> Sparse:
    """Return the graph's edge weights with no case absent, as [nodes, nodes]."""
    return graph.build_adjacency(np.empty(0, int))


def _build_node_table(partition: Partition, graph: walk_graph.CaseGraph) -> pd.DataFrame:
    """Return the table of `WalkView.nodes`."""
    cases = partition.case_base
    item_names = dict(zip(cases.item_ids, cases.item_names, strict=True))
    kinds = get_item_kinds(cases)
    spellings = {attribute.name: _collect_value_spellings(cases, attribute.name) for attribute in graph.attributes}
    rows = []
    for owner, value in graph.nodes:
        if owner == ITEMS:
            rows.append((ITEM, kinds.get(value, ITEM), value, item_names[value]))
        elif owner == walk_graph.DIAGRAM:
            rows.append((DIAGRAM, DIAGRAM, value, value))
        else:
            rows.append((ATTRIBUTE, owner, f"{owner}:{value}", spellings[owner].get(value, value)))
    for case_id, title in zip(cases.case_ids[partition.cases], partition.titles, strict=True):
        rows.append((CASE, CASE, case_id, title))
    nodes = pd.DataFrame(rows, columns=["role", "kind", "id", "label"], dtype=object)
    return nodes.assign(key=list(map(format_node_key, nodes["role"], nodes["id"], strict=True)))


def _collect_value_spellings(cases: CaseBase, column: str) -> dict[str, str]:
    """Map the case-folded values of `column`, and the taxonomy's nodes, to their most common spelling."""
    tree_nodes = cases.taxonomy.nodes if cases.taxonomy else ()
    spellings = []
    for cell in cases.cases[column]:
        spellings += [cell, *split_members(cell)]
    return find_canonical_spellings(tree_nodes) | find_canonical_spellings(spellings)


def _escape_invalid_xml(text: str) -> str:
    """Escape the characters that XML forbids. Dropping them could give two nodes the same key."""
    return _INVALID_XML_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def create_walk_view(
    cases: CaseBase, query: Mapping[str, object] | None, items: Iterable[object], walk: RandomWalk
) -> WalkView:
    """Return the view of a walk for a query given as `Model.recommend` takes it."""
    queries, _ = walk.fit(cases).ask(query, items)
    return WalkView(queries, walk)


def case_graph(
    cases: CaseBase,
    query: Mapping[str, object] | None = None,
    items: Iterable[object] = (),
    walk: RandomWalk | None = None,
) -> "nx.Graph":
    """Return the whole graph of the query's partition, with the walk's score on each node.

    Parameters
    ----------
    cases : CaseBase
    query : mapping, optional
        Any columns of the cases. With no query and no items, the walk starts everywhere.
    items : iterable, optional
        The ids or names of what the client already has.
    walk : RandomWalk, optional
        The restart, and the knowledge that adds edges. By default `RandomWalk()`.

    Returns
    -------
    networkx.Graph
        Each node has a `role`, `kind`, `name`, `label`, `score` and `in_query`. It is ready for `write_graphml`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> graph = bz.case_graph(bz.sample(), {"process": "Sales", "industry": "Energy"}, ["Revenue"])
    >>> sorted(node for node, in_query in graph.nodes(data="in_query") if in_query)
    ['attribute:industry:energy', 'item:Revenue']
    """
    walk = walk or RandomWalk()
    return create_walk_view(cases, query, items, walk).to_networkx(walk.restart)


def serialize_graphml(graph: "nx.Graph") -> bytes:
    import networkx as nx

    content = BytesIO()
    nx.write_graphml_xml(graph, content)  # The lxml writer raises on characters that XML forbids.
    return sanitize_xml_text(content.getvalue().decode()).encode()
