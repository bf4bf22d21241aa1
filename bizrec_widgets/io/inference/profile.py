"""Step 1 of the inference: profile the columns of a table as evidence for the roles `customer` and `item`.

All scores share one additive scale: 8 is an unambiguous header, 0 is no evidence, and a negative score is evidence
against. No header excludes a column, so the data can outweigh an unknown or misleading word.
"""

import re
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.inference.indicators import is_boolean_column
from bizrec_widgets.io.layout.columns import MAJORITY_SHARE, Column, measure_dependency
from bizrec_widgets.io.layout.heading_words import LEGAL_FORMS
from bizrec_widgets.io.layout.headings import BUYER_CONCEPTS, ITEM_CONCEPTS, parse_header, tokenize_header
from bizrec_widgets.io.transform.filters import has_statuses

MIN_NAMED_SCORE = 4  # The header score from which a header names a role without support from the data.
_WEIGHTS_BY_ROLE = {
    "customer": {"customer": 8, "party": 6, "outlet": 3, "email": 2},
    "item": {"item": 8, "goods": 4, "wording": 2},
}
# Concepts that make a header an indirect identifier, as in "Customer e-mail" or "Product category".
_INDIRECT_CONCEPTS = {"customer": {"email", "contact", "wording"}, "item": {"category", "sub"}}
_MODIFIER_CONCEPTS = frozenset({"order", "line", "turnover", "later", "created"})
_LEGAL_FORMS = frozenset(LEGAL_FORMS.split())
_DECIMAL_FRACTION = re.compile(r"[.,]\d*[1-9]|[.,]\d\d$")
_SCIENTIFIC_NOTATION = re.compile(r"(?i)\d(?:[.,]\d+)?e\+\d\d")
_MAX_KEY_COUNT = 24


def score_header(column: Column, role: str) -> float:
    """Return the evidence of the header of `column` that it identifies `role`, "customer" or "item"."""
    meaning = column.meaning
    weights = _WEIGHTS_BY_ROLE[role]
    weight = max((weights.get(concept, 0) for concept in meaning.concepts), default=0)
    other_concepts = meaning.concepts - {*weights, "id", "name", "plural"}
    if role == "customer" and "".join(tokenize_header(column.header)).endswith(("billingname", "contactname")):
        return 2.5
    if not weight:
        if role == "customer" and meaning.has_only("name"):
            return 1
        return -4 if other_concepts - {"contact"} else -len(other_concepts)
    if other_concepts - _MODIFIER_CONCEPTS - _INDIRECT_CONCEPTS[role]:
        return -4  # A property of the entity, such as "Customer country".
    if meaning.has_any(*_INDIRECT_CONCEPTS[role]):
        return 2
    # A trailing unknown word is usually the head noun, as in "Product colour".
    is_qualified = meaning.last_word_concepts or meaning.has_any("id", "name")
    unknown_word_penalty = min(meaning.unknown_word_count, 1) * (1 if is_qualified else 4)
    return max(weight - unknown_word_penalty - 2 * bool(other_concepts), 0)


def has_key_values(column: Column) -> bool:
    """Return whether the cells can be identifiers. A suffix on some numbers, as in 85123A, is not a unit."""
    if column.is_key_candidate or not column.filled_count or column.has_dates:
        return column.is_key_candidate
    has_decimals = column.compute_match_share(_DECIMAL_FRACTION.search) > 0.1
    return not has_decimals and (column.meaning.has_any("id") or column.compute_match_share(str.isdecimal) > 0.2)


def has_rounded_ids(column: Column) -> bool:
    """Return whether a spreadsheet has rounded long numbers to scientific notation, such as 4.00638E+12."""
    return column.compute_match_share(_SCIENTIFIC_NOTATION.fullmatch) > 1 - MAJORITY_SHARE


def is_count_column(column: Column) -> bool:
    """Return whether `column` has numbers under a plural header, such as "Users" or "Number of products"."""
    words = tokenize_header(column.header)
    return column.is_numeric and bool(words) and words[-1].endswith("s") and words != ["items"] and not column.links


def is_position_column(column: Column, order: Column | None) -> bool:
    """Return whether `column` numbers the lines within each `order`, as 1, 2, 3 or 10, 20, 30."""
    if order is None or order.is_unique or column.links or column.compute_match_share(str.isdecimal) < 1:
        return False
    if not len(column.values) or measure_dependency(order, column).is_satisfied:
        return False
    first_value = min(column.values, key=lambda text: (len(text), text))
    first_rows = (column.texts == first_value)[column.codes]
    order_count = len(np.unique(order.codes[first_rows]))
    return order_count > MAJORITY_SHARE * max(len(order.values), first_rows.sum())


def _has_concept_prefixes(column: Column, *concepts: str) -> bool:
    """Return whether most cells are a word for one of `concepts` followed by a number, such as CUST-007."""

    def has_concept_prefix(text: str) -> bool:
        meaning = parse_header(text.rstrip("0123456789"))
        return meaning.has_any(*concepts) and meaning.has_only(*concepts, "id")

    return column.compute_match_share(lambda text: text[-1].isdigit() and has_concept_prefix(text)) > MAJORITY_SHARE


def has_order_numbers(column: Column) -> bool:
    """Return whether most cells are formatted as order numbers, such as #1001 or Invoice 17."""
    has_hash_prefixes = column.compute_match_share(re.compile(r"#\d+").fullmatch) > MAJORITY_SHARE
    return has_hash_prefixes or _has_concept_prefixes(column, "order")


def _has_company_names(column: Column) -> bool:
    """Return whether many cells end in a legal form, such as GmbH or S.r.l., or have a customer prefix."""

    def has_legal_form(text: str) -> bool:
        words = text.replace(".", "").casefold().split()
        return len(words) > 1 and words[-1] in _LEGAL_FORMS

    return column.compute_match_share(has_legal_form) > 0.3 or _has_concept_prefixes(column, *BUYER_CONCEPTS)


def find_order_column(context: ImportContext) -> Column | None:
    """Return the column that identifies orders, invoices or deals by its header or its cells, or None."""
    roles = ("unused", "case_id") if context.get_role_column("item") else ("unused",)
    candidates = [
        column
        for column in context.lines.columns
        if context.roles.get(column.reference, "unused") in roles and column.is_key_candidate
        if column.meaning.is_identifier_of("order", "turnover") or has_order_numbers(column)
        if not is_boolean_column(column)
    ]
    return max(
        candidates,
        key=lambda column: (
            column.meaning.has_any("id") or bool(column.links),
            column.filled_count,
            len(column.values),
        ),
        default=None,
    )


def _score_identifier_format(column: Column) -> int:
    """Return 3 for codes, 2 for names, 1 for contact details and 0 for numbers of varying length."""
    if column.has_contact_details:
        return 1
    if column.is_numeric:
        return 3 if len(set(map(len, column.sample))) == 1 and len(column.sample[0]) > 3 else 0
    return 3 if column.compute_match_share(re.compile(r"\S*\d\S*").fullmatch) > MAJORITY_SHARE else 2


class TableProfile:
    """The candidate keys of `context.lines`, their functional dependencies, and their evidence for each role."""

    def __init__(self, context: ImportContext) -> None:
        self.context = context
        self.order = find_order_column(context)
        self.measure_dependency = cache(measure_dependency)
        self.score_header = cache(score_header)
        self.score_key = cache(self._score_key)
        self.is_order_key = cache(self._is_order_key)
        keys = [column for column in context.candidate_columns if self._is_key(column)]
        keys.sort(key=lambda column: (-self._score_best_header(column), -len(column.values), column.reference))
        self.keys = keys[:_MAX_KEY_COUNT]

    def _score_best_header(self, column: Column) -> float:
        return max(self.score_header(column, role) for role in _WEIGHTS_BY_ROLE)

    def _is_key(self, column: Column) -> bool:
        """Return whether `column` can identify an entity. Flags, statuses and amounts cannot."""
        if normalize_header(column.header) in ("item", "items"):
            return True
        if self._score_best_header(column) >= MIN_NAMED_SCORE - 1:
            is_identifier = has_key_values(column) or has_rounded_ids(column)
            return is_identifier and not is_boolean_column(column) and not is_count_column(column)
        is_shared = len(column.values) > 1 and (not column.is_unique or bool(column.links) or len(column) < 20)
        return is_shared and has_key_values(column) and not is_boolean_column(column) and not has_statuses(column)

    def is_determinant(self, key: Column, column: Column) -> bool:
        """Return whether repeated values of `key` confirm that it determines `column`."""
        return self.measure_dependency(key, column).is_confirmed

    def is_finer(self, key: Column, column: Column) -> bool:
        """Return whether `key` determines `column` but not conversely, as a product determines its category."""
        return self.is_determinant(key, column) and not self.measure_dependency(column, key).is_satisfied

    def find_aliases(self, column: Column) -> list[Column]:
        """Return the other keys that are one-to-one with `column` over repeated values, such as its name."""
        return [
            other
            for other in self.keys
            if other is not column and self.is_determinant(column, other) and self.is_determinant(other, column)
        ]

    def _is_order_key(self, column: Column) -> bool:
        """Return whether `column` is the order, or has one date per value and no name, as an order does."""
        if column is self.order or has_order_numbers(column):
            return True
        dates = [other for other in self.context.lines.columns if other.has_dates]
        is_dated = bool(dates) and all(self.is_determinant(column, date) for date in dates)
        return is_dated and self._score_best_header(column) < 2 and not self.find_aliases(column)

    @cached_property
    def repeated_orders(self) -> list[Column]:
        """The keys of orders, some of which have several lines."""
        orders = dict.fromkeys([*filter(None, [self.order]), *filter(self.is_order_key, self.keys)])
        return [order for order in orders if not order.is_unique]

    def _score_key(self, column: Column, role: str) -> float:
        """Return the evidence that `column` identifies `role`, from its header, cells and dependent columns."""
        score = self.score_header(column, role)
        is_named = score >= MIN_NAMED_SCORE - 1
        aliases = self.find_aliases(column)
        has_price = any(
            other.has_fractions and len(other.values) > 2 and self.is_determinant(column, other)
            for other in self.context.lines.columns
        )
        score += 2 * bool(column.links) - 4 * (1 - column.filled_count / len(column)) - 3 * has_rounded_ids(column)
        if not is_named:
            is_small_number = column.is_numeric and not column.links and not column.meaning.has_any("id")
            is_small_number = is_small_number and not (column.sample_numbers >= 100).any()
            score -= 4 * (is_small_number and not aliases) + 4 * self.is_order_key(column) + 3 * column.is_unique
            opposite_role = "item" if role == "customer" else "customer"
            score -= 4 * any(self.score_header(other, opposite_role) >= MIN_NAMED_SCORE for other in aliases)
        if role == "customer":
            return score + 4 * (_has_company_names(column) and not has_price) - 2 * (has_price and not is_named)
        score += 4 * _has_concept_prefixes(column, *ITEM_CONCEPTS) + 2.5 * has_price
        return score - 12 * self._is_line_number(column) - 4 * (not is_named and _has_company_names(column))

    def _is_line_number(self, column: Column) -> bool:
        """Return whether `column` identifies an order's line, which ERP systems also call an item."""
        if is_position_column(column, self.order):
            return True
        if "item" not in "".join(tokenize_header(column.header)) or column.links or "sku" in column.header.casefold():
            return False
        if column.meaning.has_any("line") and column.is_numeric and not (column.sample_numbers >= 100).any():
            return True
        others = [key for key in self.keys if key is not column and self.score_header(key, "item") >= MIN_NAMED_SCORE]
        if column.is_unique:
            return column.meaning.has_any("id") and any(not other.is_unique for other in others)
        dependencies = [self.measure_dependency(column, other) for other in others]
        return column.is_numeric and any(2 * varying > repeated for repeated, varying in dependencies)

    def rank_entities(self, role: str) -> dict[Column, float]:
        """Return one key per entity with its score for `role`, best first. An id and its name share their evidence."""
        groups: list[list[Column]] = []
        for column in sorted(self.keys, key=lambda column: -self.score_key(column, role)):
            group = next((group for group in groups if self._is_same_entity(group[0], column, role)), None)
            if group is None:
                groups.append([column])
            else:
                group.append(column)
        return {self._select_key(group, role): self.score_key(group[0], role) for group in groups}

    def _is_same_entity(self, first: Column, second: Column, role: str) -> bool:
        """Return whether two keys partition the rows alike. Under matching headers, names may be inconsistent."""
        dependencies = (self.measure_dependency(first, second), self.measure_dependency(second, first))
        if not (first.codes.astype(bool) & second.codes.astype(bool)).any():
            return False
        if all(dependency.is_satisfied for dependency in dependencies):
            return True
        is_named = min(self.score_header(first, role), self.score_header(second, role)) >= 2
        smaller_count, larger_count = sorted((len(first.values), len(second.values)))
        is_consistent = any(2 * varying <= repeated for repeated, varying in dependencies)
        return is_named and is_consistent and smaller_count >= 0.7 * larger_count

    def _select_key(self, columns: Sequence[Column], role: str) -> Column:
        """Return the one of equivalent `columns` that is the best identifier."""
        max_filled_count = max(column.filled_count for column in columns)
        order_count = np.inf if self.order is None else len(self.order.values)

        def rank_key(column: Column) -> tuple[object, ...]:
            score = self.score_header(column, role)
            is_id = column.meaning.has_any("id")
            is_complete = column.filled_count >= 0.9 * max_filled_count
            if role == "customer":
                # A marketplace creates a customer record for each order, besides the persistent customer id.
                is_persistent = is_id and column.filled_count == max_filled_count and len(column.values) < order_count
                header_rank: tuple[object, ...] = (score if score > 4 else 0, is_complete, score, is_persistent)
            else:
                is_standard = normalize_header(column.header) == "item"
                has_known_words = is_id or not column.meaning.unknown_word_count
                header_rank = (score > 4, is_complete, score >= 3, has_known_words, is_standard)
            return (
                score >= 0 and not has_rounded_ids(column) and not self._is_line_number(column),
                2 * column.filled_count >= max_filled_count,
                *header_rank,
                bool(column.links),
                is_id,
                not column.meaning.has_any("name"),
                column.filled_count,
                column.reference.table == self.context.lines.name,
                score,
                _score_identifier_format(column),
            )

        return max(sorted(columns, key=lambda column: column.reference), key=rank_key)
