"""The Knowledge panel, driven through its controls."""

import json

import pytest
from markupsafe import escape

import bizrec_widgets as bz
from bizrec_widgets.recommenders.walk.clusters import CLUSTER_SOURCES
from tests.widgets.probes import find_field, get_view_text


@pytest.fixture(scope="module")
def panel(wholesale):
    workspace = bz.Workspace(wholesale)
    workspace.protocol = bz.LeaveOneOut([2])
    panel = bz.Knowledge(workspace).wait()
    yield panel
    panel.close()


def test_mined_cluster_gain_is_measured_against_baseline_in_same_folds(panel, wholesale):
    def compute_fold_map(walk):
        folds, values = wholesale.assign_folds(5), []
        for trial in bz.Experiment(wholesale, bz.LeaveOneOut([2])).trials.frame.itertuples():
            case_index = wholesale.positions([trial.case_id])[0]
            fold = folds[case_index]
            if (walk, fold) not in models:
                models[walk, fold] = walk.fit(wholesale.without(wholesale.case_ids[folds == fold]))
            company = wholesale.cases.iloc[case_index].drop("case_id")
            hits = models[walk, fold].recommend(company, trial.query_items, None)["item"].isin(trial.right_items)
            values.append((hits.cumsum() / (hits.index + 1))[hits].sum() / len(trial.right_items))
        return sum(values) / len(values)

    models = {}
    gain = compute_fold_map(bz.RandomWalk(clusters=["statistical"])) - compute_fold_map(bz.RandomWalk())
    leaderboard = panel.wait().standing.result.leaderboard(against="No knowledge").set_index("recommender")
    assert leaderboard["gain"]["Statistical clusters, edges"] == pytest.approx(gain)
    assert "in the same 5 folds" in get_view_text(panel)


def test_cluster_edit_is_one_undo_step(panel, wholesale):
    workspace = panel.workspace
    before = workspace.work
    cluster = next(iter(CLUSTER_SOURCES["statistical"](wholesale).values()))
    other = next(item for item in wholesale.item_ids if item not in cluster)
    find_field(panel, "Item to add").value = wholesale.item_names[wholesale.item_ids.get_loc(other)].upper()
    panel.click("add-item", json.dumps(cluster))
    assert workspace.hybrid.second.accepted == (tuple(sorted([*cluster, other])),)
    assert (workspace.rejected_clusters, workspace.superseded_clusters) == ((), (cluster,))
    workspace.undo()
    assert workspace.work == before


def test_edited_cluster_is_neither_rejected_nor_suggested_after_reload(wholesale, tmp_path):
    cases = wholesale.without(wholesale.case_ids[40:])
    cluster = next(cluster for cluster in CLUSTER_SOURCES["statistical"](cases).values() if len(cluster) > 2)
    original_key = escape(json.dumps(cluster))
    panel = bz.Knowledge(cases).wait()
    find_field(panel, "Containing").value = cases.item_names[cases.item_ids.get_loc(cluster[0])]
    assert original_key in panel.review.cards.value
    panel.click("drop-item", json.dumps([cluster[0], cluster]))
    panel.workspace.save(tmp_path / "work.bizrec")
    panel.close()

    panel = bz.Knowledge(tmp_path / "work.bizrec").wait()
    assert (panel.workspace.hybrid.second.accepted, panel.workspace.rejected_clusters) == ((cluster[1:],), ())
    find_field(panel, "Containing").value = cases.item_names[cases.item_ids.get_loc(cluster[0])]
    assert original_key not in panel.review.cards.value
    panel.close()


def test_exported_settings_hold_only_superseded_clusters_of_public_items(consultancy, tmp_path):
    rare_item = consultancy.item_ids[consultancy.matrix.sum(axis=0) == 1][0]
    workspace = bz.Workspace(consultancy)
    workspace.superseded_clusters = [["Month", "Year"], ["Month", rare_item]]
    settings = json.loads(workspace.settings_bytes())
    assert settings["work"].pop("superseded_clusters") == [["Month", "Year"]]
    (tmp_path / "earlier_release.json").write_text(json.dumps(settings))
    workspace.import_settings(tmp_path / "earlier_release.json")
    assert workspace.superseded_clusters == ()
    workspace.close()


def test_removing_an_item_from_a_two_item_cluster_changes_nothing(panel, wholesale):
    before = panel.workspace.work
    cluster = list(wholesale.item_ids[:2])
    panel.click("drop-item", json.dumps([cluster[0], cluster]))
    assert panel.workspace.work == before
    assert "at least 2 items" in get_view_text(panel)


def test_unknown_item_is_rejected_with_closest_match(panel, wholesale):
    before = panel.workspace.work
    find_field(panel, "Item to add").value = wholesale.item_names[0][:-1]
    panel.click("add-item", json.dumps(list(wholesale.item_ids[1:3])))
    assert "Did you mean" in get_view_text(panel)
    assert panel.workspace.work == before
