"""Run a sentence model from its directory, without PyTorch: by ONNX Runtime, or in NumPy for a plain BERT."""

import importlib.util
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.embeddings.bert import Bert
from bizrec_widgets.embeddings.model_config import (
    POOLING_FUNCTIONS,
    ModelConfig,
    make_damaged_file_error,
    make_unsupported_error,
    read_model_config,
)

# In order of preference.
WEIGHT_FILES = (
    "onnx/model_quantized.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
    "model.safetensors",
)
_ONNX_INPUTS: dict[str, Callable[[Array], Array]] = {
    "input_ids": np.asarray,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
}
_ONNX_TOKEN_OUTPUTS = ("last_hidden_state", "token_embeddings")


def has_onnxruntime() -> bool:
    """Return whether onnxruntime is installed, without importing it."""
    return importlib.util.find_spec("onnxruntime") is not None


def import_onnxruntime() -> ModuleType:
    """Import onnxruntime with its telemetry disabled."""
    # Initialisation writes a device id and queues an event, before any API call could prevent that.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # The Windows ETW backend ignores the environment variable.
    return onnxruntime


def select_weight_file(filenames: Iterable[str]) -> str | None:
    """Return the preferred weight file among `filenames` that the installed libraries can load, or None."""
    available = set(filenames)
    loadable = (name for name in WEIGHT_FILES if not name.endswith(".onnx") or has_onnxruntime())
    return next((name for name in loadable if name in available), None)


def list_weight_files(directory: Path) -> list[str]:
    """List the entries of `WEIGHT_FILES` that exist in `directory`."""
    return [name for name in WEIGHT_FILES if (directory / name).is_file()]


def is_external_data(filename: str, weight_file: str) -> bool:
    """Return whether `filename` holds tensors of the ONNX graph `weight_file`, as model.onnx_data does."""
    return filename.startswith((f"{weight_file}_data", f"{weight_file}.data"))


def check_architecture(directory: Path, config: ModelConfig, weight_file: str) -> None:
    """Raise `InputError` if `weight_file` is in safetensors format and the model is not a plain BERT."""
    if not weight_file.endswith(".onnx") and not Bert.can_run(config.transformer):
        raise make_unsupported_error(
            directory,
            f"only a standard BERT encoder runs from {weight_file}, and this model "
            f"(`model_type` {config.transformer.get('model_type')!r}) needs an ONNX export and onnxruntime",
        )


class Network(Protocol):
    """A transformer that maps each token to a vector."""

    def encode_tokens(self, texts: Sequence[Array]) -> list[Array]:
        """Return a [tokens, dimensions] array for each array of token ids, independently of the other texts."""


class OnnxNetwork:
    """A transformer of any architecture, exported to ONNX."""

    def __init__(self, weights_path: Path) -> None:
        self._session = import_onnxruntime().InferenceSession(str(weights_path), providers=["CPUExecutionProvider"])
        self.input_names = [node.name for node in self._session.get_inputs()]
        output_names = [node.name for node in self._session.get_outputs()]
        self._output_name = next((name for name in output_names if name in _ONNX_TOKEN_OUTPUTS), output_names[0])

    def encode_tokens(self, texts: Sequence[Array]) -> list[Array]:
        """Encode one text at a time, since a quantised model's scaling depends on the whole batch."""
        vectors = []
        for token_ids in texts:
            inputs = {name: _ONNX_INPUTS[name](token_ids[None]) for name in self.input_names}
            vectors.append(self._session.run([self._output_name], inputs)[0][0])
        return vectors


class SentenceEncoder:
    """A model in the layout of sentence-transformers. Its weights are loaded when the first text needs them."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._config = read_model_config(directory)
        weight_file = select_weight_file(list_weight_files(directory))
        if weight_file is None:
            raise make_unsupported_error(directory, "it has no weight file that the installed libraries can load")
        check_architecture(directory, self._config, weight_file)
        self._weights_path = directory / weight_file
        self.dimensions = self._config.dimensions
        self.fingerprint = self._compute_fingerprint()

    def encode(self, texts: Sequence[str]) -> Array:
        """Return float32 [texts, dimensions] unit vectors. A text is truncated to the model's token limit."""
        token_ids = [self._tokenize(self._config.prompt + text) for text in texts]
        vectors = np.array([self._pool_tokens(tokens) for tokens in self._network.encode_tokens(token_ids)])
        return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)

    def _compute_fingerprint(self) -> bytes:
        """Hash everything that determines the vectors, as their cache key."""
        external_data = [
            path for path in self._weights_path.parent.iterdir() if is_external_data(path.name, self._weights_path.name)
        ]
        paths = [self._weights_path, self._directory / "tokenizer.json", *sorted(external_data)]
        versions = [(str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
        return blake2b(repr((versions, self._config)).encode(), digest_size=16).digest()

    def _tokenize(self, text: str) -> Array:
        """Return the token ids of `text`, special tokens included."""
        return np.array(self._tokenizer.encode(text.lower() if self._config.lowercases else text).ids, dtype=np.int64)

    def _pool_tokens(self, token_vectors: Array) -> Array:
        """Reduce [tokens, hidden size] to [dimensions] with the declared pooling modes."""
        if token_vectors.shape[1:] != (self._config.hidden_size,):
            raise make_unsupported_error(
                self._directory, f"expected one vector per token as its output, got the shape {token_vectors.shape}"
            )
        start = min(self._unpooled_token_count, len(token_vectors) - 1)
        positions = np.arange(start, len(token_vectors)) + 1
        pooled = [POOLING_FUNCTIONS[mode](token_vectors[start:], positions) for mode in self._config.pooling_modes]
        return np.concatenate(pooled)[: self.dimensions]

    @cached_property
    def _unpooled_token_count(self) -> int:
        """The number of leading tokens that pooling skips: the prompt's, if `include_prompt` is false."""
        if self._config.pools_prompt or not self._config.prompt:
            return 0
        prompt_ids = self._tokenize(self._config.prompt)
        has_end_token = prompt_ids[-1] in self._tokenize("")
        return len(prompt_ids) - has_end_token

    @cached_property
    def _tokenizer(self) -> Any:
        """The model's tokenizer, without padding and with its limit on the length."""
        from tokenizers import Tokenizer, Truncation

        path = self._directory / "tokenizer.json"
        try:
            tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # The library raises no narrower class.
            raise make_damaged_file_error(path, error) from error
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=self._config.max_token_count)
        return tokenizer.compile()

    @cached_property
    def _network(self) -> Network:
        """The transformer, with its weights."""
        try:
            if self._weights_path.suffix != ".onnx":
                return Bert(self._weights_path, self._config.transformer)
            network = OnnxNetwork(self._weights_path)
        except Exception as error:  # Neither library has a base class for its errors.
            raise make_damaged_file_error(self._weights_path, error) from error
        if unknown_inputs := [name for name in network.input_names if name not in _ONNX_INPUTS]:
            raise make_unsupported_error(self._directory, f"its ONNX input {unknown_inputs[0]!r} is not supported")
        return network
