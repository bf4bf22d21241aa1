"""Look up recommenders and protocols by name, and convert them to JSON data and Python code."""

from collections.abc import Mapping
from dataclasses import MISSING, Field, fields, is_dataclass, replace
from typing import Any

from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.attributes.measures import Measures, SimilarityCurve, SimilarityTable
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.diversity.diversified import Diversified
from bizrec_widgets.diversity.selectors import BoundedGreedy, Frontier, Greedy, PMedian, RandomCases, TopCases
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.evaluation.protocols.feedback import FeedbackRounds
from bizrec_widgets.evaluation.protocols.standard import HoldOutCases, HoldOutItem, LeaveOneOut, TimeSplit
from bizrec_widgets.recommenders.auto.recommender import Auto
from bizrec_widgets.recommenders.bpr import BPR
from bizrec_widgets.recommenders.case_based import CaseBased, NeighbourSelector
from bizrec_widgets.recommenders.category_blend import CategoryBlend
from bizrec_widgets.recommenders.confidence_hybrid import ConfidenceHybrid
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.recommenders.knn import ItemKNN, UserKNN
from bizrec_widgets.recommenders.linear import Linear
from bizrec_widgets.recommenders.popular import Popular
from bizrec_widgets.recommenders.tunables import with_settings
from bizrec_widgets.recommenders.walk.local_walk import LocalWalk
from bizrec_widgets.recommenders.walk.random_walk import RandomWalk
from bizrec_widgets.scoring.hooks import get_title
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.settings import Choice, get_declarations

_RECOMMENDER_CLASSES: list[type[Recommender]] = [
    Auto,
    Hybrid,
    CaseBased,
    RandomWalk,
    Popular,
    UserKNN,
    ItemKNN,
    Linear,
    LocalWalk,
    ConfidenceHybrid,
    BPR,
    CategoryBlend,
    Diversified,
]
RECOMMENDERS = {get_title(kind()): kind for kind in _RECOMMENDER_CLASSES}  # In menu order.
_SELECTOR_CLASSES: list[type] = [TopCases, RandomCases, Greedy, BoundedGreedy, PMedian, Frontier]
_PROTOCOL_CLASSES: list[type] = [LeaveOneOut, HoldOutCases, HoldOutItem, TimeSplit, FeedbackRounds]
_SERIALISABLE_CLASSES: dict[str, type] = {
    kind.__name__: kind for kind in [*_RECOMMENDER_CLASSES, *_SELECTOR_CLASSES, *_PROTOCOL_CLASSES]
}


def parse_recommender(text: str, cases: CaseBase) -> Recommender:
    """Parse `name[:setting=value,...]`, such as `hybrid:beta=0.5,weights.industry=0.4` or
    `random_walk:taxonomy=tree`.
    """
    name, _, settings = text.partition(":")
    recommender = _get_recommender_class(name)()
    numbers = {}
    for setting in filter(None, settings.split(",")):
        key, _, value = (part.strip() for part in setting.partition("="))
        declaration = get_declarations(recommender).get(key)
        if isinstance(declaration, Choice):
            recommender = replace(recommender, **{key: _parse_choice(value, declaration)})
            continue
        try:
            numbers[key] = float(value)
        except ValueError:
            raise InputError(f"write each setting like beta=0.5, not {setting!r}.") from None
    return with_settings(recommender, cases, numbers)


def _get_recommender_class(name: str) -> type[Recommender]:
    """Return the class whose title matches `name`, ignoring case and word separators."""
    for title, kind in RECOMMENDERS.items():
        if normalize_header(title).replace("_", "") == normalize_header(name).replace("_", ""):
            return kind
    raise InputError(f"there is no recommender {name!r}. {suggest_spelling(name, map(normalize_header, RECOMMENDERS))}")


def _parse_choice(text: str, choice: Choice) -> Any:
    """Parse one option, or several joined by "+". The recommender's constructor validates them."""
    options = {str(option).casefold(): option for option in choice.options}
    chosen = [options.get(spelling.casefold(), spelling) for spelling in text.split("+")]
    return chosen if len(chosen) > 1 else chosen[0]


def is_serialisable(value: Any) -> bool:
    """Return whether a recommender or a protocol consists only of built-in classes, so that `to_json_data` supports
    it.
    """
    if not is_dataclass(value) or isinstance(value, type):
        return False
    members = [getattr(value, field.name) for field in fields(value)]
    inner = [member for member in members if is_dataclass(member) or isinstance(member, NeighbourSelector)]
    return type(value) in _SERIALISABLE_CLASSES.values() and all(map(is_serialisable, inner))


def to_json_data(value: Any) -> Any:
    """Convert to JSON-compatible data. Defaults are included, so that changing a default does not affect saved work."""
    if is_dataclass(value):
        settings = {field.name: to_json_data(getattr(value, field.name)) for field in fields(value)}
        return {"kind": type(value).__name__} | settings
    if isinstance(value, Mapping):
        return {"values": value.as_data() if isinstance(value, Measures) else dict(value)}
    if isinstance(value, tuple):
        return [to_json_data(member) for member in value]
    return value


def from_json_data(data: Any) -> Any:
    """Invert `to_json_data`. Invalid data raises `KeyError`, `TypeError` or `InputError`."""
    if not isinstance(data, Mapping):
        return data
    if "values" in data:
        return data["values"]
    settings = {name: from_json_data(value) for name, value in data.items() if name != "kind"}
    return _SERIALISABLE_CLASSES[data["kind"]](**settings)


def to_python_code(value: Any) -> str:
    """Return a Python expression with only the non-default settings. A user-defined recommender appears by name.

    >>> to_python_code(Hybrid(CaseBased({"items": 1}), beta=0.5))
    "bz.Hybrid(first=bz.CaseBased(weights={'items': 1.0}), beta=0.5)"
    """
    if isinstance(value, Measures):
        return "{" + ", ".join(f"{name!r}: {to_python_code(measure)}" for name, measure in value.items()) + "}"
    if isinstance(value, SimilarityTable | SimilarityCurve):
        return "bz." + repr(value).removeprefix("bz.")
    if type(value) not in _SERIALISABLE_CLASSES.values():
        return value.name if isinstance(value, Recommender) else repr(value)
    changed = [field.name for field in fields(value) if getattr(value, field.name) != _get_field_default(field)]
    arguments = ", ".join(f"{name}={to_python_code(getattr(value, name))}" for name in changed)
    return f"bz.{type(value).__name__}({arguments})"


def _get_field_default(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()
