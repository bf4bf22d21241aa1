"""Select cases or items by conditions on their columns, such as {"assets": "< 900", "country": "not France"}."""

from collections.abc import Mapping
from numbers import Real

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.numbers import disambiguate_decimal
from bizrec_widgets._utils.parsing.text import split_members, to_cell_text
from bizrec_widgets.attributes.conditions import parse_condition
from bizrec_widgets.cases.aliases import resolve_condition_aliases
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.rules import ConditionTable
from bizrec_widgets.cases.schema.columns import find_amount_column
from bizrec_widgets.errors import InputError, suggest_spelling

_BOOLEAN_SPELLINGS = {True: ("true", "yes", "ja", "oui", "y", "1"), False: ("false", "no", "nein", "non", "n", "0")}


def cases_where(cases: CaseBase, conditions: Mapping[str, object] | None, keep_blanks: bool = False) -> Array:
    """Return [cases]: whether each case meets all `conditions`. A blank cell fails, unless `keep_blanks` is set.

    Raises `InputError` if a condition cannot be parsed or names a value that no case has.

    >>> import bizrec_widgets as bz
    >>> cases = bz.sample("wholesale")
    >>> sorted(set(cases.cases["size"][cases_where(cases, {"size": "> small", "region": "not East"})]))
    ['large', 'medium']
    """
    return _match_rows(make_case_condition_table(cases), conditions, keep_blanks, cases.today, cases.value_aliases)


def match_items(cases: CaseBase, conditions: Mapping[str, object] | None, keep_blanks: bool = False) -> Array:
    """Return [items]: whether each item meets all `conditions`. See `cases_where`."""
    return _match_rows(make_item_condition_table(cases), conditions, keep_blanks, cases.today, {})


def make_case_condition_table(cases: CaseBase) -> ConditionTable:
    """Wrap the case table for evaluating conditions."""
    return ConditionTable("case", cases.cases, cases.get_column_kind, {})


def make_item_condition_table(cases: CaseBase) -> ConditionTable:
    """Wrap the item list for evaluating conditions. A percentage on the margin refers to its share of the price."""
    margin = find_amount_column(cases.items, "margin")
    shares = {} if margin is None or cases.item_margins is None else {margin: cases.item_margins}
    return ConditionTable("item", cases.items, cases.get_item_column_kind, shares)


def _match_rows(
    table: ConditionTable,
    conditions: Mapping[str, object] | None,
    keep_blanks: bool,
    today: float | None,
    aliases: Mapping[str, Mapping[str, str]],
) -> Array:
    """Return [rows]: whether each row of `table` meets all `conditions`. Blank conditions are ignored."""
    if not isinstance(conditions, Mapping | None):
        raise InputError(f"`conditions` must be a mapping such as {{'staff': '< 900'}}, got {conditions!r}.")
    is_match = np.ones(len(table.frame), dtype=bool)
    for name, raw_condition in (conditions or {}).items():
        header = table.find_column_name(to_cell_text(name))
        if header is None:
            raise InputError(f"the {table.noun}s have no column {name!r}. {suggest_spelling(name, table.frame)}")
        text = (
            disambiguate_decimal(to_cell_text(raw_condition))
            if isinstance(raw_condition, Real)
            else to_cell_text(raw_condition)
        )
        if not split_members(text):
            continue
        column = table.prepare_column(header, in_percent="%" in text)
        if isinstance(raw_condition, bool):
            text = next((word for word in _BOOLEAN_SPELLINGS[raw_condition] if word in column.spellings), text)
        condition = parse_condition(resolve_condition_aliases(text, aliases.get(header, {})), column, today)
        for value in column.list_unknown_values(condition):
            is_free_text = column.kind.is_free_text
            hint = (
                f"For a part of it, write 'contains {value}'."
                if is_free_text
                else suggest_spelling(value, column.spellings.values())
            )
            raise InputError(f"no {table.noun} has the {header} {value!r}. {hint}")
        is_match &= ~column.find_violations(condition) if keep_blanks else column.match_rows(condition)
    return is_match
