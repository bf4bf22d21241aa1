"""The immutable state of a workspace, and its undo history."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.workspace.persistence.work_file import WorkFile
from bizrec_widgets.workspace.state.work import Work

_MAX_STEP_COUNT = 500
# Case bases dominate memory. Beyond the minimum count, they are kept while their total rows fit the limit.
_MIN_CASE_BASE_COUNT = 5
_MAX_ROW_COUNT = 3_000_000


@dataclass(frozen=True)
class State:
    """The cases and the work. All states that derive from one `open` call share a `file`."""

    cases: CaseBase
    work: Work
    file: WorkFile = field(default_factory=WorkFile)

    def is_equivalent_to(self, other: State) -> bool:
        """Return whether the states are equal, including the order of their recommenders and engagements."""
        return (
            self == other
            and list(self.work.comparison) == list(other.work.comparison)
            and list(self.work.engagements) == list(other.work.engagements)
        )


class Step(NamedTuple):
    """An undo or redo target, and the label of the transaction that separates it from the next state."""

    state: State
    label: str


class History:
    """The undo stack, `past`, and the redo stack, `future`."""

    def __init__(self) -> None:
        self.past: list[Step] = []
        self.future: list[Step] = []
        self._drag_id: Hashable = None

    @property
    def can_undo(self) -> bool:
        return bool(self.past)

    @property
    def can_redo(self) -> bool:
        return bool(self.future)

    @property
    def undo_label(self) -> str:
        return self.past[-1].label if self.past else ""

    @property
    def redo_label(self) -> str:
        return self.future[-1].label if self.future else ""

    def record(self, before: State, after: State, label: str, drag: Hashable = None) -> None:
        """Push an undo step. Consecutive steps with the same `drag` are merged, and dropped if they cancel out."""
        self.future.clear()
        if drag is None or drag != self._drag_id:
            self.past.append(Step(before, label))
            self._drag_id = drag
            self._evict_oldest_steps()
        elif self.past[-1].state.is_equivalent_to(after):
            self.past.pop()
            self._drag_id = None

    def undo(self, current: State) -> State:
        """Pop and return the previous state, or `current` if the undo stack is empty."""
        return self._transfer_step(current, source=self.past, target=self.future)

    def redo(self, current: State) -> State:
        """Pop and return the next state, or `current` if the redo stack is empty."""
        return self._transfer_step(current, source=self.future, target=self.past)

    def _transfer_step(self, current: State, source: list[Step], target: list[Step]) -> State:
        """Pop a step from `source` and return its state, pushing `current` onto `target`."""
        if not source:
            return current
        step = source.pop()
        target.append(Step(current, step.label))
        self._drag_id = None
        return step.state

    def _evict_oldest_steps(self) -> None:
        """Drop the steps that exceed `_MAX_STEP_COUNT` or `_MAX_ROW_COUNT`."""
        del self.past[:-_MAX_STEP_COUNT]
        case_bases: set[CaseBase] = set()
        row_count = 0
        for index in reversed(range(len(self.past))):
            cases = self.past[index].state.cases
            if cases in case_bases:
                continue
            case_bases.add(cases)
            row_count += len(cases) + len(cases.selections)
            if len(case_bases) > _MIN_CASE_BASE_COUNT and row_count > _MAX_ROW_COUNT:
                del self.past[: index + 1]
                return
