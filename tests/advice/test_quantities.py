"""`mentions` converts a quantity to the unit of its column, or omits it."""

import pandas as pd
import pytest

import bizrec_widgets as bz

COLUMNS = {
    "total_assets_musd": [40, 900, 25_000],
    "Umsatz TEUR": [800, 5_000, 90_000],
    "budget": [20_000, 300_000, 4_000_000],
    "equity": [15, 200, 3_000],  # In millions, which the heading does not say.
    "employees": [12, 900, 30_000],
    "admission_rate": [0.05, 0.4, 0.9],
    "growth_pct": [2, 8, 30],
    "lead_days": [3, 14, 60],
    "year_founded": [1901, 1985, 2015],
}


@pytest.fixture(scope="module")
def cases():
    frame = pd.DataFrame({"case_id": [*"abc"], "items": "Rent", **COLUMNS})
    return bz.load(frame, {"attributes": {name: {"kind": "number"} for name in COLUMNS}})


def find_values(cases, text):
    return {row.column: float(row.value) for row in bz.mentions(cases, text).itertuples()}


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        ("about 4 billion in assets", "total_assets_musd", 4000),
        ("Assets of $4.1bn.", "total_assets_musd", 4100),
        ("assets of 250m", "total_assets_musd", 250),
        ("assets of 250 MUSD", "total_assets_musd", 250),
        ("assets of USD 500,000", "total_assets_musd", 0.5),
        ("assets of 4,000,000,000", "total_assets_musd", 4000),
        ("assets of 1,200", "total_assets_musd", 1200),
        ("4 hundred million US dollars in assets", "total_assets_musd", 400),
        ("Umsatz von 4,5 Mio. Euro", "Umsatz TEUR", 4500),
        ("Umsatz von 700 TEUR", "Umsatz TEUR", 700),
        ("a budget of €50k", "budget", 50_000),
        ("equity of -20", "equity", -20),
        ("2.5 thousand employees", "employees", 2500),
        ("4 000 employees", "employees", 4000),
        ("120 employees for 20 years", "employees", 120),
        ("an admission rate of 12%", "admission_rate", 0.12),
        ("growth of 12 percent", "growth_pct", 12),
        ("a lead of 10 days", "lead_days", 10),
        ("founded in 1990", "year_founded", 1990),
    ],
)
def test_a_quantity_is_converted_to_the_unit_of_its_column(cases, text, column, expected):
    assert find_values(cases, text) == {column: expected}


@pytest.mark.parametrize(
    "text",
    [
        "assets of 4 billion yen",
        "assets of €4bn",
        "assets of 4 Mrd. EUR",
        "assets of 2 to 3 billion",
        "assets of between 2 and 3 billion",
        "assets of $2-3bn",
        "assets of 500,000",
        "total revenue of 5 million USD",
        "equity of 4 billion",
        "12% more employees",
        "a lead of 2 weeks",
        "founded 20 years ago",
        "employees use version 1.2.3",
    ],
)
def test_a_quantity_in_another_or_an_ambiguous_unit_is_omitted(cases, text):
    assert find_values(cases, text) == {}


def test_each_column_takes_its_own_quantity(cases):
    expected = {"employees": 900, "total_assets_musd": 4000}
    assert find_values(cases, "It has 900 employees and 4 billion in assets.") == expected
