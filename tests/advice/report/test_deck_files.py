"""A deck contains no content from its template's slides, and LibreOffice renders it."""

import io
import re
import shutil
import subprocess
import zipfile

import pptx
import pytest
from pptx.dml.color import RGBColor
from pptx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from pptx.opc.package import Part
from pptx.opc.packuri import PackURI
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls

import bizrec_widgets as bz
from tests.advice.report.helpers import extract_all_text, parse_report_lists

ENGAGEMENT = bz.Engagement({"customer": "Acme", "process": "Sales"}, ["Revenue"], comment="Start small.")
NAMESPACES = nsdecls("a", "p", "r")
FIRM_NAME = "Northwind Advisory"


def add_part(source, name, content_type, relationship_type, content):
    part = Part(PackURI(name), content_type, source.package, content.encode())
    return part, source.relate_to(part, relationship_type)


def add_linked_shape(layout, slide, text):
    relationship_id = layout.part.relate_to(slide.part, RELATIONSHIP_TYPE.SLIDE)
    shape = parse_xml(f"""<p:sp {NAMESPACES}><p:nvSpPr><p:cNvPr id="90" name="Link">
        <a:hlinkClick r:id="{relationship_id}" action="ppaction://hlinksldjump" tooltip="Secret tooltip"/></p:cNvPr>
        <p:cNvSpPr/><p:nvPr/></p:nvSpPr><p:spPr><a:xfrm><a:off x="0" y="6500000"/><a:ext cx="3000000" cy="300000"/>
        </a:xfrm><a:prstGeom prst="rect"><a:avLst/></a:prstGeom></p:spPr>
        <p:txBody><a:bodyPr/><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>""")
    layout.shapes.element.insert(2, shape)


def add_slide_zoom(layout):
    _, image_id = add_part(layout.part, "/ppt/media/zoom.png", "image/png", RELATIONSHIP_TYPE.IMAGE, "Secret thumbnail")
    zoom = parse_xml(f"""<mc:AlternateContent {NAMESPACES}
        xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"
        xmlns:z="http://schemas.microsoft.com/office/powerpoint/2016/slidezoom">
        <mc:Choice Requires="z"><z:sldZm><a:blip r:embed="{image_id}"/></z:sldZm></mc:Choice></mc:AlternateContent>""")
    layout.shapes.element.insert(2, zoom)


@pytest.fixture(scope="module")
def template_path(tmp_path_factory):
    """An earlier client's deck. Every text that must not survive contains "Secret"."""
    deck = pptx.Presentation()
    master = deck.slide_master
    master.background.fill.solid()
    master.background.fill.fore_color.rgb = RGBColor(250, 245, 230)
    slides = [deck.slides.add_slide(deck.slide_layouts[1]) for _ in range(4)]
    for index, slide in enumerate(slides):
        slide.shapes.title.text = f"Secret slide {index}"
        slide.notes_slide.notes_text_frame.text = f"Secret notes {index}"
    add_linked_shape(master, slides[0], FIRM_NAME)
    add_linked_shape(deck.slide_layouts[2], slides[1], "Agenda")
    add_slide_zoom(deck.slide_layouts[3])
    deck.part.part_related_by(RELATIONSHIP_TYPE.VIEW_PROPS).relate_to(slides[2].part, RELATIONSHIP_TYPE.SLIDE)
    diagram, _ = add_part(
        master.part, "/ppt/diagrams/data1.xml", CONTENT_TYPE.DML_DIAGRAM_DATA, RELATIONSHIP_TYPE.DIAGRAM_DATA, ""
    )
    link_id = diagram.relate_to(slides[3].part, RELATIONSHIP_TYPE.SLIDE)
    diagram.blob = f'<dataModel {NAMESPACES}><a:hlinkClick r:id="{link_id}"/></dataModel>'.encode()
    modern_authors = "http://schemas.microsoft.com/office/2018/10/relationships/authors"
    for source, name, relationship_type in [
        (deck.part, "/ppt/commentAuthors.xml", RELATIONSHIP_TYPE.COMMENT_AUTHORS),
        (deck.part, "/ppt/authors.xml", modern_authors),
        (deck.part, "/customXml/item1.xml", RELATIONSHIP_TYPE.CUSTOM_XML),
        (master.part, "/ppt/tags/tag1.xml", RELATIONSHIP_TYPE.TAGS),
    ]:
        add_part(source, name, CONTENT_TYPE.XML, relationship_type, f'<entry name="Secret in {name}"/>')
    deck.notes_master.placeholders[0].text = "Secret header"
    for layout in (master, *deck.slide_layouts):
        layout.element.xpath("//p:sp[.//p:ph[@type='ftr']]//a:p")[0].add_r("Secret footer")
    path = tmp_path_factory.mktemp("template") / "firm.pptx"
    deck.save(path)
    return path


@pytest.fixture(scope="module")
def model(consultancy):
    return bz.Hybrid().fit(consultancy)


def test_deck_omits_all_content_of_the_template(model, template_path, tmp_path):
    content = bz.write_report(tmp_path / "new.pptx", model, ENGAGEMENT, template=template_path).read_bytes()
    assert len(set(re.findall(r"Secret [^<\"\n]+", extract_all_text(template_path.read_bytes())))) == 16
    assert re.findall(r"Secret [^<\"\n]+", extract_all_text(content)) == []
    assert FIRM_NAME in extract_all_text(content)
    deck = pptx.Presentation(io.BytesIO(content))
    names = zipfile.ZipFile(io.BytesIO(content)).namelist()
    assert len(names) == len(set(names))
    assert sum(name.startswith("ppt/slides/slide") for name in names) == len(deck.slides)
    for part in deck.part.package.iter_parts():
        assert set(re.findall(r'r:(?:id|embed)="(\w+)"', part.blob.decode(errors="ignore"))) <= set(part.rels)


# With CI set, tests/conftest.py turns this skip into a failure.
@pytest.mark.skipif(not all(map(shutil.which, ["soffice", "pdftotext"])), reason="Needs LibreOffice and pdftotext.")
@pytest.mark.parametrize("has_template", [False, True], ids=["default template", "firm template"])
def test_libreoffice_renders_every_slide(model, template_path, tmp_path, has_template):
    path = bz.write_report(tmp_path / "deck.pptx", model, ENGAGEMENT, template=template_path if has_template else None)
    profile_option = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile_option, "--headless", "--convert-to", "pdf", "--outdir", tmp_path, path]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "deck.pdf", "-"], encoding="utf-8")
    pages = [" ".join(page.split()) for page in text.split("\f")[:-1]]
    titles = [slide.shapes.title.text for slide in pptx.Presentation(path).slides]
    assert len(pages) == len(titles)
    assert all(title in page for title, page in zip(titles, pages, strict=True))
    item_names = [name for name, _ in parse_report_lists(path.read_bytes(), ".pptx")["Recommended"]]
    assert len(item_names) == 10
    assert [name for name in [*item_names, "Start small."] if name not in " ".join(pages)] == []
    assert {FIRM_NAME in page for page in pages} == {has_template}
