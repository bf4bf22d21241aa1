"""Validation, transactions and the undo history."""

import random
from dataclasses import fields, replace

import pytest

import bizrec_widgets as bz
from bizrec_widgets.cases import editing
from bizrec_widgets.workspace.state import history
from bizrec_widgets.workspace.state.work import Work
from tests.workspace.sessions import populate_workspace


def test_every_work_field_is_a_trait():
    assert {field.name for field in fields(Work)} <= set(bz.Workspace.class_trait_names())


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("adviser", "Hybird", "Did you mean 'Hybrid'"),
        ("adviser", bz.Popular(), "name of the adviser"),
        ("hybrid", bz.Popular(), "sliders set a Hybrid"),
        ("hybrid", None, "sliders set a Hybrid"),
        ("baseline", bz.Hybrid(bz.CaseBased({"industy": 1})), "Did you mean 'industry'"),
        ("protocol", bz.TimeSplit(), "LeaveOneOut"),
        ("locked", ["betta"], "Did you mean 'beta'"),
        ("locked", 3, "as names"),
        ("comparison", [bz.Popular()], "mapping by name"),
        ("comparison", {"Mine": bz.Popular}, "must be a recommender"),
        ("comparison", {"ceiling": bz.Popular()}, "used by the tables"),
        ("comparison_protocol", "time", "must be a protocol"),
        ("following", {"Nobody": "Hybrid"}, "no recommender 'Nobody'"),
        ("metrics", ["mpa"], "mpa"),
        ("shortlisting", 5, "Shortlisting"),
        ("engagement", {"industry": "Food"}, "bz.Engagement"),
        ("engagement", bz.Engagement(customer="nobody"), "nobody"),
        ("engagement_name", "Bakery", "no engagement"),
        ("selected_case", "nobody", "nobody"),
        ("cases", None, "revise"),
    ],
)
def test_invalid_trait_value_raises_and_leaves_state_unchanged(workspace, name, value, message):
    before = workspace.store.state
    with pytest.raises(bz.InputError, match=message):
        setattr(workspace, name, value)
    assert workspace.store.state is before
    assert not workspace.store.history.can_undo


def test_comparison_is_copied_and_read_only(workspace):
    comparison = {"Mine": bz.Popular()}
    workspace.comparison = comparison
    comparison["Other"] = bz.Popular()
    assert list(workspace.comparison) == ["Mine"]
    with pytest.raises(TypeError):
        workspace.comparison["Other"] = bz.Popular()


def test_undo_and_redo_restore_each_state_of_random_command_sequence(workspace):
    generator = random.Random(0)
    commands = [
        lambda: workspace.adjust(beta=generator.random()),
        lambda: workspace.adjust({"items": generator.random()}),
        lambda: workspace.compare({f"Row {generator.random()}": bz.Popular()}),
        lambda: workspace.change(engagement=workspace.engagement.judging(f"Item {generator.random()}", True)),
        lambda: workspace.revise(workspace.cases.without([generator.choice(workspace.cases.case_ids)])),
        lambda: workspace.dismiss_twins("Month", str(generator.random())),
        lambda: workspace.rename_engagement(str(generator.random())),
        lambda: workspace.open(bz.sample("wholesale")),
        workspace.new_engagement,
    ]
    states = [workspace.store.state]
    for _ in range(30):
        generator.choice(commands)()
        states.append(workspace.store.state)
    for state in reversed(states[:-1]):
        workspace.undo()
        assert workspace.store.state is state
    assert not workspace.store.history.can_undo
    for state in states[1:]:
        workspace.redo()
        assert workspace.store.state is state
    assert not workspace.store.history.can_redo


def test_undo_reverts_one_step_and_revert_restores_previous_cases(workspace):
    workspace.revise(editing.with_kind(workspace.cases, "goal", None))
    workspace.engagement = engagement = bz.Engagement({"industry": "Food"})
    workspace.adjust(beta=0.9)
    workspace.undo()
    assert workspace.engagement == engagement
    workspace.revert()
    assert "goal" in workspace.cases.schema.names
    workspace.redo()
    workspace.redo()
    assert workspace.engagement == engagement


def test_transaction_is_atomic_and_notifies_observers_on_commit(workspace):
    notifications = []
    workspace.observe(lambda change: notifications.append((change.name, workspace.hybrid.beta)), ["baseline", "hybrid"])
    with pytest.raises(bz.InputError), workspace.act():
        workspace.pin()
        workspace.adjust(beta=7)
    assert (workspace.baseline, workspace.store.history.can_undo, notifications) == (None, False, [])
    with workspace.act("Both"):
        workspace.pin()
        workspace.adjust(beta=0.7)
    assert sorted(notifications) == [("baseline", 0.7), ("hybrid", 0.7)]
    assert workspace.store.history.undo_label == "Both"


def test_drag_is_one_undo_step_unless_it_restores_initial_value(workspace):
    for drag, betas in enumerate([(0.4, 0.5), (0.6, 0.7), (0.8, 0.7)]):
        for beta in betas:
            with workspace.act(drag=drag):
                workspace.adjust(beta=beta)
    workspace.undo()
    assert workspace.hybrid.beta == 0.5
    workspace.undo()
    assert not workspace.store.history.can_undo


def test_no_op_transaction_preserves_redo_stack(workspace):
    workspace.adjust(beta=0.5)
    workspace.undo()
    workspace.adjust(beta=0.3)
    assert (workspace.store.history.can_undo, workspace.store.history.can_redo) == (False, True)


def test_history_evicts_oldest_case_bases_over_row_limit(workspace, monkeypatch):
    monkeypatch.setattr(history, "_MAX_ROW_COUNT", 0)
    for _ in range(8):
        workspace.revise(workspace.cases.without(workspace.cases.case_ids[:1]))
    while workspace.store.history.can_undo:
        workspace.undo()
    assert len(workspace.cases) == 82 - 3


def test_reset_changes_only_sliders(workspace):
    populate_workspace(workspace).adjust(restart=0.6, neighbours=9, sharpness=3, threshold=4, beta=0.9)
    measures = workspace.hybrid.first.measures
    workspace.reset()
    walk = bz.RandomWalk(accepted=[["Budget", "Actual"]], taxonomy="tree")
    assert workspace.hybrid == bz.Hybrid(bz.CaseBased(measures=measures), walk)


def test_following_is_explicit_and_not_inferred_from_equality(workspace):
    workspace.compare({"Hybrid": bz.Hybrid(beta=0.5)})
    for beta in (0.5, 0.6):
        workspace.adjust(beta=beta, neighbours=5)
    assert workspace.comparison["Hybrid"] == bz.Hybrid(beta=0.5)
    assert workspace.comparison["Case-based"].neighbours == 5
    workspace.follow_sliders("Hybrid")
    workspace.rename_recommender("Hybrid", "Tuned")
    workspace.reset()
    workspace.adjust(beta=0.1)
    assert workspace.comparison["Tuned"] == workspace.hybrid
    with pytest.raises(bz.InputError, match="same kind"):
        workspace.follow_sliders("Popular")


def test_adviser_tracks_renamed_and_removed_recommender(workspace):
    workspace.adviser = "Popular"
    workspace.rename_recommender("Popular", "Best sellers")
    assert workspace.work.adviser_recommender == bz.Popular()
    workspace.comparison = {name.upper(): row for name, row in workspace.comparison.items()}
    assert workspace.adviser == "BEST SELLERS"
    workspace.remove_recommender("BEST SELLERS")
    assert workspace.adviser == "Auto"


def test_keep_case_adds_new_case_and_rejects_duplicate_id(workspace):
    workspace.engagement = bz.Engagement({"process": "Sales", "industry": "Food"}, ["Revenue", "Orbits"])
    workspace.keep_case("first")
    workspace.engagement = replace(workspace.engagement, company={"process": "Finance"}, accepted=["Budget"])
    workspace.keep_case("second")
    assert (workspace.cases.items_of("first"), workspace.cases.items_of("second")) == (
        ["Orbits", "Revenue"],
        ["Budget"],
    )
    assert workspace.cases.cases.set_index("case_id")["process"]["first"] == "Sales"
    assert workspace.engagement.accepted == ("Budget",)
    with pytest.raises(bz.InputError, match="taken"):
        workspace.keep_case("first")
    workspace.engagement = workspace.engagement.judging("Actual", True)
    workspace.update_case()
    assert workspace.cases.items_of("second") == ["Actual", "Budget"]
    assert workspace.wait().result.summary.trials[0] == 84


def test_keep_case_resolves_item_name_to_id(wholesale):
    workspace = bz.Workspace(wholesale)
    workspace.engagement = bz.Engagement(accepted=[wholesale.item_names[3]])
    workspace.keep_case("new")
    assert workspace.cases.items_of("new") == [wholesale.item_ids[3]]
    workspace.close()


def test_engagements_are_independent_and_uniquely_named(workspace):
    workspace.engagement = first = bz.Engagement({"industry": "Food"}, name_clients=True)
    workspace.new_engagement()
    assert (workspace.engagement_name, workspace.engagement.name_clients) == ("Client 2", False)
    with pytest.raises(bz.InputError, match="taken"):
        workspace.rename_engagement("Client 1")
    workspace.remove_engagement()
    assert workspace.engagement == first
    workspace.remove_engagement()
    assert "industry" not in workspace.engagement.company


def test_merge_updates_engagements_clusters_and_tables_in_one_transaction(workspace):
    populate_workspace(workspace)
    before = workspace.store.state
    workspace.merge_items("Revenue", ["Month", "Budget"])
    assert (workspace.engagement.accepted, workspace.engagement.rejected) == (("Revenue",), ())
    assert workspace.hybrid.second.accepted == (("Actual", "Revenue"),)
    workspace.undo()
    assert workspace.store.state is before
    workspace.merge_values("industry", "Banking", ["Food"])
    assert workspace.engagement.company["industry"] == "Banking"
    assert workspace.hybrid.first.measures["industry"].pairs == (("Banking", "Energy", 0.9),)


def test_settings_survive_revise_and_failed_open(workspace, tmp_path):
    populate_workspace(workspace).locked = {"weights.industry", "beta"}
    workspace.revise(editing.with_kind(workspace.cases, "industry", None))
    assert dict(workspace.hybrid.first.weights) == {"goal": 0.3, "target_group": 0.1, "items": 0.6}
    assert (workspace.locked, list(workspace.following)) == (("beta",), ["Hybrid", "Case-based"])
    before = workspace.store.state
    with pytest.raises(bz.InputError):
        workspace.open(tmp_path)
    assert workspace.store.state is before


def test_apply_suggestion_respects_locks_set_after_tuning(consultancy):
    workspace = bz.Workspace(consultancy.without(consultancy.case_ids[30:]))
    workspace.change(protocol=bz.LeaveOneOut([2]), locked=["restart", "sharpness", "threshold"])
    workspace.suggest()
    settings = workspace.wait().suggestion.settings
    assert not workspace.tuner.is_suggestion_stale
    assert (settings["suggested"] != settings["current"]).any()
    workspace.locked = settings["setting"]
    assert workspace.tuner.is_suggestion_stale
    workspace.apply_suggestion()
    assert workspace.hybrid == bz.Hybrid()
