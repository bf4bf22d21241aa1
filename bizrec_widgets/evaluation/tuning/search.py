"""Tune a recommender's settings, and measure the gain on held-out customers."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from bizrec_widgets._utils import markup
from bizrec_widgets._utils.parallel import map_on_cluster
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.cases.casebase import CaseBase, normalize_ids
from bizrec_widgets.errors import InputError, suggest_spelling, validate_integer
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut
from bizrec_widgets.evaluation.tuning.optimiser import optimise_settings
from bizrec_widgets.evaluation.tuning.validation import CrossValidator, Suggestion
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.recommenders.tunables import WEIGHT_PREFIX, collect_tunables
from bizrec_widgets.scoring.recommender import Recommender, require_items, require_recommender

_SINGLE_SEARCH_TRIAL_COUNT = 240
_PER_FOLD_TRIAL_COUNT = 72
_VALIDATION_PROGRESS_WEIGHT = 0.2  # The duration of validation relative to one search.


@dataclass(frozen=True, repr=False)
class Tuning(Suggestion):
    """The settings that `tune` suggests, with their gain in MAP on held-out customers.

    Attributes
    ----------
    recommender : Recommender
        The suggested settings.
    current : Recommender
        The initial settings.
    over_current, over_popular : PairedComparison
        The gain over those and over Popular, with its interval and test.
    settings : DataFrame
        Each free `setting`, with its `current` and `suggested` value.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> tuning = bz.tune(bz.sample(), bz.UserKNN(), protocol=bz.LeaveOneOut([2]), trials=12)
    >>> tuning.interval[0] <= tuning.gain <= tuning.interval[1]
    True
    """

    settings: pd.DataFrame

    def __repr__(self) -> str:
        return f"{self.advice}\n{self.settings.to_string(index=False)}"

    def _repr_html_(self) -> str:
        return markup.wrap_with_stylesheet(markup.render_notes([self.advice]), markup.render_table(self.settings))


def tune(
    cases: CaseBase,
    recommender: Recommender | None = None,
    *,
    locked: Iterable[str] = (),
    protocol: LeaveOneOut | None = None,
    trials: int | None = None,
    seed: int = 0,
) -> Tuning:
    """Search by CMA-ES for the settings with the best mean MAP.

    Each search excludes a third of the customers, and is validated on that third. A small case base is cross-validated
    on all three folds, and its suggestion comes from a final search on all cases.

    Parameters
    ----------
    cases : CaseBase
        The cases for the search and its validation.
    recommender : Recommender, optional
        The initial settings; by default `Hybrid()`.
    locked : list of str
        Settings to keep fixed, such as "beta", "industry" or "weights".
    protocol : LeaveOneOut, optional
        By default one that suits the cases.
    trials : int, optional
        How many settings each search tries.
    seed : int
        Seeds the folds and the search.

    Returns
    -------
    Tuning

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> tuning = bz.tune(bz.sample(), bz.CaseBased(), locked=["weights"], protocol=bz.LeaveOneOut([2]), trials=12)
    >>> tuning.settings["setting"].tolist()
    ['neighbours', 'sharpness']
    """
    current = require_recommender(Hybrid() if recommender is None else recommender, "recommender")
    current.check(require_items(cases))
    free = _list_free_settings(current, cases, normalize_ids(locked, "locked settings"))
    holdout = CrossValidator(cases, protocol, seed)
    training_sets = holdout.build_training_sets()
    if trials is None:
        trials = _SINGLE_SEARCH_TRIAL_COUNT if len(training_sets) == 1 else _PER_FOLD_TRIAL_COUNT
    trials = validate_integer("trials", trials, minimum=1)
    search_sets = training_sets if len(training_sets) == 1 else [*training_sets, cases]
    with track_progress("Searching", len(search_sets) + _VALIDATION_PROGRESS_WEIGHT) as step:
        jobs = [(training, current, free, holdout.protocol, trials, seed) for training in search_sets]
        best_recommenders = map_on_cluster(optimise_settings, jobs, step)
        gains = holdout.validate_recommenders(best_recommenders[: len(training_sets)], current)
    suggested = best_recommenders[-1]
    before = collect_tunables(current, cases)
    after = collect_tunables(suggested, cases)
    settings = pd.DataFrame(
        [(name, before[name].value, after[name].value) for name in free], columns=["setting", "current", "suggested"]
    )
    return Tuning(suggested, current, gains.over_current, gains.over_popular, settings)


def _list_free_settings(recommender: Recommender, cases: CaseBase, locked: list[str]) -> list[str]:
    """Return the names of the tunable settings that are not `locked`. An attribute's name locks its weight."""
    names = list(collect_tunables(recommender, cases))
    weights = [name for name in names if name.startswith(WEIGHT_PREFIX)]
    settings_by_lock = {name.removeprefix(WEIGHT_PREFIX): [name] for name in weights}
    settings_by_lock.update({name: [name] for name in names}, weights=weights)
    locked_names: set[str] = set()
    for name in locked:
        if name not in settings_by_lock:
            raise InputError(f"there is no setting {name!r} to lock. {suggest_spelling(name, settings_by_lock)}")
        locked_names.update(settings_by_lock[name])
    free = [name for name in names if name not in locked_names]
    if not free:
        raise InputError("there is nothing to tune: this recommender has no settings, or all are locked.")
    return free
