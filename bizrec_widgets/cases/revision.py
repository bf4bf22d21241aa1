"""Incremental update steps for `editing`. Each changes only the affected tables, so edits of large case bases are
fast.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bizrec_widgets._utils import limits
from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.text import to_cell_text
from bizrec_widgets.attributes.taxonomy import read_taxonomy
from bizrec_widgets.cases.assembly import apply_rules, build_from_frames, describe_lost_measures, wrap_frame
from bizrec_widgets.cases.casebase import CaseBase, normalize_ids
from bizrec_widgets.cases.orders.lines import AGREEMENT_COLUMN, AGREEMENT_FLAG, Lines
from bizrec_widgets.cases.rules import build_item_scopes
from bizrec_widgets.cases.schema.schema import ITEMS, Schema
from bizrec_widgets.errors import InputError, suggest_spelling


def reassemble_case_base(cases: CaseBase, schema: Schema | None = None, /, **tables: pd.DataFrame) -> CaseBase:
    """Rebuild and fully validate `cases` with another `schema` or other `tables`."""
    edited = build_from_frames(cases.name, cases.tables() | tables, schema or cases.schema)
    return replace(edited, sources=cases.sources, import_recipe=cases.import_recipe)


def finalize_edit(cases: CaseBase, rules: pd.DataFrame | None = None) -> CaseBase:
    """Complete a sequence of steps: check limits, drop the import notes, and parse the rules against the new tables."""
    limits.check_limit(limits.MAX_CASE_COUNT, len(cases), "cases")
    limits.check_limit(limits.MAX_ITEM_COUNT, len(cases.items), "items")
    edited = replace(cases, recipe="", control_totals=None, notes=tuple(describe_lost_measures(cases.schema)))
    return apply_rules(edited, wrap_frame("rules", cases.rules if rules is None else rules))


def with_taxonomy(cases: CaseBase, tree: pd.DataFrame) -> CaseBase:
    """Replace the taxonomy by `tree`, which must contain every node that the cases use."""
    return replace(cases, taxonomy=read_taxonomy(wrap_frame("taxonomy", tree)))


def add_missing_roots(cases: CaseBase, names: list[str]) -> pd.DataFrame:
    """Return the taxonomy table, with a new root for each of `names` that it lacks."""
    tree = cases.taxonomy.table if cases.taxonomy else pd.DataFrame(columns=["node", "parent", "similarity"])
    known_nodes = cases.taxonomy.node_indices if cases.taxonomy else {}
    new_nodes = {name.casefold(): name for name in names if name and name.casefold() not in known_nodes}
    roots = pd.DataFrame({"node": list(new_nodes.values()), "parent": "", "similarity": ""})
    return pd.concat([tree.astype(object), roots.astype(object)], ignore_index=True)


def upsert_case_row(cases: CaseBase, row: Mapping[str, str]) -> CaseBase:
    """Insert a `row` of normalized cells, or replace the row with the same id.

    A value that is missing from the taxonomy is added as a root.
    """
    nodes = [row[name] for name, kind in cases.kinds.items() if kind.tree is not None]
    if nodes:
        cases = with_taxonomy(cases, add_missing_roots(cases, nodes))
    index = int(cases.case_ids.searchsorted(row["case_id"]))
    is_new = row["case_id"] not in cases.case_ids
    next_index = index if is_new else index + 1
    new_row = pd.DataFrame([row], columns=cases.cases.columns, dtype=object)
    frame = pd.concat([cases.cases[:index], new_row, cases.cases[next_index:]], ignore_index=True)
    values = {}
    for name, kind in cases.kinds.items():
        column = cases.values[name]
        values[name] = np.concatenate(
            [column[:index], kind.to_array([kind.parse_cell(row[name])]), column[next_index:]]
        )
    case_indices = cases.lines.case
    if is_new:
        case_indices = np.where(case_indices >= index, case_indices + 1, case_indices)
    return replace(cases, cases=frame, values=values, lines=replace(cases.lines, case=case_indices))


def with_item_list(cases: CaseBase, items: pd.DataFrame) -> CaseBase:
    """Replace the item list by `items`, which must contain every selected item."""
    items = items.sort_values("item").reset_index(drop=True)
    new_indices = pd.Index(items["item"]).get_indexer(cases.item_ids)
    return replace(cases, items=items, lines=replace(cases.lines, item=new_indices[cases.lines.item]))


def drop_items(cases: CaseBase, indices: Array) -> CaseBase:
    """Remove the items at `indices` from every table that refers to them."""
    dropped_ids = cases.item_ids[indices]
    remaining = cases.with_selections(~np.isin(cases.lines.item, indices))
    remaining = with_item_list(remaining, cases.items.drop(index=indices))
    is_dropped_alias = (cases.aliases["column"] == ITEMS) & cases.aliases["name"].isin(dropped_ids)
    return replace(
        remaining,
        diagrams=cases.diagrams[~cases.diagrams["item"].isin(dropped_ids)].reset_index(drop=True),
        clusters=cases.clusters[~cases.clusters["item"].isin(dropped_ids)].reset_index(drop=True),
        aliases=cases.aliases[~is_dropped_alias].reset_index(drop=True),
        rules=cases.rules[cases.rules["item"].isin(list(build_item_scopes(remaining.items)))].reset_index(drop=True),
        eligibility=cases.eligibility.drop_items(indices),
    )


def append_rows(frame: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Concatenate two text tables. A column that only one of them has is blank in the other."""
    headers = list(dict.fromkeys([*frame, *rows]))
    parts = [part.reindex(columns=headers, fill_value="").astype(object) for part in (frame, rows)]
    return pd.concat(parts, ignore_index=True)


def add_selections(cases: CaseBase, case: int, items: Array) -> CaseBase:
    """Add a selection of each of `items` to the case at index `case`.

    Among order lines these selections are flagged as agreements, which have no date and no value.
    """
    lines = cases.lines
    rows = pd.DataFrame({"case_id": cases.case_ids[case], "item": cases.item_ids[items]}, dtype=object)
    added = Lines(np.full(len(items), case), items)
    if lines.has_order_details:
        rows[AGREEMENT_COLUMN] = AGREEMENT_FLAG
        added = replace(added, is_agreement=np.ones(len(items), dtype=bool))
        if lines.is_agreement is None:
            lines = replace(lines, is_agreement=np.zeros(len(lines.case), dtype=bool))
    if lines.quantity is not None:
        # Earlier returns must not cancel the new choice.
        case_lines = lines.take(lines.case == case)
        totals = np.bincount(case_lines.item, case_lines.effective_quantity, len(cases.items))[items]
        quantity = np.where(totals < 0, 1 - totals, np.nan)
        added = replace(added, quantity=quantity)
        rows["quantity"] = pd.Series([to_cell_text(number) for number in quantity.tolist()], dtype=object)
    return replace(cases, selections=append_rows(cases.selections, rows), lines=lines.concatenate(added))


def require_item_index(cases: CaseBase, item: object) -> int:
    """Return the index of `item` (an id, name or alias), or raise `InputError` with a suggestion."""
    index = cases.find_item(item)
    if index is None:
        raise InputError(f"there is no item {item!r}. {suggest_spelling(item, [*cases.item_names, *cases.item_ids])}")
    return index


def require_item_indices(cases: CaseBase, items: Iterable[str]) -> Array:
    """Return the sorted distinct indices of `items`. Raise `InputError` for an unknown item."""
    return np.unique(np.array([require_item_index(cases, item) for item in normalize_ids(items, "items")], dtype=int))
