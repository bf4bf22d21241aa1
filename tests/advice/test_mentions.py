import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.advice.mentions import extraction
from bizrec_widgets.advice.mentions.extraction import add_company_value, mentions
from bizrec_widgets.cases import editing

ITEMS = ["Revenue", "Revenue growth", "Umsatz", "Customer churn", "Inventory, Net", "IT cost", "Delivery"]


@pytest.fixture(scope="module")
def cases():
    rows = [
        ("a", "Secret AG", "Retail", 120, "board;staff", "win more customers", ITEMS[:4]),
        ("b", "Hidden AG", "Energy", 900, "board", "lower the stock", ITEMS[3:]),
    ]
    frame = pd.DataFrame(rows, columns=["case_id", "name", "industry", "employees", "readers", "goal", "items"])
    kinds = {"industry": "category", "employees": "number", "readers": "set", "goal": "text"}
    return bz.load(frame, {"label": "name", "attributes": {name: {"kind": kind} for name, kind in kinds.items()}})


def list_mentions(cases, text):
    return list(mentions(cases, text)[["column", "value"]].itertuples(index=False, name=None))


def test_mentions_finds_values_and_items_in_a_paragraph(cases):
    text = "Founded in 1990, an energy firm of 1,200 employees. They want to win new customers.\nThe board has revenue."
    assert set(list_mentions(cases, text)) == {
        ("industry", "Energy"),
        ("employees", "1200"),
        ("readers", "board"),
        ("goal", "They want to win new customers."),
        ("items", "Revenue"),
    }


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("the growth of revenues", ["Revenue growth"]),
        ("Revenue. Growth is slow", ["Revenue"]),
        ("custmer churn and late deliveries", ["Customer churn", "Delivery"]),
        ("they count the inventory", ["Inventory, Net"]),
        ("IT costs are high", ["IT cost"]),
        ("it costs a lot, says Secret AG", []),
        ("", []),
    ],
)
def test_mentions_tolerates_word_order_plurals_and_typos(cases, text, items):
    assert list_mentions(cases, text) == [("items", item) for item in items]


def test_mentions_resolves_the_alias_of_a_merged_item(cases):
    merged = editing.with_items_merged(cases, "Revenue", ["Umsatz"])
    table = mentions(merged, "Der Umsatz fehlt")
    assert table[["value", "passage", "match"]].to_numpy().tolist() == [["Revenue", "Umsatz", "alias"]]


def test_mentions_matches_by_embedding_with_a_sentence_model(cases, monkeypatch):
    def embed(texts, model):
        """Return one-hot vectors, equal only for "losing clients" and "Customer churn"."""
        keys = ["Customer churn" if text == "losing clients" else text for text in texts]
        return np.array([np.eye(64)[index_by_text.setdefault(key, len(index_by_text))] for key in keys])

    index_by_text = {}
    monkeypatch.setattr(extraction, "embed", embed)
    assert list_mentions(cases, "They are losing clients") == []
    monkeypatch.setattr(type(cases), "sentence_model", "any")
    table = mentions(cases.without([]), "They are losing clients")
    assert table[["value", "passage", "match"]].to_numpy().tolist() == [["Customer churn", "losing clients", "meaning"]]


def test_add_company_value_extends_a_set_and_replaces_a_category(cases):
    engagement = bz.Engagement({"industry": "Retail", "readers": "staff"})
    engagement = add_company_value(
        cases, add_company_value(cases, engagement, "industry", "Energy"), "readers", "board"
    )
    assert engagement.company == {"industry": "Energy", "readers": "staff;board"}
