"""The plot of a `SimilarityCurve`."""

import numpy as np
import pandas as pd

from bizrec_widgets.attributes.measures import SimilarityCurve
from bizrec_widgets.charts.curves import build_layered_spec, to_altair_chart
from bizrec_widgets.charts.style import BLUE, Chart, Frame, Spec, encode_tooltip


def build_similarity_rows(curve: SimilarityCurve, widest: float = 1.0) -> pd.DataFrame:
    """Return the breakpoints of `curve`.

    Parameters
    ----------
    curve : SimilarityCurve
        The curve.
    widest : float, default 1.0
        The minimum extent of the x axis on each side of 0, in the curve's unit.

    Returns
    -------
    DataFrame
        The columns `difference`, the past case's value less the client's, and `similarity`.

    Examples
    --------
    >>> build_similarity_rows(SimilarityCurve(larger=1))["similarity"].tolist()
    [0.0, 1.0, 1.0]
    """
    below = [-distance for distance, _ in curve.smaller]
    above = [distance for distance, _ in curve.larger]
    differences = np.unique([-widest, *below, 0, *above, widest])
    return pd.DataFrame({"difference": differences, "similarity": curve.at(differences)})


def plot_similarity_curve(rows: Frame) -> Chart:
    """Plot similarity against the difference from the query's value.

    Parameters
    ----------
    rows : DataFrame or None
        From `build_similarity_rows`.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> chart = plot_similarity_curve(build_similarity_rows(SimilarityCurve(larger=1)))
    """
    return to_altair_chart(build_similarity_spec(rows))


def build_similarity_spec(rows: Frame) -> Spec:
    """Return the Vega-Lite specification of `plot_similarity_curve`."""
    encoding = {
        "x": {
            "field": "difference",
            "type": "quantitative",
            "title": "The past case's value less the client's",
            "scale": {"nice": False},
            "axis": {"tickCount": 5},
        },
        "y": {
            "field": "similarity",
            "type": "quantitative",
            "title": "Similarity",
            "scale": {"domain": [0, 1]},
            "axis": {"tickCount": 2},
        },
        "tooltip": [encode_tooltip("difference"), encode_tooltip("similarity")],
    }
    area = {"mark": {"type": "area", "color": BLUE, "opacity": 0.15}, "encoding": encoding}
    line = {"mark": {"type": "line", "color": BLUE, "strokeWidth": 2, "point": {"color": BLUE}}, "encoding": encoding}
    return build_layered_spec(rows, [area, line], height=150)
