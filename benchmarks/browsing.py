"""Click-to-render latency of the case browser in Chromium: `python -m benchmarks.browsing [PATH]`.

Without PATH it pages through 50,000 synthetic cases.
"""

import statistics
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlparse

import bizrec_widgets as bz
from benchmarks.common import SCHEMA, make_synthetic_tables, print_result
from tests.browser.notebook_page import NotebookPage, launch_chromium, start_server, write_notebook

_TARGET_MS = 100
_TIME_CLICK_SCRIPT = """(selector) => new Promise((done) => {
    const rows = () => document.querySelector(".bz-records tbody").textContent;
    const before = rows(), start = performance.now();
    const check = () => (rows() === before ? requestAnimationFrame(check) : done(performance.now() - start));
    document.querySelector(selector).click();
    check();
})"""


def measure_click_latency_ms(notebook_page, selector, click_count):
    """Return the median time from a click on `selector` to the first frame with different rows."""
    return statistics.median(notebook_page.evaluate_async(_TIME_CLICK_SCRIPT, selector) for _ in range(click_count))


def make_large_case_base():
    """Return 50,000 cases. Only the first 100 have items, so that no long evaluation competes for the CPU."""
    tables = make_synthetic_tables(50_000, 100, items_per_case=10)
    return bz.load(tables | {"selections": tables["selections"].head(1000)}, SCHEMA)


def main(path=None):
    with tempfile.TemporaryDirectory() as name, launch_chromium() as chromium:
        directory = Path(name)
        source = Path(path).resolve() if path else make_large_case_base().save(directory / "cases.bizrec")
        write_notebook(directory / "view.ipynb")
        with start_server(directory) as (_, url):
            notebook_page = NotebookPage(chromium, urlparse(url)._replace(path="/doc/tree/view.ipynb").geturl())
            notebook_page.wait_for_kernel()
            notebook_page.show_view(f"bz.Data({str(source)!r}); workbench.page('Cases')")
            paging_ms = measure_click_latency_ms(notebook_page, "[data-action=page-cases][data-key=next]", 21)
            print_result(
                "The next page of cases", f"{paging_ms:.0f} ms", f"about {_TARGET_MS} ms", paging_ms <= 1.2 * _TARGET_MS
            )
            header_selector = ".bz-records th:last-child [data-action=sort-cases]"
            print_result(
                "The first sort by a column", f"{measure_click_latency_ms(notebook_page, header_selector, 1):.0f} ms"
            )
            print_result(
                "Turning that order round", f"{measure_click_latency_ms(notebook_page, header_selector, 5):.0f} ms"
            )


if __name__ == "__main__":
    main(*sys.argv[1:2])
