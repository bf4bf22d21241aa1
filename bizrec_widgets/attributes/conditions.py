"""Parse and evaluate column conditions, such as "< 900" or "Europe; not France", for rules and filters."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.dates import parse_date
from bizrec_widgets._utils.parsing.numbers import MISSING_NUMBER_MARKERS, is_number
from bizrec_widgets._utils.parsing.text import split_members
from bizrec_widgets.attributes.attribute import Attribute
from bizrec_widgets.attributes.kind import AttributeKind
from bizrec_widgets.errors import InputError

_NEGATION = re.compile(r"(?:not\b|!=|<>|≠)\s*(.*)", re.IGNORECASE)
_CONTAINS = re.compile(r"contains\s+(.+)", re.IGNORECASE)
_BETWEEN = re.compile(r"(?:between|from)\s+(.+?)\s+(?:and|to)\s+(.+)|(.+?)\s*\.\.\s*(.+)", re.IGNORECASE)
_OPERATORS = {
    "<=": ("<=", "≤", "at most ", "up to ", "until "),
    ">=": (">=", "≥", "at least ", "since ", "from "),
    "<": ("<", "under ", "below ", "less than ", "before "),
    ">": (">", "over ", "above ", "more than ", "after "),
}
_OPERATOR_PATTERN = "|".join(spelling for spellings in _OPERATORS.values() for spelling in spellings)
_CLAUSE_SEPARATOR = re.compile(rf"(?:,|,?\s+(?:and|or|but)\b)\s*(?=not\s|{_OPERATOR_PATTERN})", re.IGNORECASE)
_SAMPLE_SIZE = 200


class Interval(NamedTuple):
    """The closed interval from `low` to `high`."""

    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class ValueSet:
    """A union of exact values, substrings and intervals."""

    values: frozenset[str] = frozenset()
    substrings: frozenset[str] = frozenset()
    intervals: frozenset[Interval] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.values or self.substrings or self.intervals)

    def __or__(self, other: ValueSet) -> ValueSet:
        """Return the union.

        Exception: an overlapping lower and upper bound become their intersection, since their union would match every
        number.
        """
        intervals = sorted(self.intervals | other.intervals)
        if len(intervals) == 2:
            below, above = intervals
            if below.low == -math.inf and above.high == math.inf and -math.inf < above.low <= below.high:
                intervals = [Interval(above.low, below.high)]
        return ValueSet(self.values | other.values, self.substrings | other.substrings, frozenset(intervals))


@dataclass(frozen=True)
class Condition:
    """Matches a cell that is in `included`, or any cell if that is empty, unless the cell is in `excluded`."""

    included: ValueSet = ValueSet()
    excluded: ValueSet = ValueSet()

    def __or__(self, other: Condition) -> Condition:
        """Merge two conditions on the same column."""
        return Condition(self.included | other.included, self.excluded | other.excluded)


class ConditionColumn:
    """A column prepared for evaluating conditions, once per unique cell."""

    def __init__(
        self, kind: AttributeKind, cells: pd.Series | Array, numeric_kind: AttributeKind | None = None
    ) -> None:
        """`numeric_kind` parses the cells for comparisons. By default it is inferred from the cells."""
        self.kind = kind
        self._codes, self._cells = pd.factorize(np.asarray(cells, dtype=object))
        self._explicit_numeric_kind = kind if kind.is_numeric else numeric_kind

    @property
    def is_blank(self) -> Array:
        """[rows]: whether the cell is empty."""
        return (self._cells == "")[self._codes]

    @cached_property
    def numeric_kind(self) -> AttributeKind | None:
        """The kind that parses the cells as numbers or dates, or None if most are neither."""
        if self._explicit_numeric_kind is not None:
            return self._explicit_numeric_kind
        sample = [cell for cell in self._cells[:_SAMPLE_SIZE] if cell.casefold() not in MISSING_NUMBER_MARKERS]
        if 2 * sum(map(is_number, sample)) > len(sample):
            return Attribute(self.kind.column, "number").bind(self.kind.context)
        if 2 * sum(parse_date(cell, "day first") is not None for cell in sample) > len(sample):
            return Attribute(self.kind.column, "date").bind(self.kind.context)
        return None

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The values in the cells and the taxonomy, keyed by their case-folded form."""
        nodes = self.kind.tree.nodes if self.kind.tree else ()
        names = [*nodes, *(member for cell in self._cells for member in split_members(cell))]
        return {name.casefold(): name for name in names}

    @cached_property
    def _cells_by_value(self) -> dict[str, list[int]]:
        """By case-folded value: the indices of the unique cells that contain it or one of its descendants."""
        tree = self.kind.tree
        indices_by_value: dict[str, list[int]] = {}
        for index, cell in enumerate(self._cells):
            for member in split_members(cell.casefold()):
                for value in tree.get_lineage(member) if tree else [member]:
                    indices_by_value.setdefault(value, []).append(index)
        return indices_by_value

    @cached_property
    def _numbers(self) -> Array:
        """[unique cells]: the numeric value. An unparsable cell is NaN, and so matches no comparison."""
        if self.numeric_kind is None:
            return np.full(len(self._cells), np.nan)
        return self.numeric_kind.parse_leniently(self._cells)

    def match_rows(self, condition: Condition) -> Array:
        """Return the mask [rows] of cells that satisfy `condition`. It is false for a blank."""
        is_met = self._match_value_set(condition.included) if condition.included else self._cells != ""
        return (is_met & ~self._match_value_set(condition.excluded))[self._codes]

    def find_violations(self, condition: Condition) -> Array:
        """Return the mask [rows] of cells that violate `condition`. It is false for a blank."""
        return ~self.match_rows(condition) & ~self.is_blank

    def _match_value_set(self, value_set: ValueSet) -> Array:
        """Return the mask [unique cells] of cells in `value_set`."""
        is_match = np.zeros(len(self._cells), dtype=bool)
        for value in value_set.values:
            is_match[self._cells_by_value.get(value, [])] = True
        for substring in value_set.substrings:
            is_match |= np.array([substring in cell.casefold() for cell in self._cells], dtype=bool)
        for low, high in value_set.intervals:
            is_match |= (self._numbers >= low) & (self._numbers <= high)
        return is_match

    def list_unknown_values(self, condition: Condition) -> list[str]:
        """Return the values in `condition` that are in neither the cells nor the taxonomy."""
        return sorted((condition.included.values | condition.excluded.values) - self.spellings.keys())


def parse_condition(text: str, column: ConditionColumn, today: float | None = None) -> Condition:
    """Parse a condition on `column`. `today` is the value of the word "today" in days since 1970, by default the
    current date.

    Semicolons separate alternatives, and "not" applies to all later ones. Text that equals a value of the column, such
    as "<10" or "Not known", is matched literally.
    """
    included = ValueSet()
    excluded = ValueSet()
    is_negated = False
    for clause in _split_clauses(text, column):
        negation = None if clause.casefold() in column.spellings else _NEGATION.fullmatch(clause)
        is_negated = is_negated or negation is not None
        value_set = _parse_clause(negation[1] if negation else clause, column, today)
        if is_negated:
            excluded |= value_set
        else:
            included |= value_set
    is_conjunction = ";" not in text and " and " in text.casefold() and " or " not in text.casefold()
    if is_conjunction and len(included.intervals) > 1:
        raise InputError(f"{text!r} is no range. Give a lower and a higher bound, or join the two by 'or'.")
    return Condition(included, excluded)


def _split_clauses(text: str, column: ConditionColumn) -> Iterable[str]:
    """Split a condition at its semicolons, and inside "> 10 and < 90" or "Europe, but not France"."""
    for clause in split_members(text):
        yield from [clause] if clause.casefold() in column.spellings else _CLAUSE_SEPARATOR.split(clause)


def _parse_clause(clause: str, column: ConditionColumn, today: float | None) -> ValueSet:
    """Parse one value, comparison, range or "contains" clause."""
    if clause.casefold() not in column.spellings:
        contains = _CONTAINS.fullmatch(clause)
        if contains:
            return ValueSet(substrings=frozenset([contains[1].casefold()]))
        interval = _parse_interval(clause, column, today)
        if interval is not None:
            return ValueSet(intervals=frozenset([interval]))
        clause = clause.lstrip("= ")
    if not clause:
        raise InputError(f"a condition on {column.kind.column!r} lacks its value. Write it like 'not France'.")
    if column.kind.is_numeric or (clause.casefold() not in column.spellings and column.numeric_kind is not None):
        bound = _parse_bound(clause, column, today)
        return ValueSet(intervals=frozenset([Interval(bound, bound)]))
    return ValueSet(values=frozenset([clause.casefold()]))


def _parse_interval(clause: str, column: ConditionColumn, today: float | None) -> Interval | None:
    """Parse a comparison or a range. Return None if `clause` is neither."""
    between = _BETWEEN.fullmatch(clause)
    if between and column.numeric_kind is not None:
        return Interval(*sorted(_parse_bound(end, column, today) for end in between.groups() if end))
    for operator, spellings in _OPERATORS.items():
        # Many names start with a word such as "over", so a text column accepts only symbolic operators.
        prefixes = (
            spellings if column.numeric_kind is not None else [sign for sign in spellings if not sign[0].isalpha()]
        )
        operand = _strip_prefix(prefixes, clause)
        if operand is not None:
            bound = _parse_bound(operand, column, today)
            return {
                "<=": Interval(high=bound),
                ">=": Interval(low=bound),
                "<": Interval(high=math.nextafter(bound, -math.inf)),
                ">": Interval(low=math.nextafter(bound, math.inf)),
            }[operator]
    return None


def _strip_prefix(prefixes: Sequence[str], clause: str) -> str | None:
    """Return `clause` without the first matching prefix, or None if none matches."""
    for prefix in prefixes:
        if clause.casefold().startswith(prefix):
            return clause[len(prefix) :].strip()
    return None


def _parse_bound(text: str, column: ConditionColumn, today: float | None) -> float:
    """Parse the number, level or date that `column` is compared with."""
    accepts_dates = column.is_blank.all() if column.numeric_kind is None else column.numeric_kind.is_date
    if text.casefold() == "today" and accepts_dates:
        return float((date.today() - date(1970, 1, 1)).days) if today is None else today
    if column.numeric_kind is None:
        raise InputError(
            f"{column.kind.column!r} holds no numbers or dates, so it cannot be compared with {text!r}. "
            "Name the values, as in 'France; Spain' or 'not France'."
        )
    bound = column.numeric_kind.parse_cell(text)
    if math.isnan(bound):
        raise InputError(f"a comparison on {column.kind.column!r} lacks its value. Write it like '< 900'.")
    return bound
