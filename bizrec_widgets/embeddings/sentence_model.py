"""Locate and download sentence models, and embed texts with them.

Only `download` uses the network. Everything else reads a local directory or the hub client's cache, and no text leaves
the machine.
"""

import importlib.util
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from types import ModuleType

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.embeddings import vector_cache
from bizrec_widgets.embeddings.encoders import (
    WEIGHT_FILES,
    SentenceEncoder,
    check_architecture,
    is_external_data,
    list_weight_files,
    select_weight_file,
)
from bizrec_widgets.embeddings.model_config import CONFIG_FILES, read_model_config
from bizrec_widgets.errors import InputError, MissingDataError

# It embeds about fifty languages in one space, so that "Umsatz" is close to "revenue".
DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MODEL_DESCRIPTIONS = {
    DEFAULT_MODEL: "about 480 MB; it reads English, German, French and many other languages",
    "sentence-transformers/all-MiniLM-L6-v2": "about 90 MB; it reads English only",
    "Xenova/all-MiniLM-L6-v2": "about 25 MB; it reads English only",
}
_LIBRARIES = ("huggingface_hub", "safetensors", "tokenizers")
_MODULE_CONFIG = re.compile(r"[^/]+/config\.json")
_HUB_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)?")
_BATCH_TEXT_COUNT = 128


class MissingModelError(MissingDataError):
    """A sentence model or a library that runs it is not installed. The message says how to install it."""


def embed(texts: Iterable[str], model: str | None = None) -> Array:
    """Return unit vectors as float32 [texts, dimensions]. A blank text gives a zero vector.

    `model` is a hub name or a directory, by default `DEFAULT_MODEL`. The vectors are cached on disk.
    """
    encoder = _load_encoder(locate(model))
    sentences = [_to_sentence_case(text) for text in texts]
    distinct_texts = [text for text in dict.fromkeys(sentences) if text]
    vectors = vector_cache.load_vectors(encoder.fingerprint, distinct_texts)
    missing = sorted((text for text in distinct_texts if text not in vectors), key=len)
    starts = range(0, len(missing), _BATCH_TEXT_COUNT)
    with track_progress("Reading texts for their meaning", len(starts)) as advance_progress:
        for start in starts:
            batch = missing[start : start + _BATCH_TEXT_COUNT]
            encoded = dict(zip(batch, encoder.encode(batch), strict=True))
            vector_cache.store_vectors(encoder.fingerprint, encoded)
            vectors |= encoded
            advance_progress()
    vectors[""] = np.zeros(encoder.dimensions, dtype=np.float32)
    return np.array([vectors[text] for text in sentences], dtype=np.float32).reshape(len(sentences), encoder.dimensions)


def _to_sentence_case(text: str) -> str:
    """Capitalise the first letter, and lowercase the rest if `text` is all upper case.

    Other capitals are kept, since a multilingual model recognises "Kunde" far better than "kunde".
    """
    return text.capitalize() if text.isupper() else text[:1].upper() + text[1:]


def is_available(model: str | None = None) -> bool:
    """Return whether `model` and the libraries that run it are installed."""
    return not _list_missing_libraries() and _find_local_directory(model or DEFAULT_MODEL) is not None


def locate(model: str | None = None) -> Path:
    """Return the local directory of `model`. Raise `MissingModelError` if there is none."""
    model = model or DEFAULT_MODEL
    _require_libraries()
    directory = _find_local_directory(model)
    if directory is not None:
        return directory
    if _resolve_hub_name(model) is None:
        _check_onnxruntime(model, list_weight_files(Path(model).expanduser()))
        raise MissingModelError(
            f"the folder {model!r} holds no sentence model. It needs tokenizer.json, config.json and one of "
            f"{', '.join(WEIGHT_FILES)}."
        )
    command = "bizrec model get" if model == DEFAULT_MODEL else f"bizrec model get {model}"
    raise MissingModelError(
        f"comparing by meaning needs the sentence model {model!r}, which is not on this computer. "
        f"Download it once with `{command}`, or compare the column as text."
    )


def check_downloadable(model: str | None = None) -> None:
    """Raise `MissingModelError` if the extra is missing, or if `model` is a directory without a usable model."""
    _require_libraries()
    if _resolve_hub_name(model or DEFAULT_MODEL) is None:
        locate(model)


def describe_download(model: str | None = None) -> str:
    """Return what `download` would fetch and from where, without using the network."""
    name = _resolve_hub_name(model or DEFAULT_MODEL)
    if name is None:
        return f"{model} is a folder, so there is nothing to download."
    details = f" ({_MODEL_DESCRIPTIONS[name]})" if name in _MODEL_DESCRIPTIONS else ""
    return f"Downloads the sentence model {name} from huggingface.co{details}. None of your data is sent."


def download(model: str | None = None) -> Path:
    """Fetch the files of a model that are missing from the Hugging Face cache, and return its directory.

    Only its configuration, its tokenizer and one set of weights are fetched. No code is fetched or run.
    """
    model = model or DEFAULT_MODEL
    _require_libraries()
    name = _resolve_hub_name(model)
    if name is not None:
        cached_directory = _find_local_directory(model)
        try:
            # A snapshot directory is named after its commit. Pinning that keeps a cached model's vectors unchanged.
            _fetch_files(name, revision=cached_directory.name if cached_directory else None)
        except InputError:  # It is a ValueError, which the next clause would take for a failed download.
            raise
        except _get_download_error_types() as error:
            if cached_directory is None:
                reason = str(error).partition("\n")[0]
                raise InputError(
                    f"the model {name!r} could not be downloaded. Check its name and the connection. ({reason})"
                ) from error
    directory = locate(model)
    _load_encoder.cache_clear()  # An open encoder has not read the files that were just fetched.
    _load_encoder(directory)  # Reject an unsupported model now instead of at its first use.
    return directory


def _fetch_files(name: str, revision: str | None) -> None:
    """Download a model into the hub client's cache. The weight file comes last, since it marks the model complete."""
    hub = _import_hub()
    filenames = sorted(hub.list_repo_files(name, revision=revision))
    _check_onnxruntime(name, filenames)
    weight_file = select_weight_file(filenames)
    if weight_file is None or not {"tokenizer.json", "config.json"} <= set(filenames):
        raise InputError(f"{name!r} is no sentence model that can be run here. Choose one such as {DEFAULT_MODEL!r}.")
    config_files = [
        filename for filename in filenames if filename in CONFIG_FILES or _MODULE_CONFIG.fullmatch(filename)
    ]
    paths = {filename: hub.hf_hub_download(name, filename, revision=revision) for filename in config_files}
    # Refuse an unsupported model before its large files are downloaded.
    directory = Path(paths["config.json"]).parent
    check_architecture(directory, read_model_config(directory), weight_file)
    external_data = [filename for filename in filenames if is_external_data(filename, weight_file)]
    large_files = ["tokenizer.json", *external_data, weight_file]
    with track_progress("Downloading the sentence model", len(large_files)) as advance_progress:
        for filename in large_files:
            hub.hf_hub_download(name, filename, revision=revision)
            advance_progress()


def _check_onnxruntime(model: str, filenames: list[str]) -> None:
    """Raise `MissingModelError` if the only weights among `filenames` are in ONNX format and onnxruntime is missing."""
    if not set(filenames).isdisjoint(WEIGHT_FILES) and select_weight_file(filenames) is None:
        raise MissingModelError(
            f"the model {model!r} has only ONNX weights, and onnxruntime is not installed. Install it if it has a "
            f"build for this Python version, or choose a model with model.safetensors, such as {DEFAULT_MODEL!r}."
        )


def _import_hub() -> ModuleType:
    """Import the hub client with its telemetry disabled. It reads the variable once, on import."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub

    return huggingface_hub


def _get_download_error_types() -> tuple[type[Exception], ...]:
    """Return the exception types that the hub client raises for an unknown name, a failed connection or a full disk."""
    from huggingface_hub import errors

    # The client has changed its HTTP library between versions, so that library's base error is found through it.
    http_errors = [base for base in errors.HfHubHTTPError.__mro__ if base.__name__ == "HTTPError"]
    return (OSError, ValueError, *http_errors)


def _resolve_hub_name(model: str) -> str | None:
    """Return the full hub name of `model`, or None for a directory. The default owner is sentence-transformers."""
    if Path(model).expanduser().is_dir() or not _HUB_NAME.fullmatch(model):
        return None
    return model if "/" in model else f"sentence-transformers/{model}"


def _find_local_directory(model: str) -> Path | None:
    """Return the directory with a complete copy of `model`, or None, without using the network."""
    hub = _import_hub()
    name = _resolve_hub_name(model)
    if name is None:
        directory = Path(model).expanduser()
    else:
        tokenizer_path = hub.try_to_load_from_cache(name, "tokenizer.json")
        if not isinstance(tokenizer_path, str):
            return None
        directory = Path(tokenizer_path).parent
    has_config_files = (directory / "tokenizer.json").is_file() and (directory / "config.json").is_file()
    return directory.absolute() if has_config_files and select_weight_file(list_weight_files(directory)) else None


@lru_cache(maxsize=2)
def _load_encoder(directory: Path) -> SentenceEncoder:
    return SentenceEncoder(directory)


def _list_missing_libraries() -> list[str]:
    """List the libraries of the extra `meaning` that are not installed."""
    return [library for library in _LIBRARIES if importlib.util.find_spec(library) is None]


def _require_libraries() -> None:
    """Raise `MissingModelError` unless the extra `meaning` is installed."""
    if _list_missing_libraries():
        raise MissingModelError(
            "comparing by meaning needs the extra 'meaning'. In the project's checkout, run "
            '`pip install ".[meaning]"`, then get a model with `bizrec model get`.'
        )
