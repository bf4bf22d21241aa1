"""Item metadata as features: names, descriptions and categorical columns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import (
    Array,
    Sparse,
    build_incidence_matrix,
    build_index,
    count_terms,
    normalize_rows,
    with_values,
)
from bizrec_widgets._utils.parsing.text import tokenize_words
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.embeddings.sentence_model import embed

STEM_LENGTH = 5  # Stemming by prefix is language-independent.
MIN_WORD_LENGTH = 3
MAX_FACET_COUNT = 3
MAX_CLASSES_PER_ITEM = 0.8  # A column with more distinct values is an identifier, not a category.
_NON_FACET_COLUMNS = ("item", "name", "description")


def extract_stems(text: str) -> set[str]:
    return {word[:STEM_LENGTH] for word in set(tokenize_words(text)) if len(word) >= MIN_WORD_LENGTH}


@dataclass(frozen=True, eq=False)
class ItemNameVectors:
    """The item names as vectors of word stems."""

    stems: Mapping[str, int]  # the column of each stem
    vectors: Sparse  # [all items, stems]: IDF-weighted unit vectors


def build_item_name_vectors(cases: CaseBase) -> ItemNameVectors:
    documents = [extract_stems(name) for name in cases.item_names]
    stems = build_index(stem for document in documents for stem in document)
    counts = count_terms(documents, stems)
    # An unnamed item may occur only in a held-out case, so it is excluded from the IDF.
    is_named = (cases.items["name"] != "").to_numpy(float)
    idf = np.log((is_named.sum() + 2) / (is_named @ counts + 1))
    return ItemNameVectors(stems, normalize_rows(with_values(counts, idf[counts.indices])))


def embed_items(cases: CaseBase) -> Array:
    """Return [all items, dimensions]: the unit sentence embedding of each item's name and description."""
    descriptions = cases.items.get("description", [""] * len(cases.items))
    texts = [
        f"{name}. {description}" if description else name
        for name, description in zip(cases.item_names, descriptions, strict=True)
    ]
    return embed(texts, cases.sentence_model).astype(float)


@dataclass(frozen=True, eq=False)
class Facet:
    """A categorical column of the item table."""

    column: str
    classes: Array  # [all items]: the class index of each item, and 0 for a blank
    members: Sparse  # [all items, classes]. Class 0 has none.


def find_item_facets(cases: CaseBase) -> tuple[Facet, ...]:
    """Return the first `MAX_FACET_COUNT` columns of the item table with repeated values that are not decimal
    numbers.
    """
    facets = []
    for name in cases.items.columns.drop(list(_NON_FACET_COLUMNS), errors="ignore"):
        column = cases.items[name].str.casefold()
        classes = pd.factorize(column.where(column != ""))[0] + 1
        classified_items = np.flatnonzero(classes)
        is_amount = column.str.fullmatch(r"-?\d+[.,]\d+").mean() > 0.5
        if 1 < classes.max(initial=0) <= MAX_CLASSES_PER_ITEM * len(classified_items) and not is_amount:
            facets.append(
                Facet(
                    name,
                    classes,
                    build_incidence_matrix(
                        classified_items, classes[classified_items], (len(classes), classes.max() + 1)
                    ),
                )
            )
    return tuple(facets[:MAX_FACET_COUNT])
