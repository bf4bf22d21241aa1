"""The notebooks that the launcher generates for JupyterLab and for the app."""

import json
import re
from itertools import count
from pathlib import Path
from typing import Any

from bizrec_widgets.errors import InputError

_INTRODUCTION = "The workbench opens below. If you have changed this notebook, choose **Run ▸ Run All Cells**."


def build_workbench_code(source: Path | None) -> str:
    """Return the cell source that opens the workbench on `source`, or on the sample if it is None."""
    argument = repr(str(source.resolve())) if source else 'bz.sample("bi_consultancy")'
    return f"import bizrec_widgets as bz\n\nworkbench = bz.Workbench({argument})\nworkbench"


def get_or_create_notebook(source: Path | None, directory: Path) -> Path:
    """Return the path of the notebook in `directory` that opens `source`, creating it if necessary.

    An existing notebook may contain the user's cells, so it is never overwritten.
    """
    source_name = str(source.resolve()) if source else ""
    stem = re.sub(r"[^\w-]+", "_", source.resolve().stem) if source else "sample"
    cells = [{"cell_type": "markdown", "source": _INTRODUCTION}, _build_code_cell(build_workbench_code(source))]
    content = _serialize_notebook(cells, {"bizrec": {"source": source_name}})
    for number in count(1):
        notebook_path = directory / (f"bizrec-{stem}.ipynb" if number == 1 else f"bizrec-{stem}-{number}.ipynb")
        try:
            with notebook_path.open("x", encoding="utf-8") as file:
                file.write(content)
        except FileExistsError:
            if _read_notebook_source(notebook_path) != source_name or _has_untrusted_widget_state(notebook_path):
                continue
        except OSError as error:
            message = f"no notebook can be written here ({error.strerror}). Run bizrec in another folder."
            raise InputError(message, file=str(directory)) from None
        break
    return notebook_path


def build_app_notebook(source: Path | None) -> str:
    """Return the JSON of a notebook whose workbench has no file system access."""
    source_name = str(source.resolve()) if source else None
    code = f"import bizrec_widgets as bz\nbz.Workbench(bz.Workspace({source_name!r}, files=False))"
    return _serialize_notebook([_build_code_cell(code)], {"title": "Workbench"})


def _build_code_cell(code: str) -> dict[str, Any]:
    return {"cell_type": "code", "source": code, "outputs": [], "execution_count": None}


def _serialize_notebook(cells: list[dict[str, Any]], metadata: dict[str, Any]) -> str:
    """Return a Python notebook as JSON. Importing nbformat for this would add a second to the command."""
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    notebook = {
        "cells": [{"id": f"cell-{index}", "metadata": {}} | cell for index, cell in enumerate(cells)],
        "metadata": {"kernelspec": kernel, "language_info": {"name": "python"}} | metadata,
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook, indent=1)


def _read_notebook_source(notebook: Path) -> str | None:
    """Return the source path in the metadata of a generated notebook, or None for any other file."""
    try:
        return json.loads(notebook.read_bytes())["metadata"]["bizrec"]["source"]
    except OSError, ValueError, KeyError, TypeError:
        return None


def _has_untrusted_widget_state(notebook: Path) -> bool:
    """Return whether `notebook` embeds widget state that this user's Jupyter has not signed.

    JupyterLab restores embedded widgets even in an untrusted notebook, and anywidget then runs their JavaScript.
    """
    content = json.loads(notebook.read_bytes())
    if "widgets" not in content["metadata"]:
        return False
    import nbformat  # It takes a second to import.
    from nbformat.sign import NotebookNotary

    try:
        with NotebookNotary() as notary:
            return not notary.check_signature(nbformat.reader.reads(json.dumps(content)))
    except ValueError, nbformat.ValidationError:
        return True
