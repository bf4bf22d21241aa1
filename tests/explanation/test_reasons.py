from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bizrec_widgets as bz
from bizrec_widgets.explanation.reasons.search import generate_reasons
from tests.explanation.reason_oracle import audit_reasons, sample_engagements
from tests.synthetic import make_random_dataset


@pytest.fixture(scope="module")
def energy_cases():
    """Load correlates with Energy and Revenue. There is no other association."""
    rows = [("Energy", "Revenue;Load;Month")] * 11 + [("Energy", "Revenue;Month")] * 3 + [("Energy", "Cost;Month")] * 10
    rows += [("Retail", "Revenue;Month")] * 16 + [("Retail", "Cost;Month")] * 15
    frame = pd.DataFrame(rows, columns=["industry", "items"]).rename_axis("case_id").reset_index()
    return bz.load(frame, {"attributes": {"industry": {"kind": "category"}}})


def compute_reason(recommender, cases, item):
    return bz.explain(recommender.fit(cases), item, {"industry": "Energy"}, ["Revenue"]).reason


def test_reason_cites_the_strongest_cohort(energy_cases):
    assert compute_reason(bz.Linear(), energy_cases, "Load") == (
        "11 of the 14 past cases with industry “Energy” that have “Revenue” also have this; 20% of all do."
    )
    assert compute_reason(bz.Linear(), energy_cases, "Month") == "All 55 past cases have this."


def test_reason_cites_only_evidence_that_the_recommender_uses(energy_cases):
    assert compute_reason(bz.Popular(), energy_cases, "Load") == "11 of the 55 past cases have this."
    assert compute_reason(bz.ItemKNN(), energy_cases, "Load").startswith(
        "11 of the 30 past cases that have “Revenue” also"
    )
    by_industry = bz.CaseBased({"industry": 1}, neighbours=24)
    assert compute_reason(by_industry, energy_cases, "Load").startswith(
        "11 of the 24 past cases with industry “Energy” have"
    )


def test_reason_omits_a_cohort_that_fails_ablation(energy_cases):
    constant_recommender = bz.Custom(lambda cases: lambda query, items: {"Load": 1.0})
    assert compute_reason(constant_recommender, energy_cases, "Load") == "11 of the 55 past cases have this."


@pytest.mark.parametrize(
    ("sample", "recommender"),
    [
        ("bi_consultancy", bz.Hybrid()),
        ("wholesale", bz.Hybrid()),
        ("wholesale", bz.Linear()),
        ("wholesale", bz.Auto()),
        ("colleges", bz.CaseBased(neighbours=30)),
    ],
    ids=lambda given: getattr(given, "name", given),
)
@pytest.mark.slow
def test_reasons_have_correct_counts_and_pass_ablation(sample, recommender):
    cases, engagements = sample_engagements(bz.sample(sample), 20)
    audited = audit_reasons(recommender.fit(cases), engagements, 10)
    assert len(audited) > 150
    assert audited["reason"][~audited["is_true"]].tolist() == []
    assert audited["lowers"].mean() >= 0.9
    assert audited["lowers"][audited["evidence"].str.contains("attribute|item")].all()


@pytest.mark.parametrize("seed", range(12))
def test_reason_counts_are_correct_with_blanks_sets_trees_and_partitions(seed):
    cases = make_random_dataset(seed, max_case_count=30, dense=True).load()
    engagements = [bz.Engagement(customer=case_id) for case_id in cases.case_ids[:4]]
    audited = audit_reasons(bz.Linear().fit(cases), engagements, 4, verify=seed % 2 == 0)
    assert len(audited)
    assert audited["reason"][~audited["is_true"]].tolist() == []


@pytest.mark.parametrize("verify", [True, False])
def test_batched_reasons_equal_single_query_reasons(wholesale, verify):
    model = bz.Linear().fit(wholesale)
    single_queries = [model.ask(None, None, customer=case_id)[0] for case_id in wholesale.case_ids[:9]]
    batch = replace(
        single_queries[0].take(np.zeros(9, int)),
        texts={
            name: np.concatenate([query.texts[name] for query in single_queries]) for name in single_queries[0].texts
        },
        values={
            name: np.concatenate([query.values[name] for query in single_queries]) for name in single_queries[0].values
        },
        own_case=np.arange(9),
        shown=sparse.vstack([query.shown for query in single_queries], format="csr"),
        verbosity=np.concatenate([query.verbosity for query in single_queries]),
    )
    rows, columns = np.nonzero(~batch.excluded_items[:, :12])
    order = np.random.default_rng(0).permutation(len(rows))
    rows, columns = rows[order], columns[order]
    expected = [
        generate_reasons(model.recommender, single_queries[row], [0], [column], verify)[0]
        for row, column in zip(rows, columns, strict=True)
    ]
    assert generate_reasons(model.recommender, batch, rows, columns, verify) == expected
    assert generate_reasons(model.recommender, batch, [], [], verify) == []


def test_restock_reason_cites_the_customers_purchases(wholesale):
    table = bz.Advice(bz.ItemKNN().fit(wholesale), bz.Engagement(customer="s002"), "own").reasons(8)
    lines = wholesale.selections[wholesale.selections["case_id"] == "s002"]
    for item, reason in zip(table["item"], table["reason"], strict=True):
        dates = sorted(set(lines["date"][lines["item"] == item]))
        expected_prefix = (
            f"Bought on {len(dates)} different days, most recently" if len(dates) > 1 else "Bought before,"
        )
        assert reason == f"{expected_prefix} on {dates[-1]}."
