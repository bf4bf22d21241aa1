"""Open an empty presentation from the firm's template or from the default one."""

import io
import zipfile
from typing import Any, NamedTuple

import pptx
from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.enum.text import MSO_ANCHOR
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.presentation import Presentation
from pptx.slide import SlideLayout
from pptx.util import Inches, Pt

from bizrec_widgets.advice.report.deck.scrubbing import drop_properties, scrub_presentation
from bizrec_widgets.errors import InputError

_TITLE_TYPES = {PP_PLACEHOLDER.TITLE, PP_PLACEHOLDER.CENTER_TITLE}
_FOOTER_TYPES = {PP_PLACEHOLDER.DATE, PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.SLIDE_NUMBER}
_BODY_TYPES = {PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.OBJECT}
_THEME_COLOURS = {b"4F81BD": b"1F6FB5", b"1F497D": b"14304D", b"EEECE1": b"F2F6FA"}  # accent, dark and light
_COVER_STYLE = f"""<a:lstStyle {nsdecls("a")}><a:lvl1pPr marL="0" indent="0" algn="l"><a:buNone/>
<a:defRPr><a:solidFill><a:schemeClr val="bg1"/></a:solidFill></a:defRPr></a:lvl1pPr></a:lstStyle>"""
_MAX_UNCOMPRESSED_BYTES = 200 * 2**20


class Box(NamedTuple):
    """A rectangle on a slide, in points."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def from_shape(cls, shape: Any) -> Box:
        """Return the bounding box of `shape`."""
        return cls(shape.left.pt, shape.top.pt, shape.width.pt, shape.height.pt)

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def to_pptx_lengths(self) -> list[Pt]:
        return [Pt(points) for points in self]


class Template(NamedTuple):
    """A presentation without slides, its cover and content layouts, and the area for content."""

    presentation: Presentation
    cover_layout: SlideLayout
    content_layout: SlideLayout
    area: Box


def open_template(content: bytes | None) -> Template:
    """Open the .pptx or .potx file `content` without its slides, or the default template if it is None."""
    presentation = _create_default_presentation() if content is None else _load_firm_presentation(content)
    layouts = [layout for layout in presentation.slide_layouts if _find_placeholders(layout, _TITLE_TYPES)]
    if not layouts:
        raise InputError("the template has no layout with a title. Add one under View ▸ Slide Master in PowerPoint.")
    cover_layouts = [layout for layout in layouts if _find_placeholders(layout, {PP_PLACEHOLDER.SUBTITLE})]
    content_layouts = [
        layout
        for layout in layouts
        if _find_placeholders(layout, {PP_PLACEHOLDER.TITLE}) and layout not in cover_layouts
    ]
    content_layout = min(content_layouts or layouts, key=_rank_content_layout)
    return Template(
        presentation, (cover_layouts or layouts)[0], content_layout, _compute_content_area(presentation, content_layout)
    )


def _find_placeholders(layout: Any, placeholder_types: set[PP_PLACEHOLDER]) -> list[Any]:
    """Return the placeholders of a layout or master that have one of `placeholder_types` and a non-zero height."""
    return [
        shape for shape in layout.placeholders if shape.placeholder_format.type in placeholder_types and shape.height
    ]


def _rank_content_layout(layout: SlideLayout) -> tuple[bool, int]:
    """Return a sort key that prefers layouts with the title at the top, then those with the fewest placeholders."""
    title = Box.from_shape(_find_placeholders(layout, _TITLE_TYPES)[0])
    slide_height = layout.part.package.presentation_part.presentation.slide_height.pt
    return title.bottom > slide_height / 3, len(list(layout.placeholders)) - len(
        _find_placeholders(layout, _FOOTER_TYPES)
    )


def _compute_content_area(presentation: Any, layout: SlideLayout) -> Box:
    """Return the master's body area, clipped to avoid the title and footers of `layout`."""
    width = presentation.slide_width.pt
    height = presentation.slide_height.pt
    bodies = _find_placeholders(layout.slide_master, _BODY_TYPES)
    area = Box.from_shape(bodies[0]) if bodies else Box(0.06 * width, 0.2 * height, 0.88 * width, 0.7 * height)
    title = Box.from_shape(_find_placeholders(layout, _TITLE_TYPES)[0])
    footer_tops = [shape.top.pt for shape in _find_placeholders(layout, _FOOTER_TYPES) if shape.top.pt > height / 2]
    top = max(area.top, min(title.bottom, height / 3))
    bottom = min(area.bottom, 0.95 * height, *footer_tops)
    return Box(area.left, top, area.width, max(bottom - top, height / 2))


def _load_firm_presentation(content: bytes) -> Presentation:
    """Open a template and keep only its design."""
    try:
        presentation = pptx.Presentation(_convert_to_pptx(content))
        scrub_presentation(presentation)
    except zipfile.BadZipFile, KeyError, ValueError, SyntaxError:
        raise InputError("the template is not a PowerPoint file. Save it as .pptx or .potx.") from None
    return presentation


def _convert_to_pptx(content: bytes) -> io.BytesIO:
    """Change the content type of a .potx file to that of .pptx. The formats differ in nothing else."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(result, "w") as target:
        if sum(member.file_size for member in source.infolist()) > _MAX_UNCOMPRESSED_BYTES:
            raise zipfile.BadZipFile
        for name in source.namelist():
            part = source.read(name)
            if name == "[Content_Types].xml":
                part = part.replace(b"presentationml.template.main", b"presentationml.presentation.main")
            target.writestr(name, part)
    return result


def _create_default_presentation() -> Presentation:
    """Return python-pptx's blank presentation in 16:9, with the colours of the HTML report."""
    presentation: Any = pptx.Presentation()
    presentation.slide_width = Inches(13.333)
    presentation.slide_height = Inches(7.5)
    master = presentation.slide_master
    for layout in list(presentation.slide_layouts):
        if layout.name not in ("Title Slide", "Title and Content", "Title Only"):
            presentation.slide_layouts.remove(layout)
    theme = master.part.part_related_by(RELATIONSHIP_TYPE.THEME)
    for old, new in _THEME_COLOURS.items():
        theme.blob = theme.blob.replace(old, new)
    title_style = master.element.xpath("p:txStyles/p:titleStyle/a:lvl1pPr")[0]
    title_style.set("algn", "l")
    title_font = master.element.xpath("p:txStyles/p:titleStyle/a:lvl1pPr/a:defRPr")[0]
    title_font.attrib.update({"sz": "2800", "b": "1"})
    master.element.xpath("p:txStyles/p:titleStyle//a:schemeClr")[0].set("val", "tx2")
    _move_placeholders(
        master, [Box(48, 24, 864, 58), Box(48, 90, 864, 408), *(Box(48 + 288 * n, 504, 288, 24) for n in range(3))]
    )
    cover = presentation.slide_layouts[0]
    _move_placeholders(cover, [Box(72, 150, 816, 150), Box(72, 304, 816, 60)])
    cover.background.fill.solid()
    cover.background.fill.fore_color.theme_color = MSO_THEME_COLOR.TEXT_2
    for shape, anchor in zip(cover.placeholders, (MSO_ANCHOR.BOTTOM, MSO_ANCHOR.TOP), strict=False):
        shape.text_frame.vertical_anchor = anchor
        list_style = shape.element.xpath(".//a:lstStyle")[0]
        list_style.getparent().replace(list_style, parse_xml(_COVER_STYLE))
    drop_properties(presentation)
    return presentation


def _move_placeholders(layout: Any, boxes: list[Box]) -> None:
    """Move the first placeholders of a layout or a master to `boxes`."""
    for shape, box in zip(layout.placeholders, boxes, strict=False):
        shape.left, shape.top, shape.width, shape.height = box.to_pptx_lengths()
