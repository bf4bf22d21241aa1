"""Segment the cases by a column or by their item count."""

import pandas as pd

from bizrec_widgets.attributes.kinds.quantities import assign_quartile_segments
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, suggest_spelling

CASE_SIZE = "case size"


def list_segment_columns(cases: CaseBase) -> list[str]:
    """Return the columns that suit segmentation: most attributes, the partition, and `CASE_SIZE`."""
    names = [name for name, kind in cases.kinds.items() if kind.makes_segments]
    if cases.schema.partition and cases.schema.partition not in names:
        names.append(cases.schema.partition)
    if cases.sizes.any():
        names.append(CASE_SIZE)
    return names


def assign_segments(cases: CaseBase, column: str) -> pd.Series:
    """Return each case's segment as a categorical series by case id. The kind of `column` defines the segments."""
    if column == CASE_SIZE:
        labels, order = assign_quartile_segments(cases.sizes)
    elif column in cases.cases:
        cells = cases.cases[column].to_numpy()
        labels, order = cases.get_column_kind(column).assign_segments(cells, cases.values.get(column, cells))
    else:
        raise InputError(f"the cases have no column {column!r}. {suggest_spelling(column, [*cases.cases, CASE_SIZE])}")
    return pd.Series(pd.Categorical(labels, order), index=cases.case_ids, name=column)
