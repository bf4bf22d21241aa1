"""Reduce a presentation to its design. A firm's template is often an earlier client's deck."""

from typing import Any

from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.opc.oxml import serialize_part_xml
from pptx.opc.package import XmlPart
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls, nsuri, qn

# Both are allow lists, so that parts added by other programs or by later versions of PowerPoint are dropped too.
_DESIGN_RELATIONSHIP_TYPES = {
    RELATIONSHIP_TYPE.SLIDE_MASTER,
    RELATIONSHIP_TYPE.THEME,
    RELATIONSHIP_TYPE.TABLE_STYLES,
    RELATIONSHIP_TYPE.FONT,
    RELATIONSHIP_TYPE.PRES_PROPS,
}
_DESIGN_ELEMENT_TAGS = {
    qn(f"p:{name}") for name in ("sldMasterIdLst", "sldSz", "notesSz", "embeddedFontLst", "kinsoku", "defaultTextStyle")
}
# Masters and layouts can embed any kind of object, so there the links to an earlier deck's content are listed.
_CONTENT_RELATIONSHIP_TYPES = {
    RELATIONSHIP_TYPE.SLIDE,
    RELATIONSHIP_TYPE.NOTES_SLIDE,
    RELATIONSHIP_TYPE.COMMENTS,
    RELATIONSHIP_TYPE.TAGS,
    RELATIONSHIP_TYPE.CUSTOM_XML,
}
_RELATIONSHIP_ATTRIBUTES = f"@*[namespace-uri() = '{nsuri('r')}']"
# A zoom is a thumbnail of a slide, with a fallback picture that links to it.
_ZOOMS = (
    "//*[local-name() = 'AlternateContent']"
    "[.//*[local-name() = 'sldZm' or local-name() = 'sectionZm' or local-name() = 'summaryZm']]"
)
_FOOTER_RUNS = "//p:sp[p:nvSpPr/p:nvPr/p:ph[@type = 'ftr' or @type = 'dt']]//a:r"


def scrub_presentation(presentation: Any) -> None:
    """Remove everything from `presentation` but its masters, layouts, themes, table styles and fonts."""
    drop_properties(presentation)
    for element in list(presentation.element):
        if element.tag not in _DESIGN_ELEMENT_TAGS:
            presentation.element.remove(element)
    relationships = presentation.part.rels
    for key, relationship in list(relationships.items()):
        if relationship.reltype not in _DESIGN_RELATIONSHIP_TYPES:
            relationships.pop(key)
        elif relationship.reltype == RELATIONSHIP_TYPE.PRES_PROPS:  # Required, but it can name slides and files.
            relationship.target_part.blob = serialize_part_xml(parse_xml(f"<p:presentationPr {nsdecls('p')}/>"))
    # python-pptx saves every reachable part, so one remaining link would keep a slide and its notes.
    for part in list(presentation.part.package.iter_parts()):
        _scrub_part(part)


def drop_properties(presentation: Any) -> None:
    """Remove the file's author, titles and preview picture."""
    relationships = presentation.part.package._rels
    for key, relationship in list(relationships.items()):
        if relationship.reltype != RELATIONSHIP_TYPE.OFFICE_DOCUMENT:
            relationships.pop(key)


def _scrub_part(part: Any) -> None:
    """Remove the links to slides, the slide thumbnails and the footer text from `part`."""
    link_ids = {key for key, link in part.rels.items() if link.reltype in _CONTENT_RELATIONSHIP_TYPES}
    if isinstance(part, XmlPart):
        root = part._element
        # "Apply to All" copies a deck's footer into its masters and layouts. The new slides do not display it.
        for run in root.xpath(_FOOTER_RUNS):
            run.getparent().remove(run)
    elif link_ids:
        root = parse_xml(part.blob)
    else:
        return
    referenced_ids = set(root.xpath(f"//{_RELATIONSHIP_ATTRIBUTES}"))
    links = [value.getparent() for value in root.xpath(f"//{_RELATIONSHIP_ATTRIBUTES}") if value in link_ids]
    for element in [*links, *root.xpath(_ZOOMS)]:
        element.getparent().remove(element)
    orphaned_ids = referenced_ids - set(root.xpath(f"//{_RELATIONSHIP_ATTRIBUTES}"))
    for key in (link_ids | orphaned_ids) & set(part.rels):
        part.rels.pop(key)
    if not isinstance(part, XmlPart):
        part.blob = serialize_part_xml(root)
