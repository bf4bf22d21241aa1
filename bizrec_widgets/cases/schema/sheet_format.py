"""The worksheet format of a schema: one row per column, whose `kind` is an attribute kind or a role."""

import math
from typing import Any

import pandas as pd

from bizrec_widgets._utils.parsing.numbers import read_numbers
from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import split_members, to_cell_text
from bizrec_widgets.cases.schema.schema import ITEMS, ROLES, Schema, parse_schema
from bizrec_widgets.errors import InputError

_SYNTHETIC = "synthetic"
_MODEL = "model"
_CURRENCY = "currency"
_DECIMAL_COMMA = "decimal comma"


def to_schema_sheet(schema: Schema) -> pd.DataFrame:
    """Return `schema` as the text rows that `parse_schema_sheet` reads."""
    rows = [{"column": name, "kind": ITEMS} | options for name, options in schema.as_data()["attributes"].items()]
    rows += [{"column": header, "kind": role} for role, header in schema.roles.items()]
    rows += [{"column": header, "kind": _DECIMAL_COMMA} for header in schema.decimal_commas]
    if schema.model:
        rows.append({"column": schema.model, "kind": _MODEL})
    if schema.currency:
        rows.append({"column": schema.currency, "kind": _CURRENCY})
    if schema.synthetic:
        rows.append({"column": "case_id", "kind": _SYNTHETIC})
    return pd.DataFrame(rows, dtype=object).map(to_cell_text)


def parse_schema_sheet(table: Table) -> Schema:
    """Parse a schema from a `table` with standard headers. Errors include the row number."""
    table.require_filled("column", "kind")
    numbers = {option: read_numbers(table, option) for option in ("weight", "bins") if option in table.frame}
    document: dict[str, Any] = {"attributes": {}, "decimal_commas": []}
    schema = Schema()
    for index, (row, cells) in enumerate(table.frame.iterrows()):
        row_numbers = {option: float(column[index]) for option, column in numbers.items()}
        try:
            _add_row(document, cells, row_numbers)
            schema = parse_schema(document)
        except InputError as error:
            raise table.make_error(str(error), row) from None
    return schema


def _add_row(document: dict[str, Any], cells: pd.Series, numbers: dict[str, float]) -> None:
    """Add one row of the sheet to `document`, which has the layout of a `schema.toml`."""
    name = cells["column"]
    kind = cells["kind"].casefold()
    if kind == _DECIMAL_COMMA:
        document["decimal_commas"].append(name)
        return
    is_top_level = kind in (*ROLES, _MODEL, _CURRENCY, _SYNTHETIC)
    is_duplicate = kind in document if is_top_level else name in document["attributes"]
    if is_duplicate:
        raise InputError("an earlier row already settles this. Keep one of the two.")
    if is_top_level:
        document[kind] = True if kind == _SYNTHETIC else name
        return
    texts = {
        "kind": kind,
        "levels": split_members(cells.get("levels", "")),
        "scale": cells.get("scale", "").casefold(),
        "measure": cells.get("measure", ""),
    }
    options: dict[str, Any] = {option: value for option, value in texts.items() if value}
    for option, number in numbers.items():
        if not math.isnan(number):
            options[option] = int(number) if number.is_integer() else number
    document["attributes"][name] = options
