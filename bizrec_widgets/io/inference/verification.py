"""Step 3 of the inference: verify an interpretation against the invariants of order lines and of case tables.

A weak invariant adjusts the score. A strong one is a `Violation`, which prevents an import without a question.
"""

from dataclasses import replace
from typing import NamedTuple

from bizrec_widgets.io.inference.amounts import infer_amount_role
from bizrec_widgets.io.inference.indicators import is_boolean_column
from bizrec_widgets.io.inference.profile import MIN_NAMED_SCORE, TableProfile, has_rounded_ids
from bizrec_widgets.io.inference.proposal import Interpretation
from bizrec_widgets.io.layout.columns import MAJORITY_SHARE, Column
from bizrec_widgets.io.layout.headings import ENTITY_CONCEPTS

_MISSING_ITEMS = "{!r} repeats, as in order lines, but no column of items was found: "
_MIN_ENTITY_COUNT = 8  # Fewer values over many rows are usually payment or shipping methods.
_MIN_ROW_COUNT = 8  # In fewer rows, dependencies hold by chance.


class Violation(NamedTuple):
    """A failed invariant: the role that it puts in doubt, "customer" or "item", and a sentence for the question."""

    role: str
    message: str


class Verdict(NamedTuple):
    """An interpretation with its adjusted scores, and its first violation, if any."""

    interpretation: Interpretation
    violation: Violation | None


def verify_interpretation(proposal: Interpretation) -> Verdict:
    """Adjust the scores of `proposal` by the dependencies between its keys, and check its invariants."""
    key = proposal.case_key
    has_repeated_cases = key is not None and not key.is_unique
    if proposal.item_role is None:
        violation = _check_missing_items(proposal)
        return Verdict(replace(proposal, item_score=-3) if violation else proposal, violation)
    if proposal.item_role == "tick":
        is_line_flag = key is not None and len(key.values) < MAJORITY_SHARE * key.filled_count
        violation = _check_repeated_order(proposal)
        return Verdict(replace(proposal, item_score=proposal.item_score - 3 * is_line_flag), violation)
    if proposal.item_role == "items":
        return Verdict(proposal, None)
    profile = proposal.profile
    item = proposal.item_columns[0]
    item_score = proposal.item_score + _score_item_dependencies(profile, item, key)
    if key is not None and not has_repeated_cases and not (item.links and profile.score_header(item, "item") > 0):
        item_score -= 5  # With one row per case, a column is usually an attribute.
    case_score = proposal.case_score
    if proposal.case_role == "customer" and key is not None and key is proposal.case_column:
        case_score += _score_customer_dependencies(profile, key, item)
    if profile.score_header(item, "item") <= 0 and case_score < MIN_NAMED_SCORE and not _has_line_structure(profile):
        item_score -= 4
    verified = replace(proposal, item_score=item_score, case_score=case_score)
    return Verdict(verified, _check_keys(verified))


def _is_plausible(profile: TableProfile, column: Column, role: str) -> bool:
    """Return whether the evidence on `column` alone does not contradict `role`."""
    return profile.score_key(column, role) > -1 and not profile.is_order_key(column)


def _score_item_dependencies(profile: TableProfile, item: Column, case_key: Column | None) -> float:
    """Return the adjustment for `item`, which should be the finest key that varies within cases and orders."""
    header_score = profile.score_header(item, "item")
    is_named = header_score >= MIN_NAMED_SCORE - 1
    score = 0.0
    if case_key is not None and not is_named:
        score -= 5 * profile.is_determinant(case_key, item) + 5 * profile.is_determinant(item, case_key)
    if not is_named:
        score -= 4 * any(profile.is_determinant(order, item) for order in profile.repeated_orders)
    for other in profile.keys:
        is_rival = other is not case_key and _is_plausible(profile, other, "item")
        is_rival = is_rival and (not is_named or profile.score_header(other, "item") >= header_score - 2)
        if is_rival and profile.is_finer(other, item) and not (case_key and profile.is_determinant(other, case_key)):
            return score - 4
    groups = [other for other in profile.keys if other.meaning.has_any("category") and profile.is_finer(item, other)]
    return score + bool(groups) - 6 * (len(item.values) == 1 and len(item) >= _MIN_ROW_COUNT)


def _score_customer_dependencies(profile: TableProfile, customer: Column, item: Column) -> float:
    """Return the adjustment for `customer`, which each order should determine and the item should not."""
    if customer.reference in profile.context.roles:
        return 0
    header_score = profile.score_header(customer, "customer")
    is_named = header_score >= MIN_NAMED_SCORE
    value_count = len(customer.values)
    order = profile.order
    score = -8.0 * (value_count == 1 and len(customer) >= _MIN_ROW_COUNT)
    by_item = profile.measure_dependency(item, customer)
    is_item_property = by_item.repeated_count >= 3 and profile.is_finer(item, customer)
    if is_item_property or customer.reference in profile.context.get_lookup_references(item):
        score -= 8 if header_score < 8 else 3  # A ledger account or a manufacturer.
    if not is_named and order is not None:
        score -= 6 * (value_count < min(len(order.values) / 3, 10))
        score -= 5 * (not profile.measure_dependency(order, customer).is_satisfied)
    elif header_score <= 0:
        score -= 3 * (value_count < min(len(customer) / 20, _MIN_ENTITY_COUNT))
    is_entity = bool(customer.links or profile.find_aliases(customer))
    if not is_named and any(profile.is_determinant(key, customer) for key in profile.repeated_orders):
        score += 2 * (is_entity or (order is not None and value_count >= 2 * _MIN_ENTITY_COUNT))
    for other in profile.keys:
        if other is item or not _is_plausible(profile, other, "customer") or not profile.is_finer(other, customer):
            continue
        # An order determines its customer as a customer determines its city, so the finer key must be an entity.
        other_score = profile.score_header(other, "customer")
        is_other_entity = other_score > 0 or other.links or profile.find_aliases(other)
        is_per_order = order is not None and profile.measure_dependency(other, order).is_satisfied
        if is_other_entity and other_score >= header_score - 1:
            # A marketplace creates a customer record for each order, besides the persistent customer id.
            is_persistent_id = is_per_order and header_score >= 7 and customer.meaning.has_any("id")
            return score + 4 if is_persistent_id else score - 3
    return score


def _check_keys(interpretation: Interpretation) -> Violation | None:
    """Return the first violation by the inferred customer and item of order lines."""
    profile = interpretation.profile
    item = interpretation.item_columns[0]
    is_chosen = profile.context.roles.__contains__
    customer = interpretation.case_column
    for role, column in (("item", item), ("customer", customer)):
        if column is not None and not is_chosen(column.reference) and has_rounded_ids(column):
            message = f"a spreadsheet has rounded the ids in {column.header!r}, as in {column.sample[0]!r}, "
            return Violation(role, message + "so that different ids may be equal. Export them again as text, or say: ")
    if customer is not None and not is_chosen(customer.reference) and interpretation.case_score < -1:
        return Violation("customer", "")
    if customer is not None and not is_chosen(customer.reference) and _has_rival_customer(interpretation, customer):
        return Violation("customer", "")
    if is_chosen(item.reference) or profile.score_header(item, "item") >= MIN_NAMED_SCORE - 1:
        return Violation("item", "") if interpretation.item_score < -3 and not is_chosen(item.reference) else None
    if item.reference.table != profile.context.main_table and interpretation.item_score < MIN_NAMED_SCORE:
        return Violation("item", "")  # Any column of a lookup table varies with the lines.
    is_only_choice = len(profile.context.lines.columns) == 2
    min_score = -1 if is_only_choice or len(item.values) >= _MIN_ENTITY_COUNT else 1
    return Violation("item", "") if interpretation.item_score < min_score else None


def _has_rival_customer(interpretation: Interpretation, case_column: Column) -> bool:
    """Return whether another key may be the customer although `case_column`, an order or a name, has a higher score.

    An order's rival is a foreign key under an unknown header. A name's rival is a buyer id with more distinct values,
    since different customers may have the same name.
    """
    profile = interpretation.profile
    item = interpretation.item_columns[0]
    keys = [key for key in profile.keys if key is not item and key is not case_column and not key.is_unique]
    if interpretation.case_role == "case_id":
        return any(
            key.links
            and profile.score_header(key, "customer") >= 0
            and len(key.values) >= _MIN_ENTITY_COUNT
            and not profile.is_determinant(item, key)
            for key in keys
        )
    is_name = case_column.meaning.has_any("name") and not case_column.links
    return is_name and any(
        key.meaning.has_any("id")
        and profile.score_header(key, "customer") >= MIN_NAMED_SCORE
        and len(case_column.values) < MAJORITY_SHARE * len(key.values)
        for key in keys
    )


def _check_repeated_order(interpretation: Interpretation) -> Violation | None:
    """Return a violation if each row is inferred to be a case, although the rows are lines of repeated orders."""
    profile = interpretation.profile
    order = profile.order
    if order is None or interpretation.case_key is not None or profile.context.get_role_columns("tick", "attribute"):
        return None
    is_repeated = order.meaning.has_any("id") and len(order.values) < MAJORITY_SHARE * order.filled_count
    return Violation("item", _MISSING_ITEMS.format(order.header)) if is_repeated else None


def _check_missing_items(interpretation: Interpretation) -> Violation | None:
    """Return a violation if the rows resemble order lines, although the interpretation has no items."""
    profile = interpretation.profile
    context = profile.context
    if context.get_role_columns("case_id") or context.has_confirmed_no_items or not context.candidate_columns:
        return None
    key = interpretation.case_key
    if key is None or key.is_unique:
        is_described = context.declared is not None or context.get_role_columns("attribute")
        has_row_numbers = key is not None and key.meaning.has_only("id")
        is_dated = any(column.has_dates for column in context.candidate_columns)
        customer = interpretation.case_column
        if has_row_numbers and is_dated and not is_described and customer is not None and not customer.is_unique:
            return Violation("item", _MISSING_ITEMS.format(customer.header))
        is_open = not is_described and (key is None or (has_row_numbers and is_dated))
        if is_open and _has_line_structure(profile):
            return Violation("customer", "")
        return None if is_described else _check_repeated_order(interpretation)
    if key.meaning.has_any("case") and len(key.values) > MAJORITY_SHARE * len(key):
        return None  # Duplicate case ids have their own error.
    for column in context.candidate_columns:
        is_line_field = column.has_dates or infer_amount_role(column.meaning) is not None
        is_item = column in profile.keys and _is_plausible(profile, column, "item")
        if (is_line_field or is_item) and not profile.measure_dependency(key, column).is_satisfied:
            return Violation("item", _MISSING_ITEMS.format(key.header))
    return None


def _has_line_structure(profile: TableProfile) -> bool:
    """Return whether two keys vary independently, and few other columns are independent of both."""
    context = profile.context
    if len(context.lines) < _MIN_ROW_COUNT and len(context.lines.columns) > 2:
        return False
    keys = [
        column
        for column in profile.rank_entities("item")
        if not column.is_unique
        if max(profile.score_key(column, "item"), profile.score_key(column, "customer")) > -1
        or profile.is_order_key(column)
    ]
    dimensions = [column for column in keys if not any(profile.is_finer(other, column) for other in keys)]
    has_attribute_headers = any(
        column.meaning.concepts - ENTITY_CONCEPTS - {"id", "name"} for column in context.lines.columns
    )
    has_line_fields = any(column.has_dates or column.meaning.has_any("quantity") for column in context.lines.columns)
    has_entity = any(len(column.values) >= min(len(column) / 20, _MIN_ENTITY_COUNT) for column in keys)
    is_case_table = (has_attribute_headers and len(dimensions) > 3) or (
        sum(map(is_boolean_column, context.candidate_columns)) > 2
    )
    return len(dimensions) >= 2 and has_entity and (has_line_fields or not is_case_table)
