"""Infer the number or date format of a column, and exclude the cells that do not parse.

The evidence is the column's own cells, the recipe, and the other columns of its file. An ambiguity that affects the
result is recorded as a `Question`.
"""

from collections.abc import Collection, Mapping

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing import dates, numbers
from bizrec_widgets._utils.parsing.text import to_cell_text
from bizrec_widgets.errors import format_quoted_list
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.layout.columns import MAJORITY_SHARE, Column
from bizrec_widgets.io.layout.tables import SourceTable
from bizrec_widgets.io.questions import Exclusion, Option, Question

_FORMATS_BY_MARK = {mark: name for name, mark in numbers.NUMBER_FORMATS.items()}


def _get_sibling_columns(context: ImportContext, column: Column) -> list[Column]:
    """Return the other columns of the same source table."""
    same_file = (other for other in context.lines.columns if other.reference.table == column.reference.table)
    return [other for other in same_file if other.reference != column.reference]


def resolve_decimal_mark(context: ImportContext, column: Column) -> str:
    """Return the decimal mark of `column`, "." or ",". It is recorded in `context.formats` if there is evidence."""
    chosen_format = numbers.NUMBER_FORMATS.get(context.get_column_choice(column).format or "")
    mark = numbers.infer_decimal_separator(column.values) or chosen_format or _infer_mark_from_siblings(context, column)
    if mark is None:
        marked = (text for text in column.values if "," in text or not column.point_is_decimal)
        ambiguous_cell = next(filter(numbers.has_ambiguous_separator, marked), None)
        if ambiguous_cell is not None:
            interpretations = {
                name: numbers.parse_number(ambiguous_cell, mark) for name, mark in numbers.NUMBER_FORMATS.items()
            }
            labels = {name: f"It is {to_cell_text(number)}" for name, number in interpretations.items()}
            _add_format_question(
                context,
                column,
                ambiguous_cell,
                f"in {ambiguous_cell!r} the mark may be a decimal or a thousands mark.",
                labels,
            )
            # Provisional, until the question is answered.
            context.formats[column.reference] = _FORMATS_BY_MARK["."]
        return "."
    context.formats[column.reference] = _FORMATS_BY_MARK[mark]
    return mark


def _infer_mark_from_siblings(context: ImportContext, column: Column) -> str | None:
    """Return the decimal mark that the other columns agree on, or None. Typed workbook numbers are no evidence for
    text.
    """
    if column.point_is_decimal and any("." in text for text in column.sample):
        return "."
    marks = set()
    for other in _get_sibling_columns(context, column):
        chosen_format = numbers.NUMBER_FORMATS.get(context.get_column_choice(other).format or "")
        mark = numbers.infer_decimal_separator(other.sample) if other.is_numeric else None
        if mark == "," or other.point_is_decimal == column.point_is_decimal:
            marks.add(mark or chosen_format)
    marks.discard(None)
    return marks.pop() if len(marks) == 1 else None


def resolve_date_format(context: ImportContext, column: Column) -> str:
    """Return whether the dates of `column` have the day, the month or the year first."""
    values = column.values if len(column.values) < 50_000 else np.array(column.sample, dtype=object)
    orders = dates.infer_date_orders(values)
    chosen_format = context.get_column_choice(column).format
    if chosen_format in dates.DATE_FORMATS:
        failure_counts = [dates.parse_dates(values, order)[1].sum() for order in (chosen_format, orders[0])]
        orders = [chosen_format] if failure_counts[0] <= failure_counts[1] else orders
    if len(orders) > 1:
        sibling_formats = [context.get_column_choice(other).format for other in _get_sibling_columns(context, column)]
        for other in _get_sibling_columns(context, column):
            if other.has_dates and dates.has_order_dependent_date(other.sample):
                fitting = dates.infer_date_orders(other.sample)
                sibling_formats += fitting if len(fitting) == 1 else []
        orders = [order for order in orders if order in sibling_formats] or orders
    if len(orders) > 1:
        interpretations = {order: dates.format_dates(dates.parse_dates(values, order)[0]) for order in orders}
        index = np.argmax(interpretations[orders[0]] != interpretations[orders[1]])
        labels = {order: f"It is {days[index]} ({order})" for order, days in interpretations.items()}
        _add_format_question(
            context, column, values[index], f"{values[index]!r} may have the day or the month first.", labels
        )
    if dates.has_order_dependent_date(column.sample):
        context.formats[column.reference] = orders[0]
    return orders[0]


def _add_format_question(
    context: ImportContext, column: Column, example: str, ambiguity: str, labels: Mapping[str, str]
) -> None:
    """Record a question about a format. The import continues, so that all such questions are asked together."""
    if any(question.column == column.header for question in context.questions):
        return
    options = [Option(label, context.recipe.with_format(*column.reference, name)) for name, label in labels.items()]
    first, *others = labels
    remedy = f"Pass formats={{{column.header!r}: {first!r}}}, or {format_quoted_list(others)}."
    table = next(
        (table for table in context.lines.lookups.values() if table.name == column.reference.table), context.lines
    )
    rows = table.row_numbers[table.get_column(column.reference).cells == example]
    row = int(rows[0]) if len(rows) else None
    context.questions.append(
        Question(f"{ambiguity} Which is it?", options, remedy, file=table.source, row=row, column=column.header)
    )


def clear_invalid_numbers(context: ImportContext, table: SourceTable, column: Column) -> Column:
    """Return `column` without the cells that are not numbers or are in another unit."""
    is_invalid = numbers.parse_numbers(column.texts, resolve_decimal_mark(context, column))[1]
    has_other_unit, reference_cell = numbers.find_unit_mismatches(column.texts, column.counts)
    _record_invalid_cells(context, table, column, is_invalid, "holds no number")
    _record_invalid_cells(
        context, table, column, has_other_unit & ~is_invalid, f"is not in the unit of {reference_cell!r}"
    )
    return column.clear_texts(is_invalid | has_other_unit)


def clear_unknown_values(
    context: ImportContext, table: SourceTable, column: Column, allowed_values: Collection[str], domain_description: str
) -> Column:
    """Return `column` without the cells that are not among the case-folded `allowed_values`."""
    is_unknown = column.match_texts(lambda text: text and text.casefold() not in allowed_values)
    _record_invalid_cells(context, table, column, is_unknown, f"holds a value that is not {domain_description}")
    return column.clear_texts(is_unknown)


def normalize_dates(context: ImportContext, table: SourceTable, column: Column) -> Column:
    """Return `column` with ISO 8601 dates, and without the cells that are not dates."""
    days, unreadable = dates.parse_dates(column.texts, resolve_date_format(context, column))
    if column.compute_match_share(lambda text: text.isdecimal() and len(text) == 8) > MAJORITY_SHARE:
        # Among dates such as 20250113, a shorter number is a typing error, not a spreadsheet serial number.
        unreadable |= column.match_texts(lambda text: text.isdecimal() and len(text) < 8)
        days[unreadable] = np.nan
    _record_invalid_cells(context, table, column, unreadable, "holds no whole date like the others")
    return column.map_texts(dates.format_dates(days))


def _record_invalid_cells(
    context: ImportContext, table: SourceTable, column: Column, is_invalid: Array, problem: str
) -> None:
    """Record the cells whose text is flagged in `is_invalid` [texts] as excluded."""
    is_invalid = is_invalid & (column.counts > 0)
    if is_invalid.any():
        reason = f"{column.header!r} {problem}: {format_quoted_list(column.texts[is_invalid], max_count=3)}"
        context.left_out.append(
            Exclusion.from_rows(table.name, reason, table.row_numbers[is_invalid[column.codes]], "cell")
        )
