"""The Compare panel, driven through its controls."""

import io
import zipfile

import pytest

import bizrec_widgets as bz
from bizrec_widgets.evaluation.protocols.feedback import FeedbackRounds
from tests.widgets.probes import click_button, find_control, find_field, get_view_text


@pytest.fixture
def panel(wholesale):
    workspace = bz.Workspace(wholesale)
    workspace.comparison = {name: workspace.comparison[name] for name in ("Hybrid", "Popular")}
    panel = bz.Compare(workspace).wait()
    yield panel
    panel.close()


def test_metric_uses_default_cut_off_unless_overridden(panel):
    workspace = panel.workspace
    for kind, expected in [("ndcg", "ndcg@10"), ("map", "map")]:
        find_field(panel, "Metric").value = kind
        assert workspace.metrics == (expected,)
    find_field(panel, "Cut-off").value = "5"
    find_field(panel, "Metric").value = "revenue"
    assert workspace.metrics == ("revenue@5",)
    find_field(panel, "Cut-off").value = "five"
    assert "whole number" in find_control(panel, "Cut-off").message
    assert workspace.metrics == ("revenue@5",)


@pytest.mark.parametrize(
    "protocol",
    [bz.HoldOutCases([0, 2]), bz.LeaveOneOut([2]), bz.HoldOutItem(), bz.TimeSplit(30), FeedbackRounds(rounds=2)],
    ids=lambda protocol: type(protocol).__name__,
)
@pytest.mark.slow
def test_leaderboard_matches_experiment_for_each_protocol(panel, wholesale, protocol):
    workspace = panel.workspace
    workspace.comparison_protocol = protocol
    workspace.select(wholesale.case_ids[3])
    before = workspace.work
    text = get_view_text(panel.wait())
    leaderboard = bz.Experiment(wholesale, protocol, ["map"]).run(workspace.comparison).leaderboard().head(2)
    assert all(f"{value:.3f}" in text for value in leaderboard["map"])
    assert leaderboard["compared_on"][0] in text
    assert find_field(panel, "Protocol").value is type(protocol)
    assert (workspace.work, workspace.error) == (before, "")
    panel.breakdown.by_segment.chart.to_dict()


def test_feedback_rounds_chart_matches_by_round(panel, wholesale):
    find_field(panel, "Protocol").value = FeedbackRounds
    find_field(panel, "Hears “no”").value = False
    expected = bz.Experiment(wholesale, FeedbackRounds(hears_no=False)).run({"Hybrid": bz.Hybrid()}).by_round()
    rows = panel.wait().breakdown.by_level.frame.query("recommender == 'Hybrid'")
    assert rows["found"].tolist() == pytest.approx([0, *expected.loc["Hybrid"]])
    assert "MAP@40" in get_view_text(panel)
    panel.breakdown.by_level.chart.to_dict()


def test_refitted_row_switches_all_rows_to_folds_and_exact_map_stays_visible(panel, wholesale):
    workspace = panel.workspace
    exact = workspace.wait().result.by_case("Hybrid").mean()
    workspace.compare({"BPR": bz.BPR(epochs=2)})
    leaderboard = bz.Experiment(wholesale).run(workspace.comparison).leaderboard().set_index("recommender")
    text = get_view_text(panel.wait())
    assert "in the same 5 folds" in text
    assert f"{leaderboard['map']['Hybrid']:.3f}" in text
    assert f"{exact:.3f}" in text
    workspace.remove_recommender("BPR")
    assert "folds" not in get_view_text(panel.wait())


def test_coverage_metric_hides_per_case_charts(panel):
    find_field(panel, "Metric").value = "coverage"
    assert "Wins" not in get_view_text(panel.wait())
    assert [box.layout.display for box in panel.breakdown.widgets[0].children] == [None, "none"]
    assert panel.breakdown.widgets[1].layout.display == "none"


def test_all_metrics_omits_revenue_without_prices(consultancy):
    workspace = bz.Workspace(consultancy)
    workspace.comparison = {"Popular": bz.Popular()}
    panel = bz.Compare(workspace)
    find_field(panel, "All metrics").value = True
    assert "Novelty@10" in get_view_text(panel.wait())
    assert "Revenue@10" not in get_view_text(panel)
    panel.close()


def test_the_last_row_can_be_removed_and_another_added(panel):
    click_button(panel, "Remove")
    click_button(panel, "Remove")
    assert (dict(panel.wait().workspace.comparison), panel.workspace.error) == ({}, "")
    find_field(panel, "New").value = "Item kNN"
    click_button(panel, "Add")
    find_field(panel, "Neighbours").value = 7
    assert dict(panel.wait().workspace.comparison) == {"Item kNN": bz.ItemKNN(7)}


def test_trec_download_contains_one_run_per_row(panel, monkeypatch):
    downloads = {}
    monkeypatch.setattr(panel, "download", downloads.__setitem__)
    click_button(panel, "TREC files")
    panel.wait()
    assert zipfile.ZipFile(io.BytesIO(downloads["trec.zip"])).namelist() == ["qrels.txt", "Hybrid.run", "Popular.run"]
