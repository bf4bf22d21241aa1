"""`Workbench` and `Panel`, driven from Python. Mouse and keyboard input is covered by the browser tests."""

import gc
import runpy
import threading
import weakref
from pathlib import Path
from threading import Thread

import ipywidgets as widgets
import pandas as pd
import pytest
import vl_convert
from jupyter_client.manager import run_kernel

import bizrec_widgets as bz
from bizrec_widgets.widgets import ChartHost, Html
from bizrec_widgets.widgets.controls.layout import iter_widget_tree
from bizrec_widgets.widgets.workbench import PANELS
from tests.synthetic import make_cases_from_items, make_random_dataset
from tests.widgets.probes import click_button, find_control, find_field, get_view_text
from tests.workspace.sessions import populate_workspace
from tests.workspace.test_background import run_until_cancelled


class RenamePanel(bz.Panel):
    """A panel with one control of each kind, and a job function that a test can replace."""

    reads = ("engagement_name",)

    def setup(self):
        self.job_function = str.upper
        self.draw_count = 0

    def build(self):
        workspace = self.workspace
        self.job_output = Html()
        name = self.input(
            widgets.Text(description="Name"), lambda: workspace.engagement_name, workspace.rename_engagement
        )
        remove = self.button("Remove", "", lambda: self.confirm("Sure?", "Yes", workspace.remove_engagement))
        return [name, remove, self.button("Break", "", lambda: workspace.pin() or 1 / 0), self.job_output]

    def draw(self):
        self.draw_count += 1
        self.job_output.value = self.job(self.job_function, self.workspace.engagement_name).value or ""


@pytest.fixture
def rename_panel(consultancy):
    panel = RenamePanel(consultancy).wait()
    yield panel
    panel.close()


def test_panel_redraws_only_for_traits_in_reads(rename_panel):
    draw_count = rename_panel.draw_count
    rename_panel.workspace.adjust(beta=0.9)
    assert rename_panel.wait().draw_count == draw_count
    rename_panel.workspace.rename_engagement("Bakery")
    assert (rename_panel.wait().job_output.value, find_field(rename_panel, "Name").value) == ("BAKERY", "Bakery")


def test_panel_subclass_rejects_unknown_trait_in_reads():
    with pytest.raises(bz.InputError, match="Did you mean 'hybrid'"):
        type("Mine", (bz.Panel,), {"reads": ("hybird",)})


def test_input_preserves_invalid_text_and_message_until_corrected(rename_panel):
    rename_panel.workspace.new_engagement("Bakery")
    find_field(rename_panel, "Name").value = "Client 1"
    rename_panel.workspace.adjust(beta=0.9)
    rename_panel.click("decline")
    assert find_field(rename_panel, "Name").value == "Client 1"
    assert "taken" in find_control(rename_panel, "Name").message
    find_field(rename_panel, "Name").value = "Client 3"
    assert (rename_panel.workspace.engagement_name, find_control(rename_panel, "Name").message) == ("Client 3", "")


def test_confirm_runs_handler_only_if_accepted_in_unchanged_state(rename_panel):
    workspace = rename_panel.workspace
    workspace.new_engagement("Bakery")
    for dismiss_dialog in (lambda: rename_panel.click("decline"), workspace.pin):
        click_button(rename_panel, "Remove")
        assert "Sure?" in get_view_text(rename_panel)
        dismiss_dialog()
        assert "Sure?" not in get_view_text(rename_panel)
        rename_panel.click("confirm")
        assert len(workspace.engagements) == 2
    click_button(rename_panel, "Remove")
    rename_panel.click("confirm")
    assert len(workspace.engagements) == 1


def test_handler_error_is_displayed_raised_rolled_back_and_cleared(rename_panel):
    click_button(rename_panel, "Break")
    assert "ZeroDivisionError" in get_view_text(rename_panel)
    assert rename_panel.workspace.baseline is None
    with pytest.raises(ZeroDivisionError):
        rename_panel.wait()
    rename_panel.workspace.adjust(beta=0.9)
    assert "ZeroDivisionError" not in get_view_text(rename_panel)


def test_job_error_is_displayed_until_inputs_change(rename_panel):
    def reject_bakery(name):
        if name == "Bakery":
            raise bz.InputError("no bakers.")
        return name

    rename_panel.job_function = reject_bakery
    rename_panel.workspace.rename_engagement("Bakery")
    rename_panel.wait().workspace.adjust(beta=0.9)
    assert "No bakers." in get_view_text(rename_panel.wait())
    rename_panel.workspace.rename_engagement("Mill")
    assert "No bakers." not in get_view_text(rename_panel.wait())


def test_cancelled_job_is_reported_and_can_be_retried(rename_panel):
    started = threading.Event()
    rename_panel.job_function = lambda name: name if started.is_set() else run_until_cancelled(started)
    rename_panel.redraw()
    assert started.wait(60)
    rename_panel.click("cancel-jobs")
    assert "Run again" in get_view_text(rename_panel.wait())
    rename_panel.click("run-again")
    assert rename_panel.wait().job_output.value == "Client 1"


def test_draw_cannot_modify_state(consultancy):
    class MutatingPanel(RenamePanel):
        def draw(self):
            self.workspace.pin()

    panel = MutatingPanel(consultancy)
    with pytest.raises(RuntimeError, match="Drawing may not"):
        panel.wait()
    assert panel.workspace.baseline is None
    panel.close()


def test_example_panel_updates_with_settings_and_opens_cases():
    workbench = runpy.run_path(Path(__file__).parents[2] / "examples/panel.py")["workbench"]
    panel = workbench.tab("Worst cases")
    workbench.workspace.adjust(beta=1, neighbours=1)
    lowest_precisions = workbench.wait().workspace.result.by_case("Hybrid").nsmallest(5)
    assert all(f"{precision:.3f}" in panel.listing.value for precision in lowest_precisions)
    panel.click("open-case", lowest_precisions.index[0])
    assert (workbench.current_tab, workbench.workspace.open_case) == ("Data", lowest_precisions.index[0])
    workbench.wait().close()


@pytest.mark.parametrize("panels", [[], bz.Calibrate, [bz.Popular], [bz.Calibrate, bz.Calibrate]])
def test_workbench_rejects_invalid_panels_argument(panels):
    with pytest.raises(bz.InputError):
        bz.Workbench(panels=panels)


def test_workbench_opens_ambiguous_file_in_import_step(tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text("customer,item,date\n" + "".join(f"C{n},I{n % 3},0{n % 9 + 1}/02/2025\n" for n in range(20)))
    for non_interactive_class in (bz.Workspace, bz.Calibrate):
        with pytest.raises(bz.InputError):
            non_interactive_class(path)
    workbench = bz.Workbench(path).wait()
    workspace = workbench.workspace
    assert (workbench.current_tab, workspace.pending_import.source) == ("Data", path)
    assert "bi_consultancy (synthetic)" not in get_view_text(workbench)
    workspace.open("wholesale")
    assert (workspace.pending_import, workspace.store.history.can_undo) == (None, False)
    assert "Hybrid MAP" in get_view_text(workbench.tab("Calibrate").wait())
    workbench.close()
    with pytest.raises(bz.InputError):
        bz.Workbench(tmp_path / "missing.csv")


EDGE_CASE_FACTORIES = {
    "no items": lambda: bz.sample("travel"),
    "no attributes": lambda: make_cases_from_items(a="x y", b="x", c=""),
    "one case": lambda: bz.load(
        pd.DataFrame({"case_id": ["<img src=x>"], "<img src=y>": ["<img src=z>"], "items": ["<img src=x>;b"]})
    ),
    "blanks": lambda: make_random_dataset(1).load(),
}


@pytest.mark.parametrize("make", EDGE_CASE_FACTORIES.values(), ids=EDGE_CASE_FACTORIES)
@pytest.mark.parametrize("title", PANELS)
def test_standalone_panel_handles_edge_case_data(title, make):
    panel = PANELS[title](make()).wait()
    assert not panel.workspace.error
    assert not panel.workspace.store.history.can_undo
    pages = [widget.value for widget in iter_widget_tree(panel) if isinstance(widget, widgets.HTML | Html)]
    assert not any("<img" in page or "&lt;span" in page for page in pages)
    panel.close()


@pytest.mark.slow
def test_tabs_draw_valid_charts_preserve_state_and_are_freed_on_close(consultancy):
    widget_count = len(widgets.widget._instances)
    workbench = bz.Workbench(consultancy)
    state = populate_workspace(workbench.workspace).store.state
    for title in PANELS:
        workbench.tab(title).wait()
    assert workbench.workspace.store.state is state
    charts = [widget.chart for widget in iter_widget_tree(workbench) if isinstance(widget, ChartHost)]
    svg_images = [vl_convert.vegalite_to_svg(chart.to_dict()) for chart in charts if chart is not None]
    assert len(svg_images) > 5
    assert all("role-mark" in svg_image for svg_image in svg_images)
    workspace = weakref.ref(workbench.workspace)
    workbench.close()
    del workbench
    gc.collect()
    assert (len(widgets.widget._instances), workspace()) == (widget_count, None)


@pytest.mark.parametrize("title", ["Diversity", "Knowledge"])
@pytest.mark.slow
def test_closed_panel_is_garbage_collected_while_workspace_stays_open(consultancy, title):
    workspace = bz.Workspace(consultancy)
    panel = PANELS[title](workspace).wait()
    reference = weakref.ref(panel)
    panel.close()
    del panel
    gc.collect()
    assert reference() is None
    assert not workspace.closed


@pytest.mark.slow
def test_cell_reexecution_frees_previous_workspaces():
    cell = "import bizrec_widgets as bz\nbz.Calibrate().wait()"
    check = "import gc; gc.collect(); assert sum(type(thing) is bz.Workspace for thing in gc.get_objects()) <= 4"
    with run_kernel(kernel_name="python3") as client:
        for code in [cell] * 8 + [check]:
            reply = client.execute_interactive(code, output_hook=lambda _: None, timeout=120)["content"]
            assert reply["status"] == "ok", reply


@pytest.mark.parametrize("view_class", [bz.Calibrate, bz.Workbench])
def test_view_construction_is_safe_against_concurrent_state_change(view_class, monkeypatch):
    workspace = bz.Workspace().wait()
    change_thread = Thread(target=lambda: workspace.adjust(beta=0.77))
    add_listener = workspace.store.add_listener

    def add_listener_and_start_change(listener):
        add_listener(listener)
        if change_thread.ident is None:
            change_thread.start()
            change_thread.join(0.3)

    monkeypatch.setattr(workspace.store, "add_listener", add_listener_and_start_change)
    view = view_class(workspace)
    change_thread.join()
    view.wait(30)  # Re-raises any exception from `draw`.
    assert workspace.hybrid.beta == 0.77
    view.close()
    workspace.close()
