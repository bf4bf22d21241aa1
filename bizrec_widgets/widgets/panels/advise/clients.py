"""Controls that switch between engagements and store a finished one as a case."""

from functools import partial
from itertools import count

import ipywidgets as widgets

from bizrec_widgets.advice.client import get_client_cells, get_client_names
from bizrec_widgets.errors import InputError, pluralize
from bizrec_widgets.widgets.controls.layout import create_hbox, create_heading, set_options, set_widget_visible
from bizrec_widgets.widgets.panel import Panel


class EngagementControls:
    """Provides `switch_widgets`, shown above the client form, and `store_widgets`, shown below the report form."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._workspace = workspace = panel.workspace
        self._typed_ids: dict[str, str] = {}  # By engagement name.
        self._dropdown = widgets.Dropdown(description="Switch to", options=list(workspace.engagements))
        self._switch_control = panel.input(
            self._dropdown, lambda: workspace.engagement_name, workspace.switch_engagement
        )
        name_field = widgets.Text(description="Engagement", continuous_update=False)
        self._remove_button = panel.button(
            "Remove", "Remove this engagement. Undo brings it back.", workspace.remove_engagement
        )
        self.switch_widgets = [
            self._switch_control,
            panel.input(name_field, lambda: workspace.engagement_name, workspace.rename_engagement),
            create_hbox(
                panel.button("New client", "Start another engagement. This one is kept.", workspace.new_engagement),
                self._remove_button,
            ),
        ]
        case_id_field = widgets.Text(description="New case’s id", continuous_update=False)
        id_control = panel.input(case_id_field, self._get_case_id, self._set_case_id)
        keep_help = "Add the client and the accepted items to the cases, as a new case."
        update_help = "Change the known customer’s case to this description, and add the accepted items."
        self._update_button = panel.button("Update its case", update_help, self._confirm_update_case, at=id_control)
        self.store_widgets = [
            create_heading("When it is finished"),
            id_control,
            create_hbox(
                panel.button("Keep as a case", keep_help, self._confirm_add_case, at=id_control), self._update_button
            ),
        ]

    def draw(self) -> None:
        """Update the engagement names, and hide the controls that do not apply."""
        workspace = self._workspace
        set_options(self._dropdown, list(workspace.engagements))
        set_widget_visible(self._switch_control, len(workspace.engagements) > 1)
        set_widget_visible(self._remove_button, len(workspace.engagements) > 1)
        set_widget_visible(self._update_button, workspace.engagement.customer is not None)

    def _is_stored(self) -> bool:
        """Return whether the client already has a case in the engagement's partition."""
        cases = self._workspace.cases
        engagement = self._workspace.engagement
        if engagement.customer is None:
            return False
        partition = get_client_cells(cases, engagement).get(cases.schema.partition or "", "")
        return bool(cases.partitions[cases.positions([engagement.customer])[0]] == partition.casefold())

    def _get_case_id(self) -> str:
        """Return the typed id. The default is the first free id, or "" for a client that already has a case."""
        case_ids = self._workspace.cases.case_ids
        free_id = next(f"c{n}" for n in count(len(case_ids) + 1) if f"c{n}" not in case_ids)
        return self._typed_ids.get(self._workspace.engagement_name, "" if self._is_stored() else free_id)

    def _set_case_id(self, case_id: str) -> None:
        """Store the id that was typed for the open engagement."""
        self._typed_ids[self._workspace.engagement_name] = case_id

    def _confirm_add_case(self) -> None:
        """Ask to add a new case, or to update the client's existing case if no new id was typed."""
        workspace = self._workspace
        case_id = self._get_case_id().strip()
        if self._is_stored() and not case_id:
            self._confirm_update_case()
            return
        if not workspace.engagement.accepted:
            raise InputError("no item has been accepted yet, so there is nothing to keep.")
        if not case_id or case_id in workspace.cases.case_ids:
            raise InputError(f"the id {case_id!r} is blank or taken. Choose another.")
        name = next(iter(get_client_names(workspace.cases, workspace.engagement)), "this client")
        items = pluralize(len(workspace.engagement.accepted), "item")
        question = f"Add {name} as the new case {case_id}, with {items}?"
        if workspace.engagement.customer is not None:
            question += f" It already has the case {workspace.engagement.customer}, which stays as it is."
        self._panel.confirm(question, "Add it", partial(self._add_case, case_id))

    def _add_case(self, case_id: str) -> None:
        self._workspace.keep_case(case_id)
        self._panel.notify(f"Kept as the new case {case_id}.")

    def _confirm_update_case(self) -> None:
        workspace = self._workspace
        title = workspace.cases.titles[workspace.cases.positions([workspace.engagement.customer])[0]]
        question = f"{title} is already a case. Update it to this description, and add the accepted items?"
        self._panel.confirm(question, "Update it", partial(self._update_case, title))

    def _update_case(self, title: str) -> None:
        self._workspace.update_case()
        self._panel.notify(f"The case {title} was changed.")
