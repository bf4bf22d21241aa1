"""HTML for panels, reports and rich displays. All content except `Markup` is escaped."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from numbers import Integral, Real
from typing import Any

import pandas as pd
from markupsafe import Markup, escape


def render_tag(name: str, *content: object, **attributes: object) -> Markup:
    """Return an HTML element. In attribute names, `kind` becomes `class` and an underscore becomes a hyphen.

    >>> render_tag("b", "<img src=x>", kind="name")
    Markup('<b class="name">&lt;img src=x&gt;</b>')
    """
    html_attributes = {"class" if key == "kind" else key.replace("_", "-"): value for key, value in attributes.items()}
    attribute_text = "".join(f' {key}="{escape(value)}"' for key, value in html_attributes.items() if value is not None)
    return Markup(f"<{name}{attribute_text}>{join_markup(content)}</{name}>")


def join_markup(parts: Iterable[Any]) -> Markup:
    """Concatenate `parts`, escaping each that is not `Markup`."""
    return Markup("").join(parts)


@cache
def render_stylesheet(name: str = "_utils/style.css") -> Markup:
    """Return a style element with the CSS file `name`, a path relative to the package."""
    return render_tag("style", Markup((files("bizrec_widgets") / name).read_text(encoding="utf-8")))


def wrap_with_stylesheet(*content: object) -> Markup:
    """Wrap `content` with the stylesheet, for display outside a panel."""
    return render_tag("div", render_stylesheet(), *content, kind="bz tex2jax_ignore mathjax_ignore")


def format_cell(value: object, digits: int = 3) -> object:
    """Format a number for a table. Text is returned unchanged, and None becomes the empty string.

    >>> [format_cell(value) for value in (0.25, 1200, float("nan"), "007")]
    ['0.250', '1,200', 'n/a', '007']
    """
    if isinstance(value, bool) or not isinstance(value, Real):
        return "" if value is None else value
    if pd.isna(value):
        return "n/a"
    return f"{value:,}" if isinstance(value, Integral) else f"{value:z,.{digits}f}"


def render_change(change: float) -> Markup:
    """Render `change` with its sign, coloured as a gain or a loss."""
    if pd.isna(change) or abs(change) < 0.00005:
        return render_tag("span", "n/a" if pd.isna(change) else "±0", kind="bz-number")
    digits = 3 if abs(change) >= 0.001 else 4
    text = f"{change:+.{digits}f}".replace("-", "−")
    return render_tag("span", text, kind=f"bz-number bz-{'gain' if change > 0 else 'loss'}")


def render_swatch(colour: str, name: object) -> Markup:
    """Render `name` after a square of `colour`."""
    return render_tag("span", render_tag("i", kind="bz-swatch", style=f"background:{colour}"), name, kind="bz-name")


def render_bar(fraction: float, text: object = "") -> Markup:
    """Render a bar filled to `fraction`, clamped to [0, 1], followed by `text`."""
    width = 0 if pd.isna(fraction) else min(max(fraction, 0), 1)
    return render_tag(
        "span", render_tag("span", render_tag("i", style=f"width:{width:.0%}"), kind="bz-bar"), text, kind="bz-name"
    )


def render_table(
    columns: pd.DataFrame | Mapping[Any, Iterable[object]], max_row_count: int | None = None, digits: int = 3
) -> Markup:
    """Render the first `max_row_count` rows as an HTML table.

    Pass `Markup` cells in a mapping of lists, since a data frame converts them to plain text.
    """
    names = [name for name, _ in columns.items()]
    cells = [list(column) for _, column in columns.items()]
    css_classes = ["bz-number" if any(map(_is_numeric_cell, column[:9])) else None for column in cells]
    rows = list(zip(*cells, strict=True))
    head = render_tag(
        "tr", *(render_tag("th", name, kind=css_class) for name, css_class in zip(names, css_classes, strict=True))
    )
    body = [
        render_tag(
            "tr",
            *(
                render_tag("td", format_cell(cell, digits), kind=css_class)
                for cell, css_class in zip(row, css_classes, strict=True)
            ),
        )
        for row in rows[:max_row_count]
    ]
    truncation_hint = (
        render_hint(f"{len(rows) - len(body):,} more rows are not shown.") if len(body) < len(rows) else ""
    )
    return render_tag(
        "div",
        render_tag("table", render_tag("thead", head), render_tag("tbody", *body), kind="bz-table"),
        truncation_hint,
        kind="bz-scroll",
    )


def _is_numeric_cell(cell: object) -> bool:
    """Return whether `cell` is a number or a rendered number, and is therefore right-aligned."""
    return isinstance(cell, Real) or (isinstance(cell, Markup) and cell.startswith(Markup('<span class="bz-number')))


def render_tiles(values_by_caption: Mapping[str, object]) -> Markup:
    """Render one tile per entry, with the value above its caption."""
    boxes = (
        render_tag("div", render_tag("b", format_cell(value)), render_tag("span", caption))
        for caption, value in values_by_caption.items()
    )
    return render_tag("div", *boxes, kind="bz-tiles")


def render_heading(text: object) -> Markup:
    return render_tag("div", text, kind="bz-heading", role="heading", aria_level=3)


def render_hint(*content: object) -> Markup:
    """Render a line of muted help text."""
    return render_tag("div", *content, kind="bz-hint")


def render_entries(entries: Iterable[tuple[str, str]]) -> Markup:
    """Render (label, text) pairs as a table with the labels as row headers."""
    rows = [render_tag("tr", render_tag("th", label, scope="row"), render_tag("td", text)) for label, text in entries]
    return render_tag("table", render_tag("tbody", *rows), kind="bz-table bz-entries")


def render_notes(texts: Iterable[str]) -> Markup:
    """Render each distinct text as a highlighted note."""
    return join_markup(render_tag("div", text, kind="bz-note") for text in dict.fromkeys(texts))
