"""Item clusters from co-occurrence, from shared words, or from an expert's table."""

import random
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.attributes.kinds.text import extract_content_words
from bizrec_widgets.cases.casebase import CaseBase

type ItemCluster = tuple[str, ...]
_MIN_G2 = 6.63  # χ² with one degree of freedom, at 1%
_MAX_ITERATION_COUNT = 20
_MAX_PARTNER_COUNT = 3
_MAX_LINGUISTIC_CLUSTER_SIZE = 12
_MIN_COMPOUND_PART_LENGTH = 4


@dataclass(frozen=True, eq=False)
class ItemClusters:
    """All clusters that a walk uses. It is compared by identity, so it is a cheap cache key."""

    members: list[ItemCluster]


def compute_log_likelihood_ratio(joint_count: Array, first_count: Array, second_count: Array, case_count: int) -> Array:
    """Return Dunning's G² for two items, from the number of cases that hold both, the first and the second."""
    from scipy.special import xlogy

    cells = (
        joint_count,
        first_count - joint_count,
        second_count - joint_count,
        case_count - first_count - second_count + joint_count,
    )
    margins = (first_count, case_count - first_count, second_count, case_count - second_count)
    cell_term = sum(xlogy(count, count) for count in (*cells, case_count))
    margin_term = sum(xlogy(count, count) for count in margins)
    return 2 * np.asarray(cell_term - margin_term)


def find_statistical_clusters(cases: CaseBase) -> dict[str, ItemCluster]:
    """Cluster by Chinese Whispers on the item pairs that co-occur at least twice and significantly more than expected.

    With thousands of cases most pairs are significant and would merge into one cluster, so a pair is used only if each
    item is among the other's `_MAX_PARTNER_COUNT` strongest partners.
    """
    strongest = _find_strongest_partners(cases)
    mutual: dict[str, dict[str, float]] = defaultdict(dict)
    for (item, partner), strength in strongest.items():
        if (partner, item) in strongest:
            mutual[item][partner] = strength
    names = dict(zip(cases.item_ids, cases.item_names, strict=True))
    return {f"with {names[label]}": cluster for label, cluster in _run_chinese_whispers(mutual).items()}


def _find_strongest_partners(cases: CaseBase) -> dict[tuple[str, str], float]:
    """Return the G² of each item with its strongest partners, keyed by (item id, partner id)."""
    case_counts = cases.matrix.sum(axis=0)
    pairs = sparse.coo_array(cases.matrix.T @ cases.matrix)
    is_above_expected = pairs.data * len(cases) > case_counts[pairs.row] * case_counts[pairs.col]
    is_candidate = (pairs.row != pairs.col) & (pairs.data >= 2) & is_above_expected
    items = pairs.row[is_candidate]
    partners = pairs.col[is_candidate]
    strengths = compute_log_likelihood_ratio(
        pairs.data[is_candidate], case_counts[items], case_counts[partners], len(cases)
    ).round(6)
    order = np.lexsort((partners, -strengths, items))
    ranks = np.arange(len(order)) - items[order].searchsorted(items[order])
    selected_pairs = order[(ranks < _MAX_PARTNER_COUNT) & (strengths[order] >= _MIN_G2)]
    ids = cases.item_ids.to_numpy()
    return {(ids[items[pair]], ids[partners[pair]]): float(strengths[pair]) for pair in selected_pairs}


def _run_chinese_whispers(partners: Mapping[str, Mapping[str, float]]) -> dict[str, ItemCluster]:
    """In a seeded order, give each item the label with the highest weight among its partners, until none changes."""
    items = sorted(partners)
    labels = {item: item for item in items}
    generator = random.Random(0)
    for _ in range(_MAX_ITERATION_COUNT):
        previous_labels = dict(labels)
        for item in generator.sample(items, len(items)):
            votes: dict[str, float] = defaultdict(float)
            for partner, strength in partners[item].items():
                votes[labels[partner]] += strength
            labels[item] = max(sorted(votes), key=votes.__getitem__)
        if labels == previous_labels:
            break
    members = defaultdict(list)
    for item in items:
        members[labels[item]].append(item)
    return {label: tuple(members[label]) for label in sorted(members) if len(members[label]) > 1}


def find_linguistic_clusters(cases: CaseBase) -> dict[str, ItemCluster]:
    """Cluster the selected items whose names share a word. Words that too many items share are skipped."""
    selected_items = np.unique(cases.matrix.indices)
    words_by_item = dict(
        zip(cases.item_ids[selected_items], map(extract_content_words, cases.item_names[selected_items]), strict=True)
    )
    vocabulary = {word for words in words_by_item.values() for word in words}
    items_by_word = defaultdict(list)
    for item, words in words_by_item.items():
        parts = {part for word in words for part in split_compound(word, vocabulary)}
        for word in parts.union(words):
            items_by_word[word].append(item)
    # If several words give the same cluster, the alphabetically last one names it.
    names = {
        tuple(items): word
        for word, items in sorted(items_by_word.items())
        if 1 < len(items) <= _MAX_LINGUISTIC_CLUSTER_SIZE
    }
    return {word: items for items, word in names.items()}


def split_compound(word: str, vocabulary: Container[str]) -> list[str]:
    """Split a compound `word` at prefixes and suffixes that are in `vocabulary`, allowing for a linking s.

    >>> split_compound("auftragskosten", {"kosten"}), split_compound("umsatzrendite", {"umsatz"})
    (['auftrag', 'auftrags', 'kosten'], ['rendite', 'umsatz'])
    """
    parts = set()
    for split_index in range(_MIN_COMPOUND_PART_LENGTH, len(word) - _MIN_COMPOUND_PART_LENGTH + 1):
        head = word[:split_index]
        tail = word[split_index:]
        if tail in vocabulary:
            parts |= {head, head.removesuffix("s"), tail, *split_compound(head, vocabulary)}
        elif head in vocabulary:
            parts |= {head, tail, *split_compound(tail, vocabulary)}
    return sorted(parts)


def read_expert_clusters(cases: CaseBase) -> dict[str, ItemCluster]:
    """Return the clusters in the table `cases.clusters`."""
    return {str(name): tuple(items) for name, items in cases.clusters.groupby("cluster")["item"]}


CLUSTER_SOURCES = {
    "statistical": find_statistical_clusters,
    "linguistic": find_linguistic_clusters,
    "expert": read_expert_clusters,
}
