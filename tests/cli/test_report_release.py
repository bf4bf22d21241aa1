"""`bizrec report` applies the releases of saved work and of its options."""

import pytest

import bizrec_widgets as bz
from tests.advice.report.test_redaction import load_firm
from tests.cli.test_commands import run_cli


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], {"Footfall"}),
        (["--release", "Tavo basket size"], {"Footfall", "Tavo basket size"}),
        (["--release-catalogue"], {"Footfall", "Project Heron savings"}),
    ],
)
def test_report_prints_only_released_rare_items(options, expected, tmp_path):
    workspace = bz.Workspace(load_firm())
    workspace.adviser = "Popular"
    workspace.release_items(["Footfall"])
    work_path = workspace.save(tmp_path / "work.bizrec")
    workspace.close()
    assert run_cli("report", work_path, "-n", 30, "-o", tmp_path / "r.html", *options).exit_code == 0
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert {item for item in ("Footfall", "Tavo basket size", "Project Heron savings") if item in page} == expected
