"""Add, change and delete items."""

from collections.abc import Iterable, Mapping

import pandas as pd

from bizrec_widgets._utils.parsing.table import STANDARD_COLUMNS
from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.attributes.attribute import Attribute
from bizrec_widgets.attributes.kind import AttributeContext
from bizrec_widgets.cases import revision
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.orders.currency import check_amount_currency
from bizrec_widgets.cases.schema.columns import ITEM_AMOUNTS, find_amount_column
from bizrec_widgets.errors import InputError, suggest_spelling


def with_item(cases: CaseBase, item: str, columns: Mapping[str, object] | None = None) -> CaseBase:
    """Add an item to the item list.

    Parameters
    ----------
    cases : CaseBase
    item : str
        Its id, which no item may have as its id, name or alias.
    columns : mapping, optional
        Its name, category, subcategory, description, price, margin, or any other column of the item list.

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> editing.with_item(bz.sample("wholesale"), "A1", {"name": "Oat milk"}).item_names[0]
    'Oat milk'
    """
    item = to_cell_text(item)
    if not item:
        raise InputError("a new item needs an id.")
    if item.casefold() in cases.item_aliases or item.casefold() in cases.item_ids.str.casefold():
        raise InputError(f"the item id {item!r} is taken. Choose another, or change that item.")
    cells = _normalize_item_values(cases, columns)
    for name in (item, cells.get("name") or item):
        _check_name_available(cases, name, item)
    row = pd.DataFrame([cells | {"item": item}])
    return revision.finalize_edit(revision.with_item_list(cases, revision.append_rows(cases.items, row)))


def with_item_changed(cases: CaseBase, item: str, columns: Mapping[str, object]) -> CaseBase:
    """Change an item's row of the item list.

    Parameters
    ----------
    cases : CaseBase
    item : str
        Its id, name or alias.
    columns : mapping
        New values, by column. A blank clears one, and the other columns stay. A new name must not be the id, name or
        alias of another item.

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> float(editing.with_item_changed(bz.sample("wholesale"), "P001", {"price": "9,50 €"}).item_prices[0])
    9.5
    """
    index = revision.require_item_index(cases, item)
    row = cases.items.iloc[index].to_dict() | _normalize_item_values(cases, columns)
    if row["item"] != cases.item_ids[index]:
        raise InputError("an item keeps its id. Add a new item, and merge this one into it.")
    name = row["name"] or row["item"]
    if name.casefold() != cases.item_names[index].casefold():  # An import may contain duplicate names.
        _check_name_available(cases, name, row["item"])
    items = revision.append_rows(cases.items.drop(index=index), pd.DataFrame([row]))
    return revision.finalize_edit(revision.with_item_list(cases, items))


def without_items(cases: CaseBase, items: Iterable[str]) -> CaseBase:
    """Delete items from the item list and from every case, diagram, cluster, rule and alias.

    Parameters
    ----------
    cases : CaseBase
    items : iterable of str
        By id, name or alias.

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> "P005" in editing.without_items(bz.sample("wholesale"), ["P005"]).items_of("s001")
    False
    """
    return revision.finalize_edit(revision.drop_items(cases, revision.require_item_indices(cases, items)))


def _check_name_available(cases: CaseBase, name: str, item_id: str) -> None:
    """Raise `InputError` if `name` is the id, name or alias of an item other than `item_id`, ignoring case."""
    key = name.casefold()
    is_match = (cases.item_ids.str.casefold() == key) | (pd.Index(cases.item_names).str.casefold() == key)
    owners = {*cases.item_ids[is_match], cases.item_aliases.get(key, item_id)} - {item_id}
    if owners:
        raise InputError(f"the name {name!r} is taken by the item {min(owners)!r}. Choose another, or merge the two.")


def _normalize_item_values(cases: CaseBase, columns: Mapping[str, object] | None) -> dict[str, str]:
    """Return the values in `columns` as normalized cells of the item list, by column name."""
    if not isinstance(columns, Mapping | None):
        raise InputError(f"`columns` must be a mapping from column to value, got {columns!r}.")
    amounts = {amount: find_amount_column(cases.items, amount) or amount for amount in ITEM_AMOUNTS}
    headers = {
        normalize_header(name): name for name in [*STANDARD_COLUMNS["items"].optional, "description", *cases.items]
    } | amounts
    decimal = "," if cases.schema.decimal_commas else "."
    cells = {}
    for name, value in (columns or {}).items():
        header = headers.get(normalize_header(to_cell_text(name)))
        if header is None:
            raise InputError(f"the items have no column {name!r}. {suggest_spelling(name, headers.values())}")
        kind = "number" if header in amounts.values() else "category"
        if kind == "number":
            check_amount_currency(to_cell_text(value), cases.schema.currency)
        cells[header] = Attribute(header, kind).bind(AttributeContext(decimal=decimal)).normalize_cell(value)
    return cells
