"""Suggest from meaning, with a real sentence model and without the extra `meaning`."""

import pytest
from playwright.sync_api import expect

from bizrec_widgets.embeddings import sentence_model

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def request_suggestion(notebook_page):
    notebook_page.find_visible("[data-action=edit-measure][data-key=trade]").click()
    notebook_page.click("Suggest from meaning")


@pytest.fixture
def trade_page(blank_page):
    blank_page.run_python(f"""
        import pandas as pd
        trades = ["Banking", "Finance", "Farming", "Agriculture", "Airlines", "Education"] * 3
        items = ["Loans;Rent", "Loans;Tax", "Yield;Rent", "Yield;Tax", "Fuel;Rent", "Grades;Tax"] * 3
        frame = pd.DataFrame({{"case_id": range(18), "trade": trades, "items": items}})
        schema = {{"model": {MODEL!r}, "attributes": {{"trade": {{"kind": "category"}}}}}}
    """)
    return blank_page.show_view("bz.Workbench(bz.load(frame, schema))")


def test_sentence_model_fills_similarity_table(trade_page):
    pytest.importorskip("tokenizers")
    sentence_model.download(MODEL)
    request_suggestion(trade_page)
    expect(trade_page.find_visible("[data-action=take-table]")).to_be_visible()
    trade_page.find_visible("[data-action=take-table]").click()
    pairs = trade_page.wait_until_idle().run_python("workspace.hybrid.first.measures['trade'].pairs")
    closest_pairs = {frozenset(pair[:2]) for pair in sorted(pairs, key=lambda pair: -pair[2])[:2]}
    assert closest_pairs == {frozenset(["Banking", "Finance"]), frozenset(["Farming", "Agriculture"])}


def test_without_the_extra_no_download_is_offered(trade_page):
    trade_page.run_python("""
        from unittest.mock import patch
        patcher = patch("bizrec_widgets.embeddings.sentence_model._LIBRARIES", ["no_such_library"])
        patcher.start()
    """)
    try:
        request_suggestion(trade_page)
        expect(trade_page.page.get_by_text("needs the extra 'meaning'").filter(visible=True)).to_be_visible()
        expect(trade_page.find_visible("[data-action=confirm]")).to_have_count(0)
    finally:
        trade_page.run_python("patcher.stop()")
