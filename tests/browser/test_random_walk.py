"""Seeded random UI test over the controls of every tab.

Invariants: each event creates at most one undo step, rendering does not change the state, undoing all steps restores
the initial state, and the page matches a recomputation. Set BIZREC_WALKS to the number of seeds.
"""

import os
import random
import re

import pytest

EVENT_COUNT_PER_TAB = 6
CONTROL_SELECTOR = (
    ":is([data-action], .bz-button, select, [type=checkbox], [type=range], [type=text], [type=number], textarea)"
)
# These controls navigate away or are slow, and have dedicated tests.
EXCLUDED_CONTROL_PATTERN = re.compile(
    r"suggest|sensitivity|download|upload|save|template|export|excel|web page|powerpoint|graphml|trec|path", re.I
)
SLOW_OPTION_PATTERN = re.compile("auto|bpr|blend|meaning|rounds|proposals", re.I)
INPUT_TEXTS = ["Energy", "Revenue", "3", "0,5", "<b>x", ""]
DESCRIBE_CONTROLS_SCRIPT = """(controls) => controls.map((control) => ({
    kind: control.matches("input") ? control.type : control.tagName.toLowerCase(),
    words: [control.title, control.dataset.action, control.placeholder, control.matches("button") ? control.innerText
        : control.closest(".jupyter-widgets").querySelector(".widget-label-basic:has(input), label:not([style*=none])")
        ?.innerText].filter(Boolean).join(" "),
    usable: !control.disabled && control.getAttribute("aria-disabled") !== "true" && control.checkVisibility(),
}))"""

KERNEL_HELPERS_SOURCE = r'''
import difflib, html, re
import bizrec_widgets as bz
from bizrec_widgets.widgets import ChartHost, Html

def iter_visible_widgets(widget):
    if widget.layout.display != "none":
        yield widget
        for child in getattr(widget, "children", ()):
            yield from iter_visible_widgets(child)

def get_rendered_content():
    """Return the numbers in the current panel's HTML, and the rows of its charts."""
    panel = workbench.tab(workbench.current_tab).wait()
    shown = [widget for widget in iter_visible_widgets(panel) if widget is not panel._header]
    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", widget.value)) for widget in shown if isinstance(widget, Html))
    return re.findall(r"\d[\d.,]*", text), [widget.rows for widget in shown if isinstance(widget, ChartHost)]

def diff_against_recomputed():
    """Return the diff of the panel's content before and after its caches are cleared."""
    before = get_rendered_content()
    panel = workbench.tab(workbench.current_tab)
    with workspace.store.batch():
        panel._memoized_results.clear()
        panel._discard_jobs()
        panel.redraw()
    after = get_rendered_content()
    changes = difflib.unified_diff([*before[0], *before[1]], [*after[0], *after[1]], n=2)
    return [line[:300] for line in changes]

def compute_expected_figures():
    """Return the numbers expected in the current tab, computed without the workspace's evaluators."""
    cases = workspace.cases
    if workbench.current_tab == "Calibrate" and len(cases.selections):
        summary = bz.Experiment(cases, workspace.protocol).run(workspace.work.calibration.to_dict()).summary
        return [f"{value:.3f}" for value in summary["map"][summary["trials"] == summary["trials"].max()]]
    if workbench.current_tab == "Compare" and workspace.standing.result and not workspace.standing.missing:
        protocol = workspace.comparison_runner.protocol
        result = bz.Experiment(cases, protocol, workspace.metrics).run(dict(workspace.comparison))
        levels = [None, *protocol.levels] if protocol.level_name else [None]
        boards = [result.leaderboard(level=level)[workspace.metrics[0]].dropna() for level in levels]
        choices = [[f"{value:.3f}" for value in board] for board in boards]
        return max(choices, key=lambda figures: set(figures) <= set(get_rendered_content()[0]))
    return []
'''
EXTRACT_NUMBERS_SCRIPT = r"""(panel) => [...panel.querySelectorAll(".bz-html")]
    .filter((box) => box.parentElement.checkVisibility() && box.style.display !== "none")
    .filter((box) => !box.previousElementSibling?.matches(".bz-bridge"))
    .flatMap((box) => {
        const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
        const texts = [];
        while (walker.nextNode()) texts.push(walker.currentNode.data);
        return texts.join(" ").match(/\d[\d.,]*/g) ?? [];
    })"""


def find_current_panel(notebook_page):
    return notebook_page.find_visible(".bz-pages > .bz-view")


def perform_random_action(notebook_page, rng):
    """Operate a random control of the open dialog or the current tab, and return a description of it."""
    scope = (
        notebook_page.find_visible("dialog")
        if notebook_page.find_visible("dialog").count()
        else find_current_panel(notebook_page)
    )
    controls = scope.locator(CONTROL_SELECTOR)
    by_kind = {}
    for index, control in enumerate(controls.evaluate_all(DESCRIBE_CONTROLS_SCRIPT)):
        if control["usable"] and not EXCLUDED_CONTROL_PATTERN.search(control["words"]):
            by_kind.setdefault(control["kind"], []).append((index, control["words"]))
    if not by_kind:
        return "nothing"
    kind = rng.choice([*sorted(by_kind), *(["button"] if "button" in by_kind else [])])
    index, description = rng.choice(by_kind[kind])
    control = controls.nth(index)
    if kind == "range":
        notebook_page.drag_track(control, rng.random(), rng.random())
    elif kind == "select":
        options = [
            text for text in control.locator("option").all_text_contents() if not SLOW_OPTION_PATTERN.search(text)
        ]
        if options:
            control.select_option(label=rng.choice(options))
    elif kind in ("text", "number", "textarea"):
        control.fill(rng.choice(["2", "7"] if kind == "number" else INPUT_TEXTS))
        notebook_page.page.evaluate("document.activeElement.blur()")
    else:
        notebook_page.click_and_hold(control, milliseconds=30)
    return f"{kind}: {description}"


def assert_page_matches_kernel(notebook_page):
    """Assert that the page displays the numbers that the kernel rendered, and return them."""
    numbers = notebook_page.wait_until_idle().run_python("get_rendered_content()[0]")
    notebook_page.wait_until(lambda: find_current_panel(notebook_page).evaluate(EXTRACT_NUMBERS_SCRIPT) == numbers)
    return numbers


def assert_page_matches_recomputation(notebook_page):
    """Assert that the displayed numbers also match the public API and an uncached redraw."""
    numbers = assert_page_matches_kernel(notebook_page)
    assert set(notebook_page.run_python("compute_expected_figures()")) <= set(numbers)
    differences = notebook_page.run_python("state = workspace.store.state; diff_against_recomputed()")
    assert not differences, differences
    assert notebook_page.wait_until_idle().run_python("workspace.store.state is state")


@pytest.mark.parametrize("seed", range(int(os.environ.get("BIZREC_WALKS", 1))))
def test_random_actions_preserve_undo_and_rendering_invariants(blank_page, seed):
    notebook_page = blank_page
    rng = random.Random(seed)
    notebook_page.run_python(KERNEL_HELPERS_SOURCE)
    notebook_page.run_python("""
        prepared = bz.Workspace()
        prepared.change(adviser="Hybrid", protocol=bz.LeaveOneOut([0, 3]))
        prepared.adjust(restart=0.12, weights={"goal": 0.004})
        states = [prepared.store.state]
        initial_step_count = len(prepared.store.history.past)
    """)
    notebook_page.show_view("bz.Workbench(prepared)")
    titles = notebook_page.find_visible(".bz-tabs [role=tab]").all_inner_texts()
    for title in rng.sample(titles, len(titles)):
        for _ in range(EVENT_COUNT_PER_TAB):
            if not notebook_page.find_visible("dialog").count():
                notebook_page.select_tab(title)
            assert notebook_page.wait_until_idle().run_python("workspace.store.state is states[-1]")
            print(title, perform_random_action(notebook_page, rng))  # Logs the steps to reproduce a failure.
            notebook_page.wait_until_idle().run_python(
                "if workspace.store.state is not states[-1]: states.append(workspace.store.state)"
            )
            assert notebook_page.run_python("len(workspace.store.history.past) - initial_step_count == len(states) - 1")
        if notebook_page.find_visible("dialog").count():
            notebook_page.press_keys("Escape")
        assert_page_matches_recomputation(notebook_page)
    transaction_count = notebook_page.run_python("len(states) - 1")
    assert transaction_count >= len(titles)

    notebook_page.reload()
    for title in titles:
        notebook_page.select_tab(title)
        assert_page_matches_kernel(notebook_page)
    assert notebook_page.run_python("workspace.store.state is states[-1]")

    notebook_page.select_tab(rng.choice(titles))
    for state_index in reversed(range(transaction_count)):
        notebook_page.click("Undo")
        assert notebook_page.run_python(f"workspace.store.state is states[{state_index}]")
    for title in titles:
        notebook_page.select_tab(title)
        assert_page_matches_recomputation(notebook_page)
    assert notebook_page.run_python("workspace.store.state is states[0]")
