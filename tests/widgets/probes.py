"""Find and use a panel's controls from Python."""

import ipywidgets as widgets

from bizrec_widgets.widgets.controls.layout import Control, iter_widget_tree


def find_field(view, label):
    """Return the input whose label is `label`, ignoring case."""
    return next(
        widget
        for widget in iter_widget_tree(view)
        if getattr(widget, "description", "").casefold() == label.casefold() and not isinstance(widget, widgets.Button)
    )


def find_control(view, label):
    """Return the `Control` that wraps the input with `label` and holds its validation message."""
    input_widget = find_field(view, label)
    return next(
        widget for widget in iter_widget_tree(view) if isinstance(widget, Control) and widget.field is input_widget
    )


def click_button(view, text):
    buttons = (widget for widget in iter_widget_tree(view) if isinstance(widget, widgets.Button))
    next(button for button in buttons if button.description == text).click()


def get_view_text(view):
    """Return all HTML and typed text in `view`, excluding stylesheets."""
    values = (getattr(widget, "value", None) for widget in iter_widget_tree(view))
    return "".join(value for value in values if isinstance(value, str) and not value.startswith("<style>"))
