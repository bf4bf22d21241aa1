"""Render a report as an Excel workbook. Rows include item ids for further processing."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bizrec_widgets._utils.serialization import sanitize_xml_text
from bizrec_widgets.advice.report.content import ReportContent, Section

if TYPE_CHECKING:
    from xlsxwriter import Workbook

type Cell = str | float | None
_COLUMN_WIDTHS = {"Rank": 7, "Item": 42, "Item id": 24, "Reason": 64, "Definition": 64, "Chance": 10, "Score": 10}
_DEFAULT_COLUMN_WIDTH = 22
_NUMBER_FORMATS = {"Chance": "0%", "Score": "0.000"}
_TEXT_FORMAT = {"text_wrap": True, "valign": "top"}


def render_workbook(content: ReportContent) -> bytes:
    """Return the report as an .xlsx file, with sheets for the summary, each section and the appendix."""
    import xlsxwriter  # Slow to import, and seldom needed.

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        summary_paragraphs = [
            ("Date", [content.subtitle]),
            ("Summary", content.summary),
            ("Our comment", content.comment),
        ]
        summary_paragraphs += [(title, [value]) for title, value in content.client.items()]
        _write_text_sheet(book, "Summary", content.title, summary_paragraphs)
        if content.agreed.entries:
            _write_table_sheet(book, content.agreed.title, _build_section_columns(content.agreed, None))
        for section in content.recommended:
            _write_table_sheet(
                book,
                section.title,
                _build_section_columns(section, "Chance" if content.has_probability_scores else "Score"),
            )
        for section in (content.existing, content.declined):
            if section.entries:
                _write_table_sheet(book, section.title, _build_section_columns(section, None))
        appendix_paragraphs = list(content.appendix.paragraphs_by_heading.items())
        _write_text_sheet(book, "Appendix", "Appendix", appendix_paragraphs)
    return file.getvalue()


def _build_section_columns(section: Section, score_header: str | None) -> dict[str, Sequence[Cell]]:
    """Return the cells of `section` by header, in rank order. `score_header` is None for an unranked section."""
    entries = section.entries
    columns: dict[str, Sequence[Cell]] = {"Rank": [entry.rank for entry in entries]} if score_header else {}
    columns["Item"] = [entry.item.name for entry in entries]
    columns["Item id"] = [entry.item.id for entry in entries]
    if score_header:
        columns[score_header] = [entry.score for entry in entries]
        columns["Reason"] = [entry.reason for entry in entries]
    optional = {
        "Category": [entry.item.category for entry in entries],
        "Subcategory": [entry.item.subcategory for entry in entries],
        "Definition": [entry.item.definition for entry in entries],
        "For example": [entry.clients for entry in entries],
    }
    return columns | {header: texts for header, texts in optional.items() if any(texts)}


def _write_table_sheet(book: "Workbook", title: str, columns: dict[str, Sequence[Cell]]) -> None:
    """Add a sheet with a frozen header row. Strings are never written as formulas or links."""
    sheet = book.add_worksheet(title)
    header_format = book.add_format({"bold": True, "font_color": "white", "bg_color": "#14304D"})
    for column, (header, cells) in enumerate(columns.items()):
        cell_format = book.add_format(
            _TEXT_FORMAT | {"align": "left", "num_format": _NUMBER_FORMATS.get(header, "General")}
        )
        sheet.set_column(column, column, _COLUMN_WIDTHS.get(header, _DEFAULT_COLUMN_WIDTH))
        sheet.write_string(0, column, header, header_format)
        for row, cell in enumerate(cells, start=1):
            if isinstance(cell, str):
                sheet.write_string(row, column, sanitize_xml_text(cell), cell_format)
            elif cell is not None:
                sheet.write_number(row, column, cell, cell_format)
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)


def _write_text_sheet(book: "Workbook", name: str, title: str, paragraphs: list[tuple[str, list[str]]]) -> None:
    """Add a sheet of paragraphs, each group beside its label."""
    sheet = book.add_worksheet(name)
    sheet.hide_gridlines(2)
    sheet.set_column(0, 0, 26, book.add_format(_TEXT_FORMAT | {"bold": True}))
    sheet.set_column(1, 1, 100, book.add_format(_TEXT_FORMAT))
    sheet.write_string(
        0, 0, sanitize_xml_text(title), book.add_format({"bold": True, "font_size": 16, "font_color": "#14304D"})
    )
    row = 2
    for label, texts in paragraphs:
        if texts:
            sheet.write_string(row, 0, sanitize_xml_text(label))
        for text in texts:
            sheet.write_string(row, 1, sanitize_xml_text(text))
            row += 1
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
