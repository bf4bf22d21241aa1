"""The subset of a case base against which a query is scored."""

from functools import cached_property

import numpy as np

from bizrec_widgets._utils import limits
from bizrec_widgets._utils.numeric.arrays import Array, Sparse, SparseRows
from bizrec_widgets.cases.casebase import CaseBase


class Partition:
    """The cases of one partition and their items: the training data of a recommender.

    Scores have one column per partition item, ordered by descending popularity and then by id. This is also the
    tie-breaking order, so ranking can resolve most ties by column index.

    Parameters
    ----------
    cases : CaseBase
        The whole case base.
    partition : str, default ""
        A case-folded value of the schema's partition column. "" selects all cases.
    new_items : bool, default False
        Also add columns for the items that occur in no case but have a category or an embedding.

    Attributes
    ----------
    case_base : CaseBase
    cases, items : array of int
        The case base index of each row and of each column.
    matrix : scipy.sparse.csr_array
        [partition cases, partition items]: 1 where the case holds the item.
    popularity : array of float
        [partition items]: how many of the cases hold the item.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from bizrec_widgets.scoring.partition import Partition
    >>> partition = Partition(bz.sample(), "sales")
    >>> partition.matrix.shape == (len(partition.cases), len(partition.items))
    True
    """

    def __init__(self, cases: CaseBase, partition: str = "", new_items: bool = False) -> None:
        # All scoring uses a partition, so this check prevents results computed without a user-defined measure.
        for attribute in cases.schema.attributes:
            attribute.require_measure()
        self.case_base = cases
        self.key = partition
        self.new_items = new_items
        self.cases = np.flatnonzero(cases.partitions == partition) if partition else np.arange(len(cases))
        case_rows = cases.matrix[self.cases]
        item_indices, counts = np.unique(case_rows.indices, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        self.items = item_indices[order].astype(np.int64)
        self.popularity = counts[order].astype(float)
        if new_items and len(self.cases):
            new_item_indices = np.setdiff1d(np.flatnonzero(get_described_item_mask(cases)), cases.matrix.indices)
            self.items = np.append(self.items, new_item_indices)
            self.popularity = np.append(self.popularity, np.zeros(len(new_item_indices)))
        self.matrix: Sparse = case_rows[:, self.items].sorted_indices()

    @cached_property
    def titles(self) -> Array:
        """[partition cases]: display names. The short labels are used if they are unique within the partition."""
        labels = self.case_base.labels[self.cases]
        return labels if len(set(labels)) == len(labels) else self.case_base.titles[self.cases]

    @cached_property
    def rows(self) -> SparseRows:
        """`matrix` in the format of the kernels."""
        return SparseRows.from_csr(self.matrix)


def get_described_item_mask(cases: CaseBase) -> Array:
    """Return [all items]: whether an item has a category or an embedding, so that it can be scored without
    selections.
    """
    if cases.sentence_model:
        return np.ones(len(cases.items), dtype=bool)
    return cases.categories[0] >= 0


def compute_item_cosines(partition: Partition) -> Array:
    """Return [partition items, partition items]: the cosine similarity between the columns of `partition.matrix`."""
    limits.check_limit(limits.MAX_MATRIX_ITEM_COUNT, len(partition.items), "items in use in one partition")
    normalised = partition.matrix.multiply(partition.popularity.clip(1) ** -0.5).tocsr().astype(np.float32)
    return (normalised.T @ normalised).toarray(order="C")  # The neighbour search reads it row by row.
