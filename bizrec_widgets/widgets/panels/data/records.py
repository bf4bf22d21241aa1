"""Search, filter and sort the cases or the items, independently of any widget."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.conditions import cases_where, match_items
from bizrec_widgets.cases.revision import require_item_index

PAGE_SIZE = 20
# Keys of the computed columns. The leading space cannot occur in a real column name.
NAME_COLUMN = " name"
COUNT_COLUMN = " count"
HAS_ITEM_COLUMN = " item"
_PADDED_DIGIT_COUNT = 20  # Runs of digits are padded to this length, so that "Client 9" sorts before "Client 10".

Condition = tuple[str, str]  # A column name and a condition on its cells, such as "< 900".


@dataclass(frozen=True)
class RecordQuery:
    """The search text, the filter conditions and the sort order of a record table."""

    search: str = ""
    conditions: tuple[Condition, ...] = ()
    sort_by: str = NAME_COLUMN
    descending: bool = False


class RecordTable:
    """A browsable table. Search texts and sort orders are computed lazily and cached, so paging only slices."""

    def __init__(
        self,
        ids: pd.Index,
        cells: pd.DataFrame,
        titles: Mapping[str, str],
        numbers: Mapping[str, Array],
        evaluate_condition: Callable[[str, str], Array],
    ) -> None:
        """`cells` holds text, `numbers` the numeric columns, and `evaluate_condition(column, text)` returns a row
        mask.
        """
        self.ids = ids
        self.cells = cells
        self.titles = dict(titles)
        self.numbers = dict(numbers)
        self._evaluate_condition = evaluate_condition
        self._sort_order_cache: dict[str, Array] = {}

    @cached_property
    def _search_texts(self) -> list[str]:
        """Each record's id and cells as one case-folded text."""
        columns = [self.ids, *(self.cells[column].to_numpy(object) for column in self.cells if column != COUNT_COLUMN)]
        return ["\n".join(row).casefold() for row in zip(*columns, strict=True)]

    def compute_mask(self, condition: Condition) -> Array:
        """Return [records]: whether each meets `condition`. Raise `InputError` if it cannot be parsed."""
        return self._evaluate_condition(*condition)

    def find_indices(self, query: RecordQuery) -> Array:
        """Return the indices of the records that match `query`, in its sort order, with blank cells last."""
        is_match = np.ones(len(self.ids), dtype=bool)
        for word in query.search.casefold().split():
            is_match &= np.array([word in text for text in self._search_texts], dtype=bool)
        for condition in query.conditions:
            is_match &= self.compute_mask(condition)
        column = query.sort_by if query.sort_by in self.cells else NAME_COLUMN
        order = self._get_sort_order(column)
        if query.descending:
            order = order[::-1]
        order = order[is_match[order]]
        is_blank = self.cells[column].to_numpy(object)[order] == ""
        return np.concatenate([order[~is_blank], order[is_blank]])

    def _get_sort_order(self, column: str) -> Array:
        """Return the indices that sort `column` ascending: by value if it is numeric, or else in natural text order."""
        if column not in self._sort_order_cache:
            self._sort_order_cache[column] = np.argsort(self._compute_sort_keys(column), kind="stable")
        return self._sort_order_cache[column]

    def _compute_sort_keys(self, column: str) -> Array:
        """Return [records]: a numeric sort key for each cell of `column`."""
        if column in self.numbers:
            return self.numbers[column]
        codes, distinct = pd.factorize(self.cells[column].to_numpy(object))
        texts = pd.Series(distinct, dtype=object)
        numbers = pd.to_numeric(texts, errors="coerce")
        if (numbers.notna() | (texts == "")).all():
            return numbers.to_numpy(float)[codes]
        padded = texts.str.casefold().str.replace(
            r"\d+", lambda digits: digits[0].zfill(_PADDED_DIGIT_COUNT), regex=True
        )
        return pd.factorize(padded, sort=True)[0][codes]


def build_case_table(cases: CaseBase) -> RecordTable:
    """Return a table of the cases, with their names, columns and item counts."""
    columns = [column for column in cases.cases if column not in ("case_id", cases.schema.label)]
    cells = cases.cases[columns].assign(**{NAME_COLUMN: cases.labels, COUNT_COLUMN: cases.sizes.astype(str)})
    titles = {NAME_COLUMN: "Case", COUNT_COLUMN: "Items"} | {column: format_column_title(column) for column in columns}
    numbers = {name: cases.values[name] for name, kind in cases.kinds.items() if kind.is_numeric}

    def evaluate_condition(column: str, text: str) -> Array:
        """Return the mask for the condition `text` on `column`. For `HAS_ITEM_COLUMN`, `text` names an item."""
        if column != HAS_ITEM_COLUMN:
            return cases_where(cases, {column: text})
        return cases.matrix[:, [require_item_index(cases, text)]].toarray()[:, 0] > 0

    return RecordTable(cases.case_ids, cells, titles, numbers | {COUNT_COLUMN: cases.sizes}, evaluate_condition)


def build_item_table(cases: CaseBase) -> RecordTable:
    """Return a table of the items, with their names, columns and holder counts."""
    holders = count_holders(cases)
    columns = [column for column in cases.items if column != "name"]
    if (cases.item_names == cases.item_ids).all():
        columns.remove("item")
    cells = cases.items[columns].assign(**{NAME_COLUMN: cases.item_names, COUNT_COLUMN: holders.astype(str)})
    titles = {NAME_COLUMN: "Item", COUNT_COLUMN: "Cases"} | {
        column: format_item_column_title(column) for column in columns
    }
    return RecordTable(
        cases.item_ids, cells, titles, {COUNT_COLUMN: holders}, lambda name, text: match_items(cases, {name: text})
    )


def format_item_column_title(column: str) -> str:
    """Return the display title of a column of the item table."""
    return "ID" if column == "item" else format_column_title(column)


def count_holders(cases: CaseBase) -> Array:
    """Return [items]: the number of cases that hold each item."""
    return np.bincount(cases.matrix.indices, minlength=len(cases.items))
