"""Configuration for the tests, the doctests and the lessons."""

import os
import tempfile
from pathlib import Path

import pytest


def pytest_configure(config):
    """Give each run its own cache directory, so that no fitted state leaks between runs."""
    cache_directory = tempfile.TemporaryDirectory(prefix="bizrec-tests-", ignore_cleanup_errors=True)
    environment = pytest.MonkeyPatch()
    config.add_cleanup(cache_directory.cleanup)
    config.add_cleanup(environment.undo)

    # Keep the default model cache: it holds no results, and downloads are slow.
    default_cache_directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    environment.setenv("HF_HOME", os.environ.get("HF_HOME") or str(default_cache_directory / "huggingface"))
    environment.setenv("XDG_CACHE_HOME", cache_directory.name)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.suffix == ".ipynb" or item.path.parent.name == "browser":
            item.add_marker(pytest.mark.slow)
