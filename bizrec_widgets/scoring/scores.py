"""Scores for a batch of queries, in a representation that can be scaled and blended lazily."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows
from bizrec_widgets.errors import InputError
from bizrec_widgets.scoring.neighbours.nearest import Neighbours
from bizrec_widgets.scoring.neighbours.votes import sum_votes
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.ranking.rank_statistics import RankMemo
from bizrec_widgets.scoring.ranking.score_range import ScoreRange, compute_score_range
from bizrec_widgets.scoring.ranking.score_table import UNLISTED, ScoreTable

__all__ = ["UNLISTED", "Scores", "add_scores", "compute_contribution", "deduplicate_part_names"]


@dataclass(frozen=True, eq=False)
class Scores:
    """The output of a recommender for a batch: [queries, partition items]. Create it with `from_table`.

    It is the sum of a dense table, for methods that score most items, and of sparse rows (`lists`). An item that is in
    neither has no evidence or is not a candidate, and is not ranked.

    Parameters
    ----------
    table : ScoreTable
    lists : SparseRows
    candidates : array of int
        [queries]: the number of candidate items.
    silent : array of bool, optional
        [queries]: True where the recommender abstains, so that its metrics are "n/a" instead of 0.
    notes : dict of str to array of bool
        Maps each note for the user to a mask of the queries to which it applies.
    parts : function
        Returns named [queries, partition items] components that sum to the scores.
    memo : RankMemo
        The cached rank statistics of `table`, shared with the scaled and blended scores derived from it.
    list_scale : array of float, optional
        [queries]: the multiplier of the values of `lists`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.Popular().fit(bz.sample())
    >>> queries, _ = model.ask({}, [])
    >>> model.recommender.score(queries).dense(queries.item_count).shape == (1, queries.item_count)
    True
    """

    table: ScoreTable
    lists: SparseRows
    candidates: Array
    silent: Array | None = None
    notes: dict[str, Array] = field(default_factory=dict)
    parts: Callable[[], dict[str, Array]] = dict
    memo: RankMemo = field(default_factory=RankMemo)
    list_scale: Array | None = None

    @classmethod
    def from_table(cls, queries: Queries, cells: Array) -> Scores:
        """Create scores from a dense table, and mask the items that are not candidates.

        Parameters
        ----------
        queries : Queries
            The queries that were scored.
        cells : array of float
            [queries, partition items], with NaN or minus infinity where an item has no evidence. The array is modified
            in place, so pass a copy of a cached one.

        Returns
        -------
        Scores

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> queries, _ = bz.Popular().fit(bz.sample()).ask({}, ["Revenue"])
        >>> scores = Scores.from_table(queries, np.ones((len(queries), queries.item_count)))
        >>> int(np.isinf(scores.dense(queries.item_count)).sum())
        1
        """
        if np.shape(cells) != (len(queries), queries.item_count):
            raise InputError(
                "`cells` must have a row for each query and a column for each partition item: expected shape "
                f"{(len(queries), queries.item_count)}, got {np.shape(cells)}."
            )
        table = ScoreTable.from_cells(cells, queries.excluded_item_bits)
        return cls(table, SparseRows.allocate(len(queries), 0), queries.candidates)

    @classmethod
    def from_votes(cls, queries: Queries, voters: Neighbours, ballots: SparseRows, sharpness: float = 1.0) -> Scores:
        """Create scores from the weighted votes of each query's neighbours.

        Parameters
        ----------
        queries : Queries
            The queries that were scored.
        voters : Neighbours
            Each query's nearest cases or items.
        ballots : SparseRows
            [voters, partition items]: the items that each neighbour votes for, such as `queries.partition.rows`.
        sharpness : float, default 1
            The weight of a vote is `similarity ** sharpness`.

        Returns
        -------
        Scores

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> queries, _ = bz.Popular().fit(bz.sample()).ask({"industry": "Energy"}, [])
        >>> voters = bz.CaseBased().find_neighbours(queries)
        >>> Scores.from_votes(queries, voters, queries.partition.rows).has_table
        False
        """
        lists = sum_votes(voters, ballots, queries.item_count, sharpness, queries.excluded_item_bits)
        return cls(ScoreTable.get_empty(len(queries)), lists, queries.candidates)

    @property
    def has_table(self) -> bool:
        """Whether any of the scores are in a dense table."""
        return bool(self.table.cells.shape[1])

    def dense(self, width: int) -> Array:
        """Return all scores as a dense array.

        Parameters
        ----------
        width : int
            The number of the partition's items.

        Returns
        -------
        array of float
            [queries, partition items], with minus infinity where an item is not ranked.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> queries, _ = bz.Popular().fit(bz.sample()).ask({}, [])
        >>> bool(bz.Popular().score(queries).dense(queries.item_count).max() > 1)
        True
        """
        table = self.table
        if self._is_unscaled_table:
            return table.cells.copy()
        result = np.full((len(self.candidates), width), UNLISTED)
        if self.has_table:
            shifted = table.cells - table.shift[:, None]
            np.multiply(shifted, table.scale[:, None], out=result, where=table.cells > UNLISTED)
        entries = (self.lists.row_indices, self.lists.columns)
        result[entries] = self._scaled_list_values + np.nan_to_num(result[entries], neginf=0)
        return result

    def scaled(self, weight: Array, width: int) -> Scores:
        """Min-max scale each query's scores over its candidates, counting those without evidence as 0.

        Parameters
        ----------
        weight : array of float
            [queries]: the new maximum. If all candidates have the same score, they all get 0.
        width : int
            The number of the partition's items.

        Returns
        -------
        Scores

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> queries, _ = bz.Popular().fit(bz.sample()).ask({}, [])
        >>> halved = bz.Popular().score(queries).scaled(np.array([0.5]), queries.item_count)
        >>> round(float(halved.dense(queries.item_count).max()), 9)
        0.5
        """
        if not self.has_table and self.list_scale is not None:
            return Scores(self.table, self.lists._replace(values=self._scaled_list_values), self.candidates).scaled(
                weight, width
            )
        if self.has_table and not self._is_unscaled_table:
            dense_scores = Scores(
                ScoreTable.from_cells(self.dense(width)), SparseRows.allocate(len(weight), 0), self.candidates
            )
            return dense_scores.scaled(weight, width)
        low, inverse_spread = self._score_range
        scale = weight * inverse_spread
        if self.has_table:
            return Scores(self.table._replace(scale=scale, shift=low), self.lists, self.candidates, memo=self.memo)
        lists = (
            self.lists._replace(values=self.lists.values - low.repeat(self.lists.sizes)) if low.any() else self.lists
        )
        return Scores(self.table, lists, self.candidates, list_scale=scale)

    @property
    def _scaled_list_values(self) -> Array:
        if self.list_scale is None:
            return self.lists.values
        return self.lists.values * self.list_scale.repeat(self.lists.sizes)

    @cached_property
    def _is_unscaled_table(self) -> bool:
        """Whether `table.cells` equals the final scores."""
        table = self.table
        return self.has_table and not len(self.lists.values) and not table.shift.any() and (table.scale == 1).all()

    @cached_property
    def _score_range(self) -> ScoreRange:
        """The range of each query's scores. Valid only for an unscaled table or for lists."""
        return compute_score_range(self.table, self.lists, self.candidates)


def compute_contribution(scaled: Scores, width: int) -> Array:
    """Return [queries, partition items]: the term that `scaled` adds to a sum. An unlisted item has raw score 0."""
    cells = scaled.dense(width)
    scaled_zero = scaled.table.scale * -np.minimum(scaled.table.shift, 0)
    return np.where(cells > UNLISTED, cells, scaled_zero[:, None])


def add_scores(parts: dict[str, Scores], width: int) -> Scores:
    """Return the sum of scaled scores. An item is listed if any part has evidence for it."""

    def compute_contributions() -> dict[str, Array]:
        return {name: compute_contribution(part, width) for name, part in parts.items()}

    dense_parts = [part for part in parts.values() if part.has_table]
    sparse_parts = [part for part in parts.values() if not part.has_table]
    candidates = next(iter(parts.values())).candidates
    if len(dense_parts) == 1 and len(sparse_parts) == 1 and (dense_parts[0].table.shift >= 0).all():
        # Fast path for the usual hybrid: reference both parts, so that a slider move does not read the walk's table.
        return replace(
            dense_parts[0],
            lists=sparse_parts[0].lists,
            list_scale=sparse_parts[0].list_scale,
            parts=compute_contributions,
        )
    is_listed = np.any([part.dense(width) > UNLISTED for part in parts.values()], axis=0)
    total = np.where(is_listed, sum(compute_contributions().values()), UNLISTED)
    return Scores(
        ScoreTable.from_cells(total), SparseRows.allocate(len(total), 0), candidates, parts=compute_contributions
    )


def deduplicate_part_names[T](parts: Iterable[tuple[str, T]], taken: Iterable[str] = ()) -> dict[str, T]:
    """Return `parts` as a dict. A name that repeats or is in `taken` gets the suffix "_part".

    >>> deduplicate_part_names([("score", 1), ("walk", 2), ("walk", 3)], taken=["score"])
    {'score_part': 1, 'walk': 2, 'walk_part': 3}
    """
    reserved = set(taken)
    named: dict[str, T] = {}
    for name, part in parts:
        while name in named or name in reserved:
            name += "_part"
        named[name] = part
    return named
