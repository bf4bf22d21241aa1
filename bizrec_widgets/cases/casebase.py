"""`CaseBase`: the immutable collection of a firm's past cases."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bizrec_widgets._utils import markup
from bizrec_widgets._utils.numeric.arrays import Array, Sparse, build_incidence_matrix, gather_entries, hash_keys
from bizrec_widgets._utils.parsing.text import normalize_header, to_cell_text
from bizrec_widgets.attributes.kind import AttributeKind
from bizrec_widgets.attributes.taxonomy import Taxonomy
from bizrec_widgets.cases import fingerprints
from bizrec_widgets.cases.aliases import build_alias_map, resolve_aliases
from bizrec_widgets.cases.control_totals import ControlTotals
from bizrec_widgets.cases.orders.currency import has_mixed_currencies
from bizrec_widgets.cases.orders.lines import Lines, coalesce_arrays, compute_item_medians, normalize_margins
from bizrec_widgets.cases.rules import Eligibility
from bizrec_widgets.cases.schema.columns import create_case_column_kind, create_item_column_kind, parse_item_amounts
from bizrec_widgets.cases.schema.schema import ITEMS, Schema
from bizrec_widgets.embeddings.sentence_model import DEFAULT_MODEL
from bizrec_widgets.errors import InputError, format_quoted_list, pluralize, suggest_spelling

_TABLES = ("cases", "selections", "items", "diagrams", "clusters", "rules", "aliases")


@dataclass(frozen=True, eq=False, repr=False)
class CaseBase:
    """Cases, their attributes and their selected items. Create one with `load` or `sample`.

    It is immutable: `append`, `without` and the functions of `bizrec_widgets.cases.editing` return a new instance.
    Cases and items are sorted by id, so their indices do not depend on the row order of a file.

    Attributes
    ----------
    cases, selections, items, diagrams, clusters, rules, aliases : pandas.DataFrame
        The tables, as text.
    schema : Schema
        Which columns are compared, and how.
    notes : tuple of str
        What the import inferred, merged or excluded.
    control_totals : ControlTotals or None
        The row counts and sums of the import. None for saved work, and after an edit.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> cases = bz.sample("wholesale")
    >>> len(cases), cases.schema.label
    (150, 'customer')
    """

    name: str
    schema: Schema
    cases: pd.DataFrame
    items: pd.DataFrame
    selections: pd.DataFrame
    diagrams: pd.DataFrame
    clusters: pd.DataFrame
    rules: pd.DataFrame
    aliases: pd.DataFrame
    taxonomy: Taxonomy | None
    values: Mapping[str, Array]  # [cases] parsed values per attribute
    lines: Lines  # `selections` as arrays
    eligibility: Eligibility  # `rules`, parsed
    notes: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()  # The source files.
    recipe: str = ""  # The Python call that reloads it; empty after an edit.
    import_recipe: Mapping[str, Any] | None = None  # `Recipe.as_data()` of the import, for reuse.
    control_totals: ControlTotals | None = None

    def __len__(self) -> int:
        return len(self.cases)

    def __repr__(self) -> str:
        return f"<CaseBase {self.title}: {self.summary}>"

    def _repr_html_(self) -> str:
        """Show the control totals, the notes, the schema and the first cases in a notebook."""
        schema = self.schema.describe()
        schema["weight"] = schema["weight"].astype(object).where(schema["weight"].notna(), None)
        return markup.wrap_with_stylesheet(
            markup.render_heading(self.title),
            markup.render_hint(self.summary),
            markup.render_entries(self.control_totals.entries) if self.control_totals else "",
            markup.render_notes(self.notes),
            markup.render_table(schema),
            markup.render_table(self.cases.assign(items=self.sizes), max_row_count=5),
        )

    # Public API

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables by role, in the form that `load` accepts.

        Returns
        -------
        dict of pandas.DataFrame
            The selections, and each other table that has rows.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> list(bz.sample("wholesale").tables())
        ['cases', 'selections', 'items', 'rules']
        """
        tables = {role: getattr(self, role) for role in _TABLES}
        if self.taxonomy:
            tables["taxonomy"] = self.taxonomy.table
        return {role: frame for role, frame in tables.items() if len(frame) or role == "selections"}

    def items_of(self, case_id: str) -> list[str]:
        """Return the items that a case holds.

        Parameters
        ----------
        case_id : str

        Returns
        -------
        list of str
            The items' ids, sorted.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> "P005" in bz.sample("wholesale").items_of("s001")
        True
        """
        return list(self.item_ids[self.matrix[self.positions([case_id])].indices])

    def without(self, case_ids: Iterable[object]) -> CaseBase:
        """Return a case base without `case_ids`. The item list, the taxonomy and the rules are unchanged.

        Parameters
        ----------
        case_ids : iterable of str

        Returns
        -------
        CaseBase

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> len(bz.sample("wholesale").without(["s001", "s002"]))
        148
        """
        is_kept = np.ones(len(self), dtype=bool)
        is_kept[self.positions(case_ids)] = False
        return self._take_cases(np.flatnonzero(is_kept))

    def append(
        self, lines: Any, *, currency: str | None = None, rates: Mapping[str, float | str | None] | None = None
    ) -> CaseBase:
        """Add new order lines, with their new customers and items.

        Lines that are already present are skipped, so appending is idempotent and exports may overlap. Existing values
        of a customer or an item are preserved; only blank cells are filled. Aliases are applied.

        Parameters
        ----------
        lines : pandas.DataFrame, path, or anything else that `load` takes
            In the layout of the export that the cases came from, or with the columns of `selections`.
        currency : str, optional
            The currency of amounts that name none: those of `lines`, and those of a case base without a currency.
        rates : mapping, optional
            The value of one unit of each other currency in that of the case base. None leaves out its lines.

        Returns
        -------
        CaseBase
            Its first note says what was added.

        Examples
        --------
        >>> import pandas as pd
        >>> import bizrec_widgets as bz
        >>> lines = pd.DataFrame({"case_id": ["new"], "item": ["P001"], "date": ["2025-06-30"]})
        >>> cases = bz.sample("wholesale").append(lines)
        >>> len(cases), cases.append(lines).fingerprint == cases.fingerprint
        (151, True)
        """
        from bizrec_widgets.io.appending import append_source  # Avoids a circular import.

        return append_source(self, lines, currency, rates)

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write the cases and their schema to a file that `load` reads.

        Parameters
        ----------
        path : str or path
            Ending in `.bizrec` or `.xlsx`.
        overwrite : bool
            Whether to replace a file with other content, such as the one that the cases came from.

        Returns
        -------
        pathlib.Path

        Examples
        --------
        >>> import tempfile
        >>> import bizrec_widgets as bz
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     len(bz.load(bz.sample().save(f"{folder}/cases.bizrec")))
        82
        """
        from bizrec_widgets.io.serialization import save_case_base  # Avoids a circular import.

        return save_case_base(self, Path(path), overwrite=overwrite)

    @property
    def title(self) -> str:
        """The name, marked if the cases are synthetic."""
        return f"{self.name} (synthetic)" if self.schema.synthetic else self.name

    @cached_property
    def summary(self) -> str:
        """The numbers of cases, items in use and partitions, as text."""
        parts = [pluralize(len(self), "case"), pluralize(len(np.unique(self.matrix.indices)), "item")]
        if self.schema.partition:
            parts.append(f"{pluralize(len(set(self.partitions) - {''}), 'partition')} by {self.schema.partition}")
        return ", ".join(parts)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the tables and the schema. It is independent of the name."""
        return fingerprints.compute_fingerprint(self.tables(), self.schema)

    # Columns

    @cached_property
    def kinds(self) -> Mapping[str, AttributeKind]:
        """The `AttributeKind` that parses and compares each attribute, in schema order."""
        return {name: self._create_column_kind(name) for name in self.schema.names}

    def get_column_kind(self, column: str) -> AttributeKind:
        """Return the kind of `column`. Columns outside the schema are categories, and the label is text."""
        header = self.resolve_column_name(column)
        return self.kinds.get(header) or self._create_column_kind(header)

    def _create_column_kind(self, header: str) -> AttributeKind:
        return create_case_column_kind(header, self.schema, self.taxonomy, self.value_aliases.get(header))

    def get_item_column_kind(self, column: str) -> AttributeKind:
        """Return the kind that parses `column` of the item list in conditions."""
        return create_item_column_kind(column, self.items, self.schema)

    def resolve_column_name(self, column: object) -> str:
        """Return the stored name of `column`, ignoring case and separators. Raise `InputError` if there is none."""
        for header in self.cases:
            if normalize_header(header) == normalize_header(to_cell_text(column)):
                return str(header)
        raise InputError(f"the cases have no column {column!r}. {suggest_spelling(column, self.cases)}")

    def cell(self, column: str, value: object) -> str:
        """Normalize `value` to the text stored in `column`. Raise `InputError` if it is invalid."""
        kind = self.get_column_kind(column)
        if kind.column in self.value_aliases:
            value = resolve_aliases(to_cell_text(value), self.value_aliases[kind.column])
        return kind.normalize_cell(value)

    @cached_property
    def value_aliases(self) -> Mapping[str, Mapping[str, str]]:
        """For each column with aliases, the canonical value of each case-folded alias."""
        by_column = {header: build_alias_map(self.aliases, header) for header in self.cases}
        return {header: names for header, names in by_column.items() if names}

    @property
    def rule_columns(self) -> list[str]:
        """The case columns that eligibility rules refer to."""
        return list(self.eligibility.by_column)

    # Cases

    @cached_property
    def case_ids(self) -> pd.Index:
        """[cases]: the ids, sorted."""
        return pd.Index(self.cases["case_id"], dtype=object)

    def positions(self, case_ids: Iterable[object]) -> Array:
        """Return the indices of the distinct `case_ids`. Raise `InputError` for an unknown id."""
        requested_ids = normalize_ids(case_ids, "`case_ids`")
        indices = self.case_ids.get_indexer(requested_ids)
        if (indices < 0).any():
            unknown_id = requested_ids[indices.argmin()]
            raise InputError(f"there is no case {unknown_id!r}. {suggest_spelling(unknown_id, self.case_ids)}")
        return indices

    @cached_property
    def labels(self) -> Array:
        """[cases]: the display name, which defaults to the id."""
        labels = self.cases[self.schema.label or "case_id"]
        return np.where(labels == "", self.case_ids, labels)

    @cached_property
    def titles(self) -> Array:
        """[cases]: unique labels. Duplicates are suffixed with the partition, and then with the id."""
        titles = pd.Series(self.labels, dtype=object)
        for column in filter(None, (self.schema.partition, "case_id")):
            titles = titles.mask(titles.duplicated(keep=False), titles + " · " + self.cases[column])
        return titles.to_numpy()

    @cached_property
    def partitions(self) -> Array:
        """[cases]: the case-folded partition, or "" where a case has none."""
        return self._casefold_column(self.schema.partition)

    @cached_property
    def groups(self) -> Array:
        """[cases]: the group index. The cases of a group are held out together."""
        return pd.factorize(self._group_keys)[0]

    @cached_property
    def members(self) -> Sparse:
        """[groups, cases]: 1 where the case belongs to the group."""
        return build_incidence_matrix(self.groups, np.arange(len(self)), (self.groups.max(initial=-1) + 1, len(self)))

    @cached_property
    def _group_keys(self) -> Array:
        """[cases]: the case-folded group. An ungrouped case gets a unique key that no cell can contain."""
        keys = self._casefold_column(self.schema.group)
        return np.where(keys == "", "\n" + self.case_ids.to_numpy(), keys)

    def _casefold_column(self, column: str | None) -> Array:
        """Return [cases]: the case-folded cells of `column`, or blanks if it is None."""
        if column is None:
            return np.full(len(self), "", dtype=object)
        return np.array([text.casefold() for text in self.cases[column]], dtype=object)

    def assign_folds(self, fold_count: int, seed: int = 0) -> Array:
        """Return [cases]: a random fold index, which is equal within a group.

        The assignment depends only on the ids, because a test split must be independent of the selections.
        """
        return np.unique(hash_keys(self._group_keys, seed), return_inverse=True)[1] % fold_count

    def hash_contents(self, seed: int = 0) -> Array:
        """Return [cases]: a seeded hash of the attributes, partition and selections, independent of the id."""
        return fingerprints.hash_rows([self._content_hashes], len(self), seed)

    @cached_property
    def _content_hashes(self) -> Array:
        """[cases]: the unseeded content hash. The label and the group are excluded, even if they are attributes."""
        item_hashes = fingerprints.hash_rows([self.item_ids.to_numpy()], len(self.items))
        line_columns = [item_hashes[self.lines.item], self.days, self.quantities, self.line_values]
        present_columns = [column for column in line_columns if column is not None]
        line_hashes = fingerprints.hash_rows(present_columns, len(self.selections))
        selections = fingerprints.sum_hashes_by_group(line_hashes, self.lines.case, len(self))
        identifier_columns = ("case_id", self.schema.label, self.schema.group)
        attribute_values = [values for name, values in self.values.items() if name not in identifier_columns]
        return fingerprints.hash_rows([selections, self.partitions, *attribute_values], len(self))

    def _take_cases(self, indices: Array) -> CaseBase:
        """Return the cases at the distinct `indices`, in that order, with their selections."""
        new_indices = np.full(len(self), -1)
        new_indices[indices] = np.arange(len(indices))
        subset = self.with_selections(new_indices[self.lines.case] >= 0)
        return replace(
            subset,
            cases=self.cases.iloc[indices].reset_index(drop=True),
            values={name: column[indices] for name, column in self.values.items()},
            lines=replace(subset.lines, case=new_indices[subset.lines.case]),
        )

    def copy_tables(self) -> CaseBase:
        """Return a case base with copied tables, for code that might mutate them."""
        return replace(self, **{role: getattr(self, role).copy() for role in _TABLES})

    # Items

    @cached_property
    def item_ids(self) -> pd.Index:
        """[items]: the ids, sorted."""
        return pd.Index(self.items["item"], dtype=object)

    @cached_property
    def item_names(self) -> Array:
        """[items]: the display name, which defaults to the id."""
        return np.where(self.items["name"] == "", self.item_ids, self.items["name"])

    @cached_property
    def item_aliases(self) -> Mapping[str, str]:
        """The item id for each case-folded alias."""
        return build_alias_map(self.aliases, ITEMS)

    def find_item(self, item: object) -> int | None:
        """Return the index of `item` (an id, name or alias), or None. Raise `InputError` if the name is ambiguous."""
        text = to_cell_text(item)
        if text in self.item_ids:
            return int(self.item_ids.get_loc(text))
        matches = self._item_indices_by_name.get(text.casefold(), set())
        if len(matches) > 1:
            choices = format_quoted_list(self.item_ids[sorted(matches)])
            raise InputError(f"several items go by {text!r}. The choices are {choices}.")
        return next(iter(matches), None)

    @cached_property
    def _item_indices_by_name(self) -> dict[str, set[int]]:
        """The item indices for each case-folded id, name and alias. Ids and names take precedence."""
        spellings: dict[str, set[int]] = {}
        for texts in (self.item_ids, self.item_names):
            for index, text in enumerate(texts):
                spellings.setdefault(text.casefold(), set()).add(index)
        for alias, item in self.item_aliases.items():
            if item in self.item_ids:
                spellings.setdefault(alias, {self.item_ids.get_loc(item)})
        return spellings

    @cached_property
    def categories(self) -> tuple[Array, Array]:
        """[items]: the category code, and the code of the (category, subcategory) path; -1 for a blank."""
        blanks = pd.Series("", self.items.index, dtype=object)
        category = self.items.get("category", blanks).str.casefold()
        subcategory = self.items.get("subcategory", blanks).str.casefold()
        path = category + "\n" + subcategory
        return pd.factorize(category.mask(category == ""))[0], pd.factorize(path.mask(subcategory == ""))[0]

    @cached_property
    def item_prices(self) -> Array | None:
        """[items]: the list price, or else the median price paid; NaN if unknown, and None if all are."""
        if self.prices is None:
            return self.list_prices
        is_purchase = self.purchases
        paid_prices = compute_item_medians(self.prices[is_purchase], self.lines.item[is_purchase], len(self.items))
        return coalesce_arrays(self.list_prices, paid_prices)

    @property
    def item_margins(self) -> Array | None:
        """[items]: the margin as a share of the price; NaN if unknown, and None if all are."""
        return self._margins[0]

    @property
    def item_unit_margins(self) -> Array | None:
        """[items]: the margin as money for one unit; NaN if unknown, and None if all are."""
        return self._margins[1]

    @cached_property
    def list_prices(self) -> Array | None:
        """[items]: the prices in the item list."""
        return parse_item_amounts(self.items, "price")

    @cached_property
    def _margins(self) -> tuple[Array | None, Array | None]:
        """The margins in the item list, as shares of the price and as money per unit."""
        margins = parse_item_amounts(self.items, "margin")
        return (None, None) if margins is None else normalize_margins(margins, self.item_prices)

    # Selections

    @cached_property
    def matrix(self) -> Sparse:
        """[cases, items]: 1 where the case holds the item, that is, where its quantities sum to more than 0."""
        return self.lines.build_interaction_matrix((len(self), len(self.items)))

    @cached_property
    def sizes(self) -> Array:
        """[cases]: the number of items held."""
        return np.diff(self.matrix.indptr).astype(np.int64)

    @property
    def selected(self) -> tuple[Array, Array]:
        """[selections]: the case indices and the item indices. Returns are included; see `purchases`."""
        return self.lines.case, self.lines.item

    @cached_property
    def purchases(self) -> Array:
        """[selections]: whether the row is not a return and its case still holds the item."""
        quantity = self.lines.quantity
        if quantity is None or not (quantity <= 0).any():
            return np.ones(len(self.selections), dtype=bool)
        return ~(quantity <= 0) & (gather_entries(self.matrix, *self.selected) > 0)

    @cached_property
    def days(self) -> Array | None:
        """[selections]: the date in days since 1970, NaN if it is blank or an outlier. None if there are no dates."""
        if self.lines.days is None or self.lines.is_date_outlier is None:
            return self.lines.days
        return np.where(self.lines.is_date_outlier, np.nan, self.lines.days)

    @cached_property
    def today(self) -> float | None:
        """The latest date except outliers, in days since 1970, or None if there is none."""
        return None if self.days is None or np.isnan(self.days).all() else float(np.nanmax(self.days))

    @cached_property
    def first_day(self) -> float | None:
        """The earliest date except outliers, in days since 1970, or None if there is none."""
        return None if self.days is None or self.today is None else float(np.nanmin(self.days))

    @property
    def stray_dates(self) -> pd.DataFrame:
        """The `case_id`, `item` and `date` of the selections that count as undated because their dates are outliers."""
        rows = np.flatnonzero([] if self.lines.is_date_outlier is None else self.lines.is_date_outlier)
        return self.selections.iloc[rows].reindex(columns=["case_id", "item", "date"])

    @cached_property
    def prices(self) -> Array | None:
        """[selections]: the price of one unit, given or derived; NaN if unknown, and None if all are."""
        return self.lines.derive_unit_prices(self.list_prices)

    @cached_property
    def quantities(self) -> Array | None:
        """[selections]: the quantity, given or derived; NaN if unknown, and None if all are."""
        return self.lines.derive_quantities(self.prices)

    @cached_property
    def line_values(self) -> Array | None:
        """[selections]: the line's value in money, given or derived; NaN if unknown, and None if all are."""
        return self.lines.derive_values(self.prices)

    @cached_property
    def has_unconverted_amounts(self) -> bool:
        """Whether the amounts are in several currencies, as in work that was saved without a currency."""
        is_unlabelled = self.schema.currency is None and self.line_values is not None
        return is_unlabelled and has_mixed_currencies([self.selections, self.cases, self.items])

    def with_selections(self, rows: Array) -> CaseBase:
        """Return the same cases with only `rows` of `selections`, given as a mask or as indices.

        Returns are netted within `rows`, so a later return does not leak into the training period of a time split.
        """
        selections = self.selections.iloc[rows].reset_index(drop=True)
        return replace(self, recipe="", control_totals=None, selections=selections, lines=self.lines.take(rows))

    @property
    def sentence_model(self) -> str | None:
        """The sentence model in the schema, else the default if an attribute needs one, else None."""
        is_needed = any(kind.needs_sentence_model for kind in self.kinds.values())
        return self.schema.model or (DEFAULT_MODEL if is_needed else None)


def normalize_ids(ids: Iterable[object], argument_name: str) -> list[str]:
    """Return `ids` as distinct non-empty strings. A single string is one id. `argument_name` is used in the error."""
    if not isinstance(ids, Iterable) or isinstance(ids, Mapping):
        raise InputError(f"{argument_name} must be a list, got {ids!r}.")
    texts = map(to_cell_text, [ids] if isinstance(ids, str) else ids)
    return list(dict.fromkeys(text for text in texts if text))


def require_case_base(cases: object) -> CaseBase:
    """Return `cases`, or raise `InputError` if it is not a `CaseBase`."""
    if not isinstance(cases, CaseBase):
        raise InputError(f"`cases` must be a case base, got a {type(cases).__name__}. Read one with bz.load(path).")
    return cases
