"""Assign the fields of an order line: its date, quantity, price, value and discount.

Every combination of quantity, price and value columns is scored by its headers and by the invariant
value = quantity * price, net of discounts. The arithmetic identifies the columns under headers in any language.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.parsing.dates import infer_date_orders, parse_dates
from bizrec_widgets._utils.parsing.numbers import infer_decimal_separator, parse_numbers
from bizrec_widgets.io.inference.context import MIN_SCORE_MARGIN, ImportContext, build_column_option
from bizrec_widgets.io.inference.profile import has_rounded_ids, is_position_column
from bizrec_widgets.io.layout.columns import MAJORITY_SHARE, Column, measure_dependency, stack_columns
from bizrec_widgets.io.layout.headings import BUYER_CONCEPTS, ITEM_CONCEPTS, HeaderMeaning, tokenize_header
from bizrec_widgets.io.questions import Option, Question
from bizrec_widgets.io.transform.formats import resolve_decimal_mark

_AMOUNT_ROLES = ("quantity", "price", "value")
DISCOUNT_ROLES = ("discount_rate", "discount_amount")
_AMOUNT_QUALIFIER_CONCEPTS = (*ITEM_CONCEPTS, "order", "line", "turnover", "unit", "plural")
_QUANTITY_WITH_UNIT = re.compile(r"([-\d.,]+) ?[^\W\d]{1,6}\.?")
_NUMBER = re.compile(r"[-(]?\d(?:[\d.,' ]*\d)?[-)]?")
_NET = re.compile(r"\b(?:net|excl|(?:ex|before|pre|without|after|ohne|hors|ht|sin|senza)\b)|netto")
_GROSS = re.compile(r"\b(?:gross|incl|inkl|ttc\b)|brut|(?:before|pre|without) disc")
_PERCENT = re.compile(r"(?i)%|pct|perc|pro[cz]ent|pourcent|porcent|rate")
_SAMPLE_ROW_COUNT = 1_000
_SAMPLE_BLOCK_SIZE = 5
_MAX_CANDIDATE_COUNT = 6
_MIN_ROW_COUNT = 5  # In fewer rows, products agree by chance.


class AmountColumns(NamedTuple):
    """A choice of the columns for `_AMOUNT_ROLES`."""

    quantity: Column | None
    price: Column | None
    value: Column | None


def assign_line_roles(context: ImportContext, case_key: Column, order: Column | None) -> None:
    """Assign the date and the amounts. They come from the lines or their order, never from a customer or an item."""
    item = context.get_role_column("item")
    lookup_references = context.get_lookup_references(context.get_role_column("customer"))
    lookup_references |= context.get_lookup_references(item)
    columns = [column for column in context.candidate_columns if column.reference not in lookup_references]
    if not context.get_role_column("date"):
        order_references = context.get_lookup_references(order)
        dates = [column for column in columns if column.has_dates]
        own_dates = [
            column
            for column in dates
            if column.reference.table == context.main_table or column.reference in order_references
        ]
        _assign_date_role(context, case_key, order, own_dates or _select_event_dates(context, case_key, dates))
    if item is None:
        return
    columns = [_strip_quantity_units(column, context) for column in columns + context.get_role_columns("quantity")]
    columns = [column for column in columns if column.reference not in context.roles and _has_amounts(column)]
    discounts = [column for column in columns if column.meaning.has_any("discount") and column.sample_numbers.any()]
    sample = _AmountSample(item, discounts)
    # A row that several lines reference holds their total, whatever the header of the foreign key.
    shared_references = {
        reference
        for key in context.lines.columns
        if key.links and not key.is_unique
        for reference in context.get_lookup_references(key)
    }
    scores_by_role = {}
    for role in _AMOUNT_ROLES:
        scores = {column: _score_amount_column(column, role, case_key, order) for column in columns}
        if role == "value":
            scores |= {column: -9 for column in columns if column.reference in shared_references}
        ranked = sorted((column for column in columns if scores[column] > -2), key=lambda column: -scores[column])
        scores_by_role[role] = {None: 0.0} | {column: scores[column] for column in ranked[:_MAX_CANDIDATE_COUNT]}
        if chosen := context.get_role_column(role):
            scores_by_role[role] = {chosen: 0.0}
    scores_by_choice = {
        choice: sample.score_arithmetic(choice)
        + sum(map(dict.__getitem__, scores_by_role.values(), choice, strict=True))
        for choice in map(AmountColumns._make, product(*scores_by_role.values()))
        if len(set(filter(None, choice))) == len(list(filter(None, choice)))
    }
    choices = sorted(
        scores_by_choice,
        key=lambda choice: (-scores_by_choice[choice], [column.header if column else "" for column in choice]),
    )
    best = choices[0]
    min_rival_score = scores_by_choice[best] - MIN_SCORE_MARGIN
    rivals = [choice for choice in choices if scores_by_choice[choice] > min_rival_score]
    if not context.get_role_columns("value", "price"):
        _check_value(context, sample, rivals, columns)
    for role, column in zip(_AMOUNT_ROLES, best, strict=True):
        if column is not None and column.reference not in context.roles:
            context.assign_role(column, role, "Its heading or its numbers say so.")
    has_missing_values = best.value is None or best.value.filled_count < len(best.value)
    if has_missing_values and not context.get_role_columns(*DISCOUNT_ROLES):
        _assign_discount_role(context, discounts, order)


class _AmountSample:
    """Evenly spaced blocks of the lines sorted by item, so that items repeat even in a large catalogue."""

    def __init__(self, item: Column, discounts: Sequence[Column]) -> None:
        block_indices = np.arange(len(item)) // _SAMPLE_BLOCK_SIZE
        is_sampled = block_indices % max(len(item) // _SAMPLE_ROW_COUNT, 1) == 0
        self._rows = np.argsort(item.codes, kind="stable")[is_sampled]
        self._item_codes = item.codes[self._rows]
        self._discounts = discounts
        self._numbers: dict[Column | None, Array] = {None: np.ones(len(self._item_codes))}

    def get_numbers(self, column: Column | None) -> Array:
        """Return [sampled rows]: the numbers of `column`, or ones for None."""
        if column is not None and column not in self._numbers:
            decimal_mark = infer_decimal_separator(column.sample) or "."
            self._numbers[column] = parse_numbers(column.take(self._rows).cells, decimal_mark)[0]
        return self._numbers[column]

    def compute_values(self, choice: AmountColumns) -> Array:
        """Return [sampled rows]: the line values that `choice` gives."""
        if choice.value is not None:
            return self.get_numbers(choice.value)
        return self.get_numbers(choice.quantity) * self.get_numbers(choice.price) * (choice.price is not None)

    def score_arithmetic(self, choice: AmountColumns) -> float:
        """Return the evidence that the value is the quantity times the price, or times a constant of the item."""
        if choice.quantity is None or choice.value is None:
            return 0
        quantities, prices, values = map(self.get_numbers, choice)
        is_informative = np.isfinite(quantities + prices + values) & (quantities != 0) & (values != 0)
        if is_informative.sum() < 2 or (quantities[is_informative] == 1).all():
            return 0
        if choice.price is None:
            unit_prices = pd.Series(values / np.where(is_informative, quantities, np.nan))
            by_item = unit_prices.groupby(self._item_codes)
            is_comparable = (pd.Series(quantities).groupby(self._item_codes).transform("nunique") > 1).to_numpy()
            is_comparable = is_comparable & is_informative & (values != quantities).any()
            is_constant = _is_close(values, quantities * by_item.transform("median").to_numpy())[is_comparable]
            return 4 if len(is_constant) >= _MIN_ROW_COUNT and is_constant.mean() > MAJORITY_SHARE else 0
        gross_values = quantities * prices
        gross_share = _is_close(values, gross_values)[is_informative].mean()
        net_shares = [
            _is_close(values, net_values)[is_informative].mean()
            for net_values in self._compute_net_values(quantities, gross_values)
        ]
        if max(net_shares, default=0) > max(gross_share, MAJORITY_SHARE):
            return 9
        return 6 if gross_share > MAJORITY_SHARE else 0

    def is_price_proportional(self, choice: AmountColumns) -> bool:
        """Return whether the price of an item is proportional to the quantity, as a line value is."""
        amounts = pd.DataFrame({"quantity": self.get_numbers(choice.quantity), "price": self.get_numbers(choice.price)})
        logarithms = np.log(amounts[amounts > 0]).dropna()
        deviations = logarithms - logarithms.groupby(self._item_codes[logarithms.index]).transform("median")
        deviations = deviations[deviations["quantity"] != 0]
        is_proportional = (deviations["price"] / deviations["quantity"]).between(0.5, 1.5)
        return len(is_proportional) >= _MIN_ROW_COUNT and bool(is_proportional.mean() > MAJORITY_SHARE)

    def _compute_net_values(self, quantities: Array, gross_values: Array) -> Iterator[Array]:
        """Yield the line values with each discount read as a share, a percentage, a line amount or a unit amount."""
        for column in self._discounts:
            discounts = np.abs(np.nan_to_num(self.get_numbers(column)))
            for factors in (gross_values, gross_values / 100, 1, quantities):
                yield gross_values - discounts * factors


def _is_close(actual: Array, expected: Array) -> Array:
    """Return [rows]: whether amounts are equal up to rounding."""
    return np.isclose(actual, expected, rtol=0.003, atol=0.011)


def _has_amounts(column: Column) -> bool:
    """Return whether `column` has numbers that are not keys. Under an amount header, half the cells suffice."""
    if infer_amount_role(column.meaning) is not None:
        return 2 * len(column.sample_numbers) > len(column.sample)
    is_identifier = column.links or column.meaning.has_any("id") or has_rounded_ids(column)
    return column.is_numeric and not column.has_dates and not is_identifier


def _score_amount_column(column: Column, role: str, case_key: Column, order: Column | None) -> float:
    """Return the evidence of the header and the cells of `column` for `role`. Below 0, the arithmetic must confirm."""
    meaning = column.meaning
    words = " ".join(tokenize_header(column.header))
    is_gross = bool(_GROSS.search(words))
    is_net = bool(_NET.search(words)) and not is_gross
    if is_net or is_gross:  # In "Total excluding tax", the tax qualifies the amount.
        meaning = replace(meaning, concepts=meaning.concepts - {"side_amount", "discount"}, unknown_word_count=0)
    header_role = infer_amount_role(meaning)
    if header_role != role:
        if role == "quantity" and header_role is None and not column.has_fractions and _has_quantities(column):
            return 1
        if role == "quantity" and meaning.concepts == {"unit", "turnover"} and not column.has_fractions:
            return 4  # Sales per unit or sales in units: the price leads unless the arithmetic confirms a quantity.
        is_compatible = not column.has_fractions if role == "quantity" else header_role != "quantity"
        is_other_amount = meaning.has_any("side_amount", "margin", "measure", "headcount", "postcode")
        if not is_compatible or (is_other_amount and role != "price"):
            return -9
        return -1.9 if is_other_amount else -1.5 + 0.1 * (role == "price" and column.has_fractions)
    has_unknown_word = meaning.unknown_word_count > 0 and "quantity" not in meaning.last_word_concepts
    is_vague = has_unknown_word or meaning.has_only("turnover")
    if is_vague and measure_dependency(case_key, column).is_confirmed:
        return -9  # A property of the customer, such as its revenue.
    is_order_total = role == "value" and _is_per_order(column, order)
    if (is_order_total and not meaning.has_any("line")) or (
        not column.has_fractions and is_position_column(column, order)
    ):
        return -9
    penalty = (
        min(meaning.unknown_word_count, 1) + meaning.has_any("later") + meaning.has_any("plural") * (role != "quantity")
    )
    return 5 - 2 * penalty + 2 * (is_net - is_gross) * (role == "value")


def _is_per_order(column: Column, order: Column | None) -> bool:
    """Return whether `column` has one value for each `order`, although orders have several lines."""
    return order is not None and not order.is_unique and measure_dependency(order, column).is_satisfied


def _has_quantities(column: Column) -> bool:
    """Return whether integers under an unknown header count units sold, or are mostly small with a few returns."""
    if column.meaning.concepts:
        return False
    numbers = column.sample_numbers
    has_returns = 0 < (numbers < 0).mean() < 1 - MAJORITY_SHARE and (abs(numbers) < 100).mean() > MAJORITY_SHARE
    return bool(has_returns) or not {"sold", "ordered", "purchased"}.isdisjoint(tokenize_header(column.header))


def _check_value(
    context: ImportContext, sample: _AmountSample, rivals: Sequence[AmountColumns], columns: Sequence[Column]
) -> None:
    """Raise a question if the first of `rivals` disagrees with another or with its own price, or ignores money."""
    best = rivals[0]
    if best.value is None and best.price is not None and sample.is_price_proportional(best):
        suffixes = {"value": " is the value of the line", "price": " is the price of one unit"}
        answers = [build_column_option(context.recipe, best.price, *answer) for answer in suffixes.items()]
        text = "this price is proportional to the quantity. Is it the value of the line or the price of one unit?"
        remedy = f"Pass columns={{'value': {best.price.header!r}}}, or 'price'."
        raise Question(text, answers, remedy, file=context.lines.source, column=best.price.header)
    values = sample.compute_values(best)
    is_ambiguous = any(
        rival.value is not None and not np.isclose(np.nansum(sample.compute_values(rival)), np.nansum(values), 1e-3)
        for rival in rivals
        if best.value is not None or best.price is None
    )
    if best.value is not None and best.price is not None and best.quantity is not None:
        gross_total = np.nansum(sample.compute_values(best._replace(value=None)))
        is_ambiguous |= (
            not sample.score_arithmetic(best) and not 0.5 * gross_total <= np.nansum(values) <= 1.3 * gross_total
        )
    unknown = [column for column in columns if column.has_fractions and not column.meaning.concepts]
    is_missing = best.value is None and best.price is None and bool(unknown) and _find_list_price(context) is None
    if not (is_missing or (is_ambiguous and best.value is not None)):
        return
    value_columns = list(dict.fromkeys([*filter(None, (rival.value for rival in rivals)), *unknown]))[:4]
    price_columns = [best.price] if best.price is not None else unknown[:3]
    no_value = context.recipe
    for column in value_columns:
        no_value = no_value.with_role(*column.reference, "unused")
    options = [build_column_option(context.recipe, column, "value") for column in value_columns]
    options += [build_column_option(no_value, column, "price", " times the quantity") for column in price_columns]
    if best.price is None:
        options.append(Option("None of these", no_value))
    remedy = f"Name it, as in columns={{'value': {value_columns[0].header!r}}}."
    raise Question("which column is the value of a line?", options, remedy, file=context.lines.source)


def _find_list_price(context: ImportContext) -> Column | None:
    """Return the price column of the items' lookup table, or None."""
    references = context.get_lookup_references(context.get_role_column("item"))
    columns = [column for column in context.lines.columns if column.reference in references and column.is_numeric]
    return next((column for column in columns if infer_amount_role(column.meaning) == "price"), None)


def _assign_discount_role(context: ImportContext, discounts: Sequence[Column], order: Column | None) -> None:
    """Assign the discount of lines that have a price but no value, or ask whether it is a rate or an amount."""
    price = context.get_role_column("price") or _find_list_price(context)
    if price is None or _NET.search(" ".join(tokenize_header(price.header))) or price.meaning.has_any("discount"):
        return
    for column in sorted(discounts, key=lambda column: (not _PERCENT.search(column.header), column.header)):
        is_amount = column.meaning.has_any("value")
        is_order_amount = is_amount and (column.reference.table != context.main_table or _is_per_order(column, order))
        if is_order_amount or column.reference in context.roles or column.meaning.has_any("id"):
            continue
        max_discount = np.abs(column.sample_numbers).max()
        if _PERCENT.search(column.header) or (max_discount < 1 and not is_amount):
            context.assign_role(column, "discount_rate", "It is a discount, as a share of the price.")
        elif is_amount or max_discount > 100:
            context.assign_role(column, "discount_amount", "It is a discount, as an amount for the line.")
        else:
            suffixes = {
                "discount_rate": " is a percentage",
                "discount_amount": " is an amount",
                "unused": " is ignored",
            }
            options = [build_column_option(context.recipe, column, *answer) for answer in suffixes.items()]
            remedy = f"Pass columns={{'discount_rate': {column.header!r}}}, or 'discount_amount' or 'unused'."
            raise Question(
                "how is this discount applied?", options, remedy, file=context.lines.source, column=column.header
            )
        return


def compute_discounted_values(context: ImportContext) -> Column | None:
    """Return the values, with quantity * price net of the discount where none is stated. None without a discount."""
    discount = next(iter(context.get_role_columns(*DISCOUNT_ROLES)), None)
    price = context.get_role_column("price") or _find_list_price(context)
    if discount is None or price is None:
        return None

    def parse_column(column: Column) -> Array:
        return parse_numbers(column.texts, resolve_decimal_mark(context, column))[0][column.codes]

    quantity = context.get_role_column("quantity")
    values = parse_column(price) * (1 if quantity is None else np.nan_to_num(parse_column(quantity), nan=1))
    discounts = np.abs(np.nan_to_num(parse_column(discount)))
    if context.roles[discount.reference] == "discount_amount":
        values -= np.sign(values) * discounts
    else:
        values *= 1 - discounts / (100 if discounts.max() > 1 else 1)
    context.notes.append(f"A line with no value gets its quantity times {price.header!r}, less {discount.header!r}.")
    decimal_mark = resolve_decimal_mark(context, price)
    # A complex number pairs each value with the code of its price cell, which supplies the currency symbol.
    codes, pairs = pd.factorize(np.where(np.isnan(values), 0, values.round(4) + 1j * price.codes))
    texts = [
        _NUMBER.sub(f"{pair.real:.4f}".replace(".", decimal_mark), price.texts[int(pair.imag)], count=1)
        for pair in pairs
    ]
    computed = Column.from_codes(codes, np.array(texts, dtype=object))
    stated = context.get_role_column("value")
    if stated is None:
        return replace(computed, reference=price.reference)
    rows = np.arange(len(stated))
    return stack_columns([stated, computed]).take(np.where(stated.codes == 0, rows + len(stated), rows))


def _strip_quantity_units(column: Column, context: ImportContext) -> Column:
    """Remove the unit from quantities such as "2 ST" or "5 pcs"."""
    is_quantity = context.roles.get(column.reference, infer_amount_role(column.meaning)) == "quantity"
    if not is_quantity or column.compute_match_share(_QUANTITY_WITH_UNIT.fullmatch) <= MAJORITY_SHARE:
        return column
    bare = column.map_texts([_QUANTITY_WITH_UNIT.sub(r"\1", text) for text in column.texts])
    context.replace_columns(bare)
    return bare


def _select_event_dates(context: ImportContext, case_key: Column, dates: Sequence[Column]) -> list[Column]:
    """Return the lookup-table `dates` that can date a line, unlike a store's opening or a campaign's end.

    They come from a calendar or from an event of one case, or are their table's only date and have a plain header.
    """
    event_references = {
        reference
        for key in context.lines.columns
        if key.links and (key.meaning.has_any("date", "order") or measure_dependency(key, case_key).is_satisfied)
        for reference in context.get_lookup_references(key)
    }
    date_counts = Counter(column.reference.table for column in dates)
    return [
        column
        for column in dates
        if column.reference in event_references
        or (date_counts[column.reference.table] == 1 and column.meaning.has_only("date", "order", "turnover"))
    ]


def _assign_date_role(context: ImportContext, case_key: Column, order: Column | None, dates: Sequence[Column]) -> None:
    """Assign `date` to one of `dates`: the order date, else the creation date, else the delivery date."""
    is_order_case = order is not None and order.reference == case_key.reference

    def score_date_header(column: Column) -> int:
        """Return the evidence that the header names the purchase date."""
        meaning = column.meaning
        if meaning.has_any("later", "undone"):
            return 0
        if meaning.has_any("order", "turnover"):
            return 4
        if meaning.has_only("date"):
            return 3
        return 2 if meaning.has_any("created") else 1

    def is_line_date(column: Column) -> bool:
        """Return False for a date that depends on the customer, such as its registration date."""
        is_plain = score_date_header(column) >= 3 and not column.meaning.has_any(*BUYER_CONCEPTS)
        return is_plain or is_order_case or not measure_dependency(case_key, column).is_satisfied

    candidates = [column for column in dates if is_line_date(column) and column.filled_count > len(column) / 10]
    if candidates:
        # Ties go to the earliest date, since the order precedes all other events.
        candidates.sort(key=_compute_mean_day)
        best = max(
            candidates,
            key=lambda column: (score_date_header(column), column.filled_count > MAJORITY_SHARE * len(column)),
        )
        context.assign_role(best, "date", "It holds the dates of the lines.")


def _compute_mean_day(column: Column) -> float:
    """Return the mean of a sample of the dates in `column`, in days since 1970."""
    return float(np.nanmean(parse_dates(column.sample, infer_date_orders(column.sample)[0])[0]))


def infer_amount_role(meaning: HeaderMeaning) -> str | None:
    """Return the role of `_AMOUNT_ROLES` that the header `meaning` names, or None."""
    if not meaning.concepts <= {"quantity", "price", "value", "later", "created", "id", *_AMOUNT_QUALIFIER_CONCEPTS}:
        return None
    if meaning.has_any("price"):
        return "value" if meaning.has_any("value") and not meaning.has_any("unit") else "price"
    if meaning.has_any("quantity") or meaning.concepts == {"id", "item", "plural"}:  # The latter is "No. of items".
        return "quantity"
    if meaning.has_any("id", "later"):
        return None
    if meaning.has_any("value", "turnover"):
        return "price" if meaning.has_any("unit") else "value"
    return None
