"""A leaderboard as HTML."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.errors import pluralize
from bizrec_widgets.evaluation.metrics import Metric


def render_leaderboard(table: pd.DataFrame, metric: Metric, names: Mapping[str, object]) -> Markup:
    """Return one task's rows of `Result.leaderboard` as a table with a caption.

    `names` maps each recommender to the content of its first cell.
    """
    values = table[str(metric)]
    has_gain = (table["recommender"] != table["against"]) & table["gain"].notna()
    columns: dict[str, object] = {"Recommender": [names[name] for name in table["recommender"]], metric.title: values}
    if "exact" in table:
        columns["Without folds"] = ["" if np.isnan(exact) else exact for exact in table["exact"]]
    if metric.is_per_case:
        columns["95% interval"] = _render_interval_bars(values, table["low"], table["high"])
    columns["Gain"] = [
        _format_gain(row) if row_has_gain else ""
        for (_, row), row_has_gain in zip(table.iterrows(), has_gain, strict=True)
    ]
    if metric.is_per_case:
        columns["p"] = [_format_p_value(p) for p in table["p"]]
        counts = table["wins"].astype(str) + " / " + table["ties"].astype(str) + " / " + table["losses"].astype(str)
        columns["Wins / ties / losses"] = counts.where(has_gain, "")
    return markup.render_table(columns) + _render_caption(table, metric)


def _render_caption(table: pd.DataFrame, metric: Metric) -> Markup:
    """Return the caption, which names the compared cases and the baseline."""
    first_row = table.iloc[0]
    caption = f"Compared on {first_row['compared_on']}. Gains are against “{first_row['against']}”."
    if not metric.is_per_case:
        return markup.render_hint(caption)
    return markup.render_hint(
        f"{caption} Wins, intervals and tests count the {pluralize(first_row['customers'], 'customer')}. "
        "✱ marks a gain that is unlikely to be chance (Holm-corrected p < 0.05)."
    )


def _format_gain(row: pd.Series) -> Markup:
    """Return the signed gain, with an asterisk if it is significant."""
    return markup.render_change(row["gain"]) + (" ✱" if row["significant"] else "")


def _format_p_value(p: float) -> str:
    """Return `p` to three decimals, or "" if it is NaN."""
    if np.isnan(p):
        return ""
    return f"{p:.3f}" if p >= 0.001 else "<0.001"


def _render_interval_bars(values: pd.Series, lows: pd.Series, highs: pd.Series) -> list[object]:
    """Return a bar from low to high with a dot at the value, for each row. All bars share one scale."""
    start = lows.min()
    span = (highs.max() - start) or 1
    bars: list[object] = []
    for value, low, high in zip(values, lows, highs, strict=True):
        if np.isnan(low):
            bars.append("")
            continue
        bar = markup.render_tag("i", style=f"left:{(low - start) / span:.1%};right:{1 - (high - start) / span:.1%}")
        dot = markup.render_tag("b", style=f"left:{(value - start) / span:.1%}")
        bars.append(markup.render_tag("span", bar, dot, kind="bz-interval", title=f"{low:.3f} to {high:.3f}"))
    return bars
