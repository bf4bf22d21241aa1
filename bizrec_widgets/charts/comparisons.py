"""Charts that compare recommenders by segment, by case and by consultation round."""

from typing import Any

import pandas as pd

from bizrec_widgets.charts.lazy_altair import alt
from bizrec_widgets.charts.style import (
    BLUE,
    GREY,
    ORANGE,
    Chart,
    Colours,
    Frame,
    build_integer_axis,
    create_base_chart,
    encode_colour,
    encode_quantity,
    encode_tooltip,
    truncate_middle,
)

_MAX_AXIS_TITLE_LENGTH = 44  # In characters. A longer title would shrink the plot area.


def build_segment_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Convert `table` to the long format of `plot_segment_scores`.

    Parameters
    ----------
    table : DataFrame
        A row for each segment, and a column for each recommender.

    Returns
    -------
    DataFrame
        `segment`, `recommender` and `value`, without the values that are missing.

    Examples
    --------
    >>> build_segment_rows(pd.DataFrame({"Popular": [0.4, None]}, index=["Energy", "Retail"])).to_numpy().tolist()
    [['Energy', 'Popular', 0.4]]
    """
    rows = [
        (str(segment), name, value) for segment, values in table.iterrows() for name, value in values.dropna().items()
    ]
    return pd.DataFrame(rows, columns=["segment", "recommender", "value"])


def plot_segment_scores(rows: Frame, legend: Colours, title: str, height: int = 280) -> Chart:
    """Draw a dot plot with one row per segment and one dot per recommender.

    Parameters
    ----------
    rows : DataFrame or None
        From `build_segment_rows`. With None, the rows are sent later.
    legend : mapping of str to str
        Each recommender's colour.
    title : str
        The name of the metric.
    height : int
        In pixels.

    Returns
    -------
    altair.Chart

    Examples
    --------
    >>> rows = build_segment_rows(pd.DataFrame({"Popular": [0.4]}, index=["Energy"]))
    >>> plot_segment_scores(rows, {"Popular": "grey"}, "MAP").to_dict()["mark"]["type"]
    'circle'
    """
    segments = alt.Y("segment:N", sort=None, title=None, axis=alt.Axis(grid=True, labelLimit=170, ticks=False))
    points = create_base_chart(rows).mark_circle(size=80, opacity=0.9)
    return points.encode(
        x=encode_quantity("value", title, padding=10) | {"axis": {"tickCount": 5, "labelSeparation": 6}},
        y=segments,
        color=encode_colour("recommender", legend),
        tooltip=["segment:N", "recommender:N", encode_tooltip("value", title)],
    ).properties(height=height)


def build_round_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Convert `table` to the long format of `plot_hits_by_round`.

    Parameters
    ----------
    table : DataFrame
        From `Result.by_round`.

    Returns
    -------
    DataFrame
        `recommender`, `proposed` and `found`. Each recommender's curve starts at 0.

    Examples
    --------
    >>> build_round_rows(pd.DataFrame({5: [3.5]}, index=["Popular"])).to_numpy().tolist()
    [['Popular', 0, 0.0], ['Popular', 5, 3.5]]
    """
    rows = []
    for name, values in table.dropna().iterrows():
        rows += [(name, proposed, hits) for proposed, hits in [(0, 0.0), *values.items()]]
    return pd.DataFrame(rows, columns=["recommender", "proposed", "found"])


def plot_hits_by_round(rows: Frame, legend: Colours, height: int = 280) -> Chart:
    """Plot each recommender's number of hits against the number of items proposed.

    Parameters
    ----------
    rows : DataFrame or None
        From `build_round_rows`. With None, the rows are sent later.
    legend : mapping of str to str
        Each recommender's colour.
    height : int
        In pixels.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> rows = build_round_rows(pd.DataFrame({5: [3.5]}, index=["Popular"]))
    >>> len(plot_hits_by_round(rows, {"Popular": "grey"}).layer)
    2
    """
    curves = create_base_chart(rows).encode(
        x=alt.X("proposed:Q", title="Items proposed", scale=alt.Scale(nice=False), axis=build_integer_axis(grid=False)),
        y=encode_quantity("found", "Items found, on average", zero=True),
        color=encode_colour("recommender", legend),
        tooltip=["recommender:N", "proposed:Q", alt.Tooltip("found:Q", format=".1f")],
    )
    layers = alt.layer(curves.mark_line(strokeWidth=2.2), curves.mark_circle(size=38, opacity=1))
    return layers.properties(height=height)


def plot_paired_scores(rows: Frame, titles: tuple[str, str]) -> Chart:
    """Plot two recommenders' scores for each case. Above the diagonal, the second is better.

    Parameters
    ----------
    rows : DataFrame or None
        The columns `key`, `case`, `x`, `y` and `selected`. With None, the rows are sent later.
    titles : pair of str
        The names of the recommenders along x and along y.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> rows = pd.DataFrame({"key": ["c1"], "case": ["Acme"], "x": [0.2], "y": [0.5], "selected": [False]})
    >>> len(plot_paired_scores(rows, ("Popular", "Hybrid")).layer)
    2
    """
    x_title, y_title = (truncate_middle(title, _MAX_AXIS_TITLE_LENGTH) for title in titles)
    x = encode_quantity("x", x_title, zero=True)
    y = encode_quantity("y", y_title, zero=True)
    # Vega-Lite compiles tooltip titles into expressions, so they must not contain user input.
    tooltip_titles = ("along the bottom", "up the side")
    maxima = create_base_chart(rows).transform_aggregate(highest_x="max(x)", highest_y="max(y)")
    corner = maxima.transform_calculate(x="max(datum.highest_x, datum.highest_y)", y="datum.x")
    diagonal = corner.mark_rule(color=GREY, strokeDash=[5, 4]).encode(x=x, y=y, x2=alt.datum(0), y2=alt.datum(0))
    return alt.layer(diagonal, _plot_case_points(rows, x, y, tooltip_titles)).properties(height=320)


def plot_personalisation_gain(rows: Frame, x_title: str = "Share of standard items in the case") -> Chart:
    """Plot each case's gain from personalisation against its fraction of standard items, with a regression line.

    Parameters
    ----------
    rows : DataFrame or None
        The columns `key`, `case`, `x` (the share), `y` (the gain) and `selected`. With None, they are sent later.
    x_title : str
        What `x` is, if it is another measure of how usual the case's items are.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> rows = pd.DataFrame({"key": ["c1"], "case": ["Acme"], "x": [0.2], "y": [0.05], "selected": [False]})
    >>> len(plot_personalisation_gain(rows).layer)
    3
    """
    titles = (x_title, "AP gained by personalising")
    x = encode_quantity("x", titles[0], zero=True)
    y = encode_quantity("y", titles[1])
    zero_line = (
        create_base_chart(rows).transform_aggregate(cases="count()").mark_rule(color=GREY).encode(y=alt.datum(0))
    )
    trend = create_base_chart(rows).transform_regression("x", "y").mark_line(color=ORANGE).encode(x=x, y=y)
    return alt.layer(zero_line, _plot_case_points(rows, x, y, titles), trend).properties(height=280)


def _plot_case_points(rows: Frame, x: dict[str, Any], y: dict[str, Any], titles: tuple[str, str]) -> alt.Chart:
    """Plot one point per case, with the selected case enlarged and on top. `titles` label x and y in the tooltip."""
    points = create_base_chart(rows).mark_circle(cursor="pointer")
    return points.encode(
        x=x,
        y=y,
        size=alt.condition("datum.selected", alt.value(170), alt.value(42)),
        color=alt.condition("datum.selected", alt.value(ORANGE), alt.value(BLUE)),
        opacity=alt.condition("datum.selected", alt.value(1), alt.value(0.5)),
        order="selected:N",
        tooltip=["case:N", encode_tooltip("x", titles[0]), encode_tooltip("y", titles[1])],
    )
