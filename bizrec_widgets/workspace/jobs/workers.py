"""A background worker thread, so that jobs never block the kernel's thread."""

import atexit
from collections.abc import Callable, Hashable
from functools import cache, partial
from threading import Condition, Thread, main_thread
from time import monotonic
from weakref import WeakSet

from bizrec_widgets._utils.progress import Cancelled, report_progress_to
from bizrec_widgets.workspace.error_handling import call_logging_errors, to_exception

# A superseded job is cancelled only after this long, so that short jobs still give results during a drag.
_SUPERSEDED_GRACE_SECONDS = 1.0
_PROGRESS_DELAY_SECONDS = 0.5
_PROGRESS_INTERVAL_SECONDS = 0.25  # Jupyter rate-limits messages.
_EXIT_TIMEOUT_SECONDS = 10


class Worker:
    """Runs one job at a time. Only the newest queued job of each key runs. The thread exits when idle."""

    def __init__(self, on_error: Callable[[Exception], None], on_progress: Callable[[str, float], None]) -> None:
        """`on_error` receives a job's exception. `on_progress` receives its label and fraction done, then an empty
        label.

        Exceptions from either callback are only logged, because the thread must survive to run the next job.
        """
        self._on_error = partial(call_logging_errors, on_error)
        self._on_progress = partial(call_logging_errors, on_progress)
        self._queue: dict[Hashable, Callable[[], None]] = {}
        self._condition = Condition()
        self._running_key: Hashable = None
        self._is_cancelled = False
        self._has_reported_progress = False
        self._start_time = 0.0
        self._last_progress_time = 0.0
        self.is_busy = False

    def submit(self, key: Hashable, job: Callable[[], None]) -> None:
        """Queue `job`, replacing any queued job with the same `key`."""
        with self._condition:
            if not main_thread().is_alive():
                return
            _get_started_workers().add(self)
            self._queue[key] = job
            if not self.is_busy:
                Thread(target=self._run_until_idle, name="bizrec", daemon=True).start()
                self.is_busy = True  # Set after `start`, because a thread that fails to start never clears it.

    def cancel(self, key: Hashable = None) -> None:
        """Cancel the job with `key`, or all jobs if it is None. A running job stops at its next progress report."""
        with self._condition:
            if key is None:
                self._queue.clear()
            else:
                self._queue.pop(key, None)
            if key is None or key == self._running_key:
                self._is_cancelled = True

    def wait(self, timeout: float | None = None) -> bool:
        """Block until the worker is idle. Return False if `timeout` seconds elapse first."""
        with self._condition:
            return self._condition.wait_for(lambda: not self.is_busy, timeout)

    def _run_until_idle(self) -> None:
        while self._run_next_job():
            if self._has_reported_progress:
                self._on_progress("", 0)

    def _run_next_job(self) -> bool:
        """Run the oldest queued job. Return False if the queue is empty."""
        with self._condition:
            if not self._queue:
                self._running_key = None
                self.is_busy = False
                self._condition.notify_all()
                return False
            self._running_key = next(iter(self._queue))
            job = self._queue.pop(self._running_key)
            self._is_cancelled = False
            self._has_reported_progress = False
            self._start_time = monotonic()
        try:
            with report_progress_to(self._handle_progress):
                job()
        except Cancelled:
            return True
        except BaseException as error:  # An uncaught error in a thread would not be displayed.
            if not _is_shutdown_error(error):
                self._on_error(to_exception(error))
        return True

    def _handle_progress(self, label: str, fraction_done: float) -> None:
        """Raise `Cancelled` if the job is cancelled or superseded. Otherwise forward its progress, throttled."""
        now = monotonic()
        elapsed_seconds = now - self._start_time
        is_superseded = self._running_key in self._queue
        if self._is_cancelled or (is_superseded and elapsed_seconds > _SUPERSEDED_GRACE_SECONDS):
            raise Cancelled
        if (
            label
            and elapsed_seconds > _PROGRESS_DELAY_SECONDS
            and now - self._last_progress_time > _PROGRESS_INTERVAL_SECONDS
        ):
            self._last_progress_time = now
            self._has_reported_progress = True
            self._on_progress(label, fraction_done)


def _is_shutdown_error(error: BaseException) -> bool:
    """Return whether `error` was raised during interpreter shutdown, when no caller waits for the job."""
    # Executors reject new futures shortly before the main thread ends.
    is_rejected_future = isinstance(error, RuntimeError) and "cannot schedule new futures" in str(error)
    return is_rejected_future or not main_thread().is_alive()


@cache
def _get_started_workers() -> WeakSet[Worker]:
    """Return the workers that have received a job. The first call registers the `atexit` handler that stops them."""
    workers: WeakSet[Worker] = WeakSet()
    atexit.register(_stop_workers, workers)
    return workers


def _stop_workers(workers: WeakSet[Worker]) -> None:
    """Cancel all jobs and wait for them. A daemon thread that is killed in native code can abort the process."""
    for worker in list(workers):
        worker.cancel()
    for worker in list(workers):
        worker.wait(_EXIT_TIMEOUT_SECONDS)
