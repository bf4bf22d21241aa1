"""The inputs that select the protocol and the metric of a comparison."""

from dataclasses import replace

import ipywidgets as widgets

from bizrec_widgets.errors import InputError
from bizrec_widgets.evaluation.metrics import MAX_CUT_OFF, METRIC_KINDS, Metric
from bizrec_widgets.evaluation.protocols.feedback import FeedbackRounds
from bizrec_widgets.evaluation.protocols.standard import (
    HoldOutCases,
    HoldOutItem,
    LeaveOneOut,
    Level,
    Protocol,
    TimeSplit,
)
from bizrec_widgets.widgets.controls.layout import set_options, set_widget_visible
from bizrec_widgets.widgets.panel import Panel

_PROTOCOL_OPTIONS: dict[str, type[Protocol]] = {
    "Leave one case out": LeaveOneOut,
    "Hold out a fifth": HoldOutCases,
    "Hold out one item": HoldOutItem,
    "Hide the last days": TimeSplit,
    "Answer round by round": FeedbackRounds,
}
_ALL_LEVELS = "all"


class ComparisonForm:
    """The inputs for the comparison's protocol and metrics, and for the level that the panel shows."""

    def __init__(self, panel: Panel) -> None:
        self._workspace = panel.workspace
        self._protocol_control = panel.input(
            widgets.Dropdown(
                description="Protocol", options=list(_PROTOCOL_OPTIONS.items()), layout={"width": "250px"}
            ),
            lambda: type(self._workspace.comparison_runner.protocol),
            self._set_protocol,
        )
        self._days_control = panel.input(
            widgets.BoundedIntText(60, description="Days", min=1, max=10**5, layout={"width": "110px"}),
            lambda: self._time_split.days,
            lambda days: self._update_protocol(days=days),
        )
        self._until_control = panel.input(
            _build_text_field("Until", placeholder="the last date", width="160px"),
            lambda: self._time_split.until or "",
            lambda text: self._update_protocol(until=text.strip() or None),
        )
        self._rejections_control = panel.input(
            widgets.Checkbox(description="Hears “no”", indent=False),
            lambda: self._feedback_rounds.hears_no,
            lambda uses_rejections: self._update_protocol(hears_no=uses_rejections),
            "Whether a recommender is told which proposals were turned down. If not, they are only skipped.",
        )
        self._metric_control = panel.input(
            widgets.Dropdown(description="Metric", layout={"width": "170px"}),
            lambda: self.metric.kind,
            self._set_metric_kind,
        )
        cut_off = panel.input(
            _build_text_field("Cut-off", placeholder="whole list", width="140px"),
            lambda: "" if self.metric.is_untruncated else str(self.metric.cut_off),
            self._set_cut_off,
        )
        self._level_dropdown = panel.local(widgets.Dropdown(description="At", layout={"width": "140px"}))
        all_metrics = panel.input(
            widgets.Checkbox(description="All metrics", indent=False),
            lambda: len(self._workspace.metrics) > 1,
            lambda include_all: self._set_metrics(self.metric, include_all),
        )
        protocol_inputs = [self._protocol_control, self._days_control, self._until_control, self._rejections_control]
        self.widgets = [*protocol_inputs, self._metric_control, cut_off, self._level_dropdown, all_metrics]

    @property
    def metric(self) -> Metric:
        """The metric that ranks the recommenders."""
        return Metric.from_name(self._workspace.metrics[0])

    @property
    def level(self) -> Level | None:
        """The verbosity or task that is shown, or None for the mean over all verbosities."""
        return None if self._level_dropdown.value == _ALL_LEVELS else self._level_dropdown.value

    def draw(self) -> None:
        """Update the options and the visibility of the inputs for the current protocol and cases."""
        protocol = self._workspace.comparison_runner.protocol
        protocols = list(_PROTOCOL_OPTIONS.items())
        if type(protocol) not in _PROTOCOL_OPTIONS.values():
            protocols.append((type(protocol).__name__, type(protocol)))
        set_options(self._protocol_control.field, protocols)
        set_widget_visible(self._days_control, isinstance(protocol, TimeSplit))
        set_widget_visible(self._until_control, isinstance(protocol, TimeSplit))
        set_widget_visible(self._rejections_control, isinstance(protocol, FeedbackRounds))
        kinds = [
            kind
            for kind in METRIC_KINDS
            if kind == self.metric.kind or Metric.from_name(kind).is_computable(self._workspace.cases)
        ]
        set_options(self._metric_control.field, [(METRIC_KINDS[kind].title, kind) for kind in kinds])
        # A mean over tasks is meaningless, so one task is always selected.
        levels = list(protocol.levels) if protocol.has_task_levels else [_ALL_LEVELS, *protocol.levels]
        has_levels = len(protocol.levels) > 1
        set_options(self._level_dropdown, levels if has_levels else [_ALL_LEVELS])
        self._level_dropdown.description = "Task" if protocol.has_task_levels else "At"
        set_widget_visible(self._level_dropdown, has_levels)

    @property
    def _time_split(self) -> TimeSplit:
        """The current protocol if it is a `TimeSplit`, or else a default one for the hidden inputs to read."""
        protocol = self._workspace.comparison_runner.protocol
        return protocol if isinstance(protocol, TimeSplit) else TimeSplit()

    @property
    def _feedback_rounds(self) -> FeedbackRounds:
        """The current protocol if it is a `FeedbackRounds`, or else a default one for the hidden input to read."""
        protocol = self._workspace.comparison_runner.protocol
        return protocol if isinstance(protocol, FeedbackRounds) else FeedbackRounds()

    def _set_protocol(self, protocol_type: type[Protocol]) -> None:
        """Switch to `protocol_type` and its default metric. Case hold-outs copy the live protocol's query settings."""
        live_protocol = self._workspace.live_evaluator.protocol
        protocol: Protocol | None
        if protocol_type is LeaveOneOut:
            protocol = None
        elif protocol_type is HoldOutCases:
            protocol = HoldOutCases(
                live_protocol.verbosity, live_protocol.seed, live_protocol.count_query_items, live_protocol.sampler
            )
        elif protocol_type is FeedbackRounds:
            protocol = FeedbackRounds(LeaveOneOut([0], live_protocol.seed, sample=live_protocol.sample))
        else:
            protocol = protocol_type()
        metric = "hit@10" if protocol_type is HoldOutItem else (protocol or live_protocol).metrics[0]
        self._workspace.change(comparison_protocol=protocol, metrics=[metric])

    def _update_protocol(self, **settings: object) -> None:
        """Replace the fields `settings` in the current protocol."""
        self._workspace.comparison_protocol = replace(self._workspace.comparison_runner.protocol, **settings)

    def _set_metric_kind(self, kind: str) -> None:
        """Switch the metric to `kind`. Keep the cut-off unless it is the previous metric's default."""
        current = self.metric
        has_default_cut_off = current == Metric.from_name(current.kind)
        metric = Metric.from_name(kind) if has_default_cut_off else Metric(kind, current.cut_off)
        self._set_metrics(metric, include_all=len(self._workspace.metrics) > 1)

    def _set_cut_off(self, text: str) -> None:
        """Parse `text` as the cut-off. An empty text or 0 selects the metric's default."""
        text = text.strip()
        if text in ("", "0"):
            metric = Metric.from_name(self.metric.kind)
        elif text.isdecimal() and 0 < int(text) <= MAX_CUT_OFF:
            metric = Metric(self.metric.kind, int(text))
        else:
            raise InputError(f"type a whole number from 1 to {MAX_CUT_OFF:,}, or leave it blank.")
        self._set_metrics(metric, include_all=len(self._workspace.metrics) > 1)

    def _set_metrics(self, primary_metric: Metric, include_all: bool) -> None:
        """Rank by `primary_metric`. If `include_all`, also compute every applicable metric at its cut-off."""
        metrics = [primary_metric]
        for kind in METRIC_KINDS if include_all else ():
            other = (
                Metric.from_name(kind)
                if primary_metric == Metric.from_name(primary_metric.kind)
                else Metric(kind, primary_metric.cut_off)
            )
            if other != primary_metric and other.is_computable(self._workspace.cases):
                metrics.append(other)
        self._workspace.metrics = [str(metric) for metric in metrics]


def _build_text_field(label: str, placeholder: str, width: str) -> widgets.Text:
    """Return a text field that submits on Enter or blur."""
    return widgets.Text(description=label, placeholder=placeholder, continuous_update=False, layout={"width": width})
