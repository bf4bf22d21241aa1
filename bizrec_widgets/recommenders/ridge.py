"""Ridge regression from a partition's attributes to all its items, and the covariance of its residuals.

With features X, items Y and A = XᵀX + λI, the weights are W = A⁻¹XᵀY and the residual covariance is C = YᵀY − YᵀXW. W
and C are stored as dense matrices if they fit in memory. Otherwise the rows that a batch needs are computed from the
sparse X and Y.

With more features than cases, the dual form K = (XXᵀ + λI)⁻¹ is faster. Then W = XᵀKY, the residuals are λKY, and the
leverage H = XA⁻¹Xᵀ is I − λK.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bizrec_widgets._utils import limits
from bizrec_widgets._utils.numeric.arrays import Array, Sparse, compute_dense_product, multiply_sparse_dense
from bizrec_widgets._utils.numeric.linalg import invert_positive_definite
from bizrec_widgets._utils.numeric.postings import Postings
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.similarity.encoding import FeatureEncoder

# Above this ratio the dual form is used. It fits faster even at lower ratios, but is slower per query.
_MAX_PRIMAL_FEATURES_PER_CASE = 2
_MAX_DENSE_ITEM_COUNT = 4000  # C then takes 128 MB. The limit rises to the case count if that is larger.
# `_SparseRidge` stores the columns of W for this many popular items. Rare items are cheap to compute on demand.
PRECOMPUTED_ITEM_COUNT = 1000
_CHUNK_ROW_COUNT = 500


class Covariance(Protocol):
    """The rows of C for some items."""

    def gather_blocks(self, items: Array) -> Array:
        """Return [rows, n, n]: the submatrix of C for each row of `items`, [rows, n]."""

    def multiply(self, coefficients: Sparse) -> Array:
        """Return [rows, partition items]: `coefficients @ C`."""


class Influence(NamedTuple):
    """The influence of some profiles' absent cases on the regression."""

    residuals: Array  # [profiles, absent cases, partition items]: their rows of Y − XW
    leverage: Array  # [profiles, absent cases, absent cases]: their part of H
    query_leverage: Array  # [profiles, absent cases, 1]: their rows of X A⁻¹ xᵀ, for the profile's features x


class Ridge(Protocol):
    """A regression fitted to all cases of a partition."""

    encoding: FeatureEncoder

    def predict(self, features: Sparse) -> Array:
        """Return [rows, partition items]: `features @ W`."""

    def compute_covariance(self, items: Array) -> Covariance:
        """Return the rows of C for `items`, which must be sorted and distinct."""

    def compute_influence(self, absent_cases: Array, features: Sparse) -> Influence:
        """Return the influence of `absent_cases`, [profiles, absent cases], on the profiles with these `features`."""


def fit_ridge(partition: Partition, penalty: float) -> Ridge:
    """Regress the partition's items on its attributes, with `penalty` as λ."""
    encoding = FeatureEncoder(partition)
    case_count, feature_count = encoding.cases.shape
    limits.check_limit(limits.MAX_MATRIX_ITEM_COUNT, min(case_count, feature_count), "attribute values")
    if feature_count > min(_MAX_PRIMAL_FEATURES_PER_CASE * case_count, limits.MAX_MATRIX_ITEM_COUNT):
        return _DualRidge(encoding, partition.matrix, penalty)
    if len(partition.items) <= max(_MAX_DENSE_ITEM_COUNT, min(case_count, limits.MAX_MATRIX_ITEM_COUNT)):
        return _DenseRidge(encoding, partition.matrix, penalty)
    return _SparseRidge(encoding, partition.matrix, penalty)


def _invert_regularised(gram: Array, penalty: float) -> Array:
    """Return (gram + λI)⁻¹. This overwrites `gram`."""
    gram[np.diag_indices(len(gram))] += penalty
    return invert_positive_definite(gram)


class _DualRidge:
    """The dual form, which stores K."""

    def __init__(self, encoding: FeatureEncoder, case_item_matrix: Sparse, penalty: float) -> None:
        self.encoding = encoding
        self._penalty = penalty
        self._item_case_matrix = case_item_matrix.T.tocsr()
        self._case_index = Postings(encoding.cases)
        self._inverse = _invert_regularised(self._case_index.dot(encoding.cases), penalty)

    def predict(self, features: Sparse) -> Array:
        """Return [rows, partition items]: `features @ XᵀKY`."""
        return _transpose_contiguous(
            multiply_sparse_dense(self._item_case_matrix, self._inverse @ self._case_index.dot(features).T)
        )

    def compute_covariance(self, items: Array) -> Covariance:
        """Compute each item's row of C as its residuals times Y."""
        item_rows = self._item_case_matrix[items]
        residuals = multiply_sparse_dense(self._penalty * item_rows, self._inverse)
        return _FactoredCovariance(
            items, residuals, multiply_sparse_dense(item_rows, _transpose_contiguous(residuals)), self._item_case_matrix
        )

    def compute_influence(self, absent_cases: Array, features: Sparse) -> Influence:
        """Compute the influence from the absent cases' rows of K."""
        rows = self._inverse[absent_cases]
        residuals = multiply_sparse_dense(
            self._item_case_matrix, _transpose_contiguous(self._penalty * self._inverse[absent_cases.ravel()])
        ).T
        absent_block = np.take_along_axis(rows, absent_cases[:, None, :], axis=2)
        return Influence(
            residuals=residuals.reshape(*absent_cases.shape, self._item_case_matrix.shape[0]),
            leverage=np.eye(absent_cases.shape[1]) - self._penalty * absent_block,
            query_leverage=rows @ self._case_index.dot(features)[:, :, None],
        )


class _PrimalRidge(ABC):
    """The primal form, which stores A⁻¹."""

    def __init__(self, encoding: FeatureEncoder, case_item_matrix: Sparse, penalty: float) -> None:
        self.encoding = encoding
        self._features = encoding.cases
        self._case_item_matrix = case_item_matrix
        self._inverse = _invert_regularised(compute_dense_product(self._features.T, self._features), penalty)

    @abstractmethod
    def predict(self, features: Sparse) -> Array:
        """Return [rows, partition items]: `features @ W`."""

    def compute_influence(self, absent_cases: Array, features: Sparse) -> Influence:
        absent_features = self._features[absent_cases.ravel()]
        residuals = self._case_item_matrix[absent_cases.ravel()].toarray() - self.predict(absent_features)
        solved = multiply_sparse_dense(absent_features, self._inverse).reshape(*absent_cases.shape, len(self._inverse))
        return Influence(
            residuals=residuals.reshape(*absent_cases.shape, self._case_item_matrix.shape[1]),
            leverage=solved @ absent_features.toarray().reshape(solved.shape).mT,
            query_leverage=solved @ features.toarray()[:, :, None],
        )


class _DenseRidge(_PrimalRidge):
    """The primal form with W and C stored as dense matrices."""

    def __init__(self, encoding: FeatureEncoder, case_item_matrix: Sparse, penalty: float) -> None:
        super().__init__(encoding, case_item_matrix, penalty)
        feature_sums = compute_dense_product(self._features.T, case_item_matrix)
        self._weights = self._inverse @ feature_sums
        self._covariance = compute_dense_product(case_item_matrix.T, case_item_matrix)
        for start in range(0, len(self._covariance), _CHUNK_ROW_COUNT):
            rows = slice(start, start + _CHUNK_ROW_COUNT)
            self._covariance[rows] -= feature_sums[:, rows].T @ self._weights

    def predict(self, features: Sparse) -> Array:
        return multiply_sparse_dense(features, self._weights)

    def compute_covariance(self, items: Array) -> Covariance:
        return self

    def gather_blocks(self, items: Array) -> Array:
        return self._covariance[items[:, :, None], items[:, None, :]]

    def multiply(self, coefficients: Sparse) -> Array:
        return multiply_sparse_dense(coefficients, self._covariance)


class _SparseRidge(_PrimalRidge):
    """The primal form with W and C computed on demand, as case weights times Y."""

    def __init__(self, encoding: FeatureEncoder, case_item_matrix: Sparse, penalty: float) -> None:
        """Precompute W for the most popular items, which are the first columns."""
        super().__init__(encoding, case_item_matrix, penalty)
        self._item_case_matrix = case_item_matrix.T.tocsr()
        self._popular_weights = (
            compute_dense_product(self._item_case_matrix[:PRECOMPUTED_ITEM_COUNT], self._features) @ self._inverse
        )

    def predict(self, features: Sparse) -> Array:
        """Return [rows, partition items]: `features @ A⁻¹ Xᵀ Y`."""
        case_weights = multiply_sparse_dense(
            self._features, _transpose_contiguous(multiply_sparse_dense(features, self._inverse))
        )
        return _transpose_contiguous(multiply_sparse_dense(self._item_case_matrix, case_weights))

    def compute_covariance(self, items: Array) -> Covariance:
        """Compute each item's row of C as its residuals times Y."""
        popular = items[items < PRECOMPUTED_ITEM_COUNT]
        rare_weights = multiply_sparse_dense(
            self._item_case_matrix[items[len(popular) :]] @ self._features, self._inverse
        )
        weights = np.vstack([self._popular_weights[popular], rare_weights])
        residuals = self._item_case_matrix[items].T.toarray(order="C") - multiply_sparse_dense(
            self._features, _transpose_contiguous(weights)
        )
        return _FactoredCovariance(
            items,
            _transpose_contiguous(residuals),
            multiply_sparse_dense(self._item_case_matrix[items], residuals),
            self._item_case_matrix,
        )


@dataclass(frozen=True, eq=False)
class _FactoredCovariance:
    """Some rows of C, stored as the product `residuals @ Y`."""

    items: Array  # sorted
    residuals: Array  # [items, partition cases]
    submatrix: Array  # [items, items]: the part of C among them
    item_case_matrix: Sparse  # [partition items, partition cases]: Yᵀ

    def gather_blocks(self, items: Array) -> Array:
        indices = self.items.searchsorted(items)
        return self.submatrix[indices[:, :, None], indices[:, None, :]]

    def multiply(self, coefficients: Sparse) -> Array:
        case_weights = multiply_sparse_dense(coefficients[:, self.items], self.residuals)
        return _transpose_contiguous(multiply_sparse_dense(self.item_case_matrix, _transpose_contiguous(case_weights)))


def _transpose_contiguous(table: Array) -> Array:
    """Return the transpose in C order, as `multiply_sparse_dense` requires."""
    return np.ascontiguousarray(table.T)
