"""Aliases: former names of merged items and column values."""

from collections.abc import Mapping

import pandas as pd

from bizrec_widgets._utils.parsing.table import Table
from bizrec_widgets._utils.parsing.text import normalize_header, split_members

ALIAS_COLUMNS = ["column", "alias", "name"]


def read_aliases(table: Table) -> pd.DataFrame:
    """Validate and normalize an alias table. The last row for an alias wins, and alias chains are resolved."""
    table.require_filled(*ALIAS_COLUMNS)
    latest_rows = {}
    for row, column, alias, name in table.frame[ALIAS_COLUMNS].itertuples():
        if alias != name:
            latest_rows[normalize_header(column), alias.casefold()] = (row, column, alias, name)
    rows = []
    for (column_key, _), (row, column, alias, name) in sorted(latest_rows.items()):
        visited = {alias.casefold()}
        while name.casefold() not in visited and (column_key, name.casefold()) in latest_rows:
            visited.add(name.casefold())
            *_, name = latest_rows[column_key, name.casefold()]
        if len(visited) > 1 and name.casefold() == alias.casefold():
            raise table.make_error(f"the alias {alias!r} leads back to itself. Remove one of its rows.", row, "name")
        rows.append((column, alias, name))
    return pd.DataFrame(rows, columns=ALIAS_COLUMNS, dtype=object)


def build_alias_map(aliases: pd.DataFrame, column: str) -> dict[str, str]:
    """Return the canonical name for each case-folded alias of `column`, which may be "items"."""
    return {
        alias.casefold(): name
        for alias_column, alias, name in aliases[ALIAS_COLUMNS].to_numpy()
        if normalize_header(alias_column) == normalize_header(column)
    }


def resolve_aliases(cell: str, names: Mapping[str, str]) -> str:
    """Replace aliases by their canonical `names`, in the whole `cell` or in each member of a set.

    >>> resolve_aliases("Umsatz; Cost", {"umsatz": "Revenue"})
    'Revenue;Cost'
    """
    if cell.casefold() in names:
        return names[cell.casefold()]
    cell_members = split_members(cell)
    if not any(member.casefold() in names for member in cell_members):
        return cell
    return ";".join(dict.fromkeys(names.get(member.casefold(), member) for member in cell_members))


def resolve_condition_aliases(condition: str, names: Mapping[str, str]) -> str:
    """Replace the aliases in `condition`, including negated ones, by their canonical `names`."""
    return resolve_aliases(condition, {**names, **{f"not {alias}": f"not {name}" for alias, name in names.items()}})
