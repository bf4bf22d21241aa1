"""An index of the names of a case base's values and items, for matching in free text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from bizrec_widgets.advice.client import get_query_columns
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import ITEMS

_WORD = re.compile(r"[^\W_]+")
_QUALIFIER = re.compile(r",\s.*|\s\(.*?\)|^(?:\d+|[A-Z])\s")  # "Inventory, Net", "Cost (EUR)", "3720 Aircraft"
# Standard stop word lists are too broad: they include "top", "interest" and "system".
_LINKING_WORDS = frozenset(
    re.split(
        r"\s+",
        "a an and at by for from in is it its of on or our per s the their to us with "
        "das dem den der des die ein eine für im je mit nach pro und vom von zum zur "
        "d de du et l la le les par pour un une",
    )
)
_MAX_NAME_KEYWORD_COUNT = 10
_MIN_FUZZY_MATCH_LENGTH = 5
_MIN_FUZZY_MATCH_RATIO = 0.85
_MAX_HOMONYM_COUNT = 3


class Term(NamedTuple):
    """A value of a column, or an item."""

    column: str
    value: str
    name: str
    is_alias: bool = False


class Keyword(NamedTuple):
    """A normalised word and its character span in the text."""

    key: str
    start: int
    end: int


def extract_keywords(text: str) -> list[Keyword]:
    """Return the singularised words of `text`, except linking words. Acronyms such as "IT" and "US" are kept.

    >>> [word.key for word in extract_keywords("The costs of IT")]
    ['cost', 'IT']
    """
    result = []
    for word in _WORD.finditer(text):
        key = word[0].casefold()
        if len(key) == 2 and word[0].isupper():
            result.append(Keyword(word[0], *word.span()))
        elif key not in _LINKING_WORDS:
            result.append(Keyword(_singularize(key), *word.span()))
    return result


def _singularize(word: str) -> str:
    """Strip an English plural suffix. Errors are harmless, because names and notes get the same treatment."""
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-1] if len(word) > 3 and word.endswith("s") and not word.endswith("ss") else word


class Lexicon:
    """The terms of a case base: the values of its query columns, then its items by descending popularity."""

    def __init__(self, cases: CaseBase) -> None:
        """Index each term by name and aliases, and by its unqualified name unless that is another term's full name."""
        self.cases = cases
        self.terms = [*self._iter_value_terms(), *self._iter_item_terms()]
        self._terms_by_keys: dict[frozenset[str], list[Term]] = defaultdict(list)
        for term in self.terms:
            self._add_term(term.name, term)
        for alias, term in self._iter_aliases():
            self._add_term(alias, term)
        full_name_keys = set(self._terms_by_keys)
        for term in self.terms:
            short_name = _QUALIFIER.sub("", term.name)
            if short_name != term.name and _to_keyword_set(short_name) not in full_name_keys:
                self._add_term(short_name, term)
        self._words_by_initial: dict[str, set[str]] = defaultdict(set)
        for key in {key for keys in self._terms_by_keys for key in keys}:
            self._words_by_initial[key[0]].add(key)

    def match_terms(self, sentence: str) -> Iterator[tuple[Term, str]]:
        """Yield (term, matched text) for terms whose keywords are adjacent in `sentence`, preferring the longest
        match.
        """
        words = extract_keywords(sentence)
        keys = [self._correct_typo(word.key) for word in words]
        first = 0
        while first < len(words):
            last = min(first + _MAX_NAME_KEYWORD_COUNT, len(words))
            while last > first and not self._lookup_terms(keys[first:last]):
                last -= 1
            for term in self._lookup_terms(keys[first:last])[:_MAX_HOMONYM_COUNT]:
                yield term, sentence[words[first].start : words[last - 1].end]
            first = max(last, first + 1)

    def _lookup_terms(self, keys: list[str]) -> list[Term]:
        """Return the terms whose keyword set equals `keys`."""
        return self._terms_by_keys.get(frozenset(keys), [])

    def _correct_typo(self, key: str) -> str:
        """Return the closest indexed keyword, or `key` if none is close enough."""
        known_keys = self._words_by_initial.get(key[0], set())
        if key in known_keys or len(key) < _MIN_FUZZY_MATCH_LENGTH:
            return key
        return next(iter(get_close_matches(key, known_keys, n=1, cutoff=_MIN_FUZZY_MATCH_RATIO)), key)

    def _add_term(self, name: str, term: Term) -> None:
        """Index `term` under `name`, unless `name` is purely numeric."""
        keys = _to_keyword_set(name)
        if not all(key.isdigit() for key in keys):
            self._terms_by_keys[keys].append(term)

    def _iter_value_terms(self) -> Iterator[Term]:
        """Yield a term for each option of the query form's fields."""
        for column in get_query_columns(self.cases):
            for value in self.cases.get_column_kind(column).build_form_field(self.cases.cases[column]).options:
                yield Term(column, value, value)

    def _iter_item_terms(self) -> Iterator[Term]:
        """Yield a term for each item, by descending popularity."""
        order = np.argsort(-self.cases.matrix.sum(axis=0), kind="stable")
        for item, name in zip(self.cases.item_ids[order], self.cases.item_names[order], strict=True):
            yield Term(ITEMS, item, name)

    def _iter_aliases(self) -> Iterator[tuple[str, Term]]:
        """Yield (alias, term) for each former name of a merged item or value."""
        terms = {(term.column, term.value.casefold()): term for term in self.terms}
        for column, alias, name in self.cases.aliases[["column", "alias", "name"]].itertuples(index=False):
            if (column, name.casefold()) in terms:
                yield alias, terms[column, name.casefold()]._replace(is_alias=True)


def _to_keyword_set(name: str) -> frozenset[str]:
    return frozenset(word.key for word in extract_keywords(name))
