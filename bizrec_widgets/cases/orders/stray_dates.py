"""Detect outlier dates, such as a mistyped year, so that they do not shift `CaseBase.today`."""

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array

_MIN_TRAILING_GAP_DAYS = 7
_MIN_LEADING_GAP_DAYS = 180
_MAX_PLAUSIBLE_GAP_DAYS = 3650
_MIN_DISTINCT_DATE_COUNT = 5  # Fewer dates give no estimate of the typical gap.
_MAX_OUTLIER_SHARE = 0.05  # As a share of all orders.
_MAX_OBSERVED_TO_EXPECTED_RATIO = 0.02
_MIN_EXPECTED_COUNT_FOR_SINGLE_OUTLIER = 15


def find_outlier_dates(days: Array, case_indices: Array) -> Array:
    """Return [selections]: whether each of `days` is an outlier. `case_indices` is each selection's case.

    An *order* is a (case, day) pair. Scanning outward from the interquartile range of the orders, all dates beyond the
    first unusually long gap are outliers if their order count is far below the count expected within the gap. So
    regular trade after a holiday is valid, whereas a single line after it is an outlier.
    """
    is_dated = ~np.isnan(days)
    if not is_dated.any():
        return np.zeros(len(days), dtype=bool)
    case_count = int(case_indices.max()) + 1
    orders = pd.unique(days[is_dated].astype(np.int64) * case_count + case_indices[is_dated])
    order_days, counts = np.unique(orders // case_count, return_counts=True)
    last_day = _find_last_inlier_day(order_days, counts, _MIN_TRAILING_GAP_DAYS)
    # Sparse early orders are common. They are outliers only if they more than double the date range.
    span = last_day - int(order_days[counts.cumsum().searchsorted(_MAX_OUTLIER_SHARE * len(orders), "right")])
    min_gap_days = min(max(span, _MIN_LEADING_GAP_DAYS), _MAX_PLAUSIBLE_GAP_DAYS)
    first_day = -_find_last_inlier_day(-order_days[::-1], counts[::-1], min_gap_days)
    return (days > last_day) | (days < first_day)


def _find_last_inlier_day(days: Array, counts: Array, min_gap_days: int) -> int:
    """Return the day before the first gap that only outliers follow. `counts` are the orders on the ascending
    `days`.
    """
    cumulative_counts = counts.cumsum()
    total = cumulative_counts[-1]
    lower_quartile, upper_quartile = cumulative_counts.searchsorted([0.25 * total, 0.75 * total])
    gaps = np.diff(days)
    for index in np.flatnonzero(gaps > min_gap_days):
        if index < upper_quartile:
            continue
        gap = gaps[index]
        earlier_gaps = gaps[lower_quartile:index]
        typical_gap = np.quantile(earlier_gaps, 0.95) if len(earlier_gaps) else 0
        if gap <= 2 * typical_gap:
            continue
        if gap > _MAX_PLAUSIBLE_GAP_DAYS:
            return int(days[index])
        later_order_count = total - cumulative_counts[index]
        orders_per_day = counts[lower_quartile : index + 1].sum() / (days[index] - days[lower_quartile] + 1)
        expected_count = orders_per_day * gap
        is_single_outlier = later_order_count == 1 and expected_count >= _MIN_EXPECTED_COUNT_FOR_SINGLE_OUTLIER
        is_sparse = is_single_outlier or later_order_count <= _MAX_OBSERVED_TO_EXPECTED_RATIO * expected_count
        if is_sparse and later_order_count <= _MAX_OUTLIER_SHARE * total and index + 1 >= _MIN_DISTINCT_DATE_COUNT:
            return int(days[index])
    return int(days[-1])
