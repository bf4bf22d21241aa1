"""The bizrec command."""

from bizrec_widgets.cli.group import main

__all__ = ["main"]
