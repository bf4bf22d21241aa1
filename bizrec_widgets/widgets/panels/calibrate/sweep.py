"""Sensitivity of MAP to the sliders: sparklines, a β by threshold grid, and attribute ablations."""

from dataclasses import replace

import ipywidgets as widgets
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.charts.diagnostics import plot_parameter_grid
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut
from bizrec_widgets.evaluation.tuning.sensitivity import Sensitivity, sensitivity
from bizrec_widgets.scoring.settings import Setting
from bizrec_widgets.widgets.controls.hosts import ChartHost
from bizrec_widgets.widgets.controls.html import Html
from bizrec_widgets.widgets.controls.layout import create_column_layout, create_heading, create_vbox, set_widget_visible
from bizrec_widgets.widgets.panel import Panel

_MAX_SAMPLE_SIZE = 1000
_SPARKLINE_WIDTH_PX = 56
_SPARKLINE_HEIGHT_PX = 20
_SPARKLINE_MARGIN_PX = 2.5


class SensitivityView:
    """The section of Calibrate that the Sensitivity checkbox shows."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self.checkbox = panel.local(
            widgets.Checkbox(description="Sensitivity", indent=False, tooltip="Show MAP along each slider.")
        )
        self.result: Sensitivity | None = None
        self.grid = ChartHost(panel.gesture(self._set_beta_and_threshold))
        self._ablation_html = Html()
        self.box = create_column_layout(
            create_vbox(
                create_heading("MAP by β and threshold", "Click a cell to set both."), self.grid, kind="bz-half"
            ),
            create_vbox(self._ablation_html, kind="bz-half"),
        )

    def draw(self) -> None:
        """Request the sensitivity analysis while the checkbox is checked, and show the latest result."""
        workspace = self._panel.workspace
        self.result = None
        if self.checkbox.value:
            protocol = _limit_sample_size(workspace.cases, workspace.live_evaluator.protocol)
            job = self._panel.job(sensitivity, workspace.cases, workspace.hybrid, protocol, worker="slow")
            self.result = job.value
            if job.value is not None:
                self._panel.memo(self._draw_result, job.value, protocol.sample, job.current)
        set_widget_visible(self.box, self.result is not None)

    def _draw_result(self, result: Sensitivity, sample_size: int | None, is_current: bool) -> None:
        """Draw the grid, and the change in MAP from removing each attribute."""
        keys = result.grid["beta"].astype(str) + " " + result.grid["threshold"].astype(str)
        self.grid.show(plot_parameter_grid, result.grid.assign(key=keys))
        ablations = result.dropped.sort_values("cost", ascending=False)
        table = {
            "Attribute": [format_column_title(name) for name in ablations["attribute"]],
            "MAP without it": [markup.render_change(-cost) for cost in ablations["cost"]],
        }
        notes = ["The lines beside the sliders share one scale."]
        if sample_size:
            notes.append(f"They use a fixed sample of {sample_size:,} cases.")
        if not is_current:
            notes.append("These figures are for earlier settings.")
        title = markup.render_heading("What dropping an attribute does")
        self._ablation_html.value = title + markup.render_table(table) + markup.render_hint(" ".join(notes))

    def _set_beta_and_threshold(self, key: str) -> None:
        """Apply a grid cell's `key`, which is β and the threshold separated by a space."""
        beta, threshold = map(float, key.split())
        self._panel.workspace.adjust(beta=beta, threshold=threshold)


def render_sparkline(result: Sensitivity | None, name: str, setting: Setting) -> Markup:
    """Return an SVG of MAP over the range of the slider `name`, with a marker at the maximum."""
    if result is None:
        return Markup()
    maps_by_slider = result.along.groupby("setting")["map"]
    max_span = max((maps_by_slider.max() - maps_by_slider.min()).max(), 1e-9)
    points = result.along[result.along["setting"] == name]
    min_map = points["map"].min()
    max_map = points["map"].max()
    low, high, _ = setting.slider
    relative_x = ((points["value"] - low) / (high - low)).clip(0, 1)
    relative_y = (points["map"] - (min_map + max_map) / 2) / max_span
    xs = _SPARKLINE_MARGIN_PX + (_SPARKLINE_WIDTH_PX - 2 * _SPARKLINE_MARGIN_PX) * relative_x
    ys = _SPARKLINE_HEIGHT_PX / 2 - (_SPARKLINE_HEIGHT_PX - 2 * _SPARKLINE_MARGIN_PX) * relative_y
    best_index = points["map"].idxmax()
    return markup.render_tag(
        "svg",
        markup.render_tag("title", f"MAP from {min_map:.3f} to {max_map:.3f}, best at {points['value'][best_index]:g}"),
        markup.render_tag("polyline", points=" ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))),
        markup.render_tag("circle", cx=f"{xs[best_index]:.1f}", cy=f"{ys[best_index]:.1f}", r=2.2),
        width=_SPARKLINE_WIDTH_PX,
        height=_SPARKLINE_HEIGHT_PX,
        kind="bz-spark",
    )


def _limit_sample_size(cases: CaseBase, protocol: LeaveOneOut) -> LeaveOneOut:
    """Return `protocol` restricted to at most `_MAX_SAMPLE_SIZE` cases."""
    if len(cases) <= _MAX_SAMPLE_SIZE:
        return protocol
    return replace(protocol, sample=min(protocol.sample or _MAX_SAMPLE_SIZE, _MAX_SAMPLE_SIZE))
