"""Work saved with a custom measure computes no result until the measure is supplied or replaced."""

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.cases import editing
from tests.widgets.probes import find_field, get_view_text


def compare_by_ratio(query, case):
    return min(query, case) / max(query, case)


@pytest.fixture
def builtin_cases():
    rows = {"case_id": list("abcdef"), "staff": [1, 3, 10, 30, 100, 300], "items": ["x;y", "x", "y;z"] * 2}
    return bz.load(pd.DataFrame(rows), {"attributes": {"staff": {"kind": "number", "scale": "log"}}})


@pytest.fixture
def saved_path(builtin_cases, tmp_path):
    return editing.with_kind(builtin_cases, "staff", compare_by_ratio).save(tmp_path / "custom.bizrec")


@pytest.mark.parametrize(
    "compute",
    [
        lambda cases: bz.CaseBased().fit(cases).recommend({"staff": 5}),
        lambda cases: bz.Linear().fit(cases).recommend({"staff": 5}),
        lambda cases: bz.Auto().fit(cases).recommend_all(),
        lambda cases: bz.Experiment(cases).run({"Hybrid": bz.Hybrid()}),
        lambda cases: bz.trade_off(cases, {"Greedy": bz.Greedy()}, size=2),
        bz.case_map,
    ],
)
def test_computation_with_a_lost_measure_raises(saved_path, compute):
    with pytest.raises(bz.InputError, match=r"'staff'.*'compare_by_ratio'"):
        compute(bz.load(saved_path))


def test_supplying_the_measure_restores_the_results(saved_path, builtin_cases):
    original, restored = (
        editing.with_kind(cases, "staff", compare_by_ratio) for cases in (builtin_cases, bz.load(saved_path))
    )
    expected = bz.CaseBased().fit(original).recommend({"staff": 5})
    assert bz.CaseBased().fit(restored).recommend({"staff": 5}).equals(expected)


def test_editing_and_saving_do_not_accept_the_builtin_measure(saved_path):
    workspace = bz.Workspace(saved_path)
    workspace.revise(editing.with_case(workspace.cases, "g", {"staff": 7}, ["x"]))
    workspace.open(workspace.save())
    assert workspace.wait().result is None
    workspace.close()


def test_workbench_shows_results_once_the_builtin_measure_is_accepted(saved_path, builtin_cases):
    workbench = bz.Workbench(saved_path)
    workspace = workbench.workspace
    for title in workbench.panel_classes:
        assert ("No figures" in get_view_text(workbench.tab(title).wait())) == (title != "Data")
    workbench.tab("Data").page("Columns")
    assert find_field(workbench.tab("Data").wait(), "Staff").label == "Your own measure"
    assert workspace.result is None and not workspace.error

    workbench.click("accept-measure", "staff")
    assert workspace.cases.schema == builtin_cases.schema
    assert "Hybrid" in workspace.wait().result.recommenders
    assert "No figures" not in get_view_text(workbench.tab("Calibrate").wait())
    workspace.undo()
    assert workspace.wait().result is None
    workbench.close()
