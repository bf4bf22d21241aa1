"""Parse reports, and build case bases that contain confidential texts."""

import html
import io
import re
import zipfile

import openpyxl
import pandas as pd
import pptx

import bizrec_widgets as bz

SUFFIXES = [".html", ".xlsx", ".pptx"]


def extract_all_text(content):
    """Decode `content` as text, recursing into ZIP archives."""
    if not content.startswith(b"PK"):
        return html.unescape(content.decode(errors="ignore"))
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return "\n".join(extract_all_text(archive.read(name)) for name in archive.namelist())


def parse_report_lists(content, suffix, titles=("Recommended",)):
    """Return the (name, reason) of the items of each list in `titles`, in rank order."""
    return {title: [row[1:] for row in sorted(_ROW_PARSERS[suffix](content, title))] for title in titles}


def _parse_page_rows(content, title):
    section = content.decode().partition(f"<h2>{title}</h2>")[2].partition("</section>")[0]
    rows = re.findall(r'class="rank">(\d+)</span><div><h4>(.*?)</h4>.*?class="reason">(.*?)</p>', section)
    return [(int(rank), html.unescape(name), html.unescape(reason)) for rank, name, reason in rows]


def _parse_workbook_rows(content, title):
    headers, *rows = openpyxl.load_workbook(io.BytesIO(content))[title].values
    return [(row[0], row[1], row[headers.index("Reason")]) for row in rows]


def _parse_deck_rows(content, title):
    slides = [
        slide for slide in pptx.Presentation(io.BytesIO(content)).slides if slide.shapes.title.text.startswith(title)
    ]
    tables = [shape.table for slide in slides for shape in slide.shapes if shape.has_table]
    rows = [[cell.text.split("\n")[0] for cell in row.cells] for table in tables for row in table.rows]
    return [(int(row[0]), row[1], row[2]) for row in rows if row[0].isdigit()]


_ROW_PARSERS = {".html": _parse_page_rows, ".xlsx": _parse_workbook_rows, ".pptx": _parse_deck_rows}


def make_confidential_table(label_column="customer"):
    """Return twelve clients. `SECRETS` matches their confidential texts."""
    names = ["BP", "Novartis Pharma AG", "Total", *(f"Zq{index}name Holdings" for index in range(3, 12))]
    own_items = ["BP fuel card volume", "Novartis tender share", "Margin"]
    own_items += [f"Sales at Zq{index}name" for index in range(3, 12)]
    rows = [
        {
            "case_id": f"zq{index}id",
            label_column: name,
            "industry": ["Retail", "Energy"][index % 2],
            "goal": f"grow zqgoal{index} sales",
            "internal_remark": f"zqremark{index} pays late and haggles over every bill",
            "items": ["Total revenue", "=1+1", "<img src=x>", ["Footfall", "Grid load"][index % 2], own_items[index]],
        }
        for index, name in enumerate(names)
    ]
    return pd.DataFrame(rows)


ATTRIBUTES = {"industry": {"kind": "category"}, "goal": {"kind": "text"}}
SECRETS = re.compile(r"zq|\bBP\b|novartis|fuel card|tender share", re.IGNORECASE)


def make_confidential_cases():
    return bz.load(make_confidential_table(), {"label": "customer", "attributes": ATTRIBUTES})
