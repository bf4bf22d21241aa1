"""The optional definition, category and subcategory columns of the item list."""

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.cases.casebase import CaseBase


def get_item_definitions(cases: CaseBase) -> Array:
    """Return [items]: each item's definition, or ""."""
    return _get_item_column(cases, "definition", "description")


def get_item_categories(cases: CaseBase) -> Array:
    """Return [items]: each item's category, or ""."""
    return _get_item_column(cases, "category")


def get_item_subcategories(cases: CaseBase) -> Array:
    """Return [items]: each item's subcategory, or ""."""
    return _get_item_column(cases, "subcategory")


def _get_item_column(cases: CaseBase, *column_names: str) -> Array:
    """Return [items]: the first of `column_names` that the item list has, or empty strings."""
    columns = {normalize_header(column): column for column in cases.items}
    for column_name in column_names:
        if column_name in columns:
            return cases.items[columns[column_name]].to_numpy(dtype=object)
    return np.full(len(cases.items), "", dtype=object)
