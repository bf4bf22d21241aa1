"""The exercises' checks and hints."""

import re
from pathlib import Path

import nbformat
import pytest

from bizrec_widgets.course import check

NOTEBOOK_DIRECTORY = Path(__file__).parents[1] / "notebooks"
CALL_WITH_ARGUMENTS = re.compile(r"[\w.]+\([^)]|\w=|\[")


@pytest.mark.parametrize(("answer", "expected"), [(0.979, True), (1, True), (0.99, False), (0.5, False)])
def test_both_echo_figures_are_accepted(answer, expected):
    assert check("5.2", answer).right is expected


@pytest.mark.parametrize("path", sorted(NOTEBOOK_DIRECTORY.glob("[0-9]*.ipynb")), ids=lambda path: path.stem)
def test_no_hint_contains_solution_code(path):
    source = "\n".join(cell.source for cell in nbformat.read(path, 4).cells)
    exercises = set(re.findall(r'check\("(.+?)"', source))
    assert exercises
    for exercise in exercises:
        hint = check(exercise, "incorrect").message
        assert not CALL_WITH_ARGUMENTS.search(re.sub(r"help\([\w.]+\)", "", hint)), hint
