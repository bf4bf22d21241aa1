"""The Overview page: summary statistics of the case base, and its audit."""

from pathlib import Path
from typing import NamedTuple

import ipywidgets as widgets
import numpy as np
import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases import overview
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.charts.diagnostics import case_sizes, plot_long_tail, sizes_rows
from bizrec_widgets.errors import InputError, format_quoted_list, pluralize
from bizrec_widgets.evaluation.audit.findings import audit
from bizrec_widgets.io.serialization import is_saved_work
from bizrec_widgets.widgets.controls.hosts import ChartHost
from bizrec_widgets.widgets.controls.html import Html, action, case_link
from bizrec_widgets.widgets.controls.layout import create_column_layout, create_heading, create_vbox, set_widget_visible
from bizrec_widgets.widgets.panels.data.pages.base import Page
from bizrec_widgets.widgets.panels.data.pages.vocabulary import VocabularyPage, exclude_dismissed_pairs
from bizrec_widgets.workspace.persistence.loading import PendingImport

_MAX_POINT_COUNT = 400
_MAX_LINK_COUNT = 8
_HEAD_SELECTION_SHARE = 0.8


class CaseBaseSummary(NamedTuple):
    """The HTML of the summary statistics, and the rows of the case-size chart and the long-tail chart."""

    text: Markup
    sizes: pd.DataFrame
    tail: pd.DataFrame


class OverviewPage(Page):
    """The audit runs in the background after each change of the cases."""

    key = "overview"
    title = "Overview"

    def build(self) -> list[widgets.Widget]:
        """Lay out the statistics, the charts and the audit."""
        self.statistics = Html()
        self.findings = Html()
        self._duplicates_hint = Html()
        self.notes = Html()
        self.panel.on("read-again", self._reimport_sources)
        self._size_chart = ChartHost()
        self._tail_chart = ChartHost()
        self._charts = create_column_layout(
            create_vbox(self._size_chart, kind="bz-half"), create_vbox(self._tail_chart, kind="bz-half")
        )
        return [
            self.statistics,
            self._charts,
            create_heading("Can the figures be trusted?"),
            self.findings,
            self._duplicates_hint,
            self.notes,
        ]

    def draw(self) -> None:
        """Show the summary immediately, and the audit once it has finished for the current cases."""
        summary = self.panel.memo(summarize_cases, self.cases)
        self.statistics.value = summary.text
        set_widget_visible(self._charts, not summary.tail.empty)
        if not summary.tail.empty:
            self._size_chart.show(case_sizes, summary.sizes)
            self._tail_chart.show(plot_long_tail, summary.tail)
        self._draw_notes()
        self._draw_duplicates_hint()
        job = self.panel.job(audit, self.cases, worker="slow")
        if job.current and job.value is not None:
            self.findings.value = render_audit_findings(job.value)
        else:
            self.findings.value = "" if job.error else markup.render_hint("Checking the data…")

    def _draw_notes(self) -> None:
        """Show the import notes, and a link to the import step if the source files still exist."""
        parts = [markup.render_hint(note) for note in self.cases.notes]
        if self._list_source_files():
            parts.append(action("Change how the files are read", "read-again"))
        self.notes.value = (
            markup.join_markup([markup.render_heading("How the files were read"), *parts]) if parts else ""
        )

    def _list_source_files(self) -> list[Path]:
        """Return the cases' source files, or [] if the import step cannot read them again."""
        sources = list(self.cases.sources)
        if not self.workspace.files or self.cases.schema.synthetic or any(map(is_saved_work, sources)):
            return []
        return sources if all(path.exists() for path in sources) else []

    def _reimport_sources(self, _: str) -> None:
        """Open the import step on the cases' source files."""
        files = self._list_source_files()
        if not files:
            raise InputError("the files are no longer there. Upload them again.")
        self.workspace.pending_import = PendingImport(files if len(files) > 1 else files[0])

    def _draw_duplicates_hint(self) -> None:
        """Link to the Vocabulary page if some item names are likely duplicates."""
        job = self.panel.job(_find_spelling_duplicates, self.cases)
        self._duplicates_hint.value = ""
        if job.current and job.value is not None:
            pair_count = len(exclude_dismissed_pairs(job.value, self.workspace.dismissed_twins))
            if pair_count:
                review_link = action("Look at them", "page", VocabularyPage.key)
                self._duplicates_hint.value = markup.render_hint(
                    f"{pluralize(pair_count, 'pair')} of items may be one thing spelt twice. ", review_link
                )


def _find_spelling_duplicates(cases: CaseBase) -> pd.DataFrame:
    """Find the likely synonyms among the items by spelling alone, which needs no sentence model."""
    return overview.likely_synonyms(cases, by_meaning=False)


def summarize_cases(cases: CaseBase) -> CaseBaseSummary:
    """Compute the summary statistics, and list the empty cases and the small partitions."""
    tail = overview.compute_long_tail(cases)
    tile_values: dict[str, object] = {"cases": len(cases)}
    hints = Markup()
    if len(tail):
        tile_values["items in use"] = len(tail)
        tile_values["items in the median case"] = int(np.median(cases.sizes))
        head_item_count = (tail["share"] < _HEAD_SELECTION_SHARE).sum() + 1
        tile_values[f"of the items make {_HEAD_SELECTION_SHARE:.0%} of choices"] = f"{head_item_count / len(tail):.0%}"
        hints = _render_empty_cases(cases) + _render_small_partitions(cases)
        sampled_ranks = np.unique(np.geomspace(1, len(tail), _MAX_POINT_COUNT).round().astype(int))
        tail = tail.iloc[sampled_ranks - 1]
    return CaseBaseSummary(markup.render_tiles(tile_values) + hints, sizes_rows(cases.sizes), tail)


def _render_empty_cases(cases: CaseBase) -> Markup:
    """Render links to the cases that have no items."""
    empty_case_ids = cases.case_ids[cases.sizes == 0]
    if empty_case_ids.empty:
        return Markup()
    links = Markup(", ").join(case_link(cases, case_id) for case_id in empty_case_ids[:_MAX_LINK_COUNT])
    overflow_text = (
        f" and {len(empty_case_ids) - _MAX_LINK_COUNT:,} more" if len(empty_case_ids) > _MAX_LINK_COUNT else ""
    )
    return markup.render_hint(
        f"{pluralize(len(empty_case_ids), 'case')} with no item, and so not scored: ", links, overflow_text, "."
    )


def _render_small_partitions(cases: CaseBase) -> Markup:
    """List the partitions that have too few customers for reliable recommendations."""
    names = overview.find_small_partitions(cases)["partition"]
    if names.empty:
        return Markup()
    return markup.render_hint(
        f"Advice is thin where there are under {overview.MIN_PARTITION_CUSTOMER_COUNT} customers: "
        f"{format_quoted_list(names)}."
    )


def render_audit_findings(findings: pd.DataFrame) -> Markup:
    if findings.empty:
        return markup.render_hint(
            "The audit found nothing: no column gives the items away, no customer or case is in twice, "
            "no date is astray, and there is enough to learn from."
        )
    return markup.render_table(
        {
            "Column": [format_column_title(name) for name in findings["column"]],
            "Finding": findings["finding"],
            "Effect on MAP": [markup.render_change(effect) for effect in findings["effect"]],
            "What to do": findings["remedy"],
        }
    )
