"""Migrate saved work from earlier file formats."""

from collections.abc import Mapping
from typing import Any

_VIEW_STATE_KEYS = ("selected_case", "open_case")  # Earlier releases stored these with the work.


def migrate_work(work: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `work` section of a saved file, converted to format 2."""
    current = _migrate_format_1(work) if "engagement" in work else work
    return {name: value for name, value in current.items() if name not in _VIEW_STATE_KEYS}


def _migrate_format_1(old_work: Mapping[str, Any]) -> dict[str, Any]:
    """Convert format 1, which had one engagement, no `following` field, and an unvalidated `adviser`."""
    work = dict(old_work)
    work["engagements"] = {"Client 1": work.pop("engagement")}
    work["engagement_name"] = "Client 1"
    hybrid = work["hybrid"]
    parts = {"Hybrid": hybrid, "Case-based": hybrid["first"], "Random walk": hybrid["second"]}
    work["following"] = {name: name for name, part in parts.items() if work["comparison"].get(name) == part}
    if work["adviser"] not in ("Hybrid", *work["comparison"]):
        work["adviser"] = "Auto"
    return work
