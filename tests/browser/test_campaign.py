"""The Campaign panel in a browser, including its Excel export."""

import io

import openpyxl
import pandas as pd
from playwright.sync_api import expect

INJECTION_TEXT = "=HYPERLINK(1) <img src=x>"


def test_campaign_export_matches_api_and_escapes_item_names(notebook_page):
    notebook_page.run_python(
        "tables = bz.sample('wholesale').tables()\n"
        f"tables['items'] = tables['items'].assign(name={INJECTION_TEXT!r} + tables['items']['name'])\n"
        "shop = bz.load(tables, bz.sample('wholesale').schema)"
    )
    notebook_page.show_view("bz.Workbench(shop)")
    notebook_page.select_tab("Campaign")
    expect(notebook_page.find_visible(".bz-tiles")).to_contain_text("expected margin in 60 days")

    notebook_page.click_and_hold(notebook_page.find_visible("button[title='Hotel: Baby']"))
    expect(notebook_page.find_visible(".bz-table")).to_contain_text("Hotel ")

    notebook_page.select_option("Rank by", "Expected value")
    notebook_page.fill_field("Items a list", "3")
    notebook_page.fill_field("Of one category", "1")
    notebook_page.select_option("Item's", "Margin")
    notebook_page.fill_field("must be", "> 9999", enter=False)
    notebook_page.click("Add rule")
    expect(notebook_page.find_visible(".bz-side")).to_contain_text("o item")
    notebook_page.fill_field("must be", "> 2", enter=False)
    notebook_page.click("Add rule")
    expect(notebook_page.find_visible(".bz-side .bz-chip")).to_contain_text("Margin: > 2")
    notebook_page.click("Lists")
    notebook_page.wait_until_idle()

    name, content = notebook_page.capture_download(lambda: notebook_page.click("Excel"))
    assert name == "campaign.xlsx"
    lists = pd.read_excel(io.BytesIO(content), engine="openpyxl")
    expected = notebook_page.run_python(
        "bz.Auto().fit(shop).recommend_all(n=3, by='value', where={'margin': '> 2'}, most_per_category=1)"
        "[['customer', 'item', 'name']].to_numpy().tolist()"
    )
    assert lists[["customer", "item", "name"]].to_numpy().tolist() == expected
    expect(notebook_page.find_visible(".bz-tiles")).to_contain_text(f"{lists['value'].sum():,.0f}")
    expect(notebook_page.find_visible(".bz-table")).to_contain_text(INJECTION_TEXT)
    assert notebook_page.find_visible("img").count() == 0
    sheet = openpyxl.load_workbook(io.BytesIO(content))["Campaign"]
    assert "f" not in {cell.data_type for row in sheet.iter_rows() for cell in row}

    notebook_page.find_visible(".bz-table button[data-action=product]").first.click()
    notebook_page.wait_for_chart("Share of the prospects")
    expect(notebook_page.find_visible(".bz-note", has_text="top 10% of prospects")).to_have_count(1)
    notebook_page.click("Backtest")
    expect(notebook_page.find_visible(".bz-main")).to_contain_text(
        "It does not measure what a sales call would have caused"
    )


def test_campaign_reports_missing_dates_and_prices(notebook_page):
    notebook_page.run_python("workspace.adviser = 'Popular'")
    notebook_page.select_tab("Campaign")
    expect(notebook_page.find_visible(".bz-white-space")).to_be_visible()
    expect(notebook_page.find_visible(".bz-main")).to_contain_text("no dates")
    expect(notebook_page.find_visible(".bz-main")).to_contain_text("no prices")
