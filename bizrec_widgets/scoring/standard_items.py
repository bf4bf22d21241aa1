"""Classify items as standard or customised."""

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.scoring.partition import Partition


def compute_standard_item_mask(partition: Partition) -> Array:
    """Return [all items]: whether an item is in the diagram catalogue or, without one, in at least half the cases."""
    cases = partition.case_base
    if len(cases.diagrams):
        return cases.item_ids.isin(cases.diagrams["item"])
    is_standard = np.zeros(len(cases.items), dtype=bool)
    is_standard[partition.items] = partition.popularity >= len(partition.cases) / 2
    return is_standard


def compute_standard_fractions(cases: CaseBase) -> Array:
    """Return [cases]: the fraction of each case's items that are standard in its partition."""
    counts = np.zeros(len(cases))
    for key in set(cases.partitions):
        partition = Partition(cases, key)
        # The partition "" contains all cases, but applies only to those with a blank partition value.
        members = partition.cases[cases.partitions[partition.cases] == key]
        counts[members] = cases.matrix[members] @ compute_standard_item_mask(partition)
    return counts / cases.sizes.clip(1)
