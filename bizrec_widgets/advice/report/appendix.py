"""The report's appendix: a non-technical description of the method and of its holdout accuracy."""

from typing import NamedTuple

from bizrec_widgets.advice.proposal import Proposal
from bizrec_widgets.advice.report.holdout_summary import LIST_LENGTH, HoldoutSummary, compute_holdout_summary
from bizrec_widgets.advice.report.validation import find_unmatched_values
from bizrec_widgets.cases.customers import MIN_CUSTOMER_COUNT
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import pluralize
from bizrec_widgets.explanation.reasons.evidence import Wording
from bizrec_widgets.explanation.reasons.value_groups import decapitalize_title
from bizrec_widgets.scoring.hooks import get_used_evidence

HIT_CHART_TITLE = f"Right items among the first {LIST_LENGTH}"


class Appendix(NamedTuple):
    """The appendix's paragraphs and the data of its bar chart."""

    method_paragraphs: list[str]
    evaluation_paragraphs: list[str]
    mean_hits_by_method: dict[str, float]  # relevant items in the top ten, by bar label

    @property
    def paragraphs_by_heading(self) -> dict[str, list[str]]:
        return {"How the advice was made": self.method_paragraphs, "How far to trust it": self.evaluation_paragraphs}


def build_appendix(proposal: Proposal, wording: Wording, name_clients: bool) -> Appendix:
    """Describe the method of `proposal` and evaluate it on held-out cases."""
    summary = compute_holdout_summary(proposal.model, proposal.advice.queries)
    method = _describe_method(proposal, wording)
    if not name_clients:
        method.append(
            f"To protect our other clients, an item is named only if at least {MIN_CUSTOMER_COUNT} clients have it, "
            "if it is your own, or if we have released it."
        )
    if summary is None:
        return Appendix(method, ["There are too few past cases to test the method on."], {})
    name = "The simpler method" if summary.is_surrogate else "This method"
    return Appendix(
        method,
        _describe_evaluation(summary),
        {name: summary.mean_hits, "The most common items": summary.popular_mean_hits},
    )


def _describe_method(proposal: Proposal, wording: Wording) -> list[str]:
    """Return paragraphs on the compared attributes and on how to read reasons and probabilities."""
    recommender = proposal.model.recommender
    queries = proposal.advice.queries
    cases = queries.case_base
    used_evidence = get_used_evidence(recommender, cases)
    compared_titles = [
        decapitalize_title(kind.title)
        for name, kind in cases.kinds.items()
        if name in used_evidence
        and len(kind.split_cell(queries.texts[name][0])) > len(find_unmatched_values(queries, name))
    ]
    if ITEMS in used_evidence and queries.verbosity[0]:
        compared_titles.append("the items that you have")
    if compared_titles:
        criteria = (
            compared_titles[0]
            if len(compared_titles) == 1
            else f"{', '.join(compared_titles[:-1])} and {compared_titles[-1]}"
        )
        basis = (
            f"We compared you with the {wording.case_noun} by {criteria}. Items rank high if those like you chose them."
        )
    else:
        basis = f"Nothing about you was compared, so the items rank by how many of the {wording.case_noun} chose them."
    paragraphs = [basis, "Each reason counts past cases, and sets those like you against all of them."]
    if recommender.has_probability_scores:
        horizon = recommender.horizon_for(cases) if queries.own_case[0] >= 0 else None
        event = (
            f"you are to buy it within {pluralize(horizon, 'day')}" if horizon else "a client like you is to have it"
        )
        paragraphs.append(f"The chance beside an item is our estimate of how likely {event}.")
    return paragraphs


def _describe_evaluation(summary: HoldoutSummary) -> list[str]:
    """Return paragraphs on the evaluation protocol and its result."""
    if summary.holdout_days:
        protocol_text = (
            f"We hid the last {pluralize(summary.holdout_days, 'day')} of purchases, and tried to "
            "foresee from the earlier ones "
            f"what {pluralize(summary.case_count, 'customer')} would buy for the first time."
        )
    else:
        protocol_text = (
            f"We treated {pluralize(summary.case_count, 'past case')} as new clients. Their choices "
            "were hidden from the "
            "method, all but a few that a client might name, and it had to find the rest."
        )
    paragraphs = [
        protocol_text,
        f"Of the first {LIST_LENGTH} suggestions, {summary.mean_hits:.1f} were right on average. "
        f"Offering everyone the most common items got {summary.popular_mean_hits:.1f} right.",
    ]
    if summary.is_surrogate:
        paragraphs.append(
            "These figures are for a simpler method, a vote among the most similar cases, "
            "and not for the one that made your list."
        )
    paragraphs.append("The test shows how well past choices are foreseen, not what an item will be worth to you.")
    return paragraphs
