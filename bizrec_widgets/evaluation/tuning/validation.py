"""Validate fitted settings or similarity tables on held-out customers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, pluralize, validate_integer
from bizrec_widgets.evaluation.experiment import Experiment
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut
from bizrec_widgets.evaluation.results.significance import PairedComparison, compare_paired
from bizrec_widgets.recommenders.popular import Popular
from bizrec_widgets.scoring.recommender import Recommender, require_items

_FOLD_COUNT = 3
_MIN_SINGLE_FOLD_CUSTOMER_COUNT = 600  # A fold of this size suffices for validation.
_MAX_SCORED_CASE_COUNT = 6000


class ValidationGains(NamedTuple):
    """The gain in MAP on held-out customers, over the current recommender and over `Popular`."""

    over_current: PairedComparison
    over_popular: PairedComparison


@dataclass(frozen=True, repr=False)
class Suggestion:
    """A suggested recommender, with its gains on held-out customers."""

    recommender: Recommender
    current: Recommender
    over_current: PairedComparison
    over_popular: PairedComparison

    @property
    def gain(self) -> float:
        """The change in MAP from the current settings."""
        return self.over_current.gain

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the gain."""
        return self.over_current.gain_low, self.over_current.gain_high

    @property
    def beats_popular(self) -> bool:
        """Whether the gain over `Popular` is significant."""
        return self.over_popular.is_reliable_gain

    @property
    def reliable(self) -> bool:
        """Whether the gains over both the current settings and `Popular` are significant.

        Both are required because, on cases with no signal, settings can gain merely by approaching `Popular`.
        """
        return self.over_current.is_reliable_gain and self.beats_popular

    @property
    def advice(self) -> str:
        """A description of both gains, followed by a recommendation."""
        customers = pluralize(self.over_current.customers, "customer")
        return (
            f"On {customers} that the suggestion was not made from, MAP changes by {self.over_current.describe()}. "
            f"Against Popular it is {self.over_popular.describe()}. {self._format_recommendation()}"
        )

    def _format_recommendation(self) -> str:
        if self.reliable:
            return "Both gains are more than noise: apply it."
        if not self.beats_popular:
            return "There is no reliable gain over Popular: keep the current settings, or use Popular."
        if self.over_current.gain_high < 0:
            return "The change is a loss: keep the current settings."
        return "The change is within noise: keep the current settings."


class CrossValidator:
    """Grouped three-fold cross-validation. On a large case base only the first fold is used."""

    def __init__(self, cases: CaseBase, protocol: LeaveOneOut | None = None, seed: int = 0) -> None:
        self._cases = require_items(cases)
        self.protocol = LeaveOneOut.suited_to(cases) if protocol is None else protocol
        if not isinstance(self.protocol, LeaveOneOut):
            raise InputError(f"`protocol` must be a bz.LeaveOneOut, got {protocol!r}.")
        self._fold_of_case = cases.assign_folds(_FOLD_COUNT, validate_integer("seed", seed))
        has_items = cases.sizes > 0
        customer_counts = [
            len(np.unique(cases.groups[has_items & (self._fold_of_case == fold)])) for fold in range(_FOLD_COUNT)
        ]
        if min(customer_counts) == 0 or sum(customer_counts) < 2 * _FOLD_COUNT:
            raise InputError(
                "there are too few customers with items to search on some and judge on others. Add more cases."
            )
        self._validation_folds = range(1 if customer_counts[0] >= _MIN_SINGLE_FOLD_CUSTOMER_COUNT else _FOLD_COUNT)

    def build_training_sets(self) -> list[CaseBase]:
        """Return the cases outside each validation fold."""
        cases = self._cases
        return [cases.without(cases.case_ids[self._fold_of_case == fold]) for fold in self._validation_folds]

    def validate_recommenders(self, fitted: Sequence[Recommender], current: Recommender) -> ValidationGains:
        """Score each fold with its recommender from `fitted`, which is in the order of `build_training_sets`."""
        cases = self._cases
        protocol = self.protocol
        if len(cases) > _MAX_SCORED_CASE_COUNT:
            protocol = replace(protocol, sample=min(protocol.sample or _MAX_SCORED_CASE_COUNT, _MAX_SCORED_CASE_COUNT))
        by_fold = {f"fold {fold}": recommender for fold, recommender in enumerate(fitted)}
        result = Experiment(cases, protocol, cache_mb=0).run({"current": current, "popular": Popular(), **by_fold})
        values = result.like_for_like()
        case_indices = cases.positions(values.index)
        held_out_values = np.full(len(values), np.nan)
        for fold, name in enumerate(by_fold):
            in_fold = self._fold_of_case[case_indices] == fold
            held_out_values[in_fold] = values[name].to_numpy()[in_fold]
        groups = cases.groups[case_indices]
        return ValidationGains(
            over_current=compare_paired(held_out_values, values["current"].to_numpy(), groups),
            over_popular=compare_paired(held_out_values, values["popular"].to_numpy(), groups),
        )
