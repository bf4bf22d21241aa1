"""Similarity tables, similarity curves and suggested tables."""

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.attributes.measures import Measures, SimilarityCurve, SimilarityTable, compute_pair_similarities
from bizrec_widgets.cases import editing
from bizrec_widgets.scoring.similarity import local
from bizrec_widgets.scoring.similarity.suggestion import suggest_table_from_cases
from tests.synthetic import make_random_dataset


def compute_similarities(values, options, measure, query):
    """Return the similarity of `query` to one case per value, read from the score of that case's unique item."""
    items = [f"i{index}" for index in range(len(values))]
    frame = pd.DataFrame({"case_id": items, "column": values, "items": items})
    cases = bz.load(frame, {"attributes": {"column": options}})
    advice = bz.CaseBased(neighbours=9, measures={"Column": measure}).fit(cases).recommend({"column": query})
    return advice.set_index("item")["score"].reindex(items, fill_value=0).tolist()


def test_table_pairs_are_symmetric_and_leave_other_pairs_unchanged():
    table = SimilarityTable({("retail", "Wholesale"): 0.8, ("Online", "Retail"): 0.3})
    values = ["Retail", "Wholesale", "Steel", None]
    assert compute_similarities(values, {"kind": "category"}, table, "Retail") == pytest.approx([1, 0.8, 0, 0])
    assert compute_similarities(values, {"kind": "category"}, table, "wholesale") == pytest.approx([0.8, 1, 0, 0])
    assert compute_similarities(values, {"kind": "category"}, table, "Online") == pytest.approx([0.3, 0, 0, 0])


def test_table_pair_applies_to_a_merged_value(wholesale):
    table = SimilarityTable({("North", "South"): 0.4, ("North", "East"): 0.9})
    kind = editing.with_values_merged(wholesale, "region", "East", ["North"]).kinds["region"]
    assert compute_pair_similarities(kind, ["East", "South"], table).tolist() == [[1, 0.4], [0.4, 1]]


def test_taxonomy_pair_applies_to_descendants_unless_a_more_specific_pair_exists():
    kind = make_random_dataset(0).load().kinds["industry"]
    names = ["dairy", "bread", "steel", "banks", "food", "goods", "all"]
    table = SimilarityTable({("dairy", "banks"): 0.9, ("food", "services"): 0.6, ("goods", "food"): 0.2})
    expected = compute_pair_similarities(kind, names)
    changes = {("dairy", "banks"): 0.9, ("bread", "banks"): 0.6, ("food", "banks"): 0.6}
    changes |= {("goods", descendant): 0.2 for descendant in ("food", "dairy", "bread")}
    for (first, second), similarity in changes.items():
        expected[names.index(first), names.index(second)] = similarity
        expected[names.index(second), names.index(first)] = similarity
    np.testing.assert_allclose(compute_pair_similarities(kind, names, table), expected)


@pytest.mark.parametrize(
    ("curve", "expected"),
    [
        (SimilarityCurve(), [0.6, 0.8, 1, 0.9, 0.4, 0]),
        (SimilarityCurve(larger=1), [0.6, 0.8, 1, 1, 1, 0]),
        (SimilarityCurve(smaller=[(0.25, 0)], larger=0.5), [0, 0.2, 1, 0.95, 0.7, 0]),
        (SimilarityCurve([(10, 1), (50, 0)], [(20, 0.5)], "value"), [0.25, 0.75, 1, 0.75, 0.5, 0]),
    ],
)
def test_curve_applies_each_side_separately(curve, expected):
    options = {"kind": "number", "scale": "linear"}
    assert compute_similarities([0, 20, 40, 50, 100, None], options, curve, 40) == pytest.approx(expected, abs=1e-8)


CUSTOM_MEASURES = {
    "industry": SimilarityTable({("food", "banks"): 0.7}),
    "country": SimilarityTable({("ch", "de"): 0.5}),
    "assets": SimilarityCurve(smaller=[(0.3, 0.2), (0.6, 0)], larger=1),
    "size": SimilarityCurve(larger=[(2, 0.1)], unit="value"),
}


@pytest.mark.parametrize("seed", range(4))
def test_leave_one_out_with_tables_and_curves_equals_a_refit(seed):
    dataset = make_random_dataset(seed, dense=True)
    cases = dataset.load()
    recommender = bz.CaseBased(neighbours=5, measures=CUSTOM_MEASURES)
    rankings = bz.Experiment(cases, bz.LeaveOneOut([0])).rankings(recommender, 99)
    assert len(rankings)
    for case_id, ranking in rankings.groupby("case_id"):
        refitted = recommender.fit(cases.without(dataset.get_group_case_ids(case_id)))
        advice = refitted.recommend(dataset.cases[case_id] | {"items": None}, n=None)
        assert ranking["item"].tolist() == advice["item"].tolist()
        assert ranking["score"].tolist() == pytest.approx(advice["score"].tolist())


def test_measure_edit_reuses_cached_similarities_and_equals_a_fresh_run(monkeypatch):
    cases = make_random_dataset(1, dense=True).load()
    compared = []
    compare = local._compare_attribute
    monkeypatch.setattr(
        local, "_compare_attribute", lambda *arguments: compared.append(arguments) or compare(*arguments)
    )
    experiment = bz.Experiment(cases)
    before = experiment.run({"hybrid": bz.Hybrid()}).trials
    initial_call_count = len(compared)
    edited = {"hybrid": bz.Hybrid(bz.CaseBased(measures=CUSTOM_MEASURES))}
    after = experiment.run(edited).trials
    assert len(compared) == initial_call_count > 0
    assert not after.equals(before)
    pd.testing.assert_frame_equal(after, bz.Experiment(cases).run(edited).trials)


def test_measures_round_trip_through_data():
    measures = Measures(CUSTOM_MEASURES)
    assert Measures(measures.as_data()) == measures
    assert hash(Measures(dict(reversed(CUSTOM_MEASURES.items())))) == hash(measures)
    assert "country" not in measures.with_measure("Country", None)


def test_invalid_measure_is_rejected():
    cases = make_random_dataset(0).load()
    for construct, message in [
        (lambda: SimilarityTable({("a", "b"): 1.5}), "from 0 to 1"),
        (lambda: SimilarityTable({("a", "A"): 0.5}), "two different values"),
        (lambda: SimilarityTable({"ab": 0.5}), "give the pairs like"),
        (lambda: SimilarityCurve(smaller=[(-1, 0)]), "above 0"),
        (lambda: SimilarityCurve(larger="fine"), "give 'larger' as"),
        (lambda: bz.CaseBased(measures={"country": SimilarityCurve()}).fit(cases), "Give it a table"),
        (lambda: bz.CaseBased(measures={"contry": CUSTOM_MEASURES["country"]}).fit(cases), "Did you mean 'country'"),
    ]:
        with pytest.raises(bz.InputError, match=message):
            construct()


def test_suggested_table_pairs_values_with_similar_selections():
    items_by_trade = {"Retail": "till;shelf", "Wholesale": "till;shelf", "Steel": "furnace;ore", "Banks": "vault;loan"}
    trades = [*items_by_trade] * 9
    frame = pd.DataFrame(
        {"case_id": range(36), "trade": trades, "items": [f"{items_by_trade[name]};pen" for name in trades]}
    )
    cases = bz.load(frame, {"attributes": {"trade": {"kind": "category"}}})
    assert suggest_table_from_cases(cases, "trade").pairs == (("Retail", "Wholesale", 0.75),)
