import io
import re
import zipfile

import openpyxl
import pandas as pd
import pptx
import pytest
from pptx.util import Inches

import bizrec_widgets as bz
from bizrec_widgets.advice.report import holdout_summary
from tests.advice.report.helpers import SUFFIXES, extract_all_text, make_confidential_cases, parse_report_lists

COMPANY = {"customer": "Acme", "process": "Sales", "industry": "Energy", "target_group": "top management"}
CLIENT = bz.Engagement(
    COMPANY, ["Revenue", "Month"], ["Region"], existing=["Month"], comment="Start small.\nThen grow."
)


@pytest.fixture(scope="module")
def model(consultancy):
    return bz.Hybrid().fit(consultancy)


def read_slide_titles(path):
    return [slide.shapes.title.text for slide in pptx.Presentation(path).slides]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_report_lists_items_and_reasons_without_jargon(model, suffix, tmp_path):
    policy = bz.RedactionPolicy(is_catalogue_released=True)
    content = bz.write_report(tmp_path / f"r{suffix}", model, CLIENT, n=25, policy=policy).read_bytes()
    expected = bz.Advice(model, CLIENT).reasons(25)
    assert parse_report_lists(content, suffix)["Recommended"] == list(
        zip(expected["name"], expected["reason"], strict=True)
    )
    text = extract_all_text(content)
    assert all(words in text for words in ("Recommendations for Acme", "Then grow.", "Target group", "Declined"))
    assert not re.findall(r"target_group|\bMAP\b|[Vv]erbosity|leave-one-out|Learned correction", text)


def test_report_orders_sections_from_summary_to_appendix(model, tmp_path):
    page = bz.write_report(tmp_path / "r.html", model, CLIENT).read_text(encoding="utf-8")
    sections = ["Summary", "About you", "Agreed", "Recommended", "Already in place", "Declined", "Appendix"]
    assert re.findall("<h2>(.*?)</h2>", page) == sections
    assert page.index("Start small.") < page.index("About you")
    assert re.findall("<h3>(.*?)</h3>", page.partition("<h2>Recommended")[2])[:2] in (
        ["KPI", "Dimension"],
        ["Dimension", "KPI"],
    )
    titles = read_slide_titles(bz.write_report(tmp_path / "r.pptx", model, CLIENT))
    assert titles[:4] == ["Recommendations for Acme", "Summary", "Agreed", "Recommended"]
    assert titles[-1].startswith("Appendix")


def test_workbook_lists_item_ids_by_rank_with_a_separate_restock_sheet(wholesale, tmp_path):
    model = bz.Linear().fit(wholesale)
    book = openpyxl.load_workbook(bz.write_report(tmp_path / "r.xlsx", model, bz.Engagement(customer="s002"), n=4))
    for sheet, listing in (("Recommended", "new"), ("To restock", "own")):
        advice = model.recommend(customer="s002", n=4, listing=listing)
        rows = [row[:3] for row in book[sheet].values]
        assert rows == [("Rank", "Item", "Item id"), *zip(range(1, 5), advice["name"], advice["item"], strict=True)]


def test_report_escapes_markup_and_formulas(tmp_path):
    model = bz.Hybrid().fit(make_confidential_cases())
    engagement = bz.Engagement({"customer": "<script>x</script>", "goal": "=2+2"}, comment="=A1 \x01 <a href=x>")
    page = bz.write_report(tmp_path / "r.html", model, engagement).read_text(encoding="utf-8")
    assert "&lt;img src=x&gt;" in page
    assert not re.search(r"<(script|img|link|a)\b", page)
    book = openpyxl.load_workbook(bz.write_report(tmp_path / "r.xlsx", model, engagement))
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert {"=1+1", "=2+2"} <= {cell.value for cell in cells}
    assert not [cell for cell in cells if cell.data_type == "f"]
    assert read_slide_titles(bz.write_report(tmp_path / "r.pptx", model, engagement))[0].endswith("<script>x</script>")


def test_deck_overflows_long_text_to_continuation_slides(tmp_path):
    items = pd.DataFrame({"item": [f"Item {index} " + "with a long name " * 30 for index in range(30)]})
    items = items.assign(category=["A", "B", "C"] * 10, description="A definition that goes on. " * 40)
    cases = pd.DataFrame({"case_id": ["a", "b"], "items": [items["item"].tolist()] * 2})
    model = bz.Popular().fit(bz.load({"cases": cases, "items": items}, {}))
    engagement = bz.Engagement(comment="A long comment. " * 300 + "The end.")
    path = bz.write_report(tmp_path / "r.pptx", model, engagement, n=30)
    deck = pptx.Presentation(path)
    for shape in (shape for slide in deck.slides for shape in slide.shapes):
        assert shape.top + shape.height <= deck.slide_height
        assert shape.left + shape.width <= deck.slide_width
    assert len(parse_report_lists(path.read_bytes(), ".pptx")["Recommended"]) == 30
    assert {"Summary (continued)", "Recommended (continued)"} <= set(read_slide_titles(path))
    assert "The end." in extract_all_text(path.read_bytes())


@pytest.mark.parametrize("suffix", [".pptx", ".potx"])
def test_deck_uses_the_template_design_without_its_slides(model, suffix, tmp_path):
    template = pptx.Presentation()
    template.slide_master.name = "Our house style"
    template.core_properties.subject = "For Zq Holdings"
    slide = template.slides.add_slide(template.slide_layouts[1])
    slide.shapes.title.text = "Recommendations for Zq Holdings"
    slide.notes_slide.notes_text_frame.text = "Zq pays late"
    template.save(saved := io.BytesIO())
    content_type = b"template.main" if suffix == ".potx" else b"presentation.main"
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(tmp_path / f"firm{suffix}", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"presentation.main", content_type))
    path = bz.write_report(tmp_path / "r.pptx", model, CLIENT, template=tmp_path / f"firm{suffix}")
    deck = pptx.Presentation(path)
    assert (deck.slide_master.name, deck.slide_width) == ("Our house style", Inches(10))
    assert [slide.slide_layout.name for slide in deck.slides][:2] == ["Title Slide", "Title Only"]
    assert "Zq " not in extract_all_text(path.read_bytes())


def test_write_report_rejects_invalid_arguments(model, tmp_path):
    (tmp_path / "firm.pptx").write_text("not a deck")
    invalid_calls = [
        ("r.docx", {}, "end the report's name"),
        ("firm.pptx", {}, "this file exists"),
        ("firm.pptx", {"template": tmp_path / "firm.pptx", "overwrite": True}, "Choose another name"),
        ("r.pptx", {"template": tmp_path / "firm.pptx"}, "not a PowerPoint file"),
        ("r.pptx", {"template": tmp_path / "none.pptx"}, "cannot be read"),
        ("r.html", {"template": tmp_path / "firm.pptx"}, "for PowerPoint"),
        ("r.html", {"view": "all"}, "view must be"),
        ("r.html", {"n": 0}, "n must be"),
    ]
    for name, options, message in invalid_calls:
        with pytest.raises(bz.InputError, match=message):
            bz.write_report(tmp_path / name, model, CLIENT, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["firm.pptx"]


def test_appendix_reports_only_cross_sell_hits_for_a_dated_customer(wholesale, tmp_path):
    result = bz.Experiment(wholesale, bz.TimeSplit(60), ["precision@10"]).run({"it": bz.Linear(), "all": bz.Popular()})
    hits = 10 * result.trials.groupby(["task", "recommender"], observed=True)["precision@10"].mean()
    assert hits["restock", "it"] > hits["cross-sell", "it"] + 1
    path = bz.write_report(tmp_path / "r.html", bz.Linear().fit(wholesale), bz.Engagement(customer="s002"))
    page = path.read_text(encoding="utf-8")
    assert f"{hits['cross-sell', 'it']:.1f} were right on average" in page
    assert f"got {hits['cross-sell', 'all']:.1f} right" in page


def test_appendix_uses_a_surrogate_instead_of_an_expensive_refit(consultancy, tmp_path, monkeypatch):
    training_sizes = []

    def train(cases):
        training_sizes.append(len(cases))
        return lambda query, items: {"Revenue": 1.0}

    monkeypatch.setattr(holdout_summary, "_MAX_REFIT_SELECTION_COUNT", 100)
    path = bz.write_report(tmp_path / "r.html", bz.Custom(train).fit(consultancy), bz.Engagement({"process": "Sales"}))
    assert training_sizes == [len(consultancy)]
    assert "not for the one that made your list" in path.read_text(encoding="utf-8")
