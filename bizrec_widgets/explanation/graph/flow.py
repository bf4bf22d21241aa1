"""Decompose a random walk's item scores into flows from the query nodes through the cases.

The walk is linear in its prior, so the score s splits exactly into a part s_q for each node q of the query. An item i
gets its score in one last step from its neighbours m, which are the cases that hold it unless knowledge adds edges:

    flow(q, m, i) = (1 − restart) · s_q(m) · weight(m, i) / degree(m)

The flows into an item that is not itself in the query add up to its score.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import pluralize, validate_integer
from bizrec_widgets.explanation.graph.walk_view import ATTRIBUTE, CASE, ITEM, WalkView, create_walk_view
from bizrec_widgets.recommenders.walk.random_walk import RandomWalk
from bizrec_widgets.recommenders.walk.solver import compute_node_scores

AGGREGATE = "rest"  # The role of the remainder node, and the key prefix of all aggregated nodes.
_OTHER_SOURCES_KEY = f"{AGGREGATE}:sources"
_MAX_SOURCE_COUNT = 6
_MAX_REMAINDER_FRACTION = 0.5  # Fractions of the top items' total score.
_MIN_GROUP_FRACTION = 0.05
_TOLERANCE = 1e-7


class FlowNode(NamedTuple):
    """A node of the flow diagram: one graph node, or an aggregate of several."""

    key: str
    label: str
    role: str


class Flows(NamedTuple):
    """The nodes of the three layers, and the score that flows through each (source, intermediate, item) triple."""

    sources: list[FlowNode]
    intermediates: list[FlowNode]
    items: list[FlowNode]
    ranks: list[int]  # Of the items, from 1.
    amounts: Array  # [sources, intermediates, items]

    @property
    def shares(self) -> Array:
        """`amounts` normalised to sum to 1."""
        return self.amounts / (self.amounts.sum() or 1)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each flow, as `case_flows` describes it."""
        source, intermediate, item = np.nonzero(self.amounts)
        return pd.DataFrame(
            {
                "source": [self.sources[index].label for index in source],
                "case": [self.intermediates[index].label for index in intermediate],
                "name": [self.items[index].label for index in item],
                "rank": np.array(self.ranks, dtype=int)[item],
                "score": self.amounts[source, intermediate, item],
                "share": self.shares[source, intermediate, item],
            }
        )


def compute_flows(
    view: WalkView, walk: RandomWalk, item_count: int = 10, intermediate_count: int = 6, extra_node: int | None = None
) -> Flows:
    """Decompose the scores of the top `item_count` items by source node and by the last intermediate node.

    The `intermediate_count` largest contributors are listed individually. If the others contribute most of the score,
    as in a large case base, they are grouped by the query node that they share. `extra_node` is a further case or item
    to include.
    """
    ranked = view.rank_items(walk, view.queries.item_count)
    ranks = [rank for rank, node in enumerate(ranked, 1) if rank <= item_count or node == extra_node]
    top_items = [ranked[rank - 1] for rank in ranks]
    if not top_items:
        return Flows([], [], [], [], np.zeros((0, 0, 0)))
    sources, priors = _select_sources(view, walk.restart, top_items)
    source_scores = compute_node_scores(view.adjacency, priors, walk.restart, _TOLERANCE)  # [nodes, sources]
    edge_weights = view.adjacency[top_items].toarray().T  # [nodes, items]
    step_probabilities = (1 - walk.restart) * edge_weights / np.where(view.degrees, view.degrees, 1)[:, None]

    contributions = source_scores.sum(axis=1) * step_probabilities.sum(axis=1)
    # Rounding keeps float noise from ordering equal cases.
    by_amount = np.argsort(-contributions.round(14), kind="stable")
    extra_case = extra_node if extra_node is not None and view.nodes["role"][extra_node] == CASE else None
    by_amount = by_amount[(contributions[by_amount] > 0) | (by_amount == extra_case)]
    is_individual = (np.arange(len(by_amount)) < intermediate_count) | (by_amount == extra_case)
    others = by_amount[~is_individual]
    groups = [(_create_flow_node(view, node), np.array([node])) for node in by_amount[is_individual]]
    if contributions[others].sum() > _MAX_REMAINDER_FRACTION * contributions.sum() and len(view.seeds):
        source_groups, others = _group_by_main_source(
            view, others, sources, priors, contributions / contributions.sum()
        )
        groups += source_groups
    if len(others) == 1:
        groups.append((_create_flow_node(view, others[0]), others))
    elif len(others):
        groups.append((FlowNode(f"{AGGREGATE}:others", _format_node_count(view, others, "other"), AGGREGATE), others))

    amounts = [source_scores[nodes].T @ step_probabilities[nodes] for _, nodes in groups]
    item_nodes = [_create_flow_node(view, node) for node in top_items]
    return Flows(sources, [flow_node for flow_node, _ in groups], item_nodes, ranks, np.stack(amounts, axis=1))


def _group_by_main_source(
    view: WalkView, nodes: Array, sources: list[FlowNode], priors: Array, shares: Array
) -> tuple[list[tuple[FlowNode, Array]], Array]:
    """Group `nodes` by the adjacent source that contributes most to them in one step.

    Returns the groups with at least `_MIN_GROUP_FRACTION` of the score, and the remaining nodes.
    """
    contributions = view.adjacency[nodes] @ (
        priors / np.where(view.degrees, view.degrees, 1)[:, None]
    )  # [nodes, sources]
    main_source = np.where(contributions.any(axis=1), contributions.argmax(axis=1), -1)
    is_grouped = np.zeros(len(nodes), dtype=bool)
    groups = []
    for index, source in enumerate(sources):
        is_member = main_source == index
        members = nodes[is_member]
        if len(members) > 1 and shares[members].sum() >= _MIN_GROUP_FRACTION:
            shared = "its other items" if source.key == _OTHER_SOURCES_KEY else source.label
            label = f"{_format_node_count(view, members, 'more')} with {shared}"
            groups.append((FlowNode(f"{AGGREGATE}:with {source.key}", label, CASE), members))
            is_grouped |= is_member
    return groups, nodes[~is_grouped]


def _format_node_count(view: WalkView, nodes: Array, adjective: str) -> str:
    """Return a label such as "7 other cases"."""
    has_only_cases = (view.nodes["role"].iloc[nodes] == CASE).all()
    return pluralize(len(nodes), f"{adjective} case" if has_only_cases else f"{adjective} node")


def _select_sources(view: WalkView, restart: float, top_items: list[int]) -> tuple[list[FlowNode], Array]:
    """Return the source nodes, and the part of the prior that belongs to each as [nodes, sources].

    In a long query, attributes and the items that contribute most to `top_items` are listed individually.
    """
    if not len(view.seeds):
        return [FlowNode(_OTHER_SOURCES_KEY, "No client yet: every node alike", AGGREGATE)], view.prior[:, None]
    individual_nodes = view.seeds
    if len(individual_nodes) > _MAX_SOURCE_COUNT:
        is_item = view.nodes["role"].to_numpy()[individual_nodes] == ITEM
        order = np.lexsort((-_compute_contributions(view, restart, top_items)[individual_nodes], is_item))
        individual_nodes = individual_nodes[order[: _MAX_SOURCE_COUNT - 1]]
    flow_nodes = [_create_flow_node(view, node) for node in individual_nodes]
    priors = np.zeros((len(view.prior), len(individual_nodes)))
    priors[individual_nodes, np.arange(len(individual_nodes))] = view.prior[individual_nodes]
    if len(individual_nodes) < len(view.seeds):
        flow_nodes.append(
            FlowNode(_OTHER_SOURCES_KEY, f"{len(view.seeds) - len(individual_nodes):,} more of its items", ITEM)
        )
        priors = np.column_stack([priors, view.prior - priors.sum(axis=1)])
    return flow_nodes, priors


def _compute_contributions(view: WalkView, restart: float, targets: list[int]) -> Array:
    """Return the score that a walk from each node gives to the targets together, as [nodes].

    On an undirected graph degree(q) · s_q(i) = degree(i) · s_i(q), so one walk from the targets answers for all nodes.
    """
    prior = np.zeros((len(view.prior), 1))
    prior[targets, 0] = view.degrees[targets]
    scores = compute_node_scores(view.adjacency, prior, restart, _TOLERANCE)[:, 0]
    return scores / np.where(view.degrees, view.degrees, 1)


def _create_flow_node(view: WalkView, node: int) -> FlowNode:
    """Return the flow node for one graph node. The label of an attribute value includes its column."""
    row = view.nodes.iloc[node]
    label = f"{format_column_title(row['kind'])}: {row['label']}" if row["role"] == ATTRIBUTE else row["label"]
    return FlowNode(row["key"], label, row["role"])


def case_flows(
    cases: CaseBase,
    query: Mapping[str, object] | None = None,
    items: Iterable[object] = (),
    walk: RandomWalk | None = None,
    n: int = 10,
    through: int = 6,
) -> pd.DataFrame:
    """Decompose the walk's top item scores into flows from the query through the past cases.

    Parameters
    ----------
    cases : CaseBase
    query : mapping, optional
        Any columns of the cases.
    items : iterable, optional
        The ids or names of what the client already has.
    walk : RandomWalk, optional
        By default `RandomWalk()`.
    n : int, default 10
        The number of top items to explain.
    through : int, default 6
        The number of cases to list individually. The others are aggregated.

    Returns
    -------
    DataFrame
        A row for each flow: its `source` in the query, the `case` that it passes last, the item's `name` and `rank`,
        its `score`, and its `share` of all rows. An item's rows add up to its score in the walk.
        Where knowledge adds edges, `case` may also name a diagram or another item.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> flows = case_flows(bz.sample(), {"process": "Sales", "industry": "Energy"})
    >>> flows.groupby("case")["share"].sum().idxmax()
    'Client 34'
    """
    walk = walk or RandomWalk()
    view = create_walk_view(cases, query, items, walk)
    return compute_flows(
        view, walk, validate_integer("n", n, minimum=1), validate_integer("through", through, minimum=1)
    ).to_frame()
