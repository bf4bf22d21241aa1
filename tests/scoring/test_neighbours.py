"""Neighbour search and vote aggregation, compared with NumPy reference implementations."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bizrec_widgets as bz
from bizrec_widgets._utils.numeric.arrays import SparseRows
from bizrec_widgets.attributes.comparator import FIXED_POINT_SCALE, LocalSimilarity
from bizrec_widgets.scoring.neighbours.nearest import find_nearest_neighbours
from bizrec_widgets.scoring.neighbours.votes import sum_votes
from bizrec_widgets.scoring.similarity.weighted import Similarity


def compute_expected_shares(similarities, count):
    """Return [queries, columns]: each column's share, from the numbers of columns ahead of it and tied with it."""
    shares = np.zeros(similarities.shape)
    for row, values in enumerate(similarities.round(8)):
        ordered = np.sort(values)
        ahead_counts = len(values) - ordered.searchsorted(values, "right")
        tied_counts = len(values) - ahead_counts - ordered.searchsorted(values, "left")
        shares[row] = np.where(values > 0, ((count - ahead_counts) / tied_counts).clip(0, 1), 0)
    return shares


@pytest.mark.parametrize("seed", range(40))
def test_shares_and_votes_match_numpy_reference(seed):
    rng = np.random.default_rng(seed)
    width = rng.choice([1, 7, 64, 65, 700, 3000])
    count = rng.choice([1, 2, 20, 300, 5000])
    steps = rng.choice([1, 3, 1000])  # Few steps produce large ties.
    prototypes = rng.integers(steps + 1, size=(3, width)) / steps
    by_profile = prototypes[rng.integers(3, size=10)] * (1 + 1e-14 * rng.random((10, width)))
    items = LocalSimilarity(
        FIXED_POINT_SCALE * rng.integers(2, size=(4, width), dtype=np.int32), rng.integers(-1, 4, size=20)
    )
    similarity = Similarity.from_terms((10, 20, width), [], (0.5, items))
    similarity = similarity._replace(summed=by_profile, total=similarity.total + 1)
    excluded = sparse.csr_array(rng.random((10, width)) < 0.05)

    neighbours = find_nearest_neighbours(similarity, SparseRows.from_csr(excluded), count)

    similarities = np.where(excluded.toarray().repeat(2, axis=0), 0, similarity.to_dense())
    votes = compute_expected_shares(similarities, count) * similarities**3
    np.testing.assert_allclose(neighbours.compute_votes(3).to_csr(width).toarray(), votes, atol=1e-12)
    rows = neighbours.similarities
    assert (np.diff(rows.values)[np.diff(rows.row_indices) == 0] < 1e-9).all()

    item_rows = sparse.csr_array(rng.random((width, 50)) < 0.02)
    is_excluded = rng.random((20, 50)) < 0.1
    totals = sum_votes(
        neighbours, SparseRows.from_csr(item_rows), 50, 3, np.packbits(is_excluded, axis=1, bitorder="little")
    )
    expected = np.where(is_excluded, 0, votes @ item_rows)
    np.testing.assert_allclose(totals.to_csr(50).toarray(), expected, atol=1e-10)
    assert len(totals.values) == np.count_nonzero(expected)


@pytest.mark.parametrize("seed", range(30))
def test_neighbour_search_is_exact_below_float32_resolution(seed):
    rng = np.random.default_rng(seed)
    width = rng.choice([5, 300, 2500])
    count = rng.choice([1, 3, 40])
    size = 10.0 ** rng.choice([-60, 0, 60])

    def make_local_similarity(queries):
        # 1,000 units are 5e-7: a few float32 ulps, and far above the tie tolerance.
        table = FIXED_POINT_SCALE // 2 + 1000 * rng.integers(-20, 20, size=(4, width), dtype=np.int32)
        return LocalSimilarity(table.copy(order=rng.choice(["C", "F"])), rng.integers(-1, 4, size=queries))

    def to_dense_term(weight, make_local_similarity):
        return weight * np.where(
            make_local_similarity.row[:, None] >= 0,
            make_local_similarity.table[make_local_similarity.row] / FIXED_POINT_SCALE,
            np.nan,
        )

    attributes = [(size * rng.integers(1, 3), make_local_similarity(6)) for _ in range(rng.choice([0, 2, 8, 11]))]
    items = (size, make_local_similarity(18))
    terms = np.array([*(to_dense_term(*term).repeat(3, axis=0) for term in attributes), to_dense_term(*items)])
    weights = np.array([weight for weight, _ in [*attributes, items]])
    totals = np.tensordot(weights, ~np.isnan(terms), 1)
    expected = np.nansum(terms, axis=0) / np.where(totals, totals, 1)

    similarity = Similarity.from_terms((6, 18, width), attributes, items)
    neighbours = find_nearest_neighbours(similarity, SparseRows.allocate(6, 0), count)

    np.testing.assert_allclose(similarity.to_dense(), expected, atol=1e-14)
    votes = compute_expected_shares(expected + np.pi * 1e-9 * (expected > 0), count) * expected
    np.testing.assert_allclose(neighbours.compute_votes().to_csr(width).toarray(), votes, atol=1e-12)


@pytest.mark.parametrize(
    "recommender",
    [bz.CaseBased(), bz.Hybrid(), bz.UserKNN(2), bz.LocalWalk(), bz.LocalWalk(bz.CaseBased())],
    ids=lambda recommender: recommender.name,
)
def test_map_is_invariant_to_ids_of_tied_cases(recommender):
    def compute_map(ids):
        baskets = [["a", "b"]] * 90 + [["a", f"rare {number}"] for number in range(10)]
        frame = pd.DataFrame({"case_id": [f"{number:03}" for number in ids], "country": "ch", "items": baskets})
        cases = bz.load(frame, {"attributes": {"country": {"kind": "category"}}})
        protocol = bz.LeaveOneOut([0, 1], sampler="alphabetical")
        return bz.Experiment(cases, protocol).run({"tested": recommender}).trials.ap.mean()

    assert compute_map(range(100)) == pytest.approx(compute_map(range(100, 0, -1)))
    assert compute_map(range(100)) > 0.85
