"""Merge new order lines into a case base, with their new customers and items."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.dates import format_dates, read_days
from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.cases import fingerprints, revision
from bizrec_widgets.cases.aliases import resolve_aliases
from bizrec_widgets.cases.assembly import LINE_AMOUNTS, read_amounts
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.columns import ITEM_AMOUNTS, find_amount_column
from bizrec_widgets.errors import pluralize


def merge_lines(cases: CaseBase, tables: Mapping[str, Table]) -> CaseBase:
    """Merge `tables` with standard headers into `cases`: "selections", and optionally "cases" and "items".

    Lines that are already present are skipped, so exports may overlap. Existing values of a case or an item are
    preserved, since a user may have corrected them; only blank cells are filled.
    """
    notes: list[str] = []
    lines = _normalize_lines(cases, tables["selections"], notes)
    case_rows = _normalize_cases(cases, tables["cases"]) if "cases" in tables else pd.DataFrame(columns=["case_id"])
    item_rows = _normalize_items(cases, tables["items"], notes) if "items" in tables else pd.DataFrame(columns=["item"])

    case_ids = _resolve_case_ids(cases, [*case_rows["case_id"], *lines["case_id"].unique()])
    item_ids = _resolve_item_ids(cases, [*item_rows["item"], *lines["item"].unique()])
    lines = lines.assign(case_id=lines["case_id"].map(case_ids), item=lines["item"].map(item_ids)).astype(object)
    new_lines = lines[~_find_existing_lines(cases.selections, lines)]
    all_cases = _merge_rows(cases.cases, case_rows, "case_id", case_ids)
    all_items = _merge_rows(cases.items, item_rows, "item", item_ids)
    if (
        new_lines.empty
        and all_cases.equals(cases.cases.astype(object))
        and all_items.equals(cases.items.astype(object))
    ):
        return cases

    for name, kind in cases.kinds.items():
        if kind.tree is not None:
            cases = revision.with_taxonomy(cases, revision.add_missing_roots(cases, list(all_cases[name].unique())))
    selections = revision.append_rows(cases.selections, new_lines)
    extended = revision.reassemble_case_base(cases, cases=all_cases, items=all_items, selections=selections)
    summary = (
        f"Added {pluralize(len(new_lines), 'line')}, {pluralize(len(extended) - len(cases), 'case')} and "
        f"{pluralize(len(extended.items) - len(cases.items), 'item')}."
    )
    if len(new_lines) < len(lines):
        summary += f" Skipped {pluralize(len(lines) - len(new_lines), 'line')} that had been read before."
    return replace(extended, notes=(summary, *notes, *extended.notes))


def _align_headers(table: Table, existing: pd.DataFrame) -> Table:
    """Rename the columns of `table` to their spelling in `existing`."""
    headers = {normalize_header(header): header for header in existing}
    renamed = {header: headers.get(normalize_header(header), header) for header in table.frame}
    formats = {renamed.get(header, header): format_name for header, format_name in table.formats.items()}
    return replace(table, frame=table.frame.rename(columns=renamed), formats=formats)


def _normalize_lines(cases: CaseBase, table: Table, notes: list[str]) -> pd.DataFrame:
    """Return the new lines with dates and amounts in the stored format."""
    table = _align_headers(table, cases.selections)
    table.require_filled("case_id", "item")
    frame = table.frame.reset_index(drop=True)
    if "date" in frame:
        frame["date"] = format_dates(read_days(table, "date"))
    for amount in LINE_AMOUNTS:
        if amount in frame:
            frame[amount] = read_amounts(table, amount, notes)[0].to_numpy()
    return frame


def _normalize_cases(cases: CaseBase, table: Table) -> pd.DataFrame:
    """Return the new case rows in the stored format, without the columns that `cases` lacks."""
    table = _align_headers(table, cases.cases)
    table.require_filled("case_id")
    frame = table.frame[[header for header in table.frame if header in cases.cases]].copy()
    for header, names in cases.value_aliases.items():
        if header in frame:
            frame[header] = [resolve_aliases(cell, names) for cell in frame[header]]
    for name, kind in cases.kinds.items():
        if name in frame and kind.is_numeric:
            subtable = table.with_frame(frame)
            if subtable.decimal is None:
                subtable = replace(subtable, decimal=kind.context.decimal)
            frame[name] = kind.normalize_cells(frame[name].to_numpy(), kind.read(subtable))
    return frame


def _normalize_items(cases: CaseBase, table: Table, notes: list[str]) -> pd.DataFrame:
    """Return the new item rows in the stored format."""
    table = _align_headers(table, cases.items)
    table.require_filled("item")
    frame = table.frame.copy()
    for amount in ITEM_AMOUNTS:
        header = find_amount_column(frame, amount)
        if header is not None:
            frame[header] = read_amounts(table, header, notes)[0].to_numpy()
            frame = frame.rename(columns={header: find_amount_column(cases.items, amount) or header})
    return frame


def _resolve_case_ids(cases: CaseBase, texts: list[str]) -> dict[str, str]:
    """Map `texts` to existing case ids, ignoring letter case. New ids that differ only in case are merged."""
    spellings = {case_id.casefold(): case_id for case_id in cases.case_ids}
    return {text: text if text in cases.case_ids else spellings.setdefault(text.casefold(), text) for text in texts}


def _resolve_item_ids(cases: CaseBase, texts: list[str]) -> dict[str, str]:
    """Map `texts` (ids, names or aliases) to item ids. New items that differ only in letter case are merged."""
    new_spellings: dict[str, str] = {}
    ids = {}
    for text in texts:
        index = cases.find_item(text)
        ids[text] = new_spellings.setdefault(text.casefold(), text) if index is None else cases.item_ids[index]
    return ids


def _merge_rows(existing: pd.DataFrame, rows: pd.DataFrame, key: str, ids: Mapping[str, str]) -> pd.DataFrame:
    """Add a row to `existing` for each new one of `ids`, and fill its blank cells from `rows`."""
    new_ids = sorted(set(ids.values()).difference(existing[key]))
    merged = revision.append_rows(existing, pd.DataFrame({key: new_ids}).reindex(columns=rows.columns, fill_value=""))
    row_ids = rows[key].map(ids).to_numpy()
    for header in rows.columns.drop(key):
        cells = pd.Series(rows[header].to_numpy(), row_ids, dtype=object)
        filled = cells[cells != ""]
        fill_values = filled[~filled.index.duplicated()].reindex(merged[key], fill_value="").to_numpy()
        merged[header] = pd.Series(np.where(merged[header] == "", fill_values, merged[header]), dtype=object)
    return merged


def _find_existing_lines(existing: pd.DataFrame, lines: pd.DataFrame) -> Array:
    """Return [lines]: whether each line is already in `existing`, compared on their common columns.

    An order may contain identical lines, so the comparison is between multisets.
    """
    headers = [header for header in lines if header in existing]
    known_counts = pd.Series(_hash_lines(existing, headers)).value_counts()
    hashes = pd.Series(_hash_lines(lines, headers))
    return (hashes.groupby(hashes).cumcount() < hashes.map(known_counts).fillna(0)).to_numpy()


def _hash_lines(lines: pd.DataFrame, headers: list[str]) -> Array:
    """Hash the columns `headers` of normalized `lines`. Amounts are hashed by value, so 6.0 equals 6."""
    columns = [
        pd.to_numeric(lines[header], errors="coerce").to_numpy(dtype=float)
        if header in LINE_AMOUNTS
        else lines[header].to_numpy(dtype=object)
        for header in headers
    ]
    return fingerprints.hash_rows(columns, len(lines))
