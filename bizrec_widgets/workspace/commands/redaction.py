"""Commands that change the redaction policy."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from bizrec_widgets.cases.casebase import normalize_ids
from bizrec_widgets.cases.revision import require_item_index
from bizrec_widgets.workspace.state.store import StateStore


def release_items(store: StateStore, items: Iterable[str]) -> None:
    with store.start_transaction("Release items"):
        _move_items(store, items, source="withheld_items", target="released_items")


def withhold_items(store: StateStore, items: Iterable[str]) -> None:
    with store.start_transaction("Withhold items"):
        _move_items(store, items, source="released_items", target="withheld_items")


def release_catalogue(store: StateStore, is_released: bool) -> None:
    with store.start_transaction("Release the catalogue" if is_released else "Revoke the catalogue’s release"):
        store.update(redaction_policy=replace(store.work.redaction_policy, is_catalogue_released=is_released))


def _move_items(store: StateStore, items: Iterable[str], source: str, target: str) -> None:
    """Move `items` from the policy's field `source` to its field `target`."""
    cases = store.cases
    policy = store.work.redaction_policy
    engagement_items = {*store.work.engagement.accepted, *store.work.engagement.rejected}
    names_by_id = {}
    for item in normalize_ids(items, "items"):
        if item in engagement_items and cases.find_item(item) is None:
            names_by_id[item] = item
        else:
            index = require_item_index(cases, item)
            names_by_id[cases.item_ids[index]] = cases.item_names[index]
    changes: dict[str, Any] = {
        source: set(getattr(policy, source)).difference(names_by_id, names_by_id.values()),
        target: (*getattr(policy, target), *names_by_id),
    }
    store.update(redaction_policy=replace(policy, **changes))
