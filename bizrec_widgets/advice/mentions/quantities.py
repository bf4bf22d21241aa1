"""Parse quantities in running text, such as "$4.2 billion", and convert them to the unit of a column."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.attributes.kind import AttributeKind
from bizrec_widgets.errors import InputError


def _index_spellings[T](spellings_by_value: dict[T, str]) -> dict[str, T]:
    """Invert a mapping whose values are space-separated spellings."""
    return {spelling: value for value, spellings in spellings_by_value.items() for spelling in spellings.split()}


_MULTIPLIERS = _index_spellings(
    {
        12: "dozen dutzend",
        100: "hundred hundert",
        10**3: "k thousand thousands tsd tausend mille milliers 000 000s",
        10**5: "lakh lakhs",
        10**6: "m mm mn mln mil mio mill million millions millionen",
        10**7: "crore crores",
        10**9: "b bn bln billion billions md mds mrd milliard milliards milliarde milliarden",
        10**12: "tn trn trillion trillions billionen",
    }
)
_LENGTH_SYMBOLS = ("m", "mm")  # These mean "million" only in an amount of money.
_CURRENCIES = _index_spellings(
    {
        "USD": "usd us$ $ dollar dollars",
        "EUR": "eur € euro euros",
        "GBP": "gbp £ pound pounds",
        "CHF": "chf franc francs franken",
        "JPY": "jpy ¥ yen",
        "INR": "inr ₹ rupees",
        "CNY": "cny rmb yuan",
        "CAD": "cad ca$ c$",
        "AUD": "aud au$ a$",
        "BRL": "brl r$",
    }
) | {
    code: code.upper() for code in ("sek", "nok", "dkk", "pln", "czk", "huf", "nzd", "hkd", "sgd", "krw", "mxn", "zar")
}
_OTHER_UNITS = _index_spellings(
    {
        "%": "% percent pct prozent",
        "year": "year years jahr jahre jahren ans",
        "month": "month months monat monate monaten mois",
        "week": "week weeks woche wochen semaines",
        "day": "day days tage tagen jours",
        "hour": "hour hours stunden heures",
        "minute": "minute minutes minuten",
        "kg": "kg kilograms",
        "tonne": "ton tons tonne tonnes tonnen",
        "km": "km kilometres kilometers",
        "mile": "mile miles",
    }
)
_UNITS = _CURRENCIES | _OTHER_UNITS


def _join_alternatives(spellings: Iterable[str]) -> str:
    """Return a regex that matches any of `spellings`, the longest first."""
    return "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))


_MULTIPLIER = _join_alternatives(spelling for spelling in _MULTIPLIERS if spelling.isalpha())
_CURRENCY = _join_alternatives(_CURRENCIES)
_DIGITS = r"(?:\d{1,3}(?:[ \xa0\u202f]\d{3})+(?!\d)|\d+)(?:[.,'’]\d+)*+"
_QUANTITY = re.compile(
    rf"""(?<![\w.,])(?P<between>(?:between|zwischen|entre)\s)?
    (?P<sign>[-−])?(?:(?P<prefix>{_CURRENCY})\s?)?(?P<digits>-?{_DIGITS})
    (?P<range>(?:\s?(?:{_MULTIPLIER}))?\s?(?(between)(?:and|und|et)|(?:[-–]|to|bis|à))\s?(?:{_CURRENCY})?\s?{_DIGITS})?
    (?P<multipliers>(?:[\s-]?(?:{_MULTIPLIER})\b\.?)*)
    (?:\s?(?P<prefixed>[kmbt](?=usd|eur|gbp|chf))?(?:US\s|d['’])?(?P<unit>{_join_alternatives(_UNITS)}))?
    (?P<ago>\sago)?(?!\w)""",
    re.IGNORECASE | re.VERBOSE,
)
# "MUSD" and "TEUR" are split into a multiplier and a currency. "t" is German for thousand.
_TITLE_TOKEN = re.compile(r"[kmbt](?=(?:usd|eur|gbp|chf)\b)|[^\W_]+|[$€£¥₹%]")
_TYPICAL_QUANTILES = (0.05, 0.95)
_TYPICAL_RANGE_MARGIN = 10
_MAX_OUTLIER_RATIO = 100


class Quantity(NamedTuple):
    """A number in a text, with its multiplier and unit."""

    start: int
    end: int
    digits: str
    multipliers: tuple[str, ...]  # Keys of `_MULTIPLIERS`.
    unit: str | None  # A value of `_UNITS`.
    is_single_value: bool  # False for a range, and for a relative date such as "20 years ago".


def find_quantities(text: str) -> Iterator[Quantity]:
    """Yield the quantities in `text`, in order."""
    for match in _QUANTITY.finditer(text):
        multipliers = re.findall(r"\w+", match["multipliers"].casefold())
        if match["prefixed"]:
            multipliers.append(_normalize_prefix(match["prefixed"].casefold()))
        yield Quantity(
            match.start(),
            match.start() + len(match[0].rstrip(".")),
            ("-" if match["sign"] else "") + re.sub(r"\s", "", match["digits"]),
            tuple(multipliers),
            _UNITS.get((match["unit"] or match["prefix"] or "").casefold()),
            is_single_value=not (match["range"] or match["ago"]),
        )


def is_unit_word(word: str) -> bool:
    """Return whether `word` is a multiplier or a unit, which many columns may share."""
    return word.casefold() in _MULTIPLIERS or word.casefold() in _UNITS


def convert_quantity(quantity: Quantity, kind: AttributeKind, column_values: Array) -> str | None:
    """Return `quantity` as a cell of the column, or None if its unit differs from the column's or is ambiguous.

    The column's unit is read from its title. Where that is not enough, the range of `column_values` decides.
    """
    if not quantity.is_single_value:
        return None
    try:
        cell = kind.normalize_cell(quantity.digits)
    except InputError:  # For example, a version number.
        return None
    if kind.is_date:
        return cell
    magnitudes = np.abs(column_values[~np.isnan(column_values)])
    value = _convert_number(Decimal(cell), quantity, kind.title, magnitudes)
    return None if value is None else kind.normalize_cell(float(value))


def _convert_number(number: Decimal, quantity: Quantity, title: str, magnitudes: Array) -> Decimal | None:
    """Convert `number`, the digits of `quantity`, for a column with this title and these absolute values."""
    column_multiplier, column_units = _parse_title(title)
    low, high = np.quantile(magnitudes, _TYPICAL_QUANTILES) if len(magnitudes) else (0, np.inf)
    if quantity.unit == "%":
        if high <= 1:  # The column holds fractions, as it does after cells such as "12%" were imported.
            return number / 100
        return number if "%" in column_units else None
    is_money = quantity.unit in _CURRENCIES.values()
    if quantity.unit and quantity.unit not in column_units and (column_units or not is_money):
        return None
    is_money = is_money or not column_units.isdisjoint(_CURRENCIES.values())
    for spelling in quantity.multipliers:
        if spelling in _LENGTH_SYMBOLS and not is_money:
            return None
        number *= _MULTIPLIERS[spelling]
    if column_multiplier == 1:
        # A value far above all others suggests a column in thousands or millions whose title does not say so.
        is_outlier = abs(number) > _MAX_OUTLIER_RATIO * magnitudes.max(initial=0)
        return None if is_outlier and (quantity.multipliers or quantity.unit) else number
    if quantity.multipliers or quantity.unit:
        return number / column_multiplier
    # A bare number may or may not be in the column's unit already.
    plausible = [
        candidate
        for candidate in {number, number / column_multiplier}
        if low / _TYPICAL_RANGE_MARGIN <= abs(float(candidate)) <= high * _TYPICAL_RANGE_MARGIN
    ]
    return plausible[0] if len(plausible) == 1 else None


def _parse_title(title: str) -> tuple[int, set[str]]:
    """Return the multiplier and the units that a column title declares.

    >>> _parse_title("Total assets (million USD)"), _parse_title("Umsatz TEUR"), _parse_title("Height (m)")
    ((1000000, {'USD'}), (1000, {'EUR'}), (1, set()))
    """
    tokens = _TITLE_TOKEN.findall(title.casefold())
    units = {_UNITS[token] for token in tokens if token in _UNITS}
    if units.isdisjoint(_CURRENCIES.values()):
        tokens = [token for token in tokens if token not in _LENGTH_SYMBOLS]
    else:
        tokens = [_normalize_prefix(token) for token in tokens]
    return next((_MULTIPLIERS[token] for token in tokens if token in _MULTIPLIERS), 1), units


def _normalize_prefix(token: str) -> str:
    """Replace the "t" of "TEUR" with "k". Anywhere else "t" is ambiguous, so it is not in `_MULTIPLIERS`."""
    return "k" if token == "t" else token
