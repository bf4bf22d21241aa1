"""Train the holdings model on leave-one-out queries."""

from dataclasses import dataclass

import numpy as np

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.parallel import get_thread_count, limit_blas_threads, map_in_threads
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.recommenders.auto.holdings.evidence import PRIOR, compute_linear_estimates, gather_evidence
from bizrec_widgets.recommenders.auto.holdings.neighbour_training import VotingExamples, fit_feature_weights
from bizrec_widgets.recommenders.auto.holdings.simulated_sessions import (
    QueryBudget,
    SimulatedSessions,
    plan_sessions,
    select_held_out_cases,
)
from bizrec_widgets.recommenders.auto.ranking.examples import RankingExamples
from bizrec_widgets.recommenders.auto.ranking.ranker import Ranker, fit_ranker
from bizrec_widgets.recommenders.auto.sampling import assign_nested_folds, rank_by_content, rank_groups

NEIGHBOUR_BUDGET = QueryBudget(max_query_count=750, min_query_count=20, max_cell_count=40_000_000, cells_per_item=5)
ITEM_FEATURE_COUNT = 15  # The approximate number of neighbour features that are not attribute similarities.
RANKER_BUDGET = QueryBudget(max_query_count=12_000, min_query_count=600, max_cell_count=60_000_000, cells_per_item=12)
RANKER_QUERIES_PER_CASE = 3


@dataclass(frozen=True, eq=False)
class HoldingsModel:
    """The trained model of which items a company holds."""

    feature_weights: dict[str, float]  # of the soft neighbours
    ranker: Ranker


def fit_holdings(cases: CaseBase, excluded_folds: tuple[int, ...] = ()) -> HoldingsModel:
    """Fit the soft neighbours' weights and then the ranker, without the nested folds `excluded_folds`."""
    if excluded_folds:
        cases = cases.without(cases.case_ids[np.isin(assign_nested_folds(cases), excluded_folds)])
    if not cases.sizes.any():
        return HoldingsModel({}, fit_ranker([], PRIOR))
    ranks = rank_by_content(cases)
    groups = rank_groups(cases, ranks)
    held_out = select_held_out_cases(cases, ranks, Cache())

    def build_voting_examples(batch: SimulatedSessions) -> VotingExamples:
        queries, relevant_items = batch.simulate()
        training_cases = queries.case_base
        case_ranks = ranks if training_cases is cases else queries.fit_case_base(rank_by_content)
        return VotingExamples.from_queries(
            queries, compute_linear_estimates(queries).probabilities, relevant_items, case_ranks
        )

    def build_ranking_examples(batch: SimulatedSessions) -> RankingExamples:
        queries, relevant_items = batch.simulate()
        evidence = gather_evidence(queries, [feature_weights])
        case_indices = batch.case_indices[queries.profile]
        return RankingExamples.from_evidence(
            evidence, relevant_items, case_keys=ranks[case_indices], validation_groups=groups[case_indices]
        )

    with track_progress("Training Auto", 3) as step, limit_blas_threads():
        feature_count = ITEM_FEATURE_COUNT + sum(len(kind.similarity_powers) for kind in cases.kinds.values())
        # These examples are all in memory at once, with a table for each feature.
        budget = NEIGHBOUR_BUDGET._replace(cells_per_case=feature_count)
        batches = plan_sessions(cases, held_out, budget, min_level_count=1, seed=0)
        voting_batches = map_in_threads("Asking", build_voting_examples, batches, get_thread_count())
        feature_weights = fit_feature_weights(voting_batches)
        del voting_batches
        step()
        batches = plan_sessions(cases, held_out, RANKER_BUDGET, RANKER_QUERIES_PER_CASE, seed=1)
        examples = map_in_threads("Asking", build_ranking_examples, batches, get_thread_count())
        step()
        return HoldingsModel(feature_weights, fit_ranker(examples, PRIOR))
