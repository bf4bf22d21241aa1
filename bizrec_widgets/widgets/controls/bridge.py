"""The invisible widget through which a view receives clicks and sends downloads."""

from collections.abc import Callable
from itertools import count
from typing import Any

from traitlets import Bool, Int

from bizrec_widgets.widgets.controls.script import ScriptWidget, read_script

Message = dict[str, Any]


class Bridge(ScriptWidget):
    """A message channel that persists across redraws, so that no click is sent to a closed widget."""

    _esm = read_script("bridge.js")
    framed = Bool(help="Whether its view is the outermost, which monitors the connection.").tag(sync=True)
    revision = Int(help="The update counter, by which the browser detects missed updates.").tag(sync=True)

    def __init__(self, on_message: Callable[[Message], None], framed: bool) -> None:
        """`on_message` receives the click and poll messages."""
        super().__init__(framed=framed)
        self._on_message = on_message
        self._download_ids = count(1)
        self._pending_downloads: dict[int, tuple[str, bytes]] = {}
        self.on_msg(self._dispatch_message)

    def download(self, name: str, content: bytes) -> None:
        """Start a file download in the browser."""
        download_id = next(self._download_ids)
        self._pending_downloads = {download_id: (name, content)}
        self.resend_download()

    def resend_download(self) -> None:
        """Send the latest file, unless the browser has acknowledged it. The browser ignores duplicates."""
        for download_id, (name, content) in self._pending_downloads.items():
            self.send({"kind": "download", "number": download_id, "name": name}, [content])

    def _dispatch_message(self, _widget: object, message: Message, _buffers: object) -> None:
        """Handle a download acknowledgement, and forward any other message."""
        if message["kind"] == "downloaded":
            self._pending_downloads.pop(message["number"], None)
        else:
            self._on_message(message)
