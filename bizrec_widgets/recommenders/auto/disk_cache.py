"""A disk cache of `Auto`'s trained models, shared between processes.

A file contains weights and feature names, but no case data. Only the user can read the directory. If a file cannot be
read or written, the model is trained as on a cache miss.
"""

import logging
import tempfile
from functools import cache
from hashlib import sha256
from pathlib import Path

import platformdirs

from bizrec_widgets._utils.state_format import CorruptStateError, deserialize_state, serialize_state
from bizrec_widgets.cases.casebase import CaseBase

MAX_SIZE_BYTES = 20 * 2**20  # A model takes 20 to 80 kB.
_SCORING_PACKAGES = ("recommenders", "scoring", "attributes", "embeddings", "cases")
log = logging.getLogger("bizrec_widgets")


def get_cache_directory() -> Path:
    return platformdirs.user_cache_path("bizrec_widgets") / "auto"


def get_model_path(cases: CaseBase, model_key: str) -> Path:
    """Return the cache file for `model_key`, specific to `cases` and to the current source code."""
    key = sha256(f"{cases.fingerprint} {_hash_source_code()} {model_key}".encode()).hexdigest()
    return get_cache_directory() / f"{key[:40]}.state"


@cache
def _hash_source_code() -> str:
    """Return a hash of the source files that the trained weights depend on."""
    root = Path(__file__).parents[2]
    digest = sha256()
    for package in _SCORING_PACKAGES:
        for source in sorted((root / package).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()


def read_model[T](path: Path, model_class: type[T]) -> T | None:
    """Return the model stored at `path`, or None if the file is missing or corrupt."""
    try:
        return deserialize_state(path.read_bytes(), model_class)
    except (OSError, CorruptStateError) as error:
        log.debug("Auto retrains, because it cannot read the cache file %s: %s", path, error)
        return None


def write_model(path: Path, model: object) -> None:
    """Write `model` atomically and prune the cache. I/O errors are only logged."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
            temporary_path = Path(temporary_directory, path.name)
            temporary_path.touch(mode=0o600)
            temporary_path.write_bytes(serialize_state(model))
            temporary_path.replace(path)
        _prune(path.parent)
    except OSError as error:
        log.debug("Auto cannot write the cache file %s: %s", path, error)


def _prune(directory: Path) -> None:
    """Delete the oldest models until the rest fit in `MAX_SIZE_BYTES`."""
    statuses = {path: path.stat() for path in directory.glob("*.state")}
    total_bytes = 0
    for path in sorted(statuses, key=lambda path: statuses[path].st_mtime_ns, reverse=True):
        total_bytes += statuses[path].st_size
        if total_bytes > MAX_SIZE_BYTES:
            path.unlink(missing_ok=True)
