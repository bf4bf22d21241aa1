"""Convert the arguments of `load` to one recipe, and adapt a recipe to a source with other table names."""

import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import Schema, parse_schema
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.io.layout.tables import SourceTable
from bizrec_widgets.io.readers.text import read_text
from bizrec_widgets.io.recipe import ROLES, ColumnChoice, Join, Recipe
from bizrec_widgets.io.serialization import is_saved_work, read_cases

type SchemaSource = Schema | Mapping[str, Any] | str | PathLike[str] | None
type RecipeSource = Recipe | CaseBase | Mapping[str, Any] | str | PathLike[str] | None
type Rates = Mapping[str, float | str | None]

COLUMN_ROLES = tuple("ticks" if role == "tick" else role for role in ROLES)


def resolve_schema(source: SchemaSource) -> Schema | None:
    """Return the schema for `source`: a `Schema`, a mapping, the path of a TOML file, or None."""
    if source is None or isinstance(source, Schema):
        return source
    if isinstance(source, Mapping):
        return parse_schema(source)
    if not isinstance(source, str | PathLike):
        raise InputError(f"`schema` must be a Schema, a mapping or the path of a TOML file, got {source!r}.")
    path = Path(source).expanduser()
    text = read_text(path).text
    try:
        schema = parse_schema(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"this is not valid TOML: {error}. Mend that line.", file=str(path)) from None
    except InputError as error:
        raise InputError(str(error), file=str(path)) from None
    if schema.model and os.path.isdir(path.parent / schema.model):  # noqa: PTH112 - It does not raise on a long name.
        return replace(schema, model=str((path.parent / schema.model).resolve()))
    return schema


def resolve_recipe(source: RecipeSource) -> tuple[Recipe, CaseBase | None]:
    """Return the recipe for `source`, and the earlier case base if `source` is one or is saved work."""
    if source is None or isinstance(source, Recipe):
        return source or Recipe(), None
    if isinstance(source, CaseBase):
        return _extract_recipe(source), source
    if isinstance(source, Mapping):
        return Recipe.from_data(source), None
    if not isinstance(source, str | PathLike):
        raise InputError(f"`recipe` must be a Recipe, a case base or a path, got {source!r}.")
    path = Path(source).expanduser()
    if is_saved_work(path):
        return resolve_recipe(read_cases(path))
    text = read_text(path).text
    try:
        return Recipe.from_data(json.loads(text)), None
    except (ValueError, RecursionError) as error:
        problem = str(error) if isinstance(error, InputError) else f"this is no import recipe ({error})."
        raise InputError(problem, file=str(path)) from None


def _extract_recipe(cases: CaseBase) -> Recipe:
    """Return the import recipe of `cases`, updated with its current attributes and their kinds."""
    recipe = Recipe.from_data(cases.import_recipe or {})
    recipe = recipe.with_currency(cases.schema.currency or recipe.currency)
    choices = {choice.column: choice for choice in recipe.columns if choice.role in ("attribute", "unused")}
    recipe_columns = {choice.column for choice in recipe.columns}
    for header in cases.cases.columns.drop("case_id"):
        if header in choices or (header not in recipe_columns and header not in cases.schema.roles.values()):
            table = choices[header].table if header in choices else "cases"
            if header in cases.schema.names:
                recipe = recipe.with_kind(table, header, cases.schema.attribute(header).kind)
            else:
                recipe = recipe.with_role(table, header, "unused")
    return recipe


def _validate_mapping(parameter_name: str, value: object, example: str) -> Mapping[Any, Any]:
    """Return the mapping `value`, or an empty one for None. Raise `InputError` for any other type."""
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"`{parameter_name}` must be a mapping such as {example}, got {value!r}.")
    return value or {}


def _to_text_list(values: object) -> list[str]:
    """Return a scalar or a collection as a list of strings."""
    return [
        to_cell_text(value) for value in (values if isinstance(values, list | tuple | set | frozenset) else [values])
    ]


def apply_load_arguments(
    recipe: Recipe, columns: object, where: object, formats: object, sheet: str | None, encoding: str | None
) -> Recipe:
    """Return `recipe` with the arguments of `load` applied."""
    for role, headers in _validate_mapping("columns", columns, "{'customer': 'Company'}").items():
        if role not in COLUMN_ROLES:
            raise InputError(f"no column can be chosen as {role!r}. {suggest_spelling(role, COLUMN_ROLES)}")
        for header in _to_text_list(headers):
            # A customer column already identifies the cases, so it keeps that role.
            if not any(choice.column == header and choice.role == "customer" for choice in recipe.columns):
                recipe = recipe.with_role("", header, "tick" if role == "ticks" else role)
        if role == "ticks":
            recipe = replace(recipe, more_ticks=False)
    for header, condition in _validate_mapping("where", where, "{'Stage': 'Won'}").items():
        if isinstance(condition, str) and condition.casefold().startswith("not "):
            recipe = recipe.with_filter("", to_cell_text(header), [part.strip() for part in condition[4:].split(";")])
        else:
            recipe = recipe.with_filter(
                "", to_cell_text(header), [] if condition is None else _to_text_list(condition), keep=True
            )
    for header, format_name in _validate_mapping("formats", formats, "{'Date': 'day first'}").items():
        recipe = recipe.with_format("", to_cell_text(header), format_name)
    main_table = recipe.main_table if sheet is None else to_cell_text(sheet)
    return replace(recipe, main_table=main_table, encoding=encoding or recipe.encoding)


def with_currency_arguments(recipe: Recipe, currency: str | None, rates: Rates | None) -> Recipe:
    """Return `recipe` with the `currency` and `rates` arguments of `load` applied."""
    return recipe.with_currency(currency or recipe.currency).with_rates({} if rates is None else rates)


def adapt_recipe(recipe: Recipe, tables: Mapping[str, SourceTable]) -> Recipe:
    """Map each table of `recipe` that is missing from `tables` to the table that has most of its columns."""
    headers: dict[str, set[str]] = {}
    references = [(choice.table, choice.column) for choice in recipe.columns]
    references += [(line_filter.table, line_filter.column) for line_filter in recipe.filters]
    references += [
        reference for join in recipe.joins for reference in ((join.table, join.column), (join.target, join.key))
    ]
    for table, column in references:
        headers.setdefault(table, set()).add(normalize_header(column))
    names = {name: name for name in (*tables, "")}
    for name in sorted(headers.keys() - names.keys(), key=lambda name: (-len(headers[name]), name)):
        used_names = {names[other] for other in headers if other in names} if len(tables) > 1 else set()
        shared_counts = {
            other: len(headers[name].intersection(map(normalize_header, table.headers)))
            for other, table in tables.items()
            if other not in used_names
        }
        if any(shared_counts.values()):
            names[name] = max(shared_counts, key=shared_counts.__getitem__)

    def rename_joins(joins: tuple[Join, ...]) -> tuple[Join, ...]:
        """Return the `joins` whose tables both exist, with the new table names."""
        present = [join for join in joins if join.table in names and join.target in names]
        renamed = [replace(join, table=names[join.table], target=names[join.target]) for join in present]
        return tuple(join for join in renamed if join.table != join.target)

    columns: tuple[ColumnChoice, ...] = tuple(
        replace(choice, table=names.get(choice.table, choice.table)) for choice in recipe.columns
    )
    return replace(
        recipe,
        columns=columns,
        joins=rename_joins(recipe.joins),
        refused_joins=rename_joins(recipe.refused_joins),
        filters=tuple(
            replace(line_filter, table=names.get(line_filter.table, line_filter.table))
            for line_filter in recipe.filters
        ),
        main_table=recipe.main_table and names.get(recipe.main_table, recipe.main_table),
    )
