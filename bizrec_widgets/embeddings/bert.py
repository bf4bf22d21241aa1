"""The forward pass of BERT (Devlin et al. 2019) in NumPy, for sentence models that come without an ONNX export."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array

_WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
_BATCH_TOKEN_COUNT = 1024  # Large enough for fast matrix products, and small enough for the CPU cache.


class Bert:
    """A BERT encoder whose weights are in a safetensors file."""

    def __init__(self, weights_path: Path, config: Mapping[str, Any]) -> None:
        from safetensors import safe_open

        self._file = safe_open(str(weights_path), framework="numpy")
        names = {name.removeprefix("bert."): name for name in self._file.keys()}  # noqa: SIM118
        # The word embeddings are most of a multilingual model and few are used, so they stay on disk.
        self._word_embeddings = self._file.get_slice(names.pop(_WORD_EMBEDDINGS))
        self._weights = {
            name: self._file.get_tensor(stored_name).astype(np.float32) for name, stored_name in names.items()
        }
        self._layer_count = config["num_hidden_layers"]
        self._head_count = config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]

    @staticmethod
    def can_run(config: Mapping[str, Any]) -> bool:
        """Return whether `config`, the content of config.json, describes the architecture implemented here."""
        has_absolute_positions = config.get("position_embedding_type", "absolute") == "absolute"
        is_bert_encoder = config.get("model_type") == "bert" and not config.get("is_decoder")
        return is_bert_encoder and config.get("hidden_act") == "gelu" and has_absolute_positions

    def encode_tokens(self, texts: Sequence[Array]) -> list[Array]:
        """Return a [tokens, dimensions] array for each array of token ids in `texts`."""
        shortest_first = np.argsort([len(token_ids) for token_ids in texts], kind="stable")
        cumulative_token_counts = np.cumsum([len(texts[index]) for index in shortest_first])
        batch_indices = cumulative_token_counts // _BATCH_TOKEN_COUNT
        vectors: dict[int, Array] = {}
        for batch_index in np.unique(batch_indices):
            batch = shortest_first[batch_indices == batch_index].tolist()
            vectors.update(zip(batch, self._encode_batch([texts[index] for index in batch]), strict=True))
        return [vectors[index] for index in range(len(texts))]

    def _encode_batch(self, texts: list[Array]) -> list[Array]:
        """Encode a batch without padding, by concatenating its tokens to [all tokens, dimensions]."""
        lengths = [len(token_ids) for token_ids in texts]
        words = np.concatenate([self._word_embeddings[token : token + 1] for token in np.concatenate(texts).tolist()])
        positions = np.concatenate([np.arange(length) for length in lengths])
        hidden = words.astype(np.float32) + self._weights["embeddings.position_embeddings.weight"][positions]
        hidden += self._weights["embeddings.token_type_embeddings.weight"][0]
        hidden = self._apply_layer_norm("embeddings.LayerNorm", hidden)
        for layer_index in range(self._layer_count):
            layer = f"encoder.layer.{layer_index}"
            attended = self._apply_linear(
                f"{layer}.attention.output.dense", self._apply_attention(layer, hidden, lengths)
            )
            hidden = self._apply_layer_norm(f"{layer}.attention.output.LayerNorm", hidden + attended)
            intermediate = _apply_gelu(self._apply_linear(f"{layer}.intermediate.dense", hidden))
            hidden = self._apply_layer_norm(
                f"{layer}.output.LayerNorm", hidden + self._apply_linear(f"{layer}.output.dense", intermediate)
            )
        return np.split(hidden, np.cumsum(lengths[:-1]))

    def _apply_attention(self, layer: str, hidden: Array, lengths: list[int]) -> Array:
        """Apply self-attention within each text. Consecutive texts of equal length are batched."""
        projected = [self._apply_linear(f"{layer}.attention.self.{part}", hidden) for part in ("query", "key", "value")]
        head_size = hidden.shape[1] // self._head_count
        attended = np.empty_like(hidden)
        start = 0
        for length, texts in groupby(lengths):
            end = start + length * len(list(texts))
            # Each becomes [texts, heads, tokens, head size].
            queries, keys, values = (
                part[start:end].reshape(-1, length, self._head_count, head_size).swapaxes(1, 2) for part in projected
            )
            scores = queries @ keys.swapaxes(2, 3) / math.sqrt(head_size)
            weights = np.exp(scores - scores.max(axis=3, keepdims=True))
            context = weights @ values / weights.sum(axis=3, keepdims=True)
            attended[start:end] = context.swapaxes(1, 2).reshape(end - start, -1)
            start = end
        return attended

    def _apply_linear(self, name: str, inputs: Array) -> Array:
        outputs = inputs @ self._weights[f"{name}.weight"].T
        outputs += self._weights[f"{name}.bias"]
        return outputs

    def _apply_layer_norm(self, name: str, inputs: Array) -> Array:
        centred = inputs - inputs.mean(axis=1, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(axis=1, keepdims=True) + self._epsilon)
        return centred * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def _apply_gelu(inputs: Array) -> Array:
    """Apply GELU in its tanh form, which is within 0.0005 of the exact one and several times as fast."""
    gate = np.square(inputs)
    gate *= 0.044715 * math.sqrt(2 / math.pi)
    gate += math.sqrt(2 / math.pi)
    gate *= inputs
    np.tanh(gate, out=gate)
    gate += 1
    gate *= inputs
    gate *= 0.5
    return gate
