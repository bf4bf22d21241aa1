"""View state is not saved, and is not part of the undo history."""

import json

import pytest

import bizrec_widgets as bz

VIEW_VALUES = {"selected_case": "c17", "open_case": "c17", "what_if": bz.Engagement({"industry": "Food"})}


@pytest.mark.parametrize(("name", "value"), VIEW_VALUES.items())
def test_setting_view_state_keeps_the_history_and_the_saved_work(workspace, name, value):
    saved_content = workspace.saved_bytes()
    workspace.adjust(beta=0.8)
    workspace.undo()
    changes = []
    workspace.observe(lambda change: changes.append((change.old, change.new)), name)
    setattr(workspace, name, value)
    assert changes == [(None, value)]
    assert (workspace.store.history.can_undo, workspace.store.history.can_redo, workspace.unsaved) == (
        False,
        True,
        False,
    )
    assert workspace.saved_bytes() == saved_content
    workspace.redo()
    assert (workspace.hybrid.beta, getattr(workspace, name)) == (0.8, value)


def test_failed_transaction_restores_view_state(workspace):
    with pytest.raises(bz.InputError):
        workspace.change(selected_case="c17", adviser="nobody")
    assert workspace.selected_case is None


@pytest.mark.parametrize("value", ["Energy", bz.Engagement(customer="nobody")])
def test_invalid_what_if_is_rejected(workspace, value):
    with pytest.raises(bz.InputError):
        workspace.what_if = value
    assert workspace.what_if is None


def test_selected_case_is_cleared_only_when_removed(workspace):
    workspace.read_case("c17")
    workspace.engagement = bz.Engagement(accepted=["Revenue"])
    workspace.keep_case("new")
    assert (workspace.selected_case, workspace.open_case) == ("c17", "c17")
    workspace.read_case("new")
    workspace.undo()
    assert (workspace.selected_case, workspace.open_case) == (None, None)


def test_opening_cases_resets_the_view_state(workspace):
    workspace.change(**VIEW_VALUES)
    workspace.open(workspace.cases)
    assert [getattr(workspace, name) for name in VIEW_VALUES] == [None, None, None]


@pytest.mark.parametrize(
    "edit",
    [
        lambda workspace: workspace.change(engagement=workspace.engagement.having("Revenue")),
        lambda workspace: workspace.new_engagement(),
        lambda workspace: workspace.merge_items("Month", ["Year"]),
    ],
)
def test_what_if_expires_when_engagement_or_cases_change(workspace, edit):
    workspace.what_if = VIEW_VALUES["what_if"]
    edit(workspace)
    assert workspace.graph_query is workspace.engagement


def test_open_ignores_view_state_in_earlier_files(workspace, tmp_path):
    workspace.adjust(beta=0.8)
    document = json.loads(workspace.saved_bytes())
    document["work"] |= {"selected_case": "c17", "open_case": "c17"}
    path = tmp_path / "earlier.bizrec"
    path.write_text(json.dumps(document))
    expected_work = workspace.work
    workspace.open(path)
    assert workspace.work == expected_work
