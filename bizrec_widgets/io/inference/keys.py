"""Assign the roles that identify a case: its id, its partition, and a customer that a header names."""

from bizrec_widgets._utils.parsing.numbers import MISSING_NUMBER_MARKERS
from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.inference.indicators import is_boolean_column
from bizrec_widgets.io.inference.profile import (
    MIN_NAMED_SCORE,
    find_order_column,
    has_key_values,
    is_count_column,
    score_header,
)
from bizrec_widgets.io.layout.columns import MAJORITY_SHARE, Column, is_determinant, is_one_to_one, measure_dependency
from bizrec_widgets.io.layout.headings import tokenize_header
from bizrec_widgets.io.transform.blanks import fill_blanks

HEADER_REASON = "Its heading says so."


def assign_key_roles(context: ImportContext) -> None:
    """Assign `case_id` and `partition` and clean the keys, once the customer and the items are decided."""
    assign_case_id(context)
    assign_partition(context)
    _clear_null_placeholders(context)
    fill_blanks(context, find_order_column(context))
    if not context.key_columns:
        _assign_first_column_as_id(context)


def assign_customer_by_header(context: ImportContext) -> None:
    """Assign `customer` by header alone, for tables whose rows or case ids already identify the cases."""
    if context.get_role_column("customer"):
        return
    candidates = [column for column in context.unassigned_columns if _is_named_customer(column, context)]
    max_filled_count = max((column.filled_count for column in candidates), default=0)

    def rank_customer(column: Column) -> tuple[object, ...]:
        return (
            len(column.values) > 1,
            5 * column.filled_count >= max_filled_count,
            score_header(column, "customer"),
            column.filled_count >= 0.9 * max_filled_count,
            bool(column.links),
            column.meaning.has_any("id"),
            not column.meaning.has_any("name"),
        )

    if candidates:
        candidates.sort(key=lambda column: column.reference)
        context.assign_role(max(candidates, key=rank_customer), "customer", HEADER_REASON)


def _is_named_customer(column: Column, context: ImportContext) -> bool:
    """Return whether the header of `column` names the customer. A lower header score needs more support."""
    score = score_header(column, "customer")
    if score <= 0 or not has_key_values(column) or is_boolean_column(column) or is_count_column(column):
        return False
    if score == 8:
        return True
    if not column.meaning.last_word_concepts and (column.is_numeric or _has_case_id(context)):
        return False  # A property, such as "Customer satisfaction".
    item = context.get_role_column("item")
    if item is None:  # A few values that many cases share are a segment.
        has_high_cardinality = len(column.values) >= min(column.filled_count / 10, 20)
        has_rows_as_cases = context.get_role_columns("items", "tick") or _has_case_id(context)
        return score >= MIN_NAMED_SCORE and (has_high_cardinality or not has_rows_as_cases)
    by_item = measure_dependency(item, column)
    is_item_property = by_item.is_satisfied and by_item.repeated_count >= 3 and not is_determinant(column, item)
    if is_item_property or column.reference in context.get_lookup_references(item):
        return False
    return score >= MIN_NAMED_SCORE or (len(column.values) >= 10 and not column.is_unique)


def _has_case_id(context: ImportContext) -> bool:
    """Return whether a header may name a case id."""
    return any(
        column.meaning.is_identifier_of("case") or column.meaning.has_only("id")
        for column in context.unassigned_columns
    )


def assign_case_id(context: ImportContext) -> None:
    """Assign `case_id` to a case or project id, or to a bare `id` that identifies neither lines nor items."""
    if context.get_role_columns("case_id"):
        return
    customer = context.get_role_column("customer")
    standard = context.find_column("", "case_id")
    if standard is not None and standard.reference not in context.roles:
        context.assign_role(standard, "case_id", HEADER_REASON)
        return
    candidates = [
        column
        for column in context.unassigned_columns
        if (column.filled_count >= MAJORITY_SHARE * len(column) and column.reference.table == context.lines.name)
        or column.links
        if column.meaning.is_identifier_of("case")
        or (column.meaning.has_only("id") and not _is_line_id(column, context))
        if column.is_key_candidate
        and not column.meaning.unknown_word_count
        and not _has_low_cardinality(column, context)
    ]
    if not candidates:
        return
    best = max(candidates, key=lambda column: (column.meaning.has_any("case"), column.meaning.has_any("id")))
    if customer is None or measure_dependency(best, customer).is_satisfied:
        context.assign_role(best, "case_id", HEADER_REASON)
    elif best.meaning.has_any("case") and not context.get_role_column("partition"):
        # Several customers have a project of the same name.
        context.assign_role(customer, "case_id", "With the project, it tells the cases apart.")
        context.assign_role(best, "case_id", "With the customer, it tells the cases apart.")


def _has_low_cardinality(column: Column, context: ImportContext) -> bool:
    """Return whether a column such as "Response" has too few distinct values to be an id."""
    if column.meaning.has_any("id") or normalize_header(column.header) == "case":
        return False
    customer = context.get_role_column("customer")
    if customer is not None and measure_dependency(customer, column).is_satisfied:
        return len(column.values) < MAJORITY_SHARE * len(customer.values)
    return is_boolean_column(column) or (
        not context.get_role_column("item") and customer is None and len(column.values) < len(column) / 20
    )


def _is_line_id(column: Column, context: ImportContext) -> bool:
    """Return whether the bare id `column` identifies lines, orders or items rather than cases."""
    item = context.get_role_column("item")
    customer = context.get_role_column("customer")
    if tokenize_header(column.header) != ["id"]:  # Such as No, Code or Reference.
        return item is not None or customer is not None or not column.is_unique
    if item is None:
        customers_repeat = customer is not None and not customer.is_unique
        return customers_repeat and not context.get_role_columns("items") and _has_line_headers(context)
    if column.is_unique:
        if customer is not None:
            return not customer.is_unique
        return any(
            not other.is_unique and has_key_values(other) and score_header(other, "customer") >= 0
            for other in context.candidate_columns
        )
    return is_one_to_one(column, item)


def _has_line_headers(context: ImportContext) -> bool:
    """Return whether a header names a single item or a quantity."""
    meanings = [column.meaning for column in context.candidate_columns]
    return any(
        meaning.has_only("quantity") or (meaning.is_item_identifier and not meaning.has_any("plural"))
        for meaning in meanings
    )


def assign_partition(context: ImportContext) -> None:
    """Assign `partition` to the column that the declared schema or its header names as the process."""
    if context.get_role_column("partition"):
        return
    declared = (
        context.find_column("", context.declared.partition) if context.declared and context.declared.partition else None
    )
    for column in context.unassigned_columns:
        is_process = column.meaning.is_identifier_of("partition") and not column.meaning.unknown_word_count
        if column is declared or (declared is None and is_process and column.filled_count):
            context.assign_role(column, "partition", HEADER_REASON)
            return


def _clear_null_placeholders(context: ImportContext) -> None:
    """A customer or an item is missing where a database wrote NULL, or where NA stands among numbers."""
    for column in context.get_role_columns("customer", "item"):
        if column.is_numeric:
            # A data frame turns whole numbers with gaps into 17850.0.
            whole = [
                "" if text.casefold() in MISSING_NUMBER_MARKERS else text.removesuffix(".0") for text in column.texts
            ]
            context.replace_columns(column if column.links or whole == list(column.texts) else column.map_texts(whole))
        elif context.find_column("", "case_id") is None:
            context.replace_columns(
                column.clear_texts(column.match_texts({"NULL", "\\N", "(blank)", "(Leer)"}.__contains__))
            )


def _assign_first_column_as_id(context: ImportContext) -> None:
    """Assign `case_id` to a first column of unique names."""
    first = context.lines.columns[0]
    is_distinct = first.is_unique and first.filled_count == len(first) and first.is_key_candidate
    is_name = first.meaning.has_any("id", "name") or not (first.meaning.concepts or first.is_numeric)
    is_short = first.compute_match_share(lambda text: text.count(" ") < 8) > MAJORITY_SHARE
    if first.reference not in context.roles and not context.is_declared(first) and is_distinct and is_name and is_short:
        context.assign_role(first, "case_id", "It stands first, and no two rows share a value.")
