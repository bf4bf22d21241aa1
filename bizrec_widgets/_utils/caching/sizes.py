"""Estimate the memory retained by an arbitrary object, such as a custom recommender's fitted state."""

import sys
from collections.abc import Iterable, Sequence
from itertools import repeat
from types import CellType, FunctionType, ModuleType, NoneType

import numpy as np
import pandas as pd
from scipy import sparse

_SCALAR_TYPES = (str, int, float)
_GLOBAL_TYPES = (NoneType, type, ModuleType)
_PANDAS_TYPES = (pd.DataFrame, pd.Series, pd.Index)
_COLLECTION_TYPES = (tuple, list, set, frozenset)
_MAX_UNSAMPLED_LENGTH = 40  # A longer collection is measured on a sample of its members.
_SAMPLE_SIZE = 12
_EMPTY_CELL = CellType()


def estimate_size_bytes(value: object, shared: Iterable[object] = ()) -> int:
    """Estimate the bytes reachable from `value`, counting each object once.

    The objects in `shared`, and those reachable only through them, are excluded.

    >>> table = np.zeros(1000)
    >>> estimate_size_bytes({"whole": table, "view": table[:10]}) // 1000
    8
    >>> estimate_size_bytes([table], shared=[table]) // 1000
    0
    """
    seen = {id(other): other for other in shared}  # The references prevent the reuse of an id.
    extrapolated_bytes: dict[int, float] = {}  # By object id: the bytes added for unsampled members.
    stack: list[tuple[object, float]] = [(value, 1)]
    total_bytes = 0.0
    while stack:
        current, sample_weight = stack.pop()
        if id(current) in seen:
            # Members share this object, so undo its extrapolation.
            total_bytes -= extrapolated_bytes.pop(id(current), 0)
            continue
        seen[id(current)] = current
        size, collections = _get_size_and_referents(current)
        total_bytes += size * sample_weight
        if sample_weight > 1:
            extrapolated_bytes[id(current)] = size * (sample_weight - 1)
        for members in collections:
            sample = members if len(members) <= _MAX_UNSAMPLED_LENGTH else members[:: len(members) // _SAMPLE_SIZE]
            if sample:
                stack += zip(sample, repeat(sample_weight * len(members) / len(sample)))
    return round(total_bytes)


def _get_size_and_referents(value: object) -> tuple[int, list[Sequence[object]]]:
    """Return the shallow size of `value` in bytes, and the collections of objects that it refers to."""
    if isinstance(value, np.ndarray):
        if isinstance(value.base, np.ndarray):
            return 0, [[value.base]]
        return value.nbytes, [value.ravel().tolist()] if value.dtype.hasobject else []
    if isinstance(value, _SCALAR_TYPES):
        return sys.getsizeof(value), []
    if isinstance(value, _GLOBAL_TYPES):
        return 0, []
    if isinstance(value, sparse.csr_array):
        return value.data.nbytes + value.indices.nbytes + value.indptr.nbytes, []
    if isinstance(value, _PANDAS_TYPES):
        return int(np.sum(value.memory_usage(deep=True))), []
    size = sys.getsizeof(value)
    if isinstance(value, FunctionType):
        return size, [[cell.cell_contents for cell in value.__closure__ or () if cell != _EMPTY_CELL]]
    collections: list[Sequence[object]] = []
    if isinstance(value, dict):
        collections += [list(dict.keys(value)), list(dict.values(value))]
    if isinstance(value, _COLLECTION_TYPES):
        collections.append(list(value))
    if type(value).__dictoffset__:
        collections.append(list(vars(value).values()))
    return size, collections
