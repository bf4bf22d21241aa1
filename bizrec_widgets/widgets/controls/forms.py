"""Inputs for all settings of a recommender, generated from their declarations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import ipywidgets as widgets

from bizrec_widgets.model.registry import RECOMMENDERS
from bizrec_widgets.recommenders.tunables import collect_tunables, get_part, with_part_fields, with_settings
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.settings import Choice, get_declarations
from bizrec_widgets.widgets.controls.layout import create_heading
from bizrec_widgets.widgets.panel import Panel

_TITLES_BY_CLASS = {kind: title for title, kind in RECOMMENDERS.items()}


def get_class_tree(recommender: Recommender) -> tuple[object, ...]:
    """Return the classes of `recommender` and its parts, nested. Recommenders with equal trees can share a form."""
    return type(recommender), *map(get_class_tree, recommender.parts.values())


def create_settings_controls(
    panel: Panel, read: Callable[[], Recommender], write: Callable[[Recommender], object]
) -> Iterator[widgets.Widget]:
    """Yield a control for each setting of the recommender that `read` returns. `write` receives the updated copy."""
    return _PartForm(panel, read, write, path=()).create_controls()


@dataclass(frozen=True)
class _PartForm:
    """The controls of one part of a recommender. `path` holds the field names from the root to that part."""

    panel: Panel
    read: Callable[[], Recommender]
    write: Callable[[Recommender], object]
    path: tuple[str, ...]

    def create_controls(self) -> Iterator[widgets.Widget]:
        """Yield the sliders, then the dropdowns and checkboxes, and then the controls of the nested parts."""
        recommender = get_part(self.read(), self.path)
        for name, tunable in collect_tunables(self.read(), self.panel.workspace.cases).items():
            if tunable.path == self.path:
                yield self.panel.slider(
                    tunable.setting, partial(self._get_tunable_value, name), partial(self._set_tunable_value, name)
                )
        for name, declaration in get_declarations(recommender).items():
            if isinstance(declaration, Choice) and declaration.allows_multiple:
                yield from self._create_checkboxes(name, declaration)
            elif isinstance(declaration, Choice):
                yield self._create_dropdown(name, declaration)
        for name, part in recommender.parts.items():
            yield create_heading(f"{name.capitalize()}: {_TITLES_BY_CLASS.get(type(part), part.name)}")
            if type(part) in _TITLES_BY_CLASS and recommender.__dataclass_fields__[name].type is Recommender:
                yield self._create_class_dropdown(name)
            yield from replace(self, path=(*self.path, name)).create_controls()

    def _create_dropdown(self, name: str, choice: Choice) -> widgets.Widget:
        """Return a dropdown for a single-choice setting. Its values are labels, since an option may be None."""
        options = {label: option for option, label in choice.options.items()}
        return self.panel.input(
            widgets.Dropdown(description=choice.label, options=list(options)),
            lambda: choice.options[self._get_field_value(name)],
            lambda label: self._set_field_value(name, options[label]),
            choice.help,
        )

    def _create_checkboxes(self, name: str, choice: Choice) -> Iterator[widgets.Widget]:
        """Yield a checkbox for each option of a multiple-choice setting."""
        for option, label in choice.options.items():
            checkbox = widgets.Checkbox(description=f"{label.capitalize()} {choice.label.lower()}", indent=False)
            is_selected = partial(self._is_option_selected, name, option)
            yield self.panel.input(checkbox, is_selected, partial(self._set_option_selected, name, option), choice.help)

    def _create_class_dropdown(self, name: str) -> widgets.Widget:
        """Return a dropdown that replaces the part `name` with a recommender of another class."""
        return self.panel.input(
            widgets.Dropdown(description="Method", options=RECOMMENDERS),
            lambda: type(self._get_field_value(name)),
            lambda recommender_class: self._set_field_value(name, recommender_class()),
            "Any recommender can be this part.",
        )

    def _get_tunable_value(self, name: str) -> float:
        return collect_tunables(self.read(), self.panel.workspace.cases)[name].value

    def _set_tunable_value(self, name: str, value: float) -> None:
        self.write(with_settings(self.read(), self.panel.workspace.cases, {name: value}))

    def _get_field_value(self, name: str) -> Any:
        return getattr(get_part(self.read(), self.path), name)

    def _set_field_value(self, name: str, value: object) -> None:
        self.write(with_part_fields(self.read(), self.path, **{name: value}))

    def _is_option_selected(self, name: str, option: object) -> bool:
        return option in self._get_field_value(name)

    def _set_option_selected(self, name: str, option: object, is_selected: bool) -> None:
        selected_options = set(self._get_field_value(name))
        self._set_field_value(name, selected_options | {option} if is_selected else selected_options - {option})
