"""Model of the expected spend, given a purchase.

A customer's spend on an item within one horizon is a product: base spend × item factor × customer factor, and for a
repeat purchase × a factor for the pair. The factors are fitted on logarithms, and shrink to 1 with few sales. Outliers
are excluded first, so one huge line or account cannot move the estimates of other customers. Free sales have no
logarithm; they scale the item factor.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets.cases.casebase import CaseBase

# Shrinkage priors: the sale count at which an effect is shrunk by half.
_ITEM_PRIOR_SALES = 2.0
_CUSTOMER_PRIOR_SALES = 3.0
_PAIR_PRIOR_SALES = 1.0
_BACKFITTING_ITERATION_COUNT = 4
_MEDIAN_PRIOR_COUNT = 2  # Zeros added to each group, so that a single value cannot move the group's median.
_OUTLIER_DEVIATIONS = 4.0  # In robust standard deviations of the log spend.
_MIN_OUTLIER_RATIO = 20.0  # Lower bound on the threshold, for data whose sales are nearly all equal.
_MIN_BUYER_COUNT = 3  # With fewer, one outlier moves the median price paid.
_MAD_TO_STANDARD_DEVIATION = 1.4826


@dataclass(frozen=True)
class SpendModel:
    """The expected spend on an item within a horizon, given a purchase."""

    first_purchase_spend: Array  # [items]: for a customer with factor 1 and no earlier purchase of the item
    customer_factors: Array  # [cases]
    repeat_factors: Sparse  # [cases, items]: for the pairs with earlier sales

    def predict_spend(self, customers: Array, items: Array) -> Array:
        """Return [customers, items]. Both arguments are indices in the case base."""
        table = np.outer(self.customer_factors[customers], self.first_purchase_spend[items])
        repeats = self.repeat_factors[customers][:, items].tocoo()
        table[repeats.row, repeats.col] *= repeats.data
        return table


class _Inliers(NamedTuple):
    """Masks [sales] of the sales that each level of the model is fitted on."""

    shared: Array  # Item factors and levels, which affect every customer.
    customer: Array
    pair: Array


def fit_spend_model(cases: CaseBase, horizon: int | None) -> SpendModel | None:
    """Fit the model to the sales in windows of `horizon` days, or of all time. None if no line has a value."""
    sales = _sum_sales_by_window(cases, horizon)
    if sales.empty or cases.has_unconverted_amounts:
        return None
    paid_shares = _compute_paid_shares(cases, sales)
    sales = sales[sales["spend"] > 0]
    if sales.empty:
        return SpendModel(np.zeros(len(cases.items)), np.ones(len(cases)), Sparse(cases.matrix.shape))
    customer = sales["customer"].to_numpy()
    item = sales["item"].to_numpy()
    is_repeat = sales.duplicated(["customer", "item"]).to_numpy()
    log_spend = np.log(sales["spend"].to_numpy())
    pairs, pair = np.unique(customer * len(cases.items) + item, return_inverse=True)
    inliers = _find_inliers(cases, customer, item, pair, log_spend)
    is_shared_inlier = inliers.shared

    item_priors = _predict_log_spend_from_price(cases, item[is_shared_inlier], log_spend[is_shared_inlier])
    item_effects = item_priors
    customer_effects = np.zeros(len(cases))
    for _ in range(_BACKFITTING_ITERATION_COUNT):
        residuals = log_spend - item_priors[item] - customer_effects[customer]
        item_effects = item_priors + _compute_shrunk_means(
            item, residuals, is_shared_inlier, len(cases.items), _ITEM_PRIOR_SALES
        )
        residuals = log_spend - item_effects[item]
        customer_effects = _compute_shrunk_means(
            customer, residuals, inliers.customer, len(cases), _CUSTOMER_PRIOR_SALES
        )
    residuals = log_spend - item_effects[item] - customer_effects[customer]
    pair_effects = _compute_shrunk_means(pair, residuals, inliers.pair, len(pairs), _PAIR_PRIOR_SALES)

    # A mean of logarithms lies below the mean, which Duan's smearing factor corrects. It averages ratios, not
    # amounts, so a large account has no more weight per sale than a small one.
    is_used = is_shared_inlier & inliers.customer
    first_level = _compute_smearing_factor(residuals[is_used & ~is_repeat], default=1.0)
    repeat_level = _compute_smearing_factor((residuals - pair_effects[pair])[is_used & is_repeat], default=first_level)
    repeat_factors = np.exp(pair_effects) * repeat_level / first_level
    return SpendModel(
        first_purchase_spend=np.exp(item_effects) * first_level * paid_shares,
        customer_factors=np.exp(customer_effects),
        repeat_factors=Sparse((repeat_factors, np.divmod(pairs, len(cases.items))), shape=cases.matrix.shape),
    )


def compute_margin_shares(cases: CaseBase) -> Array:
    """Return [items]: the share of the revenue that counts as value.

    It is 1 if no item has a margin. Otherwise missing margins are imputed with the median.
    """
    if cases.item_margins is None or np.isnan(cases.item_margins).all():
        return np.ones(len(cases.items))
    return np.where(np.isnan(cases.item_margins), np.nanmedian(cases.item_margins), cases.item_margins)


def compute_sales_values(cases: CaseBase) -> Sparse | None:
    """Return [cases, items]: the revenue of each pair net of returns, or the margin on it. None without prices."""
    if cases.line_values is None or cases.has_unconverted_amounts:
        return None
    values = np.nan_to_num(cases.line_values) * compute_margin_shares(cases)[cases.selected[1]]
    return Sparse((values, cases.selected), shape=cases.matrix.shape)


def _sum_sales_by_window(cases: CaseBase, horizon: int | None) -> pd.DataFrame:
    """Return the `spend` of each `customer`, `item` and `window` that has a paid or a free sale.

    A spend of 0 is a free sale. Lines without a value, and windows that returns cancel out, have no row.
    """
    values = np.full(len(cases.selections), np.nan) if cases.line_values is None else cases.line_values
    lines = pd.DataFrame({"customer": cases.selected[0], "item": cases.selected[1], "window": 0.0, "spend": values})
    if horizon and cases.days is not None and cases.today is not None:
        lines["window"] = np.nan_to_num((cases.days - cases.today - 1) // horizon, nan=-np.inf)
    lines["free_line_count"] = (values == 0) & cases.purchases
    sales = lines.groupby(["customer", "item", "window"], as_index=False).sum()
    return sales[(sales["spend"] > 0) | ((sales["spend"] == 0) & (sales["free_line_count"] > 0))]


def _compute_paid_shares(cases: CaseBase, sales: pd.DataFrame) -> Array:
    """Return [items]: the share of the sales that were not free. Without sales it is 0 at a price of 0, else 1."""
    shares = (sales["spend"] > 0).groupby(sales["item"]).mean().reindex(range(len(cases.items))).to_numpy(dtype=float)
    return np.where(np.isnan(shares), 1 if cases.item_prices is None else cases.item_prices != 0, shares)


def _find_inliers(cases: CaseBase, customer: Array, item: Array, pair: Array, log_spend: Array) -> _Inliers:
    """Subtract the item, customer and pair medians in turn, and flag the sales with small residuals after each step.

    A consistently large account is thus an outlier for the shared factors, but not for its own.
    """
    # Each customer counts once in an item's median, however often it bought the item.
    by_pair = pd.DataFrame({"item": item, "log_spend": log_spend}).groupby(pair)
    pair_item = by_pair["item"].first().to_numpy()
    pair_log_spend = by_pair["log_spend"].median().to_numpy()
    baseline = _predict_log_spend_from_price(cases, pair_item, pair_log_spend)
    baseline += np.median(pair_log_spend - baseline[pair_item])
    baseline += _compute_shrunk_medians(pair_item, pair_log_spend - baseline[pair_item], len(cases.items))

    after_item = log_spend - baseline[item]
    after_customer = after_item - _compute_shrunk_medians(customer, after_item, len(cases))[customer]
    after_pair = after_customer - _compute_shrunk_medians(pair, after_customer, len(pair_item))[pair]
    deviation = _MAD_TO_STANDARD_DEVIATION * np.median(np.abs(after_item))
    threshold = max(_OUTLIER_DEVIATIONS * deviation, np.log(_MIN_OUTLIER_RATIO))
    return _Inliers(*(np.abs(residuals) <= threshold for residuals in (after_item, after_customer, after_pair)))


def _compute_shrunk_medians(groups: Array, values: Array, group_count: int) -> Array:
    """Return [groups]: the median of each group's `values` together with `_MEDIAN_PRIOR_COUNT` zeros."""
    prior_groups = np.tile(np.arange(group_count), _MEDIAN_PRIOR_COUNT)
    padded = pd.Series(np.concatenate([values, np.zeros(len(prior_groups))]))
    return padded.groupby(np.concatenate([groups, prior_groups])).median().to_numpy()


def _compute_smearing_factor(residuals: Array, default: float) -> float:
    """Return the mean ratio of actual to fitted spend from log `residuals`, or `default` if there are none."""
    return float(np.exp(residuals).mean()) if len(residuals) else default


def _predict_log_spend_from_price(cases: CaseBase, item: Array, log_spend: Array) -> Array:
    """Return [items]: the log spend predicted by a linear regression on the log price."""
    log_prices = _compute_log_prices(cases)
    is_priced = ~np.isnan(log_prices[item])
    if len(np.unique(log_prices[item][is_priced])) < 2:
        return np.full(len(cases.items), log_spend.mean())
    slope, intercept = np.polyfit(log_prices[item][is_priced], log_spend[is_priced], 1)
    return np.where(np.isnan(log_prices), log_spend.mean(), intercept + slope * log_prices)


def _compute_log_prices(cases: CaseBase) -> Array:
    """Return [items]: the log price, or NaN. Prices with few buyers are clipped to the range of the others.

    Such a price is the median of one or two customers' lines, so an outlier would otherwise go undetected.
    """
    prices = np.full(len(cases.items), np.nan) if cases.item_prices is None else cases.item_prices
    log_prices = np.log(np.where(prices > 0, prices, np.nan))
    is_confirmed = np.bincount(cases.matrix.indices, minlength=len(prices)) >= _MIN_BUYER_COUNT
    if cases.list_prices is not None:
        is_confirmed |= cases.list_prices > 0
    confirmed = log_prices[is_confirmed & (prices > 0)]
    return np.clip(log_prices, confirmed.min(), confirmed.max()) if len(confirmed) else log_prices


def _compute_shrunk_means(groups: Array, values: Array, mask: Array, group_count: int, prior_count: float) -> Array:
    """Return each group's mean of the `values` in `mask`, as if the group also held `prior_count` zeros."""
    return np.bincount(groups, values * mask, group_count) / (np.bincount(groups, mask, group_count) + prior_count)
