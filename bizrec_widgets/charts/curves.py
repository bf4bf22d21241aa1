"""Charts with verbosity on the x axis.

They are on the first screen, so each is written as a Vega-Lite dictionary, which needs no import of Altair.
"""

import json

import numpy as np
import pandas as pd

from bizrec_widgets.charts.lazy_altair import alt
from bizrec_widgets.charts.style import (
    GREY,
    ORANGE,
    Chart,
    Colours,
    Frame,
    Spec,
    build_integer_axis,
    encode_colour,
    encode_quantity,
    encode_tooltip,
)
from bizrec_widgets.recommenders.hybrid import Hybrid

_SCHEMA = "https://vega.github.io/schema/vega-lite/v6.json"


def build_layered_spec(rows: Frame, layers: list[Spec], height: int) -> Spec:
    """Return a layered Vega-Lite specification over `rows`, or over the named dataset "rows" if it is None."""
    data = {"name": "rows"} if rows is None else {"values": json.loads(rows.to_json(orient="records"))}
    return {"$schema": _SCHEMA, "data": data, "layer": layers, "height": height}


def to_altair_chart(spec: Spec) -> Chart:
    """Convert a result of `build_layered_spec` to an Altair chart."""
    return alt.LayerChart.from_dict({name: part for name, part in spec.items() if name != "$schema"})


def build_verbosity_rows(table: pd.DataFrame, legend: Colours) -> pd.DataFrame:
    """Convert a table by verbosity to the long format of `plot_verbosity_curves`.

    Parameters
    ----------
    table : DataFrame
        From `Result.by_verbosity`. Its first row is drawn on top.
    legend : mapping of str to str
        A colour for each recommender. A row that is not in it is a reference, such as the ceiling.

    Returns
    -------
    DataFrame
        The columns `recommender`, `verbosity`, `value` and `kind`.

    Examples
    --------
    >>> table = pd.DataFrame({0: [0.7, 0.9], 5: [0.6, 0.9]}, index=["Hybrid", "ceiling"])
    >>> build_verbosity_rows(table, {"Hybrid": "blue"})["kind"].tolist()
    ['reference', 'reference', 'curve', 'curve']
    """
    rows = []
    for name, values in zip(table.index[::-1], table.to_numpy()[::-1].tolist(), strict=True):
        kind = "curve" if name in legend else "reference"
        for verbosity, value in zip(table.columns.tolist(), values, strict=True):
            if not np.isnan(value):
                rows.append((name, verbosity, value, kind))
    return pd.DataFrame(rows, columns=["recommender", "verbosity", "value", "kind"])


def plot_verbosity_curves(rows: Frame, legend: Colours, title: str = "MAP", height: int = 310) -> Chart:
    """Draw a line for each recommender, and a labelled dashed one for each reference.

    Parameters
    ----------
    rows : DataFrame or None
        From `build_verbosity_rows`.
    legend : mapping of str to str
        A colour for each recommender.
    title : str, default "MAP"
        The title of the vertical axis.
    height : int, default 310
        In pixels.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> legend = {"Hybrid": "blue"}
    >>> rows = build_verbosity_rows(pd.DataFrame({0: [0.7], 5: [0.6]}, index=["Hybrid"]), legend)
    >>> chart = plot_verbosity_curves(rows, legend)
    """
    return to_altair_chart(build_verbosity_spec(rows, legend, title, height))


def build_verbosity_spec(rows: Frame, legend: Colours, title: str = "MAP", height: int = 310) -> Spec:
    """Return the Vega-Lite specification of `plot_verbosity_curves`."""
    recommender = {"field": "recommender", "type": "nominal"}
    position = {
        "x": _encode_verbosity("Verbosity: items that the client names", tick_count=8),
        "y": encode_quantity("value", title, padding=8),
        "tooltip": [recommender, {"field": "verbosity", "type": "quantitative"}, encode_tooltip("value", title)],
    }
    references = [{"filter": "datum.kind == 'reference'"}]
    reference_ends = [
        *references,
        {"joinaggregate": [{"op": "max", "field": "verbosity", "as": "last"}]},
        {"filter": "datum.verbosity == datum.last"},
    ]
    lines = {
        "transform": [{"filter": "datum.kind == 'curve'"}],
        "encoding": position | {"color": encode_colour("recommender", legend)},
    }
    layers = [
        {
            "transform": references,
            "mark": {"type": "line", "strokeDash": [5, 4], "strokeWidth": 1.5, "color": GREY},
            "encoding": position | {"detail": recommender},
        },
        {
            "transform": reference_ends,
            "mark": {"type": "text", "align": "left", "dx": 6},
            "encoding": position | {"text": recommender},
        },
        lines | {"mark": {"type": "line", "strokeWidth": 2.2}},
        lines | {"mark": {"type": "circle", "size": 38, "opacity": 1}},
    ]
    return build_layered_spec(rows, layers, height)


def build_alpha_rows(hybrid: Hybrid, threshold: float, longest: float) -> pd.DataFrame:
    """Return the breakpoints of a hybrid's case-based weight α as a function of verbosity.

    Parameters
    ----------
    hybrid : Hybrid
        Its β is the lowest share.
    threshold : float
        The verbosity at which the share reaches β.
    longest : float
        The highest verbosity to draw.

    Returns
    -------
    DataFrame
        The columns `verbosity` and `share`.

    Examples
    --------
    >>> build_alpha_rows(Hybrid(beta=0.5), threshold=10, longest=20)["share"].tolist()
    [1.0, 0.5, 0.5]
    """
    verbosity = np.array([0, threshold, max(longest, threshold * 1.1)])
    return pd.DataFrame({"verbosity": verbosity, "share": hybrid.compute_alpha(verbosity, threshold)})


def plot_alpha_curve(rows: Frame) -> Chart:
    """Plot the hybrid's case-based weight α, which decreases to β at the threshold.

    Parameters
    ----------
    rows : DataFrame or None
        From `build_alpha_rows`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = plot_alpha_curve(build_alpha_rows(Hybrid(), threshold=10, longest=20))
    """
    return to_altair_chart(build_alpha_spec(rows))


def build_alpha_spec(rows: Frame) -> Spec:
    """Return the Vega-Lite specification of `plot_alpha_curve`."""
    share = {"field": "share", "type": "quantitative"}
    encoding = {
        "x": _encode_verbosity("Verbosity", tick_count=6),
        "y": share | {"title": "α", "scale": {"domain": [0, 1]}, "axis": {"format": "%", "tickCount": 2}},
        "tooltip": [encode_tooltip("verbosity"), share | {"title": "case-based share", "format": ".0%"}],
    }
    area = {"mark": {"type": "area", "color": ORANGE, "opacity": 0.18}, "encoding": encoding}
    line = {"mark": {"type": "line", "color": ORANGE, "strokeWidth": 2}, "encoding": encoding}
    return build_layered_spec(rows, [area, line], height=115)


def _encode_verbosity(title: str, tick_count: int) -> Spec:
    """Return the x encoding, with integer ticks only."""
    axis = build_integer_axis(tickCount=tick_count, grid=False)
    return {"field": "verbosity", "type": "quantitative", "title": title, "scale": {"nice": False}, "axis": axis}
