"""Background jobs of the Diversity panel. They access no widgets."""

from collections.abc import Mapping, Sequence
from threading import Lock
from typing import NamedTuple

import numpy as np
import pandas as pd
from cachetools import LRUCache

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.numeric.arrays import hash_keys
from bizrec_widgets.attributes.measures import Measures
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.diversity.selectors import Frontier, PMedian, Selector
from bizrec_widgets.evaluation.trade_off import TradeOff, build_selection_table
from bizrec_widgets.scoring.query_parsing import build_query
from bizrec_widgets.workspace.state.shortlisting import Shortlisting

# The balances are densest where the curve bends, and span the slider's whole range.
_BALANCES = (0, 0.15, 0.25, 0.3, 0.33, 0.36, 0.4, 0.5, 0.65, 0.8, 1)
_CURVE_COVERAGE_COUNT = 5
_MAX_CASE_COUNT = 3000
_MAX_QUERY_COUNT = 1100
_MAX_CACHED_MEASUREMENT_COUNT = 500


class Measurement(NamedTuple):
    """A selector's row of `trade_off` at one list size, with its notes."""

    values: pd.Series
    notes: tuple[str, ...]


class SelectorPoints(NamedTuple):
    """One chart row per selector under the current settings, with their notes."""

    rows: pd.DataFrame
    notes: tuple[str, ...]


def sample_cases(cases: CaseBase) -> CaseBase:
    """Return `cases`, or a deterministic sample if a partition is too large for interactive pairwise comparison."""
    if pd.Series(cases.partitions).value_counts().max() <= _MAX_CASE_COUNT:
        return cases
    return cases.without(cases.case_ids[hash_keys(cases.case_ids).argsort()[_MAX_CASE_COUNT:]])


class TradeOffEvaluator:
    """Evaluates selectors on fixed cases, weights and measures, and caches the results by selector and list size."""

    def __init__(self, cases: CaseBase, weights: Mapping[str, float], measures: Measures | None) -> None:
        self.cases = cases
        self.weights = weights
        self._measures = measures
        self._trade_off = TradeOff(cases, weights, _MAX_QUERY_COUNT, measures)
        self._measurements: LRUCache[tuple[Selector, int], Measurement] = LRUCache(_MAX_CACHED_MEASUREMENT_COUNT)
        self._measurements_lock = Lock()
        self._cache = Cache(megabytes=200)

    def _measure_selectors(self, selectors: Sequence[Selector], size: int) -> list[Measurement]:
        """Return a measurement per selector. The uncached selectors are evaluated together in one run."""
        with self._measurements_lock:
            cached = {selector: self._measurements.get((selector, size)) for selector in selectors}
        measured = {selector: measurement for selector, measurement in cached.items() if measurement is not None}
        uncached_selectors = [selector for selector in cached if selector not in measured]
        if uncached_selectors:
            table = self._trade_off.run({repr(selector): selector for selector in uncached_selectors}, size)
            for index, selector in enumerate(uncached_selectors):
                measured[selector] = Measurement(table.iloc[index], tuple(table.attrs["notes"]))
                with self._measurements_lock:
                    self._measurements[selector, size] = measured[selector]
        return [measured[selector] for selector in selectors]

    def compute_points(self, settings: Shortlisting) -> SelectorPoints:
        """Evaluate every selector under `settings`."""
        selectors = settings.build_selectors()
        measurements = self._measure_selectors(list(selectors.values()), settings.size)
        rows = _to_frame(measurements).assign(selector=list(selectors), kind="point", setting="")
        notes = [note for measurement in measurements for note in measurement.notes]
        if settings.coverage > settings.size:
            notes.append(f"There is no p-median: a coverage of {settings.coverage} needs a list of at least that size.")
        return SelectorPoints(rows, tuple(notes))

    def compute_curves(self, size: int) -> pd.DataFrame:
        """Evaluate `Frontier` over `_BALANCES`, and `PMedian` over coverages from 1 to `size`."""
        coverages = np.unique(np.linspace(1, size, _CURVE_COVERAGE_COUNT).round().astype(int)).tolist()
        selectors = [*map(Frontier, _BALANCES), *map(PMedian, coverages)]
        labels = [("Frontier", f"balance {balance}") for balance in _BALANCES]
        labels += [("p-median", f"coverage {coverage}") for coverage in coverages]
        rows = _to_frame(self._measure_selectors(selectors, size))
        rows[["selector", "setting"]] = labels
        return rows.assign(kind="curve", step=range(len(rows)))

    def select_shortlists(
        self, case_id: str, selectors: Sequence[Selector | None], size: int
    ) -> list[pd.DataFrame | None]:
        """Return each selector's list for `case_id`, as `select_cases` does, excluding that customer's own cases."""
        cases = self.cases
        case_index = cases.positions([case_id])[0]
        group_case_ids = cases.case_ids[cases.groups == cases.groups[case_index]]
        queries, _ = build_query(cases, self._cache, cases.cases.iloc[case_index], (), without=group_case_ids)
        return [
            build_selection_table(queries, selector, size, self.weights, [], self._measures) if selector else None
            for selector in selectors
        ]


def _to_frame(measurements: Sequence[Measurement]) -> pd.DataFrame:
    """Return one row per measurement."""
    return pd.DataFrame([measurement.values for measurement in measurements]).reset_index(drop=True)
