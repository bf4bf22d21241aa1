"""Dictionary-encoded text columns, their profiles, and functional dependencies between them.

Text operations run once per distinct cell, and row operations run on integer codes, which scales to a million rows.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.dates import infer_date_orders, parse_dates
from bizrec_widgets._utils.parsing.numbers import (
    MISSING_NUMBER_MARKERS,
    infer_decimal_separator,
    is_number,
    parse_numbers,
)
from bizrec_widgets._utils.parsing.text import normalize_text, to_cell_text
from bizrec_widgets.io.layout.headings import HeaderMeaning

_SAMPLE_SIZE = 500
_PRECHECK_ROW_COUNT = 10_000  # Usually enough to refute a functional dependency.
# The share of cells that determines a column's type, so that a few typing errors do not change it.
MAJORITY_SHARE = 0.8
_IRREGULAR_WHITESPACE = ("  ", " \0", "\0 ", "\n", "\r", "\t", "\x0b", "\x0c", "\x1c", "\x1d", "\x1e", "\x1f")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_TOKEN = re.compile(r"(?i)(?:https?://|www\.)\S+|\{?[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12,}\}?")
_PHONE = re.compile(r"\+\d[\d ()/.-]{7,}|\(\d+\)[\d .-]{6,}|\d{3}[-. ]\d{3}[-. ]\d{4}")


class ColumnReference(NamedTuple):
    """The table and header that identify a column in the source."""

    table: str
    header: str


@dataclass(frozen=True, eq=False)
class Column:
    """A dictionary-encoded column: `texts[codes]` [rows] are the normalized cells.

    `texts[0]` is the blank, and other texts may be unused. `point_is_decimal` is false if a cell such as 1.200 may mean
    1200. `line_breaks` maps each multi-line cell to its lines joined by semicolons. `links` are the keys in other
    tables that the column is joined to.
    """

    codes: Array
    texts: Array
    point_is_decimal: bool = True
    line_breaks: Mapping[str, str] = field(default_factory=dict)
    reference: ColumnReference = ColumnReference("", "")  # noqa: RUF009 - A tuple cannot change.
    meaning: HeaderMeaning = HeaderMeaning()  # noqa: RUF009 - It is frozen.
    links: tuple[ColumnReference, ...] = ()
    is_period_label: bool = False  # Months beside full dates are labels, so that they never replace those dates.

    @classmethod
    def from_cells(cls, cells: Sequence[object] | Array, point_is_decimal: bool = True) -> Column:
        """Encode `cells` of any type."""
        array = cells if isinstance(cells, np.ndarray) else pd.Series(cells, dtype=object).to_numpy()
        if pd.api.types.infer_dtype(array) != "string":  # Typed cells may be lists, and 1, 1.0 and True hash alike.
            array = np.array([cell if isinstance(cell, str) else to_cell_text(cell) for cell in array], dtype=object)
        codes, raw_texts = pd.factorize(array)
        return cls.from_codes(codes, raw_texts, point_is_decimal)

    @classmethod
    def from_codes(cls, codes: Array, raw_texts: Array, point_is_decimal: bool = True) -> Column:
        """Build a column from `codes` [rows] into distinct, unnormalized `raw_texts`. The code -1 is a blank."""
        joined = "\0" + "\0".join(raw_texts) + "\0"
        line_breaks = {}
        if joined.isascii() and not any(mark in joined for mark in _IRREGULAR_WHITESPACE):
            is_filled = raw_texts != ""
            texts = np.concatenate([np.array([""], dtype=object), raw_texts[is_filled]])
            new_codes = np.append(is_filled.cumsum() * is_filled, 0)
        else:
            new_codes, texts = pd.factorize(np.array(["", *map(normalize_text, raw_texts)], dtype=object))
            new_codes = np.append(new_codes[1:], 0)
            if "\n" in joined or "\r" in joined:
                multiline_texts = (text for text in raw_texts if len(text.strip().splitlines()) > 1)
                line_breaks = {
                    normalize_text(text): ";".join(map(normalize_text, text.splitlines())) for text in multiline_texts
                }
        return cls(new_codes.astype(np.int32)[codes], texts, point_is_decimal, line_breaks)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def header(self) -> str:
        """The header as spelt in the source."""
        return self.reference.header

    @property
    def cells(self) -> Array:
        """[rows]: the text of each cell."""
        return self.texts[self.codes]

    def take(self, rows: Array | slice) -> Column:
        """Return the subset `rows`, given as indices, a mask or a slice."""
        return replace(self, codes=self.codes[rows])

    def take_or_blank(self, rows: Array) -> Column:
        """Return the cells at the indices `rows`, with a blank for the index -1."""
        return replace(self, codes=np.append(self.codes, np.int32(0))[rows])

    def map_texts(self, texts: Sequence[str] | Array) -> Column:
        """Replace each distinct text by the corresponding element of `texts`, merging equal results."""
        new_codes, distinct = pd.factorize(np.array(["", *texts[1:]], dtype=object))
        return replace(self, codes=new_codes.astype(np.int32)[self.codes], texts=distinct)

    def clear_texts(self, text_mask: Array) -> Column:
        """Replace the distinct texts selected by `text_mask` [texts] with the blank."""
        return replace(self, codes=np.where(text_mask[self.codes], 0, self.codes)) if text_mask[1:].any() else self

    def with_blank_as_value(self) -> Column:
        """Return the column with the blank encoded as an ordinary value, for columns in which it means false."""
        return replace(self, codes=self.codes + 1, texts=np.concatenate([self.texts[:1], ["\n"], self.texts[1:]]))

    def match_texts(self, predicate: Callable[[str], object]) -> Array:
        """Return [texts]: whether each distinct text satisfies `predicate`."""
        return np.array([bool(predicate(text)) for text in self.texts], dtype=bool)

    @cached_property
    def counts(self) -> Array:
        """[texts]: the number of rows with each text."""
        return np.bincount(self.codes, minlength=len(self.texts))

    @property
    def filled_count(self) -> int:
        """The number of non-blank cells."""
        return len(self) - int(self.counts[0])

    @cached_property
    def values(self) -> Array:
        """The distinct texts that occur, without the blank."""
        return self.texts[1:][self.counts[1:] > 0]

    @property
    def is_unique(self) -> bool:
        """Whether all non-blank cells are distinct."""
        return len(self.values) == self.filled_count

    @cached_property
    def case_normalized(self) -> Column:
        """The column with texts that differ only in letter case replaced by their most frequent spelling."""
        joined = "".join(self.values)
        if joined.isascii() and joined == joined.upper():  # Most ids, which are the columns of highest cardinality.
            return self
        keys, distinct = pd.factorize(np.array([text.casefold() for text in self.texts], dtype=object))
        if len(distinct) == len(self.texts):
            return self
        canonical = np.empty(len(distinct), dtype=object)
        for code in sorted(range(len(keys)), key=lambda code: (-self.counts[code], self.texts[code]), reverse=True):
            canonical[keys[code]] = self.texts[code]
        return replace(self, codes=keys.astype(np.int32)[self.codes], texts=canonical)

    @cached_property
    def sample(self) -> list[str]:
        """Evenly spaced cells, excluding blanks and placeholders such as NULL."""
        filled = self.codes[self.codes != 0]
        sampled_codes = filled[:: max(len(filled) // _SAMPLE_SIZE, 1)]
        return [text for text in self.texts[sampled_codes] if text.casefold() not in MISSING_NUMBER_MARKERS]

    def compute_match_share(self, predicate: Callable[[str], object]) -> float:
        """Return the share of `sample` that satisfies `predicate`."""
        passing = {text for text in set(self.sample) if predicate(text)}
        return sum(text in passing for text in self.sample) / max(len(self.sample), 1)

    @cached_property
    def _number_share(self) -> float:
        """The share of the sample that are numbers."""
        return self.compute_match_share(is_number)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most cells are numbers. Codes with a leading zero are not numbers."""
        return self._number_share > MAJORITY_SHARE and not self.compute_match_share(re.compile(r"0\d").match)

    @cached_property
    def sample_numbers(self) -> Array:
        """The numbers in the sample."""
        numbers = parse_numbers(self.sample, infer_decimal_separator(self.sample) or ".")[0]
        return numbers[np.isfinite(numbers)]

    @cached_property
    def has_fractions(self) -> bool:
        """Whether it is numeric with decimals or units, which indicates amounts rather than keys."""
        return self.is_numeric and self.compute_match_share(re.compile(r"[.,]\d*[1-9]|[.,]\d\d$|[^\d.,-]").search) > 0.1

    @cached_property
    def has_dates(self) -> bool:
        """Whether most cells are dates. Bare numbers, such as spreadsheet serials, count only under a date header."""
        if self.is_period_label:
            return False
        if not self.sample or (self._number_share > 1 - MAJORITY_SHARE and not self._has_date_header):
            return False
        # A date header lowers the threshold, so that one invalid cell in three does not change the type.
        min_share = 0.5 if self._has_date_header else MAJORITY_SHARE
        if self.compute_match_share(re.compile(r"\d\d").search) <= min_share:
            return False
        unreadable = parse_dates(self.sample, infer_date_orders(self.sample)[0])[1]
        return bool(1 - unreadable.mean() > min_share)

    @property
    def _has_date_header(self) -> bool:
        return self.meaning.has_any("date") or self.meaning.has_only("created")

    @cached_property
    def has_emails(self) -> bool:
        """Whether most cells are e-mail addresses."""
        return self.compute_match_share(_EMAIL.fullmatch) > MAJORITY_SHARE

    @cached_property
    def has_contact_details(self) -> bool:
        """Whether most cells are e-mail addresses, URLs, tokens or telephone numbers."""
        return (
            self.has_emails
            or self.compute_match_share(_TOKEN.fullmatch) > MAJORITY_SHARE
            or self.compute_match_share(_PHONE.fullmatch) > MAJORITY_SHARE
        )

    @property
    def is_key_candidate(self) -> bool:
        """Whether the cells could be identifiers: they are neither dates nor amounts."""
        return self.filled_count > 0 and not self.has_fractions and not self.has_dates


class FunctionalDependency(NamedTuple):
    """The number of key values that occur in several rows, and of those for which the dependent column varies."""

    repeated_count: int
    varying_count: int

    @property
    def is_satisfied(self) -> bool:
        """Whether the key determines the column, with a tolerance for errors. True if no key value repeats."""
        return self.varying_count <= self.repeated_count / 20 or (self.varying_count == 1 and self.repeated_count >= 5)

    @property
    def is_confirmed(self) -> bool:
        """Whether it is satisfied and at least one key value repeats."""
        return self.is_satisfied and self.repeated_count > 0


def measure_dependency(key: Column, column: Column) -> FunctionalDependency:
    """Measure how far `key` determines `column`, over the rows where both are non-blank, ignoring letter case."""
    if len(key) > 10 * _PRECHECK_ROW_COUNT:
        precheck = _measure_dependency_in_rows(key, column, slice(_PRECHECK_ROW_COUNT))
        if precheck.varying_count > max(0.6 * precheck.repeated_count, 50):
            return precheck
    return _measure_dependency_in_rows(key, column, slice(None))


def _measure_dependency_in_rows(key: Column, column: Column, rows: slice) -> FunctionalDependency:
    has_blanks = key.counts[0] or column.counts[0]
    is_filled = (key.codes[rows] != 0) & (column.codes[rows] != 0) if has_blanks else slice(None)
    # Case folding is slow for a column of much higher cardinality than the key, and cannot change the result.
    has_higher_cardinality = len(column.texts) > 10 * len(key.texts)
    keys = key.codes[rows][is_filled]
    values = (column if has_higher_cardinality else column.case_normalized).codes[rows][is_filled]
    value_by_key = np.zeros(len(key.texts), dtype=values.dtype)
    value_by_key[keys] = values
    varies = np.zeros(len(key.texts), dtype=bool)
    varies[keys[value_by_key[keys] != values]] = True
    rows_per_key = key.counts if len(keys) == len(key) else np.bincount(keys)
    return FunctionalDependency(int((rows_per_key > 1).sum()), int(varies.sum()))


def is_determinant(key: Column, column: Column) -> bool:
    """Return whether repeated values of `key` confirm that it determines `column`."""
    return measure_dependency(key, column).is_confirmed


def is_one_to_one(first: Column, second: Column) -> bool:
    """Return whether two columns determine each other, as an id and a name do."""
    return measure_dependency(first, second).is_satisfied and measure_dependency(second, first).is_satisfied


def compute_modal_codes(key: Column, column: Column) -> Array:
    """Return [key texts]: the most frequent non-blank code of `column` per key, or 0. Ties go to the first."""
    is_filled = column.codes != 0
    keys = key.codes[is_filled]
    values = column.codes[is_filled]
    modal_codes = np.zeros(len(key.texts), dtype=np.int32)
    modal_codes[keys[::-1]] = values[::-1]
    varies = np.zeros(len(key.texts), dtype=bool)
    varies[keys[modal_codes[keys] != values]] = True
    if varies.any():
        pairs = pd.DataFrame({"key": keys[varies[keys]], "value": values[varies[keys]]})
        pair_counts = pairs.groupby(["key", "value"], sort=False).size().sort_values(ascending=False, kind="stable")
        modal_pairs = pair_counts.index.to_frame(index=False).drop_duplicates("key")
        modal_codes[modal_pairs["key"]] = modal_pairs["value"]
    return modal_codes


def stack_columns(columns: Sequence[Column]) -> Column:
    """Concatenate `columns` vertically. The result has the metadata of the first."""
    new_codes, texts = pd.factorize(np.concatenate([column.texts for column in columns]))
    starts = np.cumsum([0, *(len(column.texts) for column in columns)])
    codes = np.concatenate([new_codes[start + column.codes] for start, column in zip(starts, columns, strict=False)])
    return replace(
        columns[0],
        codes=codes.astype(np.int32),
        texts=texts,
        point_is_decimal=all(column.point_is_decimal for column in columns),
        line_breaks={cell: lines for column in columns for cell, lines in column.line_breaks.items()},
    )


def build_composite_key(columns: Sequence[Column]) -> Column:
    """Combine `columns` into one key, such as "Nordlicht / Sales". It is blank where the first column is."""
    key = columns[0]
    for column in columns[1:]:
        pairs = np.where(key.codes == 0, 0, key.codes.astype(np.int64) * len(column.texts) + column.codes)
        codes, distinct = pd.factorize(pairs)
        left, right = np.divmod(distinct, len(column.texts))
        texts = np.where(distinct == 0, "", key.texts[left] + " / " + column.texts[right])
        key = replace(key, codes=codes + 1, texts=np.append(key.texts[:1], texts)).map_texts(["", *texts])
    return key
