"""Saving and resuming work, overwrite protection, and exported settings."""

import json
from pathlib import Path

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets._utils.output_paths import FileConflictError
from bizrec_widgets.cases import editing
from tests.widgets.probes import get_view_text
from tests.workspace.sessions import populate_workspace

FORMAT_1_PATH = Path(__file__).parents[1] / "released/work-1.bizrec"


def test_save_round_trips_all_work(workspace, tmp_path):
    path = populate_workspace(workspace).save(tmp_path / "work.bizrec")
    reopened = bz.Workspace(path).wait()
    assert reopened.work == workspace.work
    pd.testing.assert_frame_equal(reopened.result.summary, workspace.wait().result.summary)
    assert json.loads(path.read_bytes())["version"] == 2
    with pytest.raises(bz.InputError, match="overwrite"):
        workspace.cases.save(path)


@pytest.mark.parametrize("protocol", [bz.HoldOutCases(), bz.LeaveOneOut([1]), bz.HoldOutItem(), bz.TimeSplit(30)])
def test_save_round_trips_every_comparison_protocol(workspace, tmp_path, protocol):
    workspace.change(comparison_protocol=protocol, locked={"restart", "beta"})
    assert bz.Workspace(workspace.save(tmp_path / "work.bizrec")).wait().work == workspace.work


def test_format_1_loads_completely_and_saves_as_format_2(tmp_path):
    workspace = bz.Workspace(FORMAT_1_PATH).wait()
    assert workspace.cases.items_of("007") == ["=1+1", "NA"]
    assert workspace.cases.days.max() == 20119
    assert workspace.cases.schema.attribute("size").levels == ("small", "large")
    case_based = bz.CaseBased({"trade": 0.5, "size": 0.2, "items": 0.6})
    assert workspace.hybrid == bz.Hybrid(case_based, bz.RandomWalk(taxonomy="tree"), 0.6)
    assert (workspace.baseline, workspace.locked) == (bz.Hybrid(), ("beta",))
    assert dict(workspace.comparison) == {"Mine": bz.CategoryBlend()}
    assert dict(workspace.engagements) == {"Client 1": bz.Engagement({"trade": "Bread"}, ["NA"], ["=1+1"])}
    assert bz.Workspace(workspace.save(tmp_path / "again.bizrec")).wait().work == workspace.work


def write_edited_format_1(directory, edit):
    data = json.loads(FORMAT_1_PATH.read_bytes())
    edit(data["work"])
    path = directory / "edited.bizrec"
    path.write_text(json.dumps(data))
    return path


def test_format_1_migration_infers_following_and_resets_unknown_adviser(tmp_path):
    def edit(work):
        work["comparison"] |= {"Hybrid": work["hybrid"], "Case-based": work["baseline"]["first"]}
        work["adviser"] = "Hybird"

    workspace = bz.Workspace(write_edited_format_1(tmp_path, edit)).wait()
    assert (dict(workspace.following), workspace.adviser) == ({"Hybrid": "Hybrid"}, "Auto")


@pytest.mark.parametrize("name", ["hybrid", "protocol", "locked", "comparison", "engagement", "metrics", "unknown"])
@pytest.mark.parametrize("value", [None, 3, "text", [1], {"kind": "Popular"}], ids=str)
def test_corrupt_setting_raises_input_error(tmp_path, name, value):
    path = write_edited_format_1(tmp_path, lambda work: work.update({name: value}))
    with pytest.raises(bz.InputError, match="saved settings are damaged"):
        bz.Workspace(path)


def test_save_defaults_to_opened_file(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    resumed = bz.Workspace(workspace.save("March.bizrec"))
    resumed.adjust(beta=0.9)
    assert resumed.unsaved
    assert resumed.save().name == "March.bizrec"
    assert not resumed.unsaved
    assert [path.name for path in tmp_path.iterdir()] == ["March.bizrec"]
    resumed.read_case("c17")
    assert not resumed.unsaved
    resumed.undo()
    resumed.undo()
    assert resumed.unsaved
    assert bz.Workspace(resumed.save()).wait().hybrid == bz.Hybrid()


@pytest.mark.parametrize(
    "intervening_event", ["other cases are opened", "an edit is undone", "another workspace saves"]
)
def test_save_requires_overwrite_for_conflicting_file(workspace, tmp_path, intervening_event):
    workspace.revise(workspace.cases.without(["c17"]))
    path = workspace.save(tmp_path / "A.bizrec")
    if intervening_event == "other cases are opened":
        workspace.open("travel")
        assert workspace.file is None
    elif intervening_event == "an edit is undone":
        workspace.undo()
    else:
        other = bz.Workspace(path)
        other.adjust(beta=0.9)
        other.wait().save()
    content = path.read_bytes()
    with pytest.raises(FileConflictError):
        workspace.save(path)
    assert path.read_bytes() == content
    workspace.save(path, overwrite=True)
    workspace.revise(workspace.cases.without(workspace.cases.case_ids[:1]))
    assert len(bz.load(workspace.save())) == len(workspace.cases)


def test_save_rejects_read_only_file(workspace, tmp_path):
    path = workspace.save(tmp_path / "A.bizrec")
    path.chmod(0o444)
    workspace.adjust(beta=0.9)
    with pytest.raises(bz.InputError, match="read-only"):
        workspace.save()
    assert workspace.unsaved


def test_custom_adviser_is_saved_as_auto(workspace, tmp_path):
    workspace.change(comparison={"Mine": bz.Custom(lambda cases: lambda query, items: {})}, adviser="Mine")
    assert bz.Workspace(workspace.save(tmp_path / "A.bizrec")).wait().adviser == "Auto"


@pytest.mark.slow
def test_as_python_reproduces_workspace_results(workspace):
    populate_workspace(workspace).compare()
    names = {}
    exec(workspace.as_python("cases = bz.sample()"), names)
    pd.testing.assert_frame_equal(names["calibration"].summary, workspace.wait().result.summary)
    pd.testing.assert_frame_equal(names["comparison"].summary, workspace.standing.result.summary)
    advice = bz.Advice(workspace.model(workspace.work.adviser_recommender), workspace.engagement)
    assert list(names["advice"]["item"]) == list(advice.table["item"][:10])
    pd.testing.assert_frame_equal(
        names["campaign"], workspace.model(workspace.work.adviser_recommender).recommend_all(n=3)
    )
    panel = bz.Diversity(workspace).wait()
    assert all(f"{value:.3f}" in get_view_text(panel) for value in names["diversity"]["diversity"])
    panel.close()


def test_revise_with_saved_recipe_keeps_settings(tmp_path):
    def export(name, customer_count):
        rows = [
            f"C{n},{'ABC'[n % 3]},I{(n + k) % 7},0{k + 1}/02/2025\n" for n in range(customer_count) for k in (0, 1, 3)
        ]
        (tmp_path / name).write_text("customer,segment,item,date\n" + "".join(rows))
        return tmp_path / name

    march = bz.Workspace(bz.load(export("March.csv", 20), formats={"date": "day first"}))
    march.adjust({"segment": 0.9}, beta=0.7)
    march.set_measure("segment", bz.SimilarityTable({("A", "B"): 0.5}))
    workspace = bz.Workspace(march.wait().save(tmp_path / "work.bizrec"))
    workspace.revise(bz.load(export("April.csv", 25), recipe=workspace.cases))
    assert (len(workspace.cases), workspace.hybrid) == (25, march.hybrid)
    assert workspace.wait().save().name == "work.bizrec"


def test_import_settings_adds_settings_and_knowledge_and_keeps_cases(workspace, consultancy, tmp_path):
    populate_workspace(workspace).revise(editing.with_node(workspace.cases, "Food", parent="Utilities"))
    workspace.release_catalogue()
    path = workspace.export_settings(tmp_path / "settings.json")
    tables = {role: consultancy.tables()[role] for role in ("cases", "selections", "items", "taxonomy")}
    colleague = bz.Workspace(bz.load(tables, consultancy.schema).without(["c17"]))
    colleague.engagement = engagement = bz.Engagement({"industry": "Energy"})
    colleague.import_settings(path)
    assert (colleague.hybrid, colleague.comparison) == (workspace.hybrid, workspace.comparison)
    assert "utilities" in colleague.cases.taxonomy.get_lineage("food")
    assert set(colleague.cases.diagrams["diagram"]) == set(consultancy.diagrams["diagram"])
    assert (len(colleague.cases), colleague.engagement) == (81, engagement)
    colleague.undo()
    assert colleague.wait().cases.diagrams.empty


def test_import_settings_skips_unknown_columns(workspace, wholesale, tmp_path):
    populate_workspace(workspace).adjust(beta=0.7)
    colleague = bz.Workspace(wholesale)
    colleague.import_settings(workspace.export_settings(tmp_path / "settings.json"))
    assert colleague.wait().hybrid.beta == 0.7
    assert colleague.hybrid.first.resolve_weights(colleague.cases) == wholesale.schema.weights
    with pytest.raises(bz.InputError, match="no settings file"):
        colleague.import_settings(FORMAT_1_PATH)


def test_exported_settings_contain_no_client_data():
    names = ["Novartis Pharma AG", "BP", "Migros", "Sulzer", "Holcim", "Lonza"]
    cases = pd.DataFrame({"case_id": [f"k-{number}77" for number in range(6)], "client": names})
    cases["trade"] = ["Health", "Oil", "Food"] * 2
    cases["items"] = ["Revenue;Novartis tender share", "Revenue;BP fuel card volume", *["Revenue;Cost;Month"] * 4]
    clusters = pd.DataFrame({"cluster": "Sales", "item": ["Revenue", "Cost", "Novartis tender share"]})
    schema = {"label": "client", "attributes": {"trade": {"kind": "category"}, "client": {"kind": "category"}}}
    workspace = bz.Workspace(bz.load({"cases": cases, "clusters": clusters}, schema))
    workspace.apply(bz.Hybrid(second=bz.RandomWalk(accepted=[["Revenue", "Month", "BP fuel card volume"]])))
    workspace.set_measure("client", bz.SimilarityTable({("Migros", "Sulzer"): 0.5}))
    workspace.set_measure("trade", bz.SimilarityTable({("Health", "Food"): 0.5}))
    workspace.rejected_clusters = [["Cost", "Novartis tender share"]]
    workspace.merge_values("client", "Holcim", ["Lonza"])
    workspace.merge_items("Cost", ["BP fuel card volume"])
    workspace.compare({"For Migros": bz.Popular()})
    workspace.new_engagement("Nestlé")
    workspace.engagement = bz.Engagement(customer="k-177", comment="Secret")
    text = workspace.wait().settings_bytes().decode()
    assert [word for word in ("Novartis", *names, "Nestlé", "Secret", "k-") if word in text] == []
    assert "Health" in text
    assert "Month" in text
