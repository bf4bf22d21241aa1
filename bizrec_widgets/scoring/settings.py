"""Declarations of settings, from which validation, sliders and command-line options are derived."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, cast

from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.attributes.attribute import validate_weight
from bizrec_widgets.cases.schema.schema import ITEMS, Schema
from bizrec_widgets.errors import InputError, suggest_spelling, validate_choice

_METADATA_KEY = "setting"  # The key of a declaration in a dataclass field's metadata.


@dataclass(frozen=True)
class Setting:
    """A numeric hyperparameter. A field declared with it is validated, has a slider and is searched by `tune`.

    Parameters
    ----------
    label : str
        The display name.
    help : str
        What it does, in a sentence or two.
    slider : tuple of float
        The slider's minimum, maximum and step. An `int` step makes the setting an integer.
    allowed : tuple of float
        The minimum and maximum valid values, which may exceed the slider's range.

    Examples
    --------
    >>> damping = Setting("Damping", "High trusts rare items less.", slider=(0, 20, 1), allowed=(0, 1000))
    >>> damping.checked("damping", 3.0)
    3
    """

    label: str
    help: str
    slider: tuple[float, float, float]
    allowed: tuple[float, float]

    @property
    def is_integer(self) -> bool:
        return isinstance(self.slider[2], int)

    def field(self, default: float | None) -> Any:
        """Return a dataclass field that carries this declaration.

        Parameters
        ----------
        default : float or None
            The default value. None makes the setting optional.

        Returns
        -------
        dataclasses.Field

        Examples
        --------
        >>> Setting("Damping", "High trusts rare items less.", (0, 20, 1), (0, 1000)).field(5).default
        5
        """
        return field(default=default, metadata={_METADATA_KEY: self})

    def checked(self, name: str, value: object) -> float:
        """Return `value` as a float or an int, or raise `InputError` if it is invalid.

        Parameters
        ----------
        name : str
            The parameter name for the error message.
        value : object
            The value to validate.

        Returns
        -------
        float or int

        Examples
        --------
        >>> Setting("Damping", "High trusts rare items less.", (0, 1, 0.1), (0, 1)).checked("damping", 1)
        1.0
        """
        low, high = self.allowed
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        number = float(cast(float, value)) if is_number else math.nan
        if not (math.isfinite(number) and low <= number <= high) or (self.is_integer and not number.is_integer()):
            kind = "whole number" if self.is_integer else "number"
            span = f"from {low:g} to {high:g}" if math.isfinite(high) else f"of {low:g} or more"
            raise InputError(f"{name} must be a {kind} {span}, not {value!r}.")
        return int(number) if self.is_integer else number


@dataclass(frozen=True)
class Choice:
    """A categorical setting. `options` maps each value to its label, and `allows_multiple` permits a subset of them."""

    label: str
    help: str
    options: Mapping[Any, str]
    allows_multiple: bool = False

    @classmethod
    def switch(cls, label: str, help: str) -> Choice:
        """Return a boolean choice."""
        return cls(label, help, {False: "off", True: "on"})

    def field(self, default: object) -> Any:
        """Return a dataclass field that carries this declaration."""
        return field(default=default, metadata={_METADATA_KEY: self})

    def checked(self, name: str, value: Any) -> object:
        """Return the option `value`, or a tuple in declared order if `allows_multiple`. Raise `InputError` if
        unknown.
        """
        chosen = list(value) if self.allows_multiple and isinstance(value, list | tuple | set) else [value]
        for option in chosen:
            validate_choice(name, option, list(self.options))
        ordered = tuple(option for option in self.options if option in chosen)
        return ordered if self.allows_multiple else ordered[0]


@dataclass(frozen=True)
class HasSettings:
    """Base class of recommenders and selectors, which validates their declared settings on construction."""

    def __post_init__(self) -> None:
        """Validate and normalise each declared setting. None is valid only where it is the default."""
        for name, declaration in get_declarations(self).items():
            value = getattr(self, name)
            if value is not None or self.__dataclass_fields__[name].default is not None:
                object.__setattr__(self, name, declaration.checked(name, value))


def get_declarations(recommender: Any) -> dict[str, Setting | Choice]:
    """Return the `Setting` or `Choice` of each declared field of a recommender, a selector or their class."""
    declared = [member for member in fields(recommender) if _METADATA_KEY in member.metadata]
    return {member.name: member.metadata[_METADATA_KEY] for member in declared}


def get_numeric_settings(recommender: Any) -> dict[str, Setting]:
    declarations = get_declarations(recommender).items()
    return {name: declaration for name, declaration in declarations if isinstance(declaration, Setting)}


class Weights(Mapping[str, float]):
    """Immutable, hashable attribute weights, usable in a cache key."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        """Raise `InputError` unless the weights are non-negative numbers and at least one is positive."""
        if not isinstance(weights, Mapping):
            raise InputError(f"`weights` must be a mapping such as {{'items': 0.6}}, got {weights!r}.")
        self._weights = {str(name): validate_weight(name, weight) for name, weight in weights.items()}
        if not any(self._weights.values()):
            raise InputError("all weights are zero, so no case is more similar than another. Raise at least one.")

    def __getitem__(self, name: str) -> float:
        return self._weights[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._weights)

    def __len__(self) -> int:
        return len(self._weights)

    def __hash__(self) -> int:
        return hash(frozenset(self._weights.items()))

    def __repr__(self) -> str:
        """Format as a dict literal, so that exported code can use it."""
        return repr(self._weights)

    def align_to_schema(self, schema: Schema) -> dict[str, float]:
        """Return a weight for every attribute in schema order, and for `ITEMS`. Missing names get 0."""
        aligned = dict.fromkeys([*schema.names, ITEMS], 0.0)
        names = {normalize_header(name): name for name in aligned}
        for name, weight in self.items():
            if normalize_header(name) not in names:
                raise InputError(f"there is no attribute {name!r} to weigh. {suggest_spelling(name, aligned)}")
            aligned[names[normalize_header(name)]] = weight
        return aligned
