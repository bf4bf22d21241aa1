"""The sidebar of the Compare panel, which adds, renames and configures recommenders."""

from itertools import count

import ipywidgets as widgets

from bizrec_widgets._utils import markup
from bizrec_widgets.model.registry import RECOMMENDERS
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.widgets.controls.forms import create_settings_controls, get_class_tree
from bizrec_widgets.widgets.controls.layout import (
    create_hbox,
    create_heading,
    create_vbox,
    replace_children,
    set_widget_visible,
)
from bizrec_widgets.widgets.panel import Panel

_FOLLOW_HELP = "Whether this row takes the settings of Calibrate's sliders. Changing a setting here turns that off."


class RecommenderEditor:
    """Edits one row of the comparison at a time.

    The name field and the buttons are shared by all rows. If a rename rebuilt them, the click that blurred the name
    field would target a destroyed button.
    """

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._workspace = panel.workspace
        self._selected_name = ""
        self._method_dropdown = widgets.Dropdown(options=list(RECOMMENDERS), description="New")
        add_button = panel.button("Add", "Add this recommender.", self._add_default_row)
        self._title = widgets.HTML(_dom_classes=["bz-row-title"])
        name_control = panel.input(
            widgets.Text(description="Name", continuous_update=False), lambda: self.name, self._rename_row
        )
        copy_button = panel.button("Copy", "Add one with the same settings.", self._copy_row)
        remove_button = panel.button("Remove", "Take it out of the comparison.", self._remove_row)
        self._follow_control = panel.input(
            widgets.Checkbox(description="Follows the sliders", indent=False),
            lambda: self.name in self._workspace.following,
            lambda is_following: self._workspace.follow_sliders(self.name, is_following),
            _FOLLOW_HELP,
        )
        self._settings_box = create_vbox(kind="")
        # The buttons are above the name field, so that its error message cannot move them during a click.
        self._form = create_vbox(
            self._title,
            create_hbox(copy_button, remove_button),
            name_control,
            self._follow_control,
            self._settings_box,
            kind="",
        )
        introduction = create_heading("Recommenders", "Click one in the table to change it.")
        self.widget = create_vbox(
            introduction, create_hbox(self._method_dropdown, add_button), self._form, kind="bz-side bz-narrow"
        )
        panel.on("edit", self._select_row)

    @property
    def name(self) -> str:
        """The name of the edited row: the selected row, or the first row if that was removed."""
        comparison = self._workspace.comparison
        return self._selected_name if self._selected_name in comparison else next(iter(comparison), "")

    def draw(self) -> None:
        """Update the form for the edited row."""
        has_rows = bool(self._workspace.comparison)
        set_widget_visible(self._form, has_rows)
        self._title.value = markup.render_heading(self.name)
        set_widget_visible(self._follow_control, has_rows and self._workspace.can_follow_sliders(self.name))
        self._panel.memo(self._rebuild_settings, get_class_tree(self._get_recommender()) if has_rows else None)

    def _rebuild_settings(self, recommender_structure: object) -> None:
        """Rebuild the settings controls for `recommender_structure`, or clear them if it is None."""
        if recommender_structure is None:
            replace_children(self._settings_box)
        else:
            replace_children(
                self._settings_box, *create_settings_controls(self._panel, self._get_recommender, self._set_recommender)
            )

    def _get_recommender(self) -> Recommender:
        return self._workspace.comparison[self.name]

    def _set_recommender(self, recommender: Recommender) -> None:
        self._workspace.compare({self.name: recommender})

    def _select_row(self, name: str) -> None:
        self._selected_name = name

    def _add_default_row(self) -> None:
        """Add the method that is selected in the dropdown, with its default settings."""
        self._add_row(self._method_dropdown.value, RECOMMENDERS[self._method_dropdown.value]())

    def _copy_row(self) -> None:
        """Add a row with the edited row's settings. The new row does not follow the sliders."""
        self._add_row(self.name, self._get_recommender())

    def _add_row(self, name: str, recommender: Recommender) -> None:
        """Add and select a row. If `name` is taken, append a number to it."""
        if name in self._workspace.comparison:
            numbered_names = (f"{name} {number}" for number in count(2))
            name = next(candidate for candidate in numbered_names if candidate not in self._workspace.comparison)
        self._workspace.compare({name: recommender})
        self._selected_name = name

    def _rename_row(self, name: str) -> None:
        self._workspace.rename_recommender(self.name, name.strip())
        self._selected_name = name.strip()

    def _remove_row(self) -> None:
        self._workspace.remove_recommender(self.name)
