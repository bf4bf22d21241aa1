"""The popularity baseline."""

from dataclasses import dataclass

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import Scores


@dataclass(frozen=True)
class Popular(Recommender):
    """Score an item by the number of partition cases that hold it.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> bz.Popular().fit(bz.sample()).recommend(n=3)["score"].is_monotonic_decreasing
    True
    """

    subtracts = True

    def score(self, queries: Queries) -> Scores:
        """Count the cases that hold each item, excluding the absent cases."""
        case_counts = queries.partition.popularity - queries.absent_item_counts.toarray()
        return Scores.from_table(queries, case_counts[queries.profile])

    def get_used_evidence(self, cases: CaseBase) -> frozenset[str]:
        return frozenset()
