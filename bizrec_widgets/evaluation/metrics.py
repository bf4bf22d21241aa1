"""Ranking metrics. Accuracy metrics need only the ranks of the relevant items; the others need the top-k lists."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, build_incidence_matrix, gather_entries, normalize_rows
from bizrec_widgets._utils.numeric.kernels import kernel
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, MissingDataError, suggest_spelling
from bizrec_widgets.evaluation.batches import Batch
from bizrec_widgets.scoring.ranking.ordering import compute_ranks, rank_items
from bizrec_widgets.scoring.scores import Scores

MAX_CUT_OFF = 1000
_NO_CUT_OFF = 2**31 - 1
_DEFAULT_CUT_OFF = 10
_DIVERSITY_BATCH_SIZE = 256
_VECTOR_WIDTH = 32  # A loop whose length is a multiple of this is vectorised with no scalar remainder.


class _Hits(NamedTuple):
    """The relevant items ranked within a cut-off. Each array is [hits]."""

    query: Array
    column: Array
    rank: Array


class RankedBatch:
    """A batch with its scores. Each metric method returns [queries]: the value at cut-off `k`."""

    def __init__(self, batch: Batch, scores: Scores) -> None:
        self._batch = batch
        self._queries = batch.queries
        self._scores = scores
        self._top_columns_by_k: dict[int, Array] = {}

    @cached_property
    def _ranks(self) -> Array:
        """The rank of each relevant candidate, or 0 if it is unlisted."""
        return compute_ranks(self._queries, self._scores, self._batch.relevant_items)

    def _find_hits(self, k: int) -> _Hits:
        is_hit = (self._ranks > 0) & (self._ranks <= k)
        relevant_items = self._batch.relevant_items
        return _Hits(relevant_items.row_indices[is_hit], relevant_items.columns[is_hit], self._ranks[is_hit])

    def _count_hits(self, k: int) -> Array:
        return np.bincount(self._find_hits(k).query, minlength=len(self._queries))

    def _get_top_columns(self, k: int) -> Array:
        """Return [queries, at most k]: the top-ranked partition columns, padded with -1."""
        if k not in self._top_columns_by_k:
            self._top_columns_by_k[k] = rank_items(self._queries, self._scores, k)
        return self._top_columns_by_k[k]

    def compute_average_precision(self, k: int) -> Array:
        """Return Σ (hits up to rank r) / r over the ranks r of the hits, divided by the number of relevant items."""
        return sum_precisions(self._batch.relevant_items.starts, self._ranks, k) / self._batch.relevant_counts

    def compute_ndcg(self, k: int) -> Array:
        """Return Σ 1 / log2(1 + r) over the ranks r of the hits, divided by the same sum for an ideal ranking."""
        hits = self._find_hits(k)
        gains = np.bincount(hits.query, 1 / np.log2(hits.rank + 1), len(self._queries))
        ideal_hit_counts = np.minimum(self._batch.relevant_counts, k)
        ideal_ranks = np.arange(1, ideal_hit_counts.max() + 1)
        return gains / np.cumsum(1 / np.log2(ideal_ranks + 1))[ideal_hit_counts - 1]

    def compute_precision(self, k: int) -> Array:
        """Return hits / k."""
        return self._count_hits(k) / k

    def compute_recall(self, k: int) -> Array:
        """Return hits / relevant items."""
        return self._count_hits(k) / self._batch.relevant_counts

    def compute_hit_indicator(self, k: int) -> Array:
        """Return 1 if the top k contain a relevant item, else 0."""
        return (self._count_hits(k) > 0).astype(float)

    def compute_reciprocal_rank(self, k: int) -> Array:
        """Return 1 / the rank of the first hit, or 0 without one."""
        hits = self._find_hits(k)
        best = np.zeros(len(self._queries))
        np.maximum.at(best, hits.query, 1 / hits.rank)
        return best

    def compute_revenue(self, k: int) -> Array:
        """Return the customer's held-out spend on the hits."""
        assert self._batch.spend is not None
        hits = self._find_hits(k)
        items = self._queries.partition.items[hits.column]
        spent = gather_entries(self._batch.spend, self._queries.profile[hits.query], items)
        return np.bincount(hits.query, spent, len(self._queries)).astype(float)

    def list_top_items(self, k: int) -> Array:
        """Return [queries, k]: item indices, padded with -1. Coverage is computed from these over all batches."""
        top_columns = self._get_top_columns(k)
        items = np.full((len(top_columns), k), -1, dtype=np.int32)
        rows, ranks = np.nonzero(top_columns >= 0)
        items[rows, ranks] = self._queries.partition.items[top_columns[rows, ranks]]
        return items

    def _compute_holder_shares(self, k: int) -> Array:
        """Return [queries, at most k]: the share of the partition's training cases that hold each listed item."""
        queries = self._queries
        columns = self._get_top_columns(k).clip(min=0)
        absent_holders = gather_entries(queries.absent_item_counts, queries.profile[:, None], columns)
        holders = queries.partition.popularity[columns] - absent_holders
        return holders.clip(min=1) / queries.training_in_partition.clip(min=1)[queries.profile, None]

    def compute_popularity(self, k: int) -> Array:
        """Return the mean, over the listed items, of the share of training cases that hold the item."""
        return _compute_masked_row_means(self._compute_holder_shares(k), self._get_top_columns(k) >= 0)

    def compute_novelty(self, k: int) -> Array:
        """Return the mean self-information of the listed items, −log2(holder share), in bits."""
        return _compute_masked_row_means(-np.log2(self._compute_holder_shares(k)), self._get_top_columns(k) >= 0)

    def compute_diversity(self, k: int) -> Array:
        """Return the mean cosine distance between the case vectors of all pairs of listed items.

        For unit vectors u, the cosines of all ordered pairs sum to |Σ u|² − Σ |u|², so no item × item table is needed.
        """
        top_columns = self._get_top_columns(k)
        unit_vectors = normalize_rows(self._queries.partition.matrix.T.tocsr())
        rows, ranks = np.nonzero(top_columns >= 0)
        lists = build_incidence_matrix(rows, top_columns[rows, ranks], (len(top_columns), unit_vectors.shape[0]))
        squared_sums = [
            (lists[start : start + _DIVERSITY_BATCH_SIZE] @ unit_vectors).power(2).sum(axis=1)
            for start in range(0, len(top_columns), _DIVERSITY_BATCH_SIZE)
        ]
        cosine_sums = np.concatenate(squared_sums) - lists @ unit_vectors.power(2).sum(axis=1)
        lengths = np.diff(lists.indptr)
        return 1 - cosine_sums / np.where(lengths > 1, lengths * (lengths - 1), np.nan)

    def compute_category_fit(self, k: int) -> Array:
        """Return the share of listed items in a category of the shown items, or NaN if those have no category."""
        queries = self._queries
        top_columns = self._get_top_columns(k)
        categories = queries.case_base.categories[0]
        categorised = np.flatnonzero(categories >= 0)
        # The extra last column is empty, so that category -1 (none) never matches.
        membership = build_incidence_matrix(
            categorised, categories[categorised], (len(categories), categories.max() + 2)
        )
        in_query = (queries.shown @ membership).toarray() > 0
        fits = np.take_along_axis(in_query, categories[queries.partition.items[top_columns]], axis=1)
        return _compute_masked_row_means(fits, (top_columns >= 0) & in_query.any(axis=1, keepdims=True))


class MetricKind(NamedTuple):
    """A metric without a cut-off: its display title, its per-trial column name and its function."""

    title: str
    column: str
    compute: Callable[[RankedBatch, int], Array]
    default_cut_off: int = _DEFAULT_CUT_OFF


METRIC_KINDS = {
    "map": MetricKind("MAP", "ap", RankedBatch.compute_average_precision, _NO_CUT_OFF),
    "ndcg": MetricKind("NDCG", "ndcg", RankedBatch.compute_ndcg),
    "precision": MetricKind("Precision", "precision", RankedBatch.compute_precision),
    "recall": MetricKind("Recall", "recall", RankedBatch.compute_recall),
    "hit": MetricKind("Hit", "hit", RankedBatch.compute_hit_indicator),
    "mrr": MetricKind("MRR", "rr", RankedBatch.compute_reciprocal_rank, _NO_CUT_OFF),
    "revenue": MetricKind("Revenue", "revenue", RankedBatch.compute_revenue),
    "coverage": MetricKind("Coverage", "coverage", RankedBatch.list_top_items),
    "novelty": MetricKind("Novelty", "novelty", RankedBatch.compute_novelty),
    "popularity": MetricKind("Popularity", "popularity", RankedBatch.compute_popularity),
    "diversity": MetricKind("Diversity", "diversity", RankedBatch.compute_diversity),
    "category_fit": MetricKind("Category fit", "category_fit", RankedBatch.compute_category_fit),
}


class Metric(NamedTuple):
    """A metric kind with a cut-off."""

    kind: str
    cut_off: int

    @classmethod
    def from_name(cls, name: object) -> Metric:
        """Parse `name`. The default cut-off is the whole ranking for MAP and MRR, and 10 otherwise.

        >>> str(Metric.from_name("NDCG")), str(Metric.from_name("map")), str(Metric.from_name("hit@3"))
        ('ndcg@10', 'map', 'hit@3')
        """
        kind, separator, cut_off = str(name).casefold().partition("@")
        if kind not in METRIC_KINDS:
            raise InputError(f"there is no metric {kind!r}. {suggest_spelling(kind, METRIC_KINDS)}")
        if not separator:
            return cls(kind, METRIC_KINDS[kind].default_cut_off)
        if not (re.fullmatch("[0-9]{1,4}", cut_off) and 0 < int(cut_off) <= MAX_CUT_OFF):
            raise InputError(f"the cut-off in {name!r} must be from 1 to {MAX_CUT_OFF}, as in '{kind}@10'.")
        return cls(kind, int(cut_off))

    def __str__(self) -> str:
        return self.kind + self._suffix

    @property
    def _suffix(self) -> str:
        return "" if self.is_untruncated else f"@{self.cut_off}"

    @property
    def is_untruncated(self) -> bool:
        return self.cut_off == _NO_CUT_OFF

    @property
    def title(self) -> str:
        """The display name."""
        return METRIC_KINDS[self.kind].title + self._suffix

    @property
    def column(self) -> str:
        """The per-trial column name, such as `ap` for `map`."""
        return METRIC_KINDS[self.kind].column + self._suffix

    @property
    def is_per_case(self) -> bool:
        """Whether each case has a value. Coverage is defined only over all lists."""
        return self.kind != "coverage"

    def is_computable(self, cases: CaseBase) -> bool:
        """Return whether `cases` has the data that the metric needs."""
        return self.kind != "revenue" or (cases.line_values is not None and not cases.has_unconverted_amounts)

    def check(self, cases: CaseBase) -> None:
        """Raise `MissingDataError` unless `cases` has the data that the metric needs."""
        if not self.is_computable(cases):
            raise MissingDataError(
                f"{self} needs money in one currency. Add a column 'value' or 'price' to the selections."
            )

    def compute_values(self, ranked: RankedBatch) -> Array:
        """Return [queries]: the metric's values on `ranked`."""
        return METRIC_KINDS[self.kind].compute(ranked, self.cut_off)


def parse_metrics(names: Iterable[str] | str) -> tuple[Metric, ...]:
    """Return the distinct metrics for one name or several."""
    if isinstance(names, str):
        names = [names]
    metrics = tuple(dict.fromkeys(map(Metric.from_name, names))) if isinstance(names, Iterable) else ()
    if not metrics:
        raise InputError(f"`metrics` must be a list such as ['map', 'ndcg@10'], got {names!r}.")
    return metrics


def _compute_masked_row_means(values: Array, mask: Array) -> Array:
    """Return the mean of each row's `values` where `mask` is true, or NaN if there are none."""
    counts = mask.sum(axis=1)
    return np.where(mask, values, 0).sum(axis=1) / np.where(counts > 0, counts, np.nan)


def sum_precisions(starts: Array, ranks: Array, cut_off: int) -> Array:
    """Return [queries]: the sum of the precisions at query q's ranks, `ranks[starts[q]:starts[q + 1]]`, up to
    `cut_off`.

    Rank 0 marks an unlisted item.
    """
    sums = np.empty(len(starts) - 1)
    _fill_precision_sums(starts, ranks, cut_off, np.empty(len(ranks) + _VECTOR_WIDTH, np.int32), sums)
    return sums


@kernel
def _fill_precision_sums(starts: Array, ranks: Array, cut_off: int, hit_ranks: Array, sums: Array) -> None:
    """Fill `sums`. `hit_ranks` is a scratch buffer. For so few ranks, vectorised counting is faster than sorting."""
    for query in range(len(sums)):
        count = 0
        for rank in ranks[starts[query] : starts[query + 1]]:
            hit_ranks[np.uint64(count)] = rank
            count += (rank > 0) & (rank <= cut_off)
        padding = hit_ranks[count:]
        for slot in range(_VECTOR_WIDTH):
            padding[slot] = _NO_CUT_OFF
        padded_count = (count + _VECTOR_WIDTH - 1) // _VECTOR_WIDTH * _VECTOR_WIDTH
        total = 0.0
        for rank in hit_ranks[:count]:
            hits = np.int32(0)
            for slot in range(padded_count):
                hits = np.int32(hits + (hit_ranks[slot] <= rank))
            # Near-ties are not transitive, so two items may share a rank. Cap the precision at 1.
            total += hits / max(rank, hits)
        sums[query] = total
