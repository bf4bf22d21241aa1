"""The widget that displays a Vega-Lite chart."""

import json
from collections.abc import Callable
from functools import cache
from threading import Lock
from typing import Any

import pandas as pd
from traitlets import Bool, Dict, Int, Unicode

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.charts.curves import to_altair_chart
from bizrec_widgets.charts.runtime import read_vega_bundle
from bizrec_widgets.charts.style import DEFAULT_WIDTH, Chart
from bizrec_widgets.widgets.controls.script import ScriptWidget, read_script

_validation_lock = Lock()  # Altair's validation switch is global.


class ChartHost(ScriptWidget):
    """Mounts a chart once; `show` sends new rows. A click on a mark whose row has a `key` calls `clicked(key)`."""

    _esm = read_script("chart.js")
    spec: Any = Dict().tag(sync=True)
    rows = Unicode("[]").tag(sync=True)
    renderer = Unicode("svg").tag(sync=True)
    clickable = Bool().tag(sync=True)
    available_width = Int(DEFAULT_WIDTH, help="In pixels, rounded down. The browser sets it.").tag(sync=True)

    def __init__(self, clicked: Callable[[str], None] | None = None, renderer: str = "svg") -> None:
        """`renderer` is "svg", or "canvas" for thousands of marks."""
        super().__init__(renderer=renderer, clickable=clicked is not None)
        self.frame = pd.DataFrame()
        self._on_click = clicked
        self._build_chart: Callable[..., Chart] | None = None
        self._options: dict[str, Any] = {}
        self.on_msg(self._on_browser_message)

    def show(self, draw: Callable[..., Chart], frame: pd.DataFrame, **options: Any) -> None:
        """Show `draw(frame, **options)`. If only the rows have changed, only they are sent.

        Given None for the frame, `draw` returns an Altair chart or a Vega-Lite dictionary that reads the data "rows".
        """
        with self.hold_sync():
            if draw != self._build_chart or options != self._options:
                self.spec = _to_vega_lite_spec(draw(None, **options))
                self._build_chart = draw
                self._options = options
            self.frame = frame
            self.rows = _to_json_records(frame)

    @property
    def chart(self) -> Chart:
        """The displayed chart as an Altair chart, or None before the first `show`."""
        if self._build_chart is None:
            return None
        chart = self._build_chart(self.frame, **self._options)
        return to_altair_chart(chart) if isinstance(chart, dict) else chart

    def _on_browser_message(self, _widget: object, message: Any, _buffers: object) -> None:
        """Respond to a request for the Vega bundle, or forward a click."""
        if message == "vega":
            self.send("vega", [_load_vega_module()])
        elif self._on_click is not None:
            self._on_click(message["key"])


@cache
def preload_vega() -> ChartHost:
    """Send Vega and the widget scripts once per kernel, so that the page loads them while the kernel reads the
    cases.
    """
    hidden_chart = ChartHost()
    hidden_chart.send("vega", [_load_vega_module()])
    return hidden_chart


def _load_vega_module() -> bytes:
    """Return the Vega bundle. If it is missing, return a module that throws the error, so that the page displays it."""
    try:
        return read_vega_bundle()
    except FileNotFoundError as error:
        return f"export function vegaEmbed() {{ throw new Error({json.dumps(str(error))}); }}".encode()


def _to_vega_lite_spec(chart: Chart) -> dict[str, Any]:
    """Return `chart` as a Vega-Lite dictionary. Validation is slow, so only the tests do it."""
    if isinstance(chart, dict):
        return chart
    from altair.utils.schemapi import debug_mode

    with _validation_lock, debug_mode(False):
        return chart.to_dict(validate=False)


def _to_json_records(frame: pd.DataFrame) -> str:
    """Return `frame` as JSON records. The rows of each layer (`kind`) omit the columns that are null in that layer."""
    full_json = frame.to_json(orient="records", double_precision=6)
    if "kind" not in frame or ":null" not in full_json:
        return full_json
    layers = [rows.dropna(axis=1, how="all") for _, rows in frame.groupby("kind", sort=False)]
    records = [rows.to_json(orient="records", double_precision=6)[1:-1] for rows in layers]
    return "[" + ",".join(records) + "]"


def build_case_scatter_frame(cases: CaseBase, x: pd.Series, y: pd.Series, selected: str | None) -> pd.DataFrame:
    """Return a scatter plot row for each case that has both values. `x` and `y` are indexed by the same case ids."""
    rows = {
        "key": x.index,
        "case": cases.titles[cases.case_ids.get_indexer(x.index)],
        "x": x.to_numpy(),
        "y": y.to_numpy(),
        "selected": x.index == selected,
    }
    return pd.DataFrame(rows).dropna()
