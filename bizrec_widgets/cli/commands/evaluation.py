"""The commands that measure and tune recommenders."""

from typing import TYPE_CHECKING, Any

import click

import bizrec_widgets as bz
from bizrec_widgets.cli import options
from bizrec_widgets.cli.printing import print_frame, print_notes
from bizrec_widgets.cli.saved_work import find_saved_work
from bizrec_widgets.errors import InputError

if TYPE_CHECKING:
    from bizrec_widgets.evaluation.protocols.standard import Protocol

_DEFAULT_RECOMMENDER_NAMES = ("hybrid", "case_based", "random_walk", "popular")
_PROTOCOL_NAMES = ["leave-one-out", "hold-out-item", "time-split", "feedback"]
_query_options = options.compose_decorators(
    click.option("--verbosity", help="For leave-one-out: how many items a query shows, such as 0,5,10."),
    click.option("--seed", type=int, default=0),
)


@click.command()
@options.case_base_options
@click.option("-r", "--recommender", "names", multiple=True, help=f"{options.RECOMMENDER_HELP} Repeat it for each.")
@click.option("--protocol", type=click.Choice(_PROTOCOL_NAMES), default="leave-one-out")
@_query_options
@click.option("--count-query-items", is_flag=True, help="For leave-one-out: count shown items as hits, as published.")
@click.option("--days", type=int, help="For the time split: how many days to hide.  [default: 60]")
@click.option("--until", help="For the time split: the last hidden day, such as 2025-09-30.")
@click.option("-m", "--metric", "metrics", multiple=True, help="Such as map or revenue@10; repeat it for each.")
@click.option("--leaderboard", is_flag=True, help="Print intervals and significance for the first metric.")
@options.format_option
@options.cluster_option
def evaluate(
    cases: bz.CaseBase,
    names: tuple[str, ...],
    metrics: tuple[str, ...],
    leaderboard: bool,
    output_format: str,
    **protocol_options: Any,
) -> None:
    """Measure recommenders on cases that they have not seen."""
    from bizrec_widgets.model.registry import parse_recommender

    recommenders = {name: parse_recommender(name, cases) for name in names or _DEFAULT_RECOMMENDER_NAMES}
    experiment = bz.Experiment(cases, _build_protocol(cases, **protocol_options), metrics or None, cache_mb=0)
    result = experiment.run(recommenders)
    print_notes(*result.notes)
    print_frame(result.leaderboard() if leaderboard else result.summary, output_format)


@click.command()
@options.case_base_options
@click.option("-r", "--recommender", "name", help=f"{options.RECOMMENDER_HELP}  [default: hybrid]")
@click.option("--lock", "locked", multiple=True, help="A setting to leave alone, such as beta; repeat it for each.")
@click.option("--trials", type=int, help="How many settings each search tries.")
@_query_options
@options.format_option
@options.cluster_option
def tune(
    cases: bz.CaseBase,
    name: str | None,
    locked: tuple[str, ...],
    trials: int | None,
    verbosity: str | None,
    seed: int,
    output_format: str,
) -> None:
    """Suggest settings, and measure their gain on cases that the search did not see."""
    from bizrec_widgets.model.registry import parse_recommender

    work = find_saved_work(cases)
    current = work.hybrid if work and not name else parse_recommender(name or "hybrid", cases)
    protocol = bz.LeaveOneOut(_parse_verbosities(cases, verbosity), seed)
    tuning = bz.tune(cases, current, locked=locked, protocol=protocol, trials=trials, seed=seed)
    print_frame(tuning.settings, output_format)
    click.echo(tuning.advice, err=output_format != "table")


@click.command()
@options.case_base_options
@click.option("--as-published/--new-items-only", default=True, help="Whether shown items count as hits.")
def papers(cases: bz.CaseBase, as_published: bool) -> None:
    """Print the papers' results tables for this case base."""
    for title, table in bz.paper_tables(cases, as_published).items():
        click.echo(f"\n{title.capitalize()}")
        print_frame(table.reset_index(names=table.index.name or ""), "table")
        for query, names in table.attrs.get("significant", {}).items():
            print_notes(f"Significant for {query} queries: {', '.join(names) or 'none'}")


def _build_protocol(
    cases: bz.CaseBase,
    protocol: str,
    verbosity: str | None,
    count_query_items: bool,
    days: int | None,
    until: str | None,
    seed: int,
) -> "Protocol":
    """Return the protocol that the options describe. Raise `InputError` for an option of a different protocol."""
    if protocol != "leave-one-out" and (verbosity or count_query_items):
        raise InputError("--verbosity and --count-query-items belong to --protocol leave-one-out.")
    if protocol != "time-split" and (days is not None or until):
        raise InputError("--days and --until belong to --protocol time-split.")
    if protocol == "time-split":
        return bz.TimeSplit(until=until) if days is None else bz.TimeSplit(days, until=until)
    if protocol == "hold-out-item":
        return bz.HoldOutItem(seed)
    if protocol == "feedback":
        return bz.FeedbackRounds(bz.LeaveOneOut([0], seed))
    return bz.LeaveOneOut(_parse_verbosities(cases, verbosity), seed, count_query_items)


def _parse_verbosities(cases: bz.CaseBase, text: str | None) -> list[int]:
    """Parse `text`, such as "0,5,10". If it is None, return the default verbosities for `cases`."""
    if text is None:
        return list(bz.LeaveOneOut.suited_to(cases).verbosity)
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"write the verbosities like 0,5,10, not {text!r}.") from None
