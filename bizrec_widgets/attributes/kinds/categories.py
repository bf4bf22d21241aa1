"""Categorical kinds: categories, taxonomy nodes and sets."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, build_index, count_terms
from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import split_members
from bizrec_widgets.attributes.kind import MAX_SEGMENT_COUNT, AttributeKind, FormField
from bizrec_widgets.attributes.taxonomy import Taxonomy
from bizrec_widgets.errors import InputError

_MAX_LISTED_MEMBER_COUNT = 60
_MAX_FEATURE_NORM = 2.8


class Category(AttributeKind):
    """Similarity is 1 for values that are equal, ignoring letter case, and 0 otherwise."""

    name = "category"
    label = "Category"
    description = "One of a few values, such as a country. Two cases are alike if they have the same."
    crosses_features = True
    # Similarities are 0 or 1, so other exponents add nothing.
    similarity_powers: ClassVar[Mapping[float, float]] = {1: 1.0}


class TaxonomyNode(AttributeKind):
    """Values are nodes of the case base's taxonomy. Their lowest common ancestor determines their similarity."""

    name = "taxonomy"
    label = "Tree"
    description = "A place in a tree, such as an industry. Values on the same branch are partly alike."
    needs_taxonomy = True

    @property
    def tree(self) -> Taxonomy:
        """The case base's taxonomy."""
        if self.context.taxonomy is None:
            raise InputError(f"{self.column!r} is a taxonomy, but there is none. Add one, or make it a category.")
        return self.context.taxonomy

    def read(self, table: Table) -> Array:
        """Parse the column. Unlike a query, a case must not have a value outside the tree."""
        if self.context.taxonomy is None or not self.tree.nodes:
            problem = "the schema calls this a taxonomy, but there is none. Add one, or make it a category."
            raise table.make_error(problem, column=self.column)
        values = super().read(table)
        is_known = pd.Series(values, index=table.frame.index, dtype=object).isin(["", *self.tree.node_indices])
        table.reject_cells(
            self.column, ~is_known, "{} is not in the taxonomy. Add it there, or correct it.", self.tree.nodes
        )
        return values

    def terms(self, value: str) -> list[str]:
        """List the node's ancestors from the root down, and then the node."""
        return self.tree.get_lineage(value)

    def similarities(self, query_values: Array, case_values: Array) -> Array:
        """Compare nodes by lowest common ancestor. A value outside the taxonomy has similarity 0."""
        query_nodes = self.tree.get_indices(query_values)
        case_nodes = self.tree.get_indices(case_values)
        both_known = (query_nodes >= 0)[:, None] & (case_nodes >= 0)
        return np.where(both_known, self.tree.compare(query_nodes, case_nodes), 0.0)

    def assign_segments(self, cells: pd.Series | Array, values: Array) -> tuple[pd.Series, list[str]]:
        """Group the cases by ancestor, at the deepest level with at most `MAX_SEGMENT_COUNT` nodes, but below a single
        root.
        """
        paths = self.tree.paths
        nodes = self.tree.get_indices(values)
        filled = nodes >= 0
        branches = paths[nodes, 0]
        for depth in range(1, paths.shape[1]):
            deeper = np.where(paths[nodes, depth] >= 0, paths[nodes, depth], nodes)
            if len(set(deeper[filled])) > MAX_SEGMENT_COUNT and len(set(branches[filled])) > 1:
                break
            branches = deeper
        names = np.array(self.tree.nodes, dtype=object)[branches]
        return super().assign_segments(np.where(filled, names, ""), values)

    def build_form_field(self, cells: pd.Series) -> FormField:
        """Suggest the values in use first, and then the rest of the tree."""
        in_use = super().build_form_field(cells).options
        return FormField("suggestions", tuple(dict.fromkeys([*in_use, *self.tree.nodes])))


class Set(AttributeKind):
    """A cell lists several values, joined by semicolons. Two sets are compared by their Jaccard index."""

    name = "set"
    label = "Several values"
    description = "A list, such as the target groups. Two cases are alike by the share of values that both have."
    is_in_default_graph = False
    editor = None

    def parse(self, text: str) -> str:
        """Sort the case-folded members, so that equal sets are equal texts."""
        return ";".join(sorted(split_members(text.casefold())))

    def split_cell(self, text: str) -> list[str]:
        return split_members(text)

    def terms(self, value: str) -> list[str]:
        return split_members(value)

    def similarities(self, query_values: Array, case_values: Array) -> Array:
        """Return the Jaccard index of each pair."""
        sets = [split_members(value) for value in (*query_values, *case_values)]
        counts = count_terms(sets, build_index(member for set_members in sets for member in set_members))
        query_sets = counts[: len(query_values)]
        case_sets = counts[len(query_values) :]
        intersection_sizes = (query_sets @ case_sets.T).toarray()
        return intersection_sizes / (query_sets.sum(axis=1)[:, None] + case_sets.sum(axis=1) - intersection_sizes)

    def features(self, value: str) -> dict[str, float]:
        """Return one feature per member."""
        return build_bounded_features(split_members(value))

    def nodes(self, value: str) -> list[str]:
        """Return one node per member."""
        return split_members(value)

    def build_form_field(self, cells: pd.Series) -> FormField:
        """Return a multiple-choice field, or a text field with suggestions if there are too many members."""
        suggested = super().build_form_field(cells)
        return (
            FormField("members", suggested.options) if len(suggested.options) <= _MAX_LISTED_MEMBER_COUNT else suggested
        )


def build_bounded_features(terms: list[str]) -> dict[str, float]:
    """Give each term the value 1, scaled down to `_MAX_FEATURE_NORM` so that many terms do not dominate other
    attributes.
    """
    return dict.fromkeys(terms, min(_MAX_FEATURE_NORM / math.sqrt(max(len(terms), 1)), 1))
