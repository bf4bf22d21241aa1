"""Step 2 of the inference: propose whole interpretations, each a fact table with its joins, cases and items."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bizrec_widgets.io.inference.amounts import infer_amount_role
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.inference.indicators import find_count_column_groups, find_indicator_columns
from bizrec_widgets.io.inference.joins import find_reachable_joins, join_tables
from bizrec_widgets.io.inference.keys import assign_case_id, assign_customer_by_header
from bizrec_widgets.io.inference.profile import MIN_NAMED_SCORE, TableProfile
from bizrec_widgets.io.layout.columns import Column, ColumnReference
from bizrec_widgets.io.layout.headings import parse_header, tokenize_header
from bizrec_widgets.io.layout.tables import SourceTable
from bizrec_widgets.io.recipe import Join
from bizrec_widgets.io.transform.blanks import fill_sections
from bizrec_widgets.io.transform.item_cells import has_comma_list_cells, has_list_cells

_CHOSEN_SCORE = 12  # The score of a role that the recipe assigns.
_CASE_ID_SCORE = 6
_MAX_ENTITY_COUNT = 10
_SAMPLE_BLOCK_COUNT = 20
_SAMPLE_BLOCK_SIZE = 2_000


@dataclass(frozen=True, eq=False)
class Interpretation:
    """One reading of an export, with its evidence. The columns belong to the sample in `profile`.

    `item_role` is "item", "items", "tick", or None for cases without items. `case_role` is the role of `case_column`:
    "customer", or "case_id" for an order. `case_key` identifies each row's case, and is None if each row is a case.
    """

    profile: TableProfile
    item_role: str | None
    item_columns: tuple[Column, ...]
    item_score: float
    case_column: Column | None = None
    case_role: str = "customer"
    case_key: Column | None = None
    case_score: float = 0
    table_score: float = 0

    @property
    def main_table(self) -> str:
        """The name of the fact table."""
        return self.profile.context.main_table

    @property
    def score(self) -> float:
        """The total evidence."""
        return self.table_score + self.case_score + self.item_score


def propose_interpretations(
    context: ImportContext, tables: Mapping[str, SourceTable], main_tables: Mapping[str, SourceTable], joins: list[Join]
) -> Iterator[Interpretation]:
    """Yield the interpretations with each of `main_tables` as the fact table and `tables` as its lookup tables."""
    joins_by_table = {name: find_reachable_joins(name, joins) for name in main_tables}
    reached_tables = {name: {name, *(join.target for join in joins_by_table[name])} for name in main_tables}
    chosen_tables = {choice.table for choice in context.recipe.columns if choice.role}
    chosen_tables |= {join.table for join in context.recipe.joins}
    max_chosen_count = max(len(chosen_tables & reached) for reached in reached_tables.values())
    for name, reached in reached_tables.items():
        if len(chosen_tables & reached) < max_chosen_count:
            continue
        trial = ImportContext(context.recipe, context.declared, main_table=name, joins=joins_by_table[name])
        trial.set_current_table(join_tables(name, {**tables, name: _sample_rows(main_tables[name])}, trial.joins))
        fill_sections(trial)
        profile = TableProfile(trial)
        is_lookup = any(reached < other for other in reached_tables.values())
        table_score = -5 * parse_header(name).has_any("undone", "later", "staff")
        line_score = _score_line_fields(trial)
        # A join to a key with duplicates reads one of several rows, so the lines must not be reached through it.
        truncated_tables = {
            table
            for join in trial.joins
            if name in reached_tables.get(join.target, ())
            and not tables[join.target].get_column(ColumnReference(join.target, join.key)).is_unique
            for table in (join.target, *(onward.target for onward in find_reachable_joins(join.target, trial.joins)))
        }
        for items in _propose_items(profile):
            for proposal in _propose_cases(items):
                has_lines = proposal.item_role == "item"
                is_truncated = any(column.reference.table in truncated_tables for column in proposal.item_columns)
                # A customer table may hold indicator columns although another table references it.
                penalty = 6 * is_truncated + is_lookup * (3 if proposal.item_role in ("tick", "items") else 6)
                yield replace(proposal, table_score=table_score + has_lines * line_score - penalty)


def _sample_rows(table: SourceTable) -> SourceTable:
    """Return evenly spaced blocks of rows. Blocks keep the lines of an order together, which dependencies need."""
    if len(table) <= _SAMPLE_BLOCK_COUNT * _SAMPLE_BLOCK_SIZE:
        return table
    starts = np.linspace(0, len(table) - _SAMPLE_BLOCK_SIZE, _SAMPLE_BLOCK_COUNT).astype(int)
    sample = table.take((starts[:, None] + np.arange(_SAMPLE_BLOCK_SIZE)).ravel())
    compact_columns = []
    for column in sample.columns:
        used_codes, codes = np.unique(np.append(0, column.codes), return_inverse=True)
        compact_columns.append(replace(column, codes=codes[1:].astype(np.int32), texts=column.texts[used_codes]))
    return sample.with_columns(compact_columns)


def _score_line_fields(context: ImportContext) -> float:
    """Return the evidence that the fact table holds sales: a date, and amounts that are not those of deliveries."""
    columns = [column for column in context.lines.columns if not column.meaning.has_any("later", "undone")]
    own_columns = [column for column in columns if column.reference.table == context.main_table and column.is_numeric]
    amount_roles = {infer_amount_role(column.meaning) for column in own_columns}
    has_date = any(column.has_dates for column in columns)
    has_money = not amount_roles.isdisjoint({"price", "value"})
    if "quantity" in amount_roles:
        return has_date + 1.5 * has_money + 1
    is_follow_up = any(
        column.meaning.has_any("quantity") and column.meaning.has_any("later", "undone")
        for column in context.lines.columns
        if column.reference.table == context.main_table
    )
    return has_date + 1.5 * has_money - 2 * is_follow_up


def _propose_items(profile: TableProfile) -> Iterator[Interpretation]:
    """Yield each layout of the items: one per row, lists in cells, indicator columns, or none."""
    context = profile.context
    for role in ("item", "items", "tick"):
        if chosen := context.get_role_columns(role):
            yield Interpretation(profile, role, tuple(chosen), _CHOSEN_SCORE)
            return
    yield Interpretation(profile, None, (), 1)
    if context.has_confirmed_no_items:
        return
    indicators = find_indicator_columns(context)
    if indicators:
        indicator_score = 3 + min(len(indicators), 10) / 2
        # The data cannot distinguish the items from the attributes here, so equal scores raise a question.
        for columns in (tuple(indicators), *find_count_column_groups(context, indicators)):
            yield Interpretation(profile, "tick", columns, indicator_score)
    list_scores = _score_list_columns(profile)
    for column, score in list_scores.items():
        yield Interpretation(profile, "items", (column,), score)
    numbered = _find_numbered_item_columns(profile)
    if numbered:
        yield Interpretation(profile, "items", numbered, _CHOSEN_SCORE)
        return
    entities = [entity for entity in profile.rank_entities("item").items() if entity[0] not in list_scores]
    for column, score in entities[:_MAX_ENTITY_COUNT]:
        yield Interpretation(profile, "item", (column,), score)


def _score_list_columns(profile: TableProfile) -> dict[Column, float]:
    """Return the columns whose cells may list several items, with their scores."""
    context = profile.context
    # Beside a case_id, a list under another header is a set-valued attribute.
    is_standard = context.find_column("", "case_id") is not None
    scores: dict[Column, float] = {}
    for column in context.candidate_columns:
        header_score = profile.score_header(column, "item")
        if column.links:
            continue
        if header_score >= MIN_NAMED_SCORE - 1:
            is_plural = column.meaning.has_any("plural") and column in profile.keys
            if has_list_cells(column) or is_plural:
                scores[column] = header_score + 3 * has_list_cells(column)
        elif not is_standard and has_list_cells(column):
            scores[column] = 3.5
    if scores or is_standard:
        return scores
    return dict.fromkeys(filter(has_comma_list_cells, context.candidate_columns), 3)


def _find_numbered_item_columns(profile: TableProfile) -> tuple[Column, ...]:
    """Return columns such as "Product 1" and "Product 2", unless they count the items."""
    for key in profile.keys:
        if profile.score_header(key, "item") < MIN_NAMED_SCORE:
            continue
        words = tokenize_header(key.header)
        columns = [column for column in profile.context.candidate_columns if tokenize_header(column.header) == words]
        is_numbered = sum(bool(re.search(r"\d", column.header)) for column in columns) >= max(len(columns) - 1, 1)
        is_own = len({column.reference.table for column in columns}) == 1
        has_counts = all(column.is_numeric and column.sample_numbers.min() == 0 for column in columns)
        if len(columns) > 1 and is_numbered and is_own and not has_counts:
            return tuple(columns)
    return ()


def _propose_cases(items: Interpretation) -> Iterator[Interpretation]:
    """Yield `items` completed with each plausible key of the cases."""
    profile = items.profile
    context = replace(profile.context, roles=dict(profile.context.roles), reasons={})
    for column in items.item_columns:
        context.assign_role(column, items.item_role or "", "")
    is_chosen = bool(context.key_columns)
    assign_customer_by_header(context)
    assign_case_id(context)
    customer = context.get_role_column("customer")
    has_case_id = bool(context.get_role_columns("case_id"))
    if is_chosen or has_case_id or items.item_role != "item":
        score = max(_CASE_ID_SCORE * has_case_id, profile.score_key(customer, "customer") if customer else 0)
        score = _CHOSEN_SCORE if is_chosen else score
        yield replace(items, case_column=customer, case_key=context.case_key, case_score=score)
        return
    item = items.item_columns[0]
    entities = {key: score for key, score in profile.rank_entities("customer").items() if key is not profile.order}
    for column, score in list(entities.items())[:_MAX_ENTITY_COUNT]:
        if column is not item:
            yield replace(items, case_column=column, case_key=column, case_score=score)
    if profile.order is not None and profile.order is not item:
        yield replace(items, case_column=profile.order, case_role="case_id", case_key=profile.order)
    elif profile.score_header(item, "item") > 0 or profile.context.get_role_column("item"):
        yield replace(items, case_score=-2.5)
