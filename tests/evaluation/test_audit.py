"""The audit detects and measures injected leaks, and reports nothing on clean case bases."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.evaluation.audit import leaks
from bizrec_widgets.evaluation.audit.findings import audit

CATEGORY = {"kind": "category"}
SCHEMA = {"label": "name", "attributes": {"sector": CATEGORY, "region": CATEGORY}}
SYLLABLES = ["bal", "cor", "dun", "fex", "gim", "hov", "jas", "kel", "mip", "nur", "pyz", "tow"]


def make_clean_case_frame(seed=0, count=120, strength=0.5):
    """Return cases that hold each of their sector's eight items with probability `strength`, plus a few random
    items.
    """
    rng = np.random.default_rng(seed)
    names = rng.permutation([first + second for first, second in product(SYLLABLES, repeat=2)])[:count]
    sectors = rng.integers(6, size=count)
    items = [
        sorted({f"s{sector}-{n}" for n in range(8) if rng.random() < strength} | {f"x{n}" for n in others})
        for sector, others in zip(sectors, rng.integers(80, size=(count, round(10 * (1 - strength)))), strict=True)
    ]
    return pd.DataFrame(
        {
            "case_id": [f"c{number:03}" for number in range(count)],
            "name": [f"{name.title()} Trading {rng.choice(['Ltd', 'GmbH'])}" for name in names],
            "sector": [f"sector {sector}" for sector in sectors],
            "region": rng.choice(["north", "south", "east", "west"], count),
            "items": items,
        }
    )


def compute_hybrid_map(cases):
    return bz.Experiment(cases).run({"": bz.Hybrid()}).summary["map"].mean()


@pytest.mark.parametrize("strength", [0.5, 0.8, 0.95])
@pytest.mark.parametrize("seed", range(3))
def test_audit_ignores_predictive_attribute(seed, strength):
    cases = bz.load(make_clean_case_frame(seed, strength=strength), SCHEMA)
    assert audit(cases).to_dict("list") == {"column": [], "finding": [], "effect": [], "remedy": []}


def test_audit_reports_nothing_on_samples(consultancy, wholesale):
    assert audit(consultancy).empty
    assert audit(wholesale).empty


def test_audit_detects_item_list_column_and_measures_map_drop():
    frame = make_clean_case_frame()
    attributes = SCHEMA["attributes"] | {"bought": {"kind": "set"}}
    leaky = bz.load(frame.assign(bought=frame["items"].str.join(";")), SCHEMA | {"attributes": attributes})
    (finding,) = audit(leaky).itertuples()
    assert finding.column == "bought"
    assert finding.effect == pytest.approx(compute_hybrid_map(leaky) - compute_hybrid_map(bz.load(frame, SCHEMA)))
    assert finding.effect > 0


def test_audit_detects_code_equivalent_to_item():
    rows = [(f"c{number}", f"code{number % 6}", f"item{number % 6}") for number in range(60)]
    cases = bz.load(pd.DataFrame(rows, columns=["case_id", "tariff", "items"]), {"attributes": {"tariff": CATEGORY}})
    (finding,) = audit(cases).itertuples()
    assert (finding.column, finding.effect > 0.5) == ("tariff", True)
    assert "tariff" in bz.Experiment(cases).run({"hybrid": bz.Hybrid()}).notes[-1]


def make_premium_frame():
    """Return cases with a note that names their items, and an amount that is non-zero for the holders of one."""
    frame = make_clean_case_frame()
    return frame.assign(
        premium=[20 * (1 + row % 3) * ("s0-1" in items) for row, items in enumerate(frame["items"])],
        remark=[f"We sold {' and '.join(items[:3])}. They asked about x7" for items in frame["items"]],
    )


@pytest.mark.parametrize("suffix", [".bizrec", ".xlsx"])
def test_audit_reports_columns_that_the_import_excluded_also_after_reopening(suffix, tmp_path):
    cases = bz.load(make_premium_frame())
    assert cases.schema.names == ["sector", "region"]
    findings = audit(cases)
    assert findings[["column", "effect"]].to_numpy().tolist() == [["premium", 0], ["remark", 0]]
    assert findings["finding"].str.contains("not compared").all()
    assert audit(bz.load(cases.save(tmp_path / f"work{suffix}"))).equals(findings)
    assert leaks.format_leak_notes(cases) == []


def test_audit_reports_compared_and_uncompared_leaks_together():
    cases = bz.load(make_premium_frame(), SCHEMA | {"attributes": {"premium": {"kind": "number"}}})
    compared, uncompared = audit(cases).itertuples()
    assert (compared.remedy, uncompared.column) == ("Stop comparing 'premium'.", "remark")
    assert compared.effect > 0


def test_audit_reports_ungrouped_customer_column_once():
    frame = make_clean_case_frame(count=50).assign(account=lambda frame: "A" + frame["case_id"])
    frame = pd.concat([frame.assign(case_id=frame["case_id"] + order) for order in "abc"]).drop(columns="name")
    schema = {"attributes": SCHEMA["attributes"]}
    (finding,) = audit(bz.load(frame, schema)).itertuples()
    grouped = bz.load(frame, schema | {"group": "account"})
    assert finding.column == "account"
    assert finding.effect == pytest.approx(compute_hybrid_map(bz.load(frame, schema)) - compute_hybrid_map(grouped))
    assert audit(grouped).empty


@pytest.mark.parametrize(
    "respell",
    [
        lambda name: name.upper() + ".",
        lambda name: name.rpartition(" ")[0],
        lambda name: name.replace("Trading", "Tradng"),
        lambda name: name.replace("Ltd", "#").replace("GmbH", "Ltd").replace("#", "GmbH"),
    ],
    ids=["capitals", "no legal form", "a typo", "another legal form"],
)
def test_audit_detects_customer_under_two_spellings(respell):
    frame = make_clean_case_frame()
    respelled = frame.head(12).assign(
        case_id=lambda rows: rows["case_id"] + "b", name=lambda rows: rows["name"].map(respell)
    )
    respelled["items"] = [items[::2] for items in respelled["items"]]
    (finding,) = audit(bz.load(pd.concat([frame, respelled]), SCHEMA)).itertuples()
    assert (finding.column, finding.finding[:12]) == ("name", "24 customers")
    assert finding.effect > 0


@pytest.mark.parametrize("count", [120, 2500])
def test_near_duplicates_appear_in_audit_and_result_notes(count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"case_id": [f"c{number}" for number in range(count)], "sector": rng.choice([*"abcd"], count)})
    frame["items"] = [[f"i{item}" for item in rng.choice(150, 10, replace=False)] for _ in range(count)]
    duplicates = frame.head(count // 10).assign(case_id=lambda rows: "d" + rows["case_id"].str[1:])
    duplicates["items"] = [[*items[1:], "extra"] for items in duplicates["items"]]
    cases = bz.load(pd.concat([frame, duplicates]), {"attributes": {"sector": CATEGORY}})
    (finding,) = audit(cases).itertuples()
    assert finding.finding.startswith(f"{count // 5} cases are near-copies")
    assert finding.effect > 0.03
    result = bz.Experiment(cases, bz.LeaveOneOut([2], sample=20)).run({"popular": bz.Popular()})
    assert "near-copies" in repr(result)
    assert "near-copies" in result.leaderboard().attrs["notes"][-1]


def test_leak_detection_runs_once_per_case_base(monkeypatch):
    searches = []
    monkeypatch.setattr(leaks, "_find_leaks", lambda cases: searches.append(cases) or [])
    experiment = bz.Experiment(bz.load(make_clean_case_frame(), SCHEMA))
    assert [experiment.run({"": bz.Hybrid(beta=beta)}).notes for beta in (0, 1)] == [(), ()]
    assert len(searches) == 1


def test_audit_reports_outlier_date(wholesale):
    tables = wholesale.tables()
    tables["selections"] = tables["selections"].copy()
    tables["selections"].loc[7, "date"] = "2101-05-01"
    (finding,) = audit(bz.load(tables, wholesale.schema)).itertuples()
    assert finding.column == "date"
    assert f"{wholesale.selections['case_id'][7]!r} on 2101-05-01" in finding.finding
    assert abs(finding.effect) < 0.01


def test_audit_reports_insufficient_data_overall_and_per_partition():
    small_cases = bz.load(make_clean_case_frame(count=12), SCHEMA)
    (finding,) = audit(small_cases).itertuples()
    _, low, high = bz.Experiment(small_cases).run({"": bz.Hybrid()}).interval("")
    assert finding.effect == pytest.approx((high - low) / 2)
    fragmented = make_clean_case_frame().assign(process=[f"process {number % 60}" for number in range(120)])
    (finding,) = audit(bz.load(fragmented, SCHEMA | {"partition": "process"})).itertuples()
    assert finding.column == "process"
    assert finding.effect < -0.05
    assert "no MAP" in audit(bz.sample("travel"))["finding"].item()
