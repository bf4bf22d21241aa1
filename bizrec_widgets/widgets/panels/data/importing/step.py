"""The import step: preview how files are interpreted, edit the recipe, and confirm."""

import json
from collections.abc import Callable
from dataclasses import replace

import ipywidgets as widgets

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.registry import KINDS
from bizrec_widgets.errors import InputError
from bizrec_widgets.io.preview import ColumnPreview, Preview, TablePreview
from bizrec_widgets.io.questions import Question
from bizrec_widgets.io.recipe import ENCODINGS, ROLES, Recipe
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import create_hbox, create_vbox, set_options, set_widget_visible
from bizrec_widgets.widgets.panels.data.importing import tables as import_tables
from bizrec_widgets.widgets.panels.data.importing.currency_form import CurrencyForm
from bizrec_widgets.widgets.panels.data.importing.preview import (
    ImportPreview,
    PendingAppend,
    apply_recipe,
    compute_initial_preview,
)
from bizrec_widgets.widgets.panels.data.pages.base import Page
from bizrec_widgets.widgets.panels.data.pages.files import append_lines

_AUTO_LABEL = "(guess)"
# A dropdown takes the value None for "nothing selected", so each value of `Recipe.header` has a key.
_HEADER_BY_KEY = {"": None, "header": True, "data": False}
_FIRST_ROW_OPTIONS = [(_AUTO_LABEL, ""), ("holds headings", "header"), ("holds data", "data")]


class ImportStep(Page):
    """Replaces all other pages while the workspace has a `pending_import`. The state changes only on confirmation."""

    title = "Import"

    def build(self) -> list[widgets.Widget]:
        """Create the summary, the tables and the inputs, and register the actions."""
        panel = self.panel
        self._reset_state()
        encodings = [(_AUTO_LABEL, ""), *((label, name) for name, label in ENCODINGS.items())]
        self.summary = Html()
        self.tables = Html()
        self.joins = Html()
        self._effect_hint = Html()
        self._confirm_button = panel.button(
            "Use these cases", "Go on with this reading.", self.confirm_import, primary=True
        )
        self._append_button = panel.button(
            "Add these lines", "Add them to the open cases.", lambda: self._append_pending_lines(""), primary=True
        )
        self._currency_form = CurrencyForm(panel, self._get_recipe, self._set_recipe)
        self._cancel_button = panel.button("Cancel", "Leave the work as it is.", self._cancel_import)
        self._revert_button = panel.button("Take back", "Undo the last answer or choice.", self._revert_recipe)
        self._encoding_control = panel.input(
            widgets.Dropdown(description="Encoding", options=encodings),
            self._get_encoding_option,
            lambda name: self._set_recipe(self._get_recipe().with_encoding(name or None)),
            "Change it if accents or other letters look wrong below.",
        )
        header_control = panel.input(
            widgets.Dropdown(description="First row", options=_FIRST_ROW_OPTIONS),
            lambda: next(key for key, header in _HEADER_BY_KEY.items() if header is self._get_recipe().header),
            lambda key: self._set_recipe(self._get_recipe().with_header(_HEADER_BY_KEY[key])),
        )
        self._column_menu = self._build_column_menu()
        handlers: dict[str, Callable[[str], None]] = {
            "answer": self._apply_answer,
            "show-table": self._select_table,
            "main-table": lambda name: self._set_recipe(self._get_recipe().with_main_table(name)),
            "choose-column": self._toggle_column,
            "toggle-value": self._toggle_value_filter,
            "unfilter": self._remove_filter,
            "join": self._add_join,
            "unjoin": self._remove_join,
            "append-pending": self._append_pending_lines,
            "start-afresh": self._import_as_new_dataset,
        }
        for name, handler in handlers.items():
            panel.on(name, handler)
        return [
            self.summary,
            self._currency_form.widget,
            create_hbox(
                self._confirm_button, self._append_button, self._revert_button, self._cancel_button, self._effect_hint
            ),
            self.tables,
            self._column_menu,
            create_hbox(self._encoding_control, header_control),
            self.joins,
        ]

    def _build_column_menu(self) -> widgets.Widget:
        """Create the inputs for the selected column's role, kind, format and value filter."""
        panel = self.panel
        self._column_title = Html()
        self._value_chips = Html()
        roles = widgets.Dropdown(description="It is", options=[(label, role) for role, label in ROLES.items()])
        kinds = [(_AUTO_LABEL, ""), *((kind.label, name) for name, kind in KINDS.items())]
        role = panel.input(
            roles, lambda: self._get_column_setting("role") or "unused", self._make_column_setter(Recipe.with_role)
        )
        self._kind_control = panel.input(
            widgets.Dropdown(description="compared as", options=kinds),
            lambda: self._get_column_setting("kind"),
            self._make_column_setter(Recipe.with_kind),
        )
        self._format_control = panel.input(
            widgets.Dropdown(description="written", options=[(_AUTO_LABEL, "")]),
            lambda: (
                self._get_column_setting("format")
                if self._get_column_setting("format") in self._get_column_formats()
                else ""
            ),
            self._make_column_setter(Recipe.with_format),
        )
        self._search = panel.local(widgets.Text(description="Lines to keep", placeholder="search its values"))
        return create_vbox(
            self._column_title,
            create_hbox(role, self._kind_control, self._format_control),
            create_hbox(self._search),
            self._value_chips,
            kind="bz-card",
        )

    def _reset_state(self) -> None:
        """Discard the preview, the recipe and the selection."""
        self.import_preview: ImportPreview | None = None
        self._recipe: Recipe | None = None
        self._previous_recipes: list[Recipe | None] = []
        self._is_current = False
        self._is_new_dataset = False
        self._table_name: str | None = None
        self._column_name: str | None = None

    def draw(self) -> None:
        """Preview the pending source in the background, and show the latest preview."""
        workspace = self.workspace
        current_cases = workspace.cases if workspace.store.has_cases and not self._is_new_dataset else None
        job = self.panel.job(
            compute_initial_preview, workspace.pending_import, self._recipe and self._recipe.encoding, current_cases
        )
        if job.current:
            job = self.panel.job(apply_recipe, job.value, self._recipe)
        self._is_current = job.current
        if job.current:
            self.import_preview = job.value
        is_usable = job.current and self.import_preview is not None and self.import_preview.preview.cases is not None
        self._confirm_button.disabled = not is_usable
        set_widget_visible(self._cancel_button, workspace.store.has_cases)
        set_widget_visible(self._revert_button, self._previous_recipes)
        # A stale summary stays visible but dimmed, to prevent a layout shift under the pointer.
        question = self._get_append_question()
        set_widget_visible(self._confirm_button, question is None)
        set_widget_visible(self._append_button, question is not None)
        self._currency_form.draw(
            None if self.import_preview is None else self.import_preview.preview, question is not None
        )
        if question is not None:
            self.summary.value = import_tables.render_question(question)
        elif self.import_preview is None:
            self.summary.value = markup.render_tag("div", "Reading…" if job.running else "", kind="bz-outcome")
        else:
            summary = import_tables.render_summary(self.import_preview.preview)
            self.summary.value = markup.render_tag("div", summary, kind=None if job.current else "bz-outdated")
        self._draw_effect_hint()
        self._draw_tables()

    def _get_append_question(self) -> Question | None:
        """Return the question that blocks an append, or None if the pending source is an ordinary import."""
        pending = self.workspace.pending_import
        is_append = isinstance(pending, PendingAppend)
        return pending.question if is_append and isinstance(pending.question, Question) else None

    def _draw_effect_hint(self) -> None:
        """Explain how confirming affects the current cases and settings."""
        self._effect_hint.value = ""
        if self._get_append_question() is not None:
            self._effect_hint.value = markup.render_hint(f"They are added to {self.cases.title}, in its currency.")
        elif self.import_preview is not None and self.import_preview.is_update:
            self._effect_hint.value = markup.render_hint(
                f"They are read as {self.cases.title} was and take its place, and the tuning is kept. ",
                action("Add these lines to it instead", "append-pending"),
                " · ",
                action("Treat it as new data", "start-afresh"),
            )
        elif self.workspace.store.has_cases:
            self._effect_hint.value = markup.render_hint(
                f"They take the place of {self.cases.title} and its settings. Undo brings those back."
            )

    def _draw_tables(self) -> None:
        """Show the selected table, the inputs for its selected column, and the joins and filters."""
        preview = None if self.import_preview is None else self.import_preview.preview
        table = self._get_selected_table()
        selected_column = self._get_selected_column()
        set_widget_visible(
            self._encoding_control, preview is not None and (preview.encoding is not None or not preview.tables)
        )
        if preview is not None and preview.encoding and not self._get_encoding_option():
            self._encoding_control.annotate(f"read as {ENCODINGS.get(preview.encoding, preview.encoding)}")
        else:
            self._encoding_control.annotate()
        set_widget_visible(self._column_menu, selected_column is not None)
        self.tables.value = ""
        self.joins.value = ""
        if preview is None or table is None:
            return
        rows = import_tables.render_table_head(preview, table, self._column_name)
        self.tables.value = import_tables.render_table_chips(preview, table) + rows
        self.joins.value = (
            import_tables.render_control_totals(preview)
            + import_tables.render_joins_and_filters(preview)
            + import_tables.render_notes(preview)
        )
        if selected_column is not None:
            self._column_title.value = markup.render_heading(selected_column.name) + markup.render_hint(
                selected_column.reason
            )
            set_widget_visible(self._kind_control, selected_column.role == "attribute")
            set_widget_visible(self._format_control, selected_column.formats)
            set_options(
                self._format_control.field, [(_AUTO_LABEL, ""), *((name, name) for name in selected_column.formats)]
            )
            self._value_chips.value = self.panel.memo(
                import_tables.render_value_chips, preview, table.name, selected_column.name, self._search.value
            )

    def confirm_import(self) -> None:
        """Load the previewed cases, and switch to Calibrate if they have selections."""
        if self.import_preview is None or not self._is_current:
            raise InputError("the files are still being read. Try again in a moment.")
        cases = self.import_preview.load()
        if self.import_preview.is_update:
            self.workspace.revise(replace(cases, name=self.cases.name))
        else:
            self.workspace.open(cases)
        self._reset_state()
        if not cases.selections.empty:
            self.panel.show_tab("Calibrate")

    def _cancel_import(self) -> None:
        self.workspace.pending_import = None
        self._reset_state()

    def _require_preview(self) -> Preview:
        """Return the displayed preview. Raise `InputError` if there is none yet."""
        if self.import_preview is None:
            raise InputError("the files are still being read. Try again in a moment.")
        return self.import_preview.preview

    def _get_recipe(self) -> Recipe:
        """Return the latest recipe, even if its preview is still being computed."""
        if self._recipe is not None:
            return self._recipe
        return Recipe() if self.import_preview is None else self.import_preview.preview.choices

    def _set_recipe(self, recipe: Recipe) -> None:
        if recipe != self._get_recipe():
            self._previous_recipes.append(self._recipe)
        self._recipe = recipe

    def _revert_recipe(self) -> None:
        """Restore the recipe from before the last change, so that an answered question is asked again."""
        if self._previous_recipes:
            self._recipe = self._previous_recipes.pop()

    def _get_encoding_option(self) -> str:
        """Return the encoding dropdown's value, which is "" for automatic detection."""
        encoding = self._get_recipe().encoding or ""
        return encoding if encoding in ENCODINGS else ""

    def _get_selected_table(self) -> TablePreview | None:
        """Return the selected table, or the main table if none is selected."""
        tables = () if self.import_preview is None else self.import_preview.preview.tables
        return max(tables, key=lambda table: (table.name == self._table_name, table.is_main), default=None)

    def _get_selected_column(self) -> ColumnPreview | None:
        table = self._get_selected_table()
        columns = () if table is None else table.columns
        return next((column for column in columns if column.name == self._column_name), None)

    def _get_column_formats(self) -> tuple[str, ...]:
        """Return the possible formats of the selected column."""
        selected_column = self._get_selected_column()
        return () if selected_column is None else selected_column.formats

    def _get_column_setting(self, setting: str) -> str:
        """Return the "role", "kind" or "format" of the selected column, or "" if it has none."""
        return getattr(self._get_selected_column(), setting, None) or ""

    def _make_column_setter(self, recipe_method: Callable[..., Recipe]) -> Callable[[str], None]:
        """Return a callback that applies the `Recipe` method `recipe_method` to the selected column."""

        def set_value(value: str) -> None:
            """Update the recipe. An empty `value` restores inference."""
            self._set_recipe(recipe_method(self._get_recipe(), self._table_name, self._column_name, value or None))

        return set_value

    def _select_table(self, name: str) -> None:
        self._table_name = name
        self._column_name = None

    def _toggle_column(self, name: str) -> None:
        """Select or deselect the column `name`. Its table stays selected even if the main table changes."""
        table = self._get_selected_table()
        self._table_name = None if table is None else table.name
        self._column_name = None if name == self._column_name else name
        self._search.value = ""

    def _toggle_value_filter(self, value: str) -> None:
        """Exclude or include the lines that have `value` in the selected column."""
        table_name = self._table_name or ""
        column_name = self._column_name or ""
        excluded_values = set(import_tables.list_excluded_values(self._require_preview(), table_name, column_name))
        for line_filter in self._get_recipe().filters:  # The recipe may be newer than the preview.
            if (line_filter.table, line_filter.column) == (table_name, column_name) and not line_filter.keep:
                excluded_values = set(line_filter.values)
        self._set_recipe(self._get_recipe().with_filter(table_name, column_name, sorted(excluded_values ^ {value})))

    def _remove_filter(self, key: str) -> None:
        """Remove a column's filter. `key` is the table name and the column name, as JSON."""
        table, name = json.loads(key)
        self._set_recipe(self._get_recipe().with_filter(table, name, []))

    def _apply_answer(self, key: str) -> None:
        """Apply an option's recipe. `key` is the question's text and the option's label, as JSON."""
        append_question = self._get_append_question()
        for question in [append_question] if append_question else self._require_preview().questions:
            for option in question.options:
                if [question.text, option.label] == json.loads(key):
                    self._set_recipe(option.recipe)

    def _add_join(self, key: str) -> None:
        """Add the possible join whose string form is `key`."""
        for join in self._require_preview().possible_joins:
            if str(join) == key:
                self._set_recipe(self._get_recipe().with_join(join))

    def _remove_join(self, key: str) -> None:
        """Remove the join whose string form is `key`."""
        for join in self._require_preview().joins:
            if str(join) == key:
                self._set_recipe(self._get_recipe().without_join(join))

    def _append_pending_lines(self, _: str) -> None:
        """Append the pending source's lines to the current cases."""
        pending = self.workspace.pending_import
        if pending is None:
            return
        recipe = self._get_recipe()
        # The rates of an ordinary import convert to its own currency, which need not be that of the open cases.
        has_usable_rates = isinstance(pending, PendingAppend) or self.cases.schema.currency in (None, recipe.currency)
        append_lines(self.panel, pending.source, recipe.currency, dict(recipe.rates) if has_usable_rates else None)
        if self.workspace.pending_import in (None, pending):
            self._cancel_import()
        elif not has_usable_rates:
            self._set_recipe(replace(recipe, rates=()))

    def _import_as_new_dataset(self, _: str) -> None:
        """Preview the source again without the current cases' recipe."""
        self._reset_state()
        self._is_new_dataset = True
