"""An inferred schema excludes leaking columns and keeps attributes that are merely predictive."""

import random

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.io.inference.leakage import find_leaking_columns
from bizrec_widgets.io.layout.columns import Column

ITEM_NAMES = [
    f"{first}{second}"
    for first in ("Alder", "Birch", "Cedar", "Elm", "Fir")
    for second in ("saw", "tape", "rope", "pump", "hose", "lamp")
]


def make_clustered_cases(seed, max_item_count=5):
    """Return 200 cases in five sectors, each of which mostly selects its own six items."""
    rng = random.Random(seed)
    rows = []
    for number in range(200):
        sector = rng.randrange(5)
        count = rng.randint(1, max_item_count)
        items = {
            rng.choice(ITEM_NAMES[6 * sector : 6 * sector + 6] if rng.random() < 0.9 else ITEM_NAMES)
            for _ in range(count)
        }
        rows.append(
            {"case_id": number, "Field": f"T{sector}", "Floor": 100 * sector + rng.gauss(0, 30), "items": sorted(items)}
        )
    return pd.DataFrame(rows)


LEAKS = {
    "a copy": (5, lambda items: "; ".join(items)),
    "a remark": (5, lambda items: f"They asked for {items[0]} when we called"),
    "a recoded list": (5, lambda items: ";".join(f"Z{ITEM_NAMES.index(item)}" for item in items)),
    "a code for one item": (3, lambda items: f"Z{ITEM_NAMES.index(items[0]) * 7 % 30}"),
    "a code for the item": (1, lambda items: f"Z{ITEM_NAMES.index(items[0])}"),
    "a price": (1, lambda items: 50 * ITEM_NAMES.index(items[0]) + len(items[0]) / 7),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("leak", LEAKS)
def test_inferred_schema_excludes_leak_and_keeps_predictive_attributes(leak, seed):
    max_item_count, derive_leak = LEAKS[leak]
    frame = make_clustered_cases(seed, max_item_count)
    frame["Extra"] = frame["items"].map(derive_leak)
    cases = bz.load(frame)
    assert cases.schema.names == ["Field", "Floor"]
    assert any("'Extra' is not compared" in note for note in cases.notes)


def make_indicator_cells(is_held, style, rng):
    """Return cells that are set where `is_held`, in one of several styles."""
    amounts = rng.integers(20, 900, len(is_held)).astype(str)
    return {
        "amount or zero": np.where(is_held, amounts, "0.00"),
        "amount or blank": np.where(is_held, amounts, ""),
        "incomplete amount": np.where(is_held & (np.arange(len(is_held)) % 10 > 0), amounts, "0"),
        "date": np.where(is_held, [f"2024-03-{day}" for day in rng.integers(13, 29, len(is_held))], ""),
        "tariff": np.where(is_held, rng.choice(["złoty", "srebrny"], len(is_held)), "brak"),
    }[style]


@pytest.mark.parametrize("header", ["Extra", "Składka"])
@pytest.mark.parametrize("style", ["amount or zero", "amount or blank", "incomplete amount", "date", "tariff"])
def test_column_that_is_set_for_holders_of_one_item_is_excluded(style, header):
    frame = make_clustered_cases(0)
    is_held = np.array(["Elmsaw" in items for items in frame["items"]])
    cases = bz.load(frame.assign(**{header: make_indicator_cells(is_held, style, np.random.default_rng(0))}))
    assert cases.schema.names == ["Field", "Floor"]
    (leak,) = find_leaking_columns(cases, compared=False)
    assert leak.finding == f"{header} shows whether a case holds 'Elmsaw'."


def test_amount_for_a_category_is_excluded():
    frame = make_clustered_cases(0)
    item_list = pd.DataFrame({"item": ITEM_NAMES, "category": [f"Range {index % 6}" for index in range(30)]})
    frame["Extra"] = [12.5 * sum(item.endswith("saw") for item in items) for items in frame["items"]]
    cases = bz.load(frame, items=item_list)
    assert cases.schema.names == ["Field", "Floor"]
    assert "an item of 'Range 0'" in find_leaking_columns(cases, compared=False)[0].finding


@pytest.mark.parametrize(("held_share", "is_leak"), [(0.8, True), (0.0, False)])
def test_note_leaks_only_if_the_named_items_are_mostly_held(held_share, is_leak):
    rng = random.Random(0)
    frame = make_clustered_cases(0)
    frame["Extra"] = [
        "We discussed " + " and ".join(item if rng.random() < held_share else rng.choice(ITEM_NAMES) for item in items)
        for items in frame["items"]
    ]
    assert ("Extra" not in bz.load(frame).schema.names) == is_leak


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sector_count", [2, 6])
@pytest.mark.parametrize("strength", [0.8, 0.95])
def test_strong_industry_is_kept_under_an_unknown_header(strength, sector_count, seed):
    rng = np.random.default_rng(seed)
    sectors = rng.integers(sector_count, size=240)
    items = [
        [f"p{8 * sector + index}" for index in range(8) if rng.random() < strength] + [f"x{rng.integers(40)}"]
        for sector in sectors
    ]
    frame = pd.DataFrame({"case_id": range(240), "Toimiala": [f"T{sector}" for sector in sectors], "items": items})
    assert bz.load(frame).schema.names == ["Toimiala"]


def test_large_input_is_sampled_and_a_rare_item_is_still_detected(monkeypatch):
    rng = np.random.default_rng(0)
    is_held = np.arange(12_000) % 1500 == 0
    frame = pd.DataFrame({"case_id": range(12_000), "Extra": np.where(is_held, "75", "0")})
    frame["Floor"] = rng.random(12_000)
    frame["items"] = rng.choice(ITEM_NAMES, 12_000) + np.where(is_held, ";Yacht", "")
    cases = bz.load(frame, {"attributes": {"Extra": {"kind": "number"}, "Floor": {"kind": "number"}}})
    row_counts, encode_cells = [], Column.from_cells
    monkeypatch.setattr(Column, "from_cells", lambda cells: row_counts.append(len(cells)) or encode_cells(cells))
    assert [leak.column for leak in find_leaking_columns(cases)] == ["Extra"]
    assert max(row_counts) <= 4000


def test_explicit_leaking_attribute_is_kept_and_detected():
    frame = make_clustered_cases(0).assign(Extra=lambda frame: frame["items"])
    for cases in (
        bz.load(frame, {"attributes": {"Extra": {"kind": "set"}}}),
        bz.load(frame, columns={"attribute": "Extra"}),
    ):
        assert [(leak.column, leak.kind) for leak in find_leaking_columns(cases)] == [("Extra", "names items")]


def test_customer_identifier_with_unknown_header_becomes_group():
    rng = random.Random(0)
    repeated = pd.concat([make_clustered_cases(0).rename(columns={"case_id": "Origin"})] * 3, ignore_index=True)
    repeated["items"] = [[*items, rng.choice(ITEM_NAMES)] for items in repeated["items"]]
    cases = bz.load(repeated.assign(case_id=repeated.index))
    assert (cases.schema.group, cases.schema.names) == ("Origin", ["Field", "Floor"])


@pytest.mark.parametrize("name", ["bi_consultancy", "wholesale", "colleges"])
def test_samples_have_no_leaking_columns(name):
    assert find_leaking_columns(bz.sample(name)) == []
