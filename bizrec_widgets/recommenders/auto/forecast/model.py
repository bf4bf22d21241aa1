"""Train a forecast model on past windows: features come from before a cutoff day, and labels from after it."""

from dataclasses import dataclass, replace

import numpy as np

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parallel import get_thread_count, limit_blas_threads, map_in_threads
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.recommenders.auto.forecast import cross_sell, restock
from bizrec_widgets.recommenders.auto.forecast.history import (
    compute_default_horizon,
    count_history_days,
    has_repeat_purchases,
)
from bizrec_widgets.recommenders.auto.forecast.market import MarketStatistics
from bizrec_widgets.recommenders.auto.ranking.evidence import Evidence
from bizrec_widgets.recommenders.auto.ranking.examples import RankingExamples
from bizrec_widgets.recommenders.auto.ranking.ranker import Ranker, RankerPrior, fit_ranker
from bizrec_widgets.recommenders.auto.sampling import rank_by_content, rank_groups
from bizrec_widgets.recommenders.auto.training_queries import (
    build_training_queries,
    filter_candidates,
    group_by_partition,
    split_training_cases,
)
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Listing, Queries

MAX_SPARSE_PAIR_COUNT = 20_000  # Pairs of a customer and an item.
WINDOW_COUNT = 3
SPARSE_WINDOW_COUNT = 6
RECENCY_DECAY = 0.25  # The factor by which a window's calibration weight decays per time scale.
MAX_WINDOW_CUSTOMER_COUNT = 2000
MAX_WINDOW_CELL_COUNT = 20_000_000  # Customers × items.


@dataclass(frozen=True)
class ForecastTask:
    """The target and the time scales of a forecast."""

    is_restock: bool  # or else cross-sell
    horizon: int  # days
    window: int  # days per training window; below `horizon` if the history is short
    time_scale: int  # days; the unit of `HALF_LIVES`
    is_sparse: bool  # with few purchases, the base methods are used too

    @classmethod
    def from_cases(cls, cases: CaseBase, horizon: int, is_restock: bool) -> ForecastTask:
        """Return the task with its window and time scale adapted to the history of `cases`."""
        window = max(min(horizon, count_history_days(cases) // 3), 1)
        is_sparse = bool(cases.matrix.nnz <= MAX_SPARSE_PAIR_COUNT)
        return cls(is_restock, horizon, window, max(window, compute_default_horizon(cases)), is_sparse)

    @property
    def prior(self) -> RankerPrior:
        if self.is_restock:
            return restock.PRIOR
        return cross_sell.SPARSE_PRIOR if self.is_sparse else cross_sell.DENSE_PRIOR

    def get_market_statistics(self, queries: Queries) -> MarketStatistics:
        """Return the cached statistics of the queries' partition."""
        return queries.fit_partition(MarketStatistics.from_partition, self.time_scale, self.window)

    def gather_evidence(self, queries: Queries) -> Evidence:
        """Run the first stage for queries of known customers."""
        if self.is_restock:
            return restock.gather_restock_evidence(queries, self.get_market_statistics(queries))
        return cross_sell.gather_cross_sell_evidence(
            queries, self.get_market_statistics(queries), uses_base_methods=self.is_sparse
        )


@dataclass(frozen=True, eq=False)
class ForecastModel:
    """The trained model of cross-sell or of restock."""

    task: ForecastTask
    ranker: Ranker | None  # None for restock where nothing has been bought twice.

    def predict_probabilities(self, queries: Queries, evidence: Evidence) -> Array:
        """Return [queries, partition items]: the probability of a purchase within the horizon."""
        # Rule of succession: an event unseen in n trials has probability 1 / (n + 2).
        if self.ranker is None:
            return evidence.estimate / (queries.case_base.matrix.nnz + 2)
        probabilities = self.ranker.predict_probabilities(evidence, np.arange(len(queries)))
        if self.task.window == self.task.horizon:
            return probabilities
        return 1 - (1 - probabilities) ** (self.task.horizon / self.task.window)


def fit_forecast(cases: CaseBase, horizon: int, is_restock: bool) -> ForecastModel:
    """Train on the most recent windows of the history. They overlap by half, and the last one ends today."""
    task = ForecastTask.from_cases(cases, horizon, is_restock)
    if is_restock and not has_repeat_purchases(cases):
        return ForecastModel(task, None)
    ranks = rank_by_content(cases)
    window_count = SPARSE_WINDOW_COUNT if task.is_sparse else WINDOW_COUNT
    days_back = [task.window + window_index * -(-task.time_scale // 2) for window_index in range(window_count)]
    # A window needs some history before it. The last one is kept in any case.
    days_back = days_back[:1] + [days for days in days_back[1:] if count_history_days(cases) - days >= task.time_scale]
    with track_progress("Training Auto on the dates", len(days_back) + 1) as step, limit_blas_threads():
        examples = []
        for window_index, days in enumerate(days_back):
            # With few purchases a network could memorise a window, so it is validated on other windows.
            validation_groups = np.full(len(cases), window_index) if task.is_sparse else rank_groups(cases, ranks)
            examples += _build_window_examples(cases, task, days, ranks, validation_groups)
            step()
        # Prices or quantities may have been recorded only from some day on. Windows before it lack their features.
        examples = [batch for batch in examples if batch.item_feature_names == examples[0].item_feature_names]
        return ForecastModel(task, fit_ranker(examples, task.prior))


def _build_window_examples(
    cases: CaseBase, task: ForecastTask, days_back: int, ranks: Array, validation_groups: Array
) -> list[RankingExamples]:
    """Return the examples for a cutoff `days_back` days ago, for the customers at that time, including non-buyers."""
    assert cases.days is not None and cases.today is not None
    cutoff_day = cases.today - days_back
    is_later = cases.days > cutoff_day
    earlier_cases = cases.with_selections(~is_later)
    if earlier_cases.today is None:
        return []
    bought = cases.with_selections(is_later & (cases.days <= cutoff_day + task.window)).matrix
    customers = np.random.default_rng(days_back).permutation(ranks.argsort())
    customers = customers[earlier_cases.sizes[customers] > 0]
    customers = customers[: min(MAX_WINDOW_CUSTOMER_COUNT, MAX_WINDOW_CELL_COUNT // len(cases.items) + 1)]
    recency = RECENCY_DECAY ** ((days_back - task.window) / task.time_scale)
    cache = Cache()
    listing: Listing = "own" if task.is_restock else "new"

    def build_batch_examples(batch: tuple[Partition, Array]) -> RankingExamples:
        partition, case_indices = batch
        queries = build_training_queries(
            earlier_cases, case_indices, partition, earlier_cases.matrix[case_indices], cache
        )
        queries = replace(queries, own_case=case_indices, listing=listing)
        relevant_items = filter_candidates(queries, bought[case_indices])
        return RankingExamples.from_evidence(
            task.gather_evidence(queries), relevant_items, ranks[case_indices], validation_groups[case_indices], recency
        )

    batches = []
    for key, members in group_by_partition(earlier_cases, customers):
        partition = Partition(earlier_cases, key, new_items=bool(cases.sentence_model))
        batches += [(partition, case_indices) for case_indices in split_training_cases(partition, members)]
    return map_in_threads("Looking back", build_batch_examples, batches, get_thread_count())
