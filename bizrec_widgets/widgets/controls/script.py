"""The base class of the widgets that have a JavaScript module."""

from pathlib import Path
from typing import Any
from uuid import uuid4

from anywidget import AnyWidget
from traitlets import Unicode

STATIC_DIRECTORY = Path(__file__).parents[1] / "static"


class ScriptWidget(AnyWidget):
    """A widget whose `_esm` comes from `read_script`. The script uses `widget_id` to reconnect after a load timeout."""

    widget_id = Unicode().tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        """Generate the id before the widget is sent to the browser."""
        widget_id = uuid4().hex
        super().__init__(model_id=widget_id, widget_id=widget_id, **traits)


def read_script(file_name: str) -> str:
    """Return the source of a module in `static`. Given a path, anywidget might start a file watcher thread."""
    return "".join((STATIC_DIRECTORY / part).read_text(encoding="utf-8") for part in ("slow_start.js", file_name))
