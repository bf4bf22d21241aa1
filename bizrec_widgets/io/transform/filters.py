"""Exclude lines that were lost, cancelled or returned, have a placeholder customer, or match a recipe's filter."""

import operator
import re
from collections.abc import Iterable, Sequence

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.dates import parse_date, parse_dates
from bizrec_widgets._utils.parsing.numbers import MISSING_NUMBER_MARKERS, parse_numbers, parse_typed_number
from bizrec_widgets.errors import InputError, format_quoted_list, pluralize, suggest_spelling
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.inference.indicators import is_boolean_column, is_true_mark
from bizrec_widgets.io.layout.columns import Column, is_one_to_one, measure_dependency
from bizrec_widgets.io.layout.headings import BUYER_CONCEPTS, tokenize_header
from bizrec_widgets.io.questions import Option, Question
from bizrec_widgets.io.recipe import Filter
from bizrec_widgets.io.transform import status_words
from bizrec_widgets.io.transform.formats import resolve_date_format, resolve_decimal_mark

_CANCELLED_STATUSES, _DRAFT_STATUSES, _WON_STATUSES, _NEGATIONS, _CLOSED_WORDS, _PLACEHOLDERS, _CUSTOMER_WORDS = (
    frozenset(tokenize_header(words))
    for words in (
        status_words.CANCELLED_STATUSES,
        status_words.DRAFT_STATUSES,
        status_words.WON_STATUSES,
        status_words.NEGATIONS,
        status_words.CLOSED_WORDS,
        status_words.PLACEHOLDER_CUSTOMERS,
        status_words.CUSTOMER_WORDS,
    )
)
_MAX_STATUS_COUNT = 20
_MAX_STATUS_CODE_COUNT = 8
_MAX_CANCELLED_SHARE = 0.4  # A more frequent value may be a kind of purchase, such as a return ticket.
_MIN_CREDIT_LINE_SHARE = 0.01  # Fewer negative values are treated as corrections.
_MIN_PLACEHOLDER_RATIO = 3  # The lines of the customer id 0, over those of the largest other customer.
_MAX_PLACEHOLDER_RANK = 2000  # Tokenizing every name is slow, and a pooled customer is among the largest.
_STATUS_CODE = re.compile(r"[A-Za-z]|[A-Z]{2}|-?\d{1,3}")
_COMPARISON = re.compile(r"(<=|>=|<|>) ?(.+)")
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

type ColumnFilter = tuple[Column, Filter]


def _match_statuses(column: Column, vocabulary: frozenset[str]) -> tuple[str, ...]:
    """Return the values of `column` that are in `vocabulary`. Under a status header, one matching word suffices."""
    if len(column.values) > _MAX_STATUS_COUNT:
        return ()
    matching = []
    for value in column.values:
        words = [word.removeprefix("closed") for word in tokenize_header(value.casefold()) if word not in _CLOSED_WORDS]
        has_word = (
            column.meaning.has_any("status") and not vocabulary.isdisjoint(words) and _NEGATIONS.isdisjoint(words)
        )
        if has_word or "".join(words) in vocabulary:
            matching.append(value)
    return tuple(sorted(matching))


def has_statuses(column: Column) -> bool:
    """Return whether `column` has few values, including a won, lost, cancelled or returned status."""
    return bool(_match_statuses(column, _CANCELLED_STATUSES | _WON_STATUSES))


def infer_filter(column: Column) -> Filter | None:
    """Return the filter on `column` that keeps only completed purchases, or None if it is not a status column."""
    if len(column.values) > _MAX_STATUS_COUNT and not column.meaning.has_any("undone"):
        return None
    won = _match_statuses(column, _WON_STATUSES)
    drafts = _match_statuses(column, _DRAFT_STATUSES) if column.meaning.has_any("status") else ()
    cancelled = _match_statuses(column, _CANCELLED_STATUSES)
    if len(drafts) < len(column.values):  # An export of drafts only is meant to be read.
        cancelled = tuple(sorted({*cancelled, *drafts}))
    if won and (cancelled or column.meaning.has_any("status")):  # Open deals are not purchases either.
        return Filter(*column.reference, won, keep=True)
    if cancelled:
        return Filter(*column.reference, cancelled)
    true_values = tuple(filter(is_true_mark, column.values))
    header_words = tokenize_header(column.header)
    if true_values and is_boolean_column(column) and not _WON_STATUSES.isdisjoint(header_words):
        return Filter(*column.reference, true_values, keep=True)
    is_undone = column.meaning.has_any("undone") and column.meaning.has_only(
        "undone", "order", "line", "date", "status"
    )
    is_flag = "".join(word for word in header_words if word not in ("is", "was", "flag")) in _CANCELLED_STATUSES
    if true_values and (is_undone or is_flag) and is_boolean_column(column):
        return Filter(*column.reference, true_values)
    if not is_undone or is_boolean_column(column):
        return None
    blanks = ("", *(value for value in column.values if value.casefold() in MISSING_NUMBER_MARKERS))
    # Every rental has a return date.
    is_mostly_blank = 2 * column.counts[column.match_texts(blanks.__contains__)].sum() >= len(column)
    if column.sample and is_mostly_blank and not column.has_fractions:
        return Filter(*column.reference, blanks, keep=True)  # The date of a cancellation, or its reason.
    return None


def infer_filters(columns: Iterable[Column]) -> list[ColumnFilter]:
    """Return the inferred filter of each status column among `columns`."""
    return [(column, line_filter) for column in columns if (line_filter := infer_filter(column))]


def find_line_filters(context: ImportContext, key: Column, order: Column | None) -> list[ColumnFilter]:
    """Return the filters of an export whose lines have the case ids `key`. Ambiguous statuses add a question."""
    inferred = _infer_placeholder_filter(context, key)
    if context.get_role_columns("item", "items"):
        lookup_references = context.get_lookup_references(context.get_role_column("customer"))
        lookup_references |= context.get_lookup_references(context.get_role_column("item"))
        columns = context.candidate_columns + context.get_role_columns("unused")
        columns = [column for column in columns if column.reference not in lookup_references]
        statuses = [pair for pair in infer_filters(columns) if _is_line_status(context, *pair, key, order)]
        _check_statuses(context, columns, statuses)
        _check_credit_lines(context)
        inferred += statuses
    return find_filters(context, inferred)


def _is_line_status(
    context: ImportContext, column: Column, line_filter: Filter, key: Column, order: Column | None
) -> bool:
    """Return whether `column` holds the status of a line, rather than that of its customer."""
    by_case = measure_dependency(key, column.with_blank_as_value())
    is_customer_status = not by_case.varying_count and (
        by_case.repeated_count >= 5 or not context.get_role_column("item")
    )
    is_deal_status = column.meaning.has_any("order") or (line_filter.keep and "" not in line_filter.values)
    return is_deal_status or (order is not None and is_one_to_one(order, key)) or not is_customer_status


def _is_placeholder(text: str) -> bool:
    """Return whether `text` is a name such as "Guest" or "Walk-in customer". "Guest 12" identifies a customer."""
    if any(map(str.isdigit, text)):
        return False
    words = tokenize_header(text.casefold())
    name = "".join(word for word in words if word not in _CUSTOMER_WORDS)
    # "NO" and "Na" on their own are a country code and a surname.
    return name in _PLACEHOLDERS and (len(name) > 2 or len(words) > 1)


def _infer_placeholder_filter(context: ImportContext, key: Column) -> list[ColumnFilter]:
    """Return the filter, if any, on the customer ids under which a system pools its unidentified buyers."""
    if (
        not context.key_columns
        or context.declared is not None
        or (key.is_unique and not context.get_role_column("item"))
    ):
        return []
    customer = context.key_columns[0]
    counts = np.append(0, customer.counts[1:])
    frequent_codes = np.argsort(-counts, kind="stable")[:_MAX_PLACEHOLDER_RANK]
    is_placeholder = np.zeros(len(counts), dtype=bool)
    is_placeholder[frequent_codes] = list(map(_is_placeholder, customer.texts[frequent_codes]))
    is_negative = customer.match_texts(re.compile(r"-\d+").fullmatch) & (counts > 0)
    if is_negative.sum() == 1:
        is_placeholder |= is_negative
    # The id 0, or a name in another column, may belong to a real customer, so that customer must also be the largest.
    largest = int(np.argmax(counts))
    runner_up_count = np.delete(counts, largest).max(initial=0)
    if not customer.texts[largest].strip("0") and counts[largest] > _MIN_PLACEHOLDER_RATIO * runner_up_count > 0:
        is_placeholder[largest] = True
    for column in context.lines.columns:
        is_name = column.meaning.is_buyer_identifier or context.roles.get(column.reference) == "label"
        if is_name and counts[largest] > runner_up_count:
            is_placeholder[largest] |= all(
                map(_is_placeholder, column.texts[np.unique(column.codes[customer.codes == largest])])
            )
    values = tuple(sorted(customer.texts[is_placeholder & (counts > 0)]))
    return [(customer, Filter(*customer.reference, values))] if 0 < len(values) < len(customer.values) else []


def _is_decided(context: ImportContext, column: Column) -> bool:
    """Return whether the recipe has a filter on `column`, or is the resolved recipe of an earlier import of it."""
    has_filter = any(context.find_column(chosen.table, chosen.column) is column for chosen in context.recipe.filters)
    is_resolved = all(context.get_column_choice(other).role for other in context.lines.columns)
    return has_filter or is_resolved or context.get_column_choice(column).role == "unused"


def _check_statuses(context: ImportContext, columns: Sequence[Column], statuses: Sequence[ColumnFilter]) -> None:
    """Ask about doubtful `statuses` and about status codes. Warn of a status among `columns` that excludes nothing."""
    for column, line_filter in statuses:
        is_frequent = column.counts[
            column.match_texts(line_filter.values.__contains__)
        ].sum() > _MAX_CANCELLED_SHARE * len(column)
        is_doubtful = is_frequent or column.meaning.has_any(*BUYER_CONCEPTS)
        has_status_header = column.meaning.has_any("status", "undone", "order")
        if is_doubtful and not (line_filter.keep or has_status_header or _is_decided(context, column)):
            _add_status_question(context, column, [line_filter.values])
    unfiltered = [column for column in columns if _has_status_header(column) and not infer_filter(column)]
    unfiltered = [column for column in unfiltered if 1 < len(column.values) <= _MAX_STATUS_COUNT]
    if statuses or not unfiltered or any(_is_decided(context, column) for column in unfiltered):
        return
    column = min(unfiltered, key=lambda column: (column.meaning.has_any("later"), column.header))
    has_codes = len(column.values) <= _MAX_STATUS_CODE_COUNT and all(map(_STATUS_CODE.fullmatch, column.values))
    if has_codes and "stat" in column.header.casefold():  # A numbered stage, phase or result is usually a level.
        rarest_first = sorted(zip(column.counts[1:], column.texts[1:], strict=True))
        _add_status_question(context, column, [(text,) for count, text in rarest_first if count])
    else:
        context.warnings.append(
            f"Every line counts, whatever its {column.header!r}: {format_quoted_list(column.values)}."
        )


def _has_status_header(column: Column) -> bool:
    """Return whether the header names the status of an order or a line, and not that of a person or a place."""
    meaning = column.meaning
    return meaning.has_any("status") and meaning.has_only("status", "order", "line", "id", "later", "turnover")


def _add_status_question(context: ImportContext, column: Column, alternatives: Sequence[tuple[str, ...]]) -> None:
    """Ask which of `alternatives`, each a set of values of `column`, marks the lines that are no purchases."""
    counts = {text: count for text, count in zip(column.texts[1:], column.counts[1:], strict=True) if count}
    samples = ", ".join(f"{text!r} ({pluralize(count, 'line')})" for text, count in counts.items())
    options = [
        Option(f"Leave out {format_quoted_list(values)}", context.recipe.with_filter(*column.reference, values))
        for values in alternatives
    ]
    options.insert(0, Option("Keep every line", context.recipe.with_filter(*column.reference, [])))
    text = f"its values are {samples}. Does one mark lines that were cancelled or returned?"
    excluding, keeping = ({column.header: condition} for condition in (f"not {alternatives[0][0]}", None))
    remedy = f"If so, pass where={excluding}; else where={keeping}."
    context.questions.append(Question(text, options, remedy, file=context.lines.source, column=column.header))


def _check_credit_lines(context: ImportContext) -> None:
    """Ask about lines with a negative value and a positive quantity, which would otherwise count as purchases."""
    quantity, value = context.get_role_column("quantity"), context.get_role_column("value")
    if quantity is None or value is None or _is_decided(context, value):
        return
    if not re.search("[-−–(]", "".join(value.texts)):  # Avoids parsing a long column that has no sign.
        return
    is_negative, is_return = (
        (parse_numbers(column.texts, resolve_decimal_mark(context, column))[0] < 0)[column.codes]
        for column in (value, quantity)
    )
    credit_rows = np.flatnonzero(is_negative & ~is_return)
    if len(credit_rows) <= _MIN_CREDIT_LINE_SHARE * len(value):
        return
    samples = format_quoted_list(value.texts[value.codes[credit_rows[:3]]])
    text = (
        f"the value is negative but the quantity is not in {pluralize(len(credit_rows), 'line')}, such as {samples}. "
        "Are these credit notes, or discounts?"
    )
    options = [
        Option("Credit notes: leave out negative values", context.recipe.with_filter(*value.reference, ["< 0"])),
        Option("Discounts: keep every line", context.recipe.with_filter(*value.reference, [])),
    ]
    remedy = f"To leave them out, pass where={{{value.header!r}: 'not < 0'}}; else where={{{value.header!r}: None}}."
    row = int(context.lines.row_numbers[credit_rows[0]])
    context.questions.append(Question(text, options, remedy, file=context.lines.source, row=row, column=value.header))


def find_filters(context: ImportContext, inferred: Iterable[ColumnFilter]) -> list[ColumnFilter]:
    """Return the recipe's filters, and those of `inferred` on columns for which it has none."""
    filters = {column.reference: (column, line_filter) for column, line_filter in inferred}
    for recipe_filter in context.recipe.filters:
        filtered_column = context.find_column(recipe_filter.table, recipe_filter.column)
        if filtered_column is not None:
            filters[filtered_column.reference] = (
                filtered_column,
                Filter(*filtered_column.reference, recipe_filter.values, recipe_filter.keep),
            )
    return [(column, line_filter) for column, line_filter in filters.values() if line_filter.values]


def apply_filter(context: ImportContext, column: Column, line_filter: Filter, already_excluded: Array) -> Array:
    """Return [texts]: those that `line_filter` excludes. Record it, with its lines not in `already_excluded`."""
    matches = np.zeros(len(column.texts), dtype=bool)
    for value in line_filter.values:
        matches |= _match_filter_value(context, column, value)
    if line_filter.keep and not column.counts[matches].any():
        problem = (
            f"no row has {format_quoted_list(line_filter.values)}. "
            f"{suggest_spelling(line_filter.values[0], column.values)}"
        )
        raise InputError(problem, file=context.lines.source, column=column.header)
    is_excluded = ~matches if line_filter.keep else matches
    values = [text or "blank" for text in column.texts[is_excluded & (column.counts > 0)]]
    context.filters.append(line_filter)
    context.record_exclusion(
        is_excluded[column.codes] & ~already_excluded, f"{column.header!r} is {format_quoted_list(values, max_count=4)}"
    )
    return is_excluded


def _match_filter_value(context: ImportContext, column: Column, value: str) -> Array:
    """Return [texts]: whether each equals `value`, ignoring case, or meets it as a comparison such as ">=
    2024-01-01".
    """
    comparison = _COMPARISON.fullmatch(value)
    if comparison is None or value in column.values:
        return column.match_texts(lambda text: text.casefold() == value.casefold())
    if column.has_dates:
        order = resolve_date_format(context, column)
        cells = parse_dates(column.texts, order)[0]
        bound = parse_date(comparison[2], order)
    else:
        decimal = resolve_decimal_mark(context, column)
        cells = parse_numbers(column.texts, decimal)[0]
        bound = parse_typed_number(comparison[2], decimal)
    if bound is None:
        problem = f"{value!r} cannot be compared with this column. Write a number, or a date like 2025-12-31."
        raise InputError(problem, file=context.lines.source, column=column.header)
    return _OPERATORS[comparison[1]](cells, bound)
