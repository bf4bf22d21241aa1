"""End-to-end test in a browser, from a spreadsheet upload to the client's report."""

from playwright.sync_api import expect

from tests.advice.report.helpers import extract_all_text, parse_report_lists
from tests.spreadsheets import write_workbook

INJECTION_TEXT = '"><img src=x>'


def write_unnormalised_workbook(path):
    rows = [["Our projects, all offices", "", ""], [""], ["", "Client ", "Branch", "Staff", "KPI"]]
    merged_ranges = [(0, 0, 0, 2)]
    for number in range(12):
        industry, typical_item = [("Bakery", "Flour used"), ("ENERGY", "Grid load"), ("Energy ", "Grid load")][
            number % 3
        ]
        items = ["Net revenue" if number else "Net revnue", typical_item, INJECTION_TEXT if number % 2 else "=1+1 "]
        merged_ranges += [(len(rows), len(rows) + 2, column, column) for column in (1, 2, 3)]
        rows += [["", f"Secret{number} GmbH", industry, f"{number},5", f" {item}"] for item in items] + [[""]]
    return write_workbook(path, rows, merged_ranges)


def upload_file(notebook_page, path):
    with notebook_page.page.expect_file_chooser() as chooser_info:
        notebook_page.click("Upload files")
    chooser_info.value.set_files(path)


def open_data_page(notebook_page, title):
    notebook_page.select_tab("Data")
    notebook_page.click(title)
    notebook_page.wait_until_idle()


def test_engagement_from_upload_to_report_and_retention(notebook_page, tmp_path):
    source = write_unnormalised_workbook(tmp_path / "projects.xlsx")
    original_bytes = source.read_bytes()
    notebook_page.select_tab("Data")
    upload_file(notebook_page, source)
    notebook_page.click("Use these cases")
    expect(notebook_page.find_visible(".bz-title").first).to_contain_text("12 cases, 6 items")
    open_data_page(notebook_page, "Vocabulary")
    notebook_page.click("Merge")
    expect(notebook_page.find_visible(".bz-title").first).to_contain_text("12 cases, 5 items")

    notebook_page.select_tab("Calibrate")
    notebook_page.click("Pin as baseline")
    notebook_page.wait_until_idle().drag_slider("Branch", 1.1)

    notebook_page.select_tab("Advise")
    notebook_page.fill_field("Client", "New bakery")
    notebook_page.fill_field("Branch", "Bakery")
    expect(notebook_page.wait_until_idle().find_visible("th", has_text="Chance")).to_be_visible()
    notebook_page.page.get_by_label("Accept Flour used").click()
    notebook_page.page.get_by_label("Reject Grid load").click()
    expect(notebook_page.find_visible(".bz-item")).to_have_count(3)
    notebook_page.page.get_by_label(f"Details of {INJECTION_TEXT}").click()
    expect(notebook_page.find_visible(".bz-details")).to_contain_text("Similar case")
    assert not notebook_page.page.locator(".bz img").count()
    names = notebook_page.find_visible(".bz-item-name").all_inner_texts()
    advice = list(zip(names, notebook_page.find_visible(".bz-reason").all_inner_texts(), strict=True))
    assert names[0] == "Net revenue"
    for button, suffix in (("PowerPoint", ".pptx"), ("Web page", ".html"), ("Excel", ".xlsx")):
        _, content = notebook_page.capture_download(notebook_page.find_button(button).click)
        assert parse_report_lists(content, suffix) == {"Recommended": advice}
        assert "Recommendations for New bakery" in extract_all_text(content)
        assert "Secret" not in extract_all_text(content)

    open_data_page(notebook_page, "Open and save")
    notebook_page.fill_field("File name", "bakery", enter=False)
    notebook_page.click("Save as")
    expect(notebook_page.find_visible(".bz-news").first).to_contain_text("bakery.bizrec")
    notebook_page.show_view("bz.Workbench('bakery.bizrec')")
    notebook_page.select_tab("Calibrate")
    expect(notebook_page.find_readout("Branch")).to_have_value("1.00")
    notebook_page.select_tab("Advise")
    expect(notebook_page.wait_until_idle().find_visible(".bz-reason")).to_have_text([reason for _, reason in advice])
    expect(notebook_page.find_visible("[data-action=reopen]")).to_have_text(["✓ Flour used", "✕ Grid load"])
    notebook_page.click("Keep as a case")
    notebook_page.click("Add it")
    expect(notebook_page.find_visible(".bz-title").first).to_contain_text("13 cases")
    assert source.read_bytes() == original_bytes


def test_upload_exceeding_websocket_message_limit_succeeds(notebook_page, tmp_path):
    large_path = tmp_path / "large.csv"
    large_path.write_text("case_id,item\n" + f"a,{'x' * 1000}\nb,y\n" * 12_000)
    notebook_page.select_tab("Data")
    upload_file(notebook_page, large_path)
    notebook_page.click("Use these cases")
    expect(notebook_page.find_visible(".bz-title").first).to_contain_text("2 cases, 2 items")
