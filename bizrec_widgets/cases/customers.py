"""Identify the distinct customers of a case base, which may have several cases each."""

import numpy as np
import pandas as pd
import scipy
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array, build_incidence_matrix
from bizrec_widgets.cases.casebase import CaseBase

MIN_CUSTOMER_COUNT = 3  # Minimum number of distinct customers behind an item or a count that an outsider sees.


def identify_customers(cases: CaseBase) -> Array:
    """Return [cases]: a customer index. Cases that share a group or a label belong to one customer."""
    labels, distinct_labels = pd.factorize(np.array([label.casefold() for label in cases.labels], dtype=object))
    group_labels = build_incidence_matrix(cases.groups, labels, (cases.members.shape[0], len(distinct_labels)))
    graph = sparse.block_array([[None, group_labels], [group_labels.T, None]])
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1][cases.groups]


def count_item_customers(cases: CaseBase) -> Array:
    """Return [items]: the number of distinct customers that hold each item."""
    membership = build_incidence_matrix(identify_customers(cases), np.arange(len(cases)), (len(cases), len(cases)))
    return np.bincount((membership @ cases.matrix).indices, minlength=len(cases.items))
