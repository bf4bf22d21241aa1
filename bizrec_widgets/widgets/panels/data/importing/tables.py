"""HTML for the import step: the summary, the questions, the tables, the control totals, the joins and the filters."""

import json
from collections.abc import Sequence

from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.registry import KINDS
from bizrec_widgets.cases.orders.currency import format_money
from bizrec_widgets.charts.style import truncate_at_word
from bizrec_widgets.errors import format_quoted_list, pluralize
from bizrec_widgets.io.preview import ColumnPreview, Preview, TablePreview
from bizrec_widgets.io.questions import Question
from bizrec_widgets.io.recipe import ROLES, Filter
from bizrec_widgets.widgets.controls.html import action
from bizrec_widgets.widgets.panels.data.uploads import strip_temp_directory

_MAX_ROW_COUNT = 6
_MAX_CELL_LENGTH = 32
_MAX_VALUE_COUNT = 24
_MAX_SAMPLE_COUNT = 5
_CASE_ROLES = ("customer", "case_id", "label", "partition")
_ITEM_ROLES = ("item", "items", "tick", "name")


def render_summary(preview: Preview) -> Markup:
    """Render the summary of the previewed cases, or the error or questions that block the import."""
    parts = []
    if preview.cases is not None and (totals := preview.control_totals) is not None:
        hint = f" {totals.used_row_count:,} of {pluralize(totals.read_row_count, 'row')} used"
        if totals.total_value is not None:
            hint += f", worth {format_money(totals.total_value, totals.currency)}"
        if totals.warnings:
            hint += f"; {pluralize(len(totals.warnings), 'point')} to check below"
        parts.append(
            markup.render_tag(
                "div", preview.summary, markup.render_tag("span", hint, kind="bz-hint"), kind="bz-outcome"
            )
        )
        if preview.cases.selections.empty:
            parts.append(
                markup.render_notes(
                    ["No items were found, so nothing can be recommended. If a column holds them, say so below."]
                )
            )
    elif preview.error is not None and not preview.questions:
        parts.append(markup.render_tag("div", strip_temp_directory(preview.error.sentence), kind="bz-error"))
    questions = [render_question(question, _list_sample_values(preview, question)) for question in preview.questions]
    return markup.join_markup([*parts, *questions])


def _list_sample_values(preview: Preview, question: Question) -> list[str]:
    """Return the most frequent values of the column that `question` names, or [] if it names none."""
    tables = [table for table in preview.tables if any(column.name == question.column for column in table.columns)]
    if question.column is None or not tables:
        return []
    table = max(tables, key=lambda table: (table.name in (question.file or ""), table.is_main, table.is_used))
    values = preview.values(table.name, question.column).index[:_MAX_SAMPLE_COUNT]
    return [truncate_at_word(value, _MAX_CELL_LENGTH) or "blank" for value in values]


def render_question(question: Question, sample_values: Sequence[str] = ()) -> Markup:
    """Render `question` with `sample_values` and a button for each option. Without options, its remedy is shown."""
    answers = [
        action(option.label, "answer", json.dumps([question.text, option.label]), kind="bz-chip")
        for option in question.options
    ]
    text = strip_temp_directory(question.text if answers else question.sentence)
    is_new = any(value not in text for value in sample_values)
    samples = markup.render_hint(f"Values of {question.column}: {' · '.join(sample_values)}") if is_new else ""
    return markup.render_tag("div", markup.render_tag("div", text), samples, *answers, kind="bz-note")


def render_control_totals(preview: Preview) -> Markup:
    """Render the control totals, or nothing if there is no result."""
    if preview.control_totals is None:
        return Markup()
    entries = [(label, strip_temp_directory(text)) for label, text in preview.control_totals.entries]
    return markup.render_heading("Totals to check against the source system") + markup.render_entries(entries)


def render_notes(preview: Preview) -> Markup:
    """Render the excluded rows and the import notes. They are shown last, because their height varies."""
    parts = []
    for title, sentences in (("Left out", preview.left_out), ("Notes", preview.notes)):
        if sentences:
            parts.append(markup.render_heading(title))
            parts += [markup.render_hint(strip_temp_directory(str(sentence))) for sentence in sentences]
    return markup.join_markup(parts)


def render_table_chips(preview: Preview, selected_table: TablePreview) -> Markup:
    """Render a button per table with its row count, and highlight `selected_table`."""
    chips = []
    for table in preview.tables:
        text = f"{table.name} · {pluralize(table.row_count, 'row')}"
        if not table.is_used:
            text += " · not used"
        chips.append(
            action(text, "show-table", table.name, kind="bz-chip bz-on" if table is selected_table else "bz-chip")
        )
    if len(preview.tables) > 1 and not selected_table.is_main:
        chips.append(action("Take the lines or cases from this one", "main-table", selected_table.name))
    return markup.render_tag("div", *chips)


def render_table_head(preview: Preview, table: TablePreview, selected_column_name: str | None) -> Markup:
    """Render the first rows of `table`, with a role button above each column header."""
    usage_labels = {
        line_filter.column: "Filters the lines"
        for line_filter in preview.filters
        if line_filter.table == table.name and line_filter.values
    }
    usage_labels |= {join.column: f"Link to {join.target}" for join in preview.joins if join.table == table.name}
    usage_labels |= {join.key: f"Link to {join.table}" for join in preview.joins if join.target == table.name}
    roles = [
        markup.render_tag("th", _render_role_button(column, usage_labels.get(column.name), selected_column_name))
        for column in table.columns
    ]
    header_cells = [markup.render_tag("th", column.name) for column in table.columns]
    css_classes = ["bz-unused" if column.role == "unused" else None for column in table.columns]
    body = []
    for cells in table.head[[column.name for column in table.columns]].to_numpy(object)[:_MAX_ROW_COUNT]:
        texts = [truncate_at_word(cell, _MAX_CELL_LENGTH) for cell in cells]
        body.append(
            markup.render_tag(
                "tr",
                *(
                    markup.render_tag("td", text, kind=css_class)
                    for text, css_class in zip(texts, css_classes, strict=True)
                ),
            )
        )
    head = markup.render_tag("thead", markup.render_tag("tr", *roles), markup.render_tag("tr", *header_cells))
    return markup.render_tag(
        "div",
        markup.render_tag("table", head, markup.render_tag("tbody", *body), kind="bz-table bz-preview"),
        kind="bz-scroll",
    )


def _render_role_button(column: ColumnPreview, usage_label: str | None, selected_column_name: str | None) -> Markup:
    """Render the button that selects `column`. It shows the role, or `usage_label` for a join or filter column."""
    text = ROLES[column.role]
    if usage_label and column.role == "unused":
        text = usage_label
    elif column.kind in KINDS and column.role == "attribute":
        text = f"Compared: {KINDS[column.kind].label.lower()}"
    css_classes = ["bz-chip", "bz-role"]
    if column.role in _CASE_ROLES:
        css_classes.append("bz-who")
    elif column.role in _ITEM_ROLES:
        css_classes.append("bz-what")
    elif column.role == "unused":
        css_classes.append("bz-unused")
    if column.name == selected_column_name:
        css_classes.append("bz-on")
    return action(f"{text} ▾", "choose-column", column.name, f"{column.name}: {text}", " ".join(css_classes))


def render_joins_and_filters(preview: Preview) -> Markup:
    """Render the active joins and filters with buttons that remove them, and the other possible joins."""
    parts = []
    unused_joins = [join for join in preview.possible_joins if join not in preview.joins]
    if preview.joins or unused_joins:
        parts.append(markup.render_heading("How the tables are joined"))
    for join in preview.joins:
        parts.append(markup.render_tag("div", str(join), " ", action("Do not join", "unjoin", str(join))))
    if unused_joins:
        join_rows = [
            markup.render_tag("div", str(join), " ", action("Join", "join", str(join))) for join in unused_joins
        ]
        parts.append(markup.render_tag("details", markup.render_tag("summary", "Other possible joins"), *join_rows))
    filters = [line_filter for line_filter in preview.filters if line_filter.values]
    if filters:
        parts.append(markup.render_heading("Filters on the lines"))
    for line_filter in filters:
        key = json.dumps([line_filter.table, line_filter.column])
        parts.append(
            markup.render_tag("div", _describe_filter(line_filter), " ", action("Keep every line", "unfilter", key))
        )
    return markup.join_markup(parts)


def _describe_filter(line_filter: Filter) -> str:
    verb = "Only" if line_filter.keep else "Left out:"
    return f"{verb} lines whose {line_filter.column} is {format_quoted_list(line_filter.values, 5)}."


def list_excluded_values(preview: Preview, table: str, column: str) -> list[str]:
    """Return the values of `column` in `table` whose lines a filter excludes."""
    for line_filter in preview.filters:
        if (line_filter.table, line_filter.column) == (table, column) and line_filter.values:
            filter_values = {value.casefold() for value in line_filter.values}
            values = preview.values(table, column).index
            return [value for value in values if (value.casefold() in filter_values) != line_filter.keep]
    return []


def render_value_chips(preview: Preview, table: str, column: str, search_text: str) -> Markup:
    """Render a filter toggle for each of the column's most frequent values that contain `search_text`."""
    counts = preview.values(table, column)
    matching = counts[[search_text.casefold() in value.casefold() for value in counts.index]]
    excluded_values = set(list_excluded_values(preview, table, column))
    chips = []
    for value, count in matching.iloc[:_MAX_VALUE_COUNT].items():
        is_included = value not in excluded_values
        text = f"{'✓' if is_included else '✕'} {truncate_at_word(value, _MAX_CELL_LENGTH) or 'blank'} ({count:,})"
        title = f"Leave out {value}" if is_included else f"Keep {value}"
        chips.append(
            action(text, "toggle-value", value, title, "bz-chip bz-on" if is_included else "bz-chip bz-unused")
        )
    if len(matching) > _MAX_VALUE_COUNT:
        chips.append(
            markup.render_hint(f"{len(matching) - _MAX_VALUE_COUNT:,} rarer values are not shown. Search for them.")
        )
    return markup.join_markup(chips)
