"""A protocol that simulates a workshop: each held-out case accepts or rejects proposals over several rounds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, SparseRows, build_incidence_matrix
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, validate_choice, validate_integer
from bizrec_widgets.evaluation.metrics import MAX_CUT_OFF
from bizrec_widgets.evaluation.protocols.splits import Split
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut, Protocol
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.ranking.ordering import rank_items
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import UNLISTED, Scores

_MAX_ROUND_COUNT = 100


@dataclass(frozen=True)
class FeedbackRounds(Protocol):
    """Evaluate over several rounds, in which the held-out case accepts or rejects the proposed items.

    The case accepts the items that it holds, which are added to its query. It rejects the others, which are never
    proposed again. The metrics apply to the sequence of all proposals; the default is its average precision.

    Parameters
    ----------
    start : LeaveOneOut or HoldOutCases
        The held-out cases and their initial verbosities; by default all cases at verbosity 0.
    rounds : int
        The number of rounds.
    per_round : int
        The number of items proposed in each round.
    hears_no : bool
        Whether rejected items are passed to the recommender as evidence. Otherwise they are only skipped.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> result = bz.Experiment(bz.sample(), bz.FeedbackRounds()).run({"hybrid": bz.Hybrid()})
    >>> str(result.metrics[0]), result.by_round().shape
    ('map@40', (1, 8))
    """

    start: LeaveOneOut = field(default_factory=lambda: LeaveOneOut([0]))
    rounds: int = 8
    per_round: int = 5
    hears_no: bool = True
    level_name = "verbosity"

    def __post_init__(self) -> None:
        if not isinstance(self.start, LeaveOneOut) or self.start.count_query_items:
            raise InputError(
                f"`start` must be a bz.LeaveOneOut or bz.HoldOutCases with count_query_items=False, got {self.start!r}."
            )
        object.__setattr__(self, "rounds", validate_integer("rounds", self.rounds, minimum=1))
        object.__setattr__(self, "per_round", validate_integer("per_round", self.per_round, minimum=1))
        validate_choice("hears_no", self.hears_no, (False, True))
        if self.rounds > _MAX_ROUND_COUNT or self.proposal_count > MAX_CUT_OFF:
            raise InputError(
                f"`rounds` must be at most {_MAX_ROUND_COUNT} and `rounds` × `per_round` at most {MAX_CUT_OFF}, "
                f"got {self.rounds} × {self.per_round}."
            )

    @property
    def proposal_count(self) -> int:
        return self.rounds * self.per_round

    @property
    def metrics(self) -> tuple[str, ...]:  # type: ignore[override]
        """The average precision over all proposals."""
        return (f"map@{self.proposal_count}",)

    @property
    def unscored_reason(self) -> str:  # type: ignore[override]
        return self.start.unscored_reason

    @property
    def levels(self) -> Sequence[int]:
        """The initial verbosities."""
        return self.start.levels

    @property
    def sample_size(self) -> int | None:
        return self.start.sample_size

    @property
    def checkpoints(self) -> tuple[int, ...]:
        return tuple(range(self.per_round, self.proposal_count + 1, self.per_round))

    def build_splits(self, cases: CaseBase) -> list[Split]:
        """Return the splits of the first round."""
        return self.start.build_splits(cases)

    def score_queries(self, recommender: Recommender, queries: Queries, relevant_items: SparseRows) -> Scores:
        """Simulate all rounds. Scores decrease from `proposal_count` in the order of proposal."""
        is_relevant = relevant_items.to_csr(queries.item_count).astype(bool).toarray()
        proposal_ranks = np.zeros(is_relevant.shape, dtype=np.int32)  # 1-based; 0 if never proposed.
        initial_scores = recommender.get_scores(queries)
        self._record_proposals(proposal_ranks, rank_items(queries, initial_scores, self.per_round))
        # If the recommender ignores rejections as evidence, passing them only skips the items.
        passes_rejections = self.hears_no or not recommender.uses_rejections
        for proposed_count in self.checkpoints[:-1]:
            accepted = _expand_to_all_items(queries, (proposal_ranks > 0) & is_relevant)
            rejected = _expand_to_all_items(queries, (proposal_ranks > 0) & ~is_relevant)
            updated_queries = replace(
                queries,
                shown=queries.shown + accepted,
                verbosity=queries.verbosity + np.diff(accepted.indptr),
                rejected=rejected if passes_rejections else None,
            )
            length = self.per_round if passes_rejections else self.per_round + proposed_count
            self._record_proposals(
                proposal_ranks, rank_items(updated_queries, recommender.get_scores(updated_queries), length)
            )
            updated_queries.cache.clear()
        cells = np.where(proposal_ranks > 0, self.proposal_count + 1.0 - proposal_ranks, UNLISTED)
        return replace(Scores.from_table(queries, cells), silent=initial_scores.silent)

    def _record_proposals(self, proposal_ranks: Array, top_columns: Array) -> None:
        """Assign the next `proposal_ranks` to each query's first `per_round` entries of `top_columns` that have
        none.
        """
        is_new = (top_columns >= 0) & (np.take_along_axis(proposal_ranks, top_columns, axis=1) == 0)
        rank_in_round = is_new.cumsum(axis=1)
        rows, indices = np.nonzero(is_new & (rank_in_round <= self.per_round))
        previous_counts = proposal_ranks.max(axis=1, initial=0)
        proposal_ranks[rows, top_columns[rows, indices]] = previous_counts[rows] + rank_in_round[rows, indices]


def _expand_to_all_items(queries: Queries, mask: Array) -> Sparse:
    """Convert `mask` [queries, partition items] to a sparse matrix [queries, all items]."""
    rows, columns = np.nonzero(mask)
    return build_incidence_matrix(rows, queries.partition.items[columns], queries.shown.shape)
