"""The currency of a case base: detection, the question, conversion and persistence."""

import io
import json

import pandas as pd
import pytest
from click.testing import CliRunner

import bizrec_widgets as bz
from bizrec_widgets.cases import editing
from bizrec_widgets.cli import main

RATES = {"JPY": 0.01}
EURO_TOTAL = 60.0
YEN_TOTAL = 9000.0


def make_lines(currency: str, column: str | None = "Currency") -> pd.DataFrame:
    """Return three lines in EUR or JPY, with the currency in `column`."""
    is_euro = currency == "EUR"
    lines = pd.DataFrame(
        {
            "Customer": ["Ada", "Ada", "Bo"] if is_euro else ["Kai", "Kai", "Rin"],
            "Product": ["Saw", "Glue", "Saw"] if is_euro else ["Saw", "Tape", "Tape"],
            "Date": ["2025-01-15", "2025-01-15", "2025-02-15"],
            "Amount": [10, 20, 30] if is_euro else [2000, 3000, 4000],
        }
    )
    return lines.assign(**{column: currency}) if column else lines


def make_mixed_source(layout: str) -> object:
    """Return the lines of both currencies in one of several layouts."""
    lines = pd.concat([make_lines("EUR"), make_lines("JPY")], ignore_index=True)
    customers = lines[["Customer", "Currency"]].drop_duplicates()
    unlabelled = lines.drop(columns="Currency")
    standard = {"Customer": "case_id", "Product": "item", "Date": "date", "Amount": "value"}
    return {
        "column": lines,
        "unknown heading": lines.rename(columns={"Currency": "Unnamed"}),
        "names": lines.replace({"EUR": "Euro", "JPY": "Japanese Yen"}),
        "first line of an order": lines.assign(Currency=lines["Currency"].mask(lines["Customer"].duplicated(), "")),
        "codes in cells": unlabelled.assign(Amount=lines["Amount"].astype(str) + " " + lines["Currency"]),
        "symbols in cells": unlabelled.assign(Amount=["10,00 €", "20,00 €", "€30", "2,000円", "3,000円", "JPY 4000"]),
        "customer table": {"orders": unlabelled, "customers": customers},
        "standard": {"cases": customers.rename(columns=standard), "selections": unlabelled.rename(columns=standard)},
    }[layout]


def get_total(cases: bz.CaseBase) -> tuple[float, str | None]:
    return round(cases.line_values.sum(), 6), cases.schema.currency


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (make_lines("EUR"), "EUR"),
        (make_lines("EUR", "Währung"), "EUR"),
        (make_lines("EUR", None).rename(columns={"Amount": "Amount (€)"}), "EUR"),
        (make_lines("EUR").rename(columns={"Amount": "amount_usd"}), "USD"),
        (make_lines("EUR", None).assign(Amount=["€10", "20 EUR", "30"]), "EUR"),
        (make_lines("EUR", None).assign(Amount=["$10", "$20", "$30"]), "$"),
        (make_lines("EUR").assign(Amount=["$10", "$20", "$30"], Currency="CAD"), "CAD"),
        (make_lines("EUR", None).assign(**{"Currency rate": [1.1, 1.2, 1.3]}), None),
        (make_lines("EUR", None).assign(Shipping="STD"), None),
    ],
)
def test_load_detects_single_currency(lines, expected):
    assert get_total(bz.load(lines)) == (EURO_TOTAL, expected)


@pytest.mark.parametrize(
    "layout",
    [
        "column",
        "unknown heading",
        "names",
        "first line of an order",
        "codes in cells",
        "symbols in cells",
        "customer table",
        "standard",
    ],
)
def test_several_currencies_raise_a_question(layout):
    source = make_mixed_source(layout)
    with pytest.raises(bz.Question, match="Keep one currency") as raised:
        bz.load(source)
    kept = [bz.load(source, recipe=option.recipe) for option in raised.value.options]
    assert {(*get_total(cases), *cases.case_ids) for cases in kept} == {
        (EURO_TOTAL, "EUR", "Ada", "Bo"),
        (YEN_TOTAL, "JPY", "Kai", "Rin"),
    }
    with pytest.raises(bz.Question):
        bz.load(source, currency="EUR")
    assert get_total(bz.load(source, currency="EUR", rates=RATES)) == (150, "EUR")


def test_single_foreign_currency_line_raises_question():
    lines = pd.concat([make_lines("EUR").assign(Customer=f"c{index}") for index in range(50)], ignore_index=True)
    lines.loc[0, "Currency"] = "JPY"
    with pytest.raises(bz.Question):
        bz.load(lines)


def test_list_prices_and_margins_are_converted():
    items = pd.DataFrame({"item": ["Saw", "Glue"], "price": [20, 1000], "margin": [5, 400], "currency": ["EUR", "JPY"]})
    lines = make_lines("EUR", None).drop(columns="Amount")
    with pytest.raises(bz.Question):
        bz.load(lines, items=items)
    cases = bz.load(lines, items=items, currency="EUR", rates=RATES)
    assert cases.item_prices.tolist() == [10, 20]
    assert cases.item_unit_margins.tolist() == [4, 5]


@pytest.mark.parametrize("suffix", [".bizrec", ".xlsx"])
def test_saved_amounts_are_not_converted_twice(tmp_path, suffix):
    cases = bz.load(make_mixed_source("column"), currency="EUR", rates=RATES)
    assert get_total(bz.load(cases.save(tmp_path / f"cases{suffix}"))) == (150, "EUR")


@pytest.mark.parametrize("rate", [0.5, None])
def test_load_refuses_another_rate_for_converted_saved_amounts(tmp_path, rate):
    path = bz.load(make_mixed_source("column"), currency="EUR", rates=RATES).save(tmp_path / "cases.bizrec")
    assert get_total(bz.load(path, currency="EUR", rates=RATES)) == (150, "EUR")
    with pytest.raises(bz.InputError, match="Import the export again"):
        bz.load(path, rates={"JPY": rate})


def test_recipe_keeps_rates_and_raises_question_for_new_currency(tmp_path):
    lines = make_mixed_source("column")
    path = bz.load(lines, currency="EUR", rates=RATES).save(tmp_path / "cases.bizrec")
    assert get_total(bz.load(lines, recipe=path)) == (150, "EUR")
    with pytest.raises(bz.Question, match="USD"):
        bz.load(lines.replace({"JPY": "USD"}), recipe=path)


def test_appending_another_currency_raises_a_question():
    euros = bz.load(make_lines("EUR"))
    with pytest.raises(bz.Question, match="JPY"):
        euros.append(make_lines("JPY"))
    assert euros.append(make_lines("JPY"), rates={"JPY": None}).fingerprint == euros.fingerprint
    both = euros.append(make_lines("JPY"), rates=RATES)
    assert get_total(both) == (150, "EUR")
    assert both.append(make_lines("JPY")).fingerprint == both.fingerprint
    with pytest.raises(bz.Question, match="name no currency"):
        both.append(make_lines("JPY", None))
    assert get_total(euros.append(make_lines("JPY", None), currency="JPY", rates=RATES)) == (150, "EUR")


def test_appending_to_cases_without_a_currency_asks_for_it():
    cases = bz.load(make_lines("EUR", None))
    with pytest.raises(bz.Question, match="states no currency"):
        cases.append(make_lines("JPY"))
    assert get_total(cases.append(make_lines("JPY"), currency="EUR", rates=RATES)) == (150, "EUR")


def test_saved_mixed_currencies_load_but_are_not_summed(tmp_path):
    path = bz.load(make_mixed_source("column"), currency="EUR", rates={"JPY": 1}).save(tmp_path / "cases.bizrec")
    document = json.loads(path.read_text())
    del document["schema"]["currency"], document["recipe"]["currency"], document["recipe"]["rates"]
    path.write_text(json.dumps(document))
    offers = bz.Popular().fit(bz.load(path)).recommend_all()
    assert offers["spend"].isna().all()
    assert any("several currencies" in note for note in offers.attrs["notes"])
    assert get_total(bz.load(path, currency="EUR", rates=RATES)) == (150, "EUR")


@pytest.mark.parametrize("rate", [0, -1, "0,5", float("inf"), float("nan"), True])
def test_load_rejects_invalid_rate(rate):
    with pytest.raises(bz.InputError, match="rate of JPY"):
        bz.load(make_lines("JPY"), currency="EUR", rates={"JPY": rate})


def test_load_rejects_unknown_currency():
    with pytest.raises(bz.InputError, match="EUX"):
        bz.load(make_lines("EUR", None), currency="EUX")


def test_edits_keep_the_currency():
    cases = bz.load(make_lines("EUR"))
    assert editing.with_schema(cases, bz.Schema()).schema.currency == "EUR"
    with pytest.raises(bz.InputError, match="amounts are in EUR"):
        editing.with_schema(cases, bz.Schema(currency="JPY"))
    with pytest.raises(bz.InputError, match="case base is in EUR"):
        editing.with_item_changed(cases, "Saw", {"price": "¥900"})


def test_cli_accepts_rates_and_exports_currency(tmp_path):
    make_mixed_source("column").to_csv(tmp_path / "lines.csv", index=False)
    command = ["campaign", str(tmp_path / "lines.csv"), "-r", "popular"]
    refused = CliRunner().invoke(main, command)
    assert refused.exit_code == 1
    assert "--rate" in refused.output
    command += ["--currency", "EUR", "--rate", "JPY=0.01"]
    printed = CliRunner().invoke(main, [*command, "--format", "csv"])
    assert set(pd.read_csv(io.StringIO(printed.stdout))["currency"]) == {"EUR"}
    CliRunner().invoke(main, [*command, "-o", str(tmp_path / "campaign.csv")])
    assert set(pd.read_csv(tmp_path / "campaign.csv")["currency"]) == {"EUR"}


def test_backtest_reports_currency():
    assert set(bz.backtest(bz.sample("wholesale"), bz.Popular(), windows=1)["currency"]) == {"EUR"}


def test_revenue_metric_reports_currency():
    result = bz.Experiment(bz.sample("wholesale"), bz.TimeSplit(60), ["revenue@5"]).run({"Popular": bz.Popular()})
    assert "Revenue is in EUR." in result.notes
