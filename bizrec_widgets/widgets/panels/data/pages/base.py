"""Base classes for the pages of the Data panel."""

from collections.abc import Callable, Hashable
from typing import ClassVar

import ipywidgets as widgets

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.widgets.controls.layout import create_vbox, replace_children
from bizrec_widgets.widgets.panel import Panel


class CachedSection:
    """A container that rebuilds its widgets only when their inputs change.

    Every edit creates a new case base. Rebuilding a form on each edit would lose the keyboard focus.
    """

    def __init__(self, kind: str = "") -> None:
        self.box = create_vbox(kind=kind)
        self._cache_key: tuple[Hashable, ...] | None = None

    def update(self, build: Callable[..., list[widgets.Widget]], *inputs: Hashable) -> None:
        """Replace the children with `build(*inputs)`, unless `build` and `inputs` are unchanged."""
        if self._cache_key != (build, *inputs):
            replace_children(self.box, *build(*inputs))
            self._cache_key = (build, *inputs)


class Page:
    """A page of the Data panel. Its widgets are built on first display, and persist when the cases change."""

    key: ClassVar[str]  # The key of the `page` action.
    title: ClassVar[str]

    def __init__(self, panel: Panel) -> None:
        self.panel = panel
        self.workspace = panel.workspace
        self.box = create_vbox(*self.build(), kind="bz-page")

    @property
    def cases(self) -> CaseBase:
        """The workspace's current case base."""
        return self.workspace.cases

    def build(self) -> list[widgets.Widget]:
        """Create the page's widgets, and register its actions with the panel."""
        raise NotImplementedError

    def draw(self) -> None:
        """Show the workspace's state, as `Panel.draw` does."""
        raise NotImplementedError

    def request_hidden_jobs(self) -> None:
        """Request the jobs that must continue while this page is hidden. The panel cancels all others."""
