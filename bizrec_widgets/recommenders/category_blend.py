"""Bias any recommender towards the categories of the query's shown items."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, build_incidence_matrix
from bizrec_widgets._utils.numeric.kernels import kernel
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import InputError, MissingDataError
from bizrec_widgets.recommenders.bpr import BPR
from bizrec_widgets.scoring.hooks import get_used_evidence
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.ranking.score_table import UNLISTED, ScoreTable
from bizrec_widgets.scoring.recommender import Recommender, require_recommender
from bizrec_widgets.scoring.scores import Scores, compute_contribution, deduplicate_part_names
from bizrec_widgets.scoring.settings import Setting

_BASE_WEIGHT = Setting("Base weight", "How much the base recommender counts.", slider=(0, 1, 0.01), allowed=(0, 1000))
_CATEGORY_WEIGHT = replace(
    _BASE_WEIGHT, label="Category weight", help="How much the customer's share of items in a category counts."
)
_SUBCATEGORY_WEIGHT = replace(
    _BASE_WEIGHT, label="Subcategory", help="How much the customer's share in a subcategory counts."
)


class _CategoryShares(NamedTuple):
    """The fraction of each query's shown items in each category, or in each subcategory."""

    table: Array  # [queries, categories + 1]; the last column is 0, for uncategorised items
    item_columns: Array  # [partition items]: each item's column in the table

    def scale(self, weight: float) -> _CategoryShares:
        return self._replace(table=self.table * weight)

    def expand_to_items(self) -> Array:
        """Return [queries, partition items]: the share of each item's category."""
        return self.table[:, self.item_columns]


@dataclass(frozen=True)
class CategoryBlend(Recommender):
    """A weighted sum of another recommender's score and the customer's share of items in the item's category.

    Parameters
    ----------
    base : Recommender, default BPR()
        Its scores are min-max scaled.
    base_weight : float, default 0.3
    category_weight : float, default 0.2
    subcategory_weight : float, default 0.5
        The weights of the three terms. A share is over the customer's distinct items.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.CategoryBlend(bz.Popular()).fit(bz.sample("wholesale"))
    >>> list(model.recommend(customer="s001").columns)
    ['item', 'name', 'score', 'popular', 'category', 'subcategory']
    """

    base: Recommender = field(default_factory=BPR)
    base_weight: float = _BASE_WEIGHT.field(0.3)
    category_weight: float = _CATEGORY_WEIGHT.field(0.2)
    subcategory_weight: float = _SUBCATEGORY_WEIGHT.field(0.5)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_recommender(self.base, "base")
        if not self.base_weight + self.category_weight + self.subcategory_weight:
            raise InputError("all three weights of the blend are zero. Raise at least one.")

    def score(self, queries: Queries) -> Scores:
        """Add the weighted category shares to the min-max scaled scores of `base`."""
        item_count = queries.item_count
        unscaled = self.base.get_scores(queries)
        scaled = unscaled.scaled(np.full(len(queries), self.base_weight), item_count)
        category_shares, subcategory_shares = queries.per_batch(_compute_category_shares)
        by_category = category_shares.scale(self.category_weight)
        by_subcategory = subcategory_shares.scale(self.subcategory_weight)
        table = np.empty((len(queries), item_count))
        _fill_blended_scores(
            scaled.table if scaled.has_table else ScoreTable.from_cells(scaled.dense(item_count)),
            by_category,
            by_subcategory,
            table,
        )

        def compute_parts() -> dict[str, Array]:
            shares = {"category": by_category.expand_to_items(), "subcategory": by_subcategory.expand_to_items()}
            return (
                deduplicate_part_names([(self.base.name, compute_contribution(scaled, item_count))], taken=shares)
                | shares
            )

        return replace(
            Scores.from_table(queries, table), silent=unscaled.silent, notes=unscaled.notes, parts=compute_parts
        )

    @property
    def subtracts(self) -> bool:
        """Whether `base` subtracts. The category shares do not depend on any case."""
        return self.base.subtracts

    def can_score_new_items(self, cases: CaseBase) -> bool:
        """Return whether `base` scores items that have no selections in `cases`."""
        return self.base.can_score_new_items(cases)

    def get_used_evidence(self, cases: CaseBase) -> frozenset[str]:
        return get_used_evidence(self.base, cases) | {ITEMS}

    def check(self, cases: CaseBase) -> None:
        """Raise `MissingDataError` if no item has a category."""
        super().check(cases)
        if (cases.categories[0] < 0).all():
            raise MissingDataError("the blend needs categories. Add a column 'category' to the item list.")


def _compute_category_shares(queries: Queries) -> list[_CategoryShares]:
    """Return the shares by category and the shares by subcategory."""
    shares = []
    for codes in queries.case_base.categories:
        categorised_items = np.flatnonzero(codes >= 0)
        blank_column = codes.max(initial=-1) + 1
        counts = (
            queries.shown
            @ build_incidence_matrix(categorised_items, codes[categorised_items], (len(codes), blank_column + 1))
        ).toarray()
        columns = np.where(codes >= 0, codes, blank_column)[queries.partition.items]
        shares.append(_CategoryShares(counts / queries.verbosity.clip(1)[:, None], columns.astype(np.uint32)))
    return shares


@kernel
def _fill_blended_scores(
    base: ScoreTable, by_category: _CategoryShares, by_subcategory: _CategoryShares, table: Array
) -> None:
    """Fill `table`. An item is listed if `base` lists it or its weighted category shares are positive."""
    for query in range(len(table)):
        totals = table[query]
        categories = by_category.table[query]
        subcategories = by_subcategory.table[query]
        for j in range(len(totals)):
            totals[j] = categories[by_category.item_columns[j]] + subcategories[by_subcategory.item_columns[j]]
        cells = base.cells[query]
        scale = base.scale[query]
        shift = base.shift[query]
        for j in range(len(totals)):
            is_listed = cells[j] > UNLISTED
            total = totals[j] + scale * (cells[j] - shift if is_listed else max(-shift, 0.0))
            totals[j] = total if is_listed | (totals[j] > 0) else UNLISTED
