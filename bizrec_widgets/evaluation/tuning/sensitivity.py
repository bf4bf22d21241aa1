"""One-at-a-time sensitivity of MAP to each setting."""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.parallel import get_job_count, map_on_cluster
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError
from bizrec_widgets.evaluation.experiment import Experiment
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.recommenders.tunables import WEIGHT_PREFIX, collect_tunables, with_settings
from bizrec_widgets.scoring.recommender import Recommender, require_items, require_recommender
from bizrec_widgets.scoring.settings import Setting

_POINT_COUNT = 6
_MAX_LINEAR_RANGE_RATIO = 50  # A range with a greater max / min is sampled logarithmically.


class Sensitivity(NamedTuple):
    """How MAP, as a mean over the verbosities, depends on the settings."""

    along: pd.DataFrame  # setting, value, map
    grid: pd.DataFrame  # beta, threshold, map; empty unless the recommender has both
    dropped: pd.DataFrame  # attribute, cost: the MAP lost when its weight goes to 0


def sensitivity(
    cases: CaseBase, recommender: Recommender | None = None, protocol: LeaveOneOut | None = None
) -> Sensitivity:
    """Vary each setting over its range, with the others fixed, and measure MAP.

    Parameters
    ----------
    cases : CaseBase
        The cases to measure on.
    recommender : Recommender, optional
        The base settings; by default `Hybrid()`.
    protocol : LeaveOneOut, optional
        By default one that suits the cases.

    Returns
    -------
    Sensitivity
        Three data frames: `along` each setting, on a `grid` of β and the threshold, and what each attribute costs
        when it is `dropped`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> bz.sensitivity(bz.sample(), bz.UserKNN(), bz.LeaveOneOut([2])).along.columns.tolist()
    ['setting', 'value', 'map']
    """
    current = require_recommender(Hybrid() if recommender is None else recommender, "recommender")
    if protocol is not None and not isinstance(protocol, LeaveOneOut):
        raise InputError(f"`protocol` must be a bz.LeaveOneOut, got {protocol!r}.")
    settings = collect_tunables(current, require_items(cases))
    grid_variants = {}
    if "beta" in settings and "threshold" in settings:
        for beta, threshold in product(
            _sample_slider_values(settings["beta"].setting), _sample_slider_values(settings["threshold"].setting)
        ):
            grid_variants[beta, threshold] = with_settings(current, cases, {"beta": beta, "threshold": threshold})
    single_variants = {}
    for name, tunable in settings.items():
        for value in sorted({*_sample_slider_values(tunable.setting), tunable.value}):
            variant = _try_build_variant(current, cases, {name: value})
            if variant is not None:
                single_variants[name, value] = variant
    maps = _evaluate_variants(cases, protocol, [current, *grid_variants.values(), *single_variants.values()])
    along = [(name, value, maps[variant]) for (name, value), variant in single_variants.items()]
    grid = [(beta, threshold, maps[variant]) for (beta, threshold), variant in grid_variants.items()]
    dropped = [
        (name.removeprefix(WEIGHT_PREFIX), maps[current] - maps[variant])
        for (name, value), variant in single_variants.items()
        if name.startswith(WEIGHT_PREFIX) and value == 0
    ]
    return Sensitivity(
        pd.DataFrame(along, columns=["setting", "value", "map"]),
        pd.DataFrame(grid, columns=["beta", "threshold", "map"]),
        pd.DataFrame(dropped, columns=["attribute", "cost"]),
    )


def _try_build_variant(current: Recommender, cases: CaseBase, values: Mapping[str, float]) -> Recommender | None:
    """Return `current` with `values` applied, or None if they are invalid, as when all weights are 0."""
    try:
        return with_settings(current, cases, values)
    except InputError:
        return None


def _sample_slider_values(setting: Setting) -> list[float]:
    """Return up to `_POINT_COUNT` slider steps that span the range of `setting`."""
    low, high, step = setting.slider
    is_wide = low >= step and high / low > _MAX_LINEAR_RANGE_RATIO
    values = np.geomspace(low, high, _POINT_COUNT) if is_wide else np.linspace(low, high, _POINT_COUNT)
    return np.unique((np.round(values / step) * step).round(6)).tolist()


def _evaluate_variants(
    cases: CaseBase, protocol: LeaveOneOut | None, recommenders: list[Recommender]
) -> dict[Recommender, float]:
    """Return each recommender's mean MAP. Adjacent variants share cached work, so each job gets a contiguous chunk."""
    chunks = np.array_split(np.arange(len(recommenders)), min(get_job_count(), len(recommenders)))
    jobs = [(cases, protocol, [recommenders[index] for index in chunk]) for chunk in chunks]
    with track_progress("Sweeping the sliders", len(jobs)) as step:
        maps = np.concatenate(map_on_cluster(_evaluate_chunk, jobs, step))
    return dict(zip(recommenders, maps.tolist(), strict=True))


def _evaluate_chunk(cases: CaseBase, protocol: LeaveOneOut | None, recommenders: list[Recommender]) -> list[float]:
    """Return the mean MAP of each recommender, computed in one experiment."""
    experiment = Experiment(cases, protocol)
    maps = []
    with track_progress("Sweeping", len(recommenders)) as step:
        for recommender in recommenders:
            maps.append(float(experiment.run({"tried": recommender}).summary["map"].mean()))
            step()
    return maps
