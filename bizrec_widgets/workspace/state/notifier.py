"""The workspace's lock, and change notifications that are batched until the lock is released."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import RLock, get_ident
from typing import Any

from bizrec_widgets.workspace.equality import is_same_value
from bizrec_widgets.workspace.error_handling import call_each

type Listener = Callable[[set[str]], None]
type Observer = Callable[[str, Any, Any], None]


class ChangeNotifier:
    """Serialises access from several threads. Each reads and writes inside `batch`, so it sees no partial change.

    `published` holds the values that are derived and never undone, such as results and progress.
    """

    def __init__(self, observer: Observer | None = None) -> None:
        """`observer` is called synchronously with the name, the old value and the new value of each change."""
        self.lock = RLock()
        self.published: dict[str, Any] = {}
        self.is_drawing = False
        self._observer = observer
        self._batch_thread_id: int | None = None
        self._changed_names: set[str] = set()
        self._listeners: list[Listener] = []
        self._deferred_calls: dict[Callable[[], None], None] = {}

    def add_listener(self, listener: Listener) -> None:
        """Call `listener` after each batch, with the names of the values that changed."""
        self._listeners = [*self._listeners, listener]

    def remove_listener(self, listener: Listener) -> None:
        self._listeners = [other for other in self._listeners if other != listener]

    @property
    def is_in_batch(self) -> bool:
        """Whether the calling thread is inside `batch`."""
        return self._batch_thread_id == get_ident()

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Hold the lock, and postpone listeners and deferred calls until the outermost batch ends.

        All of them then run, even if one raises. The first error is raised afterwards.
        """
        if self.is_in_batch:
            yield
            return
        with self.lock:
            self._batch_thread_id = get_ident()
            try:
                yield
            finally:
                try:
                    call_each(self._drain_pending_calls())
                finally:
                    self._batch_thread_id = None

    @contextmanager
    def lock_for_drawing(self) -> Iterator[None]:
        """Open a read-only batch: a transaction inside it raises `RuntimeError`."""
        with self.batch():
            was_drawing = self.is_drawing
            self.is_drawing = True
            try:
                yield
            finally:
                self.is_drawing = was_drawing

    def defer(self, call: Callable[[], None]) -> None:
        """Run `call` when the current batch ends, or immediately outside a batch. Duplicates run once."""
        with self.batch():
            self._deferred_calls[call] = None

    def publish(self, **values: object) -> None:
        """Update `published`, and notify of each value that differs. Thread-safe."""
        with self.batch():
            call_each(partial(self._publish_value, name, value) for name, value in values.items())

    def mark_changed(self, name: str) -> None:
        """Report `name` to the listeners at the end of the batch."""
        with self.batch():
            self._changed_names.add(name)

    def _publish_value(self, name: str, value: object) -> None:
        old_value = self.published.get(name)
        self.published[name] = value
        self._notify_if_changed(name, old_value, value)

    def _notify_if_changed(self, name: str, old_value: object, new_value: object) -> None:
        if not is_same_value(old_value, new_value):
            self.mark_changed(name)
            if self._observer is not None:
                self._observer(name, old_value, new_value)

    def _drain_pending_calls(self) -> Iterator[Callable[[], None]]:
        """Yield the listener calls and the deferred calls, including those that they cause in turn."""
        while self._changed_names or self._deferred_calls:
            if self._changed_names:
                names = self._changed_names
                self._changed_names = set()
                for listener in self._listeners:
                    yield partial(listener, names)
            else:
                call = next(iter(self._deferred_calls))
                del self._deferred_calls[call]
                yield call
