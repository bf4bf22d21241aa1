"""The Diversity panel's tables."""

from collections.abc import Sequence

import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.kind import AttributeKind
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.charts.style import BLUE, GREEN, GREY, ORANGE, PINK, SKY, truncate_at_word
from bizrec_widgets.evaluation.results.result import Result
from bizrec_widgets.widgets.controls.html import action, case_link
from bizrec_widgets.widgets.panels.diversity.study import SelectorPoints
from bizrec_widgets.workspace.jobs.comparison import CANCELLED_STATUS, PENDING_STATUS, Standing

SELECTOR_COLOURS = {
    "Frontier": BLUE,
    "p-median": ORANGE,
    "Greedy": GREEN,
    "Bounded greedy": PINK,
    "Top cases": SKY,
    "Random": GREY,
}
UNDIVERSIFIED_NAME = "Items as they are"
_MAX_CELL_LENGTH = 90


def render_points_table(points: SelectorPoints, sample_size: int | None) -> Markup:
    """Render each selector's mean similarity, diversity and gap."""
    rows = points.rows
    table = {
        "Method": [markup.render_swatch(SELECTOR_COLOURS[name], name) for name in rows["selector"]],
        "Similarity": rows["similarity"],
        "Diversity": rows["diversity"],
        "Gap": rows["gap"],
    }
    sample_text = f" among a fixed sample of {sample_size:,}" if sample_size else ""
    help_text = markup.render_hint(
        f"Means over {rows['queries'].max():,} cases, each in turn as the query{sample_text}. ",
        "Crosses span one standard deviation. ",
        "Gap is the mean of 1 − diversity / similarity. An irrelevant list has a low one too, so read it beside both.",
    )
    return markup.render_table(table) + markup.render_notes(points.notes) + help_text


def render_query_card(cases: CaseBase, case_id: str, attributes: Sequence[str]) -> Markup:
    """Render the values of `attributes` for the query case."""
    cells = cases.cases.iloc[cases.positions([case_id])[0]]
    values = [_render_attribute_value(cases.kinds[name], cells[name], is_match=False) for name in attributes]
    return markup.render_tag(
        "div", markup.render_tag("b", case_link(cases, case_id)), *values, kind="bz-card bz-values"
    )


def render_shortlist_cards(
    cases: CaseBase, shortlist: pd.DataFrame, attributes: Sequence[str], other_list: pd.DataFrame | None
) -> Markup:
    """Render a card per case. Highlight values that match the query, and cases that are not in `other_list`.

    `shortlist` comes from `select_shortlists`, so its last columns are the similarities for `attributes`.
    """
    cells = cases.cases.iloc[cases.positions(shortlist["case_id"])]
    matches = shortlist.iloc[:, -len(attributes) :].to_numpy() == 1
    cards = []
    for index, case_id in enumerate(shortlist["case_id"]):
        is_exclusive = other_list is not None and case_id not in set(other_list["case_id"])
        head = markup.render_tag(
            "div",
            markup.render_tag("b", f"{index + 1}. ", case_link(cases, case_id)),
            markup.render_tag("span", "only in this list", kind="bz-only") if is_exclusive else "",
            markup.render_tag("span", f"similarity {shortlist['similarity'].iloc[index]:.2f}", kind="bz-hint"),
            kind="bz-card-head",
        )
        values = [
            _render_attribute_value(cases.kinds[name], cells[name].iloc[index], is_match)
            for name, is_match in zip(attributes, matches[index], strict=True)
        ]
        cards.append(markup.render_tag("div", head, *values, kind="bz-card bz-values"))
    return markup.join_markup(cards) + markup.render_notes(shortlist.attrs["notes"])


def _render_attribute_value(kind: AttributeKind, cell: str, is_match: bool) -> Markup:
    """Render the attribute's title and `cell`, highlighted if `is_match`."""
    joined_members = "; ".join(kind.split_cell(cell))
    text = markup.render_tag(
        "span", truncate_at_word(joined_members, _MAX_CELL_LENGTH) or "blank", kind="bz-match" if is_match else None
    )
    return markup.render_tag("span", markup.render_tag("span", kind.title, kind="bz-hint"), " ", text, title=cell)


def render_costs_table(title: str, status: Standing, names: Sequence[str], reference: str) -> Markup:
    """Render the MAP of each of `names`, and its difference from that of `reference`. Stale results are omitted."""
    means = compute_current_means(status)
    map_cells: list[object] = []
    changes: list[object] = []
    for name in names:
        map_cells.append(means.get(name, "…" if status.missing.get(name, PENDING_STATUS) == PENDING_STATUS else "n/a"))
        is_comparable = name != reference and name in means and reference in means
        changes.append(markup.render_change(means[name] - means[reference]) if is_comparable else "")
    problems = [
        f"{name}: {reason}"
        for name, reason in status.missing.items()
        if reason not in (PENDING_STATUS, CANCELLED_STATUS)
    ]
    retry_button = (
        action("Stopped. Run it again", "run-again", "") if CANCELLED_STATUS in status.missing.values() else ""
    )
    return (
        markup.render_table({title: names, "MAP": map_cells, "Change": changes})
        + markup.render_notes(problems)
        + retry_button
    )


def compute_current_means(status: Standing) -> dict[str, float]:
    """Return the like-for-like MAP of each recommender whose result is not stale."""
    if status.result is None:
        return {}
    means = status.result.like_for_like().mean()
    return {name: means[name] for name in status.result.recommenders if name not in status.missing}


def explain_calibration_difference(status: Standing, calibration: Result | None) -> Markup:
    """Explain any difference between the undiversified hybrid's MAP in `status` and in `calibration`."""
    panel_map = compute_current_means(status).get(UNDIVERSIFIED_NAME)
    if panel_map is None or status.result is None or calibration is None or "Hybrid" not in calibration.recommenders:
        return Markup()
    calibration_map = calibration.by_verbosity().mean(axis=1)["Hybrid"]
    if f"{panel_map:.3f}" == f"{calibration_map:.3f}":
        return markup.render_hint(f"“{UNDIVERSIFIED_NAME}” is the hybrid of Calibrate.")
    reasons = list(status.result.leaderboard().attrs["notes"])
    reasons += [f"In Calibrate: {note}" for note in calibration.leaderboard().attrs["notes"] if note not in reasons]
    panel_case_count = len(status.result.by_case(UNDIVERSIFIED_NAME))
    calibration_case_count = len(calibration.by_case("Hybrid"))
    if panel_case_count != calibration_case_count:
        reasons.append(f"A sample of {panel_case_count:,} cases is scored here, and {calibration_case_count:,} there.")
    return markup.render_notes([" ".join([f"Calibrate shows {calibration_map:.3f} for the same hybrid.", *reasons])])
