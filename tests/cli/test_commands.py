import io
import json
import os
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
from click.testing import CliRunner

import bizrec_widgets as bz
from bizrec_widgets.cli import main
from bizrec_widgets.cli.launching.notebooks import get_or_create_notebook


def run_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_evaluate_prints_experiment_summary(consultancy):
    result = run_cli(
        "evaluate",
        "bi_consultancy",
        "-r",
        "hybrid:beta=0.5,weights.goal=1",
        "-r",
        "popular",
        "--verbosity",
        "0,5",
        "--format",
        "csv",
    )
    hybrid = bz.Hybrid(bz.CaseBased(consultancy.schema.weights | {"goal": 1}), beta=0.5)
    expected = bz.Experiment(consultancy, bz.LeaveOneOut([0, 5])).run(
        {"hybrid:beta=0.5,weights.goal=1": hybrid, "popular": bz.Popular()}
    )
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(result.stdout)), expected.summary)
    assert "synthetic" in result.stderr


def test_recommend_defaults_to_auto(consultancy):
    result = run_cli("recommend", "-a", "industry=Energy", "-a", "process=Sales", "-i", "Revenue", "--format", "json")
    expected = bz.Auto().fit(consultancy).recommend({"industry": "Energy", "process": "Sales"}, ["Revenue"])
    assert [row["item"] for row in json.loads(result.stdout)] == list(expected.item)


def test_csv_output_escapes_formulas_and_control_characters(tmp_path):
    (path := tmp_path / "firm.csv").write_text("who,items\na,=1+1;\x1b]0;title\x07\n")
    result = run_cli("recommend", path, "--column", "case_id=who", "-r", "popular", "--format", "csv").stdout
    assert "'=1+1" in result
    assert "\x1b" not in result


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere.csv", "no such file"),
        ("evaluate -r hybird", "Did you mean 'hybrid'"),
        ("evaluate -r hybrid:beta=2", "beta must be"),
        ("evaluate -r random_walk:taxonomy=bush", "taxonomy must be"),
        ("evaluate --verbosity many", "like 0,5,10"),
        ("evaluate --protocol time-split", "needs dates"),
        ("evaluate travel", "nothing to recommend"),
        ("recommend -a industy=Food", "Did you mean 'industry'"),
        ("recommend --customer c999", "no case 'c999'"),
        ("report -o report.pdf", ".pptx"),
        ("campaign -o lists.pdf", ".csv or .xlsx"),
        ("campaign -r popular --by value", "needs prices"),
        ("backtest -r popular", "needs dated"),
        ("tune --lock bta", "Did you mean 'beta'"),
    ],
)
def test_invalid_input_exits_with_error_message(arguments, message):
    result = run_cli(*arguments.split())
    assert result.exit_code == 1
    assert message in result.stderr


def test_tune_prints_settings_and_advice():
    result = run_cli("tune", "--trials", "1", "--lock", "weights", "--verbosity", "2").stdout
    assert "neighbours" in result
    assert "weights" not in result
    assert "95% interval" in result


def test_papers_prints_only_tables_supported_by_case_base():
    result = run_cli("papers", "--new-items-only")
    assert "re-rank ling." in result.stdout
    assert "needs dates" in result.stderr


def test_report_takes_the_engagement_from_saved_work(tmp_path):
    workspace = bz.Workspace()
    workspace.engagement, workspace.adviser = bz.Engagement({"customer": "Ours", "process": "Sales"}), "Hybrid"
    arguments = "report", workspace.wait().save(tmp_path / "work.bizrec"), "-o", tmp_path / "report.html"
    assert run_cli(*arguments).exit_code == 0
    assert "Recommendations for Ours" in (tmp_path / "report.html").read_text()
    assert "this file exists" in run_cli(*arguments).stderr


def test_launcher_never_overwrites_modified_notebook(tmp_path):
    source = tmp_path / 'it\'s "ours".csv'
    notebook = get_or_create_notebook(source, tmp_path)
    assert repr(str(source)) in nbformat.read(notebook, 4).cells[-1].source
    notebook.write_text(changed := notebook.read_text().replace("The workbench", "My notes"))
    assert get_or_create_notebook(source, tmp_path) == notebook
    assert get_or_create_notebook(tmp_path / "elsewhere" / source.name, tmp_path) != notebook
    assert notebook.read_text() == changed


def test_campaign_writes_the_lists_of_recommend_all(wholesale, tmp_path):
    arguments = [
        "campaign",
        "wholesale",
        "-r",
        "item_knn",
        "-n",
        "2",
        "--by",
        "value",
        "--where",
        "in_stock=yes",
        "--most-per-item",
        "20",
        "-o",
    ]
    assert run_cli(*arguments, tmp_path / "lists.csv").exit_code == 0
    expected = bz.ItemKNN().fit(wholesale).recommend_all(n=2, by="value", where={"in_stock": "yes"}, most_per_item=20)
    columns = ["customer", "item", "reason"]
    assert pd.read_csv(tmp_path / "lists.csv")[columns].to_numpy().tolist() == expected[columns].to_numpy().tolist()
    assert "this file exists" in run_cli(*arguments, tmp_path / "lists.csv").stderr


def test_campaign_and_backtest_take_the_settings_of_saved_work(wholesale, tmp_path):
    workspace = bz.Workspace(wholesale)
    workspace.adviser = "Popular"
    workspace.campaign = bz.CampaignSettings(n=2, listing="own")
    path = workspace.wait().save(tmp_path / "work.bizrec")
    lists = json.loads(run_cli("campaign", path, "--format", "json").stdout)
    assert [row["item"] for row in lists] == list(bz.Popular().fit(wholesale).recommend_all(n=2, listing="own")["item"])
    result = run_cli("backtest", path, "--windows", "1", "--format", "json")
    assert (
        json.loads(result.stdout)[0]["sales"]
        == bz.backtest(wholesale, bz.Popular(), workspace.campaign, windows=1)["sales"][0]
    )
    assert "foresight" in result.stderr
    assert len(json.loads(run_cli("campaign", path, "--item", "P005", "-n", "3", "--format", "json").stdout)) == 3


def test_repeated_column_option_accumulates_indicator_columns(tmp_path):
    (path := tmp_path / "firm.csv").write_text("case_id,A,B,C\na,x,x,x\nb,x,,x\nc,,x,\n")
    result = run_cli(
        "recommend", path, "--column", "ticks=A", "--column", "ticks=B", "-r", "popular", "--format", "json"
    )
    assert {row["item"] for row in json.loads(result.stdout)} == {"A", "B"}


def test_audit_reports_leaking_column(tmp_path):
    rows = [f"c{number},item{number % 6},code{number % 6}" for number in range(60)]
    (tmp_path / "cases.csv").write_text("\n".join(["case_id,items,tariff", *rows]))
    (tmp_path / "schema.toml").write_text('[attributes]\ntariff = { kind = "category" }')
    assert "column: tariff" in run_cli("audit", tmp_path).stdout


def test_audit_reports_column_that_the_import_excluded(tmp_path):
    rows = [f"c{number},item{number % 6},{(number % 6 == 0) * (20 + number)}" for number in range(60)]
    (tmp_path / "clients.csv").write_text("\n".join(["case_id,items,premium", *rows]))
    output = run_cli("audit", tmp_path / "clients.csv").stdout
    assert "premium shows whether a case holds 'item0'. It is not compared" in output


def test_redirected_output_is_utf8_for_any_code_page(tmp_path):
    (path := tmp_path / "firm.csv").write_text("case_id,items\na,β-Faktor;Łódź\n", encoding="utf-8")
    command = [sys.executable, "-m", "bizrec_widgets", "recommend", str(path), "-r", "popular"]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "β-Faktor" in result.stdout.decode("utf-8"), result.stderr


def test_precompilation_process_prints_nothing():
    process = subprocess.run(
        [sys.executable, "-m", "bizrec_widgets.cli.launching.companion"], capture_output=True, text=True
    )
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")
