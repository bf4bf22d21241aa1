"""From a key press on a slider to the repainted chart, in Chromium: `python -m benchmarks.sliders [PATH ...]`.

With no path it measures the sample. `--fresh` starts with empty caches, as after an install.
"""

import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from urllib.parse import urlparse

import psutil

from benchmarks.common import get_peak_memory_mb, print_result
from tests.browser.notebook_page import NotebookPage, launch_chromium, start_server, write_notebook

_TIME_KEY_PRESS_SCRIPT = """([track, chart, key]) => new Promise((done) => {
    const start = performance.now();
    const watcher = new MutationObserver(() => {
        watcher.disconnect();
        requestAnimationFrame(() => done(performance.now() - start));
    });
    watcher.observe(chart, { attributeFilter: ["data-paints"] });
    for (const type of ["keydown", "keyup"]) track.dispatchEvent(new KeyboardEvent(type, { key, bubbles: true }));
    setTimeout(() => done(null), 2000);
})"""
_TIME_STARTUP_SCRIPT = """([code, names]) => new Promise((done) => {
    const seconds = new Map();
    const watcher = new MutationObserver(() => {
        const lines = [...document.querySelectorAll(".bz-main .bz-chart .mark-line > [aria-label]")];
        const drawn = names.filter((name) => lines.some((line) => line.ariaLabel.includes(`recommender: ${name}`)));
        for (const name of drawn) if (!seconds.has(name)) seconds.set(name, (performance.now() - start) / 1000);
        if (seconds.size < names.length) return;
        watcher.disconnect();
        done(names.map((name) => seconds.get(name)));
    });
    watcher.observe(document.body, { subtree: true, attributeFilter: ["data-paints"] });
    const cell = jupyterapp.shell.currentWidget.content.widgets[0];
    cell.model.sharedModel.setSource(code);
    cell.inputHidden = true;
    const start = performance.now();
    jupyterapp.commands.execute("notebook:run-cell");
})"""
_TIME_ACCEPT_SCRIPT = """() => new Promise((done) => {
    const button = document.querySelector("[data-action=accept]");
    const item = button.dataset.key;
    const start = performance.now();
    const isListed = () => [...document.querySelectorAll("[data-action=accept]")].some((b) => b.dataset.key === item);
    const check = () => (isListed() ? requestAnimationFrame(check) : done(performance.now() - start));
    button.click();
    check();
})"""
_READY_SELECTOR_BY_TAB = {
    "Graph": "[data-paints]",
    "Data": "[data-paints]",
    "Diversity": "[data-paints]",
    "Compare": "[data-paints]",
    "Advise": "[data-action=accept]",
}


def measure_key_latency_ms(notebook_page, label, chart, press_count=9):
    """Return the median time from a key press to the repaint, excluding presses that cause no repaint."""
    track = notebook_page.find_field(label).locator("[type=range]").element_handle()
    durations = []
    for _ in range(press_count):
        durations.append(
            notebook_page.evaluate_async(_TIME_KEY_PRESS_SCRIPT, [track, chart.element_handle(), "ArrowRight"])
        )
        notebook_page.wait_until_idle()
    return statistics.median([taken for taken in durations if taken is not None] or [float("nan")])


def report_milliseconds(name, elapsed_ms, limit_ms):
    """Print `elapsed_ms` with its target `limit_ms`."""
    print_result(f"  {name}", f"{elapsed_ms:.0f} ms", f"{limit_ms} ms", elapsed_ms <= limit_ms)


def benchmark_case_base(chromium, path, has_empty_caches):
    """Measure startup, the sliders, a similarity edit and the tabs on the case base at `path`."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_notebook(directory / "view.ipynb")
        with start_server(directory) as (server, url):
            notebook_page = NotebookPage(chromium, urlparse(url)._replace(path="/doc/tree/view.ipynb").geturl())
            notebook_page.wait_for_kernel()
            # Request interception routes every request through Python, which would add latency.
            notebook_page.page.unroute_all()
            notebook_page.page.on("request", partial(_record_external_request, notebook_page))
            # Let the launcher's warm-up finish, since it competes for the CPU.
            notebook_page.page.wait_for_timeout(4000)
            if has_empty_caches:
                notebook_page.run_python(
                    f"import os; os.environ.update(NUMBA_CACHE_DIR={name!r}, XDG_CACHE_HOME={name!r})"
                )
            _measure_startup(notebook_page, path, limit=5 if has_empty_caches else 2)
            _measure_sliders(notebook_page, limit=150 if path else 50)
            _measure_edit(notebook_page, limit=300 if path else 100)
            kernel_memory_mb = max(map(get_peak_memory_mb, psutil.Process(server.pid).children()))
            print_result("  Kernel's peak memory", f"{kernel_memory_mb} MB", "1000 MB", kernel_memory_mb < 1000)
            _measure_tabs(notebook_page)
            print_result(
                "  Requests to other hosts",
                str(len(notebook_page.external_requests)),
                "0",
                not notebook_page.external_requests,
            )
            notebook_page.page.close()


def _record_external_request(notebook_page, request):
    if urlparse(request.url).hostname not in ("127.0.0.1", None):
        notebook_page.external_requests.append(request.url)


def _measure_startup(notebook_page, path, limit):
    """Time the cell run until the first curve, the hybrid's curve and the last curve are painted."""
    source = str(Path(path).resolve()) if path else None
    code = (
        f"import bizrec_widgets as bz\nworkbench = bz.Workbench({source!r})\nworkspace = workbench.workspace\nworkbench"
    )
    first, hybrid, last = notebook_page.evaluate_async(_TIME_STARTUP_SCRIPT, [code, ["Popular", "Hybrid", "Item kNN"]])
    print_result("  First MAP", f"{first:.2f} s", f"{limit} s", first <= limit)
    print_result("  The hybrid's MAP, and the last", f"{hybrid:.1f} s, {last:.1f} s")


def _measure_sliders(notebook_page, limit):
    """Time each kind of slider, and Restart immediately after another move, a second later, and after prefetching."""
    chart = notebook_page.wait_for_chart("Popular")
    weight = notebook_page.find_visible(".bz-slider .widget-label").first.inner_text()
    for label in (weight, "β", "Verbosity threshold", "Neighbours"):
        report_milliseconds(f"Slider to repaint: {label}", measure_key_latency_ms(notebook_page, label, chart), limit)
    for name, pause_ms in (("at once", 0), ("a second later", 1000)):
        durations = []
        for _ in range(3):
            measure_key_latency_ms(notebook_page, "β", chart, 1)
            notebook_page.page.wait_for_timeout(pause_ms)
            durations.append(measure_key_latency_ms(notebook_page, "Restart", chart, 1))
        report_milliseconds(f"Slider to repaint: Restart after β, {name}", statistics.median(durations), limit)
    start = time.perf_counter()
    notebook_page.run_python("workspace.live_evaluator.prefetcher.worker.wait(300)")
    idle_seconds = time.perf_counter() - start
    report_milliseconds(
        f"Slider to repaint: Restart, after {idle_seconds:.0f} s idle",
        measure_key_latency_ms(notebook_page, "Restart", chart, 7),
        limit,
    )


def _measure_edit(notebook_page, limit):
    """Time an edit of the first table and of the first curve that have weight."""
    chart = notebook_page.wait_for_chart("Popular")
    editors = notebook_page.run_python("""
        weights = workspace.hybrid.first.resolve_weights(workspace.cases)
        {kind.editor: name for name, kind in reversed(workspace.cases.kinds.items()) if kind.editor and weights[name]}
    """)
    for editor, column in editors.items():
        notebook_page.find_visible(f"[data-action=edit-measure][data-key='{column}']").click()
        label = "Similarity" if editor == "table" else "Falls to"
        report_milliseconds(
            f"Edit of a {editor} to repaint", measure_key_latency_ms(notebook_page, label, chart, 5), limit
        )
        notebook_page.click("‹ Back to the sliders")


def _measure_tabs(notebook_page):
    """Time the opening of each tab, and the acceptance of an item."""
    for title, selector in _READY_SELECTOR_BY_TAB.items():
        start = time.perf_counter()
        notebook_page.select_tab(title)
        notebook_page.run_python("None")  # The last tab is hidden once the kernel has answered.
        notebook_page.find_visible(selector).first.wait_for()
        print_result(f"  Opening {title}", f"{time.perf_counter() - start:.1f} s")
        notebook_page.run_python("workspace.wait(600); None")
    durations = []
    for _ in range(9):
        durations.append(notebook_page.evaluate_async(_TIME_ACCEPT_SCRIPT))
        notebook_page.wait_until_idle()
    report_milliseconds("Accepting an item", statistics.median(durations), 100)


if __name__ == "__main__":
    paths = [argument for argument in sys.argv[1:] if argument != "--fresh"]
    with launch_chromium() as chromium:
        for path in paths or [None]:
            print(Path(path).name if path else "The sample")
            benchmark_case_base(chromium, path, has_empty_caches="--fresh" in sys.argv)
