"""Commands that manage engagements and write them to the case base."""

import re
from dataclasses import replace

from bizrec_widgets.cases import editing
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.workspace.commands.cases import replace_cases
from bizrec_widgets.workspace.commands.names import check_name_available, rename_key
from bizrec_widgets.workspace.state.store import StateStore
from bizrec_widgets.workspace.state.work import DEFAULT_ENGAGEMENT_NAME, create_blank_engagement


def is_default_name(engagement_name: str) -> bool:
    """Return whether `engagement_name` has the form that `add_engagement` generates."""
    return re.fullmatch(r"Client \d+", engagement_name) is not None


def add_engagement(store: StateStore, name: str | None) -> None:
    engagements = store.work.engagements
    if name is None:
        number = len(engagements) + 1
        while f"Client {number}" in engagements:
            number += 1
        name = f"Client {number}"
    check_name_available(name.strip(), engagements)
    store.update("New client", engagement_name=name.strip(), engagement=create_blank_engagement(store.cases))


def switch_engagement(store: StateStore, name: str) -> None:
    store.update("Switch the client", engagement_name=name)


def rename_engagement(store: StateStore, name: str) -> None:
    name = name.strip()
    engagements = rename_key(store.work.engagements, store.work.engagement_name, name)
    store.update("Rename the client", engagements=engagements, engagement_name=name)


def remove_engagement(store: StateStore, name: str | None) -> None:
    work = store.work
    name = work.engagement_name if name is None else name
    if name not in work.engagements:
        raise InputError(f"there is no engagement {name!r}. {suggest_spelling(name, work.engagements)}")
    remaining = {other: engagement for other, engagement in work.engagements.items() if other != name}
    remaining = remaining or {DEFAULT_ENGAGEMENT_NAME: create_blank_engagement(store.cases)}
    current_name = work.engagement_name if work.engagement_name in remaining else list(remaining)[-1]
    store.update(f"Remove {name}", engagements=remaining, engagement_name=current_name)


def add_case_from_engagement(store: StateStore, case_id: str) -> None:
    case_id = str(case_id).strip()
    engagement = store.work.engagement
    if not case_id or case_id in store.cases.case_ids:
        raise InputError(f"the case id {case_id!r} is blank or taken. Choose another.")
    if not engagement.accepted:
        raise InputError("no item has been accepted yet, so there is nothing to keep.")
    with store.start_transaction("Keep as a case"):
        replace_cases(store, editing.with_case(store.cases, case_id, engagement.company, engagement.accepted))
        store.update(engagement=replace(store.work.engagement, customer=case_id))


def update_case_from_engagement(store: StateStore) -> None:
    engagement = store.work.engagement
    if engagement.customer is None:
        raise InputError("this client is none of the cases. Keep it as a new case instead.")
    with store.start_transaction("Update the case"):
        cases = editing.with_case_changed(store.cases, engagement.customer, engagement.company, add=engagement.accepted)
        replace_cases(store, cases)
