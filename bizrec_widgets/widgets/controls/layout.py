"""Layout containers and widget helpers that all panels share."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import ipywidgets as widgets

from bizrec_widgets._utils import markup


def create_vbox(*children: widgets.Widget, kind: str = "bz-main") -> widgets.VBox:
    """Return a vertical box. `kind` holds the CSS classes that set its width."""
    return widgets.VBox(children, _dom_classes=kind.split())


def create_column_layout(*children: widgets.Widget) -> widgets.HBox:
    """Return a box that places `children` side by side, and stacks them if the page is too narrow."""
    return widgets.HBox(children, _dom_classes=["bz-columns"])


def create_hbox(*children: widgets.Widget) -> widgets.HBox:
    """Return a horizontal box that wraps."""
    return widgets.HBox(children, _dom_classes=["bz-row"])


def create_heading(text: str, explanation: str = "") -> widgets.HTML:
    """Return a section heading, followed by `explanation` if it is not empty."""
    return widgets.HTML(markup.render_heading(text) + (markup.render_hint(explanation) if explanation else ""))


def escape_label(text: str) -> str:
    """Replace dollar signs and backslashes with their fullwidth forms, since JupyterLab typesets labels as LaTeX."""
    return text.replace("$", "\N{FULLWIDTH DOLLAR SIGN}").replace("\\", "\N{FULLWIDTH REVERSE SOLIDUS}")


def set_widget_visible(widget: widgets.Widget, visible: object = True) -> None:
    widget.layout.display = None if visible else "none"


class Control(widgets.HBox):
    """An input field with a help tooltip, an annotation beside it and a validation message under it."""

    def __init__(self, field: widgets.Widget, explanation: str = "", *beside: widgets.Widget) -> None:
        """`explanation` is the tooltip. The widgets in `beside` follow the field."""
        self.field = field
        self.has_rejected_text = False  # True while the field holds the text that `message` refers to.
        self._message = ""
        self._message_widget: widgets.HTML | None = None
        self._help_html = ""
        if explanation:
            tooltip = markup.render_tag("span", explanation, role="tooltip")
            self._help_html = markup.render_tag("span", "?", tooltip, kind="bz-help", tabindex=0)
        self._annotation_widget = widgets.HTML(self._render_annotation())
        super().__init__([field, *beside, self._annotation_widget], _dom_classes=["bz-control"])

    def annotate(self, *content: object) -> None:
        """Display `content`, such as a number or a sparkline, beside the field."""
        self._annotation_widget.value = self._render_annotation(*content)

    @property
    def message(self) -> str:
        """The validation error of the last entry, or ""."""
        return self._message

    @message.setter
    def message(self, text: str) -> None:
        """Show a message under the field, or clear it if `text` is empty."""
        self.has_rejected_text = False
        if text == self._message:
            return
        self._message = text
        if self._message_widget is None:  # Created lazily, since each widget slows the first paint.
            self._message_widget = widgets.HTML(_dom_classes=["bz-message"])
            self.set_trait("children", (*self.children, self._message_widget))
        self._message_widget.value = markup.render_tag("div", text, role="alert") if text else ""

    def _render_annotation(self, *content: object) -> str:
        """Return `content` followed by the help icon."""
        return (
            markup.render_tag("span", *content, self._help_html, kind="bz-aside") if content or self._help_html else ""
        )


def set_options(field: widgets.Dropdown, options: Sequence[Any], default: int = 0) -> None:
    """Replace a dropdown's options during a draw. A non-default selection is preserved if it is still an option."""
    if list(field.options) == list(options):
        return
    was_at_default = field.index == min(default, len(field.options) - 1)
    selected_value = field.value
    field.options = options
    values = [option[1] if isinstance(option, tuple) else option for option in options]
    if selected_value in values and not was_at_default:
        field.value = selected_value
    elif values:
        field.index = min(default, len(values) - 1)


def replace_children(box: widgets.Box, *children: widgets.Widget, keep: Iterable[widgets.Widget] = ()) -> None:
    """Set `box.children`, and close the removed widgets, except those in `keep` and their descendants."""
    previous_widgets = list(iter_widget_tree(box))
    box.children = children
    retained_widgets = {widget for root in (box, *keep) for widget in iter_widget_tree(root)}
    for widget in previous_widgets:
        if widget not in retained_widgets:
            _close_widget(widget)


def iter_widget_tree(widget: widgets.Widget) -> Iterator[widgets.Widget]:
    """Yield `widget` and all its descendants, in pre-order."""
    yield widget
    for child in getattr(widget, "children", ()):
        yield from iter_widget_tree(child)


def close_widget_trees(*roots: widgets.Widget) -> None:
    """Close `roots` and all their descendants."""
    for root in roots:
        for widget in list(iter_widget_tree(root)):
            _close_widget(widget)


def _close_widget(widget: widgets.Widget) -> None:
    """Close a widget with its layout and its style. ipywidgets keeps each of them alive until it is closed."""
    for part in (widget, getattr(widget, "layout", None), getattr(widget, "style", None)):
        if isinstance(part, widgets.Widget):
            part.close()
