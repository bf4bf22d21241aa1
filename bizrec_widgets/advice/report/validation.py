"""Check that a report's query describes a client that the cases can be compared with."""

from bizrec_widgets.advice.client import get_name_columns
from bizrec_widgets.errors import InputError, format_quoted_list, suggest_spelling
from bizrec_widgets.scoring.queries import Queries


def check_partition(queries: Queries) -> None:
    """Raise `InputError` unless the query selects a partition. Counts pooled over partitions describe none of them."""
    cases = queries.case_base
    column = cases.schema.partition
    if column is None:
        return
    choices = sorted(filter(None, cases.cases[column].unique()))
    value = queries.texts[column][0]
    if not value and len(set(cases.partitions) - {""}) > 1:
        raise InputError(
            f"a report covers one {column}. Set the client's {column!r} to one of {format_quoted_list(choices)}."
        )
    if not len(queries.partition.cases):
        raise InputError(f"no case has the {column} {value!r}. {suggest_spelling(value, choices)}")


def check_values(queries: Queries) -> None:
    """Raise `InputError`, with the nearest known values, if the query has a value that matches no case."""
    cases = queries.case_base
    for column, kind in cases.kinds.items():
        # A new client's name is unknown by definition.
        if column not in get_name_columns(cases) and (unmatched := find_unmatched_values(queries, column)):
            hint = suggest_spelling(unmatched[0], (kind.build_vocabulary(cases.cases[column]) or {}).values())
            raise InputError(f"no case has the {column} {unmatched[0]!r}. {hint} Correct the value, or omit it.")


def find_unmatched_values(queries: Queries, column: str) -> list[str]:
    """Return the query's values in `column` that no case has, and to which no case has a positive similarity."""
    cases = queries.case_base
    kind = cases.kinds[column]
    values = kind.split_cell(queries.texts[column][0])
    vocabulary = kind.build_vocabulary(cases.cases[column]) if values else None
    if vocabulary is None or kind.attribute.measure is not None:
        return []
    unknown = [value for value in values if value.casefold() not in vocabulary]
    if unknown and kind.tree and kind.similarities(queries.values[column], cases.values[column]).any():
        return []
    return unknown
