"""The report's controls: the comment, releases and rewordings, the template, and the downloads."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import ipywidgets as widgets
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.advice.client import get_client_cells, get_name_columns
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.advice.proposal import View, build_proposal
from bizrec_widgets.advice.redaction.policy import RedactionPolicy
from bizrec_widgets.advice.redaction.redactor import PrintedItem
from bizrec_widgets.advice.report.validation import check_partition
from bizrec_widgets.advice.report.writing import FORMATS, render_report
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import create_hbox, create_heading, create_vbox, replace_children
from bizrec_widgets.widgets.controls.upload import Upload
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.advise.lists import Listing

_MAX_FILE_NAME_LENGTH = 60


class ReportForm:
    """Configures and downloads the report on the displayed lists."""

    def __init__(self, panel: Panel) -> None:
        """Register the actions. `build` creates the widgets."""
        self._panel = panel
        self._workspace = panel.workspace
        self._template: tuple[str, bytes] | None = None
        self._items_to_reword: set[str] = set()
        panel.on("reword", self._items_to_reword.add)
        panel.on("release", self._workspace.release_items)
        panel.on("withhold", self._workspace.withhold_items)
        panel.on("plain-deck", self._clear_template)

    def build(self) -> list[widgets.Widget]:
        """Return the widgets for the current case base."""
        panel = self._panel
        workspace = self._workspace
        self._listing: Listing | None = None
        self._rewording_widgets: dict[str, list[widgets.Widget]] = {}
        self._rewordings_box = create_vbox(kind="bz-rewordings")
        self._redactions = Html()
        self._template_note = Html()
        comment = widgets.Textarea(placeholder="Your comment, which opens the report", rows=3, continuous_update=False)
        name_clients_checkbox = widgets.Checkbox(description="Name other clients", indent=False)
        name_clients_help = "On, this report names similar clients and withholds no item."
        catalogue_checkbox = widgets.Checkbox(description="Release the whole catalogue", indent=False)
        catalogue_help = (
            "For a public catalogue: all reports and exported settings may name items that few customers have."
        )
        upload_help = "Put the deck on your firm’s own PowerPoint template."
        upload = Upload(panel, "Own template", upload_help, self._set_template, ".pptx,.potx", multiple=False)
        download_buttons = [
            panel.button(
                title, f"Download the report as {suffix}.", partial(self._download_report, suffix), suffix == ".pptx"
            )
            for suffix, title in FORMATS.items()
        ]
        return [
            create_heading("Report"),
            panel.input(comment, lambda: workspace.engagement.comment, partial(self._set_engagement_field, "comment")),
            self._redactions,
            self._rewordings_box,
            panel.input(
                catalogue_checkbox,
                lambda: workspace.redaction_policy.is_catalogue_released,
                workspace.release_catalogue,
                catalogue_help,
            ),
            panel.input(
                name_clients_checkbox,
                lambda: workspace.engagement.name_clients,
                partial(self._set_engagement_field, "name_clients"),
                name_clients_help,
            ),
            create_hbox(*download_buttons, upload, self._template_note),
        ]

    def draw(self, listing: Listing | None, length: int, view: View) -> None:
        """Show the redactions in `listing`, and a text field for each item that is being reworded."""
        self._listing = listing
        self._length_and_view = (length, view)
        cases = self._workspace.cases
        printed = listing.printed if listing else {}
        requested_items = {*self._items_to_reword, *self._workspace.engagement.rewordings}
        reworded_items = [item for item in printed if item in requested_items]
        if reworded_items != list(self._rewording_widgets):
            # Existing fields are reused, because the user may be typing in one.
            self._rewording_widgets = {
                item: self._rewording_widgets.get(item) or self._build_rewording_field(item) for item in reworded_items
            }
            replace_children(
                self._rewordings_box, *(widget for pair in self._rewording_widgets.values() for widget in pair)
            )
        self._redactions.value = _render_redactions(cases, printed, self._workspace.redaction_policy)
        self._template_note.value = ""
        if self._template:
            name = self._template[0]
            self._template_note.value = action(f"✕ {name}", "plain-deck", "", f"Stop using {name}", "bz-chip bz-on")

    def _build_rewording_field(self, item: str) -> list[widgets.Widget]:
        """Return an item's name, and the field for its printed name."""
        name_field = widgets.Text(description="Print it as", continuous_update=False)
        control = self._panel.input(name_field, partial(self._get_rewording, item), partial(self._set_rewording, item))
        return [widgets.HTML(markup.render_tag("b", _get_item_name(self._workspace.cases, item))), control]

    def _get_rewording(self, item: str) -> str:
        """Return the custom printed name of `item`, or "" if it has none."""
        return self._workspace.engagement.rewordings.get(item, "")

    def _set_rewording(self, item: str, name: str) -> None:
        """Set the printed name of `item`. An empty `name` removes the rewording."""
        self._set_engagement_field("rewordings", {**self._workspace.engagement.rewordings, item: name})

    def _set_engagement_field(self, field: str, value: Any) -> None:
        self._workspace.engagement = replace(self._workspace.engagement, **{field: value})

    def _set_template(self, files: dict[str, bytes]) -> None:
        """Validate and store an uploaded PowerPoint template."""
        from bizrec_widgets.advice.report.deck.template import open_template  # It loads python-pptx.

        name, content = files.popitem()
        open_template(content)
        self._template = (name, content)

    def _clear_template(self, _: str) -> None:
        self._template = None

    def _download_report(self, suffix: str) -> None:
        """Download the report on the displayed lists, in the format of `suffix`."""
        if self._listing is None:
            raise InputError("there is no advice to report yet.")
        engagement = self._workspace.engagement
        policy = self._workspace.redaction_policy
        template = self._template[1] if self._template else None
        name = _format_file_stem(self._workspace.cases, engagement) + suffix
        self._panel.download_later(
            name, _export_report, suffix, self._listing, engagement, policy, *self._length_and_view, template
        )


def _export_report(
    suffix: str,
    listing: Listing,
    engagement: Engagement,
    policy: RedactionPolicy,
    length: int,
    view: View,
    template: bytes | None,
) -> bytes:
    """Return the report file. If `listing` is stale for the other arguments, rank the items again with its model."""
    proposal = listing.proposal
    if (listing.engagement.options(), listing.length, listing.view) != (engagement.options(), length, view):
        proposal = build_proposal(proposal.model, engagement, length, view)
    check_partition(proposal.advice.queries)
    return render_report(suffix, proposal, engagement, policy, template)


def _format_file_stem(cases: CaseBase, engagement: Engagement) -> str:
    """Return a file stem that includes the client's name, so that the report is not sent to the wrong client."""
    cells = get_client_cells(cases, engagement)
    name = next((cells[column] for column in get_name_columns(cases) if column in cells), "")
    return " ".join(["Recommendations", *re.findall(r"\w+", name)])[:_MAX_FILE_NAME_LENGTH].strip()


def _get_item_name(cases: CaseBase, item: str) -> str:
    """Return the name of `item`, or `item` itself if it is not in the item list."""
    index = cases.find_item(item)
    return item if index is None else cases.item_names[index]


def _render_redactions(cases: CaseBase, printed: dict[str, PrintedItem], policy: RedactionPolicy) -> Markup:
    """Return a row for each item of the report that is withheld, singly released, or printed in part."""
    rows = []
    for item, decision in printed.items():
        name = _get_item_name(cases, item)
        notes = []
        buttons = []
        if decision.withheld_reason:
            notes.append(f"Withheld: {decision.withheld_reason}.")
            buttons.append(action("Release", "release", item, f"Release {name}", "bz-chip"))
            buttons.append(action("Reword", "reword", item, f"Reword {name}", "bz-chip"))
        elif item in policy.released_items:
            notes.append("Released for all reports.")
            buttons.append(action("Withhold", "withhold", item, f"Withhold {name}", "bz-chip"))
        if decision.omitted_fields:
            fields = " and ".join(decision.omitted_fields)
            notes.append(f"Printed without its {fields}, where a client or a withheld item is named.")
        if notes:
            text = markup.render_tag("div", markup.render_tag("b", name), markup.render_hint(" ".join(notes)))
            rows.append(markup.render_tag("div", text, markup.render_tag("span", *buttons), kind="bz-offer"))
    return markup.render_tag("div", *rows, kind="bz-redactions") if rows else Markup()
