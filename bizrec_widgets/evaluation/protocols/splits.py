"""The train/test split, and the seeded sampling that builds one."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, get_row_indices, hash_keys, with_values
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.scoring.queries import Listing


class Split(NamedTuple):
    """Test cases with their queries and relevant items. Each test case has one query per level.

    Attributes
    ----------
    training
        The training case base. Its cases have the same indices as in the whole case base.
    cases
        [test cases]: their indices.
    levels
        [levels]: indices into the protocol's levels.
    shown
        [test cases × levels, items]: the items of each query. The values give the order of showing.
    relevant_items
        [test cases × levels, items]: the ground truth.
    listing
        Which items may be listed.
    is_held_out
        Whether a test case and its group must be absent from `training` for its queries.
    reduced_training
        Replaces `training` for fitting if cases or items were removed. Its indices differ.
    horizon
        For a forecast, the days after the end of `training` in which the relevant items were bought.
    spend
        [all cases, items]: the spend on the relevant items, if the selections have values.
    """

    training: CaseBase
    cases: Array
    levels: Array
    shown: Sparse
    relevant_items: Sparse
    listing: Listing = "new"
    is_held_out: bool = False
    reduced_training: CaseBase | None = None
    horizon: int | None = None
    spend: Sparse | None = None

    def compute_trial_keys(self, test_cases: Array, level_count: int) -> Array:
        """Return [test cases × levels]: a key for each trial, which sorts by case and then by level."""
        return (test_cases[:, None] * level_count + self.levels).ravel()


def sum_line_values(cases: CaseBase) -> Sparse | None:
    """Return [cases, items], or None if the lines have no values. A missing value counts as 0."""
    if cases.line_values is None:
        return None
    return Sparse((np.nan_to_num(cases.line_values), cases.selected), shape=cases.matrix.shape)


def sample_case_indices(cases: CaseBase, indices: Array, count: int | None, seed: int) -> Array:
    """Return a seeded, sorted sample of `count` of `indices`, or all of them if `count` is None."""
    if count is None:
        return indices
    sample = hash_keys(cases.case_ids[indices], seed).argsort()[:count]
    return np.sort(indices[sample])


def rank_items_randomly(cases: CaseBase, seed: int) -> Sparse:
    """Return [cases, items]: each item's 1-based rank in a random permutation of its case's items.

    The permutation is seeded by the ids, so it does not depend on other cases or on the case's attributes.
    """
    case_hashes = hash_keys(cases.case_ids, seed)[get_row_indices(cases.matrix)]
    item_hashes = hash_keys(cases.item_ids)[cases.matrix.indices]
    return _rank_within_rows(cases.matrix, pd.util.hash_array(case_hashes ^ item_hashes))


def rank_items_alternately(cases: CaseBase) -> Sparse:
    """Return [cases, items]: each item's 1-based rank when the 1st, 3rd, 5th … by name precede the others."""
    names = [name.casefold() for name in cases.item_names]
    name_ranks = np.argsort(np.argsort(names, kind="stable"))
    ranks = _rank_within_rows(cases.matrix, name_ranks[cases.matrix.indices]).data
    return _rank_within_rows(cases.matrix, np.where(ranks % 2 == 1, ranks, ranks + len(names)))


def _rank_within_rows(matrix: Sparse, keys: Array) -> Sparse:
    """Return `matrix` with each row's entries replaced by their 1-based rank in ascending order of `keys`."""
    rows = get_row_indices(matrix)
    ranks = np.empty(matrix.nnz)
    ranks[np.lexsort((keys, rows))] = np.arange(matrix.nnz) - matrix.indptr[rows] + 1
    return with_values(matrix, ranks)
