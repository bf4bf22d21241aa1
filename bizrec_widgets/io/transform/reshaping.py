"""Split a table of lines, or of cases in any shape, into the cases, selections and items tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.numbers import parse_numbers
from bizrec_widgets._utils.parsing.table import STANDARD_COLUMNS, Table
from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.cases.orders.currency import is_currency_column
from bizrec_widgets.errors import InputError, format_quoted_list, pluralize
from bizrec_widgets.io.inference.amounts import (
    DISCOUNT_ROLES,
    assign_line_roles,
    compute_discounted_values,
    infer_amount_role,
)
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.inference.details import assign_column_levels
from bizrec_widgets.io.inference.indicators import read_indicator_cells
from bizrec_widgets.io.inference.keys import assign_key_roles
from bizrec_widgets.io.inference.profile import find_order_column
from bizrec_widgets.io.layout.columns import (
    Column,
    ColumnReference,
    compute_modal_codes,
    measure_dependency,
    stack_columns,
)
from bizrec_widgets.io.layout.tables import SourceTable, build_text_frame, deduplicate_headers
from bizrec_widgets.io.transform.filters import apply_filter, find_line_filters, infer_filter
from bizrec_widgets.io.transform.formats import normalize_dates, resolve_decimal_mark
from bizrec_widgets.io.transform.item_cells import split_item_lists

AMOUNTS = ("quantity", "price", "value")
_ITEM_ROLES = ("name", "category", "subcategory", "item_detail")
_GENERIC_ID_HEADERS = ("case_id", "caseid", "case", "id", "case_no", "case_number")
CASE_ID = ColumnReference("", "case_id")


class ReshapedTables(NamedTuple):
    """The cases, with their ids as the first column; the selections; and the items, if any column describes them."""

    cases: SourceTable
    selections: Table
    items: Table | None


def reshape_lines(context: ImportContext, has_item_list: bool) -> ReshapedTables:
    """Assign every column a role and split the lines. With `has_item_list`, item columns stay in the selections."""
    assign_key_roles(context)
    order = find_order_column(context)
    key = _build_case_ids(context, order)
    if context.get_role_column("item") or not key.is_unique:
        assign_line_roles(context, key, order)
    filters = find_line_filters(context, key, order)
    for column, _ in filters:
        if column.reference not in context.roles and infer_filter(column) is not None:
            context.assign_role(column, "unused", "It says which lines count.")
    case_level_references = assign_column_levels(context, key)

    is_excluded = key.codes == 0
    if context.key_columns:
        context.record_exclusion(is_excluded, f"{context.key_columns[0].header!r} is blank")
    cases = _build_case_rows(
        context, key, [column for column in context.lines.columns if column.reference in case_level_references]
    )
    for column, line_filter in filters:
        is_excluded_text = apply_filter(context, column, line_filter, is_excluded)
        is_excluded = is_excluded | is_excluded_text[column.codes]
        if column.reference in case_level_references and not measure_dependency(key, column).varying_count:
            excluded_texts = set(column.texts[is_excluded_text])
            cases = cases.take(
                np.array([cell not in excluded_texts for cell in cases.get_column(column.reference).cells], dtype=bool)
            )
    cases = replace(cases, columns=[column for column in cases.columns if not _is_redundant_id(column, context)])

    details = [column for column in context.get_role_columns("unused") if column.reference not in case_level_references]
    details += context.get_role_columns(*DISCOUNT_ROLES)
    if has_item_list:
        details += context.get_role_columns(*_ITEM_ROLES)
    currency_columns = _find_line_currencies(context)
    details = currency_columns + [column for column in details if column not in currency_columns]
    is_known = key.match_texts(set(cases.columns[0].values).__contains__)[key.codes]
    context.record_exclusion(~is_excluded & ~is_known, "the case is left out")
    selections = build_selections_table(context, key, ~is_excluded & is_known, details)
    return ReshapedTables(cases, selections, None if has_item_list else _build_items_table(context, ~is_excluded))


def _find_line_currencies(context: ImportContext) -> list[Column]:
    """Return the currency columns that apply to the lines' amounts, most specific first, whatever they describe."""
    amount = context.get_role_column("value") or context.get_role_column("price")
    if amount is None:
        return []
    customer_references = context.get_lookup_references(context.get_role_column("customer"))
    candidates = context.unassigned_columns + context.get_role_columns("unused", "attribute", "item_detail")
    return sorted(
        (column for column in candidates if is_currency_column(column.header, pd.Series(column.values, dtype=object))),
        key=lambda column: (
            column.reference.table != amount.reference.table,
            column.reference in customer_references,
            -len(column.values),
        ),
    )


def _build_case_ids(context: ImportContext, order: Column | None) -> Column:
    """Return each line's case id. Rows that list their items and differ in other columns become separate cases."""
    key = context.case_key
    if key is None:
        context.notes.append("No column tells the cases apart, so each row is a case, and they are numbered.")
        digits = len(str(len(context.lines)))
        return Column.from_cells([str(number).zfill(digits) for number in range(1, len(context.lines) + 1)])
    headers = [column.header for column in context.key_columns]
    if list(map(normalize_header, headers)) != ["case_id"]:
        context.notes.append(f"Cases are told apart by {format_quoted_list(headers)}.")
    if context.get_role_column("item") or key.is_unique:
        return key
    has_dates = any(
        column.has_dates and not measure_dependency(key, column).is_satisfied for column in context.lines.columns
    )
    if context.get_role_columns("items", "tick") and (order is not None or has_dates):
        return key
    others = context.unassigned_columns + context.get_role_columns("attribute", "label")
    differing = [
        column for column in others if measure_dependency(key, column).varying_count and infer_filter(column) is None
    ]
    if not differing:
        return key
    occurrence = pd.Series(key.codes).groupby(key.codes).cumcount().to_numpy()
    if context.get_role_columns("case_id"):
        row = int(np.argmax((occurrence > 0) & (key.codes > 0)))
        problem = f"{key.cells[row]!r} is in an earlier row too. Each case needs one row: merge the two, or rename one."
        raise InputError(problem, file=context.lines.source, row=int(context.lines.row_numbers[row]), column=headers[0])
    context.notes.append(f"A customer's rows differ in {differing[0].header!r}, so each is a case of its own.")
    is_repeated = (key.counts > 1)[key.codes] & (key.codes > 0)
    return Column.from_cells(
        np.where(is_repeated, key.cells + " / " + (occurrence + 1).astype(str).astype(object), key.cells)
    )


def _is_redundant_id(column: Column, context: ImportContext) -> bool:
    """Return whether `column` is the case id under a generic header, and so need not be stored twice."""
    is_sole_key = [key.reference for key in context.key_columns] == [column.reference] and not context.is_declared(
        column
    )
    return is_sole_key and normalize_header(column.header) in _GENERIC_ID_HEADERS


def _build_case_rows(context: ImportContext, key: Column, columns: Sequence[Column]) -> SourceTable:
    """Return one row per case, including the customers in a lookup table that have no lines."""
    for column in columns if not key.is_unique else ():
        varying = measure_dependency(key, column).varying_count
        if varying and context.roles.get(column.reference) != "unused":
            cases = pluralize(varying, "case")
            context.notes.append(f"{column.header!r} differs within {cases}; each gets its commonest value.")
    include_lookup_rows = len(context.key_columns) == 1 and key.reference == context.key_columns[0].reference
    cases_table = _aggregate_by_key(context, key, columns, np.ones(len(key), dtype=bool), include_lookup_rows)
    return replace(
        cases_table, columns=[replace(cases_table.columns[0], reference=CASE_ID, links=()), *cases_table.columns[1:]]
    )


def _aggregate_by_key(
    context: ImportContext, key: Column, columns: Sequence[Column], rows: Array, include_lookup_rows: bool = True
) -> SourceTable:
    """Return one row per value of `key` in `rows` [lines], with the key first and then each column's modal cell.

    With `include_lookup_rows`, the values that occur only in the key's lookup table are added.
    """
    codes, first_rows = np.unique(key.codes[rows], return_index=True)
    row_numbers = context.lines.row_numbers[rows][first_rows][codes > 0]
    codes = codes[codes > 0]
    aggregated = [replace(key, codes=codes)]
    aggregated += [replace(column, codes=compute_modal_codes(key, column)[codes]) for column in columns]
    lookup = context.get_lookup_table(key) if include_lookup_rows else None
    if lookup is None:
        return SourceTable(context.lines.source, aggregated, row_numbers, context.lines.name)
    lookup_key = lookup.get_column(next(link for link in key.links if context.lines.lookups.get(link) is lookup))
    row_number_by_key = dict(zip(lookup_key.cells[::-1], lookup.row_numbers[::-1], strict=True))
    row_numbers = np.array(
        [row_number_by_key.get(cell, number) for cell, number in zip(key.texts[codes], row_numbers, strict=True)]
    )
    lookup_cells = pd.Series(lookup_key.cells, dtype=object)
    is_extra = (~lookup_cells.isin({"", *key.texts[codes]}) & ~lookup_cells.duplicated()).to_numpy()
    extra = lookup.take(is_extra)
    lookup_columns = {column.reference: column for column in extra.columns} | {key.reference: lookup_key.take(is_extra)}
    blank = Column.from_cells([""] * len(extra))
    aggregated = [stack_columns([column, lookup_columns.get(column.reference, blank)]) for column in aggregated]
    return SourceTable(lookup.source, aggregated, np.append(row_numbers, extra.row_numbers).astype(int), lookup.name)


def _build_items_table(context: ImportContext, rows: Array) -> Table | None:
    """Return one row per item in `rows` [lines], or None if no column describes the items."""
    item = context.get_role_column("item")
    if item is None or not (context.get_role_columns(*_ITEM_ROLES) or item.links):
        return None
    key_table = _aggregate_by_key(
        context, item if item.links else item.case_normalized, context.get_role_columns(*_ITEM_ROLES), rows
    )
    standard_columns = {"item": key_table.columns[0]}
    others = []
    for column in key_table.columns[1:]:
        role = context.roles[column.reference]
        is_list_price = role == "item_detail" and infer_amount_role(column.meaning) == "price" and column.is_numeric
        is_margin = column.meaning.has_only("margin") and column.is_numeric
        if is_list_price:
            role = "price"
        elif is_margin:
            role = "margin"
        if role == "item_detail" or role in standard_columns:
            others.append(column)
        else:
            standard_columns[role] = column
    return build_standard_table(context, "items", key_table, standard_columns, others)


def build_selections_table(context: ImportContext, key: Column, is_kept: Array, details: Sequence[Column]) -> Table:
    """Return one row per item on the lines in `is_kept` [lines], with its date, amounts and `details`."""
    lines = context.lines
    line_columns = {role: column for role in ("date", *AMOUNTS) for column in context.get_role_columns(role)[:1]}
    if (discounted_values := compute_discounted_values(context)) is not None:
        line_columns["value"] = discounted_values
    if "date" in line_columns:
        line_columns["date"] = normalize_dates(context, lines, line_columns["date"])
    item = context.get_role_column("item")
    quantities = None
    if item is not None:
        context.record_exclusion(is_kept & (item.codes == 0), f"{item.header!r} names no item")
        is_kept = is_kept & (item.codes != 0)
        rows = np.flatnonzero(is_kept & ~_find_returned_lines(context, key, item, line_columns, is_kept))
        item = item.take(rows)
        context.set_used_rows(len(rows))
    else:
        context.set_used_rows(int(is_kept.sum()))
        rows, item, quantities = _unpivot_items(context, is_kept)
    standard_columns = {"case_id": key.take(rows), "item": item} | {
        role: column.take(rows) for role, column in line_columns.items()
    }
    if quantities is not None:
        standard_columns["quantity"] = quantities
    table = replace(lines, row_numbers=lines.row_numbers[rows])
    return build_standard_table(
        context, "selections", table, standard_columns, [column.take(rows) for column in details]
    )


def _unpivot_items(context: ImportContext, is_kept: Array) -> tuple[Array, Column, Column | None]:
    """Return the row indices, names and optional quantities of the items in list cells or indicator columns."""
    if context.get_role_columns("items"):
        rows, items = split_item_lists(context, context.get_role_columns("items"))
        return rows[is_kept[rows]], items.take(is_kept[rows]), None
    if not context.get_role_columns("tick"):
        return np.zeros(0, dtype=int), Column.from_cells([]), None
    rows, items, counts = read_indicator_cells(context)
    quantities = None
    if counts is not None:
        codes, distinct = pd.factorize(counts[is_kept[rows]])
        quantities = Column.from_codes(codes, np.array([to_cell_text(count) for count in distinct], dtype=object))
    return rows[is_kept[rows]], items.take(is_kept[rows]), quantities


def _find_returned_lines(
    context: ImportContext, key: Column, item: Column, amounts: Mapping[str, Column], is_kept: Array
) -> Array:
    """Return [lines]: the refunds and the purchases that they reverse. With quantities, the case base nets them."""
    column = amounts.get("value")
    dropped = np.zeros(len(key), dtype=bool)
    if column is None or "quantity" in amounts:
        return dropped
    numbers = parse_numbers(column.texts, resolve_decimal_mark(context, column))[0][column.codes]
    if (numbers[is_kept] < 0).any() and (numbers[is_kept] > 0).any():
        pairs = key.codes.astype(np.int64) * len(item.texts) + item.codes
        by_pair = pd.Series(np.where(is_kept, numbers, 0)).groupby(pairs)
        dropped = (numbers < 0) | ((by_pair.transform("sum") <= 0) & (by_pair.transform("min") < 0)).to_numpy()
        context.record_exclusion(is_kept & dropped, f"{column.header!r} is negative, or was paid back in full")
    return dropped


def build_standard_table(
    context: ImportContext,
    role: str,
    source: SourceTable,
    standard_columns: Mapping[str, Column],
    others: Sequence[Column],
) -> Table:
    """Build the table for `role` from `standard_columns`, under standard headers, and `others`, under their own."""
    reserved = [*STANDARD_COLUMNS[role].required, *STANDARD_COLUMNS[role].optional]
    headers = deduplicate_headers([*reserved, *(column.header for column in others)])[len(reserved) :]
    columns = {name: standard_columns[name] for name in reserved if name in standard_columns} | dict(
        zip(headers, others, strict=True)
    )
    formats = {}
    for name in (*AMOUNTS, "margin"):
        if name in standard_columns and standard_columns[name].reference != ColumnReference("", ""):
            formats[name] = (
                "decimal comma" if resolve_decimal_mark(context, standard_columns[name]) == "," else "decimal point"
            )
    frame = build_text_frame({name: column.cells for name, column in columns.items()}, source.row_numbers)
    source_headers = {name: column.header for name, column in standard_columns.items()}
    return Table(source.source, frame, formats=formats, source_headers=source_headers)
