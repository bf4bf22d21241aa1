"""The settings file: settings and knowledge tables without cases, for use with another case base."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets._utils.serialization import encode_json
from bizrec_widgets.cases.assembly import build_from_frames
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.rules import build_item_scopes
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import InputError
from bizrec_widgets.io.readers.reading import read_bytes
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.scoring.hooks import get_tunable_weights
from bizrec_widgets.workspace.persistence.settings_redaction import SettingsRedactor
from bizrec_widgets.workspace.state.policy_revision import revise_policy
from bizrec_widgets.workspace.state.revision import adapt_work_to_cases
from bizrec_widgets.workspace.state.work import Work

_FORMAT = "bizrec settings"
_VERSION = 1
# An allowlist: a new field or table is not exported until it is listed here.
_SHARED_FIELDS = (
    "protocol",
    "hybrid",
    "locked",
    "comparison",
    "following",
    "comparison_protocol",
    "metrics",
    "rejected_clusters",
    "superseded_clusters",
    "shortlisting",
    "adviser",
)
_SHARED_TABLES = ("taxonomy", "diagrams", "clusters", "rules", "aliases")


def encode_settings(cases: CaseBase, work: Work) -> bytes:
    """Return the redacted settings and knowledge as JSON, with no case and no engagement."""
    redactor = SettingsRedactor(cases, work.redaction_policy)
    data = adapt_work_to_cases(work, cases).as_data()
    shared = {
        "format": _FORMAT,
        "version": _VERSION,
        "work": redactor.redact_work({name: data[name] for name in _SHARED_FIELDS}),
        "tables": {role: table.to_dict("list") for role, table in redactor.redact_tables().items()},
    }
    return encode_json(shared)


def merge_settings_file(path: Path, cases: CaseBase, work: Work) -> tuple[CaseBase, Work]:
    """Return `cases` with the file's applicable knowledge added, and `work` with its applicable settings."""
    data = _read_settings_file(path)
    try:
        tables = {
            role: pd.DataFrame(data["tables"][role], dtype=object) for role in _SHARED_TABLES if role in data["tables"]
        }
        previous_cases, cases = cases, _merge_knowledge_tables(cases, tables)
        shared_work = {"superseded_clusters": []} | data["work"]  # Files from earlier releases lack this key.
        values = Work.decode_fields({name: shared_work[name] for name in _SHARED_FIELDS})
        custom_recommenders = {
            name: work.comparison[name] for name in work.custom_recommender_names
        }  # Files cannot store these.
        values["comparison"] = custom_recommenders | values["comparison"]
        values["hybrid"] = _merge_weights(values["hybrid"], work, cases)
        values["redaction_policy"] = revise_policy(work.redaction_policy, previous_cases, cases)
        adapted_work = adapt_work_to_cases(replace(work, **values), cases)
        return cases, work.replace_validated(cases, **adapted_work.values())
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise InputError(f"these settings are damaged, or do not fit the cases ({error}).", file=str(path)) from None


def _merge_weights(imported: Any, work: Work, cases: CaseBase) -> Hybrid:
    """Return `imported`, with the current weights for the attributes that it has no weight for."""
    if imported.first.weights is None:
        return imported
    current_weights = get_tunable_weights(work.hybrid.first, cases)
    imported_weights = {normalize_header(name): weight for name, weight in imported.first.weights.items()}
    weights = {name: imported_weights.get(normalize_header(name), weight) for name, weight in current_weights.items()}
    return replace(imported, first=replace(imported.first, weights=weights if any(weights.values()) else None))


def _merge_knowledge_tables(cases: CaseBase, imported_tables: dict[str, pd.DataFrame]) -> CaseBase:
    """Return `cases` with the rows of `imported_tables` that refer to its items and columns."""
    tables = cases.tables()
    has_changes = False
    for role, table in imported_tables.items():
        applicable = table[_get_applicable_mask(role, table, cases)]
        existing = tables.get(role, applicable.head(0))
        merged = pd.concat([existing, applicable]).fillna("")
        # A node has one parent, so the imported row replaces the existing one.
        row_keys = merged[["node"]].map(str.casefold) if role == "taxonomy" else merged
        merged = merged[~row_keys.duplicated(keep="last").to_numpy()]
        if set(merged.itertuples(index=False)) != set(existing.itertuples(index=False)):
            tables[role] = merged
            has_changes = True
    if not has_changes:
        return cases
    return replace(
        build_from_frames(cases.name, tables, cases.schema), sources=cases.sources, import_recipe=cases.import_recipe
    )


def _get_applicable_mask(role: str, table: pd.DataFrame, cases: CaseBase) -> pd.Series:
    """Return a boolean mask of the rows of a knowledge table that are valid for `cases`."""
    if role == "taxonomy":
        return pd.Series(cases.taxonomy is not None, index=table.index, dtype=bool)
    if role == "aliases":
        is_of_known_item = (table["column"] == ITEMS) & table["name"].isin(cases.item_ids)
        return is_of_known_item | table["column"].isin(list(cases.kinds))
    if role == "rules":
        has_column = table["attribute"].isin([*cases.cases, *cases.items])
        return has_column & table["item"].isin(list(build_item_scopes(cases.items)))
    return table["item"].isin(cases.item_ids)


def _read_settings_file(path: Path) -> dict[str, Any]:
    """Return the file's JSON data, after checking its format and version."""
    content = read_bytes(path)
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is no settings file, or it is damaged ({error}).", file=str(path)) from None
    if not isinstance(data, dict) or data.get("format") != _FORMAT:
        raise InputError("this is no settings file of this workbench.", file=str(path))
    if data.get("version") != _VERSION:
        raise InputError("a newer version exported these settings. Upgrade the workbench.", file=str(path))
    return data
