"""Divide a protocol's splits into batches of queries that share a partition and fit in memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.numeric.arrays import Array, Sparse, SparseRows, get_row_indices, with_values
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.evaluation.protocols.splits import Split
from bizrec_widgets.scoring.batching import compute_batch_size, split_into_batches
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries

_MAX_BATCH_CELL_COUNT = 4_000_000
_MIN_PROFILE_COUNT = 24  # Below this, Python overhead dominates a batch.
# Each batch scans all cases once, so large partitions get larger batches to amortise the scan.
_MAX_SIMILARITY_COUNT = 20_000_000
_LARGE_PARTITION_PROFILE_COUNT = 128
# Subtracting a group for each of its members costs the square of its size; one fit without it costs about as much
# as subtracting this many times the number of cases.
_SUBTRACTIONS_PER_FIT = 10
_MIN_REFIT_GROUP_SIZE = 50


class Batch(NamedTuple):
    """Queries with their relevant items."""

    keys: Array  # [queries]: case index × level count + level index
    queries: Queries
    relevant_counts: Array  # [queries]: including items that are not candidates
    relevant_items: SparseRows  # [queries, partition items]: only candidates
    item_indexes: Array  # [partition items]: the index in the whole case base
    spend: Sparse | None = None  # [profiles, training items]: the spend on the relevant items

    @property
    def relevance_matrix(self) -> Sparse:
        """`relevant_items` as a sparse matrix."""
        return self.relevant_items.to_csr(self.queries.item_count)

    @property
    def cell_count(self) -> int:
        """The size of the largest dense table: queries × max(partition cases, partition items)."""
        return len(self.queries) * max(len(self.queries.partition.cases), self.queries.item_count)


class _Fold(NamedTuple):
    """Test cases that share a training case base."""

    members: Array  # Indices into `Split.cases`.
    training: CaseBase
    fit_cache: Cache


def build_batches(
    splits: list[Split],
    level_count: int,
    fold_count: int | None = None,
    new_items: bool = False,
    cache: Cache | None = None,
) -> list[Batch]:
    """Return the batches of all `splits`. Their fits and intermediate arrays count against the budget of `cache`.

    With `fold_count`, held-out cases are removed from the case base fold by fold instead of being marked absent. With
    `new_items`, items that no case holds are candidates too.
    """
    fit_cache = (Cache() if cache is None else cache).create_child()
    batches: list[Batch] = []
    for split in splits:
        for fold in _iter_folds(split, fold_count, fit_cache):
            batches += _iter_fold_batches(split, fold, level_count, new_items)
    return batches


def _iter_folds(split: Split, fold_count: int | None, fit_cache: Cache) -> Iterator[_Fold]:
    """Group the test cases of `split` by training case base."""
    cases = split.training
    if not split.is_held_out:
        yield _Fold(
            np.arange(len(split.cases)), cases if split.reduced_training is None else split.reduced_training, fit_cache
        )
        return
    fold_of_case = _find_groups_to_refit(cases) if fold_count is None else cases.assign_folds(fold_count)
    for fold_index in np.unique(fold_of_case[split.cases]):
        members = np.flatnonzero(fold_of_case[split.cases] == fold_index)
        if fold_index < 0:
            yield _Fold(members, cases, fit_cache)
        else:
            yield _Fold(members, cases.without(cases.case_ids[fold_of_case == fold_index]), fit_cache.create_child())


def _find_groups_to_refit(cases: CaseBase) -> Array:
    """Return [cases]: the case's group if refitting without that group is faster than subtracting it, else -1."""
    sizes = np.bincount(cases.groups)[cases.groups]
    is_large = (sizes >= _MIN_REFIT_GROUP_SIZE) & (sizes**2 >= _SUBTRACTIONS_PER_FIT * len(cases))
    return np.where(is_large, cases.groups, -1)


def _iter_fold_batches(split: Split, fold: _Fold, level_count: int, new_items: bool) -> Iterator[Batch]:
    """Yield the queries of `fold`, partition by partition, in batches of about equal size."""
    texts = {column: cells.to_numpy() for column, cells in split.training.cases.items()}
    partition_names = split.training.partitions[split.cases[fold.members]]
    for name, indices in pd.Series(fold.members).groupby(partition_names).indices.items():
        partition = Partition(fold.training, name, new_items)
        members = fold.members[indices]
        batch_size = _compute_profiles_per_batch(partition, len(split.levels))
        for batch_members in split_into_batches(members, batch_size, balanced=True):
            yield _build_batch(split, fold._replace(members=batch_members), partition, texts, level_count)


def _compute_profiles_per_batch(partition: Partition, level_count: int) -> int:
    similarity_count = level_count * max(len(partition.cases), 1)
    score_count = level_count * max(len(partition.items), 1)
    large_partition_size = min(
        _LARGE_PARTITION_PROFILE_COUNT, _MAX_SIMILARITY_COUNT // similarity_count, _MAX_BATCH_CELL_COUNT // score_count
    )
    return compute_batch_size(
        max(similarity_count, score_count), _MAX_BATCH_CELL_COUNT, max(large_partition_size, _MIN_PROFILE_COUNT)
    )


def _build_batch(split: Split, fold: _Fold, partition: Partition, texts: dict[str, Array], level_count: int) -> Batch:
    """Build the batch for `fold.members`, which must all be in `partition`."""
    cases = split.training
    test_cases = split.cases[fold.members]
    rows = (fold.members[:, None] * len(split.levels) + np.arange(len(split.levels))).ravel()
    shown = split.shown[rows].sign()
    spend = None if split.spend is None else split.spend[test_cases]
    item_indexes = partition.items
    if len(fold.training.items) < len(cases.items):
        training_items = cases.item_ids.get_indexer(fold.training.item_ids)
        item_indexes = training_items[partition.items]
        shown = shown[:, training_items]
        spend = None if spend is None else spend[:, training_items]
    absent = Sparse((len(test_cases), len(fold.training)))
    own_case = np.full(len(test_cases), -1)
    if not split.is_held_out:
        own_case = fold.training.case_ids.get_indexer(cases.case_ids[test_cases])
    elif fold.training is cases:
        absent = cases.members[cases.groups[test_cases]]
    queries = Queries(
        partition,
        texts={name: column[test_cases] for name, column in texts.items()},
        values={name: column[test_cases] for name, column in cases.values.items()},
        absent=absent,
        own_case=own_case,
        shown=shown,
        verbosity=np.diff(shown.indptr),
        listing=split.listing,
        fit_cache=fold.fit_cache,
        forecast=split.horizon is not None,
        horizon=split.horizon,
    )
    all_relevant_items = split.relevant_items[rows]
    in_partition = all_relevant_items[:, item_indexes]
    is_candidate = ~queries.excluded_items[get_row_indices(in_partition), in_partition.indices]
    return Batch(
        keys=split.compute_trial_keys(test_cases, level_count),
        queries=queries,
        relevant_counts=np.diff(all_relevant_items.indptr),
        relevant_items=SparseRows.from_csr(with_values(in_partition, is_candidate)),
        item_indexes=item_indexes,
        spend=spend,
    )
