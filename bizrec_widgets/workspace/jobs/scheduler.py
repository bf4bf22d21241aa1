"""The job scheduler: a workspace's workers, their progress and their errors."""

from functools import partial
from typing import Protocol
from weakref import WeakSet

from bizrec_widgets.errors import InputError
from bizrec_widgets.workspace.error_handling import log
from bizrec_widgets.workspace.jobs.workers import Worker
from bizrec_widgets.workspace.state.notifier import ChangeNotifier


class Task(Protocol):
    """An object that submits jobs, and must be notified when they are cancelled."""

    def mark_stopped(self) -> None:
        """Record that the user cancelled the jobs, so that they do not restart automatically."""

    def reset(self) -> None:
        """Discard unfinished jobs and caches, so that the next request recomputes."""


class JobScheduler:
    """Runs jobs off the kernel's thread, and publishes `progress` and `error` through `notifier`."""

    def __init__(self, notifier: ChangeNotifier) -> None:
        self.notifier = notifier
        # "live" evaluates the sliders, "edit" runs other short jobs, "slow" and "learn" run long jobs, and "files"
        # builds downloads, which must not queue behind those.
        self.workers = {
            name: Worker(self.report_failure, partial(self._publish_progress, name))
            for name in ("live", "edit", "slow", "learn", "files")
        }
        self.cancellable_workers = {self.workers[name] for name in ("edit", "slow", "learn", "files")}
        self.tasks: WeakSet[Task] = WeakSet()
        self._failure: Exception | None = None
        notifier.publish(progress={}, error="")

    @property
    def is_busy(self) -> bool:
        """Whether any job is running or queued."""
        return any(worker.is_busy for worker in self.workers.values())

    def wait(self, timeout: float | None = None) -> None:
        """Block until all workers are idle, and raise the last recorded failure. `timeout` is seconds per worker."""
        if self.notifier.is_in_batch:
            raise InputError("wait() cannot be called inside act() or an observer: it would deadlock.")
        while self.is_busy:
            for worker in self.workers.values():
                if not worker.wait(timeout):
                    raise TimeoutError(f"the workbench is still busy after {timeout} seconds.")
        failure = self._failure
        self._failure = None
        if failure is not None:
            raise failure

    def cancel_long_jobs(self) -> None:
        """Cancel the jobs of `cancellable_workers`. They do not restart for the same inputs."""
        with self.notifier.batch():
            for worker in self.cancellable_workers:
                worker.cancel()
            for task in list(self.tasks):
                task.mark_stopped()

    def reset(self) -> None:
        """Cancel every job and reset every task, so that each can be requested again."""
        for worker in self.workers.values():
            worker.cancel()
        for task in list(self.tasks):
            task.reset()

    def show_error(self, error: Exception) -> None:
        """Show `error` on the banner. Unless it is an `InputError`, also log it and record it for `wait`."""
        if not isinstance(error, InputError):
            self.record_failure(error)
        self.notifier.publish(error=format_error_message(error))

    def record_failure(self, error: Exception) -> None:
        """Log an unexpected `error` with its traceback, and record it for `wait` to raise."""
        log.error("The workbench failed.", exc_info=error)
        self._failure = error

    def report_failure(self, error: Exception) -> None:
        """Show the `error` that ended a job, and record it for `wait` to raise."""
        self._failure = error
        self.show_error(error)

    def _publish_progress(self, worker_name: str, label: str, fraction_done: float) -> None:
        """Publish a worker's progress. An empty `label` means that its job has ended."""
        # A running job may hold a cache entry that the lock's owner is waiting for, so blocking could deadlock.
        if not self.notifier.lock.acquire(blocking=not label):
            return
        try:
            progress = dict(self.notifier.published["progress"])
            progress.pop(worker_name, None)
            if label:
                progress[worker_name] = (label, fraction_done)
            self.notifier.publish(progress=dict(sorted(progress.items())))
        finally:
            self.notifier.lock.release()


def format_error_message(error: Exception) -> str:
    """Return the banner text for `error`."""
    if isinstance(error, InputError):
        return error.sentence
    return f"Something went wrong ({type(error).__name__}: {error}). Your work is unchanged."
