"""The workbench, which displays the panels as tabs."""

from collections.abc import Iterable
from typing import Any

from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.widgets.controls.html import Html
from bizrec_widgets.widgets.controls.layout import create_vbox, set_widget_visible
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.advise.panel import Advise
from bizrec_widgets.widgets.panels.calibrate.panel import Calibrate
from bizrec_widgets.widgets.panels.campaign.panel import Campaign
from bizrec_widgets.widgets.panels.compare.panel import Compare
from bizrec_widgets.widgets.panels.data.panel import Data
from bizrec_widgets.widgets.panels.diversity.panel import Diversity
from bizrec_widgets.widgets.panels.graph.panel import Graph
from bizrec_widgets.widgets.panels.knowledge.panel import Knowledge
from bizrec_widgets.widgets.view import View

# The workflow stages: each stage's caption and its tabs.
_PANELS_BY_STAGE: dict[str, tuple[type[Panel], ...]] = {
    "1 · Load": (Data,),
    "2 · Tune": (Calibrate, Compare, Knowledge),
    "3 · Explore": (Graph, Diversity),
    "4 · Recommend": (Advise, Campaign),
}
PANELS: dict[str, type[Panel]] = {panel.title: panel for stage in _PANELS_BY_STAGE.values() for panel in stage}


class Workbench(View):
    """Panels that share one workspace, as tabs.

    Parameters
    ----------
    source : Workspace, CaseBase or path, optional
        A workspace to share, or the source of a new workspace. Defaults to the sample.
    tab : str, optional
        The title of the tab to show first.
    panels : iterable of Panel classes, optional
        The tabs, in order. By default `Workbench.default_panels`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> workbench = bz.Workbench(bz.sample(), panels=[bz.Calibrate, bz.Compare])
    >>> workbench.current_tab
    'Calibrate'
    >>> workbench.close()
    """

    default_panels = tuple(PANELS.values())

    def __init__(self, source: Any = None, tab: str | None = None, panels: Iterable[type[Panel]] | None = None) -> None:
        """Build the initial tab. The other tabs are built when first selected."""
        self._is_open = False
        self.panel_classes = _index_panels_by_title(self.default_panels if panels is None else panels)
        if tab is not None:
            self._validate_tab_title(tab)
        super().__init__(source)
        self._panels: dict[str, Panel] = {}
        self._tab_bar = Html()
        self._panel_container = create_vbox(kind="bz-pages")
        self.current_tab = tab if tab and self.workspace.store.has_cases else self._choose_initial_tab()
        self.on("tab", self.show_tab)
        self.set_content(self._tab_bar, self._panel_container)
        self._subscribe_to_workspace()

    def tab(self, tab: str) -> Panel:
        """Select a tab and return its panel.

        Parameters
        ----------
        tab : str
            The tab's title.

        Returns
        -------
        Panel
            It is built on first use.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workbench = bz.Workbench()
        >>> workbench.tab("Compare").title
        'Compare'
        >>> workbench.close()
        """
        self._validate_tab_title(tab)
        with self.workspace.store.batch():
            self.show_tab(tab)
            return self._get_or_create_panel(tab)

    def show_tab(self, title: str) -> None:
        """Select the tab with `title`. An unknown title is ignored."""
        if title in self.panel_classes:
            self.current_tab = title
            self.redraw()

    def _validate_tab_title(self, title: str) -> None:
        if title not in self.panel_classes:
            raise InputError(f"`tab`: there is no tab {title!r}. {suggest_spelling(title, self.panel_classes)}")

    def _choose_initial_tab(self) -> str:
        """Return Data if no cases are loaded, Diversity if they have no selections, and otherwise Calibrate."""
        if not self.workspace.store.has_cases:
            title = Data.title
        elif len(self.workspace.cases.selections):
            title = Calibrate.title
        else:
            title = Diversity.title
        return title if title in self.panel_classes else next(iter(self.panel_classes))

    def _get_or_create_panel(self, title: str) -> Panel:
        if title not in self._panels:
            self._panels[title] = self.panel_classes[title](self.workspace, host=self)
            self._panel_container.children = tuple(self._panels.values())
        return self._panels[title]

    def _find_case_display_tab(self) -> str | None:
        """Return the title of the first tab that reads `open_case`, or None."""
        return next((title for title, panel in self.panel_classes.items() if "open_case" in panel.reads), None)

    def _can_import(self) -> bool:
        return any("pending_import" in panel.reads for panel in self.panel_classes.values())

    def _can_display_case(self) -> bool:
        return self._find_case_display_tab() is not None

    def _open_case(self, case_id: str) -> None:
        """Open the case and select the tab that displays it."""
        self.workspace.read_case(case_id)
        title = self._find_case_display_tab()
        if title is not None:
            self.show_tab(title)
            self.workspace.store.defer(self._reveal_open_case)

    def _reveal_open_case(self) -> None:
        """Call the current panel's `show_open_case`, even if `open_case` did not change."""
        self._draw_and_report_errors()
        panel = self._get_or_create_panel(self.current_tab)
        panel._draw_and_report_errors()  # It may be new, or have been hidden while the cases changed.
        panel.run_handler(panel.show_open_case)

    def _should_redraw(self, changed_traits: set[str]) -> bool:
        """Redraw when the cases change, since loading the first cases enables the other tabs."""
        return "cases" in changed_traits

    def _draw_content(self) -> None:
        """Update the tab bar, and hide all panels except the current one."""
        self._tab_bar.value = self._render_tab_bar()
        self._get_or_create_panel(self.current_tab)
        for title, panel in self._panels.items():
            set_widget_visible(panel, title == self.current_tab)
            panel.set_tab_visible(title == self.current_tab)

    def _render_tab_bar(self) -> Markup:
        """Return the tab bar, with the built-in tabs grouped by stage and custom tabs after them."""
        if list(self.panel_classes)[: len(PANELS)] != list(PANELS):
            stages = {"": list(self.panel_classes)}
        else:
            stages = {caption: [panel.title for panel in stage] for caption, stage in _PANELS_BY_STAGE.items()}
            stages["More"] = list(self.panel_classes)[len(PANELS) :]
        groups = [
            markup.render_tag(
                "div", markup.render_tag("small", caption), *map(self._render_tab_button, titles), kind="bz-stage"
            )
            for caption, titles in stages.items()
            if titles
        ]
        return markup.render_tag("div", *groups, kind="bz-tabs", role="tablist")

    def _render_tab_button(self, title: str) -> Markup:
        is_current = title == self.current_tab
        return markup.render_tag(
            "button",
            title,
            role="tab",
            data_action="tab",
            data_key=title,
            aria_selected="true" if is_current else "false",
            aria_disabled=None if is_current or self.workspace.store.has_cases else "true",
        )


def _index_panels_by_title(panels: Iterable[type[Panel]]) -> dict[str, type[Panel]]:
    """Return the panel classes by title. Raise `InputError` for an empty list, a non-panel or a duplicate title."""
    classes = list(panels) if isinstance(panels, Iterable) else []
    if not classes or not all(isinstance(panel, type) and issubclass(panel, Panel) for panel in classes):
        raise InputError(f"`panels` must list Panel subclasses, such as [bz.Calibrate, bz.Advise], got {panels!r}.")
    classes_by_title = {panel.title: panel for panel in classes}
    if len(classes_by_title) < len(classes):
        raise InputError(f"`panels` must have unique titles, got {[panel.title for panel in classes]}.")
    return classes_by_title
