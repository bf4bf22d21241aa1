"""Detect target leakage by measuring how well each column alone predicts the items of held-out customers.

A strong attribute, such as an industry, makes several items likely. A leaking column makes particular items certain.
Each predictor's skill runs from 0, the accuracy without the column within a partition, to 1, no error.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, build_incidence_matrix, gather_entries
from bizrec_widgets._utils.parsing.numbers import MISSING_NUMBER_MARKERS, infer_decimal_separator, parse_numbers
from bizrec_widgets._utils.parsing.text import tokenize_words
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.io.layout.columns import Column, measure_dependency
from bizrec_widgets.io.layout.headings import parse_header

NAMES_ITEMS = "names items"
INDICATES_ITEM = "indicates item"
FOLLOWS_ITEMS = "follows items"
SAME_CUSTOMER = "same customer"

_MAX_CASE_COUNT = 4000
_MAX_TEXT_COUNT = 300
_MAX_MEAN_CASES_PER_CUSTOMER = 8
_MIN_CASE_COUNT = 8
_MIN_DISTINCT_VALUE_COUNT = 5  # Fewer segments may determine the items and still be known before any item is.
_FOLD_COUNT = 4
_MIN_EXACT_SKILL = 0.99
_ZERO = re.compile(r"[^\w]*0[^\w]*(?:0+[^\w]*)?")


class LeakingColumn(NamedTuple):
    """A column that leaks the items, with the kind of leak and a sentence that describes it."""

    column: str
    kind: str
    finding: str


def find_leaking_columns(cases: CaseBase, *, compared: bool = True) -> list[LeakingColumn]:
    """Test the compared columns, and all columns for an ungrouped customer id; or only the uncompared columns."""
    if (cases.sizes > 0).sum() < _MIN_CASE_COUNT:
        return []
    roles = ("case_id", cases.schema.group, cases.schema.partition)
    headers = [header for header in cases.cases if header not in roles]
    detector = _LeakageDetector(cases)
    identifiers = [header for header in headers if detector.is_customer_identifier(header)]
    if identifiers and cases.schema.group is None:
        # A customer's cases share attributes and items, so any attribute would predict them from each other.
        detector = _LeakageDetector(replace(cases, schema=replace(cases.schema, group=identifiers[0])))
    finding = "Cases with the same {} look like one customer's, but are not held out together."
    leaks = [LeakingColumn(header, SAME_CUSTOMER, finding.format(header)) for header in identifiers if compared]
    tested = [header for header in headers if header not in identifiers and (header in cases.schema.names) == compared]
    return leaks + [leak for leak in map(detector.detect_leak, tested) if leak is not None]


def _compute_skill(accuracy: float, baseline: float) -> float:
    """Return the share of the baseline's errors that a predictor avoids, or 0 if the baseline has too few."""
    return (accuracy - baseline) / (1 - baseline) if baseline < 0.9 else 0.0


def _is_known_in_advance(header: str) -> bool:
    """Return whether `header` denotes an industry, a region or a size."""
    meaning = parse_header(header)
    is_trait = meaning.has_only("trait", "headcount", "measure", "postcode", "party", "customer", "category")
    return is_trait and not meaning.has_only("party", "customer")


class _NameIndex:
    """Finds the names of items in text."""

    def __init__(self, names: Iterable[str]) -> None:
        self.items_by_name: dict[tuple[str, ...], set[int]] = defaultdict(set)
        self._lengths_by_first_word: dict[str, set[int]] = defaultdict(set)
        for index, name in enumerate(names):
            if len(name) > 1 and (words := tuple(tokenize_words(name))):
                self.items_by_name[words].add(index)
                self._lengths_by_first_word[words[0]].add(len(words))

    def find_names(self, text: str) -> frozenset[tuple[str, ...]]:
        """Return the longest non-overlapping matches, so that "revenue per head" does not also name "revenue"."""
        names, end = set(), 0
        words = tokenize_words(text[:2000])
        for start, word in enumerate(words):
            phrases = (tuple(words[start : start + length]) for length in self._lengths_by_first_word.get(word, ()))
            if start >= end and (name := max(filter(self.items_by_name.__contains__, phrases), key=len, default=())):
                names.add(name)
                end = start + len(name)
        return frozenset(names)


class _LeakageDetector:
    """Scores single-column predictors on a seeded sample of the cases that hold items."""

    def __init__(self, cases: CaseBase) -> None:
        rng = np.random.default_rng(0)
        self._cases = cases
        self._shuffled = rng.permutation(np.flatnonzero(cases.sizes > 0))
        self._sample = self._shuffled[:_MAX_CASE_COUNT]
        self._partitions = pd.factorize(cases.partitions)[0]
        self._folds = rng.permutation(len(cases))[cases.groups] % _FOLD_COUNT
        self._baseline_jaccard = self._compute_neighbour_jaccard(self._sample, np.zeros(len(self._sample)))

    def detect_leak(self, header: str) -> LeakingColumn | None:
        """Return the leak that the first sufficiently accurate predictor shows for the column `header`, or None."""
        column = self._encode_column(header, self._sample)
        # No measurement separates a code for the items from an industry that determines them, so the header decides.
        may_be_derived = not _is_known_in_advance(header)
        if self._has_item_names(column, may_be_derived):
            return LeakingColumn(header, NAMES_ITEMS, f"{header} names the items that a case holds.")
        target = self._find_indicated_target(header, column, may_be_derived)
        if target is not None:
            return LeakingColumn(header, INDICATES_ITEM, f"{header} shows whether a case holds {target}.")
        is_testable = may_be_derived and len(column.values) >= _MIN_DISTINCT_VALUE_COUNT
        if is_testable and (self._has_predictive_neighbours(column) or self._has_item_codes(column)):
            return LeakingColumn(header, FOLLOWS_ITEMS, f"{header} follows from the items that a case holds.")
        return None

    def is_customer_identifier(self, header: str) -> bool:
        """Return whether `header` forms many small sets of cases with similar items and attributes."""
        codes, texts = pd.factorize(self._cases.cases[header].to_numpy()[self._shuffled])
        is_filled = (texts != "")[codes]
        if is_filled.sum() > _MAX_MEAN_CASES_PER_CUSTOMER * len(texts) or _is_known_in_advance(header):
            return False
        # Sampling values rather than cases keeps each customer's cases together.
        rows = self._shuffled[codes % -(-len(codes) // _MAX_CASE_COUNT) == 0]
        column = self._encode_column(header, rows)
        skill = self._score_neighbours(rows, np.where(column.codes == 0, np.nan, column.codes))
        if skill < 0.15 or len(column.values) < _MIN_DISTINCT_VALUE_COUNT or column.has_fractions:
            return False
        if self._has_item_names(self._encode_column(header, self._sample), may_be_derived=True):
            return False
        others = [self._encode_column(name, rows) for name in self._cases.schema.names if name != header]
        determined = [measure_dependency(column, other).is_satisfied for other in others if len(other.values) > 1]
        if skill < 0.5:
            return len(determined) >= 2 and all(determined)
        is_item_code = self._cases.sizes[rows].mean() < 1.2 and (texts != "").sum() <= len(self._cases.items)
        return 2 * sum(determined) >= len(determined) and not is_item_code

    def _encode_column(self, header: str, rows: Array) -> Column:
        return Column.from_cells(self._cases.cases[header].to_numpy()[rows]).case_normalized

    def _has_item_names(self, column: Column, may_be_derived: bool) -> bool:
        """Predict the items, or the categories, that a cell names."""
        filled = np.flatnonzero(column.codes)[:_MAX_TEXT_COUNT]
        filled = filled[np.argsort(self._partitions[self._sample[filled]], kind="stable")]
        texts = column.cells[filled]
        holdings = [set(items) for items in self._cases.matrix[self._sample[filled]].tolil().rows]
        mean_word_count = sum(text.count(" ") + 1 for text in texts) / max(len(filled), 1)
        for field, index in self._name_indices.items():
            is_category = field in ("category", "subcategory")
            named = list(map(index.find_names, texts))
            if (
                (is_category and not may_be_derived)
                or sum(map(bool, named)) < max(_MIN_CASE_COUNT, len(filled) / 5)
                or len(set(filter(None, named))) < (_MIN_DISTINCT_VALUE_COUNT if is_category else 3)
            ):
                continue
            mentions = [(row, index.items_by_name[name]) for row, cell in enumerate(named) for name in cell]
            hit_count = sum(not items.isdisjoint(holdings[row]) for row, items in mentions)
            baseline = float(np.mean([not items.isdisjoint(holdings[row - 1]) for row, items in mentions]))
            # A note also names items that were only discussed. A single name may be the industry that an item is for.
            is_note = max(len(mentions) / sum(map(bool, named)), mean_word_count / 4) > 1.2
            min_skill = 0.6 if is_note and may_be_derived and not is_category else 0.9
            p_value = special.bdtrc(hit_count - 1, len(mentions), baseline)
            if p_value < 1e-4 and _compute_skill(hit_count / len(mentions), baseline) >= min_skill:
                return True
        return False

    @cached_property
    def _name_indices(self) -> dict[str, _NameIndex]:
        fields = self._cases.items.columns.intersection(["item", "name", "category", "subcategory"])
        return {field: _NameIndex(self._cases.items[field].tolist()) for field in fields}

    def _find_indicated_target(self, header: str, column: Column, may_be_derived: bool) -> str | None:
        """Predict one item or category from whether a cell is set. It uses all cases, since the item may be rare."""
        is_empty = column.match_texts(lambda text: text.casefold() in MISSING_NUMBER_MARKERS or _ZERO.fullmatch(text))
        cells = self._cases.cases[header].iloc[self._shuffled]
        targets, titles = self._targets
        items = self._cases.matrix[self._shuffled]
        indicators = [(column.texts[is_empty], targets if may_be_derived else items, 0.8, _MIN_EXACT_SKILL)]
        if may_be_derived:
            # The most frequent text may mean "no" in any language, and so may the other text of a binary column.
            defaults = np.argsort(-column.counts, kind="stable")[: 2 if len(column.values) == 2 else 1]
            indicators += [(column.texts[[code]], items, 0.95, np.inf) for code in defaults if not is_empty[code]]
        for unset_texts, candidates, min_skill, min_segment_skill in indicators:
            is_set = ~cells.isin(unset_texts).to_numpy()
            if 3 <= is_set.sum() <= len(is_set) - 3:
                correlations, skill = self._score_indicator(is_set, candidates)
                # A segment of customers correlates with many items, whereas an amount is due to one.
                is_segment = (correlations[: items.shape[1]] > 0.85 * skill).sum() > 3
                if skill >= (min_segment_skill if is_segment else min_skill):
                    return titles[correlations.argmax()]
        return None

    @cached_property
    def _targets(self) -> tuple[Sparse, list[str]]:
        """[shuffled cases, items + categories]: 1 where the case holds the target; and each target's title."""
        matrix, categories = self._cases.matrix[self._shuffled], self._cases.categories[0]
        items = np.flatnonzero(categories >= 0)
        by_category = build_incidence_matrix(items, categories[items], (len(categories), categories.max() + 1))
        first_items = items[np.unique(categories[items], return_index=True)[1]]
        titles = [f"an item of {self._cases.items['category'].iloc[item]!r}" for item in first_items]
        targets = sparse.hstack([matrix, (matrix @ by_category).sign()], format="csr")
        return targets, [*map(repr, self._cases.item_names.tolist()), *titles]

    def _score_indicator(self, is_set: Array, targets: Sparse) -> tuple[Array, float]:
        """Return each target's correlation with `is_set`, and the best one's on held-out folds, within partitions."""
        folds, partitions = self._folds[self._shuffled], self._partitions[self._shuffled]
        is_training = (folds != np.arange(_FOLD_COUNT)[:, None]).astype(float)  # [folds, cases]
        case_counts = np.maximum(is_training.sum(axis=1, keepdims=True), 1)
        holder_counts, set_counts = is_training @ targets, (is_training @ is_set)[:, None]
        covariances = (is_training * is_set) @ targets - holder_counts * set_counts / case_counts
        variances = holder_counts * (1 - holder_counts / case_counts) * set_counts * (1 - set_counts / case_counts)
        correlations = covariances / np.sqrt(variances + 1e-9)  # [folds, targets]
        is_held = gather_entries(targets, np.arange(len(folds)), correlations.argmax(axis=1)[folds]) > 0
        sizes = np.bincount(partitions)[partitions]
        x, y = (values - np.bincount(partitions, values)[partitions] / sizes for values in (is_set, is_held))
        skill = float(x @ y / np.sqrt((x @ x) * (y @ y) + 1e-9))
        # Below about 16 cases, even a perfect correlation occurs by chance.
        return correlations.mean(axis=0), skill if skill**2 * len(x) >= 15 else 0.0

    def _has_item_codes(self, column: Column) -> bool:
        """Predict, for each member of a cell, the item that the other folds' cases with that member most often hold."""
        members = pd.Series(column.cells).str.split(r" ?[;|] ?", regex=True).explode()
        members = members[members != ""]
        rows, (codes, texts) = self._sample[members.index], pd.factorize(members)
        matrix, partitions = self._cases.matrix, self._partitions[self._sample]
        by_partition = (
            build_incidence_matrix(partitions, self._sample, (partitions.max() + 1, len(self._cases))) @ matrix
        )
        holder_counts = by_partition.sum(axis=0)
        predictions = np.full((2, len(rows)), -1)  # The best item, and the runner-up.
        for fold in range(_FOLD_COUNT):
            is_test = self._folds[rows] == fold
            is_training = ~is_test & (np.bincount(codes[~is_test], minlength=len(texts))[codes] >= 3)
            training = build_incidence_matrix(codes[is_training], rows[is_training], (len(texts), len(self._cases)))
            counts = training @ matrix
            counts.data = counts.data + 1 / (2 + holder_counts[counts.indices])  # The rarest item wins a tie.
            for predicted in predictions:
                best = np.where(counts.sum(axis=1) > 0, counts.argmax(axis=1), -1)
                predicted[is_test] = best[codes[is_test]]
                counts.data[counts.indices == np.repeat(best, np.diff(counts.indptr))] = 0

        def score_predictions(items: Array) -> float:
            tested, items = rows[items >= 0], items[items >= 0]
            if len(tested) < max(20, len(rows) / 5) or len(set(items)) < _MIN_DISTINCT_VALUE_COUNT:
                return 0.0
            counts = gather_entries(by_partition, self._partitions[tested], items)
            baseline = counts / np.bincount(partitions)[self._partitions[tested]]
            return _compute_skill(gather_entries(matrix, tested, items).mean(), baseline.mean())

        # A code stands for one item, whereas a strong industry predicts the runner-up almost as well.
        skill, runner_up_skill = map(score_predictions, predictions)
        return skill >= (0.95 if runner_up_skill < 0.8 else _MIN_EXACT_SKILL)

    def _has_predictive_neighbours(self, column: Column) -> bool:
        """Predict all items of a case from another customer's case with the same text, or with the nearest amount."""
        if self._score_neighbours(self._sample, np.where(column.codes == 0, np.nan, column.codes)) >= 0.9:
            return True
        # With only two or three kinds of basket, a size may well separate them.
        if not column.is_numeric or len(column.values) < 10 or self._baseline_jaccard >= 0.25:
            return False
        numbers = parse_numbers(column.texts, infer_decimal_separator(column.sample) or ".")[0][column.codes]
        return self._score_neighbours(self._sample, numbers, max_gap=np.inf) >= 0.6

    def _score_neighbours(self, rows: Array, values: Array, max_gap: float = 0) -> float:
        return _compute_skill(self._compute_neighbour_jaccard(rows, values, max_gap), self._baseline_jaccard)

    def _compute_neighbour_jaccard(self, rows: Array, values: Array, max_gap: float = 0) -> float:
        """Return the mean Jaccard similarity of different customers' cases that are adjacent in `values` [rows]."""
        order = np.lexsort((values, self._partitions[rows]))
        first, second = rows[order[:-1]], rows[order[1:]]
        is_pair = (np.diff(values[order]) <= max_gap) & (self._partitions[first] == self._partitions[second])
        is_pair &= self._cases.groups[first] != self._cases.groups[second]
        if is_pair.sum() < max(_MIN_CASE_COUNT, len(rows) / 10):
            return 0.0
        first, second = first[is_pair], second[is_pair]
        shared = self._cases.matrix[first].multiply(self._cases.matrix[second]).sum(axis=1)
        return float(np.mean(shared / (self._cases.sizes[first] + self._cases.sizes[second] - shared)))
