"""Semantic similarity of text and category names."""

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets.attributes.comparator import FIXED_POINT_SCALE, Comparator, LocalSimilarity, factorize_filled
from bizrec_widgets.attributes.kinds.text import Text, TfidfComparator
from bizrec_widgets.embeddings.sentence_model import embed

EMBEDDING_WEIGHT = 0.7  # Accuracy is nearly constant from 0.5 to 0.85.


class Meaning(Text):
    """Similarity is a weighted mean of the cosine of sentence embeddings and the TF-IDF cosine.

    Embeddings match "reduce churn" with "stop attrition". TF-IDF separates names and codes, which embeddings confuse.
    """

    name = "meaning"
    label = "Text, by its meaning"
    description = "Free text or names. Two texts are alike if they say the same, also in other words or languages."
    needs_sentence_model = True

    def parse(self, text: str) -> str:
        """Return `text` unchanged, since the model uses letter case and punctuation."""
        return text

    def fit(self, values: Array, partition_cases: Array) -> Comparator:
        """Embed the partition's texts, and count the words of all."""
        return SemanticComparator(values, partition_cases, self.context.model)


class SemanticComparator:
    """Leave-one-out is exact: an embedding depends on no other case, and absent cases are subtracted from the idf."""

    def __init__(self, values: Array, partition_cases: Array, model: str | None) -> None:
        self._model = model
        self._tfidf_comparator = TfidfComparator(values, partition_cases)
        self._case_codes, texts = factorize_filled(values[partition_cases])
        # The code of a blank, -1, picks the last vector, which is all zeros.
        self._case_vectors = embed([*texts, ""], model).astype(float)

    def compare(self, query_values: Array, absent: Sparse) -> LocalSimilarity:
        tfidf_cosines, row = self._tfidf_comparator.compare(query_values, absent)
        embedding_cosines = embed(query_values[row >= 0], self._model).astype(float) @ self._case_vectors.T
        table = tfidf_cosines * ((1 - EMBEDDING_WEIGHT) / FIXED_POINT_SCALE)
        table += EMBEDDING_WEIGHT * np.clip(embedding_cosines, 0, 1).take(self._case_codes, axis=1)
        return LocalSimilarity.from_floats(table, row)
