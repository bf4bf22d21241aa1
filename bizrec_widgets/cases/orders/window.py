"""Split a dated case base at a day. Time splits, backtests and probability calibration share this split."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.cases.assembly import apply_rules, wrap_frame
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.orders.stray_dates import find_outlier_dates
from bizrec_widgets.cases.revision import drop_items
from bizrec_widgets.cases.schema.columns import ITEM_AMOUNTS


@dataclass(frozen=True, eq=False)
class Window:
    """The `day_count` days up to and including `last_day` (days since 1970), and the history before them.

    Recommenders are fitted on `before`. It has fewer cases and items than `cases`, and therefore other indices.
    """

    cases: CaseBase
    last_day: float
    day_count: int

    @cached_property
    def during(self) -> CaseBase:
        """All cases and items, with the lines dated in the window."""
        days = self._raw_days
        return self.cases.with_selections((days > self.last_day - self.day_count) & (days <= self.last_day))

    @cached_property
    def earlier(self) -> CaseBase:
        """All cases and items, with the lines dated before the window, except leading outliers among those lines."""
        rows = np.flatnonzero(self._raw_days <= self.last_day - self.day_count)
        days = self._raw_days[rows]
        first_day = days[~find_outlier_dates(days, self.cases.lines.case[rows])].min(initial=np.inf)
        earlier = self.cases.with_selections(rows[days >= first_day])
        return replace(earlier, lines=replace(earlier.lines, is_date_outlier=None))

    @cached_property
    def history(self) -> CaseBase:
        """`earlier`, with the median prices paid in its lines as list prices and with the rules as of its last date.

        The list prices remain only if none of those lines has a price, since money then has no other unit.
        """
        earlier = self.earlier
        paid_prices = _clear_amounts(earlier, "price").item_prices
        if paid_prices is not None:
            earlier = _set_amounts(earlier, "price", paid_prices)
        return apply_rules(earlier, wrap_frame("rules", earlier.rules))

    @cached_property
    def before_with_money(self) -> CaseBase:
        """`history` without the cases and items that have no line in it. Its prices and margins value the offers."""
        history = self.history
        later_items = np.setdiff1d(np.arange(len(history.items)), history.lines.item)
        return drop_items(history.without(history.case_ids.delete(history.lines.case)), later_items)

    @cached_property
    def before(self) -> CaseBase:
        """The training data: `before_with_money` without today's list prices and margins, with the same indices."""
        cases = _clear_amounts(self.before_with_money, "margin")
        return _clear_amounts(cases, "price") if cases.lines.derive_unit_prices(None) is None else cases

    @cached_property
    def item_indices(self) -> Array:
        """[items of `before`]: the index in `cases`."""
        return np.unique(self.history.lines.item)

    @cached_property
    def bought(self) -> Sparse:
        """[cases of `before`, items of `before`]: 1 where the customer bought the item in the window."""
        return self.restrict_matrix(self.during.matrix)

    def restrict_matrix(self, matrix: Sparse) -> Sparse:
        """Return the rows and columns of `matrix` [all cases, all items] that `before` has."""
        return matrix[np.unique(self.history.lines.case)][:, self.item_indices]

    @property
    def _raw_days(self) -> Array:
        """[selections]: the dates including outliers, because later lines affect which dates are outliers."""
        assert self.cases.lines.days is not None
        return self.cases.lines.days


def _set_amounts(cases: CaseBase, amount: str, values: Array) -> CaseBase:
    """Write `values` [items] to each column of the item list that holds `amount` ("price" or "margin")."""
    keys = set(map(normalize_header, ITEM_AMOUNTS[amount]))
    cells = pd.Series([to_cell_text(value) for value in values.tolist()], cases.items.index, dtype=object)
    columns = {header: cells for header in cases.items if normalize_header(header) in keys}
    return replace(cases, items=cases.items.assign(**columns))


def _clear_amounts(cases: CaseBase, amount: str) -> CaseBase:
    """Blank each column of the item list that holds `amount`."""
    return _set_amounts(cases, amount, np.full(len(cases.items), np.nan))
