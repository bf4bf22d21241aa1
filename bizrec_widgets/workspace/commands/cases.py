"""Commands that replace, edit and select cases."""

from collections.abc import Iterable
from dataclasses import replace

from bizrec_widgets.cases import editing
from bizrec_widgets.cases.casebase import CaseBase, require_case_base
from bizrec_widgets.workspace.state.history import State
from bizrec_widgets.workspace.state.policy_revision import revise_policy
from bizrec_widgets.workspace.state.revision import adapt_work_to_cases, with_items_renamed, with_values_renamed
from bizrec_widgets.workspace.state.store import StateStore
from bizrec_widgets.workspace.state.view_state import ViewState


def open_state(store: StateStore, state: State) -> None:
    """Replace the whole state, and reset the view state."""
    with store.start_transaction(f"Open {state.cases.name}"):
        store.state = state
        store.view_state = ViewState()
        store.publish(pending_import=None)


def replace_cases(store: StateStore, cases: CaseBase) -> None:
    """Replace the case base, and keep the settings that still apply."""
    with store.start_transaction("Change the cases"):
        work = adapt_work_to_cases(store.work, require_case_base(cases))
        work = replace(work, redaction_policy=revise_policy(work.redaction_policy, store.cases, cases))
        store.state = replace(store.state, cases=cases, work=work)
        store.publish(pending_import=None)


def merge_items(store: StateStore, target_item: str, source_items: Iterable[str]) -> None:
    source_items = [source_items] if isinstance(source_items, str) else list(source_items)
    with store.start_transaction("Merge items"):
        cases = editing.with_items_merged(store.cases, target_item, source_items)
        work = with_items_renamed(store.work, store.cases, dict.fromkeys(source_items, target_item))
        store.state = replace(store.state, work=work)
        replace_cases(store, cases)


def merge_values(store: StateStore, column: str, target_value: str, source_values: Iterable[str]) -> None:
    source_values = [source_values] if isinstance(source_values, str) else list(source_values)
    with store.start_transaction("Merge values"):
        cases = editing.with_values_merged(store.cases, column, target_value, source_values)
        work = with_values_renamed(store.work, store.cases, column, dict.fromkeys(source_values, target_value))
        store.state = replace(store.state, work=work)
        replace_cases(store, cases)


def dismiss_duplicates(store: StateStore, names: Iterable[str]) -> None:
    with store.start_transaction("Keep both"):
        store.update(dismissed_twins=[*store.work.dismissed_twins, names])


def set_open_case(store: StateStore, case_id: str | None) -> None:
    """Open and select a case. None closes the open case and keeps the selection."""
    with store.start_transaction():
        store.update(open_case=case_id)
        if case_id is not None:
            store.update(selected_case=case_id)
