"""The dated purchases of a partition, aggregated by customer and item."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, get_row_indices
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries

DEFAULT_HORIZON_DAYS = 60
# Half-lives of a purchase's weight, as multiples of the time scale, which is usually the horizon.
HALF_LIVES = {"days": 0.05, "week": 0.12, "weeks": 0.33, "months": 1.0, "long": 2.0, "ever": np.inf}


def count_history_days(cases: CaseBase) -> int:
    """Return the number of days from the first date to the last, or 0 without dates."""
    if cases.today is None or cases.first_day is None:
        return 0
    return int(cases.today - cases.first_day)


def compute_default_horizon(cases: CaseBase) -> int:
    """Return `DEFAULT_HORIZON_DAYS`, or a quarter of the history's length if that is less."""
    return min(count_history_days(cases) // 4, DEFAULT_HORIZON_DAYS)


def has_repeat_purchases(cases: CaseBase) -> bool:
    """Return whether any customer has bought an item on two different days."""
    if cases.days is None:
        return False
    dated = cases.purchases & ~np.isnan(cases.days)
    pair = (cases.selected[0].astype(np.int64) * len(cases.items) + cases.selected[1])[dated]
    order = pair.argsort(kind="stable")
    return bool(((np.diff(pair[order]) == 0) & (np.diff(np.floor(cases.days[dated][order])) != 0)).any())


@dataclass(frozen=True, eq=False)
class PurchaseHistory:
    """Purchases, which are (customer, item, day), and pairs, which are (customer, item).

    Ages are in days before today. Purchases are sorted by customer, item and age, so those of a pair are contiguous,
    newest first.
    """

    shape: tuple[int, int]  # partition cases, partition items
    time_scale: int  # days
    customer: Array  # [purchases]
    item: Array  # [purchases]
    age: Array  # [purchases]
    # [purchases]: the centred logs of price, quantity and line value, where recorded
    amounts: dict[str, Array]
    pair_starts: Array  # [pairs]: the index of the pair's newest purchase

    @classmethod
    def from_partition(cls, partition: Partition, time_scale: int) -> PurchaseHistory:
        """Aggregate a partition of a dated case base. An undated purchase is assigned to the first day."""
        cases = partition.case_base
        assert cases.days is not None and cases.today is not None
        customer = _invert_indices(partition.cases, len(cases))[cases.selected[0]]
        item = _invert_indices(partition.items, len(cases.items))[cases.selected[1]]
        rows = np.flatnonzero(cases.purchases & (customer >= 0))
        day_count = count_history_days(cases) + 1
        age = np.nan_to_num(cases.today - cases.days[rows], nan=day_count).clip(0, day_count - 1).astype(np.int64)
        item_count = len(partition.items)
        keys, purchase = np.unique((customer[rows] * item_count + item[rows]) * day_count + age, return_inverse=True)
        pair, age = np.divmod(keys, day_count)
        customer, item = np.divmod(pair, item_count)
        amount_columns = {"price": cases.prices, "quantity": cases.quantities, "line value": cases.line_values}
        amounts = {
            name: np.bincount(purchase, _compute_centred_logs(values[rows])) / np.bincount(purchase)
            for name, values in amount_columns.items()
            if values is not None
        }
        pair_starts = np.flatnonzero(np.diff(pair, prepend=-1))
        return cls((len(partition.cases), item_count), time_scale, customer, item, age, amounts, pair_starts)

    def compute_decay(self, age: Array, half_life: str) -> Array:
        """Return the exponential decay factor after `age` days. `half_life` is a key of `HALF_LIVES`."""
        return np.exp2(-age / (HALF_LIVES[half_life] * self.time_scale))

    @cached_property
    def pair_customer(self) -> Array:
        """[pairs]"""
        return self.customer[self.pair_starts]

    @cached_property
    def pair_item(self) -> Array:
        """[pairs]"""
        return self.item[self.pair_starts]

    @cached_property
    def pair_keys(self) -> Array:
        """[pairs], ascending: customer × item count + item."""
        return self.pair_customer * self.shape[1] + self.pair_item

    @cached_property
    def last_purchase_age(self) -> Array:
        """[pairs]"""
        return self.age[self.pair_starts]

    @cached_property
    def first_purchase_age(self) -> Array:
        """[pairs]"""
        return np.maximum.reduceat(self.age, self.pair_starts)

    def sum_by_pair(self, values: Array) -> Array:
        """[purchases] -> [pairs]"""
        return np.add.reduceat(values, self.pair_starts)

    def sum_by_item(self, pair_values: Array) -> Array:
        """[pairs] -> [items]"""
        return np.bincount(self.pair_item, pair_values, self.shape[1])

    def to_matrix(self, pair_values: Array) -> Sparse:
        """[pairs] -> [customers, items]"""
        return Sparse((pair_values, (self.pair_customer, self.pair_item)), shape=self.shape)

    @cached_property
    def buyer_counts(self) -> dict[str, Array]:
        """By half-life, [items]: the number of buyers, each decayed by the age of their last purchase."""
        return {
            half_life: self.sum_by_item(self.compute_decay(self.last_purchase_age, half_life))
            for half_life in HALF_LIVES
        }


def _invert_indices(indices: Array, size: int) -> Array:
    """Return [size]: the index of each integer in `indices`, or -1 if it is missing."""
    inverse = np.full(size, -1, np.int64)
    inverse[indices] = np.arange(len(indices))
    return inverse


def _compute_centred_logs(amounts: Array) -> Array:
    """Return log(amount / geometric mean), which is independent of the unit, and 0 for a missing amount."""
    is_known = amounts > 0
    logs = np.zeros(len(amounts))
    if is_known.any():
        logs[is_known] = np.log(amounts[is_known])
        logs[is_known] -= logs[is_known].mean()
    return logs


@dataclass(frozen=True, eq=False)
class OwnPurchases:
    """The purchase history of known customers, restricted to the items that their queries show."""

    shown: Sparse  # [queries, partition items]
    customer: Array  # [queries]: indices into the partition cases
    pair: Array  # [entries of `shown`]: its pair, or -1 for an item that the history lacks
    age: Array  # [entries of `shown`]: of its last purchase

    @classmethod
    def from_queries(cls, queries: Queries, history: PurchaseHistory) -> OwnPurchases:
        shown = queries.shown_in_partition.sorted_indices()
        customer = queries.partition.cases.searchsorted(queries.own_case)[queries.profile]
        keys = customer[get_row_indices(shown)] * history.shape[1] + shown.indices
        pair = history.pair_keys.searchsorted(keys).clip(max=len(history.pair_keys) - 1)
        is_known = history.pair_keys[pair] == keys
        return cls(
            shown, customer, np.where(is_known, pair, -1), np.where(is_known, history.last_purchase_age[pair], 0)
        )

    def gather_pair_values(self, pair_values: Array, default: float) -> Array:
        """Map [pairs] to [entries of `shown`]. An item that the history lacks gets `default`, as if bought today."""
        return np.where(self.pair >= 0, pair_values[self.pair], default)

    def to_matrix(self, values: Array) -> Sparse:
        """[entries of `shown`] -> [queries, partition items]"""
        return Sparse((values, self.shown.indices, self.shown.indptr), shape=self.shown.shape)
