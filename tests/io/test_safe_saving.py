"""Saved files can be read back, concurrent saves lose no edit, and no temporary file remains."""

import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import filelock
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets._utils import files, limits


def make_cases(padding_length=0):
    frame = pd.DataFrame({"case_id": [f"c{index}" for index in range(100)], "items": ["x;y", "y;z"] * 50})
    return bz.load(frame.assign(remark="r" * (padding_length + 1)), {})


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


SAVE_FUNCTIONS = {
    "cases.bizrec": lambda cases, path: cases.save(path, overwrite=True),
    "work.bizrec": lambda cases, path: bz.Workspace(cases).wait().save(path, overwrite=True),
    "popular.model": lambda cases, path: bz.Popular().fit(cases).save(path),
}


@pytest.mark.parametrize("name", SAVE_FUNCTIONS)
def test_saved_file_above_import_limit_loads(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_FILE_MB", 1)
    path = SAVE_FUNCTIONS[name](make_cases(30_000), tmp_path / name)
    if name.endswith(".model"):
        assert len(bz.load_model(path).cases) == 100
    else:
        assert path.stat().st_size > 2 * 2**20
        assert len(bz.load(path)) == len(bz.Workspace(path).wait().cases) == 100


@pytest.mark.parametrize("name", SAVE_FUNCTIONS)
def test_failed_read_back_preserves_previous_file(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_SAVED_FILE_MB", 1)
    path = SAVE_FUNCTIONS[name](make_cases(), tmp_path / name)
    previous_content = path.read_bytes()
    with pytest.raises(bz.InputError, match=rf"{name}: nothing was written.*limit of 1\b"):
        SAVE_FUNCTIONS[name](make_cases(30_000), path)
    assert path.read_bytes() == previous_content
    assert list_names(tmp_path) == [name]


@pytest.mark.parametrize("limit_name", ["MAX_CELL_COUNT", "MAX_ROW_COUNT", "MAX_CASE_COUNT"])
def test_save_rejects_workbook_above_read_limits(tmp_path, monkeypatch, limit_name):
    cases = make_cases()
    monkeypatch.setattr(limits, limit_name, 50)
    with pytest.raises(bz.InputError, match=r"\b50\b"):
        cases.save(tmp_path / "cases.xlsx")
    assert list_names(tmp_path) == []


def test_save_rejects_settings_and_recipe_above_read_limit(tmp_path, monkeypatch):
    workspace = bz.Workspace(make_cases()).wait()
    monkeypatch.setattr(limits, "MAX_FILE_MB", -1)
    for save in (workspace.export_settings, bz.Recipe().save):
        with pytest.raises(bz.InputError, match="would not open"):
            save(tmp_path / "file.json")
    assert list_names(tmp_path) == []


def test_failed_download_read_back_leaves_workspace_unsaved(monkeypatch):
    workspace = bz.Workspace(make_cases())
    workspace.adjust(beta=0.9)
    workspace.wait()
    monkeypatch.setattr(limits, "MAX_CASE_COUNT", 50)
    with pytest.raises(bz.InputError, match="would not open"):
        workspace.saved_bytes()
    assert workspace.unsaved


def test_recipe_save_overwrites_only_recipes_by_default(tmp_path):
    path = bz.Recipe().save(tmp_path / "file.json")
    assert json.loads(bz.Recipe(encoding="cp1250").save(path).read_bytes())["encoding"] == "cp1250"
    path.write_text('{"budget": 12}')
    with pytest.raises(bz.InputError, match="overwrite=True"):
        bz.Recipe().save(path)
    assert path.read_text() == '{"budget": 12}'
    assert "budget" not in bz.Recipe().save(path, overwrite=True).read_text()


# The delay before the rename makes both processes pass the check, unless a lock covers both steps.
CONCURRENT_SAVE = """
import pathlib, sys, time
import bizrec_widgets as bz
path, case_id, mode = sys.argv[1:]
replace = pathlib.Path.replace
pathlib.Path.replace = lambda source, target: (time.sleep(0.5), replace(source, target))[1]
if mode == "work":
    edited = bz.Workspace(path)
    edited.revise(edited.cases.without([case_id]))
    edited.wait()
else:
    edited = bz.load(path).without([case_id])
print("ready", flush=True)
sys.stdin.read()
try:
    edited.save(path)
    print("saved")
except bz.InputError as error:
    print(error)
"""


@pytest.mark.parametrize("mode", ["cases", "work"])
@pytest.mark.slow
def test_only_one_of_two_concurrent_saves_succeeds(tmp_path, mode):
    path = make_cases().save(tmp_path / "shared.bizrec")
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        processes = {
            case_id: stack.enter_context(
                subprocess.Popen([sys.executable, "-c", CONCURRENT_SAVE, path, case_id, mode], **options)
            )
            for case_id in ("c1", "c2")
        }
        ready_lines = [process.stdout.readline() for process in processes.values()]
        for process in processes.values():
            process.stdin.close()
        outputs = {case_id: process.stdout.read().strip() for case_id, process in processes.items()}
    assert ready_lines == ["ready\n"] * 2
    (removed_id,) = {"c1", "c2"} - set(bz.load(path).case_ids)
    assert outputs.pop(removed_id) == "saved"
    assert "has changed since" in outputs.popitem()[1]
    assert list_names(tmp_path) == ["shared.bizrec"]


def test_save_lock_is_exclusive_despite_lock_file_deletion(tmp_path):
    critical_section = threading.Lock()

    def check_exclusive():
        assert critical_section.acquire(blocking=False)
        threading.Event().wait(0.002)
        critical_section.release()

    def write_file(index):
        return files.write_atomically(tmp_path / f"{index}.txt", b"%d" % index, check_target=check_exclusive)

    with ThreadPoolExecutor(6) as executor:
        paths = list(executor.map(write_file, range(60)))
    assert [int(path.read_bytes()) for path in paths] == list(range(60))
    assert len(list_names(tmp_path)) == 60


def test_lock_timeout_raises_input_error(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LOCK_TIMEOUT_SECONDS", 0.1)
    cases = make_cases()
    with filelock.FileLock(tmp_path / ".bizrec.lock"), ThreadPoolExecutor(1) as executor:
        error = executor.submit(cases.save, tmp_path / "cases.bizrec").exception()
    assert isinstance(error, bz.InputError)
    assert "another save" in str(error)
    assert not (tmp_path / "cases.bizrec").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Needs SIGKILL.")
def test_save_removes_temporary_files_of_killed_save(tmp_path):
    (tmp_path / ".download.part").write_text("another program's file")
    script = (
        "import os, signal, sys, bizrec_widgets as bz; cases = bz.sample('travel');"
        "os.fsync = lambda _: signal.raise_signal(signal.SIGKILL); cases.save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "first.bizrec"]).returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob(".*.part"))) == 2
    make_cases().save(tmp_path / "second.bizrec")
    assert list_names(tmp_path) == [".download.part", "second.bizrec"]
