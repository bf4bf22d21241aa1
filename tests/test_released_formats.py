"""The files in `tests/released` were written by version 0.2.0. Never regenerate them."""

import json
from pathlib import Path

import pandas as pd
import pytest

import bizrec_widgets as bz

RELEASED_DIRECTORY = Path(__file__).with_name("released")
MODEL_QUERIES = json.loads((RELEASED_DIRECTORY / "model-scores.json").read_bytes())


def assert_contains(actual, expected):
    """Assert equality, except that a mapping in `actual` may have keys that a later version added."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    else:
        assert actual == expected


def test_workspace_preserves_every_stored_value_of_version_2():
    path = RELEASED_DIRECTORY / "work-2.bizrec"
    expected = json.loads(path.read_bytes())
    del expected["work"]["selected_case"], expected["work"]["open_case"]  # View state, which is not saved.
    workspace = bz.Workspace(path)
    assert_contains(json.loads(workspace.saved_bytes()), expected)
    assert workspace.engagements["Dairy"].comment == "Start small."
    workspace.close()


def test_import_settings_reads_version_1():
    workspace = bz.Workspace()
    workspace.import_settings(RELEASED_DIRECTORY / "settings-1.json")
    expected = json.loads((RELEASED_DIRECTORY / "settings-1.json").read_bytes())["work"]
    assert_contains(json.loads(workspace.saved_bytes())["work"], expected)
    assert workspace.cases.item_aliases == {"order intake": "Revenue"}
    workspace.close()


@pytest.mark.parametrize("file_name", MODEL_QUERIES)
def test_load_model_reproduces_the_scores_of_version_1(file_name):
    model = bz.load_model(RELEASED_DIRECTORY / file_name)
    for query in MODEL_QUERIES[file_name]:
        ranking = model.recommend(n=5, **query["arguments"])
        assert dict(zip(ranking["item"], ranking["score"], strict=True)) == pytest.approx(query["scores"], rel=1e-4)


def test_load_applies_a_recipe_of_version_1():
    accounts = pd.DataFrame({"Account": ["Acme", "Bolt"], "Sector": ["Retail", "Energy"]})
    deals = pd.DataFrame(
        [("Acme", "Saw", "Won", "01/02/2025"), ("Acme", "Glue", "Lost", "03/04/2025")],
        columns=["Account", "Product", "Stage", "Date"],
    )
    cases = bz.load({"accounts": accounts, "deals": deals}, recipe=RELEASED_DIRECTORY / "recipe-1.json")
    assert cases.selections[["item", "date"]].to_numpy().tolist() == [["Glue", "2025-04-03"]]
    assert cases.schema.attributes == ()
