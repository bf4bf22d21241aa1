"""Find likely synonyms among names, by spelling or by embedding similarity."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bizrec_widgets._utils.parsing.text import tokenize_words
from bizrec_widgets.embeddings.sentence_model import embed

_MIN_FUZZY_MATCH_LENGTH = 7
_MAX_FUZZY_MATCH_LENGTH = 80
_MAX_BUCKET_SIZE = 19  # A larger bucket of names one letter apart is a series of codes.
_MIN_COSINE_SIMILARITY = 0.75
_MAX_MATCH_COUNT = 3
_BATCH_SIZE = 512


def find_similar_spellings(names: Sequence[str]) -> list[tuple[int, int]]:
    """Return the index pairs of `names` that differ only in punctuation, accents, word order or one letter.

    Names with different numbers never match. The smaller index of a pair comes first.

    >>> find_similar_spellings(["Net revenue", "Q1 sales", "net-revnue", "Q2 sales"])
    [(0, 2)]
    """
    buckets = defaultdict(set)
    for index, name in enumerate(names):
        parts = tokenize_words(re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name)))
        joined = "".join(parts)
        keys = [joined, "".join(sorted(parts))]
        if _MIN_FUZZY_MATCH_LENGTH <= len(joined) <= _MAX_FUZZY_MATCH_LENGTH:
            keys += [joined[:deleted_index] + joined[deleted_index + 1 :] for deleted_index in range(len(joined))]
        numbers = _extract_numbers(name)
        for key in filter(None, keys):
            buckets[numbers, key].add(index)
    small_buckets = [sorted(bucket) for bucket in buckets.values() if len(bucket) <= _MAX_BUCKET_SIZE]
    return sorted({pair for bucket in small_buckets for pair in combinations(bucket, 2)})


def find_similar_meanings(names: Sequence[str], model: str | None) -> list[tuple[int, int]]:
    """Return the index pairs of `names` with similar embeddings under `model`, most similar first.

    Each name matches at most `_MAX_MATCH_COUNT` earlier ones. Names with different numbers never match.
    """
    vectors = embed(names, model)
    pairs = []
    for start in range(0, len(names), _BATCH_SIZE):
        end = start + _BATCH_SIZE
        for later_index, cosines in enumerate(vectors[start:end] @ vectors[:end].T, start):
            matches = np.flatnonzero(cosines[:later_index] >= _MIN_COSINE_SIMILARITY)
            for earlier_index in matches[np.argsort(-cosines[matches])[:_MAX_MATCH_COUNT]].tolist():
                if _extract_numbers(names[earlier_index]) == _extract_numbers(names[later_index]):
                    pairs.append((-float(cosines[earlier_index]), earlier_index, later_index))
    return [(earlier_index, later_index) for _, earlier_index, later_index in sorted(pairs)]


def _extract_numbers(name: str) -> tuple[str, ...]:
    """Return the digit sequences in `name`, sorted."""
    return tuple(sorted(re.findall(r"\d+", name)))
