"""Charts of case sizes, item popularity, the parameter grid and calibration."""

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.charts.lazy_altair import alt
from bizrec_widgets.charts.style import (
    BLUE,
    GREY,
    ORANGE,
    Chart,
    Frame,
    build_integer_axis,
    create_base_chart,
    encode_quantity,
    encode_tooltip,
)

_MAX_BIN_COUNT = 25


def sizes_rows(sizes: Array) -> pd.DataFrame:
    """Count the cases by their number of items, in at most 25 bins.

    Parameters
    ----------
    sizes : array of int
        The number of items in each case, such as `cases.sizes`.

    Returns
    -------
    DataFrame
        `cases` counts those with at least `from` items and fewer than `below`.

    Examples
    --------
    >>> sizes_rows(np.array([1, 2, 2]))["cases"].tolist()
    [0, 1, 2]
    """
    bin_width = int(sizes.max()) // _MAX_BIN_COUNT + 1
    counts = np.bincount(sizes // bin_width)
    starts = np.arange(len(counts)) * bin_width
    return pd.DataFrame({"from": starts, "below": starts + bin_width, "cases": counts})


def case_sizes(rows: Frame) -> Chart:
    """Draw a histogram of the number of items in a case.

    Parameters
    ----------
    rows : DataFrame or None
        From `sizes_rows`.

    Returns
    -------
    altair.Chart

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> chart = case_sizes(sizes_rows(bz.sample().sizes))
    """
    # Centre each bar on its bin, so that the bar for size 2 is above the tick 2.
    centred = create_base_chart(rows).transform_calculate(
        left="datum.from - 0.5",
        right="datum.below - 0.5",
        sizes="datum.below - datum.from > 1 ? datum.from + ' to ' + (datum.below - 1) : datum.from",
        zero="0",
    )
    bars = centred.mark_rect(color=BLUE, x2Offset=-1).encode(
        x=alt.X("left:Q", title="Items in a case", scale=alt.Scale(nice=False), axis=build_integer_axis(grid=False)),
        x2="right:Q",
        y=alt.Y("cases:Q", title="Cases", axis=build_integer_axis()),
        y2="zero:Q",
        tooltip=[alt.Tooltip("sizes:N", title="items"), "cases:Q"],
    )
    return bars.properties(height=200)


def plot_long_tail(rows: Frame) -> Chart:
    """Plot each item's case count by popularity rank, and the cumulative fraction of selections.

    Parameters
    ----------
    rows : DataFrame or None
        From `bizrec_widgets.cases.overview.compute_long_tail`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.cases import overview
    >>> chart = plot_long_tail(overview.compute_long_tail(bz.sample()))
    """
    log_scale = alt.Scale(type="log", nice=False)
    tick_values = [step * 10**power for power in range(7) for step in (1, 3)]
    axis = alt.Axis(grid=False, values=tick_values, labelExpr="format(datum.value, ',d')")
    by_rank = create_base_chart(rows).encode(
        x=alt.X("rank:Q", title="Items, by rank", scale=log_scale, axis=axis),
        tooltip=["item:N", "cases:Q", alt.Tooltip("share:Q", format=".0%")],
    )
    counts = by_rank.mark_circle(color=BLUE, size=22).encode(
        y=alt.Y("cases:Q", title="Cases that hold it (dots)", scale=log_scale, axis=axis)
    )
    share = by_rank.mark_line(color=ORANGE).encode(
        y=alt.Y("share:Q", title="Cumulative share (line)", axis=alt.Axis(format="%", grid=False))
    )
    return alt.layer(counts, share).resolve_scale(y="independent").properties(height=200)


def plot_parameter_grid(rows: Frame) -> Chart:
    """Draw the hybrid's MAP over a grid of β and the verbosity threshold.

    Parameters
    ----------
    rows : DataFrame or None
        The columns `beta`, `threshold` and `map`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = plot_parameter_grid(pd.DataFrame({"beta": [0.1, 0.3], "threshold": [5, 5], "map": [0.70, 0.72]}))
    """
    grid = create_base_chart(rows).encode(
        x=alt.X("threshold:O", title="Verbosity threshold", axis=alt.Axis(labelAngle=0)),
        y=alt.Y("beta:O", title="β", sort="descending"),
        tooltip=["beta:O", "threshold:O", encode_tooltip("map", "MAP")],
    )
    tiles = grid.mark_rect(cursor="pointer").encode(
        color=alt.Color("map:Q", scale=alt.Scale(range=["#EAF2FB", "#6FB1EA"]), legend=None)
    )
    labels = grid.mark_text(color="#111", cursor="pointer").encode(text=alt.Text("map:Q", format=".3f"))
    return alt.layer(tiles, labels).properties(height=200)


def plot_reliability(rows: Frame) -> Chart:
    """Plot observed frequency against predicted probability. Calibrated probabilities lie on the diagonal.

    Parameters
    ----------
    rows : DataFrame or None
        From `bz.reliability`: the columns `predicted`, `observed` and `items`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> rows = pd.DataFrame({"predicted": [0.1, 0.8], "observed": [0.12, 0.75], "items": [900, 40]})
    >>> chart = plot_reliability(rows)
    """
    bins = create_base_chart(rows).encode(
        x=encode_quantity("predicted", "Probability given", domain=[0, 1]),
        y=encode_quantity("observed", "Share that was right", domain=[0, 1]),
        tooltip=[encode_tooltip("predicted"), encode_tooltip("observed"), "items:Q"],
    )
    one_row = create_base_chart(rows).transform_aggregate(n="count()")
    diagonal = one_row.mark_rule(color=GREY, strokeDash=[5, 4]).encode(
        x=alt.datum(0), y=alt.datum(0), x2=alt.datum(1), y2=alt.datum(1)
    )
    line = bins.mark_line(color=BLUE)
    points = bins.mark_circle(color=BLUE, size=60, opacity=1)
    return alt.layer(diagonal, line, points).properties(height=260)
