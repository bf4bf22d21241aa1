"""Retrieve the past cases most similar to a query, optionally filtered by conditions."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows
from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.cases.conditions import cases_where
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import InputError, validate_integer
from bizrec_widgets.scoring.fitted import FittedRecommender
from bizrec_widgets.scoring.hooks import get_similarity_measures, get_similarity_weights
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.similarity.table import build_similar_case_table
from bizrec_widgets.scoring.similarity.weighted import compute_weighted_similarity

# Conditions that compare a case with the query, not with a written value.
_CRITIQUES = {"smaller": np.less, "larger": np.greater}


def find_similar_cases(
    model: FittedRecommender,
    query: Mapping[str, object] | None = None,
    items: Iterable[object] | None = None,
    n: int = 5,
    *,
    where: Mapping[str, object] | None = None,
    customer: object = None,
) -> pd.DataFrame:
    """Return the `n` most similar cases of the query's partition, as `Model.similar_cases` describes them.

    `where` maps columns to conditions such as "< 900" or "not Retail". "smaller" and "larger" compare an ordered
    attribute with the query's own value, so with `customer` they ask for cases "like this one, but smaller".
    """
    n = validate_integer("n", n)
    queries, notes = model.ask(query, items, customer=customer)
    similarities = compute_query_similarities(model, queries)
    is_candidate = _match_conditions(queries, where) if where else similarities > 0
    is_candidate[queries.excluded_cases.indices] = False
    candidates = np.flatnonzero(is_candidate)
    nearest = candidates[np.argsort(-similarities[candidates], kind="stable")[:n]]
    table = build_similarity_table(model, queries, nearest, similarities)
    table.attrs["notes"] = notes
    return table


def compute_query_similarities(model: FittedRecommender, queries: Queries) -> Array:
    """Return [partition cases]: each case's similarity to a single query, in [0, 1], by the recommender's weights."""
    weights = get_similarity_weights(model.recommender, model.cases)
    return compute_weighted_similarity(queries, weights, get_similarity_measures(model.recommender)).to_dense()[0]


def build_similarity_table(
    model: FittedRecommender, queries: Queries, case_rows: Array, similarities: Array
) -> pd.DataFrame:
    """Return `case_id`, `case`, `similarity` and per-attribute similarities for the partition's `case_rows`."""
    rows = SparseRows(np.array([0, len(case_rows)]), case_rows.astype(np.uint32), similarities[case_rows])
    return build_similar_case_table(
        queries, rows, [*model.cases.schema.names, ITEMS], get_similarity_measures(model.recommender)
    )


def _match_conditions(queries: Queries, where: Mapping[str, object]) -> Array:
    """Return [partition cases]: whether a case meets every condition."""
    if not isinstance(where, Mapping):
        raise InputError(f'`where` must be a mapping such as {{"staff": "< 900"}}, got {where!r}.')
    critiques = {column: to_cell_text(text).casefold() for column, text in where.items()}
    numeric_columns = {
        normalize_header(name): name for name, kind in queries.case_base.kinds.items() if kind.is_numeric
    }
    is_match = np.ones(len(queries.case_base), dtype=bool)
    for column, condition in where.items():
        name = numeric_columns.get(normalize_header(to_cell_text(column)))
        if name is None or critiques[column] not in _CRITIQUES:
            is_match &= cases_where(queries.case_base, {column: condition})
            continue
        if np.isnan(queries.values[name][0]):
            title = queries.case_base.kinds[name].title
            raise InputError(f"“{title}” is not given, so no case is {critiques[column]}. Give it, or write a limit.")
        is_match &= _CRITIQUES[critiques[column]](queries.case_base.values[name], queries.values[name][0])
    return is_match[queries.partition.cases]
