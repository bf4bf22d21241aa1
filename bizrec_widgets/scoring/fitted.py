"""A recommender bound to its case base and fit cache."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import validate_choice, validate_integer
from bizrec_widgets.scoring.queries import Listing, Queries
from bizrec_widgets.scoring.query_parsing import build_query
from bizrec_widgets.scoring.ranking.ordering import rank_items
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import deduplicate_part_names

# Recommendation tables add these columns, so no score component may have one of these names.
_RESERVED_COLUMNS = frozenset({"standard", "customer", "rank", "reason", "chance", "value", "horizon"})


@dataclass(frozen=True, eq=False)
class FittedRecommender:
    """Parses, scores and ranks single queries. The public `Model` extends it with the higher layers' operations."""

    recommender: Recommender
    cases: CaseBase
    cache: Cache = field(default_factory=Cache, repr=False)

    def ask(
        self,
        query: Mapping[str, object] | None,
        items: Iterable[object] | None,
        *,
        customer: object = None,
        listing: Listing = "new",
        exclude: Iterable[object] = (),
        rejected: Iterable[object] = (),
        without: Iterable[object] = (),
    ) -> tuple[Queries, list[str]]:
        """Parse the arguments of `recommend` into a batch of one query.

        Parameters
        ----------
        query, items, customer, listing, exclude, rejected, without
            As for `recommend`.

        Returns
        -------
        queries : Queries
            A batch of one query.
        notes : list of str
            A warning for each value or item in the query that occurs in no case.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> queries, notes = bz.Popular().fit(bz.sample("wholesale")).ask({}, [])
        >>> len(queries), notes
        (1, [])
        """
        validate_choice("listing", listing, ("new", "own", "all"))
        return build_query(
            self.cases,
            self.cache,
            query,
            items,
            customer=customer,
            listing=listing,
            exclude=exclude,
            rejected=rejected,
            without=without,
            new_items=self.recommender.can_score_new_items(self.cases),
        )

    def answer(self, queries: Queries, notes: list[str], n: int | None) -> pd.DataFrame:
        """Score and rank the query that `ask` returned.

        Parameters
        ----------
        queries : Queries
            A batch of one query.
        notes : list of str
            Notes to prepend to those of the recommender.
        n : int or None
            Maximum number of items. None lists every item that has evidence.

        Returns
        -------
        pandas.DataFrame
            As from `recommend`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> model = bz.Popular().fit(bz.sample("wholesale"))
        >>> model.answer(*model.ask({}, []), n=2).shape
        (2, 3)
        """
        if n is not None:
            n = validate_integer("n", n)
        scores = self.recommender.get_scores(queries)
        columns = rank_items(queries, scores, n)[0]
        columns = columns[columns >= 0]
        item_indices = queries.partition.items[columns]
        table = {
            "item": self.cases.item_ids[item_indices],
            "name": self.cases.item_names[item_indices],
            "score": scores.dense(queries.item_count)[0, columns],
        }
        for name, part in deduplicate_part_names(scores.parts().items(), taken=[*table, *_RESERVED_COLUMNS]).items():
            table[name] = part[0, columns]
        recommendations = pd.DataFrame(table)
        recommendations.attrs["notes"] = [*notes, *(note for note, query_mask in scores.notes.items() if query_mask[0])]
        return recommendations
