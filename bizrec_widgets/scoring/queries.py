"""A batch of queries, the input of `Recommender.score`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.numeric.arrays import Array, Sparse, SparseRows, build_incidence_matrix, get_row_indices
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.scoring.partition import Partition, get_described_item_mask

# Which items are candidates: those not shown, those shown, or both.
type Listing = Literal["new", "own", "all"]


@dataclass(frozen=True, eq=False)
class Queries:
    """The queries that a recommender scores in one call. `Model` and `Experiment` create them.

    A *profile* is a company's attribute values, with the training cases to treat as absent. Every profile has the same
    number of queries, called *levels*, which differ in the items shown. Query q has the profile `profile[q]`.

    Parameters
    ----------
    partition : Partition
        The training cases for all queries of the batch.
    texts : mapping of str to array
        [profiles] for each column of the cases: the raw text.
    values : mapping of str to array
        [profiles] for each attribute: the parsed value.
    absent : scipy.sparse.csr_array
        [profiles, all cases]: 1 for each case to treat as if it were not in the case base.
    own_case : array of int
        [profiles]: the training case that is the company's own history, or -1.
    shown : scipy.sparse.csr_array
        [queries, all items]: 1 for each item that the company is known to have.
    verbosity : array of int
        [queries]: the number of shown items, including those unknown to the case base.
    listing : {"new", "own", "all"}
        Whether the items that are not shown may be listed, those that are, or both.
    fit_cache : Cache
        The fits of the case base, shared between batches.
    unwanted_items : array of bool, optional
        [all items]: the items to exclude from the ranking without affecting other scores.
    forecast : bool, default False
        Whether the queries predict the period after the last date.
    horizon : int, optional
        The length of that period in days. None uses the recommender's default.
    rejected : scipy.sparse.csr_array, optional
        [queries, all items]: 1 for each item that the company rejected. These are never listed.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> queries, _ = bz.Popular().fit(bz.sample()).ask({"process": "sales"}, ["Revenue"])
    >>> len(queries), int(queries.shown_in_partition.sum())
    (1, 1)
    """

    partition: Partition
    texts: Mapping[str, Array]
    values: Mapping[str, Array]
    absent: Sparse
    own_case: Array
    shown: Sparse
    verbosity: Array
    listing: Listing
    fit_cache: Cache
    unwanted_items: Array | None = None
    forecast: bool = False
    horizon: int | None = None
    rejected: Sparse | None = None

    def __len__(self) -> int:
        return self.shown.shape[0]

    @property
    def case_base(self) -> CaseBase:
        """The training cases of all partitions, including the absent ones."""
        return self.partition.case_base

    @property
    def profile_count(self) -> int:
        """The number of profiles."""
        return self.absent.shape[0]

    @property
    def level_count(self) -> int:
        """The number of queries per profile."""
        return len(self) // self.profile_count

    @property
    def item_count(self) -> int:
        """The number of partition items, which is the width of a score table."""
        return len(self.partition.items)

    @cached_property
    def profile(self) -> Array:
        """[queries]: the profile index of each query."""
        return np.repeat(np.arange(self.profile_count), self.level_count)

    @cached_property
    def cache(self) -> Cache:
        """The results of `per_batch`. It shares the memory budget of `fit_cache`."""
        return self.fit_cache.create_child()

    def fit_case_base[*Settings, T](self, fit: Callable[[CaseBase, *Settings], T], *settings: *Settings) -> T:
        """Call `fit` on the whole case base, and cache the result for all batches.

        Parameters
        ----------
        fit : function
            A named function or a method, called as `fit(case_base, *settings)`.
        *settings : hashable
            All other inputs. They are part of the cache key.

        Returns
        -------
        object
            The result of `fit`. It is shared and must not be mutated.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> queries, _ = bz.Popular().fit(bz.sample()).ask({}, [])
        >>> queries.fit_case_base(len)
        82
        """
        return self.fit_cache.call(fit, self.case_base, settings, batch=self.cache)

    def fit_partition[*Settings, T](self, fit: Callable[[Partition, *Settings], T], *settings: *Settings) -> T:
        """Call `fit` on the partition, and cache the result for all its batches.

        Parameters
        ----------
        fit : function
            A named function or a method, called as `fit(partition, *settings)`.
        *settings : hashable
            All other inputs. They are part of the cache key.

        Returns
        -------
        object
            The result of `fit`. It is shared and must not be mutated.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> def count_pairs(partition):
        ...     return partition.matrix.T @ partition.matrix
        >>> queries, _ = bz.Popular().fit(bz.sample()).ask({}, [])
        >>> queries.fit_partition(count_pairs) is queries.fit_partition(count_pairs)
        True
        """
        key = (self.partition.key, self.item_count)
        shared = [self.case_base]
        return self.fit_cache.call(fit, self.partition, settings, subject_key=key, batch=self.cache, shared=shared)

    def per_batch[*Settings, T](self, compute: Callable[[Queries, *Settings], T], *settings: *Settings) -> T:
        """Call `compute` on this batch, and cache the result for all runs of an experiment.

        Parameters
        ----------
        compute : function
            A named function or a method, called as `compute(queries, *settings)`.
        *settings : hashable
            All other inputs. They are part of the cache key.

        Returns
        -------
        object
            The result of `compute`. It is shared and must not be mutated.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> queries, _ = bz.Popular().fit(bz.sample()).ask({}, [])
        >>> queries.per_batch(len)
        1
        """
        shared = [self.partition, self.case_base, self.fit_cache]
        return self.cache.call(compute, self, settings, batch=self.cache, shared=shared)

    def take(self, rows: Array) -> Queries:
        """Return a batch of the queries at `rows`, with one profile per query.

        Parameters
        ----------
        rows : array of int
            Query indices, which may repeat.

        Returns
        -------
        Queries

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> queries, _ = bz.Popular().fit(bz.sample()).ask({}, [])
        >>> len(queries.take(np.array([0, 0, 0])))
        3
        """
        profiles = self.profile[rows]
        return replace(
            self,
            texts={name: column[profiles] for name, column in self.texts.items()},
            values={name: column[profiles] for name, column in self.values.items()},
            absent=self.absent[profiles],
            own_case=self.own_case[profiles],
            shown=self.shown[rows],
            verbosity=self.verbosity[rows],
            rejected=None if self.rejected is None else self.rejected[rows],
        )

    @cached_property
    def training_case_counts(self) -> Array:
        """[profiles]: the number of cases that are not absent, over all partitions."""
        return len(self.case_base) - np.diff(self.absent.indptr)

    @cached_property
    def training_in_partition(self) -> Array:
        """[profiles]: the number of partition cases that are not absent."""
        return len(self.partition.cases) - np.diff(self.absent_in_partition.indptr)

    @cached_property
    def absent_in_partition(self) -> Sparse:
        """[profiles, partition cases]: 1 for each absent case."""
        return self.absent[:, self.partition.cases] if self.partition.key else self.absent

    @cached_property
    def excluded_cases(self) -> Sparse:
        """[profiles, partition cases]: 1 for the absent cases and the company's own, which cannot be neighbours."""
        customer_profiles = np.flatnonzero(self.own_case >= 0)
        if not len(customer_profiles):
            return self.absent_in_partition
        own_cases = build_incidence_matrix(customer_profiles, self.own_case[customer_profiles], self.absent.shape)
        return (self.absent + own_cases).sign()[:, self.partition.cases]

    @cached_property
    def excluded_case_rows(self) -> SparseRows:
        """`excluded_cases` in the format of the kernels."""
        return SparseRows.from_csr(self.excluded_cases)

    @cached_property
    def shown_in_partition(self) -> Sparse:
        """[queries, partition items]: 1 for each shown item."""
        return self.shown[:, self.partition.items]

    @cached_property
    def rejected_in_partition(self) -> Sparse:
        """[queries, partition items]: 1 where the company rejected an item that it does not also have."""
        if self.rejected is None:
            return Sparse((len(self), self.item_count))
        return (self.rejected.sign() > self.shown.sign()).astype(float)[:, self.partition.items]

    @cached_property
    def absent_item_counts(self) -> Sparse:
        """[profiles, partition items]: how many absent cases hold the item."""
        return self.absent_in_partition @ self.partition.matrix

    @property
    def excluded_items(self) -> Array:
        """[queries, partition items]: True for each item that is not a candidate."""
        return np.unpackbits(self.excluded_item_bits, axis=1, count=self.item_count, bitorder="little").view(bool)

    @property
    def excluded_item_bits(self) -> Array:
        """`excluded_items`, packed into bytes in little-endian bit order."""
        return self.per_batch(_compute_excluded_item_bits)

    @cached_property
    def candidates(self) -> Array:
        """[queries]: the number of candidate items."""
        return self.item_count - np.bitwise_count(self.excluded_item_bits).sum(axis=1, dtype=np.int64)


def _compute_excluded_item_bits(queries: Queries) -> Array:
    """Return the packed union of the exclusions by absent cases, rules, `unwanted_items`, `listing` and `rejected`."""
    items = queries.partition.items
    by_profile = np.zeros((queries.profile_count, queries.item_count), dtype=bool)
    by_profile[_find_absent_only_items(queries)] = True
    if len(queries.case_base.rules):
        by_profile |= queries.case_base.eligibility.compute_ineligible_mask(queries.texts)[:, items]
    if queries.unwanted_items is not None:
        by_profile |= queries.unwanted_items[items]
    bits = np.packbits(by_profile, axis=1, bitorder="little")[queries.profile]
    if queries.listing == "new":
        bits |= _pack_nonzero_bits(queries.shown_in_partition)
    if queries.listing == "own":
        every_item = np.packbits(np.ones(queries.item_count, dtype=bool), bitorder="little")
        bits |= every_item & ~_pack_nonzero_bits(queries.shown_in_partition)
    if queries.rejected is not None:
        bits |= _pack_nonzero_bits(queries.rejected[:, items])
    return bits


def _find_absent_only_items(queries: Queries) -> tuple[Array, Array]:
    """Return the (profile, column) indices of the items that a refit without the absent cases would not have."""
    partition = queries.partition
    absent_counts = queries.absent_item_counts
    is_absent_only = absent_counts.data == partition.popularity[absent_counts.indices]
    profiles = get_row_indices(absent_counts)[is_absent_only]
    columns = absent_counts.indices[is_absent_only]
    if partition.new_items and len(columns):
        cases = queries.case_base
        items = partition.items[columns]
        held_by_absent_only = (queries.absent @ cases.matrix)[profiles, items] == cases.matrix.sum(axis=0)[items]
        is_new_item = (
            held_by_absent_only & get_described_item_mask(cases)[items] & (queries.training_in_partition[profiles] > 0)
        )
        return profiles[~is_new_item], columns[~is_new_item]
    return profiles, columns


def _pack_nonzero_bits(matrix: Sparse) -> Array:
    """Return the non-zero mask of `matrix`, packed into bytes in little-endian bit order."""
    bits = np.zeros((matrix.shape[0], (matrix.shape[1] + 7) // 8), dtype=np.uint8)
    is_set = matrix.data != 0
    byte, bit = np.divmod(matrix.indices[is_set], 8)
    np.bitwise_or.at(bits, (get_row_indices(matrix)[is_set], byte), (1 << bit).astype(np.uint8))
    return bits
