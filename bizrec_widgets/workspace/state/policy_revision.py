"""Update a redaction policy after an edit of the cases, so that the edit discloses nothing."""

from dataclasses import replace

import numpy as np

from bizrec_widgets.advice.redaction.policy import RedactionPolicy
from bizrec_widgets.advice.redaction.redactor import find_allowed_items, list_client_names
from bizrec_widgets.cases.casebase import CaseBase


def revise_policy(policy: RedactionPolicy, before: CaseBase, after: CaseBase) -> RedactionPolicy:
    """Return `policy` for the case base `after`, which replaces `before`."""
    if after.cases is not before.cases:
        former_clients = list_client_names(before).union(policy.former_clients) - list_client_names(after)
        policy = replace(policy, former_clients=tuple(former_clients))
    removed = np.flatnonzero(~before.item_ids.isin(after.item_ids))
    if not len(removed):
        return policy
    is_allowed = find_allowed_items(before, policy)
    allowed_ids = set(before.item_ids[is_allowed])
    released = set(policy.released_items)
    withheld = set(policy.withheld_items)
    former_items = set(policy.former_items)
    for index in removed:
        item = before.item_ids[index]
        texts = {item, before.item_names[index]}
        released.discard(item)  # Another item may reuse the id.
        if not is_allowed[index]:
            former_items |= texts
        elif not policy.is_catalogue_released:
            released |= {text for text in texts if text.casefold() in after.item_aliases}
        # A merge adds the holders of other names to the remaining item. They are no support for its own name.
        merge_target = after.item_aliases.get(item.casefold())
        if merge_target is not None and merge_target not in allowed_ids:
            withheld.add(merge_target)
    return replace(
        policy, released_items=tuple(released), withheld_items=tuple(withheld), former_items=tuple(former_items)
    )
