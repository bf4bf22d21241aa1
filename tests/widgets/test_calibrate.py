"""The Calibrate panel from Python."""

import pytest

import bizrec_widgets as bz
from bizrec_widgets.embeddings import sentence_model
from bizrec_widgets.widgets.panels.calibrate.pair_tables import encode_pair_key
from bizrec_widgets.workspace.jobs import live_evaluator
from tests.synthetic import make_cases_from_items
from tests.widgets.probes import click_button, find_control, find_field, get_view_text


@pytest.fixture
def panel(consultancy):
    calibrate = bz.Calibrate(consultancy).wait()
    yield calibrate
    calibrate.wait().close()


def get_plotted_map(panel):
    return panel.wait().curves.frame.query("recommender == 'Hybrid'")["value"].tolist()


def evaluate_hybrid_map(cases, **case_based):
    return bz.Experiment(cases).run({"": bz.Hybrid(bz.CaseBased(**case_based))}).summary["map"].tolist()


def test_adjust_updates_sliders_and_lists_changes_from_baseline(panel):
    workspace = panel.workspace
    workspace.pin()
    workspace.adjust(neighbours=150, weights={"goal": 0.5})
    assert (find_field(panel, "Neighbours").value, find_field(panel, "Goal").value) == (150, 0.5)
    change = workspace.wait().result.by_case("Hybrid") - workspace.result.by_case("baseline")
    assert f"{(change > 1e-12).sum()} gained" in get_view_text(panel)
    panel.click("open-case", change.idxmax())
    assert workspace.cases.item_names[
        workspace.cases.item_ids.get_loc(workspace.cases.items_of(change.idxmax())[0])
    ] in get_view_text(panel)


def test_zeroing_last_weight_shows_error_until_next_change(panel):
    for name in ("Industry", "Goal", "Target group", "Items"):
        find_field(panel, name).value = 0
    assert "All weights are zero" in find_control(panel, "Items").message
    assert find_field(panel, "Items").value == 0.6
    find_field(panel, "Goal").value = 0.2
    assert "All weights are zero" not in get_view_text(panel)


def test_all_curves_use_the_trials_that_every_recommender_answered():
    cases = make_cases_from_items(a="x y z", b="x y", c="y z", d="x", e="z", f="w x z")
    panel = bz.Calibrate(cases)
    panel.workspace.protocol = protocol = bz.LeaveOneOut([1])
    hybrid_precisions = bz.Experiment(cases, protocol).run({"Hybrid": bz.Hybrid()}).by_case("Hybrid")
    # The one-item cases d and e show no item, so kNN cannot answer their queries.
    assert get_plotted_map(panel) == pytest.approx([hybrid_precisions.drop(["d", "e"]).mean()])
    assert "Item kNN" in set(panel.curves.frame.dropna()["recommender"])
    assert "count for nobody" in get_view_text(panel)
    panel.close()


def test_headline_states_sample_size(wholesale, monkeypatch):
    for name in ("_MAX_LIVE_CACHE_MB", "_SAMPLE_CACHE_MB"):
        monkeypatch.setattr(live_evaluator, name, 0)
    monkeypatch.setattr(live_evaluator, "_FULL_EVALUATION_DELAY_SECONDS", 3600)
    panel = bz.Calibrate(wholesale)
    panel.workspace.scheduler.workers["live"].wait()
    assert "on a sample of 100" in get_view_text(panel)
    panel.close()


def test_sensitivity_draws_sparklines_and_grid_click_sets_beta_and_threshold(panel):
    panel.workspace.protocol = bz.LeaveOneOut([2])
    find_field(panel, "Sensitivity").value = True
    assert get_view_text(panel.wait()).count("<polyline") == len(panel.controls)
    cell = panel.sweep.grid.frame.iloc[8]
    find_field(panel, "Sensitivity").value = False
    panel.sweep.grid._on_browser_message(None, {"key": cell["key"]}, [])
    assert get_plotted_map(panel) == pytest.approx([cell["map"]])
    assert "<polyline" not in get_view_text(panel)


def test_pair_override_gives_same_map_as_fresh_evaluation(panel, consultancy):
    before = get_plotted_map(panel)
    panel.click("edit-measure", "industry")
    find_field(panel, "This value").value = "food"
    find_field(panel, "and this one").value = "Enrgy"
    assert "Did you mean 'Energy'" in find_control(panel, "and this one").message
    find_field(panel, "and this one").value = "Energy"
    find_field(panel, "Similarity").value = 1
    table = bz.SimilarityTable({("Food", "Energy"): 1})
    assert get_plotted_map(panel) == evaluate_hybrid_map(consultancy, measures={"industry": table}) != before
    panel.click("forget-pair", encode_pair_key("Energy", "Food"))
    assert panel.workspace.hybrid == bz.Hybrid()


def test_pair_grid_expands_taxonomy_group(panel, consultancy):
    tree = consultancy.taxonomy
    group = tree.nodes[tree.parents[tree.node_indices["energy"]]]
    panel.click("edit-measure", "industry")
    assert "Energy and " not in get_view_text(panel)
    panel.click("open-group", group)
    assert "Energy and " in get_view_text(panel)
    assert find_field(panel, "Similarity").value == pytest.approx(
        tree.similarity[tree.node_indices[group.casefold()]], abs=1e-3
    )


def test_suggested_table_is_validated_and_set_only_on_apply(panel):
    panel.workspace.protocol = bz.LeaveOneOut([0])
    panel.click("edit-measure", "industry")
    click_button(panel, "Suggest from the cases")
    assert "not made from" in get_view_text(panel.wait())
    assert panel.workspace.hybrid == bz.Hybrid()
    find_field(panel, "Similarity").value = 1
    (manual_pair,) = panel.workspace.hybrid.first.measures["industry"].pairs
    assert "no longer holds" in get_view_text(panel)
    panel.click("take-table")
    assert len(panel.workspace.hybrid.first.measures["industry"].pairs) > 1
    panel.workspace.undo()
    assert panel.workspace.hybrid.first.measures["industry"].pairs == (manual_pair,)


def test_sentence_model_download_requires_confirmation(panel, monkeypatch):
    fetched = []

    def fail_to_download(model):
        fetched.append(model)
        raise bz.InputError("there is no network.")

    monkeypatch.setattr(sentence_model, "_LIBRARIES", ())
    monkeypatch.setattr(sentence_model, "is_available", lambda model: False)
    monkeypatch.setattr(sentence_model, "download", fail_to_download)
    panel.click("edit-measure", "industry")
    click_button(panel, "Suggest from meaning")
    assert "None of your data is sent" in get_view_text(panel.wait())
    assert not fetched
    panel.click("confirm")
    assert "There is no network." in get_view_text(panel.wait())


def test_curve_editor_supports_one_sided_curves_and_value_units(wholesale):
    panel = bz.Calibrate(wholesale)
    column = next(name for name, kind in wholesale.kinds.items() if kind.editor == "curve")
    before = get_plotted_map(panel)
    panel.click("edit-measure", column)
    find_field(panel, "Larger is fine").value = True
    assert (
        get_plotted_map(panel)
        == evaluate_hybrid_map(wholesale, measures={column: bz.SimilarityCurve(larger=1)})
        != before
    )
    find_field(panel, "Distance in").value = "value"
    find_field(panel, "At a distance of").value = 2
    curve = panel.workspace.hybrid.first.measures[column]
    assert curve.at([-2, -1, 50]).tolist() == [0, 0.5, 1]
    panel.click("clear-measure")
    assert get_plotted_map(panel) == before
    panel.close()
