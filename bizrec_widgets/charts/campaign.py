"""Charts of a campaign."""

from bizrec_widgets.charts.lazy_altair import alt
from bizrec_widgets.charts.style import BLUE, GREY, Chart, Frame, create_base_chart


def plot_cumulative_gains(rows: Frame, buyers: str = "Share of the buyers") -> Chart:
    """Plot the fraction of an item's buyers among its top prospects. The diagonal represents a random order.

    Parameters
    ----------
    rows : pandas.DataFrame or None
        The cumulative fractions `prospects` and `buyers`, from 0 to 1.
    buyers : str
        The title of the vertical axis.

    Returns
    -------
    altair chart

    Examples
    --------
    >>> import pandas as pd
    >>> len(plot_cumulative_gains(pd.DataFrame({"prospects": [0, 0.1, 1], "buyers": [0, 0.5, 1]})).layer)
    3
    """
    unit_scale = alt.Scale(domain=[0, 1])
    percent_axis = alt.Axis(format="%", tickCount=5)
    curve = create_base_chart(rows).encode(
        x=alt.X("prospects:Q", title="Share of the prospects, best first", scale=unit_scale, axis=percent_axis),
        y=alt.Y("buyers:Q", title=buyers, scale=unit_scale, axis=percent_axis),
        tooltip=[alt.Tooltip("prospects:Q", format=".0%"), alt.Tooltip("buyers:Q", format=".0%")],
    )
    diagonal = create_base_chart(rows).mark_line(color=GREY, strokeDash=[5, 4]).encode(x="prospects:Q", y="prospects:Q")
    area = curve.mark_area(color=BLUE, opacity=0.12)
    return alt.layer(area, diagonal, curve.mark_line(color=BLUE, strokeWidth=2.2)).properties(height=280)
