"""Validate and replace the names of comparison rows and engagements."""

from collections.abc import Mapping

from bizrec_widgets.errors import InputError, suggest_spelling


def check_name_available(name: str, entries: Mapping[str, object]) -> None:
    """Raise `InputError` if `name` is empty or a key of `entries`."""
    if not name or name in entries:
        raise InputError(f"the name {name!r} is empty or taken. Choose another.")


def rename_key(entries: Mapping[str, object], old_name: str, new_name: str) -> dict[str, object]:
    """Return a copy of `entries` with one key renamed, preserving the order."""
    if old_name not in entries:
        raise InputError(f"there is nothing named {old_name!r}. {suggest_spelling(old_name, entries)}")
    if new_name != old_name:
        check_name_available(new_name, entries)
    return {new_name if name == old_name else name: value for name, value in entries.items()}
