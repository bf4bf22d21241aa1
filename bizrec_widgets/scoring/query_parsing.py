"""Parse a company's attribute values and items into a query, with notes on unknown values."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.numeric.arrays import Array, Sparse, build_incidence_matrix
from bizrec_widgets._utils.parsing.text import normalize_header, split_members, to_cell_text
from bizrec_widgets.cases.casebase import CaseBase, normalize_ids
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Listing, Queries


def build_query(
    cases: CaseBase,
    fit_cache: Cache,
    query: Mapping[str, object] | None,
    items: Iterable[object] | None,
    *,
    rejected: Iterable[object] | None = (),
    without: Iterable[object] = (),
    customer: object = None,
    listing: Listing = "new",
    exclude: Iterable[object] = (),
    new_items: bool = False,
) -> tuple[Queries, list[str]]:
    """Return a batch of one query, parsed by the same rules as the case base, and notes on its unknown values.

    `query` maps column names to values. `items`, `rejected` and `exclude` give items by id, name or alias: those that
    the company has, those that it rejected, and those to exclude without affecting scores. `without` gives the ids of
    absent cases. `customer` is the id of a case that supplies default values and items. `new_items` makes candidates of
    the items that occur in no case.
    """
    cells, query_items = _parse_query_cells(cases, query)
    named_items = [*normalize_ids(() if items is None else items, ITEMS), *query_items]
    own_case = -1
    if customer is not None:
        own_case = _get_customer_index(cases, customer)
        cells = cases.cases.iloc[own_case].to_dict() | cells
        named_items = [*cases.items_of(cases.case_ids[own_case]), *named_items]

    notes = []
    values = {}
    for name, kind in cases.kinds.items():
        cell = cells.get(name, "")
        values[name] = kind.to_array([kind.parse_cell(cell)])
        notes += _describe_unknown_values(cases, fit_cache, name, cell)

    partition_column = cases.schema.partition or ""
    partition_name = cells.get(partition_column, "")
    partition = fit_cache.fit_case_base(Partition, cases, partition_name.casefold(), new_items)
    if partition_name and not len(partition.cases):
        hint = suggest_spelling(partition_name, filter(None, cases.cases[partition_column]))
        notes.append(
            f"No case has the {partition_column} {partition_name!r}. {hint} Leave it out to draw on all cases."
        )

    shown = _find_items(cases, fit_cache, named_items)
    rejected_items = _find_items(
        cases, fit_cache, normalize_ids(() if rejected is None else rejected, "rejected items")
    )
    excluded = [cases.find_item(item) for item in normalize_ids(exclude, "items to exclude")]
    is_excluded = np.zeros(len(cases.items), dtype=bool)
    is_excluded[[index for index in excluded if index is not None]] = True
    queries = Queries(
        partition,
        texts={column: np.array([cells.get(column, "")], dtype=object) for column in cases.cases},
        values=values,
        absent=_build_indicator_row(cases.positions(without), len(cases)),
        own_case=np.array([own_case]),
        shown=_build_indicator_row(shown.indices, len(cases.items)),
        verbosity=np.array([len(shown.indices) + shown.unknown_count]),
        listing=listing,
        fit_cache=fit_cache,
        unwanted_items=is_excluded,
        forecast=True,
        rejected=_build_indicator_row(rejected_items.indices, len(cases.items))
        if len(rejected_items.indices)
        else None,
    )
    return queries, [*notes, *shown.notes, *rejected_items.notes]


def _build_indicator_row(columns: Array, width: int) -> Sparse:
    """Return a [1, width] matrix with 1 at `columns`."""
    return build_incidence_matrix(np.zeros(len(columns), dtype=int), columns, (1, width))


def _get_customer_index(cases: CaseBase, customer: object) -> int:
    indices = cases.positions([customer])
    if not len(indices):
        raise InputError(f"`customer` is blank: {customer!r}. Pass the id of a case, or None.")
    return int(indices[0])


def _parse_query_cells(cases: CaseBase, query: Mapping[str, object] | None) -> tuple[dict[str, str], list[str]]:
    """Return the query's values as text by column name, and the items under its key "items"."""
    if not isinstance(query, Mapping | pd.Series | None):
        raise InputError(f"`query` must be a mapping from column to value, got {query!r}.")
    column_names = {normalize_header(column_name): column_name for column_name in [*cases.cases, ITEMS]}
    cells = {}
    items = []
    for name, value in () if query is None else query.items():
        column_name = column_names.get(normalize_header(to_cell_text(name)))
        if column_name is None:
            raise InputError(f"the cases have no column {name!r}. {suggest_spelling(name, column_names.values())}")
        if column_name == ITEMS:
            items = split_members(to_cell_text(value))
        else:
            cells[column_name] = cases.cell(column_name, value)
    return cells, items


def _build_vocabulary(cases: CaseBase, name: str) -> dict[str, str] | None:
    """Return the values of attribute `name` in `cases`, or None if its kind has no closed set of values."""
    return cases.kinds[name].build_vocabulary(cases.cases[name])


def _describe_unknown_values(cases: CaseBase, fit_cache: Cache, name: str, cell: str) -> list[str]:
    """Return a note, with a spelling suggestion, for each value in `cell` that occurs in no case."""
    known = fit_cache.fit_case_base(_build_vocabulary, cases, name) if cell else None
    if known is None:
        return []
    kind = cases.kinds[name]
    notes = []
    for value in kind.split_cell(cell):
        if value.casefold() not in known:
            is_in_tree = kind.tree is not None and value.casefold() in kind.tree.node_indices
            hint = "Related ones count." if is_in_tree else suggest_spelling(value, known.values())
            notes.append(f"No case has the {name} {value!r}. {hint}")
    return notes


class _ItemLookup(NamedTuple):
    """The result of resolving item ids, names and aliases."""

    indices: Array  # Sorted and distinct.
    unknown_count: int  # The number missing from the item list.
    notes: list[str]  # One per item that occurs in no case.


def _compute_held_item_mask(cases: CaseBase) -> Array:
    """Return [all items]: whether the item occurs in any case."""
    return np.bincount(cases.matrix.indices, minlength=len(cases.items)) > 0


def _find_items(cases: CaseBase, fit_cache: Cache, references: list[str]) -> _ItemLookup:
    """Resolve `references`, which are item ids, names or aliases."""
    is_held = fit_cache.fit_case_base(_compute_held_item_mask, cases)
    indices = {text: cases.find_item(text) for text in references}
    notes = []
    for text, index in indices.items():
        if index is None or not is_held[index]:
            hint = suggest_spelling(text, [*cases.item_names[is_held], *cases.item_ids[is_held]])
            notes.append(f"No case has the item {text!r}. {hint}")
    known_indices = [index for index in indices.values() if index is not None]
    return _ItemLookup(np.unique(np.array(known_indices, dtype=int)), len(indices) - len(known_indices), notes)
