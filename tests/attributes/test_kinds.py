"""Attribute kinds: number parsing, dates and custom measures."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.attributes.registry import KINDS
from bizrec_widgets.cases import editing
from tests.synthetic import make_random_dataset

STAFF_SCHEMA = {"attributes": {"staff": {"kind": "number", "scale": "linear"}}}


def recommend_top_item(cases, staff):
    return bz.CaseBased(neighbours=1).fit(cases).recommend({"staff": staff})["item"][0]


@pytest.fixture
def german_file(tmp_path):
    path = tmp_path / "kunden.csv"
    path.write_text("case_id;staff;items\na;1.200;large\nb;1,2;small\nc;1,234;odd\nd;12.500,5;huge\n")
    return path


def test_query_numbers_use_the_decimal_comma_of_the_source_file(german_file, tmp_path):
    loaded = bz.load(german_file, STAFF_SCHEMA)
    assert recommend_top_item(loaded, "1.200") == "large"
    variants = [
        loaded,
        bz.load(loaded.save(tmp_path / "saved.bizrec")),
        bz.load(loaded.save(tmp_path / "saved.xlsx")),
        editing.with_schema(loaded, bz.Schema(loaded.schema.attributes)),
        editing.with_kind(editing.with_kind(loaded, "staff", "category"), "staff", "number"),
        editing.with_kind(bz.load(german_file, {}), "staff", "number"),
    ]
    for cases in variants:
        assert cases.values["staff"].tolist() == [1200, 1.2, 1.234, 12500.5]
        entries = ["1.200", 1200, "1,2", "1.2", 1.2, "1,234", 1.234, cases.cases["staff"][2]]
        assert [recommend_top_item(cases, entry) for entry in entries] == ["large"] * 2 + ["small"] * 3 + ["odd"] * 3
        assert editing.with_case(cases, "e", {"staff": "2.400"}).values["staff"][-1] == 2400


def test_query_numbers_use_the_decimal_point_of_the_source_file():
    frame = pd.DataFrame({"case_id": [*"ab"], "staff": ["1,200", "1.25"], "items": ["large", "small"]})
    cases = bz.load(frame, STAFF_SCHEMA)
    assert [recommend_top_item(cases, entry) for entry in ("1,200", "1.200", "1,2")] == ["large", "small", "small"]


def test_dates_are_compared_by_their_distance():
    frame = pd.DataFrame({"case_id": [*"abc"], "since": ["31.12.2024", "10.01.2025", "09.02.2025"], "items": [*"xyz"]})
    cases = bz.load(frame, {"attributes": {"since": {"kind": "date", "scale": "linear"}}})
    advice = bz.CaseBased(neighbours=3).fit(cases).recommend({"since": pd.Timestamp("2025-01-02")})
    assert advice["score"].tolist() == pytest.approx([1 - 2 / 40, 1 - 8 / 40, 1 - 38 / 40])
    assert cases.cases["since"][0] == "2024-12-31"
    with pytest.raises(bz.InputError, match="takes a date"):
        cases.cell("since", "01/02/2025")


def test_every_kind_implements_the_interface():
    cases = make_random_dataset(3, dense=True).load()
    cases = editing.with_kind(cases, "customer", "meaning")
    frame = cases.cases.assign(since=[f"2025-01-{day + 1:02}" if day % 3 else "" for day in range(len(cases))])
    cases = editing.with_kind(bz.load(cases.tables() | {"cases": frame}, cases.schema), "since", "date")
    assert {kind.name for kind in cases.kinds.values()} == set(KINDS)
    for name, kind in cases.kinds.items():
        cells = cases.cases[name]
        values = cases.values[name]
        np.testing.assert_array_equal(
            kind.to_array([kind.parse_cell(kind.normalize_cell(cell)) for cell in cells]), values
        )
        labels, order = kind.assign_segments(cells, values)
        assert set(labels) <= set(order)
        assert all(kind.features(value) for value in values[cells != ""])
        assert all(kind.nodes(value) for value in values[cells != ""]) == kind.makes_nodes
        assert all(kind.normalize_cell(option) == option for option in kind.build_form_field(cells).options)


def compute_size_ratio(query, case):
    return min(query, case) / max(query, case)


class SameLength(bz.AttributeKind):
    def similarity(self, query_value, case_value):
        return 1 / (1 + abs(len(query_value) - len(case_value)))


def with_custom_measures(cases):
    return editing.with_kind(editing.with_kind(cases, "assets", compute_size_ratio), "goal", SameLength)


def test_custom_measures_determine_the_scores():
    frame = pd.DataFrame({"case_id": [*"abc"], "assets": [10, 40, None], "goal": ["ab", "abcd", ""], "items": [*"xyz"]})
    cases = with_custom_measures(bz.load(frame, {"attributes": {"assets": {"kind": "number"}}}))
    model = bz.CaseBased({"assets": 1, "goal": 1}, neighbours=3).fit(pickle.loads(pickle.dumps(cases)))
    assert model.recommend({"assets": 8})["score"].tolist() == pytest.approx([0.8, 0.2])
    assert model.recommend({"goal": "xyzw"})["score"].tolist() == pytest.approx([1, 1 / 3])


@pytest.mark.parametrize("recommender", [bz.Hybrid(bz.CaseBased({"assets": 1, "goal": 1})), bz.Linear()])
def test_custom_measures_are_exact_under_leave_one_out(recommender):
    dataset = make_random_dataset(5, dense=True)
    cases = with_custom_measures(dataset.load())
    for case_id, case in dataset.cases.items():
        absent = dataset.get_group_case_ids(case_id)
        query = case | {"items": None}
        subtracted = recommender.fit(cases).recommend(query, n=None, without=absent)
        refitted = recommender.fit(cases.without(absent)).recommend(query, n=None)
        assert dict(subtracted[["item", "score"]].to_numpy()) == pytest.approx(
            dict(refitted[["item", "score"]].to_numpy())
        )


def test_weight_change_does_not_call_the_measure_again(consultancy):
    calls = []
    cases = editing.with_kind(consultancy, "industry", lambda query, case: calls.append(query) or 0.5)
    experiment = bz.Experiment(cases)
    experiment.run({"first": bz.CaseBased({"industry": 0.2, "items": 0.8})})
    initial_call_count = len(calls)
    experiment.run({"moved": bz.CaseBased({"industry": 0.4, "items": 0.6})})
    assert len(calls) == initial_call_count > 0


@pytest.mark.parametrize("suffix", ["bizrec", "xlsx"])
def test_loading_notes_that_a_custom_measure_was_not_saved(suffix, tmp_path):
    cases = with_custom_measures(make_random_dataset(5, dense=True).load())
    opened = bz.load(cases.save(tmp_path / f"cases.{suffix}"))
    notes = " ".join(opened.notes)
    assert f"'assets' was compared by your own measure {compute_size_ratio.__name__!r}" in notes
    assert "'SameLength'. Code is not saved, so nothing is computed" in notes
    assert with_custom_measures(opened).schema == cases.schema
    assert "own measure" not in " ".join(with_custom_measures(opened).notes)


@pytest.mark.parametrize("result", [2, -0.1, None, float("nan"), "1"])
def test_custom_measure_must_return_a_number_from_0_to_1(wholesale, result):
    cases = editing.with_kind(wholesale, "region", lambda query, case: result)
    with pytest.raises(bz.InputError, match="the measure of 'region' gave"):
        bz.CaseBased().fit(cases).recommend({"region": "East"})


def test_schema_accepts_a_custom_measure():
    assert bz.Attribute("goal", SameLength).kind == "category"
    frame = pd.DataFrame({"case_id": [*"ab"], "assets": [10, 40], "items": [*"xy"]})
    cases = bz.load(frame, {"attributes": {"assets": {"kind": "number", "measure": compute_size_ratio}}})
    assert cases.schema.attribute("assets").function is compute_size_ratio
    with pytest.raises(bz.InputError, match="must be a function of two values"):
        bz.Attribute("goal", dict)


def test_the_example_kind_runs():
    namespace = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "attribute_kind.py"))
    kind = namespace["cases"].kinds["postcode"]
    assert kind.similarity(kind.parse("20 17"), kind.parse("2099")) == 0.5
    assert "postcode" in namespace["by_postcode"].resolve_weights(namespace["cases"])
