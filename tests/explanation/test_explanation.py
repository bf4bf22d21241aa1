import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.advice.client import create_customer_engagement, detach_customer
from bizrec_widgets.explanation.similar_cases import find_similar_cases

COMPANY = {"industry": "Energy", "process": "Sales"}


@pytest.fixture(scope="module")
def firms():
    rows = [
        ("a", "Alpha", "Retail", 1000, "pays late", "Revenue;Stock"),
        ("b", "Beta", "Retail", 800, "pays late", "Revenue;Footfall"),
        ("c", "Gamma", "Retail", 90, "", "Revenue;Footfall"),
        ("d", "Delta", "Energy", 850, "", "Revenue;Load"),
        ("e", "Epsilon", "Energy", 5000, "", "Load"),
    ]
    frame = pd.DataFrame(rows, columns=["case_id", "name", "industry", "staff", "remark", "items"])
    return bz.load(
        frame, {"label": "name", "attributes": {"industry": {"kind": "category"}, "staff": {"kind": "number"}}}
    )


def test_explanation_similarities_sum_to_the_case_based_score(consultancy):
    model = bz.CaseBased(neighbours=3).fit(consultancy)
    explanation = bz.explain(model, model.recommend(COMPANY, ["Revenue"], 25).item.iloc[-1], COMPANY, ["Revenue"])
    assert explanation.score == pytest.approx(explanation.cases.similarity[explanation.cases["has it"]].sum())
    weighted = (0.24 * explanation.cases.industry + 0.6 * explanation.cases["items"]) / 0.84
    assert explanation.cases.similarity.tolist() == pytest.approx(weighted.tolist())


def test_explanation_cases_include_holders_of_the_item(wholesale):
    advice = bz.Advice(bz.CaseBased(neighbours=80).fit(wholesale), bz.Engagement(customer="s002"))
    explanations = [advice.explain(item) for item in advice.table["item"].iloc[::8]]
    assert not all(explanation.cases["has it"][:5].any() for explanation in explanations)
    assert all(explanation.cases["has it"].any() for explanation in explanations)


def test_advice_uses_rejected_items_as_negative_evidence(consultancy):
    model = bz.Linear().fit(consultancy)
    advice = bz.Advice(model, bz.Engagement(COMPANY, rejected=["Discount rate"])).table
    with_rejection = model.recommend(COMPANY, n=None, rejected=["Discount rate"])
    with_exclusion = model.recommend(COMPANY, n=None, exclude=["Discount rate"])
    assert advice["score"].tolist() == with_rejection["score"].tolist() != with_exclusion["score"].tolist()


def test_similar_cases_are_sorted_and_filtered_by_conditions(firms):
    model = bz.CaseBased().fit(firms)
    query = {"industry": "Retail", "staff": 1000}
    table = model.similar_cases(query, [], n=3)
    assert table["case_id"].tolist() == ["a", "b", "c"]
    assert table["similarity"].tolist() == pytest.approx(((table["industry"] + table["staff"]) / 2).tolist())
    assert model.similar_cases(query, [], where={"staff": "< 900"})["case_id"].tolist() == ["b", "c", "d"]
    conditions = {"staff": "< 900", "industry": "not Retail"}
    assert model.similar_cases(query, [], where=conditions)["case"].tolist() == ["Delta"]


def test_similar_cases_support_smaller_and_larger_critiques(firms):
    model = bz.Popular().fit(firms)
    assert find_similar_cases(model, customer="b", where={"staff": "smaller"})["case_id"].tolist() == ["c"]
    assert set(find_similar_cases(model, customer="b", where={"Staff": "Larger"})["case_id"]) == {"a", "d", "e"}
    assert "b" not in set(find_similar_cases(model, customer="b")["case_id"])
    with pytest.raises(bz.InputError, match="“Staff” is not given"):
        find_similar_cases(model, {"industry": "Retail"}, where={"staff": "smaller"})
    with pytest.raises(bz.InputError, match="Did you mean 'staff'"):
        find_similar_cases(model, {"industry": "Retail"}, where={"staf": "< 9"})


def test_detach_customer_drops_values_unique_to_the_customer(firms):
    engagement = (
        create_customer_engagement(firms, "b").judging("Footfall", True).judging("Load", True).judging("Stock", False)
    )
    assert detach_customer(firms, engagement) == bz.Engagement({"industry": "Retail"})


@pytest.mark.parametrize("fields", [{"company": "Energy"}, {"accepted": 3}, {"comment": 3}, {"name_clients": "no"}])
def test_engagement_rejects_malformed_fields(fields):
    with pytest.raises(bz.InputError):
        bz.Engagement(**fields)
