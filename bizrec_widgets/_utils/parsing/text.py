"""Normalisation and tokenisation of cell text and headers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, time
from decimal import Decimal
from functools import lru_cache

import numpy as np
import pandas as pd

_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_SURROGATES = re.compile(r"[\ud800-\udfff]")


def replace_surrogates(text: str) -> str:
    """Replace each lone surrogate, which UTF-8 and Arrow cannot encode, with U+FFFD."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def normalize_text(text: str) -> str:
    """Collapse whitespace. Convert non-ASCII text to NFC and remove its invisible characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", replace_surrogates(text)).translate(_INVISIBLE_CHARACTERS)
    return " ".join(text.split())


def to_cell_text(value: object) -> str:
    """Convert `value` to normalised text, as it would appear in a CSV cell.

    >>> [to_cell_text(value) for value in (7.0, "007", None, 1e-7, ["a", "b"])]
    ['7', '007', '', '0.0000001', 'a;b']
    """
    if isinstance(value, str):
        return normalize_text(value)
    if isinstance(value, bytes):
        return normalize_text(value.decode(errors="replace"))
    if isinstance(value, set | frozenset):
        value = sorted(map(to_cell_text, value))
    if isinstance(value, list | tuple | np.ndarray):
        return ";".join(map(to_cell_text, value))
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return format(Decimal(str(value)).normalize(), "f")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return normalize_text(str(value))


@lru_cache(maxsize=1024)  # Every batch of an evaluation looks up the same few headers.
def normalize_header(header: str) -> str:
    """Return the comparison key of `header`, which is equal for "Case ID", "case-id" and "case_id"."""
    return re.sub(r"[\s_-]+", "_", header.casefold())


def find_header(headers: Iterable[str], name: str) -> str | None:
    """Return the first of `headers` that equals `name` after normalisation, or None.

    >>> find_header(["Item", "Case ID"], "case_id")
    'Case ID'
    """
    return next((header for header in headers if normalize_header(header) == normalize_header(name)), None)


def split_members(text: str) -> list[str]:
    """Return the unique, non-empty members of a semicolon-separated cell, in order."""
    parts = (part.strip() for part in text.split(";"))
    return list(dict.fromkeys(filter(None, parts)))


def tokenize_words(text: str) -> list[str]:
    """Return the case-folded words of `text`, in order."""
    return re.findall(r"\w+", text.casefold())


def find_canonical_spellings(texts: Iterable[str]) -> dict[str, str]:
    """Map each case-folded text to its most frequent spelling."""
    counts = Counter(filter(None, texts))
    rarest_first = sorted(counts, key=lambda text: (-counts[text], text), reverse=True)
    return {text.casefold(): text for text in rarest_first}
