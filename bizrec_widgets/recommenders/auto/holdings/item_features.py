"""Features from item names and from the categorical columns of the item table."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bizrec_widgets._utils.numeric.arrays import (
    Array,
    Sparse,
    compute_dense_product,
    count_terms,
    gather_entries,
    get_row_indices,
    with_values,
)
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.recommenders.auto.holdings.cooccurrence import reduce_by_query
from bizrec_widgets.recommenders.auto.item_text import (
    ItemNameVectors,
    build_item_name_vectors,
    extract_stems,
    find_item_facets,
)
from bizrec_widgets.recommenders.auto.ranking.evidence import Features, Shortlist, to_log_odds
from bizrec_widgets.scoring.queries import Queries

NAME_COMPARISON_RANK_COUNT = 50  # Only this many top-ranked items pass evidence to items with similar names.
_CHUNK_QUERY_COUNT = 256  # Bounds the size of the item similarity matrix.


@dataclass(frozen=True, eq=False)
class _StemOccurrences:
    """The occurrences of item-name stems in the cases' attribute values."""

    by_case: Sparse  # [all cases, stems]
    case_counts: Array  # [stems]


def _count_stem_occurrences(cases: CaseBase, names: ItemNameVectors) -> _StemOccurrences:
    by_case = _find_stems(cases, cases.values, len(cases), names)
    return _StemOccurrences(by_case, by_case.sum(axis=0))


def _find_stems(cases: CaseBase, values: Mapping[str, Array], row_count: int, names: ItemNameVectors) -> Sparse:
    """Return [row_count, stems]: 1 where a stem occurs in a row's non-numeric attribute values."""
    columns = [values[name] for name, kind in cases.kinds.items() if not kind.is_numeric]
    documents = [extract_stems(" ".join(str(column[row]) for column in columns)) for row in range(row_count)]
    return count_terms(documents, names.stems)


def add_mention_features(features: Features, queries: Queries, shortlist: Shortlist) -> None:
    """Add the IDF-weighted overlap between the query's attribute values and each item's name."""
    names = queries.fit_case_base(build_item_name_vectors)
    occurrences = queries.fit_case_base(_count_stem_occurrences, names)
    stems = _find_stems(queries.case_base, queries.values, queries.profile_count, names)
    profile = get_row_indices(stems)
    document_frequency = occurrences.case_counts[stems.indices] - gather_entries(
        queries.absent @ occurrences.by_case, profile, stems.indices
    )
    case_count = queries.training_case_counts[profile]
    idf = np.log((case_count + 1) / (document_frequency + 1)) / np.log(case_count + 2)
    unique_columns, inverse_indices = shortlist.unique_columns
    matches = compute_dense_product(with_values(stems, idf), names.vectors[queries.partition.items[unique_columns]].T)
    mention = matches[queries.profile[:, None], inverse_indices]
    features.add("mentioned", mention, scale=4)
    features.add("mentioned, damped", np.sqrt(mention), scale=2)


def add_name_similarity_features(
    features: Features, queries: Queries, shortlist: Shortlist, votes: Array, surplus: Array
) -> None:
    """Add each candidate's name similarity to the shown and rejected items, and the evidence for similar names.

    `votes` are the soft neighbours' votes, and `surplus` is the first estimate minus popularity. Both are [queries,
    ranks].
    """
    vectors = queries.fit_case_base(build_item_name_vectors).vectors
    partition_vectors = vectors[queries.partition.items]

    shown_similarity = _compute_name_similarity(queries.shown, vectors, partition_vectors, shortlist)
    counts = np.diff(queries.shown.indptr)
    features.add("name like a shown item's", reduce_by_query(np.maximum, shown_similarity, counts), scale=4)
    mean = reduce_by_query(np.add, shown_similarity, counts) / counts.clip(1)[:, None]
    features.add("name like the shown items', on average", mean, scale=4)
    features.add("name like many shown items'", np.sqrt(reduce_by_query(np.add, shown_similarity**2, counts)), scale=2)

    rejected = queries.rejected_in_partition
    rejected_similarity = _compute_name_similarity(rejected, partition_vectors, partition_vectors, shortlist)
    counts = np.diff(rejected.indptr)
    features.add("name like a rejected item's", reduce_by_query(np.maximum, rejected_similarity, counts), scale=4)

    evidence = np.stack([shortlist.is_valid, votes, surplus], axis=-1)
    weight, pooled_votes, pooled_surplus = np.moveaxis(
        _sum_over_similar_names(partition_vectors, shortlist, evidence), -1, 0
    )
    features.add("votes for its namesakes", to_log_odds((pooled_votes + votes) / (weight + 1)))
    features.add("surplus of its namesakes", pooled_surplus / np.sqrt(weight + 1), scale=10)


def _compute_name_similarity(items: Sparse, vectors: Sparse, candidate_vectors: Sparse, shortlist: Shortlist) -> Array:
    """Return [entries of `items`, ranks]: the name cosine of each entry's item with its query's shortlist."""
    unique_columns, column_inverse = shortlist.unique_columns
    unique_items, inverse_indices = np.unique(items.indices, return_inverse=True)
    cosines = compute_dense_product(vectors[unique_items], candidate_vectors[unique_columns].T, np.float32)
    return cosines[inverse_indices[:, None], column_inverse[get_row_indices(items)]].astype(float)


def _sum_over_similar_names(vectors: Sparse, shortlist: Shortlist, evidence: Array) -> Array:
    """Sum `evidence`, [queries, ranks, channels], over the other top items, weighted by squared name cosine."""
    sums = np.empty(evidence.shape)
    for start in range(0, len(evidence), _CHUNK_QUERY_COUNT):
        chunk = slice(start, start + _CHUNK_QUERY_COUNT)
        unique_columns, inverse_indices = Shortlist(shortlist.columns[chunk], shortlist.is_valid[chunk]).unique_columns
        sources, source_inverse = np.unique(inverse_indices[:, :NAME_COMPARISON_RANK_COUNT], return_inverse=True)
        weights = np.square(
            compute_dense_product(vectors[unique_columns[sources]], vectors[unique_columns].T, np.float32)
        ).astype(float)
        weights[np.arange(len(sources)), sources] = 0
        source_inverse = source_inverse.reshape(len(inverse_indices), -1)
        pairs = weights.ravel().take(inverse_indices[:, :, None] + len(unique_columns) * source_inverse[:, None, :])
        sums[chunk] = pairs @ evidence[chunk, :NAME_COMPARISON_RANK_COUNT]
    return sums


def add_facet_features(
    features: Features, queries: Queries, shortlist: Shortlist, votes: Array, popularity: Array
) -> None:
    """Add, for each facet, statistics of the candidate's class and the candidate's share of its class's votes.

    `votes` and `popularity` are [queries, partition items].
    """
    is_candidate = ~queries.excluded_items
    shown_share = (queries.verbosity / votes.sum(axis=1).clip(0.1))[:, None]
    candidate_votes = np.where(is_candidate, votes, 0)
    candidate_popularity = np.where(is_candidate, popularity, 0)
    query = np.arange(len(queries))[:, None]
    for facet in queries.fit_case_base(find_item_facets):
        item_class = facet.classes[queries.partition.items[shortlist.columns]]
        members = facet.members[queries.partition.items]
        shown = compute_dense_product(queries.shown, facet.members)[query, item_class]
        rejected = compute_dense_product(queries.rejected_in_partition, members)[query, item_class]
        expected_shown = (votes @ members)[query, item_class] * shown_share
        class_votes = (candidate_votes @ members)[query, item_class]
        class_popularity = (candidate_popularity @ members)[query, item_class]
        name = facet.column
        features.add(f"{name}: shown", np.log1p(shown), scale=2)
        features.add(f"{name}: rejected", np.log1p(rejected), scale=2)
        features.add(f"{name}: shown over expected", np.log((shown + 0.3) / (expected_shown + 0.3)))
        features.add(f"{name}: votes over popularity", np.log((class_votes + 0.05) / (class_popularity + 0.05)))
        features.add(f"{name}: share of its votes", np.log((shortlist.take(votes) + 0.003) / (class_votes + 0.03)))
