"""Suggest an attribute's `SimilarityTable` from the cases' selections or from sentence embeddings.

A table derived from selections must be evaluated on other cases, to avoid leakage.
"""

import re

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, build_incidence_matrix
from bizrec_widgets.attributes.kind import AttributeKind
from bizrec_widgets.attributes.measures import SimilarityTable, compute_pair_similarities
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.embeddings.sentence_model import embed
from bizrec_widgets.errors import InputError

MAX_VALUE_COUNT = 40  # Only the most frequent values are used, so that a user can review the table.
_SHRINKAGE_CUSTOMER_COUNT = 3
_ROUNDING_STEP = 0.05
_MIN_SEMANTIC_SIMILARITY = 0.175  # Rounds to 0.2. Half of all pairs exceed the median, mostly through noise.
_MAX_CODE_LETTER_COUNT = 3


def suggest_table_from_cases(cases: CaseBase, column: str) -> SimilarityTable:
    """Return similarities between the values of `column`, estimated from the items of their cases.

    The similarity is the cosine between two values' mean item vectors, centred per partition. It is shrunk towards the
    kind's default similarity if either value has few customers.
    """
    kind = _require_table_kind(cases, column)
    names, codes = _find_frequent_values(cases, kind)
    filled_cases = np.flatnonzero(codes >= 0)
    by_value = build_incidence_matrix(codes[filled_cases], filled_cases, (len(names), len(cases)))
    partition_codes, partitions = pd.factorize(cases.partitions)
    by_partition = build_incidence_matrix(partition_codes, np.arange(len(cases)), (len(partitions), len(cases)))
    partition_shares = (by_value @ by_partition.T).multiply(1 / by_partition.sum(axis=1)).tocsr()
    expected = partition_shares @ (by_partition @ cases.matrix)
    residuals = (by_value @ cases.matrix - expected).toarray()
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True).clip(1e-9)

    customer_counts = (by_value @ cases.members.T).sign().sum(axis=1)
    min_counts = np.minimum.outer(customer_counts, customer_counts)
    data_weight = min_counts / (min_counts + _SHRINKAGE_CUSTOMER_COUNT)
    defaults = compute_pair_similarities(kind, names)
    return _build_override_table(
        names, data_weight * (residuals @ residuals.T).clip(0, 1) + (1 - data_weight) * defaults, defaults
    )


def suggest_table_from_embeddings(cases: CaseBase, column: str) -> SimilarityTable:
    """Return similarities between the values of `column`: the embedding cosines in excess of their median.

    Codes and weak similarities are omitted. A higher similarity from a taxonomy is kept.
    """
    kind = _require_table_kind(cases, column)
    frequent_values = _find_frequent_values(cases, kind)[0]
    names = [name for name in frequent_values if not _is_code(name)]
    if frequent_values and not names:
        raise InputError(
            f"the values of {kind.column!r} are codes, such as {frequent_values[0]!r}, whose meaning a sentence model "
            "cannot tell. Suggest from the cases instead."
        )
    vectors = embed(names, cases.sentence_model).astype(float)
    if len(names) < 2:
        return SimilarityTable()
    cosines = vectors @ vectors.T
    # All values of one column have a positive cosine, so subtract that baseline.
    baseline = min(np.median(cosines[np.triu_indices(len(names), 1)]), 0.5)
    similarities = (cosines - baseline) / (1 - baseline)
    similarities[similarities < _MIN_SEMANTIC_SIMILARITY] = 0
    defaults = compute_pair_similarities(kind, names)
    return _build_override_table(names, np.maximum(similarities, defaults), defaults)


def _is_code(name: str) -> bool:
    """Return whether `name` has only digits, symbols and short upper-case runs, whose embeddings are meaningless.

    >>> [_is_code(name) for name in ("CH", "1-LAF", "2010", "Gas", "RETAIL", "6021 Banks", "银行")]
    [True, True, True, False, False, False, False]
    """
    words = re.findall(r"[^\W\d_]+", name)
    return all(word.isupper() and len(word) <= _MAX_CODE_LETTER_COUNT for word in words)


def _require_table_kind(cases: CaseBase, column: str) -> AttributeKind:
    """Return the kind of `column`, or raise `InputError` if it does not support a similarity table."""
    kind = cases.kinds[cases.schema.attribute(column).name]
    if kind.editor != "table":
        raise InputError(f"{kind.column!r} is of the kind {kind.name!r}, which takes no table. Choose a category.")
    return kind


def _find_frequent_values(cases: CaseBase, kind: AttributeKind) -> tuple[list[str], Array]:
    """Return the most frequent values, and for each case the index of its value among them or -1."""
    spellings = kind.build_vocabulary(cases.cases[kind.column]) or {}
    keys = cases.cases[kind.column].str.casefold()
    counts = keys[keys != ""].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    frequent_values = counts.index[:MAX_VALUE_COUNT]
    return [spellings[key] for key in frequent_values], frequent_values.get_indexer(keys)


def _build_override_table(names: list[str], suggested: Array, defaults: Array) -> SimilarityTable:
    """Return the rounded pairs whose `suggested` similarity differs from `defaults` by at least `_ROUNDING_STEP`."""
    rounded = (np.round(suggested / _ROUNDING_STEP) * _ROUNDING_STEP).round(2).clip(0, 1)
    rows, columns = np.nonzero(np.triu(np.abs(suggested - defaults) >= _ROUNDING_STEP, 1))
    return SimilarityTable(
        (names[first], names[second], float(rounded[first, second]))
        for first, second in zip(rows, columns, strict=True)
    )
