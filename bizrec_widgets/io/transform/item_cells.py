"""Detect and split cells that list several items."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.text import split_members
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.layout.columns import MAJORITY_SHARE, Column, stack_columns
from bizrec_widgets.io.questions import Option, Question
from bizrec_widgets.io.recipe import ITEM_SEPARATORS

_NULL_PLACEHOLDERS = frozenset({"NA", "N/A", "n/a", "NULL", "-"})
_LIST_LITERAL = re.compile(r"""[\[{(]\s*(?:(?:"[^"]*"|'[^']*'|\d+)\s*,?\s*)*[\]})]""")
_LIST_MEMBER = re.compile(r""""([^"]*)"|'([^']*)'|(\d+)""")
_UNQUOTED_LIST = re.compile(r"""\[[^][{}"]*\]|\{[^][{}":]*\}""")


def _normalize_list_cells(column: Column, texts: Iterable[str]) -> list[str]:
    """Convert the multi-line cells and list literals among `texts` of `column` to semicolon-separated lists."""
    # An isolated cell such as "[unknown]" is plain text, so unquoted lists must be the format of the whole column.
    has_unquoted_lists = column.compute_match_share(_UNQUOTED_LIST.fullmatch) > MAJORITY_SHARE

    def normalize_cell(text: str) -> str:
        if _LIST_LITERAL.fullmatch(text):
            return ";".join("".join(groups) for groups in _LIST_MEMBER.findall(text)) + ";"
        if has_unquoted_lists and _UNQUOTED_LIST.fullmatch(text):
            return text[1:-1].replace(",", ";") + ";"
        return column.line_breaks.get(text, text)

    return list(map(normalize_cell, texts))


def _has_recurring_members(lists: Iterable[list[str]]) -> bool:
    """Return whether some list has several members, one of which also occurs in a different list."""
    distinct = {frozenset(parts) for parts in lists}
    counts = Counter(part for parts in distinct for part in parts)
    return any(len(parts) > 1 and any(counts[part] > 1 for part in parts) for parts in distinct)


def has_list_cells(column: Column) -> bool:
    """Return whether at least a fifth of the cells are lists of short, recurring members, split by semicolons or
    lines.
    """
    lists = [split_members(cell) for cell in _normalize_list_cells(column, column.sample)]
    parts = [part for cell_items in lists for part in cell_items]
    is_short = sum(part.count(" ") for part in parts) <= 6 * len(parts)
    return (
        is_short
        and 5 * sum(len(cell_items) > 1 for cell_items in lists) >= len(lists)
        and _has_recurring_members(lists)
    )


def has_comma_list_cells(column: Column) -> bool:
    """Return whether the cells are comma-separated options that occur in any order, unlike "Lund, Sweden"."""
    lists = [split_members(text.replace(",", ";")) for text in column.sample]
    leading = {cell_items[0] for cell_items in lists if cell_items}
    following = {part for cell_items in lists for part in cell_items[1:]}
    has_few_options = len(leading | following) < len(set(column.sample))
    return has_few_options and 2 * len(leading & following) >= len(following) > 1 and not column.is_numeric


def split_item_lists(context: ImportContext, columns: list[Column]) -> tuple[Array, Column]:
    """Split the cells of `columns`. Return the row index [items] of each listed item, and the items."""
    column = stack_columns(columns)
    cells = _normalize_list_cells(column, column.texts)
    separator = _infer_item_separator(context, columns, [cells[code] for code in np.flatnonzero(column.counts)])
    lists = [split_members(cell.replace(separator, ";")) for cell in cells]
    if context.find_column("", "case_id") is None:  # These denote an empty cell, unless they also occur in a list.
        missing = _NULL_PLACEHOLDERS - {item for cell_items in lists if len(cell_items) > 1 for item in cell_items}
        lists = [[] if missing.issuperset(cell_items) else cell_items for cell_items in lists]
    sizes = np.array([len(cell_items) for cell_items in lists])
    starts = sizes.cumsum() - sizes
    cell_indices = np.repeat(np.arange(len(column)), sizes[column.codes])
    output_offsets = sizes[column.codes].cumsum() - sizes[column.codes]
    indices = starts[column.codes[cell_indices]] + np.arange(len(cell_indices)) - output_offsets[cell_indices]
    rows = cell_indices % max(len(columns[0]), 1)
    row_order = np.argsort(rows, kind="stable")
    return rows[row_order], Column.from_cells([item for cell_items in lists for item in cell_items]).take(
        indices[row_order]
    )


def _infer_item_separator(context: ImportContext, columns: list[Column], cells: list[str]) -> str:
    """Return the item separator: ";" by default, or "|" or "," if no cell has a semicolon and the members recur."""
    column = columns[0]
    chosen = context.get_column_choice(column).format
    if chosen in ITEM_SEPARATORS:
        return ITEM_SEPARATORS[chosen]
    if len(columns) > 1 or any(";" in cell for cell in cells):
        return ";"
    for mark, name in (("|", "bars between items"), (",", "commas between items")):
        lists = [split_members(cell.replace(mark, ";")) for cell in cells]
        example = next((cell for cell, cell_items in zip(cells, lists, strict=True) if len(cell_items) > 1), None)
        if example is None:
            continue
        if _has_recurring_members(lists):
            context.notes.append(
                f"The items of a case are read as separated by {mark!r}, since no cell has a semicolon."
            )
            context.formats[column.reference] = name
            return mark
        options = [
            Option("Several items", context.recipe.with_format(*column.reference, name)),
            Option("One item", context.recipe.with_format(*column.reference, "semicolons between items")),
        ]
        remedy = f"Separate items by semicolons, or pass formats={{{column.header!r}: {name!r}}}."
        row = int(context.lines.row_numbers[np.argmax(column.cells == example)])
        text = f"{example!r} may be one item or several. Which is it?"
        raise Question(text, options, remedy, file=context.lines.source, row=row, column=column.header)
    return ";"
