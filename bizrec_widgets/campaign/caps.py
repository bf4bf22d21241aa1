"""Select offers subject to caps on items per category and customers per item."""

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.numeric.kernels import kernel
from bizrec_widgets.campaign.settings import CampaignSettings
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import MissingDataError


def apply_caps(offers: pd.DataFrame, cases: CaseBase, settings: CampaignSettings) -> pd.DataFrame:
    """Return the `offers` that fit the caps of `settings`, in their original order.

    `offers` has each customer's candidates in rank order, with the columns `customer` and `item` (indices), `chance`,
    `value` and `score`. Selection is greedy by descending priority over all customers: an offer is skipped if its
    customer's list, its category in that list, or its item is full.
    """
    categories = cases.categories[0]
    if settings.most_per_category is not None and (categories < 0).all():
        raise MissingDataError("a cap for each category needs categories. Add a column 'category' to the item list.")
    customer = offers["customer"].to_numpy(dtype=np.int64)
    item = offers["item"].to_numpy(dtype=np.int64)
    # The cumulative minimum preserves each customer's own rank order.
    priority = offers[settings.by].fillna(offers["score"]).groupby(customer).cummin().to_numpy()

    has_category = categories[item] >= 0
    list_category = pd.factorize(customer * (categories.max() + 1) + categories[item])[0]
    is_selected = np.zeros(len(offers), dtype=bool)
    _select_greedily(
        np.argsort(-priority, kind="stable"),
        customer,
        item,
        np.where(has_category, list_category, -1),
        np.full(len(cases), settings.n),
        np.full(len(cases.items), settings.most_per_item or len(cases)),
        np.full(len(offers), settings.most_per_category or settings.n),
        is_selected,
    )
    return offers[is_selected]


@kernel
def _select_greedily(
    order: Array,
    customer: Array,
    item: Array,
    list_category: Array,
    list_capacity: Array,
    item_capacity: Array,
    category_capacity: Array,
    is_selected: Array,
) -> None:
    """Set `is_selected` for each offer in `order` that has capacity. `list_category` is -1 for an item with no
    category.
    """
    for offer in order:
        category = list_category[offer]
        if list_capacity[customer[offer]] == 0 or item_capacity[item[offer]] == 0:
            continue
        if category >= 0:
            if category_capacity[category] == 0:
                continue
            category_capacity[category] -= 1
        list_capacity[customer[offer]] -= 1
        item_capacity[item[offer]] -= 1
        is_selected[offer] = True
