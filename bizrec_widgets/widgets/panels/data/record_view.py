"""Helpers shared by the detail views of a case and of an item."""

from collections.abc import Mapping

import numpy as np
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.widgets.controls.html import action
from bizrec_widgets.widgets.panels.data.records import count_holders

MAX_OPTION_COUNT = 4000


def render_record_header(name: str, record_type: str, record_id: str, is_editing: bool) -> Markup:
    """Render `name` with the actions `edit-`, `delete-` and `close-`, each followed by `record_type`."""
    return markup.render_tag(
        "div",
        markup.render_heading(name),
        action("Done" if is_editing else "Edit", f"edit-{record_type}", record_id),
        action("Delete", f"delete-{record_type}", record_id),
        action("Close", f"close-{record_type}", record_id),
        kind="bz-record-head",
    )


def render_definition_list(values: Mapping[str, object]) -> Markup:
    """Render `values`, a mapping from title to value, without truncation."""
    blank = markup.render_tag("span", "blank", kind="bz-hint")
    pairs = [
        markup.render_tag("dt", title) + markup.render_tag("dd", value or blank) for title, value in values.items()
    ]
    return markup.render_tag("dl", *pairs, kind="bz-facts")


def list_item_options(cases: CaseBase) -> list[str]:
    """Return autocomplete options for items, by descending popularity. Items that share a name are listed by id."""
    popular_indices = np.argsort(-count_holders(cases), kind="stable")[:MAX_OPTION_COUNT]
    names, counts = np.unique(cases.item_names, return_counts=True)
    is_ambiguous = np.isin(cases.item_names[popular_indices], names[counts > 1])
    return np.where(is_ambiguous, cases.item_ids[popular_indices], cases.item_names[popular_indices]).tolist()
