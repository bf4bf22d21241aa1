"""Progress reporting: to a callback, which may cancel the work, or else to a progress bar."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import Any

type ProgressCallback = Callable[[str, float], None]  # Receives a label and the completed fraction.
_progress_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)
_BAR_DELAY_SECONDS = 3


class Cancelled(Exception):
    """Raised by a progress callback to cancel the work."""


@contextmanager
def report_progress_to(callback: ProgressCallback) -> Iterator[None]:
    """Send the progress of every `track_progress` block inside this block to `callback`."""
    token = _progress_callback.set(callback)
    try:
        yield
    finally:
        _progress_callback.reset(token)


@contextmanager
def track_progress(label: str, step_count: float) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each step. A nested block reports a fraction of the outer block's next step."""
    callback = _progress_callback.get()
    bar = _DelayedProgressBar(label, step_count)
    completed_count = 0

    def report(inner_label: str = "", step_fraction: float = 0) -> None:
        """Report the progress under this block's `label`, ignoring `inner_label`."""
        if callback:
            callback(label, min((completed_count + step_fraction) / max(step_count, 1), 1))
        else:
            bar.update(completed_count)

    def advance() -> None:
        nonlocal completed_count
        completed_count += 1
        report()

    try:
        with report_progress_to(report):
            report()
            yield advance
    finally:
        bar.close()


class _DelayedProgressBar:
    """A progress bar that appears after `_BAR_DELAY_SECONDS`, and only in a terminal or a notebook."""

    def __init__(self, label: str, step_count: float) -> None:
        self._label = label
        self._step_count = step_count
        self._show_time = time.monotonic() + _BAR_DELAY_SECONDS
        self._bar: Any = None
        self._lock = Lock()

    def update(self, completed_count: int) -> None:
        is_visible = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        if time.monotonic() < self._show_time or not is_visible:
            return
        with self._lock:
            if self._bar is None:
                from tqdm import tqdm

                # tqdm's monitor thread never exits. A subclass disables it without affecting other bars.
                bar_class = type("Bar", (tqdm,), {"monitor_interval": 0})
                self._bar = bar_class(desc=self._label, total=self._step_count, initial=completed_count, leave=False)
            self._bar.update(completed_count - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
