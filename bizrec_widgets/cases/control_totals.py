"""`ControlTotals`: the figures of an import that a user can check against the source system."""

from collections.abc import Mapping
from dataclasses import dataclass

from bizrec_widgets._utils import markup
from bizrec_widgets.errors import pluralize


@dataclass(frozen=True, repr=False)
class ControlTotals:
    """The row counts and sums of an import, to check against the source system.

    Attributes
    ----------
    table : str
        The table whose rows are counted: that of the lines, or of the cases if their items are in its cells.
    read_row_count, used_row_count : int
        Its data rows, and those that reached the case base. The difference is `excluded_row_count`.
    excluded_rows : mapping
        The number of its excluded rows by reason. A row counts under the first reason that applies.
    unread_tables : mapping
        The number of rows by name, for the tables that were not read.
    case_count, customer_count, item_count : int
        All cases; the distinct customers that have a line; the distinct items on the lines.
    line_count, return_count : int
        The lines, and those of them with a quantity of 0 or less, which offset purchases.
    first_date, last_date : str or None
        The date range of the lines, in ISO format, without outliers.
    total_value, return_value : float or None
        The sum of the values of all lines, and of those in `return_count`. Their difference is the gross value.
    currency : str or None
        The currency of `total_value`, if it is known.
    warnings : tuple of str
        Other findings that affect the figures, such as error cells or lines without a value.

    Examples
    --------
    >>> import pandas as pd
    >>> import bizrec_widgets as bz
    >>> lines = pd.DataFrame({"Customer": ["A", "Guest", "B"], "Product": ["x", "y", "y"], "Amount": [5, 7, 1.5]})
    >>> bz.load(lines, currency="EUR").control_totals
    Rows of cases: 3 read, 2 used, 1 left out
    Left out: 1 row, as 'Customer' is 'Guest'
    Lines: 2 lines, 2 customers, 2 items
    Total value: 6.50 EUR
    """

    table: str
    read_row_count: int
    used_row_count: int
    excluded_rows: Mapping[str, int]
    unread_tables: Mapping[str, int]
    case_count: int
    customer_count: int
    item_count: int
    line_count: int
    return_count: int
    first_date: str | None
    last_date: str | None
    total_value: float | None
    return_value: float | None
    currency: str | None
    warnings: tuple[str, ...]

    @property
    def excluded_row_count(self) -> int:
        """The number of excluded rows of `table`, over all reasons."""
        return sum(self.excluded_rows.values())

    def __repr__(self) -> str:
        return "\n".join(f"{label}: {text}" for label, text in self.entries)

    def _repr_html_(self) -> str:
        return markup.wrap_with_stylesheet(markup.render_entries(self.entries))

    @property
    def entries(self) -> list[tuple[str, str]]:
        """The label and the text of each figure that applies."""
        rows = f"{self.read_row_count:,} read, {self.used_row_count:,} used, {self.excluded_row_count:,} left out"
        entries = [(f"Rows of {self.table}", rows)]
        entries += [
            ("Left out", f"{pluralize(count, 'row')}, as {reason}") for reason, count in self.excluded_rows.items()
        ]
        lines = pluralize(self.line_count, "line")
        if self.return_count:
            lines += f" ({self.return_count:,} with a quantity of 0 or less)"
        entries.append(
            ("Lines", f"{lines}, {pluralize(self.customer_count, 'customer')}, {pluralize(self.item_count, 'item')}")
        )
        if self.first_date is not None:
            entries.append(("Dates", f"{self.first_date} to {self.last_date}"))
        if self.total_value is not None:
            value = f"{self.total_value:,.2f} {self.currency or '(no currency stated)'}"
            if self.return_value:
                value += f", or {self.total_value - self.return_value:,.2f} without returns"
            entries.append(("Total value", value))
        if self.unread_tables:
            tables = [f"{name} ({pluralize(count, 'row')})" for name, count in self.unread_tables.items()]
            entries.append(("Tables not read", ", ".join(tables)))
        return entries + [("Check", warning) for warning in self.warnings]
