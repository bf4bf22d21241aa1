"""Keep the sliders' result current: immediately, on a sample if necessary, and then on all cases."""

from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.evaluation.experiment import Experiment, evict_scores
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut
from bizrec_widgets.evaluation.results.result import Result
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.workspace.jobs.prefetch import RestartPrefetcher, sleep_cancellably
from bizrec_widgets.workspace.jobs.scheduler import JobScheduler
from bizrec_widgets.workspace.state.calibration import CalibrationSet
from bizrec_widgets.workspace.state.store import StateStore

_MAX_LIVE_CACHE_MB = 1100
_SAMPLE_CACHE_MB = 450
_MIN_SAMPLE_CASE_COUNT = 100
# Run time grows with the memory estimate. Above this limit a full run takes minutes, and does not start automatically.
_MAX_FULL_EVALUATION_MB = 80_000
_FULL_EVALUATION_DELAY_SECONDS = 1.5
_MIN_PREFETCH_CACHE_MB = 15  # With smaller caches, a walk is fast enough without prefetching.


def limit_protocol_to_memory(cases: CaseBase, protocol: LeaveOneOut) -> LeaveOneOut:
    """Return `protocol`, restricted to a fixed sample of the cases if its caches would exceed `_MAX_LIVE_CACHE_MB`."""
    megabytes = _estimate_cache_megabytes(cases, level_count=len(protocol.verbosity))
    scored_fraction = min((protocol.sample or len(cases)) / len(cases), 1)
    if megabytes * scored_fraction <= _MAX_LIVE_CACHE_MB:
        return protocol
    sample_size = int(round(len(cases) * _SAMPLE_CACHE_MB / megabytes, -2))
    return replace(protocol, sample=max(sample_size, _MIN_SAMPLE_CASE_COUNT))


def _estimate_cache_megabytes(cases: CaseBase, level_count: int) -> float:
    """Estimate the memory of the cached similarities and walks of a leave-one-out over all cases."""
    partition_names, partition_indices, case_counts = np.unique(
        cases.partitions, return_inverse=True, return_counts=True
    )
    case_indices, item_indices = cases.matrix.nonzero()
    item_count = max(cases.matrix.shape[1], 1)
    items_in_partitions = np.unique(partition_indices[case_indices].astype(np.int64) * item_count + item_indices)
    item_counts = np.bincount(items_in_partitions // item_count, minlength=len(partition_names))
    # A case with a blank partition is compared with all cases.
    compared_counts = np.where(partition_names == "", len(cases), case_counts)
    costly_attribute_count = sum(not kind.is_in_default_graph or kind.tree is not None for kind in cases.kinds.values())
    similarity_bytes = compared_counts * 4 * (level_count + 0.7 * costly_attribute_count)
    walk_bytes = item_counts * 8 * level_count
    return float(case_counts @ (similarity_bytes + walk_bytes)) / 2**20


class _Request(NamedTuple):
    """An evaluation request. `live_protocol` is `full_protocol`, possibly sampled. `sequence_number` increases."""

    sequence_number: int
    cases: CaseBase
    live_protocol: LeaveOneOut
    full_protocol: LeaveOneOut
    calibration: CalibrationSet


def _matches_request(experiment: Experiment, request: _Request) -> bool:
    """Return whether `experiment` has the request's cases and live protocol."""
    return experiment.cases is request.cases and experiment.protocol == request.live_protocol


class LiveEvaluator:
    """Evaluates the latest slider settings and publishes `result`. It reuses one experiment for its caches."""

    def __init__(self, store: StateStore, scheduler: JobScheduler) -> None:
        self._scheduler = scheduler
        self._store = store
        # The arguments and the return value of the last `limit_protocol_to_memory` call.
        self._cached_protocol: tuple[CaseBase, LeaveOneOut, LeaveOneOut] | None = None
        self._experiment: Experiment | None = None
        self._cache_megabytes = 0.0  # The experiment's estimated size, or 0 without one.
        self._previous_walk: Recommender | None = None  # The walk that was evaluated last.
        self._latest_request: _Request | None = None
        self._sequence_numbers = count()
        self._min_pending_sequence_number = 0  # The results of older requests are discarded.
        self._is_visible = False
        self.prefetcher = RestartPrefetcher(scheduler)
        scheduler.tasks.add(self)

    @property
    def protocol(self) -> LeaveOneOut:
        """`Work.protocol`, restricted to a sample of the cases if all of them would be too slow for a slider."""
        with self._store.batch():
            inputs = (self._store.cases, self._store.work.protocol)
            if self._cached_protocol is None or self._cached_protocol[:2] != inputs:
                self._cached_protocol = (*inputs, limit_protocol_to_memory(*inputs))
            return self._cached_protocol[2]

    def evaluate_sliders(self) -> None:
        """Queue an evaluation under `protocol`. If that is sampled, one on all cases follows after a delay."""
        cases, work = self._store.cases, self._store.work
        if not self._store.has_cases or not len(cases.selections) or cases.schema.has_lost_measures:
            return
        request = _Request(next(self._sequence_numbers), cases, self.protocol, work.protocol, work.calibration)
        self._latest_request = request
        self._scheduler.workers["slow"].cancel(self)
        # Submit even if the result was prefetched: the next move of another slider needs this walk in the cache.
        self._scheduler.workers["live"].submit(self, partial(self._evaluate_live, request))
        prefetched_result = self.prefetcher.get_result(cases, request.live_protocol, request.calibration)
        if prefetched_result is not None:
            self._publish_result(request, prefetched_result)

    def mark_visible(self) -> None:
        """Record that a browser displays any view of the workspace, and start prefetching other `restart` values."""
        self._is_visible = True
        self._start_prefetch()

    def mark_stopped(self) -> None:
        """Do nothing: the sampled result stays on screen, labelled as a sample."""

    def reset(self) -> None:
        """Free the experiment, and discard the results of pending requests."""
        self._experiment = None
        self._cache_megabytes = 0.0
        self._latest_request = None
        self._min_pending_sequence_number = next(self._sequence_numbers)
        self.prefetcher.reset()

    def _evaluate_live(self, request: _Request) -> None:
        """Publish the result under the live protocol, in stages if the caches are cold."""
        experiment = self._experiment
        if experiment is None or not _matches_request(experiment, request):
            self._cache_megabytes = 0.0
            experiment = self._experiment = None  # Free the old caches before the new ones fill.
            experiment = self._experiment = Experiment(
                request.cases, request.live_protocol, cache_mb=_MAX_LIVE_CACHE_MB + 100
            )
            for recommenders in request.calibration.list_preview_stages():
                self._publish_result(request, experiment.run(recommenders), is_complete=False)
            self._cache_megabytes = _estimate_cache_megabytes(
                request.cases, level_count=len(request.live_protocol.verbosity)
            )
        elif self._previous_walk is not None and self._previous_walk != request.calibration.hybrid.second:
            evict_scores(experiment, self._previous_walk)  # A walk's tables are half of all that is cached.
        self._previous_walk = request.calibration.hybrid.second
        self._publish_result(request, experiment.run(request.calibration.to_dict()))
        with self._store.batch():
            if (
                request is self._latest_request
                and request.live_protocol != request.full_protocol
                and self._cache_megabytes <= _MAX_FULL_EVALUATION_MB
            ):
                self._scheduler.workers["slow"].submit(self, partial(self._evaluate_all_cases, request))
            self._start_prefetch()

    def _publish_result(self, request: _Request, result: Result, is_complete: bool = True) -> None:
        """Publish `result`, unless a complete result of this request or a later one has been published."""
        with self._store.batch():
            if request.sequence_number >= self._min_pending_sequence_number:
                if is_complete:
                    self._min_pending_sequence_number = request.sequence_number + 1
                self._store.publish(result=result)

    def _start_prefetch(self) -> None:
        """Prefetch other `restart` values for the latest request, if a view is visible and the walks are slow."""
        request = self._latest_request
        experiment = self._experiment
        if request is None or experiment is None or not _matches_request(experiment, request):
            return
        # With a sampled protocol, idle time is used for the full evaluation instead.
        if (
            self._is_visible
            and request.live_protocol == request.full_protocol
            and self._cache_megabytes >= _MIN_PREFETCH_CACHE_MB
        ):
            self.prefetcher.start(experiment, request.calibration)

    def _evaluate_all_cases(self, request: _Request) -> None:
        """Publish the result for all cases, computed without caches."""
        with track_progress(f"Scoring all {len(request.cases):,} cases", 1):
            sleep_cancellably(_FULL_EVALUATION_DELAY_SECONDS)
            result = Experiment(request.cases, request.full_protocol, cache_mb=0).run(request.calibration.to_dict())
        with self._store.batch():
            if request is self._latest_request:
                self._store.publish(result=result)
