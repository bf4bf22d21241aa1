"""Group cases by attribute for cohort reasons: by value, taxonomy branch or numeric range."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, build_index, count_terms
from bizrec_widgets.attributes.kind import AttributeKind, Value
from bizrec_widgets.scoring.partition import Partition

_QUARTILES = (0.25, 0.5, 0.75)
_ROUNDING_TOLERANCE = 0.05  # The maximum fraction of cases that rounding a bound may move to another range.


@dataclass(frozen=True, eq=False)
class ValueGroups:
    """One attribute's groups in one partition, each known by a description such as "industry “Energy”"."""

    describe: Callable[[Value], list[str]]  # the groups that a filled value belongs to
    index_by_description: dict[str, int]
    members: Sparse  # [partition cases, groups]

    def compute_membership(self, values: Array) -> Sparse:
        """Return [values, groups]: 1 where a value belongs to a group."""
        codes, descriptions = _describe_distinct_values(self.describe, values)
        return count_terms(descriptions, self.index_by_description)[codes]


def build_value_groups(partition: Partition, name: str) -> ValueGroups:
    """Group the cases of a partition by the attribute `name`. Free text makes no groups."""
    cases = partition.case_base
    kind = cases.kinds[name]
    values = cases.values[name][partition.cases]
    describe = _create_describer(kind, cases.cases[name], values)
    codes, descriptions = _describe_distinct_values(describe, values)
    index_by_description = build_index(group for groups in descriptions for group in groups)
    return ValueGroups(describe, index_by_description, count_terms(descriptions, index_by_description)[codes])


def decapitalize_title(title: str) -> str:
    """Lower-case the first letter of `title` for use inside a sentence, unless it starts with an acronym.

    >>> decapitalize_title("Target group"), decapitalize_title("SIC code")
    ('target group', 'SIC code')
    """
    return title if title[:2].isupper() else title[:1].lower() + title[1:]


def _describe_distinct_values(describe: Callable[[Value], list[str]], values: Array) -> tuple[Array, list[list[str]]]:
    """Return each value's index among the distinct values, and the group descriptions of each distinct value."""
    codes, distinct_values = pd.factorize(values, use_na_sentinel=False)
    return codes, [[] if pd.isna(value) or value == "" else describe(value) for value in distinct_values]


def _create_describer(kind: AttributeKind, cells: pd.Series, values: Array) -> Callable[[Value], list[str]]:
    """Return a function from a non-missing value to the descriptions of its groups."""
    title = decapitalize_title(kind.title)
    if kind.attribute.levels:
        return partial(_describe_ordinal, title, kind.attribute.levels)
    if kind.is_numeric:
        bounds = _compute_rounded_quartiles(values[~np.isnan(values)])
        bound_labels = [kind.format_for_display(bound) for bound in bounds.tolist()]  # type: ignore[attr-defined]
        return partial(_describe_range, title, bounds, bound_labels)
    descriptions = {key: f"{title} “{spelling}”" for key, spelling in (kind.build_vocabulary(cells) or {}).items()}
    if kind.tree:
        branches = [kind.tree.nodes[parent] for parent in set(kind.tree.parents.tolist()) if parent >= 0]
        descriptions |= {branch.casefold(): f"{title} in “{branch}”" for branch in branches}
    return partial(_describe_terms, kind, descriptions)


def _describe_ordinal(title: str, levels: tuple[str, ...], value: float) -> list[str]:
    return [f"{title} “{levels[int(value)]}”"]


def _describe_range(title: str, bounds: Array, bound_labels: list[str], value: float) -> list[str]:
    """Describe `value` by the interval of `bounds` that contains it."""
    if not len(bounds):
        return []
    bin_index = int(bounds.searchsorted(value, side="right"))
    if bin_index == 0:
        return [f"{title} under {bound_labels[0]}"]
    if bin_index == len(bounds):
        return [f"{title} of {bound_labels[-1]} or more"]
    return [f"{title} from {bound_labels[bin_index - 1]} to under {bound_labels[bin_index]}"]


def _describe_terms(kind: AttributeKind, descriptions: dict[str, str], value: Value) -> list[str]:
    """Return the descriptions of `value` itself, its set members or its ancestors."""
    return [descriptions[term] for term in kind.terms(value) if term in descriptions]


def _compute_rounded_quartiles(numbers: Array) -> Array:
    """Return the quartiles with the fewest digits that keep the split even. Rounding hides any client's exact value."""
    if not len(numbers):
        return numbers
    bounds = []
    for quartile in np.quantile(numbers, _QUARTILES):
        for digits in range(2, 16):
            bound = float(f"{quartile:.{digits}g}")
            moved_count = np.count_nonzero((numbers < bound) != (numbers < quartile))
            if moved_count <= max(_ROUNDING_TOLERANCE * len(numbers), 1):
                break
        bounds.append(bound)
    return np.unique(bounds)
