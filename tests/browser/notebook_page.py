"""Server launcher and Playwright page object, shared by the browser tests and the benchmarks."""

import ast
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlparse

from playwright.sync_api import sync_playwright

CHROMIUM_PATH = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def start_server(root_directory, *arguments, python=sys.executable, **environment):
    """Run `bizrec` in `root_directory` with an isolated Jupyter configuration, and yield its process and URL."""
    config_directories = {
        name: str(root_directory / ".jupyter" / name)
        for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    }
    Path(config_directories["JUPYTER_CONFIG_DIR"]).mkdir(parents=True, exist_ok=True)
    # Disable the token, as a user's configuration may: the launcher must override this.
    config = "c.IdentityProvider.token = ''\n"
    config += "c.LabApp.expose_app_in_browser = c.JupyterNotebookApp.expose_app_in_browser = True"
    Path(config_directories["JUPYTER_CONFIG_DIR"], "jupyter_config.py").write_text(config)
    # With -P the working directory is not on `sys.path`, as for the installed `bizrec` script.
    command = [python, "-P", "-m", "bizrec_widgets", *map(str, arguments)]
    if "--browser" not in command:
        command += ["--no-browser", "--port", "0"]
    with (root_directory / "server.log").open("w") as log:
        options = {"stdout": subprocess.PIPE, "stderr": log, "text": True, "start_new_session": True}
        with subprocess.Popen(
            command, cwd=root_directory, env=os.environ | config_directories | environment, **options
        ) as server:
            try:
                url_match = re.search(r"http://\S+", server.stdout.readline())
                assert url_match, (root_directory / "server.log").read_text()
                _wait_for_port(url_match[0])
                yield server, url_match[0]
            finally:
                if server.poll() is None:
                    os.killpg(server.pid, signal.SIGTERM)


def _wait_for_port(url):
    for _ in range(600):
        try:
            with socket.create_connection(("127.0.0.1", urlparse(url).port)):
                return
        except OSError:
            time.sleep(0.1)
    raise TimeoutError(f"The server's port {urlparse(url).port} accepted no connection within 60 s.")


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=OFFLINE_FLAGS)


def write_notebook(path, code=""):
    """Write a notebook with a single code cell that contains `code`."""
    cell = {"cell_type": "code", "id": "view", "metadata": {}, "source": code, "outputs": [], "execution_count": None}
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {"cells": [cell], "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}
    path.write_text(json.dumps(notebook))


_EXECUTE_SCRIPT = """async (code) => {
    const { sessionContext } = jupyterapp.shell.currentWidget;
    await sessionContext.ready;
    const future = sessionContext.session.kernel.requestExecute({ code, store_history: false, stop_on_error: false });
    let printed = "";
    future.onIOPub = ({ content }) => { if (content.name === "stdout") printed += content.text };
    return { ...(await future.done).content, printed };
}"""
_RUN_CELL_SCRIPT = """async (code) => {
    const notebook = jupyterapp.shell.currentWidget.content;
    notebook.activeCellIndex = 0;
    notebook.widgets[0].model.sharedModel.setSource(code);
    notebook.widgets[0].inputHidden = true;
    await jupyterapp.commands.execute("notebook:run-cell");
    return notebook.widgets[0].model.outputs.toJSON().flatMap((output) => output.traceback ?? []);
}"""
_AWAIT_TWO_FRAMES_SCRIPT = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
_VALUE_MARKER = "\n=value="


class NotebookPage:
    """Page object with a laptop-sized viewport. Blocks and records external requests, and records script errors."""

    def __init__(self, chromium, url, height=768, width=1366, root_directory=None):
        self.page = chromium.new_context(viewport={"width": width, "height": height}).new_page()
        self.root_directory = root_directory
        self.external_requests = []
        self.script_errors = []
        self.page.set_default_timeout(60_000)
        self.page.route(lambda url: urlparse(url).hostname != "127.0.0.1", self._block_request)
        self.page.on("pageerror", self._record_script_error)
        self.page.goto(url)

    def _record_script_error(self, error):
        if "[anywidget] Failed to initialize model" in error.message:
            return  # Under load anywidget's initialisation times out, and the widgets recover.
        # Ignore an intermittent error in Notebook 7's own settings at startup.
        if "/static/notebook/notebook_core" not in "".join(error.stack.splitlines()[:2]):
            self.script_errors.append(error.stack)

    def _block_request(self, route):
        self.external_requests.append(route.request.url)
        route.abort()

    def evaluate_async(self, function, argument=None):
        """Call the JavaScript `function` with `argument`, and return the value of its promise.

        The result is stored in a global and polled, because Chromium may garbage-collect a settled promise that only
        `page.evaluate` awaits.
        """
        start_script = f"""(argument) => {{
            globalThis.bzOutcome = null;
            Promise.allSettled([({function})(argument)]).then(([outcome]) => (bzOutcome = outcome));
        }}"""
        self.page.evaluate(start_script, argument)
        self.page.wait_for_function("bzOutcome !== null", polling=5, timeout=900_000)
        outcome = self.page.evaluate("bzOutcome")
        assert outcome["status"] == "fulfilled", outcome["reason"]
        return outcome["value"]

    # JupyterLab and its kernel

    def execute_command(self, name, arguments=None):
        self.page.evaluate("([name, given]) => { jupyterapp.commands.execute(name, given ?? {}) }", [name, arguments])

    def wait_for_kernel(self):
        self.page.wait_for_function(
            "globalThis.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )

    def show_view(self, view="bz.Workbench()"):
        """Display the expression `view` in the first cell, and bind `workbench` and `workspace` in the kernel."""
        self.run_view_cell(view)
        return self.wait_until_idle()

    def run_view_cell(self, view):
        """Like `show_view`, but return before the background jobs finish."""
        code = f"import bizrec_widgets as bz\nworkbench = {view}\nworkspace = workbench.workspace\nworkbench"
        traceback = self.evaluate_async(_RUN_CELL_SCRIPT, code)
        assert not traceback, "\n".join(traceback)
        self.find_visible(".bz-title").first.wait_for()

    def run_python(self, code):
        """Run `code` in the kernel. If it ends in an expression, return that value, serialised through JSON."""
        statements = ast.parse(textwrap.dedent(code)).body
        lines = [ast.unparse(statement) for statement in statements]
        if isinstance(statements[-1], ast.Expr):
            as_json = f"__import__('json').dumps(({lines[-1]}), default=str)"
            lines[-1] = f"print({_VALUE_MARKER!r} + {as_json})"
        reply = self.evaluate_async(_EXECUTE_SCRIPT, "\n".join(lines))
        assert reply["status"] == "ok", "\n".join(reply.get("traceback", [reply["status"]]))
        _, marker, value = reply["printed"].rpartition(_VALUE_MARKER)
        return json.loads(value) if marker else None

    def wait_until_idle(self):
        """Wait until the kernel has handled all events and finished its jobs, and the page has rendered."""
        self.run_python("workspace.wait(120); None")
        self.evaluate_async(_AWAIT_TWO_FRAMES_SCRIPT)
        return self

    def reload(self):
        """Save the notebook, reload the page, and wait for the view."""
        self.evaluate_async("() => jupyterapp.commands.execute('docmanager:save')")
        self.page.once("dialog", lambda dialog: dialog.accept())
        self.page.reload()
        self.wait_for_kernel()
        self.find_visible(".bz-title").first.wait_for()
        return self.wait_until_idle()

    def set_theme(self, name):
        """Switch to the "dark" or the "light" theme."""
        theme_selector = f"body[data-jp-theme-light='{str(name == 'light').lower()}']"
        if not self.page.locator(theme_selector).count():
            self.execute_command("apputils:change-theme", {"theme": f"JupyterLab {name.capitalize()}"})
            self.page.locator(theme_selector).wait_for(state="attached")
            self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def save_screenshot(self, path):
        """Save a screenshot of the whole view to `path`, enlarging the viewport temporarily."""
        size = self.page.viewport_size
        view = self.page.locator(".bz.bz-view").first
        self.page.set_viewport_size(size | {"height": int(view.bounding_box()["height"]) + 320})
        view.screenshot(path=path)
        self.page.set_viewport_size(size)

    # Locators

    def find_visible(self, selector, **options):
        return self.page.locator(f".bz {selector}:visible", **options)

    def find_button(self, text):
        return self.find_visible("button", has_text=re.compile(rf"^\s*{re.escape(text)}\s*$")).first

    def find_field(self, label):
        label = self.page.locator("> .widget-label", has_text=re.compile(f"^{re.escape(label)}", re.IGNORECASE))
        return self.find_visible(":is(.widget-inline-hbox, .widget-textarea)").filter(has=label).first

    def find_readout(self, label):
        """Return the text input that displays the value of the slider `label`."""
        return self.find_field(label).locator(".bz-readout")

    def wait_for_chart(self, text):
        """Wait for a chart that contains `text`, and return its locator."""
        chart = self.find_visible(".bz-chart", has_text=text).first
        chart.wait_for()
        return chart

    @staticmethod
    def get_mark_geometry(chart):
        return chart.locator(".role-mark path").evaluate_all(
            "paths => paths.map(path => path.getAttribute('d') + path.getAttribute('transform')).join()"
        )

    # User input

    def select_tab(self, title):
        self.find_visible(f".bz-tabs [data-action=tab][data-key='{title}']").click()
        self.find_visible(f".bz-tabs [data-action=tab][data-key='{title}'][aria-selected=true]").wait_for()

    def click(self, text):
        self.find_button(text).click()

    def click_and_hold(self, locator, during=None, milliseconds=100):
        """Press the mouse button on `locator`, call `during`, wait `milliseconds`, and release the button."""
        locator.hover()
        self.page.mouse.down()
        if during:
            during()
        self.page.wait_for_timeout(milliseconds)
        self.page.mouse.up()

    def double_click(self, locator, between=None):
        """Click twice at the same coordinates. `between` is called after the first click, e.g. to await a redraw."""
        locator.hover()
        for count in (1, 2):
            self.page.mouse.down(click_count=count)
            self.page.mouse.up(click_count=count)
            if between and count == 1:
                between()

    def press_keys(self, *keys):
        """Send `keys` to the focused element."""
        for key in keys:
            self.page.keyboard.press(key)

    def select_option(self, label, option):
        self.find_field(label).locator("select").select_option(label=option)

    def fill_field(self, label, text, enter=True):
        text_input = self.find_field(label).locator("input:not([type=range]), textarea")
        text_input.fill(text)
        if enter:
            text_input.press("Enter")

    def drag_slider(self, label, *fractions, steps=5):
        """Drag the handle of the slider `label` to each of `fractions` of its track in turn."""
        self.drag_track(self.find_field(label).locator("[type=range]"), *fractions, steps=steps)

    def drag_track(self, slider, *fractions, steps=5):
        slider.hover()
        track = slider.bounding_box()
        handle_width = 14
        start = slider.evaluate("track => (track.value - track.min) / (track.max - track.min)")

        def to_coordinates(fraction):
            x = track["x"] + handle_width / 2 + (track["width"] - handle_width) * fraction
            return x, track["y"] + track["height"] / 2

        self.page.mouse.move(*to_coordinates(start))
        self.page.mouse.down()
        for fraction in fractions:
            self.page.mouse.move(*to_coordinates(fraction), steps=steps)
        self.page.mouse.up()

    def capture_download(self, trigger):
        """Return the name and the content of the file whose download `trigger()` starts."""
        with self.page.expect_download() as download_info:
            trigger()
        return download_info.value.suggested_filename, download_info.value.path().read_bytes()

    def wait_until(self, condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, (
                f"Condition not met within {timeout} s. Errors: {self.find_visible('.bz-error').all_inner_texts()}"
            )
            self.page.wait_for_timeout(30)
