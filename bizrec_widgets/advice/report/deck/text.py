"""Write slide text and estimate its size. Font metrics are unavailable, so the estimates are conservative."""

import math
import unicodedata
from collections.abc import Sequence
from textwrap import shorten, wrap
from typing import NamedTuple

from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.text import PP_ALIGN
from pptx.text.text import TextFrame
from pptx.util import Pt

from bizrec_widgets._utils.serialization import sanitize_xml_text

_LINE_SPACING = 1.22
_NARROW_CHARACTERS = frozenset("fijlrtI.,;:!'’()/|- ")


class Style(NamedTuple):
    """A paragraph style. It uses theme colours, so that it follows the firm's template."""

    size: float
    bold: bool = False
    colour: MSO_THEME_COLOR = MSO_THEME_COLOR.TEXT_1
    brightness: float = 0.0
    space_before: float = 0.0
    alignment: PP_ALIGN = PP_ALIGN.LEFT


class Paragraph(NamedTuple):
    """A text in one style."""

    text: str
    style: Style

    def estimate_height(self, width: float) -> float:
        """Return the height in points when wrapped to `width` points."""
        line_length = width / self.style.size / (1.07 if self.style.bold else 1)
        line_count = 1
        used_width = 0.0
        for word in self.text.split():
            length = sum(map(_estimate_character_width, word))
            if used_width and used_width + length > line_length:
                line_count += 1
                used_width = 0
            line_count += math.ceil(length / line_length) - 1
            used_width += length % line_length + _estimate_character_width(" ")
        return self.style.space_before + line_count * self.style.size * _LINE_SPACING

    def split_into_chunks(self, max_length: int) -> list[Paragraph]:
        """Split at word boundaries into chunks of at most `max_length` characters, which can overflow to another
        slide.
        """
        return [Paragraph(piece, self.style) for piece in wrap(self.text, max_length)]


def _estimate_character_width(character: str) -> float:
    """Return the width of `character` as a fraction of the font size, for a font such as Arial."""
    if character in _NARROW_CHARACTERS:
        return 0.32
    if character in "mwMW@%" or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.72 if character.isupper() else 0.57


def truncate_text(text: str, max_length: int) -> str:
    """Truncate `text` to `max_length`, at a sentence end if one is late enough, else at a word boundary.

    >>> truncate_text("Sales less returns. It excludes taxes and fees.", 30)
    'Sales less returns.'
    """
    if len(text) <= max_length:
        return text
    sentence_end = text.rfind(". ", max_length // 3, max_length)
    if sentence_end > 0:
        return text[: sentence_end + 1]
    truncated = shorten(text, max_length, placeholder="…")
    return truncated if len(truncated) > max_length // 2 else text[: max_length - 1] + "…"


def estimate_total_height(paragraphs: Sequence[Paragraph], width: float) -> float:
    """Return the height in points of `paragraphs`, stacked and wrapped to `width`."""
    return sum(paragraph.estimate_height(width) for paragraph in paragraphs)


def write_paragraphs(frame: TextFrame, paragraphs: Sequence[Paragraph]) -> None:
    """Write `paragraphs` to the empty text frame `frame`."""
    for index, (text, style) in enumerate(paragraphs):
        paragraph = frame.add_paragraph() if index else frame.paragraphs[0]
        paragraph.alignment = style.alignment
        paragraph.space_before = Pt(style.space_before)
        run = paragraph.add_run()
        run.text = sanitize_xml_text(text) or " "  # An empty run would leave the line at the template's size.
        run.font.size = Pt(style.size)
        run.font.bold = style.bold
        run.font.color.theme_color = style.colour
        run.font.color.brightness = style.brightness
