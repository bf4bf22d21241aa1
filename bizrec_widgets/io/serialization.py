"""Serialize case bases as readable, versioned JSON and as workbooks."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from bizrec_widgets._utils import limits
from bizrec_widgets._utils.files import write_atomically
from bizrec_widgets._utils.output_paths import compute_digest, require_unchanged
from bizrec_widgets._utils.parsing.numbers import disambiguate_decimal
from bizrec_widgets._utils.serialization import encode_json_text, encode_workbook
from bizrec_widgets.cases.assembly import LINE_AMOUNTS, build_from_frames
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.columns import ITEM_AMOUNTS, find_amount_column
from bizrec_widgets.cases.schema.schema import parse_schema
from bizrec_widgets.cases.schema.sheet_format import to_schema_sheet
from bizrec_widgets.errors import InputError
from bizrec_widgets.io.readers.reading import read_bytes
from bizrec_widgets.io.recipe import Recipe

SUFFIX = ".bizrec"
FORMAT = "bizrec"
VERSION = 2


class _DigestRegistry:
    """The digest of each file as a case base, or any edit of it, last read or wrote it.

    Every edit of a loaded case base shares the same `sources` tuple, so the identity of that tuple is the key. A case
    base without sources is its own key.
    """

    def __init__(self) -> None:
        self._by_sources: dict[int, tuple[tuple[Path, ...], dict[Path, bytes]]] = {}
        self._by_cases: WeakKeyDictionary[CaseBase, dict[Path, bytes]] = WeakKeyDictionary()

    def _get_digests(self, cases: CaseBase) -> dict[Path, bytes]:
        """Return the digests of `cases` by path. The `sources` tuple is retained, so that its id is not reused."""
        if cases.sources:
            return self._by_sources.setdefault(id(cases.sources), (cases.sources, {}))[1]
        return self._by_cases.setdefault(cases, {})

    def record(self, cases: CaseBase, path: Path, content: bytes) -> None:
        """Record the digest of `content` as the current state of `path`."""
        self._get_digests(cases)[path.resolve()] = compute_digest(content)

    def get_digest(self, cases: CaseBase, path: Path) -> bytes | None:
        """Return the digest of `path` as this work last read or wrote it, or None."""
        return self._get_digests(cases).get(path.resolve())


_digest_registry = _DigestRegistry()


def is_saved_work(source: object) -> bool:
    """Return whether `source` is a path with the suffix `.bizrec`."""
    return isinstance(source, str | PathLike) and Path(source).suffix.casefold() == SUFFIX


def serialize_case_base(cases: CaseBase, work: Mapping[str, Any] | None = None) -> bytes:
    """Return the content of a `.bizrec` file, with one line per table row and each header first."""
    metadata = {
        "format": FORMAT,
        "version": VERSION,
        "name": cases.name,
        "schema": cases.schema.as_data(),
        "recipe": cases.import_recipe,
        "work": work,
    }
    encode_row = json.JSONEncoder(ensure_ascii=False).encode
    tables = []
    for role, frame in cases.tables().items():
        rows = ",\n   ".join(map(encode_row, [list(frame), *frame.to_numpy().tolist()]))
        tables.append(f'  "{role}": [\n   {rows}\n  ]')
    unclosed_metadata = json.dumps(metadata, ensure_ascii=False, indent=1).removesuffix("\n}")
    return encode_json_text(unclosed_metadata + ',\n "tables": {\n' + ",\n".join(tables) + "\n }\n}\n")


def save_case_base(cases: CaseBase, path: Path, overwrite: bool = False) -> Path:
    """Write a `.bizrec` file or a workbook.

    Without `overwrite`, an existing file is replaced only if it is unchanged since `cases` last read or wrote it, or
    already has the new content. A read-only file is never replaced.
    """
    path = path.expanduser()
    if not is_saved_work(path) and path.suffix.casefold() != ".xlsx":
        raise InputError(f"end the name with {SUFFIX} or .xlsx.", file=str(path))
    content = serialize_case_base(cases) if is_saved_work(path) else serialize_workbook(cases)
    check_target = partial(require_unchanged, path, content, _digest_registry.get_digest(cases, path))
    written = write_atomically(
        path,
        content,
        check_target=None if overwrite else check_target,
        read_back=_read_back_cases if is_saved_work(path) else _read_back_workbook,
    )
    _digest_registry.record(cases, written, content)
    return written


def _read_back_cases(path: Path) -> CaseBase:
    """Read a `.bizrec` file without recording its digest."""
    return deserialize_case_base(parse_saved_work(read_saved_bytes(path), path), path)


def _read_back_workbook(path: Path) -> CaseBase:
    """Import a workbook as `load` does, whatever the suffix of `path`."""
    from bizrec_widgets.io.preview import preview_workbook  # Avoids a circular import.

    return preview_workbook(path).load()


def serialize_workbook(cases: CaseBase) -> bytes:
    """Return the tables and the schema as a workbook of text cells, which `load` reads back unchanged."""
    tables = cases.tables()
    for role, frame in tables.items():
        cell_count = (len(frame) + 1) * frame.shape[1]
        if cell_count > limits.MAX_CELL_COUNT:
            problem = (
                f"the table {role!r} has {cell_count:,} cells, and at most {limits.MAX_CELL_COUNT:,} can be read back."
            )
            raise InputError(f"{problem} Save it as {SUFFIX} instead.")
    numeric_columns: dict[str, Sequence[str | None]] = {
        "cases": [
            name for name, kind in cases.kinds.items() if kind.is_numeric and not cases.schema.attribute(name).levels
        ],
        "selections": list(LINE_AMOUNTS),
        "items": [find_amount_column(cases.items, amount) for amount in ITEM_AMOUNTS],
    }
    for role, headers in numeric_columns.items():
        if role in tables:
            frame = tables[role]
            tables[role] = frame.assign(
                **{name: frame[name].map(disambiguate_decimal) for name in frame if name in headers}
            )
    return encode_workbook(tables | {"schema": to_schema_sheet(cases.schema)}, SUFFIX)


def build_template_workbook() -> bytes:
    """Return a workbook with example rows for the user to overwrite."""
    cases = {
        "case_id": ["1", "2"],
        "customer": ["First client", "Second client"],
        "process": ["Sales", "Sales"],
        "industry": ["Retail", "Insurance"],
        "goal": ["Grow revenue in the stores", "Keep the customers we have"],
        "employees": ["120", "900"],
        "items": ["Revenue; Gross margin; Store", "Revenue; Churn rate"],
    }
    taxonomy = {
        "node": ["Services", "Retail", "Insurance"],
        "parent": ["", "Services", "Services"],
        "similarity": ["0.4", "", ""],
    }
    return encode_workbook({"cases": pd.DataFrame(cases), "taxonomy": pd.DataFrame(taxonomy)}, SUFFIX)


def read_saved_bytes(path: Path) -> bytes:
    """Read a `.bizrec` or model file, within the size limit for saved files."""
    return read_bytes(path, limits.MAX_SAVED_FILE_MB)


def parse_saved_work(content: bytes, path: Path) -> dict[str, Any]:
    """Parse a `.bizrec` file, adding the keys that older versions lack. `version` is unchanged."""
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not saved work, or it is damaged ({error}).", file=str(path)) from None
    if not isinstance(data, dict) or data.get("format") != FORMAT or not isinstance(data.get("version"), int):
        raise InputError("this is not saved work of this workbench.", file=str(path))
    if data["version"] > VERSION:
        problem = f"a newer version saved this, in format {data['version']}. Upgrade the workbench to open it."
        raise InputError(problem, file=str(path))
    # Version 1 has no import recipe. Its tables need no migration, and the workspace migrates its `work`.
    return {"recipe": None} | data


def read_cases(path: Path) -> CaseBase:
    """Read the case base in a `.bizrec` file. If the file has no `work`, the case base and its edits may overwrite
    it.
    """
    path = path.expanduser()
    content = read_saved_bytes(path)
    data = parse_saved_work(content, path)
    cases = deserialize_case_base(data, path)
    if not data.get("work"):
        _digest_registry.record(cases, path, content)
    return cases


def deserialize_case_base(data: Mapping[str, Any], path: Path) -> CaseBase:
    """Build the case base from the result of `parse_saved_work`."""
    try:
        frames = {role: pd.DataFrame(rows[1:], columns=rows[0], dtype=object) for role, rows in data["tables"].items()}
        types = {pd.api.types.infer_dtype(frame[name], skipna=False) for frame in frames.values() for name in frame}
        if not types <= {"string", "empty"}:
            raise ValueError("a cell is not text")
        recipe = Recipe.from_data(data["recipe"]).as_data() if data.get("recipe") else None
        cases = build_from_frames(str(data["name"]), frames, parse_schema(data["schema"]), f"{path}, ")
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"this saved work is damaged ({error!r}). Open an earlier copy.", file=str(path)) from None
    return replace(cases, sources=(path.resolve(),), import_recipe=recipe)
