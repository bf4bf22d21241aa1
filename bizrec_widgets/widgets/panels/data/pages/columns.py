"""The Columns page: set each column's role and attribute kind."""

from dataclasses import replace
from functools import partial
from typing import Any

import ipywidgets as widgets
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets._utils.parsing.text import split_members
from bizrec_widgets.attributes.registry import KINDS
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases import editing
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.charts.style import truncate_at_word
from bizrec_widgets.embeddings import sentence_model
from bizrec_widgets.widgets.controls.html import Html
from bizrec_widgets.widgets.controls.layout import (
    Control,
    create_column_layout,
    create_hbox,
    create_heading,
    create_vbox,
    escape_label,
    set_widget_visible,
)
from bizrec_widgets.widgets.panels.data.pages.base import CachedSection, Page
from bizrec_widgets.widgets.panels.data.tree_editor import TaxonomyEditor

_ROLE_LABELS_AND_HELP = {
    "label": ("Name", "The column that names a case on screen."),
    "partition": (
        "Filter by",
        "Advice draws only on the cases with the same value here, such as the business process.",
    ),
    "group": ("Customer", "Cases with the same value here are hidden together, so that none gives another away."),
}
_CUSTOM_MEASURE_KEY = "own measure"
_MAX_COLUMN_COUNT = 60
_EXAMPLE_COUNT = 3


class ColumnsPage(Page):
    """Each change creates a new case base as one undo step."""

    key = "columns"
    title = "Columns"

    def build(self) -> list[widgets.Widget]:
        """Lay out the dropdowns, the taxonomy editor and the sentence model's status."""
        self._roles_section = CachedSection()
        self._kinds_section = CachedSection()
        self._examples: dict[str, Html] = {}
        self._level_controls: dict[str, Control] = {}
        self._requested_model: str | None = None
        self._request_count = 0
        self.tree = TaxonomyEditor(self.panel)
        self.model_status = Html()
        self._download_button = self.panel.button(
            "Download the sentence model", "Fetch it now. No text of yours is sent.", self._request_model
        )
        model_widgets = [
            create_heading("Comparing texts by meaning"),
            self.model_status,
            create_hbox(self._download_button),
        ]
        main = create_vbox(create_heading("How cases are compared"), self._kinds_section.box, *model_widgets)
        side = create_vbox(create_heading("Special columns"), self._roles_section.box, self.tree.box, kind="bz-side")
        return [create_column_layout(main, side)]

    def draw(self) -> None:
        """Show a dropdown and example values for each column."""
        cases = self.cases
        column_names = tuple(cases.cases.columns[1:])
        visible_columns = tuple(
            name for index, name in enumerate(column_names) if index < _MAX_COLUMN_COUNT or name in cases.kinds
        )
        custom_measure_columns = tuple(
            attribute.name for attribute in cases.schema.attributes if attribute.measure or attribute.lost_measure
        )
        self._roles_section.update(self._build_role_dropdowns, column_names)
        self._kinds_section.update(self._build_kind_rows, visible_columns, custom_measure_columns)
        for name, examples in self.panel.memo(render_column_examples, cases, visible_columns).items():
            self._examples[name].value = examples
            set_widget_visible(
                self._level_controls[name], bool(self._format_levels(name)) and name not in custom_measure_columns
            )
        self.tree.draw()
        self._draw_model_status()

    def request_hidden_jobs(self) -> None:
        """Keep a requested download running."""
        if self._requested_model is not None:
            self._draw_model_status()

    def _build_role_dropdowns(self, column_names: tuple[str, ...]) -> list[widgets.Widget]:
        """Return a dropdown of `column_names` for each role."""
        options = [("(none)", ""), *((format_column_title(name), name) for name in column_names)]
        return [
            self.panel.input(
                widgets.Dropdown(description=label, options=options),
                partial(self._get_role_column, role, column_names),
                partial(self._set_role_column, role),
                help_text,
            )
            for role, (label, help_text) in _ROLE_LABELS_AND_HELP.items()
        ]

    def _get_role_column(self, role: str, options: tuple[str, ...]) -> str:
        """Return the column that has `role`, or "" if it is not in `options`, which may be stale on a hidden page."""
        name = getattr(self.cases.schema, role)
        return name if name in options else ""

    def _set_role_column(self, role: str, name: str) -> None:
        """Assign `role` to the column `name`, or to no column if `name` is ""."""
        changes: dict[str, Any] = {role: name or None}
        self.workspace.revise(editing.with_schema(self.cases, replace(self.cases.schema, **changes)))

    def _build_kind_rows(
        self, column_names: tuple[str, ...], custom_measure_columns: tuple[str, ...]
    ) -> list[widgets.Widget]:
        """Return, for each column, a kind dropdown with example values, and an input for its ordinal levels."""
        options = [("Not compared", ""), *((kind.label, name) for name, kind in KINDS.items())]
        help_text = " ".join(f"{kind.label}: {kind.description}" for kind in KINDS.values())
        self._examples = {name: Html() for name in column_names}
        self._level_controls = {}
        rows = []
        for name in column_names:
            has_custom_measure = name in custom_measure_columns
            dropdown = widgets.Dropdown(
                description=escape_label(format_column_title(name)),
                options=[*options, ("Your own measure", _CUSTOM_MEASURE_KEY)] if has_custom_measure else options,
            )
            read = partial(self._get_kind_option, name, has_custom_measure)
            kind = self.panel.input(dropdown, read, partial(self._set_kind, name), help_text)
            levels_field = widgets.Text(description="from low to high", continuous_update=False)
            self._level_controls[name] = self.panel.input(
                levels_field, partial(self._format_levels, name), partial(self._set_levels, name)
            )
            rows += [
                widgets.HBox([kind, self._examples[name]], _dom_classes=["bz-column-line"]),
                self._level_controls[name],
            ]
        return rows or [Html(markup.render_hint("The cases have no columns besides their IDs."))]

    def _get_kind_option(self, name: str, has_custom_measure: bool) -> str:
        """Return the kind dropdown's value for the column `name`."""
        if has_custom_measure:
            return _CUSTOM_MEASURE_KEY
        return self.cases.schema.attribute(name).kind if name in self.cases.kinds else ""

    def _set_kind(self, name: str, kind: str) -> None:
        """Set the attribute kind of the column `name`. "" excludes it from the comparison."""
        self.workspace.revise(editing.with_kind(self.cases, name, kind or None))

    def _format_levels(self, name: str) -> str:
        """Return the ordinal levels of the column `name` joined by "; ", or "" if it has none."""
        return "; ".join(self.cases.schema.attribute(name).levels) if name in self.cases.kinds else ""

    def _set_levels(self, name: str, text: str) -> None:
        """Set the ordinal levels of the column `name` to those in `text`, from low to high."""
        kind = self.cases.schema.attribute(name).kind
        self.workspace.revise(editing.with_kind(self.cases, name, kind, split_members(text)))

    def _get_model_name(self) -> str:
        """Return the cases' sentence model, or the default model if they name none."""
        return self.cases.sentence_model or sentence_model.DEFAULT_MODEL

    def _request_model(self) -> None:
        """Record the user's download request. `_draw_model_status` never downloads without one."""
        self._requested_model = self._get_model_name()
        self._request_count += 1

    def _draw_model_status(self) -> None:
        """Show the sentence model's availability, and run a requested download."""
        name = self._get_model_name()
        is_downloading = False
        if self._requested_model == name:
            is_downloading = self.panel.job(download_model, name, self._request_count, worker="learn").running
        is_available = sentence_model.is_available(name)
        can_download = False
        if is_available:
            status = f"The sentence model {name} is on this computer. A text column can be compared by meaning."
        elif is_downloading:
            status = f"Downloading {name}…"
        else:
            try:
                sentence_model.check_downloadable(name)
                status, can_download = sentence_model.describe_download(name), True
            except sentence_model.MissingModelError as error:
                status = error.sentence
        set_widget_visible(self._download_button, can_download)
        self.model_status.value = markup.render_hint(status)


def download_model(name: str, _request_number: int) -> None:
    """Download the sentence model `name`. `_request_number` only changes the job's inputs, which allows a retry."""
    sentence_model.download(name)


def render_column_examples(cases: CaseBase, column_names: tuple[str, ...]) -> dict[str, Markup]:
    """Map each column name to HTML with its most frequent values and its share of blank cells."""
    examples = {}
    for name in column_names:
        counts = cases.cases[name].value_counts()
        text = " · ".join(
            truncate_at_word(value, 30) for value in counts.drop("", errors="ignore").index[:_EXAMPLE_COUNT]
        )
        if "" in counts:
            text += f" · {counts[''] / len(cases):.0%} blank"
        examples[name] = markup.render_hint(text)
    return examples
