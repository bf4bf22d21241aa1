"""A flat view of a recommender's numeric settings, for sliders, CLI options and the tuner."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

from bizrec_widgets._utils.parsing.text import normalize_header
from bizrec_widgets.attributes.titles import format_column_title
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.schema.schema import ITEMS
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.scoring.hooks import get_tunable_weights, resolve_setting
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.settings import Setting, get_numeric_settings

WEIGHT_PREFIX = "weights."  # An attribute's weight is named by this prefix and the attribute's name.


class Tunable(NamedTuple):
    """A declared setting or an attribute weight, of a recommender or of one of its parts."""

    setting: Setting
    value: float
    path: tuple[str, ...]  # The field names from the root to the recommender that owns the value.
    field: str


def collect_tunables(recommender: Recommender, cases: CaseBase) -> dict[str, Tunable]:
    """Return the tunables by name, such as `beta` or `weights.industry`. A repeated name is prefixed with its path."""
    by_name: dict[str, Tunable] = {}
    for tunable in _iter_tunables(recommender, cases, ()):
        name = ".".join([*tunable.path, tunable.field]) if tunable.field in by_name else tunable.field
        by_name[name] = tunable
    return by_name


def _iter_tunables(recommender: Recommender, cases: CaseBase, path: tuple[str, ...]) -> Iterator[Tunable]:
    """Yield the tunables of the recommender at `path`: those of its parts, then its weights, then its settings."""
    for name, part in recommender.parts.items():
        yield from _iter_tunables(part, cases, (*path, name))
    for name, weight in get_tunable_weights(recommender, cases).items():
        yield Tunable(make_weight_setting(name), weight, path, WEIGHT_PREFIX + name)
    for name, setting in get_numeric_settings(recommender).items():
        value = resolve_setting(recommender, name, cases)
        if value is not None:
            yield Tunable(setting, value, path, name)


def make_weight_setting(name: str) -> Setting:
    """Return the `Setting` for the weight of the attribute `name`, or of the items."""
    label = format_column_title(name)
    subject = "The items that the client has named, compared by the words in their names" if name == ITEMS else label
    help_text = f"{subject}: how much this counts in finding similar cases. Only its share of all weights matters."
    return Setting(label, help_text, slider=(0, 1, 0.01), allowed=(0, float("inf")))


def with_settings[R: Recommender](recommender: R, cases: CaseBase, values: Mapping[str, Any]) -> R:
    """Return a copy of `recommender` with the tunables named in `values` replaced."""
    by_name = collect_tunables(recommender, cases)
    by_key = {normalize_header(name): tunable for name, tunable in by_name.items()}
    changes: dict[tuple[str, ...], dict[str, Any]] = defaultdict(dict)
    for name, value in values.items():
        tunable = by_key.get(normalize_header(name))
        if tunable is None:
            raise InputError(f"{recommender.name} has no setting {name!r}. {suggest_spelling(name, by_name)}")
        part_changes = changes[tunable.path]
        if tunable.field.startswith(WEIGHT_PREFIX):
            weights = part_changes.setdefault(
                "weights", get_tunable_weights(get_part(recommender, tunable.path), cases)
            )
            weights[tunable.field.removeprefix(WEIGHT_PREFIX)] = value
        else:
            part_changes[tunable.field] = value
    for path, part_changes in changes.items():
        recommender = with_part_fields(recommender, path, **part_changes)
    return recommender


def get_part(recommender: Recommender, path: tuple[str, ...]) -> Any:
    """Return the nested recommender at `path`, a sequence of field names."""
    return reduce(getattr, path, recommender)


def with_part_fields[R: Recommender](recommender: R, path: tuple[str, ...], **values: Any) -> R:
    """Return a copy of `recommender` in which the part at `path` has the field `values`."""
    if path:
        values = {path[0]: with_part_fields(getattr(recommender, path[0]), path[1:], **values)}
    return replace(recommender, **values)
