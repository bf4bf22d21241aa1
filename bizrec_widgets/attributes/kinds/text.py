"""Free text, compared by its words."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, build_index, count_terms
from bizrec_widgets._utils.parsing.text import tokenize_words
from bizrec_widgets.attributes.comparator import Comparator, LocalSimilarity, deduplicate_queries
from bizrec_widgets.attributes.kind import AttributeKind, FormField
from bizrec_widgets.attributes.kinds.categories import build_bounded_features
from bizrec_widgets.attributes.tfidf import Corpus

_STEM_LENGTH = 4  # Prefix stemming works in any language.
_MAX_FEATURE_WORD_COUNT = 300  # More words would saturate a linear model's hash buckets.
_GERMAN_STOP_WORDS = (
    "der die das den dem des ein eine einer und oder mit von vom für pro nach aus bei zum zur auf je im"
)


class Text(AttributeKind):
    """Texts are compared by the TF-IDF cosine of their case-folded words."""

    name = "text"
    label = "Text, by its words"
    description = "Free text, such as a goal. Two texts are alike if they share words, and rare words count more."
    is_free_text = True
    is_in_default_graph = False
    makes_segments = False
    editor: ClassVar[Literal["table", "curve"] | None] = None
    similarity_powers: ClassVar[Mapping[float, float]] = {1: 1.0, 4: 1.0, 0.5: 0.0}

    def parse(self, text: str) -> str:
        """Keep the case-folded words."""
        return " ".join(tokenize_words(text))

    def build_vocabulary(self, cells: pd.Series) -> None:
        """Return None, since any text is valid."""

    def fit(self, values: Array, partition_cases: Array) -> Comparator:
        return TfidfComparator(values, partition_cases)

    def features(self, value: str) -> dict[str, float]:
        """Return one feature for each of the first `_MAX_FEATURE_WORD_COUNT` words, and one for each word's stem."""
        truncated_text = " ".join(value.split(maxsplit=_MAX_FEATURE_WORD_COUNT)[:_MAX_FEATURE_WORD_COUNT])
        whole_words = set(tokenize_words(truncated_text))
        stems = {f"{word[:_STEM_LENGTH]}…" for word in whole_words}
        return build_bounded_features(sorted(whole_words | stems))

    def fit_term_extractor(self, training_values: Array) -> Callable[[str], list[str]]:
        """Exclude text from the profiles, where its many words would dominate the other attributes."""
        return _get_no_terms

    def nodes(self, value: str) -> list[str]:
        """Return one node per content word."""
        return extract_content_words(value)

    def build_form_field(self, cells: pd.Series) -> FormField:
        return FormField("text")


class TfidfComparator:
    """Compares texts by TF-IDF cosine, with each query's absent cases excluded from the idf."""

    def __init__(self, values: Array, partition_cases: Array) -> None:
        documents = [tokenize_words(text) for text in values]
        self._vocabulary = build_index(word for document in documents for word in document)
        self._corpus = Corpus(count_terms(documents, self._vocabulary), partition_cases)

    def compare(self, query_values: Array, absent: Sparse) -> LocalSimilarity:
        queries, row = deduplicate_queries(range(len(query_values)), np.asarray(query_values != ""))
        counts = count_terms([tokenize_words(text) for text in query_values[queries]], self._vocabulary)
        return LocalSimilarity(self._corpus.compute_cosines(counts, absent, queries), row)


def extract_content_words(text: str) -> list[str]:
    """Return the sorted unique words of `text`, without single letters and English and German stop words.

    >>> extract_content_words("Grow the revenue in a store")
    ['grow', 'revenue', 'store']
    """
    return sorted({word for word in tokenize_words(text) if len(word) > 1 and word not in _load_stop_words()})


@cache
def _load_stop_words() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    return ENGLISH_STOP_WORDS.union(_GERMAN_STOP_WORDS.split())


def _get_no_terms(value: str) -> list[str]:
    return []
