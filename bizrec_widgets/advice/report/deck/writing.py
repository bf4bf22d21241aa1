"""Render a report's content as slides."""

from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.text import PP_ALIGN

from bizrec_widgets.advice.report.appendix import HIT_CHART_TITLE, Appendix
from bizrec_widgets.advice.report.content import Entry, ReportContent, Section
from bizrec_widgets.advice.report.deck.slides import Row, SlideBuilder
from bizrec_widgets.advice.report.deck.template import open_template
from bizrec_widgets.advice.report.deck.text import Paragraph, Style, truncate_text
from bizrec_widgets.explanation.reasons.evidence import format_percent

_ACCENT = MSO_THEME_COLOR.ACCENT_1
_FIGURE_STYLE = Style(30, bold=True, colour=_ACCENT)
_HEADING_STYLE = Style(18, bold=True, colour=_ACCENT, space_before=14)
_BODY_STYLE = Style(17, space_before=9)
_GROUP_HEADER_STYLE = Style(13, bold=True, colour=_ACCENT)
_NAME_STYLE = Style(14, bold=True)
_CELL_STYLE = Style(13)
_SMALL_STYLE = Style(11, brightness=0.35)
_RANK_STYLE = Style(14, bold=True, colour=_ACCENT, alignment=PP_ALIGN.RIGHT)
_PROBABILITY_STYLE = Style(14, bold=True, alignment=PP_ALIGN.RIGHT)
# In characters. The HTML and Excel reports do not truncate.
_MAX_NAME_LENGTH = 200
_MAX_DEFINITION_LENGTH = 220
_MAX_CELL_LENGTH = 450


def render_deck(content: ReportContent, template: bytes | None = None) -> bytes:
    """Return the report as a .pptx file. `template` is the content of the firm's template file."""
    slides = SlideBuilder(open_template(template))
    slides.add_cover(content.title, content.subtitle)
    _add_summary_slides(slides, content)
    _add_agreed_slides(slides, content.agreed)
    for section in content.recommended:
        _add_recommended_slides(slides, section, content.has_probability_scores)
    _add_client_slides(slides, content)
    _add_appendix_slides(slides, content.appendix)
    return slides.to_bytes()


def _add_summary_slides(slides: SlideBuilder, content: ReportContent) -> None:
    """Add the headline figures, the summary and the consultant's comment."""
    slides.start_slide("Summary")
    figures = content.figures.items()
    slides.add_tiles(
        [[Paragraph(f"{count:,}", _FIGURE_STYLE), Paragraph(caption, _CELL_STYLE)] for caption, count in figures]
    )
    paragraphs = [Paragraph(text, _BODY_STYLE) for text in content.summary]
    if content.comment:
        paragraphs.append(Paragraph("Our comment", _HEADING_STYLE))
        paragraphs += [Paragraph(text, _BODY_STYLE) for text in content.comment]
    slides.add_text(paragraphs)


def _add_agreed_slides(slides: SlideBuilder, section: Section) -> None:
    """Add the agreed items under their categories, with their definitions."""
    if not section.entries:
        return
    rows = []
    for category, entries in section.group_by_category().items():
        rows += _build_category_rows(category)
        rows += [Row([[Paragraph("✓", _RANK_STYLE)], _build_item_cell(entry)]) for entry in entries]
    slides.start_slide(section.title)
    slides.add_table([5.5, 94.5], None, rows)


def _add_recommended_slides(slides: SlideBuilder, section: Section, has_probability_scores: bool) -> None:
    """Add a list grouped by category, with each item's rank, definition, reason and probability."""
    if not section.entries:
        return
    headers = [Paragraph("", _SMALL_STYLE), Paragraph("Item", _SMALL_STYLE), Paragraph("Why", _SMALL_STYLE)]
    has_definitions = any(entry.item.definition for entry in section.entries)
    relative_widths = [5.5, 46, 40] if has_definitions else [5.5, 27, 59]
    if has_probability_scores:
        headers.append(Paragraph("Chance", _SMALL_STYLE._replace(alignment=PP_ALIGN.RIGHT)))
        relative_widths.append(9.5)
    rows = []
    for category, entries in section.group_by_category().items():
        rows += _build_category_rows(category)
        for entry in entries:
            reason_cell = [Paragraph(truncate_text(entry.reason, _MAX_CELL_LENGTH), _CELL_STYLE)]
            if entry.clients:
                reason_cell.append(
                    Paragraph(truncate_text(f"For example: {entry.clients}", _MAX_DEFINITION_LENGTH), _SMALL_STYLE)
                )
            cells = [[Paragraph(str(entry.rank), _RANK_STYLE)], _build_item_cell(entry), reason_cell]
            if has_probability_scores and entry.score is not None:
                cells.append([Paragraph(format_percent(entry.score), _PROBABILITY_STYLE)])
            rows.append(Row(cells))
    slides.start_slide(section.title)
    slides.add_table(relative_widths, Row([[header] for header in headers]), rows)


def _add_client_slides(slides: SlideBuilder, content: ReportContent) -> None:
    """Add the client's attribute values and its existing and rejected items."""
    labelled_values = [(title, truncate_text(value, _MAX_CELL_LENGTH)) for title, value in content.client.items()]
    for section in (content.existing, content.declined):
        for index, entry in enumerate(section.entries):
            labelled_values.append(("" if index else section.title, truncate_text(entry.item.name, _MAX_NAME_LENGTH)))
    if labelled_values:
        slides.start_slide("About you")
        rows = [
            Row([[Paragraph(title, _NAME_STYLE)], [Paragraph(value, _CELL_STYLE._replace(size=14))]])
            for title, value in labelled_values
        ]
        slides.add_table([26, 74], None, rows)


def _add_appendix_slides(slides: SlideBuilder, appendix: Appendix) -> None:
    slides.start_slide("Appendix")
    paragraphs = []
    for heading, texts in appendix.paragraphs_by_heading.items():
        paragraphs.append(Paragraph(heading, _HEADING_STYLE._replace(size=15, space_before=8)))
        paragraphs += [Paragraph(text, _CELL_STYLE._replace(space_before=3)) for text in texts]
    slides.add_text(paragraphs)
    if appendix.mean_hits_by_method:
        slides.add_bar_chart(HIT_CHART_TITLE, appendix.mean_hits_by_method)


def _build_category_rows(category: str) -> list[Row]:
    """Return the group header row for `category`, or no row if it is empty."""
    return (
        [Row([[Paragraph(truncate_text(category, _MAX_NAME_LENGTH), _GROUP_HEADER_STYLE)]], is_group_header=True)]
        if category
        else []
    )


def _build_item_cell(entry: Entry) -> list[Paragraph]:
    """Return the paragraphs for an item's name and definition."""
    paragraphs = [Paragraph(truncate_text(entry.item.name, _MAX_NAME_LENGTH), _NAME_STYLE)]
    if entry.item.definition:
        paragraphs.append(Paragraph(truncate_text(entry.item.definition, _MAX_DEFINITION_LENGTH), _SMALL_STYLE))
    return paragraphs
