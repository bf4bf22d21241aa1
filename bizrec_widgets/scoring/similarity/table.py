"""Similar cases as a data frame with per-attribute similarities."""

from collections.abc import Iterable

import pandas as pd

from bizrec_widgets._utils.numeric.arrays import SparseRows
from bizrec_widgets.attributes.measures import Measures
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.similarity.local import compute_local_similarity


def build_similar_case_table(
    queries: Queries, neighbours: SparseRows, attributes: Iterable[str], measures: Measures | None = None
) -> pd.DataFrame:
    """Return a single query's neighbours: `case_id`, `case`, `similarity`, then one column per attribute (NaN if
    blank).
    """
    partition = queries.partition
    table = pd.DataFrame(
        {
            "case_id": queries.case_base.case_ids[partition.cases[neighbours.columns]],
            "case": partition.titles[neighbours.columns],
            "similarity": neighbours.values,
        }
    )
    for name in attributes:
        column_name = f"{name} (attribute)" if name in table else name
        table[column_name] = compute_local_similarity(queries, name, measures).gather(0, neighbours.columns)
    return table
