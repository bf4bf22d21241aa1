"""Options that several commands share."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any

import click

import bizrec_widgets as bz
from bizrec_widgets.cli.printing import print_notes
from bizrec_widgets.errors import InputError

Command = Callable[..., None]
RECOMMENDER_HELP = "A name with any settings, such as popular or hybrid:beta=0.5,weights.industry=0.4."
DEFAULT_SAMPLE = "bi_consultancy"


def compose_decorators(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Return a decorator that is equivalent to stacking `decorators` in the given order."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def parse_multivalue_option(texts: tuple[str, ...], example: str) -> dict[str, list[str]]:
    """Parse a repeated NAME=VALUE option into the list of values of each name. `example` is for the error message."""
    values: dict[str, list[str]] = {}
    for text in texts:
        name, separator, value = text.partition("=")
        if not separator:
            raise InputError(f"write it like {example}, not {text!r}.")
        values.setdefault(name, []).append(value)
    return values


def parse_mapping_option(texts: tuple[str, ...], example: str) -> dict[str, str]:
    """Parse a repeated NAME=VALUE option into a mapping. Raise `InputError` for a duplicate name."""
    values = parse_multivalue_option(texts, example)
    for name, option_values in values.items():
        if len(option_values) > 1:
            raise InputError(f"{name!r} is given {len(option_values)} times. Give it once.")
    return {name: option_values[0] for name, option_values in values.items()}


def _parse_scalar_or_list_option(texts: tuple[str, ...], example: str) -> dict[str, Any]:
    """Parse a repeated NAME=VALUE option. A name that occurs several times maps to a list."""
    return {
        name: option_values[0] if len(option_values) == 1 else option_values
        for name, option_values in parse_multivalue_option(texts, example).items()
    }


def _inject_cases(command: Command) -> Command:
    """Wrap `command` so that it receives the loaded case base instead of the import options."""

    @wraps(command)
    def load_and_run(
        paths: tuple[str, ...],
        schema: str | None,
        recipe: str | None,
        columns: tuple[str, ...],
        lines: tuple[str, ...],
        spellings: tuple[str, ...],
        sheet: str | None,
        encoding: str | None,
        currency: str | None,
        rates: tuple[str, ...],
        **others: Any,
    ) -> None:
        """Load the cases, print the control totals and the import notes, and run the command."""
        from bizrec_widgets.io.loading import resolve_source_path

        sources = [resolve_source_path(path) for path in paths or [DEFAULT_SAMPLE]]
        loaded = bz.load(
            sources[0] if len(sources) == 1 else sources,
            schema,
            recipe=recipe,
            columns=_parse_scalar_or_list_option(columns, "case_id=Company"),
            where=_parse_scalar_or_list_option(lines, "Stage=Won"),
            formats=parse_mapping_option(spellings, "'Date=day first'"),
            sheet=sheet,
            encoding=encoding,
            currency=currency,
            rates=parse_mapping_option(rates, "JPY=0.0062"),
        )
        totals = loaded.control_totals.entries if loaded.control_totals else []
        print_notes(
            f"{loaded.title}: {loaded.summary}", *(f"  {label}: {text}" for label, text in totals), *loaded.notes
        )
        command(loaded, **others)

    return load_and_run


def _inject_cluster(command: Command) -> Command:
    """Wrap `command` so that it runs on the Dask cluster given by `--cluster`, if any."""

    @wraps(command)
    def run_on_cluster(*arguments: Any, address: str | None, **others: Any) -> None:
        with bz.cluster(address) if address else nullcontext():
            command(*arguments, **others)

    return run_on_cluster


case_base_options = compose_decorators(
    click.argument("paths", nargs=-1, metavar="[PATH]..."),
    click.option("--schema", help="A schema.toml to use in place of the case base's own."),
    click.option("--recipe", help="Saved work or a saved recipe, whose way of reading is used again."),
    click.option("--column", "columns", multiple=True, help="ROLE=COLUMN, such as item=KPI, where the guess is wrong."),
    click.option("--lines", multiple=True, help="Read only these lines, such as Stage=Won or 'Stage=not Lost'."),
    click.option("--written", "spellings", multiple=True, help="Such as 'Date=day first' or 'Size=decimal comma'."),
    click.option("--sheet", help="The sheet of a workbook that holds the cases."),
    click.option("--encoding", help="Of a CSV file that is not in UTF or Windows-1252."),
    click.option("--currency", help="The currency of the case base, and of amounts that name none, such as EUR."),
    click.option("--rate", "rates", multiple=True, help="One unit of another currency: JPY=0.0062, or JPY=drop."),
    _inject_cases,
)
cluster_option = compose_decorators(
    click.option("--cluster", "address", help="The address of a Dask scheduler."), _inject_cluster
)
format_option = click.option("--format", "output_format", type=click.Choice(["table", "csv", "json"]), default="table")
recommender_option = click.option("-r", "--recommender", "name", help=f"{RECOMMENDER_HELP}  [default: auto]")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an earlier file of that name.")
