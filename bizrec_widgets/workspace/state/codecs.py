"""JSON codecs for the fields of `Work`."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from bizrec_widgets.model import registry


class Codec(NamedTuple):
    """An encoder to JSON data and its inverse. Decoded values are validated separately."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def _to_json_data(value: Any) -> Any:
    """Recursively convert dataclasses and mappings to dictionaries, and tuples to lists."""
    if is_dataclass(value):
        return {member.name: _to_json_data(getattr(value, member.name)) for member in fields(value)}
    if isinstance(value, Mapping):
        return {key: _to_json_data(entry) for key, entry in value.items()}
    if isinstance(value, tuple | list):
        return [_to_json_data(entry) for entry in value]
    return value


JSON_CODEC = Codec(write=_to_json_data, read=lambda data: data)
REGISTRY_CODEC = Codec(write=registry.to_json_data, read=registry.from_json_data)  # Recommenders and protocols.


def make_dataclass_codec(dataclass_type: type) -> Codec:
    """Return the codec of a dataclass whose fields are JSON-compatible."""
    return Codec(write=_to_json_data, read=lambda data: dataclass_type(**data))


def make_mapping_codec(codec: Codec) -> Codec:
    """Return the codec of a mapping whose values all use `codec`."""
    return Codec(
        write=lambda mapping: {name: codec.write(value) for name, value in mapping.items()},
        read=lambda mapping: {name: codec.read(data) for name, data in mapping.items()},
    )
