"""View state does not modify the document, and a missing custom measure blocks evaluation."""

from playwright.sync_api import expect

import bizrec_widgets as bz
from bizrec_widgets.cases import editing


def enter_client(notebook_page):
    """Enter a client with an item, a comment and notes in Advise, and store it in the kernel as `client`."""
    notebook_page.run_python("workspace.adviser = 'Hybrid'")
    notebook_page.select_tab("Advise")
    notebook_page.fill_field("Customer", "Corner Bakrey")
    notebook_page.fill_field("Add an item", "Revenue")
    notebook_page.wait_until_idle().run_python("""
        from dataclasses import replace
        client = workspace.engagement = replace(workspace.engagement, comment="Start small", notes="Call on Monday")
    """)


def test_what_if_query_does_not_modify_engagement(notebook_page):
    enter_client(notebook_page)
    notebook_page.run_python("state = workspace.store.state")
    notebook_page.select_tab("Graph")
    notebook_page.fill_field("Find", "Churn rate")
    notebook_page.click_and_hold(notebook_page.wait_until_idle().find_button("Add it to the query"))
    expect(notebook_page.find_visible("[data-action=reopen]")).to_have_text(["✓ Revenue", "✓ Churn rate"])
    notebook_page.fill_field(
        "Find", notebook_page.run_python("workspace.cases.titles[workspace.cases.partitions == 'finance'][0]")
    )
    notebook_page.click_and_hold(notebook_page.wait_until_idle().find_button("Show that process"))
    expect(notebook_page.find_field("Process").locator("select")).to_have_value("Finance")
    notebook_page.click_and_hold(notebook_page.wait_until_idle().find_button("Use this case as the query"))
    expect(notebook_page.find_field("Known customer").locator("input")).not_to_have_value("")
    assert notebook_page.wait_until_idle().run_python("workspace.store.state is state")

    notebook_page.select_tab("Advise")
    expect(notebook_page.find_visible("[data-action=reopen]")).to_have_text(["✓ Revenue"])
    expect(notebook_page.find_field("Process").locator("select")).to_have_value("Sales")
    notebook_page.select_tab("Graph")
    notebook_page.click("Back to the client")
    expect(notebook_page.find_field("Process").locator("select")).to_have_value("Sales")


def test_a_known_customer_opens_in_its_own_engagement(notebook_page):
    enter_client(notebook_page)
    notebook_page.fill_field("Known customer", "Client 34")
    expect(notebook_page.find_visible(".bz-news")).to_contain_text("new engagement")
    expect(notebook_page.find_visible(".bz-advice textarea")).to_have_value("")
    notebook_page.select_option("Switch to", "Client 1")
    expect(notebook_page.find_visible(".bz-advice textarea")).to_have_value("Start small")
    assert notebook_page.run_python("workspace.engagement == client")


def test_retained_client_is_updated_without_duplicate(notebook_page):
    enter_client(notebook_page)
    notebook_page.click("Keep as a case")
    notebook_page.click("Add it")
    expect(notebook_page.find_visible(".bz-title").first).to_contain_text("83 cases")
    notebook_page.wait_until_idle().fill_field("Customer", "Corner Bakery")
    notebook_page.wait_until_idle().click("Keep as a case")
    expect(notebook_page.find_visible("dialog")).to_contain_text("is already a case")
    notebook_page.click("Update it")
    assert notebook_page.wait_until_idle().run_python(
        "len(workspace.cases), 'Corner Bakery' in set(workspace.cases.cases.customer)"
    ) == [83, True]
    expect(notebook_page.find_visible(".bz-advice textarea")).to_have_value("Start small")

    notebook_page.fill_field("Customer", "Grand Hotel")
    expect(notebook_page.find_visible(".bz-advice textarea")).to_have_value("")
    notebook_page.click("Rename Corner Bakery instead")
    expect(notebook_page.find_visible(".bz-advice textarea")).to_have_value("Start small")
    expect(notebook_page.find_field("Customer").locator("input")).to_have_value("Grand Hotel")


def test_selecting_point_preserves_redo_stack(notebook_page):
    notebook_page.run_python("workspace.adjust(beta=0.8)")
    notebook_page.select_tab("Compare")
    notebook_page.click("Undo")
    notebook_page.wait_until_idle().find_visible(".bz-chart").nth(2).locator(".mark-symbol.role-mark path").last.click(
        force=True
    )
    expect(notebook_page.find_visible("[data-action=open-case]")).to_be_visible()
    expect(notebook_page.find_visible("[data-bz-unsaved]")).to_have_count(0)
    notebook_page.click("Redo")
    assert notebook_page.wait_until_idle().run_python("workspace.hybrid.beta, workspace.selected_case is not None") == [
        0.8,
        True,
    ]


def test_charts_render_only_after_fallback_measure_is_accepted(blank_page):
    notebook_page = blank_page
    editing.with_kind(bz.sample(), "industry", lambda query, case: 0.5).save(
        notebook_page.root_directory / "custom.bizrec"
    )
    notebook_page.show_view("bz.Workbench('custom.bizrec')")
    expect(notebook_page.find_visible(".bz-note", has_text="'industry'")).to_be_visible()
    expect(notebook_page.find_visible(".bz-chart")).to_have_count(0)
    notebook_page.find_visible("[data-action=accept-measure]").click()
    expect(notebook_page.wait_for_chart("Hybrid")).to_be_visible()
