"""Convert column headers to display titles."""

import re

_ABBREVIATIONS = frozenset({"b2b", "crm", "ean", "erp", "eur", "gbp", "id", "kpi", "sku", "url", "usd", "vat"})
_MAX_ABBREVIATION_LENGTH = 4
_CURRENCY_SUFFIX = re.compile(r"([kmb]?)(chf|eur|gbp|usd)")
_MAGNITUDE_NAMES = {"": "", "k": "thousand ", "m": "million ", "b": "billion "}
# Between "customer" and "ID", and between "SIC" and "Code", but not inside "KPIs".
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-zäöüßéè])(?=[A-ZÄÖÜ])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def format_column_title(header: str) -> str:
    """Convert `header` to a title in sentence case.

    >>> [format_column_title(name) for name in ("target_group", "customerID", "HolidayType", "ORDER_DATE", "Top KPIs")]
    ['Target group', 'Customer ID', 'Holiday type', 'Order date', 'Top KPIs']
    >>> format_column_title("total_assets_musd"), format_column_title("growth_pct")
    ('Total assets (million USD)', 'Growth (%)')
    """
    is_phrase = " " in header and "_" not in header and not header.isupper()
    if is_phrase:
        title = header
    else:
        parts = _CAMEL_CASE_BOUNDARY.sub(" ", header).replace("_", " ").split()
        is_upper_case_header = header.isupper() and len(header) > _MAX_ABBREVIATION_LENGTH
        title_words = [_normalize_word_case(part, is_upper_case_header) for part in parts]
        if len(title_words) > 1:
            title_words[-1] = _format_unit(title_words[-1])
        title = " ".join(title_words) or header
    return title[:1].upper() + title[1:]


def _format_unit(word: str) -> str:
    """Return `word` expanded and in parentheses if it is a unit, and otherwise unchanged."""
    currency_match = _CURRENCY_SUFFIX.fullmatch(word.casefold())
    if currency_match:
        return f"({_MAGNITUDE_NAMES[currency_match[1]]}{currency_match[2].upper()})"
    return "(%)" if word.casefold() in ("pct", "percent") else word


def _normalize_word_case(word: str, is_upper_case_header: bool) -> str:
    """Lowercase `word` unless it is an abbreviation. In an upper-case header, only known abbreviations are kept."""
    if word.casefold() in _ABBREVIATIONS:
        return word.upper()
    if word[:2].isupper() and len(word) > 1 and not is_upper_case_header:
        return word
    return word.lower()
