"""Build batches of queries for known customers, and process them in parallel."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets._utils.parallel import get_job_count, get_thread_count, map_in_threads, map_on_cluster
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.scoring.batching import compute_batch_size, split_into_batches
from bizrec_widgets.scoring.fitted import FittedRecommender
from bizrec_widgets.scoring.queries import Listing, Queries

_MAX_BATCH_CELL_COUNT = 1_000_000  # Customers × max(partition cases, items).
_MIN_BATCH_SIZE = 16


@dataclass(eq=False)
class CustomerBatches:
    """Customers split into batches that share a partition and fit in memory.

    Parameters
    ----------
    model : FittedRecommender
        The fitted recommender.
    customers : array of int
        Indices in the model's case base.
    listing : {"new", "own", "all"}
        Which items are candidates.
    horizon : int or None
        The forecast horizon in days, or None for the recommender's default.
    cache_scores : bool
        Whether scores stay in the model's cache for a later pass, within its budget.
    """

    model: FittedRecommender
    customers: Array
    listing: Listing
    horizon: int | None = None
    cache_scores: bool = False
    _cached_queries: dict[int, Queries] = field(default_factory=dict, init=False)

    def map[T](self, function: Callable[[Queries], T], label: str) -> list[T]:
        """Call `function` on each batch, in threads or on the active cluster. `Queries.own_case` identifies the
        customers.
        """
        batches = self._split_customers()
        if get_job_count() == 1:
            return map_in_threads(label, lambda batch: function(self.build_queries(batch)), batches, get_thread_count())
        # One job per worker, so that each worker fits the model once.
        job_batches = [batches[start :: get_job_count()] for start in range(min(get_job_count(), len(batches)))]
        jobs = [(replace(self, cache_scores=False), batch_group, function) for batch_group in job_batches]
        with track_progress(label, len(jobs)) as step:
            return [result for batch_group in map_on_cluster(_map_batches, jobs, step) for result in batch_group]

    def select_customers(self, customers: Array) -> CustomerBatches:
        return replace(self, customers=customers, cache_scores=False)

    def _split_customers(self) -> list[Array]:
        """Return the customer indices of each batch."""
        cases = self.model.cases
        keys, partition_indices = np.unique(cases.partitions, return_inverse=True)
        case_counts = np.bincount(partition_indices)
        batches = []
        for partition in np.unique(partition_indices[self.customers]):
            members = self.customers[partition_indices[self.customers] == partition]
            case_count = case_counts[partition] if keys[partition] else len(cases)
            batch_size = compute_batch_size(max(case_count, len(cases.items)), _MAX_BATCH_CELL_COUNT, _MIN_BATCH_SIZE)
            batches += split_into_batches(members, batch_size)
        return batches

    def build_queries(self, batch: Array) -> Queries:
        """Return the queries that `Model.recommend(customer=...)` would build for each customer index in `batch`."""
        first_customer = int(batch[0])
        if first_customer in self._cached_queries:
            return self._cached_queries[first_customer]
        cases = self.model.cases
        template, _ = self.model.ask(None, None, customer=cases.case_ids[first_customer], listing=self.listing)
        queries = replace(
            template,
            texts={column: cells.to_numpy(dtype=object) for column, cells in cases.cases.iloc[batch].items()},
            values={name: values[batch] for name, values in cases.values.items()},
            absent=Sparse((len(batch), len(cases))),
            own_case=batch,
            shown=cases.matrix[batch],
            verbosity=cases.sizes[batch],
            horizon=self.horizon,
            rejected=None,
        )
        if self.cache_scores:
            self._cached_queries[first_customer] = queries
        return queries


def _map_batches[T](source: CustomerBatches, batches: list[Array], function: Callable[[Queries], T]) -> list[T]:
    """Call `function` on the queries of each of `batches`. Runs on a cluster worker."""
    return [function(source.build_queries(batch)) for batch in batches]
