"""The output of the first stage: a shortlist of items for each query, with named features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.scoring.queries import Queries

_DECIMAL_COUNT = 9  # Estimates that are equal to this many decimals are tied.


def to_log_odds(probability: Array, floor: float = 1e-3) -> Array:
    """Return log((p + floor) / (1 − p + floor)), which is finite at 0 and 1."""
    probability = np.clip(probability, 0, 1)
    return np.log((probability + floor) / (1 + floor - probability))


def normalise_rows(table: Array) -> Array:
    """Divide each row by its sum. A row of zeros is unchanged."""
    return table / table.sum(axis=1, keepdims=True).clip(1e-300)


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Each query's top items by estimate, in rank order, padded to one length."""

    columns: Array  # [queries, ranks]: indices into the partition items
    is_valid: Array  # [queries, ranks]: false for padding

    @classmethod
    def from_estimate(cls, queries: Queries, estimate: Array, excluded: Array, length: int) -> Shortlist:
        """Select the `length` items with the highest `estimate` that are not `excluded`. Both are [queries, items]."""
        # The column order depends on popularity including absent cases, so ties are broken by item id instead.
        tie_breaker = queries.partition.items * (0.1 ** (_DECIMAL_COUNT + 1) / len(queries.case_base.items))
        keys = tie_breaker - np.round(estimate, _DECIMAL_COUNT)
        keys[excluded] = np.inf
        if queries.item_count <= length:
            keys = np.pad(keys, ((0, 0), (0, length + 1 - queries.item_count)), constant_values=np.inf)
        columns = np.argpartition(keys, length, axis=1)[:, :length]
        keys = np.take_along_axis(keys, columns, axis=1)
        order = keys.argsort(axis=1)
        is_valid = np.take_along_axis(keys, order, axis=1) < np.inf
        return cls(np.where(is_valid, np.take_along_axis(columns, order, axis=1), 0), is_valid)

    def take(self, table: Array) -> Array:
        """Gather `table`, [queries, partition items], to [queries, ranks], with 0 for padding."""
        return np.where(self.is_valid, np.take_along_axis(table, self.columns, axis=1), 0)

    @cached_property
    def unique_columns(self) -> tuple[Array, Array]:
        """The sorted unique `columns` and the inverse indices, [queries, ranks], as from `np.unique`."""
        is_listed = np.bincount(self.columns.ravel()) > 0
        return np.flatnonzero(is_listed), (is_listed.cumsum() - 1)[self.columns]


class Features:
    """Named features of the shortlisted items, and of the queries themselves.

    The network divides a feature by its standard deviation plus 0.1. `scale` enlarges a feature whose standard
    deviation would be small relative to that constant.
    """

    def __init__(self) -> None:
        self.item_features: dict[str, Array] = {}
        self.query_features: dict[str, Array] = {}

    def add(self, name: str, values: Array, scale: float = 1.0) -> None:
        """Add a feature of the shortlisted items, [queries, ranks]."""
        self.item_features[name] = values if scale == 1 else scale * values

    def add_query_feature(self, name: str, values: Array) -> None:
        """Add a feature that is the same for all of a query's items, [queries]."""
        self.query_features[name] = values

    def stack(self, names: Sequence[str], rows: Array | slice = slice(None)) -> Array:
        """Return [rows, ranks, features], with the features in the order of `names`."""
        tables = [
            self.item_features[name] if name in self.item_features else self.query_features[name][:, None]
            for name in names
        ]
        return np.moveaxis(np.stack(np.broadcast_arrays(*(table[rows] for table in tables))), 0, -1)


@dataclass(frozen=True, eq=False)
class Evidence:
    """The ranker's input for a batch of queries."""

    estimate: Array  # [queries, partition items]: the first-stage probabilities
    compute_parts: Callable[[], dict[str, Array]]  # returns named tables that sum to `estimate`
    shortlist: Shortlist
    features: Features
    case_count: Array  # [queries]: the number of training cases
