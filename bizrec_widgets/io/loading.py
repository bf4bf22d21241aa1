"""Load a case base from files, a directory, a database or data frames."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bizrec_widgets._utils.resources import get_resource_directory
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.io.arguments import Rates, RecipeSource, SchemaSource, resolve_recipe, with_currency_arguments
from bizrec_widgets.io.layout.sources import Source
from bizrec_widgets.io.preview import preview
from bizrec_widgets.io.serialization import is_saved_work, read_cases
from bizrec_widgets.io.transform.currency_conversion import convert_case_base


def list_sample_names() -> list[str]:
    """Return the names of the bundled case bases."""
    return sorted(path.parent.name for path in get_resource_directory("sample_data").glob("*/cases.csv"))


def sample(name: str = "bi_consultancy") -> CaseBase:
    """Load a case base that ships with the package.

    Parameters
    ----------
    name : str
        "bi_consultancy", "wholesale" or "travel", which are synthetic; or "colleges", which is public data.

    Returns
    -------
    CaseBase

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> len(bz.sample("wholesale"))
    150
    """
    if name not in list_sample_names():
        raise InputError(f"there is no sample {name!r}. {suggest_spelling(name, list_sample_names())}")
    return load(get_resource_directory("sample_data") / name)


def resolve_source_path(text: str) -> Path:
    """Return `text` as a path, or the directory of the sample with that name if no such path exists."""
    if text in list_sample_names() and not Path(text).exists():
        return get_resource_directory("sample_data") / text
    return Path(text).expanduser()


def load(
    path: Source,
    schema: SchemaSource = None,
    *,
    columns: Mapping[str, Any] | None = None,
    items: str | PathLike[str] | pd.DataFrame | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    recipe: RecipeSource = None,
    where: Mapping[str, Any] | None = None,
    formats: Mapping[str, str] | None = None,
    currency: str | None = None,
    rates: Rates | None = None,
) -> CaseBase:
    """Load a case base, from a raw export or from tables in the standard layout.

    Anything that is not specified is inferred from the data and listed in the result's `notes`.

    Parameters
    ----------
    path : path, list of paths, DataFrame or mapping of DataFrames
        A CSV or Parquet file, a workbook, a SQLite file, a directory of those, several files, frames, or saved work.
    schema : Schema, mapping or path, optional
        Overrides the schema of the source: a TOML file, or its contents.
    columns : mapping, optional
        Headers by role, to override the inference: customer, case_id, item (a row for each), items (all in one
        cell), ticks, date, quantity, price, value, label, partition, attribute, name, category, subcategory or unused.
    items : path or DataFrame, optional
        An item list that is kept elsewhere.
    sheet : str, optional
        The sheet or table that holds the lines or the cases.
    encoding : str, optional
        The encoding of text files, if it is neither Unicode nor Windows-1252.
    recipe : Recipe, CaseBase or path, optional
        The choices of an earlier import. From a case base or saved work, its weights, aliases, taxonomy and rules
        carry over too.
    where : mapping, optional
        The lines to keep, by column: a value, a list, "not Lost" or ">= 2024-01-01". None keeps every line.
    formats : mapping, optional
        By column, such as "day first" or "decimal comma", where the file is ambiguous.
    currency : str, optional
        The currency of the case base, such as "EUR", and of amounts that name none. By default, the source's only one.
    rates : mapping, optional
        The value in `currency` of one unit of each other currency, such as `{"JPY": 0.0062}`.
        None leaves out its lines.

    Returns
    -------
    CaseBase

    Raises
    ------
    InputError
        For invalid data, with its file, row, column and remedy. A `Question` is an ambiguity, with options.

    Examples
    --------
    >>> import pandas as pd
    >>> import bizrec_widgets as bz
    >>> deals = pd.DataFrame(
    ...     {"Account": ["A", "A", "B"], "Product": ["Saw", "Glue", "Saw"], "Stage": ["Won", "Lost", "Won"]}
    ... )
    >>> bz.load(deals).items_of("A")
    ['Saw']
    >>> bz.load(deals, where={"Stage": None}).items_of("A")
    ['Glue', 'Saw']
    """
    if isinstance(path, str | PathLike) and is_saved_work(path):
        choices = with_currency_arguments(resolve_recipe(recipe)[0], currency, rates)
        saved = read_cases(Path(path))
        return convert_case_base(saved, choices) if choices.currency or choices.rates else saved
    options: dict[str, Any] = {
        "schema": schema,
        "columns": columns or None,
        "items": items,
        "sheet": sheet,
        "encoding": encoding,
        "recipe": recipe,
        "where": where or None,
        "formats": formats or None,
        "currency": currency,
        "rates": rates or None,
    }
    cases = preview(path, **options).load()
    return replace(
        cases, recipe=_format_load_call(path, {name: value for name, value in options.items() if value is not None})
    )


def _format_load_call(source: Source, options: Mapping[str, Any]) -> str:
    """Return the Python expression that reloads `source`, or "" if an argument has no literal form."""
    if not isinstance(source, str | PathLike):
        return ""
    path = Path(source).expanduser().resolve()
    if path.parent == get_resource_directory("sample_data").resolve() and not options:
        return f"bz.sample({path.name!r})"
    literals = {name: str(value) if isinstance(value, Path) else value for name, value in options.items()}
    if not all(isinstance(value, str | dict) for value in literals.values()):
        return ""
    arguments = "".join(f", {name}={value!r}" for name, value in literals.items())
    return f"bz.load({str(path)!r}{arguments})"
