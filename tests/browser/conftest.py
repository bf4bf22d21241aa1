from contextlib import ExitStack
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect

from tests.browser.notebook_page import CHROMIUM_PATH, NotebookPage, launch_chromium, start_server, write_notebook

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def chromium():
    if not CHROMIUM_PATH:
        pytest.skip("The browser tests need Chromium or Chrome on the PATH.")
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def open_page(chromium):
    """Yield a page factory. At teardown, assert that no page made an external request or had a script error."""
    notebook_pages = []
    yield lambda url: notebook_pages.append(NotebookPage(chromium, url)) or notebook_pages[-1]
    for notebook_page in notebook_pages:
        notebook_page.page.context.close()
    assert [(notebook_page.external_requests, notebook_page.script_errors) for notebook_page in notebook_pages] == [
        ([], [])
    ] * len(notebook_pages)


@pytest.fixture
def start_bizrec(tmp_path):
    """Yield a function that starts `bizrec` with the given arguments and returns its URL."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(start_server(tmp_path, *arguments))[1]


@pytest.fixture(scope="module")
def module_page(chromium, tmp_path_factory):
    """A JupyterLab server, page and kernel shared by all tests of a module."""
    directory = tmp_path_factory.mktemp("lab")
    write_notebook(directory / "view.ipynb")
    with start_server(directory) as (_, url):
        notebook_page = NotebookPage(
            chromium, urlparse(url)._replace(path="/doc/tree/view.ipynb").geturl(), root_directory=directory
        )
        notebook_page.wait_for_kernel()
        yield notebook_page
        notebook_page.page.context.close()


@pytest.fixture
def blank_page(module_page):
    """The module's page, for a test that calls `show_view` itself."""
    yield module_page
    problems = module_page.external_requests + module_page.script_errors
    module_page.external_requests.clear()
    module_page.script_errors.clear()
    assert not problems


@pytest.fixture
def notebook_page(blank_page):
    """The module's page, with a new workbench on the sample."""
    return blank_page.show_view()
