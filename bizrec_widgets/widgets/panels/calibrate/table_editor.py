"""The editor for the `SimilarityTable` of a categorical attribute."""

from collections import Counter
from functools import partial

import ipywidgets as widgets
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.measures import SimilarityTable, compute_pair_similarities
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.scoring.settings import Setting
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.panels.calibrate import pair_tables
from bizrec_widgets.widgets.panels.calibrate.measure_editor import MeasureEditor
from bizrec_widgets.widgets.panels.calibrate.table_suggestion import TableSuggestion

_SIMILARITY_SETTING = Setting(
    "Similarity", "How alike the two are: 0 is not at all, and 1 is the same.", (0, 1, 0.05), (0, 1)
)
_MAX_GRID_VALUE_COUNT = 10
_MAX_OPTION_COUNT = 3000


class TableEditor(MeasureEditor):
    """A grid of the most frequent values or of one taxonomy group, and a slider for the selected pair."""

    def build_controls(self) -> list[widgets.Widget]:
        """Return the grid, the inputs for the selected pair, the suggestion buttons and the list of overridden
        pairs.
        """
        panel = self.panel
        self._values = self._list_values_by_frequency()
        self._spellings = {value.casefold(): value for value in self._values}
        if len(self._values) < 2:
            return [widgets.HTML(markup.render_hint("The cases have fewer than two values here, so there is no pair."))]
        self._group_members = self._group_values_by_parent()
        self._current_group = ""  # The taxonomy node whose members the grid shows; "" is the top level.
        self._selected_pair = self._list_grid_values(including=[])[:2]
        if len(self._selected_pair) < 2:
            self._selected_pair = self._values[:2]
        self._grid = Html()
        self._suggestion = TableSuggestion(panel, self.kind)
        self._pair_list = Html()
        self.slider = panel.slider(_SIMILARITY_SETTING, self._get_similarity, self._set_similarity)
        panel.on("choose-pair", self._select_pair)
        panel.on("forget-pair", self._reset_pair)
        panel.on("open-group", self._open_group)
        pickers = [self._build_value_input("This value", 0), self._build_value_input("and this one", 1)]
        return [self._grid, *pickers, self.slider, *self._suggestion.widgets, self._pair_list]

    def draw(self) -> None:
        """Draw the grid, any suggestion, and the overridden pairs."""
        super().draw()
        if len(self._values) < 2:
            return
        table = self._get_table()
        values = self._list_grid_values(including=self._selected_pair)
        similarities = compute_pair_similarities(self.kind, values, table)
        self._grid.value = self._render_breadcrumbs() + pair_tables.render_pair_grid(
            values, similarities, table, selected_pair=self._selected_pair, groups=self._group_members
        )
        self._pair_list.value = pair_tables.render_pair_list(table)
        self._suggestion.draw()

    def _list_values_by_frequency(self) -> list[str]:
        """Return the column's values by descending frequency, followed by the unused taxonomy nodes."""
        cells = self.workspace.cases.cases[self.kind.column]
        spellings = self.kind.build_vocabulary(cells) or {}
        counts: Counter[str] = Counter()
        for cell, count in cells.value_counts().items():
            for member in self.kind.split_cell(cell):
                counts[member.casefold()] += count
        if self.kind.tree is not None:
            spellings |= {node.casefold(): node for node in self.kind.tree.nodes}
        return [spellings[key] for key in sorted(spellings, key=lambda key: (-counts[key], key))]

    def _group_values_by_parent(self) -> dict[str, list[str]]:
        """Map each taxonomy group to its direct members, and "" to the top-level values."""
        tree = self.kind.tree
        if tree is None:
            return {}
        members: dict[str, list[str]] = {}
        for value in self._values:
            node_index = tree.node_indices.get(value.casefold())
            parent_index = -1 if node_index is None else tree.parents[node_index]
            members.setdefault("" if parent_index < 0 else tree.nodes[parent_index], []).append(value)
        # A single root has no sibling, so start at its children.
        if len(members[""]) == 1 and members[""][0] in members:
            members[""] = members.pop(members[""][0])
        return members

    def _list_grid_values(self, including: list[str]) -> list[str]:
        """Return the first members of the current group, plus the values in `including`."""
        return list(dict.fromkeys([*self._expand_current_group()[:_MAX_GRID_VALUE_COUNT], *including]))

    def _expand_current_group(self) -> list[str]:
        """Return the current group's descendants at the deepest level that fits in the grid."""
        members = self._group_members.get(self._current_group, self._values)
        while True:
            children = [value for member in members for value in self._group_members.get(member, [member])]
            if children == members or len(children) > _MAX_GRID_VALUE_COUNT:
                return members
            members = children

    def _render_breadcrumbs(self) -> Markup:
        """Render the links to the current group's ancestors, and the grid's help text."""
        tree = self.kind.tree
        members = self._expand_current_group()
        parts: list[object] = []
        if tree is not None and self._current_group:
            lineage = [self._spellings[key] for key in tree.get_lineage(self._current_group.casefold())]
            parts.append(action("All", "open-group"))
            for node in lineage:
                if node in self._group_members:
                    parts += [" › ", action(node, "open-group", node)]
            parts.append(". ")
        parts.append("Click a pair to set it.")
        if any(member in self._group_members for member in members):
            parts.append(" A pair of groups holds for all that is in them.")
        if len(members) > _MAX_GRID_VALUE_COUNT:
            parts.append(f" These are {_MAX_GRID_VALUE_COUNT} of {len(members):,} values; type any other below.")
        return markup.render_hint(*parts)

    def _build_value_input(self, label: str, index: int) -> widgets.Widget:
        """Return the input for element `index` (0 or 1) of the selected pair."""
        field = widgets.Combobox(description=label, options=self._values[:_MAX_OPTION_COUNT], continuous_update=False)
        return self.panel.input(field, lambda: self._selected_pair[index], partial(self._set_pair_value, index))

    def _set_pair_value(self, index: int, text: str) -> None:
        """Set element `index` of the selected pair to `text`. If the other element has that value, swap the two."""
        value = self._spellings.get(text.strip().casefold())
        if value is None:
            raise InputError(f"no case has the value {text!r}. {suggest_spelling(text, self._values)}")
        if value == self._selected_pair[1 - index]:
            self._selected_pair.reverse()
        self._selected_pair[index] = value

    def _select_pair(self, key: str) -> None:
        self._selected_pair = pair_tables.decode_pair_key(key)

    def _open_group(self, node: str) -> None:
        """Show the members of the taxonomy group `node`."""
        self._current_group = node
        members = self._list_grid_values(including=[])
        if len(members) > 1:
            self._selected_pair = members[:2]

    def _get_table(self) -> SimilarityTable:
        """Return the attribute's table, or an empty table if none is set."""
        measure = self.get_measure()
        return measure if isinstance(measure, SimilarityTable) else SimilarityTable()

    def _get_similarity(self) -> float:
        """Return the effective similarity of the selected pair."""
        return round(float(compute_pair_similarities(self.kind, self._selected_pair, self._get_table())[0, 1]), 3)

    def _set_similarity(self, similarity: float) -> None:
        """Override the similarity of the selected pair."""
        first, second = self._selected_pair
        self.set_measure(self._get_table().with_pair(first, second, similarity))

    def _reset_pair(self, key: str) -> None:
        """Remove the override for the pair that `key` encodes."""
        first, second = pair_tables.decode_pair_key(key)
        self.set_measure(self._get_table().with_pair(first, second, None))
