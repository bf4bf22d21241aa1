"""A small neural network that corrects the score of each shortlisted item.

The model must be smooth. Leave-one-out popularity is the item's count minus the label, so decision trees, which can
separate adjacent counts, recover the label from it. On dated purchases they memorise the training windows.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # It loads `scipy.special` on first use, which the first screen need not wait for.

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.recommenders.auto.ranking.examples import RankingExamples, compute_ranking_loss

FIRST_LAYER_SIZE = 48
SECOND_LAYER_SIZE = 24
MINIBATCH_QUERY_COUNT = 24
EPOCH_COUNT = 4
MIN_STEP_COUNT = 60
MAX_STEP_COUNT = 2000
LEARNING_RATE = 0.006  # The initial rate, which decays linearly to 0.
ADAM_BETA_1 = 0.9
ADAM_BETA_2 = 0.99
# Relative to the ranking loss, which is invariant to a shift of a query's scores.
CROSS_ENTROPY_WEIGHT = 0.1
STANDARD_DEVIATION_OFFSET = 0.1
_SCALING_QUERY_COUNT = 600


class Layers(NamedTuple):
    """Two hidden ReLU layers and a linear skip connection. All fields are views of one parameter vector."""

    first_weights: Array
    second_weights: Array
    output_weights: Array
    skip_weights: Array
    first_bias: Array
    second_bias: Array
    output_bias: Array

    @staticmethod
    def get_shapes(feature_count: int) -> dict[str, tuple[int, ...]]:
        """Return the shape of each field, by name."""
        return {
            "first_weights": (feature_count, FIRST_LAYER_SIZE),
            "second_weights": (FIRST_LAYER_SIZE, SECOND_LAYER_SIZE),
            "output_weights": (SECOND_LAYER_SIZE,),
            "skip_weights": (feature_count,),
            "first_bias": (FIRST_LAYER_SIZE,),
            "second_bias": (SECOND_LAYER_SIZE,),
            "output_bias": (1,),
        }

    @classmethod
    def count_parameters(cls, feature_count: int) -> int:
        return sum(math.prod(shape) for shape in cls.get_shapes(feature_count).values())

    @classmethod
    def from_parameters(cls, parameters: Array, feature_count: int) -> Layers:
        """Split `parameters` into views of the same memory."""
        views = {}
        start = 0
        for name, shape in cls.get_shapes(feature_count).items():
            views[name] = parameters[start : start + math.prod(shape)].reshape(shape)
            start += math.prod(shape)
        return cls(**views)

    def forward(self, inputs: Array) -> tuple[Array, Array, Array]:
        """Return the activations of both hidden layers and the output, [rows], for `inputs`, [rows, features]."""
        first_activations = inputs @ self.first_weights
        first_activations += self.first_bias
        np.maximum(first_activations, 0, out=first_activations)
        second_activations = first_activations @ self.second_weights
        second_activations += self.second_bias
        np.maximum(second_activations, 0, out=second_activations)
        return (
            first_activations,
            second_activations,
            second_activations @ self.output_weights + inputs @ self.skip_weights + self.output_bias,
        )


@dataclass(frozen=True, eq=False)
class Network:
    """A trained network, with the scaling of its inputs. All but `parameters` are [features]."""

    lowest: Array
    highest: Array
    mean: Array
    spread: Array
    parameters: Array

    def predict_correction(self, features: Array) -> Array:
        """Map `features`, [rows, features], to [rows]. Each feature is clipped to its range in training."""
        inputs = features.clip(self.lowest, self.highest)
        inputs -= self.mean
        inputs /= self.spread
        return Layers.from_parameters(self.parameters.astype(inputs.dtype), len(self.mean)).forward(inputs)[-1]


class Minibatch(NamedTuple):
    """The queries of one training step."""

    inputs: Array  # [queries × ranks, features], scaled
    base_scores: Array  # [queries, ranks]: what the network's output is added to
    is_relevant: Array  # [queries, ranks]
    is_valid: Array  # [queries, ranks]
    query_weights: Array  # [queries]


def compute_loss_and_gradient(parameters: Array, batch: Minibatch, decay: float) -> tuple[float, Array]:
    """Return the mean loss of the queries in `batch` plus the weight decay, and its gradient by backpropagation."""
    feature_count = batch.inputs.shape[1]
    layers = Layers.from_parameters(parameters, feature_count)
    first_activations, second_activations, output = layers.forward(batch.inputs)
    scores = batch.base_scores + output.reshape(batch.base_scores.shape)

    loss, score_gradient = compute_ranking_loss(scores, batch.is_relevant, batch.is_valid, batch.query_weights)
    probabilities = scipy.special.expit(scores)
    likelihood = np.where(batch.is_relevant, probabilities, 1 - probabilities)
    loss -= CROSS_ENTROPY_WEIGHT * np.log(likelihood[batch.is_valid].clip(1e-30)).sum()
    score_gradient += CROSS_ENTROPY_WEIGHT * np.where(batch.is_valid, probabilities - batch.is_relevant, 0)
    loss /= len(scores)

    output_gradient = score_gradient.ravel() / len(scores)
    second_gradient = output_gradient[:, None] * layers.output_weights
    second_gradient *= second_activations > 0
    first_gradient = second_gradient @ layers.second_weights.T
    first_gradient *= first_activations > 0

    gradient = np.empty_like(parameters)
    layer_gradients = Layers.from_parameters(gradient, feature_count)
    ones = np.ones_like(output_gradient)
    layer_gradients.first_weights[:] = batch.inputs.T @ first_gradient + decay * layers.first_weights
    layer_gradients.second_weights[:] = first_activations.T @ second_gradient + decay * layers.second_weights
    layer_gradients.output_weights[:] = output_gradient @ second_activations + decay * layers.output_weights
    layer_gradients.skip_weights[:] = output_gradient @ batch.inputs + decay * layers.skip_weights
    layer_gradients.first_bias[:] = ones @ first_gradient
    layer_gradients.second_bias[:] = ones @ second_gradient
    layer_gradients.output_bias[:] = output_gradient.sum()
    decayed = (layers.first_weights, layers.second_weights, layers.output_weights, layers.skip_weights)
    return float(loss + decay / 2 * sum(np.vdot(weights, weights) for weights in decayed)), gradient


def train_network(examples: RankingExamples, rows: Array, base_scores: Array, decay: float, seed: int) -> Network:
    """Fit a correction of `base_scores`, [queries, ranks], to the examples at `rows`, with Adam."""
    rng = np.random.default_rng(seed)
    network = _initialise_network(examples.take(rng.permutation(rows)[:_SCALING_QUERY_COUNT]), rng)
    parameters = network.parameters
    base_scores = base_scores.astype(np.float32)
    # As in MAP, each query has equal weight, regardless of its number of relevant items.
    query_weights = (examples.relevant_counts[rows].mean() / 2 / examples.relevant_counts.clip(1)).astype(np.float32)
    step_count = min(MIN_STEP_COUNT + EPOCH_COUNT * len(rows) // MINIBATCH_QUERY_COUNT, MAX_STEP_COUNT)
    mean_gradient = np.zeros_like(parameters)
    mean_square = np.zeros_like(parameters)
    with track_progress("Learning to rank", step_count) as step:
        for step_index in range(step_count):
            batch_rows = rng.choice(rows, MINIBATCH_QUERY_COUNT)
            inputs = examples.features[batch_rows].reshape(-1, len(network.mean)).astype(np.float32)
            inputs -= network.mean
            inputs /= network.spread
            batch = Minibatch(
                inputs,
                base_scores[batch_rows],
                examples.is_relevant[batch_rows],
                examples.is_valid[batch_rows],
                query_weights[batch_rows],
            )
            _, gradient = compute_loss_and_gradient(parameters, batch, decay)
            mean_gradient += (1 - ADAM_BETA_1) * (gradient - mean_gradient)
            mean_square += (1 - ADAM_BETA_2) * (gradient**2 - mean_square)
            unbiased_square = mean_square / (1 - ADAM_BETA_2 ** (step_index + 1))
            parameters -= (
                LEARNING_RATE * (1 - step_index / step_count) * mean_gradient / (np.sqrt(unbiased_square) + 1e-6)
            )
            parameters[np.abs(parameters) < 1e-12] = 0  # Decay leads to subnormal numbers, which are very slow.
            step()
    return network


def _initialise_network(sample: RankingExamples, rng: np.random.Generator) -> Network:
    """Return a network whose output is 0, with its input scaling fitted to `sample`."""
    features = sample.features[sample.is_valid].astype(np.float32)
    feature_count = features.shape[1]
    parameters = np.zeros(Layers.count_parameters(feature_count), np.float32)
    layers = Layers.from_parameters(parameters, feature_count)
    for hidden in (layers.first_weights, layers.second_weights):
        hidden[:] = rng.normal(0, len(hidden) ** -0.5, hidden.shape)
    return Network(
        lowest=features.min(axis=0),
        highest=features.max(axis=0),
        mean=features.mean(axis=0),
        spread=features.std(axis=0) + np.float32(STANDARD_DEVIATION_OFFSET),
        parameters=parameters,
    )
