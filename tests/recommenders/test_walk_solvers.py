"""Compare each walk solver with a dense LAPACK solve, on graphs of extreme shapes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.evaluation.batches import build_batches
from bizrec_widgets.recommenders.walk import corrections, inverse, iteration, solver
from bizrec_widgets.scoring.partition import Partition
from tests.synthetic import make_cases_from_items


def make_random_baskets(basket_count, item_count, size):
    rng = np.random.default_rng(0)
    return [
        " ".join(f"i{item}" for item in (item_count * rng.random(size) ** 3).astype(int)) for _ in range(basket_count)
    ]


GRAPHS = {
    "many cases": make_random_baskets(150, 70, 5),
    "long tail": make_random_baskets(12, 900, 70),
    "a few huge cases": [*make_random_baskets(30, 60, 4), *make_random_baskets(2, 500, 400)],
    "a chain": [f"i{number} i{number + 1}" for number in range(60)],
    "islands": ["a b", "b c", "x y", "alone", "a b"],
}


def solve_densely(graph, absent, seeds, restart):
    adjacency = graph.build_adjacency(absent).toarray()
    degrees = adjacency.sum(axis=1)
    prior = np.pad(seeds, (0, len(degrees) - len(seeds))) * (degrees > 0)
    prior = prior if prior.any() else (degrees > 0).astype(float)
    system = np.eye(len(degrees)) - (1 - restart) * adjacency / degrees.clip(1)
    is_reached = prior > 0
    for _ in range(130):
        is_reached |= adjacency @ is_reached > 0
    visits = restart * np.linalg.solve(system, prior / prior.sum())
    return np.where(is_reached, visits, -np.inf)[: graph.item_count]


@pytest.fixture(params=["inverse", "iteration", "inverse for the small blocks"])
def walk_solver(request, monkeypatch):
    monkeypatch.setattr(solver, "_should_invert", lambda partition, graph: request.param != "iteration")
    monkeypatch.setattr(corrections, "SMALL_BLOCK_NODE_COUNT", 10**6 if request.param == "inverse" else 8)
    monkeypatch.setattr(inverse, "_MIN_FRINGE_SIZE", 1)
    monkeypatch.setattr(iteration, "_NANOSECONDS_PER_EDGE", 0)


@pytest.mark.parametrize("restart", [0.001, 0.3, 0.999])
@pytest.mark.parametrize("shape", GRAPHS)
def test_walk_solver_equals_a_dense_solve(shape, restart, walk_solver):
    baskets = [basket.split() for basket in GRAPHS[shape]]
    numbers = np.arange(len(baskets))
    industries = np.where(numbers % 5 < 2, "", (numbers % 40).astype(str)) if shape != "a chain" else ""
    frame = pd.DataFrame({"case_id": numbers, "customer": numbers // 2, "industry": industries, "items": baskets})
    cases = bz.load(frame, {"group": "customer", "attributes": {"industry": {"kind": "category"}}})
    queries = build_batches(bz.LeaveOneOut([0, 1, 3]).build_splits(cases), 3)[0].queries
    graph = bz.RandomWalk().get_graph(queries)
    visits = solver.compute_item_visits(queries, graph, restart)
    seeds = graph.encode_queries(queries).toarray()
    for row in np.linspace(0, len(queries) - 1, 8).astype(int):
        absent = queries.absent_in_partition[[queries.profile[row]]].indices
        np.testing.assert_allclose(visits[row], solve_densely(graph, absent, seeds[row], restart), atol=1e-11)


def test_walk_scores_are_unaffected_by_an_isolated_item(walk_solver):
    tables = make_cases_from_items(c1="a b", c2="b c").tables()
    items = {"item": ["a", "b", "c", "new"], "category": "tools"}
    cases = bz.load(tables | {"items": pd.DataFrame(items)}, {})
    model = bz.RandomWalk().fit(cases)
    for shown in ([], ["a"], ["new"]):
        queries = model.ask({}, shown)[0]
        queries_with_new_items = replace(queries, partition=Partition(cases, "", new_items=True))
        expected = np.append(model.recommender.score(queries).dense(3), -np.inf)
        np.testing.assert_allclose(model.recommender.score(queries_with_new_items).dense(4)[0], expected)
