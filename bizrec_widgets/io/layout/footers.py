"""Detect and remove total, subtotal and footnote rows."""

import re

import numpy as np

from bizrec_widgets._utils.parsing.numbers import parse_numbers
from bizrec_widgets.io.layout.columns import Column
from bizrec_widgets.io.layout.tables import SourceTable

_TOTAL_WORDS = (
    "grand totals?|sub-?total|totals?|sum|summe|zwischensumme|gesamt(?:summe|ergebnis)?|ergebnis|total général|"
    "total general|totale(?: complessivo)?|(?:eind)?totaal"
)
_TOTAL = re.compile(rf"(?i)(?:{_TOTAL_WORDS}):?(?: \(\d+ \w+\))?")
_SUBTOTAL = re.compile(rf"(?i)(?:{_TOTAL_WORDS}):? (?:for |für )?(.+)|(.+) (?:{_TOTAL_WORDS})")
_MAX_FOOTNOTE_COUNT = 10
_LABEL_COLUMN_COUNT = 2  # Leading columns searched for subtotal labels.


def remove_footer_rows(table: SourceTable) -> SourceTable:
    """Exclude footnotes, a final row of totals, and the subtotals of a grouped report."""
    indices = np.arange(len(table))
    table = table.exclude_rows(indices >= len(table) - _count_footnotes(table), "they are footnotes")
    is_subtotal = _find_subtotal_rows(table)
    if _has_total_row(table.take(~is_subtotal) if is_subtotal.any() else table):
        is_subtotal[-1] = True
    return table.exclude_rows(is_subtotal, "the figures are totals of other rows")


def _get_filled_cells(table: SourceTable, row_index: int) -> list[str]:
    return [column.texts[column.codes[row_index]] for column in table.columns if column.codes[row_index]]


def _count_footnotes(table: SourceTable) -> int:
    """Return the number of trailing footnote rows.

    They follow an empty row, have one distinct text each (a merged cell repeats), and are mostly phrases.
    """
    footnote_count = 0
    if len(table.columns) < 2:
        return footnote_count
    for count in range(1, min(_MAX_FOOTNOTE_COUNT + 1, len(table))):
        texts = set(_get_filled_cells(table, -count))
        if len(texts) != 1:
            break
        last_texts = [_get_filled_cells(table, index)[0] for index in range(-count, 0)]
        phrase_count = sum(":" in text or text.count(" ") > 2 for text in last_texts)
        if table.row_numbers[-count] - table.row_numbers[-count - 1] > 1 and 2 * phrase_count >= count:
            footnote_count = count
    return footnote_count


def _find_subtotal_rows(table: SourceTable) -> np.ndarray:
    """Return [rows]: whether a row's only text is "Total for X" or "X Total", where X is a section title."""
    is_subtotal = np.zeros(len(table), dtype=bool)
    for column in table.columns[:_LABEL_COLUMN_COUNT]:
        if not re.search("(?i)tota|summe|ergebnis", "".join(column.texts[:1000])):
            continue
        sections = set(column.values)
        matches = [_SUBTOTAL.fullmatch(text) for text in column.texts]
        is_label = np.array([bool(match and (match[1] or match[2]) in sections) for match in matches])
        is_labelled = is_label[column.codes]
        for other in table.columns:
            if other is not column and is_labelled.any() and not other.is_numeric:
                is_labelled &= other.codes == 0
        # A lone "Total Fitness" beside "Fitness" is a company.
        if 2 * len(np.unique(column.codes[is_labelled])) >= len(sections) - is_label.sum() - 1 > 0:
            is_subtotal |= is_labelled
    return is_subtotal


def _has_total_row(table: SourceTable) -> bool:
    """Return whether the last row holds totals. The values are verified, since a company may be named Total."""
    if len(table) < 3:
        return False
    filled = [column for column in table.columns if column.codes[-1]]
    if len(filled) < 2 or not _TOTAL.fullmatch(filled[0].texts[filled[0].codes[-1]]):
        return False
    return all(_is_last_cell_aggregate(column) for column in filled[1:])


def _is_last_cell_aggregate(column: Column) -> bool:
    """Return whether the last cell is the sum, the mean or the count of the others."""
    for decimal in ".,":
        numbers = parse_numbers(column.texts, decimal)[0][column.codes]
        preceding = numbers[:-1][np.isfinite(numbers[:-1])]
        totals = [preceding.sum(), preceding.sum() / max(len(preceding), 1), column.filled_count - 1]
        if np.isclose(numbers[-1], totals, rtol=1e-4).any():
            return True
    return False
