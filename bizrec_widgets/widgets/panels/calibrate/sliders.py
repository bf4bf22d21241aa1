"""The hybrid's sliders, each with a lock button, its share of the total weight and a measure button."""

from functools import partial

from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.charts.curves import build_alpha_rows, build_alpha_spec
from bizrec_widgets.evaluation.tuning.sensitivity import Sensitivity
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.recommenders.tunables import WEIGHT_PREFIX, Tunable, collect_tunables
from bizrec_widgets.widgets.controls.hosts import ChartHost
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import Control, create_heading, create_vbox
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.calibrate.sweep import render_sparkline
from bizrec_widgets.workspace.state.sliders import get_measures

_MAX_VISIBLE_WEIGHT_COUNT = 9
_LOCKED_ICON = Markup('<svg viewBox="0 0 14 14"><path d="M2.5 6.5h9v6h-9zM4.5 6.5v-2.5a2.5 2.5 0 0 1 5 0v2.5"/></svg>')
_UNLOCKED_ICON = Markup('<svg viewBox="0 0 14 14"><path d="M2.5 6.5h9v6h-9zM4.5 6.5v-3a2.5 2.5 0 0 1 5-.5"/></svg>')
_EDIT_ICON = Markup('<svg viewBox="0 0 14 14"><path d="M1.5 12.5l1-3.5 7.5-7.5 2.5 2.5-7.5 7.5zM8.5 3l2.5 2.5"/></svg>')


class HybridSliders:
    """The left side of Calibrate. `controls` holds the sliders by name, such as `beta` or `weights.industry`."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._workspace = panel.workspace
        self._tools: dict[str, Html] = {}
        self.controls: dict[str, Control] = {}
        for name, tunable in self.get_tunables().items():
            self._tools[name] = Html()
            self.controls[name] = panel.slider(
                tunable.setting,
                partial(self._get_slider_value, name),
                partial(self._set_slider_value, name),
                self._tools[name],
            )
        self.share_chart = ChartHost()
        panel.on("lock", self._toggle_lock)

        weight_controls = [control for name, control in self.controls.items() if name.startswith(WEIGHT_PREFIX)]
        self.box = create_vbox(
            create_heading(
                "Case-based: what makes two cases alike", "A pencil opens what is alike within that attribute."
            ),
            create_vbox(
                *weight_controls, kind="bz-many-weights" if len(weight_controls) > _MAX_VISIBLE_WEIGHT_COUNT else ""
            ),
            *(control for control in self._get_part_controls("first") if control not in weight_controls),
            create_heading("Random walk and hybrid"),
            *self._get_part_controls("second"),
            *self._get_part_controls(),
            self.share_chart,
            kind="",
        )

    def get_tunables(self) -> dict[str, Tunable]:
        """Return the setting and the current value of each slider, by name."""
        return self._panel.memo(collect_tunables, self._workspace.hybrid, self._workspace.cases)

    def draw(self, sweep: Sensitivity | None) -> None:
        """Draw the tools beside each slider, and the chart of α. `Binding.sync` updates the sliders' values."""
        workspace = self._workspace
        tunables = self.get_tunables()
        total_weight = sum(tunable.value for name, tunable in tunables.items() if name.startswith(WEIGHT_PREFIX))
        measures = get_measures(workspace.hybrid)
        for name, tunable in tunables.items():
            weight_share = f"{tunable.value / total_weight:.0%}" if name.startswith(WEIGHT_PREFIX) else ""
            has_custom_measure = name.removeprefix(WEIGHT_PREFIX) in measures
            self._panel.memo(
                self._draw_tools, name, weight_share, has_custom_measure, name in workspace.locked, sweep, name=name
            )
        max_verbosity = max(workspace.protocol.verbosity)
        self._panel.memo(self._draw_alpha_chart, workspace.hybrid.beta, tunables["threshold"].value, max_verbosity)

    def reset(self) -> None:
        """Restore the defaults. A slider that is already at its default also discards its rejected text."""
        self._workspace.reset()
        for control in self.controls.values():
            control.message = ""
            control.field.discard_entry()

    def _draw_alpha_chart(self, beta: float, threshold: float, max_verbosity: int) -> None:
        """Plot α, the weight of the case-based part, against verbosity."""
        self.share_chart.show(build_alpha_spec, build_alpha_rows(Hybrid(beta=beta), threshold, max_verbosity))

    def _draw_tools(
        self, name: str, weight_share: str, has_custom_measure: bool, is_locked: bool, sweep: Sensitivity | None
    ) -> None:
        """Draw the sparkline, the weight share and the buttons beside the slider `name`."""
        setting = self.get_tunables()[name].setting
        self._tools[name].value = markup.render_tag(
            "div",
            render_sparkline(sweep, name, setting),
            markup.render_tag("span", weight_share, kind="bz-share", title="Share of all weights")
            if weight_share
            else "",
            self._render_measure_button(name, setting.label, has_custom_measure),
            _render_lock_button(name, setting.label, is_locked),
            kind="bz-slider-tools",
        )

    def _render_measure_button(self, name: str, label: str, has_custom_measure: bool) -> Markup:
        """Return the button that opens an attribute's measure editor, or an empty spacer if it has none."""
        column_name = name.removeprefix(WEIGHT_PREFIX)
        kind = self._workspace.cases.kinds.get(column_name) if name.startswith(WEIGHT_PREFIX) else None
        if kind is None or kind.editor is None:
            return markup.render_tag("span")
        title = f"Set what is alike in {label}"
        return action(
            _EDIT_ICON, "edit-measure", column_name, title, "bz-icon bz-on" if has_custom_measure else "bz-icon"
        )

    def _get_part_controls(self, *path: str) -> list[Control]:
        """Return the sliders of the hybrid's part at `path`. An empty path selects the hybrid's own settings."""
        return [self.controls[name] for name, tunable in self.get_tunables().items() if tunable.path == path]

    def _get_slider_value(self, name: str) -> float:
        return self.get_tunables()[name].value

    def _set_slider_value(self, name: str, value: float) -> None:
        self._workspace.adjust(None, **{name: value})

    def _toggle_lock(self, name: str) -> None:
        with self._workspace.act("Unlock a slider" if name in self._workspace.locked else "Lock a slider"):
            self._workspace.locked = set(self._workspace.locked) ^ {name}


def _render_lock_button(name: str, label: str, is_locked: bool) -> Markup:
    """Return the button that toggles whether Suggest may change the slider `name`."""
    if is_locked:
        return action(_LOCKED_ICON, "lock", name, f"Unlock {label}", "bz-icon bz-on")
    return action(_UNLOCKED_ICON, "lock", name, f"Lock {label} against Suggest", "bz-icon")
