"""Equality for change detection."""

from collections.abc import Mapping


def is_same_value(first: object, second: object) -> bool:
    """Return whether two values are equal. Frames and arrays are compared by identity, and mappings in order."""
    if first is second:
        return True
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return is_same_value(list(first.items()), list(second.items()))
    if isinstance(first, tuple | list) and isinstance(second, tuple | list):
        return len(first) == len(second) and all(map(is_same_value, first, second, strict=True))
    if getattr(first, "ndim", 0) or getattr(second, "ndim", 0):
        return False
    try:
        return bool(first == second)
    except ValueError:  # A dataclass that contains a frame, such as `Tuning`, has no truth value for `==`.
        return False
