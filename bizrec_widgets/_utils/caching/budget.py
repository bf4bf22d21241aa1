"""The memory budget shared by related caches, and its eviction policy."""

from collections import OrderedDict, deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from threading import Lock, Thread, current_thread
from typing import Any
from weakref import WeakKeyDictionary, ref

_MAX_PINNED_FIT_BYTES = 2**21


class Slot(dict[Hashable, Any]):
    """The values of one function for one subject, keyed by settings. Its cache owns it; entries refer to it weakly."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: dict[Hashable, Entry] = {}
        self.last_round = -1
        self.previous_round = -1


@dataclass(eq=False)
class Entry:
    """The metadata of one cached value. It has no strong reference to the value, which is freed with its cache."""

    slot: ref[Slot]
    settings: Hashable
    is_batch_value: bool
    is_case_base_fit: bool
    last_round: int = 0
    size: int = 0
    is_transient: bool = False  # Whether it has been requested only inside `Cache.transient_scope`.

    @property
    def is_evictable(self) -> bool:
        """False for a small fit of the whole case base, which frees little memory and may be slow to recompute."""
        return self.size > (_MAX_PINNED_FIT_BYTES if self.is_case_base_fit else 0)


@dataclass
class _WorkingSet:
    """The entries that one thread is using: those of its current batch, and the fits of its previous batch."""

    batch_id: int = 0
    current_entries: set[Entry] = field(default_factory=set)
    previous_fits: set[Entry] = field(default_factory=set)


class Budget:
    """Tracks the size of all entries, and evicts entries to stay within `limit` bytes. Callers must hold `lock`.

    A thread's working set is never evicted, so a budget that is too small causes recomputation between runs, but not a
    refit of the partition for every batch of one run.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used_bytes = 0
        self.round = 0
        self.lock = Lock()
        # Entries of garbage-collected caches. Appended to without the lock.
        self.orphaned_entries: deque[Entry] = deque()
        # Both are ordered from least to most recently used.
        self._batch_entries: OrderedDict[Entry, None] = OrderedDict()
        self._fit_entries: OrderedDict[Entry, None] = OrderedDict()
        self._working_sets: WeakKeyDictionary[Thread, _WorkingSet] = WeakKeyDictionary()

    def record_use(self, entry: Entry, batch_id: int | None) -> None:
        """Record that the current thread uses `entry`, for the batch `batch_id` if that is given."""
        entry.last_round = self.round
        entries = self._get_queue(entry)
        entries[entry] = None
        entries.move_to_end(entry)
        working_set = self._working_sets.get(current_thread())
        if working_set is None:
            working_set = self._working_sets[current_thread()] = _WorkingSet()
        if batch_id is not None and batch_id != working_set.batch_id:
            working_set.batch_id = batch_id
            working_set.previous_fits = {
                used_entry for used_entry in working_set.current_entries if not used_entry.is_batch_value
            } or working_set.previous_fits
            working_set.current_entries = set()
        working_set.current_entries.add(entry)

    def allocate(self, entry: Entry, size_bytes: int) -> None:
        """Add `size_bytes` for the new value of `entry`, and evict other entries if that exceeds the limit."""
        entry.size = size_bytes
        self.used_bytes += size_bytes
        self.evict_orphans()
        excess_bytes = self.used_bytes - self.limit
        if excess_bytes <= 0:
            return
        in_use = set().union(
            *(working_set.current_entries | working_set.previous_fits for working_set in self._working_sets.values())
        )
        victims: dict[Entry, None] = {}
        for candidate in self._iter_eviction_candidates():
            if excess_bytes <= 0:
                break
            if candidate.is_evictable and candidate not in in_use and candidate not in victims:
                victims[candidate] = None
                excess_bytes -= candidate.size
        for victim in victims:
            self.evict(victim)

    def evict(self, entry: Entry) -> None:
        """Remove `entry` and its value."""
        self._get_queue(entry).pop(entry, None)
        self.used_bytes -= entry.size
        entry.size = 0
        slot = entry.slot()
        if slot is not None and slot.entries.get(entry.settings) is entry:
            del slot.entries[entry.settings]
            del slot[entry.settings]

    def evict_orphans(self) -> None:
        """Release the entries of garbage-collected caches."""
        while self.orphaned_entries:
            self.evict(self.orphaned_entries.popleft())

    def _get_queue(self, entry: Entry) -> OrderedDict[Entry, None]:
        return self._batch_entries if entry.is_batch_value else self._fit_entries

    def _iter_eviction_candidates(self) -> Iterator[Entry]:
        """Yield the entries unused in the last two rounds, then batch values, then fits, which serve many batches.

        Runs access the batches cyclically, so LRU would evict each batch value just before its next use. Batch values
        are therefore evicted most recently used first.
        """
        for entries in (self._batch_entries, self._fit_entries):
            for entry in entries:
                if entry.last_round >= self.round - 1:
                    break
                yield entry
        yield from reversed(self._batch_entries)
        yield from self._fit_entries
