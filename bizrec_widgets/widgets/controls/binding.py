"""Two-way binding of an input widget to the workspace state. Only user entries are written to the state."""

from collections.abc import Callable, Hashable
from typing import Any

import ipywidgets as widgets

from bizrec_widgets.errors import InputError
from bizrec_widgets.widgets.controls.layout import Control
from bizrec_widgets.widgets.controls.slider import Slider
from bizrec_widgets.widgets.view import View

_UNKNOWN = object()  # As `_displayed_value`, it makes the next `sync` overwrite the field.
_TEXT_ENTRY_WIDGETS = (widgets.Text, widgets.Textarea, Slider)


class Binding:
    """Synchronises one control with one value of the state."""

    def __init__(self, view: View, control: Control, read: Callable[[], Any], write: Callable[[Any], object]) -> None:
        """`read` returns the value from the state, and `write` changes the state."""
        self.control = control
        self._view = view
        self._read = read
        self._write = write
        self._displayed_value: object = _UNKNOWN
        control.field.observe(self._on_field_change, "value")
        if isinstance(control.field, Slider):
            control.field.on_entry = self._submit_entry

    def sync(self) -> None:
        """Display the state's value if it changed. Otherwise keep the field's value, which may be a newer entry."""
        value = self._read()
        if self._displayed_value is _UNKNOWN or value != self._displayed_value:
            if self._displayed_value is not _UNKNOWN:
                self.control.message = ""
            self.control.field.value = value
            self._displayed_value = value

    def _on_field_change(self, change: Any) -> None:
        """Submit the field's new value, unless `sync` or `Panel.draw` set it."""
        with self._view.workspace.store.batch():
            if self._view.workspace.store.is_drawing:
                self._displayed_value = _UNKNOWN
            else:
                self._submit_entry(change.new)

    def _submit_entry(self, entry: Any, drag_id: Hashable = None) -> bool:
        """Write `entry` in one transaction, and return whether it was accepted. Rejected text stays in the field."""
        field = self.control.field

        def write_entry() -> None:
            self._write(field.parse_entry(entry) if isinstance(field, Slider) else entry)

        with self._view.workspace.store.batch():
            label = f"Change {field.description}" if getattr(field, "description", "") else ""
            error = self._view.run_handler(write_entry, label, drag_id=drag_id, error_control=self.control)
            is_text_entry = isinstance(field, _TEXT_ENTRY_WIDGETS) and isinstance(entry, str)
            if isinstance(error, InputError) and is_text_entry:
                self.control.has_rejected_text = True
            else:
                self._displayed_value = _UNKNOWN
            return error is None
