"""Content hashes: of a whole case base, to identify it, and of each case, to order cases independently of ids."""

import json
import os
import secrets
from collections.abc import Iterable, Mapping
from hashlib import blake2b

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.cases.schema.schema import Schema

_PROCESS_TOKEN = secrets.token_hex(8)


def compute_fingerprint(tables: Mapping[str, pd.DataFrame], schema: Schema) -> str:
    """Hash `tables` and `schema`, independently of the row order.

    A custom measure is code and cannot be hashed by behaviour, so it is hashed by identity within this process.
    """
    digest = blake2b(json.dumps(schema.as_data(), default=float).encode(), digest_size=16)
    for attribute in schema.attributes:
        if attribute.measure is not None:
            digest.update(f"{_PROCESS_TOKEN} {os.getpid()} {id(attribute.measure)}".encode())
    for role, frame in sorted(tables.items()):
        digest.update(json.dumps([role, len(frame), *frame.columns]).encode())
        digest.update(np.sort(hash_rows((frame[column].to_numpy() for column in frame), len(frame))).tobytes())
    return digest.hexdigest()


def hash_rows(columns: Iterable[Array], row_count: int, seed: int = 0) -> Array:
    """Return [rows]: a 64-bit hash of each row of `columns`, which is stable across processes."""
    hashes = np.full(row_count, seed % 2**64, dtype=np.uint64)
    for column in columns:
        hashes = pd.util.hash_array(hashes + np.uint64(1)) ^ pd.util.hash_array(column)
    return pd.util.hash_array(hashes)


def sum_hashes_by_group(hashes: Array, group_indices: Array, group_count: int) -> Array:
    """Return [groups]: the sum of `hashes` modulo 2**64, which is independent of their order."""
    sums = np.zeros(group_count, dtype=np.uint64)
    np.add.at(sums, group_indices, hashes)
    return sums
