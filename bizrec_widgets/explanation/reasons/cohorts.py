"""Cohorts: the past cases that share an attribute value or an item with a query, and how many of them hold an item."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import scipy  # It loads `scipy.special` on first use, which the first screen need not wait for.
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, get_row_indices
from bizrec_widgets._utils.numeric.kernels import kernel
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.explanation.reasons.value_groups import build_value_groups
from bizrec_widgets.scoring.queries import Queries

NONE = -1
_MIN_COHORT_SIZE = 3  # A smaller cohort would disclose an individual client's items.
_MIN_HOLDER_COUNT = 2
_MIN_LIFT = 1.05
_MIN_STRENGTH = 0.5  # About one standard deviation above the base rate.


class CohortCounts(NamedTuple):
    """For each (query, item) pair, a cohort and the item's holders in it. All fields are [pairs].

    The cohort is the cases in both `value_set` and `item_set`, which are rows of `Cohorts.bitsets` or NONE.
    `strength` is 0 where the cohort is no evidence for the item.
    """

    value_set: Array
    item_set: Array
    size: Array
    holder_count: Array
    strength: Array


def compute_log_likelihood_ratio(holder_count: Array, size: Array, base_rate: Array) -> Array:
    """Return the log-likelihood ratio of a cohort's holder rate against `base_rate`, or 0 if the lift is too small."""
    rate = holder_count / np.maximum(size, 1)
    divergence = scipy.special.rel_entr(rate, base_rate) + scipy.special.rel_entr(1 - rate, 1 - base_rate)
    return np.where(rate > _MIN_LIFT * base_rate, size * divergence, 0.0)


class Cohorts:
    """The cohorts of a batch of (query, item) pairs, over the cases of the queries' partition.

    Each set of cases is a row of `bitsets`: first those of the attribute `values`, then the holders of the `items`.
    `used_evidence` names the attributes, and ITEMS, that may define cohorts.
    """

    def __init__(self, queries: Queries, rows: Array, columns: Array, used_evidence: Collection[str]) -> None:
        """Collect the sets of the pairs of the query `rows[k]` and the partition's item `columns[k]`."""
        partition = queries.partition
        shown = queries.shown_in_partition
        if ITEMS not in used_evidence:
            shown = sparse.csr_array(shown.shape)
        self.values, values_of_queries, values_of_cases = _build_value_sets(queries, used_evidence)
        self.items = np.union1d(shown[np.unique(rows)].indices, columns)
        members = sparse.hstack([values_of_cases, partition.matrix[:, self.items]], format="csr")
        self._attributes = queries.case_base.schema.names
        self.bitsets = _pack_bitsets(members)
        self._sizes = np.bincount(members.indices, minlength=members.shape[1])
        self._targets = len(self.values) + self.items.searchsorted(columns)
        self._base_rates = partition.popularity[columns] / max(len(partition.cases), 1)
        self._values_of_pairs = values_of_queries[rows]
        self._items_of_pairs = shown[:, self.items][rows]

    def get_attribute_indices(self, value_sets: Array) -> Array:
        """Return the schema index of each value set's attribute, or NONE."""
        indices = [self._attributes.index(attribute) for attribute, _ in self.values]
        return np.array([*indices, NONE])[value_sets]

    def get_item_columns(self, item_sets: Array) -> Array:
        """Return the partition's column for each item set, or NONE."""
        return np.where(item_sets == NONE, NONE, self.items[np.maximum(item_sets - len(self.values), 0)])

    def find_holders(self, pair: int, value_set: int, item_set: int) -> Array:
        """Return the partition's rows of the cases that are in a cohort and hold the item of `pair`."""
        sets = [index for index in (value_set, item_set, self._targets[pair]) if index != NONE]
        words = np.bitwise_and.reduce(self.bitsets[sets]).astype("<u8")
        return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))

    def rank_candidates(self, depth: int) -> list[CohortCounts]:
        """Return each pair's cohorts, strongest first: its top `depth` values and items, and the best of each
        combined.
        """
        no_set = np.full(len(self._targets), NONE)
        best_values = self._find_strongest_sets(self._values_of_pairs, 0, depth)
        best_items = self._find_strongest_sets(self._items_of_pairs, len(self.values), depth)
        by_value = [self._count_cohorts(sets, no_set) for sets in best_values]
        by_item = [self._count_cohorts(no_set, sets) for sets in best_items]
        by_both = self._count_cohorts(best_values[0], best_items[0])
        # The longer combined reason goes first only if its lower bound exceeds that of each part.
        has_higher_bound = _compute_wilson_lower_bound(by_both) > np.maximum(
            _compute_wilson_lower_bound(by_value[0]), _compute_wilson_lower_bound(by_item[0])
        )
        is_preferred = has_higher_bound & (by_both.strength > 0)
        counts = [by_both, *by_value, *by_item]
        priority = np.array([count.strength for count in counts])
        priority[0] = np.where(is_preferred, np.inf, np.minimum(by_both.strength, _MIN_STRENGTH / 2))
        order = np.argsort(-priority, axis=0, kind="stable")
        fields = [np.take_along_axis(np.array(field), order, axis=0) for field in zip(*counts, strict=True)]
        return [CohortCounts(*candidate) for candidate in zip(*fields, strict=True)]

    def _find_strongest_sets(self, sets_of_pairs: Sparse, first_set: int, depth: int) -> list[Array]:
        """Return `depth` arrays [pairs]: each pair's strongest set, second strongest set, and so on, or NONE."""
        pair = get_row_indices(sets_of_pairs)
        sets = sets_of_pairs.indices.astype(np.int64) + first_set
        targets = self._targets[pair]
        holder_count = self._count_intersections(sets, sets, targets)
        strength = _compute_strength(holder_count, self._sizes[sets], self._base_rates[pair])
        strength[sets == targets] = 0
        best_sets = []
        for _ in range(depth):
            max_strength = np.zeros(len(self._targets))
            np.maximum.at(max_strength, pair, strength)
            best_entries = np.flatnonzero((strength == max_strength[pair]) & (strength > 0))
            best_entries = best_entries[np.diff(pair[best_entries], prepend=-1) > 0]
            best = np.full(len(self._targets), NONE)
            best[pair[best_entries]] = sets[best_entries]
            best_sets.append(best)
            strength[best_entries] = 0
        return best_sets

    def _count_cohorts(self, value_sets: Array, item_sets: Array) -> CohortCounts:
        """Count, for each pair, the cases in both sets and the holders of its item among them."""
        first = np.where(value_sets == NONE, item_sets, value_sets)
        second = np.where(item_sets == NONE, value_sets, item_sets)
        size = np.where(first == NONE, 0, self._count_intersections(first, second, second))
        holder_count = np.where(first == NONE, 0, self._count_intersections(first, second, self._targets))
        return CohortCounts(
            value_sets, item_sets, size, holder_count, _compute_strength(holder_count, size, self._base_rates)
        )

    def _count_intersections(self, first: Array, second: Array, third: Array) -> Array:
        """Return the size of the intersection for each triple of rows of `bitsets`."""
        counts = np.empty(len(first), np.int64)
        _count_common_bits(
            self.bitsets, first.astype(np.int64), second.astype(np.int64), third.astype(np.int64), counts
        )
        return counts


def _compute_strength(holder_count: Array, size: Array, base_rate: Array) -> Array:
    """Return the log-likelihood ratio, or 0 for cohorts that are too small or too weak to cite."""
    strength = np.zeros(len(size))
    eligible = np.flatnonzero((size >= _MIN_COHORT_SIZE) & (holder_count >= _MIN_HOLDER_COUNT))
    strength[eligible] = compute_log_likelihood_ratio(holder_count[eligible], size[eligible], base_rate[eligible])
    return np.where(strength >= _MIN_STRENGTH, strength, 0.0)


def _compute_wilson_lower_bound(counts: CohortCounts) -> Array:
    """Return the lower Wilson bound, at one standard error, of each cohort's holder rate."""
    size = np.maximum(counts.size, 1)
    spread = np.sqrt(counts.holder_count * (size - counts.holder_count) / size + 0.25)
    return (counts.holder_count + 0.5 - spread) / (size + 1)


def _build_value_sets(queries: Queries, used_evidence: Collection[str]) -> tuple[list[tuple[str, str]], Sparse, Sparse]:
    """Return the (attribute, description) of the queries' groups, [queries, groups] and [partition cases, groups]."""
    values: list[tuple[str, str]] = []
    query_memberships = [sparse.csr_array((queries.profile_count, 0))]
    case_memberships = [sparse.csr_array((len(queries.partition.cases), 0))]
    for name in queries.case_base.schema.names:
        if name not in used_evidence or not any(queries.texts[name]):
            continue
        groups = queries.fit_partition(build_value_groups, name)
        membership = groups.compute_membership(queries.values[name])
        occupied = np.unique(membership.indices)
        descriptions = list(groups.index_by_description)
        values += [(name, descriptions[group]) for group in occupied]
        query_memberships.append(membership[:, occupied])
        case_memberships.append(groups.members[:, occupied])
    return (
        values,
        sparse.hstack(query_memberships, format="csr")[queries.profile],
        sparse.hstack(case_memberships, format="csr"),
    )


def _pack_bitsets(members: Sparse) -> Array:
    """Pack [cases, sets] into [sets, words], with 64 cases per word."""
    word_count = (members.shape[0] + 63) // 64
    case = get_row_indices(members)
    bits = np.zeros(members.shape[1] * word_count, np.uint64)
    np.add.at(
        bits, members.indices.astype(np.int64) * word_count + case // 64, np.uint64(1) << (case % 64).astype(np.uint64)
    )
    return bits.reshape(members.shape[1], word_count)


@kernel
def _count_common_bits(bits: Array, first: Array, second: Array, third: Array, counts: Array) -> None:
    """Fill `counts` with the number of bits that three rows share. The compiler turns the masks into one popcount."""
    for triple in range(len(counts)):
        first_row = bits[first[triple]]
        second_row = bits[second[triple]]
        third_row = bits[third[triple]]
        total = np.uint64(0)
        for word in range(len(first_row)):
            x = first_row[word] & second_row[word] & third_row[word]
            x = x - ((x >> np.uint64(1)) & np.uint64(0x5555555555555555))
            x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
            x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
            total += (x * np.uint64(0x0101010101010101)) >> np.uint64(56)
        counts[triple] = total
