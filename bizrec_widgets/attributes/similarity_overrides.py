"""Apply a table of pairs or a curve to the similarities that an attribute's kind has computed."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.numeric.kernels import kernel
from bizrec_widgets.attributes.comparator import FIXED_POINT_SCALE, LocalSimilarity, factorize_filled
from bizrec_widgets.attributes.kind import AttributeKind

_NOT_SET = -1


class SimilarityOverride(Protocol):
    """A table or a curve, fitted to the cases of one partition."""

    def reshape(self, local: LocalSimilarity, query_values: Array) -> LocalSimilarity:
        """Return `local`, the kind's similarities for `query_values` [queries], with the override applied."""


class PairOverride:
    """Overwrites similarities with those of explicit pairs.

    Values are grouped into equivalence classes: one for each value in a pair, one for the descendants of each such
    value, and a last one for all other values.
    """

    def __init__(self, kind: AttributeKind, pairs: Sequence[tuple[str, str, float]], case_values: Array) -> None:
        self._kind = kind
        parsed = [(kind.parse(first), kind.parse(second), similarity) for first, second, similarity in pairs]
        paired_values = dict.fromkeys(value for first, second, _ in parsed for value in (first, second))
        self._class_by_value = {value: 2 * index for index, value in enumerate(paired_values)}
        lineages = {value: kind.terms(value) if kind.tree else [value] for value in paired_values}
        subtree_classes: dict[str, list[int]] = defaultdict(list)
        for value, class_index in self._class_by_value.items():
            for ancestor in lineages[value]:
                subtree_classes[ancestor] += [class_index, class_index + 1]

        class_similarities = np.full((2 * len(paired_values) + 1, 2 * len(paired_values) + 1), _NOT_SET, dtype=np.int32)
        general_first = sorted(parsed, key=lambda pair: len(lineages[pair[0]]) + len(lineages[pair[1]]))
        for first, second, similarity in general_first:
            # If one node is an ancestor of the other, the pair applies to the ancestor itself, not to its subtree.
            rows = [self._class_by_value[first]] if first in lineages[second] else subtree_classes[first]
            columns = [self._class_by_value[second]] if second in lineages[first] else subtree_classes[second]
            class_similarities[np.ix_(rows, columns)] = round(similarity * FIXED_POINT_SCALE)
            class_similarities[np.ix_(columns, rows)] = round(similarity * FIXED_POINT_SCALE)
        self._class_similarities = class_similarities
        self._case_classes = self._classify_values(case_values)

    def reshape(self, local: LocalSimilarity, query_values: Array) -> LocalSimilarity:
        query_classes = self._classify_values(query_values[local.find_row_queries()])
        overrides = self._class_similarities[query_classes].take(self._case_classes, axis=1)
        return LocalSimilarity(np.where(overrides == _NOT_SET, local.table, overrides), local.row)

    def _classify_values(self, values: Array) -> Array:
        """Return each value's class index. The last class, -1, includes blanks."""
        codes, distinct_values = factorize_filled(values)
        return np.array([*map(self._classify_value, distinct_values.tolist()), -1])[codes]

    def _classify_value(self, value: str) -> int:
        """Return the class of `value`, or else the descendant class of its nearest paired ancestor, or else -1."""
        if value in self._class_by_value:
            return self._class_by_value[value]
        for ancestor in reversed(self._kind.terms(value) if self._kind.tree else []):
            if ancestor in self._class_by_value:
                return self._class_by_value[ancestor] + 1
        return -1


class CurveOverride:
    """Maps numeric differences to similarities by piecewise linear interpolation."""

    def __init__(self, differences: Array, similarities: Array, is_normalized: bool, case_values: Array) -> None:
        """`differences` ascend. They are normalised distances if `is_normalized`, and raw differences otherwise."""
        self._knots = differences
        self._slopes = np.diff(similarities) / np.diff(differences)
        self._first_similarity = float(similarities[0])
        self._is_normalized = is_normalized
        self._case_values = case_values

    def reshape(self, local: LocalSimilarity, query_values: Array) -> LocalSimilarity:
        """Evaluate the curve at the difference between each case and each query."""
        table = np.empty_like(local.table)
        row_values = query_values[local.find_row_queries()]
        _evaluate_curve(
            local.table,
            row_values,
            self._case_values,
            self._is_normalized,
            self._knots,
            self._slopes,
            self._first_similarity,
            table,
        )
        return LocalSimilarity(table, local.row)


@kernel
def _evaluate_curve(
    base_similarities: Array,
    row_values: Array,
    case_values: Array,
    is_normalized: bool,
    knots: Array,
    slopes: Array,
    first_similarity: float,
    out: Array,
) -> None:
    """Fill `out`, [rows, cases], with the curve's values. If `is_normalized`, the distance is 1 −
    `base_similarities`.
    """
    for row in range(len(out)):
        for case in range(len(case_values)):
            difference = case_values[case] - row_values[row]
            if is_normalized:
                difference = math.copysign(1 - base_similarities[row, case] / FIXED_POINT_SCALE, difference)
            # Summing each segment's part below the difference avoids a search and a branch.
            similarity = first_similarity
            for segment in range(len(slopes)):
                clamped_difference = min(max(difference, knots[segment]), knots[segment + 1])
                similarity += slopes[segment] * (clamped_difference - knots[segment])
            out[row, case] = 0 if math.isnan(case_values[case]) else int(similarity * FIXED_POINT_SCALE + 0.5)
