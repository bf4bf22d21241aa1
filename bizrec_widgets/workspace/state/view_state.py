"""View state: what the panels display. It is not saved and is not part of the undo history."""

from dataclasses import dataclass, replace
from typing import Any

from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.workspace.state import validation
from bizrec_widgets.workspace.state.history import State

VIEW_VALIDATORS: dict[str, validation.Validator[Any]] = {
    "selected_case": validation.make_optional_validator(validation.validate_case_id),
    "open_case": validation.make_optional_validator(validation.validate_case_id),
    "what_if": validation.make_optional_validator(validation.validate_engagement),
}


@dataclass(frozen=True)
class ViewState:
    """`Workspace` exposes and documents each field as a trait."""

    selected_case: str | None = None
    open_case: str | None = None
    what_if: Engagement | None = None

    def replace_validated(self, cases: CaseBase, /, **values: object) -> ViewState:
        """Return a copy with `values`, each validated against `cases`."""
        return replace(self, **{name: VIEW_VALIDATORS[name](value, cases) for name, value in values.items()})

    def drop_stale_values(self, previous_view: ViewState, before: State, after: State) -> ViewState:
        """Return a copy without the values that the transition from `before` to `after` has invalidated.

        A what-if query derives from the open engagement, so it expires when that engagement's query or the cases
        change, unless it was set since `previous_view`.
        """
        case_ids = after.cases.case_ids
        has_same_origin = (
            after.cases is before.cases
            and after.work.engagement_name == before.work.engagement_name
            and after.work.engagement.options() == before.work.engagement.options()
        )
        what_if = self.what_if if has_same_origin or self.what_if is not previous_view.what_if else None
        if what_if is not None and what_if.customer is not None and what_if.customer not in case_ids:
            what_if = None
        return ViewState(
            self.selected_case if self.selected_case in case_ids else None,
            self.open_case if self.open_case in case_ids else None,
            what_if,
        )
