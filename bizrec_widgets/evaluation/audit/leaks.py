"""Detect leakage of the relevant items into the training data. It is fast enough to run for every result."""

from dataclasses import replace
from threading import Lock
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from bizrec_widgets._utils.numeric.arrays import Array, build_incidence_matrix
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.editing import with_kind
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import pluralize
from bizrec_widgets.evaluation.audit.duplicates import find_near_duplicates
from bizrec_widgets.evaluation.audit.spellings import find_duplicate_names, get_name_column
from bizrec_widgets.io.inference.leakage import SAME_CUSTOMER, find_leaking_columns

_MERGED_GROUP_COLUMN = "(customer)"


class Leak(NamedTuple):
    """A description of a leak. The remedy is to merge the groups of `pairs` or, if that is None, to ignore `column`."""

    column: str
    finding: str
    remedy: str
    pairs: Array | None = None  # [pairs, 2]: case indices

    def apply_remedy(self, cases: CaseBase) -> CaseBase:
        """Return `cases` without this leak."""
        if self.pairs is None:
            return with_kind(cases, self.column, None)
        group_count = cases.members.shape[0]
        first, second = cases.groups[self.pairs].T
        links = build_incidence_matrix(first, second, (group_count, group_count))
        merged_groups = connected_components(links, directed=False)[1][cases.groups]
        table = cases.cases.assign(
            **{_MERGED_GROUP_COLUMN: pd.Series(merged_groups.astype(str), cases.cases.index, dtype=object)}
        )
        return replace(cases, cases=table, schema=replace(cases.schema, group=_MERGED_GROUP_COLUMN))


_leak_cache: WeakKeyDictionary[CaseBase, tuple[Leak, ...]] = WeakKeyDictionary()
_lock = Lock()


def get_leaks(cases: CaseBase) -> tuple[Leak, ...]:
    """Return the leaks of `cases`, cached per case base."""
    with _lock:
        if cases in _leak_cache:
            return _leak_cache[cases]
    leaks = tuple(_find_leaks(cases))
    with _lock:
        return _leak_cache.setdefault(cases, leaks)


def format_leak_notes(cases: CaseBase) -> list[str]:
    return [f"These figures may be too high. {leak.finding} {leak.remedy}" for leak in get_leaks(cases)]


def _find_leaks(cases: CaseBase) -> list[Leak]:
    """Run all detectors. Each sees the groups merged by the previous ones, so that one cause gives one finding."""
    leaks = []
    grouped = cases
    leaking_columns = find_leaking_columns(cases)
    for leaking_column in leaking_columns:
        if leaking_column.kind == SAME_CUSTOMER:
            remedy = f"Make {leaking_column.column!r} the group, so that a customer's cases are held out together."
            pairs = _pair_equal_values(cases.cases[leaking_column.column])
            leaks.append(Leak(leaking_column.column, leaking_column.finding, remedy, pairs))
            grouped = leaks[-1].apply_remedy(grouped)
    pairs = find_duplicate_names(grouped, get_name_column(cases))
    if len(pairs):
        finding = (
            f"{pluralize(len(np.unique(pairs)), 'customer')} have the same or nearly the same name as another, and "
            "seem to be that customer. One is then tested while the other is learned from."
        )
        remedy = "Give each customer one spelling, in a column that is the group."
        leaks.append(Leak(get_name_column(cases), finding, remedy, pairs))
        grouped = leaks[-1].apply_remedy(grouped)
    pairs = find_near_duplicates(grouped)
    if len(pairs):
        finding = f"{pluralize(len(np.unique(pairs)), 'case')} are near-copies of another customer's case."
        leaks.append(Leak(ITEMS, finding, "Delete the copies, or give them the same group as their originals.", pairs))
        grouped = leaks[-1].apply_remedy(grouped)
    if grouped is not cases:
        # Duplicates share attributes as well as items, which makes any high-cardinality attribute appear to leak.
        leaking_columns = find_leaking_columns(grouped)
    for leaking_column in leaking_columns:
        if leaking_column.kind != SAME_CUSTOMER:
            leaks.append(
                Leak(leaking_column.column, leaking_column.finding, f"Stop comparing {leaking_column.column!r}.")
            )
    return leaks


def _pair_equal_values(cells: pd.Series) -> Array:
    """Return [pairs, 2]: each case paired with the first case that has the same non-blank value in `cells`."""
    filled_indices = np.flatnonzero(cells != "")
    codes = pd.factorize(cells.iloc[filled_indices].str.casefold())[0]
    first_indices = filled_indices[np.unique(codes, return_index=True)[1]][codes]
    return np.column_stack([first_indices, filled_indices])[first_indices != filled_indices]
