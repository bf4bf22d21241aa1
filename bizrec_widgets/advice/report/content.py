"""The format-independent content of a report, derived only from the proposal and the engagement."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, gather_entries
from bizrec_widgets.advice.client import get_client_cells, get_name_columns, get_note_columns, get_query_columns
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.advice.proposal import Proposal, ProposedList
from bizrec_widgets.advice.redaction.policy import RedactionPolicy
from bizrec_widgets.advice.redaction.redactor import WITHHELD, PrintedItem, Redactor
from bizrec_widgets.advice.report.appendix import Appendix, build_appendix
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import pluralize
from bizrec_widgets.explanation.reasons.evidence import SuppressedEvidence, Wording
from bizrec_widgets.explanation.similar_cases import compute_query_similarities

_MAX_NAMED_CLIENT_COUNT = 3
_MAX_SUMMARY_ITEM_COUNT = 3
_UNCATEGORISED = "Other"


class Entry(NamedTuple):
    """One item of a report. Accepted and rejected items have no rank, score or reason."""

    item: PrintedItem
    rank: int | None = None
    score: float | None = None
    reason: str = ""
    clients: str = ""  # similar clients that hold it, if they may be named


class Section(NamedTuple):
    """A titled list of items, in rank order."""

    title: str
    entries: list[Entry]

    def group_by_category(self) -> dict[str, list[Entry]]:
        """Group the entries by category, or by subcategory if all share one category. Groups are in rank order."""
        labels = [entry.item.category for entry in self.entries]
        if len(set(labels)) == 1 and any(entry.item.subcategory for entry in self.entries):
            labels = [entry.item.subcategory for entry in self.entries]
        groups: dict[str, list[Entry]] = {}
        for label, entry in zip(labels, self.entries, strict=True):
            groups.setdefault(label or (_UNCATEGORISED if any(labels) else ""), []).append(entry)
        return groups


@dataclass(frozen=True)
class ReportContent:
    """All texts and figures of a report."""

    title: str
    subtitle: str
    figures: dict[str, int]  # by caption
    summary: list[str]
    comment: list[str]  # paragraphs
    client: dict[str, str]  # by column title
    agreed: Section
    recommended: list[Section]
    existing: Section
    declined: Section
    has_probability_scores: bool
    appendix: Appendix


def build_report_content(proposal: Proposal, engagement: Engagement, policy: RedactionPolicy) -> ReportContent:
    """Return the redacted content of the report on `proposal`, with the comment and options of `engagement`."""
    cases = proposal.model.cases
    redactor = Redactor(cases, policy, engagement, proposal.model.cache)
    partition = proposal.advice.queries.partition
    wording = Wording.from_partition(partition, redactor.redact_name)
    recommended = [
        _build_recommended_section(proposed_list, redactor, wording, engagement.name_clients)
        for proposed_list in proposal.lists
    ]
    newly_accepted = tuple(item for item in engagement.accepted if item not in engagement.existing)
    agreed = _build_decision_section("Agreed", newly_accepted, redactor)
    existing = _build_decision_section("Already in place", engagement.existing, redactor)
    figures = {section.title.lower(): len(section.entries) for section in (agreed, *recommended, existing)}
    figures[f"{wording.case_noun} compared"] = len(partition.cases)
    cells_by_column = get_client_cells(cases, engagement)
    name = next((cells_by_column[column] for column in get_name_columns(cases) if column in cells_by_column), None)
    today = date.today()
    subtitle = f"{today.day} {today:%B %Y}"
    if cases.schema.synthetic:
        subtitle += " · based on a synthetic sample"
    return ReportContent(
        title=f"Recommendations for {name}" if name else "Recommendations",
        subtitle=subtitle,
        figures={caption: count for caption, count in figures.items() if count},
        summary=_build_summary_sentences(agreed, recommended, len(partition.cases), wording),
        comment=[line.strip() for line in engagement.comment.splitlines() if line.strip()],
        client=_describe_client(cases, cells_by_column, engagement.printed_notes),
        agreed=agreed,
        recommended=recommended,
        existing=existing,
        declined=_build_decision_section("Declined", engagement.rejected, redactor),
        has_probability_scores=proposal.model.recommender.has_probability_scores,
        appendix=build_appendix(proposal, wording, engagement.name_clients),
    )


def _build_recommended_section(
    proposed_list: ProposedList, redactor: Redactor, wording: Wording, name_clients: bool
) -> Section:
    """Convert `proposed_list` to a section. Item names inside reasons are redacted too."""
    clients = _list_similar_holders(proposed_list) if name_clients else [""] * len(proposed_list.items)
    has_probability_scores = proposed_list.advice.model.recommender.has_probability_scores
    entries = []
    for rank, (item, names) in enumerate(zip(proposed_list.items, clients, strict=True), start=1):
        # A raw score may equal the count that the reason suppresses.
        score = item.score if has_probability_scores or not isinstance(item.evidence, SuppressedEvidence) else None
        entries.append(Entry(redactor.redact_item(item.item), rank, score, item.evidence.format_reason(wording), names))
    return Section(proposed_list.title, entries)


def _list_similar_holders(proposed_list: ProposedList) -> list[str]:
    """Return, for each item of `proposed_list`, the joined names of the most similar clients that hold it."""
    queries = proposed_list.advice.queries
    cases = queries.case_base
    order = np.argsort(-compute_query_similarities(proposed_list.advice.model, queries), kind="stable")
    nearest: Array = queries.partition.cases[order[~np.isin(order, queries.excluded_cases.indices)]]
    names = []
    for item in proposed_list.items:
        holders = nearest[gather_entries(cases.matrix, nearest, np.array(item.item_index)) > 0]
        names.append("; ".join(list(dict.fromkeys(cases.labels[holders]))[:_MAX_NAMED_CLIENT_COUNT]))
    return names


def _build_decision_section(title: str, items: tuple[str, ...], redactor: Redactor) -> Section:
    """Return an unranked section of the distinct accepted or rejected `items`."""
    distinct_ids = dict.fromkeys(map(redactor.resolve_id, items))
    return Section(title, [Entry(redactor.redact_item(item)) for item in distinct_ids])


def _describe_client(
    cases: CaseBase, cells_by_column: dict[str, str], printed_notes: tuple[str, ...]
) -> dict[str, str]:
    """Return the client's query values and `printed_notes`, by column title."""
    columns = [*get_query_columns(cases), *(column for column in get_note_columns(cases) if column in printed_notes)]
    return {
        format_column_title(column): ", ".join(cases.get_column_kind(column).split_cell(cells_by_column[column]))
        for column in columns
        if column in cells_by_column
    }


def _build_summary_sentences(
    agreed: Section, recommended: list[Section], case_count: int, wording: Wording
) -> list[str]:
    sentences = []
    if agreed.entries:
        sentences.append(
            f"We agreed on {pluralize(len(agreed.entries), 'item')}{_format_top_item_names(agreed, 'among them')}."
        )
    for section in recommended:
        if section.entries:
            lead = "We recommend" if section is recommended[0] else "We also list"
            item_count_text = pluralize(len(section.entries), "item")
            section_text = "" if section.title == "Recommended" else f" under “{section.title}”"
            sentences.append(f"{lead} {item_count_text}{section_text}{_format_top_item_names(section, 'above all')}.")
    if case_count > 1:
        sentences.append(
            f"The advice rests on what {case_count:,} {wording.case_noun} chose. Each item has its reason."
        )
    return sentences


def _format_top_item_names(section: Section, lead_in: str) -> str:
    """Format the first disclosed names of `section` as a sentence ending. `lead_in` introduces a partial list."""
    names = [f"“{entry.item.name}”" for entry in section.entries if entry.item.name != WITHHELD]
    names = names[:_MAX_SUMMARY_ITEM_COUNT]
    if not names:
        return ""
    joined_names = names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
    return f": {joined_names}" if len(names) == len(section.entries) else f", {lead_in} {joined_names}"
