"""The Cases page: browse, view and edit cases."""

from functools import partial

import ipywidgets as widgets
import numpy as np
import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases import editing
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.revision import require_item_index
from bizrec_widgets.errors import InputError, pluralize
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import create_column_layout, create_vbox, escape_label, set_widget_visible
from bizrec_widgets.widgets.panels.data.browser import RecordBrowser
from bizrec_widgets.widgets.panels.data.pages.base import CachedSection, Page
from bizrec_widgets.widgets.panels.data.record_view import (
    MAX_OPTION_COUNT,
    list_item_options,
    render_definition_list,
    render_record_header,
)
from bizrec_widgets.widgets.panels.data.records import build_case_table

_MAX_LINE_COUNT = 2000


class CasesPage(Page):
    """Shows the workspace's `open_case`, so that a link on any panel can open a case here."""

    key = "cases"
    title = "Cases"

    def build(self) -> list[widgets.Widget]:
        """Lay out the table beside the details of the open case."""
        panel = self.panel
        self.is_editing = False
        new_id = widgets.Text(description="New case", placeholder="its ID, then Enter", continuous_update=False)
        self.browser = RecordBrowser(panel, "case", panel.input(new_id, lambda: "", self._add_case))
        self.head = Html()
        self.body = Html()
        self._form = CachedSection()
        self._details_box = create_vbox(self.head, self._form.box, self.body, kind="bz-side bz-reader")
        panel.on("edit-case", self._toggle_editing)
        panel.on("delete-case", self._confirm_delete_case)
        panel.on("remove-item-from-case", self._remove_item)
        return [create_column_layout(create_vbox(self.browser.box), self._details_box)]

    def draw(self) -> None:
        """Show the current page of the table, and the open case in view mode or edit mode."""
        cases = self.cases
        case_id = self.workspace.open_case
        self.browser.draw(self.panel.memo(build_case_table, cases), case_id)
        set_widget_visible(self._details_box, case_id is not None)
        if case_id is None:
            self._form.update(list)
            return
        case_index = cases.positions([case_id])[0]
        self.head.value = render_record_header(cases.titles[case_index], "case", case_id, self.is_editing)
        if self.is_editing:
            self._form.update(self._build_fields, case_id, tuple(cases.cases.columns))
        else:
            self._form.update(list)
        self.body.value = self.panel.memo(render_case_body, cases, case_id, self.is_editing)

    def _build_fields(self, case_id: str, case_columns: tuple[str, ...]) -> list[widgets.Widget]:
        """Return an input per column of the case, and one that adds an item. Each entry is one undo step."""
        fields = []
        for name in case_columns:
            if name == "case_id":
                continue
            kind = self.cases.get_column_kind(name)
            label = escape_label(kind.title)
            if kind.is_free_text:
                field = widgets.Textarea(description=label, rows=3, continuous_update=False)
            else:
                options = kind.build_form_field(self.cases.cases[name]).options[:MAX_OPTION_COUNT]
                field = widgets.Combobox(description=label, options=options, continuous_update=False)
            fields.append(
                self.panel.input(field, partial(self._get_cell, case_id, name), partial(self._set_cell, case_id, name))
            )
        item = widgets.Combobox(
            description="Add an item", options=list_item_options(self.cases), continuous_update=False
        )
        return [*fields, self.panel.input(item, lambda: "", partial(self._add_item, case_id))]

    def _get_cell(self, case_id: str, column_name: str) -> str:
        """Return a cell of the case, or "" if the case or the column was deleted while this page was hidden."""
        cases = self.cases
        if case_id not in cases.case_ids or column_name not in cases.cases:
            return ""
        return cases.cases[column_name].iloc[cases.case_ids.get_loc(case_id)]

    def _set_cell(self, case_id: str, column_name: str, text: str) -> None:
        self.workspace.revise(editing.with_case_changed(self.cases, case_id, {column_name: text}))

    def _add_item(self, case_id: str, text: str) -> None:
        """Add an existing item to the case. An unknown name is an error, so that a typo cannot create an item."""
        if not text.strip():
            return
        try:
            item = self.cases.item_ids[require_item_index(self.cases, text)]
        except InputError as error:
            raise InputError(f"{error} A new item is added under Items.") from None
        self.workspace.revise(editing.with_case_changed(self.cases, case_id, add=[item]))

    def _remove_item(self, item: str) -> None:
        """Remove `item` from the open case."""
        case_id = self.workspace.open_case
        if case_id is not None:
            self.workspace.revise(editing.with_case_changed(self.cases, case_id, remove=[item]))

    def _add_case(self, case_id: str) -> None:
        """Add an empty case, and open it in edit mode."""
        if case_id.strip():
            self.workspace.revise(editing.with_case(self.cases, case_id.strip(), {}, []))
            self.workspace.read_case(case_id.strip())
            self.is_editing = True

    def _toggle_editing(self, _: str) -> None:
        self.is_editing = not self.is_editing

    def _confirm_delete_case(self, case_id: str) -> None:
        case_index = self.cases.positions([case_id])[0]
        question = (
            f"Delete {self.cases.titles[case_index]}, with its {pluralize(int(self.cases.sizes[case_index]), 'item')}?"
        )
        self.panel.confirm(question, "Delete it", partial(self._delete_case, case_id))

    def _delete_case(self, case_id: str) -> None:
        self.workspace.revise(editing.without_cases(self.cases, [case_id]))
        self.is_editing = False


def render_case_body(cases: CaseBase, case_id: str, is_editing: bool) -> Markup:
    """Render a case's cells (unless `is_editing`), its items by category, and its order lines."""
    case_index = cases.positions([case_id])[0]
    cells = cases.cases.iloc[case_index]
    parts = []
    if not is_editing:
        parts.append(
            render_definition_list(
                {"ID" if name == "case_id" else format_column_title(name): cell for name, cell in cells.items()}
            )
        )
    item_indices = np.sort(cases.matrix[[case_index]].indices)
    parts.append(markup.render_heading(pluralize(len(item_indices), "item")))
    categories = cases.items["category"].to_numpy(object)[item_indices] if "category" in cases.items else ""
    item_table = pd.DataFrame(
        {"id": cases.item_ids[item_indices], "name": cases.item_names[item_indices], "category": categories}
    )
    for category, group in item_table.sort_values("name").groupby("category"):
        chips = [
            _render_item_chip(name, item, is_editing) for name, item in zip(group["name"], group["id"], strict=True)
        ]
        parts.append(
            markup.render_tag("div", markup.render_hint(category) if category else "", *chips, kind="bz-items")
        )
    parts.append(_render_order_lines(cases, case_index))
    return markup.join_markup(parts)


def _render_item_chip(name: str, item: str, is_editing: bool) -> Markup:
    """Render a button that opens `item`, or that removes it from the case if `is_editing`."""
    if is_editing:
        return action(f"{name} ✕", "remove-item-from-case", item, f"Remove {name}", "bz-chip")
    return action(name, "open-item", item, kind="bz-chip")


def _render_order_lines(cases: CaseBase, case_index: int) -> Markup:
    """Render a case's order lines in a collapsed table, newest first, if they have columns besides the item."""
    line_mask = cases.selected[0] == case_index
    lines = cases.selections[line_mask].drop(columns="case_id")
    if lines.empty or len(lines.columns) == 1:
        return Markup()
    lines = lines.assign(item=cases.item_names[cases.selected[1][line_mask]])
    if cases.days is not None:
        lines = lines.iloc[np.argsort(-cases.days[line_mask], kind="stable")]
    table = markup.render_table(lines.rename(columns=format_column_title), max_row_count=_MAX_LINE_COUNT)
    return markup.render_tag("details", markup.render_tag("summary", pluralize(len(lines), "order line")), table)
