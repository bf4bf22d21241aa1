"""Parse the columns of the cases and of the item list."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bizrec_widgets._utils import limits
from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.numbers import (
    get_decimal_separator,
    infer_decimal_separator,
    is_number,
    parse_numbers,
)
from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.attributes.attribute import Attribute
from bizrec_widgets.attributes.kind import AttributeContext, AttributeKind
from bizrec_widgets.attributes.taxonomy import Taxonomy
from bizrec_widgets.cases.orders.lines import coalesce_arrays
from bizrec_widgets.cases.schema.schema import Schema, align_schema

# The accepted column names for each amount in an item list.
ITEM_AMOUNTS = {"price": ("price", "unit_price", "list_price"), "margin": ("margin",)}
_SAMPLE_SIZE = 100


def create_case_column_kind(
    header: str, schema: Schema, taxonomy: Taxonomy | None, aliases: Mapping[str, str] | None = None
) -> AttributeKind:
    """Return the kind of a case column. Columns outside `schema` are categories, and the label is text."""
    context = AttributeContext(taxonomy, "," if header in schema.decimal_commas else ".", schema.model, aliases)
    if header in schema.names:
        return schema.attribute(header).bind(context)
    return Attribute(header, "text" if header == schema.label else "category").bind(context)


def create_item_column_kind(header: str, items: pd.DataFrame, schema: Schema) -> AttributeKind:
    """Return the kind of an item column. It is a category; conditions detect numeric columns themselves."""
    file_mark = "," if schema.decimal_commas else "."
    is_normalized = header in (find_amount_column(items, amount) for amount in ITEM_AMOUNTS)
    mark = "." if is_normalized else infer_decimal_separator(items[header].unique()) or file_mark
    return Attribute(header, "category").bind(AttributeContext(decimal=mark))


def find_amount_column(items: pd.DataFrame, amount: str) -> str | None:
    """Return the name of the column of `items` that holds `amount` ("price" or "margin"), or None."""
    headers = {normalize_header(header): header for header in items}
    return next(
        (headers[normalize_header(name)] for name in ITEM_AMOUNTS[amount] if normalize_header(name) in headers), None
    )


def parse_item_amounts(items: pd.DataFrame, amount: str) -> Array | None:
    """Return [items]: `amount` ("price" or "margin") from a normalized item list, or None if it has none."""
    header = find_amount_column(items, amount)
    return None if header is None else coalesce_arrays(parse_numbers(items[header].to_numpy(), ".")[0])


def read_attributes(
    cases: Table, schema: Schema, taxonomy: Taxonomy | None
) -> tuple[Schema, pd.DataFrame, dict[str, Array]]:
    """Parse the attribute columns. Return the schema aligned to `cases`, the normalized frame, and the values by
    column.
    """
    schema = align_schema(schema, cases)
    limits.check_limit(limits.MAX_ATTRIBUTE_COUNT, len(schema.attributes), "attributes", cases.source)
    decimal_comma_columns = tuple(header for header in cases.frame if _has_decimal_commas(cases, header, schema))
    schema = replace(schema, decimal_commas=decimal_comma_columns)
    frame = cases.frame.reset_index(drop=True)
    values = {}
    for name in schema.names:
        kind = create_case_column_kind(name, schema, taxonomy)
        values[name] = kind.read(cases)
        frame[name] = pd.Series(kind.normalize_cells(frame[name].to_numpy(), values[name]), dtype=object)
    return schema, frame, values


def _has_decimal_commas(cases: Table, header: str, schema: Schema) -> bool:
    """Return whether a numeric column uses decimal commas, or did so before it was normalized."""
    if header in schema.decimal_commas:
        return True
    sample = [cell for cell in cases.frame[header].head(10 * _SAMPLE_SIZE).unique()[:_SAMPLE_SIZE] if cell]
    is_numeric = 2 * sum(map(is_number, sample)) > len(sample)
    return header != "case_id" and is_numeric and get_decimal_separator(cases, header) == ","


def normalize_amount_cells(cells: pd.Series, numbers: Array) -> pd.Series:
    """Rewrite `cells` as plain decimal `numbers`, so that they parse identically after saving. NaN becomes a blank."""
    codes, distinct_cells = pd.factorize(cells.to_numpy())
    distinct_numbers = np.empty(len(distinct_cells))
    distinct_numbers[codes] = numbers
    # Most cells are already plain, and reformatting a million of them would be slow.
    differing = np.flatnonzero(pd.to_numeric(distinct_cells, errors="coerce") != distinct_numbers)
    formatted = distinct_cells.copy()
    formatted[differing] = [to_cell_text(number) for number in distinct_numbers[differing].tolist()]
    return pd.Series(formatted[codes], cells.index, dtype=object)
