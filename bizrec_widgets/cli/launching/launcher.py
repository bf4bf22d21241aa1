"""Open the workbench in JupyterLab or as an app, on loopback and with a token."""

import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from jupyter_core.paths import jupyter_path
from platformdirs import user_cache_path

from bizrec_widgets._utils.files import write_atomically
from bizrec_widgets._utils.resources import get_resource_directory
from bizrec_widgets.cli.launching.notebooks import build_app_notebook, build_workbench_code, get_or_create_notebook
from bizrec_widgets.errors import InputError

_TOKEN_OPTIONS = {"jupyterlab": "IdentityProvider.token", "voila": "token"}
_KERNEL_IDLE_TIMEOUT_SECONDS = 3600  # Culls an app kernel whose page closed without a shutdown request.
_MAX_PORT_ATTEMPT_COUNT = 50


def open_lab(source: Path | None, first_port: int, should_open_browser: bool) -> None:
    """Serve JupyterLab with a notebook in the working directory that opens `source`, or the sample if it is None.

    JupyterLab's news, update and extension requests are disabled. The defaults in jupyter/labconfig show a busy kernel
    only in the status bar: redrawing the toolbar and the tab icon would take a fifth of a slider move's latency.
    """
    notebook = get_or_create_notebook(source, Path.cwd())
    port = _find_free_port(first_port)
    page = f"doc/tree/{quote(notebook.name)}"
    # The extension in jupyter/labextensions runs this notebook, as long as it holds this code and no other.
    settings = {"page_config_data": {"bizrecNotebook": {"path": notebook.name, "code": build_workbench_code(source)}}}
    options = [
        "--ServerApp.ip=127.0.0.1",
        f"--ServerApp.port={port}",
        "--ServerApp.port_retries=0",
        f"--ServerApp.root_dir={notebook.parent}",
        "--ServerApp.allow_root=True",
        "--ServerApp.log_level=WARN",
        f"--ServerApp.tornado_settings={settings!r}",
        "--LabApp.open_browser=False",
        f"--LabApp.default_url=/{page}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    _prepend_to_search_path("JUPYTER_PATH", get_resource_directory("jupyter"))
    _run_server("jupyterlab", options, f"http://127.0.0.1:{port}/{page}", should_open_browser)


def open_app(source: Path | None, first_port: int, should_open_browser: bool) -> None:
    """Serve the workbench with Voilà, without code cells. Each visitor has a kernel without file system access."""
    port = _find_free_port(first_port)
    # Voilà serves the files in the notebook's directory, so the notebook gets its own directory.
    notebook = user_cache_path("bizrec_widgets") / f"app-{port}" / "workbench.ipynb"
    write_atomically(notebook, build_app_notebook(source).encode())
    options = [
        str(notebook),
        "--Voila.ip=127.0.0.1",
        f"--Voila.port={port}",
        "--Voila.port_retries=0",
        "--Voila.log_level=WARN",
        "--Voila.open_browser=False",
        "--Voila.kernel_websocket_connection_class=bizrec_widgets.server.NoDelayConnection",
        "--VoilaConfiguration.template=bizrec",
        "--VoilaConfiguration.preheat_kernel=False",
        "--VoilaConfiguration.show_tracebacks=False",
        f"--MappingKernelManager.cull_idle_timeout={_KERNEL_IDLE_TIMEOUT_SECONDS}",
    ]
    # Voilà loads themes from the first "voila" directory on this path, so the package's directory comes last.
    os.environ["JUPYTER_PATH"] = os.pathsep.join([*jupyter_path(), str(get_resource_directory("jupyter"))])
    _run_server("voila", options, f"http://127.0.0.1:{port}/", should_open_browser)


def _find_free_port(first_port: int) -> int:
    """Return the first free loopback port starting at `first_port`. For 0, the operating system chooses."""
    for port in range(first_port, min(first_port + _MAX_PORT_ATTEMPT_COUNT, 2**16)):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)) as listener:
            return listener.getsockname()[1]
    raise InputError(f"no port from {first_port} on is free. Choose another with --port.")


def _run_server(module: str, options: Sequence[str], address: str, should_open_browser: bool) -> None:
    """Replace this process with the server `module`. A subprocess opens the browser and precompiles numba code."""
    token = os.environ.get("JUPYTER_TOKEN") or secrets.token_hex(24)
    os.environ["JUPYTER_TOKEN"] = token
    # glibc would otherwise allocate an arena per thread, and a kernel would use a third more memory.
    os.environ.setdefault("MALLOC_ARENA_MAX", "2")
    _prepend_to_search_path("PATH", Path(sys.executable).parent)
    _prepend_to_search_path("JUPYTER_CONFIG_PATH", get_resource_directory("jupyter"))
    # The user's directory may hold files from anyone. Voilà, its server extension, nbconvert and jupyter-lsp load
    # configuration, templates and programs from the working directory, so the server runs in one of the package's.
    os.chdir(get_resource_directory("jupyter"))
    # JupyterLab's kernels do run in the user's directory. This keeps it off their `sys.path`, and their subprocesses'.
    os.environ["PYTHONSAFEPATH"] = "1"

    companion = [sys.executable, "-m", "bizrec_widgets.cli.launching.companion"]
    subprocess.Popen([*companion, address] if should_open_browser else companion)
    print(f"The workbench is at {address}?token={quote(token)}\nPress Ctrl+C to stop it.", flush=True)

    # Only a command-line option overrides a Jupyter configuration that disables the token. Other users can read a
    # command line, so the option is appended inside the process.
    bootstrap_code = (
        f"import os, runpy, sys; sys.argv.append('--{_TOKEN_OPTIONS[module]}=' + os.environ['JUPYTER_TOKEN']); "
        f"runpy.run_module('{module}', run_name='__main__')"
    )
    command = [sys.executable, "-c", bootstrap_code, *options]
    if os.name != "nt":
        os.execv(sys.executable, command)
    # Windows cannot replace a process. Ctrl+C reaches the server too, which must be left to close its kernels.
    server = subprocess.Popen(command)
    while server.returncode is None:
        with suppress(KeyboardInterrupt):
            server.wait()
    sys.exit(server.returncode)


def _prepend_to_search_path(variable: str, directory: Path) -> None:
    """Prepend `directory` to the path list in the environment variable `variable`."""
    current_value = os.environ.get(variable)
    os.environ[variable] = f"{directory}{os.pathsep}{current_value}" if current_value else str(directory)
