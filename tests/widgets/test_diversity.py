"""The Diversity panel, from Python."""

import gc
import re
import weakref
from dataclasses import replace

import pytest

import bizrec_widgets as bz
from tests.widgets.probes import find_field, get_view_text


@pytest.fixture(scope="module")
def sales_cases(consultancy):
    return consultancy.without(consultancy.case_ids[consultancy.partitions != "sales"])


@pytest.fixture
def panel(sales_cases):
    panel = bz.Diversity(sales_cases)
    yield panel.wait()
    panel.close()


def update_settings(panel, **settings):
    panel.workspace.shortlisting = replace(panel.workspace.shortlisting, **settings)
    return panel.wait()


def test_chart_matches_trade_off_and_spans_all_balances(panel, sales_cases):
    table = bz.trade_off(sales_cases, panel.workspace.shortlisting.build_selectors())
    rows = panel.plane.frame
    assert rows.query("kind == 'point'").diversity.tolist() == table.diversity.tolist()
    assert {"balance 0", "balance 1"} <= set(rows.setting)


def test_undiversified_map_matches_calibrate_or_difference_is_explained(panel):
    workspace = panel.workspace
    seen = set()
    for verbosity in ([0, 5], [10]):
        workspace.protocol = bz.LeaveOneOut(verbosity)
        costs = panel.wait().costs.value
        shown = re.search(r"Items as they are</td><td[^>]*>([\d.]+)", costs)[1]
        calibrated = f"{workspace.result.by_case('Hybrid').mean():.3f}"
        assert shown == calibrated or re.search(rf"Calibrate shows {calibrated} for the same hybrid\. .*folds", costs)
        seen.add(shown)
    assert len(seen) == 2


def test_note_appears_only_for_list_size_that_caused_it(panel):
    assert "fewer than 20 other cases" in get_view_text(update_settings(panel, size=20))
    assert "fewer than" not in get_view_text(update_settings(panel, size=5))
    assert "fewer than 20 other cases" in get_view_text(update_settings(panel, size=20))


def test_shortlists_match_select_cases(panel, sales_cases):
    query = sales_cases.cases.iloc[3]
    panel.workspace.select(query.case_id)
    find_field(panel, "The other by").value = "Greedy"
    for cards, selector in zip(panel.wait().lists, (bz.TopCases(), bz.Greedy()), strict=True):
        expected = bz.select_cases(sales_cases, query, selector, without=[query.case_id])
        assert re.findall(r'data-key="([^"]+)"', cards.value) == expected.case_id.tolist()


def test_opening_cases_quickly_raises_no_error(panel, sales_cases, wholesale):
    for cases in (wholesale, sales_cases) * 3:
        panel.workspace.open(cases)
    assert panel.wait().workspace.error == ""
    assert "bz-error" not in get_view_text(panel)


def test_closed_panel_is_garbage_collected_while_workspace_is_open(sales_cases):
    workspace = bz.Workspace(sales_cases)
    panel = bz.Diversity(workspace).wait()
    reference = weakref.ref(panel)
    panel.close()
    del panel
    gc.collect()
    assert reference() is None
    workspace.close()
