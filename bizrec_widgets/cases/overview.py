"""Data quality diagnostics for a case base."""

from collections import defaultdict

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, build_index, count_terms
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.cases.synonyms import find_similar_meanings, find_similar_spellings

MIN_PARTITION_CUSTOMER_COUNT = 5


def compute_long_tail(cases: CaseBase) -> pd.DataFrame:
    """Rank the items in use by the number of cases that hold them.

    Parameters
    ----------
    cases : CaseBase

    Returns
    -------
    pandas.DataFrame
        `rank`, the `item`'s name, how many `cases` hold it, and the `share` of all choices up to it.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> float(compute_long_tail(bz.sample())["share"].iloc[-1])
    1.0
    """
    counts = cases.matrix.sum(axis=0)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return pd.DataFrame(
        {
            "rank": np.arange(len(order)) + 1,
            "item": cases.item_names[order],
            "cases": counts[order],
            "share": counts[order].cumsum() / max(counts.sum(), 1),
        }
    )


def find_small_partitions(cases: CaseBase) -> pd.DataFrame:
    """Return the partitions with fewer than five customers, which is too few for training.

    Parameters
    ----------
    cases : CaseBase

    Returns
    -------
    pandas.DataFrame
        The `partition`, and its number of `customers`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> len(find_small_partitions(bz.sample("wholesale")))
    0
    """
    if cases.schema.partition is None:
        return pd.DataFrame(columns=["partition", "customers"])
    frame = pd.DataFrame({"partition": cases.cases[cases.schema.partition], "customers": cases.groups})
    has_partition = cases.partitions != ""
    by_partition = frame[has_partition].groupby(cases.partitions[has_partition])
    sizes = by_partition.agg({"partition": "first", "customers": "nunique"})
    return sizes[sizes["customers"] < MIN_PARTITION_CUSTOMER_COUNT].reset_index(drop=True)


def find_duplicate_cases(cases: CaseBase) -> list[list[str]]:
    """Find cases that have the same partition, attributes and items.

    Parameters
    ----------
    cases : CaseBase

    Returns
    -------
    list of list of str
        The ids of each set of two or more equal cases.

    Examples
    --------
    >>> import pandas as pd
    >>> import bizrec_widgets as bz
    >>> find_duplicate_cases(bz.load(pd.DataFrame({"case_id": ["a", "b", "c"], "items": ["x;y", "y;x", "x"]})))
    [['a', 'b']]
    """
    matrix = cases.matrix.sorted_indices()
    held_items = np.split(matrix.indices, matrix.indptr[1:-1])
    codes = [pd.factorize(column)[0].tolist() for column in (cases.partitions, *cases.values.values())]
    ids_by_content = defaultdict(list)
    for case_id, description, items in zip(cases.case_ids, zip(*codes, strict=True), held_items, strict=True):
        ids_by_content[description, items.tobytes()].append(case_id)
    return [ids for ids in ids_by_content.values() if len(ids) > 1]


def find_duplicate_items(cases: CaseBase) -> list[tuple[str, str]]:
    """Find likely duplicate items, whose names differ only in punctuation, accents, word order or one letter.

    Names with different numbers, and items that co-occur in a case, are never duplicates.

    Parameters
    ----------
    cases : CaseBase

    Returns
    -------
    list of (str, str)
        Pairs of ids, the more used first.

    Examples
    --------
    >>> import pandas as pd
    >>> import bizrec_widgets as bz
    >>> find_duplicate_items(bz.load(pd.DataFrame({"case_id": ["a", "b"], "items": ["GTX Pro;Saw", "GTXPro;Saw"]})))
    [('GTX Pro', 'GTXPro')]
    """
    pairs = likely_synonyms(cases, by_meaning=False)
    return sorted(zip(pairs["keep"], pairs["other"], strict=True))


def likely_synonyms(cases: CaseBase, column: str = ITEMS, by_meaning: bool | None = None) -> pd.DataFrame:
    """Suggest pairs of items, or of a column's values, to merge. Pairs that co-occur in a case are excluded.

    Parameters
    ----------
    cases : CaseBase
    column : str
        "items", or a column of the cases. Numbers, dates and free text have no synonyms.
    by_meaning : bool, optional
        Whether to also compare sentence embeddings. By default, only if the case base uses a sentence model.

    Returns
    -------
    pandas.DataFrame
        `keep`, which is the more used, and `other`; their names as `keep_name` and `other_name`; and the `reason`,
        "spelling" or "meaning". The likeliest pairs come first.

    Examples
    --------
    >>> import pandas as pd
    >>> import bizrec_widgets as bz
    >>> frame = pd.DataFrame({"case_id": ["a", "b", "c"], "trade": ["Wholesale", "Wholesale", "Whole-sale"]})
    >>> cases = bz.load(frame.assign(items="x;y"), {"attributes": {"trade": {"kind": "category"}}})
    >>> likely_synonyms(cases, "trade")[["keep", "other", "reason"]].to_numpy().tolist()
    [['Wholesale', 'Whole-sale', 'spelling']]
    """
    ids, names, term_matrix = _build_term_matrix(cases, column)
    counts = term_matrix.sum(axis=0)
    frequency_order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    names_in_use = names[frequency_order].tolist()
    reasons = dict.fromkeys(find_similar_spellings(names_in_use), "spelling")
    if by_meaning or (by_meaning is None and cases.sentence_model is not None):
        for pair in find_similar_meanings(names_in_use, cases.sentence_model):
            reasons.setdefault(pair, "meaning")

    keep, other = frequency_order[np.array(list(reasons), dtype=int).reshape(-1, 2).T]
    cases_by_term = term_matrix.T.tocsr()
    is_disjoint = cases_by_term[keep].multiply(cases_by_term[other]).sum(axis=1) == 0
    pairs = {"keep": ids[keep], "other": ids[other], "keep_name": names[keep], "other_name": names[other]}
    frame = pd.DataFrame({**pairs, "reason": list(reasons.values())}, dtype=object)
    return frame[is_disjoint].reset_index(drop=True)


def _build_term_matrix(cases: CaseBase, column: str) -> tuple[Array, Array, Sparse]:
    """Return the ids and names of the items or of the values in `column`, and their [cases, terms] count matrix."""
    if column == ITEMS:
        return cases.item_ids.to_numpy(), cases.item_names, cases.matrix
    kind = cases.get_column_kind(column)
    cells = cases.cases[kind.column]
    spellings = kind.build_vocabulary(cells) or {}
    indices = build_index(spellings)
    names = np.array([spellings[key] for key in indices], dtype=object)
    return names, names, count_terms([kind.split_cell(cell.casefold()) for cell in cells], indices)
