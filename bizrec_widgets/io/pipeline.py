"""The import pipeline: join the source tables, assign roles, reshape, infer a schema and assemble a case base."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.parsing.table import STANDARD_COLUMNS, Table
from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.cases.assembly import assemble_case_base, wrap_frame
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.columns import ITEM_AMOUNTS, find_amount_column
from bizrec_widgets.cases.schema.schema import Schema
from bizrec_widgets.errors import InputError, format_quoted_list, suggest_spelling
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.inference.decision import interpret_export
from bizrec_widgets.io.inference.leakage import SAME_CUSTOMER, find_leaking_columns
from bizrec_widgets.io.inference.schema import (
    assign_declared_roles,
    build_case_headers,
    build_cases_table,
    infer_schema,
)
from bizrec_widgets.io.layout.headings import BUYER_CONCEPTS
from bizrec_widgets.io.layout.sources import KNOWLEDGE_TABLES
from bizrec_widgets.io.layout.tables import SourceTable, build_text_frame
from bizrec_widgets.io.recipe import Recipe
from bizrec_widgets.io.transform.currency_conversion import Conversion, convert_currencies
from bizrec_widgets.io.transform.reshaping import reshape_lines
from bizrec_widgets.io.transform.standard_layout import read_standard_layout


@dataclass(frozen=True)
class ImportInputs:
    """Optional inputs besides the source: a declared schema, an item list, and the case base of an earlier import."""

    schema: Schema | None = None
    items: pd.DataFrame | None = None
    earlier: CaseBase | None = None


class ImportedTables(NamedTuple):
    """The cases, still with their source references, and the other tables by role, with standard headers."""

    cases: SourceTable
    tables: dict[str, Table]


def find_standard_table_name(tables: Mapping[str, SourceTable], role: str) -> str | None:
    """Return the name of the table with the standard `role`, or None. A source's only table has no standard role."""
    return next((name for name in tables if normalize_header(name) == role and len(tables) > 1), None)


def extract_tables(
    context: ImportContext, tables: Mapping[str, SourceTable], has_item_list: bool = False
) -> ImportedTables:
    """Read `tables` in the standard layout if they have it, and as an export otherwise."""
    chosen_table = context.recipe.main_table
    if chosen_table is not None and chosen_table not in tables:
        raise InputError(f"there is no sheet or table {chosen_table!r}. {suggest_spelling(chosen_table, tables)}")
    context.validate_recipe_columns(tables.values())
    headers = {choice.role: choice.column for choice in context.recipe.columns if choice.role}
    main_name = chosen_table or find_standard_table_name(tables, "cases")
    standard_tables = _find_standard_tables(tables, main_name, headers)
    selections = standard_tables.pop("selections", None)
    context.used_tables += [table.name for table in standard_tables.values()]
    context.notes += [note for table in standard_tables.values() for note in table.notes]
    context.left_out += [rows for table in standard_tables.values() for rows in table.left_out]
    other_tables = {
        role: table.to_table().standardize_columns(role, headers)
        for role, table in standard_tables.items()
        if role != "schema"
    }
    if main_name is not None and selections is not None and _has_required_columns(tables[main_name], "cases", headers):
        context.main_table = main_name
        context.used_tables += [main_name, selections.name]
        cases, other_tables["selections"] = read_standard_layout(context, tables[main_name], selections, headers)
    else:
        exported = {name: table for name, table in tables.items() if name not in context.used_tables}
        if main_name is not None and tables[main_name].find_column("case_id") and not context.recipe.joins:
            exported = {main_name: tables[main_name]}
        interpret_export(context, exported)
        cases, other_tables["selections"], items = reshape_lines(context, has_item_list or "items" in other_tables)
        if items is not None:
            other_tables["items"] = items
    unused_names = [name for name in tables if name not in context.used_tables]
    if unused_names:
        context.notes.insert(0, f"These sheets or tables are not read: {format_quoted_list(unused_names)}.")
    return ImportedTables(cases, other_tables)


def _has_required_columns(table: SourceTable, role: str, headers: Mapping[str, str]) -> bool:
    """Return whether `table` has the required columns of `role`, under their standard names or `headers`."""
    return all(
        table.find_column(name) or table.find_column(headers.get(name, name))
        for name in STANDARD_COLUMNS[role].required
    )


def _find_standard_tables(
    tables: Mapping[str, SourceTable], main: str | None, headers: Mapping[str, str]
) -> dict[str, SourceTable]:
    """Return the standard tables by role. Columns are checked too, since an export may reuse a name such as "items"."""
    standard = {}
    for role in ("selections", "items", *KNOWLEDGE_TABLES):
        name = find_standard_table_name(tables, role)
        if name is None or name == main:
            continue
        has_standard_main = main is not None and normalize_header(main) == "cases"
        if role in KNOWLEDGE_TABLES:
            is_standard = has_standard_main or _has_required_columns(tables[name], role, {})
        elif role == "items":
            is_standard = _has_required_columns(tables[name], role, headers if has_standard_main else {})
            is_standard = is_standard and (has_standard_main or _is_standard_item_list(tables[name]))
        else:
            is_standard = _has_required_columns(tables[name], role, headers)
        if is_standard:
            standard[role] = tables[name]
    return standard


def _is_standard_item_list(table: SourceTable) -> bool:
    """Return whether `table` lists items with names or categories, rather than order lines."""
    is_described = table.find_column("name") or table.find_column("category")
    return bool(is_described) and not any(column.meaning.has_any("order", *BUYER_CONCEPTS) for column in table.columns)


def convert_imported_currencies(
    parts: ImportedTables, recipe: Recipe, default: str | None, existing: str | None = None
) -> tuple[ImportedTables, Conversion]:
    """Apply `convert_currencies` to `parts`, and remove the cases whose lines were all excluded."""
    key, *other_columns = parts.cases.columns
    cells = {column.header: column.cells for column in other_columns} | {"case_id": key.cells}
    case_table = Table(parts.cases.source, build_text_frame(cells, parts.cases.row_numbers))
    conversion = convert_currencies(parts.tables | {"cases": case_table}, recipe, default, existing)
    is_kept = ~key.match_texts(conversion.dropped_case_ids.__contains__)[key.codes]
    return ImportedTables(
        parts.cases.take(is_kept), {role: conversion.tables[role] for role in parts.tables}
    ), conversion


def import_cases(
    name: str, tables: Mapping[str, SourceTable], context: ImportContext, inputs: ImportInputs
) -> CaseBase:
    """Build a case base from `tables`. Non-blocking ambiguities are added to `context.questions`."""
    cases, other_tables = extract_tables(context, tables, has_item_list=inputs.items is not None)
    if not len(cases) and context.left_out:
        remedy = "To keep lines that a column marks, pass where={heading: None}."
        raise InputError(f"no case remains. {' '.join(map(str, context.left_out))} {remedy}", file=cases.source)
    if inputs.items is not None:
        other_tables["items"] = Table("the item list", inputs.items)
        context.notes += inputs.items.attrs.get("notes", [])
    declared_currency = context.declared.currency if context.declared else None
    recipe = context.recipe.with_currency(context.recipe.currency or declared_currency)
    (cases, other_tables), conversion = convert_imported_currencies(
        ImportedTables(cases, other_tables), recipe, declared_currency
    )
    context.notes += conversion.notes
    context.left_out += conversion.left_out
    context.used_row_count -= sum(exclusion.count for exclusion in conversion.left_out if exclusion.noun == "row")
    if inputs.earlier is not None:
        other_tables = _inherit_knowledge_tables(
            other_tables, _drop_foreign_prices(inputs.earlier, conversion.currency)
        )
    if context.declared is not None:
        assign_declared_roles(context, cases, context.declared)
        other_tables["cases"] = build_cases_table(context, cases, context.declared)
        return _prepend_import_notes(
            assemble_case_base(name, other_tables, replace(context.declared, currency=conversion.currency)), context
        )

    tree = other_tables["taxonomy"].frame[["node", "parent"]].to_numpy().ravel() if "taxonomy" in other_tables else ()
    nodes = {node.casefold() for node in tree} - {""}
    schema = infer_schema(context, cases, nodes)
    if inputs.earlier is not None:
        schema = _inherit_schema_settings(schema, inputs.earlier.schema, list(build_case_headers(cases).values()))
    other_tables["cases"] = build_cases_table(context, cases, schema, nodes)
    assembled = assemble_case_base(name, other_tables, replace(schema, currency=conversion.currency))
    leak_free_schema = _remove_leaking_attributes(assembled, context, cases)
    if leak_free_schema != assembled.schema:
        assembled = assemble_case_base(name, other_tables, leak_free_schema)
    _record_schema_notes(context, assembled)
    return _prepend_import_notes(assembled, context)


def _remove_leaking_attributes(assembled: CaseBase, context: ImportContext, cases: SourceTable) -> Schema:
    """Return the schema without inferred attributes that leak. A detected customer identifier becomes the group."""
    schema = assembled.schema
    columns = {header: cases.get_column(reference) for reference, header in build_case_headers(cases).items()}
    for leak in find_leaking_columns(assembled):
        column = columns[leak.column]
        is_chosen = context.get_column_choice(column).role not in (None, "unused")
        if is_chosen:
            continue
        if leak.kind == SAME_CUSTOMER and _is_valid_group_column(assembled, schema, leak.column):
            schema = replace(schema, group=leak.column)
            reason = "Cases that share its value are near-copies, so they are held out together."
        elif leak.column in schema.names:
            reason = f"It would give the answer away: {leak.finding}"
        else:
            continue
        if context.roles[column.reference] == "attribute":
            context.assign_role(column, "unused", reason)
            context.kinds.pop(column.reference)
        context.notes.append(f"{leak.column!r} is not compared. {reason}")
        schema = replace(
            schema, attributes=tuple(attribute for attribute in schema.attributes if attribute.name != leak.column)
        )
    return schema


def _is_valid_group_column(assembled: CaseBase, schema: Schema, header: str) -> bool:
    """Return whether grouping by `header` keeps every current group intact."""
    if schema.group is None:
        return True
    frame = assembled.cases
    return bool((frame[header] != "").all() and frame.groupby(schema.group)[header].nunique().max() == 1)


def _record_schema_notes(context: ImportContext, cases: CaseBase) -> None:
    """Add notes that list the columns which the inferred schema does and does not use."""
    used = cases.schema.describe()
    descriptions = ", ".join(f"{column} ({kind})" for column, kind in zip(used["column"], used["kind"], strict=True))
    context.notes.append(f"There is no schema, so these columns are used: {descriptions}.")
    unused = [header for header in cases.cases if header not in ("case_id", *used["column"])]
    if unused:
        context.notes.append(f"These columns are kept, but not compared: {format_quoted_list(unused, max_count=30)}.")


def _prepend_import_notes(cases: CaseBase, context: ImportContext) -> CaseBase:
    return replace(cases, notes=tuple(dict.fromkeys([*context.notes, *map(str, context.left_out), *cases.notes])))


def _drop_foreign_prices(earlier: CaseBase, currency: str | None) -> CaseBase:
    """Return `earlier` without its list prices and margins if they are in a currency other than `currency`."""
    if earlier.schema.currency in (None, currency):
        return earlier
    headers = [find_amount_column(earlier.items, amount) for amount in ITEM_AMOUNTS]
    return replace(earlier, items=earlier.items.drop(columns=list(filter(None, headers))))


def _inherit_knowledge_tables(tables: dict[str, Table], earlier: CaseBase) -> dict[str, Table]:
    """Add the knowledge tables of `earlier` to `tables`, with the items that they refer to."""
    frames = earlier.tables()
    inherited = {role: wrap_frame(role, frames[role]) for role in KNOWLEDGE_TABLES if role in frames}
    item_table = tables.get("items")
    if item_table is None:
        is_described = (earlier.items.drop(columns="item") != "").to_numpy().any()
        if is_described or "rules" in inherited:
            inherited["items"] = wrap_frame("items", earlier.items)
        return inherited | tables
    missing = earlier.items[~earlier.items["item"].isin(item_table.frame["item"])]
    is_needed = missing["item"].isin(np.concatenate([earlier.rules["item"], earlier.aliases["name"]]))
    # Their amounts are dropped, since this export may use another number format.
    rows = missing[is_needed].drop(columns=["price", "margin"], errors="ignore")
    frame = pd.concat([item_table.frame, rows.reindex(columns=item_table.frame.columns, fill_value="")]).astype(object)
    return inherited | tables | {"items": item_table.with_frame(frame)}


def _inherit_schema_settings(schema: Schema, earlier: Schema, headers: list[str]) -> Schema:
    """Copy the weights, scales and roles of `earlier` to the same columns of `schema`."""
    earlier_attributes = {attribute.name: attribute for attribute in earlier.attributes}
    attributes = tuple(
        earlier_attributes[attribute.name]
        if attribute.name in earlier_attributes and earlier_attributes[attribute.name].kind == attribute.kind
        else attribute
        for attribute in schema.attributes
    )
    inherited_roles = {role: header for role, header in earlier.roles.items() if header in headers}
    roles = schema.roles | inherited_roles
    return Schema(
        attributes,
        roles.get("label"),
        roles.get("partition"),
        roles.get("group"),
        earlier.items_weight,
        model=earlier.model,
    )
