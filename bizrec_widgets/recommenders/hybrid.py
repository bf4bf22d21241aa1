"""A weighted blend of two recommenders. The weight of the second grows with the query's verbosity."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parallel import map_staggered
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.recommenders.case_based import CaseBased
from bizrec_widgets.recommenders.walk.random_walk import RandomWalk
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender, require_recommender
from bizrec_widgets.scoring.scores import Scores, add_scores
from bizrec_widgets.scoring.settings import Setting

BETA = Setting(
    "β, the lowest α",
    "The weight that the similar cases keep once the client has named many items. The random walk gets the rest.",
    slider=(0, 1, 0.01),
    allowed=(0, 1),
)
THRESHOLD = Setting(
    "Verbosity threshold",
    "How many items the client must name before the case-based share has fallen to β. "
    "Left alone, it is half the mean case size.",
    slider=(0.5, 40, 0.5),
    allowed=(0.01, math.inf),
)


@dataclass(frozen=True)
class Hybrid(Recommender):
    """score = α · first + (1 − α) · second, with each part min-max scaled over the query's candidates.

    Parameters
    ----------
    first : Recommender, default CaseBased()
        Has all the weight when the query shows no item.
    second : Recommender, default RandomWalk()
        Gains weight with each item shown.
    beta : float, default 0.3
        The lowest α.
    threshold : float, optional
        The number of shown items at which α has fallen from 1 to `beta`. None means half the mean case size.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.Hybrid(beta=0.5).fit(bz.sample())
    >>> list(model.recommend({"industry": "Energy"}, ["Revenue"]).columns)
    ['item', 'name', 'score', 'case_based', 'random_walk']
    """

    first: Recommender = field(default_factory=CaseBased)
    second: Recommender = field(default_factory=RandomWalk)
    beta: float = BETA.field(0.3)
    threshold: float | None = THRESHOLD.field(None)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_recommender(self.first, "first")
        require_recommender(self.second, "second")

    def score(self, queries: Queries) -> Scores:
        """Scale the scores of `first` to [0, α] and those of `second` to [0, 1 − α], and add them."""
        item_count = queries.item_count
        alpha = self.compute_alpha(queries.verbosity, self.threshold or queries.per_batch(_compute_default_thresholds))
        first, second = map_staggered(lambda part: part.get_scores(queries), [self.first, self.second])
        names = (self.first.name, self.second.name) if self.first.name != self.second.name else ("first", "second")
        total = add_scores(
            {names[0]: first.scaled(alpha, item_count), names[1]: second.scaled(1 - alpha, item_count)}, item_count
        )
        silent = None if first.silent is None or second.silent is None else first.silent & second.silent
        return replace(total, silent=silent, notes=first.notes | second.notes)

    def compute_alpha(self, verbosity: Array, threshold: Array | float) -> Array:
        """Return α, the weight of `first`, for queries that show `verbosity` items.

        >>> Hybrid(beta=0.5).compute_alpha(np.array([0, 5, 10, 20]), 10).tolist()
        [1.0, 0.75, 0.5, 0.5]
        """
        return 1 - (1 - self.beta) * np.minimum(verbosity / threshold, 1)

    def resolve_threshold(self, cases: CaseBase) -> float:
        """Return `threshold`, or half the mean case size if it is None."""
        return self.threshold or float(cases.sizes.mean()) / 2

    def resolve_setting(self, name: str, cases: CaseBase) -> float | None:
        return self.resolve_threshold(cases) if name == "threshold" else getattr(self, name)

    @property
    def subtracts(self) -> bool:
        return self.first.subtracts and self.second.subtracts


def _compute_default_thresholds(queries: Queries) -> Array:
    """Return [queries]: half the mean size of the cases that are not absent."""
    sizes = queries.case_base.sizes
    selection_counts = np.maximum(sizes.sum() - queries.absent @ sizes, 1)
    return (selection_counts / np.maximum(queries.training_case_counts, 1) / 2)[queries.profile]
