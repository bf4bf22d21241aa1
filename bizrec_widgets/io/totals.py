"""Compute the control totals of an import."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from bizrec_widgets._utils.parsing.dates import format_dates
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.control_totals import ControlTotals
from bizrec_widgets.errors import pluralize
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.layout.tables import SourceTable

_MAX_LISTED_EXCLUSION_COUNT = 3  # Besides the rows of the line table.


def compute_control_totals(cases: CaseBase, tables: Mapping[str, SourceTable], context: ImportContext) -> ControlTotals:
    """Return the totals of importing `tables` as `cases`.

    The rows read, used and excluded are counted separately, so that a step which loses rows shows in their sum.
    """
    table = tables[context.line_table]
    parsing_exclusions = [exclusion for exclusion in table.left_out if exclusion.noun == "row"]
    excluded_rows: Counter[str] = Counter()
    other_exclusions = []
    for exclusion in dict.fromkeys(context.left_out):
        if exclusion in parsing_exclusions or (
            exclusion.noun == "row" and exclusion.table in (table.name, table.source)
        ):
            excluded_rows[exclusion.reason] += exclusion.count
        else:
            other_exclusions.append(exclusion)
    other_exclusions.sort(key=lambda exclusion: -exclusion.count)
    warnings = list(map(str, other_exclusions[:_MAX_LISTED_EXCLUSION_COUNT]))
    if unlisted_count := sum(exclusion.count for exclusion in other_exclusions[_MAX_LISTED_EXCLUSION_COUNT:]):
        warnings.append(f"The notes list {unlisted_count:,} more cells or rows that are left out.")

    first_date = last_date = None
    if cases.today is not None:
        first_date, last_date = format_dates(np.array([cases.first_day, cases.today]))
    for noun, numbers in (("date", cases.days), ("value", cases.line_values)):
        if numbers is not None and (blank_count := int(np.isnan(numbers).sum())):
            warnings.append(f"There is no usable {noun} in {pluralize(blank_count, 'line')}.")
    is_return = cases.lines.effective_quantity <= 0
    values = cases.line_values
    reading_warnings = dict.fromkeys(warning for name in context.used_tables for warning in tables[name].warnings)
    return ControlTotals(
        table=table.name,
        read_row_count=len(table) + sum(exclusion.count for exclusion in parsing_exclusions),
        used_row_count=context.used_row_count,
        excluded_rows=dict(excluded_rows),
        unread_tables={name: len(other) for name, other in tables.items() if name not in context.used_tables},
        case_count=len(cases),
        customer_count=len(np.unique(cases.groups[cases.lines.case])),
        item_count=len(np.unique(cases.lines.item)),
        line_count=len(cases.selections),
        return_count=int(is_return.sum()),
        first_date=first_date,
        last_date=last_date,
        total_value=None if values is None else float(np.nansum(values)),
        return_value=None if values is None else float(np.nansum(values[is_return])),
        currency=cases.schema.currency,
        warnings=(*reading_warnings, *context.warnings, *warnings),
    )
