"""The Reset button after invalid text input in a slider."""

from playwright.sync_api import expect


def test_reset_discards_rejected_text_in_sliders_at_their_defaults(blank_page):
    notebook_page = blank_page.show_view("bz.Calibrate()")
    notebook_page.fill_field("Restart", "abc")
    notebook_page.fill_field("Neighbours", "-4")
    expect(notebook_page.find_visible(".bz-message [role=alert]")).to_have_count(2)
    notebook_page.click("Reset")
    expect(notebook_page.find_readout("Restart")).to_have_value("0.30")
    expect(notebook_page.find_readout("Neighbours")).to_have_value("2")
    expect(notebook_page.find_visible(".bz-message [role=alert]")).to_have_count(0)
