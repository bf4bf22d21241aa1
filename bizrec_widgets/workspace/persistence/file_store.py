"""The file store: saves a workspace's state, and exports and imports its settings."""

from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from bizrec_widgets._utils.files import verify_readable, write_atomically
from bizrec_widgets._utils.output_paths import require_unchanged
from bizrec_widgets.errors import InputError
from bizrec_widgets.io.serialization import SUFFIX, is_saved_work, serialize_case_base
from bizrec_widgets.workspace.persistence import settings_file
from bizrec_widgets.workspace.state.store import StateStore
from bizrec_widgets.workspace.state.work import parse_work, read_work


class FileStore:
    """Reads and writes the files of a `StateStore`, and tracks whether its state is saved."""

    def __init__(self, store: StateStore) -> None:
        self._store = store
        self._saved_state = store.state

    @property
    def has_unsaved_changes(self) -> bool:
        return self._store.cases is not self._saved_state.cases or self._store.work != self._saved_state.work

    def mark_saved(self) -> None:
        self._saved_state = self._store.state
        self._store.mark_changed("saved_state")

    def save_work(self, path: str | PathLike[str] | None, overwrite: bool) -> Path:
        """Write the cases and the work to `path` atomically. See `Workspace.save`."""
        store = self._store
        with store.batch():
            work_file = store.state.file
            target = Path(path or work_file.path or store.cases.name + SUFFIX).expanduser()
            if not is_saved_work(target):
                raise InputError(f"end the name with {SUFFIX}.", file=str(target))
            content = serialize_case_base(store.cases, store.work.as_data())
            ancestors = [store.cases, *(step.state.cases for step in store.history.past)]
            check_target = None if overwrite else partial(work_file.check_overwrite, target, content, ancestors)
            written_path = write_atomically(target, content, check_target=check_target, read_back=read_work)
            work_file.record_snapshot(target, content, store.cases)
            store.mark_changed("file")
            self.mark_saved()
            return written_path

    def prepare_download(self) -> bytes:
        """Return the verified contents of a `.bizrec` file, and mark the state as saved."""
        with self._store.batch():
            content = serialize_case_base(self._store.cases, self._store.work.as_data())
            path = Path(self._store.cases.name + SUFFIX)
            verify_readable(partial(parse_work, content, path), path, path)
            self.mark_saved()
            return content

    def serialize_settings(self) -> bytes:
        return settings_file.encode_settings(self._store.cases, self._store.work)

    def export_settings(self, path: str | PathLike[str], overwrite: bool) -> Path:
        target = Path(path).expanduser()
        content = self.serialize_settings()
        return write_atomically(
            target,
            content,
            check_target=None if overwrite else partial(require_unchanged, target, content),
            read_back=partial(settings_file.merge_settings_file, cases=self._store.cases, work=self._store.work),
        )

    def import_settings(self, path: str | PathLike[str]) -> None:
        store = self._store
        with store.start_transaction("Import settings"):
            cases, work = settings_file.merge_settings_file(Path(path).expanduser(), store.cases, store.work)
            store.state = replace(store.state, cases=cases, work=work)
