"""Find a one-sentence reason for each of a batch of recommended items.

A reason cites the first available evidence that the recommender uses: the customer's own purchases of the item, a
cohort of cases that share something with the query, the nearest neighbours, or all cases.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, gather_entries
from bizrec_widgets._utils.parsing.dates import format_dates
from bizrec_widgets.cases.customers import MIN_CUSTOMER_COUNT, identify_customers
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.explanation.reasons.ablation import has_lower_ablated_score
from bizrec_widgets.explanation.reasons.cohorts import NONE, CohortCounts, Cohorts, compute_log_likelihood_ratio
from bizrec_widgets.explanation.reasons.evidence import (
    CohortEvidence,
    Evidence,
    NeighbourEvidence,
    PopularityEvidence,
    PurchaseEvidence,
    SuppressedEvidence,
    Wording,
)
from bizrec_widgets.scoring.hooks import find_top_neighbours, get_used_evidence
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender

_NEIGHBOURHOOD_SIZES = (5, 20, 100)
_MAX_NEIGHBOUR_BASE_RATE = 0.5  # A more common item is explained by popularity, not by neighbours.
_VERIFIED_COHORT_COUNT = 2  # Value cohorts per pair, and as many item cohorts.


def generate_reasons(
    recommender: Recommender, queries: Queries, rows: Array, columns: Array, verify: bool = True
) -> list[str]:
    """Return a sentence for each pair of the query `rows[k]` and the partition's item `columns[k]`.

    Counts are over all cases of the queries' partition. With `verify`, a cohort is named only if the item scores less
    without what the cohort shares with the query. That costs the scoring of about one more query for each pair.
    """
    wording = Wording.from_partition(queries.partition)
    return [evidence.format_reason(wording) for evidence in find_evidence(recommender, queries, rows, columns, verify)]


def find_evidence(
    recommender: Recommender,
    queries: Queries,
    rows: Array,
    columns: Array,
    verify: bool = True,
    *,
    is_public: bool = False,
) -> list[Evidence]:
    """Return the evidence for each pair, with the parameters of `generate_reasons`.

    With `is_public`, the holders in each count belong to at least `MIN_CUSTOMER_COUNT` distinct customers.
    """
    rows = np.asarray(rows, dtype=np.int64)
    columns = np.asarray(columns, dtype=np.int64)
    evidence: dict[int, Evidence] = {}
    pairs = np.arange(len(rows))
    search = _EvidenceSearch(recommender, queries, verify, is_public)
    for finder in (
        search.find_purchase_evidence,
        search.find_cohort_evidence,
        search.find_neighbour_evidence,
        search.find_popularity_evidence,
    ):
        if len(pairs):
            explained = dict(finder(rows[pairs], columns[pairs]))
            evidence.update(zip(pairs[list(explained)].tolist(), explained.values(), strict=True))
            pairs = np.delete(pairs, list(explained))
    return [evidence[pair] for pair in range(len(rows))]


class _EvidenceSearch:
    """The sources of evidence. Each takes pairs as `rows` and `columns`, and yields (pair, evidence) for some."""

    def __init__(self, recommender: Recommender, queries: Queries, verify: bool, is_public: bool) -> None:
        self._recommender = recommender
        self._queries = queries
        self._verify = verify
        self._is_public = is_public
        self._cases = queries.case_base
        self._partition = queries.partition
        self._used_evidence = get_used_evidence(recommender, self._cases)
        self._base_rates = self._partition.popularity / max(len(self._partition.cases), 1)

    def _has_support(self, holder_rows: Array) -> bool:
        """Return whether the partition's cases `holder_rows` belong to enough customers for a public count."""
        customers = self._queries.fit_case_base(identify_customers)
        return len(np.unique(customers[self._partition.cases[holder_rows]])) >= MIN_CUSTOMER_COUNT

    def find_purchase_evidence(self, rows: Array, columns: Array) -> Iterator[tuple[int, Evidence]]:
        """Yield the dates on which a known customer bought the item."""
        cases = self._cases
        if cases.days is None or ITEMS not in self._used_evidence or self._queries.listing == "new":
            return
        customers = self._queries.own_case[self._queries.profile[rows]]
        requested = pd.DataFrame({"case": customers, "item": self._partition.items[columns], "pair": range(len(rows))})
        is_purchase = cases.purchases & ~np.isnan(cases.days) & np.isin(cases.selected[0], customers)
        case, item = cases.selected
        purchases = pd.DataFrame({"case": case[is_purchase], "item": item[is_purchase], "day": cases.days[is_purchase]})
        history = requested.merge(purchases).groupby("pair")["day"].agg(["nunique", "max"])
        for pair, day_count, date in zip(
            history.index, history["nunique"], format_dates(history["max"].to_numpy()), strict=True
        ):
            yield pair, PurchaseEvidence(day_count, date)

    def find_cohort_evidence(self, rows: Array, columns: Array) -> Iterator[tuple[int, Evidence]]:
        """Yield the strongest cohort, or with `verify` the strongest one whose ablation lowers the score."""
        cohorts = Cohorts(self._queries, rows, columns, self._used_evidence)
        first_choice, *others = cohorts.rank_candidates(_VERIFIED_COHORT_COUNT if self._verify else 1)
        is_unexplained = np.ones(len(rows), dtype=bool)
        # Most first candidates pass, so the others are scored only for the remaining pairs.
        for choices in ([first_choice], others):
            counts = CohortCounts(*map(np.concatenate, zip(*choices, strict=True)))
            pairs = np.tile(np.arange(len(rows)), len(choices))
            candidates = np.flatnonzero((counts.strength > 0) & is_unexplained[pairs])
            if self._is_public:
                holder_rows = map(
                    cohorts.find_holders,
                    pairs[candidates],
                    counts.value_set[candidates],
                    counts.item_set[candidates],
                    strict=True,
                )
                candidates = candidates[np.fromiter(map(self._has_support, holder_rows), bool)]
            items = cohorts.get_item_columns(counts.item_set)
            if self._verify and len(candidates):
                attributes = cohorts.get_attribute_indices(counts.value_set[candidates])
                query_item_pairs = rows[pairs[candidates]], columns[pairs[candidates]]
                candidates = candidates[
                    has_lower_ablated_score(
                        self._recommender, self._queries, *query_item_pairs, attributes, items[candidates]
                    )
                ]
            chosen = candidates[np.unique(pairs[candidates], return_index=True)[1]]
            is_unexplained[pairs[chosen]] = False
            shared_items = np.where(items == NONE, NONE, self._partition.items[items])
            fields = (
                pairs,
                counts.holder_count,
                counts.size,
                self._base_rates[columns[pairs]],
                counts.value_set,
                shared_items,
            )
            for pair, holder_count, size, rate, value, item in zip(
                *(field[chosen].tolist() for field in fields), strict=True
            ):
                attribute, description = (None, "") if value == NONE else cohorts.values[value]
                yield (
                    pair,
                    CohortEvidence(holder_count, size, rate, attribute, description, None if item == NONE else item),
                )

    def find_neighbour_evidence(self, rows: Array, columns: Array) -> Iterator[tuple[int, Evidence]]:
        """Yield the smallest neighbourhood in which the item is more common than among all cases."""
        base_rates = self._base_rates[columns]
        pairs = np.flatnonzero((base_rates > 0) & (base_rates < _MAX_NEIGHBOUR_BASE_RATE))
        if not len(pairs) or not self._used_evidence:
            return
        distinct_rows, row_of_pair = np.unique(rows[pairs], return_inverse=True)
        nearest = find_top_neighbours(self._recommender, self._queries.take(distinct_rows), _NEIGHBOURHOOD_SIZES[-1])
        if nearest is None:
            return
        for pair, row in zip(pairs.tolist(), row_of_pair.tolist(), strict=True):
            entries = slice(nearest.starts[row], nearest.starts[row + 1])
            neighbours = nearest.columns[entries].astype(np.int64)
            is_holder = gather_entries(self._partition.matrix, neighbours, columns[pair]) > 0
            cumulative_holder_counts = is_holder.cumsum()
            for size in _compute_neighbourhood_sizes(nearest.values[entries]):
                holder_count = cumulative_holder_counts[size - 1]
                if self._is_public and not self._has_support(neighbours[:size][is_holder[:size]]):
                    continue
                if compute_log_likelihood_ratio(holder_count, np.array(size), base_rates[pair]) > 0:
                    case_indices = tuple(self._partition.cases[neighbours[:size]].tolist())
                    yield pair, NeighbourEvidence(int(holder_count), case_indices, base_rates[pair])
                    break

    def find_popularity_evidence(self, rows: Array, columns: Array) -> Iterator[tuple[int, Evidence]]:
        """Yield the item's holder count among all cases."""
        for pair, holder_count in enumerate(self._partition.popularity[columns].tolist()):
            if self._is_public and holder_count and not self._has_support(self._find_holders(columns[pair])):
                yield pair, SuppressedEvidence()
            else:
                yield pair, PopularityEvidence(int(holder_count), len(self._partition.cases))

    def _find_holders(self, column: int) -> Array:
        """Return the partition's rows of the cases that hold the item in `column`."""
        return self._partition.matrix[:, [column]].nonzero()[0]


def _compute_neighbourhood_sizes(similarities: Array) -> list[int]:
    """Return `_NEIGHBOURHOOD_SIZES`, each extended to include the cases tied with its last one."""
    if not len(similarities):
        return []
    last_values = similarities[np.minimum(_NEIGHBOURHOOD_SIZES, len(similarities)) - 1]
    return [int(np.count_nonzero(similarities >= value)) for value in last_values]
