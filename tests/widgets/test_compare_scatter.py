"""The two recommenders of Compare's scatter plot."""

from threading import Event

import pytest

import bizrec_widgets as bz
from tests.widgets.probes import find_field, get_view_text


def test_the_selection_survives_partial_results_after_a_change_of_metric(wholesale):
    fit_started, fit_allowed = Event(), Event()

    @bz.Custom
    def fit_blocking(cases):
        fit_started.set()
        assert fit_allowed.wait(timeout=60)
        return lambda company, items: dict.fromkeys(cases.item_ids[:5], 1)

    workspace = bz.Workspace(wholesale.without(wholesale.case_ids[12:]))
    workspace.comparison = {"Popular": bz.Popular(), "Walk": bz.RandomWalk(), "Blocking": fit_blocking}
    fit_allowed.set()
    panel = bz.Compare(workspace).wait()
    find_field(panel, "Cases:").value = "Blocking"
    find_field(panel, "against").value = "Popular"
    fit_allowed.clear()
    fit_started.clear()
    find_field(panel, "Metric").value = "ndcg"
    assert fit_started.wait(timeout=60)
    with pytest.raises(TimeoutError):
        panel.wait(timeout=1)
    fit_allowed.set()
    panel.wait()
    assert (find_field(panel, "Cases:").value, find_field(panel, "against").value) == ("Blocking", "Popular")
    expected = workspace.standing.result.like_for_like()["Blocking"]
    assert panel.breakdown.scatter.frame["y"].tolist() == pytest.approx(expected.tolist())
    assert "No result yet" not in get_view_text(panel)
    panel.close()
