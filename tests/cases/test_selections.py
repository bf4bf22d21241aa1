"""Dates, quantities and money in the selections, and the hashes of a case base's content."""

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets._utils.parsing.dates import format_dates
from bizrec_widgets.cases import editing
from bizrec_widgets.cases.assembly import build_from_frames
from bizrec_widgets.cases.orders.stray_dates import find_outlier_dates


def make_cases_from_lines(rows, columns, **tables):
    lines = pd.DataFrame(rows, columns=["case_id", "item", *columns])
    frames = {"cases": lines[["case_id"]].drop_duplicates(), "selections": lines, **tables}
    return build_from_frames("lines", {role: frame.astype(str) for role, frame in frames.items()}, bz.Schema())


def with_date(cases, row, day):
    selections = cases.selections.copy()
    selections.loc[row, "date"] = day
    return build_from_frames(cases.name, cases.tables() | {"selections": selections}, cases.schema)


@pytest.mark.parametrize("days_late", [40, 365, 76 * 365])
def test_outlier_date_is_reported_and_does_not_shift_time_split(wholesale, days_late):
    outlier_date = format_dates(np.array([wholesale.today + days_late]))[0]
    with_outlier = with_date(wholesale, 100, outlier_date)
    undated = with_date(wholesale, 100, "")
    protocol = bz.TimeSplit(60)
    outlier_trials, undated_trials = (
        bz.Experiment(cases, protocol).run({"popular": bz.Popular()}).trials for cases in (with_outlier, undated)
    )
    pd.testing.assert_frame_equal(outlier_trials, undated_trials)
    assert with_outlier.today == wholesale.today
    assert f"row 102 ({outlier_date})" in " ".join(with_outlier.notes)
    assert with_outlier.stray_dates["date"].tolist() == [outlier_date]


def test_early_outlier_date_does_not_change_first_day(wholesale):
    assert with_date(wholesale, 100, "1970-01-01").first_day == wholesale.first_day
    assert wholesale.stray_dates.empty


def test_outlier_detection_accepts_sparse_early_orders():
    days = np.append(np.arange(1300, 5300), 0).astype(float)
    assert not find_outlier_dates(days, np.arange(len(days))).any()


def test_outlier_detection_finds_multiple_outliers():
    rng = np.random.default_rng(0)
    days = np.append(rng.integers(365, size=5000), [420, 500, 505, 700, 30000]).astype(float)
    assert np.flatnonzero(find_outlier_dates(days, np.arange(len(days)) % 300)).tolist() == [*range(5000, 5005)]


@pytest.mark.parametrize(
    "days",
    [
        np.repeat([*range(300), 322], 30),
        np.repeat(np.arange(12) * 30, [40] * 11 + [1]),
        np.repeat(np.arange(6) * 365, [40] * 5 + [1]),
        np.array([0, 1, 2, 150]),
        np.repeat([0, 90], [50, 1]),
    ],
    ids=["one day after a holiday", "monthly", "yearly", "very few", "two snapshots"],
)
def test_outlier_detection_accepts_regular_gaps(days):
    assert not find_outlier_dates(days.astype(float), np.arange(len(days))).any()


def test_outlier_detection_has_few_false_positives_on_uniform_dates():
    rng = np.random.default_rng(1)
    samples = [rng.integers(700, size=size).astype(float) for size in (10, 30, 100, 400) for _ in range(100)]
    assert sum(find_outlier_dates(days, np.arange(len(days))).any() for days in samples) <= 1


def test_item_with_nonpositive_net_quantity_is_not_held():
    rows = [
        ("a", "saw", 1),
        ("a", "glue", 0),
        ("a", "tape", -2),
        ("a", "rope", 3),
        ("a", "rope", -1),
        ("a", "nail", ""),
    ]
    rows += [("a", "oil", 0.1), ("a", "oil", 0.2), ("a", "oil", -0.3)]
    cases = make_cases_from_lines(rows, ["quantity"])
    assert cases.items_of("a") == ["nail", "rope", "saw"]
    assert cases.selections["item"][cases.purchases].tolist() == ["saw", "rope", "nail"]


def test_with_selections_nets_returns_within_subset_only():
    rows = [("a", "saw", "2025-01-01", 2), ("a", "saw", "2025-03-01", -2), ("a", "glue", "2025-03-01", 1)]
    cases = make_cases_from_lines(rows, ["date", "quantity"])
    is_late = cases.days > cases.today - 30
    assert cases.with_selections(~is_late).items_of("a") == ["saw"]
    assert cases.with_selections(is_late).items_of("a") == ["glue"]


def test_missing_amounts_are_derived_from_line_and_item_list():
    rows = [
        ("a", "x", 2, 5, ""),
        ("a", "x", 4, "", 12),
        ("a", "x", "", 2, 12),
        ("a", "y", 3, "", ""),
        ("a", "z", 1, "", ""),
    ]
    items = pd.DataFrame({"item": [*"xyz"], "unit_price": ["", "10", ""], "margin": ["", "2.5", ""]})
    cases = make_cases_from_lines(rows, ["quantity", "price", "value"], items=items)
    np.testing.assert_array_equal(cases.quantities, [2, 4, 6, 3, 1])
    np.testing.assert_array_equal(cases.prices, [5, 3, 2, 10, np.nan])
    np.testing.assert_array_equal(cases.line_values, [10, 12, 12, 30, np.nan])
    np.testing.assert_array_equal(cases.item_prices, [3, 10, np.nan])
    np.testing.assert_array_equal(cases.item_margins, [np.nan, 0.25, np.nan])


@pytest.mark.parametrize("margins", [["25%", "50%"], ["0.25", "0.5"], ["25", "50"], ["2.5", "10"]])
def test_margins_are_parsed_as_shares_percentages_or_money(margins):
    items = pd.DataFrame({"item": [*"xy"], "price": [10, 20], "margin": margins})
    cases = make_cases_from_lines([("a", "x"), ("a", "y")], [], items=items)
    assert cases.item_margins.tolist() == [0.25, 0.5]
    assert cases.item_unit_margins.tolist() == [2.5, 10]
    assert cases.quantities is None


def test_unparsable_amount_is_blanked_and_reported():
    cases = make_cases_from_lines([("a", "x", "2"), ("a", "y", "a few")], ["quantity"])
    assert cases.items_of("a") == ["x", "y"]
    assert "rows: '3'. The first is 'a few'" in cases.notes[0]


def test_fingerprint_depends_only_on_content(wholesale, tmp_path):
    shuffled = {role: frame.sample(frac=1, random_state=0) for role, frame in wholesale.tables().items()}
    assert build_from_frames("other name", shuffled, wholesale.schema).fingerprint == wholesale.fingerprint
    assert bz.load(wholesale.save(tmp_path / "saved.bizrec")).fingerprint == wholesale.fingerprint
    changed = [
        wholesale,
        with_date(wholesale, 0, ""),
        wholesale.without(["s001"]),
        editing.with_case_changed(wholesale, "s001", {"region": "North pole"}),
        editing.with_kind(wholesale, "region", "text"),
        editing.with_kind(wholesale, "region", lambda query, case: 0.5),
        editing.with_kind(wholesale, "region", lambda query, case: 0.6),
    ]
    assert len({cases.fingerprint for cases in changed}) == len(changed)


def test_content_hashes_ignore_ids_and_names(consultancy):
    def reverse_identifiers(frame):
        return frame.assign(**{name: frame[name].str[::-1] for name in ("case_id", "customer") if name in frame})

    renamed = build_from_frames(
        "", {role: reverse_identifiers(frame) for role, frame in consultancy.tables().items()}, consultancy.schema
    )
    hashes = consultancy.hash_contents()
    assert renamed.hash_contents()[renamed.positions(consultancy.case_ids.str[::-1])].tolist() == hashes.tolist()
    assert len({*hashes, *consultancy.hash_contents(seed=1)}) == 2 * len(consultancy)
