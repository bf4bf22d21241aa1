"""`Schema`: which columns are compared and how, and its conversion to and from plain data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.attributes.attribute import Attribute, validate_weight
from bizrec_widgets.attributes.registry import KINDS
from bizrec_widgets.cases.orders.currency import normalize_currency
from bizrec_widgets.errors import InputError, format_quoted_list, suggest_spelling

ITEMS = "items"  # The key of the items wherever they are listed with the attributes.
ROLES = ("label", "partition", "group")
_DEFAULT_ITEMS_WEIGHT = 0.6
_ATTRIBUTE_KEYS = ("kind", "weight", "levels", "scale", "bins", "measure")
_TOP_LEVEL_KEYS: dict[str, tuple[type | tuple[type, ...], str]] = {
    **dict.fromkeys(ROLES, (str, "a column name in quotes")),
    "model": (str, "the name or the folder of a sentence model, in quotes"),
    "currency": (str, 'a currency code in quotes, such as "EUR"'),
    "synthetic": (bool, "true or false"),
    "decimal_commas": ((list, tuple), "a list of column names"),
    "attributes": (Mapping, "a table headed [attributes]"),
}


@dataclass(frozen=True)
class Schema:
    """The attributes of a case base, and its label, partition and group columns.

    Parameters
    ----------
    attributes : sequence of Attribute
        The columns that are compared. Others are stored but not compared.
    label : str, optional
        The column that names a case on screen.
    partition : str, optional
        The column that pre-filters: a query is compared only with the cases that share its value.
    group : str, optional
        The column of the customer. Cases that share a value are held out together.
    items_weight : float
        The weight of the items that a query and a case share.
    synthetic : bool
        Whether the cases are synthetic. Titles and reports are then marked.
    model : str, optional
        The sentence model for attributes of the kind "meaning": a name on the Hugging Face hub, or a directory.
    decimal_commas : tuple of str
        The columns whose file wrote decimal commas, so that a query's "1.200" is read as it was there. Loading
        fills this in.
    currency : str, optional
        The currency of all prices, line values and margins, such as "EUR". Loading fills it in if the source names one.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> bz.Schema([bz.Attribute("country", "category")], label="company").weights
    {'country': 0.4, 'items': 0.6}
    """

    attributes: tuple[Attribute, ...] = ()
    label: str | None = None
    partition: str | None = None
    group: str | None = None
    items_weight: float = _DEFAULT_ITEMS_WEIGHT
    synthetic: bool = False
    model: str | None = None
    decimal_commas: tuple[str, ...] = field(default=(), compare=False, repr=False)
    currency: str | None = None

    def __post_init__(self) -> None:
        """Freeze `attributes`, and check their types and that their names are unique."""
        object.__setattr__(self, "attributes", tuple(self.attributes))
        object.__setattr__(self, "currency", normalize_currency(to_cell_text(self.currency)) or None)
        seen = set()
        for attribute in self.attributes:
            if not isinstance(attribute, Attribute):
                raise InputError(f"each of `attributes` must be a bz.Attribute, got {attribute!r}.")
            if normalize_header(attribute.name) in seen:
                raise InputError(f"the schema lists {attribute.name!r} twice. Keep one of the two.")
            seen.add(normalize_header(attribute.name))

    @property
    def has_lost_measures(self) -> bool:
        """Whether an attribute was saved with a custom measure that has not been supplied again."""
        return any(attribute.lost_measure for attribute in self.attributes)

    @property
    def names(self) -> list[str]:
        """The column names of the attributes."""
        return [attribute.name for attribute in self.attributes]

    @property
    def roles(self) -> dict[str, str]:
        """The column names of the label, the partition and the group, where they are set."""
        headers = {"label": self.label, "partition": self.partition, "group": self.group}
        return {role: header for role, header in headers.items() if header}

    @property
    def weights(self) -> dict[str, float]:
        """The declared weights, including that of "items". The default is an equal share of 0.4."""
        weights = {}
        for attribute in self.attributes:
            share = (1 - _DEFAULT_ITEMS_WEIGHT) / len(self.attributes)
            weights[attribute.name] = share if attribute.weight is None else float(attribute.weight)
        return weights | {ITEMS: self.items_weight}

    def attribute(self, name: str) -> Attribute:
        """Look up an attribute by name.

        Parameters
        ----------
        name : str
            Its column name. Letter case and separators are ignored.

        Returns
        -------
        Attribute

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.sample().schema.attribute("Industry").kind
        'taxonomy'
        """
        for attribute in self.attributes:
            if normalize_header(attribute.name) == normalize_header(name):
                return attribute
        raise InputError(f"there is no attribute {name!r}. {suggest_spelling(name, self.names)}")

    def describe(self) -> pd.DataFrame:
        """List the columns in use.

        Returns
        -------
        pandas.DataFrame
            `column`, its `kind` or role, and its `weight`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.Schema([bz.Attribute("country", "category")]).describe()
            column      kind  weight
        0  country  category     0.4
        1    items     items     0.6
        """
        roles = [(header, role, None) for role, header in self.roles.items()]
        kinds = {attribute.name: attribute.kind for attribute in self.attributes} | {ITEMS: ITEMS}
        compared = [(name, kinds[name], weight) for name, weight in self.weights.items()]
        return pd.DataFrame([*roles, *compared], columns=["column", "kind", "weight"])

    def as_data(self) -> dict[str, Any]:
        """Return the schema as plain data, in the layout of a `schema.toml`. A custom measure is stored by name only.

        Returns
        -------
        dict
            What `bz.load` takes as a schema.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.Schema([bz.Attribute("staff", "number", scale="log")]).as_data()["attributes"]["staff"]
        {'kind': 'number', 'scale': 'log'}
        """
        data: dict[str, Any] = {**self.roles, "synthetic": self.synthetic}
        if self.model:
            data["model"] = self.model
        if self.currency:
            data["currency"] = self.currency
        if self.decimal_commas:
            data["decimal_commas"] = list(self.decimal_commas)
        attributes = {attribute.name: _serialize_attribute(attribute) for attribute in self.attributes}
        return data | {"attributes": attributes | {ITEMS: {"weight": self.items_weight}}}


def align_schema(schema: Schema, cases: Table) -> Schema:
    """Return `schema` with the column names spelt as in `cases`. Raise `InputError` for a missing column."""
    headers = {normalize_header(header): header for header in cases.frame}

    def resolve_column_name(name: str) -> str:
        if normalize_header(name) not in headers:
            problem = f"the schema names this column, but it is missing. {suggest_spelling(name, headers.values())}"
            raise cases.make_error(problem, column=name)
        return headers[normalize_header(name)]

    roles: dict[str, Any] = {role: resolve_column_name(name) for role, name in schema.roles.items()}
    attributes = tuple(replace(attribute, name=resolve_column_name(attribute.name)) for attribute in schema.attributes)
    commas = tuple(resolve_column_name(name) for name in schema.decimal_commas if normalize_header(name) in headers)
    return replace(schema, attributes=attributes, decimal_commas=commas, **roles)


def parse_schema(document: Mapping[str, Any]) -> Schema:
    """Build a schema from the contents of a `schema.toml`, or from the result of `Schema.as_data`."""
    _check_keys(document, _TOP_LEVEL_KEYS, "a schema")
    for key, value in document.items():
        expected_type, expected = _TOP_LEVEL_KEYS[key]
        if not isinstance(value, expected_type):
            raise InputError(f"{key} must be {expected}, not {value!r}.")
    attributes = []
    items_weight = _DEFAULT_ITEMS_WEIGHT
    for name, options in document.get("attributes", {}).items():
        is_items = normalize_header(name) == ITEMS
        if not isinstance(options, Mapping) or not (is_items or "kind" in options):
            raise InputError(
                f'write {name} = {{ kind = "category" }}, with one of the kinds {format_quoted_list(KINDS)}.'
            )
        _check_keys(options, _ATTRIBUTE_KEYS, f"the attribute {name!r}")
        if is_items:
            items_weight = validate_weight(ITEMS, options.get("weight", items_weight))
        else:
            attributes.append(_parse_attribute(name, options))
    settings = {key: value for key, value in document.items() if key != "attributes"}
    settings["decimal_commas"] = tuple(map(to_cell_text, document.get("decimal_commas", ())))
    return Schema(tuple(attributes), items_weight=items_weight, **settings)


def _parse_attribute(name: str, options: Mapping[str, Any]) -> Attribute:
    """Build an attribute from its schema entry. A measure given as a string is one that was lost on saving."""
    levels = options.get("levels", ())
    if not isinstance(levels, list | tuple):
        raise InputError(f'the levels of {name!r} must be a list such as ["low", "high"], not {levels!r}.')
    arguments = {**options, "levels": tuple(map(to_cell_text, levels))}
    if isinstance(options.get("measure"), str):
        arguments["lost_measure"] = arguments.pop("measure")
    return Attribute(name, **arguments)


def _serialize_attribute(attribute: Attribute) -> dict[str, Any]:
    """Return the schema entry of `attribute`, without the options that have their default values."""
    options = {
        "kind": attribute.kind,
        "weight": attribute.weight,
        "levels": attribute.levels or None,
        "scale": None if attribute.scale == "rank" else attribute.scale,
        "bins": attribute.bins,
        "measure": attribute.measure_name or attribute.lost_measure,
    }
    return {key: value for key, value in options.items() if value is not None}


def _check_keys(keys: Iterable[str], allowed_keys: Iterable[str], owner: str) -> None:
    """Raise `InputError`, with a suggestion, for any of `keys` that is not in `allowed_keys`."""
    for key in keys:
        if key not in allowed_keys:
            raise InputError(f"{owner} has no setting {key!r}. {suggest_spelling(key, allowed_keys)}")
