"""Infer a schema when none is declared: the label, partition and group columns, and the attributes' kinds."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import normalize_header, tokenize_words
from bizrec_widgets.attributes.attribute import Attribute
from bizrec_widgets.cases.schema.schema import ITEMS, Schema
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.inference.profile import has_rounded_ids
from bizrec_widgets.io.layout.columns import MAJORITY_SHARE, Column, ColumnReference, is_one_to_one
from bizrec_widgets.io.layout.headings import ENTITY_CONCEPTS, tokenize_header
from bizrec_widgets.io.layout.tables import SourceTable, build_text_frame, deduplicate_headers
from bizrec_widgets.io.transform.formats import (
    clear_invalid_numbers,
    clear_unknown_values,
    normalize_dates,
    resolve_date_format,
    resolve_decimal_mark,
)

_KEY_WORDS = ("id", "key", "sk", "pk", "fk", "guid", "uuid")
_OPEN_BAND = re.compile(r"\d+ ?\+|[<>≤≥]=? ?\d+")  # such as 5+
_CARD_NUMBER = re.compile(r"\d{14,19}|\d{4}(?:[ -]\d{4}){3}")
_MIN_UNIQUENESS_ROW_COUNT = 11  # Fewer cases may all differ by chance.


class InferredKind(NamedTuple):
    """The kind that a column is compared as, or None; and why, as a sentence for the screen."""

    kind: str | None
    reason: str


def build_case_headers(cases: SourceTable) -> dict[ColumnReference, str]:
    """Return a unique header for each column of `cases`. `case_id` and `items` are reserved."""
    renamed = [f"{name} (own)" if normalize_header(name) in (ITEMS, "case_id") else name for name in cases.headers[1:]]
    return dict(
        zip((column.reference for column in cases.columns), deduplicate_headers(["case_id", *renamed]), strict=True)
    )


def infer_schema(context: ImportContext, cases: SourceTable, taxonomy_nodes: Collection[str]) -> Schema:
    """Assign a role to each column of `cases`, and return the schema. `taxonomy_nodes` are case-folded."""
    # The customer table is more authoritative than the orders, so its columns come first.
    columns = sorted(cases.columns[1:], key=lambda column: column.reference.table != cases.name)
    group = _find_group_column(context, columns)
    label = _find_label_column(context, columns, group)
    partition = _find_partition_column(context, columns)
    headers = build_case_headers(cases)
    compared: list[Column] = []
    for column in columns:
        role = context.roles.get(column.reference)
        if role is None and column is label:
            context.assign_role(column, "label", "It names the cases.")
        elif role is None and column is group:
            context.assign_role(column, "unused", "Cases that share its value are held out together.")
        elif role in (None, "attribute"):
            kind, reason = infer_kind(column, taxonomy_nodes)
            if role == "attribute":
                kind = context.get_column_choice(column).kind or kind or "category"
            else:
                kind, reason = _discard_if_redundant(InferredKind(kind, reason), column, group, compared)
                context.assign_role(column, "attribute" if kind else "unused", reason)
            if kind:
                context.kinds[column.reference] = kind
                compared.append(column)
    attributes = tuple(Attribute(headers[column.reference], context.kinds[column.reference]) for column in compared)
    return Schema(
        attributes,
        label=None if label is None else headers[label.reference],
        partition=None if partition is None else headers[partition.reference],
        group=None if group is None else headers[group.reference],
    )


def _find_column_with_role(context: ImportContext, columns: list[Column], role: str) -> Column | None:
    """Return the first of `columns` that has `role`, or None."""
    return next((column for column in columns if context.roles.get(column.reference) == role), None)


def _find_partition_column(context: ImportContext, columns: list[Column]) -> Column | None:
    """Return the partition column, which may be a part of the case id, or None."""
    in_case_id = [column for column in columns if context.roles.get(column.reference) == "case_id"]
    processes = [column for column in in_case_id if column.meaning.has_any("partition")]
    return _find_column_with_role(context, columns, "partition") or next(iter(processes), None)


def _find_group_column(context: ImportContext, columns: list[Column]) -> Column | None:
    """Return the customer column, or None. Grouping by it prevents leakage between a customer's cases."""
    customer = _find_column_with_role(context, columns, "customer")
    if customer is not None:
        return customer
    for column in columns:
        role = context.roles.get(column.reference)
        if role == "case_id" and column.meaning.is_buyer_identifier:
            return column
        # A few large groups are segments, and holding one out would leave nothing like it.
        has_high_cardinality = len(column.values) >= max(5, len(column) / 8)
        is_group = normalize_header(column.header) == "group_id" or (
            normalize_header(column.header) == "group" and has_high_cardinality
        )
        if is_group and (role is None or (role == "unused" and normalize_header(column.header) == "group_id")):
            return column
    return None


def _find_label_column(context: ImportContext, columns: list[Column], group: Column | None) -> Column | None:
    """Return the display name of the cases: a name column, the customer's name or the project's name."""
    chosen = _find_column_with_role(context, columns, "label")
    if chosen is not None:
        return chosen
    candidates = [
        column
        for column in columns
        if context.roles.get(column.reference) in (None, "customer", "case_id")
        if column.filled_count and not column.meaning.has_any("id")
    ]
    generic_names = [column for column in candidates if column.meaning.has_only("name")]
    customers = [column for column in candidates if _is_customer_name_column(column, group)]
    customers.sort(key=lambda column: (not column.meaning.has_any("name"), column is not group))
    projects = [column for column in candidates if column.meaning.concepts == {"case", "name"} and column.is_unique]
    implicit_names = [column for column in candidates if group is not None and _is_implicit_name_column(column, group)]
    return next(iter([*generic_names, *customers, *projects, *implicit_names]), None)


def _is_customer_name_column(column: Column, group: Column | None) -> bool:
    """Return whether `column` has a customer header and a cardinality close to that of `group`."""
    if not column.meaning.is_buyer_identifier or (column.is_numeric and column is not group):
        return False
    if group is None:
        return column.is_unique and not column.meaning.has_any("outlet")
    return column.meaning.has_any("name") or 2 * len(column.values) >= len(group.values)


def _is_implicit_name_column(column: Column, group: Column) -> bool:
    """Return whether `column` has an unknown header and one name for each customer code in `group`."""
    if column.meaning.concepts or len(column) < _MIN_UNIQUENESS_ROW_COUNT:
        return False
    return _has_name_values(column) and not _has_name_values(group) and is_one_to_one(group, column)


def _has_name_values(column: Column) -> bool:
    """Return whether most cells are a few words, rather than codes, prose or URLs."""
    is_name = re.compile(r"[^\W\d]{2}[^\d@]*\d{0,4}").fullmatch
    is_code = re.compile(r"\S*\d").fullmatch
    return (
        column.compute_match_share(lambda text: is_name(text) and not is_code(text) and text.count(" ") < 6)
        > MAJORITY_SHARE
    )


def _discard_if_redundant(
    inferred: InferredKind, column: Column, group: Column | None, compared: list[Column]
) -> InferredKind:
    """Return `inferred`, unless `column` is an alias of the customer or duplicates another table's column."""
    if inferred.kind is None:
        return inferred
    if group is not None and column.meaning.is_buyer_identifier and is_one_to_one(group, column):
        return InferredKind(None, "It is another name for the customer.")
    for other in compared:
        if other.reference.table != column.reference.table and column.meaning.has_any("later"):
            return InferredKind(None, "It says where orders went, and the table of customers has their own address.")
        both = (column.codes != 0) & (other.codes != 0)
        if other.reference.table != column.reference.table and both.any() and len(column.values) > 2:
            is_same = column.cells[both] == other.cells[both]
            if is_same.mean() > MAJORITY_SHARE:
                return InferredKind(None, f"It repeats {other.header}.")
    return inferred


def infer_kind(column: Column, taxonomy_nodes: Collection[str] = ()) -> InferredKind:
    """Return the attribute kind of `column`. Keys, tokens and contact details are not compared."""
    meaning = column.meaning
    if not column.sample:
        return InferredKind(None, "It is empty.")
    is_unique = column.is_unique and column.filled_count >= _MIN_UNIQUENESS_ROW_COUNT
    is_mostly_distinct = 2 * len(column.values) > column.filled_count
    last_word = "".join(tokenize_header(column.header)[-1:])
    is_code = "id" in meaning.last_word_concepts and not column.has_fractions
    if last_word in _KEY_WORDS or (is_code and (meaning.has_any(*ENTITY_CONCEPTS) or column.links)):
        return InferredKind(None, "It is a key.")
    if has_rounded_ids(column) or column.compute_match_share(_CARD_NUMBER.fullmatch) > MAJORITY_SHARE:
        return InferredKind(None, "It holds card or account numbers.")
    is_contact = (
        meaning.has_any("contact", "email")
        and bool(meaning.last_word_concepts)
        and not meaning.has_any("turnover", "value")
    )
    if column.has_contact_details or (is_contact and (is_mostly_distinct or len(column.values) > 20)):
        return InferredKind(None, "It holds contact details or tokens.")
    if taxonomy_nodes and column.compute_match_share(lambda text: text.casefold() in taxonomy_nodes) > MAJORITY_SHARE:
        return InferredKind("taxonomy", "Its values are in the taxonomy.")
    if column.has_dates:
        return InferredKind("date", "It holds dates.")
    is_label_in_digits = meaning.has_any("postcode") or (is_code and not meaning.has_any("headcount", "measure"))
    has_open_band = len(column.values) <= 20 and any(map(_OPEN_BAND.fullmatch, column.values))
    if column.is_numeric and not is_label_in_digits and not has_open_band:
        if is_unique and not meaning.concepts and _is_sequence_number(column):
            return InferredKind(None, "It numbers the cases.")
        return InferredKind("number", "It holds numbers.")
    words_per_member = np.mean([len(tokenize_words(text)) / (text.count(";") + 1) for text in column.sample])
    if words_per_member > 4 and is_mostly_distinct:
        return InferredKind("text", "It holds sentences.")
    if ";" in re.sub(r"&#?\w+;", "", "".join(column.values)):
        return InferredKind("set", "Its cells list several values.")
    if is_unique or (is_label_in_digits and column.is_unique):
        return InferredKind(None, "No two cases share a value.")
    return InferredKind("category", "Its values repeat.")


def _is_sequence_number(column: Column) -> bool:
    """Return whether the distinct integers are consecutive, or are large and in a narrow range."""
    if not all(map(str.isdecimal, column.values)) or max(map(len, column.values)) > 18:
        return False
    numbers = column.values.astype(np.int64)
    has_no_gap = np.ptp(numbers) + 1 == len(numbers)
    return bool(has_no_gap or (numbers.min() >= 10_000 and np.ptp(numbers) < numbers.min() / 10))


def build_cases_table(
    context: ImportContext, cases: SourceTable, schema: Schema, taxonomy_nodes: Collection[str] = ()
) -> Table:
    """Return the cases table for assembly. Without a declared schema, invalid cells are cleared."""
    headers = build_case_headers(cases)
    kinds = {normalize_header(attribute.name): attribute for attribute in schema.attributes}
    cells = {}
    formats = {}
    for column in cases.columns:
        header = headers[column.reference]
        attribute = kinds.get(normalize_header(header))
        if context.declared is None and header != "case_id":
            column = column.clear_texts(column.texts == "NULL")
        if attribute is not None and attribute.kind in _READERS and not attribute.levels:
            column = _READERS[attribute.kind](context, cases, column)
            formats[header] = context.formats.get(column.reference, "")
        elif attribute is not None and context.declared is None:
            column = _clear_out_of_domain_values(context, cases, column, attribute, taxonomy_nodes)
        cells[header] = column.cells
    return Table(cases.source, build_text_frame(cells, cases.row_numbers), formats=formats)


def _clear_out_of_domain_values(
    context: ImportContext, cases: SourceTable, column: Column, attribute: Attribute, taxonomy_nodes: Collection[str]
) -> Column:
    """Clear the cells that are not among the levels of `attribute`, or not in `taxonomy_nodes`."""
    if attribute.levels:
        return clear_unknown_values(
            context, cases, column, {level.casefold() for level in attribute.levels}, "one of its levels"
        )
    if taxonomy_nodes and attribute.kind == "taxonomy":
        return clear_unknown_values(context, cases, column, taxonomy_nodes, "in the taxonomy")
    return column


def _read_numbers(context: ImportContext, cases: SourceTable, column: Column) -> Column:
    """Resolve the decimal mark of `column`, and clear its invalid cells if its kind was inferred."""
    resolve_decimal_mark(context, column)
    return clear_invalid_numbers(context, cases, column) if context.declared is None else column


def _read_dates(context: ImportContext, cases: SourceTable, column: Column) -> Column:
    """Resolve the date format of `column`, and clear its invalid cells if its kind was inferred."""
    resolve_date_format(context, column)
    return normalize_dates(context, cases, column) if context.declared is None else column


_READERS = {"number": _read_numbers, "ordinal": _read_numbers, "date": _read_dates}


def assign_declared_roles(context: ImportContext, cases: SourceTable, schema: Schema) -> None:
    """Assign the roles and kinds of the declared `schema` to the columns of `cases`."""
    kinds: Mapping[str, str] = {normalize_header(attribute.name): attribute.kind for attribute in schema.attributes}
    roles = {normalize_header(header): role for role, header in schema.roles.items() if role != "group"}
    for column in cases.columns[1:]:
        key = normalize_header(column.header)
        if column.reference in context.roles and key not in kinds:
            continue
        if key in kinds:
            context.kinds[column.reference] = kinds[key]
        if context.roles.get(column.reference) not in ("customer", "case_id"):
            role = "attribute" if key in kinds else roles.get(key, "unused")
            context.assign_role(column, role, "The schema says so.")
