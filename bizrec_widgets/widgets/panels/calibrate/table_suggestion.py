"""Suggest a similarity table from the cases or from embeddings, and show its gain on held-out cases."""

from functools import partial
from typing import NamedTuple

from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.attributes.kind import AttributeKind
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.embeddings import sentence_model
from bizrec_widgets.errors import InputError, pluralize
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut
from bizrec_widgets.evaluation.tuning.similarity import SimilaritySuggestion, suggest_similarity
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import create_hbox
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.workspace.state.sliders import get_measures

_EXAMPLE_PAIR_COUNT = 3
_STALE_MESSAGE = "The settings have changed since this table was judged, so its gain no longer holds."


class _SuggestionRequest(NamedTuple):
    """The inputs for building a table, and the settings that it is validated against."""

    cases: CaseBase
    column: str
    source: str
    hybrid: Hybrid
    protocol: LeaveOneOut
    is_download_allowed: bool


def _compute_suggestion(request: _SuggestionRequest) -> SimilaritySuggestion:
    """Build and validate a table. Download the sentence model first if `request.is_download_allowed`."""
    if request.is_download_allowed:
        with track_progress("Downloading the sentence model", 1):
            sentence_model.download(request.cases.sentence_model)
    return suggest_similarity(request.cases, request.column, request.hybrid, request.source, protocol=request.protocol)


class TableSuggestion:
    """The two Suggest buttons of a similarity table, and the note that shows their result."""

    def __init__(self, panel: Panel, kind: AttributeKind) -> None:
        """`kind` is the attribute to suggest a table for."""
        self._panel = panel
        self._workspace = panel.workspace
        self._column = kind.column
        self._request: _SuggestionRequest | None = None
        self._suggestion: SimilaritySuggestion | None = None
        self._note = Html()
        from_cases = panel.button(
            "Suggest from the cases",
            "Fill the table by which values choose the same items, and test that on unseen cases.",
            partial(self._request_suggestion, "cases"),
        )
        from_meaning = panel.button(
            "Suggest from meaning",
            "Fill the table by what the names mean, and test that on unseen cases.",
            self._request_embedding_suggestion,
        )
        self.widgets = [create_hbox(from_cases, from_meaning), self._note]
        panel.on("take-table", lambda _: self._apply_suggestion())
        panel.on("leave-table", lambda _: self._dismiss_suggestion())

    def draw(self) -> None:
        """Run the pending request in the background, and show its status or result."""
        self._suggestion = None
        note = Markup()
        if self._request is not None:
            job = self._panel.job(_compute_suggestion, self._request, worker="learn", quiet=True)
            if job.current and job.value is not None:
                self._suggestion = job.value
                note = self._render_suggestion(job.value, self._request)
            elif isinstance(job.error, InputError):
                note = markup.render_tag(
                    "div", job.error.sentence, " ", action("Dismiss", "leave-table"), kind="bz-note"
                )
            elif job.running:
                note = markup.render_hint("Filling the table, and testing it…")
        self._note.value = note

    def _render_suggestion(self, suggestion: SimilaritySuggestion, request: _SuggestionRequest) -> Markup:
        """Render the validation result, the most similar pairs, and the Apply and Dismiss actions."""
        dismiss_button = action("Dismiss", "leave-table")
        pairs = sorted(suggestion.table.pairs, key=lambda pair: -pair[2])
        if not pairs:
            return markup.render_tag("div", "No two values stand out as alike. ", dismiss_button, kind="bz-note")
        is_stale = (request.hybrid, request.protocol) != (
            self._workspace.hybrid,
            self._workspace.live_evaluator.protocol,
        )
        examples = "; ".join(
            f"{first} and {second} {value:.2f}" for first, second, value in pairs[:_EXAMPLE_PAIR_COUNT]
        )
        summary = f"{pluralize(len(pairs), 'pair')}, such as {examples}."
        if self._column in get_measures(self._workspace.hybrid):
            summary += " It replaces the pairs that are set."
        apply_button = action("Apply" if suggestion.reliable and not is_stale else "Apply anyway", "take-table")
        links = markup.render_tag("div", apply_button, dismiss_button, kind="bz-links")
        return markup.render_tag(
            "div", _STALE_MESSAGE if is_stale else suggestion.advice, markup.render_hint(summary), links, kind="bz-note"
        )

    def _request_suggestion(self, source: str, is_download_allowed: bool = False) -> None:
        """Request a table from `source`, to be validated against the current settings."""
        workspace = self._workspace
        self._request = _SuggestionRequest(
            workspace.cases,
            self._column,
            source,
            workspace.hybrid,
            workspace.live_evaluator.protocol,
            is_download_allowed,
        )

    def _request_embedding_suggestion(self) -> None:
        """Request a table from embeddings. If the sentence model is missing, ask to download it first."""
        model = self._workspace.cases.sentence_model
        if sentence_model.is_available(model):
            self._request_suggestion("meaning")
        else:
            sentence_model.check_downloadable(model)
            fetch_and_start = partial(self._request_suggestion, "meaning", is_download_allowed=True)
            self._panel.confirm(sentence_model.describe_download(model), "Download", fetch_and_start)

    def _apply_suggestion(self) -> None:
        if self._suggestion is not None:
            self._workspace.set_measure(self._column, self._suggestion.table)
        self._dismiss_suggestion()

    def _dismiss_suggestion(self) -> None:
        self._request = None
