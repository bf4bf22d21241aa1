"""An import is unsaved work until it is saved."""

import bizrec_widgets as bz


def test_open_marks_imported_cases_unsaved_and_saved_work_saved(tmp_path):
    workspace = bz.Workspace()
    workspace.open("travel")
    assert workspace.unsaved
    workspace.undo()
    assert not workspace.unsaved
    workspace.redo()
    path = workspace.save(tmp_path / "travel.bizrec")
    assert not workspace.unsaved
    workspace.open(str(path))
    assert not workspace.unsaved
    workspace.close()
