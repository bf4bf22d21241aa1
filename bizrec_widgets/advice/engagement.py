"""One client's query, its decisions on items, and the options of its report."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bizrec_widgets._utils.parsing.numbers import disambiguate_decimal
from bizrec_widgets._utils.parsing.text import to_cell_text
from bizrec_widgets.cases.casebase import normalize_ids
from bizrec_widgets.errors import InputError


@dataclass(frozen=True)
class Engagement:
    """A client that is being advised.

    Parameters
    ----------
    company : mapping
        The client's value in any columns of the cases.
    accepted : list of str
        The items that the client has or has agreed to, by id or name. They are evidence for the next advice.
    rejected : list of str
        The items that it rejected. They are not listed again, and are evidence against items like them.
    customer : str, optional
        The id of the client's own case, if it has one.
    existing : list of str
        Those of the accepted items that it had before the engagement. The report lists them separately.
    comment : str
        The consultant's comment, printed at the start of the report.
    printed_notes : list of str
        The columns of free notes that the report may print. It prints no others.
    rewordings : mapping
        For an item's id, the name under which the report prints it.
    name_clients : bool
        Whether the report may name other clients.
    notes : str
        The consultant's own notes on the client, in which Advise looks for values and items. They are never printed.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> engagement = bz.Engagement({"industry": "Energy"}, accepted=["Revenue"])
    >>> engagement.judging("Month", False).rejected
    ('Month',)
    """

    company: Mapping[str, str] = field(default_factory=dict)
    accepted: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()
    customer: str | None = None
    existing: tuple[str, ...] = ()
    comment: str = ""
    printed_notes: tuple[str, ...] = ()
    rewordings: Mapping[str, str] = field(default_factory=dict)
    name_clients: bool = False
    notes: str = ""

    def __post_init__(self) -> None:
        """Validate and normalise the fields, so that equal engagements compare equal."""
        for name, text in (("comment", self.comment), ("notes", self.notes)):
            if not isinstance(text, str):
                raise InputError(f"`{name}` must be a string, got {text!r}.")
        if not isinstance(self.name_clients, bool):
            raise InputError(f"`name_clients` must be True or False, got {self.name_clients!r}.")
        existing = normalize_ids(self.existing, "items")
        rewordings = _to_text_mapping(self.rewordings, "rewordings")
        normalized = {
            "company": _to_text_mapping(self.company, "company"),
            "accepted": tuple(dict.fromkeys([*normalize_ids(self.accepted, "items"), *existing])),
            "rejected": tuple(normalize_ids(self.rejected, "items")),
            "customer": None if self.customer is None else to_cell_text(self.customer),
            "existing": tuple(existing),
            "printed_notes": tuple(normalize_ids(self.printed_notes, "columns")),
            "rewordings": {item: name for item, name in rewordings.items() if name},
        }
        for name, value in normalized.items():
            object.__setattr__(self, name, value)

    def judging(self, item: str, verdict: bool | None) -> Engagement:
        """Record the client's decision on an item.

        Parameters
        ----------
        item : str
            The item's id.
        verdict : bool or None
            True accepts the item, False rejects it, and None clears an earlier decision.

        Returns
        -------
        Engagement
            A copy with that decision.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.Engagement(rejected=["Revenue"]).judging("Revenue", True).accepted
        ('Revenue',)
        """
        accepted = _remove_item(self.accepted, item)
        rejected = _remove_item(self.rejected, item)
        if verdict is not None and item in (self.accepted if verdict else self.rejected):
            return self
        if verdict:
            accepted = (*accepted, item)
        elif verdict is not None:
            rejected = (*rejected, item)
        return replace(self, accepted=accepted, rejected=rejected, existing=_remove_item(self.existing, item))

    def having(self, item: str) -> Engagement:
        """Record that the client had an item before the engagement.

        Parameters
        ----------
        item : str
            The item's id.

        Returns
        -------
        Engagement
            A copy in which the item is among both `accepted` and `existing`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.Engagement().having("Revenue").existing
        ('Revenue',)
        """
        return replace(self.judging(item, True), existing=(*self.existing, item))

    def options(self) -> dict[str, Any]:
        """Return the engagement as keyword arguments of `Model.recommend`.

        Returns
        -------
        dict
            Keyword arguments.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.Engagement(accepted=["Revenue"]).options()["items"]
        ('Revenue',)
        """
        return {"query": self.company, "items": self.accepted, "customer": self.customer, "rejected": self.rejected}


def _remove_item(items: tuple[str, ...], item: str) -> tuple[str, ...]:
    return tuple(other for other in items if other != item)


def _to_text_mapping(mapping: Mapping[str, object], parameter_name: str) -> dict[str, str]:
    """Convert the values of a mapping or data frame row to strings. `parameter_name` is for the error message."""
    if not hasattr(mapping, "items"):
        raise InputError(f"`{parameter_name}` must be a mapping from name to value, got {mapping!r}.")
    # Format floats unambiguously: "1.234" means 1234 in a German file.
    return {
        name: disambiguate_decimal(to_cell_text(value)) if isinstance(value, float) else to_cell_text(value)
        for name, value in mapping.items()
    }
