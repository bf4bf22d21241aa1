"""The ranked lists of an experiment, as a long data frame."""

from functools import partial

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, gather_entries
from bizrec_widgets._utils.parallel import map_in_threads
from bizrec_widgets.evaluation.batches import Batch
from bizrec_widgets.evaluation.results.trials import Trials
from bizrec_widgets.scoring.ranking.ordering import rank_items
from bizrec_widgets.scoring.recommender import Recommender

_COLUMN_TYPES = {"key": int, "rank": int, "item": int, "score": float, "hit": bool}


def build_ranking_table(
    trials: Trials, batches: list[Batch], recommender: Recommender, n: int | None, keys: Array, threads: int
) -> pd.DataFrame:
    """Return the top `n` items of the trials with `keys`: the trial's labels, rank, item, name, score and hit."""
    is_requested = np.zeros(trials.keys[-1] + 1, bool)
    is_requested[keys] = True
    needed = [batch for batch in batches if is_requested[batch.keys].any()]
    parts = map_in_threads("Evaluating", partial(_rank_batch, trials, recommender, n, is_requested), needed, threads)
    rows = pd.concat(parts) if parts else pd.DataFrame(columns=list(_COLUMN_TYPES)).astype(_COLUMN_TYPES)
    rows = rows.sort_values("key", kind="stable", ignore_index=True)
    labels = trials.labels.iloc[trials.keys.searchsorted(rows["key"])].reset_index(drop=True)
    items = rows["item"].to_numpy()
    cases = trials.case_base
    return labels.assign(
        rank=rows["rank"],
        item=cases.item_ids[items],
        name=cases.item_names[items],
        score=rows["score"],
        hit=rows["hit"],
    )


def _rank_batch(
    trials: Trials, recommender: Recommender, n: int | None, is_requested: Array, batch: Batch
) -> pd.DataFrame:
    """Return the top `n` item indices of the queries in `batch` whose key is marked in `is_requested`."""
    queries = batch.queries
    scores = trials.protocol.score_queries(recommender, queries, batch.relevant_items)
    top_columns = rank_items(queries, scores, n)
    rows, ranks = np.nonzero((top_columns >= 0) & is_requested[batch.keys, None])
    columns = top_columns[rows, ranks]
    return pd.DataFrame(
        {
            "key": batch.keys[rows],
            "rank": ranks + 1,
            "item": batch.item_indexes[columns],
            "score": scores.dense(queries.item_count)[rows, columns],
            "hit": gather_entries(batch.relevance_matrix, rows, columns) > 0,
        }
    )
