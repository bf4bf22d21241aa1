"""Edit operations on a case base. Each returns a new, validated case base and leaves its argument unchanged."""

from bizrec_widgets.cases.editing.case_rows import with_case, with_case_changed, without_cases
from bizrec_widgets.cases.editing.item_rows import with_item, with_item_changed, without_items
from bizrec_widgets.cases.editing.knowledge import with_kind, with_node, with_rules, with_schema
from bizrec_widgets.cases.editing.vocabulary import with_aliases, with_items_merged, with_values_merged

__all__ = [
    "with_aliases",
    "with_case",
    "with_case_changed",
    "with_item",
    "with_item_changed",
    "with_items_merged",
    "with_kind",
    "with_node",
    "with_rules",
    "with_schema",
    "with_values_merged",
    "without_cases",
    "without_items",
]
