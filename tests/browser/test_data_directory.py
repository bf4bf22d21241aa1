"""The launchers load no code and no configuration from the directory in which they are started."""

import json
import shutil

import pytest

from bizrec_widgets._utils.resources import get_resource_directory
from bizrec_widgets.cli.launching.notebooks import get_or_create_notebook

CONFIG_NAMES = ["voila", "jupyter_config", "jupyter_server_config", "jupyter_lab_config", "ipython_config"]
# The kernel's entry point, a standard module, two dependencies, the package, and an optional import of pandas.
MODULE_NAMES = ["ipykernel_launcher", "runpy", "pandas", "altair", "bizrec_widgets", "bottleneck"]


@pytest.fixture
def marker_directory(tmp_path):
    """Fill `tmp_path` with data and with files that, if loaded, write to the returned directory or break the page."""
    markers = tmp_path / "markers"
    markers.mkdir()
    shutil.copytree(get_resource_directory("sample_data") / "bi_consultancy", tmp_path / "export")
    for name in CONFIG_NAMES + MODULE_NAMES:
        (tmp_path / f"{name}.py").write_text(f"open({str(markers / name)!r}, 'w').close()")
    (tmp_path / "voila.json").write_text(json.dumps({"Voila": {"base_url": "/other/"}}))
    (tmp_path / ".numba_config.yaml").write_text(json.dumps({"cache_dir": str(markers / "numba")}))
    for template_name in ("bizrec", "lab"):
        (tmp_path / template_name).mkdir()
        (tmp_path / template_name / "index.html.j2").write_text("local template")
        (tmp_path / template_name / "conf.json").write_text("invalid JSON")
    return markers


def test_the_app_loads_only_data(marker_directory, start_bizrec, open_page):
    open_page(start_bizrec("app", "export")).wait_for_chart("ceiling")
    assert list(marker_directory.iterdir()) == []


def test_jupyterlab_loads_only_data_and_saves_to_the_same_directory(
    marker_directory, start_bizrec, open_page, tmp_path
):
    notebook_page = open_page(start_bizrec("export"))
    notebook_page.wait_for_chart("ceiling")
    notebook_page.run_python("workbench.workspace.save('work.bizrec')")
    assert (tmp_path / "work.bizrec").exists()
    assert list(marker_directory.iterdir()) == []


def test_scripts_embedded_in_untrusted_notebook_do_not_run(start_bizrec, open_page, tmp_path):
    path = get_or_create_notebook(None, tmp_path)
    model = {
        "model_name": "AnyModel",
        "model_module": "anywidget",
        "model_module_version": "*",
        "state": {"_esm": "globalThis.hasRunEmbeddedScript = true; export default {};", "_anywidget_id": "embedded"},
    }
    widget_state = {"version_major": 2, "version_minor": 0, "state": {"embedded": model}}
    notebook = json.loads(path.read_text())
    notebook["metadata"]["widgets"] = {"application/vnd.jupyter.widget-state+json": widget_state}
    path.write_text(json.dumps(notebook))
    notebook_page = open_page(start_bizrec())
    notebook_page.wait_for_chart("ceiling")
    assert notebook_page.page.evaluate("globalThis.hasRunEmbeddedScript") is None
    assert json.loads(path.read_text()) == notebook
