"""Read and replace nested settings of the sliders' hybrid."""

from dataclasses import replace
from typing import Any

from bizrec_widgets.attributes.measures import Measure, Measures
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.settings import get_numeric_settings


def with_default_sliders[R: Recommender](recommender: R) -> R:
    """Return a copy with the weights and numeric settings of all parts reset to their defaults."""
    default = type(recommender)()
    names = list(get_numeric_settings(recommender))
    if hasattr(recommender, "weights"):
        names.append("weights")
    default_values = {name: getattr(default, name) for name in names}
    parts = {name: with_default_sliders(part) for name, part in recommender.parts.items()}
    return replace(recommender, **(default_values | parts))


def get_measures(hybrid: Hybrid) -> Measures:
    """Return the tables and curves of the hybrid's case-based part."""
    case_based: Any = hybrid.first
    return Measures(case_based.measures)


def with_measure(hybrid: Hybrid, attribute: str, measure: Measure | None) -> Hybrid:
    """Return a copy of `hybrid` with the measure of `attribute` set, or removed if `measure` is None."""
    case_based: Any = hybrid.first
    measures = get_measures(hybrid).with_measure(attribute, measure)
    return replace(hybrid, first=replace(case_based, measures=measures or None))
