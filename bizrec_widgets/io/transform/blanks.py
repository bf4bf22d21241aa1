"""Fill the blank cells of reports that write a value only once for a group of rows."""

from dataclasses import replace

import numpy as np

from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.layout.columns import Column, compute_modal_codes, measure_dependency
from bizrec_widgets.io.layout.headings import parse_header
from bizrec_widgets.io.questions import Option, Question
from bizrec_widgets.io.recipe import BLANKS_REPEAT, BLANKS_STAY

_MIN_BLANK_SHARE = 0.2


def _forward_fill(column: Column) -> Column:
    """Replace each blank with the last non-blank cell above it."""
    rows = np.arange(len(column))
    return column.take(np.maximum.accumulate(np.where(column.codes != 0, rows, 0)))


def fill_sections(context: ImportContext) -> None:
    """Forward-fill a first column of section titles, each alone in its row, and drop the title rows.

    Accounting reports group their lines this way: by customer, or by item if the lines have a customer column.
    """
    titles, *others = context.lines.columns
    is_title = titles.codes != 0
    if len(others) < 2 or not 0 < 2 * is_title.sum() <= len(titles) or not is_title[0]:
        return
    if any(other.codes[is_title].any() for other in others):
        return
    if not titles.meaning.concepts:
        has_buyer = any(other.meaning.is_identifier_of("customer") for other in others)
        titles = replace(titles, meaning=parse_header("item" if has_buyer else "customer"))
    context.replace_columns(_forward_fill(titles))
    context.record_exclusion(is_title, f"{titles.header!r} holds a section title")
    context.lines = context.lines.take(~is_title)
    context.notes.append(f"{context.lines.name}: each title in the first column counts for the rows below it.")


def fill_blanks(context: ImportContext, order: Column | None) -> None:
    """Propagate the customer, date and status from the first line of each order to its other lines."""
    for column in context.lines.columns:
        if context.get_column_choice(column).format == BLANKS_REPEAT:
            context.replace_columns(_forward_fill(column))
    if not context.get_role_column("item") or not context.key_columns:
        return
    key = context.key_columns[0]
    if order is not None and _is_forward_fill_candidate(order, context) and not key.codes[order.codes == 0].any():
        order = _forward_fill(order)
        context.replace_columns(order)
        context.notes.append(f"{context.lines.name}: a row with no {order.header!r} belongs to the order above it.")
    if order is not None and not order.is_unique:
        _fill_within_orders(context, order)
    elif _is_forward_fill_candidate(key, context) and context.get_column_choice(key).format is None:
        _raise_blank_question(context, key)


def _is_forward_fill_candidate(column: Column, context: ImportContext) -> bool:
    """Return whether `column` is in the main table, starts non-blank, is unique and has many blanks."""
    has_blanks = column.filled_count <= (1 - _MIN_BLANK_SHARE) * len(column)
    is_in_main_table = (
        column.reference.table == context.lines.name and context.get_column_choice(column).format != BLANKS_STAY
    )
    return is_in_main_table and has_blanks and column.is_unique and bool(column.codes[0])


def _fill_within_orders(context: ImportContext, order: Column) -> None:
    """Fill the columns that are set only on an order's first line. Amounts are skipped, as they are order totals."""
    for column in context.lines.columns:
        is_sparse = 0 < column.filled_count <= len(order.values) and column.filled_count < len(column)
        is_key = context.roles.get(column.reference) in ("customer", "case_id", "partition")
        if (
            not is_sparse
            or context.get_column_choice(column).format == BLANKS_STAY
            or (column.is_numeric and not is_key)
        ):
            continue
        is_first_line = np.append(True, order.codes[1:] != order.codes[:-1])
        if not column.codes[~is_first_line].any() and measure_dependency(order, column).is_satisfied:
            by_order = compute_modal_codes(order, column)
            context.replace_columns(
                replace(column, codes=np.where(order.codes == 0, column.codes, by_order[order.codes]))
            )


def _raise_blank_question(context: ImportContext, key: Column) -> None:
    """Ask whether blanks in `key` repeat the customer above, as in a pivot table, or are missing values."""
    options = [
        Option("It repeats the cell above", context.recipe.with_format(*key.reference, BLANKS_REPEAT)),
        Option("It is unknown: leave the row out", context.recipe.with_format(*key.reference, BLANKS_STAY)),
    ]
    remedy = f"If it repeats the cell above, pass formats={{{key.header!r}: {BLANKS_REPEAT!r}}}; else {BLANKS_STAY!r}."
    blank_index = np.argmin(key.codes != 0)
    text = f"what does a blank cell mean, such as the one below {key.cells[blank_index - 1]!r}?"
    row = int(context.lines.row_numbers[blank_index])
    raise Question(text, options, remedy, file=context.lines.source, row=row, column=key.header)
