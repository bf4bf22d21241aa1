"""Load the initial state of a workspace from a source."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError
from bizrec_widgets.io.loading import load, resolve_source_path, sample
from bizrec_widgets.io.serialization import is_saved_work, read_saved_bytes
from bizrec_widgets.workspace.state.history import State
from bizrec_widgets.workspace.state.work import Work, parse_work


@dataclass(frozen=True, eq=False)
class PendingImport:
    """An import that needs user input: its source, the `load` options so far, and the error that `load` raised."""

    source: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    question: InputError | None = None


def load_state(source: Any, remember_file: bool = True, **options: Any) -> State:
    """Return the state of saved work, or of other cases with default settings. `options` is passed to `load`."""
    if isinstance(source, str):
        source = resolve_source_path(source)
    if not is_saved_work(source):
        cases = source if isinstance(source, CaseBase) else load(source, **options)
        return State(cases, Work.create_default(cases))
    path = Path(source).expanduser()
    content = read_saved_bytes(path)
    state = State(*parse_work(content, path))
    if remember_file:
        state.file.record_snapshot(path, content, state.cases)
    return state


def load_state_or_defer_import(source: Any) -> tuple[State, PendingImport | None]:
    """Load `source`. If a data file raises `InputError`, return the sample as a placeholder and a `PendingImport`."""
    try:
        return load_state(source), None
    except InputError as question:
        path = Path(source).expanduser() if isinstance(source, str | PathLike) else None
        if path is None or is_saved_work(path) or not path.exists():
            raise
        return load_state(sample()), PendingImport(path, question=question)
