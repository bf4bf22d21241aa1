"""Calibrate a recommender's ranks to purchase probabilities, using held-out purchases."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import scipy  # Loads `scipy.special` lazily, which shortens start-up.

from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets._utils.numeric.logistic import fit_logistic
from bizrec_widgets.campaign.blocks import CustomerBatches
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.orders.window import Window
from bizrec_widgets.evaluation.protocols.standard import HoldOutItem
from bizrec_widgets.scoring.fitted import FittedRecommender
from bizrec_widgets.scoring.queries import Listing, Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import UNLISTED

_MAX_CUSTOMER_COUNT = 1000
_MAX_UNSAMPLED_RANK = 50  # Negatives at a greater rank r are sampled with probability this / r, and reweighted.
_MIN_SLOPE = 1e-3  # Keeps the probability strictly decreasing in the rank.
_L2_PENALTY = 1.0  # Keeps the slopes finite on linearly separable data.
_MAX_NEWTON_STEP_COUNT = 100


@dataclass(frozen=True)
class RankCalibration:
    """Logistic regression of a purchase on the log rank, the customer's log item count and whether it holds the
    item.
    """

    intercept: float
    log_rank_weight: float
    log_size_weight: float
    owned_weight: float

    def predict_probabilities(self, queries: Queries, scores: Array) -> Array:
        """Return [queries, partition items] from dense `scores`. An unlisted item gets 0."""
        log_odds = self.intercept + self.log_rank_weight * np.log(_rank_rows(scores))
        log_odds += self.log_size_weight * np.log1p(queries.verbosity)[:, None]
        log_odds[queries.shown_in_partition.nonzero()] += self.owned_weight
        return np.where(scores > UNLISTED, scipy.special.expit(log_odds), 0)


def fit_rank_calibration(
    cases: CaseBase, recommender: Recommender, listing: Listing, horizon: int | None
) -> RankCalibration | None:
    """Refit `recommender` without some purchases, and fit a calibration to the ranks that it gives them.

    With dates, the last `horizon` days are held out. Otherwise one item per customer is, and the probability is that of
    being the customer's next item. Returns None unless there are both positive and negative examples.
    """
    if horizon and cases.today is not None:
        window = Window(cases, cases.today, horizon)
        training = window.earlier
        held_out = window.during.matrix
    else:
        training = HoldOutItem().build_splits(cases)[0].training
        held_out = cases.matrix - training.matrix
    eligible = np.flatnonzero(training.sizes)
    if not len(eligible):
        return None
    sampled_customers = np.sort(
        eligible[np.argsort(training.hash_contents(0)[eligible], kind="stable")[:_MAX_CUSTOMER_COUNT]]
    )
    batches = CustomerBatches(FittedRecommender(recommender, training), sampled_customers, listing, horizon)
    examples = pd.concat(batches.map(partial(_build_examples, recommender, held_out), "Learning the chances"))
    if examples["was_bought"].nunique() < 2:
        return None
    return _fit_regression(examples)


def _fit_regression(examples: pd.DataFrame) -> RankCalibration:
    """Fit the calibration to `examples` from `_build_examples`, which must contain both classes."""
    features = examples[["log_rank", "log_size", "is_owned"]].to_numpy(float)
    weights = fit_logistic(
        np.column_stack([np.ones(len(features)), features]),
        examples["was_bought"].to_numpy(float),
        examples["weight"].to_numpy(float),
        prior=np.zeros(4),
        penalty=np.array([0, _L2_PENALTY, _L2_PENALTY, _L2_PENALTY]),
        max_step_count=_MAX_NEWTON_STEP_COUNT,
    )
    intercept, log_rank_weight, log_size_weight, owned_weight = weights.tolist()
    return RankCalibration(intercept, min(log_rank_weight, -_MIN_SLOPE), log_size_weight, owned_weight)


def _build_examples(recommender: Recommender, held_out: Sparse, queries: Queries) -> pd.DataFrame:
    """Return a training example for each sampled listed item: its features, its label and its sample weight."""
    scores = recommender.get_scores(queries).dense(queries.item_count)
    ranks = _rank_rows(scores)
    was_bought = held_out[queries.own_case][:, queries.partition.items].toarray() > 0
    # Low-ranked negatives are numerous and similar, so subsample them.
    sampling_rate = np.where(was_bought, 1, np.minimum(_MAX_UNSAMPLED_RANK / ranks, 1))
    is_sampled = (scores > UNLISTED) & (np.random.default_rng(0).random(scores.shape) < sampling_rate)
    row, column = np.nonzero(is_sampled)
    return pd.DataFrame(
        {
            "log_rank": np.log(ranks[row, column]),
            "log_size": np.log1p(queries.verbosity[row]),
            "is_owned": queries.shown_in_partition.toarray()[row, column],
            "was_bought": was_bought[row, column],
            "weight": 1 / sampling_rate[row, column],
        }
    )


def _rank_rows(scores: Array) -> Array:
    """Return each cell's 1-based rank in its row. Ties get their mean rank, and so equal probabilities."""
    from scipy.stats import rankdata  # Slow to import.

    return rankdata(-scores.astype(np.float32), axis=1)
