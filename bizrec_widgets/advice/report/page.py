"""Render a report as one self-contained, printable HTML page."""

from markupsafe import Markup

from bizrec_widgets._utils.markup import join_markup, render_stylesheet, render_tag
from bizrec_widgets._utils.parsing.text import replace_surrogates
from bizrec_widgets.advice.report.appendix import HIT_CHART_TITLE
from bizrec_widgets.advice.report.content import Entry, ReportContent, Section
from bizrec_widgets.explanation.reasons.evidence import format_percent

# The content security policy blocks all scripts and requests.
_PAGE_TEMPLATE = Markup("""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>{style}</head><body>{body}</body></html>
""")
_BAR_LEFT = 170  # Chart dimensions, in pixels.
_MAX_BAR_LENGTH = 340
_BAR_PITCH = 30


def render_page(content: ReportContent) -> bytes:
    """Return the report as HTML."""
    figures = [render_tag("div", render_tag("b", f"{count:,}"), caption) for caption, count in content.figures.items()]
    body = [
        render_tag("header", render_tag("h1", content.title), render_tag("p", content.subtitle)),
        _render_section("Summary", render_tag("div", *figures, kind="figures"), _render_paragraphs(content.summary)),
    ]
    if content.comment:
        body.append(render_tag("blockquote", render_tag("h3", "Our comment"), _render_paragraphs(content.comment)))
    if content.client:
        rows = [
            render_tag("div", render_tag("dt", title), render_tag("dd", value))
            for title, value in content.client.items()
        ]
        body.append(_render_section("About you", render_tag("dl", *rows)))
    for section in (content.agreed, *content.recommended):
        if section.entries:
            body.append(_render_section(section.title, _render_entries(section, content.has_probability_scores)))
    for section in (content.existing, content.declined):
        if section.entries:
            body.append(
                _render_section(
                    section.title, render_tag("ul", *(render_tag("li", entry.item.name) for entry in section.entries))
                )
            )
    appendix = [
        render_tag("h3", heading) + _render_paragraphs(texts)
        for heading, texts in content.appendix.paragraphs_by_heading.items()
    ]
    if content.appendix.mean_hits_by_method:
        appendix.append(_render_bar_chart(content.appendix.mean_hits_by_method))
    body.append(_render_section("Appendix", *appendix, kind="appendix"))
    html = _PAGE_TEMPLATE.format(
        title=content.title, style=render_stylesheet("advice/report/page.css"), body=join_markup(body)
    )
    return replace_surrogates(html).encode()


def _render_section(title: str, *parts: object, kind: str | None = None) -> Markup:
    return render_tag("section", render_tag("h2", title), *parts, kind=kind)


def _render_paragraphs(texts: list[str]) -> Markup:
    return join_markup(render_tag("p", text) for text in texts)


def _render_entries(section: Section, has_probability_scores: bool) -> Markup:
    """Render the entries of `section`, grouped by category."""
    parts = []
    for category, entries in section.group_by_category().items():
        if category:
            parts.append(render_tag("h3", category))
        parts += [_render_entry(entry, has_probability_scores) for entry in entries]
    return join_markup(parts)


def _render_entry(entry: Entry, has_probability_scores: bool) -> Markup:
    """Render an item's rank, name, definition, reason and probability."""
    texts = [render_tag("h4", entry.item.name)]
    if entry.item.definition:
        texts.append(render_tag("p", entry.item.definition, kind="definition"))
    if entry.reason:
        texts.append(render_tag("p", entry.reason, kind="reason"))
    if entry.clients:
        texts.append(render_tag("p", f"For example: {entry.clients}", kind="definition"))
    mark = (
        render_tag("span", "✓", kind="rank agreed")
        if entry.rank is None
        else render_tag("span", entry.rank, kind="rank")
    )
    parts = [mark, render_tag("div", *texts)]
    if has_probability_scores and entry.score is not None:
        parts.append(render_tag("span", render_tag("b", format_percent(entry.score)), "chance", kind="chance"))
    return render_tag("article", *parts)


def _render_bar_chart(values_by_label: dict[str, float]) -> Markup:
    """Render an SVG chart with one labelled, zero-based bar per value."""
    max_value = max(values_by_label.values()) or 1
    marks = []
    for row, (label, value) in enumerate(values_by_label.items()):
        top = row * _BAR_PITCH
        length = round(_MAX_BAR_LENGTH * value / max_value)
        marks += [
            render_tag("text", label, x=0, y=top + 16),
            render_tag("rect", x=_BAR_LEFT, y=top + 2, width=length, height=20, rx=2),
            render_tag("text", f"{value:.1f}", x=_BAR_LEFT + length + 8, y=top + 16),
        ]
    size = {"width": _BAR_LEFT + _MAX_BAR_LENGTH + 50, "height": len(values_by_label) * _BAR_PITCH}
    svg = render_tag("svg", *marks, role="img", aria_label=HIT_CHART_TITLE, **size)
    return render_tag("figure", render_tag("figcaption", HIT_CHART_TITLE), svg)
