"""The encoding settings that a sentence model declares, in the file layout of sentence-transformers."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.errors import InputError

# Each function takes the token vectors [tokens, dimensions] and their 1-based positions [tokens].
POOLING_FUNCTIONS: dict[str, Callable[[Array, Array], Array]] = {
    "cls": lambda vectors, _: vectors[0],
    "max": lambda vectors, _: vectors.max(axis=0),
    "mean": lambda vectors, _: vectors.mean(axis=0),
    "mean_sqrt_len_tokens": lambda vectors, _: vectors.sum(axis=0) / np.sqrt(len(vectors)),
    "weightedmean": lambda vectors, positions: np.average(vectors, axis=0, weights=positions),
    "lasttoken": lambda vectors, _: vectors[-1],
}
# Older models declare their pooling with boolean flags. Several modes are concatenated in this order.
_POOLING_MODE_BY_FLAG = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_SUPPORTED_MODULES = ("Transformer", "Pooling", "Normalize")
_DEFAULT_MAX_TOKEN_COUNT = 256
_UNLIMITED_TOKEN_COUNT = 10**6  # A tokenizer without a limit stores 1e30 as `model_max_length`.
_PROMPT_FILE = "config_sentence_transformers.json"
CONFIG_FILES = ("config.json", "modules.json", "sentence_bert_config.json", "tokenizer_config.json", _PROMPT_FILE)


@dataclass(frozen=True)
class ModelConfig:
    """How a model turns a text into tokens, and its token vectors into one vector."""

    transformer: dict[str, Any]  # The content of config.json.
    hidden_size: int
    dimensions: int  # Of a sentence vector, after concatenation and truncation.
    pooling_modes: tuple[str, ...]
    prompt: str
    pools_prompt: bool
    lowercases: bool
    max_token_count: int


def read_model_config(directory: Path) -> ModelConfig:
    """Read the model's JSON files. Raise `InputError` for a declaration that is malformed or not implemented."""
    try:
        return _parse_model_config(directory)
    except (AttributeError, LookupError, TypeError) as error:
        raise make_unsupported_error(directory, f"its configuration is malformed ({error!r})") from error


def make_unsupported_error(directory: Path, reason: str) -> InputError:
    """Return the error for a model that would give wrong vectors."""
    return InputError(f"this sentence model cannot be run: {reason}. Choose another model.", file=str(directory))


def make_damaged_file_error(path: Path, error: Exception) -> InputError:
    """Return the error for a model file that cannot be parsed."""
    return InputError(f"this file of the model is damaged ({error}). Delete it and get it again.", file=str(path))


def _parse_model_config(directory: Path) -> ModelConfig:
    """Combine the JSON files with the precedence that sentence-transformers gives them."""
    transformer = _read_json(directory / "config.json")
    module = _read_json(directory / "sentence_bert_config.json")
    model = _read_json(directory / _PROMPT_FILE)
    pooling = _read_pooling_config(directory)
    pooling_modes = _parse_pooling_modes(directory, pooling)
    hidden_size = transformer.get("hidden_size") or transformer.get("dim")
    if not hidden_size:
        raise make_unsupported_error(directory, "config.json has neither `hidden_size` nor `dim`")
    if (task := module.get("transformer_task", "feature-extraction")) != "feature-extraction":
        raise make_unsupported_error(directory, f"`transformer_task` must be 'feature-extraction', got {task!r}")
    prompts, prompt_name = model.get("prompts") or {}, model.get("default_prompt_name")
    if prompt_name is not None and not isinstance(prompts.get(prompt_name), str):
        raise make_unsupported_error(directory, f"`default_prompt_name` is {prompt_name!r}, which is not in `prompts`")
    token_limit = module.get("max_seq_length") or _read_json(directory / "tokenizer_config.json").get(
        "model_max_length"
    )
    if not token_limit or token_limit > _UNLIMITED_TOKEN_COUNT:
        token_limit = _DEFAULT_MAX_TOKEN_COUNT
    pooled_size = hidden_size * len(pooling_modes)
    return ModelConfig(
        transformer=transformer,
        hidden_size=hidden_size,
        dimensions=min(pooled_size, model.get("truncate_dim") or pooled_size),
        pooling_modes=pooling_modes,
        prompt=prompts.get(prompt_name, ""),
        pools_prompt=bool(pooling.get("include_prompt", True)),
        lowercases=bool(module.get("do_lower_case")),
        max_token_count=min(token_limit, transformer.get("max_position_embeddings") or token_limit),
    )


def _read_pooling_config(directory: Path) -> Any:
    """Read the config of the pooling module that modules.json names, and refuse any module that is not implemented."""
    path = directory / "1_Pooling/config.json"
    for module in _read_json(directory / "modules.json"):
        package, _, class_name = module["type"].rpartition(".")
        if not package.startswith("sentence_transformers") or class_name not in _SUPPORTED_MODULES:
            raise make_unsupported_error(directory, f"the module {module['type']!r} is not supported")
        if class_name == "Pooling":
            path = directory / module["path"] / "config.json"
            if not path.is_file():
                raise make_unsupported_error(directory, f"the pooling config {module['path']}/config.json is missing")
    return _read_json(path)


def _parse_pooling_modes(directory: Path, pooling: dict[str, Any]) -> tuple[str, ...]:
    """Return the modes of `pooling_mode`, else those of the boolean flags, else mean pooling."""
    flags = [key for key, is_set in pooling.items() if key.startswith("pooling_mode_") and is_set]
    flagged_modes = [mode for flag, mode in _POOLING_MODE_BY_FLAG.items() if flag in flags]
    unknown_flags = [flag for flag in flags if flag not in _POOLING_MODE_BY_FLAG]
    declared = pooling.get("pooling_mode") or [*flagged_modes, *unknown_flags] or "mean"
    modes = (declared,) if isinstance(declared, str) else tuple(declared)
    for mode in modes:
        if mode not in POOLING_FUNCTIONS:
            raise make_unsupported_error(
                directory, f"`pooling_mode` must be one of {', '.join(POOLING_FUNCTIONS)}, got {mode!r}"
            )
    return modes


def _read_json(path: Path) -> Any:
    """Parse a JSON file. A missing file gives an empty dict."""
    try:
        return json.loads(path.read_bytes()) if path.is_file() else {}
    except ValueError as error:
        raise make_damaged_file_error(path, error) from error
