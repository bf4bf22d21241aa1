"""The import step's fields for the currency and the exchange rates."""

import re
from collections.abc import Callable
from dataclasses import replace

import ipywidgets as widgets

from bizrec_widgets._utils.parsing.text import to_cell_text
from bizrec_widgets.errors import InputError
from bizrec_widgets.io.preview import Preview
from bizrec_widgets.io.recipe import DROP_RATE, Recipe
from bizrec_widgets.widgets.controls.layout import create_hbox, set_widget_visible
from bizrec_widgets.widgets.panel import Panel

_RATES_EXAMPLE = f"JPY=0.0062; USD={DROP_RATE}"


class CurrencyForm:
    """Two text fields bound to the `currency` and the `rates` of a recipe."""

    def __init__(self, panel: Panel, get_recipe: Callable[[], Recipe], set_recipe: Callable[[Recipe], None]) -> None:
        self._get_recipe = get_recipe
        self._set_recipe = set_recipe
        self._currency = panel.input(
            widgets.Text(description="Currency", placeholder="such as EUR", continuous_update=False),
            lambda: get_recipe().currency or "",
            lambda text: set_recipe(get_recipe().with_currency(text)),
            "The currency of the cases. Amounts that name no currency count as being in it.",
        )
        rates = panel.input(
            widgets.Text(description="Rates", placeholder=_RATES_EXAMPLE, continuous_update=False),
            self._format_rates,
            self._set_rates,
            f"What one unit of each other currency is worth in that of the cases. {DROP_RATE} leaves out its lines.",
        )
        self.widget = create_hbox(self._currency, rates)

    def draw(self, preview: Preview | None, is_required: bool) -> None:
        """Show the fields unless the import is known to have no amounts, and name a detected currency."""
        cases = None if preview is None else preview.cases
        has_no_amounts = cases is not None and cases.line_values is None and cases.item_prices is None
        set_widget_visible(self.widget, is_required or (preview is not None and not has_no_amounts))
        if cases is not None and cases.schema.currency and not self._get_recipe().currency:
            self._currency.annotate(f"read as {cases.schema.currency}")
        else:
            self._currency.annotate()

    def _format_rates(self) -> str:
        """Return the recipe's rates in the syntax that `_set_rates` parses."""
        return "; ".join(f"{label}={to_cell_text(rate) or DROP_RATE}" for label, rate in self._get_recipe().rates)

    def _set_rates(self, text: str) -> None:
        """Replace the recipe's rates by those in `text`."""
        entries = [entry.split("=") for entry in re.split(r";|,\s", text) if entry.strip()]
        if any(len(entry) != 2 for entry in entries):
            raise InputError(f"write the rates like {_RATES_EXAMPLE}, not {text!r}.")
        self._set_recipe(replace(self._get_recipe(), rates=()).with_rates(dict(entries)))
