"""Command defaults that come from a saved `.bizrec` file."""

from typing import TYPE_CHECKING

import bizrec_widgets as bz

if TYPE_CHECKING:
    from bizrec_widgets.workspace.state.work import Work


def find_saved_work(cases: bz.CaseBase) -> "Work | None":
    """Return the work in the `.bizrec` file that `cases` was loaded from, or None for other sources."""
    from bizrec_widgets.io.serialization import is_saved_work

    for path in cases.sources:
        if is_saved_work(path):
            from bizrec_widgets.workspace.state.work import read_work

            return read_work(path)[1]
    return None


def resolve_recommender(cases: bz.CaseBase, name: str | None, work: "Work | None") -> bz.Recommender:
    """Return the recommender `name` if given, else the adviser of `work`, else Auto."""
    from bizrec_widgets.model.registry import parse_recommender

    return work.adviser_recommender if work and not name else parse_recommender(name or "auto", cases)
