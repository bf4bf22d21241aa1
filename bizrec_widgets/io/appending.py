"""Import additional lines into a case base, with the recipe of its original import."""

from dataclasses import replace

import pandas as pd

from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import to_cell_text
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.orders.currency import normalize_currency, refine_currency
from bizrec_widgets.cases.updates import merge_lines
from bizrec_widgets.errors import InputError
from bizrec_widgets.io.arguments import Rates, adapt_recipe, with_currency_arguments
from bizrec_widgets.io.inference.context import ImportContext
from bizrec_widgets.io.inference.schema import build_cases_table
from bizrec_widgets.io.layout.sources import Source, build_source_tables, read_source
from bizrec_widgets.io.pipeline import ImportedTables, convert_imported_currencies, extract_tables
from bizrec_widgets.io.preview import has_recipe_columns
from bizrec_widgets.io.questions import Option
from bizrec_widgets.io.recipe import Recipe
from bizrec_widgets.io.transform.currency_conversion import Conversion, CurrencyQuestion


def append_source(cases: CaseBase, source: Source, currency: str | None = None, rates: Rates | None = None) -> CaseBase:
    """Return `cases` with the lines of `source` added in its currency. `CaseBase.append` describes the arguments."""
    stated_currency = normalize_currency(to_cell_text(currency))
    stored_recipe = Recipe.from_data(cases.import_recipe or {})
    choices = with_currency_arguments(
        stored_recipe, refine_currency(cases.schema.currency or "", stated_currency), rates
    )
    context, parts = _read_source_parts(cases, source)
    (new_cases, tables), conversion = _convert_to_case_base(cases, parts, choices, stated_currency)
    tables["cases"] = build_cases_table(context, new_cases, cases.schema)
    if context.questions:
        raise context.questions[0]

    if conversion.currency != cases.schema.currency or choices.rates != stored_recipe.rates:
        schema = replace(cases.schema, currency=conversion.currency)
        cases = replace(cases, schema=schema, recipe="", import_recipe=choices.with_currency(schema.currency).as_data())
    roles = [role for role in ("cases", "selections", "items") if role in tables]
    extended = merge_lines(cases, {role: _replace_labels_with_ids(cases, tables[role]) for role in roles})
    notes = (*conversion.notes, *map(str, conversion.left_out))
    return replace(extended, notes=tuple(dict.fromkeys((*extended.notes, *notes)))) if notes else extended


def _convert_to_case_base(
    cases: CaseBase, parts: ImportedTables, choices: Recipe, stated_currency: str
) -> tuple[ImportedTables, Conversion]:
    """Convert `parts` to `choices.currency`. `stated_currency` is the caller's for unlabelled amounts, or ""."""
    has_amounts = cases.line_values is not None or cases.item_prices is not None
    existing = cases.schema.currency or ("" if has_amounts else None)
    default = stated_currency if stated_currency not in ("", choices.currency) else None
    parts, conversion = convert_imported_currencies(parts, choices, default, existing)
    lines = parts.tables["selections"]
    is_unlabelled = bool({"price", "value"} & set(lines.frame)) and not conversion.source_currencies
    if is_unlabelled and choices.rates and not stated_currency and not lines.frame.empty:
        raise CurrencyQuestion(
            "these lines name no currency, and earlier lines had several. Which currency are they in?",
            [Option(f"They are in {choices.currency}", choices)],
            f"Pass it, as in currency={choices.currency!r}.",
            file=lines.source,
        )
    return parts, conversion


def _read_source_parts(cases: CaseBase, source: Source) -> tuple[ImportContext, ImportedTables]:
    """Read the cases, selections and items of `source`.

    The recipe of `cases` is used if it matches the source. Otherwise the roles are inferred.
    """
    recipe = Recipe.from_data(cases.import_recipe or {})
    tables = build_source_tables(read_source(source, recipe.encoding), recipe)
    headers = [header for table in tables.values() for header in table.headers]
    recipe = adapt_recipe(recipe, tables) if has_recipe_columns(recipe, headers, min_share=0) else Recipe()
    context = ImportContext(replace(recipe, main_table=recipe.main_table if recipe.main_table in tables else None))
    new_cases, parts = extract_tables(context, tables)
    if not context.get_role_columns("item", "items", "tick") and parts["selections"].frame.empty and len(new_cases):
        problem = "no column of these lines names an item. Head one 'item', and the customer's 'case_id'."
        raise InputError(problem, file=context.lines.source)
    if not context.key_columns:
        problem = "no column of these lines names a case. Head one 'case_id', or as in the first export."
        raise InputError(problem, file=context.lines.source)
    return context, ImportedTables(new_cases, parts)


def _replace_labels_with_ids(cases: CaseBase, table: Table) -> Table:
    """In the `case_id` column of `table`, replace each label that identifies one case by that case's id."""
    if "case_id" not in table.frame:
        return table
    by_label = pd.Series(cases.case_ids, cases.labels)
    is_unambiguous = ~by_label.index.duplicated(keep=False) & ~by_label.index.isin(cases.case_ids)
    ids = by_label[is_unambiguous].to_dict()
    raw_ids = table.frame["case_id"]
    return table.with_frame(
        table.frame.assign(case_id=raw_ids.map(ids).astype(object).where(raw_ids.isin(ids), raw_ids))
    )
