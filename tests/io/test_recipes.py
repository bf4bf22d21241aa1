"""Import previews, recipe changes, and the reuse of a recipe for later exports."""

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.cases import editing
from bizrec_widgets.io.preview import is_recipe_applicable, preview
from bizrec_widgets.io.recipe import Join, Recipe
from tests.io.firms import get_items_by_case, write_csv

ACCOUNTS = pd.DataFrame({"account": ["Acme", "Bolt", "Core"], "sector": ["Retail", "Energy", "Retail"]})
PRODUCTS = pd.DataFrame({"product": ["GTX Pro", "MG"], "series": ["GTX", "MG"], "sales_price": [4821, 55]})
DEALS = pd.DataFrame(
    {
        "account": ["Acme", "Acme", "Bolt", "Bolt"],
        "product": ["GTXPro", "MG", "GTX Pro", "MG"],
        "stage": ["Won", "Won", "Won", "Lost"],
    }
)
CRM = {"accounts": ACCOUNTS, "deals": DEALS, "products": PRODUCTS}


def test_preview_reports_roles_joins_and_exclusions():
    source_preview = preview(CRM)
    assert [[column.role for column in table.columns] for table in source_preview.tables] == [
        ["customer", "attribute"],
        ["customer", "item", "unused"],
        ["item", "category", "item_detail"],
    ]
    assert [table.name for table in source_preview.tables if table.is_main] == ["deals"]
    assert set(source_preview.joins) == {
        Join("deals", "account", "accounts", "account"),
        Join("deals", "product", "products", "product"),
    }
    assert [(rows.count, rows.rows) for rows in source_preview.left_out] == [(1, (5,))]
    assert source_preview.summary == "3 cases, 2 items, 3 lines"
    assert get_items_by_case(source_preview.cases) == {"Acme": {"GTX Pro", "MG"}, "Bolt": {"GTX Pro"}}
    assert any("'GTXPro' as 'GTX Pro'" in note for note in source_preview.notes)
    assert list(source_preview.cases.item_prices) == [4821, 55]


def test_revised_preview_applies_changed_filters_roles_and_joins():
    source_preview = preview(CRM)
    choices = source_preview.choices
    assert source_preview.revised(choices.with_filter("deals", "stage", [])).cases.items_of("Bolt") == ["GTX Pro", "MG"]
    assert source_preview.revised(choices.with_role("accounts", "sector", "unused")).cases.schema.names == []
    assert list(source_preview.revised(choices.with_role("products", "series", "item")).cases.item_ids) == ["GTX", "MG"]
    assert list(source_preview.revised(choices.with_filter("accounts", "sector", ["Energy"])).cases.case_ids) == [
        "Acme",
        "Core",
    ]
    without_accounts = source_preview.revised(choices.without_join(Join("deals", "account", "accounts", "account")))
    assert (len(without_accounts.cases), [table.is_used for table in without_accounts.tables]) == (
        2,
        [False, True, True],
    )


def test_preview_stores_input_error_instead_of_raising(tmp_path):
    source_preview = preview(tmp_path / "missing.csv")
    assert (source_preview.cases, source_preview.tables) == (None, ())
    assert "no such file" in str(source_preview.error)


def test_ambiguous_main_table_raises_question():
    quotes = DEALS.rename(columns={"stage": "note"}).assign(product="Other")
    (question,) = preview({"deals": DEALS, "quotes": quotes}).questions
    assert [option.label for option in question.options] == ["deals", "quotes"]
    assert list(bz.load({"deals": DEALS, "quotes": quotes}, sheet="quotes").item_ids) == ["Other"]


def test_recipe_carries_schema_and_aliases_to_later_export(tmp_path):
    header = ["Wer", "Was", "Wann", "Lage", "Stufe"]
    march = write_csv(
        tmp_path / "march.csv",
        [
            header,
            ["A", "Saw", "01/03/2025", "N", "1"],
            ["A", "Säge", "02/03/2025", "N", "1"],
            ["B", "Glue", "02/03/2025", "S", "2"],
        ],
    )
    april = write_csv(
        tmp_path / "april.csv",
        [header[::-1], ["1", "N", "01/04/2025", "Säge", "A"], ["2", "S", "02/04/2025", "Glue", "C"]],
    )
    cases = bz.load(march, columns={"customer": "Wer", "item": "Was", "date": "Wann"}, formats={"Wann": "day first"})
    cases = editing.with_items_merged(cases, "Saw", ["Säge"])
    cases = editing.with_kind(cases, "Stufe", "category")
    saved = cases.save(tmp_path / "march.bizrec")
    assert is_recipe_applicable(preview(april), saved)
    assert not is_recipe_applicable(preview(CRM), saved)

    for recipe in (cases, saved):
        later = bz.load(april, recipe=recipe)
        assert get_items_by_case(later) == {"A": {"Saw"}, "C": {"Glue"}}
        assert list(later.selections["date"]) == ["2025-04-01", "2025-04-02"]
        assert set(later.schema.attributes) == set(cases.schema.attributes)
    recipe_path = Recipe.from_data(cases.import_recipe).save(tmp_path / "recipe.json")
    assert get_items_by_case(bz.load(april, recipe=recipe_path)) == {"A": {"Säge"}, "C": {"Glue"}}
    assert get_items_by_case(cases.append(april)) == {"A": {"Saw"}, "B": {"Glue"}, "C": {"Glue"}}


def test_recipe_adapts_to_renamed_tables():
    cases = bz.load(CRM, where={"sector": "Retail"})
    renamed = {f"{name} (2)": frame for name, frame in CRM.items()}
    assert bz.load(renamed, recipe=cases).fingerprint == cases.fingerprint


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"columns": [{"table": 7, "column": "x"}]}, "`table` must be a string, got 7"),
        ({"encoding": 5}, "`encoding` must be a string, got 5"),
        ({"format": "other"}, "`format` must be 'bizrec-recipe', got 'other'"),
        ({"version": 9}, "`version` must be at most 1, got 9"),
    ],
)
def test_recipe_error_names_field_and_value(data, message):
    with pytest.raises(bz.InputError, match=message):
        Recipe.from_data(data)


def test_load_rejects_recipe_with_missing_key_column():
    with pytest.raises(bz.InputError, match="column 'product': there is no such column"):
        bz.load(DEALS.drop(columns="product"), recipe=bz.load(DEALS))


@pytest.mark.parametrize(
    "data", [{"columns": [{"role": "item"}]}, {"colums": []}, {"format": "other"}, {"encoding": 5}]
)
def test_load_rejects_malformed_recipe(data):
    with pytest.raises(bz.InputError, match="no import recipe"):
        bz.load(DEALS, recipe=data)
