"""Convert the amounts of an import to one currency, or raise a `CurrencyQuestion`.

This step runs on tables with standard headers, so it is independent of role inference.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing import numbers
from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import to_cell_text
from bizrec_widgets.cases.assembly import wrap_frame
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.orders.currency import (
    SHARED_SYMBOLS,
    find_currency_columns,
    normalize_currency,
    parse_currency,
    parse_header_currency,
    refine_currency,
    split_amount,
)
from bizrec_widgets.cases.orders.lines import normalize_margins
from bizrec_widgets.cases.revision import reassemble_case_base
from bizrec_widgets.cases.schema.columns import find_amount_column
from bizrec_widgets.errors import InputError, pluralize
from bizrec_widgets.io.questions import Exclusion, Option, Question
from bizrec_widgets.io.recipe import Recipe

_CONVERTED_DECIMALS = 9  # Removes floating-point noise, and keeps small unit prices.
_INTEGER_CURRENCIES = ("¥", "JPY", "KRW")  # They have no minor unit, so the mark in 1,200 groups thousands.


class CurrencyQuestion(Question):
    """A `Question` that a `currency` and `rates` answer."""


@dataclass(frozen=True)
class Conversion:
    """The tables with all amounts in `currency`, and what the conversion changed."""

    tables: dict[str, Table]
    currency: str | None
    source_currencies: tuple[str, ...] = ()  # Those that the source itself names.
    notes: list[str] = field(default_factory=list)
    left_out: list[Exclusion] = field(default_factory=list)
    dropped_case_ids: frozenset[str] = frozenset()  # Cases whose lines were all left out.


class _Amounts(NamedTuple):
    """One column of money. Both arrays are [rows]; a label is "" where the source names no currency."""

    role: str
    header: str
    cells: Array  # Without symbols or codes.
    labels: Array
    has_cell_labels: bool


def convert_currencies(
    tables: Mapping[str, Table], recipe: Recipe, default: str | None = None, existing: str | None = None
) -> Conversion:
    """Convert the amounts of `tables` to `recipe.currency`, or to the only currency that they name.

    `default` is the currency of unlabelled amounts, if it differs from the result's. `existing` is the currency of the
    amounts that these will be added to: "" if it is unknown, and None if there are none.
    Raises `CurrencyQuestion` if a currency has no entry in `recipe.rates`.
    """
    columns = _read_line_amounts(tables, default or "")
    line_labels = {label for column in columns for label in pd.unique(column.labels[column.cells != ""])}
    columns += _read_item_amounts(tables, line_labels.pop() if len(line_labels) == 1 else "")
    source_currencies = tuple(label for label in _count_labels(columns) if label)
    if (
        recipe.currency
        and not parse_currency(recipe.currency)
        and recipe.currency not in (*source_currencies, default, existing)
    ):
        raise InputError(f"`currency` must be an ISO 4217 code such as 'EUR', got {recipe.currency!r}.")

    columns = [column._replace(labels=_refine_labels(column.labels, default or "")) for column in columns]
    counts = _count_labels(columns)
    target = recipe.currency or (source_currencies[0] if len(source_currencies) == 1 and existing is None else "")
    if _find_unrated(counts, target, recipe):
        raise _build_question(tables, counts, recipe, existing)
    if not columns or not target:
        return Conversion(dict(tables), target or None)
    rates = {label: 1.0 if refine_currency(label, target) == target else dict(recipe.rates)[label] for label in counts}
    return replace(_apply_rates(tables, columns, rates, target), source_currencies=source_currencies)


def convert_case_base(cases: CaseBase, choices: Recipe) -> CaseBase:
    """Return saved `cases` with the currency and rates of `choices` applied to their amounts."""
    stored = Recipe.from_data(cases.import_recipe or {})
    applied_rates = dict(stored.with_currency(choices.currency or stored.currency).rates)
    for label, rate in choices.rates:
        if applied_rates.get(label, rate) != rate:
            raise InputError(
                f"`rates` has {rate!r} for {label}, but the saved amounts were imported with {applied_rates[label]!r} "
                "and no longer name their currency. Import the export again with the new rate."
            )
    tables = {role: wrap_frame(role, frame) for role, frame in cases.tables().items()}
    conversion = convert_currencies(tables, choices, cases.schema.currency)
    frames = {role: table.frame for role, table in conversion.tables.items()}
    frames["cases"] = cases.cases[~cases.case_ids.isin(conversion.dropped_case_ids)]
    converted = reassemble_case_base(cases, replace(cases.schema, currency=conversion.currency), **frames)
    recipe = stored.with_currency(conversion.currency)
    notes = (*conversion.notes, *map(str, conversion.left_out), *converted.notes)
    return replace(converted, notes=notes, import_recipe=recipe.with_rates(dict(choices.rates)).as_data())


def _read_line_amounts(tables: Mapping[str, Table], default: str) -> list[_Amounts]:
    """Return the value and price columns of the lines. A customer's currency applies only without a `default`."""
    lines = tables.get("selections")
    if lines is None or not {"value", "price"} & set(lines.frame):
        return []
    frame = lines.frame.reset_index(drop=True)
    labels = _read_row_labels(frame)
    # Some exports name the currency only on the first line of an order.
    for keys in (frame.columns.intersection(["case_id", "date"]).tolist(), ["case_id"]):
        if 0 < np.count_nonzero(labels == "") < len(labels):
            groups = pd.Series(labels).replace("", None).groupby([frame[key] for key in keys])
            shared = groups.transform("first").where(groups.transform("nunique") == 1, "")
            labels = _refine_labels(labels, shared.to_numpy(dtype=object))
    if "cases" in tables and not default:
        cases = tables["cases"].frame
        case_labels = _read_row_labels(cases)
        if (case_labels != "").any():
            by_case = dict(zip(cases["case_id"], case_labels, strict=True))
            labels = _refine_labels(labels, frame["case_id"].map(by_case).fillna("").to_numpy(dtype=object))
    return [_read_amounts("selections", lines, name, labels) for name in ("value", "price") if name in frame]


def _read_item_amounts(tables: Mapping[str, Table], line_label: str) -> list[_Amounts]:
    """Return the price column of the item list, and its margin column unless that holds shares or percentages."""
    items = tables.get("items")
    if items is None:
        return []
    labels = _refine_labels(_read_row_labels(items.frame), line_label)
    columns = []
    prices = None
    if header := find_amount_column(items.frame, "price"):
        columns.append(_read_amounts("items", items, header, labels))
        labels = columns[0].labels
        prices = numbers.parse_numbers(columns[0].cells, numbers.get_decimal_separator(items, header))[0]
    if header := find_amount_column(items.frame, "margin"):
        column = _read_amounts("items", items, header, labels)
        margins = numbers.parse_numbers(column.cells, numbers.get_decimal_separator(items, header))[0]
        is_money = not np.isnan(margins).all() and normalize_margins(margins, prices)[1] is margins
        if is_money or column.has_cell_labels:
            columns.append(column)
    return columns


def _read_row_labels(frame: pd.DataFrame) -> Array:
    """Return [rows]: the labels in the first currency column of `frame`, or blanks if it has none."""
    headers = find_currency_columns(frame)
    if not headers:
        return np.full(len(frame), "", dtype=object)
    codes, cells = pd.factorize(frame[headers[0]].to_numpy())
    labels = ["" if cell.casefold() in numbers.MISSING_NUMBER_MARKERS else normalize_currency(cell) for cell in cells]
    return np.array(labels, dtype=object)[codes]


def _read_amounts(role: str, table: Table, header: str, row_labels: Array) -> _Amounts:
    """Split a column into numbers and labels. A cell's own label overrides the header's, and both the row's."""
    codes, distinct = pd.factorize(table.frame[header].to_numpy())
    cells, labels = np.array([split_amount(cell) for cell in distinct], dtype=object).reshape(-1, 2).T
    for index in np.flatnonzero(pd.Index(labels).isin(_INTEGER_CURRENCIES)):
        if numbers.has_ambiguous_separator(cells[index]):
            cells[index] = cells[index].replace(",", "").replace(".", "")
    header_label = parse_header_currency(table.source_headers.get(header, header))
    refined = _refine_labels(_refine_labels(labels, header_label)[codes], row_labels)
    return _Amounts(role, header, cells[codes], refined, bool((labels != "").any()))


def _refine_labels(labels: Array, fallback: Array | str) -> Array:
    """Apply `refine_currency` to each row, calling it only for the rows with a shared symbol."""
    fallbacks = np.broadcast_to(np.asarray(fallback, dtype=object), labels.shape)
    refined = np.where(labels == "", fallbacks, labels)
    rows = np.flatnonzero(pd.Index(labels, dtype=object).isin(SHARED_SYMBOLS))
    refined[rows] = list(map(refine_currency, labels[rows], fallbacks[rows], strict=True))
    return refined


def _count_labels(columns: list[_Amounts]) -> dict[str, int]:
    """Return the number of filled cells per label, most frequent first."""
    labels = [column.labels[column.cells != ""] for column in columns]
    return pd.Series(np.concatenate(labels)).value_counts().to_dict() if labels else {}


def _find_unrated(counts: Mapping[str, int], target: str, recipe: Recipe) -> list[str]:
    """Return the labels that are not `target` and have no rate to it in `recipe`."""
    rates = dict(recipe.rates) if target else {}
    return [label for label in counts if refine_currency(label, target) != target and label not in rates]


def _build_question(
    tables: Mapping[str, Table], counts: Mapping[str, int], recipe: Recipe, existing: str | None
) -> CurrencyQuestion:
    """Return the question, with an option for each currency that the result can have."""
    named = [label for label in counts if label]
    targets = [label for label in named if refine_currency(existing or "", label) == label]
    options = []
    for target in dict.fromkeys(filter(None, [recipe.currency, *targets])):
        choice = recipe.with_currency(target)
        unrated = _find_unrated(counts, target, choice)
        label = f"Keep {target}, and leave out {', '.join(unrated)}" if unrated else f"The currency is {target}"
        options.append(Option(label, choice.with_rates(dict(choice.rates) | dict.fromkeys(unrated))))

    text = f"the amounts are in {', '.join(f'{label} ({pluralize(counts[label], "cell")})' for label in named)}"
    if existing == "" and not recipe.currency:
        text += ", and the case base states no currency"
    elif recipe.currency:
        text += f", and the case base is in {recipe.currency}"
    text += ". Keep one currency, or give exchange rates?"
    if "" in counts:
        text += f" Amounts that name no currency ({counts['']:,}) count as being in the chosen one."
    target = recipe.currency or named[0]
    others = _find_unrated(counts, target, recipe)
    remedy = f"Pass currency={target!r} (--currency)"
    if others:
        remedy += (
            f" and rates={{{', '.join(f'{label!r}: ...' for label in others)}}} (--rate {others[0]}=...): "
            f"the value of one unit in {target}, or None (drop) to leave out its lines"
        )
    source = tables.get("selections") or tables["items"]
    return CurrencyQuestion(text, options, f"{remedy}.", file=source.source)


def _apply_rates(
    tables: Mapping[str, Table], columns: list[_Amounts], rates: Mapping[str, float | None], target: str
) -> Conversion:
    """Multiply each amount by the rate of its label. A rate of None drops the line, or blanks the item's amount."""
    converted = dict(tables)
    for column in columns:
        converted[column.role] = _convert_column(converted[column.role], column, rates)
    notes = [
        f"Amounts in {label} are converted at 1 {label} = {to_cell_text(rate)} {target}."
        for label, rate in rates.items()
        if rate is not None and refine_currency(label, target) != target
    ]
    dropped = [label for label, rate in rates.items() if rate is None]
    exclusions = []
    line_labels = np.full(len(tables["selections"].frame), "", dtype=object)
    for column in columns:
        labels = np.where(column.cells != "", column.labels, "")
        if column.role == "selections":  # The value comes first, and decides for its line.
            line_labels = np.where(line_labels == "", labels, line_labels)
        elif (is_blanked := pd.Index(labels).isin(dropped)).any():
            table = tables[column.role]
            reason = f"the {column.header} is not in {target}"
            exclusions.append(Exclusion.from_rows(table.source, reason, table.frame.index[is_blanked], "cell"))

    # The source's labels no longer describe the amounts, and would convert them again if the tables were reloaded.
    if any(column.role == "items" for column in columns):
        items = converted["items"]
        converted["items"] = items.with_frame(
            items.frame.assign(**dict.fromkeys(find_currency_columns(items.frame), target))
        )
    lines = converted["selections"]
    frame = lines.frame.drop(columns=find_currency_columns(lines.frame))
    is_dropped = pd.Index(line_labels).isin(dropped)
    converted["selections"] = lines.with_frame(frame[~is_dropped])
    dropped_case_ids: frozenset[str] = frozenset()
    if is_dropped.any():
        exclusions.append(Exclusion.from_rows(lines.source, f"the currency is not {target}", frame.index[is_dropped]))
        kept_ids = {case_id.casefold() for case_id in frame["case_id"][~is_dropped].unique()}
        dropped_case_ids = frozenset(name for name in frame["case_id"].unique() if name.casefold() not in kept_ids)
    return Conversion(converted, target, notes=notes, left_out=exclusions, dropped_case_ids=dropped_case_ids)


def _convert_column(table: Table, column: _Amounts, rates: Mapping[str, float | None]) -> Table:
    """Return `table` with one column rewritten as bare numbers in the target currency."""
    table = table.with_frame(table.frame.assign(**{column.header: pd.Series(column.cells, table.frame.index, object)}))
    if not column.has_cell_labels and all(rate == 1 for rate in rates.values()):
        return table
    column_mark = numbers.get_decimal_separator(table, column.header)
    cells = column.cells.copy()
    for label, rate in rates.items():
        rows = column.labels == label
        codes, distinct = pd.factorize(cells[rows])
        # Each currency may have its own notation, as in "€1.200,50" beside "$1,200.50".
        amounts, is_unreadable = numbers.parse_numbers(
            distinct, numbers.infer_decimal_separator(distinct) or column_mark
        )
        amounts = np.round(amounts * (np.nan if rate is None else rate), _CONVERTED_DECIMALS)
        written = np.array([to_cell_text(amount).replace(".", column_mark) for amount in amounts], dtype=object)
        cells[rows] = np.where(is_unreadable, distinct, written)[codes]
    frame = table.frame.assign(**{column.header: pd.Series(cells, table.frame.index, object)})
    number_format = "decimal comma" if column_mark == "," else "decimal point"
    return replace(table, frame=frame, formats={**table.formats, column.header: number_format})
