"""A fast holdout evaluation of a recommender, for the report's appendix."""

from typing import NamedTuple

import numpy as np

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError
from bizrec_widgets.evaluation.experiment import Experiment
from bizrec_widgets.evaluation.protocols.standard import HoldOutCases, LeaveOneOut, Protocol, TimeSplit
from bizrec_widgets.model.model import Model
from bizrec_widgets.recommenders.auto.forecast.history import compute_default_horizon
from bizrec_widgets.recommenders.case_based import CaseBased
from bizrec_widgets.recommenders.popular import Popular
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender

LIST_LENGTH = 10
_METRIC = f"precision@{LIST_LENGTH}"
_MAX_TEST_CASE_COUNT = 200
_MIN_CASE_COUNT = 10
_MAX_VERBOSITY = 5
_MAX_REFIT_SELECTION_COUNT = 6000
_SURROGATE_RECOMMENDER = CaseBased(neighbours=80, sharpness=3)


class HoldoutSummary(NamedTuple):
    """The mean number of relevant items in the top ten, for the recommender and for `Popular`."""

    mean_hits: float
    popular_mean_hits: float
    case_count: int
    holdout_days: int  # 0 if whole cases were held out
    is_surrogate: bool  # whether a faster recommender was evaluated instead


def compute_holdout_summary(model: Model, queries: Queries) -> HoldoutSummary | None:
    """Evaluate `model` on the task of `queries`, cached per model. Return None if there is too little data."""
    is_forecast = model.cases.today is not None and bool(queries.own_case[0] >= 0)
    return model.cache.fit_case_base(_evaluate_recommender, model.cases, model.recommender, is_forecast)


def _evaluate_recommender(cases: CaseBase, recommender: Recommender, is_forecast: bool) -> HoldoutSummary | None:
    """Run the evaluation. A recommender that is expensive to refit is replaced by the surrogate."""
    if len(cases) < _MIN_CASE_COUNT:
        return None
    is_surrogate = recommender.needs_refit_for_absent_cases and len(cases.selections) > _MAX_REFIT_SELECTION_COUNT
    evaluated_recommender = _SURROGATE_RECOMMENDER if is_surrogate else recommender
    holdout_days = (compute_default_horizon(cases) or 0) if is_forecast else 0
    try:
        experiment = Experiment(
            cases, _select_protocol(cases, evaluated_recommender, holdout_days), [_METRIC], cache_mb=0
        )
    except InputError:  # No case has a relevant item.
        return None
    trials = experiment.run({"method": evaluated_recommender, "popular": Popular()}).trials
    if holdout_days:
        trials = trials[trials["task"] == "cross-sell"]
    hits = trials.pivot(index="case_id", columns="recommender", values=_METRIC).dropna() * LIST_LENGTH
    if hits.empty:
        return None
    return HoldoutSummary(hits["method"].mean(), hits["popular"].mean(), len(hits), holdout_days, is_surrogate)


def _select_protocol(cases: CaseBase, recommender: Recommender, holdout_days: int) -> Protocol:
    """Return a protocol that fits `recommender` at most once."""
    if holdout_days:
        return TimeSplit(holdout_days, sample=_MAX_TEST_CASE_COUNT)
    verbosity = min(int(np.median(cases.sizes)) // 3, _MAX_VERBOSITY)
    if recommender.needs_refit_for_absent_cases:
        return HoldOutCases([verbosity], sample=_MAX_TEST_CASE_COUNT)
    return LeaveOneOut([verbosity], sample=_MAX_TEST_CASE_COUNT)
