"""Charts when the kernel cannot find the JavaScript bundle."""


def test_chart_reports_missing_bundle_and_recovers_without_kernel_restart(blank_page):
    notebook_page = blank_page
    notebook_page.run_python("""
        from bizrec_widgets.charts import runtime
        installed = runtime.BUNDLE
        runtime.BUNDLE = installed.with_name("absent.js")
    """)
    notebook_page.run_view_cell("bz.Calibrate()")
    notebook_page.find_visible(".bz-chart", has_text="pip install -e").first.wait_for()

    notebook_page.run_python("runtime.BUNDLE = installed")
    notebook_page.reload()
    notebook_page.show_view("bz.Calibrate()")
    assert notebook_page.get_mark_geometry(notebook_page.wait_for_chart("ceiling"))
