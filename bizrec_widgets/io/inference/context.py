"""`ImportContext`: the mutable state of an import, with the user's recipe and the decisions made so far."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.cases.schema.schema import Schema
from bizrec_widgets.errors import InputError, format_quoted_list, suggest_spelling
from bizrec_widgets.io.layout.columns import Column, ColumnReference, build_composite_key
from bizrec_widgets.io.layout.tables import SourceTable
from bizrec_widgets.io.questions import Exclusion, Option, Question
from bizrec_widgets.io.recipe import ColumnChoice, Filter, Join, Recipe

ESSENTIAL_ROLES = ("customer", "case_id", "item", "items", "date", "quantity")
MIN_SCORE_MARGIN = 2  # The lead over every rival that a decision without a question requires.


def build_column_option(recipe: Recipe, column: Column, role: str, label_suffix: str = "") -> Option:
    """Return the answer that assigns `role` to `column`, labelled with its header and sample values."""
    label = f"{column.header} ({', '.join(value[:40] for value in column.values[:2])}, …){label_suffix}"
    return Option(label, recipe.with_role(*column.reference, role))


@dataclass
class ImportContext:
    """The state that each import step reads and updates. After a failure, a preview shows the partial state.

    `lines` is the table being read: the main one, with the others joined to it. `declared` is a schema that the user
    wrote, which is followed strictly. `line_table`, `used_row_count` and `warnings` go into the control totals.
    """

    recipe: Recipe
    declared: Schema | None = None
    lines: SourceTable = field(default_factory=lambda: SourceTable("", (), np.zeros(0, dtype=int), name=""))
    main_table: str = ""
    line_table: str = ""
    used_row_count: int = 0
    warnings: list[str] = field(default_factory=list)
    used_tables: list[str] = field(default_factory=list)
    joins: list[Join] = field(default_factory=list)
    possible_joins: list[Join] = field(default_factory=list)
    filters: list[Filter] = field(default_factory=list)
    roles: dict[ColumnReference, str] = field(default_factory=dict)
    reasons: dict[ColumnReference, str] = field(default_factory=dict)
    kinds: dict[ColumnReference, str] = field(default_factory=dict)
    formats: dict[ColumnReference, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    left_out: list[Exclusion] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)

    def set_current_table(self, lines: SourceTable) -> None:
        """Make `lines` the current table, and assign the recipe's roles to its columns."""
        self.lines = replace(lines, notes=(), left_out=())
        self.notes += lines.notes
        self.left_out += lines.left_out
        for choice in self.recipe.columns:
            column = self.find_column(choice.table, choice.column)
            if column is not None and choice.role:
                self.assign_role(column, choice.role, "It was chosen.")

    def validate_recipe_columns(self, tables: Iterable[SourceTable]) -> None:
        """Raise `InputError` if `tables` lack an essential column of the recipe. Note other missing columns."""
        tables = list(tables)
        headers = [header for table in tables for header in table.headers]
        known = set(map(normalize_header, headers))
        named = [
            *self.recipe.columns,
            *(ColumnChoice("", line_filter.column) for line_filter in self.recipe.filters if line_filter.values),
        ]
        missing = [choice for choice in named if normalize_header(choice.column) not in known]
        for choice in missing:
            if choice.role in ESSENTIAL_ROLES or not choice.table:
                problem = f"there is no such column. {suggest_spelling(choice.column, headers)}"
                raise InputError(problem, file=tables[0].source if len(tables) == 1 else None, column=choice.column)
        missing_headers = [choice.column for choice in missing if choice.role != "unused"]
        if missing_headers:
            self.notes.append(f"These columns of the recipe are missing: {format_quoted_list(missing_headers)}.")

    def find_column(self, table: str, header: str) -> Column | None:
        """Return the column `header` of `table`, or None. A blank `table` matches any table."""
        for column in self.lines.columns:
            references = (column.reference, *column.links)
            if any(
                table in ("", reference.table) and normalize_header(header) == normalize_header(reference.header)
                for reference in references
            ):
                return column
        return None

    def get_column_choice(self, column: Column) -> ColumnChoice:
        """Return the recipe's merged choices for `column`."""
        merged = ColumnChoice(*column.reference)
        headers = {normalize_header(reference.header) for reference in (column.reference, *column.links)}
        tables = {"", *(reference.table for reference in (column.reference, *column.links))}
        for choice in self.recipe.columns:
            if choice.table in tables and normalize_header(choice.column) in headers:
                role = choice.role or merged.role
                merged = replace(merged, role=role, kind=choice.kind or merged.kind)
                merged = replace(merged, format=choice.format or merged.format)
        return merged

    def assign_role(self, column: Column, role: str, reason: str) -> None:
        """Assign `role` to `column`. `reason` is a sentence for the preview."""
        self.roles[column.reference] = role
        self.reasons[column.reference] = reason

    def get_role_columns(self, *roles: str) -> list[Column]:
        """Return the columns that have one of `roles`."""
        return [column for column in self.lines.columns if self.roles.get(column.reference) in roles]

    def get_role_column(self, role: str) -> Column | None:
        """Return the first column with `role`, or None."""
        return next(iter(self.get_role_columns(role)), None)

    @property
    def unassigned_columns(self) -> list[Column]:
        """The columns that have no role yet."""
        return [column for column in self.lines.columns if column.reference not in self.roles]

    @property
    def candidate_columns(self) -> list[Column]:
        """The filled columns that have no role yet, and that no declared schema names."""
        return [column for column in self.unassigned_columns if column.filled_count and not self.is_declared(column)]

    @property
    def has_confirmed_no_items(self) -> bool:
        """Whether the recipe disables the inference of items and assigns none, which is the answer "no items"."""
        return not self.recipe.more_ticks and not self.get_role_columns("item", "items", "tick")

    def is_declared(self, column: Column) -> bool:
        """Return whether the declared schema names `column`."""
        if self.declared is None:
            return False
        names = [*self.declared.names, self.declared.label, self.declared.partition, self.declared.group]
        return normalize_header(column.header) in {normalize_header(name) for name in names if name}

    @property
    def key_columns(self) -> list[Column]:
        """The columns that identify a case: the case ids, or else the customer and the partition."""
        if self.get_role_columns("case_id") or not self.get_role_columns("customer"):
            return self.get_role_columns("case_id")
        return self.get_role_columns("customer")[:1] + self.get_role_columns("partition")[:1]

    @property
    def case_key(self) -> Column | None:
        """The id of each line's case, or None if no key column is assigned."""
        parts = [
            # Ids from a lookup table are case-sensitive.
            column if column.links or normalize_header(column.header) == "case_id" else column.case_normalized
            for column in self.key_columns
        ]
        return build_composite_key(parts) if parts else None

    def get_lookup_table(self, column: Column | None) -> SourceTable | None:
        """Return the largest table that the foreign key `column` references, or None."""
        links = () if column is None else column.links
        tables = [self.lines.lookups[link] for link in links if link in self.lines.lookups]
        return max(tables, key=len, default=None)

    def get_lookup_references(self, column: Column | None) -> set[ColumnReference]:
        """Return the references of all columns that were joined through the foreign key `column`."""
        links = () if column is None else column.links
        tables = [self.lines.lookups[link] for link in links if link in self.lines.lookups]
        return {other.reference for table in tables for other in table.columns}

    def replace_columns(self, *columns: Column) -> None:
        """Replace the columns that have the same references as `columns`."""
        self.lines = self.lines.with_columns(columns)

    def record_exclusion(self, rows: np.ndarray, reason: str, noun: str = "row") -> None:
        """Record the lines in the mask `rows` as excluded for `reason`."""
        if rows.any():
            self.left_out.append(Exclusion.from_rows(self.lines.name, reason, self.lines.row_numbers[rows], noun))

    def set_used_rows(self, row_count: int) -> None:
        """Record that the selections come from `row_count` rows of the current table."""
        self.line_table = self.lines.name
        self.used_row_count = row_count

    def build_resolved_recipe(self) -> Recipe:
        """Return the recipe with all inferred choices added, so that the next export is read in the same way.

        Inferred lists of excluded statuses are omitted, since the next export may have others.
        """
        chosen = {(choice.table, choice.column): choice for choice in self.recipe.columns}
        columns = []
        for reference, role in self.roles.items():
            choice = chosen.get(reference) or chosen.get(("", reference.header)) or ColumnChoice(*reference)
            columns.append(
                ColumnChoice(*reference, role, self.kinds.get(reference), choice.format or self.formats.get(reference))
            )
        filtered = {normalize_header(line_filter.column) for line_filter in self.recipe.filters}
        inferred_filters = [
            line_filter
            for line_filter in self.filters
            if line_filter.keep and normalize_header(line_filter.column) not in filtered
        ]
        return replace(
            self.recipe,
            columns=tuple(columns),
            joins=tuple(self.joins),
            filters=(*self.recipe.filters, *inferred_filters),
        )

    def build_role_question(
        self, text: str, role: str, candidates: Sequence[Column], others: Mapping[str, Recipe] | None = None
    ) -> Question:
        """Ask which of `candidates`, sorted best first, has `role`. `others` are further answers by label."""
        options = [build_column_option(self.recipe, column, role) for column in candidates]
        options += [Option(label, recipe) for label, recipe in (others or {}).items()]
        headers = [column.header for column in candidates]
        remedy = f"It may be {format_quoted_list(headers)}. Name it, as in columns={{{role!r}: {headers[0]!r}}}."
        return Question(text, options, remedy, file=self.lines.source)
