"""Detect and read wide tables with one indicator column per item: check marks, counts or survey options."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.numbers import MISSING_NUMBER_MARKERS, is_number, parse_typed_number
from bizrec_widgets.errors import format_quoted_list, pluralize
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.layout.columns import Column
from bizrec_widgets.io.layout.heading_words import CROSSES, FALSE_MARKS, TRUE_MARKS
from bizrec_widgets.io.layout.headings import tokenize_header

_TRUE_MARKS = frozenset(TRUE_MARKS.split())
_CROSSES = frozenset(CROSSES.split())
_FALSE_MARKS = frozenset({*FALSE_MARKS.split(), *MISSING_NUMBER_MARKERS})
_CHECK_MARKS = frozenset("✓✔☑✅√")
_NOT_APPLICABLE = re.compile(r"(?i)(?:no|not|kein|keine|nicht|pas|sans|sin|senza|geen|niet) \w.*")
_NON_COUNT_CONCEPTS = (
    "headcount",
    "measure",
    "turnover",
    "value",
    "side_amount",
    "trait",
    "postcode",
    "id",
    "price",
    "date",
)
_MIN_ZERO_SHARE = 0.2
_MAX_MAGNITUDE_RATIO = 25
_MIN_GROUP_SIZE = 4
_MIN_DENSE_ROW_COUNT = 30  # From this many rows, a column without a zero is a code or a measure.


class IndicatorCells(NamedTuple):
    """The cells that hold an item: their rows [cells], the items [cells], and the counts, if any is not 1."""

    rows: Array
    items: Column
    quantities: Array | None


def is_true_mark(text: str) -> bool:
    """Return whether `text` is a check mark or a word for yes."""
    return text.casefold() in _TRUE_MARKS


def _is_false_mark(text: str) -> bool:
    """Return whether `text` is blank or negative, optionally with a reason such as "No phone service"."""
    return text.casefold() in _FALSE_MARKS or bool(_NOT_APPLICABLE.fullmatch(text))


def _is_boolean_mark(text: str) -> bool:
    """Return whether `text` is a true or false mark."""
    return is_true_mark(text) or text in _CROSSES or _is_false_mark(text)


def is_boolean_column(column: Column) -> bool:
    """Return whether `column` has only true and false marks. Two true marks, such as x and y, are items."""
    values = column.values
    if len(values) > 6 or not all(map(_is_boolean_mark, values)):
        return False
    says_no = column.filled_count < len(column) or not all(map(is_true_mark, values))
    return says_no and len({value.casefold() for value in values if is_true_mark(value)}) <= 1


def _is_survey_option(column: Column) -> bool:
    """Return whether the only value of `column` is the suffix of its header, as in survey exports."""
    if len(column.values) != 1 or is_number(column.values[0]) or _is_boolean_mark(column.values[0]):
        return False
    return column.header.casefold().rstrip("])").endswith(column.values[0].casefold())


def _is_indicator_column(column: Column) -> bool:
    """Return whether most cells are boolean marks. A few invalid cells do not change the column's type."""
    if len(column.values) > 20:
        return False
    is_other = ~column.match_texts(_is_boolean_mark) & (column.counts > 0)
    true_count = column.counts[column.match_texts(lambda text: is_true_mark(text) or text in _CROSSES)].sum()
    return column.counts[is_other].sum() <= true_count / 5 and not any(map(is_number, column.texts[is_other]))


def _has_item_counts(column: Column) -> bool:
    """Return whether `column` may count an item: it has numbers from 0, and its header names no measure."""
    if not column.filled_count:
        return True
    if not column.is_numeric or column.sample_numbers.min() < 0:
        return False
    is_always_positive = not _compute_zero_share([column])
    if column.meaning.has_any(*_NON_COUNT_CONCEPTS) or "order" in column.meaning.last_word_concepts:
        return (
            bool(column.meaning.unknown_word_count) and not column.meaning.last_word_concepts and not is_always_positive
        )
    return not is_always_positive or len(column) < _MIN_DENSE_ROW_COUNT


def _compute_zero_share(columns: Sequence[Column]) -> float:
    """Return the share of the cells of `columns` that are blank or 0."""
    zeros = sum(column.counts[column.match_texts(lambda text: not text.strip("0.,"))].sum() for column in columns)
    return zeros / max(sum(map(len, columns)), 1)


def find_indicator_columns(context: ImportContext) -> list[Column]:
    """Return the unassigned columns that are one item each, if there are at least two with the recipe's."""
    if not context.recipe.more_ticks:
        return []
    chosen = context.get_role_columns("tick")
    unassigned = [column for column in context.unassigned_columns if not context.is_declared(column)]
    # Beside the options of a multiple-choice question, yes/no questions describe the respondent.
    options = list(filter(_is_survey_option, unassigned))
    flags = [column for column in unassigned if column in options or _is_indicator_column(column)]
    flags = [column for column in flags if not column.meaning.has_only("trait", "remark")]
    columns = options if len(options) > 2 else _find_count_columns(unassigned, flags) or _select_service_columns(flags)
    return columns if any(map(has_selections, columns + chosen)) and len(columns + chosen) > 1 else []


def has_selections(column: Column) -> bool:
    """Return whether a cell of `column` is neither blank nor a false mark, unlike in an unused database field."""
    return not all(map(_is_false_mark, column.values))


def find_count_column_groups(context: ImportContext, indicators: Sequence[Column]) -> list[tuple[Column, ...]]:
    """Return the runs of count columns besides `indicators` whose headers have the same first word."""
    columns = [column for column in context.candidate_columns if column not in indicators]
    runs = [tuple(run) for _, run in groupby(columns, lambda column: tokenize_header(column.header)[:1])]
    return [
        run
        for run in runs
        if len(run) >= _MIN_GROUP_SIZE
        if all(_has_item_counts(column) and _compute_zero_share([column]) for column in run)
    ]


def assign_indicator_roles(context: ImportContext) -> None:
    """Assign `tick` to the remaining indicator columns, and list all of them in a note."""
    for column in find_indicator_columns(context):
        context.assign_role(column, "tick", "Its cells are ticks or counts.")
    headers = [column.header for column in context.get_role_columns("tick")]
    if headers:
        context.notes.append(
            f"{pluralize(len(headers), 'column')} count as items: {format_quoted_list(headers, max_count=30)}."
        )


def _find_count_columns(columns: Sequence[Column], flags: Sequence[Column]) -> list[Column]:
    """Return the longest run of adjacent count columns, if it is sparse and not mostly boolean."""
    runs = [list(run) for is_count, run in groupby(columns, _has_item_counts) if is_count]
    run = max(runs, key=len, default=[])
    while run and len(run[0]) >= 5 and not _compute_zero_share(run[:1]) and run[0].sample_numbers.max() > 100:
        run = run[1:]  # A numeric attribute of the customer.
    counts = [column for column in run if column not in flags]
    if len(run) < 3 or len(counts) < max(2, len(run) / 4) or len(flags) > len(run):
        return []
    # Item counts have one order of magnitude, unlike headcounts, fees and rates.
    sizes = [
        np.median(column.sample_numbers[column.sample_numbers > 0]) for column in run if column.sample_numbers.any()
    ]
    if not sizes or np.percentile(sizes, 90) > _MAX_MAGNITUDE_RATIO * np.percentile(sizes, 10):
        return []
    return (
        run
        if _compute_zero_share(run) >= _MIN_ZERO_SHARE and _compute_zero_share(counts) >= _MIN_ZERO_SHARE / 2
        else []
    )


def _select_service_columns(flags: Sequence[Column]) -> list[Column]:
    """Return the columns with not-applicable values and their prerequisite column, or else all of `flags`.

    The other boolean columns are then customer attributes.
    """
    inapplicable = [column.match_texts(_NOT_APPLICABLE.fullmatch)[column.codes] for column in flags]
    has_reason = [column for column, rows in zip(flags, inapplicable, strict=True) if rows.any()]
    if len(has_reason) < 2:
        return list(flags)
    return [
        column
        for column in flags
        if column in has_reason
        or any(np.array_equal(column.match_texts(_is_false_mark)[column.codes], rows) for rows in inapplicable)
    ]


def read_indicator_cells(context: ImportContext) -> IndicatorCells:
    """Read the indicator columns. A cell that is neither a mark nor a number is excluded and reported."""
    columns = context.get_role_columns("tick")
    has_check_marks = any(value[0] in _CHECK_MARKS for column in columns for value in column.values)
    has_true_marks = has_check_marks or any(
        any(map(is_true_mark, column.values)) and not _CROSSES.isdisjoint(column.values) for column in columns
    )
    option_counts = Counter(column.values[0] for column in columns if _is_survey_option(column))
    names = []
    amounts = []
    for column in columns:
        is_option = _is_survey_option(column)
        # An option of several questions, such as "Other", is one item for each question.
        names.append(column.values[0] if is_option and option_counts[column.values[0]] == 1 else column.header)
        by_text = np.array([_parse_indicator_quantity(text, has_true_marks) for text in column.texts])
        if is_option or (len(column.values) == 1 and np.isnan(by_text[column.counts > 0]).any()):
            by_text = (column.texts != "").astype(float)
        reason = f"{column.header!r} holds neither a tick nor a number there"
        context.record_exclusion(np.isnan(by_text)[column.codes], reason, "cell")
        rows = np.flatnonzero((by_text > 0)[column.codes])
        amounts.append((rows, by_text[column.codes[rows]]))
    rows = np.concatenate([rows for rows, _ in amounts])
    quantities = np.concatenate([counts for _, counts in amounts])
    indices = np.repeat(np.arange(len(columns)), [len(rows) for rows, _ in amounts])
    by_row = np.argsort(rows, kind="stable")
    items = Column.from_cells(names).take(indices[by_row])
    return IndicatorCells(rows[by_row], items, quantities[by_row] if (quantities != 1).any() else None)


def _parse_indicator_quantity(text: str, has_true_marks: bool) -> float:
    """Return the quantity in `text`, or NaN if it is invalid. With `has_true_marks`, a cross is 0."""
    if text in _CROSSES or (has_true_marks and text.casefold() == "x"):
        return 0 if has_true_marks else 1
    if is_true_mark(text):
        return 1
    if _is_false_mark(text):
        return 0
    number = parse_typed_number(text)
    return np.nan if number is None else number
