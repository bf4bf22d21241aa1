"""Uploaded files. They stay in memory, so that a killed kernel leaves none in the temporary directory."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

from bizrec_widgets.errors import InputError

_TEMP_DIRECTORY_PREFIX = "bizrec-upload-"


@dataclass(frozen=True, eq=False)
class Uploads:
    """The contents of uploaded files, by file name."""

    contents: Mapping[str, bytes]


@contextmanager
def open_source(source: object) -> Iterator[Any]:
    """Yield `source` in a form that `load` accepts. `Uploads` are written to a temporary directory for the duration."""
    if not isinstance(source, Uploads):
        yield source
        return
    with TemporaryDirectory(prefix=_TEMP_DIRECTORY_PREFIX) as directory:
        paths = [Path(directory, name) for name in source.contents]
        for path, content in zip(paths, source.contents.values(), strict=True):
            path.write_bytes(content)
        try:
            yield paths[0] if len(paths) == 1 else paths
        except InputError as error:
            error.args = (strip_temp_directory(str(error)),)
            raise


def strip_temp_directory(message: str) -> str:
    """Remove the temporary directory of an upload from the paths in `message`."""
    return re.sub(rf"{re.escape(str(Path(gettempdir(), _TEMP_DIRECTORY_PREFIX)))}\w+[/\\]", "", message)
