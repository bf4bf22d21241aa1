"""The command trusts no code and no configuration in the working directory."""

import json
import subprocess
import sys

import nbformat
import pytest
from nbformat.sign import NotebookNotary

from bizrec_widgets.cli.launching.notebooks import get_or_create_notebook


@pytest.mark.parametrize("is_signed", [True, False])
def test_launcher_reuses_notebook_with_widget_state_only_if_signed(tmp_path, monkeypatch, is_signed):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    path = get_or_create_notebook(None, tmp_path)
    notebook = nbformat.read(path, 4)
    notebook.metadata["widgets"] = {}
    nbformat.write(notebook, path)
    if is_signed:
        with NotebookNotary() as notary:
            notary.sign(notebook)
    assert (get_or_create_notebook(None, tmp_path) == path) is is_signed


def test_a_command_ignores_numba_configuration_in_the_working_directory(tmp_path):
    (tmp_path / ".numba_config.yaml").write_text(json.dumps({"cache_dir": str(tmp_path / "cache")}))
    script = "from bizrec_widgets.cli import main; main()"
    command = [sys.executable, "-c", script, "recommend", "bi_consultancy", "-r", "hybrid"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert [path.name for path in tmp_path.iterdir()] == [".numba_config.yaml"]
