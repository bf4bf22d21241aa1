"""A slider whose front end reports user entries as messages, and never writes `value`."""

from collections.abc import Callable, Hashable
from typing import Any

from traitlets import Float, Int, List, Unicode, Union

from bizrec_widgets.errors import InputError
from bizrec_widgets.scoring.settings import Setting
from bizrec_widgets.widgets.controls.script import ScriptWidget, read_script


class Slider(ScriptWidget):
    """A range input and a readout. An *entry* is a number from the range input, or text typed into the readout.

    `on_entry(entry, drag_id)`, which `Binding` sets, receives each entry and returns whether it was accepted.
    """

    _esm = read_script("slider.js")
    value: Any = Union([Int(), Float()]).tag(sync=True)
    description = Unicode().tag(sync=True)
    scale: Any = List(help="The minimum, the maximum and the step.").tag(sync=True)

    def __init__(self, setting: Setting, value: float) -> None:
        super().__init__(description=setting.label, scale=list(setting.slider), value=value)
        self.setting = setting
        self.on_entry: Callable[[float | str, Hashable], bool] = lambda entry, drag_id: False
        self.on_msg(self._on_browser_message)

    def parse_entry(self, entry: float | str) -> float:
        """Return `entry`, a number or text with a decimal point or comma, as a validated value of the setting."""
        if isinstance(entry, str):
            try:
                entry = float(entry.replace(",", ".").replace("−", "-"))
            except ValueError:
                raise InputError(f"{entry!r} is not a number.") from None
        return self.setting.checked(self.setting.label, entry)

    def discard_entry(self) -> None:
        """Replace any text that was typed into the readout with the current value."""
        self.send({"discard": True})

    def _on_browser_message(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        """Forward an entry and acknowledge it. During a drag, the browser sends no other entry until then."""
        is_accepted = self.on_entry(message["entry"], message["drag"])
        self.send({"refused": not is_accepted})
