"""Embed the cases in two dimensions, and diagnose cases with low accuracy."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, hash_keys
from bizrec_widgets.cases.casebase import CaseBase, require_case_base
from bizrec_widgets.cases.overview import MIN_PARTITION_CUSTOMER_COUNT
from bizrec_widgets.diversity.candidates import compute_case_similarities
from bizrec_widgets.errors import InputError, format_quoted_list, pluralize, suggest_spelling
from bizrec_widgets.recommenders.case_based import CaseBased
from bizrec_widgets.scoring.fitted import FittedRecommender
from bizrec_widgets.scoring.hooks import find_top_neighbours, get_similarity_measures

MAX_MAPPED_CASE_COUNT = 800
_MIN_TSNE_CASE_COUNT = 9
_TSNE_ITERATION_COUNT = 500
_MAX_RARE_ITEM_FRACTION = 0.1  # Of the other cases.
_MIN_AFFECTED_ITEM_FRACTION = 0.2  # Of a case's items, for a cause to be reported.
_NEIGHBOUR_COUNT = 5
_MIN_NEIGHBOUR_OVERLAP = 0.6
_MAX_SMALL_CASE_SIZE = 2


def case_map(cases: CaseBase, weights: Mapping[str, float] | None = None, partition: str | None = None) -> pd.DataFrame:
    """Embed the cases in two dimensions, by t-SNE of their weighted similarity.

    Parameters
    ----------
    cases : CaseBase
    weights : mapping of str to float, optional
        The weights of the attributes and the items. By default the schema's.
    partition : str, optional
        Map only the cases with this value in the partition column.

    Returns
    -------
    DataFrame
        `case_id`, `x` and `y`. Of more than 800 cases, a fixed sample of 800 is placed.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> bz.case_map(bz.sample(), partition="Sales").columns.tolist()
    ['case_id', 'x', 'y']
    """
    return compute_case_coordinates(cases, CaseBased(weights), partition)


def sample_mapped_case_ids(cases: CaseBase, partition: str | None) -> pd.Index:
    """Return the case ids of `partition`, deterministically sampled down to `MAX_MAPPED_CASE_COUNT`."""
    ids = cases.case_ids
    if partition:
        ids = ids[cases.partitions == partition.casefold()]
        if ids.empty:
            known = cases.cases[cases.schema.partition] if cases.schema.partition else []
            raise InputError(f"no case is in the partition {partition!r}. {suggest_spelling(partition, known)}")
    return ids[hash_keys(ids).argsort()[:MAX_MAPPED_CASE_COUNT]]


def compute_case_coordinates(
    cases: CaseBase, recommender: CaseBased, partition: str | None, extra_case_id: str | None = None
) -> pd.DataFrame:
    """Return the table of `case_map`. `extra_case_id` is included even if it is not in the sample."""
    weights = recommender.resolve_weights(require_case_base(cases))
    ids = sample_mapped_case_ids(cases, partition).union([extra_case_id] if extra_case_id else [])
    mapped = cases.without(cases.case_ids.difference(ids))
    coordinates = np.zeros((len(mapped), 2))
    if len(mapped) > 1:
        queries, _ = FittedRecommender(recommender, mapped).ask(None, ())
        coordinates = _embed_similarities(
            compute_case_similarities(queries, weights, get_similarity_measures(recommender))
        )
    return pd.DataFrame({"case_id": mapped.case_ids, "x": coordinates[:, 0], "y": coordinates[:, 1]})


def _embed_similarities(similarity: Array) -> Array:
    """Return coordinates [cases, 2] for `similarity` [cases, cases]: t-SNE initialised by the principal axes."""
    case_count = len(similarity)
    centred = similarity - similarity.mean(axis=0) - similarity.mean(axis=1)[:, None] + similarity.mean()
    principal_axes = np.linalg.eigh(centred).eigenvectors[:, [-1, -2]]
    # Orient each axis by its skew, so that a small change of weights does not mirror the map.
    principal_axes *= np.where((principal_axes**3).sum(axis=0) < 0, -1, 1)
    if case_count < _MIN_TSNE_CASE_COUNT:
        return principal_axes

    distances = (1 - similarity).clip(0)
    np.fill_diagonal(distances, 0)
    return _compute_tsne(distances, initial_positions=principal_axes * 1e-3, perplexity=min(30, case_count / 4))


def _compute_tsne(distances: Array, initial_positions: Array, perplexity: float) -> Array:
    """Return the deterministic t-SNE embedding, [points, 2], of `distances`, [points, points]."""
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    tsne = TSNE(
        metric="precomputed",
        init=initial_positions.astype(np.float32),
        perplexity=perplexity,
        max_iter=_TSNE_ITERATION_COUNT,
        random_state=0,
    )
    # With several threads, the order of a floating-point sum would vary between runs.
    with threadpool_limits(limits=1, user_api="openmp"):
        return tsne.fit_transform(distances).astype(float)


def why_badly_served(cases: CaseBase, case_id: str, recommender: CaseBased | None = None) -> list[str]:
    """Diagnose why a case gets inaccurate recommendations when its customer's cases are held out.

    Parameters
    ----------
    cases : CaseBase
    case_id : str
    recommender : CaseBased, optional
        Its similarity decides which cases are most like this one. By default `CaseBased()`.

    Returns
    -------
    list of str
        A sentence for each cause, with counts from the case base. It is empty if no cause is found.

    Examples
    --------
    >>> import pandas as pd
    >>> import bizrec_widgets as bz
    >>> chosen = ["Saw; Drill; Rope"] * 6 + ["Saw; Kiln; Clay"]
    >>> cases = bz.load(pd.DataFrame({"case_id": list("abcdefg"), "items": chosen}))
    >>> why_badly_served(cases, "g")
    ["No other customer has 2 of its 3 items, so no case can suggest them: 'Clay', 'Kiln'."]
    """
    return diagnose_case((recommender or CaseBased()).fit(cases), case_id)


def diagnose_case(model: FittedRecommender, case_id: str) -> list[str]:
    """Return the sentences of `why_badly_served` for a fitted `CaseBased` recommender."""
    cases = model.cases
    case_index = cases.positions([case_id])[0]
    items = np.sort(cases.matrix[[case_index]].indices)
    if not len(items):
        return ["It has no items, so there is nothing to find and it is not scored."]
    is_same_customer = cases.groups == cases.groups[case_index]
    is_training_case = ~is_same_customer
    partition_text = ""
    if cases.partitions[case_index]:
        is_training_case &= cases.partitions == cases.partitions[case_index]
        partition_text = f" in {cases.cases[cases.schema.partition].iloc[case_index]}"

    causes = []
    customer_count = len(np.unique(cases.groups[is_training_case]))
    if customer_count < MIN_PARTITION_CUSTOMER_COUNT:
        causes.append(f"There is little to learn from: {pluralize(customer_count, 'other customer')}{partition_text}.")
    holder_counts = cases.matrix[is_training_case][:, items].sum(axis=0)
    causes += _diagnose_rare_items(cases, items, holder_counts, int(is_training_case.sum()), partition_text)
    causes += _diagnose_neighbours(model, case_index, items[holder_counts > 0], cases.case_ids[is_same_customer])
    causes += _diagnose_attributes(cases, case_index, is_training_case, partition_text)
    if len(items) <= _MAX_SMALL_CASE_SIZE:
        causes.append(f"It has only {pluralize(len(items), 'item')}, so one miss decides its score.")
    minority_item_count = np.count_nonzero(holder_counts < is_training_case.sum() / 2)
    if not causes and minority_item_count > len(items) / 3:
        causes.append(
            f"Most other cases{partition_text} lack {minority_item_count:,} of its {pluralize(len(items), 'item')}."
        )
    return causes


def _diagnose_rare_items(
    cases: CaseBase, items: Array, holder_counts: Array, training_case_count: int, partition_text: str
) -> list[str]:
    """Report the `items` that no or few other cases hold. `holder_counts` is [items]."""
    causes = []
    unique_items = items[holder_counts == 0]
    if len(unique_items) >= _MIN_AFFECTED_ITEM_FRACTION * len(items):
        causes.append(
            f"No other customer{partition_text} has {len(unique_items):,} of its {pluralize(len(items), 'item')}, "
            f"so no case can suggest them: {format_quoted_list(cases.item_names[unique_items], 3)}."
        )
    rare_items = items[(holder_counts > 0) & (holder_counts < _MAX_RARE_ITEM_FRACTION * training_case_count)]
    if len(rare_items) >= _MIN_AFFECTED_ITEM_FRACTION * len(items):
        causes.append(
            f"It chose rare things: under {_MAX_RARE_ITEM_FRACTION:.0%} of the other cases{partition_text} have "
            f"{len(rare_items):,} of its {pluralize(len(items), 'item')}, such as "
            f"{format_quoted_list(cases.item_names[rare_items[:2]])}."
        )
    return causes


def _diagnose_neighbours(
    model: FittedRecommender, case_index: int, reachable_items: Array, absent_case_ids: pd.Index
) -> list[str]:
    """Report if the nearest neighbours by attributes hold too few of `reachable_items`."""
    cases = model.cases
    if not len(reachable_items) or not cases.schema.attributes:
        return []
    queries, _ = model.ask(
        cases.cases.iloc[case_index][_get_comparison_columns(cases)].to_dict(), (), without=absent_case_ids
    )
    nearest = find_top_neighbours(model.recommender, queries, _NEIGHBOUR_COUNT)
    if nearest is None or not len(nearest.columns):
        return ["No other case shares any of its attributes."]
    neighbours = queries.partition.cases[nearest.columns[:_NEIGHBOUR_COUNT]]
    mean_overlap = cases.matrix[neighbours][:, reachable_items].sum() / len(neighbours)
    if mean_overlap >= _MIN_NEIGHBOUR_OVERLAP * len(reachable_items):
        return []
    return [
        f"It chose otherwise than the cases most like it: {format_quoted_list(cases.titles[neighbours])} "
        f"hold on average {round(mean_overlap, 1):g} of its {pluralize(int(cases.sizes[case_index]), 'item')}."
    ]


def _diagnose_attributes(cases: CaseBase, case_index: int, is_training_case: Array, partition_text: str) -> list[str]:
    """Report the case's blank attributes, and its categories that no other customer has."""
    causes = []
    cells = cases.cases.iloc[case_index]
    for name, kind in cases.kinds.items():
        values = cases.values[name]
        if kind.is_in_default_graph and cells[name] and not (values[is_training_case] == values[case_index]).any():
            causes.append(f"No other customer{partition_text} has its {kind.title.lower()}, {cells[name]}.")
    blank_titles = [kind.title for name, kind in cases.kinds.items() if not cells[name]]
    if blank_titles:
        causes.append(f"It cannot be compared in {format_quoted_list(blank_titles, 3)}, which it leaves blank.")
    return causes


def _get_comparison_columns(cases: CaseBase) -> list[str]:
    """Return the attribute columns and the partition column."""
    partition = [cases.schema.partition] if cases.schema.partition else []
    return list(dict.fromkeys([*cases.schema.names, *partition]))
