"""The audit: each finding with its measured effect on MAP."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.cases.casebase import CaseBase, require_case_base
from bizrec_widgets.cases.overview import MIN_PARTITION_CUSTOMER_COUNT, find_small_partitions
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import format_quoted_list, pluralize
from bizrec_widgets.evaluation.audit.leaks import Leak, get_leaks
from bizrec_widgets.evaluation.experiment import Experiment
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut
from bizrec_widgets.evaluation.results.result import Result
from bizrec_widgets.io.inference.leakage import find_leaking_columns
from bizrec_widgets.recommenders.case_based import CaseBased
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.scoring.recommender import Recommender

_MAX_SCORED_CASE_COUNT = 600
_MIN_RELIABLE_CUSTOMER_COUNT = 30
_MIN_SMALL_PARTITION_SHARE = 0.1  # Share of all cases.
_RECOMMENDER_NAME = "hybrid"


class Finding(NamedTuple):
    """A row of the audit."""

    column: str
    finding: str
    effect: float
    remedy: str


def audit(cases: CaseBase) -> pd.DataFrame:
    """Detect problems that make the metrics of a case base unreliable, and measure their effect on MAP.

    It detects columns that leak the items, one customer under several cases or spellings, near-duplicate cases, outlier
    dates and insufficient data. A leaking column that is not compared, such as one that the import excluded, is
    reported with an effect of 0. An attribute that is merely predictive is not reported.

    Parameters
    ----------
    cases : CaseBase
        The cases, under the schema that they are evaluated with.

    Returns
    -------
    DataFrame
        `column`, `finding`, `effect` and `remedy`, with the largest effect first, or no rows without findings.
        `effect` is the default hybrid's leave-one-out MAP minus its MAP after the remedy, on at most 600 cases.
        For too few customers it is the margin of error of that MAP.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> cases = bz.sample("wholesale")
    >>> bz.audit(cases).empty
    True
    >>> bz.audit(cases.without(cases.case_ids[12:]))["remedy"].tolist()
    ['Add cases of more customers. Until then, read a difference in MAP only with its interval.']
    """
    findings = []
    if require_case_base(cases).sizes.any():
        evaluator = _MapEvaluator(cases)
        leaks = get_leaks(cases)
        with track_progress("Auditing", len(leaks) + 1) as step:
            for leak in leaks:
                findings.append(_describe_leak(cases, leak, evaluator))
                step()
            findings += [
                *_audit_uncompared_columns(cases),
                *_audit_outlier_dates(cases, evaluator),
                *_audit_customer_count(cases, evaluator),
                *_audit_partition_sizes(cases, evaluator),
            ]
    else:
        findings.append(Finding(ITEMS, "No case has an item, so there is no MAP.", np.nan, "List the cases' items."))
    table = pd.DataFrame(findings, columns=Finding._fields).astype({"effect": float})
    return table.sort_values("effect", key=np.abs, ascending=False, kind="stable", ignore_index=True)


class _MapEvaluator:
    """Measures MAP on a case base and on corrected versions of it, with the same protocol."""

    def __init__(self, cases: CaseBase) -> None:
        self._cases = cases
        self._protocol = replace(LeaveOneOut.suited_to(cases), sample=_MAX_SCORED_CASE_COUNT)

    @cached_property
    def result(self) -> Result:
        """The result on the original cases. It is lazy, because an audit without findings does not need it."""
        return self._run_experiment(self._cases)

    def compute_map(self, cases: CaseBase) -> float:
        result = self.result if cases is self._cases else self._run_experiment(cases)
        return float(result.by_case(_RECOMMENDER_NAME).mean())

    def _run_experiment(self, cases: CaseBase) -> Result:
        """Evaluate the default hybrid. If a remedy leaves all weights at 0, cases are compared by their items."""
        has_weights = any(cases.schema.weights.values())
        hybrid: Recommender = Hybrid() if has_weights else Hybrid(CaseBased({ITEMS: 1}))
        return Experiment(cases, self._protocol, cache_mb=0).run({_RECOMMENDER_NAME: hybrid})


def _describe_leak(cases: CaseBase, leak: Leak, evaluator: _MapEvaluator) -> Finding:
    """Return the finding for `leak`, with an example and the MAP before and after its remedy."""
    map_before = evaluator.compute_map(cases)
    map_after = evaluator.compute_map(leak.apply_remedy(cases))
    sentences = [leak.finding]
    if leak.pairs is not None and len(leak.pairs):
        first, second = cases.titles[leak.pairs[0]]
        sentences.append(f"One such pair is {first!r} and {second!r}.")
    sentences.append(f"MAP is {map_before:.3f} as it is, and {map_after:.3f} after the remedy.")
    return Finding(leak.column, " ".join(sentences), map_before - map_after, leak.remedy)


def _audit_uncompared_columns(cases: CaseBase) -> Iterator[Finding]:
    """Report leaking columns outside the schema. They are measured again, so the import need not record them."""
    for leak in find_leaking_columns(cases, compared=False):
        finding = f"{leak.finding} It is not compared, so it does not affect MAP."
        yield Finding(leak.column, finding, 0.0, f"Keep {leak.column!r} out of the comparison.")


def _audit_outlier_dates(cases: CaseBase, evaluator: _MapEvaluator) -> Iterator[Finding]:
    """Report outlier dates. Such lines already count as undated, so the effect is that of removing them."""
    outliers = cases.stray_dates
    if outliers.empty or cases.today is None or cases.first_day is None:
        return
    # An early first order is plausible unless the gap is longer than the rest of the history.
    earliest_plausible = np.datetime64(int(2 * cases.first_day - cases.today), "D")
    dates = outliers["date"].to_numpy(dtype=str).astype("datetime64[D]")
    outliers = outliers[(dates < earliest_plausible) | (dates > np.datetime64(int(cases.today), "D"))]
    if outliers.empty:
        return
    first = outliers.iloc[0]
    finding = (
        f"The date is far from all others on {pluralize(len(outliers), 'line')}, such as {first['item']!r} of "
        f"{first['case_id']!r} on {first['date']}. Such a line counts as undated, and does not move “today”."
    )
    without_outliers = cases.with_selections(~cases.selections.index.isin(outliers.index))
    yield Finding(
        "date",
        finding,
        evaluator.compute_map(cases) - evaluator.compute_map(without_outliers),
        "Correct the date, or delete the line.",
    )


def _audit_customer_count(cases: CaseBase, evaluator: _MapEvaluator) -> Iterator[Finding]:
    """Report too few customers for a reliable MAP."""
    customer_count = len(np.unique(cases.groups[cases.sizes > 0]))
    if customer_count >= _MIN_RELIABLE_CUSTOMER_COUNT:
        return
    mean, low, high = evaluator.result.interval(_RECOMMENDER_NAME)
    finding = f"There is too little data: {pluralize(customer_count, 'customer')} with items."
    if customer_count > 1:
        finding += f" MAP is {mean:.3f}, and could as well be anything from {low:.3f} to {high:.3f}."
    remedy = "Add cases of more customers. Until then, read a difference in MAP only with its interval."
    yield Finding(cases.schema.group or "case_id", finding, (high - low) / 2, remedy)


def _audit_partition_sizes(cases: CaseBase, evaluator: _MapEvaluator) -> Iterator[Finding]:
    """Report partitions with too few customers, if they hold at least `_MIN_SMALL_PARTITION_SHARE` of the cases."""
    column = cases.schema.partition
    if column is None:
        return
    names = find_small_partitions(cases)["partition"]
    is_in_small_partition = pd.Series(cases.partitions).isin([name.casefold() for name in names]).to_numpy()
    if is_in_small_partition.mean() < _MIN_SMALL_PARTITION_SHARE:
        return
    map_before = evaluator.compute_map(cases)
    map_after = evaluator.compute_map(replace(cases, schema=replace(cases.schema, partition=None)))
    finding = (
        f"There is too little data for {pluralize(int(is_in_small_partition.sum()), 'case')}, whose "
        f"{column} has fewer than "
        f"{MIN_PARTITION_CUSTOMER_COUNT} customers: {format_quoted_list(names, max_count=3)}. "
        f"MAP is {map_before:.3f} as it is, and {map_after:.3f} with no partition."
    )
    yield Finding(
        column, finding, map_before - map_after, f"Merge rare values of {column!r}, or stop partitioning by it."
    )
