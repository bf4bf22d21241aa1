"""Convert a published catalogue, with section headings, footnotes and duplicate ids, to an item list."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import pandas as pd

from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.errors import InputError, format_quoted_list, pluralize, suggest_spelling
from bizrec_widgets.io.inference.details import find_category_columns, find_item_name_column
from bizrec_widgets.io.layout.columns import Column
from bizrec_widgets.io.layout.headers import build_source_table
from bizrec_widgets.io.layout.headings import ITEM_CONCEPTS
from bizrec_widgets.io.layout.sources import read_grids
from bizrec_widgets.io.layout.tables import SourceTable
from bizrec_widgets.io.readers.reading import Grid, convert_frame_to_grid

_ROLES = ("item", "name", "category", "subcategory")
_MAX_LISTED_ROW_COUNT = 10


def load_items(source: str | PathLike[str] | pd.DataFrame, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Read a catalogue as an item list, leaving out its section headings, footnotes and repeated ids.

    Parameters
    ----------
    source : path or DataFrame
        One table, or a workbook with a sheet named items.
    columns : mapping, optional
        Which headings are item, name, category and subcategory, where the guess is wrong.

    Returns
    -------
    pandas.DataFrame
        What `load` takes as `items=`. Its `attrs["notes"]` names the guesses, and counts the rows that are left out.

    Examples
    --------
    >>> import pandas as pd
    >>> import bizrec_widgets as bz
    >>> catalogue = pd.DataFrame({"SKU": ["A1", "A2"], "Description": ["Saw", "Glue"], "Family": ["Tools", "Sticky"]})
    >>> bz.load_items(catalogue)
      item  name category
    0   A1   Saw    Tools
    1   A2  Glue   Sticky
    """
    if not isinstance(columns or {}, Mapping):
        raise InputError(f"`columns` must be a mapping such as {{'item': 'SKU'}}, got {columns!r}.")
    chosen_headers = {role: to_cell_text(header) for role, header in (columns or {}).items()}
    for role in chosen_headers:
        if role not in _ROLES:
            raise InputError(f"no column can be chosen as {role!r}. {suggest_spelling(role, _ROLES)}")
    table = build_source_table(
        "the item list", _read_item_grid(source), [*_ROLES, *chosen_headers.values()], has_header=True
    )
    inferred_headers = _infer_item_roles(table, chosen_headers)
    frame = table.to_table().standardize_columns("items", inferred_headers | chosen_headers).frame
    notes = [f"In the item list, {header!r} is read as the {role}." for role, header in inferred_headers.items()]
    notes += map(str, table.left_out)
    # A section title that is merged across the table repeats itself in every column.
    is_merged = frame.eq(frame["item"], axis=0).all(axis=1) & (frame.shape[1] > 2)
    is_non_item = (frame["item"] == "") | is_merged
    is_duplicate = frame["item"].duplicated() & ~is_non_item
    reasons = {
        "with no id, such as headings and footnotes,": is_non_item,
        "whose id is in an earlier row": is_duplicate,
    }
    for reason, is_excluded in reasons.items():
        if is_excluded.any():
            row_numbers = frame.index[is_excluded]
            rows = ", ".join(map(str, row_numbers[:_MAX_LISTED_ROW_COUNT]))
            if len(row_numbers) > _MAX_LISTED_ROW_COUNT:
                rows += f" and {len(row_numbers) - _MAX_LISTED_ROW_COUNT:,} more"
            notes.append(f"{pluralize(len(row_numbers), 'row')} {reason} are left out of the item list: {rows}.")
    items = frame[~is_non_item & ~is_duplicate].reset_index(drop=True)
    items = items[[*(role for role in _ROLES if role in items), *(name for name in items if name not in _ROLES)]]
    items.attrs["notes"] = notes
    return items


def _read_item_grid(source: str | PathLike[str] | pd.DataFrame) -> Grid:
    """Return the grid of a data frame, of a file's only table, or of its sheet named "items"."""
    if not isinstance(source, str | PathLike):
        return convert_frame_to_grid("the items frame", source)
    grids = read_grids(Path(source).expanduser())
    for name, grid in grids.items():
        if name.casefold() == "items" or len(grids) == 1:
            return grid
    raise InputError(f"no sheet is named 'items'. Rename one of {format_quoted_list(grids)}.", file=str(source))


def _is_description(column: Column) -> bool:
    """Return whether the header of `column` denotes a description or a definition."""
    return column.meaning.has_any("wording") or "definition" in normalize_header(column.header)


def _infer_item_roles(table: SourceTable, chosen_headers: Mapping[str, str]) -> dict[str, str]:
    """Return a header for each unassigned role. Nothing is inferred if a column is named `item`."""
    if table.find_column("item") and "item" not in chosen_headers:
        return {}
    assigned = {role: table.find_column(chosen_headers.get(role, role)) for role in _ROLES}
    candidates = [column for column in table.columns if column not in assigned.values()]
    inferred: dict[str, Column | None] = {}
    item = assigned["item"]
    if item is None and "item" not in chosen_headers and candidates:
        ids = [
            column
            for column in candidates
            if column.meaning.has_any("id") and not column.meaning.has_any("category", "staff")
        ]
        item = max(ids, key=lambda column: column.meaning.has_any(*ITEM_CONCEPTS), default=candidates[0])
        inferred["item"] = item
    if item is None:
        return {}
    candidates = [column for column in candidates if column is not item]
    texts = [
        column for column in candidates if column.compute_match_share(lambda text: any(map(str.isalpha, text))) > 0.5
    ]
    texts.sort(key=lambda column: -len(column.values))
    category_columns = find_category_columns(candidates)
    if assigned["name"] is None:
        inferred["name"] = find_item_name_column(item, candidates) or next(
            (column for column in texts if column not in category_columns), None
        )
    # Without a matching header, the category is the non-unique text column with the most distinct values. Descriptions
    # are excluded, because they also repeat among the variants of a product.
    repeating = [
        column
        for column in texts
        if column is not inferred.get("name") and not column.is_unique and not _is_description(column)
    ]
    unassigned_roles = [role for role in ("category", "subcategory") if assigned[role] is None]
    inferred |= zip(
        unassigned_roles, category_columns or (repeating[:1] if "category" in unassigned_roles else []), strict=False
    )
    return {role: column.header for role, column in inferred.items() if column is not None}
