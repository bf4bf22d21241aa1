"""Cosines with absent cases subtracted, against scikit-learn refitted without them."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from bizrec_widgets._utils.numeric.arrays import build_incidence_matrix
from bizrec_widgets._utils.numeric.postings import Postings
from bizrec_widgets.attributes.comparator import FIXED_POINT_SCALE
from bizrec_widgets.attributes.tfidf import Corpus


def make_random_counts(rng, row_count):
    """Return [rows, 60] counts of 30 frequent and 30 rare terms. Some counts exceed uint8."""
    term_probabilities = np.append(rng.uniform(0.2, 0.9, 30), rng.uniform(0, 0.02, 30))
    return sparse.csr_array(
        (rng.random((row_count, 60)) < term_probabilities) * rng.choice([1, 1, 1, 2, 20, 300], (row_count, 60)) * 1.0
    )


@pytest.mark.parametrize(("case_count", "allows_float32"), [(40, False), (4200, False), (30_000, True)])
def test_cosines_equal_a_refit_across_tiles_and_in_either_precision(case_count, allows_float32, monkeypatch):
    rng = np.random.default_rng(case_count)
    counts = make_random_counts(rng, case_count)
    absent = build_incidence_matrix(np.array([0, 1, 1, 1]), rng.choice(case_count, 4, replace=False), (3, case_count))
    profile = np.array([0, 0, 0, 1, 2, 2])
    queries = make_random_counts(rng, len(profile))
    precisions = []
    rounded_cosines = Postings.compute_rounded_cosines

    def record_precision(self, queries, scales, profile, norms):
        precisions.append(norms.allows_float32)
        return rounded_cosines(self, queries, scales, profile, norms)

    monkeypatch.setattr(Postings, "compute_rounded_cosines", record_precision)

    cosines = Corpus(counts, np.arange(case_count)).compute_cosines(queries, absent, profile) / FIXED_POINT_SCALE

    assert precisions == [allows_float32]
    for query, row in enumerate(profile):
        present = np.flatnonzero(absent.toarray()[row] == 0)
        vocabulary = np.flatnonzero(counts[present].sum(axis=0))
        refit = TfidfTransformer().fit(counts[present][:, vocabulary])
        expected = refit.transform(counts[present][:, vocabulary]) @ refit.transform(queries[[query]][:, vocabulary]).T
        np.testing.assert_allclose(
            cosines[query, present], expected.toarray().ravel(), rtol=0, atol=0.7 / FIXED_POINT_SCALE
        )
