"""Import side effects and recovery of the numba cache, each tested in a subprocess."""

import json
import subprocess
import sys

import pytest

MULTIPLY_SCRIPT = """
from scipy import sparse
from bizrec_widgets._utils.numeric.arrays import compute_dense_product
assert compute_dense_product(sparse.csr_array([[2.0]]), sparse.csr_array([[3.0]])).tolist() == [[6.0]]
"""


def run_script(code, *options, cwd=None):
    process = subprocess.run([sys.executable, *options, "-c", code], cwd=cwd, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_registry_import_neither_modifies_tqdm_nor_imports_numba():
    run_script("""
import sys, tqdm
interval = tqdm.tqdm.monitor_interval
import bizrec_widgets.model.registry
assert tqdm.tqdm.monitor_interval == interval
assert "numba" not in sys.modules
""")


@pytest.mark.parametrize(
    "fault",
    [
        "caching._CacheLocator.ensure_cache_path = fail",  # No directory is writable.
        "caching.IndexDataCacheFile.load = lambda *_: None\ncaching.IndexDataCacheFile.save = fail",  # A full disk
    ],
)
def test_kernels_run_where_their_cache_cannot_be_written(fault):
    run_script(f"""
from numba.core import caching
faults = []
def fail(*arguments):
    faults.append(arguments)
    raise OSError(28, "No space left on device")
{fault}
{MULTIPLY_SCRIPT}
assert faults
""")


@pytest.mark.parametrize(("pattern", "size"), [("*.nbi", 0), ("*.nbc", 0), ("*.nbc", 100)])
@pytest.mark.slow
def test_kernels_repair_a_truncated_cache_file(tmp_path, monkeypatch, pattern, size):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    run_script(MULTIPLY_SCRIPT)
    cache_files = list(tmp_path.rglob(pattern))
    assert cache_files
    for path in cache_files:
        path.write_bytes(path.read_bytes()[:size])
    run_script(MULTIPLY_SCRIPT)
    assert all(path.stat().st_size > size for path in cache_files)


def test_kernels_repair_the_cache_of_a_kernel_that_they_call(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = """
from scipy import sparse
from bizrec_widgets._utils.numeric.postings import Postings
assert Postings(sparse.csr_array([[2.0]])).dot(sparse.csr_array([[3.0]])).tolist() == [[6.0]]
"""
    run_script(script)
    index_files = list(tmp_path.rglob("*.nbi"))
    assert len(index_files) > 1
    for path in index_files:
        path.write_bytes(b"")
    run_script(script)
    assert all(path.stat().st_size for path in index_files)


@pytest.mark.parametrize("prelude", ["", "import numba"])
def test_safe_path_overrides_the_paths_in_a_local_numba_config(tmp_path, prelude):
    config = {"cache_dir": str(tmp_path / "cache"), "dump_html": str(tmp_path / "dump.html")}
    (tmp_path / ".numba_config.yaml").write_text(json.dumps(config))
    run_script(prelude + MULTIPLY_SCRIPT, "-P", cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [".numba_config.yaml"]
