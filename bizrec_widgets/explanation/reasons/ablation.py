"""Verify a reason by ablation: rescore the query without the evidence that the reason cites."""

from dataclasses import replace

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, build_incidence_matrix
from bizrec_widgets.explanation.reasons.cohorts import NONE
from bizrec_widgets.scoring.batching import compute_batch_size, split_into_batches
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender

_MIN_RELATIVE_DROP = 1e-4  # A smaller decrease of the score may be rounding error.
_MAX_BATCH_CELL_COUNT = 2**23  # In the score or similarity matrix.


def has_lower_ablated_score(
    recommender: Recommender, queries: Queries, rows: Array, columns: Array, attributes: Array, items: Array
) -> Array:
    """Return [pairs]: whether the item's score decreases when an attribute, an item or both are removed from the query.

    All arrays are [pairs]. `attributes` are indices into the schema, `columns` and `items` are columns of the
    partition, and NONE removes nothing. Pairs with the same query and ablation are scored once.
    """
    no_ablation = np.full(len(rows), NONE)
    ablations = np.hstack([[rows, no_ablation, no_ablation], [rows, attributes, items]])
    variants, variant_indices = np.unique(ablations, axis=1, return_inverse=True)
    variant_indices = variant_indices.ravel()
    columns = np.tile(columns, 2)
    scores = np.empty(len(columns))
    batch_size = compute_batch_size(max(queries.item_count, len(queries.partition.cases)), _MAX_BATCH_CELL_COUNT)
    for indices in split_into_batches(np.arange(variants.shape[1]), batch_size):
        batch = _ablate_queries(queries, *variants[:, indices])
        is_in_batch = (variant_indices >= indices[0]) & (variant_indices <= indices[-1])
        batch_scores = recommender.score(batch).dense(queries.item_count)
        scores[is_in_batch] = batch_scores[variant_indices[is_in_batch] - indices[0], columns[is_in_batch]]
    with_evidence, without_evidence = np.split(scores, 2)
    margin = _MIN_RELATIVE_DROP * np.abs(np.nan_to_num(with_evidence, neginf=0))
    return without_evidence < with_evidence - margin


def _ablate_queries(queries: Queries, rows: Array, attributes: Array, items: Array) -> Queries:
    """Return the queries `rows`, each with one attribute blanked and one shown item removed, unless these are NONE."""
    batch = queries.take(rows)
    texts = dict(batch.texts)
    values = dict(batch.values)
    for index, (name, kind) in enumerate(queries.case_base.kinds.items()):
        is_blanked = attributes == index
        if is_blanked.any():
            texts[name] = np.where(is_blanked, "", texts[name])
            values[name] = np.where(is_blanked, kind.parse_cell(""), values[name])
    ablated_rows = np.flatnonzero(items != NONE)
    removed = build_incidence_matrix(ablated_rows, queries.partition.items[items[ablated_rows]], batch.shown.shape)
    shown = batch.shown - batch.shown.multiply(removed)
    return replace(batch, texts=texts, values=values, shown=shown, verbosity=batch.verbosity - (items != NONE))
