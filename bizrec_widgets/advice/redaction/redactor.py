"""Decide which texts reach an outsider: an allow list by customer count or release, then a check for names."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.advice.client import get_client_names, get_name_columns
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.advice.item_texts import get_item_categories, get_item_definitions, get_item_subcategories
from bizrec_widgets.advice.redaction.name_matching import NameIndex
from bizrec_widgets.advice.redaction.policy import RedactionPolicy
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.customers import MIN_CUSTOMER_COUNT, count_item_customers, identify_customers

WITHHELD = "(name withheld)"


class PrintedItem(NamedTuple):
    """The texts of an item that an outsider may see. Redacted texts are blank."""

    name: str
    id: str = ""
    category: str = ""
    subcategory: str = ""
    definition: str = ""
    withheld_reason: str = ""  # Blank if the item is disclosed.
    omitted_fields: tuple[str, ...] = ()  # The fields of a disclosed item that failed the name check.


class Redactor:
    """Redacts the items of a case base for one recipient: the client of `engagement`, or else any outsider."""

    def __init__(
        self, cases: CaseBase, policy: RedactionPolicy, engagement: Engagement | None = None, cache: Cache | None = None
    ) -> None:
        """`cache` shares the customer counts and the name indexes between redactors."""
        self._cases = cases
        self._policy = policy
        self._engagement = engagement or Engagement()
        self._fit = (cache or Cache()).fit_case_base
        self._texts = self._fit(_collect_item_texts, cases)
        self._rewordings = {self.resolve_id(item): name for item, name in self._engagement.rewordings.items()}
        self.decisions: dict[str, PrintedItem] = {}  # By id, for each item that has been redacted.

    def redact_item(self, item: str) -> PrintedItem:
        """Return the printable texts of an item, given by id, name or alias. It need not be in the item list."""
        item = self.resolve_id(item)
        if item not in self.decisions:
            printed = self._decide_item(item)
            self.decisions[item] = printed._replace(name=self._rewordings.get(item, printed.name))
        return self.decisions[item]

    def redact_name(self, index: int) -> str:
        """Return the printable name of the item at `index` in the case base."""
        return self.redact_item(self._cases.item_ids[index]).name

    def is_safe_text(self, text: str, own_texts: Iterable[str] = ()) -> bool:
        """Return whether `text` has no other client's name, and no text of a withheld item except `own_texts`."""
        private_texts, index = self._fit(_index_private_texts, self._cases, self._policy)
        is_private = text.casefold() in private_texts and text not in own_texts
        return not (is_private or index.find_keys(text) - NameIndex(own_texts).keys or self._has_client_name(text))

    def resolve_id(self, item: str) -> str:
        """Return the id of `item`, or `item` itself if it is not in the item list."""
        index = self._cases.find_item(item)
        return item if index is None else self._cases.item_ids[index]

    def _decide_item(self, item: str) -> PrintedItem:
        """Apply the allow list and then the name check. An item's own release overrides both for its name."""
        policy = self._policy
        index = self._cases.find_item(item)
        texts = {"name": item} if index is None else {field: column[index] for field, column in self._texts.items()}
        name = texts.pop("name")
        if self._engagement.name_clients:
            return PrintedItem(name, **texts)
        if item in policy.withheld_items or name in policy.withheld_items:
            return PrintedItem(WITHHELD, withheld_reason="it has not been released")
        is_own = index is not None and self._is_sole_holder(index)
        if item not in policy.released_items and name not in policy.released_items:
            if index is None:
                if item not in self._engagement.existing or not self.is_safe_text(item):
                    return PrintedItem(WITHHELD, withheld_reason="it is not in the item list")
            elif not (is_own or self._fit(find_allowed_items, self._cases, policy)[index]):
                return PrintedItem(WITHHELD, withheld_reason=f"fewer than {MIN_CUSTOMER_COUNT} customers have it")
            if self._has_client_name(name):
                return PrintedItem(WITHHELD, withheld_reason="it contains a client’s name")
        own_texts = [name, *texts.values()] if is_own else []
        omitted = tuple(
            field
            for field, text in texts.items()
            if text != name
            and (self._has_client_name(text) if field == "id" else not self.is_safe_text(text, own_texts))
        )
        return PrintedItem(name, **(texts | dict.fromkeys(omitted, "")), omitted_fields=omitted)

    def _is_sole_holder(self, index: int) -> bool:
        """Return whether only the recipient holds the item, and not through advice accepted in this engagement."""
        newly_accepted = set(self._engagement.accepted) - set(self._engagement.existing)
        return (
            self._fit(count_item_customers, self._cases)[index] == 1
            and index in self._cases.matrix[self._recipient_case_indices].indices
            and index not in map(self._cases.find_item, newly_accepted)
        )

    def _has_client_name(self, text: str) -> bool:
        """Return whether `text` contains the name of a present or former client other than the recipient."""
        keys = self._fit(_index_client_names, self._cases, self._policy.former_clients).find_keys(text)
        return bool(keys) and not keys <= NameIndex(list_client_names(self._cases, self._recipient_case_indices)).keys

    @cached_property
    def _recipient_case_indices(self) -> Array:
        """The indices of the recipient's cases: those of its known customer, or else those with its name."""
        cases = self._cases
        names = get_client_names(cases, self._engagement)
        if self._engagement.customer in names:
            is_match = cases.case_ids == self._engagement.customer
        else:
            is_match = np.isin([label.casefold() for label in cases.labels], [name.casefold() for name in names[:1]])
        customers = self._fit(identify_customers, cases)
        return np.flatnonzero(np.isin(customers, customers[is_match]))


def find_allowed_items(cases: CaseBase, policy: RedactionPolicy) -> Array:
    """Return [items]: whether the item is on the allow list, before the name check."""

    def match_items(items: Iterable[str]) -> Array:
        """Return [items]: whether the id or the name is in `items`."""
        return cases.item_ids.isin(items) | cases.items["name"].isin(items).to_numpy()

    has_support = count_item_customers(cases) >= MIN_CUSTOMER_COUNT
    is_released = match_items(policy.released_items) | policy.is_catalogue_released
    return (has_support | is_released) & ~match_items(policy.withheld_items)


def list_client_names(cases: CaseBase, indices: Array | slice = slice(None)) -> set[str]:
    """Return the ids, labels and groups of the cases at `indices`, with their aliases."""
    columns = ["case_id", *get_name_columns(cases)]
    names = set(cases.cases[columns].to_numpy()[indices].ravel())
    aliases = [pair for column in columns for pair in cases.value_aliases.get(column, {}).items()]
    return names | {alias for alias, name in aliases if name in names}


def _collect_item_texts(cases: CaseBase) -> dict[str, Array]:
    """Return [items] for each text field of `PrintedItem`."""
    columns = (cases.item_names, cases.item_ids.to_numpy(), get_item_categories(cases), get_item_subcategories(cases))
    return dict(zip(PrintedItem._fields, (*columns, get_item_definitions(cases)), strict=False))


def _index_client_names(cases: CaseBase, former_clients: tuple[str, ...]) -> NameIndex:
    """Index the names of present and former clients."""
    return NameIndex([*list_client_names(cases), *former_clients])


def _index_private_texts(cases: CaseBase, policy: RedactionPolicy) -> tuple[set[str], NameIndex]:
    """Return the case-folded texts that no allowed item has, and their index. No customer holds an alias."""
    is_allowed = find_allowed_items(cases, policy)
    texts = np.column_stack(list(_collect_item_texts(cases).values()))
    aliases = () if policy.is_catalogue_released else cases.item_aliases
    private = {text.casefold() for text in [*texts[~is_allowed].ravel(), *aliases, *policy.former_items]}
    private -= {text.casefold() for text in ["", *texts[is_allowed].ravel(), *policy.released_items]}
    return private, NameIndex(private)
