"""A function that runs in the background whenever its inputs change."""

from collections.abc import Callable
from functools import partial
from typing import Any

from bizrec_widgets._utils.progress import Cancelled
from bizrec_widgets.errors import InputError, validate_choice
from bizrec_widgets.workspace.equality import is_same_value
from bizrec_widgets.workspace.error_handling import to_exception
from bizrec_widgets.workspace.jobs.scheduler import JobScheduler

Inputs = tuple[Any, ...]


class Job[T]:
    """The latest result of a background function.

    Attributes
    ----------
    value
        The last return value. It is None before the first run ends, and after a failure.
    inputs
        The inputs that produced `value`. They may be older than the requested inputs.
    error
        The exception raised for the requested inputs, or None.
    stopped
        Whether the user cancelled the run for those inputs.
    """

    def __init__(self, scheduler: JobScheduler, worker: str, on_change: Callable[[], None]) -> None:
        """`on_change` is called inside a batch whenever the result changes."""
        validate_choice("worker", worker, tuple(scheduler.workers))
        self._scheduler = scheduler
        self._worker = scheduler.workers[worker]
        self._on_change = on_change
        self._requested_inputs: Inputs | None = None
        self.value: T | None = None
        self.inputs: Inputs | None = None
        self.error: Exception | None = None
        self.stopped = False
        scheduler.tasks.add(self)

    @property
    def current(self) -> bool:
        """Whether `value` was computed from the requested inputs."""
        return self.inputs is not None and is_same_value(self.inputs, self._requested_inputs)

    @property
    def running(self) -> bool:
        """Whether a result is pending."""
        return self._requested_inputs is not None and not self.current and self.error is None and not self.stopped

    def request(self, function: Callable[..., T], inputs: Inputs) -> None:
        """Submit `function(*inputs)`, unless `inputs` equals the previous request."""
        if is_same_value(inputs, self._requested_inputs):
            return
        self._requested_inputs = inputs
        self.error = None
        self.stopped = False
        self._worker.submit(self, partial(self._execute, function, inputs))

    def mark_stopped(self) -> None:
        """Set `stopped` if the pending run belongs to a cancellable worker."""
        if self.running and self._worker in self._scheduler.cancellable_workers:
            self.stopped = True
            self._on_change()

    def reset(self) -> None:
        """Cancel a run that has not succeeded, so that the next request starts it again."""
        if not self.current:
            self._worker.cancel(self)
            self._requested_inputs = None
            self.error = None
            self.stopped = False

    def _execute(self, function: Callable[..., T], inputs: Inputs) -> None:
        """Call `function` in the worker thread, and store its value or its error."""
        try:
            value = function(*inputs)
        except Cancelled:
            raise
        except BaseException as error:  # User code may raise `SystemExit`.
            self._record_error(inputs, to_exception(error))
            return
        with self._scheduler.notifier.batch():
            if self._requested_inputs is not None and not self.current:
                self.value = value
                self.inputs = inputs
                self.stopped = self.stopped and not self.current
                self._on_change()

    def _record_error(self, inputs: Inputs, error: Exception) -> None:
        """Store `error` for display, unless `inputs` has been superseded."""
        with self._scheduler.notifier.batch():
            if not isinstance(error, InputError):
                self._scheduler.record_failure(error)
            if inputs is self._requested_inputs:
                self.value = None
                self.inputs = None
                self.error = error
                self._on_change()
