"""The `Auto` recommender, which needs no tuning.

Scoring has two stages. The first gathers `Evidence`: a rough estimate for every item, a shortlist of the top items, and
named features of those. The second, a trained `Ranker`, converts the features to probabilities.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.numeric.arrays import Array, SparseRows
from bizrec_widgets._utils.parallel import limit_blas_threads
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import validate_integer
from bizrec_widgets.recommenders.auto.forecast.cross_sell import compute_peer_weights
from bizrec_widgets.recommenders.auto.forecast.history import compute_default_horizon
from bizrec_widgets.recommenders.auto.forecast.model import ForecastTask
from bizrec_widgets.recommenders.auto.holdings.evidence import compute_linear_estimates, gather_evidence
from bizrec_widgets.recommenders.auto.holdings.model import HoldingsModel
from bizrec_widgets.recommenders.auto.holdings.neighbours import compute_neighbour_weights
from bizrec_widgets.recommenders.auto.models import AutoState, ModelStore
from bizrec_widgets.recommenders.auto.sampling import FOLD_COUNT, assign_nested_folds
from bizrec_widgets.recommenders.auto.training_queries import build_training_queries
from bizrec_widgets.recommenders.walk.random_walk import RandomWalk
from bizrec_widgets.scoring.neighbours.nearest import find_nearest_neighbours
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import Scores
from bizrec_widgets.scoring.similarity.weighted import Similarity

NO_RESTOCK_NOTE = "No customer has bought the same item twice, so there is no restock to forecast."


class Prediction(NamedTuple):
    """The probabilities for a batch of queries, and the parts of the first-stage estimate."""

    probabilities: Array  # [queries, partition items]
    compute_parts: Callable[[], dict[str, Array]]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Auto(Recommender):
    """Learn from the cases how to combine the other methods. The scores are probabilities.

    For a company that is described by its attributes and items, a score is the probability that it holds the item. For
    a known customer with dated purchases, it is the probability of a purchase within the horizon.

    Parameters
    ----------
    horizon : int, optional
        How many days ahead to forecast. By default 60, or a quarter of the dates' span if that is less. Under a
        `TimeSplit` it forecasts the hidden days. Without dates the horizon has no effect.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> cases = bz.sample("wholesale")
    >>> advice = bz.Auto(horizon=30).fit(cases).recommend(customer=cases.case_ids[0], n=3)
    >>> bool(advice["score"].between(0, 1).all())
    True
    """

    horizon: int | None = None

    caches_scores = True
    state_class = AutoState
    subtracts = True
    needs_refit_for_absent_cases = True
    has_probability_scores = True
    uses_rejections = True
    explaining_walk = RandomWalk()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.horizon is not None:
            object.__setattr__(self, "horizon", validate_integer("horizon", self.horizon, minimum=1))

    def horizon_for(self, cases: CaseBase) -> int | None:
        """Return the forecast horizon for known customers, in days.

        Parameters
        ----------
        cases : CaseBase
            The case base that it is fitted to.

        Returns
        -------
        int or None
            None if the cases have no dates, or too few days to forecast from.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.Auto().horizon_for(bz.sample("wholesale"))
        60
        """
        default = compute_default_horizon(cases)
        return (self.horizon or default) if default else None

    def can_score_new_items(self, cases: CaseBase) -> bool:
        """Return whether `cases` has a sentence model, with which new items are scored by name and description."""
        return bool(cases.sentence_model)

    def get_caveats(self, held_out: bool) -> tuple[str, ...]:
        """Describe how nested folds keep a held-out case out of training."""
        if not held_out:
            return ()
        return (
            f"nested: the evidence is exact leave-one-out, and the blend is learned in {FOLD_COUNT} grouped folds.",
        )

    def prepare(self, cases: CaseBase, cache: Cache) -> None:
        """Train the cross-sell model if `cases` has dates, else the holdings model. The others are trained lazily."""
        models = ModelStore.from_cache(cases, cache)
        models.uses_disk = True
        if self.horizon_for(cases) is None:
            models.get_holdings_model()
            return
        customer = np.array([cases.sizes.argmax()])
        partition = Partition(cases, cases.partitions[customer[0]], self.can_score_new_items(cases))
        queries = build_training_queries(cases, customer, partition, cases.matrix[customer], cache)
        self.score(replace(queries, own_case=customer, forecast=True))

    def get_fitted_state(self, cases: CaseBase, cache: Cache) -> AutoState:
        """Train and return every model that a query may need, for saving."""
        horizon = self.horizon_for(cases)
        models = ModelStore.from_cache(cases, cache)
        forecasts = [models.get_forecast_model(horizon, is_restock) for is_restock in (False, True) if horizon]
        return AutoState(models.get_holdings_model(), tuple(forecasts))

    def restore_state(self, state: AutoState, cases: CaseBase, cache: Cache) -> None:
        ModelStore.from_cache(cases, cache).restore(state)

    def score(self, queries: Queries) -> Scores:
        """Return each query's probabilities, as if its absent cases were not in the case base."""
        if not queries.item_count:
            return Scores.from_table(queries, np.empty((len(queries), 0)))
        horizon = self._resolve_query_horizon(queries)
        with limit_blas_threads():
            prediction = _forecast_purchases(queries, horizon) if horizon else _predict_holdings(queries)
        notes = dict.fromkeys(prediction.notes, np.full(len(queries), True))
        # Only single queries are explained, and the parts would keep large tables in memory.
        if len(queries) > 1:
            return replace(Scores.from_table(queries, prediction.probabilities), notes=notes)

        def compute_parts() -> dict[str, Array]:
            """Return the parts of the first-stage estimate, and the ranker's adjustment as `fine_tuning`."""
            tables = prediction.compute_parts()
            return tables | {"fine_tuning": prediction.probabilities - sum(tables.values())}

        return replace(Scores.from_table(queries, prediction.probabilities.copy()), parts=compute_parts, notes=notes)

    def find_top_neighbours(self, queries: Queries, count: int) -> SparseRows:
        """Return the cases with the largest vote weights: the soft neighbours, or the peers in a forecast."""
        horizon = self._resolve_query_horizon(queries)
        if horizon and queries.item_count:
            weights = compute_peer_weights(
                queries,
                ForecastTask.from_cases(queries.case_base, horizon, is_restock=False).get_market_statistics(queries),
            )
        else:
            feature_weights = [model.feature_weights for model in _get_holdings_models(queries)]
            weights = compute_neighbour_weights(
                queries, compute_linear_estimates(queries).probabilities, feature_weights
            )
        excluded = SparseRows.from_csr(queries.excluded_cases[queries.profile])
        return find_nearest_neighbours(Similarity.from_dense(weights), excluded, count).similarities

    def _resolve_query_horizon(self, queries: Queries) -> int | None:
        """Return the horizon in days if all `queries` are forecasts for known customers, else None."""
        if not queries.forecast or queries.absent.nnz or not np.isin(queries.own_case, queries.partition.cases).all():
            return None
        horizon = self.horizon_for(queries.case_base)
        if horizon is None or not queries.partition.matrix.nnz:
            return None
        return queries.horizon or horizon


def _predict_holdings(queries: Queries) -> Prediction:
    """Return the probability that each company holds each item."""
    models = _get_holdings_models(queries)
    evidence = gather_evidence(queries, [model.feature_weights for model in models])
    probabilities = np.empty(evidence.estimate.shape)
    for model in dict.fromkeys(models):
        rows = np.flatnonzero(np.array([other is model for other in models])[queries.profile])
        probabilities[rows] = model.ranker.predict_probabilities(evidence, rows)
    return Prediction(probabilities, evidence.compute_parts)


def _get_holdings_models(queries: Queries) -> list[HoldingsModel]:
    """Return, for each profile, a model trained without the folds that contain its absent cases."""
    models = ModelStore.from_cache(queries.case_base, queries.fit_cache)
    if not queries.absent.nnz:
        return [models.get_holdings_model()] * queries.profile_count
    folds = queries.fit_case_base(assign_nested_folds)
    absent_cases = np.split(queries.absent.indices, queries.absent.indptr[1:-1])
    return [
        models.get_holdings_model(excluded_folds=tuple(np.unique(folds[absent]).tolist())) for absent in absent_cases
    ]


def _forecast_purchases(queries: Queries, horizon: int) -> Prediction:
    """Return the probability of a purchase within `horizon` days, from cross-sell, restock or both by `listing`."""
    if queries.listing != "all":
        return _forecast_task(queries, horizon, is_restock=queries.listing == "own")
    cross_sell = _forecast_task(queries, horizon, is_restock=False)
    restock = _forecast_task(queries, horizon, is_restock=True)
    is_owned = queries.shown_in_partition.toarray() > 0

    def compute_parts() -> dict[str, Array]:
        """Return the restock parts for owned items and the cross-sell parts for the others."""
        cross_sell_parts = cross_sell.compute_parts()
        restock_parts = restock.compute_parts()
        return {
            name: np.where(is_owned, restock_parts.get(name, 0), cross_sell_parts.get(name, 0))
            for name in cross_sell_parts | restock_parts
        }

    return Prediction(np.where(is_owned, restock.probabilities, cross_sell.probabilities), compute_parts, restock.notes)


def _forecast_task(queries: Queries, horizon: int, is_restock: bool) -> Prediction:
    """Return the probabilities of either cross-sell or restock."""
    model = ModelStore.from_cache(queries.case_base, queries.fit_cache).get_forecast_model(horizon, is_restock)
    evidence = model.task.gather_evidence(queries)
    return Prediction(
        model.predict_probabilities(queries, evidence),
        evidence.compute_parts,
        () if model.ranker else (NO_RESTOCK_NOTE,),
    )
