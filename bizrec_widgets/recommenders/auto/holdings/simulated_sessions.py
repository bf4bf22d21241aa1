"""Training queries from simulated sessions: a held-out case shows some items, then accepts or rejects proposals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.numeric.arrays import Array, Sparse, build_incidence_matrix, get_row_indices, with_values
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.recommenders.auto.holdings.evidence import compute_linear_estimates
from bizrec_widgets.recommenders.auto.ranking.evidence import Shortlist
from bizrec_widgets.recommenders.auto.training_queries import (
    build_training_queries,
    filter_candidates,
    group_by_partition,
    split_training_cases,
)
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries

MAX_SUBTRACTED_GROUP_SIZE = 40  # A larger group is removed from the case base, once for all its cases.
MAX_REMOVED_GROUP_COUNT = 4


class SessionScenario(NamedTuple):
    """The length of a simulated session."""

    shown_count: int  # The case's items that are shown first, drawn at random.
    proposal_count: int = 0  # The proposals that are then accepted or rejected.


SCENARIOS = (
    SessionScenario(shown_count=0),
    SessionScenario(shown_count=2),
    SessionScenario(shown_count=0, proposal_count=5),
    SessionScenario(shown_count=5),
    SessionScenario(shown_count=1),
    SessionScenario(shown_count=1, proposal_count=12),
    SessionScenario(shown_count=10),
    SessionScenario(shown_count=25),
    SessionScenario(shown_count=2, proposal_count=25),
)


class QueryBudget(NamedTuple):
    """The limits on the number of queries in a training stage."""

    max_query_count: int
    min_query_count: int
    max_cell_count: int  # The total size of the dense tables, which applies within those bounds.
    cells_per_item: int
    cells_per_case: int = 1

    def compute_query_count(self, partition: Partition) -> int:
        """Return the allowed number of queries if all of them belong to `partition`."""
        width = max(self.cells_per_item * len(partition.items), self.cells_per_case * len(partition.cases))
        return min(max(self.max_cell_count // width, self.min_query_count), self.max_query_count)


@dataclass(frozen=True, eq=False)
class SimulatedSessions:
    """A batch of held-out cases of one partition, each with the same number of scenarios."""

    cases: CaseBase
    case_indices: Array  # [profiles]: the held-out cases
    partition: Partition  # of `cases`, or of the cases outside a large group
    cache: Cache
    scenarios: Array  # [profiles × levels, the fields of `SessionScenario`]
    seed: tuple[int, ...]

    def simulate(self) -> tuple[Queries, Sparse]:
        """Return the queries and their relevant items, [queries, partition items]."""
        shown_counts, proposal_counts = self.scenarios.T
        held_items = self.cases.matrix[self.case_indices.repeat(len(self.scenarios) // len(self.case_indices))]
        initially_shown = _sample_items(held_items, shown_counts, np.random.default_rng(self.seed))
        queries = build_training_queries(self.cases, self.case_indices, self.partition, initially_shown, self.cache)
        if self.partition.case_base is self.cases:
            queries = replace(queries, absent=self.cases.members[self.cases.groups[self.case_indices]])
        proposed = _propose_items(queries, proposal_counts)
        accepted = proposed.multiply(held_items)
        shown = initially_shown + accepted
        queries = replace(queries, shown=shown, verbosity=np.diff(shown.indptr), rejected=proposed - accepted)
        return queries, filter_candidates(queries, held_items)


def _sample_items(held_items: Sparse, counts: Array, rng: np.random.Generator) -> Sparse:
    """Draw `counts` items from each row of `held_items`, always leaving at least one hidden."""
    row = get_row_indices(held_items)
    draw_ranks = np.empty(held_items.nnz, np.int64)
    draw_ranks[np.lexsort((rng.random(held_items.nnz), row))] = np.arange(held_items.nnz) - held_items.indptr[row]
    return with_values(held_items, draw_ranks < np.minimum(counts, np.diff(held_items.indptr) - 1)[row])


def _propose_items(queries: Queries, counts: Array) -> Sparse:
    """Return [queries, all items]: the top `counts` candidates by `Linear`, but at most half of the candidates."""
    counts = np.minimum(counts, queries.candidates // 2)
    rows = np.flatnonzero(counts)
    if not len(rows):
        return Sparse(queries.shown.shape)
    active_queries = queries.take(rows)
    shortlist = Shortlist.from_estimate(
        active_queries,
        compute_linear_estimates(active_queries).probabilities,
        active_queries.excluded_items,
        counts.max(),
    )
    row, rank = np.nonzero(np.arange(counts.max()) < counts[rows, None])
    return build_incidence_matrix(rows[row], queries.partition.items[shortlist.columns[row, rank]], queries.shown.shape)


class HeldOutCases(NamedTuple):
    """Cases to build queries from, with their training partition and the cache of its case base."""

    case_indices: Array
    partition: Partition
    cache: Cache


def select_held_out_cases(cases: CaseBase, ranks: Array, cache: Cache) -> list[HeldOutCases]:
    """Return the cases that can serve as training queries, in the order of `ranks`, [cases]."""
    case_indices = ranks.argsort()
    case_indices = case_indices[cases.sizes[case_indices] > 0]
    is_large = np.bincount(cases.groups)[cases.groups[case_indices]] > MAX_SUBTRACTED_GROUP_SIZE
    held_out = list(_split_by_partition(cases, case_indices[~is_large], cases, cache))
    if is_large.mean() > 0.5:  # Otherwise the small groups give enough training data.
        for group in list(dict.fromkeys(cases.groups[case_indices[is_large]]))[:MAX_REMOVED_GROUP_COUNT]:
            other_cases = cases.without(cases.case_ids[cases.groups == group])
            held_out += _split_by_partition(
                cases, case_indices[cases.groups[case_indices] == group], other_cases, cache.create_child()
            )
    return held_out


def _split_by_partition(
    cases: CaseBase, case_indices: Array, training_cases: CaseBase, cache: Cache
) -> Iterator[HeldOutCases]:
    """Split `case_indices` by their partition in `training_cases`, and skip empty partitions."""
    for key, members in group_by_partition(cases, case_indices):
        partition = Partition(training_cases, key, new_items=bool(cases.sentence_model))
        if len(partition.cases) and len(partition.items):
            yield HeldOutCases(members, partition, cache)


def plan_sessions(
    cases: CaseBase, held_out: Sequence[HeldOutCases], budget: QueryBudget, min_level_count: int, seed: int
) -> list[SimulatedSessions]:
    """Use as many cases as `budget` allows with `min_level_count` scenarios each, and more scenarios if cases are
    few.
    """
    if not held_out:
        return []
    max_shown_count = max(np.quantile(cases.sizes, 0.9), 1)
    scenarios = np.array([scenario for scenario in SCENARIOS if scenario.shown_count <= max_shown_count])
    case_count = sum(len(part.case_indices) for part in held_out)
    query_count = int(
        case_count / sum(len(part.case_indices) / budget.compute_query_count(part.partition) for part in held_out)
    )
    level_count = min(max(query_count // case_count, min_level_count), len(scenarios))
    sample_fraction = min(query_count / (level_count * case_count), 1)
    batches: list[SimulatedSessions] = []
    assigned_count = 0
    for case_indices, partition, cache in held_out:
        sampled_indices = case_indices[: int(np.ceil(sample_fraction * len(case_indices)))]
        for batch in split_training_cases(partition, sampled_indices, level_count):
            scenario_indices = (assigned_count + np.arange(len(batch) * level_count)) % len(scenarios)
            assigned_count += len(scenario_indices)
            batches.append(
                SimulatedSessions(cases, batch, partition, cache, scenarios[scenario_indices], (seed, len(batches)))
            )
    return batches
