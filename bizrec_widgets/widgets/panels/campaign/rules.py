"""The form for a campaign's lists: their length, their order and their rules."""

from dataclasses import replace
from functools import partial
from typing import Any

import ipywidgets as widgets

from bizrec_widgets._utils import markup
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.campaign.forecast import compute_allowed_mask
from bizrec_widgets.errors import InputError
from bizrec_widgets.widgets.controls.html import Html, action
from bizrec_widgets.widgets.controls.layout import Control, create_hbox, create_heading, escape_label
from bizrec_widgets.widgets.panel import Panel

_LISTING_OPTIONS = [("What it lacks", "new"), ("What it buys already", "own"), ("Both", "all")]
_ORDER_OPTIONS = [("Chance", "chance"), ("Expected value", "value")]
_CONDITIONS_HELP = "Such as: yes · > 2 · not Baby · >= today. Only the items that meet all rules are offered."


class RulesForm:
    """Inputs for the workspace's `campaign`."""

    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._workspace = panel.workspace
        item_columns = [(escape_label(format_column_title(name)), name) for name in self._workspace.cases.items]
        self._column_dropdown = widgets.Dropdown(
            description="Item's", options=item_columns, index=len(item_columns) - 1
        )
        self._condition_field = widgets.Text(description="must be", placeholder="yes, > 2, not Baby")
        condition = Control(self._condition_field, _CONDITIONS_HELP)
        self._rule_chips = Html()
        panel.on("drop-rule", self._remove_rule)
        length = widgets.BoundedIntText(description="Items a list", min=1, max=1000)
        self.widgets = [
            self._bind_setting(
                "listing", widgets.Dropdown(description="Offer", options=_LISTING_OPTIONS), "Cross-sell or restock."
            ),
            self._bind_setting(
                "by",
                widgets.Dropdown(description="Rank by", options=_ORDER_OPTIONS),
                "Expected value is the chance times the likely spend, or the margin on it if the items have one.",
            ),
            self._bind_setting("n", length, "How many items each customer is offered."),
            create_heading("Rules"),
            self._build_limit_input(
                "most_per_category", "Of one category", "At most this many items of one category in a list."
            ),
            self._build_limit_input(
                "most_per_item", "Customers an item", "At most this many customers are offered one item."
            ),
            self._column_dropdown,
            condition,
            create_hbox(panel.button("Add rule", "Offer only the items that meet it.", self._add_rule, at=condition)),
            self._rule_chips,
        ]

    def draw(self) -> None:
        """Show each active rule as a button that removes it."""
        chips = [
            action(
                f"{format_column_title(column)}: {condition} ✕",
                "drop-rule",
                repr((column, condition)),
                "Drop this rule",
                "bz-chip bz-on",
            )
            for column, condition in self._workspace.campaign.rules
        ]
        self._rule_chips.value = markup.join_markup(chips)

    def _bind_setting(self, name: str, field: widgets.Widget, help_text: str) -> Control:
        """Bind `field` to the campaign setting `name`."""
        read = partial(self._get_setting, name)
        return self._panel.input(field, read, partial(self._set_setting, name), help_text)

    def _build_limit_input(self, name: str, label: str, help_text: str) -> Control:
        """Return a text input for the integer setting `name`. An empty text means no limit."""

        def set_limit(text: str) -> None:
            if text.strip() and not text.strip().isdecimal():
                raise InputError("write a whole number, or leave it blank for no limit.")
            self._set_setting(name, int(text) if text.strip() else None)

        field = widgets.Text(description=label, placeholder="no limit", continuous_update=False)
        return self._panel.input(field, lambda: str(self._get_setting(name) or ""), set_limit, help_text)

    def _get_setting(self, name: str) -> object:
        return getattr(self._workspace.campaign, name)

    def _set_setting(self, name: str, value: Any) -> None:
        self._workspace.campaign = replace(self._workspace.campaign, **{name: value})

    def _add_rule(self) -> None:
        """Add the typed rule. Raise `InputError` if it cannot be parsed, or if the rules would exclude every item."""
        if not self._condition_field.value.strip():
            raise InputError("first write a condition, such as: yes")
        rules = [*self._workspace.campaign.rules, (self._column_dropdown.value, self._condition_field.value.strip())]
        compute_allowed_mask(self._workspace.cases, rules)
        self._workspace.campaign = self._workspace.campaign.with_rules(rules)
        self._condition_field.value = ""

    def _remove_rule(self, key: str) -> None:
        """Remove the rule whose `repr` is `key`."""
        settings = self._workspace.campaign
        self._workspace.campaign = settings.with_rules(rule for rule in settings.rules if repr(rule) != key)
