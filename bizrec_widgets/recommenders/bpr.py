"""Bayesian personalised ranking: latent factors that rank a case's items above all other items."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, SparseRows, hash_keys
from bizrec_widgets._utils.numeric.kernels import fast_kernel, inline_kernel
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import validate_integer
from bizrec_widgets.scoring.partition import Partition
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import Scores
from bizrec_widgets.scoring.settings import Setting

FACTORS = Setting("Factors", "How many hidden tastes describe customers and items.", (8, 256, 8), (1, 1024))
EPOCHS = Setting("Epochs", "How often training goes through all choices.", (5, 200, 5), (1, 10_000))
SHRINKAGE = Setting("Shrinkage", "High keeps the advice near what is popular.", (0, 0.2, 0.01), (0, 1))
_LEARNING_RATE = 0.05
_INITIAL_STANDARD_DEVIATION = 0.05
_FOLD_IN_EPOCH_COUNT = 20
# Knuth's linear congruential generator. Its high bits are the random ones, and each draw takes 24 of them.
_MULTIPLIER = np.uint64(6364136223846793005)
_INCREMENT = np.uint64(1442695040888963407)
_DRAW_BIT_COUNT = np.uint64(24)
_DRAW_MASK = np.uint64(2**24 - 1)


class ItemFactors(NamedTuple):
    """The trained item parameters."""

    factors: Array  # [partition items, factors]
    biases: Array  # [partition items]


class _SgdSettings(NamedTuple):
    """The settings of one call of `_run_sgd`."""

    epoch_count: int
    item_learning_rate: float  # 0 freezes the item parameters.
    shrinkage: float
    seed: int


@dataclass(frozen=True)
class BPR(Recommender):
    """Matrix factorisation for ranking: score = the query's factors · the item's factors + the item's bias.

    Negatives are drawn uniformly. A query is folded in: its factors are trained with the item factors frozen.

    Parameters
    ----------
    factors : int, default 64
        The length of each vector.
    epochs : int, default 40
        The number of passes over all selections.
    shrinkage : float, default 0.03
        The weight decay.
    seed : int, default 0
        Seeds the initial factors and the sampling. The result does not depend on the case ids.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> len(bz.BPR(factors=8, epochs=5).fit(bz.sample()).recommend(items=["Revenue"], n=3))
    3
    """

    factors: int = FACTORS.field(64)
    epochs: int = EPOCHS.field(40)
    shrinkage: float = SHRINKAGE.field(0.03)
    seed: int = 0
    caches_scores = True

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_integer("seed", self.seed)

    def score(self, queries: Queries) -> Scores:
        """Fold in each query, then multiply its factors by the item factors."""
        item_factors = queries.fit_partition(self.fit_item_factors)
        shown = SparseRows.from_csr(queries.shown_in_partition.sorted_indices())
        query_factors = np.zeros((len(queries), self.factors), np.float32)
        fold_in_settings = _SgdSettings(
            _FOLD_IN_EPOCH_COUNT, item_learning_rate=0.0, shrinkage=self.shrinkage, seed=self.seed % 2**31
        )
        _run_sgd(
            shown,
            np.arange(len(queries)),
            query_factors,
            item_factors,
            fold_in_settings,
            np.zeros(queries.item_count, bool),
        )
        return Scores.from_table(queries, query_factors.astype(float) @ item_factors.factors.T + item_factors.biases)

    def fit_item_factors(self, partition: Partition) -> ItemFactors:
        case_count, item_count = partition.matrix.shape
        generator = np.random.default_rng(self.seed)
        case_factors = generator.normal(0, _INITIAL_STANDARD_DEVIATION, (case_count, self.factors)).astype(np.float32)
        item_factors = generator.normal(0, _INITIAL_STANDARD_DEVIATION, (item_count, self.factors)).astype(np.float32)
        items = ItemFactors(item_factors, np.zeros(item_count, np.float32))
        rows = _sort_cases_by_content(partition)
        is_held = np.zeros(item_count, bool)
        with track_progress("Fitting BPR", self.epochs) as step:
            for _ in range(self.epochs):
                order = generator.permutation(case_count)
                epoch_settings = _SgdSettings(1, _LEARNING_RATE, self.shrinkage, seed=int(generator.integers(2**31)))
                _run_sgd(rows, order, case_factors, items, epoch_settings, is_held)
                step()
        return items

    @property
    def title(self) -> str:
        return "BPR"

    def get_used_evidence(self, cases: CaseBase) -> frozenset[str]:
        return frozenset([ITEMS])


def _sort_cases_by_content(partition: Partition) -> SparseRows:
    """Return the case-item rows sorted by a hash of their items, so that training does not depend on the case ids."""
    item_hashes = hash_keys(partition.case_base.item_ids[partition.items]) >> np.uint64(32)
    return SparseRows.from_csr(partition.matrix[np.argsort(partition.matrix @ item_hashes.astype(float))])


@inline_kernel
def _draw_index(state: np.uint64, lowest_bit: int, count: int) -> np.uint64:
    """Return an integer in [0, `count`) from the bits of the generator `state` that start at `lowest_bit`."""
    return (((state >> np.uint64(lowest_bit)) & _DRAW_MASK) * np.uint64(count)) >> _DRAW_BIT_COUNT


@fast_kernel
def _run_sgd(
    rows: SparseRows, order: Array, row_factors: Array, items: ItemFactors, settings: _SgdSettings, is_held: Array
) -> None:
    """Take gradient steps on log σ(positive item's score − negative item's score), for each row in `order`.

    A row's samples depend only on the seed and its items. `is_held` is a scratch buffer with one cell per item.
    """
    learning_rate = np.float32(_LEARNING_RATE)
    item_learning_rate = np.float32(settings.item_learning_rate)
    decay = np.float32(settings.shrinkage)
    biases = items.biases
    for row in order:
        held_items = rows.columns[rows.starts[row] : rows.starts[row + 1]]
        factors = row_factors[row]
        state = np.uint64(settings.seed)
        for item in held_items:
            is_held[item] = True
            state = state * np.uint64(1_000_003) + np.uint64(item)
        for _ in range(settings.epoch_count * len(held_items)):
            state = state * _MULTIPLIER + _INCREMENT
            positive = held_items[_draw_index(state, 16, len(held_items))]
            negative = _draw_index(state, 40, len(biases))
            if is_held[negative]:
                continue
            positive_factors = items.factors[positive]
            negative_factors = items.factors[negative]
            margin = biases[positive] - biases[negative]
            for j in range(len(factors)):
                margin += factors[j] * (positive_factors[j] - negative_factors[j])
            margin_gradient = np.float32(1 / (1 + math.exp(min(margin, 30))))
            for j in range(len(factors)):
                factors[j] += learning_rate * (
                    margin_gradient * (positive_factors[j] - negative_factors[j]) - decay * factors[j]
                )
            if item_learning_rate:
                for j in range(len(factors)):
                    positive_factors[j] += item_learning_rate * (
                        margin_gradient * factors[j] - decay * positive_factors[j]
                    )
                    negative_factors[j] -= item_learning_rate * (
                        margin_gradient * factors[j] + decay * negative_factors[j]
                    )
                biases[positive] += item_learning_rate * (margin_gradient - decay * biases[positive])
                biases[negative] -= item_learning_rate * (margin_gradient + decay * biases[negative])
        for item in held_items:
            is_held[item] = False
