"""A recommender that diversifies the top of another recommender's ranking."""

from dataclasses import dataclass, field, replace

import numpy as np

from bizrec_widgets.diversity.candidates import UNAVAILABLE, Candidates
from bizrec_widgets.diversity.selectors import BALANCE, Frontier
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.scoring.partition import compute_item_cosines
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.ranking.ordering import rank_items
from bizrec_widgets.scoring.recommender import Recommender, require_recommender
from bizrec_widgets.scoring.scores import UNLISTED, Scores
from bizrec_widgets.scoring.settings import Setting

_SIZE = Setting("List size", "How many items at the head of the list are chosen for diversity.", (2, 30, 1), (1, 1000))
_CANDIDATES_PER_RANK = 5
_BONUS = 2  # Exceeds any min-max score, so the selected items rank first.


@dataclass(frozen=True)
class Diversified(Recommender):
    """Move a diverse subset of another recommender's top items to the top of its ranking.

    `Frontier` selects them, and 2 is added to their min-max score. The similarity of two items is the cosine between
    the sets of cases that hold them.

    Parameters
    ----------
    base : Recommender
        The recommender whose ranking is diversified.
    balance : float
        0 keeps the order of `base`, and 1 maximises only diversity.
    size : int
        The number of items to select from the top 5 × `size` of `base`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.Diversified(bz.Popular(), balance=0.5, size=3).fit(bz.sample())
    >>> model.recommend(n=4)["chosen"].tolist()
    [2.0, 2.0, 2.0, 0.0]
    """

    base: Recommender = field(default_factory=Hybrid)
    balance: float = BALANCE.field(0.3)
    size: int = _SIZE.field(10)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_recommender(self.base, "base")

    @property
    def subtracts(self) -> bool:
        """False, because the item cosines depend on every case."""
        return False

    def score(self, queries: Queries) -> Scores:
        """Return the min-max scores of `base`, plus a bonus for the selected items."""
        base_scores = self.base.get_scores(queries)
        relevance = base_scores.scaled(np.ones(len(queries)), queries.item_count).dense(queries.item_count)
        candidates = Candidates(
            np.where(relevance > UNLISTED, relevance, UNAVAILABLE), queries.fit_partition(compute_item_cosines)
        )
        top_candidates = candidates.keep_columns(rank_items(queries, base_scores, _CANDIDATES_PER_RANK * self.size))
        selected = Frontier(self.balance).select(top_candidates, self.size)
        rows, ranks = np.nonzero(selected >= 0)
        bonus = np.zeros(relevance.shape)
        bonus[rows, selected[rows, ranks]] = _BONUS
        base_name = "base" if self.base.name == "chosen" else self.base.name
        parts = {base_name: relevance, "chosen": bonus}
        scores = Scores.from_table(queries, relevance + bonus)
        return replace(scores, silent=base_scores.silent, notes=base_scores.notes, parts=parts.copy)
