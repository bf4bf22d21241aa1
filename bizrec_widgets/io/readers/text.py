"""Decode text files, and verify the result where the code page was assumed."""

import re
from pathlib import Path
from typing import NamedTuple

from bizrec_widgets.errors import InputError
from bizrec_widgets.io.readers.reading import read_bytes
from bizrec_widgets.io.recipe import ENCODINGS

_UNICODE_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# The non-ASCII letters of the languages that Windows-1252 covers.
_ALPHABETS = ("àâæçéèêëîïôœùûüÿ", "äöüßéè", "àáâãçéêíóôõúüñ", "àèéìíòóùï", "åäöéæøü", "áðéíóúýþæö", "šžõäöü")
# Other code pages have letters where Windows-1252 has these symbols.
_WORD = re.compile(r"(?:[^\W\d_]|[£¥©®¯\ufffd]|(?<=[^\W\d_])[¿¡±¶§‡‰])+")
_MAX_SAMPLE_LINE_COUNT = 2000


class DecodedText(NamedTuple):
    """A file's text, and the encoding that it was read in."""

    text: str
    encoding: str


class EncodingError(InputError):
    """A file's letters are implausible in the assumed code page. `labels` shows them in each of `ENCODINGS`."""

    def __init__(self, content: bytes, file: str, row: int) -> None:
        """Store `problem` without the remedy, since the screen shows a choice of encodings instead."""
        self.problem = f"this is not UTF-8, and in Windows-1252 it reads {content.decode('cp1252', 'replace')!r}."
        samples = {name: content.decode(name, "replace") for name in ENCODINGS if name != "utf-16"}
        names = sorted(samples, key=lambda name: "\ufffd" in samples[name])
        self.labels = {name: f"{ENCODINGS[name]}: {samples[name]}" for name in names}
        remedy = "Name its encoding, such as encoding='cp1250', or save it as UTF-8."
        super().__init__(f"{self.problem} {remedy}", file=file, row=row)


def read_text(path: Path, encoding: str | None = None) -> DecodedText:
    """Decode a file as Unicode, or else in `encoding` (default: Windows-1252). An invalid byte becomes U+FFFD."""
    import chardet  # Slow to import.

    content = read_bytes(path)
    code_page = encoding or "cp1252"
    try:
        detected = chardet.detect(
            content,
            max_bytes=len(content) + 1,
            include_encodings=[*_UNICODE_ENCODINGS, code_page],
            no_match_encoding=code_page,
            compat_names=False,
        )["encoding"]
    except ValueError, TypeError, AttributeError:
        raise InputError(f"there is no encoding {encoding!r}. Name one such as 'cp1250'.", file=str(path)) from None
    if detected is None:
        raise InputError("this is not text. Save it as CSV or as .xlsx.", file=str(path))
    if detected == "cp1252" and not encoding:
        _check_western_letters(content, str(path))
    return DecodedText(content.decode(detected, "replace").removeprefix("\ufeff"), detected.replace("ascii", "utf-8"))


def _check_western_letters(content: bytes, source: str) -> None:
    """Raise `EncodingError` if over a fifth of the accented words fit no alphabet of Windows-1252."""
    lines = [(number, line) for number, line in enumerate(content.splitlines(), 1) if not line.isascii()]
    words = {
        word: number
        for number, line in reversed(lines[:_MAX_SAMPLE_LINE_COUNT])
        for word in _WORD.findall(line.decode("cp1252", "replace"))
        if len(word) > 2 and not word.isascii()
    }
    implausible = [word for word in words if not _is_western_word(word)]
    if 5 * len(implausible) > len(words):
        number = min(words[word] for word in implausible)
        cells = re.findall(rb'[^,;\t"]+', dict(lines)[number])
        raise EncodingError(b", ".join(cell[:60] for cell in cells if not cell.isascii())[:120], source, number)


def _is_western_word(word: str) -> bool:
    """Return whether the accents of `word` come from one alphabet, and no capital one follows a small letter."""
    accents = {letter for letter in word.lower().rstrip("®©") if not letter.isascii()}
    return any(accents.issubset(alphabet) for alphabet in _ALPHABETS) and not re.search("[a-z][À-ÞŠŽŸ]", word)
