"""Features from the co-occurrence of a candidate with each shown or rejected item."""

import numpy as np

from bizrec_widgets._utils.numeric.arrays import (
    Array,
    Sparse,
    compute_dense_product,
    gather_entries,
    get_row_indices,
    with_values,
)
from bizrec_widgets.recommenders.auto.ranking.evidence import Features, Shortlist, to_log_odds
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries

PSEUDO_CASE_COUNT = 3  # Smooths conditional frequencies towards the item's popularity.


def add_cooccurrence_features(features: Features, queries: Queries, shortlist: Shortlist, popularity: Array) -> None:
    """Add the minimum, maximum and summed lift of each candidate by the shown items, and by the rejected items.

    A shown item's lift is the change in the candidate's log-odds among the cases that hold the item. A rejected item's
    lift is the change among the cases that do not. `popularity` is [queries, ranks].
    """
    shown = queries.shown_in_partition
    case_counts, joint_counts = _count_cooccurrences(queries, shortlist, shown)
    _add_lifts(features, "shown", shown, case_counts, joint_counts, popularity)

    rejected = queries.rejected_in_partition
    case_counts, joint_counts = _count_cooccurrences(queries, shortlist, rejected)
    query = get_row_indices(rejected)
    case_count = queries.training_in_partition[queries.profile[query]]
    candidate_counts = popularity[query] * (case_count[:, None] + 0.5)
    _add_lifts(features, "rejected", rejected, case_count - case_counts, candidate_counts - joint_counts, popularity)


def _add_lifts(
    features: Features, name: str, feedback: Sparse, matching_counts: Array, joint_counts: Array, popularity: Array
) -> None:
    """Add the lift features for `feedback`, the shown or the rejected items.

    For each entry, `matching_counts` cases agree with it, and `joint_counts` of those hold each candidate.
    """
    query = get_row_indices(feedback)
    share = (joint_counts + PSEUDO_CASE_COUNT * popularity[query]) / (matching_counts[:, None] + PSEUDO_CASE_COUNT)
    lift = to_log_odds(share) - to_log_odds(popularity)[query]
    is_informative = matching_counts > 0
    lift = lift[is_informative]
    counts = np.bincount(query[is_informative], minlength=len(popularity))
    features.add(f"least lift by a {name} item", reduce_by_query(np.minimum, lift, counts))
    features.add(f"greatest lift by a {name} item", reduce_by_query(np.maximum, lift, counts))
    damping = np.sqrt(counts.clip(1))[:, None]
    features.add(f"summed lift by the {name} items", reduce_by_query(np.add, lift, counts) / damping)


def reduce_by_query(combine: np.ufunc, values: Array, counts: Array) -> Array:
    """Reduce `values`, [entries, ranks], to [queries, ranks] over runs of `counts` entries. An empty run gives 0."""
    result = np.zeros((len(counts), values.shape[1]))
    starts = counts.cumsum() - counts
    result[counts > 0] = combine.reduceat(values, starts[counts > 0], axis=0)
    return result


def _build_item_case_matrix(partition: Partition) -> Sparse:
    """Return [partition items, partition cases]."""
    return partition.matrix.T.tocsr()


def _count_cooccurrences(queries: Queries, shortlist: Shortlist, items: Sparse) -> tuple[Array, Array]:
    """Count co-occurrences for each entry of `items`, [queries, partition items], without the excluded cases.

    Return the number of cases that hold the item, [entries], and that hold both it and each candidate, [entries,
    ranks].
    """
    matrix = queries.partition.matrix
    query = get_row_indices(items)
    unique_columns, column_inverse = shortlist.unique_columns
    unique_items, item_inverse = np.unique(items.indices, return_inverse=True)
    shortlist_matrix = matrix[:, unique_columns]
    cooccurrences = compute_dense_product(
        queries.fit_partition(_build_item_case_matrix)[unique_items], shortlist_matrix, np.float32
    )
    joint_counts = cooccurrences[item_inverse[:, None], column_inverse[query]].astype(float)

    excluded = queries.excluded_cases[queries.profile[query]]
    excluded_holders = with_values(
        excluded, gather_entries(matrix, excluded.indices, items.indices[get_row_indices(excluded)])
    )
    unique_cases, case_inverse = np.unique(excluded_holders.indices, return_inverse=True)
    entry = get_row_indices(excluded_holders)
    also_held = shortlist_matrix[unique_cases].astype(np.int8).toarray()
    also_held = also_held[case_inverse[:, None], column_inverse[query[entry]]]
    excluded_counts = np.diff(excluded_holders.indptr)
    joint_counts -= reduce_by_query(np.add, also_held.astype(float), excluded_counts)
    return queries.partition.popularity[items.indices] - excluded_counts, joint_counts
