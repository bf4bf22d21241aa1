"""The names, attribute values and notes of an engagement's client, by column of the case base."""

import re
from collections.abc import Iterable
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.cases.casebase import CaseBase

_MIN_TYPO_SIMILARITY = 0.75  # One wrong or transposed letter in a word of four.


def get_name_columns(cases: CaseBase) -> list[str]:
    """Return the label and group columns, which identify a client."""
    return list(dict.fromkeys(column for column in (cases.schema.label, cases.schema.group) if column))


def get_query_columns(cases: CaseBase) -> list[str]:
    """Return the partition, attribute and rule columns, except those that identify a client."""
    columns = dict.fromkeys([cases.schema.partition, *cases.schema.names, *cases.rule_columns])
    return [column for column in columns if column and column not in get_name_columns(cases)]


def get_note_columns(cases: CaseBase) -> list[str]:
    """Return the columns that are neither name nor query columns. A report prints them only if selected."""
    others = {"case_id", *get_name_columns(cases), *get_query_columns(cases)}
    return [column for column in cases.cases if column not in others]


def get_client_cells(cases: CaseBase, engagement: Engagement) -> dict[str, str]:
    """Return the client's non-empty cells by column. `engagement.company` overrides the known customer's case."""
    columns = {normalize_header(column): column for column in cases.cases}
    cells = {} if engagement.customer is None else _get_case_cells(cases, engagement.customer)
    cells |= {columns.get(normalize_header(name), name): text for name, text in engagement.company.items()}
    return {column: text for column, text in cells.items() if text}


def get_client_names(cases: CaseBase, engagement: Engagement, columns: Iterable[str] = ()) -> list[str]:
    """Return the client's names in order of preference: label, group, `columns`, then case id.

    If the engagement gives a known customer a different name, it denotes another client, and only that name is
    returned.
    """
    cells = get_client_cells(cases, engagement)
    names = [cells[column] for column in dict.fromkeys([*get_name_columns(cases), *columns]) if column in cells]
    if engagement.customer is None:
        return names
    if names and names[0] not in _get_case_cells(cases, engagement.customer).values():
        return names[:1]
    return [*names, engagement.customer]


def create_customer_engagement(cases: CaseBase, case_id: str) -> Engagement:
    """Return a new engagement for the known customer `case_id`, with the cells of its case."""
    return Engagement(_get_case_cells(cases, case_id), customer=case_id)


def detach_customer(cases: CaseBase, engagement: Engagement) -> Engagement:
    """Return a new engagement for the client that follows the known customer of `engagement`.

    It inherits only the partition and the query values that another customer has too, such as an industry.
    """
    if engagement.customer is None:
        return engagement
    is_other_client = cases.groups != cases.groups[cases.positions([engagement.customer])[0]]
    cells = get_client_cells(cases, engagement)
    shared_columns = [
        column
        for column in get_query_columns(cases)
        if column in cells
        and (column == cases.schema.partition or np.any(is_other_client & (cases.cases[column] == cells[column])))
    ]
    return Engagement({column: cells[column] for column in shared_columns})


def has_user_entries(cases: CaseBase, engagement: Engagement) -> bool:
    """Return whether `engagement` holds anything besides a partition and the cells of its known customer's case."""
    inherited = {} if engagement.customer is None else _get_case_cells(cases, engagement.customer)
    return replace(engagement, company={}, customer=None) != Engagement() or any(
        text != inherited.get(column, "") and column != cases.schema.partition
        for column, text in engagement.company.items()
    )


def is_name_correction(cases: CaseBase, engagement: Engagement, new_name: str) -> bool:
    """Return whether `new_name`, in the first name column, still denotes the client of `engagement`.

    That holds for any name if there is no known customer. Otherwise `new_name` must be blank, or a respelling of
    the customer's name that no other customer has.
    """
    new_name = new_name.strip().casefold()
    if engagement.customer is None or not new_name:
        return True
    column = get_name_columns(cases)[0]
    stored_name = _get_case_cells(cases, engagement.customer)[column].casefold()
    if new_name != stored_name and (cases.cases[column].str.casefold() == new_name).any():
        return False
    current_names = {stored_name, get_client_cells(cases, engagement).get(column, "").casefold()} - {""}
    return not current_names or any(_is_respelling(name, new_name) for name in current_names)


def _is_respelling(first_name: str, second_name: str) -> bool:
    """Return whether two names have equal numbers and similar differing words.

    Common words are ignored, because they would make "Stadtwerke Nord" similar to "Stadtwerke Süd".
    """
    if re.findall(r"\d+", first_name) != re.findall(r"\d+", second_name):
        return False
    first_words, second_words = re.findall(r"\w+", first_name), re.findall(r"\w+", second_name)
    first_text = "".join(word for word in first_words if word not in second_words)
    second_text = "".join(word for word in second_words if word not in first_words)
    return SequenceMatcher(None, first_text, second_text).ratio() >= _MIN_TYPO_SIMILARITY


def _get_case_cells(cases: CaseBase, case_id: str) -> dict[str, str]:
    """Return the cells of a case by column, except `case_id`."""
    return cases.cases.iloc[cases.positions([case_id])[0]].drop("case_id").to_dict()
