"""The Diversity panel in a browser."""

from playwright.sync_api import expect

SALES_CASES = "bz.sample().without(bz.sample().case_ids[bz.sample().cases.process != 'Sales'])"


def test_notes_and_metrics_track_sliders_and_protocol(blank_page):
    notebook_page = blank_page.show_view(f"bz.Workbench({SALES_CASES}, tab='Diversity')")
    size_limit_note = notebook_page.find_visible(".bz-note", has_text="fewer than 20 other cases")
    for size, count in (("20", 1), ("5", 0), ("20", 1), ("5", 0)):
        notebook_page.find_readout("List size").fill(size)
        notebook_page.press_keys("Enter")
        notebook_page.wait_until_idle()
        expect(size_limit_note).to_have_count(count)

    for protocol in ("workspace.protocol", "bz.LeaveOneOut([10])"):
        notebook_page.run_python(f"workspace.protocol = {protocol}")
        calibration_map = notebook_page.wait_until_idle().run_python(
            "f'{workspace.result.interval(\"Hybrid\").mean:.3f}'"
        )
        row = notebook_page.find_visible("tr", has_text="Items as they are").inner_text()
        assert (
            calibration_map in row
            or notebook_page.find_visible(".bz-note", has_text=f"Calibrate shows {calibration_map}").count()
        )

    notebook_page.select_option("The other by", "Greedy")
    notebook_page.wait_until_idle()
    expect(notebook_page.find_visible(".bz-half .bz-card")).to_have_count(10)
    expect(notebook_page.find_visible(".bz-only").first).to_be_visible()
    assert notebook_page.find_visible(".bz-scroll").evaluate_all(
        "boxes => boxes.every(box => box.scrollWidth <= box.clientWidth)"
    )


def test_rapid_case_base_switching_leaves_no_stale_error(blank_page):
    notebook_page = blank_page.show_view(f"bz.Workbench({SALES_CASES}, tab='Diversity')")
    notebook_page.run_python(f"for cases in (bz.sample('wholesale'), {SALES_CASES}) * 3: workspace.open(cases)")
    notebook_page.wait_until_idle()
    expect(notebook_page.find_visible(".bz-error")).to_have_count(0)
    expect(notebook_page.find_visible(".bz-half .bz-card").first).to_contain_text("Client")


def test_card_title_does_not_wrap_after_rank(blank_page):
    notebook_page = blank_page.show_view("bz.Diversity()")
    headers = notebook_page.find_visible(".bz-half .bz-card-head")
    headers.evaluate_all("heads => heads.forEach(head => head.style.maxWidth = '260px')")
    heights = headers.locator("> b").evaluate_all("titles => titles.map(title => title.offsetHeight)")
    assert notebook_page.find_visible(".bz-only").count() > 0
    assert len(set(heights)) == 1
