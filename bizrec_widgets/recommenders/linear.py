"""Ridge regression on the attributes, conditioned on the residuals of the shown and rejected items.

The notation is that of `ridge`. A query with the features x has the prior m = xW. Let S be its shown and rejected
items, and y be 1 for a shown item and 0 for a rejected one. Conditioning on them gives the scores

    m + (y − m)ₛ (Cₛₛ + μI)⁻¹ Cₛ,

which is what a second ridge regression gives that has the items S as further features, with the penalty μ.

Absent cases are removed by the Sherman-Morrison-Woodbury formula. Let their features be Xᵣ, their residuals E,
and their leverage H = Xᵣ A⁻¹ Xᵣᵀ. Then subtract x A⁻¹ Xᵣᵀ (I − H)⁻¹ E from m, and Eᵀ (I − H)⁻¹ E from C.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets.recommenders.ridge import Covariance, Influence, fit_ridge
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import Scores
from bizrec_widgets.scoring.settings import Setting

ATTRIBUTE_PENALTY = Setting(
    "Attribute caution",
    "About how many cases must share a value before it counts in full.",
    slider=(0.5, 50, 0.5),
    allowed=(0.01, 1e9),
)
ITEM_PENALTY = Setting(
    "Item caution", "High lets the named items change the advice less.", slider=(1, 200, 1.0), allowed=(0.01, 1e9)
)
_MAX_CHUNK_CELL_COUNT = 2_000_000


class _Downdate(NamedTuple):
    """The terms that remove the absent cases of some profiles. Both are multiplied by a square root of (I − H)⁻¹."""

    residuals: Array  # [profiles, absent cases, partition items]: E
    query_leverage: Array  # [profiles, 1, absent cases]: x A⁻¹ Xᵣᵀ


@dataclass(frozen=True)
class Linear(Recommender):
    """Ridge regression from the attributes, the shown items and the rejected items to every other item.

    The score estimates the probability that the company has the item, though it can fall outside 0 to 1.

    Parameters
    ----------
    attribute_caution : float, default 20
        The ridge penalty on the attributes: about how many cases must share a value before it counts in full.
    item_caution : float, default 15
        The ridge penalty on the shown and the rejected items.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.Linear().fit(bz.sample())
    >>> list(model.recommend({"industry": "Energy"}, ["Revenue"]).columns)
    ['item', 'name', 'score', 'attributes', 'named_items']
    """

    attribute_caution: float = ATTRIBUTE_PENALTY.field(20.0)
    item_caution: float = ITEM_PENALTY.field(15.0)
    caches_scores = True
    subtracts = True

    def score(self, queries: Queries) -> Scores:
        """Return the prior from the attributes plus the shift from the shown and rejected items."""
        prior, (shift,) = self.compute_prior_and_shifts(queries, [self.item_caution])
        scores = Scores.from_table(queries, prior[queries.profile] + shift)
        if len(queries) > 1:  # Keeping the parts of a batch would triple its memory use.
            return scores
        return replace(scores, parts=lambda: {"attributes": prior, "named_items": shift})

    def compute_prior_and_shifts(self, queries: Queries, item_penalties: Sequence[float]) -> tuple[Array, Array]:
        """Return the prior, [profiles, partition items], and its shifts, [item penalties, queries, partition items]."""
        ridge = queries.fit_partition(fit_ridge, self.attribute_caution)
        features = ridge.encoding.encode(queries.values, queries.profile_count)
        prior = ridge.predict(features)
        shifts = np.zeros((len(item_penalties), len(queries), queries.item_count))
        feedback = queries.shown_in_partition  # Positive for a shown item, and negative for a rejected one.
        if queries.rejected is not None:
            feedback = feedback - queries.rejected_in_partition
        feedback_counts = np.diff(feedback.indptr)
        covariance = ridge.compute_covariance(np.unique(feedback.indices))

        # LAPACK solves many small systems of equal size in one call, so they are grouped by size.
        absent = queries.excluded_cases
        for profiles in _iter_equal_size_chunks(np.diff(absent.indptr), max(queries.item_count, features.shape[1])):
            absent_cases = absent[profiles].indices.reshape(len(profiles), -1)
            downdate = _compute_downdate(ridge.compute_influence(absent_cases, features[profiles]))
            prior[profiles] -= (downdate.query_leverage @ downdate.residuals)[:, 0]
            rows_with_feedback = np.flatnonzero(np.isin(queries.profile, profiles) & (feedback_counts > 0))
            for chunk in _iter_equal_size_chunks(feedback_counts[rows_with_feedback], feedback_counts.max()):
                rows = rows_with_feedback[chunk]
                absent_residuals = downdate.residuals[profiles.searchsorted(queries.profile[rows])]
                priors = prior[queries.profile[rows]]
                shifts[:, rows] = _compute_shifts(covariance, absent_residuals, feedback[rows], priors, item_penalties)
        return prior, shifts

    @property
    def uses_rejections(self) -> bool:
        """A rejected item is conditioned on as a 0, just as a shown one is as a 1."""
        return True


def _iter_equal_size_chunks(sizes: Array, cells_per_unit: int) -> Iterator[Array]:
    """Yield chunks of indices that have equal `sizes`. An index takes its size × `cells_per_unit` cells of a chunk."""
    for size in np.unique(sizes):
        indices = np.flatnonzero(sizes == size)
        chunk_count = math.ceil(len(indices) * int(size) * int(cells_per_unit) / _MAX_CHUNK_CELL_COUNT)
        yield from np.array_split(indices, min(max(chunk_count, 1), len(indices)))


def _compute_downdate(influence: Influence) -> _Downdate:
    """Multiply by a square root of (I − H)⁻¹. Inverting the Cholesky factor is faster than one solve per item."""
    root = np.linalg.inv(np.linalg.cholesky(np.eye(influence.leverage.shape[1]) - influence.leverage))
    return _Downdate(residuals=root @ influence.residuals, query_leverage=(root @ influence.query_leverage).mT)


def _compute_shifts(
    covariance: Covariance, absent_residuals: Array, feedback: Sparse, priors: Array, item_penalties: Sequence[float]
) -> Array:
    """Return [item penalties, queries, partition items]: the conditioning term.

    All rows of `feedback` must have the same number of entries.
    """
    query_count = feedback.shape[0]
    items = feedback.indices.reshape(query_count, -1)
    query_residuals = (feedback.data.reshape(items.shape) > 0) - np.take_along_axis(priors, items, axis=1)
    feedback_residuals = np.take_along_axis(absent_residuals, items[:, None, :], axis=2)
    feedback_covariance = covariance.gather_blocks(items) - feedback_residuals.mT @ feedback_residuals
    shifts = np.empty((len(item_penalties), *priors.shape))
    for shift, item_penalty in zip(shifts, item_penalties, strict=True):
        coefficients = np.linalg.solve(
            feedback_covariance + item_penalty * np.eye(items.shape[1]), query_residuals[:, :, None]
        )
        item_coefficients = sparse.csr_array(
            (coefficients.ravel(), feedback.indices, feedback.indptr), shape=feedback.shape
        )
        shift[:] = (
            covariance.multiply(item_coefficients) - ((feedback_residuals @ coefficients).mT @ absent_residuals)[:, 0]
        )
    return shifts
