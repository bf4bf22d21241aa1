"""Add, change and delete cases."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from bizrec_widgets._utils.parsing.text import find_canonical_spellings, to_cell_text
from bizrec_widgets.cases import revision
from bizrec_widgets.cases.casebase import CaseBase, normalize_ids
from bizrec_widgets.errors import InputError


def with_case(cases: CaseBase, case_id: str, company: Mapping[str, object], items: Iterable[str] = ()) -> CaseBase:
    """Add a new case. An existing `case_id` raises `InputError`; use `with_case_changed` to edit that case.

    Parameters
    ----------
    cases : CaseBase
    case_id : str
    company : mapping
        Its values, by column. A value that is missing from the taxonomy is added as a root.
    items : iterable of str
        Known items by id, name or alias, or new ones. The case holds them, but they count as no sale.

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> editing.with_case(bz.sample("wholesale"), "new", {"shop": "Hotel"}, ["Value nappies, 6-pack"]).items_of("new")
    ['P001']
    """
    case_id = to_cell_text(case_id)
    if not case_id:
        raise InputError("a new case needs an id.")
    if case_id in cases.case_ids:
        raise InputError(f"the case id {case_id!r} is taken. Choose another, or change that case.")
    row = dict.fromkeys(cases.cases, "") | _normalize_company_values(cases, company) | {"case_id": case_id}
    return revision.finalize_edit(_add_items_to_case(revision.upsert_case_row(cases, row), case_id, items))


def with_case_changed(
    cases: CaseBase,
    case_id: str,
    company: Mapping[str, object] | None = None,
    add: Iterable[str] = (),
    remove: Iterable[str] = (),
) -> CaseBase:
    """Change the values or the items of an existing case.

    Parameters
    ----------
    cases : CaseBase
    case_id : str
    company : mapping, optional
        New values, by column. A blank clears one, and the other columns stay.
    add, remove : iterable of str
        Items, by id, name or alias. Removing one deletes all of the case's selections of it.

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> cases = editing.with_case_changed(bz.sample("wholesale"), "s001", {"size": "large"}, remove=["P005"])
    >>> cases.cases["size"][0], "P005" in cases.items_of("s001")
    ('large', False)
    """
    indices = cases.positions([case_id])
    if not len(indices):
        raise InputError(f"`case_id` must be the id of the case to change, got {case_id!r}.")
    old_row = cases.cases.iloc[indices[0]].to_dict()
    row = old_row | _normalize_company_values(cases, company)
    if row["case_id"] != old_row["case_id"]:
        raise InputError("a case keeps its id. Add a new case, and delete this one.")
    removed_items = revision.require_item_indices(cases, remove)
    edited = revision.upsert_case_row(cases, row)
    if len(removed_items):
        edited = edited.with_selections(~((cases.lines.case == indices[0]) & np.isin(cases.lines.item, removed_items)))
    return revision.finalize_edit(_add_items_to_case(edited, row["case_id"], add))


def without_cases(cases: CaseBase, case_ids: Iterable[str]) -> CaseBase:
    """Delete cases with their selections. At least one case must remain.

    Parameters
    ----------
    cases : CaseBase
    case_ids : iterable of str

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> len(editing.without_cases(bz.sample("wholesale"), ["s001"]))
    149
    """
    remaining = cases.without(case_ids)
    if not len(remaining):
        raise InputError("that would delete every case. Keep at least one.")
    return revision.finalize_edit(remaining)


def _normalize_company_values(cases: CaseBase, company: Mapping[str, object] | None) -> dict[str, str]:
    """Return the values of `company` as normalized cells, by column name."""
    if not isinstance(company, Mapping | pd.Series | None):
        raise InputError(f"`company` must be a mapping from column to value, got {company!r}.")
    entries = () if company is None else company.items()
    return {cases.resolve_column_name(column): cases.cell(column, value) for column, value in entries}


def _add_items_to_case(cases: CaseBase, case_id: str, items: Iterable[str]) -> CaseBase:
    """Add `items` to a case. An item that matches no id, name or alias is also added to the item list."""
    item_names = normalize_ids(items, "items")
    new_items = find_canonical_spellings(item for item in item_names if cases.find_item(item) is None)
    if new_items:
        new_rows = pd.DataFrame({"item": list(new_items.values())})
        cases = revision.with_item_list(cases, revision.append_rows(cases.items, new_rows))
    case_index = int(cases.positions([case_id])[0])
    held_items = cases.with_selections(cases.lines.case == case_index).matrix.indices
    added_items = np.setdiff1d(revision.require_item_indices(cases, item_names), held_items)
    return revision.add_selections(cases, case_index, added_items) if len(added_items) else cases
