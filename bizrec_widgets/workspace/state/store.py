"""The state store. State changes only in transactions, and one that edits the cases or the work is an undo step."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError
from bizrec_widgets.workspace.error_handling import call_each
from bizrec_widgets.workspace.state.history import History, State
from bizrec_widgets.workspace.state.notifier import ChangeNotifier, Observer
from bizrec_widgets.workspace.state.view_state import VIEW_VALIDATORS, ViewState
from bizrec_widgets.workspace.state.work import Work


class StateStore(ChangeNotifier):
    """Holds `state`, `view_state` and `history`. Assign `state` and `view_state` only inside `start_transaction`."""

    def __init__(
        self, state: State, observer: Observer, on_state_change: Callable[[State], None], has_cases: bool = True
    ) -> None:
        """`on_state_change` receives the previous state, before `observer` is called.

        `has_cases` is False while `state` is a placeholder for a pending import.
        """
        super().__init__(observer)
        self.state = state
        self.view_state = ViewState()
        self.history = History()
        self.has_cases = has_cases
        self._on_state_change = on_state_change
        self._is_in_transaction = False
        self._transaction_label = ""

    @property
    def cases(self) -> CaseBase:
        return self.state.cases

    @property
    def work(self) -> Work:
        return self.state.work

    @contextmanager
    def start_transaction(self, label: str = "", drag: Hashable = None) -> Iterator[None]:
        """Commit the block's changes as one undo step, or roll them back if it raises. See `Workspace.act`."""
        with self.batch():
            if self.is_drawing:
                raise RuntimeError("Drawing may not change the workspace. Change it in an event handler.")
            previous_state, previous_view = self.state, self.view_state
            is_outermost = not self._is_in_transaction
            if is_outermost or not self._transaction_label:
                self._transaction_label = label
            self._is_in_transaction = True
            try:
                yield
            except BaseException:
                self.state, self.view_state = previous_state, previous_view
                raise
            finally:
                self._is_in_transaction = not is_outermost
            if is_outermost:
                self._commit(previous_state, previous_view, drag)

    def update(self, label: str = "", /, **values: object) -> None:
        """Validate and set fields of the work and of the view state, in one transaction named `label`."""
        view_values = {name: values.pop(name) for name in VIEW_VALIDATORS if name in values}
        with self.start_transaction(label):
            self.view_state = self.view_state.replace_validated(self.cases, **view_values)
            if values:
                self.state = replace(self.state, work=self.work.replace_validated(self.cases, **values))

    def undo(self) -> None:
        with self._navigate_history():
            self.state = self.history.undo(self.state)

    def redo(self) -> None:
        with self._navigate_history():
            self.state = self.history.redo(self.state)

    def revert_cases(self) -> None:
        """Undo up to and including the last step that changed the cases, if there is one."""
        with self._navigate_history():
            cases = self.cases
            while self.cases is cases and any(step.state.cases is not cases for step in self.history.past):
                self.state = self.history.undo(self.state)

    @contextmanager
    def _navigate_history(self) -> Iterator[None]:
        """Let the block replace the state without recording a step, and notify afterwards."""
        with self.batch():
            if self._is_in_transaction:
                raise InputError("undo(), redo() and revert() cannot be called inside act().")
            previous_state, previous_view = self.state, self.view_state
            yield
            self._notify_transition(previous_state, previous_view)

    def _commit(self, previous_state: State, previous_view: ViewState, drag: Hashable) -> None:
        """End the outermost transaction. It is an undo step only if it changed the cases or the work."""
        if self.state.is_equivalent_to(previous_state):
            self.state = previous_state
        else:
            self.history.record(previous_state, self.state, self._transaction_label, drag)
        self._notify_transition(previous_state, previous_view)

    def _notify_transition(self, previous_state: State, previous_view: ViewState) -> None:
        """Drop stale view state and send every notification, even if one raises, since the change is committed."""
        self.view_state = self.view_state.drop_stale_values(previous_view, previous_state, self.state)
        if not self.has_cases and self.cases is not previous_state.cases:
            self.has_cases = True
            self.history = History()  # Undo must not restore the placeholder.
        notifications = [partial(self.publish, error="")]
        if self.state is not previous_state:
            notifications += [partial(self._on_state_change, previous_state), partial(self.mark_changed, "state")]
        old_values = _get_trait_values(previous_state, previous_view)
        for name, value in _get_trait_values(self.state, self.view_state).items():
            notifications.append(partial(self._notify_if_changed, name, old_values[name], value))
        call_each(notifications)


def _get_trait_values(state: State, view_state: ViewState) -> dict[str, object]:
    return {"cases": state.cases, "engagement": state.work.engagement, **state.work.values(), **vars(view_state)}
