"""One CMA-ES search over a recommender's tunable settings."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError
from bizrec_widgets.evaluation.experiment import Experiment
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut
from bizrec_widgets.recommenders.tunables import collect_tunables, with_settings
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.settings import Setting

_MAX_TEST_CASE_COUNT = 1500
_MAX_SIMILARITY_COUNT = 8_000_000  # Test cases × cases of the largest partition.
_POPULATION_SIZE = 12
_INITIAL_SIGMA = 0.25
# The papers' few, equally weighted neighbours are rarely optimal, so these start points are tried too.
_INITIAL_CANDIDATES = ({"neighbours": 10, "sharpness": 3, "beta": 0.7}, {"neighbours": 60, "sharpness": 4, "beta": 0.7})


class _Evaluation(NamedTuple):
    """The MAP of evaluated settings, and their point in the unit cube."""

    map: float
    point: Array


class _Objective:
    """MAP as a function of a point in the unit cube, which has an axis for each free setting.

    CMA-ES needs two dimensions, so there is one spare axis at the end.
    """

    def __init__(self, experiment: Experiment, current: Recommender, free: list[str]) -> None:
        self._experiment = experiment
        self._current = current
        all_tunables = collect_tunables(current, experiment.cases)
        self._free = {name: all_tunables[name] for name in free}
        self.evaluations: dict[Recommender, _Evaluation] = {}
        self._evaluate_recommender(current, self.to_point({}))  # Its values need not lie on the sliders' steps.

    def to_point(self, values: Mapping[str, float]) -> Array:
        """Return the point of the current settings, overridden by `values`."""
        coordinates = [
            _to_coordinate(tunable.setting, values.get(name, tunable.value)) for name, tunable in self._free.items()
        ]
        return np.array([*coordinates, 0.5])

    def evaluate_point(self, point: Array) -> float:
        """Return the mean MAP at `point`."""
        values = {
            name: _to_setting_value(tunable.setting, coordinate)
            for (name, tunable), coordinate in zip(self._free.items(), point[:-1], strict=True)
        }
        try:
            recommender = with_settings(self._current, self._experiment.cases, values)
        except InputError:  # Invalid settings, such as all weights 0.
            return 0.0
        return self._evaluate_recommender(recommender, point)

    def _evaluate_recommender(self, recommender: Recommender, point: Array) -> float:
        """Record and return the mean MAP of `recommender`."""
        mean = self._experiment.run({"tried": recommender}).summary["map"].mean()
        self.evaluations[recommender] = _Evaluation(float(np.nan_to_num(mean)), point)
        return self.evaluations[recommender].map

    def get_best_recommender(self) -> Recommender:
        """Return the best so far. Ties go to the earliest, so the current settings stay unless they are beaten."""
        return max(self.evaluations, key=lambda recommender: round(self.evaluations[recommender].map, 9))


def optimise_settings(
    cases: CaseBase, current: Recommender, free: list[str], protocol: LeaveOneOut, trials: int, seed: int
) -> Recommender:
    """Return the best of about `trials` variants of `current` that differ only in the `free` settings."""
    from cmaes import CMA  # It imports much of SciPy.

    largest_partition = np.unique(cases.partitions, return_counts=True)[1].max()
    sample = min(_MAX_TEST_CASE_COUNT, _MAX_SIMILARITY_COUNT // int(largest_partition) + 1)
    objective = _Objective(Experiment(cases, replace(protocol, sample=sample), cache_mb=500), current, free)
    for values in _INITIAL_CANDIDATES:
        objective.evaluate_point(objective.to_point(values))
    start = objective.evaluations[objective.get_best_recommender()].point.clip(0.1, 0.9)
    bounds = np.tile([0.0, 1.0], (len(start), 1))
    optimiser = CMA(start, _INITIAL_SIGMA, bounds, seed=seed % 2**32, population_size=_POPULATION_SIZE)
    # The walk is the slowest part, and consecutive points with the same restart share it.
    slowest_axis = free.index("restart") if "restart" in free else 0
    generation_count = math.ceil(trials / _POPULATION_SIZE)
    with track_progress("Searching", generation_count) as step:
        for _ in range(generation_count):
            points = sorted((optimiser.ask() for _ in range(_POPULATION_SIZE)), key=lambda point: point[slowest_axis])
            optimiser.tell([(point, -objective.evaluate_point(point)) for point in points])
            step()
    objective.evaluate_point(optimiser.mean)
    return objective.get_best_recommender()


def _to_setting_value(setting: Setting, coordinate: float) -> float:
    """Map `coordinate` in [0, 1] to a slider step. Counts use a logarithmic scale."""
    low, high, step = setting.slider
    value = low * (high / low) ** coordinate if _is_count(setting) else low + (high - low) * coordinate
    return round(low + round((value - low) / step) * step, 6)


def _to_coordinate(setting: Setting, value: float) -> float:
    """Invert `_to_setting_value`, after clipping `value` to the slider's range."""
    low, high, _ = setting.slider
    value = min(max(value, low), high)
    return math.log(value / low) / math.log(high / low) if _is_count(setting) else (value - low) / (high - low)


def _is_count(setting: Setting) -> bool:
    """Return whether `setting` is an integer with a positive minimum."""
    return setting.is_integer and setting.slider[0] > 0
