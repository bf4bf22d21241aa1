"""Build training queries from cases."""

from collections.abc import Iterator

import numpy as np

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.scoring.batching import compute_batch_size, split_into_batches
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries

MAX_PARTITION_COUNT = 40  # Each partition needs its own fits, while the ranker is shared by all.
MAX_BATCH_CELL_COUNT = 600_000
MIN_BATCH_CASE_COUNT = 12


def group_by_partition(cases: CaseBase, case_indices: Array) -> Iterator[tuple[str, Array]]:
    """Yield (key, case indices) for the first `MAX_PARTITION_COUNT` partitions among `case_indices`, keeping order."""
    keys = cases.partitions[case_indices]
    for key in list(dict.fromkeys(keys))[:MAX_PARTITION_COUNT]:
        yield key, case_indices[keys == key]


def split_training_cases(partition: Partition, case_indices: Array, queries_per_case: int = 1) -> list[Array]:
    """Split `case_indices` into batches whose dense tables have about `MAX_BATCH_CELL_COUNT` cells at most."""
    width = max(len(partition.cases), len(partition.items), 1)
    size = compute_batch_size(width * queries_per_case, MAX_BATCH_CELL_COUNT, MIN_BATCH_CASE_COUNT)
    return split_into_batches(case_indices, size, balanced=True)


def build_training_queries(
    cases: CaseBase, case_indices: Array, partition: Partition, shown: Sparse, cache: Cache
) -> Queries:
    """Return queries for new items, with the attributes of the cases at `case_indices` and no absent case.

    `shown` is [queries, all items], with the same number of rows for each case.
    """
    return Queries(
        partition,
        texts={name: column.to_numpy() for name, column in cases.cases.iloc[case_indices].items()},
        values={name: values[case_indices] for name, values in cases.values.items()},
        absent=Sparse((len(case_indices), len(partition.case_base))),
        own_case=np.full(len(case_indices), -1),
        shown=shown,
        verbosity=np.diff(shown.indptr),
        listing="new",
        fit_cache=cache,
    )


def filter_candidates(queries: Queries, items: Sparse) -> Sparse:
    """Map `items`, [queries, all items], to [queries, partition items], keeping only each query's candidates."""
    return Sparse(items[:, queries.partition.items].toarray() * ~queries.excluded_items)
