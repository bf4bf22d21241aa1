"""Binary content features of cases and items, independent of the selections."""

from collections.abc import Mapping

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, build_index, count_terms
from bizrec_widgets._utils.parsing.text import tokenize_words
from bizrec_widgets.attributes.comparator import factorize_filled
from bizrec_widgets.cases.casebase import CaseBase


class CaseTermEncoder:
    """Encodes each category, set member, taxonomy ancestor, level and quartile as a term. Free text is ignored.

    `cases` is the encoded case base, as [cases, terms].
    """

    def __init__(self, cases: CaseBase) -> None:
        self._profilers = {name: kind.fit_term_extractor(cases.values[name]) for name, kind in cases.kinds.items()}
        documents = self._extract_terms(cases.values, len(cases))
        self._terms = build_index(term for document in documents for term in document)
        self.cases = count_terms(documents, self._terms)

    def encode(self, values: Mapping[str, Array], row_count: int) -> Sparse:
        """Return [row_count, terms] for attribute `values`."""
        return count_terms(self._extract_terms(values, row_count), self._terms)

    def _extract_terms(self, values: Mapping[str, Array], row_count: int) -> list[list[tuple[str, str]]]:
        """Return each row's terms as (attribute, term) pairs."""
        documents: list[list[tuple[str, str]]] = [[] for _ in range(row_count)]
        for name, profiler in self._profilers.items():
            codes, distinct_values = factorize_filled(values[name])
            terms = [[(name, term) for term in profiler(value)] for value in distinct_values.tolist()]
            for document, code in zip(documents, codes.tolist(), strict=True):
                if code >= 0:
                    document += terms[code]
        return documents


def encode_item_terms(cases: CaseBase) -> Sparse:
    """Return [items, terms]: each item's category, subcategory and name tokens."""
    categories, subcategories = cases.categories
    documents = []
    for name, category, subcategory in zip(cases.items["name"], categories, subcategories, strict=True):
        terms = set(tokenize_words(name))
        if category >= 0:
            terms.add(f"#{category}")
        if subcategory >= 0:
            terms.add(f"##{subcategory}")
        documents.append(terms)
    return count_terms(documents, build_index(term for document in documents for term in document))
