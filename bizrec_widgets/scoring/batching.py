"""Split queries into batches whose dense tables fit in memory."""

import math

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array


def compute_batch_size(cells_per_row: int, max_cell_count: int, min_batch_size: int = 1) -> int:
    """Return how many rows of `cells_per_row` cells fit in `max_cell_count` cells, but at least `min_batch_size`."""
    return max(max_cell_count // max(cells_per_row, 1), min_batch_size)


def split_into_batches(indices: Array, batch_size: int, *, balanced: bool = False) -> list[Array]:
    """Split `indices`, in order, into the fewest batches of at most `batch_size` elements.

    If `balanced`, the batch sizes differ by at most 1. Otherwise every batch but the last is full.

    >>> [len(batch) for batch in split_into_batches(np.arange(7), 5)]
    [5, 2]
    >>> [len(batch) for batch in split_into_batches(np.arange(7), 5, balanced=True)]
    [4, 3]
    """
    if balanced and len(indices):
        return np.array_split(indices, math.ceil(len(indices) / batch_size))
    return [indices[start : start + batch_size] for start in range(0, len(indices), batch_size)]
