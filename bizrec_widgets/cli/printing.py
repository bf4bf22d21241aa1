"""Command output: tables go to standard output, and notes to standard error."""

import click
import pandas as pd

from bizrec_widgets._utils.serialization import format_csv


def print_notes(*notes: str) -> None:
    """Print each note on a line of standard error."""
    for note in notes:
        click.echo(_escape_control_characters(note), err=True)


def print_frame(frame: pd.DataFrame, output_format: str) -> None:
    """Print the notes in `frame.attrs`, and then `frame` as "table", "csv" or "json"."""
    print_notes(*frame.attrs.get("notes", ()))
    if output_format == "csv":
        click.echo(format_csv(frame.map(_escape_control_characters), "\n"), nl=False)
    elif output_format == "json":
        click.echo(frame.to_json(orient="records", force_ascii=False, double_precision=15))
    elif frame.empty:
        click.echo("Nothing.")
    else:
        click.echo(
            frame.map(_escape_control_characters).to_string(index=False, float_format="{:.3f}".format, na_rep="n/a")
        )


def print_records(frame: pd.DataFrame) -> None:
    """Print each row as a paragraph, with a line for each non-null cell."""
    print_notes(*frame.attrs.get("notes", ()))
    if frame.empty:
        click.echo("Nothing was found.")
    for _, record in frame.iterrows():
        for name, cell in record.dropna().items():
            click.echo(
                f"{name}: {cell:+.3f}" if isinstance(cell, float) else f"{name}: {_escape_control_characters(cell)}"
            )
        click.echo()


def _escape_control_characters(cell: object) -> object:
    """Escape the non-printable characters of a string, so that input data cannot inject terminal control sequences."""
    if not isinstance(cell, str):
        return cell
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in cell)
