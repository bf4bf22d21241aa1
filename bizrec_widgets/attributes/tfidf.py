"""TF-IDF cosine for free text and for item names, with absent cases subtracted exactly."""

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, gather_entries, get_row_indices, with_values
from bizrec_widgets._utils.numeric.postings import Postings, SquaredNorms
from bizrec_widgets.attributes.comparator import FIXED_POINT_SCALE

# If no idf grows by more than this fraction, float32 changes a cosine by under a fifth of a fixed-point unit.
_MAX_FLOAT32_IDF_GROWTH = 5e-4


class Corpus:
    """The term counts of all cases, ready to be compared with the cases of one partition.

    With n cases, of which df hold a term, its smoothed idf is L - log(1 + df), where L = log(1 + n) + 1 is the
    highest idf. So a document's squared norm is a quadratic in L, plus a correction for the few terms whose df an
    absent case lowers.
    """

    def __init__(self, counts: Sparse, partition_cases: Array) -> None:
        """`counts` is [all cases, terms]. `partition_cases` is sorted in ascending order."""
        self._has_term = Sparse((np.sign(counts.data), counts.indices, counts.indptr), counts.shape)
        self._document_frequency = self._has_term.sum(axis=0)
        documents = counts if len(partition_cases) == counts.shape[0] else counts[partition_cases]
        self._counts = Postings(documents)
        squares = Sparse((documents.data**2, documents.indices, documents.indptr), documents.shape)
        logs = np.log1p(self._document_frequency)
        # [3, partition cases]: the coefficients of L², L and 1 in each squared norm.
        self._norm_coefficients = np.stack([squares @ np.ones_like(logs), -2 * (squares @ logs), squares @ logs**2])

    def compute_cosines(self, query_counts: Sparse, absent: Sparse, profile: Array) -> Array:
        """Return the fixed-point cosines [queries, partition cases] for `query_counts`, which is [queries, terms].

        `absent` is [profiles, all cases]. `profile` is [queries], non-decreasing, and indexes the rows of `absent`.
        """
        training_case_counts = absent.shape[1] - np.diff(absent.indptr)
        highest_idf = np.log1p(training_case_counts) + 1
        absent_frequency = absent @ self._has_term

        query_indices = get_row_indices(query_counts)
        terms = query_counts.indices
        frequency = self._document_frequency[terms] - gather_entries(absent_frequency, profile[query_indices], terms)
        # A term that occurs only in absent cases is outside a refit's vocabulary, so its weight is 0.
        idf = np.where(frequency > 0, highest_idf[profile[query_indices]] - np.log1p(frequency), 0)
        squared_norms = np.bincount(query_indices, (query_counts.data * idf) ** 2, query_counts.shape[0])
        query_norms = np.sqrt(np.maximum(squared_norms, 1))
        weights = with_values(query_counts, query_counts.data * idf**2)
        norms = self._compute_squared_norms(absent_frequency, highest_idf)
        return self._counts.compute_rounded_cosines(weights, FIXED_POINT_SCALE / query_norms, profile, norms)

    def _compute_squared_norms(self, absent_frequency: Sparse, highest_idf: Array) -> SquaredNorms:
        """Return the squared norm of each document under each profile's idf.

        An idf is at least 1, so only an empty document has a norm below 1, and its products are 0 anyway.
        """
        frequency = self._document_frequency[absent_frequency.indices]
        entry_highest_idf = highest_idf[get_row_indices(absent_frequency)]
        idf_with_absent = entry_highest_idf - np.log1p(frequency)
        idf_without_absent = entry_highest_idf - np.log1p(frequency - absent_frequency.data)
        corrections = with_values(absent_frequency, idf_without_absent**2 - idf_with_absent**2)
        growth = (idf_without_absent / idf_with_absent)[self._counts.is_frequent(absent_frequency.indices)]
        allows_float32 = len(growth) > 0 and growth.max() < 1 + _MAX_FLOAT32_IDF_GROWTH
        return SquaredNorms(np.vander(highest_idf, 3), self._norm_coefficients, corrections, bool(allows_float32))
