"""The plot of diversity against similarity."""

from bizrec_widgets.charts.lazy_altair import alt
from bizrec_widgets.charts.style import (
    Chart,
    Colours,
    Frame,
    create_base_chart,
    encode_colour,
    encode_quantity,
    encode_tooltip,
    filter_by_kind,
)


def plot_trade_off(rows: Frame, legend: Colours) -> Chart:
    """Plot the diversity of each selector's lists against their similarity to the query.

    Parameters
    ----------
    rows : DataFrame or None
        From `bz.trade_off`, with two more columns. A row whose `kind` is "point" gets a cross of one standard
        deviation; those whose `kind` is "curve" are joined in the order of `step`. `setting` goes in the tooltip.
    legend : mapping of str to str
        A colour for each selector.

    Returns
    -------
    altair.LayerChart

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> table = bz.trade_off(bz.sample("travel"), {"Top cases": bz.TopCases()}, sample=20)
    >>> chart = plot_trade_off(table.assign(kind="point", setting=""), {"Top cases": "steelblue"})
    """
    x = encode_quantity("similarity", "Similarity to the query", padding=10, nice=False)
    y = encode_quantity("diversity", "Diversity within the list", padding=10, nice=False)
    colour = encode_colour("selector", legend)
    shape = alt.Shape("selector:N", scale=alt.Scale(domain=list(legend)), legend=colour["legend"])
    base_chart = create_base_chart(rows).encode(
        x=x,
        y=y,
        color=colour,
        tooltip=[
            "selector:N",
            "setting:N",
            encode_tooltip("similarity"),
            encode_tooltip("diversity"),
            encode_tooltip("gap"),
        ],
    )
    points = filter_by_kind(base_chart, "point")
    curves = filter_by_kind(base_chart, "curve")
    error_bars = points.transform_calculate(
        similarity_low="datum.similarity - datum.similarity_sd",
        similarity_high="datum.similarity + datum.similarity_sd",
        diversity_low="datum.diversity - datum.diversity_sd",
        diversity_high="datum.diversity + datum.diversity_sd",
    ).mark_rule(opacity=0.4)
    return alt.layer(
        error_bars.encode(x=x | {"field": "similarity_low"}, x2="similarity_high:Q"),
        error_bars.encode(y=y | {"field": "diversity_low"}, y2="diversity_high:Q"),
        curves.mark_line(strokeWidth=2).encode(order="step:Q"),
        curves.mark_circle(size=22, opacity=1),
        points.mark_point(filled=True, size=150, opacity=1).encode(shape=shape),
    ).properties(height=370)
