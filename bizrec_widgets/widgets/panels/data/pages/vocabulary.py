"""The Vocabulary page: merge synonymous items or column values."""

import json
from functools import partial

import ipywidgets as widgets
import pandas as pd
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.overview import likely_synonyms
from bizrec_widgets.cases.revision import require_item_index
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import InputError, pluralize, suggest_spelling
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import (
    create_column_layout,
    create_hbox,
    create_heading,
    create_vbox,
    set_options,
)
from bizrec_widgets.widgets.panels.data.pages.base import Page
from bizrec_widgets.widgets.panels.data.record_view import MAX_OPTION_COUNT, list_item_options
from bizrec_widgets.widgets.panels.data.records import count_holders

_MAX_PAIR_COUNT = 15


class VocabularyPage(Page):
    """A merge is one undo step. The old name remains an alias in queries and in later imports."""

    key = "vocabulary"
    title = "Vocabulary"

    def build(self) -> list[widgets.Widget]:
        """Lay out the list of likely synonyms, and the form that merges any two names."""
        panel = self.panel
        self._subject_dropdown = panel.local(widgets.Dropdown(description="Names of"))
        self._source_field = widgets.Combobox(description="Merge", placeholder="the name to give up")
        self._target_field = widgets.Combobox(description="into", placeholder="the name to keep")
        merge = panel.button("Merge these two", "Make one of them, everywhere.", self._merge_typed_names, primary=True)
        self.synonyms = Html()
        self.aliases = Html()
        panel.on("merge", self._merge_pair)
        panel.on("keep-both", self._dismiss_pair)
        help_text = "The old name is still understood, in queries and in later imports."
        side = create_vbox(
            create_heading("Merge any two", help_text),
            self._source_field,
            self._target_field,
            create_hbox(merge),
            self.aliases,
            kind="bz-side",
        )
        return [create_hbox(self._subject_dropdown), create_column_layout(create_vbox(self.synonyms), side)]

    def draw(self) -> None:
        """Show the likely synonyms for the selected subject, except the dismissed pairs."""
        cases = self.cases
        set_options(self._subject_dropdown, self.panel.memo(_list_subject_options, cases))
        subject = self._subject_dropdown.value or ITEMS
        self._source_field.options = self._target_field.options = self.panel.memo(_list_name_options, cases, subject)
        self.aliases.value = self.panel.memo(_render_aliases_table, cases, subject)
        job = self.panel.job(likely_synonyms, cases, subject)
        if job.current and job.value is not None:
            self.synonyms.value = _render_synonyms_table(cases, job.value, subject, self.workspace.dismissed_twins)
        else:
            self.synonyms.value = "" if job.error else markup.render_hint("Looking for names that mean the same…")

    def _merge_names(self, subject: str, target: str, source: str) -> None:
        """Merge `source` into `target`. They are item ids if `subject` is `ITEMS`, or else values of that column."""
        if subject == ITEMS:
            self.workspace.merge_items(target, [source])
        else:
            self.workspace.merge_values(subject, target, [source])

    def _merge_pair(self, key: str) -> None:
        """Merge the pair that `key` encodes. Do nothing if it is already merged, as after a double click."""
        subject, target, source = json.loads(key)
        if subject == ITEMS:
            source_exists = source in self.cases.item_ids
        else:
            source_exists = source.casefold() in _get_vocabulary(self.cases, subject)
        if source_exists:
            self._merge_names(subject, target, source)

    def _dismiss_pair(self, key: str) -> None:
        """Stop suggesting the pair that `key` encodes."""
        _, target, source = json.loads(key)
        self.workspace.dismiss_twins(target, source)

    def _merge_typed_names(self) -> None:
        """Merge the two names in the form. On an error, the form keeps its text."""
        subject = self._subject_dropdown.value or ITEMS
        names = [self._target_field.value.strip(), self._source_field.value.strip()]
        if not all(names):
            raise InputError("fill in both names: the one to give up, and the one to keep.")
        target, source = names
        if subject == ITEMS:
            target, source = (self.cases.item_ids[require_item_index(self.cases, name)] for name in names)
        if target == source:
            raise InputError("these are one already. Choose two different names.")
        merge = partial(self._submit_merge, subject, target, source, f"{names[1]} is now {names[0]}.")
        if subject == ITEMS or self.cases.cell(subject, target).casefold() in _get_vocabulary(self.cases, subject):
            merge()
        else:
            # Merging into an unused value is a rename, which a typo must not trigger.
            nearest = suggest_spelling(target, _get_vocabulary(self.cases, subject).values())
            question = f"No case has {target!r}. {nearest} Renaming makes it the new name of {source!r}."
            self.panel.confirm(question, "Rename", merge)

    def _submit_merge(self, subject: str, target: str, source: str, message: str) -> None:
        """Merge `source` into `target`, show `message` and clear the form."""
        self._merge_names(subject, target, source)
        self.panel.notify(message)
        self._source_field.value = ""
        self._target_field.value = ""


def _list_subject_options(cases: CaseBase) -> list[tuple[str, str]]:
    """Return (title, subject) pairs. A subject is `ITEMS`, or the name of a column that has a vocabulary."""
    options = [("Items", ITEMS)]
    for name in dict.fromkeys([*cases.kinds, cases.schema.partition, cases.schema.group]):
        if name and cases.get_column_kind(name).build_vocabulary(cases.cases[name].iloc[:0]) is not None:
            options.append((format_column_title(name), name))
    return options


def _list_name_options(cases: CaseBase, subject: str) -> tuple[str, ...]:
    """Return the autocomplete options of the merge form for `subject`."""
    if subject == ITEMS:
        return tuple(list_item_options(cases))
    return tuple(sorted(_get_vocabulary(cases, subject).values())[:MAX_OPTION_COUNT])


def _get_vocabulary(cases: CaseBase, column_name: str) -> dict[str, str]:
    """Map each case-folded value in the column `column_name` to its most frequent spelling."""
    return cases.get_column_kind(column_name).build_vocabulary(cases.cases[column_name]) or {}


def exclude_dismissed_pairs(pairs: pd.DataFrame, dismissed: tuple[tuple[str, ...], ...]) -> pd.DataFrame:
    """Return the rows of `pairs` that are not in `dismissed`."""
    dismissed_pairs = set(dismissed)
    is_pending = [
        tuple(sorted(pair)) not in dismissed_pairs for pair in zip(pairs["keep"], pairs["other"], strict=True)
    ]
    return pairs.loc[pd.Series(is_pending, index=pairs.index, dtype=bool)]


def _render_synonyms_table(
    cases: CaseBase, pairs: pd.DataFrame, subject: str, dismissed: tuple[tuple[str, ...], ...]
) -> Markup:
    """Render the pending pairs. Each action key holds its pair, so a stale click cannot hit another pair."""
    pairs = exclude_dismissed_pairs(pairs, dismissed)
    if pairs.empty:
        return markup.render_heading("One thing under two names?") + markup.render_hint("No likely pair was found.")
    visible_pairs = pairs.iloc[:_MAX_PAIR_COUNT]
    buttons = []
    for target, source in zip(visible_pairs["keep"], visible_pairs["other"], strict=True):
        key = json.dumps([subject, target, source])
        buttons.append(
            markup.render_tag(
                "span", action("Merge", "merge", key), action("Keep both", "keep-both", key), kind="bz-pair"
            )
        )
    table = {
        "This name": _render_names(cases, subject, visible_pairs["other"], visible_pairs["other_name"]),
        "would become": _render_names(cases, subject, visible_pairs["keep"], visible_pairs["keep_name"]),
        "Why": visible_pairs["reason"],
        "": buttons,
    }
    return markup.render_heading(f"One thing under two names? {pluralize(len(pairs), 'pair')}") + markup.render_table(
        table
    )


def _render_names(cases: CaseBase, subject: str, keys: pd.Series, names: pd.Series) -> list[Markup]:
    """Render `names`. An item gets a link, its id and its case count, because two items can share a name."""
    if subject != ITEMS:
        return [markup.render_tag("span", name) for name in names]
    counts = count_holders(cases)[cases.item_ids.get_indexer(keys)]
    cells = []
    for item, name, count in zip(keys, names, counts, strict=True):
        count_text = pluralize(int(count), "case")
        cells.append(
            action(name, "open-item", item)
            + markup.render_hint(count_text if item == name else f"{item} · {count_text}")
        )
    return cells


def _render_aliases_table(cases: CaseBase, subject: str) -> Markup:
    """Render the aliases that earlier merges created for `subject`."""
    aliases = cases.aliases[cases.aliases["column"] == subject]
    if aliases.empty:
        return Markup()
    names = aliases["name"]
    if subject == ITEMS:
        names = names.replace(dict(zip(cases.item_ids, cases.item_names, strict=True)))
    return markup.render_heading("Merged so far") + markup.render_table(
        {"Old name": aliases["alias"], "Now": names}, max_row_count=50
    )
