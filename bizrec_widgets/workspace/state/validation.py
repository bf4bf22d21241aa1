"""Validators for the fields of `Work`. Each returns the normalised value, or raises `InputError`."""

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any

from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.evaluation.metrics import parse_metrics
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut, Protocol
from bizrec_widgets.recommenders.case_based import CaseBased
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.recommenders.tunables import collect_tunables
from bizrec_widgets.recommenders.walk.random_walk import RandomWalk
from bizrec_widgets.scoring.recommender import Recommender, require_recommender

type Validator[T] = Callable[[Any, CaseBase], T]

RESERVED_NAMES = ("ceiling", "echo", "cases")  # Row and column labels of result tables.


def make_type_validator[T](expected_type: type[T], description: str) -> Validator[T]:
    """Return a validator that accepts only instances of `expected_type`."""

    def validate_type(value: object, cases: CaseBase) -> T:
        if not isinstance(value, expected_type):
            raise InputError(f"expected {description}, got {value!r}.")
        return value

    return validate_type


def make_optional_validator[T](validator: Validator[T]) -> Validator[T | None]:
    """Return a validator that also accepts None."""
    return lambda value, cases: None if value is None else validator(value, cases)


validate_slider_protocol = make_type_validator(LeaveOneOut, "the sliders' protocol as a bz.LeaveOneOut")


def validate_protocol(value: object, cases: CaseBase) -> Protocol:
    if not isinstance(value, Protocol):
        raise InputError(f"`comparison_protocol` must be a protocol such as bz.HoldOutItem(), got {value!r}.")
    return value


def validate_slider_hybrid(value: object, cases: CaseBase) -> Hybrid:
    """Accept a `Hybrid` of exactly `CaseBased` and `RandomWalk` that is valid for `cases`."""
    if not (isinstance(value, Hybrid) and type(value.first) is CaseBased and type(value.second) is RandomWalk):
        raise InputError(f"the sliders set a Hybrid(CaseBased(), RandomWalk()), got {value!r}.")
    value.check(cases)
    return value


def validate_slider_names(value: object, cases: CaseBase) -> tuple[str, ...]:
    """Accept a slider name or a collection of them. Return them sorted and deduplicated."""
    names = _to_string_list(value, "`locked`")
    sliders = collect_tunables(Hybrid(), cases)
    for name in names:
        if name not in sliders:
            raise InputError(f"there is no slider {name!r} to lock. {suggest_spelling(name, sliders)}")
    return tuple(sorted(set(names)))


def validate_comparison(value: object, cases: CaseBase) -> Mapping[str, Recommender]:
    """Accept recommenders by name. Compatibility with `cases` is checked on evaluation, and reported per row."""
    mapping = _to_read_only_mapping(value, "`comparison`")
    for name, recommender in mapping.items():
        if name in RESERVED_NAMES:
            raise InputError(f"the name {name!r} is used by the tables of results. Choose another.")
        require_recommender(recommender, repr(name))
    return mapping


def validate_following(value: object, cases: CaseBase) -> Mapping[str, str]:
    """Accept a mapping from row names to part ids."""
    mapping = _to_read_only_mapping(value, "`following`")
    _to_string_list(mapping.values(), "the values of `following`")
    return mapping


def validate_engagements(value: object, cases: CaseBase) -> Mapping[str, Engagement]:
    """Accept a non-empty mapping from names to valid engagements."""
    mapping = _to_read_only_mapping(value, "`engagements`")
    if not mapping:
        raise InputError("`engagements` must contain at least one engagement, got none.")
    for engagement in mapping.values():
        validate_engagement(engagement, cases)
    return mapping


def validate_engagement(value: object, cases: CaseBase) -> Engagement:
    """Accept an engagement whose known customer, if it has one, is in `cases`."""
    if not isinstance(value, Engagement):
        raise InputError(f"expected a bz.Engagement, got {value!r}.")
    if value.customer is not None:
        validate_case_id(value.customer, cases)
    return value


def validate_metrics(value: Any, cases: CaseBase) -> tuple[str, ...]:
    """Accept one metric or several, and return their canonical names."""
    return tuple(str(metric) for metric in parse_metrics(value))


def validate_name_groups(value: object, cases: CaseBase) -> tuple[tuple[str, ...], ...]:
    """Accept groups of names, such as item clusters. Return each group sorted, without duplicate groups."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        raise InputError(f"expected a list of groups of names, got {value!r}.")
    groups = (tuple(sorted(_to_string_list(group, "each group"))) for group in value)
    return tuple(dict.fromkeys(groups))


def validate_case_id(value: object, cases: CaseBase) -> str:
    return cases.case_ids[cases.positions([value])[0]]


def _to_string_list(value: object, description: str) -> list[str]:
    """Convert a string or a collection of strings to a list."""
    strings = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(text, str) for text in strings):
        raise InputError(f"{description} must be given as names, got {value!r}.")
    return [str(text) for text in strings]


def _to_read_only_mapping(value: object, description: str) -> Mapping[str, Any]:
    """Return a read-only copy of a mapping with non-blank keys, converted to strings."""
    if not isinstance(value, Mapping):
        raise InputError(f"{description} must be a mapping by name, got {value!r}.")
    if not all(str(name).strip() for name in value):
        raise InputError("a name cannot be blank.")
    return MappingProxyType({str(name): entry for name, entry in value.items()})
