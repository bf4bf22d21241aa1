"""Optional protocols through which a recommender customises its title, sliders and explanations.

A recommender implements a protocol by defining its member; no inheritance is needed. Callers use the function that
follows each protocol. It supplies the default, which for a composite recommender is derived from the parts.
"""

from dataclasses import replace
from typing import Any, Protocol, Self, cast, runtime_checkable

from bizrec_widgets._utils.numeric.arrays import SparseRows
from bizrec_widgets.attributes.measures import Measures
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.scoring.neighbours.nearest import Neighbours
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.settings import Weights


@runtime_checkable
class HasTitle(Protocol):
    """A recommender whose display name is not derived from its class name."""

    @property
    def title(self) -> str:
        """The display name, such as "User kNN"."""


def get_title(recommender: Recommender) -> str:
    """Return the display name. The default is the class name in sentence case, such as "Random walk"."""
    if isinstance(recommender, HasTitle):
        return recommender.title
    return recommender.name.replace("_", " ").capitalize()


@runtime_checkable
class HasCaveats(Protocol):
    """A recommender whose evaluation can be biased or approximate."""

    def get_caveats(self, held_out: bool) -> tuple[str, ...]:
        """Return warnings to show with a result. `held_out` is whether the protocol makes cases absent."""


def collect_caveats(recommender: Recommender, held_out: bool) -> tuple[str, ...]:
    """Return the caveats of `recommender` and of all its nested parts."""
    members = (member for member in recommender.family if isinstance(member, HasCaveats))
    return tuple(caveat for member in members for caveat in member.get_caveats(held_out))


@runtime_checkable
class HasUsedEvidence(Protocol):
    """A recommender that reads only some fields of a query."""

    def get_used_evidence(self, cases: CaseBase) -> frozenset[str]:
        """Return the names of the attributes that can affect the scores, with `ITEMS` if the shown items can."""


def get_used_evidence(recommender: Recommender, cases: CaseBase) -> frozenset[str]:
    """Return the query fields that can affect the scores. The default is the union over the parts, or all fields."""
    if isinstance(recommender, HasUsedEvidence):
        return recommender.get_used_evidence(cases)
    if recommender.parts:
        return frozenset().union(*(get_used_evidence(part, cases) for part in recommender.parts.values()))
    return frozenset([*cases.schema.names, ITEMS])


@runtime_checkable
class HasNeighbours(Protocol):
    """A recommender whose scores are the votes of a set of neighbours."""

    def find_neighbours(self, queries: Queries) -> Neighbours:
        """Return the partition's cases that vote for each query."""


@runtime_checkable
class HasTopNeighbours(Protocol):
    """A recommender that ranks the cases by influence, without a fixed set of neighbours."""

    def find_top_neighbours(self, queries: Queries, count: int) -> SparseRows:
        """Return [queries, partition cases]: the `count` highest weights of each query, in descending order."""


def find_top_neighbours(recommender: Recommender, queries: Queries, count: int) -> SparseRows | None:
    """Return [queries, partition cases]: the similarities of up to `count` neighbours, in descending order.

    Return None if neither `recommender` nor any of its parts uses neighbours.
    """
    if isinstance(recommender, HasTopNeighbours):
        return recommender.find_top_neighbours(queries, count)
    for member in recommender.family:
        if isinstance(member, HasNeighbours):
            return member.find_neighbours(queries).take_top(count)
    return None


@runtime_checkable
class HasTunableWeights(Protocol):
    """A recommender with a `weights` field that sliders and the tuner may set."""

    def get_tunable_weights(self, cases: CaseBase) -> dict[str, float]:
        """Return the weight of every attribute and of `ITEMS`."""


def get_tunable_weights(recommender: Recommender, cases: CaseBase) -> dict[str, float]:
    """Return the weights of `recommender` itself, not of its parts; empty if it has none."""
    return recommender.get_tunable_weights(cases) if isinstance(recommender, HasTunableWeights) else {}


def get_similarity_weights(recommender: Recommender, cases: CaseBase) -> dict[str, float]:
    """Return the first tunable weights in `recommender` or its parts. The default is the schema's weights."""
    weights = (get_tunable_weights(member, cases) for member in recommender.family)
    return next(filter(None, weights), None) or Weights(cases.schema.weights).align_to_schema(cases.schema)


@runtime_checkable
class HasSimilarityMeasures(Protocol):
    """A recommender that accepts user-defined similarity measures."""

    @property
    def similarity_measures(self) -> Measures | None:
        """The measures that override the attributes' defaults, or None."""


def get_similarity_measures(recommender: Recommender) -> Measures | None:
    """Return the first user-defined measures in `recommender` or its parts, or None."""
    members = (member for member in recommender.family if isinstance(member, HasSimilarityMeasures))
    return next(filter(None, (member.similarity_measures for member in members)), None)


@runtime_checkable
class HasDerivedSettings(Protocol):
    """A recommender with a numeric setting whose default depends on the case base."""

    def resolve_setting(self, name: str, cases: CaseBase) -> float | None:
        """Return the effective value of the setting `name` on `cases`."""


def resolve_setting(recommender: Recommender, name: str, cases: CaseBase) -> float | None:
    """Return the effective value of a numeric setting. The default is the field's value."""
    if isinstance(recommender, HasDerivedSettings):
        return recommender.resolve_setting(name, cases)
    return getattr(recommender, name)


@runtime_checkable
class HasCaseBaseReferences(Protocol):
    """A recommender with settings that refer to a case base's columns, items or tables."""

    def adapt_to_cases(self, cases: CaseBase, strict: bool = False) -> Self:
        """Return a copy without the settings that refer to anything missing from `cases`."""


def adapt_to_cases[R: Recommender](recommender: R, cases: CaseBase, strict: bool = False) -> R:
    """Return `recommender` without the settings that refer to a column or an item missing from `cases`.

    `strict` also disables the options whose tables are missing. Otherwise `Recommender.check` reports them.
    """
    if isinstance(recommender, HasCaseBaseReferences):
        return cast("R", recommender.adapt_to_cases(cases, strict))
    parts: dict[str, Any] = {name: adapt_to_cases(part, cases, strict) for name, part in recommender.parts.items()}
    return recommender if parts == recommender.parts else replace(recommender, **parts)
