"""The weighted mean of the local similarities."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows, add_weighted_rows
from bizrec_widgets.attributes.comparator import FIXED_POINT_SCALE, LocalSimilarity
from bizrec_widgets.attributes.measures import Measures
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.similarity.local import compute_local_similarity

# numba compiles a kernel per tuple length, so the tuple of attribute tables is padded to this length.
_ATTRIBUTE_TABLE_COUNT = 8
_EMPTY_TABLE = np.empty((0, 0), np.int32)


class Similarity(NamedTuple):
    """Each query's similarity to the columns, as the terms of a weighted sum and its divisor `total`.

    The neighbour search evaluates the sum, and so never allocates a [queries, columns] array. The tables are
    fixed-point integers in units of 1 / `FIXED_POINT_SCALE`, and the weights include that factor.
    """

    width: int  # The number of columns, which are the partition's cases or items.
    summed: Array  # [profiles, columns]: terms that are already added up. It has no columns if there are none.
    attribute_tables: tuple[Array, ...]  # [rows, columns] for each attribute
    attribute_rows: Array  # [attributes, profiles]: the row of that table, or -1 where there is no value
    attribute_weights: Array  # [attributes]
    item_table: Array  # [rows, columns]
    item_rows: Array  # [queries]: the row of that table, or -1 for a query that shows no item
    item_weight: float
    total: Array  # [queries]: the sum of the weights that apply

    @classmethod
    def from_dense(cls, table: Array) -> Similarity:
        """Wrap a precomputed [queries, columns] table, with one profile per query."""
        count, width = table.shape
        return cls.from_terms((count, count, width), [], None)._replace(
            summed=np.require(table, float, ["C", "W"]), total=np.ones(count)
        )

    @classmethod
    def from_terms(
        cls,
        shape: tuple[int, int, int],
        attributes: Sequence[tuple[float, LocalSimilarity]],
        items: tuple[float, LocalSimilarity] | None,
    ) -> Similarity:
        """Combine (weight, local similarity) pairs. `shape` is (profiles, queries, columns)."""
        profile_count, query_count, width = shape
        tables = [_EMPTY_TABLE] * _ATTRIBUTE_TABLE_COUNT
        rows = np.full((_ATTRIBUTE_TABLE_COUNT, profile_count), -1)
        weights = np.zeros(_ATTRIBUTE_TABLE_COUNT)
        for index, (weight, local) in enumerate(attributes[:_ATTRIBUTE_TABLE_COUNT]):
            # The kernel needs a homogeneous tuple.
            tables[index] = np.require(local.table, np.int32, ["C", "W"])
            rows[index] = local.row
            weights[index] = weight
        total = weights @ (rows >= 0)

        remaining_attributes = attributes[_ATTRIBUTE_TABLE_COUNT:]
        summed = np.zeros((profile_count, width if remaining_attributes else 0))
        for weight, local in remaining_attributes:
            _add_term(summed, local.table, local.row, weight / FIXED_POINT_SCALE)
            total += weight * (local.row >= 0)

        item_weight, (item_table, item_rows) = items or (0.0, LocalSimilarity(_EMPTY_TABLE, np.full(query_count, -1)))
        total = total.repeat(query_count // max(profile_count, 1)) + item_weight * (item_rows >= 0)
        return cls(
            width,
            summed,
            tuple(tables),
            rows,
            weights / FIXED_POINT_SCALE,
            item_table,
            item_rows,
            item_weight / FIXED_POINT_SCALE,
            total,
        )

    def to_dense(self) -> Array:
        """Return the similarities as [queries, columns]."""
        sums = self.summed.copy() if self.summed.size else np.zeros((len(self.summed), self.width))
        for table, rows, weight in zip(self.attribute_tables, self.attribute_rows, self.attribute_weights, strict=True):
            _add_term(sums, table, rows, weight)
        sums = sums.repeat(len(self.total) // len(sums), axis=0)
        _add_term(sums, self.item_table, self.item_rows, self.item_weight)
        sums /= np.where(self.total, self.total, 1)[:, None]
        return sums


def compute_weighted_similarity(
    queries: Queries, weights: Mapping[str, float], measures: Measures | None = None
) -> Similarity:
    """Return the weighted mean of the cached local similarities that have a non-zero weight.

    An attribute that is blank in a query is dropped, and the remaining weights are renormalised.
    """
    terms = {
        name: (weight, compute_local_similarity(queries, name, measures)) for name, weight in weights.items() if weight
    }
    items = terms.pop(ITEMS, None)
    shape = (queries.profile_count, len(queries), len(queries.partition.cases))
    return Similarity.from_terms(shape, list(terms.values()), items)


def _add_term(sums: Array, table: Array, rows: Array, weight: float) -> None:
    """Add `weight * table[rows[i]]` to `sums[i]` wherever `rows[i] >= 0`."""
    has_value = rows >= 0
    if has_value.any():
        starts = np.append(0, has_value.cumsum())
        add_weighted_rows(
            SparseRows(starts, rows[has_value].astype(np.uint32), np.full(starts[-1], weight)), table, sums
        )
