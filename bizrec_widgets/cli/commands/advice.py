"""The commands that advise one company."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import bizrec_widgets as bz
from bizrec_widgets.cli import options
from bizrec_widgets.cli.printing import print_frame, print_notes
from bizrec_widgets.cli.saved_work import find_saved_work, resolve_recommender

if TYPE_CHECKING:
    from bizrec_widgets.workspace.state.work import Work

_company_options = options.compose_decorators(
    options.recommender_option,
    click.option("-a", "--attribute", "attributes", multiple=True, help="COLUMN=VALUE; repeat it for each column."),
    click.option("-i", "--item", "items", multiple=True, help="An item that the company has; repeat it for each."),
    click.option("--rejected", multiple=True, help="An item that the company said no to; repeat it for each."),
    click.option("--customer", help="The id of a known case to start from."),
    click.option("-n", type=click.IntRange(1), default=10, show_default=True, help="How many items to list."),
)


@click.command()
@options.case_base_options
@_company_options
@click.option("--restock", is_flag=True, help="Rank the items that the company has, not those that it lacks.")
@options.format_option
def recommend(cases: bz.CaseBase, n: int, restock: bool, output_format: str, **company: Any) -> None:
    """Recommend items to one company."""
    model, engagement = _build_model_and_engagement(cases, find_saved_work(cases), **company)
    print_frame(model.recommend(**engagement.options(), n=n, listing="own" if restock else "new"), output_format)


@click.command()
@options.case_base_options
@_company_options
@click.option("-o", "--output", type=Path, default="report.html", show_default=True, help="A .html, .pptx or .xlsx.")
@click.option("--template", type=Path, help="The firm's own PowerPoint file, whose design the deck takes.")
@click.option("--comment", help="The consultant's comment, which follows the summary.")
@click.option("--name-clients", is_flag=True, help="Name the other clients.")
@click.option("--release", "released_items", multiple=True, help="A rare item to print; repeat it for each.")
@click.option("--release-catalogue", is_flag=True, help="Print items that fewer than three customers hold.")
@options.overwrite_option
def report(
    cases: bz.CaseBase,
    output: Path,
    n: int,
    template: Path | None,
    comment: str | None,
    name_clients: bool,
    released_items: tuple[str, ...],
    release_catalogue: bool,
    overwrite: bool,
    **company: Any,
) -> None:
    """Write a client's report: a summary, the advice with its reasons, and how far to trust it."""
    work = find_saved_work(cases)
    model, engagement = _build_model_and_engagement(cases, work, **company)
    policy = work.redaction_policy if work else bz.RedactionPolicy()
    policy = replace(
        policy,
        released_items=(*policy.released_items, *released_items),
        is_catalogue_released=policy.is_catalogue_released or release_catalogue,
    )
    if comment is not None:
        engagement = replace(engagement, comment=comment)
    print_notes(*model.ask(**engagement.options())[1])
    path = bz.write_report(
        output, model, engagement, n=n, name_clients=name_clients, overwrite=overwrite, template=template, policy=policy
    )
    print_notes(f"Wrote {path}")


def _build_model_and_engagement(
    cases: bz.CaseBase,
    work: "Work | None",
    name: str | None,
    attributes: tuple[str, ...],
    items: tuple[str, ...],
    rejected: tuple[str, ...],
    customer: str | None,
) -> tuple[bz.Model, bz.Engagement]:
    """Return the fitted model and the engagement. If the options describe no company, use the engagement of `work`."""
    engagement = bz.Engagement(options.parse_mapping_option(attributes, "industry=Energy"), items, rejected, customer)
    if work and engagement == bz.Engagement():
        engagement = work.engagement
    return resolve_recommender(cases, name, work).fit(cases), engagement
