"""Redact the settings and the knowledge tables that are exported to a colleague."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

import pandas as pd

from bizrec_widgets._utils.parsing.text import find_header, split_members
from bizrec_widgets.advice.client import get_name_columns
from bizrec_widgets.advice.redaction.policy import RedactionPolicy
from bizrec_widgets.advice.redaction.redactor import Redactor
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.customers import identify_customers
from bizrec_widgets.cases.schema.schema import ITEMS


class SettingsRedactor:
    """Applies a `Redactor` to each part of the settings that contains a user's text."""

    def __init__(self, cases: CaseBase, policy: RedactionPolicy) -> None:
        """Redact for a recipient that is none of the clients."""
        self._cases = cases
        self._redactor = Redactor(cases, policy)
        self._is_safe_text = cache(self._redactor.is_safe_text)
        self._is_public_column = cache(self._has_shared_values)

    def redact_work(self, data: dict[str, Any]) -> dict[str, Any]:
        """Return a redacted copy of the shared fields of `Work.as_data`."""
        names = self._anonymize_names(data["comparison"])
        return data | {
            "hybrid": self._redact_recommender(data["hybrid"]),
            "comparison": {names[name]: self._redact_recommender(row) for name, row in data["comparison"].items()},
            "following": {names[name]: part for name, part in data["following"].items()},
            "adviser": names.get(data["adviser"], data["adviser"]),
            **{
                field: [items for items in data[field] if all(map(self._is_public_item, items))]
                for field in ("rejected_clusters", "superseded_clusters")
            },
        }

    def redact_tables(self) -> dict[str, pd.DataFrame]:
        """Return the redacted knowledge tables that have rows, with their standard columns only."""
        cases = self._cases
        rules = cases.rules[["item", "attribute", "allowed"]]
        tables = {
            "diagrams": self._redact_item_sets(cases.diagrams, "diagram"),
            "clusters": self._redact_item_sets(cases.clusters, "cluster"),
            "rules": rules.loc[[self._is_public_rule(*row) for row in rules.to_numpy()]],
            "aliases": cases.aliases.loc[[self._is_public_alias(*row) for row in cases.aliases.to_numpy()]],
        }
        tree = cases.taxonomy
        if tree and any(kind.tree and self._is_public_column(column) for column, kind in cases.kinds.items()):
            is_public = [all(map(self._is_safe_text, tree.get_lineage(node))) for node in tree.node_indices]
            tables["taxonomy"] = tree.table.loc[is_public]
        return {role: table for role, table in tables.items() if len(table)}

    def _redact_recommender(self, data: Any) -> Any:
        """Redact the accepted clusters and the similarity tables of a serialized recommender and of its parts."""
        if not isinstance(data, dict) or "kind" not in data:
            return data
        data = {name: self._redact_recommender(value) for name, value in data.items()}
        if data.get("accepted"):
            clusters = [list(filter(self._is_public_item, cluster)) for cluster in data["accepted"]]
            data["accepted"] = [cluster for cluster in clusters if len(cluster) > 1]
        if data.get("measures"):
            measures = {}
            for column, measure in data["measures"]["values"].items():
                if "pairs" not in measure:
                    measures[column] = measure
                elif self._is_public_column(column):
                    pairs = [pair for pair in measure["pairs"] if all(map(self._is_safe_text, pair[:2]))]
                    measures[column] = {"pairs": pairs}
            data["measures"] = {"values": measures}
        return data

    def _redact_item_sets(self, table: pd.DataFrame, name_column: str) -> pd.DataFrame:
        """Redact the diagrams or the clusters. The name of a set with a withheld item may describe that item."""
        is_public = table["item"].map(self._is_public_item).astype(bool)
        names = self._anonymize_names(table[name_column].unique(), set(table[name_column][~is_public]))
        return pd.DataFrame({name_column: table[name_column].map(names), "item": table["item"]})[is_public]

    def _anonymize_names(self, names: Iterable[str], private_names: Collection[str] = ()) -> dict[str, str]:
        """Map each name to itself, or to a number if it is in `private_names` or fails the name check."""
        return {
            name: name if name not in private_names and self._is_safe_text(name) else f"No. {number}"
            for number, name in enumerate(names, start=1)
        }

    def _is_public_item(self, item: str) -> bool:
        """Return whether `item` is the id of a disclosed item."""
        return self._redactor.redact_item(item).id == item

    def _is_public_rule(self, scope: str, column: str, condition: str) -> bool:
        """Return whether a rule's scope (an item or a category), column and condition can all be disclosed."""
        is_public_scope = self._is_public_item(scope) if scope in self._cases.item_ids else self._is_safe_text(scope)
        is_public_column = column not in self._cases.cases or self._is_public_column(column)
        values = [value.removeprefix("not ") for value in split_members(condition)]
        return is_public_scope and is_public_column and all(map(self._is_safe_text, [condition, *values]))

    def _is_public_alias(self, column: str, alias: str, name: str) -> bool:
        """Return whether an alias and the item or value that it stands for can both be disclosed."""
        if column == ITEMS:
            return self._is_public_item(name) and self._is_safe_text(alias)
        return self._is_public_column(column) and self._is_safe_text(alias) and self._is_safe_text(name)

    def _has_shared_values(self, column: str) -> bool:
        """Return whether a column of the cases describes customers, as opposed to identifying them."""
        cases = self._cases
        heading = find_header(cases.cases, column)
        if heading is None or heading in ("case_id", *get_name_columns(cases)):
            return False
        kind = cases.get_column_kind(heading)
        if kind.tree or kind.is_numeric:
            return True
        values = cases.cases[heading].map(kind.split_cell)
        pairs = pd.DataFrame({"value": values, "customer": identify_customers(cases)}).explode("value")
        return bool(pairs.groupby("value")["customer"].nunique().median() > 1)
