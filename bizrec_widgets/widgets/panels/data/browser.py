"""A table of cases or items that can be searched, filtered, sorted and paged."""

from collections.abc import Sequence
from dataclasses import replace

import ipywidgets as widgets
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.charts.style import truncate_at_word
from bizrec_widgets.errors import InputError, pluralize
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import create_hbox, create_vbox, set_options, set_widget_visible
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.data.records import (
    COUNT_COLUMN,
    HAS_ITEM_COLUMN,
    NAME_COLUMN,
    PAGE_SIZE,
    Condition,
    RecordQuery,
    RecordTable,
)

_MAX_COLUMN_COUNT = 40
_MAX_CELL_LENGTH = 60
_HAS_ITEM_TITLE = "Has the item"


class RecordBrowser:
    """Renders one page of rows as escaped HTML. Clicking a name sends the action `open-{record_type}`."""

    def __init__(self, panel: Panel, record_type: str, *tools: widgets.Widget) -> None:
        """`record_type` is "case" or "item". `tools` are shown beside the search field."""
        self._panel = panel
        self._record_type = record_type
        self._records: RecordTable | None = None
        self._page_index = 0
        self.query = RecordQuery()
        self.table = Html()
        self._conditions_html = Html()
        self._filter_column = widgets.Dropdown(description="Filter by")
        search_field = widgets.Text(description="Search", placeholder="words in any column")
        condition_field = widgets.Text(description="is", placeholder="North, not North, < 900", continuous_update=False)
        self._condition_control = panel.input(condition_field, lambda: "", self._add_condition)
        self._filter_row = create_hbox(self._filter_column, self._condition_control)
        toolbar = create_hbox(
            panel.input(search_field, lambda: self.query.search, self.set_search_text), self._filter_row, *tools
        )
        self.box = create_vbox(toolbar, self._conditions_html, self.table, kind="")
        panel.on(f"sort-{record_type}s", self.sort_by)
        panel.on(f"page-{record_type}s", self.navigate_to_page)
        panel.on(f"unfilter-{record_type}s", self._remove_condition)

    def set_search_text(self, text: str) -> None:
        """List only the records that contain every word of `text`."""
        self.set_query(replace(self.query, search=text))

    def sort_by(self, column: str) -> None:
        """Sort by `column`, or reverse the order if the table is already sorted by it."""
        descending = not self.query.descending if column == self.query.sort_by else column == COUNT_COLUMN
        self.set_query(replace(self.query, sort_by=column, descending=descending))

    def navigate_to_page(self, target: str) -> None:
        """Go to the "first", "previous", "next" or "last" page. `draw` clamps the page index."""
        record_count = len(self._records.ids) if self._records else 0
        self._page_index = {
            "first": 0,
            "previous": self._page_index - 1,
            "next": self._page_index + 1,
            "last": record_count,
        }[target]

    def set_query(self, query: RecordQuery) -> None:
        """Apply `query`, and go to the first page."""
        self.query = query
        self._page_index = 0

    def draw(self, records: RecordTable, open_record_id: str | None) -> None:
        """Show the current page, with the row of `open_record_id` highlighted."""
        self._records = records
        set_options(self._filter_column, self._list_filter_options(records))
        set_widget_visible(self._filter_row, bool(self._filter_column.options))
        row_indices, errors = self._panel.memo(_run_query, records, self.query, name=self._record_type)
        self._page_index = max(0, min(self._page_index, (len(row_indices) - 1) // PAGE_SIZE))
        self._conditions_html.value = self._render_condition_chips(records) + markup.render_notes(errors)
        start_index = self._page_index * PAGE_SIZE
        rows = self._render_table(records, row_indices[start_index : start_index + PAGE_SIZE], open_record_id)
        self.table.value = self._render_pager(start_index, len(row_indices), len(records.ids)) + rows

    def _list_filter_options(self, records: RecordTable) -> list[tuple[str, str]]:
        """Return a (title, column) pair for each column that a condition can test."""
        options = [
            (title, column) for column, title in records.titles.items() if column not in (NAME_COLUMN, COUNT_COLUMN)
        ]
        if self._record_type == "case":
            options.append((_HAS_ITEM_TITLE, HAS_ITEM_COLUMN))
        return options

    def _add_condition(self, text: str) -> None:
        """Add a condition on the selected column. Raise `InputError` if `text` cannot be parsed."""
        if not text.strip() or self._records is None:
            return
        condition = (self._filter_column.value, text.strip())
        self._records.compute_mask(condition)
        conditions = tuple(dict.fromkeys([*self.query.conditions, condition]))
        self.set_query(replace(self.query, conditions=conditions))

    def _remove_condition(self, key: str) -> None:
        remaining = tuple(condition for condition in self.query.conditions if _encode_condition_key(condition) != key)
        self.set_query(replace(self.query, conditions=remaining))

    def _render_condition_chips(self, records: RecordTable) -> Markup:
        """Render each condition as a button that removes it."""
        titles = records.titles | {HAS_ITEM_COLUMN: _HAS_ITEM_TITLE}
        return markup.join_markup(
            action(
                f"{titles.get(column, column)}: {text} ✕",
                f"unfilter-{self._record_type}s",
                _encode_condition_key((column, text)),
                "Remove this filter",
                "bz-chip bz-on",
            )
            for column, text in self.query.conditions
        )

    def _render_pager(self, start_index: int, match_count: int, total_count: int) -> Markup:
        """Render the paging buttons and the range of displayed rows."""
        if not match_count:
            return markup.render_hint(
                f"No {self._record_type} matches." if total_count else f"There is no {self._record_type} yet."
            )
        text = (
            f"{start_index + 1:,}–{min(start_index + PAGE_SIZE, match_count):,} of "
            f"{pluralize(match_count, self._record_type)}"
        )
        if match_count < total_count:
            text += f" that match, among {total_count:,}"
        symbols = {"first": "«", "previous": "‹", "next": "›", "last": "»"} if match_count > PAGE_SIZE else {}
        buttons = [
            action(symbol, f"page-{self._record_type}s", target, f"{target.capitalize()} page", "bz-chip", repeats=True)
            for target, symbol in symbols.items()
        ]
        return markup.render_tag("div", *buttons, markup.render_hint(text), kind="bz-pager")

    def _render_table(self, records: RecordTable, row_indices: Array, open_record_id: str | None) -> Markup:
        if not len(row_indices):
            return Markup()
        columns = list(records.titles)[:_MAX_COLUMN_COUNT]
        css_classes = ["bz-number" if column in records.numbers else None for column in columns]
        head = markup.render_tag(
            "tr",
            *(
                self._render_header_cell(records, name, css_class)
                for name, css_class in zip(columns, css_classes, strict=True)
            ),
        )
        body = []
        page = records.cells.iloc[row_indices][columns].to_numpy(object)
        for record_id, (name, *cells) in zip(records.ids[row_indices], page, strict=True):
            link = markup.render_tag("td", action(name, f"open-{self._record_type}", record_id))
            css_class = "bz-open" if record_id == open_record_id else None
            body.append(
                markup.render_tag("tr", link, *map(_render_cell, cells, css_classes[1:], strict=True), kind=css_class)
            )
        table = markup.render_tag(
            "table", markup.render_tag("thead", head), markup.render_tag("tbody", *body), kind="bz-table bz-records"
        )
        return markup.render_tag("div", table, kind="bz-scroll")

    def _render_header_cell(self, records: RecordTable, column: str, css_class: str | None) -> Markup:
        """Render the header of `column` as a button that sorts by it."""
        title = records.titles[column]
        order = None
        if column == self.query.sort_by:
            order = "descending" if self.query.descending else "ascending"
            title += " ▾" if self.query.descending else " ▴"
        button = action(title, f"sort-{self._record_type}s", column, repeats=True)
        return markup.render_tag("th", button, kind=css_class, aria_sort=order)


def _run_query(records: RecordTable, query: RecordQuery) -> tuple[Array, Sequence[str]]:
    """Return the matching row indices and any errors. A condition that an edit made invalid matches no rows."""
    try:
        return records.find_indices(query), ()
    except InputError as error:
        return records.find_indices(RecordQuery())[:0], [error.sentence]


def _render_cell(text: str, css_class: str | None) -> Markup:
    """Render a cell. A long `text` is truncated, and its tooltip has the full text."""
    return markup.render_tag(
        "td",
        truncate_at_word(text, _MAX_CELL_LENGTH),
        kind=css_class,
        title=text if len(text) > _MAX_CELL_LENGTH else None,
    )


def _encode_condition_key(condition: Condition) -> str:
    """Return the action key that identifies `condition`."""
    return repr(condition)
