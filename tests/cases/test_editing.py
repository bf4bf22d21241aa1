"""Edit operations and data quality diagnostics of a case base."""

import random

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.cases import editing, overview
from bizrec_widgets.cases.assembly import build_from_frames
from tests.synthetic import make_cases_from_items


def test_duplicate_items_are_detected_and_merged():
    names = [
        "Gross margin;Q1 sales",
        "gross-margin;Net revenue",
        "Gross margin;Net revnue;Q2 sales",
        "Net revenue;Imports;Exports",
    ]
    cases = bz.load(pd.DataFrame({"case_id": [*"abcd"], "items": names}))
    assert overview.find_duplicate_items(cases) == [("Gross margin", "gross-margin"), ("Net revenue", "Net revnue")]
    merged = editing.with_items_merged(cases, "Gross margin", ["gross-margin"])
    assert merged.items_of("b") == ["Gross margin", "Net revenue"]
    assert "gross-margin" not in merged.item_ids


def test_overview_reports_duplicates_long_tail_and_small_partitions():
    cases = make_cases_from_items(a="x y", b="x y", c="x")
    assert overview.find_duplicate_cases(cases) == [["a", "b"]]
    assert overview.compute_long_tail(cases).share.tolist() == [0.6, 1]
    frame = pd.DataFrame({"case_id": range(7), "process": [*"pppppqq"], "items": "x"})
    assert overview.find_small_partitions(bz.load(frame)).to_numpy().tolist() == [["q", 2]]


def test_with_kind_creates_editable_taxonomy():
    cases = bz.load(
        pd.DataFrame({"case_id": [*"ab"], "trade": ["Bread", "Steel"], "staff": ["51-200", "1,001+"], "items": [*"xy"]})
    )
    cases = editing.with_node(editing.with_kind(cases, "trade", "taxonomy"), "Goods", similarity=0.4)
    cases = editing.with_node(editing.with_node(cases, "Bread", "Goods"), "Steel", "Goods")
    assert bz.CaseBased().fit(cases).recommend({"trade": "bread"}).score.tolist() == pytest.approx([1, 0.4])
    with pytest.raises(bz.InputError, match="cycle"):
        editing.with_node(cases, "Goods", "Steel")
    assert editing.with_kind(cases, "staff", "ordinal").schema.attribute("staff").levels == ("51-200", "1,001+")


def test_case_edits_reject_duplicate_and_unknown_ids(consultancy):
    existing_id = consultancy.case_ids[0]
    with pytest.raises(bz.InputError, match="is taken"):
        editing.with_case(consultancy, existing_id, {"customer": "Someone else"}, ["Revenue"])
    with pytest.raises(bz.InputError, match="there is no case"):
        editing.with_case_changed(consultancy, "nobody", {"customer": "Someone else"})


def test_with_case_resolves_item_names_to_existing_ids(wholesale):
    cases = editing.with_case(wholesale, "new", {}, ["value nappies, 6-pack", "p002", "Oat milk", "oat milk"])
    assert cases.items_of("new") == ["Oat milk", "P001", "P002"]
    assert len(cases.items) == len(wholesale.items) + 1
    assert cases.selections["date"].iloc[-1] == ""


def test_with_case_changed_adds_previously_returned_item():
    lines = pd.DataFrame({"case_id": "a", "item": [*"xy"], "quantity": ["-3", "1"]})
    cases = build_from_frames("", {"cases": lines[["case_id"]].head(1), "selections": lines}, bz.Schema())
    assert editing.with_case_changed(cases, "a", add=["x"]).items_of("a") == ["x", "y"]


def apply_random_edit(cases, rng):
    case = rng.choice(list(cases.case_ids))
    item, other = rng.sample(list(cases.item_ids), 2)
    new_id = f"{rng.choice('AMz')}{rng.randrange(10**6)}"
    column = rng.choice(cases.schema.names)
    company = {column: rng.choice([*cases.cases[column], ""])}
    if "industry" in cases.cases:
        company["industry"] = rng.choice(["Space travel", ""])
    edits = [
        lambda: editing.with_case(cases, new_id, company, [item, new_id]),
        lambda: editing.with_case_changed(cases, case, company, add=[item], remove=cases.items_of(case)[:2]),
        lambda: editing.without_cases(cases, [case]),
        lambda: editing.with_item(cases, new_id, {"name": new_id + " name", "price": 1.5}),
        lambda: editing.with_item_changed(cases, item, {"name": new_id, "description": "text"}),
        lambda: editing.without_items(cases, [item]),
        lambda: editing.with_items_merged(cases, item, [other]),
    ]
    return rng.choice(edits)()


@pytest.mark.parametrize("name", ["bi_consultancy", "wholesale"])
@pytest.mark.slow
def test_incremental_edit_equals_full_rebuild(name):
    rng = random.Random(0)
    cases = bz.sample(name)
    for _ in range(30):
        previous_fingerprint = cases.copy_tables().fingerprint
        edited = apply_random_edit(cases, rng)
        assert cases.copy_tables().fingerprint == previous_fingerprint
        cases = edited
        rebuilt_cases = build_from_frames(name, cases.tables(), cases.schema)
        assert rebuilt_cases.fingerprint == cases.fingerprint != previous_fingerprint
        assert rebuilt_cases.case_ids.equals(cases.case_ids)
        assert (rebuilt_cases.matrix != cases.matrix).nnz == 0
        np.testing.assert_equal(dict(rebuilt_cases.values), dict(cases.values))
        np.testing.assert_equal([rebuilt_cases.days, rebuilt_cases.line_values], [cases.days, cases.line_values])
        texts = {column: cases.cases[column].to_numpy() for column in cases.cases}
        np.testing.assert_equal(
            rebuilt_cases.eligibility.compute_ineligible_mask(texts), cases.eligibility.compute_ineligible_mask(texts)
        )


def test_edits_reject_invalid_arguments(wholesale):
    for edit, message in [
        (lambda: editing.with_case(wholesale, " ", {}), "needs an id"),
        (lambda: editing.with_case_changed(wholesale, "s001", {"size": "tiny"}), "no level"),
        (lambda: editing.with_case_changed(wholesale, "s001", {"regoin": "x"}), "Did you mean 'region'"),
        (lambda: editing.without_cases(wholesale, wholesale.case_ids), "Keep at least one"),
        (lambda: editing.with_item(wholesale, "p001"), "is taken"),
        (lambda: editing.with_item_changed(wholesale, "P001", {"price": "cheap"}), "takes a number"),
        (lambda: editing.without_items(wholesale, ["P9999"]), "there is no item"),
        (lambda: editing.with_values_merged(wholesale, "region", "East", ["Wets"]), "Did you mean 'West'"),
    ]:
        with pytest.raises(bz.InputError, match=message):
            edit()


@pytest.mark.parametrize("suffix", ["bizrec", "xlsx"])
def test_aliases_survive_chained_merges_and_saving(suffix, tmp_path):
    frame = pd.DataFrame(
        {
            "case_id": [*"abc"],
            "trade": ["Handel", "Retail", "Steel"],
            "readers": ["Vorstand;Staff", "Board", "Vorstand;Board"],
            "items": ["Umsatz;Stock", "Sales;Cost", "Revenue;Scrap"],
        }
    )
    cases = bz.load(frame, {"attributes": {"trade": {"kind": "category"}, "readers": {"kind": "set"}}})
    cases = editing.with_rules(cases, [("Umsatz", "trade", "not Handel")])
    cases = editing.with_items_merged(editing.with_items_merged(cases, "Sales", ["Umsatz"]), "Revenue", ["Sales"])
    cases = editing.with_values_merged(cases, "trade", "Retail", ["Handel"])
    cases = editing.with_values_merged(cases, "readers", "Board", ["vorstand"])
    cases = bz.load(cases.save(tmp_path / f"cases.{suffix}"))
    assert cases.cases["readers"].tolist() == ["Board;Staff", "Board", "Board"]
    assert list(cases.item_ids) == ["Cost", "Revenue", "Scrap", "Stock"]
    assert cases.rules.to_numpy().tolist() == [["Revenue", "trade", "not Retail"]]
    model = bz.CaseBased().fit(cases)
    by_old_names = model.recommend({"trade": "handel", "readers": ["Vorstand"]}, ["umsatz"])
    pd.testing.assert_frame_equal(by_old_names, model.recommend({"trade": "Retail", "readers": "Board"}, ["Revenue"]))
    assert by_old_names.attrs["notes"] == []


def test_with_values_merged_reverses_alias(wholesale):
    cases = editing.with_values_merged(wholesale, "region", "East", ["West"])
    cases = editing.with_values_merged(cases, "region", "West", ["East"])
    assert set(cases.cases["region"]) == {"North", "South", "West"}
    assert cases.aliases.to_numpy().tolist() == [["region", "East", "West"]]


def test_item_alias_is_case_sensitive_for_listed_items():
    frames = {
        "cases": pd.DataFrame({"case_id": [*"123"]}),
        "selections": pd.DataFrame({"case_id": [*"123"], "item": [*"aAB"]}),
        "items": pd.DataFrame({"item": [*"aAB"]}),
    }
    cases = editing.with_items_merged(build_from_frames("", frames, bz.Schema()), "B", ["a"])
    assert [cases.items_of(case) for case in "123"] == [["B"], ["A"], ["B"]]
