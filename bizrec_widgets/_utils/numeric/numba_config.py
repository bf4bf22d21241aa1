"""Override the unsafe settings of a numba configuration file in an untrusted working directory."""

import os
from pathlib import Path

# The settings that make numba load code or write a file, each with a harmless value. An empty value means the default.
_SAFE_SETTINGS = {
    "NUMBA_CACHE_DIR": "",
    "NUMBA_CACHE_LOCATOR_CLASSES": "",
    "NUMBA_CHROME_TRACE": "",
    "NUMBA_DUMP_HTML": os.devnull,
}


def override_local_numba_config() -> None:
    """Prevent `.numba_config.yaml` in the working directory from choosing the paths that numba loads or writes.

    numba unpickles the files in `cache_dir`, so that setting is equivalent to code. It has no option to skip the
    configuration file, but environment variables take precedence. Variables that the user has set are kept.
    """
    if Path(".numba_config.yaml").exists():
        for name, value in _SAFE_SETTINGS.items():
            os.environ.setdefault(name, value)
