"""Read tables that already have the standard layout: cases and selections, joined by `case_id`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bizrec_widgets._utils.parsing.table import STANDARD_COLUMNS, Table
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.inference.keys import assign_customer_by_header, assign_partition
from bizrec_widgets.io.layout.columns import Column
from bizrec_widgets.io.layout.tables import SourceTable
from bizrec_widgets.io.questions import Exclusion
from bizrec_widgets.io.recipe import Join
from bizrec_widgets.io.transform.filters import apply_filter, find_filters, infer_filters
from bizrec_widgets.io.transform.formats import resolve_date_format
from bizrec_widgets.io.transform.reshaping import CASE_ID, build_selections_table, build_standard_table

_STANDARD_HEADER_REASON = "It has the standard heading."


def read_standard_layout(
    context: ImportContext, cases: SourceTable, selections: SourceTable, headers: Mapping[str, str]
) -> tuple[SourceTable, Table]:
    """Return the cases, with their ids first, and the selections. `headers` overrides the standard column names."""
    context.set_current_table(selections)
    line_key = _assign_standard_roles(context, "selections", headers)["case_id"]
    is_excluded = np.zeros(len(selections), dtype=bool)
    # A declared schema implies prepared tables, so no status filter is inferred.
    candidates = context.candidate_columns if context.declared is None else ()
    for column, line_filter in find_filters(context, infer_filters(candidates)):
        is_excluded |= apply_filter(context, column, line_filter, is_excluded)[column.codes]
    for column in context.unassigned_columns:
        context.assign_role(column, "unused", "It describes single lines.")
    lines = _build_selections(context, line_key, ~is_excluded)

    context.set_current_table(cases)
    standard_columns = _assign_standard_roles(context, "cases", headers)
    key = standard_columns["case_id"]
    context.joins.append(Join(*line_key.reference, *key.reference))
    assign_customer_by_header(context)
    assign_partition(context)
    is_excluded = np.zeros(len(cases), dtype=bool)
    for column, line_filter in find_filters(context, ()):
        is_excluded |= apply_filter(context, column, line_filter, is_excluded)[column.codes]
    is_orphan = lines.frame["case_id"].isin(key.cells[is_excluded]).to_numpy()
    if is_orphan.any():
        context.left_out.append(
            Exclusion.from_rows(selections.name, "the case is left out", lines.frame.index[is_orphan])
        )
        lines = lines.with_frame(lines.frame[~is_orphan])
    used_row_count = len(lines.frame)
    if "items" in standard_columns:
        listed_selections = build_selections_table(context, key, ~is_excluded, [])
        lines = lines.with_frame(pd.concat([listed_selections.frame, lines.frame]).astype(object).fillna(""))
    context.line_table, context.used_row_count = selections.name, used_row_count
    others = [column for column in cases.columns if column not in standard_columns.values()]
    return replace(cases, columns=[replace(key, reference=CASE_ID), *others]).take(~is_excluded), lines


def _assign_standard_roles(context: ImportContext, role: str, headers: Mapping[str, str]) -> dict[str, Column]:
    """Assign their roles to the standard columns of the current table, and return them by name."""
    standard_columns = {}
    for name in (*STANDARD_COLUMNS[role].required, *STANDARD_COLUMNS[role].optional):
        column = context.lines.find_column(headers.get(name, name)) or context.lines.find_column(name)
        if column is None:
            continue
        if name in STANDARD_COLUMNS[role].required or context.roles.get(column.reference, name) == name:
            context.assign_role(column, name, _STANDARD_HEADER_REASON)
            standard_columns[name] = column
    return standard_columns


def _build_selections(context: ImportContext, key: Column, is_kept: np.ndarray) -> Table:
    """Build the selections table. With a declared schema, cells are passed on verbatim, so invalid ones raise
    errors.
    """
    if context.declared is None:
        return build_selections_table(context, key, is_kept, context.get_role_columns("unused"))
    lines = context.lines.take(is_kept)
    standard_columns = {
        context.roles[column.reference]: column
        for column in lines.columns
        if context.roles[column.reference] != "unused"
    }
    table = build_standard_table(
        context,
        "selections",
        lines,
        standard_columns,
        [column.take(is_kept) for column in context.get_role_columns("unused")],
    )
    if "date" in standard_columns:
        return replace(table, formats={**table.formats, "date": resolve_date_format(context, standard_columns["date"])})
    return table
