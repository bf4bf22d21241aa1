"""Auto with a stub sentence model that embeds all words of a topic identically."""

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.recommenders.auto import item_text
from bizrec_widgets.recommenders.auto.holdings import semantic_scores

TOPICS = [
    ("churn", "attrition", "Abwanderung"),
    ("stock", "inventory", "Lager"),
    ("wages", "salaries", "Lohn"),
    ("defects", "faults", "Ausschuss"),
]


@pytest.fixture(autouse=True)
def sentence_model(monkeypatch):
    def embed(texts, _):
        vectors = np.array([[sum(word in text for word in topic) + 0.1 for topic in TOPICS] for text in texts])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    for module in (item_text, semantic_scores):
        monkeypatch.setattr(module, "embed", embed)


def make_topic_cases(case_count, **schema):
    """Return cases that hold "basics" and their topic's item. No case has the topic "defects" or a "new" item."""
    topics = [TOPICS[number % 3][0] for number in range(case_count)]
    cases = pd.DataFrame(
        {"case_id": range(case_count), "goal": topics, "items": [["basics", topic] for topic in topics]}
    )
    items = pd.DataFrame(
        [
            ("basics", "Basics", ""),
            *((topic[0], topic[0], "") for topic in TOPICS[:3]),
            ("new1", "KPI 1", "Counts the faults"),
            ("new2", "KPI 2", "Value of the inventory"),
        ],
        columns=["item", "name", "description"],
    )
    return bz.load({"cases": cases, "items": items}, {"attributes": {"goal": {"kind": "text"}}, **schema})


@pytest.mark.parametrize("case_count", [3, 45])
def test_auto_ranks_a_new_item_by_its_description(case_count):
    model = bz.Auto().fit(make_topic_cases(case_count, model="stand-in"))
    defects_scores, stock_scores = (
        model.recommend({"goal": goal}, n=None).set_index("item").score for goal in ("Ausschuss", "Lager")
    )
    assert defects_scores["new1"] > defects_scores["new2"]
    assert stock_scores["new2"] > stock_scores["new1"]
    assert defects_scores["new1"] > 3 * stock_scores["new1"]


def test_auto_matches_a_goal_by_its_synonym():
    model = bz.Auto().fit(make_topic_cases(45, model="stand-in"))
    for topic in TOPICS[:3]:
        assert model.recommend({"goal": topic[2]}, ["basics"]).item[0] == topic[0]


def test_auto_omits_new_items_without_a_sentence_model():
    assert not bz.Auto().fit(make_topic_cases(6)).recommend({"goal": "faults"}, n=None).item.str.startswith("new").any()
