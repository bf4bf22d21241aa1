"""The base class of the similarity table editor and the similarity curve editor."""

from abc import ABC, abstractmethod

import ipywidgets as widgets

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.kind import AttributeKind
from bizrec_widgets.attributes.measures import Measure
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.workspace.state.sliders import get_measures


class MeasureEditor(ABC):
    """Edits the similarity measure of one attribute. It replaces the sliders, so that the MAP chart stays visible."""

    def __init__(self, panel: Panel, kind: AttributeKind) -> None:
        """`kind` is the attribute to edit."""
        self.panel = panel
        self.workspace = panel.workspace
        self.kind = kind
        self._title = Html()
        panel.on("clear-measure", lambda _: self.set_measure(None))

    @abstractmethod
    def build_controls(self) -> list[widgets.Widget]:
        """Return the widgets that are specific to this editor."""

    def build(self) -> list[widgets.Widget]:
        """Return the title and the controls."""
        return [self._title, *self.build_controls()]

    def draw(self) -> None:
        """Show the title, and a notice if the attribute's weight is zero."""
        links = [action("‹ Back to the sliders", "edit-measure")]
        if self.get_measure() is not None:
            links.append(action("Clear all that was set by hand", "clear-measure"))
        parts = [
            markup.render_tag("div", *links, kind="bz-links"),
            markup.render_heading(f"What is alike in {self.kind.title}"),
        ]
        if not self.workspace.hybrid.first.resolve_weights(self.workspace.cases)[self.kind.column]:
            parts.append(
                markup.render_notes([f"{self.kind.title} has no weight, so nothing here changes MAP until it has."])
            )
        self._title.value = markup.join_markup(parts)

    def get_measure(self) -> Measure | None:
        """Return the attribute's table or curve, or None if it uses its default measure."""
        return get_measures(self.workspace.hybrid).get(self.kind.column)

    def set_measure(self, measure: Measure | None) -> None:
        """Set the attribute's table or curve. None restores its default measure."""
        self.workspace.set_measure(self.kind.column, measure)
