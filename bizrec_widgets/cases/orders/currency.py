"""Currency labels: parse them from cells and headers, and format amounts with them.

A label is an ISO 4217 code, or a symbol that several currencies share, such as "$". The empty string means unknown.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

import pandas as pd

from bizrec_widgets._utils.parsing.table import STANDARD_COLUMNS
from bizrec_widgets.errors import InputError

# A shared symbol is not guessed: it stays the label until a code from this table narrows it.
_CODES_BY_SHARED_SYMBOL = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "TWD", "MXN", "ARS", "CLP", "COP", "UYU", "BRL"),
    "¥": ("JPY", "CNY"),
    "kr": ("SEK", "NOK", "DKK", "ISK"),
}
SHARED_SYMBOLS = tuple(_CODES_BY_SHARED_SYMBOL)
_LABELS_BY_ALIAS = {
    **{symbol: symbol for symbol in SHARED_SYMBOLS},
    **{"kr.": "kr", "au$": "AUD", "c$": "CAD", "us$": "USD", "₺": "TRY", "zł": "PLN", "kč": "CZK"},
    **{"円": "JPY", "yen": "JPY", "euros": "EUR", "dollar": "$", "dollars": "$"},
}
# Rare codes are often other abbreviations, such as STD, KGS or ALL, so only these count without further evidence.
_COMMON_LABELS = frozenset(
    {*SHARED_SYMBOLS, *(code for codes in _CODES_BY_SHARED_SYMBOL.values() for code in codes)}
    | {"EUR", "GBP", "CHF", "PLN", "CZK", "HUF", "RON", "TRY", "INR", "KRW", "ZAR", "AED", "SAR", "ILS", "THB", "IDR"}
)
_MAX_AMOUNT_LENGTH = 64  # Bounds the backtracking of `_LABELLED_AMOUNT`.
_STANDARD_HEADERS = frozenset(name for layout in STANDARD_COLUMNS.values() for names in layout for name in names)
_HEADER_TOKEN = re.compile(r"[A-Z]{0,2}[$€£¥₹₺₩]|[A-Z]{2,}(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_CURRENCY_WORD = re.compile(
    r"currency|wa[eh]{1,2}rung|\b(?:ccy|curr?|waerk|waers|devise|monnaie|divisa|moneda|moeda|valuta|munt)\b"
)
_CURRENCY_QUALIFIER = re.compile(r"iso|code|id|key|name|symbol|order|invoice|document|doc|transaction|beleg|\s")
_LABELLED_AMOUNT = re.compile(r"([(+−-]?) ?([^\d(+−,.-][^\d(+−-]*?)? ?([(+−.,-]*\d[\d.,'’ ]*?[-)]?) ?([^\d)]*)(\)?)")


@cache
def _load_labels() -> dict[str, str]:
    """Return the label for each case-folded code, English name and symbol of the currencies in use."""
    from babel import Locale  # Loading its tables is slow, and most commands never need them.
    from babel.core import get_global

    english = Locale("en")
    periods = (period for territory in get_global("territory_currencies").values() for period in territory)
    # Exports outlive currencies, so those withdrawn since the euro's introduction still count.
    codes = sorted({code for code, _, end, is_tender in periods if is_tender and (end is None or end[0] > 2002)})
    labels = {}
    for code in codes:
        for spelling in (english.currency_symbols.get(code, code), english.currencies.get(code, code), code):
            labels[spelling.casefold()] = code
    return labels | _LABELS_BY_ALIAS


def parse_currency(text: str) -> str:
    """Return the label for a currency code, symbol or English name, or "" if `text` is none.

    >>> [parse_currency(text) for text in ("eur", "€", "US Dollar", "$", "kg")]
    ['EUR', 'EUR', 'USD', '$', '']
    """
    key = unicodedata.normalize("NFKC", text).strip().casefold()
    return _load_labels().get(key, "") if key else ""


def normalize_currency(text: str) -> str:
    """Return the label for `text`. Unrecognized text, such as a firm's own currency id, is its own label."""
    return parse_currency(text) or text.strip()


def refine_currency(label: str, fallback: str) -> str:
    """Return `fallback` if `label` is unknown or is a symbol that `fallback` uses, else `label`.

    >>> refine_currency("", "EUR"), refine_currency("$", "CAD"), refine_currency("$", "EUR")
    ('EUR', 'CAD', '$')
    """
    return fallback if not label or fallback in _CODES_BY_SHARED_SYMBOL.get(label, ()) else label


def split_amount(cell: str) -> tuple[str, str]:
    """Return the number in `cell` as text, and its currency label. A cell without a label is returned unchanged.

    >>> split_amount("-€1.200,50"), split_amount("(7 USD)"), split_amount("12%")
    (('-1.200,50', 'EUR'), ('(7)', 'USD'), ('12%', ''))
    """
    may_have_label = len(cell) <= _MAX_AMOUNT_LENGTH and cell.strip("0123456789.,-")
    match = _LABELLED_AMOUNT.fullmatch(cell) if may_have_label else None
    if match is None:
        return cell, ""
    sign, prefix, digits, suffix, closing = match.groups("")
    labels = [parse_currency(text) for text in (prefix, suffix) if text]
    if not labels or not all(labels):
        return cell, ""
    return sign + digits + closing, refine_currency(labels[0], labels[-1])


def parse_header_currency(header: str) -> str:
    """Return the currency label in the header of an amount, or "".

    >>> [parse_header_currency(text) for text in ("Price (€)", "amount_usd", "TotalJPY", "Std price")]
    ['EUR', 'USD', 'JPY', '']
    """
    label = ""
    for token in _HEADER_TOKEN.findall(header):
        candidate = parse_currency(token)
        if candidate in _COMMON_LABELS or f"({candidate})" in header:
            label = refine_currency(label, candidate)
    return label


def is_currency_column(header: str, cells: pd.Series) -> bool:
    """Return whether a column names the currency of each row, judging by `header` and `cells`."""
    ascii_header = unicodedata.normalize("NFKD", header).encode("ascii", "ignore").decode()
    words = " ".join(_HEADER_TOKEN.findall(ascii_header)).casefold()
    remainder, word_count = _CURRENCY_WORD.subn("", words)
    # Without a currency word, one other cell rules the column out, so a sample spares a scan of most columns.
    if not word_count and not all(map(_is_currency_cell, cells.head(20))):
        return False
    values = [cell for cell in cells.unique() if cell]
    if not word_count:
        return all(map(_is_currency_cell, values)) and not _COMMON_LABELS.isdisjoint(map(parse_currency, values))
    is_plain_header = not _CURRENCY_QUALIFIER.sub("", remainder)
    return bool(values) and (is_plain_header or 2 * sum(bool(parse_currency(cell)) for cell in values) > len(values))


def find_currency_columns(frame: pd.DataFrame) -> list[str]:
    """Return the headers of the currency columns in a table with standard headers."""
    return [name for name in frame if name not in _STANDARD_HEADERS and is_currency_column(name, frame[name])]


def has_mixed_currencies(frames: Iterable[pd.DataFrame]) -> bool:
    """Return whether the currency columns of `frames` name more than one currency."""
    cells = {cell for frame in frames for name in find_currency_columns(frame) for cell in frame[name].unique()}
    return len(set(map(normalize_currency, cells)) - {""}) > 1


def _is_currency_cell(cell: str) -> bool:
    """Return whether `cell` is blank, an upper-case currency code or a one-character currency symbol."""
    has_code_shape = len(cell) == 1 or (len(cell) == 3 and cell.isupper())
    return not cell or (has_code_shape and bool(parse_currency(cell)))


def check_amount_currency(cell: str, currency: str | None) -> None:
    """Raise `InputError` if the amount in `cell` is labelled with a currency other than `currency`."""
    label = split_amount(cell)[1]
    if currency and refine_currency(label, currency) != currency and refine_currency(currency, label) != label:
        raise InputError(f"{cell!r} is in {label}, but the case base is in {currency}. Enter the amount in {currency}.")


def format_money(amount: float, currency: str | None) -> str:
    """Return `amount` in whole units, followed by `currency` if it is known."""
    return f"{amount:,.0f} {currency or ''}".rstrip()


def format_money_header(header: str, currency: str | None) -> str:
    """Return the header of a column of amounts, with `currency` in parentheses if it is known."""
    return f"{header} ({currency})" if currency else header
