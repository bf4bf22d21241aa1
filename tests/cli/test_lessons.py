"""`bizrec lessons`. The lessons themselves are tested as notebooks."""

import re

import nbformat
import pytest
from click.testing import CliRunner
from nbclient import NotebookClient

from bizrec_widgets.cli import main
from bizrec_widgets.course import check


def run_lessons_command(output_directory, *options):
    stderr = CliRunner().invoke(main, ["lessons", str(output_directory), *options], catch_exceptions=False).stderr
    return stderr, [nbformat.read(path, 4) for path in sorted(output_directory.glob("*.ipynb"))]


def get_tagged_sources(notebook, tag):
    return [cell.source for cell in notebook.cells if tag in cell.metadata.get("tags", ())]


def test_lessons_include_solutions_only_in_teacher_version(tmp_path):
    _, student_notebooks = run_lessons_command(tmp_path / "student")
    _, teacher_notebooks = run_lessons_command(tmp_path / "teacher", "--solutions")
    assert len(student_notebooks) == len(teacher_notebooks) == 8
    for student, teacher in zip(student_notebooks, teacher_notebooks, strict=True):
        text = "\n".join(cell.source for cell in student.cells)
        assert "After this lesson you can" in text
        assert not re.search(r"\bassert\b", text + "\n".join(cell.source for cell in teacher.cells))
        assert (
            len(get_tagged_sources(student, "answer"))
            == text.count("check(")
            == len(get_tagged_sources(teacher, "solution"))
            == 2
        )
        assert not [solution for solution in get_tagged_sources(teacher, "solution") if solution in text]


def test_lessons_does_not_overwrite_existing_files(tmp_path):
    run_lessons_command(tmp_path)
    first_lesson_path = min(tmp_path.iterdir())
    first_lesson_path.write_text(
        changed := first_lesson_path.read_text(encoding="utf-8").replace("A ten-minute", "My"), encoding="utf-8"
    )
    assert "left 8 as they were" in run_lessons_command(tmp_path)[0]
    assert first_lesson_path.read_text(encoding="utf-8") == changed


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_lesson_checks_pass_after_settings_change(tmp_path):
    lesson = run_lessons_command(tmp_path, "--solutions")[1][3]
    cell_index = next(number for number, cell in enumerate(lesson.cells) if "bz.Calibrate" in cell.source)
    lesson.cells.insert(cell_index + 1, nbformat.v4.new_code_cell("panel.workspace.adjust(beta=0.9, neighbours=40)"))
    NotebookClient(lesson, timeout=300, store_widget_state=False).execute()
    verdicts = [cell.outputs[0].data["text/plain"] for cell in lesson.cells if cell.source.startswith("check(")]
    assert [verdict[:7] for verdict in verdicts] == ["✓ Right"] * 2


@pytest.mark.parametrize(
    ("exercise", "answer", "start"),
    [
        ("1.1", None, "Put"),
        ("1.1", "a quarter", "Not yet"),
        ("1.1", 0.25, "✓"),
        ("3.1", 7, "Not yet"),
        ("5.1", 0, "Not yet"),
    ],
)
def test_check_returns_feedback_for_any_answer_type(exercise, answer, start):
    assert check(exercise, answer).message.startswith(start)
