"""Case-based recommendation: the nearest cases vote for their items."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol, Self, runtime_checkable

from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.attributes.measures import Measure, Measures
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import InputError
from bizrec_widgets.scoring.neighbours.nearest import Neighbours, find_nearest_neighbours
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import Scores
from bizrec_widgets.scoring.settings import Setting, Weights
from bizrec_widgets.scoring.similarity.weighted import compute_weighted_similarity

NEIGHBOURS = Setting(
    "Neighbours",
    "How many of the most similar past cases get a vote. Few give specific advice; many give safer, broader advice.",
    slider=(1, 100, 1),
    allowed=(1, math.inf),
)
SHARPNESS = Setting(
    "Vote sharpness",
    "A neighbour's vote is its similarity to this power. At 0 all count the same; high lets the closest decide.",
    slider=(0, 12, 0.5),
    allowed=(0, 20),
)
_NO_NEIGHBOUR_NOTE = "No past case resembles the query in anything that has weight."


@runtime_checkable
class NeighbourSelector(Protocol):
    """The interface that `CaseBased` requires of a selector. It is implemented in `diversity`, a higher layer."""

    def check(self, size: int) -> None:
        """Raise `InputError` if the selector cannot select `size` cases."""

    def select_neighbours(
        self, queries: Queries, weights: Mapping[str, float], count: int, measures: Measures
    ) -> Neighbours:
        """Return the cases that vote for each query."""


@dataclass(frozen=True)
class CaseBased(Recommender):
    """Score an item by the summed similarity of the nearest cases that hold it.

    Cases tied at the last rank share the remaining votes equally, so scores do not depend on case ids.

    Parameters
    ----------
    weights : mapping of str to float, optional
        The weight of each attribute and of "items". Omitted names have weight 0. None uses the schema's weights.
    neighbours : int, default 2
        How many cases vote.
    sharpness : float, default 1
        A vote is the case's similarity to this power.
    selector : Selector, optional
        Replaces the nearest-neighbour selection, for example with `Frontier()`.
    measures : mapping of str to SimilarityTable or SimilarityCurve, optional
        Custom similarity measures, by attribute name.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> model = bz.CaseBased({"industry": 0.4, "items": 0.6}, neighbours=5).fit(bz.sample())
    >>> len(model.recommend({"industry": "Energy"}, ["Revenue"], n=3))
    3
    """

    weights: Mapping[str, float] | None = None
    neighbours: int = NEIGHBOURS.field(2)
    sharpness: float = SHARPNESS.field(1.0)
    selector: NeighbourSelector | None = None
    measures: Mapping[str, Measure] | None = None
    caches_scores = True

    def __post_init__(self) -> None:
        """Validate the settings and convert the mappings to hashable types."""
        super().__post_init__()
        if self.weights is not None:
            object.__setattr__(self, "weights", Weights(self.weights))
        if self.measures is not None:
            object.__setattr__(self, "measures", Measures(self.measures) or None)
        if self.selector is not None:
            if not isinstance(self.selector, NeighbourSelector) or isinstance(self.selector, type):
                raise InputError(f"selector must be a selector such as bz.Frontier(), not {self.selector!r}.")
            self.selector.check(self.neighbours)

    def score(self, queries: Queries) -> Scores:
        neighbours = self.find_neighbours(queries)
        scores = Scores.from_votes(queries, neighbours, queries.partition.rows, self.sharpness)
        has_no_neighbours = neighbours.certain.sizes + neighbours.tied.sizes == 0
        return replace(scores, notes={_NO_NEIGHBOUR_NOTE: has_no_neighbours})

    def find_neighbours(self, queries: Queries) -> Neighbours:
        """Return the partition cases that vote for each query."""
        weights = self.resolve_weights(queries.case_base)
        measures = Measures(self.measures)
        if self.selector is not None:
            return self.selector.select_neighbours(queries, weights, self.neighbours, measures)
        similarity = compute_weighted_similarity(queries, weights, measures)
        return find_nearest_neighbours(similarity, queries.excluded_case_rows, self.neighbours)

    def resolve_weights(self, cases: CaseBase) -> dict[str, float]:
        """Return the weight of every attribute of `cases`, and of the items."""
        return Weights(self.weights or cases.schema.weights).align_to_schema(cases.schema)

    @property
    def title(self) -> str:
        return "Case-based"

    @property
    def subtracts(self) -> bool:
        """False with a selector, whose case-to-case similarities use scales that depend on the absent cases."""
        return self.selector is None

    def check(self, cases: CaseBase) -> None:
        """Raise `InputError` if `weights` or `measures` names an attribute that `cases` lacks."""
        self.resolve_weights(cases)
        Measures(self.measures).check(cases.kinds)

    @property
    def similarity_measures(self) -> Measures | None:
        return Measures(self.measures) or None

    def get_used_evidence(self, cases: CaseBase) -> frozenset[str]:
        """Return the names that have a non-zero weight."""
        return frozenset(name for name, weight in self.resolve_weights(cases).items() if weight)

    def get_tunable_weights(self, cases: CaseBase) -> dict[str, float]:
        return self.resolve_weights(cases)

    def adapt_to_cases(self, cases: CaseBase, strict: bool = False) -> Self:
        """Drop the weights and measures of attributes that `cases` lacks. If no weight remains, use the schema's."""
        known_keys = {normalize_header(name) for name in [*cases.schema.names, ITEMS]}
        weights = {
            name: weight for name, weight in (self.weights or {}).items() if normalize_header(name) in known_keys
        }
        measures = Measures(self.measures).filter_compatible(cases.kinds)
        return replace(self, weights=weights if any(weights.values()) else None, measures=measures)
