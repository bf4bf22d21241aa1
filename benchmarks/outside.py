"""Third-party models adapted to `Recommender`, so that they are evaluated on the same splits and queries."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import lightgbm
import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse
from sklearn.neural_network import MLPClassifier

import bizrec_widgets as bz
from bizrec_widgets.scoring.scores import UNLISTED, Scores
from bizrec_widgets.scoring.similarity.encoding import FeatureEncoder

CANDIDATE_COUNT = 150


@dataclass(frozen=True)
class ExternalRecommender(bz.Recommender):
    """Adapter for `fit_model(partition, *settings)`, which returns a function from queries to dense scores.

    A query whose scores are all 0 falls back to popularity.
    """

    fit_model: Callable
    settings: tuple = ()
    subtracts = False

    def score(self, queries):
        """Fit the model once per partition, and score `queries`."""
        with warnings.catch_warnings(action="ignore"):
            scores = queries.fit_partition(self.fit_model, *self.settings)(queries)
        scores = np.array(scores, dtype=float, order="C")
        scores[~scores.any(axis=1)] = queries.partition.popularity
        return Scores.from_table(queries, scores)


def to_csr_matrix(array):
    """Convert `array` to the float32 and int32 CSR matrix that implicit and LightFM require."""
    array = sparse.csr_array(array, dtype=np.float32)
    return sparse.csr_matrix((array.data, array.indices.astype(np.int32), array.indptr.astype(np.int32)), array.shape)


def fit_als(partition, factors, regularization):
    """Fit implicit's alternating least squares. Each query is folded in."""
    model = AlternatingLeastSquares(factors, regularization, alpha=2, random_state=0, num_threads=1)
    model.fit(to_csr_matrix(partition.matrix), show_progress=False)
    return lambda queries: (
        model.recalculate_user(np.arange(len(queries)), to_csr_matrix(queries.shown_in_partition))
        @ model.item_factors.T
    )


def fit_implicit_bpr(partition, factors, regularization):
    """Fit implicit's BPR. It has no fold-in, so it scores only training customers."""
    model = BayesianPersonalizedRanking(factors, regularization=regularization, random_state=0, num_threads=1)
    model.fit(to_csr_matrix(partition.matrix), show_progress=False)
    return lambda queries: model.user_factors[queries.own_case] @ model.item_factors.T


def _compute_ease_weights(history, ridge):
    """Return [items, items]: the ridge regression of each item on all others."""
    gram = (history.T @ history).toarray().astype(np.float32)
    identity = np.eye(len(gram), dtype=np.float32)
    inverse = np.linalg.inv(gram + ridge * identity)
    return identity - inverse / np.diag(inverse)


def fit_ease(partition, ridge):
    """Fit EASE on the binary case-item matrix."""
    weights = _compute_ease_weights(partition.matrix, ridge)
    return lambda queries: queries.shown_in_partition @ weights


def fit_item_knn(partition, neighbours):
    """Fit implicit's cosine item kNN."""
    model = CosineRecommender(K=neighbours, num_threads=1)
    model.fit(to_csr_matrix(partition.matrix).astype(float), show_progress=False)
    return lambda queries: (queries.shown_in_partition @ model.similarity).toarray()


def _build_masked_training_set(partition, repeat_count):
    """Repeat each case `repeat_count` times, with its attributes and a random subset of its items as features.

    Return the features, the target items of each row, and a function from queries to features.
    """
    rng = np.random.default_rng(0)
    encoding = FeatureEncoder(partition)
    cases = np.tile(np.arange(len(partition.cases)), repeat_count)
    items = partition.matrix[cases].toarray()
    shown_fractions = np.minimum(rng.choice([0, 2, 5, 10], len(cases)) / items.sum(axis=1).clip(1), 0.8)
    shared_columns = np.flatnonzero((encoding.cases != 0).sum(axis=0) > 1)

    def stack_features(attributes, shown):
        """Concatenate the attribute columns shared by at least two cases with the `shown` items."""
        return to_csr_matrix(sparse.hstack([attributes[:, shared_columns].minimum(1), sparse.csr_array(shown)]))

    def encode_queries(queries):
        return stack_features(
            encoding.encode(queries.values, queries.profile_count)[queries.profile], queries.shown_in_partition
        )

    shown = np.where(rng.random(items.shape) < shown_fractions[:, None], items, 0)
    return stack_features(encoding.cases[cases], shown), items, encode_queries


def fit_lightfm(partition, components, epochs):
    """Fit LightFM with the WARP loss on attributes and shown items."""
    from lightfm import LightFM  # Optional: it is hard to build, and no other model needs it.

    features, items, encode_queries = _build_masked_training_set(partition, 2)
    model = LightFM(components, loss="warp", learning_rate=0.03, user_alpha=1e-6, random_state=0)
    model.fit(sparse.coo_matrix(items), user_features=features, epochs=epochs)
    return lambda queries: encode_queries(queries) @ model.user_embeddings @ model.item_embeddings.T + model.item_biases


def fit_mlp(partition, penalty, steps):
    """Fit scikit-learn's multilayer perceptron from attributes and shown items to all items."""
    features, items, encode_queries = _build_masked_training_set(partition, 4)
    epochs = max(steps * 200 // len(items), 1)
    model = MLPClassifier([256], alpha=penalty, max_iter=epochs, learning_rate_init=0.003, random_state=0)
    model.fit(features, items)
    return lambda queries: model.predict_proba(encode_queries(queries))


def _sum_purchase_weights(cases, weights):
    """Return [cases, items]: the sum of `weights`, one per selection, over the purchases."""
    return sparse.csr_array((np.where(cases.purchases, weights, 0), cases.selected), shape=cases.matrix.shape)


def _compute_age_days(cases):
    """Return [selections]: the days before today. An undated selection is assigned the first day."""
    return cases.today - np.nan_to_num(cases.days, nan=cases.first_day)


def _compute_decayed_purchases(partition, half_life):
    """Return [partition cases, partition items]: purchase counts that decay with `half_life` days."""
    cases = partition.case_base
    return _sum_purchase_weights(cases, 0.5 ** (_compute_age_days(cases) / half_life))[partition.cases][
        :, partition.items
    ]


def fit_recent_ease(partition, ridge, half_life):
    """Fit EASE on time-decayed purchases. Scores are multiplied by the square root of the item's trend."""
    history = _compute_decayed_purchases(partition, half_life).minimum(1)
    trend = _compute_decayed_purchases(partition, 20).sum(axis=0)
    weights = _compute_ease_weights(history, ridge)
    return lambda queries: history[queries.own_case] @ weights * (trend / partition.popularity) ** 0.5


def fit_repurchase_baseline(partition, half_life, power):
    """Score by the customer's time-decayed purchases, times the item's recent sales to the `power`."""
    history = _compute_decayed_purchases(partition, half_life)
    trend = _compute_decayed_purchases(partition, 20).sum(axis=0)
    return lambda queries: history[queries.own_case].toarray() * trend**power


class CandidateGenerator:
    """The first stage of `TwoStageRecommender`, as of a case base's last day."""

    def __init__(self, cases):
        """Fit EASE, and compute the item and customer features."""
        age = _compute_age_days(cases)
        self.purchase_matrix = cases.matrix
        self.history = _sum_purchase_weights(cases, 0.5 ** (age / 90)).minimum(1).astype(np.float32)
        self.weights = _compute_ease_weights(self.history, 500)
        recent = _sum_purchase_weights(cases, 0.5 ** (age / 20))
        self.trend = (recent.sum(axis=0) / self.purchase_matrix.sum(axis=0).clip(1)) ** 0.5
        buyers = [(_sum_purchase_weights(cases, age < days) > 0).sum(axis=0) for days in (7, 30, 90, np.inf)]
        lines = _sum_purchase_weights(cases, np.ones(len(age)))
        self.item_features = [counts / max(counts.sum(), 1) for counts in buyers] + [self.trend]
        self.customer_features = [cases.sizes, recent.sum(axis=1)]
        mean_logs = {}
        for name, amounts in {"price": cases.prices, "value": cases.line_values}.items():
            logs = np.zeros(len(age)) if amounts is None else np.log(np.nan_to_num(amounts).clip(0.01))
            sums = _sum_purchase_weights(cases, logs)
            mean_logs[name] = [sums.sum(axis=axis) / lines.sum(axis=axis).clip(1) for axis in (0, 1)]
        self.item_price, self.customer_price = mean_logs["price"]
        self.item_features += [self.item_price, mean_logs["value"][0]]
        self.customer_features.append(mean_logs["value"][1])

    def generate_candidates(self, customers):
        """Return each customer's top new items by EASE × trend, [customers, candidates], and their 14 features."""
        scores = self.history[customers] @ self.weights
        trending = np.where(self.purchase_matrix[customers].toarray() > 0, -1, scores * self.trend)
        items = np.argsort(-trending, axis=1)[:, :CANDIDATE_COUNT]
        undecayed_scores = self.purchase_matrix[customers].astype(np.float32) @ self.weights
        features = [np.take_along_axis(table, items, axis=1) for table in (scores, trending, undecayed_scores)]
        features += [values[items] for values in self.item_features]
        features += [values[customers, None] for values in self.customer_features]
        features.append(self.item_price[items] - self.customer_price[customers, None])
        return items, np.stack(np.broadcast_arrays(*features), axis=-1, dtype=np.float32)


def _fit_two_stage(cases, horizon):
    """Return the current candidate generator, and LightGBM trained on the candidates of up to three earlier windows."""
    features = []
    labels = []
    for offset_days in (horizon, 1.5 * horizon, 2 * horizon):
        start = cases.today - offset_days
        if start <= cases.first_day:
            break
        training_cases = cases.with_selections(~(cases.days > start))
        new_purchases = (
            cases.with_selections((cases.days > start) & (cases.days <= start + horizon)).matrix > training_cases.matrix
        )
        customers = np.flatnonzero((np.diff(new_purchases.indptr) > 0) & (training_cases.sizes > 0))
        items, table = CandidateGenerator(training_cases).generate_candidates(customers)
        features.append(table.reshape(-1, table.shape[-1]))
        labels.append(np.take_along_axis(new_purchases[customers].toarray(), items, axis=1).ravel())
    settings = {"objective": "binary", "learning_rate": 0.05, "min_data_in_leaf": 200, "feature_fraction": 0.7}
    settings |= {"num_threads": 1, "seed": 0, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(np.concatenate(features), np.concatenate(labels)), 200)
    return CandidateGenerator(cases), booster


@dataclass(frozen=True)
class TwoStageRecommender(bz.Recommender):
    """Cross-sell baseline: candidates by EASE × trend, re-ranked by LightGBM. It scores no restock listing."""

    subtracts = False

    def score(self, queries):
        """Score the candidates of known customers by predicted purchase probability."""
        generator, booster = queries.fit_case_base(_fit_two_stage, queries.horizon)
        scores = np.full((len(queries), len(queries.case_base.items)), UNLISTED)
        if queries.listing == "new":
            items, features = generator.generate_candidates(queries.own_case)
            probabilities = booster.predict(features.reshape(-1, features.shape[-1]), num_threads=1)
            np.put_along_axis(scores, items, probabilities.reshape(items.shape), axis=1)
        return Scores.from_table(queries, scores.take(queries.partition.items, axis=1))


def build_parameter_grid(fit_model, *settings):
    """Return a recommender for each combination of `settings`."""
    return [ExternalRecommender(fit_model, combination) for combination in product(*settings)]


UNDATED_BASELINES = {
    "ALS": build_parameter_grid(fit_als, [8, 32], [3, 30]),
    "EASE": build_parameter_grid(fit_ease, [20, 200, 2000]),
    "kNN": [
        *build_parameter_grid(fit_item_knn, [20, 200]),
        *(bz.Hybrid(bz.Popular(), bz.UserKNN(count), 0, 1) for count in (20, 100, 300)),
    ],
    "LightFM": build_parameter_grid(fit_lightfm, [32], [5, 20]),
    "MLP": build_parameter_grid(fit_mlp, [0.3, 3], [150, 500]),
}
DATED_BASELINES = {
    "implicit's BPR": build_parameter_grid(fit_implicit_bpr, [64], [0.01, 0.001]),
    "ALS": build_parameter_grid(fit_als, [16, 64], [30]),
    "EASE × trend": build_parameter_grid(fit_recent_ease, [200, 1000], [90]),
    "own purchases × trend": build_parameter_grid(fit_repurchase_baseline, [60, 120, 240], [0.1, 0.25, 0.4]),
    "two-stage LightGBM": [TwoStageRecommender()],
}
