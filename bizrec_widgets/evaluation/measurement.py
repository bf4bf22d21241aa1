"""Score batches and compute their metrics, in threads or on a cluster."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parallel import map_in_threads, map_on_cluster
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.evaluation.batches import Batch
from bizrec_widgets.evaluation.metrics import Metric, RankedBatch
from bizrec_widgets.evaluation.protocols.standard import Protocol
from bizrec_widgets.evaluation.results.trials import Outcome, Trials
from bizrec_widgets.scoring.recommender import Recommender


class BatchOutcome(NamedTuple):
    """One recommender's metric values on one batch."""

    is_answered: Array  # [queries]
    values: dict[Metric, Array]  # [queries] for each metric


class BatchEvaluator(NamedTuple):
    """Evaluates all recommenders on one batch before the next, so that they share its cached arrays."""

    protocol: Protocol
    recommenders: Sequence[Recommender]
    metrics: Sequence[Metric]
    should_cache: bool  # Whether a batch's cached values are kept for the next run.

    def evaluate_batch(self, batch: Batch) -> list[BatchOutcome]:
        """Return an outcome for each recommender."""
        outcomes = []
        for recommender in self.recommenders:
            scores = self.protocol.score_queries(recommender, batch.queries, batch.relevant_items)
            ranked = RankedBatch(batch, scores)
            is_answered = np.ones(len(batch.keys), bool) if scores.silent is None else ~scores.silent
            outcomes.append(
                BatchOutcome(is_answered, {metric: metric.compute_values(ranked) for metric in self.metrics})
            )
        if self.should_cache:
            batch.queries.cache.finish_batch()
        else:
            batch.queries.cache.clear()
        return outcomes

    def evaluate_fold(self, batches: list[Batch]) -> list[list[BatchOutcome]]:
        """Evaluate `batches` on a cluster worker. Each arrives with its own cache budget, so it is cleared after
        use.
        """
        evaluator = self._replace(should_cache=False)
        return [evaluator.evaluate_batch(batch) for batch in batches]

    def evaluate_in_threads(self, batches: list[Batch], threads: int) -> list[list[BatchOutcome]]:
        """Return [batches][recommenders]."""
        return map_in_threads("Evaluating", self.evaluate_batch, batches, threads)

    def evaluate_on_cluster(self, batches: list[Batch]) -> list[list[BatchOutcome]]:
        """Return [batches][recommenders]. Each fold is one joblib job, so that it is fitted once."""
        folds = [list(fold) for _, fold in groupby(batches, lambda batch: batch.queries.fit_cache)]
        with track_progress("Refitting", len(folds)) as step:
            by_fold = map_on_cluster(self.evaluate_fold, [(fold,) for fold in folds], step)
        return [outcomes for fold in by_fold for outcomes in fold]


def merge_batch_outcomes(trials: Trials, order: Array, by_batch: Sequence[BatchOutcome]) -> Outcome:
    """Concatenate one recommender's outcomes `by_batch`. `order` sorts their queries into trial order."""
    is_answered = np.concatenate([outcome.is_answered for outcome in by_batch])[order]
    values = {}
    for metric in by_batch[0].values:
        metric_values = np.concatenate([outcome.values[metric] for outcome in by_batch])[order]
        if not metric.is_per_case:
            metric_values = _compute_coverage(trials, metric_values)
        values[metric] = np.where(is_answered, metric_values, np.nan)
    return Outcome(values, is_answered)


def _compute_coverage(trials: Trials, lists: Array) -> Array:
    """Return [trials]: the share of the used items that occur in any list at the trial's level. `lists` is padded with
    -1.
    """
    listed_counts = np.array(
        [len(np.setdiff1d(lists[trials.level_indices == level], -1)) for level in range(len(trials.levels))]
    )
    return np.minimum(listed_counts[trials.level_indices] / trials.used_item_count, 1)
