"""Parse a column header into concepts, ignoring letter case, accents and separators."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from bizrec_widgets.io.layout.heading_words import WORDS_BY_CONCEPT

_CONCEPTS = {
    word: frozenset(concepts.split("+")) for concepts, words in WORDS_BY_CONCEPT.items() for word in words.split()
}
_MAX_WORD_LENGTH = max(map(len, _CONCEPTS))
# Shorter words match too many compounds, so they count only as one of the prefixes or suffixes below.
_MIN_PART_LENGTH = 4
_SHORT_PREFIXES = ("kd", "art", "sub", "kpi", "app", "org", "doc", "qty", "ord", "is", "vk", "ek", "net", "tax", "zip")
_SHORT_SUFFIXES = ("id", "no", "nr", "num", "key", "qty", "ref", "amt", "bez", "typ", "rep", "dt", "ort", "pos")
BUYER_CONCEPTS = ("customer", "party", "outlet")
ITEM_CONCEPTS = ("item", "goods")
ENTITY_CONCEPTS = frozenset({*BUYER_CONCEPTS, *ITEM_CONCEPTS, "order", "line", "case", "staff"})


@dataclass(frozen=True)
class HeaderMeaning:
    """The concepts of a header's words, those of its last word, and the number of unknown words."""

    concepts: frozenset[str] = frozenset()
    last_word_concepts: frozenset[str] = frozenset()
    unknown_word_count: int = 0

    def has_any(self, *concepts: str) -> bool:
        """Return whether the header has any of `concepts`."""
        return not self.concepts.isdisjoint(concepts)

    def has_only(self, *concepts: str) -> bool:
        """Return whether the header has at least one of `concepts` and no other word."""
        return bool(self.concepts) and self.concepts <= set(concepts) and not self.unknown_word_count

    def is_identifier_of(self, entity: str, *allowed_concepts: str) -> bool:
        """Return whether the column is the id or name of `entity`, rather than a property of it.

        `allowed_concepts` may also occur in the header. An unknown word is accepted as a leading qualifier, as in
        "Retail Customer", but not at the end.
        """
        if entity not in self.concepts or not self.concepts <= {entity, "id", "name", *allowed_concepts}:
            return False
        return not self.unknown_word_count or bool(self.last_word_concepts)

    @property
    def is_buyer_identifier(self) -> bool:
        """Whether the column is the id or name of one of `BUYER_CONCEPTS`."""
        return any(self.is_identifier_of(buyer, *BUYER_CONCEPTS) for buyer in BUYER_CONCEPTS)

    @property
    def is_item_identifier(self) -> bool:
        """Whether the column is the id or name of one of `ITEM_CONCEPTS`."""
        return any(
            self.is_identifier_of(goods, *ITEM_CONCEPTS, "plural", "wording", "order", "line")
            for goods in ITEM_CONCEPTS
        )

    def qualify_by_table(self, table: HeaderMeaning) -> HeaderMeaning:
        """Add the entity of `table` to a generic header: in a customer table, `id` is a customer id."""
        if self.has_only("id", "name", "wording") and not table.has_any("line"):
            inherited = table.concepts & (ENTITY_CONCEPTS | {"category", "sub"})
            return HeaderMeaning(self.concepts | inherited, self.last_word_concepts)
        return self


def tokenize_header(text: str) -> list[str]:
    """Return the lower-case words of `text`, without accents or digits.

    >>> tokenize_header("N° client"), tokenize_header("Product2Id"), tokenize_header("SKUName (Größe)")
    (['n', 'client'], ['product', 'id'], ['sku', 'name', 'grosse'])
    """
    text = text.replace("#", " no ").replace("º", " ")
    letters = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", letters)
    return re.findall(r"[^\W\d_]+", spaced.casefold())


@lru_cache(maxsize=4096)
def parse_header(header: str) -> HeaderMeaning:
    """Look up the concepts of the words in `header`.

    >>> [sorted(parse_header(heading).concepts) for heading in ("CUSTOMERNAME", "Kundennummer", "Key figure")]
    [['customer', 'name'], ['customer', 'id'], ['item']]
    """
    concepts: set[str] = set()
    last_word_concepts: frozenset[str] = frozenset()
    unknown_word_count = 0
    for word in _merge_phrases(tokenize_header(header[:200])):
        parts = _split_compound(word) or _split_compound(
            re.sub("(?<=[aou])e", "", word)
        )  # ae, oe and ue stand for umlauts.
        if not parts:
            unknown_word_count += 1
            last_word_concepts = frozenset()
        for part in parts:
            if "filler" not in _CONCEPTS[part]:
                last_word_concepts = _CONCEPTS[part]
                concepts |= last_word_concepts
    return HeaderMeaning(frozenset(concepts), last_word_concepts, unknown_word_count)


def _merge_phrases(words: list[str]) -> list[str]:
    """Join adjacent `words` that form one vocabulary entry, such as "sold to party"."""
    joined = []
    index = 0
    while index < len(words):
        length = next((n for n in (3, 2) if "".join(words[index : index + n]) in _CONCEPTS), 1)
        joined.append("".join(words[index : index + length]))
        index += length
    return joined


@lru_cache(maxsize=4096)
def _split_compound(word: str, is_suffix: bool = False) -> tuple[str, ...]:
    """Split `word` into known parts, longest first, or return () if that fails. A German linking s or n is skipped."""
    if word in _CONCEPTS and (not is_suffix or len(word) >= _MIN_PART_LENGTH or word in _SHORT_SUFFIXES):
        return (word,)
    for length in range(min(len(word) - 2, _MAX_WORD_LENGTH), 1, -1):
        prefix, suffix = word[:length], word[length:]
        if prefix in _CONCEPTS and (length >= _MIN_PART_LENGTH or prefix in _SHORT_PREFIXES):
            parts = _split_compound(suffix, True) or (_split_compound(suffix[1:], True) if suffix[0] in "sn" else ())
            if parts:
                return (prefix, *parts)
    return ()
