"""Merge items or values, keeping their old names as aliases."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import find_canonical_spellings, split_members, to_cell_text
from bizrec_widgets.cases import revision
from bizrec_widgets.cases.aliases import ALIAS_COLUMNS
from bizrec_widgets.cases.casebase import CaseBase, normalize_ids
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import InputError, suggest_spelling


def with_items_merged(cases: CaseBase, keep: str, others: Iterable[str]) -> CaseBase:
    """Merge `others` into the item `keep`. Their ids and names become aliases, in queries and in later imports.

    Parameters
    ----------
    cases : CaseBase
    keep : str
        The item that remains, by id, name or alias.
    others : iterable of str
        The items to merge into it.

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> cases = editing.with_items_merged(bz.sample("wholesale"), "P001", ["P002"])
    >>> cases.item_ids[cases.find_item("Value nappies, 24-pack")]
    'P001'
    """
    kept_index = revision.require_item_index(cases, keep)
    merged_indices = np.setdiff1d(revision.require_item_indices(cases, others), [kept_index])
    remaining_indices = np.setdiff1d(np.arange(len(cases.items)), merged_indices)
    names_in_use = {
        text.casefold() for text in [*cases.item_ids[remaining_indices], *cases.item_names[remaining_indices]]
    }
    old_names = [name for name in cases.item_names[merged_indices] if name.casefold() not in names_in_use]
    rows = [(ITEMS, alias, cases.item_ids[kept_index]) for alias in [*old_names, *cases.item_ids[merged_indices]]]
    return with_aliases(cases, pd.DataFrame(rows, columns=ALIAS_COLUMNS))


def with_values_merged(cases: CaseBase, column: str, keep: str, others: Iterable[str]) -> CaseBase:
    """Merge the values `others` of a column into `keep`. They become aliases, in queries and in later imports.

    Parameters
    ----------
    cases : CaseBase
    column : str
    keep : str
        The value that remains. A new one renames the others.
    others : iterable of str
        Values that cases have.

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> editing.with_values_merged(bz.sample("wholesale"), "region", "West", ["East"]).cell("region", "east")
    'West'
    """
    kind = cases.get_column_kind(column)
    merged_values = normalize_ids(others, "`others`")
    current_name = cases.cell(column, keep)
    if current_name.casefold() in map(str.casefold, merged_values):
        # Merging a value into its own alias reverses that alias.
        keep = kind.normalize_cell(keep)
        is_reversed_alias = (cases.aliases["column"] == kind.column) & (
            cases.aliases["alias"].str.casefold() == keep.casefold()
        )
        cases = replace(cases, aliases=cases.aliases[~is_reversed_alias])
    else:
        keep = current_name
    if kind.column == "case_id" or not keep:
        raise InputError("values are merged into a value that is not blank, and case ids are never merged.")
    known_values = find_canonical_spellings(
        member for cell in cases.cases[kind.column].unique() for member in [cell, *split_members(cell)]
    )
    for value in merged_values:
        if value.casefold() not in known_values:
            raise InputError(
                f"no case has the {kind.column} {value!r}. {suggest_spelling(value, known_values.values())}"
            )
    if kind.tree is not None:
        cases = revision.with_taxonomy(cases, revision.add_missing_roots(cases, [keep]))
    rows = [(kind.column, value, keep) for value in merged_values]
    return with_aliases(cases, pd.DataFrame(rows, columns=ALIAS_COLUMNS))


def with_aliases(cases: CaseBase, aliases: pd.DataFrame) -> CaseBase:
    """Add aliases, such as those of another case base, and merge the items and values that they refer to.

    Parameters
    ----------
    cases : CaseBase
    aliases : pandas.DataFrame
        `column` (a heading of the cases, or "items"), `alias` and the `name` that it stands for.

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> last_month = editing.with_items_merged(bz.sample("wholesale"), "P001", ["P002"])
    >>> "P002" in editing.with_aliases(bz.sample("wholesale"), last_month.aliases).item_ids
    False
    """
    if not isinstance(aliases, pd.DataFrame):
        raise InputError(f"`aliases` must be a data frame of column, alias and name, got {aliases!r}.")
    table = Table("the aliases", aliases.astype(object).map(to_cell_text).astype(object)).standardize_columns(
        "aliases", {}
    )
    return revision.reassemble_case_base(cases, aliases=revision.append_rows(cases.aliases, table.frame[ALIAS_COLUMNS]))
