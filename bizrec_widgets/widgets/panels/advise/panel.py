"""The Advise panel: describe a client, accept or reject recommended items, and export a report."""

from functools import partial
from pathlib import Path

import ipywidgets as widgets

from bizrec_widgets._utils import markup
from bizrec_widgets.advice.client import get_name_columns, get_query_columns
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.advice.proposal import VIEWS, View
from bizrec_widgets.model.model import Model
from bizrec_widgets.scoring.recommender import require_items
from bizrec_widgets.widgets.controls.html import Html
from bizrec_widgets.widgets.controls.layout import (
    create_column_layout,
    create_hbox,
    create_heading,
    create_vbox,
    set_options,
)
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.advise.client_form import ClientForm
from bizrec_widgets.widgets.panels.advise.clients import EngagementControls
from bizrec_widgets.widgets.panels.advise.lists import (
    Listing,
    compute_listing,
    explain_listed_item,
    prepare_model,
    render_lists,
)
from bizrec_widgets.widgets.panels.advise.notes import NotesForm
from bizrec_widgets.widgets.panels.advise.report_form import ReportForm
from bizrec_widgets.widgets.panels.advise.similar import SimilarCases

_MAX_LIST_LENGTH = 100


class Advise(Panel):
    """Describe a client, get recommendations for it, and export its report.

    While the selected method is being fitted, or if fitting fails, the panel shows the hybrid's recommendations and a
    notice.

    Parameters
    ----------
    source : Workspace, CaseBase or path, optional
        A shared workspace, or the data to create one from. Defaults to the sample.

    Attributes
    ----------
    listing : Listing or None
        The displayed recommendations. Its `proposal` has the lists, each with its `Advice`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> workspace = bz.Workspace()
    >>> workspace.adviser = "Hybrid"
    >>> panel = bz.Advise(workspace).wait()
    >>> len(panel.listing.proposal.lists[0].items)
    10
    >>> panel.close()
    >>> workspace.close()
    """

    reads = ("engagement", "engagements", "engagement_name", "adviser", "hybrid", "comparison", "redaction_policy")
    stylesheet = Path(__file__).with_name("advise.css")

    def setup(self) -> None:
        """Initialise the view state that persists when the cases change."""
        self.listing: Listing | None = None
        self._expanded_item: str | None = None
        self._view: View = "one"
        self._length = 10
        self._report_form = ReportForm(self)
        self._notes_form = NotesForm(self)
        self.on("why", self._toggle_details)

    def build(self) -> list[widgets.Widget]:
        """Lay out the client on the left, and the advice, the similar cases and the report on the right."""
        workspace = self.workspace
        cases = require_items(workspace.cases)
        self.listing = None
        self._fitted_keys: set[tuple[object, ...]] = set()
        self.form = ClientForm(self, [*get_name_columns(cases), *get_query_columns(cases)])
        self.on("accept", partial(self.form.set_item_decision, verdict=True))
        self.on("reject", partial(self.form.set_item_decision, verdict=False))
        self._engagement_controls = EngagementControls(self)
        self._similar_cases = SimilarCases(self)
        self._method_dropdown = widgets.Dropdown(
            description="Method", options=list(workspace.work.get_available_advisers())
        )
        view_dropdown = widgets.Dropdown(description="Show", options=[(title, view) for view, title in VIEWS.items()])
        length_field = widgets.BoundedIntText(description="Items", min=1, max=_MAX_LIST_LENGTH)
        options_row = create_hbox(
            self.input(self._method_dropdown, lambda: workspace.adviser, partial(setattr, workspace, "adviser")),
            self.input(view_dropdown, lambda: self._view, partial(setattr, self, "_view")),
            self.input(length_field, lambda: self._length, partial(setattr, self, "_length")),
        )
        options_row.add_class("bz-advice-choices")
        self._status = Html()
        self.list = Html()
        client = create_vbox(
            *self._engagement_controls.switch_widgets,
            create_heading("The client"),
            *self.form.widgets,
            *self._notes_form.build(self.form),
            kind="bz-side bz-narrow bz-client",
        )
        advice = create_vbox(
            options_row,
            self._status,
            self.list,
            *self._report_form.build(),
            *self._engagement_controls.store_widgets,
            kind="bz-advice",
        )
        similar = create_vbox(*self._similar_cases.widgets, kind="bz-similar")
        return [create_column_layout(client, create_vbox(create_column_layout(advice, similar)))]

    def draw(self) -> None:
        """Request the lists in the background, and show the latest ones."""
        workspace = self.workspace
        set_options(self._method_dropdown, list(workspace.work.get_available_advisers()))
        self.form.draw()
        self._engagement_controls.draw()
        model, status = self._resolve_model()
        job = self.job(
            compute_listing,
            model,
            workspace.engagement,
            self._length,
            self._view,
            workspace.redaction_policy,
            worker="edit",
        )
        self.listing = job.value
        self._status.value = markup.render_notes(
            [*status, *(self.listing.proposal.advice.notes if self.listing else ())]
        )
        self._draw_lists()
        self._similar_cases.draw(model)
        self._notes_form.draw()
        self._report_form.draw(self.listing, self._length, self._view)

    def _draw_lists(self) -> None:
        """Show the lists, with the explanation of the expanded item."""
        if self.listing is None:
            self.list.value = ""
            return
        details = None
        if self._expanded_item is not None:
            job = self.job(explain_listed_item, self.listing.proposal, self._expanded_item, worker="edit")
            details = job.value if job.current else None
        self.list.value = self.memo(render_lists, self.listing, self._expanded_item, details)

    def _resolve_model(self) -> tuple[Model, list[str]]:
        """Return the selected model and no notices, or the hybrid and a notice if the selected one is not fitted."""
        workspace = self.workspace
        selected_model = workspace.model(workspace.work.adviser_recommender)
        if not selected_model.recommender.needs_refit_for_absent_cases:
            return selected_model, []
        # The required fit depends on the partition, the view, and whether the client is a known customer.
        engagement = workspace.engagement
        partition = workspace.cases.schema.partition
        company = {partition: engagement.company[partition]} if partition and partition in engagement.company else {}
        fit_key = (selected_model.recommender, *company.values(), engagement.customer is None, self._view == "restock")
        if fit_key in self._fitted_keys:
            return selected_model, []
        example = Engagement(company, customer=engagement.customer)
        job = self.job(prepare_model, selected_model, example, self._view, worker="learn")
        if job.current and job.value:
            self._fitted_keys.add(fit_key)
            return selected_model, []
        status = "is still learning. Meanwhile" if job.running else "has not learned from these cases, so"
        return workspace.model(workspace.hybrid), [f"{workspace.adviser} {status} this is the hybrid’s advice."]

    def _toggle_details(self, item: str) -> None:
        self._expanded_item = None if item == self._expanded_item else item
