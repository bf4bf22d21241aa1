"""An inverted index for the dot products of queries and documents, and their cosines under varying term weights.

Documents are processed in tiles, so that each tile is read from memory once for all queries.
"""

from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, SparseRows, build_incidence_matrix
from bizrec_widgets._utils.numeric.kernels import fused_kernel, inline_kernel, kernel

_DENSE_DOCUMENT_FRACTION = 1 / 14  # A term in a larger fraction of the documents is faster as a dense row.
_MAX_UINT8 = 255
_TILE_DOCUMENT_COUNT = 2048


class _Index(NamedTuple):
    """The term-document matrix. Each value is in exactly one of the two parts."""

    dense: Array  # [frequent terms, documents]
    sparse: SparseRows  # [terms, documents], with sorted column indices


class _SplitTerms(NamedTuple):
    """Rows of term weights, split to match the dense and sparse parts of `_Index`."""

    frequent: SparseRows  # [rows, frequent terms]
    rare: SparseRows  # [rows, terms]
    cursors: Array  # Per entry of `rare`: the offset of the next tile in its posting list.


class _TileBuffers(NamedTuple):
    """Scratch buffers for one tile."""

    corrections: Array
    norms: Array
    products: Array


class SquaredNorms(NamedTuple):
    """The squared document norms of each profile: `factors @ parts + corrections @ (documents ** 2).T`."""

    factors: Array  # [profiles, 3]
    parts: Array  # [3, documents]
    corrections: Sparse  # [profiles, terms]
    allows_float32: bool = False  # Whether the corrections of the frequent terms are small enough for float32.


class Postings:
    """An inverted index that stores frequent terms as dense rows and rare terms as sparse rows."""

    def __init__(self, documents: Sparse) -> None:
        """Index `documents`, which is [documents, terms]."""
        by_term = documents.T.tocsr()
        by_term.sort_indices()
        sizes = np.diff(by_term.indptr)
        is_frequent = sizes > _DENSE_DOCUMENT_FRACTION * documents.shape[0]
        self._dense_row = np.where(is_frequent, is_frequent.cumsum() - 1, -1)
        # Reading the dense rows is the bottleneck, so counts are stored as uint8. Larger counts go to the sparse part.
        values = by_term.data
        are_counts = values.min(initial=0) >= 0 and np.array_equal(values, values.round())
        is_dense = is_frequent.repeat(sizes)
        if are_counts:
            is_dense &= values <= _MAX_UINT8
        dense_values = np.where(is_dense, values, 0).astype(np.uint8 if are_counts else float)
        dense = Sparse((dense_values, by_term.indices, by_term.indptr), by_term.shape)[np.flatnonzero(is_frequent)]
        rare = _filter_entries(SparseRows(by_term.indptr, by_term.indices, values), ~is_dense)
        self._index = _Index(dense.toarray(), rare)
        self._has_sparse_values = self._index.sparse.sizes > 0

    def dot(self, queries: Sparse) -> Array:
        """Return [queries, documents]: the dot products with `queries`, which is [queries, terms]."""
        products = np.zeros((queries.shape[0], self._index.dense.shape[1]))
        _add_dot_products(self._index, self._split_terms(queries), products)
        return products

    def is_frequent(self, terms: Array) -> Array:
        """Return whether each of `terms` is stored as a dense row."""
        return self._dense_row[terms] >= 0

    def compute_rounded_cosines(self, queries: Sparse, scales: Array, profile: Array, norms: SquaredNorms) -> Array:
        """Return [queries, documents], int32: dot product × query scale / document norm, rounded.

        `profile` is [queries], non-decreasing, and selects the row of `norms`. A norm below 1 is clamped to 1.
        """
        # Consecutive queries of a profile usually extend each other, so only their differences are accumulated.
        continuing_queries = np.flatnonzero(profile[1:] == profile[:-1]) + 1
        query_deltas = (
            queries
            - build_incidence_matrix(continuing_queries, continuing_queries - 1, (len(profile), len(profile))) @ queries
        )
        cosine_matrix = np.empty((len(profile), self._index.dense.shape[1]), np.int32)
        scratch = _TileBuffers(
            np.empty(_TILE_DOCUMENT_COUNT, np.float32 if norms.allows_float32 else float),
            np.empty(_TILE_DOCUMENT_COUNT),
            np.empty(_TILE_DOCUMENT_COUNT),
        )
        corrections = self._split_terms(norms.corrections)
        _fill_cosines(
            self._index,
            self._split_terms(query_deltas),
            scales,
            profile,
            norms.factors,
            norms.parts,
            corrections,
            scratch,
            cosine_matrix,
        )
        return cosine_matrix

    def _split_terms(self, weights: Sparse) -> _SplitTerms:
        """Split `weights`, [rows, terms], into frequent and rare terms."""
        terms = SparseRows.from_csr(weights)
        dense_row = self._dense_row[terms.columns]
        frequent = _filter_entries(terms._replace(columns=dense_row), dense_row >= 0)
        rare = _filter_entries(terms, self._has_sparse_values[terms.columns])
        return _SplitTerms(frequent, rare, self._index.sparse.starts[rare.columns])


def _filter_entries(rows: SparseRows, mask: Array) -> SparseRows:
    """Return `rows` with only the entries where `mask` is true."""
    entries = np.flatnonzero(mask)
    columns = rows.columns[entries].astype(np.uint32)
    return SparseRows(entries.searchsorted(rows.starts), columns, rows.values[entries].astype(float))


@kernel
def _add_dot_products(index: _Index, queries: _SplitTerms, products: Array) -> None:
    for tile_start in range(0, products.shape[1], _TILE_DOCUMENT_COUNT):
        for query in range(len(products)):
            sums = products[query][tile_start : tile_start + _TILE_DOCUMENT_COUNT]
            _add_frequent_terms(index.dense, queries.frequent, query, tile_start, 1.0, sums)
            _add_rare_terms(index.sparse, queries, query, tile_start, 1.0, sums)


@kernel
def _fill_cosines(
    index: _Index,
    query_deltas: _SplitTerms,
    scales: Array,
    profiles: Array,
    factors: Array,
    parts: Array,
    corrections: _SplitTerms,
    scratch: _TileBuffers,
    cosine_matrix: Array,
) -> None:
    """Fill `cosine_matrix`. `query_deltas` holds each query minus the preceding query of the same profile."""
    for tile_start in range(0, cosine_matrix.shape[1], _TILE_DOCUMENT_COUNT):
        size = min(cosine_matrix.shape[1] - tile_start, _TILE_DOCUMENT_COUNT)
        correction_sums = scratch.corrections[:size]
        norms = scratch.norms[:size]
        products = scratch.products[:size]
        for query in range(len(cosine_matrix)):
            profile = profiles[query]
            if query == 0 or profile != profiles[query - 1]:
                for j in range(size):
                    correction_sums[j] = 0
                    products[j] = 0
                _add_frequent_terms(index.dense, corrections.frequent, profile, tile_start, 2.0, correction_sums)
                _initialize_norms(factors[profile], parts, tile_start, correction_sums, norms)
                _add_rare_terms(index.sparse, corrections, profile, tile_start, 2.0, norms)
                for j in range(size):
                    norms[j] = _compute_inverse_sqrt(norms[j] if norms[j] > 1 else 1.0)
            _add_frequent_terms(index.dense, query_deltas.frequent, query, tile_start, 1.0, products)
            _add_rare_terms(index.sparse, query_deltas, query, tile_start, 1.0, products)
            cosines = cosine_matrix[query][tile_start:]
            scale = scales[query]
            for j in range(size):
                cosines[j] = np.int32(scale * products[j] * norms[j] + 0.5)


@fused_kernel
def _initialize_norms(factors: Array, parts: Array, tile_start: int, correction_sums: Array, norms: Array) -> None:
    """Write `factors @ parts + correction_sums` to `norms`, for the tile that starts at document `tile_start`."""
    a = parts[0][tile_start:]
    b = parts[1][tile_start:]
    c = parts[2][tile_start:]
    factor_a = factors[0]
    factor_b = factors[1]
    factor_c = factors[2]
    for j in range(len(norms)):
        norms[j] = factor_a * a[j] + factor_b * b[j] + factor_c * c[j] + correction_sums[j]


@fused_kernel
def _add_frequent_terms(dense: Array, terms: SparseRows, row: int, tile_start: int, power: float, sums: Array) -> None:
    """Add weight × value ** `power` to the tile's `sums`, for each frequent term of `row`. `power` is 1 or 2."""
    scalar_type = sums.dtype.type
    last = terms.starts[row + 1] - 1
    for entry in range(terms.starts[row], last + 1, 4):  # Unrolled by four, since stores are slow.
        a = dense[terms.columns[entry]][tile_start:]
        b = dense[terms.columns[min(entry + 1, last)]][tile_start:]
        c = dense[terms.columns[min(entry + 2, last)]][tile_start:]
        d = dense[terms.columns[min(entry + 3, last)]][tile_start:]
        weight_a = scalar_type(terms.values[entry])
        weight_b = scalar_type(terms.values[entry + 1] if entry + 1 <= last else 0.0)
        weight_c = scalar_type(terms.values[entry + 2] if entry + 2 <= last else 0.0)
        weight_d = scalar_type(terms.values[entry + 3] if entry + 3 <= last else 0.0)
        for j in range(len(sums)):
            total = sums[j] + weight_a * _raise_to_power(scalar_type(a[j]), power)
            total += weight_b * _raise_to_power(scalar_type(b[j]), power)
            total += weight_c * _raise_to_power(scalar_type(c[j]), power)
            sums[j] = total + weight_d * _raise_to_power(scalar_type(d[j]), power)


@inline_kernel
def _add_rare_terms(
    sparse: SparseRows, terms: _SplitTerms, row: int, tile_start: int, power: float, sums: Array
) -> None:
    """Like `_add_frequent_terms`, for rare terms. Tiles must be processed in order, since this advances the cursors."""
    for entry in range(terms.rare.starts[row], terms.rare.starts[row + 1]):
        weight = terms.rare.values[entry]
        cursor = np.uint64(terms.cursors[entry])
        end = np.uint64(sparse.starts[np.int64(terms.rare.columns[entry]) + 1])
        while cursor < end and sparse.columns[cursor] < tile_start + len(sums):
            sums[sparse.columns[cursor] - np.uint64(tile_start)] += weight * _raise_to_power(
                sparse.values[cursor], power
            )
            cursor += np.uint64(1)
        terms.cursors[entry] = cursor


@fused_kernel
def _compute_inverse_sqrt(square: float) -> float:
    """Return 1 / √square to 13 digits, from a float32 estimate and one Newton step."""
    estimate = np.float64(np.float32(1) / np.sqrt(np.float32(square)))
    return estimate * (1.5 - 0.5 * square * estimate * estimate)


@inline_kernel
def _raise_to_power(value: float, power: float) -> float:
    """Return `value ** power`, where `power` is 1 or 2."""
    return value * value if power == 2 else value
