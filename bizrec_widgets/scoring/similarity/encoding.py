"""Hashed attribute features. A case's features depend on no other case, so it can be subtracted exactly."""

from collections.abc import Mapping
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets.attributes.comparator import factorize_filled
from bizrec_widgets.attributes.kind import AttributeKind
from bizrec_widgets.scoring.partition import Partition

_BUCKET_COUNT = 2048  # Hash buckets per attribute, which bounds the model's size.
_MAX_CROSSED_ATTRIBUTE_COUNT = 3
_CROSSED_WEIGHT = 0.6
_INTERCEPT = 30.0  # Large, so that the ridge penalty barely shrinks it.
_BLANK_FEATURES = {"": 1.0}
# The attributes' blocks of buckets are numbered from 0, after these two.
_CROSSED_BLOCK = -2
_INTERCEPT_BLOCK = -1


class _FeatureBlock(NamedTuple):
    """The feature values of one block of buckets, in coordinate format."""

    block: int
    row: Array
    bucket: Array
    value: Array

    @property
    def key(self) -> Array:
        """The feature id of each entry, unique across blocks."""
        return self.block * _BUCKET_COUNT + self.bucket


class FeatureEncoder:
    """Encodes attribute values by the features present in one partition. `cases` is [partition cases, features]."""

    def __init__(self, partition: Partition) -> None:
        self._kinds = partition.case_base.kinds
        values = {name: column[partition.cases] for name, column in partition.case_base.values.items()}
        blocks = self._build_blocks(values, len(partition.cases))
        self._keys = np.unique(np.concatenate([[_INTERCEPT_BLOCK * _BUCKET_COUNT], *(block.key for block in blocks)]))
        self.cases = self._build_matrix(blocks, len(partition.cases))

    def encode(self, values: Mapping[str, Array], row_count: int) -> Sparse:
        """Return [row_count, features]. Features that occur in no training case are dropped."""
        return self._build_matrix(self._build_blocks(values, row_count), row_count)

    def _build_matrix(self, blocks: list[_FeatureBlock], row_count: int) -> Sparse:
        """Return [row_count, features]. Entries with the same row and bucket are summed."""
        rows = np.concatenate([block.row for block in blocks])
        keys = np.concatenate([block.key for block in blocks])
        values = np.concatenate([block.value for block in blocks])
        columns = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        is_known = self._keys[columns] == keys
        return sparse.csr_array((values[is_known], (rows[is_known], columns[is_known])), (row_count, len(self._keys)))

    def _build_blocks(self, values: Mapping[str, Array], row_count: int) -> list[_FeatureBlock]:
        """Return the intercept, each attribute's features, and their crosses with the first categorical attributes."""
        intercept = _FeatureBlock(
            _INTERCEPT_BLOCK, np.arange(row_count), np.zeros(row_count, int), np.full(row_count, _INTERCEPT)
        )
        kinds = list(self._kinds.values())
        attributes = [_hash_attribute(block, kind, values[kind.column]) for block, kind in enumerate(kinds)]
        categories = [entries for entries, kind in zip(attributes, kinds, strict=True) if kind.crosses_features]
        crossed = [
            _cross_features(category, other, row_count)
            for category in categories[:_MAX_CROSSED_ATTRIBUTE_COUNT]
            for other in attributes
            if other is not category
        ]
        return [intercept, *attributes, *crossed]


def _hash_attribute(block: int, kind: AttributeKind, values: Array) -> _FeatureBlock:
    """Return an attribute's features, hashing each distinct value only once."""
    codes, distinct_values = factorize_filled(values)
    # A blank has code -1, which indexes the last entry.
    features = [*(kind.features(value) for value in distinct_values.tolist()), _BLANK_FEATURES]
    buckets = np.array(
        [crc32(name.encode()) % _BUCKET_COUNT for value_features in features for name in value_features], dtype=int
    )
    numbers = np.array([number for value_features in features for number in value_features.values()], dtype=float)
    counts = np.array([len(value_features) for value_features in features])

    row_counts = counts[codes]
    rows = np.repeat(np.arange(len(values)), row_counts)
    offset_in_row = np.arange(len(rows)) - (row_counts.cumsum() - row_counts)[rows]
    entries = (counts.cumsum() - counts)[codes[rows]] + offset_in_row
    return _FeatureBlock(block, rows, buckets[entries], numbers[entries])


def _cross_features(category: _FeatureBlock, other: _FeatureBlock, row_count: int) -> _FeatureBlock:
    """Return the feature crosses of `other` with `category`, so that its effect can differ by category."""
    category_bucket = np.zeros(row_count, dtype=int)
    category_bucket[category.row] = category.bucket
    # Distinct prime multipliers spread the combinations over the buckets.
    mixed = category_bucket[other.row] * 7919 + other.bucket * 31 + category.block * 131 + other.block * 977
    return _FeatureBlock(_CROSSED_BLOCK, other.row, mixed % _BUCKET_COUNT, _CROSSED_WEIGHT * other.value)
