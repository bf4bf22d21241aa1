"""The `bizrec` command group."""

import io
import logging
import sys
from typing import Any

import click

from bizrec_widgets._utils.numeric.numba_config import override_local_numba_config
from bizrec_widgets.cli.commands import advice, campaign, data, evaluation, launch
from bizrec_widgets.errors import InputError


class _DefaultCommandGroup(click.Group):
    """Treats `bizrec PATH` as `bizrec open PATH`, and reports an `InputError` without a traceback."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Prepend `open` if `args` does not start with a command."""
        _configure_utf8_output()
        has_command = bool(args) and args[0] in (*self.commands, "--help", "-h", "--version")
        return super().parse_args(ctx, args if has_command else ["open", *args])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from None


def _configure_utf8_output() -> None:
    """Make redirected output UTF-8. Windows would use its code page, which lacks β and many clients' names."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


@click.group(cls=_DefaultCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bizrec-widgets")
def main() -> None:
    """A workbench for business recommenders. `bizrec [PATH]` opens it in JupyterLab.

    PATH is a table, a workbook, a folder of them, saved work, or the name of a sample; by default bi_consultancy.
    """
    logging.getLogger("bizrec_widgets").setLevel(logging.ERROR)  # The commands print the notes themselves.
    override_local_numba_config()


for _command in (
    launch.open_workbench,
    launch.app,
    launch.lessons,
    data.audit,
    data.model,
    evaluation.evaluate,
    evaluation.tune,
    evaluation.papers,
    advice.recommend,
    advice.report,
    campaign.campaign,
    campaign.backtest,
):
    main.add_command(_command)
