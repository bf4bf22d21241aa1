"""Pseudo-random orders and folds that depend on the content of cases, not on their ids."""

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, hash_keys
from bizrec_widgets.cases.casebase import CaseBase

FOLD_COUNT = 5


def rank_by_content(cases: CaseBase) -> Array:
    """Return [cases]: each case's rank by content hash. The cases of a group have consecutive ranks."""
    hashes = cases.hash_contents(0)
    order = np.lexsort((hashes, cases.groups, _hash_groups(cases, hashes)[cases.groups]))
    return order.argsort()


def rank_groups(cases: CaseBase, ranks: Array) -> Array:
    """Return [cases]: the lowest of `ranks`, from `rank_by_content`, in each case's group."""
    first_rank = np.full(cases.groups.max(initial=-1) + 1, len(cases))
    np.minimum.at(first_rank, cases.groups, ranks)
    return first_rank[cases.groups]


def assign_nested_folds(cases: CaseBase) -> Array:
    """Return [cases]: the fold to exclude from training when the case is held out. A group is never split.

    A group's fold is a hash of its attributes only, so its hidden items cannot affect its scores. The items are hashed
    too only where more groups have identical attributes than fit in one fold.
    """
    attribute_hashes = _hash_groups(cases, _hash_attributes(cases))
    _, hash_indices, hash_counts = np.unique(attribute_hashes, return_inverse=True, return_counts=True)
    is_oversized = hash_counts[hash_indices] > max(len(attribute_hashes) / FOLD_COUNT, FOLD_COUNT)
    keys = np.where(is_oversized, _hash_groups(cases, cases.hash_contents(0)), attribute_hashes)
    return (keys % FOLD_COUNT).astype(np.int64)[cases.groups]


def _hash_attributes(cases: CaseBase) -> Array:
    """Return [cases]: a hash of the partition key and the attribute values."""
    return hash_keys(zip(cases.partitions, *(values.tolist() for values in cases.values.values()), strict=True))


def _hash_groups(cases: CaseBase, hashes: Array) -> Array:
    """Return [groups]: an order-independent hash of the `hashes` of each group's cases."""
    sums = np.zeros(cases.groups.max(initial=-1) + 1, np.uint64)
    np.add.at(sums, cases.groups, hashes)
    return pd.util.hash_array(sums)
