"""The company form of the open engagement. Entering another client never overwrites that engagement."""

from collections.abc import Iterable
from dataclasses import replace

from bizrec_widgets._utils import markup
from bizrec_widgets.advice.client import detach_customer, get_name_columns, has_user_entries, is_name_correction
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.widgets.controls.company_form import CompanyForm
from bizrec_widgets.widgets.controls.html import action
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.workspace.commands.engagements import is_default_name


class ClientForm(CompanyForm):
    """Edits `workspace.engagement`, and opens a separate engagement for a different client."""

    def __init__(self, panel: Panel, columns: Iterable[str]) -> None:
        """Create the inputs for `columns`, and register the action that turns a new client into a rename."""
        workspace = panel.workspace
        super().__init__(panel, columns, lambda: workspace.engagement, lambda value: workspace.change(engagement=value))
        panel.on("rename-client", self._rename_previous_client)

    def _switch_client(self, engagement: Engagement) -> None:
        """Resume the engagement of `engagement.customer` if one exists, or else open `engagement`."""
        workspace = self._workspace
        for name, existing in workspace.engagements.items():
            if engagement.customer is not None and existing.customer == engagement.customer:
                workspace.switch_engagement(name)
                return
        previous_name = workspace.engagement_name
        is_named_by_user = workspace.engagement.customer is not None and not is_default_name(previous_name)
        if is_named_by_user or has_user_entries(self._cases, workspace.engagement):
            workspace.new_engagement()
            self._panel.notify(f"This is a new engagement. “{previous_name}” is kept under Switch to.")
        workspace.engagement = engagement

    def _set_cell(self, column: str, text: str) -> None:
        """Set a column. A different name over a known customer's starts a new engagement, unless it is a correction."""
        workspace = self._workspace
        cases = self._cases
        if get_name_columns(cases)[:1] == [column] and not is_name_correction(cases, workspace.engagement, text):
            previous_name = workspace.engagement_name
            engagement = detach_customer(cases, workspace.engagement)
            rename = action(f"Rename {self._get_cell(column) or 'that client'} instead", "rename-client", previous_name)
            workspace.new_engagement()
            workspace.engagement = engagement
            notice = f"Another name starts a new engagement. “{previous_name}” is kept under Switch to. "
            self._panel.notify(markup.join_markup([notice, rename]))
        super()._set_cell(column, text)

    def _rename_previous_client(self, engagement_name: str) -> None:
        """Remove the engagement that was just created, and give its client name to the client of `engagement_name`."""
        workspace = self._workspace
        column = get_name_columns(self._cases)[0]
        client_name = self._get_cell(column)
        workspace.remove_engagement()
        workspace.switch_engagement(engagement_name)
        workspace.engagement = replace(
            workspace.engagement, company={**workspace.engagement.company, column: client_name}
        )
