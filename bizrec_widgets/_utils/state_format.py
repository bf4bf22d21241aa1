"""Store fitted state as plain arrays and JSON. Reading it runs no code from the file.

State is a dataclass or a named tuple. Its fields hold arrays of numbers, numbers, text, None, other such classes, and
tuples, lists or text-keyed dicts of these. The reader names the class, and the type hints say what each field must be.
"""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeAliasType, get_args, get_origin, get_type_hints

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array

_LAYOUT_FILE_NAME = "layout.json"
_MAX_UNCOMPRESSED_BYTES = 2**31


class CorruptStateError(ValueError):
    """The bytes are not serialised state of the expected class."""


def serialize_state(state: object) -> bytes:
    """Return a zip archive with `layout.json` and one `.npy` file per array.

    >>> from typing import NamedTuple
    >>> class Line(NamedTuple):
    ...     slopes: Array
    ...     intercept: float | None
    >>> deserialize_state(serialize_state(Line(np.arange(2.0), None)), Line)
    Line(slopes=array([0., 1.]), intercept=None)
    """
    arrays: list[Array] = []
    layout = _flatten(state, arrays)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_LAYOUT_FILE_NAME), json.dumps(layout))
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w") as file:
                np.lib.format.write_array(file, array, allow_pickle=False)
    return content.getvalue()


def deserialize_state[T](content: bytes, state_class: type[T]) -> T:
    """Read an instance of `state_class` that `serialize_state` wrote. Raise `CorruptStateError` for other content."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNCOMPRESSED_BYTES:
                raise ValueError("it is too large")
            return _rebuild(json.loads(archive.read(_LAYOUT_FILE_NAME)), state_class, archive)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        MemoryError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise CorruptStateError(f"this is no stored {state_class.__name__}: {error}") from error


def _get_field_names(value_type: type) -> list[str] | None:
    """Return the field names of a dataclass or a named tuple, or None for any other class."""
    if is_dataclass(value_type):
        return [field.name for field in fields(value_type) if field.init]
    return list(value_type._fields) if hasattr(value_type, "_fields") else None


def _flatten(value: Any, arrays: list[Array]) -> object:
    """Convert `value` to JSON data. Each array is appended to `arrays` and replaced with its index."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, np.generic):
        return value.item()
    names = _get_field_names(type(value))
    if names is not None:
        return {name: _flatten(getattr(value, name), arrays) for name in names}
    if isinstance(value, Mapping):
        return {name: _flatten(member, arrays) for name, member in value.items()}
    if isinstance(value, tuple | list):
        return [_flatten(member, arrays) for member in value]
    return value


def _rebuild(data: Any, hint: Any, archive: zipfile.ZipFile) -> Any:
    """Convert the JSON `data` to a value of the type `hint`."""
    value_type = get_origin(hint) or hint
    type_arguments = get_args(hint)
    if isinstance(value_type, TypeAliasType):
        return _rebuild(data, value_type.__value__, archive)
    if value_type is UnionType:
        return _rebuild_union(data, type_arguments, archive)
    if value_type is np.ndarray:
        return np.lib.format.read_array(io.BytesIO(archive.read(f"{data['array']}.npy")), allow_pickle=False)
    names = _get_field_names(value_type)
    if names is not None:
        if sorted(_require_type(data, dict)) != sorted(names):
            raise ValueError(f"{value_type.__name__} must have the fields {names}, got {list(data)}")
        hints = get_type_hints(value_type)
        return value_type(**{name: _rebuild(data[name], hints[name], archive) for name in names})
    if value_type in (dict, Mapping):
        return {
            name: _rebuild(member, type_arguments[1], archive) for name, member in _require_type(data, dict).items()
        }
    if value_type is tuple and type_arguments[-1] is not Ellipsis:
        pairs = zip(_require_type(data, list), type_arguments, strict=True)
        return tuple(_rebuild(member, member_hint, archive) for member, member_hint in pairs)
    if value_type in (tuple, list, Sequence):
        rebuilt = [_rebuild(member, type_arguments[0], archive) for member in _require_type(data, list)]
        return rebuilt if value_type is list else tuple(rebuilt)
    return _require_type(data, (int, float) if value_type is float else value_type)


def _rebuild_union(data: Any, options: tuple[Any, ...], archive: zipfile.ZipFile) -> Any:
    """Convert `data` to the first type in `options` that it matches."""
    if data is None and NoneType in options:
        return None
    error_messages = []
    for option in options:
        try:
            return _rebuild(data, option, archive)
        except (LookupError, TypeError, ValueError) as error:
            error_messages.append(str(error))
    raise ValueError("; ".join(error_messages))


def _require_type(data: Any, expected_type: type | tuple[type, ...]) -> Any:
    """Return `data`. Raise `TypeError` unless it is an instance of `expected_type`."""
    if not isinstance(data, expected_type):
        raise TypeError(f"expected {expected_type}, got {type(data).__name__}")
    return data
