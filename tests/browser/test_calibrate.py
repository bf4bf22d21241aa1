"""The Calibrate panel in a browser."""

from playwright.sync_api import expect

HYBRID_MAP_EXPRESSION = "workspace.wait().result.by_verbosity().loc['Hybrid'].mean()"


def assert_displayed_map_matches_kernel(notebook_page):
    expect(notebook_page.find_visible(".bz-tiles b").first).to_have_text(
        f"{notebook_page.run_python(HYBRID_MAP_EXPRESSION):.3f}"
    )


def test_rendering_preserves_state_and_off_step_slider_values(blank_page):
    notebook_page = blank_page
    notebook_page.run_python("""
        import bizrec_widgets as bz
        prepared = bz.Workspace()
        prepared.adjust(restart=0.12, neighbours=150, weights={"goal": 0.004})
        state = prepared.store.state
    """)
    notebook_page.show_view("bz.Workbench(prepared)").wait_for_chart("ceiling")
    notebook_page.reload().wait_for_chart("ceiling")
    for label, text in (("Restart", "0.12"), ("Goal", "0.004"), ("Neighbours", "150")):
        expect(notebook_page.find_readout(label)).to_have_value(text)
        notebook_page.find_readout(label).click()
    assert notebook_page.run_python("workspace.store.state is state")
    assert (notebook_page.root_directory / "view.ipynb").stat().st_size < 2**20
    notebook_page.click("Undo")
    assert notebook_page.run_python("workspace.hybrid == bz.Hybrid(), workspace.store.history.can_undo") == [
        True,
        False,
    ]


def test_drag_is_one_undo_step_and_reset_restores_baseline(notebook_page):
    chart = notebook_page.wait_for_chart("ceiling")
    before = notebook_page.get_mark_geometry(chart)
    notebook_page.click("Pin as baseline")
    notebook_page.drag_slider("Industry", 0.6, 0.1, 1.1)
    expect(notebook_page.find_readout("Industry")).to_have_value("1.00")
    expect(notebook_page.find_visible(".bz-share").first).to_have_text("57%")
    assert_displayed_map_matches_kernel(notebook_page)
    notebook_page.wait_until(lambda: notebook_page.get_mark_geometry(chart) != before)
    notebook_page.drag_slider("β", 0.9)
    notebook_page.find_button("Reset").press("Enter")
    expect(notebook_page.find_visible(".bz-hint", has_text="No case differs")).to_be_visible()
    for _ in range(3):
        notebook_page.click("Undo")
    expect(notebook_page.find_readout("Industry")).to_have_value("0.24")
    assert notebook_page.run_python("workspace.store.history.undo_label") == "Pin as baseline"
    notebook_page.click("Redo")
    notebook_page.wait_until_idle().find_visible("[data-action=open-case]").first.click()
    expect(notebook_page.find_visible(".bz-tabs [data-action=tab][aria-selected=true]")).to_have_text("Data")


def test_slider_accepts_arrow_keys_and_validates_typed_values(notebook_page):
    notebook_page.find_field("β").locator("[type=range]").focus()
    notebook_page.press_keys("ArrowRight", "ArrowUp", "m")
    assert notebook_page.run_python("workspace.hybrid.beta") == 0.32
    notebook_page.fill_field("β", "0,5")
    expect(notebook_page.find_readout("β")).to_have_value("0.50")
    for text, message in (("half", "not a number"), ("7", "from 0 to 1")):
        notebook_page.fill_field("β", text)
        expect(notebook_page.find_visible(".bz-message")).to_contain_text(message)
        expect(notebook_page.find_readout("β")).to_have_value(text)
    assert notebook_page.run_python("workspace.hybrid.beta") == 0.5
    notebook_page.drag_slider("β", 0.8)
    expect(notebook_page.find_visible(".bz-message")).to_have_count(0)
    expect(notebook_page.find_readout("β")).to_have_value("0.80")


def test_stale_suggestion_respects_new_lock_and_is_one_undo_step(notebook_page):
    notebook_page.run_python("workspace.change(protocol=bz.LeaveOneOut([2]), locked=['restart'])")
    notebook_page.click("Suggest")
    note = notebook_page.find_visible(".bz-note", has=notebook_page.page.locator("[data-action=apply]"))
    expect(note).to_contain_text("not made from")
    expect(note).not_to_contain_text("Restart")
    notebook_page.find_visible("[data-action=lock][data-key=neighbours]").click()
    expect(note).to_contain_text("no longer holds")
    expect(note).not_to_contain_text("not made from")
    notebook_page.find_visible("[data-action=apply]").click()
    assert notebook_page.run_python("workspace.hybrid.first.neighbours, workspace.hybrid == bz.Hybrid()") == [2, False]
    notebook_page.click("Undo")
    assert notebook_page.run_python("workspace.hybrid == bz.Hybrid()")


def test_similarity_table_and_curve_edits_update_map(notebook_page):
    notebook_page.find_visible("[data-action=edit-measure][data-key=industry]").click()
    notebook_page.find_visible("[data-action=choose-pair]").nth(1).click()
    notebook_page.wait_until_idle().drag_slider("Similarity", 1)
    expect(notebook_page.find_visible(".bz-by-hand")).to_have_text(["1", "1"])
    assert_displayed_map_matches_kernel(notebook_page)
    assert notebook_page.run_python(HYBRID_MAP_EXPRESSION) != notebook_page.run_python(
        f"workspace.undo(); {HYBRID_MAP_EXPRESSION}"
    )
    expect(notebook_page.find_visible(".bz-by-hand")).to_have_count(0)

    notebook_page.show_view("bz.Workbench('wholesale')")
    column = notebook_page.run_python(
        "next(name for name, kind in workspace.cases.kinds.items() if kind.editor == 'curve')"
    )
    notebook_page.find_visible(f"[data-action=edit-measure][data-key={column}]").click()
    curve = notebook_page.wait_for_chart("The past case's value")
    before = notebook_page.get_mark_geometry(curve)
    notebook_page.find_visible("label", has_text="Larger is fine").click()
    notebook_page.wait_until(lambda: notebook_page.get_mark_geometry(curve) != before)
    assert notebook_page.run_python(f"workspace.hybrid.first.measures['{column}'] == bz.SimilarityCurve(larger=1)")
    assert_displayed_map_matches_kernel(notebook_page)
    notebook_page.click("‹ Back to the sliders")
    expect(notebook_page.find_readout("Neighbours")).to_be_visible()


def test_sliders_and_chart_fit_small_viewport(notebook_page):
    size = notebook_page.page.viewport_size
    notebook_page.page.set_viewport_size({"width": 1280, "height": 720})
    try:
        expect(notebook_page.wait_for_chart("ceiling")).to_be_in_viewport(ratio=0.99)
        for slider in notebook_page.find_visible(".bz-slider").all():
            expect(slider).to_be_in_viewport(ratio=0.99)
        assert notebook_page.page.locator(".bz").first.evaluate("box => box.scrollWidth <= box.clientWidth + 4")
    finally:
        notebook_page.page.set_viewport_size(size)


def test_chart_has_integer_ticks_follows_theme_and_exports(notebook_page):
    notebook_page.run_python("workspace.protocol = bz.LeaveOneOut([0, 1, 2])")
    chart = notebook_page.wait_until_idle().wait_for_chart("ceiling")
    labels = chart.locator(".role-axis-label text")
    notebook_page.wait_until(
        lambda: sorted(text for text in labels.all_text_contents() if text.isdigit()) == ["0", "1", "2"]
    )
    for kind, signature in (("png", b"\x89PNG"), ("svg", b"<svg")):
        assert notebook_page.capture_download(chart.locator(f".bz-save-{kind}").click)[1].startswith(signature)
    notebook_page.set_theme("dark")
    expect(chart.locator("svg")).to_have_css("background-color", "rgb(17, 17, 17)")
    notebook_page.set_theme("light")
