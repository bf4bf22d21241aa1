"""The frequency cost of the p-median against equation 7 and section 5.2 of its paper."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets.cases import editing
from bizrec_widgets.diversity.candidates import build_case_candidates
from bizrec_widgets.scoring.query_parsing import build_query


def compute_expected_costs(labels, query_label):
    """Return equation 7 for each label in the Series `labels`. A blank label has the count 1."""
    counts = labels.value_counts()
    costs = 1 / counts.get(query_label, 1) + 1 / labels.astype(object).map(counts).astype(float).fillna(1)
    return costs.where(labels != query_label, 0)


@pytest.mark.parametrize("options", [{}, {"bins": 5}, {"scale": "log"}])
@pytest.mark.parametrize("seed", range(3))
def test_costs_equal_equation_7_on_the_binned_remaining_cases(seed, options):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"price": rng.uniform(10, 900, 30).round(2), "region": rng.choice([*"abcd"], 30)},
        index=pd.Index([f"case{index}" for index in range(30)], name="case_id"),
    )
    frame.loc[["case0", "case1"], "price"] = [5000, np.nan]
    absent_ids = ["case0", "case2", "case3"]  # case0 would stretch the bins.
    attributes = {"price": {"kind": "number", **options}, "region": {"kind": "category"}}
    cases = bz.load(frame.reset_index(), {"attributes": attributes})
    queries, _ = build_query(cases, Cache(), {"price": 400, "region": "a"}, (), without=absent_ids)
    candidates = build_case_candidates(queries, {"price": 1, "region": 1})
    costs = pd.DataFrame(
        candidates.columns.compute_costs("frequency")[0].T, cases.case_ids[candidates.case_indices], [*attributes]
    )

    remaining = frame.drop(absent_ids)
    prices = pd.concat([remaining["price"], pd.Series({"query": 400.0})])
    bins = pd.cut(np.log1p(prices) if "scale" in options else prices, options.get("bins", 3), labels=False)
    expected = {
        "price": compute_expected_costs(bins.drop("query"), bins["query"]),
        "region": compute_expected_costs(remaining["region"], "a"),
    }
    for name, expected_costs in expected.items():
        assert costs.loc[remaining.index, name].tolist() == pytest.approx(expected_costs.tolist())


def test_lists_stay_similar_on_the_travel_sample_with_or_without_declared_bins():
    cases = bz.sample("travel")
    attributes = [
        replace(attribute, bins=3) if attribute.kind == "number" else attribute for attribute in cases.schema.attributes
    ]
    binned_cases = editing.with_schema(cases, replace(cases.schema, attributes=tuple(attributes)))
    selectors = {str(coverage): bz.PMedian(coverage, cost="frequency") for coverage in (3, 5, 10)}
    assert bz.trade_off(binned_cases, selectors, 10)["similarity"].tolist() == pytest.approx([0.73] * 3, abs=0.01)
    assert bz.trade_off(cases, selectors, 10)["similarity"].tolist() == pytest.approx([0.73] * 3, abs=0.01)
