"""Data sources, colours, encodings and text measurement shared by all charts."""

import textwrap
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import chain, cycle
from typing import Any

import pandas as pd

from bizrec_widgets.charts.lazy_altair import alt
from bizrec_widgets.scoring.recommender import Recommender

type Chart = Any  # Altair has a class for each way of composing charts, and no common one that can be saved.
type Spec = Any  # A part of a Vega-Lite specification, as plain data, which Altair takes too.
type Frame = pd.DataFrame | None
type Colours = Mapping[str, str]

# From the colour-blind safe palettes of Okabe and Ito and of Paul Tol; all show on white and on near-black.
BLUE = "#2A7FC9"
ORANGE = "#E69F00"
GREEN = "#009E73"
PINK = "#CC79A7"
SKY = "#56B4E9"
RED = "#D55E00"
VIOLET = "#8E7CD6"
OLIVE = "#999933"
TEAL = "#44AA99"
PURPLE = "#AA4499"
ROSE = "#CC6677"
BROWN = "#B08455"
GREY = "#8A8F98"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, VIOLET, OLIVE, TEAL, PURPLE, ROSE, BROWN)

_METHOD_COLOURS = {
    "hybrid": BLUE,
    "case_based": ORANGE,
    "random_walk": GREEN,
    "user_knn": PINK,
    "item_knn": SKY,
    "auto": RED,
    "linear": VIOLET,
    "bpr": OLIVE,
    "confidence_hybrid": TEAL,
    "category_blend": PURPLE,
    "local_walk": ROSE,
    "popular": GREY,
}
# In pixels.
_LEGEND_SYMBOL_WIDTH = 32
DEFAULT_WIDTH = 820  # In pixels, for a layout whose chart has not been measured in the browser.
_MAX_LEGEND_LABEL_WIDTH = 400


def assign_recommender_colours(recommenders: Mapping[str, Recommender]) -> dict[str, str]:
    """Assign each recommender the fixed colour of its method. Further ones of the same method get unused colours.

    Parameters
    ----------
    recommenders : mapping of str to Recommender
        The recommenders, by the names that the legend shows.

    Returns
    -------
    dict of str to str
        A colour for each name.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> assign_recommender_colours({"Mine": bz.Hybrid(), "Popular": bz.Popular()})
    {'Mine': '#2A7FC9', 'Popular': '#8A8F98'}
    """
    fixed_colours: dict[str, str] = {}
    for name, recommender in recommenders.items():
        colour = _METHOD_COLOURS.get(recommender.name)
        if colour and colour not in fixed_colours.values():
            fixed_colours[name] = colour
    unused = [colour for colour in reversed(PALETTE) if colour not in fixed_colours.values()]
    fallback_colours = chain(unused, cycle(PALETTE))
    return {name: fixed_colours.get(name) or next(fallback_colours) for name in recommenders}


def assign_palette_colours(names: Iterable[str]) -> dict[str, str]:
    """Assign palette colours to `names` in order. Names in parentheses, such as "(other)", are grey.

    Parameters
    ----------
    names : iterable of str
        The names, in the order of the legend.

    Returns
    -------
    dict of str to str
        A colour for each name.

    Examples
    --------
    >>> assign_palette_colours(["Energy", "(other)"])
    {'Energy': '#2A7FC9', '(other)': '#8A8F98'}
    """
    palette = cycle(PALETTE)
    return {name: GREY if name.startswith("(") else next(palette) for name in dict.fromkeys(names)}


def truncate_middle(text: str, max_length: int = 40) -> str:
    """Truncate `text` to `max_length` in the middle, because long names often differ only in their suffix.

    >>> truncate_middle("Hybrid with a very low restart", 16)
    'Hybrid w…restart'
    """
    if len(text) <= max_length:
        return text
    suffix_length = (max_length - 1) // 2
    return f"{text[: max_length - 1 - suffix_length]}…{text[len(text) - suffix_length :]}"


def truncate_at_word(text: str, max_length: int) -> str:
    """Truncate `text` at the last word boundary before `max_length`.

    >>> truncate_at_word("We want to keep our customers", 20)
    'We want to keep our…'
    """
    if len(text) <= max_length:
        return text
    return text[:max_length].rsplit(" ", 1)[0] + "…"


def estimate_text_width(text: str) -> float:
    """Return the width of `text` in pixels, in a 12 px font."""
    return sum(map(_estimate_character_width, text))


def _estimate_character_width(character: str) -> float:
    """Return the width of `character` in pixels, in a 12 px font. CJK characters are full-width."""
    if unicodedata.east_asian_width(character) in ("W", "F"):
        return 12
    return 8.4 if character.isupper() else 6.4


def wrap_label(text: str, width: float) -> list[str]:
    """Wrap `text` into lines of about `width` pixels, in a 12 px font.

    >>> wrap_label("Cash and cash equivalents", 100)
    ['Cash and cash', 'equivalents']
    """
    if not text.strip():
        return [""]
    line_length = int(width * len(text) / estimate_text_width(text))
    return textwrap.wrap(text, line_length)


def create_base_chart(frame: Frame) -> alt.Chart:
    """Return a chart over `frame`, or over the named dataset "rows" if it is None."""
    # Altair would write a blank in an untyped column of text as NaN, which is not JSON.
    return alt.Chart(alt.NamedData("rows") if frame is None else frame.infer_objects())


def encode_colour(field: str, legend: Colours) -> Spec:
    """Return a colour encoding of `field`. The legend is above the chart, in as many columns as fit."""
    entry_widths = [
        min(estimate_text_width(name), _MAX_LEGEND_LABEL_WIDTH) + _LEGEND_SYMBOL_WIDTH for name in legend
    ] or [1]
    # In the browser, `width` shrinks after the legend is laid out.
    available_width = "(containerSize()[0] - 60 || width)"
    fitting_columns = f"max(1, floor({available_width} / {max(entry_widths):.0f}))"
    return {
        "field": field,
        "type": "nominal",
        "scale": {"domain": list(legend), "range": list(legend.values())},
        "legend": {
            "orient": "top",
            "title": None,
            "columns": {
                "expr": f"{available_width} >= {sum(entry_widths):.0f} ? {len(entry_widths)} : {fitting_columns}"
            },
            "labelLimit": {"expr": f"min({_MAX_LEGEND_LABEL_WIDTH}, {available_width} - {_LEGEND_SYMBOL_WIDTH})"},
            "symbolLimit": 0,
            "symbolOpacity": 1,
            "offset": 10,
        },
    }


def filter_by_kind(chart: alt.Chart, *kinds: str) -> alt.Chart:
    """Keep the rows whose `kind` is in `kinds`. All layers share one table, and `kind` selects a layer's rows."""
    return chart.transform_filter(alt.FieldOneOfPredicate(field="kind", oneOf=list(kinds)))


def encode_quantity(field: str, title: str | None, **scale: Any) -> dict[str, Any]:
    """Return a quantitative position encoding whose scale need not include zero. `scale` overrides scale properties."""
    return {
        "field": field,
        "type": "quantitative",
        "title": title,
        "axis": {"tickCount": 6},
        "scale": {"zero": False, **scale},
    }


def build_integer_axis(**options: Any) -> Spec:
    """Return an axis with integer ticks only. `options` are further Vega-Lite axis properties.

    Vega may place a tick at a half despite `tickMinStep`, and its rounded label would duplicate the adjacent one.
    """
    is_integer = "datum.value % 1 == 0"
    integer_opacity = {"condition": {"test": is_integer, "value": 1}, "value": 0}
    return {
        "tickMinStep": 1,
        "labelExpr": f"{is_integer} ? format(datum.value, ',d') : ''",
        "tickOpacity": integer_opacity,
        "gridOpacity": integer_opacity,
        **options,
    }


def encode_tooltip(field: str, title: str | None = None) -> Spec:
    """Return a tooltip entry for a number, with three decimals."""
    return {"field": field, "type": "quantitative", "title": title or field, "format": ".3f"}


def create_zoom_parameter() -> alt.Parameter:
    """Return a parameter that pans on drag and zooms on Ctrl+wheel. The wheel alone still scrolls the page."""
    # Vega cancels the events that it listens to, and cancelling pointerdown would suppress clicks on marks.
    drag_events = "[mousedown, window:mouseup] > window:mousemove!"
    return alt.selection_interval(
        name="zoom", bind="scales", on=drag_events, translate=drag_events, zoom="wheel![event.ctrlKey || event.metaKey]"
    )
