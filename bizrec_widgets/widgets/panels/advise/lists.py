"""Background jobs and HTML for the recommendation lists of the Advise panel."""

from dataclasses import dataclass
from functools import partial

from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets._utils.markup import render_tag
from bizrec_widgets.advice.details import Explanation, render_explanation_details
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.advice.item_texts import get_item_definitions
from bizrec_widgets.advice.proposal import Proposal, ProposedItem, ProposedList, View, build_proposal
from bizrec_widgets.advice.redaction.policy import RedactionPolicy
from bizrec_widgets.advice.redaction.redactor import WITHHELD, PrintedItem, Redactor
from bizrec_widgets.explanation.reasons.evidence import Wording, format_percent
from bizrec_widgets.model.model import Model
from bizrec_widgets.widgets.controls.html import action, case_link


@dataclass(frozen=True, eq=False)
class Listing:
    """A proposal, its inputs, and the redaction decision for each item that it mentions."""

    proposal: Proposal
    engagement: Engagement
    length: int
    view: View
    printed: dict[str, PrintedItem]  # by item id


@dataclass(frozen=True, eq=False)
class ItemDetails:
    """Wraps an explanation so that it compares by identity, because it holds data frames."""

    explanation: Explanation


def compute_listing(model: Model, engagement: Engagement, length: int, view: View, policy: RedactionPolicy) -> Listing:
    """Rank the items, compute their reasons, and decide which item names the report redacts."""
    proposal = build_proposal(model, engagement, length, view)
    redactor = Redactor(model.cases, policy, engagement, model.cache)
    for decided_item in (*engagement.accepted, *engagement.rejected):
        redactor.redact_item(decided_item)
    wording = Wording.from_partition(proposal.advice.queries.partition, redactor.redact_name)
    for proposed_list in proposal.lists:
        for item in proposed_list.items:
            redactor.redact_item(item.item)
            item.evidence.format_reason(wording)  # A reason may quote a further item.
    return Listing(proposal, engagement, length, view, redactor.decisions)


def prepare_model(model: Model, example: Engagement, view: View) -> bool:
    """Fit and cache all that `model` needs for engagements like `example`. Return True."""
    model.recommender.prepare(model.cases, model.cache)
    build_proposal(model, example, 1, view)
    return True


def explain_listed_item(proposal: Proposal, item: str) -> ItemDetails | None:
    """Return the explanation of `item`, or None if no list of `proposal` contains it."""
    for proposed_list in proposal.lists:
        if any(proposed.item == item for proposed in proposed_list.items):
            return ItemDetails(proposed_list.advice.explain(item))
    return None


def render_lists(listing: Listing, expanded_item: str | None, details: ItemDetails | None) -> Markup:
    """Render each list as a table, with `details` under the row of `expanded_item`."""
    return markup.join_markup(
        _render_list(listing, proposed_list, expanded_item, details) for proposed_list in listing.proposal.lists
    )


def _render_list(
    listing: Listing, proposed_list: ProposedList, expanded_item: str | None, details: ItemDetails | None
) -> Markup:
    if not proposed_list.items:
        return markup.render_heading(proposed_list.title) + markup.render_hint("There is nothing to list.")
    has_probabilities = listing.proposal.model.recommender.has_probability_scores
    max_score = max(abs(item.score) for item in proposed_list.items) or 1
    wording = Wording.from_partition(proposed_list.advice.queries.partition)
    rows = []
    for rank, item in enumerate(proposed_list.items, start=1):
        name = wording.get_item_name(item.item_index)
        is_expanded = item.item == expanded_item
        title = [render_tag("b", name, kind="bz-item-name"), _render_redaction_badge(name, listing.printed[item.item])]
        toggle = action("hide details" if is_expanded else "details", "why", item.item, f"Details of {name}")
        reason = render_tag("div", item.evidence.format_reason(wording), kind="bz-hint bz-reason")
        if has_probabilities:
            score = markup.render_bar(item.score, format_percent(item.score))
        else:
            score = markup.render_bar(item.score / max_score, f"{item.score:.3g}")
        decision_buttons = [
            action("✓", "accept", item.item, f"Accept {name}", "bz-chip"),
            action("✕", "reject", item.item, f"Reject {name}", "bz-chip"),
        ]
        cells = [
            render_tag("td", rank),
            render_tag("td", *title, toggle, reason),
            render_tag("td", score),
            render_tag("td", *decision_buttons),
        ]
        rows.append(render_tag("tr", *cells, kind="bz-item"))
        if is_expanded:
            rows.append(
                render_tag(
                    "tr", render_tag("td", _render_item_details(listing, item, details), colspan=4), kind="bz-details"
                )
            )
    header_cells = [
        render_tag("th", proposed_list.title, colspan=2),
        render_tag("th", "Chance" if has_probabilities else "Score"),
        render_tag("th"),
    ]
    return render_tag(
        "table",
        render_tag("thead", render_tag("tr", *header_cells)),
        render_tag("tbody", *rows),
        kind="bz-table bz-list",
    )


def _render_redaction_badge(name: str, printed: PrintedItem) -> Markup:
    """Return a badge if the report prints something other than `name`, or else empty markup."""
    if printed.name == name:
        return Markup()
    text = "withheld in the report" if printed.name == WITHHELD else f"printed as “{printed.name}”"
    return render_tag("span", text, kind="bz-badge")


def _render_item_details(listing: Listing, item: ProposedItem, details: ItemDetails | None) -> Markup:
    """Render the item's definition and its explanation, or a placeholder while `details` is None."""
    definition = get_item_definitions(listing.proposal.model.cases)[item.item_index]
    parts = [render_tag("p", definition)] if definition else []
    if details is None:
        parts.append(markup.render_hint("Working it out…"))
    else:
        parts.append(render_explanation_details(details.explanation, partial(case_link, listing.proposal.model.cases)))
    parts.append(render_tag("p", action("Reword it for the report", "reword", item.item)))
    return markup.join_markup(parts)
