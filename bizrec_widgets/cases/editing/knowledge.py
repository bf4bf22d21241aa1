"""Edit the domain knowledge of a case base: the schema, the taxonomy and the rules."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from bizrec_widgets._utils.parsing.numbers import is_number
from bizrec_widgets._utils.parsing.table import STANDARD_COLUMNS, Table
from bizrec_widgets._utils.parsing.text import find_canonical_spellings, to_cell_text
from bizrec_widgets.attributes.attribute import Attribute, CustomMeasure
from bizrec_widgets.cases import revision
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.orders.currency import refine_currency
from bizrec_widgets.cases.schema.columns import create_case_column_kind
from bizrec_widgets.cases.schema.schema import Schema
from bizrec_widgets.errors import InputError


def with_schema(cases: CaseBase, schema: Schema) -> CaseBase:
    """Return the same cases with another schema.

    Parameters
    ----------
    cases : CaseBase
    schema : Schema

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> editing.with_schema(bz.sample("wholesale"), bz.Schema([bz.Attribute("shop", "category")])).schema.names
    ['shop']
    """
    if not isinstance(schema, Schema):
        raise InputError(f"`schema` must be a bz.Schema, got {schema!r}.")
    schema = replace(schema, decimal_commas=cases.schema.decimal_commas, currency=_resolve_currency(cases, schema))
    frame = cases.cases.copy()
    # A column outside the old schema still has its raw text, so it is parsed with the file's decimal mark.
    for header in schema.decimal_commas:
        kind = create_case_column_kind(header, schema, cases.taxonomy)
        if kind.is_numeric:
            cells = frame[header].to_numpy()
            numbers = kind.parse_leniently(cells)
            frame[header] = pd.Series(
                np.where(np.isnan(numbers), cells, kind.normalize_cells(cells, numbers)), dtype=object
            )
    return revision.reassemble_case_base(cases, schema, cases=frame)


def _resolve_currency(cases: CaseBase, schema: Schema) -> str | None:
    """Return the currency under a new `schema`, which may state a missing currency but not relabel the amounts."""
    current = cases.schema.currency
    if current and schema.currency and refine_currency(current, schema.currency) != schema.currency:
        raise InputError(
            f"`schema.currency` is {schema.currency!r}, but the amounts are in {current}. "
            "To convert them, pass `currency` and `rates` to bz.load."
        )
    return schema.currency or current


def with_kind(cases: CaseBase, column: str, kind: str | CustomMeasure | None, levels: Iterable[str] = ()) -> CaseBase:
    """Set how `column` is compared. Its weight is unchanged.

    Parameters
    ----------
    cases : CaseBase
    column : str
    kind : str, function, subclass of AttributeKind, or None
        None stops comparing the column. A new ordinal starts in natural order, and a new taxonomy flat. A function
        of two values is your own measure, and the column is read as before; see `Attribute`.
    levels : iterable of str
        An ordinal's values, from low to high.

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> cases = editing.with_kind(bz.sample("wholesale"), "region", lambda query, case: 1.0 if query == case else 0.5)
    >>> editing.with_kind(cases, "region", "set").schema.attribute("region").kind
    'set'
    """
    header = cases.resolve_column_name(column)
    attributes = {attribute.name: attribute for attribute in cases.schema.attributes}
    if kind is None:
        attributes.pop(header, None)
    else:
        values = list(find_canonical_spellings(cases.cases[header]).values())
        old_attribute = attributes.get(header, Attribute(header, "category"))
        attributes[header] = _change_attribute_kind(old_attribute, kind, tuple(levels), values)
        if attributes[header].kind_class.needs_taxonomy:
            cases = revision.with_taxonomy(cases, revision.add_missing_roots(cases, values))
    return with_schema(cases, replace(cases.schema, attributes=tuple(attributes.values())))


def _change_attribute_kind(
    old_attribute: Attribute, kind: str | CustomMeasure, levels: tuple[str, ...], values: list[str]
) -> Attribute:
    """Return `old_attribute` with a new `kind`. `values` are the distinct cells of its column."""
    if callable(kind) and not isinstance(kind, type):
        return replace(old_attribute, measure=kind, lost_measure=None)
    if old_attribute.lost_measure and kind == old_attribute.kind:
        return replace(old_attribute, levels=levels or old_attribute.levels, lost_measure=None)
    if isinstance(kind, type):
        attribute = Attribute(old_attribute.name, "category", old_attribute.weight, levels, measure=kind)
    else:
        attribute = Attribute(old_attribute.name, kind, old_attribute.weight, levels)
    if "levels" in attribute.kind_class.options and not levels and not all(map(is_number, values)):
        return replace(attribute, levels=old_attribute.levels or tuple(sorted(values, key=_make_natural_sort_key)))
    return attribute


def _make_natural_sort_key(text: str) -> list[str]:
    """Return a sort key that compares embedded numbers by value, so that "51-200" precedes "1,001+"."""
    return [part.zfill(20) for part in re.split(r"(\d+)", text.replace(",", ""))]


def with_node(cases: CaseBase, node: str, parent: str | None = None, similarity: float | str | None = None) -> CaseBase:
    """Add a node to the taxonomy, move it, or set the similarity of its descendants.

    Parameters
    ----------
    cases : CaseBase
    node : str
    parent : str, optional
        The new parent. "" makes the node a root.
    similarity : float or str, optional
        From 0 to 1. "" restores the default, the node's relative depth.

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> cases = editing.with_node(bz.sample(), "Space")
    >>> editing.with_node(cases, "Rockets", parent="Space").taxonomy.get_lineage("rockets")
    ['space', 'rockets']
    """
    if cases.taxonomy is None:
        raise InputError("there is no taxonomy. Make a column one first.")
    node = to_cell_text(node)
    if not node:
        raise InputError("a node needs a name.")
    tree = revision.add_missing_roots(cases, [node])
    is_node = tree["node"].str.casefold() == node.casefold()
    if parent is not None:
        tree.loc[is_node, "parent"] = to_cell_text(parent)
    if similarity is not None:
        tree.loc[is_node, "similarity"] = to_cell_text(similarity)
    return revision.finalize_edit(revision.with_taxonomy(cases, tree))


def with_rules(cases: CaseBase, rules: pd.DataFrame | Iterable[tuple[str, str, str]]) -> CaseBase:
    """Replace all rules. An invalid rule raises `InputError`, and an unsatisfiable one is reported in the notes.

    Parameters
    ----------
    cases : CaseBase
    rules : pandas.DataFrame or iterable of (item, attribute, allowed)
        `item` is an id, a category, or blank for all. `attribute` is a column of the cases or of the items, and
        `allowed` the condition on it.

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import editing
    >>> cases = editing.with_rules(bz.sample("wholesale"), [("Baby", "shop", "not Hotel"), ("", "in_stock", "yes")])
    >>> cases.rule_columns
    ['shop']
    """
    if not isinstance(rules, pd.DataFrame):
        rows = list(rules) if isinstance(rules, Iterable) else [rules]
        if not all(isinstance(row, tuple | list) and len(row) == 3 for row in rows):
            raise InputError(f"each of `rules` must be (item, attribute, allowed), got {rules!r}.")
        rules = pd.DataFrame(rows, columns=list(STANDARD_COLUMNS["rules"].required), dtype=object)
    table = Table("the rules", rules.astype(object).map(to_cell_text).astype(object)).standardize_columns("rules", {})
    return revision.finalize_edit(cases, table.frame)
