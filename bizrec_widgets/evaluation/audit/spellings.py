"""Detect customers that occur under several spellings of their name."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.evaluation.audit.duplicates import MIN_DUPLICATE_SHARE, factorise_attributes

_MIN_TYPO_WORD_LENGTH = 5
_MAX_TYPO_CHECK_NAME_COUNT = 20_000
_MAX_NAME_LENGTH = 100
_MAX_SPELLING_COUNT = 6  # More similar names indicate a naming pattern, such as the branches of a chain.
_MIN_LEGAL_FORM_COUNT = 3  # A last word shared by this many names is treated as a legal form.
_MIN_ATTRIBUTE_AGREEMENT = 0.75


def get_name_column(cases: CaseBase) -> str:
    """Return the column that most likely holds the customer names."""
    return cases.schema.label or cases.schema.group or "case_id"


def find_duplicate_names(cases: CaseBase, column: str) -> Array:
    """Return [pairs, 2]: the indices of cases that appear to belong to one customer but are in different groups.

    Two names in `column` match if they differ only in case, accents and punctuation. Names that are equal, or differ by
    one letter or a last word such as "Ltd", match only if the attributes also agree. The result is empty if the share
    of matches is below `MIN_DUPLICATE_SHARE`.
    """
    first_cases = np.unique(cases.groups, return_index=True)[1]
    names = cases.cases[column].to_numpy()[first_cases]
    name_words = [_tokenise_name(name) for name in names]
    codes = factorise_attributes(cases)[first_cases]
    pairs = []
    for first, second in _find_similar_name_pairs(name_words):
        is_formatting_variant = names[first] != names[second] and "".join(name_words[first]) == "".join(
            name_words[second]
        )
        agreement_count = np.count_nonzero(codes[first] == codes[second])
        if is_formatting_variant or agreement_count >= _MIN_ATTRIBUTE_AGREEMENT * codes.shape[1]:
            pairs.append((first, second))
    if len(np.unique(pairs)) < MIN_DUPLICATE_SHARE * len(names):
        pairs = []
    return first_cases[np.array(pairs, dtype=np.int64).reshape(-1, 2)]


def _tokenise_name(name: str) -> list[str]:
    """Return the words of `name`, case-folded and without accents. Dots in an abbreviation do not split it."""
    decomposed = unicodedata.normalize("NFKD", name[:_MAX_NAME_LENGTH].casefold())
    return re.findall(r"[^\W_]+", re.sub(r"[\u0300-\u036f]|(?<=[^\W\d])\.", "", decomposed))


def _find_similar_name_pairs(name_words: list[list[str]]) -> list[tuple[int, int]]:
    """Return the index pairs of names that share a spelling variant and contain the same numbers."""
    last_word_counts = Counter(words[-1] for words in name_words if len(words) > 1)
    whole_names = {"".join(words) for words in name_words}
    should_check_typos = len(name_words) <= _MAX_TYPO_CHECK_NAME_COUNT
    names_by_variant = defaultdict(set)
    for index, words in enumerate(name_words):
        if not words:
            continue
        variants = {"".join(words)}
        stem = "".join(words[:-1])
        if stem and (
            stem in whole_names or (last_word_counts[words[-1]] >= _MIN_LEGAL_FORM_COUNT and len(words[-1]) > 1)
        ):
            variants.add(stem)
        if should_check_typos:
            variants.update(_iter_deletion_variants(words))
        numbers = tuple(re.findall(r"\d+", " ".join(words)))
        for variant in variants:
            names_by_variant[numbers, variant].add(index)
    similar_groups = (
        sorted(indices) for indices in names_by_variant.values() if 1 < len(indices) <= _MAX_SPELLING_COUNT
    )
    return sorted({pair for indices in similar_groups for pair in combinations(indices, 2)})


def _iter_deletion_variants(words: list[str]) -> Iterator[str]:
    """Yield the joined `words` with one letter of a long word deleted. Names one typo apart share such a variant."""
    joined = "".join(words)
    start = 0
    for word in words:
        if len(word) >= _MIN_TYPO_WORD_LENGTH and word.isalpha():
            for index in range(start, start + len(word)):
                yield joined[:index] + joined[index + 1 :]
        start += len(word)
