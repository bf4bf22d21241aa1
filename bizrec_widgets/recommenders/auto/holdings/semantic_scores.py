"""Evidence from sentence embeddings of the company's attributes and of the items' names and descriptions.

It needs no selections of an item, so it can rank new items.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.embeddings.sentence_model import embed
from bizrec_widgets.recommenders.auto.item_text import embed_items
from bizrec_widgets.recommenders.auto.ranking.evidence import Features, Shortlist, normalise_rows, to_log_odds
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries

CATEGORY_WEIGHT = 0.4  # The weight of a categorical value in a company's embedding. Free text has weight 1.
COMPANY_SHARPNESS = 15.0  # These three convert cosines to logits.
SHOWN_SHARPNESS = 8.0
REJECTED_SHARPNESS = -4.0


def _embed_companies(cases: CaseBase, texts: Mapping[str, Array], row_count: int) -> Array:
    """Return [row_count, dimensions]: the unit embedding of each row's non-numeric values, or 0 if it has none."""
    vectors = np.zeros((row_count, embed([""], cases.sentence_model).shape[1]))
    for name, kind in cases.kinds.items():
        nonblank_rows = np.flatnonzero(texts[name] != "")
        if len(nonblank_rows) and not kind.is_numeric:
            unique_texts, inverse_indices = np.unique(texts[name][nonblank_rows], return_inverse=True)
            weight = 1.0 if kind.is_free_text else CATEGORY_WEIGHT
            vectors[nonblank_rows] += weight * embed(unique_texts.tolist(), cases.sentence_model)[inverse_indices]
    return _scale_to_unit_norm(vectors)


def _scale_to_unit_norm(vectors: Array) -> Array:
    """Scale each row to norm 1. A row of zeros is unchanged."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def _embed_cases(partition: Partition) -> Array:
    """Return [partition cases, dimensions]."""
    cases = partition.case_base
    texts = {name: cases.cases[name].iloc[partition.cases].to_numpy() for name in cases.kinds}
    return _embed_companies(cases, texts, len(partition.cases))


def _embed_profiles(queries: Queries) -> Array:
    """Return [profiles, dimensions]."""
    return _embed_companies(queries.case_base, queries.texts, queries.profile_count)


def compute_semantic_similarity(queries: Queries) -> Array:
    """Return [profiles, partition cases]: the cosine between the company embeddings, clipped at 0."""
    return (queries.per_batch(_embed_profiles) @ queries.fit_partition(_embed_cases).T).clip(0)


@dataclass(frozen=True, eq=False)
class SemanticScores:
    """The embedding similarity of each item to each query. All fields are [queries, partition items]."""

    to_company: Array  # cosines
    to_shown: Array
    to_rejected: Array
    shares: Array  # a softmax of the three over the candidates

    @classmethod
    def from_queries(cls, queries: Queries) -> SemanticScores:
        """Compare the items with each query's attributes, shown items and rejected items."""
        all_vectors = queries.fit_case_base(embed_items)
        vectors = all_vectors[queries.partition.items]
        to_company = (queries.per_batch(_embed_profiles) @ vectors.T)[queries.profile]
        to_shown = _scale_to_unit_norm(queries.shown @ all_vectors) @ vectors.T
        rejected: Sparse = queries.rejected_in_partition
        to_rejected = _scale_to_unit_norm(rejected @ vectors) @ vectors.T
        logits = COMPANY_SHARPNESS * to_company + SHOWN_SHARPNESS * to_shown + REJECTED_SHARPNESS * to_rejected
        return cls(
            to_company, to_shown, to_rejected, normalise_rows(np.where(queries.excluded_items, 0, np.exp(logits)))
        )

    def add_features(self, features: Features, shortlist: Shortlist) -> None:
        """Add each cosine, centred over the shortlist, and the log-odds of `shares`."""
        valid_counts = shortlist.is_valid.sum(axis=1, keepdims=True).clip(1)
        cosines = {"company": self.to_company, "shown items": self.to_shown, "rejected items": self.to_rejected}
        for name, table in cosines.items():
            cosine = shortlist.take(table)
            features.add(
                f"meaning like the {name}", cosine - cosine.sum(axis=1, keepdims=True) / valid_counts, scale=10
            )
        features.add("meaning", to_log_odds(shortlist.take(self.shares), floor=1e-5))
