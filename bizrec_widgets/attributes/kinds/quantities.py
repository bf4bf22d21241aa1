"""Ordered kinds: numbers, ordinals and dates. A value is a float, and a blank is NaN."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import ClassVar

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.dates import format_dates, infer_date_orders, parse_date, parse_dates, read_days
from bizrec_widgets._utils.parsing.numbers import disambiguate_decimal, is_number, parse_typed_number, read_numbers
from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import to_cell_text
from bizrec_widgets.attributes.comparator import Comparator
from bizrec_widgets.attributes.distances import (
    NumericComparator,
    NumericMeasure,
    compare_by_level,
    compare_by_log_range,
    compare_by_range,
    compare_by_rank,
)
from bizrec_widgets.attributes.kind import BLANK_SEGMENT, OTHER_SEGMENT, AttributeKind, FormField
from bizrec_widgets.errors import InputError, suggest_spelling

_GRID_WEIGHTS_BY_OCTAVES = {4: 1.0, 1: 1.0, 0.25: 0.5}
_GRID_WEIGHTS_BY_DAYS = {1461: 1.0, 365: 1.0, 91: 0.5}
_LEVEL_WEIGHT = 0.7
_MIN_GROUPED_VALUE = 10_000
_MAX_EXACT_INTEGER = 2**53


class Number(AttributeKind):
    """Numbers are compared by rank, which is robust to outliers, or on a linear or logarithmic scale."""

    name = "number"
    label = "Number"
    description = "An amount, such as the staff. The closer two numbers are, the more alike."
    options: ClassVar[tuple[str, ...]] = ("scale", "bins")
    is_numeric = True
    makes_nodes = False
    is_in_default_graph = False
    editor = "curve"

    def parse(self, text: str) -> float:
        """Parse a number with the source file's decimal separator, so that "1.200" has the same value in a query."""
        number = parse_typed_number(text, self.context.decimal)
        if number is None:
            raise InputError(f"{self.column!r} takes a number, not {text!r}. Write plain digits, or leave it out.")
        return number

    def format_value(self, value: float) -> str:
        """Format `value` in plain digits with a decimal point, such that `parse` returns it."""
        if float(value).is_integer() and abs(value) < _MAX_EXACT_INTEGER:
            return str(int(value))  # Fast path for the common case.
        text = to_cell_text(value)
        # With a decimal comma, "1.234" would be parsed as 1234. "1.2340" is unambiguous.
        return disambiguate_decimal(text) if self.context.decimal == "," else text

    def normalize_cell(self, value: object) -> str:
        """Format a number as cell text. A Python number bypasses the text parser."""
        if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
            return self.format_value(float(to_cell_text(value)))
        return self.format_value(self.parse_cell(to_cell_text(value)))

    def read(self, table: Table) -> Array:
        """Parse the column with one decimal separator for all cells."""
        return read_numbers(table, self.column)

    def normalize_cells(self, cells: Array, values: Array) -> Array:
        """Format all values uniformly, without thousands separators or units."""
        codes, distinct_values = pd.factorize(values)
        return np.array([*map(self.format_value, distinct_values.tolist()), ""], dtype=object)[codes]

    def build_vocabulary(self, cells: pd.Series) -> None:
        """Return None, since any number is valid."""

    def _select_measure(self) -> NumericMeasure:
        """Return the measure for the attribute's `scale` and `bins`."""
        if self.attribute.scale == "log":
            return partial(compare_by_log_range, bins=self.attribute.bins)
        if self.attribute.scale == "linear" or self.attribute.bins:
            return partial(compare_by_range, bins=self.attribute.bins)
        return compare_by_rank

    def fit(self, values: Array, partition_cases: Array) -> Comparator:
        return NumericComparator(self._select_measure(), values, partition_cases)

    def features(self, value: float) -> dict[str, float]:
        """Interpolate `value` between its two nearest grid points on each of three fixed logarithmic grids."""
        if value == 0:
            return {str(value): 1.0}
        features: dict[str, float] = {}
        for octaves, weight in _GRID_WEIGHTS_BY_OCTAVES.items():
            features |= _interpolate_grid_features(f"{value > 0} {octaves}", math.log2(abs(value)) / octaves, weight)
        return features

    def fit_term_extractor(self, training_values: Array) -> Callable[[float], list[str]]:
        """Return a function from a number to its quartile among `training_values`."""
        if np.isnan(training_values).all():
            return self.terms
        return partial(_get_quartile_terms, np.nanquantile(training_values, [0.25, 0.5, 0.75]))

    def nodes(self, value: float) -> list[str]:
        return []

    def assign_segments(self, cells: pd.Series | Array, values: Array) -> tuple[pd.Series, list[str]]:
        """Group the cases by quartile."""
        return assign_quartile_segments(values)

    def format_for_display(self, value: float) -> str:
        """Format `value` at full precision. Thousands separators start at five digits, so that years have none."""
        digits = to_cell_text(value)
        return digits if abs(value) < _MIN_GROUPED_VALUE else f"{Decimal(digits):,f}"

    def build_form_field(self, cells: pd.Series) -> FormField:
        return FormField("number")


class Ordinal(Number):
    """Values are declared levels, and their distance is counted in steps. Without levels they must be numbers."""

    name = "ordinal"
    label = "Ordered levels"
    description = "Steps in an order, such as small, medium and large. Neighbouring steps are partly alike."
    options = ("levels",)

    def parse(self, text: str) -> float:
        """Return the zero-based index of the level."""
        levels = self.attribute.levels
        if not levels:
            return super().parse(text)
        keys = [level.casefold() for level in levels]
        if text.casefold() not in keys:
            raise InputError(f"{text!r} is no level of {self.column!r}. {suggest_spelling(text, levels)}")
        return float(keys.index(text.casefold()))

    def format_value(self, value: float) -> str:
        """Return the level with the index `value`."""
        if self.attribute.levels and not math.isnan(value):
            return self.attribute.levels[int(value)]
        return super().format_value(value)

    def normalize_cell(self, value: object) -> str:
        """Return the level in the schema's spelling."""
        return (
            self.format_value(self.parse_cell(to_cell_text(value)))
            if self.attribute.levels
            else super().normalize_cell(value)
        )

    def read(self, table: Table) -> Array:
        """Parse the column. Reject a cell that is not a declared level or, without levels, not a number."""
        cells = table.frame[self.column]
        levels = self.attribute.levels
        if not levels:
            problem = '{} has no place in an order. Give the schema its levels, such as levels = ["low", "high"].'
            table.reject_cells(
                self.column, cells.isin([text for text in cells.unique() if not is_number(text)]), problem
            )
            return super().read(table)
        is_known = cells.str.casefold().isin(["", *(level.casefold() for level in levels)])
        table.reject_cells(
            self.column, ~is_known, "{} is not among the schema's levels. Add it there, or correct it.", levels
        )
        return AttributeKind.read(self, table)

    def normalize_cells(self, cells: Array, values: Array) -> Array:
        """Keep levels unchanged, and format numbers uniformly."""
        return cells if self.attribute.levels else super().normalize_cells(cells, values)

    def _select_measure(self) -> NumericMeasure:
        """Return the distance in levels, or the linear distance if there are no levels."""
        return (
            partial(compare_by_level, level_count=len(self.attribute.levels))
            if self.attribute.levels
            else compare_by_range
        )

    def features(self, value: float) -> dict[str, float]:
        """Return a cumulative encoding, one feature per level up to `value`, so that adjacent levels share most
        features.
        """
        if not self.attribute.levels:
            return super().features(value)
        return {f"≥{level}": _LEVEL_WEIGHT for level in range(int(value) + 1)}

    def fit_term_extractor(self, training_values: Array) -> Callable[[float], list[str]]:
        """Use the level itself as the term."""
        return self.terms

    def assign_segments(self, cells: pd.Series | Array, values: Array) -> tuple[pd.Series, list[str]]:
        """Group the cases by level."""
        return AttributeKind.assign_segments(self, cells, values)

    def build_form_field(self, cells: pd.Series) -> FormField:
        return FormField("menu", self.attribute.levels) if self.attribute.levels else super().build_form_field(cells)


class Date(Number):
    """Dates are compared as numbers of days since 1970."""

    name = "date"
    label = "Date"
    description = "A day, such as the start of a contract. The closer two dates are, the more alike."
    is_date = True

    def parse(self, text: str) -> float:
        """Parse one date. Raise `InputError` if it is invalid or the order of day and month is ambiguous."""
        day = parse_date(text)
        if day is None:
            raise InputError(f"{self.column!r} takes a date written like 2025-12-31, not {text!r}.")
        return day

    def format_value(self, value: float) -> str:
        """Format days since 1970 as an ISO date."""
        return str(format_dates(np.array([value]))[0])

    def normalize_cell(self, value: object) -> str:
        return self.format_value(self.parse_cell(to_cell_text(value)))

    def read(self, table: Table) -> Array:
        """Parse the column with one date order for all cells."""
        return read_days(table, self.column)

    def parse_leniently(self, texts: Array) -> Array:
        """Parse `texts` with the date order that is valid for most of them."""
        return parse_dates(texts, infer_date_orders(texts)[0])[0]

    def normalize_cells(self, cells: Array, values: Array) -> Array:
        return format_dates(values)

    def features(self, value: float) -> dict[str, float]:
        """Interpolate `value` between its two nearest points on grids of four years, one year and one quarter."""
        features: dict[str, float] = {}
        for days, weight in _GRID_WEIGHTS_BY_DAYS.items():
            features |= _interpolate_grid_features(str(days), value / days, weight)
        return features

    def assign_segments(self, cells: pd.Series | Array, values: Array) -> tuple[pd.Series, list[str]]:
        """Group the cases by quartile."""
        return assign_quartile_segments(values, self.format_value)

    def format_for_display(self, value: float) -> str:
        return self.format_value(value)

    def build_form_field(self, cells: pd.Series) -> FormField:
        return FormField("date")


def assign_quartile_segments(
    values: Array, format_value: Callable[[float], str] = "{:,g}".format
) -> tuple[pd.Series, list[str]]:
    """Return each value's label, the range of its quartile, and the labels in ascending order."""
    numbers = pd.Series(values, dtype=float)
    quartiles = np.ceil(numbers.rank(pct=True, method="max") * 4)
    names = {
        quartile: f"{format_value(part.min())} to {format_value(part.max())}"
        for quartile, part in numbers.groupby(quartiles)
    }
    labels = quartiles.map(names).astype(object).where(numbers.notna(), BLANK_SEGMENT)
    return labels, list(dict.fromkeys([*names.values(), OTHER_SEGMENT, BLANK_SEGMENT]))


def _get_quartile_terms(quartiles: Array, value: float) -> list[str]:
    """Return the quartile index of `value` as its only term."""
    return [str(quartiles.searchsorted(value))]


def _interpolate_grid_features(grid_name: str, coordinate: float, weight: float) -> dict[str, float]:
    """Split `weight` linearly between the two integers around `coordinate`."""
    lower, fraction = divmod(coordinate, 1)
    return {f"{grid_name} {lower}": weight * (1 - fraction), f"{grid_name} {lower + 1}": weight * fraction}
