"""A button that uploads files from the browser to the kernel."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from traitlets import Bool, Int, Unicode

from bizrec_widgets._utils import limits
from bizrec_widgets.errors import InputError
from bizrec_widgets.widgets.controls.script import ScriptWidget, read_script
from bizrec_widgets.widgets.view import View

_BYTES_PER_MEGABYTE = 2**20


class Upload(ScriptWidget):
    """Calls `on_upload({name: content})` in one transaction. Files stay in memory, so a crash leaves none on disk."""

    _esm = read_script("upload.js")
    label = Unicode().tag(sync=True)
    explanation = Unicode().tag(sync=True)
    accept = Unicode().tag(sync=True)
    multiple = Bool().tag(sync=True)
    most_bytes = Int(limits.MAX_FILE_MB * _BYTES_PER_MEGABYTE).tag(sync=True)
    max_saved_work_bytes = Int(limits.MAX_SAVED_FILE_MB * _BYTES_PER_MEGABYTE).tag(sync=True)

    def __init__(
        self,
        view: View,
        label: str,
        explanation: str,
        on_upload: Callable[[dict[str, bytes]], None],
        accept: str = "",
        multiple: bool = True,
    ) -> None:
        """`accept` lists the suffixes that the browser's dialog offers, such as ".pptx,.potx"."""
        super().__init__(label=label, explanation=explanation, accept=accept, multiple=multiple)
        self._on_upload_end = view.gesture(self._complete_upload, label)
        self._on_upload = on_upload
        self._contents: dict[str, bytearray] = {}
        self.on_msg(self._on_browser_message)

    def _on_browser_message(self, _: object, message: dict[str, Any], buffers: list[memoryview]) -> None:
        """Handle the start of an upload, a chunk of a file, or the end."""
        if message["step"] == "start":
            self._contents = {}
        elif message["step"] == "piece":
            content = self._contents.setdefault(Path(message["name"]).name, bytearray())
            content.extend(b"".join(buffers))
        else:
            self._on_upload_end(message["size"], message.get("is_saved_work", False))
            self.send("done")

    def _complete_upload(self, size_bytes: int, is_saved_work: bool) -> None:
        """Check the size limit and that all `size_bytes` were received, and then call `on_upload`."""
        files = {name: bytes(content) for name, content in self._contents.items()}
        self._contents = {}
        max_megabytes = limits.MAX_SAVED_FILE_MB if is_saved_work else limits.MAX_FILE_MB
        limits.check_limit(max_megabytes, math.ceil(size_bytes / _BYTES_PER_MEGABYTE), "megabytes")
        if sum(map(len, files.values())) != size_bytes:
            raise InputError("the upload broke off. Try it again.")
        if files:
            self._on_upload(files)
