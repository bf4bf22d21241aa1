"""The editor for the `SimilarityCurve` of a numeric attribute."""

from functools import partial
from math import floor, log10

import ipywidgets as widgets
import numpy as np

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.measures import Points, SimilarityCurve
from bizrec_widgets.charts.similarity_curve import build_similarity_rows, build_similarity_spec
from bizrec_widgets.scoring.settings import Setting
from bizrec_widgets.widgets.controls.hosts import ChartHost
from bizrec_widgets.widgets.controls.layout import create_heading, create_vbox, replace_children
from bizrec_widgets.widgets.panels.calibrate.measure_editor import MeasureEditor

_SIDE_TITLES = {"smaller": "When the past case's is smaller", "larger": "When the past case's is larger"}
_UNIT_OPTIONS = {"the attribute's own scale, 0 to 1": "scale", "plain differences": "value"}
_UNIT_HELP = (
    "On the attribute's own scale, 1 is the farthest that two cases can be. By default it is the share of the cases "
    "that lie between two values. Plain differences count a date in days, and a level in steps."
)
_END_SIMILARITY_SETTING = Setting(
    "Falls to", "The similarity that is left far from the client's value.", (0, 1, 0.05), (0, 1)
)
_END_DISTANCE_HELP = "The distance at which the similarity has fallen all the way."
_MIN_SLIDER_STEP_COUNT = 100


class CurveEditor(MeasureEditor):
    """Edits the last point of each side of the curve. Earlier points, set from Python, are scaled with it."""

    def build_controls(self) -> list[widgets.Widget]:
        """Return the chart of the curve, the unit dropdown, and a container for the sliders."""
        self.chart = ChartHost()
        self._sides_box = create_vbox(kind="")
        self._displayed_unit: str | None = None
        unit = self.panel.input(
            widgets.Dropdown(description="Distance in", options=_UNIT_OPTIONS),
            lambda: self._get_curve().unit,
            self._set_unit,
            _UNIT_HELP,
        )
        return [
            widgets.HTML(markup.render_hint("A curve may be one-sided, as when larger is fine.")),
            self.chart,
            unit,
            self._sides_box,
        ]

    def draw(self) -> None:
        """Draw the curve, and rebuild the sliders if its unit has changed."""
        super().draw()
        curve = self._get_curve()
        if curve.unit != self._displayed_unit:
            self._displayed_unit = curve.unit
            replace_children(
                self._sides_box, *self._build_side_controls("smaller"), *self._build_side_controls("larger")
            )
        self.chart.show(build_similarity_spec, build_similarity_rows(curve, self._compute_max_distance(curve.unit)))

    def _build_side_controls(self, side: str) -> list[widgets.Widget]:
        """Return the heading, the checkbox and the sliders for `side`, which is "smaller" or "larger"."""
        max_distance = self._compute_max_distance(self._get_curve().unit)
        step = 10.0 ** floor(log10(max_distance / _MIN_SLIDER_STEP_COUNT))
        distance_setting = Setting(
            "At a distance of", _END_DISTANCE_HELP, (step, max_distance, step), (step / 1000, float("inf"))
        )
        return [
            create_heading(_SIDE_TITLES[side]),
            self.panel.input(
                widgets.Checkbox(description=f"{side.capitalize()} is fine", indent=False),
                lambda: self._get_points(side)[-1][1] == 1,
                partial(self._set_side_constant, side),
            ),
            self.panel.slider(
                _END_SIMILARITY_SETTING, lambda: self._get_points(side)[-1][1], partial(self._set_end_similarity, side)
            ),
            self.panel.slider(
                distance_setting, lambda: self._get_points(side)[-1][0], partial(self._set_end_distance, side)
            ),
        ]

    def _get_curve(self) -> SimilarityCurve:
        """Return the attribute's curve, or the default curve if none is set."""
        measure = self.get_measure()
        return measure if isinstance(measure, SimilarityCurve) else SimilarityCurve()

    def _get_points(self, side: str) -> Points:
        """Return the (distance, similarity) points of one side."""
        return getattr(self._get_curve(), side)

    def _compute_max_distance(self, unit: str) -> float:
        """Return the largest distance between two cases in `unit`, or 1 if all values are equal."""
        if unit == "scale":
            return 1.0
        values = self.workspace.cases.values[self.kind.column]
        values = values[np.isfinite(values)]
        spread = float(np.ptp(values)) if len(values) else 0.0
        return spread or 1.0

    def _set_points(self, side: str, points: list[tuple[float, float]]) -> None:
        curve = self._get_curve()
        sides = {"smaller": list(curve.smaller), "larger": list(curve.larger), side: points}
        self._set_curve(SimilarityCurve(sides["smaller"], sides["larger"], curve.unit))

    def _set_curve(self, curve: SimilarityCurve) -> None:
        """Store `curve`, or clear the measure if `curve` equals the default."""
        self.set_measure(None if curve == SimilarityCurve() else curve)

    def _set_side_constant(self, side: str, is_constant: bool) -> None:
        """Make the similarity on `side` constant at 1, or else make it fall to 0."""
        end_distance = self._get_points(side)[-1][0]
        self._set_points(side, [(end_distance, 1.0 if is_constant else 0.0)])

    def _set_end_similarity(self, side: str, similarity: float) -> None:
        """Set the similarity of the last point of `side`."""
        *earlier_points, (end_distance, _) = self._get_points(side)
        self._set_points(side, [*earlier_points, (end_distance, similarity)])

    def _set_end_distance(self, side: str, end_distance: float) -> None:
        """Scale the points of `side` so that the last one is at `end_distance`."""
        self._set_points(side, _scale_distances(self._get_points(side), end_distance))

    def _set_unit(self, unit: str) -> None:
        """Convert the curve's distances to `unit`, preserving its shape."""
        curve = self._get_curve()
        factor = self._compute_max_distance(unit) / self._compute_max_distance(curve.unit)
        smaller = _scale_distances(curve.smaller, curve.smaller[-1][0] * factor)
        larger = _scale_distances(curve.larger, curve.larger[-1][0] * factor)
        self._set_curve(SimilarityCurve(smaller, larger, "scale" if unit == "scale" else "value"))


def _scale_distances(points: Points, end_distance: float) -> list[tuple[float, float]]:
    """Return `points` with the distances scaled so that the last one equals `end_distance`."""
    last_distance = points[-1][0]
    return [(float(f"{end_distance * distance / last_distance:.12g}"), similarity) for distance, similarity in points]
