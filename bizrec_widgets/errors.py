"""`InputError`, argument validation, and helpers that format error messages."""

from collections.abc import Hashable, Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral


class InputError(ValueError):
    """An invalid file or argument. The message gives the location and the remedy.

    Parameters
    ----------
    problem : str
        The description of the error, and its remedy.
    file : str, optional
    row : int, optional
    column : str, optional
        The location of the error. Each is also stored as an attribute.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> print(bz.InputError("this is no number.", file="cases.csv", row=3, column="staff"))
    cases.csv, row 3, column 'staff': this is no number.
    """

    def __init__(
        self, problem: str, *, file: str | None = None, row: int | None = None, column: str | None = None
    ) -> None:
        self.file = file
        self.row = row
        self.column = column
        location = [file] if file else []
        if row:
            location.append(f"row {row}")
        if column:
            location.append(f"column {column!r}")
        super().__init__(f"{', '.join(location)}: {problem}" if location else problem)

    @property
    def sentence(self) -> str:
        """The message for display on its own: capitalised, unless it starts with a file name."""
        return str(self) if self.file else str(self)[:1].upper() + str(self)[1:]


class MissingDataError(InputError):
    """The case base lacks data that a method requires, such as categories or dates."""


def format_quoted_list(names: Iterable[object], max_count: int = 8) -> str:
    """Return the first `max_count` names, quoted and comma-separated, and the number of omitted ones.

    >>> format_quoted_list("abc", 2)
    "'a', 'b' and 1 more"
    """
    quoted = [repr(str(name)) for name in names]
    return ", ".join(quoted[:max_count]) + (f" and {len(quoted) - max_count} more" if len(quoted) > max_count else "")


def pluralize(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the plural unless `count` is 1.

    >>> pluralize(1, "case"), pluralize(1200, "case")
    ('1 case', '1,200 cases')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggest_spelling(value: object, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the entry of `choices` closest to `value`, or else lists the choices.

    >>> suggest_spelling("industy", ["goal", "industry"])
    "Did you mean 'industry'?"
    """
    spellings = {name.casefold(): name for name in choices}
    key = str(value).casefold()
    # Edit similarity misses a value that is the first word of a much longer choice.
    completions = [name for other, name in spellings.items() if other.startswith(f"{key} ")]
    if completions:
        return f"Did you mean {format_quoted_list(completions, max_count=3)}?"
    close_matches = get_close_matches(key, spellings, n=1)
    if close_matches:
        return f"Did you mean {spellings[close_matches[0]]!r}?"
    return (
        f"The choices are {format_quoted_list(spellings.values())}." if spellings else "There are none to choose from."
    )


def validate_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Raise `InputError` unless `value` is in `choices`. `name` is the parameter's name."""
    if not isinstance(value, Hashable) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def validate_integer(name: str, value: object, minimum: int = 0) -> int:
    """Return `value` as an int. Raise `InputError`, naming `name`, unless it is an integer of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number, {minimum} or more, not {value!r}.")
    return int(value)
