"""The public facade over a fitted recommender: recommendations, campaigns, similar cases and persistence."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from bizrec_widgets.campaign.lists import find_prospects, recommend_all
from bizrec_widgets.campaign.settings import Where
from bizrec_widgets.cases.casebase import normalize_ids
from bizrec_widgets.explanation.similar_cases import find_similar_cases
from bizrec_widgets.model.file_format import read_model_file, write_model_file
from bizrec_widgets.scoring.fitted import FittedRecommender
from bizrec_widgets.scoring.queries import Listing

logger = logging.getLogger("bizrec_widgets")


@dataclass(frozen=True, eq=False)
class Model(FittedRecommender):
    """A fitted recommender with its case base, as returned by `Recommender.fit`.

    Each partition is fitted lazily, on its first query.

    Parameters
    ----------
    recommender : Recommender
        The method and its settings.
    cases : CaseBase
        The training cases.
    cache : Cache, optional
        The cached fits. Models of the same case base may share one.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.Popular().fit(bz.sample("wholesale"))
    >>> model.recommender
    Popular()
    """

    def recommend(
        self,
        query: Mapping[str, object] | None = None,
        items: Iterable[object] | None = None,
        n: int | None = 10,
        *,
        customer: object = None,
        listing: Listing = "new",
        exclude: Iterable[object] = (),
        rejected: Iterable[object] = (),
        without: Iterable[object] = (),
    ) -> pd.DataFrame:
        """Rank the items for one company.

        Parameters
        ----------
        query : mapping, optional
            The company's values for any columns of the cases.
        items : list, optional
            The ids or names of the items that the company already has.
        n : int or None, default 10
            Maximum number of items. None lists every item that has evidence.
        customer : str, optional
            The id of a known case, which supplies default values and items.
        listing : {"new", "own", "all"}, default "new"
            List the items that the company lacks, those that it has (restock), or both.
        exclude : list, optional
            Items to exclude from the list. They do not affect the other items' scores.
        rejected : list, optional
            Items that the company rejected. They are excluded too, and a recommender with `uses_rejections`
            treats them as negative evidence for related items.
        without : list, optional
            The ids of cases to treat as if they were not in the case base.

        Returns
        -------
        pandas.DataFrame
            `item`, `name` and `score`, best first, then the parts of a blended score. Notes on the query are
            logged, and kept in `attrs["notes"]`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> model = bz.Linear().fit(bz.sample("wholesale"))
        >>> first = model.recommend(n=3)
        >>> second = model.recommend(n=3, rejected=[first["item"][0]])
        >>> first["item"][0] in set(second["item"])
        False
        """
        without = normalize_ids(without, "case ids")
        model = self
        if without and self.recommender.needs_refit_for_absent_cases:
            model = Model(self.recommender, self.cases.without(without), self.cache.create_child())
            without = []
        queries, notes = model.ask(
            query, items, customer=customer, listing=listing, exclude=exclude, rejected=rejected, without=without
        )
        recommendations = model.answer(queries, notes, n)
        for note in recommendations.attrs["notes"]:
            logger.warning(note)
        return recommendations

    def recommend_all(
        self,
        customers: Iterable[object] | None = None,
        n: int = 5,
        listing: Listing = "new",
        by: str = "chance",
        *,
        where: Where | None = None,
        most_per_category: int | None = None,
        most_per_item: int | None = None,
    ) -> pd.DataFrame:
        """Rank the items for many customers at once. The scores equal those of `recommend(customer=...)`.

        Parameters
        ----------
        customers : list, optional
            The ids of known cases. By default, all.
        n : int, default 5
            Maximum number of items per customer.
        listing : {"new", "own", "all"}, default "new"
            List the items that a customer lacks, those that it has (restock), or both.
        by : {"chance", "value"}, default "chance"
            Rank by the score, or by the expected value, which needs prices.
        where : mapping or list of mappings, optional
            Conditions on the item list's columns, such as `{"margin": "> 20%"}`. All must hold.
        most_per_category : int, optional
            Maximum number of items of one category per customer.
        most_per_item : int, optional
            Maximum number of customers per item.

        Returns
        -------
        pandas.DataFrame
            `customer`, `rank`, `item`, `name`, `score` and `reason`; the `chance` of a sale within `horizon` days;
            the expected `spend` given a sale; `value`, which is `chance` times that spend or the margin on it;
            `customer_name`; `category` and `currency` if the cases have them. Notes are kept in `attrs["notes"]`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> model = bz.Popular().fit(bz.sample("wholesale"))
        >>> model.recommend_all(["s001", "s002"], n=2)[["customer", "rank"]].to_numpy().tolist()
        [['s001', 1], ['s001', 2], ['s002', 1], ['s002', 2]]
        """
        return recommend_all(
            self,
            customers,
            n,
            listing,
            by,
            where=where,
            most_per_category=most_per_category,
            most_per_item=most_per_item,
        )

    def prospects(
        self,
        item: object,
        n: int | None = 50,
        listing: Listing = "new",
        by: str = "chance",
        *,
        where: Where | None = None,
        most_per_category: int | None = None,
        most_per_item: int | None = None,
    ) -> pd.DataFrame:
        """Rank the customers for one item.

        Parameters
        ----------
        item : str
            The item's id or name.
        n : int or None, default 50
            Maximum number of customers. None lists all eligible customers.
        listing : {"new", "own", "all"}, default "new"
            List the customers that lack the item, those that have it (restock), or both.
        by : {"chance", "value"}, default "chance"
            Rank by the probability of a sale, or by the expected value, which needs prices.
        where, most_per_category, most_per_item : optional
            The rules, as for `recommend_all`. An item that fails `where` has no prospects.

        Returns
        -------
        pandas.DataFrame
            The columns of `recommend_all`, with `rank` counting the customers.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> cases = bz.sample("wholesale")
        >>> bz.Linear().fit(cases).prospects(cases.item_ids[0], n=3)["rank"].tolist()
        [1, 2, 3]
        """
        return find_prospects(self, item, n, listing, by, where, most_per_category, most_per_item)

    def similar_cases(
        self,
        query: Mapping[str, object] | None = None,
        items: Iterable[object] | None = None,
        n: int = 5,
        *,
        where: Mapping[str, object] | None = None,
        customer: object = None,
    ) -> pd.DataFrame:
        """Find the cases that are most similar to a company.

        Parameters
        ----------
        query : mapping, optional
            The company's values for any columns of the cases.
        items : list, optional
            The ids or names of the items that the company has.
        n : int, default 5
            Maximum number of cases.
        where : mapping, optional
            Conditions that the cases must meet, by column, such as `{"employees": "< 900"}`. "smaller" and "larger"
            compare with the company's own value.
        customer : str, optional
            The id of a known case, which supplies default values and items.

        Returns
        -------
        pandas.DataFrame
            `case_id`, `case` and `similarity`, best first, then the similarity in each attribute.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> model = bz.CaseBased().fit(bz.sample())
        >>> model.similar_cases({"industry": "Energy"}, ["Revenue"], n=3)["similarity"].is_monotonic_decreasing
        True
        """
        return find_similar_cases(self, query, items, n, where=where, customer=customer)

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write the model to a file for `load_model`. The file contains the whole case base, including client data.

        Parameters
        ----------
        path : str or path
            The output file. An existing model file is replaced atomically.
        overwrite : bool, default False
            Also replace an existing file that is not a saved model.

        Returns
        -------
        pathlib.Path
            The file that was written.

        Examples
        --------
        >>> import tempfile
        >>> import bizrec_widgets as bz
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     bz.Hybrid().fit(bz.sample()).save(f"{directory}/advice.model").name
        'advice.model'
        """
        return write_model_file(self, path, overwrite)


def load_model(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. The scores are identical, and `Auto` is not retrained.

    Parameters
    ----------
    path : str or path
        The model file. A corrupt file or a newer format version raises `InputError`.

    Returns
    -------
    Model

    Examples
    --------
    >>> import tempfile
    >>> import bizrec_widgets as bz
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = bz.Hybrid(beta=0.5).fit(bz.sample()).save(f"{directory}/advice.model")
    ...     load_model(path).recommender.beta
    0.5
    """
    fitted = read_model_file(path)
    return Model(fitted.recommender, fitted.cases, fitted.cache)
