"""Local similarities between queries and cases, for one attribute or for the items. They are cached per batch."""

from itertools import pairwise

from bizrec_widgets._utils.numeric.arrays import Sparse, build_index, count_terms
from bizrec_widgets._utils.parsing.text import tokenize_words
from bizrec_widgets.attributes.comparator import Comparator, LocalSimilarity, deduplicate_queries
from bizrec_widgets.attributes.measures import Measure, Measures
from bizrec_widgets.attributes.similarity_overrides import SimilarityOverride
from bizrec_widgets.attributes.tfidf import Corpus
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries


def compute_local_similarity(queries: Queries, name: str, measures: Measures | None = None) -> LocalSimilarity:
    """Return the similarity of a batch to its partition's cases in attribute `name`, or in the items for `ITEMS`.

    The result has one row per profile for an attribute, and one per query for the items. A table or curve in `measures`
    transforms the cached default similarities, so editing it recomputes nothing else.
    """
    if name == ITEMS:
        return queries.per_batch(_compare_items)
    measure = measures.get(name) if measures else None
    if measure is None:
        return queries.per_batch(_compare_attribute, name)
    return queries.per_batch(_apply_override, name, measure)


def _fit_comparator(partition: Partition, name: str) -> Comparator:
    cases = partition.case_base
    return cases.kinds[name].build_comparator(cases.values[name], partition.cases)


def _compare_attribute(queries: Queries, name: str) -> LocalSimilarity:
    """Return the similarities under the default measure of the attribute's kind."""
    return queries.fit_partition(_fit_comparator, name).compare(queries.values[name], queries.absent)


def _fit_override(partition: Partition, name: str, measure: Measure) -> SimilarityOverride:
    """Fit a similarity table or curve to the partition's values."""
    cases = partition.case_base
    return measure.fit(cases.kinds[name], cases.values[name][partition.cases])


def _apply_override(queries: Queries, name: str, measure: Measure) -> LocalSimilarity:
    """Apply a similarity table or curve to an attribute's default similarities."""
    reshaper = queries.fit_partition(_fit_override, name, measure)
    return reshaper.reshape(compute_local_similarity(queries, name), queries.values[name])


def _count_item_terms(cases: CaseBase) -> Sparse:
    """Return [items, terms]: token counts of the item names. An item with no name gets a unique term."""
    documents = [
        tokenize_words(name) or [f"#{item}"] for item, name in zip(cases.item_ids, cases.items["name"], strict=True)
    ]
    return count_terms(documents, build_index(term for document in documents for term in document))


class _ItemTerms:
    """The token counts of the item names. It hashes by identity, so that it can be part of a cache key."""

    def __init__(self, cases: CaseBase) -> None:
        self.terms = _count_item_terms(cases)


def _fit_item_corpus(partition: Partition, item_terms: _ItemTerms) -> Corpus:
    """Return a corpus with one document per case: the tokens of its items' names."""
    return Corpus(partition.case_base.matrix @ item_terms.terms, partition.cases)


def _compare_items(queries: Queries) -> LocalSimilarity:
    """Return the TF-IDF cosine between the names of the shown items and those of each case's items."""
    item_terms = queries.fit_case_base(_ItemTerms)
    corpus = queries.fit_partition(_fit_item_corpus, item_terms)
    shown = queries.shown
    # A small case repeats the same query at every level above its size, so compute each once.
    shown_items = [shown.indices[start:end].tobytes() for start, end in pairwise(shown.indptr.tolist())]
    distinct, row = deduplicate_queries(
        list(zip(queries.profile.tolist(), shown_items, strict=True)), queries.verbosity > 0
    )
    cosines = corpus.compute_cosines(shown[distinct] @ item_terms.terms, queries.absent, queries.profile[distinct])
    return LocalSimilarity(cosines, row)
