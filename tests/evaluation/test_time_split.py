"""`TimeSplit`: its window, its horizon, outlier dates and revenue."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.model.registry import from_json_data
from tests.synthetic import make_cases_from_items


@pytest.fixture(scope="module")
def lines():
    rng = np.random.default_rng(0)
    count = 1500
    return pd.DataFrame(
        {
            "case_id": [f"k{number:02}" for number in rng.integers(40, size=count)],
            "item": [f"i{number:02}" for number in rng.geometric(0.06, count)],
            "date": (pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(300, size=count), "D")).astype(str),
            "value": rng.integers(1, 500, count),
        }
    )


def load_lines(lines):
    return bz.load({"cases": pd.DataFrame({"case_id": sorted(set(lines["case_id"]))}), "selections": lines}, {})


def evaluate_popular(lines, protocol):
    return bz.Experiment(load_lines(lines), protocol).run({"popular": bz.Popular()}).trials


def test_time_split_until_matches_truncated_data(lines):
    truncated = lines[lines["date"] <= "2025-07-31"]
    assert truncated["date"].max() == "2025-07-31"
    pd.testing.assert_frame_equal(
        evaluate_popular(lines, bz.TimeSplit(45, "2025-07-31")), evaluate_popular(truncated, bz.TimeSplit(45))
    )


@pytest.mark.parametrize("outlier_date", ["2101-03-01", "2026-10-20"])
def test_time_split_ignores_and_reports_outlier_date(lines, outlier_date):
    typo = lines.head(1).assign(item="i99", date=outlier_date)
    result = bz.Experiment(load_lines(pd.concat([lines, typo])), bz.TimeSplit()).run({"popular": bz.Popular()})
    pd.testing.assert_frame_equal(result.trials, evaluate_popular(lines, bz.TimeSplit()))
    assert any(outlier_date in note and typo["case_id"].item() in note for note in result.notes)


def test_time_split_rejects_positional_sample_size():
    with pytest.raises(bz.InputError, match=r"`until` must be a date .* got 500"):
        bz.TimeSplit(30, 500)
    assert bz.TimeSplit(30, sample=500) == replace(bz.TimeSplit(1, sample=500), days=30)


def test_time_split_loads_from_stored_data():
    stored = {"kind": "TimeSplit", "days": 30, "until": "2025-07-01", "sample": 500}
    assert from_json_data(stored) == bz.TimeSplit(30, "2025-07-01", sample=500)


def test_time_split_normalises_until_to_iso_string():
    assert bz.TimeSplit(30, date(2025, 7, 1)) == bz.TimeSplit(30, until=pd.Timestamp("2025-07-01 14:00"))
    assert bz.TimeSplit(30, "2025-07-01").until == "2025-07-01"


@pytest.mark.parametrize(
    ("until", "message"),
    [("01/02/2025", "such as"), (2025, "such as"), ("2025-01-20", "nothing to learn"), ("2027-01-01", "nothing was")],
)
def test_time_split_rejects_invalid_until(lines, until, message):
    with pytest.raises(bz.InputError, match=message):
        evaluate_popular(lines, bz.TimeSplit(60, until=until))


def test_time_split_notes_window_past_last_date(lines):
    assert "The dates end on 2025-10-27" in bz.Experiment(load_lines(lines), bz.TimeSplit(60, "2025-10-31")).notes[-1]


def test_time_split_passes_days_as_horizon(lines):
    received = set()

    @dataclass(frozen=True)
    class HorizonRecorder(bz.Recommender):
        def score(self, queries):
            received.add((queries.horizon, queries.forecast))
            return bz.Popular().score(queries)

    bz.Experiment(load_lines(lines), bz.TimeSplit(45)).run({"listener": HorizonRecorder()})
    assert received == {(45, True)}


@pytest.mark.parametrize("protocol", [bz.TimeSplit(45, "2025-07-31"), bz.LeaveOneOut([2])], ids=repr)
def test_revenue_sums_held_out_spend_on_top_items(lines, protocol):
    experiment = bz.Experiment(load_lines(lines), protocol, ["revenue@5"])
    hidden = lines[lines["date"].between("2025-06-17", "2025-07-31")] if protocol.has_task_levels else lines
    spent = hidden.groupby(["case_id", "item"], as_index=False)["value"].sum()
    lists = experiment.rankings(bz.Popular(), 5).merge(spent, how="left")
    expected = lists.groupby(["case_id", protocol.level_name])["value"].sum()
    measured = experiment.run({"popular": bz.Popular()}).trials.set_index(["case_id", protocol.level_name])
    assert expected.sum() > 0
    assert measured["revenue@5"].to_dict() == pytest.approx(expected.to_dict())


def test_revenue_requires_line_values():
    with pytest.raises(bz.InputError, match="needs money"):
        bz.Experiment(make_cases_from_items(c1="a b", c2="a"), metrics=["revenue@5"])
