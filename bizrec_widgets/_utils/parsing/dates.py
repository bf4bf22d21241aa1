"""Parse dates in common regional formats to days since 1970."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date
from functools import cache

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.numbers import MISSING_NUMBER_MARKERS
from bizrec_widgets._utils.parsing.table import Table

DAY_FIRST = "day first"
MONTH_FIRST = "month first"
YEAR_FIRST = "year first"
DATE_FORMATS = (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)

_EPOCH = date(1970, 1, 1)
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_MISSING_DATE_MARKERS = MISSING_NUMBER_MARKERS | {"nat", "0", "00000000", "0000-00-00", "00.00.0000", "00/00/0000"}
_TIME_OF_DAY = re.compile(r"(?:,? (?:at |um |à )?|(?<=\d)T)\d\d?[:h]\d\d.*")
_TIME_BEFORE_YEAR = re.compile(r" \d\d:\d\d:\d\d(?: [A-Za-z]+| [+-]\d{4})?(?= \d{4}$)", re.MULTILINE)
_NUMERIC_DATE = re.compile(r"(\d{1,4}) ?[./年 -] ?(\d\d?) ?[./月 -] ?(\d{4}|\d\d?)[.日]?")
_SERIAL_DATE = re.compile(r"[2-6]\d{4}(?:[.,]\d+)?")
_SERIAL_OFFSET_1904 = (date(1904, 1, 1) - _SPREADSHEET_EPOCH).days
_NUMERIC_MONTH = re.compile(
    r"(?P<year>\d{4})(?:[/-]|-?M|年)(?P<month>\d\d?)月?|(?P<month_first>\d\d?)[./-](?P<year_last>\d{4})"
)
_MONTH_LOCALES = ("en", "de", "fr", "es", "it", "nl", "pt", "sv")
# Prefixes of the month names in English, German, French, Spanish, Italian, Dutch, Portuguese and Swedish.
_MONTH_PREFIXES = (
    "jan ene gen",
    "feb fev",
    "mar mrz maer mrt maa",
    "apr avr abr",
    "may mai mei mag maj",
    "jun juin giu",
    "jul juil lug",
    "aug aou ago",
    "sep set",
    "oct okt ott out",
    "nov",
    "dec dez dic",
)
_MONTH_BY_PREFIX = {prefix: month for month, starts in enumerate(_MONTH_PREFIXES, 1) for prefix in starts.split()}
_MAX_FUTURE_YEARS = 10  # A two-digit year further in the future is assigned to the 1900s.


def parse_date(text: str, order: str | None = None) -> float | None:
    """Parse one cell as days since 1970. Return NaN for a blank, and None for text that is not a date or a month.

    `order` disambiguates a date such as 01/02/2025. Without it, such a date gives None.

    >>> parse_date("1970-01-03"), parse_date("3. Januar 1970"), parse_date("25571"), parse_date("01/03/1970")
    (2.0, 2.0, 2.0, None)
    """
    orders = [order] if order else infer_date_orders([text])
    if len(orders) > 1:
        return None
    days, is_invalid = parse_dates([text], orders[0])
    return None if is_invalid[0] else float(days[0])


def parse_dates(texts: Sequence[str] | Array, order: str) -> tuple[Array, Array]:
    """Return (days since 1970, is_invalid), both [texts]. An invalid cell is NaN."""
    codes, dates = _strip_times(texts)
    days = [_parse_date_only(text, order) for text in dates]
    return np.array(days, dtype=float)[codes], np.array([day is None for day in days], dtype=bool)[codes]


def infer_date_orders(texts: Sequence[str] | Array) -> list[str]:
    """Return the orders of day, month and year that parse the most cells. Of equivalent orders, only the first."""
    dates = [text for text in _strip_times(texts)[1] if _is_order_dependent(text)]
    if not dates:
        return [DAY_FIRST]
    days_by_order = {
        order: np.array([_parse_date_only(text, order) for text in dates], dtype=float) for order in DATE_FORMATS
    }
    counts = {order: int(np.isfinite(days).sum()) for order, days in days_by_order.items()}
    orders = [order for order in DATE_FORMATS if counts[order] == max(counts.values())]
    if DAY_FIRST in orders and (not counts[DAY_FIRST] or any("." in text for text in dates)):
        return [DAY_FIRST]
    if YEAR_FIRST in orders and len(orders) > 1:
        orders = _filter_orders_by_span(orders, days_by_order, has_dashes=any("-" in text for text in dates))
    if DAY_FIRST in orders and np.array_equal(days_by_order[DAY_FIRST], days_by_order[MONTH_FIRST], equal_nan=True):
        return [order for order in orders if order != MONTH_FIRST]
    return orders


def has_month_format(text: str) -> bool:
    """Return whether `text` has the form of a month without a day, such as "2025-03" or "Mar 2025"."""
    return bool(_NUMERIC_MONTH.fullmatch(text) or re.fullmatch(r"\D+\d{4}|\d{4}\D+", text))


def has_order_dependent_date(texts: Sequence[str] | Array) -> bool:
    """Return whether any cell is a numeric date that does not start with a four-digit year."""
    return any(map(_is_order_dependent, _strip_times(texts)[1]))


def _filter_orders_by_span(orders: list[str], days_by_order: dict[str, Array], has_dashes: bool) -> list[str]:
    """Decide whether a two-digit year is first or last. Days misread as years spread the dates over decades."""
    spans = {order: np.nanmax(days_by_order[order]) - np.nanmin(days_by_order[order]) + 365 for order in orders}
    year_last = [order for order in orders if order != YEAR_FIRST]
    span_with_year_last = min(spans[order] for order in year_last)
    if 3 * spans[YEAR_FIRST] < span_with_year_last:
        return [YEAR_FIRST]
    if 3 * span_with_year_last < spans[YEAR_FIRST] or not has_dashes:
        return year_last
    return orders


def _strip_times(texts: Sequence[str] | Array) -> tuple[Array, Array]:
    """Remove the time of day from each cell. Return (codes [texts], the unique dates that they index)."""
    if not len(texts):
        return np.zeros(0, dtype=np.intp), np.zeros(0, dtype=object)
    joined = "\n".join(texts)
    if re.search("[A-Za-z]{3}", texts[-1]):
        joined = _TIME_BEFORE_YEAR.sub("", joined)
    return pd.factorize(np.array(_TIME_OF_DAY.sub("", joined).split("\n"), dtype=object))


def _is_order_dependent(text: str) -> bool:
    """Return whether `text` is a numeric date that does not start with a four-digit year."""
    numbers = _NUMERIC_DATE.fullmatch(text)
    if numbers:
        return len(numbers[1]) < 3
    return bool(re.fullmatch(r"\d{8}", text)) and _to_epoch_days(text[:4], text[4:6], text[6:]) is None


def _parse_date_only(text: str, order: str) -> float | None:
    """Parse a date without a time of day as days since 1970: NaN if blank, None if invalid."""
    if text.casefold() in _MISSING_DATE_MARKERS:
        return np.nan
    numbers = _NUMERIC_DATE.fullmatch(text)
    if numbers:
        return _parse_date_parts(numbers[1], numbers[2], numbers[3], YEAR_FIRST if len(numbers[1]) == 4 else order)
    if re.fullmatch(r"\d{8}", text):
        year_first = _to_epoch_days(text[:4], text[4:6], text[6:])
        return _parse_date_parts(text[:2], text[2:4], text[4:], order) if year_first is None else year_first
    if _SERIAL_DATE.fullmatch(text):
        return float(int(text[:5]) + (_SPREADSHEET_EPOCH - _EPOCH).days)
    if re.fullmatch(r"1\d{9}(?:\d{3})?", text):  # Seconds or milliseconds since 1970.
        return float(int(text[:10]) // 86_400)
    if month := _NUMERIC_MONTH.fullmatch(text):
        return _to_epoch_days(month["year"] or month["year_last"], month["month"] or month["month_first"], "1")
    return _parse_named_month_date(text)


def _parse_date_parts(first: str, second: str, third: str, order: str) -> float | None:
    """Return the days since 1970 of three date components in `order`, or None if invalid."""
    if order == YEAR_FIRST:
        return _to_epoch_days(first, second, third)
    if order == MONTH_FIRST:
        return _to_epoch_days(third, first, second)
    return _to_epoch_days(third, second, first)


def _parse_named_month_date(text: str) -> float | None:
    """Parse a date such as "4 Mar 2025", "Tuesday, March 4th, 2025" or "04-MÄR-25". "March 2025" is 1 March."""
    ascii_text = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    numbers = re.findall(r"\d+", ascii_text)
    names = re.findall(r"[a-z]+", ascii_text)
    months = [
        _MONTH_BY_PREFIX[prefix] for name in names for prefix in (name[:3], name[:4]) if prefix in _MONTH_BY_PREFIX
    ]
    if len(numbers) == 1 and len(numbers[0]) == 4 and months:
        # A prefix is not enough here, since it would match "Marketing 2025".
        if re.sub(r"[\W\d_]", "", text.casefold()) not in _load_month_names():
            return None
        return _to_epoch_days(numbers[0], str(months[0]), "1")
    if len(numbers) != 2 or not months or len(names) > 4:
        return None
    day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
    # Use the last match, since a weekday such as "mardi" may precede the month.
    return _to_epoch_days(year, str(months[-1]), day)


@cache
def _load_month_names() -> frozenset[str]:
    """Return the full and abbreviated month names of `_MONTH_LOCALES`, in lower case."""
    from babel.dates import get_month_names  # Slow to import.

    names = (name for locale in _MONTH_LOCALES for name in get_month_names("wide", locale=locale).values())
    return frozenset(name[:length] for name in map(str.casefold, names) for length in (3, 4, 5, None))


def _to_epoch_days(year: str, month: str, day: str) -> float | None:
    """Return the days since 1970, or None if the date is invalid."""
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    full_year = int(year)
    if len(year) == 2:
        full_year += 2000 if 2000 + full_year <= date.today().year + _MAX_FUTURE_YEARS else 1900
    if not (1600 <= full_year < 2300 or full_year == 9999):
        return None
    try:
        return float((date(full_year, int(month), int(day)) - _EPOCH).days)
    except ValueError:
        return None


def read_days(table: Table, column: str, lenient: bool = False) -> Array:
    """Parse `column` as days since 1970, [rows], with one date order for all cells and NaN for a blank.

    An invalid cell raises `InputError`, or is NaN if `lenient`. An ambiguous order always raises.
    """
    codes, unique_values = pd.factorize(table.frame[column].to_numpy())
    chosen_format = table.formats.get(column)
    orders = [chosen_format] if chosen_format in DATE_FORMATS else infer_date_orders(unique_values)
    days, is_invalid = parse_dates(unique_values, orders[0])
    if len(orders) > 1:
        is_ambiguous = ~np.isclose(days, parse_dates(unique_values, orders[1])[0], rtol=0, equal_nan=True)
        problem = "{} may have the day or the month first. Write it like 2025-12-31."
        table.reject_cells(column, pd.Series(is_ambiguous[codes], table.frame.index), problem)
    if not lenient:
        problem = "{} is not a whole date like the others. Write it like 2025-12-31, or leave it blank."
        table.reject_cells(column, pd.Series(is_invalid[codes], table.frame.index), problem)
    return days[codes]


def to_iso_dates(texts: Array, order: str) -> Array:
    """Return [texts]: each date in ISO format. An invalid cell is unchanged."""
    days, is_invalid = parse_dates(texts, order)
    return np.where(is_invalid, texts, format_dates(days))


def convert_1904_serial(text: str) -> str:
    """Convert a serial date from the 1904 date system to the 1900 system. Any other text is unchanged.

    >>> convert_1904_serial("44208.5"), convert_1904_serial("2025-01-13")
    ('45670.5', '2025-01-13')
    """
    return f"{int(text[:5]) + _SERIAL_OFFSET_1904}{text[5:]}" if _SERIAL_DATE.fullmatch(text) else text


def format_dates(days: Array) -> Array:
    """Format days since 1970 as ISO dates, and NaN as the empty string.

    >>> format_dates(np.array([1, np.nan])).tolist()
    ['1970-01-02', '']
    """
    codes, unique_values = pd.factorize(days)
    iso_dates = unique_values.astype("int64").astype("datetime64[D]").astype(str).tolist()
    return np.array([*iso_dates, ""], dtype=object)[codes]


def format_date(day: float) -> str:
    """Format `day`, in days since 1970, as an ISO date.

    >>> format_date(1)
    '1970-01-02'
    """
    return str(np.datetime64(int(day), "D"))
