"""A report is refused if its query matches no case or selects no partition."""

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.advice.proposal import build_proposal
from bizrec_widgets.advice.report.writing import render_report

SOFTWARE = "7372 Services-Prepackaged Software"


@pytest.fixture(scope="module", params=["category", "taxonomy"])
def model(request):
    rows = [(SOFTWARE, "Balance sheet", "Assets"), ("3720 Aircraft", "Cash flow", "Dividends")] * 4
    cases = pd.DataFrame(rows, columns=["industry", "statement", "items"]).rename_axis("case_id").reset_index()
    tree = pd.DataFrame({"node": [SOFTWARE, "3720 Aircraft", "Mining"], "parent": ""})
    schema = {"partition": "statement", "attributes": {"industry": {"kind": request.param}}}
    return bz.CaseBased().fit(bz.load({"cases": cases, "taxonomy": tree}, schema))


@pytest.mark.parametrize(
    ("company", "message"),
    [
        ({"statement": "Balance sheet", "industry": "7372"}, f"Did you mean '{SOFTWARE}'"),
        ({"statement": "Balance sheet", "industry": "3720 Aircarft"}, "Did you mean '3720 Aircraft'"),
        ({"statement": "Balance sheet", "industry": "Mining"}, "no case has the industry 'Mining'"),
        ({"industry": SOFTWARE}, "'statement' to one of 'Balance sheet', 'Cash flow'"),
        ({"statement": "Cashflow"}, "Did you mean 'Cash flow'"),
    ],
)
def test_invalid_query_is_refused_with_the_nearest_values(model, company, message, tmp_path):
    with pytest.raises(bz.InputError, match=message):
        bz.write_report(tmp_path / "r.html", model, bz.Engagement(company))
    assert not (tmp_path / "r.html").exists()


def test_appendix_names_only_attributes_that_matched(model):
    for industry, expected in ((SOFTWARE, True), ("Mining", False)):
        engagement = bz.Engagement({"statement": "Balance sheet", "industry": industry})
        page = render_report(".html", build_proposal(model, engagement), engagement, bz.RedactionPolicy())
        assert (b"cases by industry" in page) == expected


def test_taxonomy_node_with_related_cases_is_accepted(consultancy, tmp_path):
    engagement = bz.Engagement({"process": "Sales", "industry": "Utilities"})
    assert "Utilities" not in set(consultancy.cases["industry"])
    assert "by industry" in bz.write_report(tmp_path / "r.html", bz.Hybrid().fit(consultancy), engagement).read_text()
