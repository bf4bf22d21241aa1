"""The walk paper's tables use the diagram catalogue in every graph."""

import pytest

import bizrec_widgets as bz
from bizrec_widgets.scoring.standard_items import compute_standard_fractions


@pytest.mark.slow
def test_paper_walk_tables_include_diagrams(consultancy):
    table = bz.paper_tables(consultancy)["taxonomy"]
    walks = {
        "no taxonomy": bz.RandomWalk(diagrams=True),
        "plain-taxonomy": bz.RandomWalk(diagrams=True, taxonomy="tree"),
        "no diagrams": bz.RandomWalk(),
    }
    result = bz.Experiment(consultancy, bz.LeaveOneOut([0], count_query_items=True)).run(walks)
    scored_ids = consultancy.case_ids[compute_standard_fractions(consultancy) < 0.5]
    expected = result.like_for_like(level=0).reindex(scored_ids).mean()
    assert expected["no taxonomy"] != pytest.approx(expected["no diagrams"])
    for name in ("no taxonomy", "plain-taxonomy"):
        assert table.loc["simple", name] == pytest.approx(expected[name])
