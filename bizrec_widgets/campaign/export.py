"""Export a campaign as a CSV or Excel file for a CRM."""

import pandas as pd

from bizrec_widgets._utils.serialization import encode_workbook, format_csv
from bizrec_widgets.errors import InputError

_COLUMN_DESCRIPTIONS = {
    "customer": "The customer's id, as in your export.",
    "customer_name": "The customer's name.",
    "rank": "The offer's place in its list, from 1.",
    "item": "The item's id, as in your export.",
    "name": "The item's name.",
    "category": "The item's category.",
    "chance": "How likely the customer is to buy it by itself, from 0 to 1. It is not the effect of a sales call.",
    "horizon": "The days within which the chance holds.",
    "spend": "What the customer is likely to spend on it in those days, if it buys it.",
    "value": "The chance times the spend; where the items have a margin, times the margin on that spend.",
    "currency": "The currency of the spend and the value.",
    "reason": "Why it is offered, in counts that are true of your customers.",
    "score": "The recommender's own score.",
}
_DECIMALS = {"chance": 4, "spend": 2, "value": 2, "score": 6}


def check_suffix(suffix: str) -> None:
    """Raise `InputError` unless `suffix` is ".csv" or ".xlsx"."""
    if suffix.casefold() not in (".csv", ".xlsx"):
        raise InputError("end the name of the campaign's file with .csv or .xlsx.")


def encode_campaign(table: pd.DataFrame, suffix: str) -> bytes:
    """Encode a `table` from `recommend_all` or `prospects` in the format of `suffix`. Text is never stored as a
    formula.
    """
    check_suffix(suffix)
    offers = table[[column for column in _COLUMN_DESCRIPTIONS if column in table]].round(_DECIMALS)
    if suffix.casefold() == ".csv":
        # Excel detects UTF-8 only by the byte order mark.
        return format_csv(offers, "\r\n").encode("utf-8-sig")
    about_rows = [(column, _COLUMN_DESCRIPTIONS[column]) for column in offers]
    about_rows += [("note", note) for note in table.attrs.get("notes", ())]
    return encode_workbook(
        {"Campaign": offers, "About": pd.DataFrame(about_rows, columns=["Column", "Meaning"])}, ".csv"
    )
