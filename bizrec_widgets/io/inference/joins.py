"""Infer the foreign keys between the tables of an export, and join them into one table of lines.

A join is ranked by the similarity of its headers, and by the containment and coverage of the key.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.numbers import MISSING_NUMBER_MARKERS
from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.errors import InputError, format_quoted_list, pluralize, suggest_spelling
from bizrec_widgets.io.inference.profile import has_key_values
from bizrec_widgets.io.layout.columns import MAJORITY_SHARE, Column, measure_dependency
from bizrec_widgets.io.layout.headings import (
    BUYER_CONCEPTS,
    ENTITY_CONCEPTS,
    ITEM_CONCEPTS,
    HeaderMeaning,
    parse_header,
    tokenize_header,
)
from bizrec_widgets.io.layout.tables import SourceTable
from bizrec_widgets.io.questions import Option, Question
from bizrec_widgets.io.recipe import Join, Recipe

_MAX_TABLE_COUNT = 100
_NON_KEY_CONCEPTS = ("quantity", "price", "value", "side_amount", "measure", "headcount", "date")


class JoinCandidate(NamedTuple):
    """A join that the values allow. It `is_certain` if the headers agree too, or the values cannot match by chance.

    `header_score` is from 0 to 3. `containment` is the share of the foreign key's cells that are keys, and `coverage`
    the share of the keys that are referenced.
    """

    join: Join
    is_certain: bool
    header_score: int
    containment: float
    coverage: float


def qualify_headers(table: SourceTable) -> SourceTable:
    """Return `table` with generic headers such as `id` and `name` qualified by the entity in its name."""
    entity = parse_header(table.name)
    return table.with_columns(
        replace(column, meaning=column.meaning.qualify_by_table(entity)) for column in table.columns
    )


def find_join_candidates(tables: Mapping[str, SourceTable]) -> list[JoinCandidate]:
    """Return every join that the values allow, best first."""
    if len(tables) > _MAX_TABLE_COUNT:
        raise InputError(f"{len(tables)} tables are more than the limit of {_MAX_TABLE_COUNT}. Use a part of them.")
    candidates: list[JoinCandidate] = []
    for target in tables.values() if len(tables) > 1 else ():
        for key in (column for column in target.columns if _is_key(column, target)):
            keys = set(key.values)
            if len(keys) < 50_000:
                keys |= set(map(_normalize_key, key.values))
            for table in tables.values():
                evaluated = (_evaluate_join(column, key, keys) for column in table.columns if table is not target)
                candidates += filter(None, evaluated)
    # A foreign key has one meaning, so its values match the keys of other tables by chance.
    best_scores: dict[tuple[str, str], int] = {}
    for join, is_certain, header_score, *_ in candidates:
        best_scores[join.table, join.column] = max(
            best_scores.get((join.table, join.column), 0), header_score * is_certain
        )
    for index, candidate in enumerate(candidates):
        if candidate.header_score < min(best_scores[candidate.join.table, candidate.join.column], 2):
            candidates[index] = candidate._replace(is_certain=False, coverage=0)
    return sorted(candidates, key=lambda candidate: candidate[1:], reverse=True)


def _can_be_joined(column: Column) -> bool:
    """Return whether `column` can be a key or a foreign key, rather than an amount or a date."""
    is_measure = column.meaning.has_any(*_NON_KEY_CONCEPTS) and "id" not in column.meaning.last_word_concepts
    return not is_measure and has_key_values(column)


def _is_key(column: Column, table: SourceTable) -> bool:
    """Return whether `column` identifies the rows of `table`, except for a few duplicates or repeated rows."""
    if column.filled_count < MAJORITY_SHARE * len(table) or not _can_be_joined(column):
        return False
    others = [other for other in table.columns if other is not column]
    meaning = column.meaning
    # A first name, or the customer of an order, is unique only by chance.
    if (
        meaning.has_only("contact", "name")
        and meaning.has_any("contact")
        and any(other.meaning.has_any("id") for other in others)
    ):
        return False
    is_order_table = any(other.meaning.is_identifier_of("order", "turnover") and other.is_unique for other in others)
    if is_order_table and meaning.is_buyer_identifier:
        return False
    if len(column.values) >= min(0.95 * column.filled_count, column.filled_count - (len(table) >= 10)):
        return True
    if all(len(other.values) <= 1 for other in others):
        return True
    if not meaning.has_any("id") or any(len(other.values) > 1.2 * len(column.values) for other in others):
        return False
    return bool(np.mean([measure_dependency(column, other).is_satisfied for other in others]) >= MAJORITY_SHARE)


def _normalize_key(text: str) -> str:
    """Return `text` without letter case, spaces, punctuation and leading zeros."""
    return re.sub(r"[\s_./-]+", "", text.casefold().removesuffix(".0")).lstrip("0") or text


def _get_entity_concepts(meaning: HeaderMeaning) -> set[str]:
    """Return the entities in `meaning`, with all buyer concepts as "customer" and item concepts as "item"."""
    if meaning.has_any("category"):
        return {"subcategory" if meaning.has_any("sub") else "category"}
    if meaning.has_any("staff", "line"):
        return set(meaning.concepts & {"staff", "line"})
    canonical_concepts = dict.fromkeys(BUYER_CONCEPTS, "customer") | dict.fromkeys(ITEM_CONCEPTS, "item")
    return {canonical_concepts.get(concept, concept) for concept in meaning.concepts & ENTITY_CONCEPTS}


def _score_header_similarity(column: Column, key: Column) -> int:
    """Return 3 for equal headers, 2 if `column` names the key's table or entity, 1 for a shared concept, else 0."""
    is_generic = parse_header(key.header).has_only("id", "name", "wording")
    if normalize_header(column.header) == normalize_header(key.header) and not is_generic:
        return 3
    table_word = "".join(tokenize_header(key.reference.table)).rstrip("s")
    header_word = "".join(tokenize_header(column.header))
    # A numeric property, such as rental_duration, is no reference to the table "rental".
    is_reference = not column.is_numeric or column.meaning.has_any("id") or header_word.rstrip("s").endswith(table_word)
    if len(table_word) > 3 and table_word in header_word and is_reference and key.meaning.has_any("id"):
        return 2
    shared_concepts = _get_entity_concepts(column.meaning) & _get_entity_concepts(key.meaning)
    if shared_concepts & {"category", "subcategory"}:  # A media type is not a genre.
        return int(not (key.is_numeric and column.meaning.unknown_word_count))
    return 2 * bool(shared_concepts)


def _evaluate_join(column: Column, key: Column, keys: set[str]) -> JoinCandidate | None:
    """Return the candidate for `column` as a foreign key to `key`, whose values are `keys`, or None."""
    if not _can_be_joined(column):
        return None
    containment = column.compute_match_share(lambda text: text in keys or _normalize_key(text) in keys)
    if not containment:
        return None
    coverage = len(keys.intersection(column.values)) / len(key.values)
    candidate = JoinCandidate(Join(*column.reference, *key.reference), False, 0, containment, coverage)
    concepts, key_concepts = _get_entity_concepts(column.meaning), _get_entity_concepts(key.meaning)
    is_row_id = parse_header(column.header).has_only("id") and column.is_unique
    header_score = _score_header_similarity(column, key)
    if header_score and not (is_row_id and column.is_numeric and parse_header(key.header).has_only("id")):
        # A list of returned orders contains few of the orders, but nothing else.
        is_subset = coverage >= MAJORITY_SHARE and bool(key_concepts) and (header_score == 3 or not key.is_numeric)
        is_certain = containment >= 0.5 or is_subset
        return candidate._replace(is_certain=is_certain, header_score=header_score)
    if containment < MAJORITY_SHARE or len(column.values) < min(2, len(key.values)):
        return None
    if not key.is_numeric and (not column.is_numeric or coverage > 0.3):
        return candidate._replace(is_certain=True)
    if is_row_id or (concepts and key_concepts) or coverage <= 0.3:
        return None
    # Small integers match any table that is numbered from 1, unless an entity's id uses all of many keys.
    is_entity_id = column.meaning.is_buyer_identifier or column.meaning.is_item_identifier
    is_exact = is_entity_id and coverage == containment == 1 and len(key.values) >= 10 and key.meaning.has_any("id")
    has_large_keys = containment > 0.95 and key.sample_numbers.min(initial=np.inf) >= 100
    return candidate._replace(is_certain=bool(is_exact or has_large_keys))


def select_joins(tables: Mapping[str, SourceTable], candidates: Iterable[JoinCandidate], recipe: Recipe) -> list[Join]:
    """Return the recipe's joins and then the certain ones, best first. Staff and supplier tables are not joined."""
    chosen = [_resolve_join_columns(join, tables) for join in recipe.joins]
    certain = [
        candidate
        for candidate in candidates
        if candidate.is_certain and not parse_header(candidate.join.target).has_any("staff", "headcount")
    ]

    def rank_candidate(candidate: JoinCandidate) -> tuple[object, ...]:
        meaning = parse_header(candidate.join.column)
        is_secondary = meaning.has_any("later", "staff") or meaning.unknown_word_count > 0
        return (
            -candidate.header_score,
            -round(candidate.containment, 1),
            is_secondary,
            -candidate.coverage,
            str(candidate.join),
        )

    inferred = [candidate.join for candidate in sorted(certain, key=rank_candidate)]
    return [join for join in chosen + inferred if join not in recipe.refused_joins]


def _resolve_join_columns(join: Join, tables: Mapping[str, SourceTable]) -> Join:
    """Return `join` with the headers as spelt in `tables`. Raise `InputError` if one is missing."""
    headers = []
    for name, header in ((join.table, join.column), (join.target, join.key)):
        if name not in tables:
            raise InputError(f"the recipe joins a table {name!r}, which is missing. {suggest_spelling(name, tables)}")
        column = tables[name].find_column(header)
        if column is None:
            problem = (
                f"the recipe joins by this column, which is missing. {suggest_spelling(header, tables[name].headers)}"
            )
            raise InputError(problem, file=tables[name].source, column=header)
        headers.append(column.header)
    return Join(join.table, headers[0], join.target, headers[1])


def find_reachable_joins(main_table: str, joins: Sequence[Join]) -> list[Join]:
    """Return a spanning tree of `joins`, which are sorted best first, from `main_table`, in breadth-first order."""
    reached_tables = [main_table]
    tree = []
    for name in reached_tables:
        for join in joins:
            # A product's supplier may be in the customers' table, which must be reached through the order.
            if join.table == name and join.target not in reached_tables and not _is_supplier_join(join, joins):
                reached_tables.append(join.target)
                tree.append(join)
    return tree


def _is_supplier_join(join: Join, joins: Sequence[Join]) -> bool:
    """Return whether `join` starts from a staff or supplier column, and a better join has the same target."""
    is_staff = parse_header(join.column).has_any("staff")
    return is_staff and next(other for other in joins if other.target == join.target) != join


def sort_joins(joins: Sequence[Join], tables: Iterable[str], recipe: Recipe) -> list[Join]:
    """Sort the `joins` of each table as in `recipe` and then as in `tables`, which sets the order of the columns."""
    targets = [*(join.target for join in recipe.joins), *tables]
    ordered = sorted(joins, key=lambda join: targets.index(join.target))
    return find_reachable_joins(joins[0].table, ordered) if joins else []


def check_ambiguous_joins(candidates: Sequence[JoinCandidate], reached_tables: Sequence[str], recipe: Recipe) -> None:
    """Raise a question if small integers under dissimilar headers may join a table that is otherwise unread."""
    for join, is_certain, header_score, _, coverage in candidates:
        meaning = parse_header(join.column)
        is_entity_id = (meaning.is_buyer_identifier or meaning.is_item_identifier) and coverage > MAJORITY_SHARE
        is_open = coverage and not is_certain and not header_score and join not in recipe.refused_joins
        is_unread = join.table in reached_tables and join.target not in reached_tables
        if is_open and is_unread and (is_entity_id or (not meaning.concepts and join.table == reached_tables[0])):
            options = [Option("Yes, join them", recipe.with_join(join)), Option("No", recipe.without_join(join))]
            text = f"are the numbers under {join.column!r} in {join.table} those under {join.key!r} in {join.target}?"
            raise Question(text, options, "If so, give both columns one heading.")


def join_tables(name: str, tables: Mapping[str, SourceTable], joins: Sequence[Join]) -> SourceTable:
    """Return the table `name` left-joined with all tables that `joins` reach from it."""
    table = tables[name]
    for join in joins:
        if join.table == name:
            table = _join_lookup_table(table, join, join_tables(join.target, tables, joins))
    return table


def _join_lookup_table(table: SourceTable, join: Join, target: SourceTable) -> SourceTable:
    """Add the columns of `target`. The foreign key replaces the key column, and takes its spelling."""
    column = next(column for column in table.columns if column.reference == (join.table, join.column))
    key = next(column for column in target.columns if column.reference == (join.target, join.key))
    key_codes, normalized_matches = _match_keys(column, key)
    first_row = np.full(len(key.texts), -1)
    first_row[key.codes[::-1]] = np.arange(len(key))[::-1]
    first_row[0] = -1
    rows = first_row[key_codes][column.codes]

    notes = [*table.notes, *target.notes]
    if normalized_matches:
        pairs = ", ".join(
            f"{original!r} as {canonical!r}" for original, canonical in list(normalized_matches.items())[:8]
        )
        notes.append(f"{join.table}: these are read as {join.target} spells them: {pairs}.")
    is_unknown = (
        (key_codes == 0)
        & column.match_texts(lambda text: text.casefold() not in MISSING_NUMBER_MARKERS)
        & (column.counts > 0)
    )
    if is_unknown.any() and column.counts[is_unknown].sum() < len(column) / 2:
        unknown = column.texts[is_unknown]
        notes.append(
            f"{join.target} lacks {pluralize(len(unknown), 'value')} of {join.column!r}: {format_quoted_list(unknown)}."
        )
    canonical_texts = np.where(key_codes > 0, key.texts[key_codes], np.where(is_unknown, column.texts, ""))
    meaning = column.meaning if _get_entity_concepts(column.meaning) else key.meaning
    linked = replace(
        column.map_texts(canonical_texts), meaning=meaning, links=(*column.links, key.reference, *key.links)
    )
    joined_columns = [other.take_or_blank(rows) for other in target.columns if other is not key]
    return replace(
        table,
        columns=[*table.with_columns([linked]).columns, *joined_columns],
        notes=tuple(notes),
        left_out=(*table.left_out, *target.left_out),
        lookups={**table.lookups, **target.lookups, key.reference: target},
    )


def _match_keys(column: Column, key: Column) -> tuple[Array, dict[str, str]]:
    """Return [texts of `column`]: the matching code of `key`, or 0; and the texts matched after normalization."""
    codes = np.maximum(pd.Index(key.texts, dtype=object).get_indexer(column.texts), 0)
    codes[key.counts[codes] == 0] = 0
    unmatched = np.flatnonzero((codes == 0) & (column.counts > 0) & (column.texts != ""))
    normalized_matches = {}
    if len(unmatched):
        codes_by_text = pd.Series(np.flatnonzero(key.counts[1:]) + 1, [_normalize_key(text) for text in key.values])
        codes_by_normalized_key = codes_by_text[~codes_by_text.index.duplicated(keep=False)].to_dict()
        for code in unmatched:
            codes[code] = codes_by_normalized_key.get(_normalize_key(column.texts[code]), 0)
            if codes[code]:
                normalized_matches[column.texts[code]] = key.texts[codes[code]]
    return codes, normalized_matches
