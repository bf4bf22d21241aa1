"""Detect near-duplicate cases in different groups."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, compute_dense_product
from bizrec_widgets.cases.casebase import CaseBase

_MIN_ITEM_COUNT = 4  # Smaller cases often match at random.
_MIN_OVERLAP_WITH_SAME_ATTRIBUTES = 0.65
_MIN_OVERLAP = 0.9
_GAP_RATIO = 0.5  # Both ratios are relative to the duplicate's own overlap.
_COMPETITOR_RATIO = 0.8
_MAX_DUPLICATE_COUNT = 10  # A larger set of matching cases is a customer segment.
MIN_DUPLICATE_SHARE = 0.02  # A smaller share changes MAP by less than 0.01.
_MAX_BATCH_CELL_COUNT = 2_000_000
_MIN_BATCH_SIZE = 100
_MAX_TOTAL_CELL_COUNT = 300_000_000


def factorise_attributes(cases: CaseBase) -> Array:
    """Return [cases, attributes]: a code for each distinct value. Names and free text are excluded, as their spelling
    varies.
    """
    names = [name for name, kind in cases.kinds.items() if not kind.is_free_text and name != cases.schema.label]
    codes = [pd.factorize(cases.cases[name].str.casefold())[0] for name in names]
    return np.array(codes, dtype=np.int64).reshape(len(names), len(cases)).T


def find_near_duplicates(cases: CaseBase) -> Array:
    """Return [pairs, 2]: the indices of near-duplicate cases that are in different groups.

    A sample is screened first, so a case base without duplicates costs one batch. The result is empty if the share of
    duplicates is below `MIN_DUPLICATE_SHARE`.
    """
    finder = _DuplicateFinder(cases)
    order = cases.hash_contents(0).argsort(kind="stable")
    batch_size = max(_MAX_BATCH_CELL_COUNT // max(len(cases), 1), _MIN_BATCH_SIZE)
    order = order[: max(_MAX_TOTAL_CELL_COUNT // max(len(cases), 1), batch_size)]
    pairs = list(finder.iter_pairs(order[:batch_size]))
    if _compute_duplicate_share(pairs, len(order[:batch_size])) >= MIN_DUPLICATE_SHARE / 2:
        for start in range(batch_size, len(order), batch_size):
            pairs += finder.iter_pairs(order[start : start + batch_size])
    if _compute_duplicate_share(pairs, len(order)) < MIN_DUPLICATE_SHARE:
        pairs = []
    return np.array(pairs, dtype=np.int64).reshape(-1, 2)


def _compute_duplicate_share(pairs: list[tuple[int, int]], examined_count: int) -> float:
    return len({case for case, _ in pairs}) / max(examined_count, 1)


class _DuplicateFinder:
    """Compares cases with all others by the Jaccard overlap of their items."""

    def __init__(self, cases: CaseBase) -> None:
        self._cases = cases
        self._item_case_matrix = cases.matrix.T.tocsr()
        self._partitions = pd.factorize(cases.partitions)[0]
        self._profiles = np.unique(factorise_attributes(cases), axis=0, return_inverse=True)[1].ravel()

    def iter_pairs(self, indices: Array) -> Iterator[tuple[int, int]]:
        """Yield (case, duplicate) for each duplicate of the cases at `indices`."""
        cases = self._cases
        indices = indices[cases.sizes[indices] >= _MIN_ITEM_COUNT]
        sizes = cases.sizes.astype(np.float32)
        shared_counts = compute_dense_product(cases.matrix[indices], self._item_case_matrix, np.float32)
        overlaps = shared_counts / (sizes[indices, None] + sizes - shared_counts)
        overlaps[cases.members[cases.groups[indices]].nonzero()] = 0
        for row in np.flatnonzero(overlaps.max(axis=1, initial=0) >= _MIN_OVERLAP_WITH_SAME_ATTRIBUTES):
            case = indices[row]
            in_partition = np.where(self._partitions == self._partitions[case], overlaps[row], 0)
            has_same_attributes = self._profiles == self._profiles[case]
            yield from (
                (int(case), duplicate) for duplicate in _find_case_duplicates(in_partition, has_same_attributes)
            )


def _find_case_duplicates(overlaps: Array, has_same_attributes: Array) -> list[int]:
    """Return the duplicates of one case from its `overlaps` [cases]. Equal attributes lower the threshold."""
    duplicates = _find_isolated_matches(np.where(has_same_attributes, overlaps, 0), _MIN_OVERLAP_WITH_SAME_ATTRIBUTES)
    # If several cases with other attributes overlap almost as much, the item set is merely common.
    others = overlaps[~has_same_attributes]
    duplicates = [
        duplicate
        for duplicate in duplicates
        if np.count_nonzero(others >= _COMPETITOR_RATIO * overlaps[duplicate]) <= 1
    ]
    return duplicates or _find_isolated_matches(overlaps, _MIN_OVERLAP)


def _find_isolated_matches(overlaps: Array, min_overlap: float) -> list[int]:
    """Return the few cases with an overlap of at least `min_overlap`, if all other overlaps are much lower.

    Within a customer segment the overlaps decline gradually, whereas duplicates leave a gap.
    """
    duplicates = np.flatnonzero(overlaps >= min_overlap)
    if not 0 < len(duplicates) <= _MAX_DUPLICATE_COUNT:
        return []
    similar_count = np.count_nonzero(overlaps >= _GAP_RATIO * overlaps[duplicates].max())
    return duplicates.tolist() if similar_count == len(duplicates) else []
