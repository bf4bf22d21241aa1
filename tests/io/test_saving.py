"""`CaseBase.save`: round trips, overwrite protection and file versions."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import bizrec_widgets as bz
from tests.spreadsheets import make_item_list_rows, write_workbook
from tests.synthetic import make_random_dataset


def make_edge_case_base():
    items = ["NA;nan;null", "=1+1;<img src=x>;007;7", "@SUM(A1);-5;http://example.org"]
    return bz.load(pd.DataFrame({"case_id": ["007", "7", "1e3"], "note": ["TRUE", "1.0", 'a"b'], "items": items}))


@pytest.mark.parametrize("suffix", [".bizrec", ".xlsx"])
@pytest.mark.parametrize(
    "make_cases",
    [
        make_edge_case_base,
        make_random_dataset(2).load,
        bz.sample,
        lambda: bz.sample("wholesale"),
        lambda: bz.sample("travel"),
    ],
)
def test_save_round_trip_preserves_schema_and_tables(make_cases, suffix, tmp_path):
    cases = make_cases()
    reloaded = bz.load(cases.save(tmp_path / f"saved{suffix}"))
    assert reloaded.schema == cases.schema
    assert reloaded.tables().keys() == cases.tables().keys()
    for role, frame in cases.tables().items():
        assert reloaded.tables()[role].to_dict("list") == frame.to_dict("list")


def test_saved_workbook_has_only_text_cells(tmp_path):
    cells = [
        cell
        for sheet in openpyxl.load_workbook(make_edge_case_base().save(tmp_path / "a.xlsx"))
        for row in sheet
        for cell in row
        if cell.value
    ]
    assert "=1+1" in {cell.value for cell in cells}
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_save_does_not_overwrite_source_file(tmp_path):
    before = (source := write_workbook(tmp_path / "firm.xlsx", make_item_list_rows())).read_bytes()
    with pytest.raises(bz.InputError, match="other content"):
        bz.load(source).save(source)
    with pytest.raises(bz.InputError, match="from this file"):
        bz.write_report(source, bz.Popular().fit(bz.load(source)), bz.Engagement(), overwrite=True)
    assert source.read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a limit on file size.")
def test_killed_save_preserves_previous_file(tmp_path):
    before = (path := make_edge_case_base().save(tmp_path / "work.bizrec")).read_bytes()
    script = (
        "import resource, signal, sys, bizrec_widgets as bz; cases = bz.sample();"
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL); resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)); cases.save(sys.argv[1], True)"
    )
    assert subprocess.run([sys.executable, "-B", "-c", script, path], check=False).returncode == -signal.SIGXFSZ
    assert [temporary_file.stat().st_size for temporary_file in tmp_path.glob(".*.part")] == [20000]
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "a newer version saved this"),
        ({"format": "other"}, "not saved work"),
        ({"tables": {"cases": [["case_id"], [1]]}}, "damaged"),
    ],
)
def test_load_rejects_newer_and_corrupt_files(change, message, tmp_path):
    path = make_edge_case_base().save(tmp_path / "work.bizrec")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(bz.InputError, match=message):
        bz.load(path)


def test_save_requires_overwrite_unless_file_is_unchanged_since_last_access(tmp_path):
    path = make_edge_case_base().save(tmp_path / "work.bizrec")
    with pytest.raises(bz.InputError, match="other content"):
        bz.sample("travel").save(path)
    make_edge_case_base().save(path)  # The same content, as when a script runs again.

    first_copy = bz.load(path)
    second_copy = bz.load(path)
    first_copy.without(["7"]).save(path)
    first_copy.without(["007"]).save(path)
    with pytest.raises(bz.InputError, match="other content"):
        second_copy.without(["1e3"]).save(path)
    assert list(bz.load(path).case_ids) == ["1e3", "7"]
    assert len(bz.load(second_copy.save(path, overwrite=True))) == 3


def test_case_base_save_does_not_overwrite_workspace_file(tmp_path):
    path = tmp_path / "work.bizrec"
    path.write_bytes((Path(__file__).parents[1] / "released/work-1.bizrec").read_bytes())
    with pytest.raises(bz.InputError, match="other content"):
        bz.load(path).save(path)


def test_save_rejects_read_only_file(tmp_path):
    path = make_edge_case_base().save(tmp_path / "work.bizrec")
    before = path.read_bytes()
    path.chmod(0o444)
    with pytest.raises(bz.InputError, match="read-only"):
        bz.sample("travel").save(path, overwrite=True)
    assert path.read_bytes() == before


def test_version_1_file_migrates_to_version_2_without_loss(tmp_path):
    old = Path(__file__).parents[1] / "released/work-1.bizrec"
    before = json.loads(old.read_text())
    cases = bz.load(old)
    after = json.loads(cases.save(tmp_path / "new.bizrec").read_text())
    assert (before["version"], after["version"], after["recipe"]) == (1, 2, None)
    assert (after["schema"], after["tables"]) == (before["schema"], before["tables"])


def test_workbook_round_trip_preserves_three_decimal_numbers(tmp_path):
    lines = pd.DataFrame({"case_id": ["a", "b"], "size": [1.234, 5.678], "item": "x", "price": [1.125, 2]})
    reloaded = bz.load(bz.load(lines).save(tmp_path / "cases.xlsx"))
    assert list(reloaded.values["size"]) == [1.234, 5.678]
    assert list(reloaded.prices) == [1.125, 2]


def test_invalid_path_raises_input_error(tmp_path):
    too_long = tmp_path / ("x" * 300)
    for operation in (
        lambda: bz.load(too_long),
        lambda: make_edge_case_base().save(too_long.with_suffix(".bizrec")),
        lambda: bz.load("a\0b"),
    ):
        with pytest.raises(bz.InputError, match="cannot be"):
            operation()


def test_inaccessible_directory_raises_input_error(tmp_path, monkeypatch):
    def raise_permission_error(_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "iterdir", raise_permission_error)  # File modes do not restrict the root user.
    with pytest.raises(bz.InputError, match="Permission denied"):
        bz.load(tmp_path)
