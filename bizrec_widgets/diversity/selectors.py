"""Selectors: strategies that select a short list of cases for a query."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.attributes.measures import Measures
from bizrec_widgets.diversity.candidates import UNAVAILABLE, Candidates, build_case_candidates
from bizrec_widgets.diversity.median import check_coverage, run_swap_search, solve_exactly
from bizrec_widgets.diversity.search import select_by_swap_search, select_greedily
from bizrec_widgets.errors import InputError, validate_integer
from bizrec_widgets.scoring.neighbours.nearest import Neighbours, find_nearest_neighbours
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.settings import Choice, HasSettings, Setting
from bizrec_widgets.scoring.similarity.weighted import compute_weighted_similarity

COVERAGE = Setting(
    "Coverage (mc)", "How many of the listed cases should match each attribute of the query.", (1, 20, 1), (1, 1000)
)
BALANCE = Setting(
    "Balance", "0 asks only for similarity to the query, 1 only for diversity within the list.", (0, 1, 0.01), (0, 1)
)
_COST = Choice(
    "Cost", "What a mismatch costs.", {"weighted": "weight × dissimilarity", "frequency": "by how rare the values are"}
)
_EXACT = Choice.switch("Exact", "Solve an integer program for each query.")
_MIN_WEIGHT = 1e-5  # Breaks ties by diversity at a balance of 0, and by similarity at a balance of 1.


@dataclass(frozen=True)
class Selector(HasSettings, ABC):
    """The base class of selectors. `pool` restricts the selection to that many nearest cases."""

    pool: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pool is not None:
            validate_integer("pool", self.pool, minimum=1)

    def check(self, size: int) -> None:
        """Raise `InputError` if the settings do not allow a list of `size` cases."""
        if self.pool is not None and self.pool < size:
            raise InputError(f"a pool of {self.pool} cases cannot fill a list of {size}. Enlarge the pool.")

    def select(self, candidates: Candidates, size: int) -> Array:
        """Return [queries, at most size]: the selected columns, nearest first, padded with -1."""
        self.check(size)
        size = min(size, candidates.query_similarities.shape[1])
        if size == 0:
            return np.empty((len(candidates.query_similarities), 0), int)
        if self.pool is not None:
            candidates = candidates.keep_columns(candidates.find_nearest(self.pool))
        selected = self._select_columns(candidates, size)
        return np.take_along_axis(selected, np.lexsort((selected, -candidates.gather_similarities(selected))), axis=1)

    def select_similar_cases(
        self, queries: Queries, weights: Mapping[str, float], count: int, measures: Measures | None = None
    ) -> SparseRows:
        """Return [queries, partition cases]: the similarities of the selected cases, nearest first.

        Cases with similarity 0 are never selected.
        """
        case_candidates = build_case_candidates(queries, weights, measures)
        query_similarities = case_candidates.columns.query_similarities
        similar_candidates = case_candidates.columns._replace(
            query_similarities=np.where(query_similarities > 0, query_similarities, UNAVAILABLE)
        )
        return case_candidates.to_sparse_rows(self.select(similar_candidates, count))

    def select_neighbours(
        self, queries: Queries, weights: Mapping[str, float], count: int, measures: Measures | None = None
    ) -> Neighbours:
        """Return the cases that vote for each query in `CaseBased`."""
        return Neighbours.from_similarities(self.select_similar_cases(queries, weights, count, measures))

    @abstractmethod
    def _select_columns(self, candidates: Candidates, size: int) -> Array:
        """Return [queries, size]: the selected columns in any order, padded with -1."""


@dataclass(frozen=True)
class TopCases(Selector):
    """Choose the most similar cases.

    Parameters
    ----------
    pool : int, optional
        Choose among only this many of the nearest cases.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> len(bz.select_cases(bz.sample(), {"industry": "Energy"}, bz.TopCases(), size=3))
    3
    """

    def select_neighbours(
        self, queries: Queries, weights: Mapping[str, float], count: int, measures: Measures | None = None
    ) -> Neighbours:
        """Return the same neighbours as `CaseBased` without a selector, including fractional votes for ties."""
        return find_nearest_neighbours(
            compute_weighted_similarity(queries, weights, measures), queries.excluded_case_rows, count
        )

    def _select_columns(self, candidates: Candidates, size: int) -> Array:
        return candidates.find_nearest(size)


@dataclass(frozen=True)
class RandomCases(Selector):
    """Draw at random from the nearest cases.

    Parameters
    ----------
    seed : int
        Seeds the draw.
    pool : int, optional
        How many of the nearest cases it draws from; by default twice the list's size.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> len(bz.select_cases(bz.sample(), {"industry": "Energy"}, bz.RandomCases(seed=1), size=3))
    3
    """

    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_integer("seed", self.seed)

    def _select_columns(self, candidates: Candidates, size: int) -> Array:
        nearest = candidates.find_nearest(self.pool or 2 * size)
        # Each query's draw is seeded by its similarities, which depend on neither case ids nor batching.
        similarity_sums = candidates.gather_similarities(nearest).sum(axis=1, where=nearest >= 0)
        query_hashes = pd.util.hash_array(similarity_sums) ^ np.uint64(self.seed % 2**32 << 32)
        draw_keys = query_hashes[:, None] + np.arange(nearest.shape[1], dtype=np.uint64)
        draws = pd.util.hash_array(draw_keys.ravel()).reshape(nearest.shape)
        return np.take_along_axis(nearest, np.lexsort((draws, nearest < 0))[:, :size], axis=1)


@dataclass(frozen=True)
class Greedy(Selector):
    """Repeatedly add the case with the highest similarity × mean dissimilarity to those selected (Smyth and McClave).

    Parameters
    ----------
    pool : int, optional
        Choose among only this many of the nearest cases.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> len(bz.select_cases(bz.sample(), {"industry": "Energy"}, bz.Greedy(), size=3))
    3
    """

    def _select_columns(self, candidates: Candidates, size: int) -> Array:
        return select_greedily(candidates, size)


@dataclass(frozen=True)
class BoundedGreedy(Selector):
    """Choose as `Greedy` does, among the nearest cases only.

    Parameters
    ----------
    pool : int, optional
        How many of the nearest cases it chooses among; by default twice the list's size.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> len(bz.select_cases(bz.sample(), {"industry": "Energy"}, bz.BoundedGreedy(pool=8), size=3))
    3
    """

    def _select_columns(self, candidates: Candidates, size: int) -> Array:
        if self.pool is None:
            candidates = candidates.keep_columns(candidates.find_nearest(2 * size))
        return select_greedily(candidates, size)


@dataclass(frozen=True)
class Frontier(Selector):
    """Maximise (1 − balance) · similarity + balance · diversity, by swap search.

    Parameters
    ----------
    balance : float
        0 maximises only similarity to the query, 1 only diversity within the list.
    pool : int, optional
        Choose among only this many of the nearest cases.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> table = bz.trade_off(bz.sample(), {"near": bz.Frontier(0), "varied": bz.Frontier(0.6)})
    >>> table["diversity"].is_monotonic_increasing
    True
    """

    balance: float = BALANCE.field(0.3)

    def _select_columns(self, candidates: Candidates, size: int) -> Array:
        balance = min(max(self.balance, _MIN_WEIGHT), 1 - _MIN_WEIGHT)
        # Similarity is a mean over `size` cases, and diversity one over size · (size − 1) / 2 pairs.
        return select_by_swap_search(candidates, size, 1 - balance, 2 * balance / max(size - 1, 1))


@dataclass(frozen=True)
class PMedian(Selector):
    """Choose the list in which every attribute of the query is matched well by some of the cases.

    It minimises the sum, over attributes, of the `coverage` smallest costs among the selected cases.

    Parameters
    ----------
    coverage : int
        How many of the listed cases should match each attribute.
    exact : bool
        Solve an integer program for each query, instead of running the swap search.
    cost : {"weighted", "frequency"}
        A mismatch costs weight × dissimilarity, or as in the paper more for rare values. The latter compares numbers
        and dates by equal-width bins: the attribute's `bins`, by default 3.
    pool : int, optional
        Choose among only this many of the nearest cases.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> len(bz.select_cases(bz.sample(), {"industry": "Energy"}, bz.PMedian(coverage=2), size=4))
    4
    """

    coverage: int = COVERAGE.field(3)
    exact: bool = _EXACT.field(False)
    cost: str = _COST.field("weighted")

    def check(self, size: int) -> None:
        """Raise `InputError` if `pool` is below `size` or `coverage` is above it."""
        super().check(size)
        check_coverage(self.coverage, size)

    def _select_columns(self, candidates: Candidates, size: int) -> Array:
        if candidates.compute_costs is None:
            raise InputError("the p-median compares attributes, so it chooses cases and not items. Use bz.Frontier().")
        costs = candidates.compute_costs(self.cost)
        is_allowed = candidates.query_similarities > UNAVAILABLE
        coverage = min(self.coverage, size)
        selected = run_swap_search(costs, is_allowed, size, coverage)
        if not self.exact:
            return selected
        nontrivial_queries = np.flatnonzero(is_allowed.sum(axis=1) > size)
        with track_progress("Solving", len(nontrivial_queries)) as step:
            for query in nontrivial_queries:
                columns = np.flatnonzero(is_allowed[query])
                selected[query] = columns[solve_exactly(costs[query][:, columns], size, coverage)]
                step()
        return selected


def require_selector(value: object, parameter_name: str) -> Selector:
    """Return `value` if it is a `Selector`. Otherwise raise an `InputError` that names `parameter_name`."""
    if not isinstance(value, Selector):
        raise InputError(f"{parameter_name} must be a selector such as bz.Frontier(), not {value!r}.")
    return value
