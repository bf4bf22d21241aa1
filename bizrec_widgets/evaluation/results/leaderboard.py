"""Rank recommenders by their values on the same cases, and test each against one of them."""

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.evaluation.metrics import Metric
from bizrec_widgets.evaluation.results.significance import (
    SIGNIFICANCE_LEVEL,
    PairedComparison,
    apply_holm_correction,
    compare_paired,
    estimate_mean,
)


def build_leaderboard(values: pd.DataFrame, groups: Array, metric: Metric, against: str | None) -> pd.DataFrame:
    """Return a row per column of `values` [cases, recommenders], best first, tested against `against` or the best."""
    estimates = [estimate_mean(values[name].to_numpy(), groups) for name in values]
    table = pd.DataFrame(estimates, index=values.columns, columns=[str(metric), "low", "high"])
    table.insert(0, "cases", values.count())
    table = table.sort_values(str(metric), ascending=False, kind="stable")
    if against is None:
        against = table.index[0]
    tests = [compare_paired(values[name].to_numpy(), values[against].to_numpy(), groups) for name in table.index]
    table = table.join(pd.DataFrame(tests, index=table.index, columns=PairedComparison._fields))
    if not metric.is_per_case:
        table[["low", "high", "gain_low", "gain_high", "p"]] = np.nan
        table[["wins", "ties", "losses"]] = 0
    table["p"] = apply_holm_correction(table["p"].mask(table.index == against).to_numpy())
    table["significant"] = table["p"] < SIGNIFICANCE_LEVEL
    table["against"] = against
    table["customers"] = np.where(table["cases"] > 0, len(np.unique(groups)), 0)
    return table
