"""Replace a file atomically, under a lock, and only with content that can be read back."""

import os
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bizrec_widgets.errors import InputError

LOCK_TIMEOUT_SECONDS = 120.0
_LOCK_FILE_NAME = ".bizrec.lock"
_TOKEN_BYTE_COUNT = 8
_TEMPORARY_FILE_PATTERN = f".{'[0-9a-f]' * 2 * _TOKEN_BYTE_COUNT}.part"


def write_atomically(
    path: Path,
    content: bytes,
    *,
    check_target: Callable[[], object] | None = None,
    read_back: Callable[[Path], object] | None = None,
) -> Path:
    """Write `content` to a temporary file, rename it to `path`, and return the resolved path.

    `read_back` is the format's reader, and receives the temporary file. `check_target` runs just before the rename,
    under the same lock. If either raises `InputError`, or `path` is read-only, `path` is unchanged.
    """
    try:
        target = path.expanduser().resolve()
        if _is_read_only(target):
            raise InputError("this file is read-only, so it is not replaced. Choose another name.", file=str(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        with _lock_directory(target.parent), _create_temporary_file(target, content) as temporary_path:
            if read_back:
                verify_readable(lambda: read_back(temporary_path), temporary_path, path)
            if check_target:
                check_target()
            temporary_path.replace(target)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot be written ({reason}). Choose another place.", file=str(path)) from None
    return target


def verify_readable(read: Callable[[], object], read_path: Path, target: Path) -> None:
    """Call `read`, and report its `InputError` about `read_path` as a refusal to write `target`."""
    try:
        read()
    except InputError as error:
        reason = str(error).removeprefix(str(read_path)).lstrip(":, ")
        raise InputError(f"nothing was written, since the file would not open: {reason}", file=str(target)) from error


def _is_read_only(path: Path) -> bool:
    """Return whether `path` exists and is write-protected. The mode is checked too, since root passes `os.access`."""
    return path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & stat.S_IWUSR)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other writers from `directory`. The lock file is inside it, so other users and hosts share the lock."""
    import filelock  # Slow to import.

    lock_path = directory / _LOCK_FILE_NAME
    try:
        # The file is empty, and another user must be able to lock it after its owner was killed.
        lock = filelock.FileLock(lock_path, timeout=LOCK_TIMEOUT_SECONDS, mode=0o666).acquire()
    except filelock.Timeout:
        problem = f"another save in this directory did not finish within {LOCK_TIMEOUT_SECONDS:g} s. Save again."
        raise InputError(problem, file=str(directory)) from None
    with lock:
        try:
            yield
        finally:
            # Unlinking before the release is safe: a waiter that locks an unlinked inode retries. On Windows the
            # call fails, and filelock deletes the file itself.
            with suppress(OSError):
                lock_path.unlink()


@contextmanager
def _create_temporary_file(target: Path, content: bytes) -> Iterator[Path]:
    """Yield a synced file with `content` beside `target`, and delete it afterwards. Requires the directory's lock."""
    # With the lock held no other writer is active, so any existing temporary file is from a killed process.
    for stale_path in target.parent.glob(_TEMPORARY_FILE_PATTERN):
        with suppress(OSError):
            stale_path.unlink()
    temporary_path = target.with_name(f".{secrets.token_hex(_TOKEN_BYTE_COUNT)}.part")
    try:
        with temporary_path.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield temporary_path
    finally:
        temporary_path.unlink(missing_ok=True)
