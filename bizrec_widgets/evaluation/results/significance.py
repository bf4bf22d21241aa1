"""Confidence intervals and paired significance tests.

The cases of one customer are correlated, so the unit of every test and interval is the group.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array

SIGNIFICANCE_LEVEL = 0.05
_RESAMPLE_COUNT = 1000
_MAX_BOOTSTRAP_GROUP_COUNT = 10_000  # Above this, the normal interval agrees to three decimals.
_DECIMALS = 12  # Smaller differences are rounding errors, and must not break a tie.


class Estimate(NamedTuple):
    """A mean over cases, with its 95% interval."""

    mean: float
    low: float
    high: float


class PairedComparison(NamedTuple):
    """The difference between two recommenders. `gain` is a mean over cases; `wins`, `ties` and `losses` count
    customers.
    """

    gain: float
    gain_low: float
    gain_high: float
    wins: int
    ties: int
    losses: int
    p: float

    @property
    def customers(self) -> int:
        """The number of customers in the test."""
        return self.wins + self.ties + self.losses

    @property
    def is_reliable_gain(self) -> bool:
        """Whether the interval lies above 0 and the test is significant."""
        return self.gain_low > 0 and self.p < SIGNIFICANCE_LEVEL

    def describe(self) -> str:
        """Format the gain with its interval."""
        return f"{self.gain:+.3f} (95% interval {self.gain_low:+.3f} to {self.gain_high:+.3f})"


def compare_paired(values: Array, baseline: Array, groups: Array | None = None) -> PairedComparison:
    """Compare `values` with `baseline`, each [cases], over the cases where neither is NaN.

    The test is on the group means: exact McNemar if all are 0 or 1, else two-sided Wilcoxon. Without `groups`, each
    case is its own group.
    """
    from scipy import stats  # Imported lazily, as it takes 0.5 s.

    has_both = ~np.isnan(values + baseline)
    groups = np.arange(len(values))[has_both] if groups is None else groups[has_both]
    sums, sizes = _sum_by_group(values[has_both], groups)
    baseline_sums, _ = _sum_by_group(baseline[has_both], groups)
    group_gains = np.round((sums - baseline_sums) / sizes, _DECIMALS)
    wins = int(np.count_nonzero(group_gains > 0))
    losses = int(np.count_nonzero(group_gains < 0))
    if not len(group_gains):
        p = np.nan
    elif wins + losses == 0:
        p = 1.0
    elif np.isin([sums / sizes, baseline_sums / sizes], (0, 1)).all():
        p = stats.binomtest(wins, wins + losses).pvalue
    else:
        p = stats.wilcoxon(group_gains).pvalue
    gain = estimate_mean(np.round(values[has_both] - baseline[has_both], _DECIMALS), groups)
    ties = len(group_gains) - wins - losses
    return PairedComparison(gain.mean, gain.low, gain.high, wins, ties, losses, float(p))


def estimate_mean(values: Array, groups: Array | None = None) -> Estimate:
    """Return the mean of the non-NaN `values`, with a percentile bootstrap interval that resamples whole `groups`."""
    has_value = ~np.isnan(values)
    if not has_value.any():
        return Estimate(np.nan, np.nan, np.nan)
    groups = np.arange(len(values)) if groups is None else groups
    mean = float(values[has_value].mean())
    # Centring keeps the float32 resample sums accurate for values of any magnitude.
    deviations, sizes = _sum_by_group(values[has_value] - mean, groups[has_value])
    if len(sizes) < 2:
        return Estimate(mean, np.nan, np.nan)
    if len(sizes) > _MAX_BOOTSTRAP_GROUP_COUNT:
        margin = 1.96 * float(np.linalg.norm(deviations) / sizes.sum())
        return Estimate(mean, mean - margin, mean + margin)
    # Sort the groups by value, so that the interval does not depend on their ids.
    order = np.lexsort((sizes, np.round(deviations / sizes, _DECIMALS)))
    columns = np.column_stack([deviations[order], sizes[order]]).astype(np.float32)
    resampled_deviations, resampled_sizes = (_draw_resample_counts(len(sizes)) @ columns).T
    low, high = np.quantile(resampled_deviations / resampled_sizes, [0.025, 0.975]).tolist()
    return Estimate(mean, mean + min(low, 0), mean + max(high, 0))


def _sum_by_group(values: Array, groups: Array) -> tuple[Array, Array]:
    """Return the sum and the count of `values` for each distinct group."""
    _, group_of_value, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.bincount(group_of_value, values, minlength=len(sizes)), sizes


@lru_cache(maxsize=3)
def _draw_resample_counts(group_count: int) -> Array:
    """Return [resamples, groups]: how often each group is drawn in each bootstrap resample."""
    draws = np.random.default_rng(0).integers(group_count, size=(_RESAMPLE_COUNT, group_count), dtype=np.int16)
    return np.array([np.bincount(draw, minlength=group_count) for draw in draws], dtype=np.float32)


def apply_holm_correction(p_values: Array) -> Array:
    """Adjust `p_values` for multiple comparisons by Holm's step-down method. NaN entries are ignored.

    >>> apply_holm_correction(np.array([0.01, np.nan, 0.04, 0.03])).round(2).tolist()
    [0.03, nan, 0.06, 0.06]
    """
    test_count = np.count_nonzero(~np.isnan(p_values))
    ascending_order = np.argsort(p_values)[:test_count]
    corrected = np.full(len(p_values), np.nan)
    corrected[ascending_order] = np.maximum.accumulate(p_values[ascending_order] * np.arange(test_count, 0, -1)).clip(
        max=1
    )
    return corrected
