"""Mined clusters for the analyst to accept, reject or edit."""

import json
from dataclasses import replace

import ipywidgets as widgets
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.revision import require_item_index
from bizrec_widgets.errors import InputError
from bizrec_widgets.recommenders.walk.clusters import CLUSTER_SOURCES, ItemCluster
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import create_heading
from bizrec_widgets.widgets.panel import Panel

_PAGE_SIZE = 5
_MIN_CLUSTER_SIZE = 2
_MAX_OPTION_COUNT = 5000
_MINED_SOURCES = ("statistical", "linguistic")
_ACCEPTED = "accepted"
_REJECTED = "rejected"
_VIEW_OPTIONS = {
    "Often chosen together": "statistical",
    "Alike in name": "linguistic",
    "Accepted": _ACCEPTED,
    "Rejected": _REJECTED,
}


class ClusterReview:
    """A paged list of clusters. An action key holds the cluster's items, so a stale click cannot hit another
    cluster.
    """

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._workspace = panel.workspace
        self._page_index = 0
        cases = self._workspace.cases
        self._item_names = dict(zip(cases.item_ids, cases.item_names, strict=True))
        self._view = panel.local(widgets.Dropdown(description="Show", options=_VIEW_OPTIONS))
        self._search = panel.local(widgets.Text(description="Containing", placeholder="part of a name"))
        item_options = sorted(set(cases.item_names))[:_MAX_OPTION_COUNT]
        self._item_field = widgets.Combobox(description="Item to add", options=item_options)
        self.cards = Html()
        help_text = "Accept those that make business sense. Click an item to remove it from a cluster of three or more."
        self.widgets = [
            create_heading("Mined clusters", help_text),
            self._view,
            self._search,
            self.cards,
            self._item_field,
        ]
        panel.on("accept", self._accept_cluster)
        panel.on("reject", self._reject_cluster)
        panel.on("add-item", self._add_item)
        panel.on("drop-item", self._remove_item)
        panel.on("page", self._shift_page)

    def draw(self) -> None:
        """Show the current page of the clusters that match the selected view and the search text."""
        clusters = self._list_clusters()
        if clusters is None:
            self.cards.value = markup.render_hint("Mining…")
            return
        search_text = self._search.value.casefold()
        matching_clusters = [
            cluster
            for cluster in clusters
            if any(search_text in self._get_item_name(item).casefold() for item in cluster)
        ]
        last_page = max(len(matching_clusters) - 1, 0) // _PAGE_SIZE
        self._page_index = min(max(self._page_index, 0), last_page)
        start_index = self._page_index * _PAGE_SIZE
        cards = [self._render_card(cluster) for cluster in matching_clusters[start_index : start_index + _PAGE_SIZE]]
        footer: list[object] = [
            f"{start_index + 1}–{start_index + len(cards)} of {len(matching_clusters)}" if cards else "None"
        ]
        if last_page:
            back = action("‹ Back", "page", -1, repeats=True, disabled=self._page_index == 0)
            forward = action("Next ›", "page", 1, repeats=True, disabled=self._page_index == last_page)
            footer += [" ", back, " ", forward]
        footer.append(f" · {len(self._accepted_clusters)} accepted")
        self.cards.value = markup.join_markup([*cards, markup.render_hint(*footer)])

    @property
    def _accepted_clusters(self) -> list[ItemCluster]:
        """The accepted clusters of the hybrid's walk."""
        return list(self._workspace.hybrid.second.accepted)

    def _list_clusters(self) -> list[ItemCluster] | None:
        """Return the accepted, rejected or unreviewed clusters, depending on the view; None while mining runs."""
        mined = self._panel.job(_find_clusters, self._workspace.cases).value
        if self._view.value == _ACCEPTED:
            return self._accepted_clusters
        if self._view.value == _REJECTED:
            return list(self._workspace.rejected_clusters)
        if mined is None:
            return None
        reviewed = {*self._accepted_clusters, *self._workspace.rejected_clusters, *self._workspace.superseded_clusters}
        return [cluster for cluster in mined[self._view.value] if cluster not in reviewed]

    def _get_item_name(self, item: str) -> str:
        """Return the name of `item`, or its id if it is no longer in the cases."""
        return self._item_names.get(item, item)

    def _render_card(self, cluster: ItemCluster) -> Markup:
        """Render the items of `cluster` as chips, followed by its actions."""
        chips = [self._render_chip(item, cluster) for item in cluster]
        key = json.dumps(cluster)
        links = []
        if self._view.value != _ACCEPTED:
            links.append(action("Accept", "accept", key))
        if self._view.value != _REJECTED:
            links.append(action("Reject", "reject", key))
        links.append(action("Add item", "add-item", key))
        return markup.render_tag("div", *chips, markup.render_tag("div", *links, kind="bz-links"), kind="bz-card")

    def _render_chip(self, item: str, cluster: ItemCluster) -> Markup:
        """Render `item` as a button that removes it, or as plain text if `cluster` has the minimum size."""
        name = self._get_item_name(item)
        if len(cluster) <= _MIN_CLUSTER_SIZE:
            return markup.render_tag("span", name, kind="bz-chip")
        return action(name, "drop-item", json.dumps([item, cluster]), f"Take out {name}", "bz-chip")

    def _shift_page(self, step: str) -> None:
        """Move by `step` pages, which is "1" or "-1"."""
        self._page_index += int(step)

    def _accept_cluster(self, key: str) -> None:
        cluster = tuple(json.loads(key))
        self._record_decision(cluster, accepted_as=cluster)

    def _reject_cluster(self, key: str) -> None:
        self._record_decision(tuple(json.loads(key)), accepted_as=None)

    def _remove_item(self, key: str) -> None:
        """Accept a cluster without one item. `key` is the item and the cluster, as JSON."""
        removed_item, cluster = json.loads(key)
        self._accept_edited_cluster(tuple(cluster), tuple(item for item in cluster if item != removed_item))

    def _add_item(self, key: str) -> None:
        """Accept the cluster that `key` encodes, extended by the typed item."""
        text = self._item_field.value.strip()
        if not text:
            raise InputError("first choose an item under “Item to add”.")
        cases = self._workspace.cases
        item_index = require_item_index(cases, text)
        cluster = tuple(json.loads(key))
        self._accept_edited_cluster(cluster, tuple(sorted({*cluster, cases.item_ids[item_index]})))

    def _accept_edited_cluster(self, cluster: ItemCluster, edited: ItemCluster) -> None:
        """Accept `edited` instead of `cluster`, and show its page in the accepted view."""
        if len(edited) < _MIN_CLUSTER_SIZE:
            raise InputError(f"a cluster needs at least {_MIN_CLUSTER_SIZE} items. Add an item first, or reject it.")
        self._record_decision(cluster, accepted_as=edited)
        self._search.value = ""
        self._view.value = _ACCEPTED
        self._page_index = self._accepted_clusters.index(edited) // _PAGE_SIZE

    def _record_decision(self, cluster: ItemCluster, accepted_as: ItemCluster | None) -> None:
        """Accept `cluster` in the form `accepted_as`, or reject it if that is None, as one undo step."""
        workspace = self._workspace
        accepted, rejected, superseded = (
            [other for other in clusters if other not in (cluster, accepted_as)]
            for clusters in (self._accepted_clusters, workspace.rejected_clusters, workspace.superseded_clusters)
        )
        if accepted_as is None:
            rejected.append(cluster)
        else:
            accepted.append(accepted_as)
            if accepted_as != cluster:
                superseded.append(cluster)  # Mining finds the original again, and it needs no second review.
        hybrid = replace(workspace.hybrid, second=replace(workspace.hybrid.second, accepted=accepted))
        workspace.change(hybrid=hybrid, rejected_clusters=rejected, superseded_clusters=superseded)


def _find_clusters(cases: CaseBase) -> dict[str, list[ItemCluster]]:
    """Map each of `_MINED_SOURCES` to the clusters that it finds in `cases`."""
    return {source: list(CLUSTER_SOURCES[source](cases).values()) for source in _MINED_SOURCES}
