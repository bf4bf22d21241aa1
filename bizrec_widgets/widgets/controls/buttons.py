"""The registry of a view's buttons, which resolves a click by id even after a form has been rebuilt."""

from collections.abc import Callable
from itertools import count
from zlib import crc32

import ipywidgets as widgets


class ButtonRegistry:
    """Creates buttons whose id is the CSS class `bz-id-<text hash>-<serial number>`, which the bridge reports."""

    def __init__(self) -> None:
        self._buttons_by_id: dict[str, widgets.Button] = {}
        self._serial_numbers = count()

    def create_button(
        self, text: str, tooltip: str, on_click: Callable[[], object], is_primary: bool
    ) -> widgets.Button:
        text_hash = crc32(f"{text}\n{tooltip}".encode())
        button_id = f"bz-id-{text_hash}-{next(self._serial_numbers)}"
        button = widgets.Button(
            description=text,
            tooltip=tooltip,
            button_style="primary" if is_primary else "",
            _dom_classes=["bz-button", button_id],
        )
        button.on_click(lambda _: on_click())
        self._buttons_by_id = {
            other_id: other for other_id, other in self._buttons_by_id.items() if other.comm is not None
        }
        self._buttons_by_id[button_id] = button
        return button

    def click_button(self, button_id: str) -> None:
        """Click the button with `button_id`. If a rebuild closed it, click the newest one with the same text hash."""
        prefix = button_id[: button_id.rindex("-") + 1]
        candidates = {
            other_id: button
            for other_id, button in self._buttons_by_id.items()
            if other_id.startswith(prefix) and button.comm is not None
        }
        if candidates:
            candidates.get(button_id, list(candidates.values())[-1]).click()
