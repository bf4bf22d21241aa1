"""The questions that an import raises, and its records of excluded rows."""

from collections.abc import Iterable
from dataclasses import dataclass

from bizrec_widgets.errors import InputError, pluralize
from bizrec_widgets.io.recipe import Recipe

_MAX_LISTED_ROW_COUNT = 12


@dataclass(frozen=True)
class Option:
    """An answer to a `Question`, and the user's recipe with that answer applied."""

    label: str
    recipe: Recipe


class Question(InputError):
    """An ambiguity in a source that affects the result and that only the user can resolve.

    Parameters
    ----------
    text : str
        The question, in plain words.
    options : iterable of Option
        The answers, likeliest first. Each holds a recipe that `bz.load` takes.
    remedy : str
        How to answer in a call to `bz.load`.
    file, row, column : optional
        The location of the ambiguity.

    Examples
    --------
    >>> import pandas as pd
    >>> import bizrec_widgets as bz
    >>> lines = pd.DataFrame({"Customer": ["A", "A"], "Product": ["x", "y"], "Date": ["01/02/2025", "03/02/2025"]})
    >>> try:
    ...     bz.load(lines)
    ... except Question as question:
    ...     cases = bz.load(lines, recipe=question.options[0].recipe)
    >>> cases.selections["date"].tolist()
    ['2025-02-01', '2025-02-03']
    """

    def __init__(
        self,
        text: str,
        options: Iterable[Option] = (),
        remedy: str = "",
        *,
        file: str | None = None,
        row: int | None = None,
        column: str | None = None,
    ) -> None:
        """Store `text` without `remedy`, since the screen shows the options instead."""
        super().__init__(f"{text} {remedy}".strip(), file=file, row=row, column=column)
        self.text = f"{column}: {text}" if column else text[:1].upper() + text[1:]
        self.options = tuple(options)


@dataclass(frozen=True)
class Exclusion:
    """Rows or cells of a table that were excluded from the case base. `rows` are the first of their row numbers."""

    table: str
    reason: str
    count: int
    rows: tuple[int, ...]
    noun: str = "row"

    @classmethod
    def from_rows(cls, table: str, reason: str, rows: Iterable[int], noun: str = "row") -> Exclusion:
        """Build an exclusion from all its row numbers. `rows` must not be empty."""
        row_numbers = list(rows)
        listed_rows = list(dict.fromkeys(map(int, row_numbers[: 50 * _MAX_LISTED_ROW_COUNT])))[:_MAX_LISTED_ROW_COUNT]
        return cls(table, reason, len(row_numbers), tuple(listed_rows), noun)

    def __str__(self) -> str:
        """A sentence with the count, the reason and the first rows."""
        verb = "is" if self.count == 1 else "are"
        rows = f"{'row' if len(self.rows) == 1 else 'rows'} {', '.join(map(str, self.rows))}"
        more = ", …" if self.count > len(self.rows) == _MAX_LISTED_ROW_COUNT else ""
        return f"{self.table}: {pluralize(self.count, self.noun)} {verb} left out, as {self.reason} ({rows}{more})."
