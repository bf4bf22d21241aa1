"""`Recipe`: the choices that convert an export to a case base, as immutable, serializable data."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from bizrec_widgets._utils.files import write_atomically
from bizrec_widgets._utils.output_paths import require_unchanged
from bizrec_widgets._utils.parsing.dates import DATE_FORMATS
from bizrec_widgets._utils.parsing.numbers import NUMBER_FORMATS
from bizrec_widgets._utils.parsing.text import to_cell_text
from bizrec_widgets._utils.serialization import encode_json
from bizrec_widgets.cases.orders.currency import normalize_currency
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.io.readers.reading import read_bytes

ROLES = {
    "customer": "Customer",
    "case_id": "Case id",
    "label": "Name of the case",
    "partition": "Process",
    "attribute": "Describes the customer",
    "item": "Item",
    "items": "Several items in a cell",
    "tick": "An item, ticked or counted",
    "name": "Name of the item",
    "category": "Category",
    "subcategory": "Subcategory",
    "item_detail": "Describes the item",
    "date": "Date",
    "quantity": "Quantity",
    "price": "Unit price",
    "value": "Line value",
    "discount_rate": "Discount, as a share or percentage",
    "discount_amount": "Discount, as an amount",
    "unused": "Not compared",
}
ENCODINGS = {
    "utf-8": "Unicode (UTF-8)",
    "utf-16": "Unicode (UTF-16)",
    "cp1252": "Western European (Windows-1252)",
    "cp1250": "Central European (Windows-1250)",
    "mac_roman": "Western European (Mac Roman)",
    "cp850": "Western European (DOS)",
    "cp1257": "Baltic (Windows-1257)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp932": "Japanese (Shift JIS)",
    "gb18030": "Chinese (GB 18030)",
}
# Interpretations of blank cells, for reports that write a value only in the first row of its group.
BLANKS_REPEAT = "blanks repeat the cell above"
BLANKS_STAY = "blanks are blank"
ITEM_SEPARATORS = {"semicolons between items": ";", "commas between items": ",", "bars between items": "|"}
FORMATS = (*DATE_FORMATS, *NUMBER_FORMATS, *ITEM_SEPARATORS, BLANKS_REPEAT, BLANKS_STAY)

DROP_RATE = "drop"  # The text form of the rate None.

_FILE_FORMAT = "bizrec-recipe"
_FILE_VERSION = 1


@dataclass(frozen=True)
class ColumnChoice:
    """The choices for one column. A field that is None is inferred, and a blank `table` matches any table."""

    table: str
    column: str
    role: str | None = None
    kind: str | None = None
    format: str | None = None

    def __post_init__(self) -> None:
        """Validate `role` and `format`."""
        if self.role is not None and self.role not in ROLES:
            raise InputError(f"no column can be chosen as {self.role!r}. {suggest_spelling(self.role, ROLES)}")
        if self.format is not None and self.format not in FORMATS:
            raise InputError(f"there is no format {self.format!r}. {suggest_spelling(self.format, FORMATS)}")


@dataclass(frozen=True)
class Join:
    """A foreign key: the values of `column` in `table` are the values of `key` in `target`."""

    table: str
    column: str
    target: str
    key: str

    def __str__(self) -> str:
        return f"{self.table}: {self.column} → {self.target}: {self.key}"


@dataclass(frozen=True)
class Filter:
    """Excludes the lines that have one of `values` in `column`, or with `keep`, all other lines."""

    table: str
    column: str
    values: tuple[str, ...]
    keep: bool = False


@dataclass(frozen=True)
class Recipe:
    """How to read an export: the column roles, the joins between tables and the lines to exclude.

    Anything that a recipe does not specify is inferred from the data. Each `with_` method returns a new recipe.

    Parameters
    ----------
    columns : tuple of ColumnChoice
        The roles, kinds and formats that are specified.
    joins, refused_joins : tuple of Join
        Joins to make, and joins never to make.
    filters : tuple of Filter
        Lines to leave out. A filter with no values keeps every line, whatever its column says.
    main_table : str, optional
        The table, or sheet, that holds the lines or the cases.
    encoding : str, optional
        The encoding of text files.
    header : bool, optional
        Whether the tables start with a row of headings.
    more_ticks : bool
        Whether indicator columns that `columns` does not list are also read as items.
    currency : str, optional
        The currency of the case base, and of amounts that name none.
    rates : tuple of (str, float or None)
        The value in `currency` of one unit of each other currency. None leaves out its lines.

    Examples
    --------
    >>> import pandas as pd
    >>> import bizrec_widgets as bz
    >>> lines = pd.DataFrame({"Who": ["A", "A", "B"], "What": ["x", "y", "x"]})
    >>> recipe = Recipe().with_role("", "Who", "customer").with_role("", "What", "item")
    >>> bz.load(lines, recipe=recipe).items_of("A")
    ['x', 'y']
    """

    columns: tuple[ColumnChoice, ...] = ()
    joins: tuple[Join, ...] = ()
    refused_joins: tuple[Join, ...] = ()
    filters: tuple[Filter, ...] = ()
    main_table: str | None = None
    encoding: str | None = None
    header: bool | None = None
    more_ticks: bool = True
    currency: str | None = None
    rates: tuple[tuple[str, float | None], ...] = ()

    def with_role(self, table: str, column: str, role: str | None) -> Recipe:
        """Assign a role to a column. A role that only one column can have is removed from its previous column.

        Parameters
        ----------
        table, column : str
            The column. A blank `table` matches any table.
        role : str or None
            One of `io.recipe.ROLES`, or None to infer it.

        Returns
        -------
        Recipe

        Examples
        --------
        >>> Recipe().with_role("orders", "Buyer", "customer").columns[0].role
        'customer'
        """
        choices = self.columns
        if role not in ("case_id", "attribute", "items", "tick", "item_detail", "unused"):
            choices = tuple(replace(choice, role=None) if choice.role == role else choice for choice in choices)
        return replace(self, columns=choices)._with_choice(table, column, role=role)

    def with_kind(self, table: str, column: str, kind: str) -> Recipe:
        """Compare a column as an attribute of one kind.

        Parameters
        ----------
        table, column : str
            The column. A blank `table` matches any table.
        kind : str
            A kind of attribute, such as "number".

        Returns
        -------
        Recipe

        Examples
        --------
        >>> Recipe().with_kind("", "Postcode", "category").columns[0].role
        'attribute'
        """
        return self._with_choice(table, column, role="attribute", kind=kind)

    def with_format(self, table: str, column: str, format: str | None) -> Recipe:
        """Set the format of a column's dates, numbers or blanks.

        Parameters
        ----------
        table, column : str
            The column. A blank `table` matches any table.
        format : str or None
            One of `io.recipe.FORMATS`, such as "day first" or "decimal comma"; None to infer it.

        Returns
        -------
        Recipe

        Examples
        --------
        >>> Recipe().with_format("", "Date", "day first").columns[0].format
        'day first'
        """
        return self._with_choice(table, column, format=format)

    def _with_choice(self, table: str, column: str, **changes: str | None) -> Recipe:
        """Update the choice for a column. It moves to the end of `columns`, where it takes precedence."""
        earlier = [choice for choice in self.columns if (choice.table, choice.column) == (table, column)]
        others = [choice for choice in self.columns if choice not in earlier]
        choice_fields: dict[str, Any] = asdict(earlier[-1]) if earlier else {"table": table, "column": column}
        choice_fields.update(changes)
        return replace(self, columns=(*others, ColumnChoice(**choice_fields)))

    def with_join(self, join: Join) -> Recipe:
        """Add a join, replacing any other join between the same tables.

        Parameters
        ----------
        join : Join

        Returns
        -------
        Recipe

        Examples
        --------
        >>> print(Recipe().with_join(Join("orders", "Buyer", "accounts", "No")).joins[0])
        orders: Buyer → accounts: No
        """
        others = [other for other in self.joins if {other.table, other.target} != {join.table, join.target}]
        refused = tuple(other for other in self.refused_joins if other != join)
        return replace(self, joins=(*others, join), refused_joins=refused)

    def without_join(self, join: Join) -> Recipe:
        """Remove a join and prevent it from being inferred.

        Parameters
        ----------
        join : Join

        Returns
        -------
        Recipe

        Examples
        --------
        >>> join = Join("orders", "Buyer", "accounts", "No")
        >>> Recipe().with_join(join).without_join(join).joins
        ()
        """
        others = tuple(other for other in self.joins if other != join)
        return replace(self, joins=others, refused_joins=tuple(dict.fromkeys([*self.refused_joins, join])))

    def with_filter(self, table: str, column: str, values: Iterable[object], keep: bool = False) -> Recipe:
        """Exclude lines by their value in a column, replacing any other filter on that column.

        Parameters
        ----------
        table, column : str
            The column. A blank `table` matches any table.
        values : iterable
            The values to leave out. With none, every line is kept.
        keep : bool
            Keep the lines with these values, and leave out all others.

        Returns
        -------
        Recipe

        Examples
        --------
        >>> Recipe().with_filter("", "Stage", ["Won"], keep=True).filters[0].values
        ('Won',)
        """
        texts = tuple(map(to_cell_text, [values] if isinstance(values, str) else values))
        others = [other for other in self.filters if (other.table, other.column) != (table, column)]
        return replace(self, filters=(*others, Filter(table, column, texts, keep and bool(texts))))

    def with_encoding(self, encoding: str | None) -> Recipe:
        """Set the encoding of the text files.

        Parameters
        ----------
        encoding : str or None
            A Python codec name, or None to detect it.

        Returns
        -------
        Recipe

        Examples
        --------
        >>> Recipe().with_encoding("cp1250").encoding
        'cp1250'
        """
        return replace(self, encoding=encoding)

    def with_main_table(self, table: str | None) -> Recipe:
        """Set the table or sheet that contains the lines or the cases.

        Parameters
        ----------
        table : str or None

        Returns
        -------
        Recipe

        Examples
        --------
        >>> Recipe().with_main_table("Deals").main_table
        'Deals'
        """
        return replace(self, main_table=table)

    def with_header(self, header: bool | None) -> Recipe:
        """Set whether the tables start with a header row.

        Parameters
        ----------
        header : bool or None

        Returns
        -------
        Recipe

        Examples
        --------
        >>> Recipe().with_header(False).header
        False
        """
        return replace(self, header=header)

    def with_currency(self, currency: str | None) -> Recipe:
        """Set the currency of the case base. Rates to another currency are discarded.

        Parameters
        ----------
        currency : str or None
            A code or a symbol, or None to have it detected.

        Returns
        -------
        Recipe

        Examples
        --------
        >>> Recipe().with_currency("€").currency
        'EUR'
        """
        label = normalize_currency(to_cell_text(currency)) or None
        return replace(self, currency=label, rates=self.rates if self.currency in (None, label) else ())

    def with_rates(self, rates: Mapping[str, float | str | None]) -> Recipe:
        """Add exchange rates, replacing earlier ones for the same currencies.

        Parameters
        ----------
        rates : mapping
            The value in `currency` of one unit of each other currency. None or "drop" leaves out its lines.

        Returns
        -------
        Recipe

        Examples
        --------
        >>> Recipe(currency="EUR").with_rates({"JPY": 0.0062, "usd": None}).rates
        (('JPY', 0.0062), ('USD', None))
        """
        if not isinstance(rates, Mapping):
            raise InputError(f"`rates` must be a mapping such as {{'JPY': 0.0062}}, got {rates!r}.")
        parsed = {normalize_currency(to_cell_text(label)): _parse_rate(label, rate) for label, rate in rates.items()}
        return replace(self, rates=tuple(sorted((dict(self.rates) | parsed).items())))

    def as_data(self) -> dict[str, Any]:
        """Return the recipe as JSON-serializable data.

        Returns
        -------
        dict

        Examples
        --------
        >>> Recipe(encoding="cp1250").as_data()["encoding"]
        'cp1250'
        """
        data = json.loads(json.dumps(asdict(self)))
        data["columns"] = [{key: value for key, value in row.items() if value is not None} for row in data["columns"]]
        return {"format": _FILE_FORMAT, "version": _FILE_VERSION} | data

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Recipe:
        """Build a recipe from the result of `as_data`.

        Parameters
        ----------
        data : mapping

        Returns
        -------
        Recipe

        Examples
        --------
        >>> Recipe.from_data({"encoding": "cp1250"}) == Recipe(encoding="cp1250")
        True
        """
        try:
            fields = dict(data)
            if (file_format := fields.pop("format", _FILE_FORMAT)) != _FILE_FORMAT:
                raise TypeError(f"`format` must be {_FILE_FORMAT!r}, got {file_format!r}")
            if (version := fields.pop("version", _FILE_VERSION)) > _FILE_VERSION:
                raise TypeError(f"a newer version wrote it: `version` must be at most {_FILE_VERSION}, got {version!r}")
            fields["columns"] = tuple(ColumnChoice(**choice) for choice in fields.get("columns", ()))
            fields["joins"] = tuple(Join(**join) for join in fields.get("joins", ()))
            fields["refused_joins"] = tuple(Join(**join) for join in fields.get("refused_joins", ()))
            fields["filters"] = tuple(
                Filter(**row | {"values": tuple(map(to_cell_text, row["values"]))}) for row in fields.get("filters", ())
            )
            currency, rates = fields.pop("currency", None), dict(fields.pop("rates", ()))
            recipe = cls(**fields).with_currency(currency).with_rates(rates)
            parts: list[ColumnChoice | Join | Filter] = [*recipe.columns, *recipe.joins, *recipe.filters]
            text_fields = [entry for part in parts for entry in (("table", part.table), ("column", part.column))]
            text_fields += [("main_table", recipe.main_table or ""), ("encoding", recipe.encoding or "")]
            for field_name, value in text_fields:
                if not isinstance(value, str):
                    raise TypeError(f"`{field_name}` must be a string, got {value!r}")
        except InputError:
            raise
        except (TypeError, KeyError, ValueError) as error:
            raise InputError(f"this is no import recipe, or it is damaged ({error}). Make it again.") from None
        return recipe

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write the recipe as a JSON file, which `bz.load` takes as `recipe=`.

        Parameters
        ----------
        path : str or path
            A name that ends with .json.
        overwrite : bool, default False
            Whether to replace a file that is not a recipe. An earlier recipe is always replaced.

        Returns
        -------
        pathlib.Path

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Recipe().save(f"{folder}/crm.json").name
        'crm.json'
        """
        if Path(path).suffix.casefold() != ".json":
            raise InputError("end the name of a recipe with .json.", file=str(path))
        target = Path(path).expanduser()
        content = encode_json(self.as_data())

        def check_target() -> None:
            """Raise `InputError` if the target exists and is not a recipe."""
            if not overwrite and not _is_recipe_file(target):
                require_unchanged(target, content)

        return write_atomically(target, content, check_target=check_target, read_back=_read_recipe)


def _read_recipe(path: Path) -> Recipe:
    """Read a file that `Recipe.save` wrote."""
    return Recipe.from_data(json.loads(read_bytes(path)))


def _is_recipe_file(path: Path) -> bool:
    """Return whether `path` exists and holds a recipe."""
    try:
        _read_recipe(path)
    except ValueError, RecursionError:
        return False
    return True


def _parse_rate(currency: str, rate: float | str | None) -> float | None:
    """Return `rate` as a positive finite number, or None if the lines in `currency` are to be left out."""
    if rate is None or to_cell_text(rate).casefold() == DROP_RATE:
        return None
    try:
        number = float(to_cell_text(rate))
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise InputError(
            f"the rate of {currency} must be a positive number such as 0.0062, or {DROP_RATE!r}, got {rate!r}."
        )
    return number
