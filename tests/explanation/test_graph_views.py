"""The case graph, its flows, and the map of the cases."""

import io

import networkx as nx
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.explanation.graph.case_map import why_badly_served
from bizrec_widgets.explanation.graph.flow import case_flows
from bizrec_widgets.explanation.graph.walk_view import create_walk_view, serialize_graphml
from tests.synthetic import make_cases_from_items

COMPANY = {"industry": "Energy", "process": "Sales"}


def test_graphml_round_trip_preserves_walk_scores(consultancy):
    walk = bz.RandomWalk(0.4, diagrams=True, taxonomy="leaves")
    graph = nx.read_graphml(io.BytesIO(serialize_graphml(bz.case_graph(consultancy, COMPANY, ["Revenue"], walk))))
    seeds = {node: 1 for node, attributes in graph.nodes(data=True) if attributes["in_query"]}
    assert set(seeds) == {"item:Revenue", "attribute:industry:energy"}
    assert dict(graph.nodes(data="score")) == pytest.approx(
        nx.pagerank(graph, 0.6, seeds, tol=1e-13, max_iter=500), abs=1e-8
    )
    best = walk.fit(consultancy).recommend(COMPANY, ["Revenue"]).iloc[0]
    assert graph.nodes[f"item:{best['item']}"]["score"] == pytest.approx(best.score)


def test_graphml_escapes_control_characters():
    selections = pd.DataFrame({"case_id": ["a", "a", "b\x01", "b\x01"], "item": ["x\x02y", "x\x03y", "x\x02y", "z"]})
    cases = bz.load(selections)
    graph = nx.read_graphml(io.BytesIO(serialize_graphml(bz.case_graph(cases))))
    assert (len(graph), graph.number_of_edges()) == (len(cases) + len(cases.items), cases.matrix.nnz)


def test_path_shares_match_the_closed_form():
    view = create_walk_view(make_cases_from_items(c1="a b", c2="a b c"), None, ["a"], bz.RandomWalk(0.5))
    node = view.find_node("item:b")
    score = view.compute_scores(0.5)[node]
    assert [(list(view.nodes.label[list(path)]), share * score) for path, share in view.find_top_paths(node, 0.5)] == [
        (["a", "c1", "b"], pytest.approx(0.5 * (0.5 / 2) * (0.5 / 2))),
        (["a", "c2", "b"], pytest.approx(0.5 * (0.5 / 2) * (0.5 / 3))),
    ]


@pytest.mark.parametrize("walk", [bz.RandomWalk(), bz.RandomWalk(0.6, diagrams=True, taxonomy="tree")])
@pytest.mark.parametrize("verbosity", [0, 2, 15])
@pytest.mark.parametrize("through", [1, 6])
def test_flows_into_an_item_sum_to_its_score(consultancy, walk, verbosity, through):
    items = consultancy.items_of(consultancy.case_ids[consultancy.partitions == "sales"][0])[:verbosity]
    flows = case_flows(consultancy, COMPANY, items, walk, through=through)
    advice = walk.fit(consultancy).recommend(COMPANY, items)
    assert flows.groupby("rank").name.first().tolist() == advice.name.tolist()
    assert flows.groupby("rank").score.sum().tolist() == pytest.approx(advice.score.tolist(), rel=1e-4)
    assert flows.share.sum() == pytest.approx(1)


def test_flow_equals_source_pagerank_times_step_probability():
    cases = make_cases_from_items(c1="a b x", c2="a x y", c3="b y", c4="x y z")
    flows = case_flows(cases, items=["a", "b"], walk=bz.RandomWalk(0.4))
    graph = bz.case_graph(cases)
    assert len(flows) == 2 * 7
    for flow in flows.itertuples():
        source_scores = nx.pagerank(graph, 0.6, {f"item:{flow.source}": 1}, tol=1e-12, max_iter=500)
        case = f"case:{flow.case}"
        assert flow.score == pytest.approx(source_scores[case] / 2 * 0.6 / graph.degree[case], rel=1e-4)


def test_flows_group_remaining_cases_by_shared_query_node():
    items_by_case = {f"a{n}": "a x" for n in range(30)} | {f"b{n}": "b y" for n in range(20)} | {"both": "x y"}
    flows = case_flows(make_cases_from_items(**items_by_case), items=["a", "b"], through=2)
    assert {"30 more cases with a", "18 more cases with b"} <= set(flows.case)


def test_why_badly_served_reports_correct_counts():
    retail_cases = [{"case_id": f"u{n}", "trade": "Retail", "items": "Till; Shelf; Bag"} for n in range(8)]
    mining_cases = [{"case_id": f"o{n}", "trade": "Mining", "items": "Pick; Lamp; Cart"} for n in range(10)]
    outlier_cases = [{"case_id": "odd", "trade": "Retail", "items": "Pick; Lamp; Cart; Kiln"}]
    cases = bz.load(
        pd.DataFrame(retail_cases + mining_cases + outlier_cases),
        schema={"attributes": {"trade": {"kind": "category"}}},
    )
    unique_item_cause, neighbour_cause = why_badly_served(cases, "odd", bz.CaseBased(neighbours=5))
    assert "1 of its 4 items" in unique_item_cause and "'Kiln'" in unique_item_cause
    assert "hold on average 0 of its 4 items" in neighbour_cause
    assert why_badly_served(cases, "o1") == []


def test_case_map_keeps_similar_cases_adjacent():
    frame = pd.DataFrame({"case_id": range(40), "camp": [*"ab"] * 20, "size": range(40)})
    coordinates = bz.case_map(bz.load(frame), {"camp": 0.8, "size": 0.2}).astype({"case_id": int}).set_index("case_id")
    assert all(
        ((coordinates.drop(case) - point) ** 2).sum(axis=1).idxmin() % 2 == case % 2
        for case, point in coordinates.iterrows()
    )
