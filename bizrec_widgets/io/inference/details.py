"""Assign roles to the remaining columns, once the case and item columns are known.

A column that is functionally dependent on the item describes the item, one that depends on the case describes the
customer, and the others describe the line. These include its date, quantity, price and value.
"""

from collections.abc import Sequence

from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.layout.columns import MAJORITY_SHARE, Column, ColumnReference, is_one_to_one, measure_dependency
from bizrec_widgets.io.layout.headings import BUYER_CONCEPTS, ITEM_CONCEPTS, parse_header

_CUSTOMER_CONCEPTS = (*BUYER_CONCEPTS, "trait", "headcount", "postcode", "contact", "case")
_LINE_CONCEPTS = ("order", "line", "quantity", "price", "value", "undone")
_LINE_LEVEL_REASON = "It differs between the rows of a case."


def assign_column_levels(context: ImportContext, case_key: Column) -> set[ColumnReference]:
    """Assign each remaining column to the case, the item or the line. Return the case-level references."""
    item = context.get_role_column("item")
    has_lines = item is not None or not case_key.is_unique
    keys = context.key_columns
    customer_references = context.get_lookup_references(context.get_role_column("customer")).union(
        *map(context.get_lookup_references, keys)
    )
    item_references = context.get_lookup_references(item)
    case_references = {
        column.reference
        for column in context.get_role_columns("case_id", "customer", "partition", "label", "attribute")
    }
    item_columns = []
    line_headers = []
    for column in context.unassigned_columns + context.get_role_columns("unused"):
        is_unassigned = column.reference not in context.roles
        if not has_lines or context.is_declared(column) or column.reference in customer_references:
            case_references.add(column.reference)
        elif (
            is_unassigned
            and item is not None
            and (column.reference in item_references or _is_item_level(column, item, case_key))
        ):
            item_columns.append(column)
        elif _is_case_level(column, case_key):
            case_references.add(column.reference)
        elif is_unassigned:
            context.assign_role(column, "unused", _LINE_LEVEL_REASON)
            line_headers.append(column.header)
    if item is not None:
        assign_item_roles(context, item, item_columns)
    if line_headers:
        header_list = ", ".join(map(repr, line_headers))
        context.notes.append(f"These columns describe single lines, so they are not compared: {header_list}.")
    return case_references


def _is_item_level(column: Column, item: Column, case_key: Column) -> bool:
    """Return whether `column` describes the item. If `case_key` determines it too, the header decides."""
    meaning = column.meaning
    by_item = measure_dependency(item, column)
    by_case = measure_dependency(case_key, column)
    if (
        not column.filled_count
        or meaning.is_buyer_identifier
        or (meaning.has_any(*_CUSTOMER_CONCEPTS) and by_case.is_satisfied)
    ):
        return False
    has_item_header = meaning.has_any(*ITEM_CONCEPTS, "category", "wording") and not meaning.has_any(
        "staff", "quantity", "value"
    )
    if has_item_header and (meaning.has_any(*ITEM_CONCEPTS) or not by_case.is_satisfied):
        # Descriptions are often edited per line, so the dependency may be approximate.
        return by_item.varying_count <= by_item.repeated_count / 2 and not (
            meaning.has_any("line", "order") and meaning.has_any("id")
        )
    if not by_item.is_confirmed:
        return False
    if not by_case.is_satisfied:
        return by_item.varying_count == 0 or by_item.repeated_count >= 20
    return not by_case.repeated_count and by_item.repeated_count >= 3 and len(column.values) > 1


def _is_case_level(column: Column, case_key: Column) -> bool:
    """Return whether `case_key` determines `column`. A column with an order header is never case-level."""
    meaning = column.meaning
    by_case = measure_dependency(case_key, column)
    if meaning.is_buyer_identifier:
        return by_case.varying_count <= by_case.repeated_count / 2
    if (
        meaning.has_any(*_LINE_CONCEPTS)
        and not meaning.has_any(*_CUSTOMER_CONCEPTS, "measure")
        and not meaning.unknown_word_count
    ):
        return False
    if meaning.has_any("status") and not meaning.has_any("trait"):
        return by_case.varying_count == 0
    return by_case.is_satisfied


def assign_item_roles(context: ImportContext, item: Column, columns: Sequence[Column]) -> None:
    """Assign `name`, `category`, `subcategory` or `item_detail` to the item-level `columns`."""
    for column in columns:
        context.assign_role(column, "item_detail", "The item determines it.")
    texts = [column for column in columns if column.filled_count and column.is_key_candidate]
    if not context.get_role_column("name"):
        name = find_item_name_column(item, texts)
        if name is not None:
            context.assign_role(name, "name", "It names the items.")
    open_roles = [role for role in ("category", "subcategory") if not context.get_role_column(role)]
    groupings = find_category_columns([column for column in texts if context.roles[column.reference] == "item_detail"])
    for role, column in zip(open_roles, groupings, strict=False):
        context.assign_role(column, role, "It groups the items.")


def _is_category_column(column: Column) -> bool:
    """Return whether the header names a group of items, such as "Category" or "Product line"."""
    return column.meaning.has_any("category") and not column.meaning.has_any("side_amount", "staff")


def _is_secondary_classification(column: Column) -> bool:
    """Return whether an unknown word qualifies the id or the table of a category, as in MediaTypeId."""
    meaning = parse_header(column.header)
    if meaning.has_any("category"):
        return meaning.has_any("id") and meaning.unknown_word_count > 0
    return parse_header(column.reference.table).unknown_word_count > 0


def find_item_name_column(item: Column, columns: Sequence[Column]) -> Column | None:
    """Return the text column with a name header, else one that is one-to-one with coded items, or None."""
    texts = [column for column in columns if not column.is_numeric and not _is_category_column(column)]
    candidates = [
        column
        for column in texts
        if (column.meaning.is_item_identifier or column.meaning.has_only("name", "wording", "line"))
        and not column.meaning.has_any("id")
    ]
    if candidates:
        best = min(
            candidates, key=lambda column: (column.meaning.has_any("wording"), column.meaning.unknown_word_count)
        )
        # If the item ids are already names, a description is not the name.
        is_named_already = item.compute_match_share(
            lambda text: any(map(str.isdigit, text))
        ) < 0.5 and not item.meaning.has_any("id")
        return None if best.meaning.has_any("wording") and is_named_already else best
    has_codes = item.compute_match_share(lambda text: any(map(str.isdigit, text))) > MAJORITY_SHARE
    aliases = [column for column in texts if has_codes and not column.meaning.concepts and is_one_to_one(item, column)]
    return next((column for column in aliases if not column.has_contact_details), None)


def find_category_columns(columns: Sequence[Column]) -> list[Column]:
    """Return up to two category columns, coarsest first. A category's name is preferred to its id."""
    kept: list[Column] = []
    candidates = [column for column in columns if _is_category_column(column)]
    candidates = [column for column in candidates if not _is_secondary_classification(column)] or candidates
    candidates.sort(key=lambda column: column.meaning.has_any("wording"))
    candidates.sort(key=lambda column: column.meaning.has_any("id") or column.is_numeric)
    for column in candidates:
        is_standard = normalize_header(column.header) in ("category", "subcategory")
        if is_standard or not any(is_one_to_one(column, other) for other in kept):
            kept.append(column)
    kept.sort(key=lambda column: (len(column.values) < 2, column.meaning.has_any("sub"), len(column.values)))
    subcategories = [column for column in kept[1:] if column.meaning.has_any("sub")]
    finer = [column for column in kept[1:] if measure_dependency(column, kept[0]).is_satisfied]
    return [*kept[:1], *subcategories, *finer][:2]
