"""The kinds of evidence that a reason can cite, and their sentence templates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from bizrec_widgets.scoring.partition import Partition


class Wording(NamedTuple):
    """The nouns, verbs and item names for the reasons of one partition."""

    case_noun: str  # such as "Sales cases" or "customers"
    has: str  # "has" or "bought"
    have: str  # "have" or "bought"
    do: str  # "do" or "did"
    get_item_name: Callable[[int], str]  # takes the item's index in the case base

    @classmethod
    def from_partition(cls, partition: Partition, get_item_name: Callable[[int], str] | None = None) -> Wording:
        """Use "customers" and "bought" if each case is one customer's dated purchases, else "cases" and "have"."""
        cases = partition.case_base
        get_item_name = get_item_name or cases.item_names.__getitem__
        is_case_per_customer = cases.days is not None and cases.members.shape[0] == len(cases)
        noun = "customers" if is_case_per_customer else "cases"
        if partition.key and len(partition.cases):
            noun = f"{cases.cases[cases.schema.partition].iloc[partition.cases[0]]} {noun}"
        elif not is_case_per_customer:
            noun = "past cases"
        if cases.days is not None:
            return cls(noun, "bought", "bought", "did", get_item_name)
        return cls(noun, "has", "have", "do", get_item_name)

    def select_verb(self, count: int) -> str:
        """Return the verb form that agrees with `count`."""
        return self.has if count == 1 else self.have


class Evidence(Protocol):
    """The evidence for one item in one query."""

    def format_reason(self, wording: Wording) -> str:
        """Return the reason as one sentence."""


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage, without rounding to 0% or 100%.

    >>> [format_percent(share) for share in (0.2, 0.034, 0.0002, 0.999, 1)]
    ['20%', '3.4%', 'under 0.1%', 'over 99%', '100%']
    """
    if 0 < fraction < 0.001:
        return "under 0.1%"
    if 0.99 < fraction < 1:
        return "over 99%"
    return f"{fraction:.1%}" if fraction < 0.095 else f"{fraction:.0%}"


def _format_count_of_total(count: int, total: int) -> str:
    """Return "3 of the 14", or "All 14" if `count` equals `total`."""
    return f"All {total:,}" if count == total else f"{count:,} of the {total:,}"


@dataclass(frozen=True, slots=True)
class CohortEvidence:
    """The item is over-represented among the cases that share an attribute value, an item or both with the query."""

    holder_count: int
    size: int
    base_rate: float
    attribute: str | None  # the column that they share a value in
    description: str  # of that value, such as "industry Energy"
    shared_item: int | None  # the index in the case base of the shared item

    def format_reason(self, wording: Wording) -> str:
        """Describe the cohort, its holder count and the base rate."""
        cohort = wording.case_noun
        verb = wording.have
        if self.attribute is not None:
            cohort += f" with {self.description}"
        if self.shared_item is not None:
            cohort += f" that {wording.have} “{wording.get_item_name(self.shared_item)}”"
            verb = f"also {verb}"
        return (
            f"{_format_count_of_total(self.holder_count, self.size)} {cohort} {verb} this; "
            f"{format_percent(self.base_rate)} of all {wording.do}."
        )


@dataclass(frozen=True, slots=True)
class NeighbourEvidence:
    """The item is over-represented among the query's nearest neighbours."""

    holder_count: int
    neighbours: tuple[int, ...]  # indices in the case base
    base_rate: float

    def format_reason(self, wording: Wording) -> str:
        """State the holder count among the neighbours, and the base rate."""
        size = len(self.neighbours)
        if size == 1:
            subject = f"The most similar of the {wording.case_noun}"
        elif self.holder_count == size == 2:
            subject = f"The 2 most similar {wording.case_noun} both"
        else:
            subject = f"{_format_count_of_total(self.holder_count, size)} most similar {wording.case_noun}"
        return (
            f"{subject} {wording.select_verb(self.holder_count)} this; {format_percent(self.base_rate)} "
            f"of all {wording.do}."
        )


@dataclass(frozen=True, slots=True)
class PopularityEvidence:
    """The fallback when nothing in the query is evidence for the item: its holder count among all cases."""

    holder_count: int
    size: int

    def format_reason(self, wording: Wording) -> str:
        """State the holder count among all cases."""
        if not self.holder_count:
            return (
                f"This is new: none of the {wording.case_noun} {wording.has} it yet, so it is judged by "
                "its description."
            )
        if self.size == 1:
            return f"There is only one of the {wording.case_noun}, and it {wording.has} this."
        return (
            f"{_format_count_of_total(self.holder_count, self.size)} {wording.case_noun} "
            f"{wording.select_verb(self.holder_count)} this."
        )


@dataclass(frozen=True, slots=True)
class SuppressedEvidence:
    """So few customers hold the item that a count would describe individual ones."""

    def format_reason(self, wording: Wording) -> str:
        """Return a reason without a count."""
        return f"Too few of the {wording.case_noun} {wording.have} this to give a count."


@dataclass(frozen=True, slots=True)
class PurchaseEvidence:
    """The customer has bought the item before."""

    day_count: int
    last_date: str

    def format_reason(self, wording: Wording) -> str:
        """State the number of purchase days and the last date."""
        if self.day_count == 1:
            return f"Bought before, on {self.last_date}."
        return f"Bought on {self.day_count:,} different days, most recently on {self.last_date}."
