"""The commands that start the workbench and the course."""

from pathlib import Path

import click

from bizrec_widgets.cli import options
from bizrec_widgets.cli.launching import launcher
from bizrec_widgets.cli.lessons import copy_lessons
from bizrec_widgets.cli.printing import print_notes
from bizrec_widgets.errors import InputError

_server_options = options.compose_decorators(
    click.argument("path", required=False),
    click.option("--port", type=click.IntRange(0, 65535), default=8888, help="The first port to try."),
    click.option("--browser/--no-browser", default=True, help="Whether to open a browser."),
)


def _resolve_source_path(path: str | None) -> Path | None:
    """Return the existing file or directory for `path`, which may be a sample name.

    The content is not read here: the workbench's import step resolves any ambiguity in it.
    """
    if path is None:
        return None
    from bizrec_widgets.io.loading import resolve_source_path

    source = resolve_source_path(path)
    try:
        source.stat()
    except FileNotFoundError:
        raise InputError("there is no such file or folder. Check the path.", file=path) from None
    except OSError as error:
        raise InputError(f"cannot be opened ({error.strerror}). Check the path.", file=path) from None
    return source


@click.command("open")
@_server_options
def open_workbench(path: str | None, port: int, browser: bool) -> None:
    """Open the workbench in JupyterLab."""
    launcher.open_lab(_resolve_source_path(path), port, browser)


@click.command()
@_server_options
def app(path: str | None, port: int, browser: bool) -> None:
    """Open the workbench with no code in sight."""
    launcher.open_app(_resolve_source_path(path), port, browser)


@click.command()
@click.argument("folder", type=Path, default="lessons")
@click.option("--solutions", is_flag=True, help="Write the teacher's copies, which hold the solutions.")
def lessons(folder: Path, solutions: bool) -> None:
    """Copy the lessons into a folder. Those already there are left as they are."""
    copied = copy_lessons(folder, solutions)
    print_notes(
        f"Copied {len(copied.written)} lessons to {folder}, and left {len(copied.skipped)} as they were. "
        "Open them with: jupyter lab"
    )
