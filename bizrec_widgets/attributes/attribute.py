"""The schema entry of one attribute column."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real

from bizrec_widgets.attributes.kind import AttributeContext, AttributeKind, Value
from bizrec_widgets.attributes.registry import KINDS
from bizrec_widgets.errors import InputError, format_quoted_list, suggest_spelling, validate_integer

type CustomMeasure = type[AttributeKind] | Callable[[Value, Value], float]
SCALES = ("rank", "linear", "log")


def validate_weight(name: str, weight: object) -> float:
    """Return `weight` as a float. Raise `InputError` unless it is a finite, non-negative number."""
    if isinstance(weight, bool) or not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
        raise InputError(f"the weight of {name!r} must be a number, 0 or more, not {weight!r}.")
    return float(weight)


@dataclass(frozen=True)
class Attribute:
    """A column of the cases that is compared, with its kind, weight and options.

    Parameters
    ----------
    name : str
        The column name.
    kind : str
        "category", "taxonomy", "set", "text", "meaning", "number", "ordinal" or "date". A custom measure is also
        accepted. It is then stored in `measure`, and `kind` becomes the built-in kind that it extends.
    weight : float, optional
        Its weight in the similarity. By default the attributes share 0.4 equally.
    levels : tuple of str
        An ordinal's values, from low to high.
    scale : {"rank", "linear", "log"}
        How the distance of two numbers or dates is measured.
    bins : int, optional
        The number of equal-width bins. Two numbers are then similar only if they are in the same bin.
    measure : function or subclass of AttributeKind, optional
        A custom measure. A function takes the query's value and a case's, as floats for a numeric kind and as
        case-folded text for the others, and returns their similarity from 0 to 1. It is never given a blank.
        A measure is code, so saved work keeps only its name.
    lost_measure : str, optional
        The name of a custom measure that was not saved, set when saved work is opened. No result is
        computed until `editing.with_kind` sets the measure again, or names the built-in kind.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> bz.Attribute("staff", "number", scale="log").kind
    'number'
    >>> bz.Attribute("staff", "number", measure=lambda query, case: min(case / query, 1)).measure_name
    '<lambda>'
    """

    name: str
    kind: str
    weight: float | None = None
    levels: tuple[str, ...] = ()
    scale: str = "rank"
    bins: int | None = None
    measure: CustomMeasure | None = field(default=None, hash=False)
    lost_measure: str | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        """Move a custom measure from `kind` to `measure`, and validate the options."""
        given_kind: object = self.kind
        if callable(given_kind):
            object.__setattr__(self, "measure", given_kind)
            object.__setattr__(self, "kind", "category")
        if self.measure is not None:
            self._check_measure()
        if not isinstance(self.kind, str) or self.kind not in KINDS:
            raise InputError(f"{self.name!r} cannot be of the kind {self.kind!r}. {suggest_spelling(self.kind, KINDS)}")
        object.__setattr__(self, "levels", tuple(self.levels))
        self._check_options()

    def _check_measure(self) -> None:
        """Validate `measure`. For a class, set `kind` to the built-in kind that it derives from."""
        is_class = isinstance(self.measure, type)
        if not callable(self.measure) or (is_class and self._custom_class is None):
            raise InputError(
                f"the measure of {self.name!r} must be a function of two values or a subclass of bz.AttributeKind, "
                f"not {self.measure!r}."
            )
        if self._custom_class is not None:
            built_in = [ancestor for ancestor in self._custom_class.__mro__ if ancestor in KINDS.values()]
            object.__setattr__(self, "kind", vars(built_in[0])["name"] if built_in else "category")

    def _check_options(self) -> None:
        """Raise `InputError` for an option that is out of range or that the kind does not support."""
        if self.scale not in SCALES:
            raise InputError(
                f"{self.name!r} cannot have the scale {self.scale!r}. {suggest_spelling(self.scale, SCALES)}"
            )
        if self.weight is not None:
            validate_weight(self.name, self.weight)
        if self.bins is not None:
            validate_integer(f"the bins of {self.name!r}", self.bins, minimum=1)
        is_set_by_option = {"levels": bool(self.levels), "scale": self.scale != "rank", "bins": self.bins is not None}
        for option, is_set in is_set_by_option.items():
            if is_set and option not in self.kind_class.options:
                supporting_kinds = format_quoted_list(name for name, kind in KINDS.items() if option in kind.options)
                raise InputError(
                    f"{self.name!r} is of the kind {self.kind!r}, so it takes no {option}. "
                    f"Remove that, or choose one of the kinds {supporting_kinds}."
                )
        if len({level.casefold() for level in self.levels}) < len(self.levels):
            raise InputError(f"{self.name!r} lists a level twice. List each once, from low to high.")

    @property
    def _custom_class(self) -> type[AttributeKind] | None:
        """`measure`, if it is a subclass of `AttributeKind`."""
        if isinstance(self.measure, type) and issubclass(self.measure, AttributeKind):
            return self.measure
        return None

    @property
    def kind_class(self) -> type[AttributeKind]:
        """The class that parses and compares the column."""
        return self._custom_class or KINDS[self.kind]

    @property
    def function(self) -> Callable[[Value, Value], float] | None:
        """`measure`, if it is a function."""
        return None if isinstance(self.measure, type) else self.measure

    @property
    def measure_name(self) -> str | None:
        """The name of the custom measure, or None."""
        if self.measure is None:
            return None
        return getattr(self.measure, "__name__", type(self.measure).__name__)

    def require_measure(self) -> None:
        """Raise `InputError` if the column was saved with a custom measure that has not been supplied again."""
        if self.lost_measure:
            raise InputError(
                f"the column {self.name!r} was saved with the custom measure {self.lost_measure!r}, and code is not "
                f"saved. Supply it with editing.with_kind(cases, {self.name!r}, measure), or accept the built-in "
                f"measure with editing.with_kind(cases, {self.name!r}, {self.kind!r})."
            )

    def bind(self, context: AttributeContext) -> AttributeKind:
        """Instantiate `kind_class` for this column in one case base."""
        return self.kind_class(self, context)
