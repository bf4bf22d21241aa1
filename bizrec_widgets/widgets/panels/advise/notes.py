"""The consultant's notes: a free text whose mentions can fill the client form, and the note columns."""

from dataclasses import replace
from functools import partial

import ipywidgets as widgets
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.advice.client import get_client_cells, get_note_columns
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.advice.mentions.extraction import Mention, add_company_value, find_mentions
from bizrec_widgets.advice.mentions.lexicon import Lexicon
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.model.model import Model
from bizrec_widgets.widgets.controls.company_form import CompanyForm
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import create_hbox, create_heading
from bizrec_widgets.widgets.panel import Panel


class NotesForm:
    """A mention in the text changes the engagement only after the user confirms it."""

    def __init__(self, panel: Panel) -> None:
        """Register the actions that confirm a mention. `build` creates the widgets."""
        self._panel = panel
        self._workspace = panel.workspace
        panel.on("has", self._add_existing_item)
        panel.on("use", self._apply_mentioned_value)

    def build(self, form: CompanyForm) -> list[widgets.Widget]:
        """Return the widgets for the current case base."""
        panel = self._panel
        text_area = widgets.Textarea(placeholder="Paste a paragraph about the client", rows=3, continuous_update=False)
        self._mentions_html = Html()
        parts = [
            create_heading("From your notes"),
            panel.input(text_area, self._get_text, self._set_text),
            # The text area submits its value on blur, so the button needs no handler.
            create_hbox(panel.button("Read the notes", "Offer the values and items that they mention.", _skip_action)),
            self._mentions_html,
        ]
        columns = get_note_columns(self._workspace.cases)
        if columns:
            parts.append(
                create_heading("Other columns", "They do not change the advice, and are printed only if ticked.")
            )
        for column in columns:
            checkbox = widgets.Checkbox(
                description="print", indent=False, tooltip=f"Print “{format_column_title(column)}”"
            )
            print_control = panel.input(checkbox, partial(self._is_printed, column), partial(self._set_printed, column))
            print_control.add_class("bz-print")
            parts.append(form.create_column_control(column, print_control))
        return parts

    def draw(self) -> None:
        """Show the mentions that are not yet in the engagement."""
        workspace = self._workspace
        self._mentions_html.value = ""
        if self._get_text().strip():
            job = self._panel.job(_extract_mentions, workspace.model(workspace.hybrid), self._get_text(), worker="slow")
            if job.current and job.value is not None:
                self._mentions_html.value = _render_mentions(workspace.cases, workspace.engagement, job.value)
            elif job.running:
                self._mentions_html.value = markup.render_hint("Reading the notes…")

    def _get_text(self) -> str:
        return self._workspace.engagement.notes

    def _set_text(self, text: str) -> None:
        self._workspace.engagement = replace(self._workspace.engagement, notes=text)

    def _add_existing_item(self, item: str) -> None:
        """Record that the client already has `item`."""
        self._workspace.engagement = self._workspace.engagement.having(item)

    def _apply_mentioned_value(self, key: str) -> None:
        """Set a value in the client's profile. `key` is the column name and the value, separated by a newline."""
        column, _, value = key.partition("\n")
        self._workspace.engagement = add_company_value(self._workspace.cases, self._workspace.engagement, column, value)

    def _is_printed(self, column: str) -> bool:
        """Return whether the report prints the note column `column`."""
        return column in self._workspace.engagement.printed_notes

    def _set_printed(self, column: str, is_printed: bool) -> None:
        """Include or exclude the note column `column` in the report."""
        engagement = self._workspace.engagement
        others = tuple(other for other in engagement.printed_notes if other != column)
        self._workspace.engagement = replace(engagement, printed_notes=(*others, column) if is_printed else others)


def _skip_action() -> None:
    """Do nothing. The panel redraws after every event."""


def _extract_mentions(model: Model, text: str) -> list[Mention]:
    """Return the mentions in `text`. The lexicon is cached in `model.cache`."""
    return find_mentions(model.cache.fit_case_base(Lexicon, model.cases), text)


def _render_mentions(cases: CaseBase, engagement: Engagement, mentions: list[Mention]) -> Markup:
    """Render each mention that is not yet in `engagement`, with buttons that confirm it."""
    if not mentions:
        return markup.render_hint("The notes mention no value or item that the cases know.")
    cells = get_client_cells(cases, engagement)
    decided_items = {cases.find_item(item) for item in (*engagement.accepted, *engagement.rejected)}
    rows = []
    for mention in mentions:
        if mention.column == ITEMS:
            is_pending = cases.find_item(mention.value) not in decided_items
            title = markup.render_tag("b", mention.name)
            buttons = [
                action("has it", "has", mention.value, f"The client has {mention.name}", "bz-chip"),
                action("wants it", "accept", mention.value, f"The client wants {mention.name}", "bz-chip"),
            ]
        else:
            entered_values = cases.get_column_kind(mention.column).split_cell(cells.get(mention.column, "").casefold())
            is_pending = mention.value.casefold() not in entered_values
            title = markup.join_markup(
                [f"{format_column_title(mention.column)}: ", markup.render_tag("b", mention.name)]
            )
            buttons = [action("use it", "use", f"{mention.column}\n{mention.value}", f"Use {mention.name}", "bz-chip")]
        if is_pending:
            is_quoted = mention.passage.casefold() != mention.name.casefold()
            source = markup.render_hint(f"from “{mention.passage}”") if is_quoted else ""
            texts = markup.render_tag("div", title, source)
            rows.append(markup.render_tag("div", texts, markup.render_tag("span", *buttons), kind="bz-offer"))
    return markup.join_markup(rows) or markup.render_hint("All that the notes mention is in the form.")
