"""Campaign rules and currencies in the browser."""

import io

import pandas as pd
from playwright.sync_api import expect

from tests.browser.test_data import upload_files
from tests.io.test_currency import make_lines, make_mixed_source

TOTAL_AND_CURRENCY = "[float(workspace.cases.line_values.sum()), workspace.cases.schema.currency]"


def add_rule(notebook_page, column: str, condition: str) -> None:
    notebook_page.select_option("Item's", column)
    notebook_page.fill_field("must be", condition, enter=False)
    notebook_page.click("Add rule")
    expect(notebook_page.find_visible(".bz-side .bz-chip", has_text=f"{column}: {condition}")).to_be_visible()


def download_table(notebook_page) -> pd.DataFrame:
    notebook_page.wait_until_idle()
    return pd.read_csv(io.BytesIO(notebook_page.capture_download(lambda: notebook_page.click("CSV"))[1]))


def test_all_rules_apply_to_lists_prospects_and_exports(blank_page):
    notebook_page = blank_page.show_view("bz.Workbench('wholesale')")
    notebook_page.run_python("workspace.adviser = 'Popular'")
    items = pd.DataFrame(notebook_page.run_python("workspace.cases.items.to_dict('list')")).set_index("item")
    in_range = items["margin"].astype(float).between(2, 4, inclusive="neither")
    notebook_page.select_tab("Campaign")
    expect(notebook_page.find_visible(".bz-tiles")).to_contain_text("EUR")
    add_rule(notebook_page, "In stock", "yes")
    add_rule(notebook_page, "Margin", "> 2")
    add_rule(notebook_page, "Margin", "< 4")
    notebook_page.fill_field("Customers an item", "4")
    expect(notebook_page.find_visible(".bz-side .bz-chip")).to_have_count(3)
    lists = download_table(notebook_page)
    assert (in_range & (items["in_stock"] == "yes"))[lists["item"]].all()

    notebook_page.click("One product")
    notebook_page.fill_field("Product", lists["item"][0])
    expect(notebook_page.find_visible(".bz-table tbody tr")).to_have_count(4)
    expect(notebook_page.find_visible(".bz-table")).to_contain_text("Expected value (EUR)")
    assert download_table(notebook_page)["currency"].tolist() == ["EUR"] * 4

    notebook_page.fill_field("Product", items.index[items["in_stock"] == "no"][0])
    expect(notebook_page.find_visible(".bz-main")).to_contain_text("fails the rule in_stock 'yes'")
    assert download_table(notebook_page).empty
    notebook_page.find_visible(".bz-side .bz-chip", has_text="Margin: > 2").click()
    expect(notebook_page.find_visible(".bz-side .bz-chip")).to_have_text(["In stock: yes ✕", "Margin: < 4 ✕"])


def test_import_step_applies_exchange_rates(notebook_page):
    notebook_page.select_tab("Data")
    upload_files(notebook_page, "Upload files", {"lines.csv": make_mixed_source("column").to_csv(index=False).encode()})
    expect(notebook_page.find_button("Keep EUR, and leave out JPY")).to_be_visible()
    expect(notebook_page.find_button("Use these cases")).to_be_disabled()
    notebook_page.fill_field("Currency", "EUR")
    notebook_page.wait_until_idle().fill_field("Rates", "JPY=0.01")
    expect(notebook_page.find_visible(".bz-outcome")).to_contain_text("4 cases")
    notebook_page.wait_until_idle().click("Use these cases")
    expect(notebook_page.find_visible(".bz-title").first).to_contain_text("4 cases")
    assert notebook_page.run_python(TOTAL_AND_CURRENCY) == [150, "EUR"]


def test_appending_another_currency_opens_the_import_step(notebook_page):
    notebook_page.run_python(
        f"workspace.open(bz.load(__import__('pandas').DataFrame({make_lines('EUR').to_dict('list')})))"
    )
    notebook_page.select_tab("Data")
    notebook_page.click("Open and save")
    upload_files(notebook_page, "Upload new lines", {"yen.csv": make_lines("JPY").to_csv(index=False).encode()})
    expect(notebook_page.find_button("Keep EUR, and leave out JPY")).to_be_visible()
    assert notebook_page.run_python(TOTAL_AND_CURRENCY) == [60, "EUR"]
    notebook_page.wait_until_idle().fill_field("Rates", "JPY=0.01")
    notebook_page.wait_until_idle().click("Add these lines")
    expect(notebook_page.find_visible(".bz-title").first).to_contain_text("4 cases")
    assert notebook_page.run_python(TOTAL_AND_CURRENCY) == [150, "EUR"]
