"""A seeded random sequence of browsing events. None may change the saved state or the undo history."""

import html
import random
import re
from functools import partial

import ipywidgets as widgets
import pytest

import bizrec_widgets as bz
from bizrec_widgets.widgets import ChartHost, Html
from bizrec_widgets.widgets.controls.layout import Control

STEP_COUNT = 25  # For each tab.
# The actions and inputs that edit cases or settings, or that leave the browser's pages, are not listed.
BROWSING_ACTION = re.compile(
    r"add-item|use-as-query|show-partition-of|select-case|reset-query|reopen|edit|"
    r"(open|close)-(case|item)|list-holders|(sort|page|unfilter)-(cases|items)"
)
BROWSING_INPUTS = {
    "Graph": {"Show", "Colour by", "Find", "Known customer", "Process", "Industry", "Goal", "Add an item"},
    "Diversity": {"One list by", "The other by", "For the query"},
    "Compare": {"At", "By", "Cases:", "against"},
    "Data": {"Search", "Filter by", "is"},
}
TEXTS = ["", "Energy", "Revenue", "Revenoo"]


def list_visible_widgets(widget):
    if widget.layout.display == "none":
        return []
    children = getattr(widget, "children", ())
    return [widget, *(descendant for child in children for descendant in list_visible_widgets(child))]


def list_browsing_events(panel, generator):
    """Map the name of each visible browsing control to a callback that triggers one random event on it."""
    events = {}
    visible_widgets = list_visible_widgets(panel)
    generator.shuffle(visible_widgets)
    for widget in visible_widgets:
        if isinstance(widget, Html):
            actions = re.findall(r'data-action="(.*?)" data-key="(.*?)"', widget.value)
            for name, key in generator.sample(actions, len(actions)):
                if BROWSING_ACTION.fullmatch(name):
                    events[name] = partial(panel.click, name, html.unescape(key))
        elif isinstance(widget, ChartHost) and widget.clickable and "key" in widget.frame:
            key = generator.choice(widget.frame["key"].dropna().tolist())
            events[f"{panel.title} chart"] = partial(widget._handle_custom_msg, {"key": key}, [])
        elif getattr(widget, "description", "") in BROWSING_INPUTS[panel.title] and not isinstance(widget, Control):
            values = list(getattr(widget, "_options_values", None) or getattr(widget, "options", ()))
            if not isinstance(widget, widgets.Dropdown | widgets.SelectMultiple):
                values = generator.choice([values or TEXTS, TEXTS])
            events[widget.description] = partial(setattr, widget, "value", generator.choice(values))
    if panel.title == "Data":
        events["page"] = partial(panel.click, "page", generator.choice(["cases", "items"]))
    return events


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_browsing_changes_neither_the_engagements_nor_the_history(consultancy, seed):
    workbench = bz.Workbench(consultancy)
    workspace = workbench.workspace
    workspace.engagement = bz.Engagement({"process": "Finance"}, ["Budget"], comment="First client")
    workspace.new_engagement("Bakery")
    workspace.engagement = bz.Engagement({"process": "Sales", "industry": "Food"}, ["Revenue"], ["Month"], notes="Call")
    workspace.protocol = bz.LeaveOneOut([0, 3])
    workspace.adjust(beta=0.8)
    workspace.undo()
    workspace.saved_bytes()
    state = workspace.store.state
    history = (list(workspace.store.history.past), list(workspace.store.history.future))

    generator = random.Random(seed)
    event_counts = {}
    view_states = set()
    for title in generator.sample([*BROWSING_INPUTS] * STEP_COUNT, len(BROWSING_INPUTS) * STEP_COUNT):
        events = list_browsing_events(workbench.tab(title).wait(), generator)
        # Choosing among the least used controls lets a short walk reach those that are rarely visible.
        name = min(generator.sample(sorted(events), len(events)), key=lambda name: event_counts.get(name, 0))
        event_counts[name] = event_counts.get(name, 0) + 1
        events[name]()
        assert workspace.store.state is state, name
        assert (workspace.store.history.past, workspace.store.history.future) == history, name
        assert not workspace.unsaved and not workspace.error, name
        view_states.add(repr((workspace.selected_case, workspace.open_case, workspace.what_if)))

    expected_events = {"use-as-query", "Known customer", "Graph chart", "Compare chart", "For the query", "open-case"}
    assert expected_events <= event_counts.keys()
    assert len(view_states) > STEP_COUNT / 2
    workbench.close()
