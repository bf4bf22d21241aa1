"""Edit the taxonomy and its similarities."""

import ipywidgets as widgets
import numpy as np
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.taxonomy import Taxonomy
from bizrec_widgets.cases.editing import with_node
from bizrec_widgets.errors import InputError
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import (
    create_hbox,
    create_heading,
    create_vbox,
    set_options,
    set_widget_visible,
)
from bizrec_widgets.widgets.panel import Panel

_NO_PARENT = -1


class TaxonomyEditor:
    """The taxonomy as nested buttons, and a form that adds or changes one node."""

    def __init__(self, panel: Panel) -> None:
        self._workspace = panel.workspace
        self._panel = panel
        self._tree_view = Html()
        self._node_field = widgets.Combobox(description="Node", placeholder="click one, or type a new group")
        self._parent_dropdown = widgets.Dropdown(description="Belongs to")
        self._similarity_field = widgets.Text(description="Similarity", placeholder="0 to 1; blank goes by depth")
        self._node_field.observe(lambda change: self._fill_form(change.new), "value")
        self._form = create_vbox(
            self._node_field,
            self._parent_dropdown,
            self._similarity_field,
            Html(markup.render_hint("The similarity of two values whose nearest common group is this node.")),
            create_hbox(panel.button("Set node", "Add or change this node.", self._set_node)),
            kind="",
        )
        self.box = create_vbox(create_heading("Tree of related values"), self._tree_view, self._form, kind="")
        panel.on("pick-node", self._select_node)

    def draw(self) -> None:
        """Show the taxonomy, or a hint on how to create one."""
        tree = self._workspace.cases.taxonomy
        set_widget_visible(self._form, tree is not None)
        if tree is None:
            self._tree_view.value = markup.render_hint(
                "Compare a column by a tree, to say which of its values are related."
            )
            return
        self._tree_view.value = self._panel.memo(_render_tree, tree)
        self._node_field.options = tuple(tree.nodes)
        set_options(self._parent_dropdown, [("(at the top)", ""), *((node, node) for node in tree.nodes)])

    def _select_node(self, node: str) -> None:
        """Load `node` into the form."""
        self._node_field.value = node
        self._fill_form(node)

    def _fill_form(self, node: str) -> None:
        """Show the parent and the similarity of a node, if the tree has it."""
        tree = self._workspace.cases.taxonomy
        node_index = tree.node_indices.get(node.casefold()) if tree else None
        if tree is not None and node_index is not None:
            parent_index = tree.parents[node_index]
            self._parent_dropdown.value = "" if parent_index == _NO_PARENT else tree.nodes[parent_index]
            self._similarity_field.value = tree.table["similarity"][node_index]

    def _set_node(self) -> None:
        """Add the form's node to the tree, or change it."""
        if not self._node_field.value.strip():
            raise InputError("first click a node, or type the name of a new group.")
        parent = self._parent_dropdown.value
        similarity = self._similarity_field.value.replace(",", ".")
        self._workspace.revise(with_node(self._workspace.cases, self._node_field.value, parent, similarity))


def _render_tree(tree: Taxonomy) -> Markup:
    """Render `tree` as nested lists."""
    return markup.render_tag("div", _render_children(tree, _NO_PARENT), kind="bz-tree")


def _render_children(tree: Taxonomy, parent_index: int) -> Markup:
    """Render the subtrees under `parent_index` recursively, with the similarity of each group."""
    entries = []
    for child in np.flatnonzero(tree.parents == parent_index):
        subtree = _render_children(tree, int(child))
        similarity_label = (
            markup.render_tag("span", f" {tree.similarity[child]:.2f}", kind="bz-hint") if subtree else ""
        )
        entries.append(
            markup.render_tag(
                "li", action(tree.nodes[child], "pick-node", tree.nodes[child]), similarity_label, subtree
            )
        )
    return markup.render_tag("ul", *entries) if entries else Markup()
