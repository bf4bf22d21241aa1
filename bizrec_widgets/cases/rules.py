"""Eligibility rules, which restrict an item by a column of the cases or withdraw it by a column of the item list."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import find_header, to_cell_text
from bizrec_widgets.attributes.conditions import Condition, ConditionColumn, parse_condition
from bizrec_widgets.attributes.kind import AttributeKind
from bizrec_widgets.errors import InputError, suggest_spelling

_WILDCARD_SCOPES = ("", "*")


class CompanyRules(NamedTuple):
    """The rules on one column of the cases."""

    kind: AttributeKind
    quantity: AttributeKind | None  # Parses a query's cell for comparisons, like the cases' cells.
    items_by_condition: dict[Condition, list[int]]


@dataclass(frozen=True, eq=False)
class Eligibility:
    """The rules of a case base, parsed once."""

    withdrawn: Array  # [items]: whether a rule on an item column excludes it for all cases
    by_column: Mapping[str, CompanyRules]

    @classmethod
    def without_rules(cls, item_count: int) -> Eligibility:
        """Return an instance under which every item is eligible."""
        return cls(np.zeros(item_count, dtype=bool), {})

    def drop_items(self, indices: Array) -> Eligibility:
        """Return the same rules for an item list without the items at `indices`."""
        kept_indices = np.delete(np.arange(len(self.withdrawn)), indices)
        new_indices = {old_index: new_index for new_index, old_index in enumerate(kept_indices.tolist())}
        by_column = {}
        for name, rules in self.by_column.items():
            items_by_condition = {
                condition: [new_indices[item] for item in items if item in new_indices]
                for condition, items in rules.items_by_condition.items()
            }
            by_column[name] = rules._replace(items_by_condition=items_by_condition)
        return Eligibility(self.withdrawn[kept_indices], by_column)

    def compute_ineligible_mask(self, texts: Mapping[str, Array]) -> Array:
        """Return [companies, all items]: whether a rule excludes the item for the company.

        `texts` holds the companies' cells by column. A blank cell passes the rules on its column.
        """
        is_ineligible = np.tile(self.withdrawn, (len(texts["case_id"]), 1))
        for name, rules in self.by_column.items():
            column = ConditionColumn(rules.kind, texts[name], rules.quantity)
            for condition, items in rules.items_by_condition.items():
                fails = column.find_violations(condition)
                is_ineligible[np.ix_(np.flatnonzero(fails), np.array(items, dtype=int))] = True
        return is_ineligible


class ConditionTable(NamedTuple):
    """A table that rules and conditions are evaluated on: the cases or the items."""

    noun: str
    frame: pd.DataFrame
    get_column_kind: Callable[[str], AttributeKind]
    shares: Mapping[str, Array]  # [rows] per money column: the operand of a condition in percent.

    def find_column_name(self, name: str) -> str | None:
        """Return the stored name of the column `name`, ignoring case and separators, or None."""
        return find_header(self.frame, name)

    def prepare_column(self, header: str, in_percent: bool) -> ConditionColumn:
        """Return a column for evaluating conditions. With `in_percent`, a money column holds its shares."""
        if in_percent and header in self.shares:
            cells = [to_cell_text(round(share, 12)) for share in self.shares[header].tolist()]
            return ConditionColumn(self.get_column_kind(header), np.array(cells, dtype=object))
        return ConditionColumn(self.get_column_kind(header), self.frame[header])


class _RuleTarget(NamedTuple):
    """The table and column that a rule tests."""

    noun: str
    header: str
    in_percent: bool


def read_rules(
    table: Table, cases: ConditionTable, items: ConditionTable, today: float | None, notes: list[str]
) -> tuple[pd.DataFrame, Eligibility]:
    """Validate and parse a rule table. Return it with normalized column names, and its `Eligibility`.

    An unparsable rule raises `InputError`. A rule that is unsatisfiable or names an unknown value adds to `notes`. Rows
    for the same item and column are combined.
    """
    table.require_filled("attribute")
    scopes = build_item_scopes(items.frame)
    is_known = table.frame["item"].isin(list(scopes))
    table.reject_cells("item", ~is_known, "{} is no item or category. Add it to the item list, or correct it.", scopes)

    headers = []
    columns: dict[_RuleTarget, ConditionColumn] = {}
    parsed: dict[tuple[_RuleTarget, str], Condition] = {}  # Cached by text, which many items share.
    by_scope: dict[tuple[_RuleTarget, str], Condition] = {}
    for row, scope, name, allowed in table.frame[["item", "attribute", "allowed"]].itertuples():
        condition_table, header = _resolve_rule_column(name, scope, cases, items, table, row)
        headers.append(header)
        if not allowed:
            continue
        target = _RuleTarget(
            condition_table.noun, header, in_percent="%" in allowed and header in condition_table.shares
        )
        if target not in columns:
            columns[target] = condition_table.prepare_column(header, target.in_percent)
        if (target, allowed) not in parsed:
            try:
                parsed[target, allowed] = parse_condition(allowed, columns[target], today)
            except InputError as error:
                raise table.make_error(str(error), row, "allowed") from None
            for warning in _diagnose_rule(parsed[target, allowed], allowed, columns[target], condition_table.noun):
                notes.append(f"{table.source}, row {row}: {warning}")
        by_scope[target, scope] = by_scope.get((target, scope), Condition()) | parsed[target, allowed]

    withdrawn = np.zeros(len(items.frame), dtype=bool)
    by_column: dict[str, CompanyRules] = {}
    for (target, scope), condition in by_scope.items():
        column = columns[target]
        if target.noun == items.noun:
            withdrawn[scopes[scope]] |= column.find_violations(condition)[scopes[scope]]
        else:
            rules = by_column.setdefault(target.header, CompanyRules(column.kind, column.numeric_kind, {}))
            rules.items_by_condition.setdefault(condition, []).extend(scopes[scope])
    normalized = table.frame.assign(attribute=pd.Series(headers, table.frame.index, dtype=object))
    return normalized, Eligibility(withdrawn, by_column)


def build_item_scopes(items: pd.DataFrame) -> dict[str, list[int]]:
    """Return the item indices for each valid `item` of a rule: an id, else a category, else a wildcard."""
    scopes: dict[str, list[int]] = {}
    for column in ("subcategory", "category"):
        if column in items:
            scopes |= {name: indices.tolist() for name, indices in items.groupby(column).indices.items()}
    scopes |= {spelling: list(range(len(items))) for spelling in _WILDCARD_SCOPES}
    return scopes | {item: [index] for index, item in enumerate(items["item"])}


def _resolve_rule_column(
    name: str, scope: str, cases: ConditionTable, items: ConditionTable, table: Table, row: int
) -> tuple[ConditionTable, str]:
    """Return the table and column that a rule tests. If both tables have `name`, a wildcard rule tests the items."""
    for condition_table in (items, cases) if scope in _WILDCARD_SCOPES else (cases, items):
        header = condition_table.find_column_name(name)
        if header is not None:
            return condition_table, header
    hint = suggest_spelling(name, [*cases.frame, *items.frame])
    raise table.make_error(f"{name!r} is no column of the cases or of the items. {hint}", row, "attribute")


def _diagnose_rule(condition: Condition, text: str, column: ConditionColumn, noun: str) -> list[str]:
    """Return a warning for each unknown value in `condition`, or else one if no row meets it."""
    header = column.kind.column
    warnings = [
        f"no {noun} has the {header} {value!r} that this rule names. "
        f"{suggest_spelling(value, column.spellings.values())}"
        for value in column.list_unknown_values(condition)
    ]
    if not warnings and not column.match_rows(condition).any():
        warnings.append(f"no {noun} meets the rule that {header} be {text!r}.")
    return warnings
