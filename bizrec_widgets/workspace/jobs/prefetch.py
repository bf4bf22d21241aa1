"""Prefetch results for other `restart` values in idle time. It is the only slider that invalidates every walk."""

import time
from collections.abc import Callable
from functools import partial

from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.evaluation.experiment import Experiment, run_transiently
from bizrec_widgets.evaluation.protocols.standard import Protocol
from bizrec_widgets.evaluation.results.result import Result
from bizrec_widgets.recommenders.walk.random_walk import RESTART
from bizrec_widgets.workspace.jobs.scheduler import JobScheduler
from bizrec_widgets.workspace.jobs.workers import Worker
from bizrec_widgets.workspace.state.calibration import CalibrationSet

type _CacheKey = tuple[CaseBase, Protocol, CalibrationSet]

_DEBOUNCE_SECONDS = 0.3
_POLL_INTERVAL_SECONDS = 0.05


class RestartPrefetcher:
    """Caches a result for each step of the restart slider, while all other settings are unchanged.

    Results are small, so all are kept. Their walks are transient, so they evict nothing from the experiment's cache.
    `Workspace.wait` does not wait for the prefetcher.
    """

    def __init__(self, scheduler: JobScheduler) -> None:
        self._scheduler = scheduler
        self.worker = Worker(scheduler.report_failure, lambda label, fraction_done: None)
        self._cache_key: _CacheKey | None = None
        self._centre_restart: float | None = None  # Steps are prefetched in order of distance from this value.
        self._results: dict[float, Result] = {}

    def get_result(self, cases: CaseBase, protocol: Protocol, calibration: CalibrationSet) -> Result | None:
        """Return the prefetched result, if any. Clear the cache if anything but `restart` has changed."""
        if self._cache_key != _make_cache_key(cases, protocol, calibration):
            self.reset()
        return self._results.get(calibration.restart)

    def start(self, experiment: Experiment, calibration: CalibrationSet) -> None:
        """Start prefetching around `calibration.restart`, replacing a job that is centred on another value."""
        cache_key = _make_cache_key(experiment.cases, experiment.protocol, calibration)
        if self._cache_key != cache_key:
            self.reset()
            self._cache_key = cache_key
        if self._centre_restart != calibration.restart:
            self._centre_restart = calibration.restart
            self.worker.cancel()
            self.worker.submit(self, partial(self._prefetch, experiment, calibration, self._results))

    def reset(self) -> None:
        """Cancel the job and clear the cache."""
        self.worker.cancel()
        self._cache_key = None
        self._centre_restart = None
        self._results = {}

    def _prefetch(self, experiment: Experiment, calibration: CalibrationSet, results: dict[float, Result]) -> None:
        """Fill `results`, nearest steps first, pausing while the scheduler is busy."""
        sleep_cancellably(_DEBOUNCE_SECONDS)
        low, high, step = RESTART.slider
        restarts = [round(low + step * index, 6) for index in range(round((high - low) / step) + 1)]
        for restart in sorted(restarts, key=lambda restart: abs(restart - calibration.restart)):
            sleep_cancellably(0, should_keep_sleeping=lambda: self._scheduler.is_busy)
            if restart not in results:
                results[restart] = run_transiently(experiment, calibration.with_restart(restart).to_dict())


def sleep_cancellably(seconds: float, should_keep_sleeping: Callable[[], bool] = lambda: False) -> None:
    """Sleep for `seconds` and then while `should_keep_sleeping()` is true, polling for the job's cancellation."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline or should_keep_sleeping():
        with track_progress("", 1):
            time.sleep(_POLL_INTERVAL_SECONDS)


def _make_cache_key(cases: CaseBase, protocol: Protocol, calibration: CalibrationSet) -> _CacheKey:
    """Return everything that the results depend on, except `restart`."""
    return cases, protocol, calibration.with_restart(RESTART.slider[0])
