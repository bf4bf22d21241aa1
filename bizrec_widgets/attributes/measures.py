"""User-defined similarity overrides: a table of pairs for a category, and a curve for a number.

Both transform the similarities that the attribute's kind has computed. They do not depend on other cases, so
leave-one-out stays exact, and an edit costs one pass over one attribute's similarity matrix.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse
from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.attributes.kind import AttributeKind
from bizrec_widgets.attributes.similarity_overrides import CurveOverride, PairOverride, SimilarityOverride
from bizrec_widgets.errors import InputError, suggest_spelling, validate_choice

type Pair = tuple[str, str, float]
type Points = tuple[tuple[float, float], ...]


def _validate_similarity(name: str, similarity: object) -> float:
    """Return `similarity` as a float. Raise `InputError`, naming `name`, unless it is in [0, 1]."""
    if isinstance(similarity, bool) or not isinstance(similarity, Real) or not 0 <= float(similarity) <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {similarity!r}.")
    return float(similarity)


@dataclass(frozen=True, init=False)
class SimilarityTable:
    """Explicit similarities for some pairs of values. All other pairs keep the similarity of their kind.

    Pairs are symmetric. In a taxonomy, a pair of nodes also applies to their descendants, and the most specific pair
    takes precedence.

    Parameters
    ----------
    pairs : mapping or iterable
        `{(value, other value): similarity}`, or rows of these three. Similarities run from 0 to 1.

    Examples
    --------
    >>> from bizrec_widgets.attributes.measures import SimilarityTable
    >>> SimilarityTable({("Wholesale", "Retail"): 0.8}).with_pair("Retail", "Food", 0.5).pairs
    (('Food', 'Retail', 0.5), ('Retail', 'Wholesale', 0.8))
    """

    pairs: tuple[Pair, ...]
    editor: ClassVar[str] = "table"

    def __init__(self, pairs: Mapping[tuple[str, str], float] | Iterable[Sequence[Any]] = ()) -> None:
        try:
            rows: list[Sequence[Any]] = list(pairs)
            if isinstance(pairs, Mapping):
                rows = [(*pair, value) if isinstance(pair, tuple) else (pair, value) for pair, value in pairs.items()]
            text_pairs = [(to_cell_text(first), to_cell_text(second), similarity) for first, second, similarity in rows]
        except TypeError, ValueError:
            raise InputError(f"give the pairs like {{('Retail', 'Wholesale'): 0.8}}, not as {pairs!r}.") from None
        by_key = {}
        for first, second, similarity in text_pairs:
            if not first or not second or first.casefold() == second.casefold():
                raise InputError(f"a pair needs two different values, not {first!r} and {second!r}.")
            valid_similarity = _validate_similarity(f"the similarity of {first!r} and {second!r}", similarity)
            first, second = sorted((first, second), key=str.casefold)
            by_key[first.casefold(), second.casefold()] = (first, second, valid_similarity)
        object.__setattr__(self, "pairs", tuple(by_key[key] for key in sorted(by_key)))

    def with_pair(self, first: str, second: str, similarity: float | None) -> SimilarityTable:
        """Return a copy with one pair set, or removed if `similarity` is None.

        Parameters
        ----------
        first, second : str
            Two different values, in either order.
        similarity : float or None
            From 0 to 1.

        Returns
        -------
        SimilarityTable

        Examples
        --------
        >>> SimilarityTable({("a", "b"): 0.8}).with_pair("B", "A", None).pairs
        ()
        """
        if similarity is not None:
            return SimilarityTable([*self.pairs, (first, second, similarity)])
        removed = {to_cell_text(first).casefold(), to_cell_text(second).casefold()}
        return SimilarityTable(pair for pair in self.pairs if {pair[0].casefold(), pair[1].casefold()} != removed)

    def _apply_aliases(self, aliases: Mapping[str, str]) -> SimilarityTable:
        """Return a copy with merged values renamed. An existing pair takes precedence over one that is renamed to
        it.
        """
        renamed_pairs = []
        unchanged_pairs = []
        for first, second, similarity in self.pairs:
            new_first = aliases.get(first.casefold(), first)
            new_second = aliases.get(second.casefold(), second)
            if (new_first, new_second) == (first, second):
                unchanged_pairs.append((first, second, similarity))
            elif new_first.casefold() != new_second.casefold():
                renamed_pairs.append((new_first, new_second, similarity))
        return SimilarityTable([*renamed_pairs, *unchanged_pairs])

    def as_data(self) -> dict[str, Any]:
        """Return the table as JSON-compatible data."""
        return {"pairs": [list(pair) for pair in self.pairs]}

    def fit(self, kind: AttributeKind, case_values: Array) -> SimilarityOverride:
        """Return the override that applies the pairs to the similarities of `kind`, for cases with `case_values`."""
        table = self._apply_aliases(kind.context.aliases) if kind.context.aliases else self
        return PairOverride(kind, table.pairs, case_values)


def compute_pair_similarities(kind: AttributeKind, names: Sequence[str], table: SimilarityTable | None = None) -> Array:
    """Return [names, names]: the similarities between values or nodes, with the pairs of `table` applied."""
    values = kind.to_array([kind.parse_cell(name) for name in names])
    indices = np.arange(len(values))
    local = kind.build_comparator(values, indices).compare(values, Sparse((len(values), len(values))))
    if table is not None:
        local = table.fit(kind, values).reshape(local, values)
    return local.gather(indices[:, None], indices).round(9)


@dataclass(frozen=True, init=False)
class SimilarityCurve:
    """Similarity as a function of how far a case's number is below or above the query's.

    Each side starts at 1 for equal numbers, is linear between its points, and is constant after the last.

    Parameters
    ----------
    smaller, larger : float or sequence of (distance, similarity)
        The points for a case below the query, and above it. A single number is the similarity at distance 1, so
        `larger=1` gives any larger value similarity 1. The defaults give the attribute's own measure.
    unit : {"scale", "value"}
        The unit of the distances. "scale" runs from 0 to 1 on the attribute's own scale, by default the share of
        the cases that lie between the two numbers. "value" is the plain difference: for dates in days, and for an
        ordinal in levels.

    Examples
    --------
    >>> from bizrec_widgets.attributes.measures import SimilarityCurve
    >>> SimilarityCurve(smaller=[(100, 0.5), (500, 0)], larger=1, unit="value").at([-300, 0, 900]).tolist()
    [0.25, 1.0, 1.0]
    """

    smaller: Points
    larger: Points
    unit: Literal["scale", "value"]
    editor: ClassVar[str] = "curve"

    def __init__(
        self,
        smaller: float | Iterable[Sequence[float]] = 0.0,
        larger: float | Iterable[Sequence[float]] = 0.0,
        unit: Literal["scale", "value"] = "scale",
    ) -> None:
        validate_choice("the unit of a curve", unit, ("scale", "value"))
        object.__setattr__(self, "smaller", _validate_points("smaller", smaller))
        object.__setattr__(self, "larger", _validate_points("larger", larger))
        object.__setattr__(self, "unit", unit)

    def at(self, differences: Iterable[float]) -> Array:
        """Evaluate the curve.

        Parameters
        ----------
        differences : iterable of float
            The case's value minus the query's, in the curve's unit.

        Returns
        -------
        numpy.ndarray
            The similarities.

        Examples
        --------
        >>> SimilarityCurve(larger=1).at([-0.25, 0.25]).tolist()
        [0.75, 1.0]
        """
        return np.interp(np.fromiter(differences, dtype=float), *self._compute_knots())

    def _compute_knots(self) -> tuple[Array, Array]:
        """Return the knots of both sides: the differences in ascending order, and their similarities."""
        below = [(-distance, similarity) for distance, similarity in reversed(self.smaller)]
        knots = np.array([*below, (0.0, 1.0), *self.larger])
        return knots[:, 0].copy(), knots[:, 1].copy()

    def as_data(self) -> dict[str, Any]:
        """Return the curve as JSON-compatible data."""
        return {"smaller": list(map(list, self.smaller)), "larger": list(map(list, self.larger)), "unit": self.unit}

    def fit(self, kind: AttributeKind, case_values: Array) -> SimilarityOverride:
        """Return the override that applies the curve to the similarities of `kind`, for cases with `case_values`."""
        return CurveOverride(*self._compute_knots(), is_normalized=self.unit == "scale", case_values=case_values)


def _validate_points(side: str, definition: float | Iterable[Sequence[float]]) -> Points:
    """Return one side of a curve as sorted (distance, similarity) points. Raise `InputError` if it is invalid."""
    try:
        points = [(1.0, definition)] if isinstance(definition, Real | float) else [(float(x), y) for x, y in definition]
    except TypeError, ValueError:
        raise InputError(
            f"give {side!r} as a similarity, or as points like [(0.2, 0.5)], not as {definition!r}."
        ) from None
    distances = [distance for distance, _ in points]
    if not points or len(set(distances)) < len(points) or not all(0 < distance < math.inf for distance in distances):
        raise InputError(f"the points of {side!r} need different distances, each above 0, not {distances}.")
    return tuple(sorted((x, _validate_similarity(f"a similarity of {side!r}", y)) for x, y in points))


type Measure = SimilarityTable | SimilarityCurve


class Measures(Mapping[str, Measure]):
    """A recommender's similarity tables and curves, by attribute. Immutable and hashable, like all settings."""

    def __init__(self, measures: Mapping[str, Measure | Mapping[str, Any] | None] | None = None) -> None:
        """Accept tables, curves or their serialised data. None and an empty table select the kind's default measure."""
        if not isinstance(measures, Mapping | None):
            raise InputError(f"give the measures as a mapping from attribute to table or curve, not as {measures!r}.")
        self._measures: dict[str, Measure] = {}
        for name, definition in sorted((measures or {}).items()):
            measure = None if definition is None else _to_measure(name, definition)
            if measure is not None and measure != SimilarityTable():
                self._measures[name] = measure
        self._hash = hash(tuple(self._measures.items()))

    def __getitem__(self, name: str) -> Measure:
        """Return the measure of the attribute `name`, matched by normalised header."""
        for stored_name, measure in self._measures.items():
            if normalize_header(stored_name) == normalize_header(name):
                return measure
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._measures)

    def __len__(self) -> int:
        return len(self._measures)

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        return repr(self._measures)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Measure]]]:
        """Exclude the cached hash from a pickle, since string hashes differ between processes."""
        return Measures, (self._measures,)

    def with_measure(self, name: str, measure: Measure | None) -> Measures:
        """Return a copy with the measure of `name` set, or removed if `measure` is None."""
        others = {
            other_name: other_measure
            for other_name, other_measure in self.items()
            if normalize_header(other_name) != normalize_header(name)
        }
        return Measures({**others, name: measure})

    def as_data(self) -> dict[str, dict[str, Any]]:
        """Return all measures as JSON-compatible data."""
        return {name: measure.as_data() for name, measure in self._measures.items()}

    @classmethod
    def from_data(cls, data: Mapping[str, Mapping[str, Any]]) -> Measures:
        """Invert `as_data`."""
        return cls(data)

    def check(self, kinds: Mapping[str, AttributeKind]) -> None:
        """Raise `InputError` for a measure whose attribute is missing or whose kind does not support it."""
        by_key = {normalize_header(name): kind for name, kind in kinds.items()}
        for name, measure in self._measures.items():
            kind = by_key.get(normalize_header(name))
            if kind is None:
                raise InputError(f"there is no attribute {name!r} to take a measure. {suggest_spelling(name, kinds)}")
            if kind.editor != measure.editor:
                remedy = f"Give it a {kind.editor}." if kind.editor else "Remove it."
                raise InputError(f"{name!r} is of the kind {kind.name!r}, which takes no {measure.editor}. {remedy}")

    def filter_compatible(self, kinds: Mapping[str, AttributeKind]) -> Measures:
        """Return a copy without the measures that `check` rejects, as after a column has changed its kind."""
        editors = {normalize_header(name): kind.editor for name, kind in kinds.items()}
        return Measures(
            {name: measure for name, measure in self.items() if editors.get(normalize_header(name)) == measure.editor}
        )


def _to_measure(name: str, definition: object) -> Measure:
    """Convert a table, a curve or its serialised data to a measure."""
    if isinstance(definition, SimilarityTable | SimilarityCurve):
        return definition
    if isinstance(definition, Mapping) and set(definition) == {"pairs"}:
        return SimilarityTable(definition["pairs"])
    if isinstance(definition, Mapping) and definition and set(definition) <= {"smaller", "larger", "unit"}:
        return SimilarityCurve(**definition)
    raise InputError(
        f"the measure of {name!r} must be a bz.SimilarityTable or a bz.SimilarityCurve, not {definition!r}."
    )
