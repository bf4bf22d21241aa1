"""The header of a workbench or a standalone panel: the title, Undo and Redo, progress bars and banners."""

from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.attribute import Attribute
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.widgets.controls.html import action
from bizrec_widgets.workspace.workspace import Workspace

_CLOSED_MESSAGE = (
    "The cell that made this panel's workspace has been run again, or its workbench closed. "
    "This panel shows the earlier work, and follows nothing new. Run its cell again to join the others."
)
_DISCONNECTED_MESSAGE = (
    "The connection to Python is lost, so nothing here responds. Check that the workbench is still running."
)
_MAX_LISTED_ITEM_COUNT = 200


def render_header(workspace: Workspace) -> Markup:
    """Return the title bar, followed by any banners."""
    title = markup.render_tag("b", "Import")
    if workspace.store.has_cases:
        title = markup.render_tag("b", workspace.cases.title) + markup.render_hint(workspace.cases.summary)
    title_bar = markup.render_tag(
        "div",
        title,
        _render_save_status(workspace),
        _render_progress(workspace),
        _render_history_button("Undo", workspace.store.history.undo_label, workspace.store.history.can_undo),
        _render_history_button("Redo", workspace.store.history.redo_label, workspace.store.history.can_redo),
        kind="bz-title",
    )
    banners = [markup.render_tag("div", _DISCONNECTED_MESSAGE, kind="bz-lost")]
    banners += [
        _render_lost_measure(attribute) for attribute in workspace.cases.schema.attributes if attribute.lost_measure
    ]
    if workspace.closed:
        banners.append(markup.render_notes([_CLOSED_MESSAGE]))
    if workspace.error:
        banners.append(
            markup.render_tag(
                "div", workspace.error, " ", action("Dismiss", "dismiss-error"), kind="bz-error", role="alert"
            )
        )
    return markup.join_markup([title_bar, *banners])


def render_case_card(cases: CaseBase, case_id: str) -> Markup:
    """Return a card with a case's attribute values and items, for a view without a Data tab."""
    case_index = cases.case_ids.get_loc(case_id)
    cells = cases.cases.iloc[case_index]
    attribute_lines = [
        markup.render_tag("div", f"{format_column_title(column)}: {cell}") for column, cell in cells.items() if cell
    ]
    item_names = cases.item_names[cases.item_ids.get_indexer(cases.items_of(case_id))]
    items = " · ".join(item_names[:_MAX_LISTED_ITEM_COUNT])
    if len(item_names) > _MAX_LISTED_ITEM_COUNT:
        items += f" and {len(item_names) - _MAX_LISTED_ITEM_COUNT:,} more"
    title = markup.render_tag(
        "div", markup.render_tag("b", cases.titles[case_index]), action("Close", "close-case"), kind="bz-links"
    )
    return markup.render_tag("div", title, *attribute_lines, markup.render_hint(items), kind="bz-card", role="alert")


def _render_lost_measure(attribute: Attribute) -> Markup:
    """Return the banner that asks for `attribute`'s custom measure, and offers the built-in one."""
    text = (
        f"{attribute.name!r} was saved with your own measure {attribute.lost_measure!r}, and code is not saved. "
        f"Supply it with workspace.revise(editing.with_kind(workspace.cases, {attribute.name!r}, measure)), or "
    )
    button = action("Use the built-in measure", "accept-measure", attribute.name, kind="bz-chip")
    return markup.render_tag("div", text, button, kind="bz-note")


def _render_save_status(workspace: Workspace) -> Markup:
    """Return "Not saved" or the file name. The app asks for confirmation before leaving a page with
    `data-bz-unsaved`.
    """
    if workspace.unsaved or workspace.pending_import is not None:
        return markup.render_tag("span", "Not saved", kind="bz-hint bz-saving", data_bz_unsaved="")
    return markup.render_tag("span", workspace.file.name if workspace.file else "", kind="bz-hint bz-saving")


def _render_progress(workspace: Workspace) -> Markup:
    """Return a progress bar for each long job, and a Cancel link."""
    parts = [markup.render_bar(fraction_done, label) for label, fraction_done in workspace.progress.values()]
    if workspace.progress.keys() - {"live"}:
        parts.append(action("Cancel", "cancel-jobs"))
    return markup.render_tag("span", *parts, kind="bz-name bz-status", role="status")


def _render_history_button(text: str, transaction_label: str, is_enabled: bool) -> Markup:
    """Return the Undo or Redo button, with `transaction_label` in its tooltip."""
    title = f"{text}: {transaction_label}" if transaction_label else text
    return action(text, text.lower(), title=title, kind="bz-chip", repeats=True, disabled=not is_enabled)
