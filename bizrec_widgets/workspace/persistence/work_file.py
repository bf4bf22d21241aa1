"""Track the files of a workspace, and detect saves that would overwrite other changes."""

from collections.abc import Container
from pathlib import Path
from typing import NamedTuple
from weakref import ref

from bizrec_widgets._utils.output_paths import compute_digest, require_unchanged
from bizrec_widgets.cases.casebase import CaseBase


class _FileSnapshot(NamedTuple):
    """A file's digest and case base when it was last read or written."""

    digest: bytes
    cases: ref[CaseBase]


class WorkFile:
    """The files that one piece of work was read from or written to. `path` is the most recent."""

    def __init__(self) -> None:
        self.path: Path | None = None
        self._snapshots: dict[Path, _FileSnapshot] = {}

    def record_snapshot(self, path: Path, content: bytes, cases: CaseBase) -> None:
        """Record that `path` contains `content`, which serialises `cases`."""
        self.path = path.resolve()
        self._snapshots[self.path] = _FileSnapshot(compute_digest(content), ref(cases))

    def check_overwrite(self, path: Path, content: bytes, ancestors: Container[CaseBase]) -> None:
        """Raise `FileConflictError` if writing `content` to `path` would lose data.

        `ancestors` holds the current case base and those in the undo history. If the saved case base is not among them,
        the file contains edits that have been undone.
        """
        snapshot = self._snapshots.get(path.resolve())
        if snapshot is not None and snapshot.cases() not in ancestors:
            require_unchanged(path, content, reason="the file holds changes to the cases that have been undone here.")
        else:
            require_unchanged(path, content, snapshot.digest if snapshot else None)
