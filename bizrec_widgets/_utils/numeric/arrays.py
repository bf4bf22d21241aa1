"""Array type aliases and sparse-matrix utilities."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bizrec_widgets._utils.numeric.kernels import kernel

type Array = NDArray[Any]
Sparse: TypeAlias = sparse.csr_array  # noqa: UP040 - A `type` alias is not callable.


class SparseRows(NamedTuple):
    """A CSR matrix with fixed dtypes, so that each kernel compiles once. Row r is `starts[r]:starts[r + 1]`."""

    starts: Array  # [rows + 1], int64
    columns: Array  # [entries], uint32: unsigned, so that a kernel need not check for negative indices
    values: Array  # [entries], float64

    @classmethod
    def from_csr(cls, matrix: Sparse) -> SparseRows:
        """Copy a SciPy CSR matrix."""
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data.astype(np.float64))

    @classmethod
    def allocate(cls, row_count: int, entry_count: int) -> SparseRows:
        """Allocate uninitialised rows for a kernel to fill."""
        return cls(np.zeros(row_count + 1, np.int64), np.empty(entry_count, np.uint32), np.empty(entry_count))

    @classmethod
    def concatenate(cls, parts: Sequence[SparseRows]) -> SparseRows:
        """Stack the rows of `parts` vertically."""
        parts = [cls.allocate(0, 0), *parts]
        starts = np.append(0, np.concatenate([part.sizes for part in parts]).cumsum())
        columns = np.concatenate([part.columns for part in parts])
        return cls(starts, columns, np.concatenate([part.values for part in parts]))

    def trim(self) -> SparseRows:
        """Return the rows without unused capacity. They are copied if that frees at least half of the buffers."""
        end = self.starts[-1]
        if 2 * end > len(self.columns):
            return SparseRows(self.starts, self.columns[:end], self.values[:end])
        return SparseRows(self.starts, self.columns[:end].copy(), self.values[:end].copy())

    @property
    def sizes(self) -> Array:
        """[rows]: the number of entries in each row."""
        return self.starts[1:] - self.starts[:-1]

    @property
    def row_indices(self) -> Array:
        """[entries]: the row index of each entry."""
        return np.repeat(np.arange(len(self.starts) - 1), self.sizes)

    def to_csr(self, column_count: int) -> Sparse:
        return sparse.csr_array((self.values, self.columns, self.starts), shape=(len(self.starts) - 1, column_count))


def build_incidence_matrix(rows: Array, columns: Array, shape: tuple[int, int]) -> Sparse:
    """Return the matrix that counts each (row, column) pair."""
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)


def count_terms(documents: Sequence[Iterable[Any]], columns: Mapping[Any, int]) -> Sparse:
    """Return term counts as [documents, columns]. Terms that are not in `columns` are ignored."""
    indices: list[int] = []
    starts = [0]
    for terms in documents:
        indices += [columns[term] for term in terms if term in columns]
        starts.append(len(indices))
    entries = (np.ones(len(indices)), np.array(indices, dtype=np.int64), starts)
    counts = sparse.csr_array(entries, shape=(len(documents), len(columns)))
    counts.sum_duplicates()
    return counts


def build_index(terms: Iterable[Any]) -> dict[Any, int]:
    """Map each unique term to its index in sorted order."""
    return {term: index for index, term in enumerate(sorted(set(terms)))}


def factorize_keys(keys: Iterable[Hashable]) -> tuple[Array, Array]:
    """Return the index of each unique key's first occurrence, [unique keys], and each key's code, [keys].

    >>> [indices.tolist() for indices in factorize_keys("abac")]
    [[0, 1, 3], [0, 1, 0, 2]]
    """
    code_by_key: dict[Hashable, int] = {}
    codes = np.array([code_by_key.setdefault(key, len(code_by_key)) for key in keys], dtype=np.int64)
    return np.unique(codes, return_index=True)[1], codes


def hash_keys(keys: Iterable[object], seed: int = 0) -> Array:
    """Return a 64-bit hash per key, which depends only on the key and `seed`."""
    digests = (blake2b(f"{seed}/{key}".encode(), digest_size=8).digest() for key in keys)
    return np.frombuffer(b"".join(digests), dtype="<u8")


def get_row_indices(matrix: Sparse) -> Array:
    """Return [entries]: the row index of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def with_values(matrix: Sparse, values: Array) -> Sparse:
    """Return a copy of `matrix` with `values` as its stored entries, and with zeros eliminated."""
    result = sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape, dtype=float, copy=True)
    result.eliminate_zeros()
    return result


def normalize_rows(matrix: Sparse) -> Sparse:
    """Scale each non-empty row to an L2 norm of 1."""
    norms = np.sqrt(matrix.power(2).sum(axis=1))
    return with_values(matrix, matrix.data / norms[get_row_indices(matrix)])


def gather_entries(matrix: Sparse, rows: Array, columns: Array) -> Array:
    """Return `matrix.toarray()[rows, columns]`, with broadcasting, without densifying."""
    rows, columns = np.broadcast_arrays(rows, columns)
    if not rows.size:
        return np.zeros(rows.shape)
    return matrix[rows.flatten(), columns.flatten()].reshape(rows.shape)


def multiply_sparse_dense(weights: Sparse, matrix: Array, out: Array | None = None) -> Array:
    """Return `weights @ matrix`, added to `out` if given. About four times as fast as SciPy's product, which lacks
    AVX.
    """
    if out is None:
        out = np.zeros((weights.shape[0], matrix.shape[1]))
    add_weighted_rows(SparseRows.from_csr(weights), matrix, out)
    return out


@kernel
def add_weighted_rows(weights: SparseRows, matrix: Array, out: Array) -> None:
    """Add `weights @ matrix` to `out`. Columns of `matrix` beyond the width of `out` are ignored."""
    rows = weights.columns
    for target in range(len(out)):
        total = out[target]
        entry = weights.starts[target]
        end = weights.starts[target + 1]
        while entry + 4 <= end:  # Unrolled by four, since stores are the bottleneck.
            a = matrix[rows[entry]]
            b = matrix[rows[entry + 1]]
            c = matrix[rows[entry + 2]]
            d = matrix[rows[entry + 3]]
            weight_a = weights.values[entry]
            weight_b = weights.values[entry + 1]
            weight_c = weights.values[entry + 2]
            weight_d = weights.values[entry + 3]
            for j in range(len(total)):
                total[j] += (weight_a * a[j] + weight_b * b[j]) + (weight_c * c[j] + weight_d * d[j])
            entry += 4
        for remaining in range(entry, end):
            a = matrix[rows[remaining]]
            weight_a = weights.values[remaining]
            for j in range(len(total)):
                total[j] += weight_a * a[j]


def compute_dense_product(left: Sparse, right: Sparse, dtype: type = float) -> Array:
    """Return `(left @ right).toarray()` without the sparse intermediate, which is slow and large for a dense result."""
    out: Array = np.zeros((left.shape[0], right.shape[1]), dtype)
    add_products(SparseRows.from_csr(left.tocsr()), SparseRows.from_csr(right.tocsr()), out)
    return out


@kernel
def add_products(left: SparseRows, right: SparseRows, out: Array) -> None:
    """Add the matrix product of `left` and `right` to the dense `out`."""
    for row in range(len(out)):
        total = out[row]
        for left_entry in range(left.starts[row], left.starts[row + 1]):
            inner_index = np.int64(left.columns[left_entry])
            weight = left.values[left_entry]
            columns = right.columns[right.starts[inner_index] : right.starts[inner_index + 1]]
            values = right.values[right.starts[inner_index] : right.starts[inner_index + 1]]
            for entry in range(len(columns)):
                total[columns[entry]] += weight * values[entry]
