"""In-place inversion of a symmetric positive definite matrix with LAPACK, without holding the GIL."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array

_LAPACK_PREFIXES = {np.dtype(np.float32): "s", np.dtype(np.float64): "d"}
_TILE_ROW_COUNT = 256  # The transposed copy of a tile must fit in the CPU cache.


def invert_positive_definite(matrix: Array) -> Array:
    """Overwrite `matrix` with its inverse, by Cholesky decomposition, and return it.

    `matrix` may be a view of a larger array. Raise `numpy.linalg.LinAlgError` unless it is positive definite.

    >>> invert_positive_definite(np.array([[2.0, 1.0], [1.0, 1.0]])).round(9).tolist()
    [[1.0, -1.0], [-1.0, 2.0]]
    """
    size = len(matrix)
    if matrix.shape != (size, size) or matrix.dtype not in _LAPACK_PREFIXES or not matrix.flags.writeable:
        raise ValueError(f"`matrix` must be a writable square array of floats, got {matrix.dtype} {matrix.shape}")
    if size == 0:
        return matrix
    rows = matrix if matrix.strides[1] == matrix.itemsize else matrix.T  # Equal by symmetry.
    if rows.strides[1] != rows.itemsize or rows.strides[0] < size * rows.itemsize:
        matrix[:] = invert_positive_definite(matrix.copy())
        return matrix
    for routine in ("potrf", "potri"):  # Factorise, then invert from the factor.
        _run_lapack(_LAPACK_PREFIXES[matrix.dtype] + routine, rows)
    _mirror_upper_triangle(rows)
    return matrix


def _run_lapack(name: str, rows: Array) -> None:
    """Run the routine `name` on the upper triangle of `rows`, which is the lower one in LAPACK's column-major order."""
    size = ctypes.c_int(len(rows))
    leading_dimension = ctypes.c_int(rows.strides[0] // rows.itemsize)
    status = ctypes.c_int()
    _load_lapack_routine(name)(b"L", size, rows.ctypes.data, leading_dimension, status)
    if status.value:
        raise np.linalg.LinAlgError(f"the matrix is not positive definite ({name} gave {status.value})")


@cache
def _load_lapack_routine(name: str) -> Callable[..., None]:
    """Return a LAPACK routine of SciPy through ctypes, which releases the GIL. SciPy's own wrappers hold it."""
    from numba.extending import get_cython_function_address

    integer = ctypes.POINTER(ctypes.c_int)
    signature = ctypes.CFUNCTYPE(None, ctypes.c_char_p, integer, ctypes.c_void_p, integer, integer)
    return signature(get_cython_function_address("scipy.linalg.cython_lapack", name))


def _mirror_upper_triangle(matrix: Array) -> None:
    """Copy the upper triangle onto the lower."""
    for start in range(0, len(matrix), _TILE_ROW_COUNT):
        band = slice(start, start + _TILE_ROW_COUNT)
        upper = np.triu(matrix[band, band])
        matrix[band, band] = upper + np.triu(upper, 1).T
        matrix[start + _TILE_ROW_COUNT :, band] = matrix[band, start + _TILE_ROW_COUNT :].T
