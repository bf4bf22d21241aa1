"""An HTML widget, and the action buttons and links that it can contain."""

from markupsafe import Markup
from traitlets import Unicode

from bizrec_widgets._utils.markup import render_tag
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.widgets.controls.script import ScriptWidget, read_script

OPEN_CASE = "open-case"


class Html(ScriptWidget):
    """Displays `value`, in which user text must be escaped. An update preserves the focus and the scroll position."""

    _esm = read_script("html.js")
    value = Unicode().tag(sync=True)

    def __init__(self, value: str = "") -> None:
        super().__init__(value=value)


def action(
    text: object,
    name: str,
    key: object = "",
    title: str | None = None,
    kind: str = "bz-link",
    repeats: bool = False,
    disabled: bool = False,
) -> Markup:
    """Return a button that calls the handler which the panel registered with `on(name, handler)`.

    The handler receives `key` as a string. Use a stable id, never an index, which a redraw may change.
    A double click counts once, unless the button `repeats`. `kind` is the CSS class.
    """
    return render_tag(
        "button",
        text,
        kind=kind,
        data_action=name,
        data_key=key,
        data_repeats="" if repeats else None,
        aria_disabled="true" if disabled else None,
        title=title,
        aria_label=title,
    )


def case_link(cases: CaseBase, case_id: str, text: object = None) -> Markup:
    """Return a link that opens the case, labelled with `text` or else the case's title."""
    if text is None:
        text = cases.titles[cases.case_ids.get_loc(case_id)]
    return action(text, OPEN_CASE, case_id)
