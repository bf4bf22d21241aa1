"""Suggest a similarity table for a category, and validate it on held-out customers."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from bizrec_widgets._utils import markup
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.attributes.measures import Measures, SimilarityTable
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, validate_choice
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut
from bizrec_widgets.evaluation.tuning.validation import CrossValidator, Suggestion
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.recommenders.tunables import WEIGHT_PREFIX, collect_tunables, get_part, with_part_fields
from bizrec_widgets.scoring.hooks import get_title
from bizrec_widgets.scoring.recommender import Recommender, require_items, require_recommender
from bizrec_widgets.scoring.similarity.suggestion import suggest_table_from_cases, suggest_table_from_embeddings

_TABLE_BUILDERS: dict[str, Callable[[CaseBase, str], SimilarityTable]] = {
    "cases": suggest_table_from_cases,
    "meaning": suggest_table_from_embeddings,
}


@dataclass(frozen=True, repr=False)
class SimilaritySuggestion(Suggestion):
    """A suggested similarity table, with its gain in MAP on held-out customers.

    Attributes
    ----------
    attribute : str
        The attribute that it is for.
    table : SimilarityTable
        The suggestion, made from all the cases.
    recommender, current : Recommender
        The recommender with the table, and as it was.
    over_current, over_popular : PairedComparison
        The gain over that and over Popular, with its interval and test.
    """

    attribute: str
    table: SimilarityTable

    def __repr__(self) -> str:
        return f"{self.advice}\n{self._build_pair_frame().to_string(index=False, max_rows=20)}"

    def _repr_html_(self) -> str:
        return markup.wrap_with_stylesheet(
            markup.render_notes([self.advice]), markup.render_table(self._build_pair_frame(), max_row_count=20)
        )

    def _build_pair_frame(self) -> pd.DataFrame:
        """Return the table's pairs by descending similarity."""
        pairs = pd.DataFrame(self.table.pairs, columns=["value", "other value", "similarity"])
        return pairs.sort_values("similarity", ascending=False, kind="stable")


def suggest_similarity(
    cases: CaseBase,
    attribute: str,
    recommender: Recommender | None = None,
    source: str = "cases",
    *,
    protocol: LeaveOneOut | None = None,
    seed: int = 0,
) -> SimilaritySuggestion:
    """Estimate a similarity table for a category, and validate it on held-out customers.

    A table would overfit the cases that it is estimated from, so its gain is cross-validated on three folds of
    customers.

    Parameters
    ----------
    cases : CaseBase
        The cases for estimation and validation.
    attribute : str
        A category or a taxonomy.
    recommender : Recommender, optional
        One that compares cases by this attribute; by default `Hybrid()`.
    source : {"cases", "meaning"}
        Derive similarities from the items that the values' cases select, or from sentence embeddings of the values.
    protocol : LeaveOneOut, optional
        By default one that suits the cases.
    seed : int
        Seeds the folds.

    Returns
    -------
    SimilaritySuggestion
        The `table`, the `recommender` that has it, and its `gain`, `interval`, `reliable` and `advice`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> suggested = bz.suggest_similarity(bz.sample(), "industry", bz.CaseBased(), protocol=bz.LeaveOneOut([0]))
    >>> suggested.recommender.measures["industry"] == suggested.table
    True
    """
    current = require_recommender(Hybrid() if recommender is None else recommender, "recommender")
    current.check(require_items(cases))
    validate_choice("source", source, tuple(_TABLE_BUILDERS))
    make_table = _TABLE_BUILDERS[source]
    attribute = cases.schema.attribute(attribute).name
    table = make_table(cases, attribute)
    suggested = _apply_table(current, cases, attribute, table)
    holdout = CrossValidator(cases, protocol, seed)
    with track_progress("Judging the table", 1):
        fold_tables = [make_table(training, attribute) for training in holdout.build_training_sets()]
        gains = holdout.validate_recommenders(
            [_apply_table(current, cases, attribute, fold_table) for fold_table in fold_tables], current
        )
    return SimilaritySuggestion(suggested, current, gains.over_current, gains.over_popular, attribute, table)


def _apply_table(recommender: Recommender, cases: CaseBase, attribute: str, table: SimilarityTable) -> Recommender:
    """Return `recommender` with `table` set in each component that weights `attribute`."""
    weights = [
        tunable
        for tunable in collect_tunables(recommender, cases).values()
        if tunable.field == WEIGHT_PREFIX + attribute
    ]
    if not any(weight.value for weight in weights):
        raise InputError(f"{attribute!r} has no weight in {get_title(recommender)}, so no table could change its MAP.")
    for weight in weights:
        measures = Measures(get_part(recommender, weight.path).measures).with_measure(attribute, table)
        recommender = with_part_fields(recommender, weight.path, measures=measures)
    return recommender
