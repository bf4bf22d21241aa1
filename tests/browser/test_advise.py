"""The Advise panel in a browser, and the consistency of its reports with the page."""

import io
import re

import pptx
import pytest
from playwright.sync_api import expect

from tests.advice.report.helpers import SECRETS, extract_all_text, make_confidential_cases, parse_report_lists

SUFFIX_BY_BUTTON = {"PowerPoint": ".pptx", "Web page": ".html", "Excel": ".xlsx"}


def open_advise(notebook_page, source="None", adviser="Hybrid"):
    notebook_page.show_view(f"bz.Workbench({source})")
    notebook_page.run_python(f"workspace.adviser = {adviser!r}")
    notebook_page.select_tab("Advise")
    return notebook_page.wait_until_idle()


@pytest.fixture
def advise_page(blank_page):
    return open_advise(blank_page)


@pytest.fixture
def confidential_page(blank_page):
    make_confidential_cases().save(blank_page.root_directory / "secret.bizrec", overwrite=True)
    return open_advise(blank_page, "'secret.bizrec'")


def read_displayed_lists(notebook_page):
    """Return {list title: [(item name expected in a report, reason)]} for the displayed lists."""
    lists = {}
    for table in notebook_page.wait_until_idle().find_visible(".bz-list").all():
        rows = lists[table.locator("th").first.inner_text()] = []
        for row in table.locator(".bz-item").all():
            name = row.locator(".bz-item-name").inner_text()
            for badge in row.locator(".bz-badge").all_inner_texts():
                name = "(name withheld)" if "withheld" in badge else re.search("“(.*)”", badge)[1]
            rows.append((name, row.locator(".bz-reason").inner_text()))
    return lists


def download_report(notebook_page, button):
    return notebook_page.capture_download(lambda: notebook_page.click_and_hold(notebook_page.find_button(button)))


def test_reports_match_displayed_lists_and_leak_no_client_text(confidential_page):
    notebook_page = confidential_page
    notebook_page.select_option("Method", "Auto")
    notebook_page.fill_field("Known customer", "Zq4name Holdings")
    expect(notebook_page.find_field("Internal remark").locator("input")).to_have_value(re.compile("zqremark4"))
    notebook_page.fill_field("Known customer", "")
    expect(notebook_page.find_field("Internal remark").locator("input")).to_have_value("")
    notebook_page.fill_field("Customer", "Ours & Co")
    notebook_page.fill_field("Items", "20")
    notebook_page.wait_until_idle().page.get_by_label("Accept Footfall").click()
    notebook_page.page.get_by_label("Reject Sales at Zq7name").click()
    redactions = notebook_page.wait_until_idle().find_visible(".bz-redactions")
    expect(redactions).to_contain_text("BP fuel card volume")
    notebook_page.page.get_by_label("Release Total revenue").click()
    notebook_page.page.get_by_label("Reword Novartis tender share").click()
    rewording = notebook_page.wait_until_idle().find_visible(".bz-rewordings input")
    rewording.fill("Bids won")
    rewording.press("Enter")
    expect(notebook_page.find_visible(".bz-badge", has_text="printed as “Bids won”")).to_be_visible()
    for view in ("one list", "standard and customised apart"):
        notebook_page.select_option("Show", view)
        shown = read_displayed_lists(notebook_page)
        assert {"Total revenue", "Bids won", "(name withheld)"} <= {name for rows in shown.values() for name, _ in rows}
        for button, suffix in SUFFIX_BY_BUTTON.items():
            # The comment is still being typed when the button is pressed.
            notebook_page.find_visible(".bz-advice textarea").fill(f"Our view, as {button}.")
            name, content = download_report(notebook_page, button)
            assert name == f"Recommendations Ours Co{suffix}"
            assert parse_report_lists(content, suffix, shown) == shown
            assert f"Our view, as {button}." in extract_all_text(content)
            assert SECRETS.findall(extract_all_text(content)) == []
    assert list(shown) == ["Standard", "Customised"]


def test_name_other_clients_option_is_scoped_to_engagement(confidential_page):
    notebook_page = confidential_page
    checkbox = notebook_page.page.get_by_role("checkbox", name="Name other clients")
    checkbox.check()
    expect(notebook_page.wait_until_idle().find_visible(".bz-badge")).to_have_count(0)
    assert "BP fuel card volume" in extract_all_text(download_report(notebook_page, "Web page")[1])
    notebook_page.click("New client")
    expect(checkbox).not_to_be_checked()
    assert SECRETS.findall(extract_all_text(download_report(notebook_page.wait_until_idle(), "Web page")[1])) == []
    notebook_page.select_option("Switch to", "Client 1")
    expect(checkbox).to_be_checked()


def test_new_client_name_after_retention_creates_separate_case(confidential_page):
    notebook_page = confidential_page
    for name, item in (("First", "Footfall"), ("Second", "Grid load")):
        notebook_page.fill_field("Customer", name)
        notebook_page.wait_until_idle().page.get_by_label(f"Accept {item}", exact=True).click()
        notebook_page.fill_field("New case’s id", name.lower(), enter=False)
        notebook_page.click_and_hold(notebook_page.find_button("Keep as a case"))
        notebook_page.click("Add it")
        expect(
            notebook_page.wait_until_idle().find_visible(".bz-note", has_text=f"Kept as the new case {name.lower()}")
        ).to_be_visible()
        agreed = (
            download_report(notebook_page, "Web page")[1].decode().partition("<h2>Agreed")[2].partition("</section>")[0]
        )
        assert re.findall("<h4>(.*?)</h4>", agreed) == [item]
    retained_cases_code = """
        labels = workspace.cases.cases.set_index("case_id")[workspace.cases.schema.label]
        [(labels[case_id], workspace.cases.items_of(case_id)) for case_id in ("first", "second")]
    """
    assert notebook_page.run_python(retained_cases_code) == [["First", ["Footfall"]], ["Second", ["Grid load"]]]


def test_double_click_accepts_one_item_and_long_press_rejects_one(advise_page):
    notebook_page = advise_page
    first = notebook_page.find_visible(".bz-item-name").first.inner_text()
    notebook_page.double_click(
        notebook_page.find_visible("[data-action=accept]").first, between=notebook_page.wait_until_idle
    )
    second = notebook_page.wait_until_idle().find_visible(".bz-item-name").first.inner_text()
    notebook_page.click_and_hold(notebook_page.find_visible("[data-action=reject]").first)
    assert notebook_page.wait_until_idle().run_python(
        "workspace.engagement.accepted, workspace.engagement.rejected"
    ) == [[first], [second]]
    expected = notebook_page.run_python(
        "bz.Advice(workspace.model(workspace.hybrid), workspace.engagement).reasons().values.tolist()"
    )
    assert read_displayed_lists(notebook_page)["Recommended"] == [(name, reason) for _, name, _, reason in expected]


def test_details_show_score_components_and_link_to_cases(advise_page):
    notebook_page = advise_page
    notebook_page.fill_field("Industry", "Energy")
    expect(notebook_page.wait_until_idle().find_visible(".bz-list")).not_to_contain_text("Part of the score")
    notebook_page.find_visible("[data-action=why]").first.click()
    expect(notebook_page.find_visible(".bz-details")).to_contain_text("Part of the score")
    link = notebook_page.find_visible(".bz-details [data-action=open-case]").first
    case_id = link.get_attribute("data-key")
    link.click()
    assert notebook_page.wait_until_idle().run_python("workspace.open_case") == case_id


def test_method_dropdown_tracks_renamed_recommender(advise_page):
    notebook_page = advise_page
    notebook_page.select_option("Method", "Popular")
    notebook_page.wait_until_idle().run_python("workspace.rename_recommender('Popular', 'Best sellers')")
    expect(notebook_page.find_field("Method").locator("select")).to_have_value("Best sellers")
    assert notebook_page.run_python("workspace.work.adviser_recommender == bz.Popular()")


def test_parsed_notes_fill_form_only_after_confirmation(advise_page):
    notebook_page = advise_page
    notebook_page.find_visible(".bz-client textarea").fill(
        "An energy supplier. They track revenue, and want to see their churn rates."
    )
    notebook_page.click_and_hold(notebook_page.find_button("Read the notes"))
    expect(notebook_page.find_visible(".bz-offer", has_text="from “churn rates”")).to_be_visible()
    assert notebook_page.run_python("workspace.engagement.accepted") == []
    for label in ("Use Energy", "The client has Revenue", "The client wants Churn rate"):
        notebook_page.wait_until_idle().page.get_by_label(label, exact=True).click()
    expect(notebook_page.find_field("Industry").locator("input")).to_have_value("Energy")
    feedback = notebook_page.wait_until_idle().run_python(
        "workspace.engagement.accepted, workspace.engagement.existing"
    )
    assert feedback == [["Revenue", "Churn rate"], ["Revenue"]]


def test_similar_cases_apply_filters_and_critiques(blank_page):
    notebook_page = open_advise(blank_page, "'wholesale'")

    def get_displayed_case_ids():
        links = notebook_page.wait_until_idle().find_visible(".bz-case [data-action=open-case]").all()
        return [link.get_attribute("data-key") for link in links]

    def compute_expected_case_ids(arguments):
        return notebook_page.run_python(
            f"workspace.model(workspace.hybrid).similar_cases({arguments})['case_id'].tolist()"
        )

    notebook_page.fill_field("Shop", "Hotel")
    notebook_page.select_option("Size", "large")
    assert get_displayed_case_ids() == compute_expected_case_ids("{'shop': 'Hotel', 'size': 'large'}")
    notebook_page.select_option("Only where", "Region")
    notebook_page.fill_field("is", "not West")
    first, *_ = shown = get_displayed_case_ids()
    assert shown == compute_expected_case_ids("{'shop': 'Hotel', 'size': 'large'}, where={'region': 'not West'}")
    notebook_page.find_visible("[data-action=smaller]").first.click()
    assert get_displayed_case_ids() == compute_expected_case_ids(
        f"customer={first!r}, where={{'region': 'not West', 'size': 'smaller'}}"
    )
    assert not re.search("large |West", " ".join(notebook_page.find_visible(".bz-case dl").all_inner_texts()))


def test_powerpoint_report_uses_uploaded_template(advise_page, tmp_path):
    notebook_page = advise_page
    template = pptx.Presentation()
    template.slide_master.name = "Our house style"
    template.save(tmp_path / "house.pptx")
    (tmp_path / "broken.pptx").write_text("no deck")
    upload = notebook_page.page.locator(".bz .bz-advice input[type=file]")
    upload.set_input_files(tmp_path / "broken.pptx")
    expect(notebook_page.find_visible(".bz-error")).to_contain_text("not a PowerPoint file")
    upload.set_input_files(tmp_path / "house.pptx")
    expect(notebook_page.find_visible("[data-action=plain-deck]")).to_have_text("✕ house.pptx")
    assert (
        pptx.Presentation(io.BytesIO(download_report(notebook_page, "PowerPoint")[1])).slide_master.name
        == "Our house style"
    )
