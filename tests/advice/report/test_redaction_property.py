"""Rare items with arbitrary text reach no report and no exported settings, before and after edits."""

import random
import string
from dataclasses import dataclass

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.advice.redaction.redactor import WITHHELD
from bizrec_widgets.cases import editing
from tests.advice.report.helpers import SUFFIXES, extract_all_text

ALPHABETS = [
    string.ascii_lowercase,
    string.digits,
    "äöüéñßçøå",
    "абвгдежзиклм",
    "华联销售额利润率客户",
    "ابتثجحخدذر",
    "🐙🦊🌵🚲🎻",
]
TEMPLATES = ["{}", "Revenue {}", "{} margin", "<b>{}</b>", "={}", 'a "{}" & b', "x{}2025", "{}, net"]
COMMON_ITEMS = ["Revenue", "Margin", "Waste", "Footfall", "Backlog"]
CUSTOMER_COUNT = 9
RARE_ITEM_COUNT = 8


@dataclass
class CanaryDataset:
    cases: bz.CaseBase
    rare_items: list[str]
    secrets: list[str]  # Each is a random substring of a text that fewer than three customers hold.


def make_canary_dataset(rng):
    """Return cases whose rare items also occur in definitions, diagrams, clusters, rules and the taxonomy."""
    secrets = []

    def draw_text():
        secrets.append("".join(rng.choices(rng.choice(ALPHABETS), k=14)))
        return rng.choice(TEMPLATES).format(secrets[-1])

    columns = ["item", "name", "category", "subcategory", "description"]
    rare = pd.DataFrame([[draw_text() for _ in columns] for _ in range(RARE_ITEM_COUNT)], columns=columns)
    rare_items = rare["item"].tolist()
    # Digits and symbols are no words, so only names with letters can be recognised inside another text.
    quotable = [name for name, secret in zip(rare["name"], secrets[1::5], strict=True) if secret.isalpha()]
    common = pd.DataFrame({"item": COMMON_ITEMS, "category": "Core"})
    common["description"] = [f"See also: {rng.choice([*quotable, 'nothing'])}." for _ in COMMON_ITEMS]

    # Each customer has three cases, so that a rare item may have six holding cases.
    cases = pd.DataFrame(
        [
            (f"k{index}{suffix}", f"Firm {index}", "AB"[index % 2])
            for index in range(CUSTOMER_COUNT)
            for suffix in "xyz"
        ],
        columns=["case_id", "customer", "segment"],
    ).assign(branch="Trade")
    selections = [(case_id, item) for case_id in cases["case_id"] for item in rng.sample(COMMON_ITEMS, 4)]
    for item in rare_items:
        holders = [f"Firm {index}" for index in rng.sample(range(CUSTOMER_COUNT), rng.randint(1, 2))]
        selections += [(case_id, item) for case_id in cases["case_id"][cases["customer"].isin(holders)]]
    item_sets = [(name, member) for item, name in rare[["item", "name"]].to_numpy() for member in (item, "Revenue")]
    rules = [(scope, "segment", "A;B") for scope in [*rare_items, *rare["category"][[0, 4, 6, 7]], "Revenue"]]
    tables = {
        "cases": cases,
        "items": pd.concat([rare, common]).fillna(""),
        "selections": pd.DataFrame(selections, columns=["case_id", "item"]),
        "diagrams": pd.DataFrame(item_sets, columns=["diagram", "item"]),
        "clusters": pd.DataFrame(item_sets, columns=["cluster", "item"]),
        "rules": pd.DataFrame(rules, columns=["item", "attribute", "allowed"]),
        "taxonomy": pd.DataFrame({"node": ["Trade", rare["name"][0]], "parent": ["", "Trade"]}),
    }
    attributes = {"segment": {"kind": "category"}, "branch": {"kind": "taxonomy"}}
    schema = {rng.choice(["label", "group"]): "customer", "attributes": attributes}
    return CanaryDataset(bz.load(tables, schema), rare_items, secrets)


def list_leaks(workspace, secrets, directory, recommender):
    """Return the (output, secret) pairs over all report formats and the exported settings."""
    outputs = {"settings": workspace.settings_bytes()}
    for suffix in SUFFIXES:
        options = {"n": 50, "overwrite": True, "policy": workspace.redaction_policy}
        path = bz.write_report(directory / f"r{suffix}", workspace.model(recommender), workspace.engagement, **options)
        outputs[suffix] = path.read_bytes()
    texts = {name: extract_all_text(content).casefold() for name, content in outputs.items()}
    assert all("revenue" in text for text in texts.values())
    assert all(WITHHELD in texts[suffix] for suffix in SUFFIXES)
    return [(name, secret) for name, text in texts.items() for secret in secrets if secret.casefold() in text]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_no_output_contains_a_rare_item(seed, tmp_path):
    rng = random.Random(seed)
    dataset = make_canary_dataset(rng)
    recommender = [bz.Popular(), bz.Linear(), bz.Hybrid()][seed % 3]
    rare = dataset.rare_items
    workspace = bz.Workspace(dataset.cases)
    names = dict(zip(workspace.cases.item_ids, workspace.cases.item_names, strict=True))
    walk = bz.RandomWalk(accepted=[["Revenue", "Margin", item] for item in rare])
    workspace.apply(bz.Hybrid(second=walk))
    workspace.compare({names[rare[0]]: bz.CategoryBlend(walk)})
    workspace.set_measure("segment", bz.SimilarityTable({("A", names[item]): 0.5 for item in rare}))
    workspace.rejected_clusters = [["Waste", item] for item in rare]
    workspace.engagement = bz.Engagement({"customer": "Ours", "segment": "A"}, rare[:3], rare[3:5], existing=rare[:1])
    edits = [
        lambda: workspace.merge_items("Revenue", [rare[1]]),
        lambda: workspace.merge_items(rare[2], [rare[3], rare[5], "Backlog"]),
        lambda: workspace.merge_values("customer", "Firm 0", ["Firm 1"]),
        lambda: workspace.revise(editing.without_cases(workspace.cases, ["k2x", "k2y", "k2z"])),
        lambda: workspace.revise(editing.without_items(workspace.cases, [rare[0], rare[4]])),
    ]
    assert list_leaks(workspace, dataset.secrets, tmp_path, recommender) == []
    for edit in rng.sample(edits, len(edits)):
        edit()
        assert list_leaks(workspace, dataset.secrets, tmp_path, recommender) == []

    # Positive control: the search finds a released item in every output.
    workspace.release_items([rare[2]])
    leaks = list_leaks(workspace, dataset.secrets, tmp_path, recommender)
    assert {name for name, _ in leaks} == {"settings", *SUFFIXES}
    workspace.close()
