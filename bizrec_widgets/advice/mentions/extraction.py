"""Find the attribute values and items that a consultant's notes mention."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets.advice.client import get_query_columns
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.advice.mentions.lexicon import Lexicon, Term, extract_keywords
from bizrec_widgets.advice.mentions.quantities import convert_quantity, find_quantities, is_unit_word
from bizrec_widgets.attributes.kind import AttributeKind
from bizrec_widgets.attributes.kinds.text import extract_content_words
from bizrec_widgets.cases.casebase import CaseBase, require_case_base
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.embeddings.sentence_model import embed
from bizrec_widgets.errors import InputError

_MAX_TEXT_LENGTH = 20_000
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!\b(?:Tsd|Mio|Mrd)\.)\s+|\n+")
_CLAUSE_END = re.compile(r"[,:]\s|\s(?:and|but|or|und|aber|oder|et|mais|ou)\s")
# "Total revenue of 5 million" must not fill the column "Total assets".
_GENERIC_TITLE_WORDS = frozenset({"total", "number", "count", "amount", "average", "annual", "net", "gross"})
_MAX_GAP_WORD_COUNT = 3  # Between a number and the name of its attribute.
_MIN_SHARED_WORD_COUNT = 2
_MAX_EMBEDDED_TERM_COUNT = 3000
_MAX_PASSAGE_WORD_COUNT = 3  # For the n-grams that are embedded.
_MIN_COSINE = 0.65
_MIN_SINGLE_WORD_COSINE = 0.75  # Single words produce more false matches.


class Mention(NamedTuple):
    """An attribute value or an item that occurs in a note."""

    column: str  # "items" for an item
    value: str  # a cell's text, or an item's id
    name: str
    passage: str  # the matched text
    match: str  # "spelling", "alias" or "meaning"


class _Passage(NamedTuple):
    """An n-gram of a note, with the (clause index, word index) of each word."""

    text: str
    words: list[tuple[int, int]]


def mentions(cases: CaseBase, text: str) -> pd.DataFrame:
    """Find the attribute values and the items that a note mentions.

    Matching is by spelling, tolerating typos and any word order; by alias; and, if the case base has a sentence model,
    by embedding similarity. The results are only suggestions: a note may mention what a client does not want. A number
    is converted to the unit in its column's header, and is omitted if its unit differs or is ambiguous.

    Parameters
    ----------
    cases : CaseBase
        The cases whose values and items are looked for.
    text : str
        A paragraph about a client.

    Returns
    -------
    pandas.DataFrame
        `column` ("items" for an item), `value` (an item's id), `name`, the `passage` of the note, and how it
        was found: `match` is "spelling", "alias" or "meaning".

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> cases = bz.sample("bi_consultancy")
    >>> offered = bz.mentions(cases, "An energy firm. It wants to see the growth of revenue.")
    >>> offered[offered["column"].isin(["industry", "items"])]["name"].tolist()
    ['Energy', 'Revenue growth']
    """
    return pd.DataFrame(find_mentions(Lexicon(require_case_base(cases)), text), columns=list(Mention._fields))


def find_mentions(lexicon: Lexicon, text: str) -> list[Mention]:
    """Return the distinct mentions in `text`: attribute values first, then items."""
    if not isinstance(text, str):
        raise InputError(f"`text` must be a string, got {text!r}.")
    if len(text) > _MAX_TEXT_LENGTH:
        raise InputError(f"the notes have over {_MAX_TEXT_LENGTH:,} letters. Paste the part that describes the client.")
    cases = lexicon.cases
    sentences = [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]
    candidates = [
        _create_mention(term, passage) for sentence in sentences for term, passage in lexicon.match_terms(sentence)
    ]
    matched_passages = {candidate.passage for candidate in candidates}
    for column in get_query_columns(cases):
        kind = cases.get_column_kind(column)
        if kind.is_free_text:
            candidates += _find_free_text_mention(cases, kind, sentences)
        elif kind.is_numeric and not kind.attribute.levels:
            candidates += _find_numeric_mentions(cases, kind, sentences)
    if cases.sentence_model and sentences:
        candidates += _find_semantic_mentions(lexicon, sentences, matched_passages)
    distinct_mentions: dict[tuple[str, str], Mention] = {}
    for candidate in candidates:
        distinct_mentions.setdefault((candidate.column, candidate.value), candidate)
    return sorted(distinct_mentions.values(), key=lambda mention: mention.column == ITEMS)


def add_company_value(cases: CaseBase, engagement: Engagement, column: str, value: str) -> Engagement:
    """Return `engagement` with `value` in `column`: appended if the column is multi-valued, else replacing the cell."""
    kind = cases.get_column_kind(column)
    members = kind.split_cell(f"{engagement.company.get(column, '')};{value}")
    is_multi_valued = value in members  # Only multi-valued columns split at the semicolon.
    return replace(engagement, company={**engagement.company, column: ";".join(members) if is_multi_valued else value})


def _create_mention(term: Term, passage: str, match: str | None = None) -> Mention:
    return Mention(term.column, term.value, term.name, passage, match or ("alias" if term.is_alias else "spelling"))


def _find_numeric_mentions(cases: CaseBase, kind: AttributeKind, sentences: list[str]) -> Iterator[Mention]:
    """Yield the quantity nearest to a word of the attribute's title, as in "900 staff", in the column's unit."""
    title_words = {word.key for word in extract_keywords(kind.title)}
    title_words = {word for word in title_words - _GENERIC_TITLE_WORDS if not is_unit_word(word)} or title_words
    for sentence in sentences:
        anchors = [word for word in extract_keywords(sentence) if word.key in title_words]
        candidates = []
        for quantity in find_quantities(sentence):
            for word in anchors:
                between = sentence[min(word.end, quantity.end) : max(word.start, quantity.start)]
                if len(between.split()) <= _MAX_GAP_WORD_COUNT:
                    passage = sentence[min(word.start, quantity.start) : max(word.end, quantity.end)]
                    candidates.append((len(between), quantity, passage))
        if candidates:
            _, quantity, passage = min(candidates)
            value = convert_quantity(quantity, kind, cases.values[kind.column])
            if value is not None:
                yield Mention(kind.column, value, value, passage, "spelling")


def _find_free_text_mention(cases: CaseBase, kind: AttributeKind, sentences: list[str]) -> list[Mention]:
    """Return the sentence that shares the most words with a free-text column, as a list of at most one mention."""
    vocabulary = set(extract_content_words(" ".join(cases.cases[kind.column].unique())))
    shared_word_counts = [len(vocabulary.intersection(extract_content_words(sentence))) for sentence in sentences]
    if max(shared_word_counts, default=0) < _MIN_SHARED_WORD_COUNT:
        return []
    sentence = sentences[int(np.argmax(shared_word_counts))]
    return [Mention(kind.column, sentence, sentence, sentence, "spelling")]


def _find_semantic_mentions(lexicon: Lexicon, sentences: list[str], matched_passages: set[str]) -> Iterator[Mention]:
    """Yield the terms whose embeddings are nearest to passages of `sentences`. Each word matches at most one term."""
    terms = lexicon.terms[:_MAX_EMBEDDED_TERM_COUNT]
    clauses = [clause for sentence in sentences for clause in _CLAUSE_END.split(sentence)]
    passages = [
        passage for clause_index, clause in enumerate(clauses) for passage in _iter_passages(clause_index, clause)
    ]
    if not terms or not passages:
        return
    model = lexicon.cases.sentence_model
    cosines = embed([passage.text for passage in passages], model) @ embed([term.name for term in terms], model).T
    min_cosines = [_MIN_SINGLE_WORD_COSINE if len(passage.words) == 1 else _MIN_COSINE for passage in passages]
    margins = cosines.max(axis=1) - min_cosines
    matched_words = {word for passage in passages if passage.text in matched_passages for word in passage.words}
    for row in np.argsort(-margins, kind="stable")[: np.count_nonzero(margins >= 0)]:
        if matched_words.isdisjoint(passages[row].words):
            matched_words.update(passages[row].words)
            yield _create_mention(terms[int(cosines[row].argmax())], passages[row].text, "meaning")


def _iter_passages(clause_index: int, clause: str) -> Iterator[_Passage]:
    """Yield the short n-grams of `clause` that neither start nor end with a stop word."""
    words = [word for word in extract_keywords(clause) if extract_content_words(clause[word.start : word.end])]
    for first in range(len(words)):
        for last in range(first, min(first + _MAX_PASSAGE_WORD_COUNT, len(words))):
            word_indices = [(clause_index, word_index) for word_index in range(first, last + 1)]
            yield _Passage(clause[words[first].start : words[last].end], word_indices)
