"""Copy the course for students or for their teacher."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from bizrec_widgets._utils.files import write_atomically
from bizrec_widgets._utils.resources import get_resource_directory


class CopiedLessons(NamedTuple):
    """The paths that were written, and those that were skipped because they exist."""

    written: list[Path]
    skipped: list[Path]


def copy_lessons(output_directory: Path, solutions: bool = False) -> CopiedLessons:
    """Copy each lesson into `output_directory`, skipping existing files. `solutions` selects the teacher's version."""
    copied = CopiedLessons([], [])
    for lesson in sorted(get_resource_directory("notebooks").glob("[0-9]*.ipynb")):
        output_path = output_directory / (f"{lesson.stem}-solutions.ipynb" if solutions else lesson.name)
        if output_path.exists():
            copied.skipped.append(output_path)
            continue
        notebook = json.loads(lesson.read_bytes())
        notebook["cells"] = [cell for cell in notebook["cells"] if _should_include_cell(cell, solutions)]
        write_atomically(output_path, json.dumps(notebook, indent=1, ensure_ascii=False).encode())
        copied.written.append(output_path)
    return copied


def _should_include_cell(cell: dict[str, Any], solutions: bool) -> bool:
    """Return whether `cell` belongs in the copied notebook.

    The student's version has the cells tagged `answer`, and the teacher's those tagged `solution`. Cells tagged `test`
    are part of the test suite, and would fail after a slider move.
    """
    excluded_tags = {"test", "answer"} if solutions else {"test", "solution"}
    return excluded_tags.isdisjoint(cell["metadata"].get("tags", ()))
