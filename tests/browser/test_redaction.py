"""Releasing withheld items in the Advise panel."""

from playwright.sync_api import expect

from tests.advice.report.helpers import extract_all_text, make_confidential_cases
from tests.browser.test_advise import download_report, open_advise


def download_page_text(notebook_page):
    return extract_all_text(download_report(notebook_page.wait_until_idle(), "Web page")[1])


def test_release_discloses_an_item_until_it_is_undone(blank_page):
    make_confidential_cases().save(blank_page.root_directory / "secret.bizrec", overwrite=True)
    notebook_page = open_advise(blank_page, "'secret.bizrec'", adviser="Popular")
    redactions = notebook_page.find_visible(".bz-redactions")
    row = redactions.locator(".bz-offer", has_text="Margin")
    expect(row).to_contain_text("Withheld: fewer than 3 customers have it.")
    expect(redactions).not_to_contain_text("Footfall")
    assert "Margin" not in download_page_text(notebook_page)

    notebook_page.page.get_by_label("Release Margin").click()
    expect(row).to_contain_text("Released for all reports.")
    assert "<h4>Margin</h4>" in download_page_text(notebook_page)
    notebook_page.click("Undo")
    expect(row).to_contain_text("Withheld")
    assert "Margin" not in download_page_text(notebook_page)

    notebook_page.page.get_by_role("checkbox", name="Release the whole catalogue").check()
    expect(row).to_have_count(0)
    expect(redactions.locator(".bz-offer", has_text="BP fuel card volume")).to_contain_text("contains a client’s name")
    text = download_page_text(notebook_page)
    assert "<h4>Margin</h4>" in text
    assert "BP fuel card volume" not in text
