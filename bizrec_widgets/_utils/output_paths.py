"""Checks that prevent an output file from overwriting other data."""

from collections.abc import Iterable
from hashlib import file_digest, sha256
from pathlib import Path

from bizrec_widgets.errors import InputError


class FileConflictError(InputError):
    """Saving would overwrite a file whose content differs from the last version read or written."""

    def __init__(self, reason: str, file: str) -> None:
        """`reason` is the sentence without the remedy, for a screen that offers its own."""
        super().__init__(f"{reason} Choose another name, or pass overwrite=True.", file=file)
        self.reason = reason


def compute_digest(content: bytes) -> bytes:
    """Return the digest that `require_unchanged` compares."""
    return sha256(content).digest()


def require_unchanged(
    path: Path, content: bytes, expected_digest: bytes | None = None, reason: str | None = None
) -> None:
    """Raise `FileConflictError` unless `path` is absent, already holds `content`, or has `expected_digest`.

    `expected_digest` is that of the file as the caller last read or wrote it. `reason` replaces the default message.
    """
    if not path.is_file():
        return
    with path.open("rb") as file:
        actual_digest = file_digest(file, sha256).digest()
    if actual_digest in (expected_digest, compute_digest(content)):
        return
    if expected_digest is None:
        default_reason = "a file with other content is there."
    else:
        default_reason = "the file has changed since this work last saw it, and now has other content."
    raise FileConflictError(reason or default_reason, file=str(path))


def check_output_path(path: Path, sources: Iterable[Path], overwrite: bool) -> None:
    """Raise `InputError` if `path` is one of `sources`, or exists and `overwrite` is false."""
    path = path.expanduser()
    try:
        path.stat()
    except FileNotFoundError:
        return
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"cannot be written ({reason}). Choose another place.", file=str(path)) from None
    if any(source.exists() and path.samefile(source) for source in sources):
        raise InputError("the result is made from this file. Choose another name for it.", file=str(path))
    if not overwrite:
        raise InputError("this file exists. Choose another name, or ask to overwrite it.", file=str(path))
