"""Find known names in a text, ignoring case, accents, punctuation and legal forms."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import accumulate

# Scripts without spaces (Thai, kana, Han) have one token per character.
_TOKEN = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|\d+|[^\W\d_\u0e00-\u0e7f\u3040-\u9fff]+")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LEGAL_FORMS = re.compile(
    r"([\s,&]+(a\.?g|ab|as|b\.?v|co|company|corp|corporation|gmbh|group|holdings?|inc|kg|limited|llc|l\.?p|ltd|n\.?v|oy"
    r"|plc|s\.?a|sarl|se|spa)\.?)+$|股份|有限公司|株式会社",
    re.IGNORECASE,
)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "Ä": "Ae", "Ö": "Oe", "Ü": "Ue"})
_MIN_PREFIX_LENGTH = 6  # A key of this length also matches the start of a compound word.


def tokenize(text: str) -> list[str]:
    """Return the case-folded, unaccented tokens of `text`."""
    text = unicodedata.normalize("NFKD", text)
    if not text.isascii():
        text = "".join(character for character in text if not unicodedata.combining(character))
    return _TOKEN.findall(_CAMEL_CASE_BOUNDARY.sub(" ", text).casefold())


class NameIndex:
    """A set of names. Numbers and single characters occur by chance, and are not indexed."""

    def __init__(self, names: Iterable[str]) -> None:
        """Index each name by its concatenated tokens."""
        spellings = {spelling for name in names for spelling in (name, name.translate(_UMLAUTS))}
        keys = {"".join(tokenize(_LEGAL_FORMS.sub("", spelling))) for spelling in spellings}
        self.keys = {key for key in keys if len(key) > 1 and not key.isdigit()}
        self._lengths = {len(key) for key in self.keys}

    def find_keys(self, text: str) -> set[str]:
        """Return the keys of the names that occur in `text`."""
        tokens = tokenize(text if text.isascii() else f"{text} {text.translate(_UMLAUTS)}")
        joined = "".join(tokens)
        boundaries = set(accumulate(map(len, tokens), initial=0))
        return self.keys.intersection(
            joined[start : start + length]
            for start in boundaries
            for length in self._lengths
            if start + length in boundaries or _MIN_PREFIX_LENGTH <= length < len(joined) - start
        )
