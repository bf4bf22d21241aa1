"""Re-rank items so that the members of a cluster directly follow its top-ranked member."""

from dataclasses import replace

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows, count_terms
from bizrec_widgets._utils.numeric.kernels import kernel
from bizrec_widgets.recommenders.walk.clusters import ItemClusters
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.ranking.ordering import rank_items
from bizrec_widgets.scoring.scores import UNLISTED, Scores

_RELATIVE_SCORE_STEP = 1e-8  # Larger than the tie tolerance, so that ranking preserves the new order.
_ALREADY_RANKED = -1


def rerank_by_clusters(queries: Queries, table: Array, clusters: ItemClusters) -> Array:
    """Return the scores in `table`, [queries, partition items], reassigned to the items in their new order.

    Shown items are ranked too, so they promote their clusters.
    """
    unfiltered = queries.per_batch(_with_every_item_listed)
    order = rank_items(unfiltered, Scores.from_table(unfiltered, table))
    cluster_links = queries.fit_partition(_link_cluster_members, clusters)
    result = np.full(table.shape, UNLISTED)
    old_ranks, group = np.empty((2, queries.item_count), np.int64)
    _promote_cluster_members(order, table, cluster_links, old_ranks, group, result)
    return result


def _with_every_item_listed(queries: Queries) -> Queries:
    """Return `queries` with no shown, excluded or rejected item filtered out."""
    return replace(queries, listing="all", unwanted_items=None, rejected=None)


def _link_cluster_members(partition: Partition, clusters: ItemClusters) -> SparseRows:
    """Return [partition items, partition items], with an entry for each pair of items that share a cluster."""
    columns = {item: column for column, item in enumerate(partition.case_base.item_ids[partition.items])}
    members = count_terms(clusters.members, columns)
    return SparseRows.from_csr(members.T.tocsr() @ members)


@kernel
def _promote_cluster_members(
    order: Array, table: Array, cluster_links: SparseRows, old_ranks: Array, group: Array, result: Array
) -> None:
    """In rank order, emit each item followed by the remaining members of its clusters. Promotion is not transitive.

    `old_ranks` (by item) and `group` (the old ranks of a leader and its members) are scratch buffers.
    """
    for query in range(len(order)):
        ranked = order[query]
        for item in range(len(old_ranks)):
            old_ranks[item] = _ALREADY_RANKED
        listed_count = 0
        while listed_count < len(ranked) and ranked[listed_count] >= 0:
            old_ranks[ranked[listed_count]] = listed_count
            listed_count += 1

        new_rank = 0
        for leader in ranked[:listed_count]:
            if old_ranks[leader] == _ALREADY_RANKED:
                continue
            group[0] = old_ranks[leader]
            old_ranks[leader] = _ALREADY_RANKED
            size = 1
            for member in cluster_links.columns[cluster_links.starts[leader] : cluster_links.starts[leader + 1]]:
                if old_ranks[member] == _ALREADY_RANKED:
                    continue
                slot = size  # Insertion sort preserves the members' old order.
                while group[slot - 1] > old_ranks[member]:
                    group[slot] = group[slot - 1]
                    slot -= 1
                group[slot] = old_ranks[member]
                old_ranks[member] = _ALREADY_RANKED
                size += 1
            for old_rank in group[:size]:
                offset = table[query, ranked[0]] * _RELATIVE_SCORE_STEP * (listed_count - new_rank)
                result[query, ranked[old_rank]] = table[query, ranked[new_rank]] + offset
                new_rank += 1
