"""The Graph panel, from Python."""

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.widgets.panels.graph.panel import MAP, NETWORK
from tests.synthetic import make_cases_from_items
from tests.widgets.probes import find_control, find_field, get_view_text

CLIENT = {"process": "Sales", "industry": "Food"}


@pytest.fixture
def panel(consultancy):
    panel = bz.Graph(consultancy)
    panel.workspace.engagement = bz.Engagement(CLIENT)
    yield panel.wait()
    panel.close()


def get_node_labels(panel):
    return panel.wait().chart.frame.query("kind == 'node'").label.tolist()


def test_default_view_shows_layers_from_query_to_top_items(panel, consultancy):
    expected_names = bz.RandomWalk().fit(consultancy).recommend(CLIENT).name
    assert get_node_labels(panel)[0] == "Industry: Food"
    assert get_node_labels(panel)[-10:] == [f"{rank}. {name}" for rank, name in enumerate(expected_names, 1)]


def test_network_layout_is_stable_when_restart_changes(panel, consultancy):
    find_field(panel, "Show").value = NETWORK
    before = panel.wait().chart.frame
    panel.workspace.adjust(restart=0.8)
    after = panel.wait().chart.frame
    pd.testing.assert_frame_equal(before[["key", "x", "y"]], after[["key", "x", "y"]])
    assert not before["size"].equals(after["size"])
    assert after.query("mark == '1.'").label.item() == bz.RandomWalk(0.8).fit(consultancy).recommend(CLIENT).name[0]


@pytest.mark.parametrize("view", [None, NETWORK])
def test_find_adds_distant_case_to_chart(view):
    panel = bz.Graph(make_cases_from_items(**{f"near{n}": f"a b{n % 9}" for n in range(120)}, far="y z", bridge="b1 y"))
    panel.workspace.engagement = bz.Engagement({}, ["a"])
    if view:
        find_field(panel, "Show").value = view
    assert "far" not in get_node_labels(panel)
    find_field(panel, "Find").value = "FAR"
    assert "far" in get_node_labels(panel)
    panel.close()


def test_misspelt_name_suggests_closest_match(panel):
    find_field(panel, "Find").value = "Revenoo"
    assert "Did you mean 'Revenue'?" in find_control(panel, "Find").message
    panel.workspace.engagement = bz.Engagement(CLIENT, ["Revenu"])
    assert "Did you mean" in panel.wait().notes.value


def test_selecting_item_without_query_shows_hint(panel):
    panel.workspace.engagement = bz.Engagement({"process": "Sales"})
    panel.find("Revenue")
    assert "Describe the client" in panel.wait().details.value
    assert "other paths" not in panel.details.value


def test_map_caption_names_partition_and_colours_are_stable(panel):
    find_field(panel, "Show").value = MAP
    find_field(panel, "Colour by").value = "industry"
    legends = []
    for process in ("Sales", "Finance"):
        panel.workspace.engagement = bz.Engagement({"process": process})
        assert f"whose process is {process}, of 82 in all" in panel.wait().caption.value
        scale = panel.chart.spec["layer"][0]["encoding"]["color"]["scale"]
        legends.append(dict(zip(scale["domain"], scale["range"], strict=True)))
    shared = legends[0].keys() & legends[1].keys()
    assert len(shared) > 1 and all(legends[0][name] == legends[1][name] for name in shared)


def test_map_diagnoses_case_with_low_average_precision():
    panel = bz.Graph(make_cases_from_items(**{f"c{n}": "a b c" for n in range(7)}, odd="a x y z"))
    find_field(panel, "Show").value = MAP
    panel.wait().click("select-case", "odd")
    assert "No other customer has 3 of its 4 items" in get_view_text(panel.wait())
    panel.close()


def test_switching_views_leaves_state_unchanged(panel):
    before = panel.workspace.store.state
    for view in (NETWORK, MAP):
        find_field(panel, "Show").value = view
        panel.wait()
    assert panel.workspace.store.state is before


def test_case_in_another_partition_links_to_that_partition(panel, consultancy):
    case_index = list(consultancy.partitions).index("finance")
    panel.find(consultancy.titles[case_index])
    assert "Its process is Finance" in panel.wait().details.value
    panel.click("show-partition-of", consultancy.case_ids[case_index])
    assert consultancy.labels[case_index] in get_node_labels(panel)
