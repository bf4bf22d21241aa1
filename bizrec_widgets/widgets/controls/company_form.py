"""Inputs for an `Engagement`: the client's attribute values and items."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import ipywidgets as widgets
import numpy as np
from markupsafe import Markup
from traitlets import Unicode

from bizrec_widgets._utils import markup
from bizrec_widgets._utils.parsing.text import split_members
from bizrec_widgets.advice.client import (
    create_customer_engagement,
    detach_customer,
    get_client_cells,
    get_query_columns,
)
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.attributes.kind import FormField
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, pluralize, suggest_spelling
from bizrec_widgets.widgets.controls.html import Html, action, case_link
from bizrec_widgets.widgets.controls.layout import Control, escape_label
from bizrec_widgets.widgets.panel import Panel

_MAX_SUGGESTION_COUNT = 3000  # Longer lists slow the browser. Typed text is still matched against all values.
_MAX_DROPDOWN_OPTION_COUNT = 60


class CompanyForm:
    """Inputs for a known customer, each of `columns` and the client's items. Call `draw` from the panel's `draw`."""

    def __init__(
        self,
        panel: Panel,
        columns: Iterable[str],
        get_engagement: Callable[[], Engagement],
        set_engagement: Callable[[Engagement], None],
    ) -> None:
        """Create the inputs. They display `get_engagement()`, and pass each edited copy to `set_engagement`."""
        self._get_engagement = get_engagement
        self._set_engagement = set_engagement
        self._panel = panel
        self._workspace = panel.workspace
        self._cases = cases = panel.workspace.cases
        popular_item_names = cases.item_names[
            np.argsort(-cases.matrix.sum(axis=0), kind="stable")[:_MAX_SUGGESTION_COUNT]
        ]
        customer_field = _create_combobox("Known customer", cases.titles, "or describe a new one")
        item_field = _create_combobox("Add an item", popular_item_names, "that the client has")
        self._item_chips = Html()
        self.widgets: list[widgets.Widget] = [
            panel.input(customer_field, self._get_customer_title, self._select_customer_by_name),
            *(self.create_column_control(column) for column in dict.fromkeys(columns)),
            panel.input(item_field, str, self._add_item),
            self._item_chips,
        ]
        panel.on("reopen", partial(self.set_item_decision, verdict=None))

    def create_column_control(self, column: str, *beside: widgets.Widget) -> Control:
        read = partial(self._get_cell, column)
        return self._panel.input(_create_field(self._cases, column), read, partial(self._set_cell, column), "", *beside)

    def set_item_decision(self, item: str, verdict: bool | None) -> None:
        """Accept `item` (True), reject it (False), or clear the decision (None)."""
        self._set_engagement(self._get_engagement().judging(item, verdict))

    def select_customer(self, case_id: str) -> None:
        """Make the known customer `case_id` the client."""
        self._switch_client(create_customer_engagement(self._cases, case_id))

    def draw(self) -> None:
        """Show the client's items."""
        self._item_chips.value = _render_item_chips(self._cases, self._get_engagement())

    def _switch_client(self, engagement: Engagement) -> None:
        """Display `engagement`, which describes a different client."""
        self._set_engagement(engagement)

    def _get_cell(self, column: str) -> str:
        return get_client_cells(self._cases, self._get_engagement()).get(column, "")

    def _set_cell(self, column: str, text: str) -> None:
        engagement = self._get_engagement()
        company = {**engagement.company, column: self._cases.cell(column, text)}
        self._set_engagement(replace(engagement, company=company))

    def _get_customer_title(self) -> str:
        """Return the title of the known customer, or "" if there is none."""
        customer = self._get_engagement().customer
        return "" if customer is None else self._cases.titles[self._cases.positions([customer])[0]]

    def _select_customer_by_name(self, text: str) -> None:
        """Select the case whose title, id or label is `text`. Empty text deselects the known customer."""
        cases = self._cases
        text = text.strip()
        if not text:
            if self._get_engagement().customer is not None:
                self._switch_client(detach_customer(cases, self._get_engagement()))
            return
        for names in (cases.titles, np.asarray(cases.case_ids), cases.labels):
            matches = [index for index, name in enumerate(names) if name.casefold() == text.casefold()]
            if matches:
                self.select_customer(cases.case_ids[matches[0]])
                return
        raise InputError(f"there is no customer {text!r}. {suggest_spelling(text, cases.titles)}")

    def _add_item(self, text: str) -> None:
        """Add an existing item of the client. An unknown name is kept as typed; the advice suggests the closest
        match.
        """
        text = text.strip()
        if text:
            index = self._cases.find_item(text)
            item = text if index is None else self._cases.item_ids[index]
            self._set_engagement(self._get_engagement().having(item))


def _render_item_chips(cases: CaseBase, engagement: Engagement) -> Markup:
    """Return the client's existing, accepted and rejected items, each as a chip that removes it."""
    parts = []
    if engagement.customer is not None:
        item_count_text = pluralize(len(cases.items_of(engagement.customer)), "item")
        parts.append(markup.render_hint(case_link(cases, engagement.customer), f" has {item_count_text} on record."))
    accepted_items = [item for item in engagement.accepted if item not in engagement.existing]
    groups = [
        ("Already has", engagement.existing, "✓", "bz-chip"),
        ("Agreed", accepted_items, "✓", "bz-chip bz-on"),
        ("Declined", engagement.rejected, "✕", "bz-chip"),
    ]
    for title, items, icon, css_class in groups:
        names = [_get_item_name(cases, item) for item in items]
        chips = [
            action(f"{icon} {name}", "reopen", item, f"Take back {name}", css_class)
            for item, name in zip(items, names, strict=True)
        ]
        if chips:
            parts += [markup.render_hint(title), markup.render_tag("div", *chips)]
    return markup.join_markup(parts)


def _get_item_name(cases: CaseBase, item: str) -> str:
    """Return the name of `item`, or `item` itself if it is unknown."""
    index = cases.find_item(item)
    return item if index is None else cases.item_names[index]


def _create_field(cases: CaseBase, column: str) -> widgets.Widget:
    """Return the input widget for the kind of `column`. Its value is the cell text."""
    label = escape_label(format_column_title(column))
    if column not in get_query_columns(cases):
        form = FormField("text")  # Suggestions here would show a client the names and notes of others.
    else:
        form = cases.get_column_kind(column).build_form_field(cases.cases[column])
    is_short_list = len(form.options) <= _MAX_DROPDOWN_OPTION_COUNT
    if form.control == "menu" or (column == cases.schema.partition and is_short_list):
        return _SingleSelector(label, form.options)
    if form.control == "members":
        return _MultiSelector(label, form.options)
    if form.options:
        return _create_combobox(label, form.options)
    placeholder = {"number": "a number", "date": "2025-12-31"}.get(form.control, "")
    return widgets.Text(description=label, continuous_update=False, placeholder=placeholder)


def _create_combobox(label: str, options: Iterable[str], placeholder: str = "") -> widgets.Combobox:
    """Return a combobox with at most `_MAX_SUGGESTION_COUNT` distinct `options`."""
    distinct_options = list(dict.fromkeys(options))[:_MAX_SUGGESTION_COUNT]
    return widgets.Combobox(
        description=label, options=distinct_options, continuous_update=False, placeholder=placeholder
    )


class _CellSelector(widgets.HBox):
    """A selection widget whose `value` is the cell text. A value that is not among the options is added to them."""

    value = Unicode()

    def __init__(self, selection_widget: widgets.Widget, options: Sequence[str]) -> None:
        super().__init__([selection_widget], _dom_classes=["bz-control"])
        self.description = selection_widget.description
        self._selection_widget = selection_widget
        self._options_by_casefold = {option.casefold(): option for option in options}
        self._is_syncing = False
        self._sync_selection()
        self.observe(self._sync_selection, "value")
        selection_widget.observe(self._on_selection_change, "value")

    def _sync_selection(self, _: object = None) -> None:
        """Select the options in `value`, without treating that as a user's selection."""
        self._is_syncing = True
        try:
            self._set_selection(
                [self._options_by_casefold.setdefault(text.casefold(), text) for text in self._parse_value()]
            )
        finally:
            self._is_syncing = False

    def _on_selection_change(self, _: object) -> None:
        if not self._is_syncing:
            self.value = self._format_selection()

    def _parse_value(self) -> list[str]:
        """Return the options that `value` contains."""
        raise NotImplementedError

    def _set_selection(self, options: list[str]) -> None:
        """Update the widget's option list, and select `options`."""
        raise NotImplementedError

    def _format_selection(self) -> str:
        """Return the selection as cell text."""
        raise NotImplementedError


class _SingleSelector(_CellSelector):
    """A dropdown for one value, or "(any)" for none."""

    def __init__(self, label: str, options: Sequence[str]) -> None:
        super().__init__(widgets.Dropdown(description=label), options)

    def _parse_value(self) -> list[str]:
        return [self.value] if self.value else []

    def _set_selection(self, options: list[str]) -> None:
        self._selection_widget.options = (
            ("(any)", ""),
            *((option, option) for option in self._options_by_casefold.values()),
        )
        self._selection_widget.value = options[0] if options else ""

    def _format_selection(self) -> str:
        return self._selection_widget.value or ""


class _MultiSelector(_CellSelector):
    """A list for several values, which are separated by semicolons in the cell text."""

    def __init__(self, label: str, options: Sequence[str]) -> None:
        super().__init__(widgets.SelectMultiple(description=label, rows=min(len(options), 4)), options)

    def _parse_value(self) -> list[str]:
        return split_members(self.value)

    def _set_selection(self, options: list[str]) -> None:
        self._selection_widget.options = tuple(self._options_by_casefold.values())
        self._selection_widget.value = tuple(options)

    def _format_selection(self) -> str:
        return ";".join(self._selection_widget.value)
