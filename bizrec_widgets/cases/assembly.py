"""Validate the tables of a case base against each other, and join them.

Long columns are factorized first, so that all further work is done once per distinct cell.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bizrec_widgets._utils import limits
from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.dates import format_dates, read_days
from bizrec_widgets._utils.parsing.numbers import MISSING_NUMBER_MARKERS, read_numbers
from bizrec_widgets._utils.parsing.table import STANDARD_COLUMNS, Table
from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.attributes.taxonomy import read_taxonomy
from bizrec_widgets.cases.aliases import build_alias_map, read_aliases, resolve_aliases, resolve_condition_aliases
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.conditions import make_case_condition_table, make_item_condition_table
from bizrec_widgets.cases.orders.lines import AGREEMENT_COLUMN, AGREEMENT_FLAG, Lines, coalesce_arrays
from bizrec_widgets.cases.orders.stray_dates import find_outlier_dates
from bizrec_widgets.cases.rules import Eligibility, build_item_scopes, read_rules
from bizrec_widgets.cases.schema.columns import (
    ITEM_AMOUNTS,
    find_amount_column,
    normalize_amount_cells,
    read_attributes,
)
from bizrec_widgets.cases.schema.schema import ITEMS, Schema
from bizrec_widgets.errors import format_quoted_list, pluralize

LINE_AMOUNTS = ("quantity", "price", "value")


def assemble_case_base(name: str, tables: Mapping[str, Table], schema: Schema, notes: Iterable[str] = ()) -> CaseBase:
    """Build a case base from `tables` with standard headers, keyed by role. Only "cases" is required.

    Merged and ignored rows are reported after `notes`. Invalid data raises `InputError` with its row and column.
    """
    notes = list(notes)
    has_item_list = "items" in tables
    tables = {role: _make_empty_table(role) for role in STANDARD_COLUMNS if role != "taxonomy"} | dict(tables)
    aliases = read_aliases(tables["aliases"])
    taxonomy = read_taxonomy(tables["taxonomy"]) if "taxonomy" in tables else None
    schema, cases, values = read_attributes(_validate_cases(tables["cases"], aliases, notes), schema, taxonomy)
    notes += describe_lost_measures(schema)

    item_aliases = build_alias_map(aliases, ITEMS)
    listed_items = _validate_item_list(tables["items"], aliases, notes)
    case_indices = _find_case_indices(tables["selections"], cases["case_id"], notes)
    item_tables = [tables[role] for role in ("selections", "diagrams", "clusters")]
    items, item_indices = _join_items(listed_items, item_tables, item_aliases, notes)
    limits.check_limit(limits.MAX_ITEM_COUNT, len(items), "items", tables["cases"].source)
    unlisted = items["item"][~items["item"].isin(listed_items["item"])]
    if has_item_list and len(unlisted):
        notes.append(f"The item list lacks {pluralize(len(unlisted), 'item')} in use: {format_quoted_list(unlisted)}.")

    selection_items, diagram_items, cluster_items = item_indices
    item_ids = items["item"].to_numpy()
    selections, lines = _read_lines(tables["selections"], Lines(case_indices, selection_items), notes)
    selections["case_id"] = pd.Series(cases["case_id"].to_numpy()[lines.case], dtype=object)
    selections["item"] = pd.Series(item_ids[lines.item], dtype=object)
    without_rules = CaseBase(
        name=name,
        schema=schema,
        cases=cases,
        items=items,
        selections=selections,
        diagrams=_normalize_item_sets(tables["diagrams"], "diagram", item_ids[diagram_items]),
        clusters=_normalize_item_sets(tables["clusters"], "cluster", item_ids[cluster_items]),
        rules=_make_empty_table("rules").frame,
        aliases=aliases,
        taxonomy=taxonomy,
        values=values,
        lines=lines,
        eligibility=Eligibility.without_rules(len(items)),
        notes=tuple(notes),
    )
    return apply_rules(without_rules, tables["rules"])


def build_from_frames(
    name: str, frames: Mapping[str, pd.DataFrame], schema: Schema, source_prefix: str = ""
) -> CaseBase:
    """Build a case base from `frames` of normalized text, as returned by `CaseBase.tables`."""
    return assemble_case_base(
        name, {role: wrap_frame(role, frame, source_prefix) for role, frame in frames.items()}, schema
    )


def wrap_frame(role: str, frame: pd.DataFrame, source_prefix: str = "") -> Table:
    """Wrap a normalized `frame` in a `Table`. Rows are numbered from 2, as below a spreadsheet's header."""
    return Table(f"{source_prefix}table {role!r}", frame.astype(object).set_axis(range(2, len(frame) + 2)), decimal=".")


def apply_rules(cases: CaseBase, rules: Table) -> CaseBase:
    """Return `cases` with its rules replaced by `rules`. Each unsatisfiable rule adds a note."""
    frame = rules.frame.copy()
    if frame.empty:
        return replace(
            cases, rules=frame.reset_index(drop=True), eligibility=Eligibility.without_rules(len(cases.items))
        )
    scopes = build_item_scopes(cases.items)
    resolved_items = [
        item if item in scopes else cases.item_aliases.get(item.casefold(), item) for item in frame["item"]
    ]
    frame["item"] = pd.Series(resolved_items, frame.index, dtype=object)
    for header, names in cases.value_aliases.items():
        is_on_column = frame["attribute"].map(normalize_header) == normalize_header(header)
        frame.loc[is_on_column, "allowed"] = frame["allowed"].map(partial(resolve_condition_aliases, names=names))
    notes = list(cases.notes)
    frame, eligibility = read_rules(
        rules.with_frame(frame), make_case_condition_table(cases), make_item_condition_table(cases), cases.today, notes
    )
    frame = frame.sort_values(["item", "attribute"]).reset_index(drop=True)
    return replace(cases, rules=frame, eligibility=eligibility, notes=tuple(notes))


def describe_lost_measures(schema: Schema) -> list[str]:
    """Return a note for each attribute whose custom measure was lost on saving."""
    return [
        f"When this was saved, {attribute.name!r} was compared by your own measure {attribute.lost_measure!r}. "
        "Code is not saved, so nothing is computed until editing.with_kind sets that measure or a built-in kind."
        for attribute in schema.attributes
        if attribute.lost_measure
    ]


def _make_empty_table(role: str) -> Table:
    """Return a table with the required columns of `role` and no rows."""
    return wrap_frame(role, pd.DataFrame(columns=list(STANDARD_COLUMNS[role].required)))


def _drop_duplicate_rows(table: Table, notes: list[str]) -> Table:
    """Drop exact duplicate rows, and list them in `notes`."""
    is_duplicate = table.frame.duplicated()
    if is_duplicate.any():
        rows = format_quoted_list(table.frame.index[is_duplicate])
        notes.append(f"{table.source}: these rows repeat an earlier one, and count once: {rows}.")
    return table.with_frame(table.frame[~is_duplicate])


def _validate_cases(table: Table, aliases: pd.DataFrame, notes: list[str]) -> Table:
    """Check that case ids are unique, sort the rows by id, and resolve aliases."""
    table = _drop_duplicate_rows(table, notes)
    if table.frame.empty:
        raise table.make_error("there are no cases below the header. Add a row for each.")
    limits.check_limit(limits.MAX_CASE_COUNT, len(table.frame), "cases", table.source)
    table.require_unique("case_id")
    frame = table.frame.sort_values("case_id")
    for header in frame:
        names = build_alias_map(aliases, header)
        if names:
            cells = {cell: resolve_aliases(cell, names) for cell in frame[header].unique()}
            frame[header] = frame[header].map(cells).astype(object)
    return table.with_frame(frame)


def _validate_item_list(table: Table, aliases: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Check that item ids are unique and normalize amounts. An alias's row is dropped if its item has a row."""
    table = _drop_duplicate_rows(table, notes)
    table.require_unique("item")
    frame = table.frame.copy()
    for amount in ITEM_AMOUNTS:
        header = find_amount_column(frame, amount)
        if header is not None:
            frame[header] = read_amounts(table, header, notes)[0]
    names = build_alias_map(aliases, ITEMS)
    # Ids in an item list may differ only in letter case, so aliases must match exactly here.
    exact_aliases = {alias: names[alias.casefold()] for alias in aliases["alias"] if alias.casefold() in names}
    final_ids = pd.Series([exact_aliases.get(item, item) for item in frame["item"]], frame.index, dtype=object)
    is_superseded = (final_ids != frame["item"]) & (final_ids.isin(frame["item"]) | final_ids.duplicated())
    return frame.assign(item=final_ids)[~is_superseded]


def _unify_letter_case(texts: Array, counts: Array, listed_ids: Iterable[str], noun: str, notes: list[str]) -> Array:
    """Merge distinct ids in `texts` that differ only in letter case, unless `listed_ids` contains both.

    An id takes its spelling in `listed_ids`, or else the most frequent one according to `counts`.
    """
    listed_ids = set(listed_ids)
    unlisted = [(-count, text) for text, count in zip(texts, counts.tolist(), strict=True) if text not in listed_ids]
    if not unlisted:
        return texts
    # Later entries win, so both are sorted with the preferred spelling last.
    canonical = {text.casefold(): text for _, text in sorted(unlisted, reverse=True)}
    canonical |= {text.casefold(): text for text in sorted(listed_ids, reverse=True)}
    changes = {text: canonical[text.casefold()] for _, text in unlisted if canonical[text.casefold()] != text}
    if changes:
        merged_count_text = pluralize(len(changes), noun)
        notes.append(
            f"{merged_count_text} joined one that differs only in case: {format_quoted_list(sorted(changes))}."
        )
    return np.array([changes.get(text, text) for text in texts], dtype=object)


def _find_case_indices(selections: Table, case_ids: pd.Series, notes: list[str]) -> Array:
    """Return [selections]: the index of each selection's case. Raise `InputError` for a blank or unknown id."""
    codes, texts = pd.factorize(selections.frame["case_id"].to_numpy())
    texts = _unify_letter_case(texts, np.bincount(codes), case_ids, "case id", notes)
    indices = pd.Index(case_ids).get_indexer(texts)[codes]
    if (indices < 0).any():
        selections.require_filled("case_id")
        is_unknown = pd.Series(indices < 0, selections.frame.index)
        selections.reject_cells(
            "case_id", is_unknown, "{} is not among the cases. Add it there, or correct it.", case_ids
        )
    return indices


def _join_items(
    listed: pd.DataFrame, tables: list[Table], aliases: Mapping[str, str], notes: list[str]
) -> tuple[pd.DataFrame, list[Array]]:
    """Return the item list extended by the items that only `tables` contain, and each table's item indices."""
    columns = [table.frame["item"].to_numpy(dtype=object) for table in tables]
    codes, texts = pd.factorize(np.concatenate(columns))
    if (texts == "").any():
        for table in tables:
            table.require_filled("item")
    listed_ids = set(listed["item"])
    texts = np.array(
        [text if text in listed_ids else aliases.get(text.casefold(), text) for text in texts], dtype=object
    )
    texts = _unify_letter_case(texts, np.bincount(codes), listed["item"], "item", notes)

    unlisted = pd.DataFrame({"item": sorted(set(texts).difference(listed["item"]))}, dtype=object)
    headers = list(dict.fromkeys(["item", "name", *listed]))
    items = pd.concat([frame.reindex(columns=headers, fill_value="").astype(object) for frame in (listed, unlisted)])
    items = items.sort_values("item").reset_index(drop=True)
    indices = pd.Index(items["item"]).get_indexer(texts)[codes]
    return items, np.split(indices, np.cumsum([len(column) for column in columns[:-1]]))


def _normalize_item_sets(table: Table, set_column: str, item_ids: Array) -> pd.DataFrame:
    """Deduplicate and sort the table of diagrams or clusters. `item_ids` [rows] are its resolved items."""
    table.require_filled(set_column)
    frame = table.frame.assign(item=pd.Series(item_ids, table.frame.index, dtype=object))
    return frame.drop_duplicates().sort_values([set_column, "item"]).reset_index(drop=True)


def _read_lines(selections: Table, line_indices: Lines, notes: list[str]) -> tuple[pd.DataFrame, Lines]:
    """Parse the dates and amounts of `selections`. Return the normalized frame, and `line_indices` with those arrays
    added.
    """
    frame = selections.frame.reset_index(drop=True)
    amounts: dict[str, Any] = {}
    for amount in LINE_AMOUNTS:
        if amount in frame:
            cells, numbers = read_amounts(selections, amount, notes)
            frame[amount] = cells.reset_index(drop=True)
            amounts[amount] = coalesce_arrays(numbers)
    lines = replace(line_indices, **amounts)
    if AGREEMENT_COLUMN in frame:
        lines = replace(lines, is_agreement=(frame[AGREEMENT_COLUMN] == AGREEMENT_FLAG).to_numpy(dtype=bool))
    days = coalesce_arrays(read_days(selections, "date")) if "date" in frame else None
    if days is None:
        return frame, lines
    frame["date"] = pd.Series(format_dates(days), dtype=object)
    is_stray = find_outlier_dates(days, line_indices.case)
    if is_stray.any():
        notes.append(_describe_outlier_dates(selections, days, is_stray))
    return frame, replace(lines, days=days, is_date_outlier=is_stray)


def read_amounts(table: Table, column: str, notes: list[str]) -> tuple[pd.Series, Array]:
    """Return the amounts in `column` as normalized cells and as numbers. Unparsable cells are blanked and listed in
    `notes`.
    """
    cells = table.frame[column]
    numbers = read_numbers(table, column, lenient=True)
    unparsed = cells[np.isnan(numbers)]
    unparsed = unparsed[
        unparsed.isin([cell for cell in unparsed.unique() if cell.casefold() not in MISSING_NUMBER_MARKERS])
    ]
    if len(unparsed):
        rows = format_quoted_list(unparsed.index.unique())
        notes.append(
            f"{table.source}: the {column} is no number like the others, and counts as blank, in these rows: {rows}. "
            f"The first is {unparsed.iloc[0]!r}."
        )
    return normalize_amount_cells(cells, numbers), numbers


def _describe_outlier_dates(selections: Table, days: Array, is_stray: Array) -> str:
    """Return a note with the rows whose dates are outliers, and the range of the other dates."""
    first, last = format_dates(np.array([np.nanmin(days[~is_stray]), np.nanmax(days[~is_stray])]))
    rows = selections.frame.index[is_stray]
    row_descriptions = [f"row {row} ({day})" for row, day in zip(rows[:8], format_dates(days[is_stray]), strict=False)]
    suffix = f" and {len(rows) - len(row_descriptions)} more" if len(rows) > len(row_descriptions) else ""
    return (
        f"{selections.source}: the dates run from {first} to {last}, but for {', '.join(row_descriptions)}{suffix}. "
        "Such stray lines count as undated. Correct them if they are typing errors."
    )
