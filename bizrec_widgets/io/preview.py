"""Preview the result of an import before it is applied."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bizrec_widgets._utils.parsing.dates import DATE_FORMATS
from bizrec_widgets._utils.parsing.numbers import NUMBER_FORMATS
from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.control_totals import ControlTotals
from bizrec_widgets.cases.schema.sheet_format import parse_schema_sheet
from bizrec_widgets.errors import InputError, pluralize, suggest_spelling
from bizrec_widgets.io.arguments import (
    Rates,
    RecipeSource,
    SchemaSource,
    adapt_recipe,
    apply_load_arguments,
    resolve_recipe,
    resolve_schema,
    with_currency_arguments,
)
from bizrec_widgets.io.inference.context import ESSENTIAL_ROLES, ImportContext
from bizrec_widgets.io.item_lists import load_items
from bizrec_widgets.io.layout.columns import Column
from bizrec_widgets.io.layout.sources import Source, SourceContents, build_source_tables, read_source
from bizrec_widgets.io.layout.tables import SourceTable
from bizrec_widgets.io.pipeline import ImportInputs, find_standard_table_name, import_cases
from bizrec_widgets.io.questions import Exclusion, Option, Question
from bizrec_widgets.io.readers.text import EncodingError
from bizrec_widgets.io.readers.workbooks import read_workbook
from bizrec_widgets.io.recipe import BLANKS_REPEAT, BLANKS_STAY, ITEM_SEPARATORS, Filter, Join, Recipe
from bizrec_widgets.io.totals import compute_control_totals

_HEAD_ROW_COUNT = 8


@dataclass(frozen=True)
class ColumnPreview:
    """A column's role (a key of `ROLES`), its kind if it is an attribute, its format and the available formats."""

    name: str
    role: str
    kind: str | None
    format: str | None
    formats: tuple[str, ...]
    reason: str


@dataclass(frozen=True, eq=False)
class TablePreview:
    """A table of the source: its first rows as text, indexed by row number, and its columns."""

    name: str
    row_count: int
    head: pd.DataFrame
    columns: tuple[ColumnPreview, ...]
    is_used: bool
    is_main: bool


@dataclass(frozen=True, eq=False)
class _SourceCache:
    """A source and its parsed contents, which a revised preview reuses."""

    source: Source
    inputs: ImportInputs
    other_files: tuple[Path, ...] = ()
    contents: SourceContents | None = None
    tables: Mapping[str, SourceTable] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Preview:
    """The interpretation of a source and its result. Create one with `preview`.

    Attributes
    ----------
    cases : CaseBase or None
        The result, unless there is an error or an open question.
    error : InputError or None
        Why there is no result. It may be the first of `questions`.
    questions : tuple of Question
        The ambiguities that affect the result. Each option holds a recipe for `revised`.
    choices : Recipe
        What the user has chosen so far. Change this, and pass it to `revised`.
    tables : tuple of TablePreview
        Each table's first rows, and each column's role.
    joins, possible_joins : tuple of Join
        The joins that are made, and all that the values allow.
    filters : tuple of Filter
        The active filters, including inferred ones.
    left_out : tuple of LeftOut
        The excluded rows and cells, with reasons.
    notes : tuple of str
        Everything else that was inferred or merged.
    encoding : str or None
        The encoding of the text files, if there are any.

    Examples
    --------
    >>> import pandas as pd
    >>> deals = pd.DataFrame({"Kunde": ["A", "A", "B"], "Artikel": ["x", "y", "x"], "Stage": ["Won", "Lost", "Won"]})
    >>> shown = preview(deals)
    >>> [column.role for column in shown.tables[0].columns], shown.summary
    (['customer', 'item', 'unused'], '2 cases, 1 item, 2 lines')
    """

    cases: CaseBase | None
    error: InputError | None
    questions: tuple[Question, ...]
    choices: Recipe
    joins: tuple[Join, ...]
    possible_joins: tuple[Join, ...]
    filters: tuple[Filter, ...]
    left_out: tuple[Exclusion, ...]
    notes: tuple[str, ...]
    encoding: str | None
    _source_cache: _SourceCache
    _context: ImportContext

    def __repr__(self) -> str:
        """The summary, each used column's role, the joins and the control totals."""
        lines = [f"<Preview: {self.summary or self.error}>"]
        for table in self.tables:
            roles = [
                f"{column.name} ({column.kind or column.role})" for column in table.columns if column.role != "unused"
            ]
            lines.append(f"  {table.name}: {', '.join(roles) if table.is_used else 'not read'}")
        totals = self.left_out if self.control_totals is None else repr(self.control_totals).splitlines()
        return "\n".join([*lines, *(f"  {part}" for part in (*self.joins, *totals))])

    @cached_property
    def tables(self) -> tuple[TablePreview, ...]:
        """Each table's first rows, and each column's role."""
        return tuple(
            TablePreview(
                name,
                len(table),
                table.take(slice(_HEAD_ROW_COUNT)).to_table().frame,
                tuple(_build_column_preview(column, self._context) for column in table.columns),
                is_used=name in self._context.used_tables,
                is_main=name == self._context.main_table,
            )
            for name, table in self._source_cache.tables.items()
        )

    @property
    def is_source_read(self) -> bool:
        """Whether the files could be read, so that `revised` needs them again only for another encoding."""
        return self._source_cache.contents is not None

    @property
    def control_totals(self) -> ControlTotals | None:
        """The rows read, used and excluded, and the sums of the result; None if there is no result."""
        return None if self.cases is None else self.cases.control_totals

    @property
    def summary(self) -> str:
        """The numbers of cases, items and lines, and the date range; "" if there is no result."""
        if self.cases is None or (totals := self.control_totals) is None:
            return ""
        summary = (
            f"{pluralize(len(self.cases), 'case')}, {pluralize(len(np.unique(self.cases.matrix.indices)), 'item')}, "
        )
        summary += pluralize(totals.line_count, "line")
        return f"{summary} from {totals.first_date} to {totals.last_date}" if totals.first_date else summary

    def values(self, table: str, column: str) -> pd.Series:
        """Count the values of a column, to choose a filter from.

        Parameters
        ----------
        table, column : str

        Returns
        -------
        pandas.Series
            The number of rows by value, commonest first. A blank is the empty string.

        Examples
        --------
        >>> import pandas as pd
        >>> preview(pd.DataFrame({"Client": ["A", "B", "A"], "KPI": ["x", "x", "y"]})).values("cases", "KPI").to_dict()
        {'x': 2, 'y': 1}
        """
        tables = self._source_cache.tables
        if table not in tables:
            raise InputError(f"there is no table {table!r}. {suggest_spelling(table, tables)}")
        source_column = tables[table].find_column(column)
        if source_column is None:
            raise InputError(f"there is no column {column!r}. {suggest_spelling(column, tables[table].headers)}")
        counts = pd.Series(source_column.counts, pd.Index(source_column.texts, dtype=object), name=source_column.header)
        return counts[counts > 0].sort_values(ascending=False, kind="stable")

    def revised(self, recipe: Recipe) -> Preview:
        """Preview the same source with other choices. Files are read again only for another encoding.

        Parameters
        ----------
        recipe : Recipe
            Usually `choices` with a change, or the recipe of a question's option.

        Returns
        -------
        Preview

        Examples
        --------
        >>> import pandas as pd
        >>> shown = preview(pd.DataFrame({"Client": ["A", "B", "A"], "KPI": ["x", "x", "y"]}))
        >>> shown.revised(shown.choices.with_filter("cases", "KPI", ["y"])).summary
        '2 cases, 1 item, 2 lines'
        """
        source_cache = self._source_cache
        if (recipe.header, recipe.main_table) != (self.choices.header, self.choices.main_table):
            source_cache = replace(source_cache, tables={})
        if recipe.encoding != self.choices.encoding:
            source_cache = replace(source_cache, contents=None, tables={})
        return _build_preview(source_cache, recipe)

    def load(self) -> CaseBase:
        """Return the case base, or raise the error or question that prevents it.

        Returns
        -------
        CaseBase

        Examples
        --------
        >>> import pandas as pd
        >>> preview(pd.DataFrame({"Client": ["A", "B"], "KPIs": ["x; y", "x"]})).load().items_of("A")
        ['x', 'y']
        """
        if self.cases is None:
            raise self.error or InputError("nothing was read.")
        return self.cases


def preview(
    source: Source,
    recipe: RecipeSource = None,
    *,
    schema: SchemaSource = None,
    columns: Mapping[str, Any] | None = None,
    items: str | PathLike[str] | pd.DataFrame | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    where: Mapping[str, Any] | None = None,
    formats: Mapping[str, str] | None = None,
    currency: str | None = None,
    rates: Rates | None = None,
) -> Preview:
    """Show how `load` would read a source: the roles, the joins, the exclusions and any open question.

    Invalid data raises no exception here; it is reported as the preview's `error`.

    Parameters
    ----------
    source, recipe, schema, columns, items, sheet, encoding, where, formats, currency, rates
        As for `load`.

    Returns
    -------
    Preview

    Examples
    --------
    >>> import pandas as pd
    >>> preview(pd.DataFrame({"Customer No": ["K1", "K1", "K2"], "SKU": ["x", "y", "x"], "Qty": [1, 2, 1]}))
    <Preview: 2 cases, 2 items, 3 lines>
      cases: Customer No (customer), SKU (item), Qty (quantity)
      Rows of cases: 3 read, 3 used, 0 left out
      Lines: 3 lines, 2 customers, 2 items
    """
    choices, earlier = resolve_recipe(recipe)
    choices = with_currency_arguments(choices, currency, rates)
    inputs = ImportInputs(resolve_schema(schema), None if items is None else load_items(items), earlier)
    other_files = tuple(Path(path) for path in (schema, items) if isinstance(path, str | PathLike))
    return _build_preview(
        _SourceCache(source, inputs, other_files),
        apply_load_arguments(choices, columns, where, formats, sheet, encoding),
    )


def preview_workbook(path: Path) -> Preview:
    """Preview `path` as a workbook, whatever its suffix."""
    return _build_preview(
        _SourceCache(path, ImportInputs(), contents=SourceContents(path.stem, read_workbook(path))), Recipe()
    )


def _build_preview(source_cache: _SourceCache, recipe: Recipe) -> Preview:
    """Read the parts of the source that are not cached, and run the import until it completes or fails."""
    context = ImportContext(recipe)
    cases = None
    error: InputError | None = None
    try:
        contents = source_cache.contents or read_source(source_cache.source, recipe.encoding)
        source_cache = replace(source_cache, contents=contents)
        source_cache = replace(source_cache, tables=source_cache.tables or build_source_tables(contents, recipe))
        context.recipe = adapt_recipe(recipe, source_cache.tables)
        context.declared = source_cache.inputs.schema or resolve_schema(contents.schema_file)
        schema_sheet = find_standard_table_name(source_cache.tables, "schema")
        if context.declared is None and schema_sheet is not None:
            context.declared = parse_schema_sheet(
                source_cache.tables[schema_sheet].to_table().standardize_columns("schema", {})
            )
        cases = import_cases(contents.name, source_cache.tables, context, source_cache.inputs)
        sources = tuple(path.expanduser().resolve() for path in (*contents.files, *source_cache.other_files))
        resolved_recipe = context.build_resolved_recipe().with_currency(cases.schema.currency)
        totals = compute_control_totals(cases, source_cache.tables, context)
        cases = replace(cases, sources=sources, import_recipe=resolved_recipe.as_data(), control_totals=totals)
    except EncodingError as caught_error:
        options = [Option(label, recipe.with_encoding(name)) for name, label in caught_error.labels.items()]
        remedy = "Name it, such as encoding='cp1250', or save the file as CSV in UTF-8."
        context.questions.append(
            Question(
                f"{caught_error.problem} Which encoding is it in?",
                options,
                remedy,
                file=caught_error.file,
                row=caught_error.row,
            )
        )
    except Question as question:
        context.questions.append(question)
    except InputError as caught_error:
        error = caught_error
    if context.questions:
        error = context.questions[0]
    exclusions = tuple(dict.fromkeys(context.left_out))
    notes = [note for note in (context.notes if cases is None else cases.notes) if note not in map(str, exclusions)]
    return Preview(
        cases=None if error else cases,
        error=error,
        questions=tuple(context.questions),
        choices=context.recipe,
        joins=tuple(context.joins),
        possible_joins=tuple(context.possible_joins),
        filters=tuple(context.filters),
        left_out=exclusions,
        notes=tuple(notes),
        encoding=source_cache.contents.encoding if source_cache.contents else recipe.encoding,
        _source_cache=source_cache,
        _context=context,
    )


def _build_column_preview(column: Column, context: ImportContext) -> ColumnPreview:
    """Return the decisions of `context` about `column`. A referenced key has the role of its foreign key."""
    reference = column.reference
    incoming_join = next((join for join in context.joins if (join.target, join.key) == reference), None)
    if reference not in context.roles and incoming_join is not None:
        reference = next((other.reference for other in context.lines.columns if reference in other.links), reference)
    role = context.roles.get(reference, "unused")
    is_joined = incoming_join is not None or any((join.table, join.column) == reference for join in context.joins)
    reason = "It joins two tables." if is_joined and role == "unused" else context.reasons.get(reference, "")
    formats: tuple[str, ...] = ()
    if role == "date" or column.has_dates:
        formats = DATE_FORMATS
    elif role == "items":
        formats = tuple(ITEM_SEPARATORS)
    elif role in ("customer", "case_id"):
        formats = (BLANKS_STAY, BLANKS_REPEAT) if column.filled_count < len(column) else ()
    elif column.is_numeric and role != "item":
        formats = tuple(NUMBER_FORMATS)
    chosen_format = context.get_column_choice(column).format or context.formats.get(reference)
    return ColumnPreview(column.header, role, context.kinds.get(reference), chosen_format, formats, reason)


def is_recipe_applicable(source_preview: Preview, recipe: RecipeSource) -> bool:
    """Return whether the source of `source_preview` has the keys and most of the columns of `recipe`."""
    return has_recipe_columns(
        resolve_recipe(recipe)[0], [column.name for table in source_preview.tables for column in table.columns]
    )


def has_recipe_columns(recipe: Recipe, headers: list[str], min_share: float = 0.5) -> bool:
    """Return whether `headers` include the essential columns of `recipe`, and `min_share` of all its columns."""
    header_keys = set(map(normalize_header, headers))
    is_present = [normalize_header(choice.column) in header_keys for choice in recipe.columns]
    essential = [
        is_found for choice, is_found in zip(recipe.columns, is_present, strict=True) if choice.role in ESSENTIAL_ROLES
    ]
    return bool(essential) and all(essential) and sum(is_present) >= min_share * len(is_present)
