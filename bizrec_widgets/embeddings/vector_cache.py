"""A size-bounded disk cache of sentence vectors, readable only by its owner. It stores hashes, never the texts."""

import logging
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from hashlib import blake2b
from pathlib import Path

import numpy as np
import platformdirs

from bizrec_widgets._utils.numeric.arrays import Array

MAX_VECTOR_BYTES = 250 * 2**20  # About 170,000 vectors of the default model.
_MAX_QUERY_KEY_COUNT = 500  # SQLite limits the number of parameters in a statement.

log = logging.getLogger("bizrec_widgets")


def get_cache_path() -> Path:
    return platformdirs.user_cache_path("bizrec_widgets") / "vectors" / "vectors.sqlite"


def load_vectors(fingerprint: bytes, texts: Sequence[str]) -> dict[str, Array]:
    """Return the cached vectors of `texts`, by text. `fingerprint` identifies the model."""
    texts_by_key = {_hash_text(fingerprint, text): text for text in texts}
    keys = list(texts_by_key)
    vectors = {}
    try:
        with _open_database() as database:
            for start in range(0, len(keys), _MAX_QUERY_KEY_COUNT):
                batch = keys[start : start + _MAX_QUERY_KEY_COUNT]
                placeholders = ", ".join("?" for _ in batch)
                for key, vector in database.execute(
                    f"SELECT key, vector FROM vectors WHERE key IN ({placeholders})", batch
                ):
                    vectors[texts_by_key[key]] = np.frombuffer(vector, dtype=np.float32)
    except (OSError, sqlite3.Error) as error:
        log.info("Cannot read the vector cache %s: %s", get_cache_path(), error)
    return vectors


def store_vectors(fingerprint: bytes, vectors: Mapping[str, Array]) -> None:
    """Store float32 `vectors`, keyed by text, and evict the oldest beyond `MAX_VECTOR_BYTES`."""
    rows = [(_hash_text(fingerprint, text), vector.tobytes()) for text, vector in vectors.items()]
    max_row_count = MAX_VECTOR_BYTES // len(rows[0][1])
    try:
        with _open_database() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            database.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [max_row_count])
    except (OSError, sqlite3.Error) as error:
        log.info("Cannot write the vector cache %s: %s", get_cache_path(), error)


@contextmanager
def _open_database() -> Iterator[sqlite3.Connection]:
    """Open the database for one transaction, creating it if necessary."""
    path = get_cache_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB)")
        yield database


def _hash_text(fingerprint: bytes, text: str) -> bytes:
    return blake2b(text.encode(errors="replace"), key=fingerprint, digest_size=16).digest()
