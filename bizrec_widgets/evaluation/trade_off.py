"""The similarity and diversity of each selector's lists, with every case in turn as the query."""

import logging
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets._utils.parallel import get_thread_count, map_in_threads
from bizrec_widgets.attributes.measures import Measures
from bizrec_widgets.cases.casebase import CaseBase, require_case_base
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.diversity.candidates import Candidates, build_case_candidates
from bizrec_widgets.diversity.selectors import PMedian, Selector, require_selector
from bizrec_widgets.errors import InputError, MissingDataError, validate_integer
from bizrec_widgets.evaluation.batches import Batch, build_batches
from bizrec_widgets.evaluation.protocols.splits import Split, sample_case_indices
from bizrec_widgets.recommenders.case_based import CaseBased
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.query_parsing import build_query
from bizrec_widgets.scoring.similarity.table import build_similar_case_table

log = logging.getLogger("bizrec_widgets")
_CACHE_MEGABYTES = 900  # Fits the pairwise similarities of the largest allowed case base.


class _ListMetrics(NamedTuple):
    """Metrics of one selector's lists, each [queries]. NaN if a list is too short for the metric."""

    similarity: Array
    diversity: Array
    length: Array


class TradeOff:
    """Evaluate selectors on one case base. Similarities are cached, so a further `run` only repeats the selection.

    Cases are compared by their attributes alone.

    Parameters
    ----------
    cases : CaseBase
        Each case in turn is the query, with its group left out.
    weights : mapping of str to float, optional
        The attributes' weights; by default the schema's.
    sample : int, optional
        Take only this many cases as queries.
    measures : mapping, optional
        Similarity tables and curves by attribute, as in `CaseBased`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> study = bz.TradeOff(bz.sample())
    >>> [int(study.run({"top": bz.TopCases()}, size)["queries"][0]) for size in (3, 5)]
    [82, 82]
    """

    def __init__(
        self,
        cases: CaseBase,
        weights: Mapping[str, float] | None = None,
        sample: int | None = None,
        measures: Measures | None = None,
    ) -> None:
        self.cases = cases
        self.weights = resolve_attribute_weights(cases, weights)
        self.measures = None if measures is None else Measures(measures)
        sample = None if sample is None else validate_integer("sample", sample, minimum=1)
        test_cases = sample_case_indices(cases, np.arange(len(cases)), sample, seed=0)
        no_items = Sparse((len(test_cases), len(cases.items)))
        split = Split(cases, test_cases, np.array([0]), shown=no_items, relevant_items=no_items, is_held_out=True)
        self._cache = Cache(_CACHE_MEGABYTES)
        self._batches = build_batches([split], level_count=1, cache=self._cache)

    def run(self, selectors: Mapping[str, Selector], size: int = 5) -> pd.DataFrame:
        """Choose a list for every query with each selector, and measure the lists.

        Parameters
        ----------
        selectors : mapping of str to Selector
            The keys are the names used in the table.
        size : int
            The length of a list.

        Returns
        -------
        DataFrame
            As from `trade_off`. Notes are kept in `attrs["notes"]`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.TradeOff(bz.sample()).run({"greedy": bz.Greedy()})["selector"].tolist()
        ['greedy']
        """
        if not isinstance(selectors, Mapping) or not selectors:
            raise InputError(f"`selectors` must be a mapping such as {{'top': bz.TopCases()}}, got {selectors!r}.")
        for name, selector in selectors.items():
            require_selector(selector, repr(name)).check(validate_integer("size", size, minimum=1))
        self._cache.start_round()
        measure = partial(self._evaluate_batch, list(selectors.values()), size)
        by_batch = map_in_threads("Selecting", measure, self._batches, get_thread_count())
        by_selector = [_ListMetrics(*np.hstack(parts)) for parts in zip(*by_batch, strict=True)]
        similarity = pd.DataFrame([lists.similarity for lists in by_selector]).T
        diversity = pd.DataFrame([lists.diversity for lists in by_selector]).T
        table = pd.DataFrame(
            {
                "selector": list(selectors),
                "similarity": similarity.mean(),
                "diversity": diversity.mean(),
                "gap": (1 - diversity / similarity.where(similarity > 0)).mean(),
                "similarity_sd": similarity.std(),
                "diversity_sd": diversity.std(),
                "queries": similarity.count(),
            }
        )
        table.attrs["notes"] = []
        short_list_count = np.count_nonzero(by_selector[0].length < size)
        if short_list_count:
            note = f"For {short_list_count:,} queries there are fewer than {size} other cases, so the list is capped."
            table.attrs["notes"].append(note)
        return table

    def _evaluate_batch(self, selectors: list[Selector], size: int, batch: Batch) -> list[_ListMetrics]:
        """Return the metrics of each selector's lists for `batch`."""
        candidates = build_case_candidates(batch.queries, self.weights, self.measures).columns
        return [_compute_list_metrics(candidates, selector.select(candidates, size)) for selector in selectors]


def _compute_list_metrics(candidates: Candidates, selected: Array) -> _ListMetrics:
    """Return the metrics of the lists `selected` [queries, size], which are padded at the end with -1."""
    is_listed = selected >= 0
    lengths = is_listed.sum(axis=1)
    similarity_sums = candidates.gather_similarities(selected).sum(axis=1, where=is_listed)
    distance_sums = np.zeros(len(selected))
    for rank in range(1, selected.shape[1]):
        distances = 1 - candidates.pairwise_similarities[selected[:, :rank], selected[:, [rank]]]
        distance_sums += np.where(is_listed[:, rank], distances.sum(axis=1), 0)
    pair_counts = lengths * (lengths - 1) / 2
    return _ListMetrics(
        similarity=similarity_sums / np.where(lengths > 0, lengths, np.nan),
        diversity=distance_sums / np.where(pair_counts > 0, pair_counts, np.nan),
        length=lengths,
    )


def trade_off(
    cases: CaseBase,
    selectors: Mapping[str, Selector],
    size: int = 5,
    weights: Mapping[str, float] | None = None,
    sample: int | None = None,
) -> pd.DataFrame:
    """Measure the similarity and diversity of each selector's lists, with every case in turn as the query.

    Parameters
    ----------
    cases : CaseBase
        The cases. They need no items.
    selectors : mapping of str to Selector
        The keys are the names used in the table.
    size : int
        The length of a list.
    weights : mapping of str to float, optional
        The attributes' weights; by default the schema's.
    sample : int, optional
        Take only this many cases as queries.

    Returns
    -------
    DataFrame
        A row for each selector, with means and standard deviations over the queries. `similarity` is the mean over
        a list, and `diversity` the mean dissimilarity of its pairs. `gap` is the mean of 1 − diversity / similarity
        over the queries for which that is defined. Irrelevant lists minimise it, so read it beside both.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> table = bz.trade_off(bz.sample(), {"top": bz.TopCases(), "greedy": bz.Greedy()})
    >>> table.set_index("selector")["diversity"].idxmax()
    'greedy'
    """
    table = TradeOff(cases, weights, sample).run(selectors, size)
    for note in table.attrs["notes"]:
        log.warning(note)
    return table


def coverage_grid(
    cases: CaseBase, sizes: Iterable[int] = (5, 10, 15, 20), coverages: Iterable[int] = (3, 4, 5, 7, 10, 15, 20)
) -> pd.DataFrame:
    """Compute the p-median paper's table: every list size with every coverage up to that size.

    Parameters
    ----------
    cases : CaseBase
        The cases. They need no items.
    sizes, coverages : list of int
        The lengths of the lists, and the coverages of `PMedian`.

    Returns
    -------
    DataFrame
        `size` and `coverage`, then the columns of `trade_off`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> bz.coverage_grid(bz.sample(), sizes=[3], coverages=[1, 2, 5])["coverage"].tolist()
    [1, 2]
    """
    study = TradeOff(cases)
    selectors = [PMedian(coverage) for coverage in coverages]
    tables = []
    for size in sizes:
        validate_integer("size", size, minimum=1)
        valid_selectors = {str(selector.coverage): selector for selector in selectors if selector.coverage <= size}
        if valid_selectors:
            table = study.run(valid_selectors, size).rename(columns={"selector": "coverage"}).astype({"coverage": int})
            table.insert(0, "size", size)
            tables.append(table)
    if not tables:
        raise InputError(
            f"at least one of `coverages` must not exceed one of `sizes`, got {coverages!r} and {sizes!r}."
        )
    return pd.concat(tables, ignore_index=True)


def select_cases(
    cases: CaseBase,
    query: Mapping[str, object],
    selector: Selector,
    size: int = 5,
    weights: Mapping[str, float] | None = None,
    without: Iterable[object] = (),
) -> pd.DataFrame:
    """Choose a list of cases for one query, by their attributes.

    Parameters
    ----------
    cases : CaseBase
        The cases to choose from.
    query : mapping
        Values of the cases' columns. It may name no items.
    selector : Selector
        How to choose, such as `Frontier()`.
    size : int
        The length of the list.
    weights : mapping of str to float, optional
        The attributes' weights; by default the schema's.
    without : list of str
        The ids of cases to treat as absent.

    Returns
    -------
    DataFrame
        `case_id`, `case` and `similarity`, then the similarity in each attribute. Notes are in `attrs["notes"]`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> bz.select_cases(bz.sample(), {"industry": "Energy"}, bz.Frontier(), size=3).columns[:3].tolist()
    ['case_id', 'case', 'similarity']
    """
    weights = resolve_attribute_weights(cases, weights)
    queries, notes = build_query(cases, Cache(), query, (), without=without)
    if queries.verbosity.any():
        raise InputError(
            "select_cases compares cases by their attributes alone. Leave 'items' out of the query, "
            "or use bz.CaseBased(selector=...).fit(cases).similar_cases(query, items)."
        )
    return build_selection_table(queries, require_selector(selector, "selector"), size, weights, notes)


def build_selection_table(
    queries: Queries,
    selector: Selector,
    size: int,
    weights: Mapping[str, float],
    notes: list[str],
    measures: Measures | None = None,
) -> pd.DataFrame:
    """Return the table of `select_cases` for a single parsed query."""
    candidates = build_case_candidates(queries, weights, measures)
    chosen = candidates.to_sparse_rows(selector.select(candidates.columns, validate_integer("size", size, minimum=1)))
    table = build_similar_case_table(queries, chosen, [name for name, weight in weights.items() if weight], measures)
    table.attrs["notes"] = list(notes)
    if len(table) < size:
        table.attrs["notes"].append(f"There are only {len(table)} cases to choose from.")
    return table


def resolve_attribute_weights(cases: CaseBase, weights: Mapping[str, float] | None) -> dict[str, float]:
    """Return a weight for every attribute, and 0 for the items. Raises `MissingDataError` if all are 0."""
    complete = CaseBased(weights).resolve_weights(require_case_base(cases)) | {ITEMS: 0.0}
    if not any(complete.values()):
        raise MissingDataError("cases are compared by their attributes here, and none has any weight.")
    return complete
