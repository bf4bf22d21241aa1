"""Evaluate recommenders under a protocol, with caching across runs."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import NamedTuple

import numpy as np
import pandas as pd
from cachetools import LRUCache

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.parallel import get_job_count, get_thread_count
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, MissingDataError, format_quoted_list, pluralize, validate_integer
from bizrec_widgets.evaluation.batches import Batch, build_batches
from bizrec_widgets.evaluation.measurement import BatchEvaluator, merge_batch_outcomes
from bizrec_widgets.evaluation.metrics import Metric, parse_metrics
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut, Protocol
from bizrec_widgets.evaluation.results.rankings import build_ranking_table
from bizrec_widgets.evaluation.results.result import Result
from bizrec_widgets.evaluation.results.trials import Outcome, Trials
from bizrec_widgets.scoring.hooks import collect_caveats
from bizrec_widgets.scoring.recommender import Recommender, require_items, require_recommender

log = logging.getLogger("bizrec_widgets")
_MAX_CACHED_OUTCOME_COUNT = 128
_MAX_REFIT_COUNT = 100  # With more groups, refit per fold instead of per group.
_FOLD_COUNT = 5
_MAX_CELLS_PER_BYTE = 2  # Above this, at most 1/8 of a run's tables fit in the cache, so none are cached.
_GROUP_REFIT_NOTE = "refitted without each case and its group."
_FOLD_REFIT_NOTE = (
    f"refitted in {_FOLD_COUNT} grouped folds, so it learns from fewer cases than an exact leave-one-out."
)
REFIT_NOTES = (_GROUP_REFIT_NOTE, _FOLD_REFIT_NOTE)
_NO_ANSWERS_NOTE = "it has no opinion on a query without items, and no query of this protocol has any."


class _BatchLayout(NamedTuple):
    """How the queries are batched for a recommender."""

    fold_count: int | None  # None if held-out cases are only marked absent.
    new_items: bool


class _RunKey(NamedTuple):
    """The cache key of an outcome within one experiment."""

    recommender: Recommender
    layout: _BatchLayout
    metrics: tuple[Metric, ...]


class Experiment:
    """Evaluate recommenders on one case base under one protocol. It is thread-safe.

    Reuse the instance: a later run recomputes only what depends on the changed settings.

    Parameters
    ----------
    cases : CaseBase
        The training and test cases.
    protocol : LeaveOneOut, HoldOutCases, HoldOutItem, TimeSplit or FeedbackRounds, optional
        By default leave-one-out, at verbosities that suit the cases.
    metrics : list of str, optional
        Such as `["map", "ndcg@10", "revenue@5"]`; by default the protocol's metrics.
    cache_mb : int
        The cache budget for similarities, walks and fits, in megabytes. It does not affect results.
    threads : int, optional
        By default the number of available cores. It does not affect results.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> experiment = bz.Experiment(bz.sample(), bz.LeaveOneOut([0, 5]), ["map", "hit@3"])
    >>> experiment.run({"hybrid": bz.Hybrid(), "popular": bz.Popular()}).summary.shape
    (4, 6)
    """

    def __init__(
        self,
        cases: CaseBase,
        protocol: Protocol | None = None,
        metrics: Iterable[str] | None = None,
        *,
        cache_mb: int = 750,
        threads: int | None = None,
    ) -> None:
        self.cases = require_items(cases)
        self.protocol = LeaveOneOut.suited_to(cases) if protocol is None else protocol
        if not isinstance(self.protocol, Protocol):
            raise InputError(f"`protocol` must be a protocol such as bz.LeaveOneOut(), got {protocol!r}.")
        self._metrics = self._parse_and_check_metrics(self.protocol.metrics if metrics is None else metrics)
        self._cache = Cache(validate_integer("cache_mb", cache_mb))
        self._thread_count = get_thread_count() if threads is None else validate_integer("threads", threads, minimum=1)
        self._lock = Lock()
        self._splits = self.protocol.build_splits(cases)
        self._batches_by_layout: dict[_BatchLayout, list[Batch]] = {}
        self._outcomes: LRUCache[_RunKey, Outcome] = LRUCache(_MAX_CACHED_OUTCOME_COUNT)
        batches = self._get_batches(_BatchLayout(fold_count=None, new_items=False))
        if not batches:
            raise InputError(f"no case can be scored, as {self.protocol.unscored_reason}.")
        self.trials = Trials(cases, self.protocol, self._splits, batches)
        self.notes = (*_collect_scoring_notes(self.trials, batches), *self.protocol.collect_notes(cases))

    def run(
        self,
        recommenders: Mapping[str, Recommender],
        metrics: Iterable[str] | None = None,
        *,
        beside: Iterable[Recommender] = (),
    ) -> Result:
        """Evaluate recommenders. One whose required data is missing gets empty rows and a note, unless none can run.

        Parameters
        ----------
        recommenders : mapping of str to Recommender
            The keys are the names used in the result.
        metrics : list of str, optional
            Overrides the experiment's metrics.
        beside : list of Recommender
            Recommenders that are run separately and compared through `Result.joined`. If any recommender must be
            refitted in folds, the rest are measured in those folds as well.

        Returns
        -------
        Result

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> result = bz.Experiment(bz.sample()).run({"hybrid": bz.Hybrid(), "popular": bz.Popular()})
        >>> result.leaderboard()["recommender"].tolist()
        ['hybrid', 'popular']
        """
        _check_recommender_mapping(recommenders)
        requested_metrics = self._metrics if metrics is None else self._parse_and_check_metrics(metrics)
        round_metrics = tuple(Metric("precision", proposal_count) for proposal_count in self.protocol.checkpoints)
        all_metrics = tuple(dict.fromkeys(requested_metrics + round_metrics))
        outcomes = self._build_skipped_outcomes(recommenders, all_metrics)
        runnable = {name: recommender for name, recommender in recommenders.items() if name not in outcomes}
        runs = {
            name: _RunKey(recommender, self._choose_layout(recommender), all_metrics)
            for name, recommender in runnable.items()
        }
        fold_runs = {}
        if self._needs_folds([*runnable.values(), *beside]):
            exact_runs = {name: run for name, run in runs.items() if run.layout.fold_count is None}
            fold_runs = {
                name: run._replace(layout=run.layout._replace(fold_count=_FOLD_COUNT))
                for name, run in exact_runs.items()
            }
        outcomes_by_run = self._get_outcomes([*runs.values(), *fold_runs.values()])
        for name, run in runs.items():
            outcomes[name] = outcomes_by_run[run]
        for name, run in fold_runs.items():
            outcomes[name] = outcomes[name]._replace(fold_outcome=outcomes_by_run[run])
        return Result(
            self.trials, recommenders, {name: outcomes[name] for name in recommenders}, requested_metrics, self.notes
        )

    def rankings(
        self,
        recommender: Recommender,
        n: int | None = 10,
        case_id: str | None = None,
        *,
        beside: Iterable[Recommender] = (),
    ) -> pd.DataFrame:
        """Return the ranked lists from which the metrics are computed.

        Parameters
        ----------
        recommender : Recommender
            The recommender to rank with.
        n : int or None
            The list length, or None for all items.
        case_id : str, optional
            Restricts the result to this case.
        beside : list of Recommender
            Others that it is compared with. If one of them is refitted in folds, the lists come from those folds.

        Returns
        -------
        DataFrame
            A row for each trial and item: `case_id`, the level, `rank`, `item`, `name`, `score` and `hit`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.Experiment(bz.sample(), bz.LeaveOneOut([2])).rankings(bz.Popular(), 3, "c01")["rank"].tolist()
        [1, 2, 3]
        """
        require_recommender(recommender, "recommender").check(self.cases)
        n = None if n is None else validate_integer("n", n)
        layout = self._choose_layout(recommender)
        if self._needs_folds(beside):
            layout = layout._replace(fold_count=_FOLD_COUNT)
        keys = self.trials.keys
        if case_id is not None:
            keys = keys[self.trials.case_indices == self.cases.positions([case_id])[0]]
        batches = self._get_batches(layout)
        with self._open_cache_round([recommender], batches):
            return build_ranking_table(self.trials, batches, recommender, n, keys, self._thread_count)

    def _parse_and_check_metrics(self, names: Iterable[str]) -> tuple[Metric, ...]:
        """Parse `names`. Raises `MissingDataError` if the cases lack the data for a metric."""
        metrics = parse_metrics(names)
        for metric in metrics:
            metric.check(self.cases)
        return metrics

    def _build_skipped_outcomes(
        self, recommenders: Mapping[str, Recommender], metrics: tuple[Metric, ...]
    ) -> dict[str, Outcome]:
        """Return an empty outcome for each recommender that lacks data. Raise `MissingDataError` if all do."""
        skipped: dict[str, Outcome] = {}
        for name, recommender in recommenders.items():
            try:
                recommender.check(self.cases)
            except MissingDataError as error:
                if len(skipped) == len(recommenders) - 1:
                    raise
                log.warning("%s is not run, since %s", name, error)
                skipped[name] = Outcome.create_empty(len(self.trials), metrics, f"not run, since {error}")
        return skipped

    @property
    def _group_count(self) -> int:
        return self.cases.members.shape[0]

    def _choose_layout(self, recommender: Recommender) -> _BatchLayout:
        """Return the batch layout for `recommender` when it is evaluated alone."""
        new_items = recommender.can_score_new_items(self.cases)
        if recommender.subtracts or not self._splits[0].is_held_out:
            return _BatchLayout(None, new_items)
        fold_count = self._group_count if self._group_count <= _MAX_REFIT_COUNT else _FOLD_COUNT
        return _BatchLayout(fold_count, new_items)

    def _needs_folds(self, recommenders: Iterable[Recommender]) -> bool:
        """Return whether any runnable recommender is refitted in folds instead of by exact leave-one-out."""
        if self._group_count <= _MAX_REFIT_COUNT:
            return False
        refitted = [recommender for recommender in recommenders if self._choose_layout(recommender).fold_count]
        return any(_can_run(recommender, self.cases) for recommender in refitted)

    def _get_batches(self, layout: _BatchLayout) -> list[Batch]:
        """Return the batches for `layout`, building them on first use."""
        if layout not in self._batches_by_layout:
            batches = build_batches(
                self._splits, len(self.protocol.levels), layout.fold_count, layout.new_items, self._cache
            )
            # Another thread may have stored them first.
            self._batches_by_layout.setdefault(layout, batches)
        return self._batches_by_layout[layout]

    def _get_outcomes(self, runs: list[_RunKey]) -> dict[_RunKey, Outcome]:
        """Return the outcomes of `runs`. Uncached runs with the same layout are measured in one pass."""
        with self._lock:
            outcomes = {run: self._outcomes[run] for run in runs if run in self._outcomes}
        new_by_layout = defaultdict(list)
        for run in dict.fromkeys(runs):
            if run not in outcomes:
                new_by_layout[run.layout].append(run)
        for new_runs in new_by_layout.values():
            measured = self._measure_runs(new_runs)
            self._cache_outcomes(measured)
            outcomes.update(measured)
        return outcomes

    def _cache_outcomes(self, outcomes: Mapping[_RunKey, Outcome]) -> None:
        """Cache the outcomes of cacheable recommenders, unless the cache is in a transient scope."""
        if self._cache.is_transient:
            return
        with self._lock:
            for run, outcome in outcomes.items():
                if run.recommender.is_cacheable:
                    self._outcomes[run] = outcome

    def _measure_runs(self, runs: list[_RunKey]) -> dict[_RunKey, Outcome]:
        """Measure `runs`, which must share their layout and metrics."""
        layout = runs[0].layout
        batches = self._get_batches(layout)
        recommenders = [run.recommender for run in runs]
        cell_count = sum(batch.cell_count for batch in batches)
        should_cache = cell_count <= _MAX_CELLS_PER_BYTE * self._cache.limit
        evaluator = BatchEvaluator(self.protocol, recommenders, runs[0].metrics, should_cache)
        with self._open_cache_round(recommenders, batches):
            if layout.fold_count and get_job_count() > 1:
                by_batch = evaluator.evaluate_on_cluster(batches)
            else:
                by_batch = evaluator.evaluate_in_threads(batches, self._thread_count)
        order = self.trials.compute_trial_order(batches)
        outcomes = {}
        for run, batch_outcomes in zip(runs, zip(*by_batch, strict=True), strict=True):
            outcome = merge_batch_outcomes(self.trials, order, batch_outcomes)
            is_approximate = layout.fold_count is not None and layout.fold_count < self._group_count
            notes = self._collect_run_notes(run) if outcome.is_answered.any() else (_NO_ANSWERS_NOTE,)
            outcomes[run] = outcome._replace(notes=notes, fold_count=layout.fold_count if is_approximate else None)
        return outcomes

    @contextmanager
    def _open_cache_round(self, recommenders: list[Recommender], batches: list[Batch]) -> Iterator[None]:
        """Start a cache round for one pass over `batches`. Clear their caches afterwards if a recommender is not
        cacheable.
        """
        self._cache.start_round()
        try:
            yield
        finally:
            if not all(recommender.is_cacheable for recommender in recommenders):
                for batch in batches:
                    batch.queries.cache.clear()
                    batch.queries.fit_cache.clear()

    def _collect_run_notes(self, run: _RunKey) -> tuple[str, ...]:
        """Return a note on how the recommender was refitted, if it was, and its own caveats."""
        caveats = collect_caveats(run.recommender, self._splits[0].is_held_out)
        if run.layout.fold_count is None:
            return caveats
        if run.layout.fold_count == self._group_count:
            return (_GROUP_REFIT_NOTE, *caveats)
        return (_FOLD_REFIT_NOTE, *caveats)


def run_transiently(experiment: Experiment, recommenders: Mapping[str, Recommender]) -> Result:
    """Run `experiment` using its cache, without adding any score, fit or outcome to it."""
    with experiment._cache.transient_scope():
        return experiment.run(recommenders)


def evict_scores(experiment: Experiment, recommender: Recommender) -> None:
    """Evict the cached scores of `recommender` now, instead of keeping them beside those of its replacement."""
    for batches in list(experiment._batches_by_layout.values()):
        for batch in batches:
            batch.queries.cache.invalidate(recommender.score)


def _check_recommender_mapping(recommenders: Mapping[str, Recommender]) -> None:
    """Raise `InputError` unless `recommenders` is a non-empty mapping of names to recommenders."""
    if not isinstance(recommenders, Mapping) or not recommenders:
        raise InputError(f"`recommenders` must be a mapping such as {{'popular': bz.Popular()}}, got {recommenders!r}.")
    for name, recommender in recommenders.items():
        require_recommender(recommender, repr(name))


def _can_run(recommender: Recommender, cases: CaseBase) -> bool:
    """Return whether `recommender.check(cases)` passes. The recommender's own run reports the error."""
    try:
        recommender.check(cases)
    except InputError:
        return False
    return True


def _collect_scoring_notes(trials: Trials, batches: list[Batch]) -> list[str]:
    """Return notes on the unscored cases, and on those with no training case in their partition."""
    case_ids = trials.case_base.case_ids
    notes = trials.collect_sample_notes()
    unscored = case_ids.delete(trials.case_indices)
    if len(unscored) and trials.protocol.sample_size is None:
        reason = trials.protocol.unscored_reason
        notes.append(f"Not scored, as {reason}: {pluralize(len(unscored), 'case')} ({format_quoted_list(unscored)}).")
    keys = [batch.keys[batch.queries.training_in_partition[batch.queries.profile] == 0] for batch in batches]
    isolated = case_ids[np.unique(np.concatenate(keys) // len(trials.levels))]
    if len(isolated):
        notes.append(
            "Scored 0, as no other customer's case is in the same partition: "
            f"{pluralize(len(isolated), 'case')} ({format_quoted_list(isolated)})."
        )
    return notes
