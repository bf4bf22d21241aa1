"""Writers accept any text in every format, escape formulas, and reject oversized tables early."""

import csv
import io
import zipfile
from xml.etree import ElementTree

import networkx as nx
import pandas as pd
import pytest
import xlsxwriter

import bizrec_widgets as bz
from bizrec_widgets._utils import serialization
from bizrec_widgets.campaign.export import encode_campaign
from bizrec_widgets.explanation.graph.walk_view import serialize_graphml
from tests.advice.report.helpers import SUFFIXES, extract_all_text

INVALID_XML_TEXT = "\x01\x1b\ufffe\uffff\ud83d"
FORMULA_NAMES = ["x;=1+1", "x;=1+1;y", 'x;"=1+1', "x\t@SUM(A1)", "x\n+1+1", "x,=1+1", "=1+1", "-1+1", "x;-1+1"]


@pytest.fixture(scope="module")
def cases():
    items = [f"Saw{INVALID_XML_TEXT}blade", "Glue", "Drill"]
    frame = pd.DataFrame(
        {
            "case_id": [f"c{index}" for index in range(9)],
            "customer": [f"Client {index}" for index in range(9)],
            "sector": pd.Series([f"Retail{INVALID_XML_TEXT}", "Energy", "Mining"] * 3, dtype=object),
            "items": [items, items[:2], items] * 3,
        }
    )
    return bz.load(frame, {"label": "customer", "attributes": {"sector": {"kind": "category"}}})


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_report_accepts_invalid_xml_characters(cases, tmp_path, suffix):
    company = {"customer": f"Acme{INVALID_XML_TEXT}", "sector": f"Retail{INVALID_XML_TEXT}"}
    engagement = bz.Engagement(company, ["Glue"], comment=f"Start{INVALID_XML_TEXT}small")
    path = bz.write_report(tmp_path / f"report{suffix}", bz.Popular().fit(cases), engagement)
    assert all(word in extract_all_text(path.read_bytes()) for word in ("Saw", "blade", "Start", "small"))
    if suffix != ".html":
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.endswith(".xml"):
                    ElementTree.fromstring(archive.read(name))


@pytest.mark.parametrize("suffix", [".bizrec", ".xlsx"])
def test_save_round_trip_preserves_invalid_xml_characters(cases, tmp_path, suffix):
    assert list(bz.load(cases.save(tmp_path / f"cases{suffix}")).item_ids) == list(cases.item_ids)


def test_workspace_round_trip_preserves_lone_surrogates(cases, tmp_path):
    workspace = bz.Workspace(cases)
    workspace.change(engagement=bz.Engagement(comment="half \ud83d", notes="\\\udc00 é"))
    reopened = bz.Workspace(workspace.wait().save(tmp_path / "work.bizrec")).wait()
    assert (reopened.engagement.comment, reopened.engagement.notes) == ("half \ud83d", "\\\udc00 é")


def test_graphml_replaces_invalid_xml_characters():
    graph = nx.Graph([(f"Saw{INVALID_XML_TEXT}".removesuffix("\ud83d"), "Glue")])
    assert set(nx.read_graphml(io.BytesIO(serialize_graphml(graph)))) == {"Saw  \ufffd\ufffd", "Glue"}


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_csv_cell_starts_a_formula_with_any_delimiter(delimiter):
    table = pd.DataFrame({"customer": FORMULA_NAMES, "rank": 1, "name": FORMULA_NAMES, "chance": 0.5})
    text = encode_campaign(table, ".csv").decode("utf-8-sig")
    cells = [cell for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) for cell in row]
    assert [cell for cell in cells if cell.startswith(tuple("=@+-"))] == []


def test_csv_quotes_text_and_leaves_other_values_unchanged():
    table = pd.DataFrame(
        {"customer": ["-5", "007"], "rank": [1, 2], "name": ["Nuts; bolts", "A-B"], "score": [-0.5, 1]}
    )
    expected_lines = ["customer,rank,name,score", '"-5",1,"Nuts; bolts",-0.5', '"007",2,"A-B",1.0']
    assert encode_campaign(table, ".csv").decode("utf-8-sig").splitlines() == expected_lines


def test_oversized_sheet_is_rejected_before_workbook_is_built(cases, tmp_path, monkeypatch):
    monkeypatch.delattr(xlsxwriter, "Workbook")
    with pytest.raises(bz.InputError, match=r"1,048,576 rows.*Save it as \.csv"):
        encode_campaign(pd.DataFrame({"rank": range(2**20)}), ".xlsx")
    monkeypatch.setattr(serialization, "MAX_SHEET_ROW_COUNT", 20)
    with pytest.raises(bz.InputError, match=r"'selections' has 24 rows.*Save it as \.bizrec"):
        cases.save(tmp_path / "cases.xlsx")
