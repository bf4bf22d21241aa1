"""An adapter that makes a recommender from a user's function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, format_quoted_list
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import UNLISTED, Scores

type ItemScores = Mapping[str, float] | pd.Series
type Scorer = Callable[[dict[str, str], list[str]], ItemScores]


@dataclass(frozen=True)
class Custom(Recommender):
    """A recommender from a plain function. Use it as a decorator. An evaluation refits it for each fold.

    Parameters
    ----------
    learn : function
        Takes the training cases and returns `score(company, items)`, which maps item ids to scores. `company` holds
        the query's columns as text, and `items` the ids that it shows. Items with no score, or NaN, are not listed.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> @bz.Custom
    ... def best_sellers(cases):
    ...     counts = cases.selections["item"].value_counts()
    ...     return lambda company, items: counts
    >>> len(best_sellers.fit(bz.sample()).recommend(n=3))
    3
    """

    learn: Callable[[CaseBase], Scorer]

    def __post_init__(self) -> None:
        if not callable(self.learn):
            raise InputError(f"learn must be a function, not {self.learn!r}.")

    @property
    def name(self) -> str:
        """The `__name__` of `learn`."""
        return getattr(self.learn, "__name__", "custom")

    @property
    def title(self) -> str:
        return self.name

    def score(self, queries: Queries) -> Scores:
        """Call the user's scoring function once for each query."""
        cases = queries.case_base
        scorer = queries.fit_case_base(self._fit_scorer)
        item_ids = cases.item_ids.to_numpy()
        shown = queries.shown.sorted_indices()
        table = np.empty((len(queries), queries.item_count))
        for row, profile in enumerate(queries.profile):
            company = {column: texts[profile] for column, texts in queries.texts.items()}
            items = list(item_ids[shown.indices[shown.indptr[row] : shown.indptr[row + 1]]])
            table[row] = self._to_score_array(scorer(company, items), cases)[queries.partition.items]
        return Scores.from_table(queries, table)

    def _fit_scorer(self, cases: CaseBase) -> Scorer:
        """Call `learn` on a copy of the tables, which it may modify."""
        scorer = self.learn(cases.copy_tables())
        if not callable(scorer):
            raise InputError(f"{self.name} must return a function score(company, items), not {scorer!r}.")
        return scorer

    def _to_score_array(self, item_scores: ItemScores, cases: CaseBase) -> Array:
        """Validate the user's `item_scores` and return them as [all items]."""
        try:
            scores = pd.Series(item_scores if isinstance(item_scores, pd.Series) else dict(item_scores), dtype=float)
        except TypeError, ValueError:
            raise InputError(f"{self.name} must score with a mapping from item id to number.") from None
        indices = cases.item_ids.get_indexer(scores.index)
        is_invalid = (indices < 0) | np.isposinf(scores.to_numpy())
        if is_invalid.any():
            invalid_ids = format_quoted_list(scores.index[is_invalid])
            raise InputError(f"{self.name} gave a score that is infinite, or for no known item id: {invalid_ids}.")
        score_array = np.full(len(cases.items), UNLISTED)
        score_array[indices] = scores
        return score_array
