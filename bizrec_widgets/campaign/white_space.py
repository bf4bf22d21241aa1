"""White-space analysis: holdings and remaining sales potential by customer segment and item category."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, build_incidence_matrix
from bizrec_widgets._utils.parsing.text import find_canonical_spellings
from bizrec_widgets.campaign.forecast import CampaignForecast, ScoredBatch
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.evaluation.results.segments import assign_segments

_MAX_CATEGORY_COUNT = 11
_OTHER_LABEL = "(other)"


@dataclass(frozen=True, eq=False)
class WhiteSpace:
    """Holdings, sales potential and best offer of each customer in each category. Arrays are [cases, categories].

    The potential is the expected value of all allowed offers or, without prices, the expected number of sales. It is
    not truncated to the list length, so its total exceeds that of the campaign.
    """

    cases: CaseBase
    unit: str  # "revenue", "margin" or "number of sales"
    is_monetary: bool
    categories: list[str]
    held_counts: Array
    potential: Array
    best_items: Array  # An item index, or -1.

    @classmethod
    def from_forecast(cls, forecast: CampaignForecast, is_allowed: Array) -> WhiteSpace:
        """Score all customers of `forecast`. `is_allowed` [items] marks the items that may be offered."""
        cases = forecast.cases
        categories, item_categories = _assign_categories(cases)
        shape = (len(cases), len(categories))
        membership: Sparse = build_incidence_matrix(
            np.arange(len(cases.items)), item_categories, (len(cases.items), len(categories))
        )
        unit = forecast.value_name if forecast.has_values else "number of sales"
        white_space = cls(
            cases,
            unit,
            forecast.has_values,
            categories,
            (cases.matrix @ membership).toarray(),
            np.zeros(shape),
            np.full(shape, -1),
        )
        summarise = partial(
            _compute_batch_potential, np.where(is_allowed, item_categories, -1), len(categories), forecast.has_values
        )
        for customers, potentials, best_items in forecast.map(summarise):
            white_space.potential[customers] = potentials
            white_space.best_items[customers] = best_items
        return white_space

    def summarise_by_segment(self, column: str) -> pd.DataFrame:
        """Return a row per `segment` of `column` and `category`: `customers`, the share `held`, and the potential
        `open`.
        """
        segments = assign_segments(self.cases, column).cat.remove_unused_categories()
        rows = []
        for segment in segments.cat.categories:
            members = (segments == segment).to_numpy()
            held_shares = (self.held_counts[members] > 0).mean(axis=0)
            potentials = self.potential[members].sum(axis=0)
            for category, held, amount in zip(self.categories, held_shares, potentials, strict=True):
                rows.append((segment, category, int(members.sum()), held, amount))
        return pd.DataFrame(rows, columns=["segment", "category", "customers", "held", "open"])

    def list_accounts(self, column: str, segment: str, category: str) -> pd.DataFrame:
        """Return the customers of one cell by descending potential: `customer`, `held`, `open` and `best_offer`."""
        members = np.flatnonzero(assign_segments(self.cases, column) == segment)
        category_index = self.categories.index(category)
        best_items = self.best_items[members, category_index]
        table = pd.DataFrame(
            {
                "customer": self.cases.case_ids[members],
                "held": self.held_counts[members, category_index].astype(int),
                "open": self.potential[members, category_index],
                "best_offer": np.where(best_items >= 0, self.cases.item_names[best_items], ""),
            }
        )
        return table.sort_values("open", ascending=False, kind="stable", ignore_index=True)


def _assign_categories(cases: CaseBase) -> tuple[list[str], Array]:
    """Return the category labels, and each item's index among them.

    The labels are the most purchased categories and "(other)". Without categories, they are the most purchased items.
    """
    has_categories = (cases.categories[0] >= 0).any()
    texts = cases.items["category"] if has_categories else pd.Series(cases.item_names)
    labels = texts.str.casefold().map(find_canonical_spellings(texts)).fillna(_OTHER_LABEL)
    purchases = pd.Series(cases.matrix.sum(axis=0)).groupby(labels.to_numpy()).sum().drop(_OTHER_LABEL, errors="ignore")
    names = list(purchases.nlargest(_MAX_CATEGORY_COUNT).index)
    item_categories = pd.Index(names).get_indexer(labels)
    if (item_categories < 0).any():
        return [*names, _OTHER_LABEL], np.where(item_categories < 0, len(names), item_categories)
    return names, item_categories


def _compute_batch_potential(
    item_categories: Array, category_count: int, is_monetary: bool, batch: ScoredBatch
) -> tuple[Array, Array, Array]:
    """Return the customers of `batch`, and their potential and best item, each [customers, categories]."""
    items = batch.queries.partition.items
    amounts = np.nan_to_num(batch.expected_values if is_monetary else batch.probabilities)
    potentials = np.zeros((len(amounts), category_count))
    best_items = np.full(potentials.shape, -1)
    for category in np.setdiff1d(item_categories[items], -1):
        columns = np.flatnonzero(item_categories[items] == category)
        category_amounts = amounts[:, columns]
        potentials[:, category] = category_amounts.sum(axis=1)
        best_items[:, category] = np.where(
            category_amounts.max(axis=1) > 0, items[columns[category_amounts.argmax(axis=1)]], -1
        )
    return batch.queries.own_case, potentials, best_items
