"""Memoisation by function and settings, within a memory budget."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import count
from threading import RLock
from types import MethodType
from typing import Any
from weakref import finalize, ref

from bizrec_widgets._utils.caching.budget import Budget, Entry, Slot
from bizrec_widgets._utils.caching.sizes import estimate_size_bytes

DEFAULT_MEGABYTES = 750
_MISSING = object()
_cache_ids = count(1)
_transient_entries: ContextVar[list[Entry] | None] = ContextVar("transient_entries", default=None)


@dataclass
class _LazyValue:
    """A value that the first requesting thread computes while the others wait on `lock`."""

    value: Any = _MISSING
    lock: RLock = field(default_factory=RLock)


class Cache:
    """A thread-safe cache of the values fitted on one case base.

    The key is the function and its settings, which must be hashable. Pass a named function or a method: a lambda or a
    `partial` is a new object each time, and never gives a cache hit.

    >>> def count_cases(cases, item):
    ...     print("counting")
    ...     return sum(item in case for case in cases)
    >>> cache = Cache(megabytes=10)
    >>> [cache.fit_case_base(count_cases, ["ab", "b"], "b") for _ in range(2)]
    counting
    [2, 2]

    Entries are evicted when the budget is exceeded. A new value also evicts the values of the same function that
    were unused in its last two rounds, so that dragging a slider does not fill the memory.
    """

    def __init__(self, megabytes: float = DEFAULT_MEGABYTES, *, _budget: Budget | None = None) -> None:
        """`megabytes` is the budget of this cache and its children together."""
        self._budget = _budget or Budget(int(megabytes * 2**20))
        self._slots: dict[Hashable, Slot] = {}
        self._entries: list[dict[Hashable, Entry]] = []
        self.cache_id = next(_cache_ids)
        finalize(self, _mark_orphaned, self._budget, self._entries).atexit = False

    def create_child(self) -> Cache:
        """Return an empty cache on the same budget, for a batch or for another case base, such as a fold."""
        return Cache(_budget=self._budget)

    @property
    def limit(self) -> int:
        """The size of the shared budget, in bytes."""
        return self._budget.limit

    @property
    def size(self) -> int:
        """The bytes used by all caches on the shared budget."""
        with self._budget.lock:
            self._budget.evict_orphans()
            return self._budget.used_bytes

    def fit_case_base[Subject, *Settings, T](
        self, fit: Callable[[Subject, *Settings], T], cases: Subject, *settings: *Settings
    ) -> T:
        """Return `fit(cases, *settings)`, memoised. `cases` must be this cache's case base."""
        return self.call(fit, cases, settings)

    def call[T](
        self,
        function: Callable[..., T],
        subject: object,
        settings: tuple[Any, ...],
        *,
        subject_key: Hashable = None,
        batch: Cache | None = None,
        shared: Sequence[object] = (),
    ) -> T:
        """Return `function(subject, *settings)`, memoised per `subject_key` and `settings`.

        `batch` is the cache of the requesting query batch; it is `self` for a per-batch value. `subject` and the
        objects in `shared` are excluded from the value's size.
        """
        slot_key, key = _make_keys(function, subject_key, settings)
        return self._get_or_compute(
            slot_key, key, lambda: function(subject, *settings), batch, (subject, *settings, *shared)
        )

    def _get_or_compute[T](
        self,
        slot_key: tuple[Hashable, Hashable],
        settings: Hashable,
        compute: Callable[[], T],
        batch: Cache | None,
        shared: Sequence[object],
    ) -> T:
        """Return the cached value. On a miss, call `compute` without holding the budget's lock."""
        with self._budget.lock:
            slot, entry = self._get_or_create_entry(slot_key, settings, is_batch_value=batch is self)
            self._budget.record_use(entry, batch.cache_id if batch else None)
            lazy_value = slot[settings]
        with lazy_value.lock:
            if lazy_value.value is _MISSING:
                lazy_value.value = compute()
                size_bytes = estimate_size_bytes(lazy_value.value, (self, self._budget, *shared))
                with self._budget.lock:
                    if slot.entries.get(settings) is entry:
                        self._budget.allocate(entry, size_bytes)
            return lazy_value.value

    def _get_or_create_entry(
        self, slot_key: tuple[Hashable, Hashable], settings: Hashable, is_batch_value: bool
    ) -> tuple[Slot, Entry]:
        """Return the slot and the entry. Creating a non-transient entry evicts the stale entries of its slot."""
        slot = self._slots.get(slot_key)
        if slot is None:
            slot = self._slots[slot_key] = Slot()
            self._entries.append(slot.entries)
        transient_entries = _transient_entries.get()
        if transient_entries is None and slot.last_round != self._budget.round:
            slot.previous_round = slot.last_round
            slot.last_round = self._budget.round
        entry = slot.entries.get(settings)
        if entry is None:
            is_case_base_fit = not is_batch_value and slot_key[1] is None
            entry = Entry(
                ref(slot), settings, is_batch_value, is_case_base_fit, is_transient=transient_entries is not None
            )
            if transient_entries is None:
                for stale_entry in [other for other in slot.entries.values() if other.last_round < slot.previous_round]:
                    self._budget.evict(stale_entry)
            else:
                transient_entries.append(entry)
            slot.entries[settings] = entry
            slot[settings] = _LazyValue()
        elif transient_entries is None:
            entry.is_transient = False
        return slot, entry

    def put[T](self, fit: Callable[..., T], settings: tuple[Any, ...], value: T) -> None:
        """Store `value` as the result of `fit_case_base` for `fit` and `settings`, unless one is cached."""
        self._get_or_compute((fit, None), settings, lambda: value, None, ())

    def start_round(self) -> None:
        """Mark the start of a run over all batches, for every cache on this budget."""
        if not self.is_transient:
            with self._budget.lock:
                self._budget.round += 1

    @contextmanager
    def transient_scope(self) -> Iterator[None]:
        """Let a block use the caches on this budget without leaving new entries.

        New values do not replace stale ones, and are evicted on exit unless also requested outside such a block.
        """
        entries: list[Entry] = []
        token = _transient_entries.set(entries)
        try:
            yield
        finally:
            _transient_entries.reset(token)
            with self._budget.lock:
                self._evict_transient(entries)

    @property
    def is_transient(self) -> bool:
        """Whether the caller is inside `transient_scope`."""
        return _transient_entries.get() is not None

    def finish_batch(self) -> None:
        """Evict this batch cache's transient entries now, before `transient_scope` exits."""
        if self.is_transient:
            with self._budget.lock:
                self._evict_transient([entry for slot_entries in self._entries for entry in slot_entries.values()])

    def _evict_transient(self, entries: list[Entry]) -> None:
        """Evict the transient entries among `entries`. The caller must hold the budget's lock."""
        for entry in entries:
            if entry.is_transient:
                self._budget.evict(entry)

    def invalidate(self, function: Callable[..., object]) -> None:
        """Evict the value that `function` returned without settings, for this cache's batch or case base."""
        slot_key, key = _make_keys(function, None, ())
        with self._budget.lock:
            entry = self._slots.get(slot_key, Slot()).entries.get(key)
            if entry is not None:
                self._budget.evict(entry)

    def clear(self) -> None:
        """Evict this cache's values. Child caches are unaffected."""
        with self._budget.lock:
            for entries in self._entries:
                for entry in list(entries.values()):
                    self._budget.evict(entry)

    def __reduce__(self) -> tuple[type, tuple[float]]:
        """Pickle only the size of the budget, since all values can be recomputed."""
        return Cache, (self.limit / 2**20,)


def _make_keys(
    function: Callable[..., object], subject_key: Hashable, settings: tuple[Any, ...]
) -> tuple[tuple[Hashable, Hashable], Hashable]:
    """Return (slot key, key within the slot). The instance of a bound method counts as a setting."""
    if isinstance(function, MethodType):
        return (function.__func__, subject_key), (function.__self__, *settings)
    return (function, subject_key), settings


def _mark_orphaned(budget: Budget, entries: list[dict[Hashable, Entry]]) -> None:
    """Queue a collected cache's entries for eviction. As a finaliser it can run at any time, so it takes no lock."""
    for slot_entries in entries:
        budget.orphaned_entries.extend(list(slot_entries.values()))
