"""The selections table as arrays, and the amounts derived from them."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, with_values

# The optional column of the selections, and its value, that flag an item which was accepted but not ordered.
AGREEMENT_COLUMN = "is_agreement"
AGREEMENT_FLAG = "yes"
_QUANTITY_TOLERANCE = 1e-9  # Absorbs rounding error, as in 0.1 + 0.2 - 0.3.
_MAX_MARGIN_ABOVE_PRICE_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Lines:
    """The selections as [selections] arrays. A missing column is None, and a blank cell is NaN."""

    case: Array  # The case index.
    item: Array  # The item index.
    days: Array | None = None  # Days since 1970, including outliers.
    quantity: Array | None = None
    price: Array | None = None
    value: Array | None = None
    is_date_outlier: Array | None = None
    is_agreement: Array | None = None  # The case holds the item, but the row is no sale.

    @property
    def has_order_details(self) -> bool:
        """Whether any row has a date or an amount, so that the rows are order lines and not only holdings."""
        columns = (self.days, self.quantity, self.price, self.value)
        return coalesce_arrays(*columns) is not None

    def take(self, rows: Array) -> Lines:
        """Return the subset `rows`, given as a mask or as indices."""
        columns = {column.name: getattr(self, column.name) for column in fields(self)}
        return Lines(**{name: array[rows] for name, array in columns.items() if array is not None})

    def concatenate(self, added: Lines) -> Lines:
        """Append `added`, whose columns must be a subset of these. Its missing columns are filled with blanks."""
        columns = {}
        for column in fields(self):
            existing_values = getattr(self, column.name)
            if existing_values is not None:
                blanks = np.full(len(added.case), False if existing_values.dtype == bool else np.nan)
                added_values = getattr(added, column.name)
                columns[column.name] = np.concatenate(
                    [existing_values, blanks if added_values is None else added_values]
                )
        return Lines(**columns)

    @property
    def effective_quantity(self) -> Array:
        """The quantity, with 1 for a blank."""
        return np.ones(len(self.case)) if self.quantity is None else np.nan_to_num(self.quantity, nan=1.0)

    def build_interaction_matrix(self, shape: tuple[int, int]) -> Sparse:
        """Return [cases, items]: 1 where the quantities sum to more than 0."""
        totals = Sparse((self.effective_quantity, (self.case, self.item)), shape=shape)
        return with_values(totals, totals.data > _QUANTITY_TOLERANCE)

    def derive_unit_prices(self, list_prices: Array | None) -> Array | None:
        """Return [selections]: the line's price, else value / quantity, else the item's list price."""
        line_list_prices = None if list_prices is None else list_prices[self.item]
        return self._mask_agreements(
            coalesce_arrays(self.price, _divide_or_nan(self.value, self.quantity), line_list_prices)
        )

    def derive_quantities(self, unit_prices: Array | None) -> Array | None:
        """Return [selections]: the line's quantity, else value / price."""
        return self._mask_agreements(coalesce_arrays(self.quantity, _divide_or_nan(self.value, unit_prices)))

    def derive_values(self, unit_prices: Array | None) -> Array | None:
        """Return [selections]: the line's value, else quantity * price. A blank quantity counts as 1."""
        return coalesce_arrays(self.value, None if unit_prices is None else unit_prices * self.effective_quantity)

    def _mask_agreements(self, amounts: Array | None) -> Array | None:
        """Set `amounts` [selections] to NaN in the rows that are agreements."""
        if amounts is None or self.is_agreement is None:
            return amounts
        return coalesce_arrays(np.where(self.is_agreement, np.nan, amounts))


def coalesce_arrays(*arrays: Array | None) -> Array | None:
    """Return the elementwise first non-NaN value of `arrays`, or None if all values are NaN."""
    result = None
    for array in arrays:
        if array is not None:
            result = array if result is None else np.where(np.isnan(result), array, result)
    return None if result is None or np.isnan(result).all() else result


def compute_item_medians(numbers: Array, items: Array, item_count: int) -> Array:
    """Return [items]: the median of `numbers` [lines] for each item, or NaN for an item without lines."""
    return pd.Series(numbers).groupby(items).median().reindex(range(item_count)).to_numpy(dtype=float)


def normalize_margins(margins: Array, prices: Array | None) -> tuple[Array | None, Array | None]:
    """Return `margins` as shares of the price and as money per unit. Each result is [items] or None.

    The input holds shares if all values are within ±1, percentages if many exceed their price, and otherwise money.
    """
    if prices is None:
        prices = np.full(len(margins), np.nan)
    max_margin = np.nanmax(np.abs(margins))
    comparable_count = np.count_nonzero(~np.isnan(margins + prices))
    are_percentages = (
        max_margin <= 100 and np.count_nonzero(margins > prices) > _MAX_MARGIN_ABOVE_PRICE_SHARE * comparable_count
    )
    if max_margin <= 1:
        return margins, coalesce_arrays(margins * prices)
    if are_percentages:
        return margins / 100, coalesce_arrays(margins / 100 * prices)
    return coalesce_arrays(_divide_or_nan(margins, prices)), margins


def _divide_or_nan(numerators: Array | None, denominators: Array | None) -> Array | None:
    """Divide elementwise, with NaN for a zero denominator. Return None if either argument is None."""
    if numerators is None or denominators is None:
        return None
    return numerators / np.where(denominators == 0, np.nan, denominators)
