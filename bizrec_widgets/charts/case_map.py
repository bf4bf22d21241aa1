"""The scatter plot of the case embedding."""

from typing import Any

from bizrec_widgets.charts.lazy_altair import alt
from bizrec_widgets.charts.style import (
    GREY,
    RED,
    Chart,
    Colours,
    Frame,
    create_base_chart,
    create_zoom_parameter,
    encode_colour,
    encode_tooltip,
)

_PRECISION_COLOURS = ["#B2182B", "#E8603C", "#EFC05A", "#7DB8DE", "#1F6FB5"]
_PRECISION_STOPS = [0, 0.25, 0.5, 0.75, 1]


def plot_case_map(rows: Frame, legend: Colours | None = None) -> Chart:
    """Plot each case as a point, coloured by segment or by average precision.

    Parameters
    ----------
    rows : DataFrame or None
        From `bz.case_map`, with the further columns `case` (its name), `selected`, `segment` and `ap`.
    legend : mapping of str to str, optional
        A colour for each segment. Without it the colour is the average precision `ap`, always on a scale from 0 to 1.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"x": [0, 1], "y": [0, 1], "case": ["A", "B"], "ap": [0.2, 0.9]})
    >>> chart = plot_case_map(rows.assign(selected=False, segment=""))
    """
    padded_scale = alt.Scale(zero=False, padding=24)
    cases = create_base_chart(rows).encode(
        x=alt.X("x:Q", axis=None, scale=padded_scale), y=alt.Y("y:Q", axis=None, scale=padded_scale)
    )
    precision_colour = alt.Color(
        "ap:Q",
        title="From badly to well served (average precision)",
        scale=alt.Scale(domain=_PRECISION_STOPS, range=_PRECISION_COLOURS, interpolate="rgb"),
        legend=alt.Legend(orient="top", titleLimit=400, gradientLength=260, values=_PRECISION_STOPS, format=".2f"),
    )
    tooltip = ["case:N", "segment:N"] if legend else ["case:N", encode_tooltip("ap", "average precision")]
    style: dict[str, Any] = {"size": 70, "opacity": 0.85, "clip": True, "cursor": "pointer"}
    marks = cases.encode(description="case:N", tooltip=tooltip)
    if legend:
        layers = [marks.mark_circle(**style).encode(color=encode_colour("segment", legend))]
    else:
        scored = marks.transform_filter("isValid(datum.ap)").mark_circle(**style).encode(color=precision_colour)
        layers = [scored, marks.transform_filter("!isValid(datum.ap)").mark_point(color=GREY, **style)]
    layers[0] = layers[0].add_params(create_zoom_parameter())

    selected = cases.transform_filter("datum.selected")
    ring = selected.mark_point(size=300, color=RED, strokeWidth=2, opacity=1, clip=True, aria=False)
    label_alignment = "scale('x', datum.x) < 120 ? 'left' : scale('x', datum.x) > width - 120 ? 'right' : 'center'"
    name = selected.mark_text(dy=-16, align=alt.ExprRef(label_alignment), clip=True, aria=False, fontWeight=700)
    return alt.layer(*layers, ring, name.encode(text="case:N")).properties(height=500)
