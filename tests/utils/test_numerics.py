"""Numerical routines compared with LAPACK and plain NumPy."""

import threading
import time

import numpy as np
import pytest
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import compute_dense_product, count_terms, multiply_sparse_dense
from bizrec_widgets._utils.numeric.linalg import invert_positive_definite
from bizrec_widgets._utils.numeric.postings import Postings


def make_positive_definite(size, condition, seed=0):
    basis = np.linalg.qr(np.random.default_rng(seed).normal(size=(size, size)))[0]
    matrix = (basis * np.geomspace(1, condition, size)) @ basis.T
    return (matrix + matrix.T) / 2


@pytest.mark.parametrize("size", [1, 2, 63, 257, 600])
@pytest.mark.parametrize(("dtype", "condition"), [(float, 10), (float, 1e6), (float, 1e11), (np.float32, 1e3)])
def test_inversion_error_is_bounded_by_the_condition_number(size, dtype, condition):
    matrix = make_positive_definite(size, condition).astype(dtype)
    expected = np.linalg.inv(matrix.astype(float))
    error = np.abs(invert_positive_definite(matrix) - expected).max() / np.abs(expected).max()
    assert error < 50 * condition * np.finfo(dtype).eps
    np.testing.assert_array_equal(matrix, matrix.T)


@pytest.mark.parametrize("view", [np.s_[:20, :20], np.s_[::2, ::2], np.s_[39:19:-1, 39:19:-1]])
@pytest.mark.parametrize("order", "CF")
def test_inversion_of_a_view_modifies_only_the_view(view, order):
    base_array = np.full((40, 40), 7.0, order=order)
    base_array[view] = make_positive_definite(20, 100)
    expected = base_array.copy()
    expected[view] = np.linalg.inv(base_array[view])
    invert_positive_definite(base_array[view])
    np.testing.assert_allclose(base_array, expected, atol=1e-12)


def test_inversion_rejects_an_indefinite_matrix():
    with pytest.raises(np.linalg.LinAlgError):
        invert_positive_definite(np.array([[1.0, 2.0], [2.0, 1.0]]))


def test_inversion_releases_the_gil():
    invert_positive_definite(np.eye(2))
    matrix = np.eye(2000) + 1
    worker = threading.Thread(target=invert_positive_definite, args=[matrix])
    worker.start()
    # The factorisation overwrites the diagonal in order, so a partial result is visible only if the GIL is released.
    has_seen_partial_result = False
    while worker.is_alive():
        has_seen_partial_result |= matrix[0, 0] != 2 and matrix[-1, -1] == 2
        time.sleep(0)
    assert has_seen_partial_result


def make_random_sparse(rng, shape, is_integer=False):
    values = rng.integers(1, 9, shape) if is_integer else rng.normal(size=shape) * 10.0 ** rng.integers(-3, 4, shape)
    return sparse.csr_array(values * (rng.random(shape) < rng.random(shape[1]) ** 4), dtype=float)


@pytest.mark.parametrize("seed", range(20))
def test_sparse_products_equal_dense_ones(seed):
    rng = np.random.default_rng(seed)
    row_count = rng.choice([1, 5, 40])
    inner_size = rng.choice([1, 9, 70])
    column_count = rng.choice([1, 33, 2500])
    left = make_random_sparse(rng, (row_count, inner_size))
    documents = make_random_sparse(rng, (column_count, inner_size), is_integer=seed % 3 == 0)
    expected = left.toarray() @ documents.toarray().T
    for product in (
        multiply_sparse_dense(left, documents.T.toarray(order="C")),
        compute_dense_product(left, documents.T),
        Postings(documents).dot(left),
    ):
        np.testing.assert_allclose(product, expected, atol=1e-7)


def test_postings_store_counts_above_uint8_exactly():
    assert Postings(sparse.csr_array([[40_000.0], [1.0]])).dot(sparse.csr_array([[2.0]])).tolist() == [[80_000, 2]]


def test_count_terms_ignores_unknown_terms():
    assert count_terms(["baab", "", "cx"], {"a": 0, "b": 1, "c": 2}).toarray().tolist() == [
        [2, 2, 0],
        [0] * 3,
        [0, 0, 1],
    ]
