"""Parse numbers with regional separators, currencies and percent signs."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.table import Table

MISSING_NUMBER_MARKERS = frozenset({"", "-", "–", "?", "na", "n/a", "#n/a", "nan", "none", "null", "k.a.", "n.a."})
NUMBER_FORMATS = {"decimal point": ".", "decimal comma": ","}

_CURRENCY = (
    r"(?:us|ca|au|nz|hk|mx|r|a|c)?\$|(?:cn)?[¥￥]|[€£₹₺₩円]|kr\.?|zł|kč"
    r"|chf|eur|gbp|usd|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|ron|jpy|cny|krw|hkd|sgd|inr|brl|mxn|zar|aed"
)
_UNIT = re.compile(rf"^([+-]?)(?:{_CURRENCY}) ?| ?(?:{_CURRENCY}|%)$")
_ACCOUNTING_NEGATIVE = re.compile(r"\((.+)\)|([\d.,' ]*\d) ?-")
_STARTS_LIKE_NUMBER = re.compile(r"\D{0,6}\d")
_AMBIGUOUS_SEPARATOR = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")
_PLAIN_NUMBER_PATTERNS = {separator: re.compile(rf"-?[0-9]{{1,30}}(?:[{separator}][0-9]+)?") for separator in ".,"}
_NON_PLAIN_LINE_PATTERNS = {
    separator: re.compile(rf"(?m)^(?!{pattern.pattern}$).*") for separator, pattern in _PLAIN_NUMBER_PATTERNS.items()
}
_TWO_DECIMALS = re.compile(r"-?[0-9]{1,30}([.,])[0-9]{1,2}")
# The Unicode minus sign and the full-width forms.
_TO_ASCII = {ord("−"): "-"} | {0xFEE0 + ord(char): char for char in "0123456789.,+-%"}
# Number of unambiguous cells after which the inference of the decimal separator stops.
_MAX_VOTE_COUNT = 2000


def _compile_number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    """Return the pattern of a number with these separators. Two-digit groups match Indian notation (lakh)."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    return re.compile(rf"[+-]?(?:(?:\d{{1,200}}|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d\d?)?")


_NUMBER_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}


def parse_number(text: str, decimal: str = ".") -> float | None:
    """Parse one cell with the separator `decimal`. Return NaN for a blank, and None for text that is not a number.

    >>> parse_number("1,234.5"), parse_number("1.234,5", ","), parse_number("n/a"), parse_number("ten")
    (1234.5, 1234.5, nan, None)
    >>> parse_number("-$5"), parse_number("5,50 €", ","), parse_number("1.1%"), parse_number("(7)"), parse_number("7-")
    (-5.0, 5.5, 0.011, -7.0, -7.0)
    """
    if _PLAIN_NUMBER_PATTERNS[decimal].fullmatch(text):
        return float(text.replace(",", "."))
    text = text.casefold().translate(_TO_ASCII)
    if text in MISSING_NUMBER_MARKERS:
        return np.nan
    if not _STARTS_LIKE_NUMBER.match(text):
        return None
    negative = _ACCOUNTING_NEGATIVE.fullmatch(text)
    if negative:
        text = "-" + (negative[1] or negative[2])
    digits = _UNIT.sub(r"\1", text, count=1)
    if not _NUMBER_PATTERNS[decimal].fullmatch(digits) or digits.count(decimal) > 1:
        return None
    number = Decimal(re.sub(rf"[^\de+{decimal}-]", "", digits).replace(",", "."))
    return float(number / 100 if text.endswith("%") else number)


def parse_typed_number(text: str, decimal: str = ".") -> float | None:
    """Parse user input with the separator `decimal`, falling back to the other separator.

    >>> parse_typed_number("1.200", ","), parse_typed_number("1.200", "."), parse_typed_number("1.5", ",")
    (1200.0, 1.2, 1.5)
    """
    number = parse_number(text, decimal)
    if number is None:
        return parse_number(text, "," if decimal == "." else ".")
    return number


def is_number(text: str) -> bool:
    """Return whether `text` is blank, or a number with either decimal separator."""
    return parse_typed_number(text) is not None


def has_ambiguous_separator(text: str) -> bool:
    """Return whether the value of `text`, such as "1.200", depends on the decimal separator."""
    return _AMBIGUOUS_SEPARATOR.fullmatch(text) is not None and is_number(text)


def disambiguate_decimal(text: str) -> str:
    """Append a zero to a decimal whose point could be read as a thousands separator.

    >>> disambiguate_decimal("1.234"), disambiguate_decimal("0.234")
    ('1.2340', '0.234')
    """
    return f"{text}0" if has_ambiguous_separator(text) else text


def infer_decimal_separator(texts: Iterable[str]) -> str | None:
    """Return the decimal separator that most cells require, or None if no cell requires one."""
    votes: Counter[str] = Counter()
    for text in texts:
        if "." in text or "," in text:
            plain = _TWO_DECIMALS.fullmatch(text)
            separators = plain[1] if plain else [mark for mark in ".," if parse_number(text, mark) is not None]
            if len(separators) == 1:
                votes[separators[0]] += 1
            if votes.total() >= _MAX_VOTE_COUNT:
                break
    return max(".,", key=votes.__getitem__) if votes else None


def get_decimal_separator(table: Table, column: str) -> str:
    """Return the decimal separator of `column`. Precedence: its explicit format, its cells, the file's, a point."""
    return _resolve_decimal_separator(table, column, table.frame[column].unique()) or "."


def _resolve_decimal_separator(table: Table, column: str, unique_texts: Iterable[str]) -> str | None:
    """Return the decimal separator of `column`, or None if it is undetermined."""
    return NUMBER_FORMATS.get(table.formats.get(column, "")) or infer_decimal_separator(unique_texts) or table.decimal


def parse_numbers(texts: Sequence[str] | Array, decimal: str) -> tuple[Array, Array]:
    """Return (numbers, is_invalid), both [texts]. An invalid cell is NaN."""
    # Plain numbers are converted in bulk. The placeholder NaN marks the cells that need `parse_number`.
    lines = _NON_PLAIN_LINE_PATTERNS[decimal].sub("nan", "\n".join(texts)).replace(",", ".").split("\n")
    numbers = np.array(lines, dtype=float) if len(lines) == len(texts) else np.full(len(texts), np.nan)
    is_invalid = np.zeros(len(texts), dtype=bool)
    indices = np.flatnonzero(np.isnan(numbers))
    parsed = [parse_number(text, decimal) for text in np.asarray(texts, dtype=object)[indices]]
    numbers[indices] = np.array(parsed, dtype=float)
    is_invalid[indices] = [number is None for number in parsed]
    return numbers, is_invalid


def find_unit_mismatches(texts: Sequence[str] | Array, counts: Array) -> tuple[Array, str]:
    """Return a mask [texts] of the cells that lack the most frequent unit, and an example that has it.

    `counts` [texts] weights the cells. A number without a unit is accepted among currency amounts, but not among
    percentages, where it could mean 0.5% or 50%.
    """
    if not re.search(r"[^\d.,\n -]", "\n".join(texts)):
        return np.zeros(len(texts), dtype=bool), ""
    units = np.array([_extract_unit(text) for text in texts], dtype=object)
    weights = pd.Series(counts[units != ""]).groupby(units[units != ""], sort=False).sum()
    if weights.empty:
        return np.zeros(len(texts), dtype=bool), ""
    dominant_unit = weights.idxmax()
    is_blank = np.array([text.casefold() in MISSING_NUMBER_MARKERS for text in texts], dtype=bool)
    is_compatible = (units == dominant_unit) | is_blank
    if dominant_unit != "%":
        is_compatible |= units == ""
    return ~is_compatible, texts[int(np.argmax(units == dominant_unit))]


def _extract_unit(text: str) -> str:
    """Return the currency or percent sign of `text`, or the empty string."""
    unit = _UNIT.search(text.casefold().strip("−()"))
    return unit[0].strip("+- ") if unit else ""


def read_numbers(table: Table, column: str, lenient: bool = False) -> Array:
    """Parse `column` as numbers, [rows], with one decimal separator for all cells and NaN for a blank.

    A cell that is invalid or in another unit raises `InputError`, or is NaN if `lenient`.
    """
    codes, unique_texts = pd.factorize(table.frame[column].to_numpy())
    separator = _resolve_decimal_separator(table, column, unique_texts)
    numbers, is_invalid = parse_numbers(unique_texts, separator or ".")
    has_other_unit, example = find_unit_mismatches(unique_texts, np.bincount(codes, minlength=len(unique_texts)))
    if lenient:
        return np.where(has_other_unit, np.nan, numbers)[codes]

    def reject_cells(is_rejected: Array, problem: str) -> None:
        """Raise `InputError` for the first row whose text is marked in `is_rejected`, [unique texts]."""
        table.reject_cells(column, pd.Series(is_rejected[codes], table.frame.index), problem)

    reject_cells(is_invalid, "{} is not a number like the others. Write plain digits with no unit, or leave it blank.")
    reject_cells(has_other_unit, f"{{}} is not in the unit of {example!r}. Write the whole column in one unit.")
    if separator is None:
        is_ambiguous = np.array(["," in text for text in unique_texts], dtype=bool)
        reject_cells(
            is_ambiguous, "in {} the mark may be a decimal or a thousands mark. Write it without a thousands mark."
        )
    return numbers[codes]
