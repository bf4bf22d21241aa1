"""The Items page: browse, view and edit items."""

from functools import partial

import ipywidgets as widgets
import numpy as np
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.cases import editing
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import pluralize
from bizrec_widgets.widgets.controls.html import Html, action, case_link
from bizrec_widgets.widgets.controls.layout import create_column_layout, create_vbox, escape_label, set_widget_visible
from bizrec_widgets.widgets.panels.data.browser import RecordBrowser
from bizrec_widgets.widgets.panels.data.pages.base import CachedSection, Page
from bizrec_widgets.widgets.panels.data.record_view import render_definition_list, render_record_header
from bizrec_widgets.widgets.panels.data.records import build_item_table, count_holders, format_item_column_title

_STANDARD_COLUMNS = ("name", "category", "description")  # Editable even if the item table lacks them.
_MAX_HOLDER_COUNT = 30
_MAX_OPTION_COUNT = 100


class ItemsPage(Page):
    """`open_item` is the id of the item that is shown beside the table, or None."""

    key = "items"
    title = "Items"

    def build(self) -> list[widgets.Widget]:
        """Lay out the table beside the details of the open item."""
        panel = self.panel
        self.open_item: str | None = None
        self.is_editing = False
        new_id = widgets.Text(description="New item", placeholder="its ID or name, then Enter", continuous_update=False)
        self.browser = RecordBrowser(panel, "item", panel.input(new_id, lambda: "", self._add_item))
        self.head = Html()
        self.body = Html()
        self._form = CachedSection()
        self._details_box = create_vbox(self.head, self._form.box, self.body, kind="bz-side bz-reader")
        panel.on("close-item", self._close_item)
        panel.on("edit-item", self._toggle_editing)
        panel.on("delete-item", self._confirm_delete_item)
        return [create_column_layout(create_vbox(self.browser.box), self._details_box)]

    def draw(self) -> None:
        """Show the current page of the table, and the open item in view mode or edit mode."""
        cases = self.cases
        item = self.open_item if self.open_item in cases.item_ids else None
        self.browser.draw(self.panel.memo(build_item_table, cases), item)
        set_widget_visible(self._details_box, item is not None)
        if item is None:
            self._form.update(list)
            return
        self.head.value = render_record_header(
            cases.item_names[cases.item_ids.get_loc(item)], "item", item, self.is_editing
        )
        if self.is_editing:
            self._form.update(self._build_fields, item, tuple(dict.fromkeys([*_STANDARD_COLUMNS, *cases.items])))
        else:
            self._form.update(list)
        self.body.value = self.panel.memo(render_item_body, cases, item, self.is_editing)

    def _build_fields(self, item: str, item_columns: tuple[str, ...]) -> list[widgets.Widget]:
        """Return an input per column of the item. Each entry is one undo step."""
        fields = []
        for name in item_columns:
            if name == "item":
                continue
            values = sorted(set(self.cases.items.get(name, ())) - {""})
            field = widgets.Combobox(
                description=escape_label(format_item_column_title(name)),
                options=values if len(values) <= _MAX_OPTION_COUNT else [],
                continuous_update=False,
            )
            fields.append(
                self.panel.input(field, partial(self._get_cell, item, name), partial(self._set_cell, item, name))
            )
        return fields

    def _get_cell(self, item: str, column_name: str) -> str:
        """Return a cell of `item`, or "" if the item table lacks the column or the item."""
        cases = self.cases
        if item not in cases.item_ids or column_name not in cases.items:
            return ""
        return cases.items[column_name].iloc[cases.item_ids.get_loc(item)]

    def _set_cell(self, item: str, column_name: str, text: str) -> None:
        self.workspace.revise(editing.with_item_changed(self.cases, item, {column_name: text}))

    def _add_item(self, item: str) -> None:
        """Add `item` to the item table, and open it in edit mode."""
        if item.strip():
            self.workspace.revise(editing.with_item(self.cases, item.strip(), {}))
            self.open_item = item.strip()
            self.is_editing = True

    def _close_item(self, _: str) -> None:
        self.open_item = None

    def _toggle_editing(self, _: str) -> None:
        self.is_editing = not self.is_editing

    def _confirm_delete_item(self, item: str) -> None:
        item_index = self.cases.item_ids.get_loc(item)
        holders = pluralize(int(count_holders(self.cases)[item_index]), "case")
        question = f"Delete {self.cases.item_names[item_index]} from the item list and from {holders}?"
        self.panel.confirm(question, "Delete it", partial(self._delete_item, item))

    def _delete_item(self, item: str) -> None:
        self.workspace.revise(editing.without_items(self.cases, [item]))
        self.is_editing = False


def render_item_body(cases: CaseBase, item: str, is_editing: bool) -> Markup:
    """Render an item's cells (unless `is_editing`), and links to the cases that hold it."""
    item_index = cases.item_ids.get_loc(item)
    parts = []
    if not is_editing:
        cells = cases.items.iloc[item_index].drop("name")
        parts.append(render_definition_list({format_item_column_title(name): cell for name, cell in cells.items()}))
    holders = cases.case_ids[np.flatnonzero(cases.matrix[:, [item_index]].toarray())]
    parts.append(markup.render_heading(f"Held by {pluralize(len(holders), 'case')}"))
    parts.append(Markup(", ").join(case_link(cases, case_id) for case_id in holders[:_MAX_HOLDER_COUNT]))
    if len(holders):
        parts.append(markup.render_tag("p", action("List them under Cases", "list-holders", item)))
    return markup.join_markup(parts)
