"""Cards for the most similar past cases, with filter conditions and critiques such as "smaller"."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import ipywidgets as widgets
import numpy as np
import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets._utils.markup import render_tag
from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.advice.client import get_note_columns, get_query_columns
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import pluralize
from bizrec_widgets.explanation.reasons.value_groups import decapitalize_title
from bizrec_widgets.explanation.similar_cases import find_similar_cases
from bizrec_widgets.model.model import Model
from bizrec_widgets.widgets.controls.html import Html, action, case_link
from bizrec_widgets.widgets.controls.layout import create_heading, escape_label
from bizrec_widgets.widgets.panel import Panel

_CARD_COUNT = 5
_MAX_CARD_ITEM_COUNT = 3
_MAX_CARD_VALUE_COUNT = 6
_MAX_VALUE_LENGTH = 90
_MIN_MATCH_SIMILARITY = 0.8  # Values at or above this similarity are highlighted.


@dataclass(frozen=True)
class CaseSearch:
    """A search for cases that are similar to `reference_case_id`, or to the client if that is None, and meet
    `where`.
    """

    reference_case_id: str | None = None
    where: Mapping[str, str] = field(default_factory=dict)


class SimilarCases:
    """The condition inputs and the case cards. Each engagement has its own search."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._workspace = panel.workspace
        cases = self._workspace.cases
        self._searches: dict[str, CaseSearch] = {}
        self._cards = Html()
        self._chips = Html()
        self.widgets: list[widgets.Widget] = [create_heading("Similar cases")]
        columns = [
            name for name in (*get_query_columns(cases), *get_note_columns(cases)) if name != cases.schema.partition
        ]
        if columns:
            options = [(escape_label(format_column_title(column)), column) for column in columns]
            self._column_dropdown = panel.local(widgets.Dropdown(description="Only where", options=options))
            condition = widgets.Text(description="is", placeholder="under 900, not Retail", continuous_update=False)
            self.widgets += [self._column_dropdown, panel.input(condition, str, self._add_condition)]
        self.widgets += [self._chips, self._cards]
        panel.on("like", self._search_near_case)
        panel.on("smaller", partial(self._apply_critique, "smaller"))
        panel.on("larger", partial(self._apply_critique, "larger"))
        panel.on("unlike", self._search_near_client)
        panel.on("drop-condition", self._remove_condition)

    def draw(self, model: Model) -> None:
        """Request the cards in the background, and show the latest ones."""
        engagement = self._workspace.engagement
        client = Engagement(engagement.company, engagement.accepted, customer=engagement.customer)
        job = self._panel.job(render_case_cards, model, client, self._search, worker="edit")
        self._chips.value = _render_search_chips(model.cases, self._search)
        self._cards.value = job.value or ""

    @property
    def _search(self) -> CaseSearch:
        """The search of the open engagement."""
        return self._searches.get(self._workspace.engagement_name, CaseSearch())

    def _set_search(self, search: CaseSearch) -> None:
        self._searches[self._workspace.engagement_name] = search

    def _add_condition(self, text: str) -> None:
        """Add a condition on the selected column. Raise `InputError` if `text` cannot be parsed."""
        if text.strip():
            search = replace(self._search, where={**self._search.where, self._column_dropdown.value: text.strip()})
            _search_cases(self._workspace.model(self._workspace.hybrid), self._workspace.engagement, search)
            self._set_search(search)

    def _remove_condition(self, column: str) -> None:
        where = {other: text for other, text in self._search.where.items() if other != column}
        self._set_search(replace(self._search, where=where))

    def _search_near_case(self, case_id: str) -> None:
        self._set_search(CaseSearch(case_id, self._get_absolute_conditions()))

    def _search_near_client(self, _: str) -> None:
        self._set_search(CaseSearch(None, self._get_absolute_conditions()))

    def _apply_critique(self, direction: str, key: str) -> None:
        """Search near a case, for "smaller" or "larger" values. `key` is its id and a column, separated by a
        newline.
        """
        case_id, _, column = key.partition("\n")
        self._set_search(CaseSearch(case_id, {**self._get_absolute_conditions(), column: direction}))

    def _get_absolute_conditions(self) -> dict[str, str]:
        """Return the conditions that do not depend on the reference case."""
        return {column: text for column, text in self._search.where.items() if text not in ("smaller", "larger")}


def _search_cases(model: Model, client: Engagement, search: CaseSearch) -> pd.DataFrame:
    if search.reference_case_id is not None:
        client = Engagement(customer=search.reference_case_id)
    return find_similar_cases(
        model, client.company, client.accepted, _CARD_COUNT, where=search.where, customer=client.customer
    )


def _render_search_chips(cases: CaseBase, search: CaseSearch) -> Markup:
    """Render the reference case and each condition as a button that removes it."""
    chips = []
    if search.reference_case_id is not None:
        title = cases.titles[cases.positions([search.reference_case_id])[0]]
        chips.append(action(f"✕ like {title}", "unlike", "", "Compare with the client again", "bz-chip bz-on"))
    for column, text in search.where.items():
        condition = f"{decapitalize_title(format_column_title(column))}: {text}"
        chips.append(action(f"✕ {condition}", "drop-condition", column, f"Drop {condition}", "bz-chip bz-on"))
    return markup.join_markup(chips)


def render_case_cards(model: Model, client: Engagement, search: CaseSearch) -> Markup:
    """Run `search`, and render a card for each case found."""
    table = _search_cases(model, client, search)
    if table.empty:
        return markup.render_hint(
            "No case meets these conditions." if search.where else "Describe the client to see some."
        )
    cases = model.cases
    client_items = model.ask(**client.options())[0].shown.indices
    holder_counts = np.bincount(cases.matrix.indices, minlength=len(cases.items))
    return markup.join_markup(_render_case_card(cases, row, client_items, holder_counts) for _, row in table.iterrows())


def _render_case_card(cases: CaseBase, row: pd.Series, client_items: Array, holder_counts: Array) -> Markup:
    """Render a case's name, similarity, attribute values and most popular items."""
    case_id = row["case_id"]
    case_index = cases.positions([case_id])[0]
    head = render_tag(
        "div",
        case_link(cases, case_id, row["case"]),
        render_tag("span", f"{row['similarity']:.0%} alike"),
        kind="bz-card-head",
    )
    # After the id, the name and the similarity, the table has a column for each attribute, in the schema's order.
    similarities = dict(zip(cases.kinds, row.iloc[3:], strict=False))
    filled_columns = [
        name for name in get_query_columns(cases) if name in cases.kinds and cases.cases[name].iloc[case_index]
    ]
    values = [
        _render_attribute_value(cases, case_index, name, similarities[name] >= _MIN_MATCH_SIMILARITY)
        for name in filled_columns[:_MAX_CARD_VALUE_COUNT]
    ]
    items = cases.matrix[[case_index]].indices
    other_items = np.setdiff1d(items, client_items)
    popular_items = other_items[np.argsort(-holder_counts[other_items], kind="stable")[:_MAX_CARD_ITEM_COUNT]]
    summary = pluralize(len(items), "item")
    if len(client_items):
        summary += f", {len(items) - len(other_items):,} shared with the client"
    if len(popular_items):
        summary += (
            ". Also has "
            f"{'; '.join(cases.item_names[popular_items])}{'…' if len(other_items) > len(popular_items) else '.'}"
        )
    more_button = action("more like this", "like", case_id, f"More like {row['case']}")
    return render_tag(
        "div", head, render_tag("dl", *values), markup.render_hint(summary, " ", more_button), kind="bz-card bz-case"
    )


def _render_attribute_value(cases: CaseBase, case_index: int, column_name: str, is_match: bool) -> Markup:
    """Render one attribute of a case. A numeric attribute gets "smaller" and "larger" buttons."""
    kind = cases.kinds[column_name]
    text = ", ".join(kind.split_cell(cases.cases[column_name].iloc[case_index]))
    truncated_text = text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}…"
    parts = [render_tag("span", truncated_text, kind="bz-match" if is_match else None)]
    if kind.is_numeric:
        key = f"{cases.case_ids[case_index]}\n{column_name}"
        for direction in ("smaller", "larger"):
            title = f"Like {cases.titles[case_index]}, but {direction} in {decapitalize_title(kind.title)}"
            parts += [Markup(" · "), action(direction, direction, key, title)]
    return render_tag("dt", kind.title) + render_tag("dd", *parts)
