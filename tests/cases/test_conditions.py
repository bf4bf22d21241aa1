"""Conditions on cases and items, and the eligibility rules built from them."""

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.cases import editing
from bizrec_widgets.cases.assembly import build_from_frames
from bizrec_widgets.cases.conditions import cases_where, match_items
from bizrec_widgets.cases.schema.schema import parse_schema


@pytest.fixture(scope="module")
def firms():
    cases = {
        "case_id": [*"abcde"],
        "country": ["France", "United Kingdom", "Spain", "Not known", ""],
        "staff": ["10", "900", "899.5", "2000", ""],
        "size": ["<10", "large", "medium", "large", ""],
        "readers": ["Board;Staff", "Staff", "Heads", "", ""],
        "since": ["2020-01-01", "2024-06-30", "", "2025-01-01", ""],
        "branches": ["1", "12", "3", "many", ""],
    }
    items = {
        "item": [*"wxyz"],
        "category": ["Tools", "Tools", "Food", ""],
        "margin": ["0.1", "0.3", "0.25", ""],
        "in_stock": ["yes", "no", "yes", "yes"],
        "sold_until": ["", "2030-01-01", "2025-01-31", "2025-02-01"],
    }
    tree = [("Europe", ""), ("France", "Europe"), ("Spain", "Europe"), ("United Kingdom", ""), ("Not known", "")]
    frames = {
        "cases": pd.DataFrame(cases),
        "items": pd.DataFrame(items),
        "selections": pd.DataFrame({"case_id": [*"abcd"], "item": [*"wxyz"], "date": "2025-02-01"}),
        "taxonomy": pd.DataFrame(tree, columns=["node", "parent"]),
    }
    kinds = {"country": {"kind": "taxonomy"}, "staff": {"kind": "number"}, "readers": {"kind": "set"}}
    kinds["size"] = {"kind": "ordinal", "levels": ["<10", "medium", "large"]}
    return build_from_frames("firms", frames, parse_schema({"attributes": kinds}))


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (None, "abcde"),
        ({"staff": "< 900"}, "ac"),
        ({"staff": "<=900"}, "abc"),
        ({"Staff": "at least 900"}, "bd"),
        ({"staff": 900}, "b"),
        ({"staff": "not 900"}, "acd"),
        ({"staff": "> 10 and < 2,000"}, "bc"),
        ({"staff": "over 10; under 2000"}, "bc"),
        ({"staff": "< 100 or > 1000"}, "ad"),
        ({"staff": "between 10 and 899.5"}, "ac"),
        ({"staff": "900..2000"}, "bd"),
        ({"country": "europe"}, "ac"),
        ({"country": "Europe, but not France"}, "c"),
        ({"country": "not France; Spain"}, "bd"),
        ({"country": ["France", "Spain"], "staff": "> 10"}, "c"),
        ({"country": "Not known"}, "d"),
        ({"country": "contains king"}, "b"),
        ({"size": "<10"}, "a"),
        ({"size": ">= medium"}, "bcd"),
        ({"readers": "staff"}, "ab"),
        ({"readers": "!= Board"}, "bc"),
        ({"since": "after 2024-06-30"}, "d"),
        ({"since": "< today"}, "abd"),
        ({"branches": "> 2"}, "bc"),
    ],
)
def test_cases_where_selects_matching_cases(firms, conditions, expected):
    assert "".join(firms.case_ids[cases_where(firms, conditions)]) == expected


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"staf": "< 9"}, "Did you mean 'staff'"),
        ({"staff": "< lots"}, "takes a number"),
        ({"staff": "<"}, "lacks its value"),
        ({"country": "not"}, "lacks its value"),
        ({"country": "< 9"}, "holds no numbers or dates"),
        ({"country": "not Frnace"}, "Did you mean 'France'"),
        ({"size": "> big"}, "no level"),
        ({"staff": "> 900 and < 100"}, "is no range"),
        ("staff < 9", "`conditions` must be a mapping"),
    ],
)
def test_cases_where_rejects_invalid_condition(firms, conditions, message):
    with pytest.raises(bz.InputError, match=message):
        cases_where(firms, conditions)


def test_match_items_selects_matching_items(firms):
    assert "".join(firms.item_ids[match_items(firms, {"margin": "> 20%"})]) == "xy"
    assert "".join(firms.item_ids[match_items(firms, {"sold until": ">= today"}, keep_blanks=True)]) == "wxz"


def test_percentage_condition_compares_margin_as_share_of_price(wholesale):
    is_high_margin = wholesale.item_unit_margins / wholesale.item_prices > 0.2 + 1e-12
    assert 0 < is_high_margin.sum() < len(is_high_margin)
    assert match_items(wholesale, {"margin": "> 20%"}).tolist() == is_high_margin.tolist()
    assert (
        editing.with_rules(wholesale, [("", "margin", "> 20%")]).eligibility.withdrawn.tolist()
        == (~is_high_margin).tolist()
    )
    assert match_items(wholesale, {"margin": "> 2"}).tolist() == (wholesale.item_unit_margins > 2).tolist()
    assert match_items(wholesale, {"in_stock": True}).tolist() == (wholesale.items["in_stock"] == "yes").tolist()


def list_recommended_items(cases, **company):
    return "".join(sorted(bz.Popular().fit(cases).recommend(company)["item"]))


def test_rule_supports_negation():
    tables = {
        "cases": pd.DataFrame({"case_id": [*"ab"], "country": ["France", "United Kingdom"]}),
        "selections": pd.DataFrame({"case_id": [*"ab"], "item": [*"xy"]}),
        "rules": pd.DataFrame({"item": ["x"], "attribute": ["country"], "allowed": ["not United Kingdom"]}),
    }
    cases = bz.load(tables, {})
    assert [list_recommended_items(cases, country=country) for country in ("France", "Peru", "united kingdom", "")] == [
        "xy",
        "xy",
        "y",
        "xy",
    ]


def test_rules_support_comparisons_categories_and_item_columns(firms, tmp_path):
    rules = [("Tools", "staff", ">= 900"), ("y", "country", "France"), ("y", "country", "United Kingdom")]
    cases = editing.with_rules(firms, rules)
    assert list_recommended_items(cases, staff=899, country="Spain") == "z"
    assert list_recommended_items(cases, staff="1,000", country="France") == "wxyz"
    cases = editing.with_rules(firms, [("", "in stock", "yes"), ("", "sold_until", ">= today")])
    assert list_recommended_items(cases) == "wz"
    assert cases.rule_columns == []
    for suffix in ("bizrec", "xlsx"):
        assert list_recommended_items(bz.load(cases.save(tmp_path / f"cases.{suffix}"))) == "wz"


def test_with_rules_notes_unsatisfiable_rules_and_rejects_invalid_ones(firms):
    notes = editing.with_rules(firms, [("x", "country", "not Span"), ("", "margin", "> 90%")]).notes
    assert "row 2: no case has the country 'span' that this rule names. Did you mean 'Spain'?" in notes[0]
    assert "row 3: no item meets the rule that margin be '> 90%'" in notes[1]
    for rule, message in [
        (("x", "staff", "> many"), "row 2, column 'allowed'.*takes a number"),
        (("x", "colour", "red"), "no column of the cases or of the items"),
        (("Tool", "staff", "> 1"), "Did you mean 'Tools'"),
    ]:
        with pytest.raises(bz.InputError, match=message):
            editing.with_rules(firms, [rule])
