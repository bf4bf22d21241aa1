"""The model file format. Loading executes no code from the file.

A model file is a zip archive:

    model.json       the format, its version, and the recommender's settings
    cases.bizrec     the case base, in the format of saved work
    state/N.zip      the fitted state of `recommender.family[N]`, if it has a `state_class`
"""

import io
import json
import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

from bizrec_widgets._utils import limits
from bizrec_widgets._utils.files import write_atomically
from bizrec_widgets._utils.output_paths import require_unchanged
from bizrec_widgets._utils.serialization import encode_json
from bizrec_widgets._utils.state_format import deserialize_state, serialize_state
from bizrec_widgets.errors import InputError
from bizrec_widgets.io import serialization
from bizrec_widgets.model.registry import from_json_data, is_serialisable, to_json_data
from bizrec_widgets.scoring.fitted import FittedRecommender
from bizrec_widgets.scoring.recommender import require_recommender

FORMAT = "bizrec model"
VERSION = 1  # Increment whenever the meaning of a recommender's state changes.
_MANIFEST_NAME = "model.json"
_CASES_NAME = "cases.bizrec"
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    AttributeError,
    RuntimeError,
    TypeError,
    ValueError,
)


def write_model_file(model: FittedRecommender, path: str | PathLike[str], overwrite: bool = False) -> Path:
    """Write a model as `Model.save` describes."""
    path = _validate_path(path)
    _require_serialisable(model)
    manifest = {"format": FORMAT, "version": VERSION, "recommender": to_json_data(model.recommender)}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_MANIFEST_NAME, encode_json(manifest))
        archive.writestr(_CASES_NAME, serialization.serialize_case_base(model.cases))
        for index, member in enumerate(model.recommender.family):
            if member.state_class is not None:
                archive.writestr(
                    f"state/{index}.zip", serialize_state(member.get_fitted_state(model.cases, model.cache))
                )

    def check_target() -> None:
        """Raise `InputError` if the write would replace a file that is not a model."""
        if not overwrite and not _is_model_file(path):
            require_unchanged(path, content.getvalue())

    return write_atomically(path, content.getvalue(), check_target=check_target, read_back=read_model_file)


def read_model_file(path: str | PathLike[str]) -> FittedRecommender:
    """Read a model file. Raise `InputError` if it is corrupt or has a newer format version."""
    path = _validate_path(path)
    content = serialization.read_saved_bytes(path)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _read_model(archive, path)
    except _UnsupportedModelError as error:
        raise InputError(str(error), file=str(path)) from None
    except _CORRUPTION_ERRORS as error:
        problem = f"this is not a saved model, or it is damaged ({error}). Use an earlier copy, or fit it again."
        raise InputError(problem, file=str(path)) from None


class _UnsupportedModelError(Exception):
    """The file is valid, but exceeds the size limit or has a newer format version."""


def _read_model(archive: zipfile.ZipFile, path: Path) -> FittedRecommender:
    manifest = _read_manifest(archive)
    saved_cases = json.loads(archive.read(_CASES_NAME))
    if manifest["version"] > VERSION or saved_cases["version"] > serialization.VERSION:
        raise _UnsupportedModelError("a newer version saved this model. Upgrade the workbench to load it.")
    cases = serialization.deserialize_case_base(saved_cases, path)
    recommender = require_recommender(from_json_data(manifest["recommender"]), "the saved method")
    recommender.check(cases)
    model = FittedRecommender(recommender, cases)
    for index, member in enumerate(recommender.family):
        if member.state_class is not None:
            state: object = deserialize_state(archive.read(f"state/{index}.zip"), member.state_class)
            member.restore_state(state, cases, model.cache)
    return model


def _read_manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    """Return the parsed `model.json`, after checking the archive's uncompressed size and format name."""
    megabytes = sum(member.file_size for member in archive.infolist()) / 2**20
    if megabytes > limits.MAX_SAVED_FILE_MB:
        raise _UnsupportedModelError(
            f"it unpacks to {megabytes:,.0f} MB, which is more than the limit of {limits.MAX_SAVED_FILE_MB:,}."
        )
    manifest = json.loads(archive.read(_MANIFEST_NAME))
    if manifest["format"] != FORMAT:
        raise ValueError(f"its format is {manifest['format']!r}")
    return manifest


def _validate_path(path: object) -> Path:
    if not isinstance(path, str | PathLike):
        raise InputError(f"`path` must be a string or a path, got {path!r}.")
    return Path(path).expanduser()


def _require_serialisable(model: FittedRecommender) -> None:
    """Raise `InputError` if the model uses a user-defined recommender or measure, since a model file stores no code."""
    if not is_serialisable(model.recommender):
        raise InputError(
            "a model with a recommender of your own cannot be saved, since a saved model holds no code. "
            "Save its cases, and fit it again from those."
        )
    if any(attribute.measure_name for attribute in model.cases.schema.attributes):
        raise InputError(
            "a model with a similarity measure of your own cannot be saved, since a saved model holds no code. "
            "Use a SimilarityTable or a SimilarityCurve, or fit it again each time."
        )


def _is_model_file(path: Path) -> bool:
    """Return whether `path` exists and holds a saved model."""
    try:
        with zipfile.ZipFile(path) as archive:
            _read_manifest(archive)
    except (OSError, _UnsupportedModelError, *_CORRUPTION_ERRORS):
        return False
    return True
