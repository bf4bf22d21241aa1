"""Adapt the work to an edited case base."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.attributes.measures import SimilarityTable
from bizrec_widgets.cases.aliases import resolve_aliases
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.recommenders.tunables import collect_tunables
from bizrec_widgets.scoring.hooks import adapt_to_cases
from bizrec_widgets.workspace.state.sliders import get_measures, with_measure
from bizrec_widgets.workspace.state.work import Work


def adapt_work_to_cases(work: Work, cases: CaseBase) -> Work:
    """Return `work` without its references to columns, items and cases that `cases` lacks."""
    sliders = collect_tunables(Hybrid(), cases)
    return work.replace_validated(
        cases,
        hybrid=adapt_to_cases(work.hybrid, cases, strict=True),
        baseline=work.baseline and adapt_to_cases(work.baseline, cases, strict=True),
        comparison={name: adapt_to_cases(recommender, cases) for name, recommender in work.comparison.items()},
        following=work.following,
        locked=[name for name in work.locked if name in sliders],
        engagements={name: _adapt_engagement(engagement, cases) for name, engagement in work.engagements.items()},
    )


def with_items_renamed(work: Work, cases: CaseBase, new_ids: Mapping[str, str]) -> Work:
    """Return `work` with `new_ids` applied to the engagements and the reviewed clusters."""

    def map_item_ids(items: Iterable[str]) -> tuple[str, ...]:
        """Return the new ids, without duplicates."""
        return tuple(dict.fromkeys(new_ids.get(item, item) for item in items))

    engagements = {}
    for name, engagement in work.engagements.items():
        accepted = map_item_ids(engagement.accepted)
        rejected = tuple(item for item in map_item_ids(engagement.rejected) if item not in accepted)
        rewordings = {new_ids.get(item, item): wording for item, wording in engagement.rewordings.items()}
        engagements[name] = replace(
            engagement,
            accepted=accepted,
            rejected=rejected,
            existing=map_item_ids(engagement.existing),
            rewordings=rewordings,
        )
    walk: Any = work.hybrid.second
    walk = replace(walk, accepted=[sorted(map_item_ids(cluster)) for cluster in walk.accepted])
    return work.replace_validated(
        cases,
        engagements=engagements,
        hybrid=replace(work.hybrid, second=walk),
        rejected_clusters=[map_item_ids(cluster) for cluster in work.rejected_clusters],
        superseded_clusters=[map_item_ids(cluster) for cluster in work.superseded_clusters],
    )


def with_values_renamed(work: Work, cases: CaseBase, column: str, new_values: Mapping[str, str]) -> Work:
    """Return `work` with `new_values` applied to `column` in the engagements and in its similarity table."""
    names = {old.casefold(): new for old, new in new_values.items()}
    engagements = dict(work.engagements)
    for name, engagement in work.engagements.items():
        if column in engagement.company:
            company = {**engagement.company, column: resolve_aliases(engagement.company[column], names)}
            engagements[name] = replace(engagement, company=company)
    work = work.replace_validated(cases, engagements=engagements)

    table = get_measures(work.hybrid).get(column)
    if not isinstance(table, SimilarityTable):
        return work
    pairs = [
        (resolve_aliases(first, names), resolve_aliases(second, names), similarity)
        for first, second, similarity in table.pairs
    ]
    # Sort the target value's own pairs last, so that they take precedence.
    unchanged = set(table.pairs)
    pairs.sort(key=lambda pair: pair in unchanged)
    table = SimilarityTable(pair for pair in pairs if pair[0].casefold() != pair[1].casefold())
    return work.replace_validated(cases, hybrid=with_measure(work.hybrid, column, table))


def _keep_if_known(case_id: str | None, cases: CaseBase) -> str | None:
    """Return `case_id` if it is in `cases`, else None."""
    return case_id if case_id in cases.case_ids else None


def _adapt_engagement(engagement: Engagement, cases: CaseBase) -> Engagement:
    """Return `engagement` without the columns and the customer that `cases` lacks."""
    company = {column: value for column, value in engagement.company.items() if column in cases.cases}
    return replace(engagement, company=company, customer=_keep_if_known(engagement.customer, cases))
