"""The commands that audit the data and download the sentence model."""

import click

import bizrec_widgets as bz
from bizrec_widgets.cli import options
from bizrec_widgets.cli.printing import print_frame, print_notes, print_records


@click.command()
@options.case_base_options
@options.format_option
def audit(cases: bz.CaseBase, output_format: str) -> None:
    """Find what would make the figures too good or too uncertain, and measure its effect."""
    findings = bz.audit(cases)
    if output_format == "table":
        print_records(findings)  # Findings are sentences, too long for columns.
    else:
        print_frame(findings, output_format)


@click.group()
def model() -> None:
    """The sentence model, by which texts are compared in meaning."""


@model.command()
@click.argument("name", required=False)
def get(name: str | None) -> None:
    """Download a sentence model from its hub. Nothing else ever uses the network."""
    from bizrec_widgets.embeddings import sentence_model

    name = name or sentence_model.DEFAULT_MODEL
    sentence_model.check_downloadable(name)
    print_notes(sentence_model.describe_download(name))
    sentence_model.download(name)
    print_notes(f"{name} is ready.")
