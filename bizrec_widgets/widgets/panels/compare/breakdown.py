"""Breakdowns of a comparison: by level or round, by segment, and by case."""

from collections import Counter
from collections.abc import Iterable

import ipywidgets as widgets
import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.charts.comparisons import (
    build_round_rows,
    build_segment_rows,
    plot_hits_by_round,
    plot_paired_scores,
    plot_segment_scores,
)
from bizrec_widgets.charts.curves import build_verbosity_rows, plot_verbosity_curves
from bizrec_widgets.charts.style import Colours, truncate_middle
from bizrec_widgets.errors import pluralize
from bizrec_widgets.evaluation.experiment import Experiment
from bizrec_widgets.evaluation.protocols.standard import Level
from bizrec_widgets.evaluation.results.result import Result
from bizrec_widgets.evaluation.results.segments import list_segment_columns
from bizrec_widgets.widgets.controls.hosts import ChartHost, build_case_scatter_frame
from bizrec_widgets.widgets.controls.html import Html, case_link
from bizrec_widgets.widgets.controls.layout import (
    create_column_layout,
    create_hbox,
    create_vbox,
    set_options,
    set_widget_visible,
)
from bizrec_widgets.widgets.panel import Panel

_LIST_LENGTH = 10
_MAX_LABEL_LENGTH = 22
_MAX_SVG_POINT_COUNT = 1000


class Breakdown:
    """The charts under the leaderboard, and two recommenders' lists for the selected case."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._workspace = panel.workspace
        cases = self._workspace.cases
        self.by_level = ChartHost()
        self.by_segment = ChartHost()
        renderer = "svg" if len(cases) < _MAX_SVG_POINT_COUNT else "canvas"
        self.scatter = ChartHost(panel.gesture(self._workspace.select), renderer=renderer)
        self.lists = Html()
        segment_options = [(format_column_title(name), name) for name in list_segment_columns(cases)]
        self._segment_dropdown = panel.local(widgets.Dropdown(description="By", options=segment_options))
        self._first_dropdown = panel.local(widgets.Dropdown(description="Cases:"))
        self._second_dropdown = panel.local(widgets.Dropdown(description="against"))
        self._level_heading = widgets.HTML()
        self._levels_box = create_vbox(self._level_heading, self.by_level, kind="bz-half")
        self._segments_box = create_vbox(self._segment_dropdown, self.by_segment, kind="bz-half")
        scatter_and_lists = create_column_layout(
            create_vbox(self.scatter, kind="bz-half"), create_vbox(self.lists, kind="bz-half")
        )
        self._cases_box = create_vbox(
            create_hbox(self._first_dropdown, self._second_dropdown), scatter_and_lists, kind=""
        )
        self.widgets = [create_column_layout(self._levels_box, self._segments_box), self._cases_box]

    def draw(self, result: Result | None, level: Level | None, colours: Colours) -> None:
        """Draw the breakdowns that `result` has data for, and hide the others."""
        is_per_case = result is not None and result.metrics[0].is_per_case
        set_widget_visible(
            self._levels_box, result is not None and (len(result.protocol.levels) > 1 or result.protocol.checkpoints)
        )
        set_widget_visible(self._segments_box, is_per_case)
        set_widget_visible(self._cases_box, is_per_case)
        if result is None:
            return
        legend = {name: colours[name] for name in result.recommenders}
        self._panel.memo(self._draw_levels, result, level, legend)
        if not is_per_case:
            return
        self._panel.memo(self._draw_segments, result, level, legend, self._segment_dropdown.value)
        # Results arrive one by one after a change of metric or protocol, so the options must not depend on them.
        set_options(self._first_dropdown, list(self._workspace.comparison), default=0)
        set_options(self._second_dropdown, list(self._workspace.comparison), default=1)
        name_pair = (self._first_dropdown.value, self._second_dropdown.value)
        pending_names = [name for name in dict.fromkeys(name_pair) if name not in legend]
        set_widget_visible(self.scatter, not pending_names)
        if pending_names:
            self.lists.value = markup.render_hint(f"No result yet for {' and '.join(pending_names)}.")
            return
        self._panel.memo(self._draw_scatter, result, level, name_pair, self._workspace.selected_case)
        self._draw_lists(result, level, name_pair, self._workspace.selected_case)

    def _draw_levels(self, result: Result, level: Level | None, legend: Colours) -> None:
        """Plot the metric by round, by verbosity or by task, depending on the protocol."""
        title = result.metrics[0].title
        labels = _truncate_labels(legend)
        legend = {labels[name]: colour for name, colour in legend.items()}
        if result.protocol.checkpoints:
            self._level_heading.value = markup.render_heading("Round by round")
            self.by_level.show(
                plot_hits_by_round, build_round_rows(result.by_round(level).rename(labels)), legend=legend
            )
        elif result.protocol.level_name == "verbosity":
            self._level_heading.value = markup.render_heading("By verbosity")
            rows = build_verbosity_rows(result.by_verbosity().rename(labels), legend)
            self.by_level.show(plot_verbosity_curves, rows, legend=legend, title=title, height=280)
        else:
            self._level_heading.value = markup.render_heading("By task")
            rows = build_segment_rows(result.by_verbosity().rename(labels).loc[list(legend)].T)
            self.by_level.show(plot_segment_scores, rows, legend=legend, title=title)

    def _draw_segments(self, result: Result, level: Level | None, legend: Colours, segment: str) -> None:
        """Draw each recommender's mean in each segment."""
        labels = _truncate_labels(legend)
        legend = {labels[name]: colour for name, colour in legend.items()}
        table = result.by_segment(segment, level=level).iloc[:, 1:].rename(columns=labels)
        self.by_segment.show(
            plot_segment_scores, build_segment_rows(table), legend=legend, title=result.metrics[0].title
        )

    def _draw_scatter(
        self, result: Result, level: Level | None, name_pair: tuple[str, str], selected_case_id: str | None
    ) -> None:
        """Plot the per-case metric of two recommenders, with the first of `name_pair` on the y axis."""
        first, second = name_pair
        values = result.like_for_like(level=level)
        self.scatter.show(
            plot_paired_scores,
            build_case_scatter_frame(result.cases, values[second], values[first], selected_case_id),
            titles=(second, first),
        )

    def _draw_lists(
        self, result: Result, level: Level | None, name_pair: tuple[str, str], selected_case_id: str | None
    ) -> None:
        """Rank the selected case with both recommenders in the background, and show their lists."""
        if selected_case_id is None:
            self.lists.value = markup.render_hint("Click a case to see both lists for it.")
            return
        job = self._panel.job(
            _render_list_pair, self._workspace.comparison_runner.experiment, result, level, name_pair, selected_case_id
        )
        self.lists.value = job.value or markup.render_hint("Ranking…")


def _truncate_labels(names: Iterable[str]) -> dict[str, str]:
    """Map each name to a truncated chart label. Names whose labels would collide are not truncated."""
    labels = {name: truncate_middle(name, _MAX_LABEL_LENGTH) for name in names}
    label_counts = Counter(labels.values())
    return {name: label if label_counts[label] == 1 else name for name, label in labels.items()}


def _render_list_pair(
    experiment: Experiment, result: Result, level: Level | None, name_pair: tuple[str, str], case_id: str
) -> Markup:
    """Render two recommenders' lists for one trial of `case_id` side by side, with the hits marked."""
    title = markup.render_heading(case_link(result.cases, case_id))
    level_name = result.protocol.level_name
    trials = _filter_by_level(experiment.trials.frame, level_name, level)
    trials = trials[trials["case_id"] == case_id]
    if trials.empty:
        return title + markup.render_hint("This case is not scored here. Click one in the chart.")
    trial = trials.iloc[len(trials) // 3]  # Prefer a low verbosity that is not zero.
    trial_level = trial[level_name] if level_name else None
    tables = []
    for name in name_pair:
        lists = experiment.rankings(
            result.recommenders[name], _LIST_LENGTH, case_id, beside=result.recommenders.values()
        )
        items = _filter_by_level(lists, level_name, trial_level)
        cells = [
            markup.render_tag("span", f"✓ {item}", kind="bz-match") if is_hit else item
            for item, is_hit in zip(items["name"], items["hit"], strict=True)
        ]
        tables.append(markup.render_table({truncate_middle(name, _MAX_LABEL_LENGTH): cells}))
    caption = (
        f"{pluralize(len(trial['query_items']), 'item')} shown, {len(trial['right_items'])} to find. ✓ marks a hit."
    )
    if level_name:
        caption = f"{level_name.capitalize()} {trial_level}: {caption}"
    return title + markup.render_hint(caption) + markup.render_tag("div", *tables, kind="bz-beside")


def _filter_by_level(rows: pd.DataFrame, level_name: str | None, level: Level | None) -> pd.DataFrame:
    """Return the rows at `level`, or all rows if `level_name` or `level` is None."""
    return rows if level_name is None or level is None else rows[rows[level_name] == level]
