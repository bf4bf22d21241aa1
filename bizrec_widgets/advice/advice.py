"""A model's ranking for one engagement, with the reasons for any item in it."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, gather_entries
from bizrec_widgets.advice.details import Explanation, Paths
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.cases.casebase import normalize_ids
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import InputError, suggest_spelling, validate_integer
from bizrec_widgets.explanation.graph.walk_view import WalkView
from bizrec_widgets.explanation.reasons.evidence import Evidence, Wording
from bizrec_widgets.explanation.reasons.search import find_evidence
from bizrec_widgets.explanation.similar_cases import build_similarity_table, compute_query_similarities
from bizrec_widgets.model.model import Model
from bizrec_widgets.recommenders.walk.random_walk import find_explaining_walk
from bizrec_widgets.scoring.hooks import find_top_neighbours
from bizrec_widgets.scoring.queries import Listing
from bizrec_widgets.scoring.standard_items import compute_standard_item_mask

_MAX_SEARCHED_NEIGHBOUR_COUNT = 200
_MAX_DISPLAYED_NEIGHBOUR_COUNT = 5
_MAX_DISPLAYED_HOLDER_COUNT = 3
_MAX_DISPLAYED_PATH_COUNT = 3


class Advice:
    """A model's item ranking for one client.

    Parameters
    ----------
    model : Model
        A fitted recommender.
    engagement : Engagement
        The client. Its accepted items are evidence for, and its rejected items evidence against.
    listing : {"new", "own", "all"}, default "new"
        Rank the items that the client lacks, those that it has (restock), or both.

    Attributes
    ----------
    table : pandas.DataFrame
        The whole ranking, as from `Model.recommend`, with a column `standard`.
    notes : list of str
        Warnings about values that match no case, and about inputs that the recommender ignores.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.Hybrid().fit(bz.sample("bi_consultancy"))
    >>> advice = bz.Advice(model, bz.Engagement({"process": "Sales"}, accepted=["Revenue"]))
    >>> "Revenue" in set(advice.table["item"])
    False
    """

    def __init__(self, model: Model, engagement: Engagement, listing: Listing = "new") -> None:
        """Rank the items. Reasons are computed on demand."""
        check_model_and_engagement(model, engagement)
        self.model = model
        self.engagement = engagement
        self.queries, notes = model.ask(**engagement.options(), listing=listing)
        table = model.answer(self.queries, notes, None)
        self.notes: list[str] = table.attrs.pop("notes")
        self._component_names = list(table.columns[3:])
        self._item_indices = model.cases.item_ids.get_indexer(table["item"])
        self.table = table.assign(standard=compute_standard_item_mask(self.queries.partition)[self._item_indices])

    def reasons(self, n: int = 10) -> pd.DataFrame:
        """Return the top `n` items, with a reason for each.

        Parameters
        ----------
        n : int, default 10
            The number of items.

        Returns
        -------
        pandas.DataFrame
            `item`, `name`, `score` and `reason`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> advice = bz.Advice(bz.Popular().fit(bz.sample("wholesale")), bz.Engagement())
        >>> advice.reasons(1)["reason"][0].endswith("of the 150 customers bought this.")
        True
        """
        top_items = self.table[["item", "name", "score"]].head(validate_integer("n", n))
        wording = Wording.from_partition(self.queries.partition)
        return top_items.assign(
            reason=[evidence.format_reason(wording) for evidence in find_evidence_for_ranks(self, top_items.index)]
        )

    def explain(self, item: str) -> Explanation:
        """Explain the score of `item`.

        Parameters
        ----------
        item : str
            The id or name of an item in the ranking.

        Returns
        -------
        Explanation
            The `reason` in a sentence, the `parts` of the score, the similar `cases` and the graph's `paths`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> model = bz.Hybrid().fit(bz.sample("bi_consultancy"))
        >>> why = bz.Advice(model, bz.Engagement({"process": "Sales", "industry": "Water"})).explain("Revenue")
        >>> round(sum(why.parts.values()) - why.score, 9)
        0.0
        """
        item_index = self.model.cases.find_item(item)
        ranks = np.flatnonzero(self._item_indices == item_index)
        if not len(ranks):
            raise InputError(f"{item!r} is not among the recommendations. {suggest_spelling(item, self.table['name'])}")
        row = self.table.iloc[ranks[0]]
        return Explanation(
            name=row["name"],
            score=float(row["score"]),
            parts={name: float(row[name]) for name in self._component_names},
            cases=self._build_neighbour_table(self._get_partition_columns(ranks[:1])[0]),
            paths=self._find_top_paths(row["item"]),
            reason=find_evidence_for_ranks(self, ranks[:1])[0].format_reason(
                Wording.from_partition(self.queries.partition)
            ),
        )

    def _get_partition_columns(self, ranks: Iterable[int]) -> Array:
        """Return the partition's item column for each row index of `table` in `ranks`."""
        return pd.Index(self.queries.partition.items).get_indexer(self._item_indices[list(ranks)])

    @cached_property
    def _neighbours(self) -> Array:
        """The partition rows of the query's neighbours, by descending weight."""
        nearest = find_top_neighbours(self.model.recommender, self.queries, _MAX_SEARCHED_NEIGHBOUR_COUNT)
        return np.empty(0, np.int64) if nearest is None else nearest.columns.astype(np.int64)

    def _build_neighbour_table(self, column: int) -> pd.DataFrame:
        """Tabulate the top neighbours, plus the top holders of the item in `column`, which may rank lower."""
        has_item = gather_entries(self.queries.partition.matrix, self._neighbours, np.array(column)) > 0
        is_displayed = (np.arange(len(has_item)) < _MAX_DISPLAYED_NEIGHBOUR_COUNT) | (
            has_item & (has_item.cumsum() <= _MAX_DISPLAYED_HOLDER_COUNT)
        )
        similarities = compute_query_similarities(self.model, self.queries)
        table = build_similarity_table(self.model, self.queries, self._neighbours[is_displayed], similarities)
        table.insert(2, "has it", has_item[is_displayed], allow_duplicates=True)
        return table

    @cached_property
    def _walk_view(self) -> WalkView | None:
        """The query's random walk, or None if the recommender has no walk."""
        walk = find_explaining_walk(self.model.recommender)
        return None if walk is None else WalkView(self.queries, walk)

    def _find_top_paths(self, item: str) -> Paths:
        """Return the graph paths that contribute most to the score of `item`."""
        walk = find_explaining_walk(self.model.recommender)
        view = self._walk_view
        node = view.graph.node_indices.get((ITEMS, item)) if view else None
        if walk is None or view is None or node is None:
            return []
        return [
            (view.nodes.iloc[list(path)], share)
            for path, share in view.find_top_paths(node, walk.restart, _MAX_DISPLAYED_PATH_COUNT)
        ]


def check_model_and_engagement(model: object, engagement: object) -> None:
    """Raise `InputError` unless `model` is a `Model` and `engagement` is an `Engagement`."""
    if not isinstance(model, Model):
        raise InputError(f"`model` must be a fitted model, such as bz.Auto().fit(cases), got {model!r}.")
    if not isinstance(engagement, Engagement):
        raise InputError(f"`engagement` must be a bz.Engagement, got {engagement!r}.")


def find_evidence_for_ranks(advice: Advice, ranks: Iterable[int]) -> list[Evidence]:
    """Return the evidence for the rows of `advice.table` at the zero-based `ranks`."""
    columns = advice._get_partition_columns(ranks)
    rows = np.zeros(len(columns), np.int64)
    return find_evidence(advice.model.recommender, advice.queries, rows, columns, is_public=True)


def explain(
    model: Model,
    item: str,
    query: Mapping[str, str] | None = None,
    items: Iterable[str] = (),
    customer: str | None = None,
) -> Explanation:
    """Explain the score that `model` gives `item`.

    Parameters
    ----------
    model : Model
        A fitted recommender.
    item : str
        The id or name of a recommended item.
    query, items, customer
        The company, as for `Model.recommend`.

    Returns
    -------
    Explanation
        The `reason` in a sentence, the `parts` of the score, the similar `cases` and the graph's `paths`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.Popular().fit(bz.sample("bi_consultancy"))
    >>> bz.explain(model, "Revenue", {"process": "Sales"}).reason.endswith("Sales cases have this.")
    True
    """
    engagement = Engagement({} if query is None else query, tuple(normalize_ids(items, "items")), customer=customer)
    return Advice(model, engagement).explain(item)
