"""The Calibrate panel: the hybrid's sliders, and their effect on leave-one-out MAP."""

import time
from dataclasses import replace
from pathlib import Path

import ipywidgets as widgets

from bizrec_widgets.charts.curves import build_verbosity_rows, build_verbosity_spec
from bizrec_widgets.charts.style import assign_recommender_colours
from bizrec_widgets.evaluation.results.result import Result
from bizrec_widgets.scoring.recommender import require_items
from bizrec_widgets.widgets.controls.hosts import ChartHost
from bizrec_widgets.widgets.controls.html import Html
from bizrec_widgets.widgets.controls.layout import (
    create_column_layout,
    create_hbox,
    create_vbox,
    replace_children,
    set_widget_visible,
)
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.calibrate import summaries
from bizrec_widgets.widgets.panels.calibrate.curve_editor import CurveEditor
from bizrec_widgets.widgets.panels.calibrate.measure_editor import MeasureEditor
from bizrec_widgets.widgets.panels.calibrate.sliders import HybridSliders
from bizrec_widgets.widgets.panels.calibrate.suggestion import render_suggestion
from bizrec_widgets.widgets.panels.calibrate.sweep import SensitivityView
from bizrec_widgets.widgets.panels.calibrate.table_editor import TableEditor

_EDITORS: dict[str | None, type[MeasureEditor]] = {"table": TableEditor, "curve": CurveEditor}


class Calibrate(Panel):
    """Tune the hybrid's weights and similarity measures, with each recommender's exact leave-one-out MAP displayed.

    Parameters
    ----------
    source : Workspace, CaseBase or path, optional
        A shared workspace, or the data to create one from. Defaults to the sample.
    host : Workbench, optional
        The workbench that shows this panel as a tab.

    Attributes
    ----------
    controls : dict
        The sliders by name, such as `beta` or `weights.industry`.
    curves : ChartHost
        The chart of MAP. Its `frame` holds the rows, and its `chart` is an Altair chart.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> panel = bz.Calibrate(bz.sample()).wait()
    >>> "Hybrid" in set(panel.curves.frame["recommender"])
    True
    >>> panel.close()
    """

    reads = ("hybrid", "baseline", "protocol", "result", "locked", "suggestion")
    stylesheet = Path(__file__).with_name("calibrate.css")

    def build(self) -> list[widgets.Widget]:
        """Lay out the sliders beside the results."""
        workspace = self.workspace
        require_items(workspace.cases)
        self._sliders = HybridSliders(self)
        self.controls = self._sliders.controls
        self.sweep = SensitivityView(self)
        self.curves = ChartHost()
        self.editor: MeasureEditor | None = None
        self._edited_column: str | None = None
        self._editor_box = create_vbox(kind="")
        self._headline = Html(summaries.render_headline_placeholder())
        self._suggestion = Html()
        self._details = Html()
        self._gain_checkbox = self.local(widgets.Checkbox(description="Gain over Popular", indent=False))
        count_query_items_control = self.input(
            widgets.Checkbox(description="Count named items, as the papers do", indent=False),
            lambda: workspace.protocol.count_query_items,
            lambda is_counted: workspace.change(protocol=replace(workspace.protocol, count_query_items=is_counted)),
        )
        self.on("apply", lambda _: workspace.apply_suggestion())
        self.on("suggest", lambda _: workspace.suggest())
        self.on("dismiss", lambda _: workspace.store.publish(suggestion=None))
        self.on("edit-measure", self._edit_measure)
        side = create_vbox(self._build_toolbar(), self._sliders.box, self._editor_box, kind="bz-side bz-wide")
        main = create_vbox(
            self._headline,
            self.curves,
            create_hbox(self._gain_checkbox, self.sweep.checkbox, count_query_items_control),
            self.sweep.box,
            self._details,
        )
        return [self._suggestion, create_column_layout(side, main)]

    def draw(self) -> None:
        """Draw the result first, to minimise its latency, and then the sliders or the measure editor."""
        workspace = self.workspace
        if workspace.result is not None:
            self.memo(self._draw_result, workspace.result, self._gain_checkbox.value)
        self.sweep.draw()
        if self._edited_column != (self.editor.kind.column if self.editor else None):
            self._open_editor(self._edited_column)
        set_widget_visible(self._sliders.box, self.editor is None)
        set_widget_visible(self._suggest_button, self.editor is None)
        set_widget_visible(self._reset_button, self.editor is None)
        set_widget_visible(self._unpin_button, workspace.baseline is not None)
        if self.editor is None:
            self._sliders.draw(self.sweep.result)
        else:
            self.editor.draw()
        labels = {name: tunable.setting.label for name, tunable in self._sliders.get_tunables().items()}
        self._suggestion.value = render_suggestion(workspace, labels)

    def _build_toolbar(self) -> widgets.Widget:
        workspace = self.workspace
        self._suggest_button = self.button(
            "Suggest", "Search for better settings, and test them on unseen cases.", workspace.suggest, primary=True
        )
        pin_button = self.button("Pin as baseline", "Compare every later move with these settings.", workspace.pin)
        self._unpin_button = self.button("Unpin", "Drop the baseline.", lambda: workspace.change(baseline=None))
        self._reset_button = self.button(
            "Reset",
            "Move the sliders back to the case base's own weights and the paper's settings.",
            self._sliders.reset,
        )
        return create_hbox(self._suggest_button, self._reset_button, pin_button, self._unpin_button)

    def _edit_measure(self, column_name: str) -> None:
        """Open the measure editor for `column_name`. An empty name returns to the sliders."""
        self._edited_column = column_name or None

    def _open_editor(self, column_name: str | None) -> None:
        """Replace the current editor with one for `column_name`, or with none."""
        if column_name is None:
            self.editor = None
            replace_children(self._editor_box)
        else:
            kind = self.workspace.cases.kinds[column_name]
            self.editor = _EDITORS[kind.editor](self, kind)
            replace_children(self._editor_box, *self.editor.build())

    def _draw_result(self, result: Result, is_relative_to_popular: bool) -> None:
        """Draw the MAP chart, the headline above it and the tables below it."""
        map_by_verbosity = result.by_verbosity()
        legend = assign_recommender_colours(self.workspace.work.calibration.to_dict())
        legend.pop("baseline", None)
        plotted_table = map_by_verbosity
        if is_relative_to_popular:
            gains = map_by_verbosity - map_by_verbosity.loc["Popular"]
            plotted_table = gains.drop(["ceiling", "echo"], errors="ignore")
        title = "MAP less Popular's" if is_relative_to_popular else "MAP"
        self.curves.show(build_verbosity_spec, build_verbosity_rows(plotted_table, legend), legend=legend, title=title)
        time.sleep(0)  # Release the GIL, so that the kernel's I/O thread sends the chart now.
        means = map_by_verbosity.mean(axis=1, skipna=False)
        self._headline.value = summaries.render_headline(result, means)
        self._details.value = summaries.render_changed_cases(result) + summaries.render_verbosity_table(
            result, map_by_verbosity, means, legend
        )
