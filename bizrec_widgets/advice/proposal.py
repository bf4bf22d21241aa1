"""The item lists proposed to a client, shared by the screen and the report."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import pandas as pd

from bizrec_widgets.advice.advice import Advice, find_evidence_for_ranks
from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.errors import validate_choice, validate_integer
from bizrec_widgets.explanation.reasons.evidence import Evidence
from bizrec_widgets.model.model import Model

type View = Literal["one", "standard", "restock"]
VIEWS: dict[View, str] = {
    "one": "one list",
    "standard": "standard and customised apart",
    "restock": "cross-sell and restock apart",
}


class ProposedItem(NamedTuple):
    """A recommended item with its score and evidence."""

    item: str
    item_index: int  # in the case base
    score: float
    evidence: Evidence


class ProposedList(NamedTuple):
    """A titled list in rank order, and the `Advice` that it is taken from."""

    title: str
    advice: Advice
    items: list[ProposedItem]


@dataclass(frozen=True, eq=False)
class Proposal:
    """One or two lists for an engagement."""

    model: Model
    lists: list[ProposedList]

    @property
    def advice(self) -> Advice:
        """The ranking of the items that the client lacks."""
        return self.lists[0].advice


def build_proposal(model: Model, engagement: Engagement, n: int = 10, view: View = "one") -> Proposal:
    """Return the top `n` items of each list of `view`, with the evidence for each."""
    n = validate_integer("n", n, minimum=1)
    validate_choice("view", view, tuple(VIEWS))
    advice = Advice(model, engagement)
    if view == "standard":
        is_standard = advice.table["standard"]
        lists = [
            _build_proposed_list("Standard", advice, advice.table[is_standard].head(n)),
            _build_proposed_list("Customised", advice, advice.table[~is_standard].head(n)),
        ]
    else:
        lists = [_build_proposed_list("Recommended", advice, advice.table.head(n))]
    if view == "restock":
        restock = Advice(model, engagement, "own")
        lists.append(_build_proposed_list("To restock", restock, restock.table.head(n)))
    return Proposal(model, lists)


def _build_proposed_list(title: str, advice: Advice, top_items: pd.DataFrame) -> ProposedList:
    """Convert `top_items`, rows of `advice.table`, to a list with evidence."""
    item_indices = advice.model.cases.item_ids.get_indexer(top_items["item"]).tolist()
    fields = zip(
        top_items["item"],
        item_indices,
        top_items["score"].tolist(),
        find_evidence_for_ranks(advice, top_items.index),
        strict=True,
    )
    return ProposedList(title, advice, [ProposedItem(*item) for item in fields])
