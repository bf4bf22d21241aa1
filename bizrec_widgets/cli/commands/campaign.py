"""The commands for a whole customer base."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import bizrec_widgets as bz
from bizrec_widgets.cli import options
from bizrec_widgets.cli.printing import print_frame, print_notes
from bizrec_widgets.cli.saved_work import find_saved_work, resolve_recommender

if TYPE_CHECKING:
    from bizrec_widgets.workspace.state.work import Work

_campaign_options = options.compose_decorators(
    options.recommender_option,
    click.option("-n", type=click.IntRange(1), help="How many items in each customer's list.  [default: 5]"),
    click.option("--by", type=click.Choice(["chance", "value"]), help="What ranks the offers.  [default: chance]"),
    click.option("--restock", "listing", flag_value="own", default=None, help="Offer what a customer buys already."),
    click.option("--where", multiple=True, help="A rule on the items, such as in_stock=yes or 'margin=> 2'."),
    click.option("--most-per-category", type=click.IntRange(1), help="At most so many of a category in a list."),
    click.option("--most-per-item", type=click.IntRange(1), help="At most so many customers for an item."),
)


@click.command()
@options.case_base_options
@_campaign_options
@click.option("--item", help="List this item's best prospects, and not each customer's items. -n is then 50.")
@click.option("-o", "--output", type=Path, help="A .csv or .xlsx to write, in place of printing the lists.")
@options.overwrite_option
@options.format_option
@options.cluster_option
def campaign(
    cases: bz.CaseBase,
    name: str | None,
    item: str | None,
    output: Path | None,
    overwrite: bool,
    output_format: str,
    **chosen: Any,
) -> None:
    """List every customer's next products, with their chance, value and reason, for a CRM."""
    from bizrec_widgets._utils.files import write_atomically
    from bizrec_widgets._utils.output_paths import check_output_path
    from bizrec_widgets.campaign.export import check_suffix, encode_campaign

    if output:
        check_suffix(output.suffix)
        check_output_path(output, cases.sources, overwrite)
    work = find_saved_work(cases)
    model = resolve_recommender(cases, name, work).fit(cases)
    if item:
        prospect_count = chosen.pop("n") or 50
        arguments = asdict(_build_campaign_settings(work, **chosen))
        arguments["n"] = prospect_count
        table = model.prospects(item, **arguments)
    else:
        table = model.recommend_all(**asdict(_build_campaign_settings(work, **chosen)))
    if output:
        check_target = partial(check_output_path, output, cases.sources, overwrite)
        written = write_atomically(output, encode_campaign(table, output.suffix), check_target=check_target)
        print_notes(*table.attrs["notes"], f"Wrote {written}")
    else:
        print_frame(table, output_format)


@click.command()
@options.case_base_options
@_campaign_options
@click.option("--days", type=click.IntRange(1), help="The length of a window.  [default: the recommender's horizon]")
@click.option("--windows", type=click.IntRange(1), default=3, show_default=True, help="How many windows, in turn.")
@click.option("--until", help="The last day of the latest window, such as 2025-09-30.")
@options.format_option
@options.cluster_option
def backtest(
    cases: bz.CaseBase,
    name: str | None,
    days: int | None,
    windows: int,
    until: str | None,
    output_format: str,
    **chosen: Any,
) -> None:
    """Show what earlier campaigns' lists would have caught, beside the best sellers."""
    work = find_saved_work(cases)
    recommender = resolve_recommender(cases, name, work)
    table = bz.backtest(
        cases, recommender, _build_campaign_settings(work, **chosen), days=days, windows=windows, until=until
    )
    print_frame(table, output_format)


def _build_campaign_settings(
    work: "Work | None", where: tuple[str, ...], **setting_options: Any
) -> bz.CampaignSettings:
    """Return the saved work's settings, or the defaults, overridden by the options. `where` adds rules."""
    settings = work.campaign if work else bz.CampaignSettings()
    overrides = {name: value for name, value in setting_options.items() if value}
    conditions = options.parse_multivalue_option(where, "in_stock=yes")
    added_rules = [(column, condition) for column in conditions for condition in conditions[column]]
    return replace(settings, **overrides).with_rules([*settings.rules, *added_rules])
