"""Align several recommenders' outcomes on the same folds and on the trials that all of them answered."""

from collections.abc import Mapping

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.errors import pluralize
from bizrec_widgets.evaluation.metrics import Metric
from bizrec_widgets.evaluation.protocols.standard import Level
from bizrec_widgets.evaluation.results.trials import Outcome, Trials


class AlignedOutcomes:
    """The outcomes of one experiment, aligned for comparison.

    A recommender that is refitted in folds trains on fewer cases than one under exact leave-one-out, and one that skips
    trials is not scored on them. Without alignment, either would bias the comparison.
    """

    def __init__(self, trials: Trials, outcomes: Mapping[str, Outcome]) -> None:
        self._trials = trials
        self._outcomes = outcomes
        self.fold_count = next((outcome.fold_count for outcome in outcomes.values() if outcome.fold_count), None)

    def stack_values(self, metric: Metric) -> Array:
        """Return [recommenders, trials]. If any outcome uses folds, all do; one that was not run in folds is NaN."""
        outcomes: list[Outcome | None] = list(self._outcomes.values())
        if self.fold_count:
            outcomes = [outcome if outcome.fold_count else outcome.fold_outcome for outcome in self._outcomes.values()]
        return self._stack_outcomes(outcomes, metric)

    def stack_exact_values(self, metric: Metric) -> Array:
        """Return [recommenders, trials]: the values without folds, or NaN for a recommender that has none."""
        return self._stack_outcomes(
            [None if outcome.fold_count else outcome for outcome in self._outcomes.values()], metric
        )

    def _stack_outcomes(self, outcomes: list[Outcome | None], metric: Metric) -> Array:
        """Return [recommenders, trials], with NaN for a missing outcome."""
        missing = np.full(len(self._trials), np.nan)
        return np.array([missing if outcome is None else outcome.values[metric] for outcome in outcomes])

    def find_shared_trials(self, values: Array, level: Level | None) -> Array:
        """Return a mask [trials] of those at `level` where every recommender has a value, ignoring any that has none
        there.
        """
        is_at_level = self._trials.get_level_mask(level)
        has_value = ~np.isnan(values) & is_at_level
        has_any_value = has_value.any(axis=1)
        return is_at_level & has_any_value.any() & has_value[has_any_value].all(axis=0)

    def find_shared_trials_per_level(self, values: Array) -> Array | None:
        """Return the union of `find_shared_trials` over all levels, or None if no value is missing."""
        if not np.isnan(values).any():
            return None
        shared = np.zeros(len(self._trials), bool)
        for level in self._trials.levels:
            shared |= self.find_shared_trials(values, level)
        return shared

    def describe_trials(self, shared: Array, level: Level | None) -> str:
        """Describe the compared trials and folds, such as "4 of 12 cases at verbosity 1"."""
        trials = self._trials
        compared_count = len(np.unique(trials.case_indices[shared]))
        scored_count = len(np.unique(trials.case_indices[trials.get_level_mask(level)]))
        text = pluralize(scored_count, "case")
        if compared_count < scored_count:
            text = f"{compared_count:,} of {text}"
        levels = ", ".join(str(trials.levels[index]) for index in np.unique(trials.level_indices[shared]))
        if levels and trials.protocol.has_task_levels:
            text += f" for {levels}"
        elif levels and trials.protocol.level_name:
            text += f" at {trials.protocol.level_name} {levels}"
        if self.fold_count:
            text += f", in the same {self.fold_count} folds"
        return text

    def collect_notes(self) -> list[str]:
        """Return notes on why the aligned values differ from each recommender's own."""
        answering = {name: outcome for name, outcome in self._outcomes.items() if outcome.is_answered.any()}
        notes = []
        if self.fold_count and any(outcome.fold_outcome for outcome in answering.values()):
            notes.append(
                f"Side by side, all are scored in the same {self.fold_count} folds. "
                "Exact leave-one-out learns from more cases, so its figures differ a little."
            )
        incomplete_names = [name for name, outcome in answering.items() if not outcome.is_answered.all()]
        if incomplete_names and len(answering) > 1:
            names = " and ".join(incomplete_names)
            note = f"Side by side, the queries that {names} cannot answer, such as empty ones, count for nobody."
            if any(not self._trials.count_by_level(answering[name].is_answered).all() for name in incomplete_names):
                note += " A table by level shows n/a where a method answers none, and compares the others there."
            notes.append(note)
        return notes
