"""Evaluate a comparison with one job per recommender, so that results are published as they finish."""

from collections.abc import Callable, Mapping
from functools import partial
from threading import Lock
from typing import NamedTuple

from bizrec_widgets._utils.progress import Cancelled, track_progress
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError
from bizrec_widgets.evaluation.experiment import Experiment
from bizrec_widgets.evaluation.protocols.standard import Protocol
from bizrec_widgets.evaluation.results.result import Result
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.workspace.jobs.scheduler import JobScheduler

PENDING_STATUS = "evaluating…"
CANCELLED_STATUS = "cancelled"


class Standing(NamedTuple):
    """A comparison's partial result. `missing` maps each recommender without a current result to the reason."""

    result: Result | None
    missing: dict[str, str]


class _EvaluationConfig(NamedTuple):
    """The inputs that all results of a comparison share."""

    cases: CaseBase
    protocol: Protocol
    metrics: tuple[str, ...]
    requires_refit: bool  # If one recommender must be refitted in folds, all are also run in those folds.


class ComparisonEvaluator:
    """Evaluates recommenders by name. One whose settings change keeps its stale result until the new one is ready."""

    def __init__(self, scheduler: JobScheduler, publish: Callable[[Standing], None], cache_mb: int = 700) -> None:
        """`publish` is called inside a batch with each new `Standing`."""
        self._scheduler = scheduler
        self._publish = publish
        self._cache_mb = cache_mb
        self._experiment_lock = Lock()
        self._experiment: Experiment | None = None
        self._config: _EvaluationConfig | None = None
        self._recommenders: dict[str, Recommender] = {}
        self._results: dict[str, Result] = {}
        self._missing: dict[str, str] = {}
        self.standing = Standing(None, {})
        scheduler.tasks.add(self)

    def get_experiment(self, cases: CaseBase, protocol: Protocol) -> Experiment:
        """Return the experiment for `cases` and `protocol`. The most recent one is reused, with its caches."""
        with self._experiment_lock:
            experiment = self._experiment
            if experiment is None or experiment.cases is not cases or experiment.protocol != protocol:
                experiment = self._experiment = None  # Free the old caches first.
                experiment = self._experiment = Experiment(cases, protocol, cache_mb=self._cache_mb)
            return experiment

    def request(
        self, cases: CaseBase, protocol: Protocol, metrics: tuple[str, ...], recommenders: Mapping[str, Recommender]
    ) -> None:
        """Start evaluating those of `recommenders` that are new or changed."""
        with self._scheduler.notifier.batch():
            requires_refit = any(not recommender.subtracts for recommender in recommenders.values())
            config = _EvaluationConfig(cases, protocol, tuple(metrics), requires_refit)
            is_new_config = config != self._config
            if is_new_config:
                self._config = config
                self._results = {}
                self._missing = {}
            changed_names = [
                name for name, recommender in recommenders.items() if self._needs_evaluation(name, recommender)
            ]
            has_same_rows = list(recommenders) == list(self._recommenders) and not is_new_config
            if not changed_names and has_same_rows:
                return
            for name in [*(self._recommenders.keys() - recommenders.keys()), *changed_names]:
                self._scheduler.workers["slow"].cancel((self, name))
            self._recommenders = dict(recommenders)
            self._results = {name: result for name, result in self._results.items() if name in recommenders}
            self._missing = {name: reason for name, reason in self._missing.items() if name in recommenders}
            self._missing |= dict.fromkeys(changed_names, PENDING_STATUS)
            for name in sorted(changed_names, key=lambda name: not recommenders[name].subtracts):
                worker = self._scheduler.workers["edit" if name in self._results else "slow"]
                worker.submit((self, name), partial(self._evaluate_recommender, config, name, self._recommenders))
            # Stale results stay on screen during a drag. Publishing them again would only delay the new ones.
            if not (has_same_rows and all(name in self._results for name in changed_names)):
                self._publish_standing()

    def clear_failures(self) -> None:
        """Let the next request retry the recommenders that failed or were cancelled."""
        with self._scheduler.notifier.batch():
            self._missing = {name: reason for name, reason in self._missing.items() if reason == PENDING_STATUS}

    def mark_stopped(self) -> None:
        """Mark the pending recommenders as cancelled."""
        pending_names = [name for name, reason in self._missing.items() if reason == PENDING_STATUS]
        for name in pending_names:
            self._missing[name] = CANCELLED_STATUS
            self._results.pop(name, None)
        if pending_names:
            self._publish_standing()

    def reset(self) -> None:
        """Cancel the pending jobs, and free the results and the caches."""
        for name in self._recommenders:
            self._scheduler.workers["slow"].cancel((self, name))
            self._scheduler.workers["edit"].cancel((self, name))
        self._config = None
        self._experiment = None
        self._results = {}
        self._missing = {}
        self.standing = Standing(None, {})

    def _needs_evaluation(self, name: str, recommender: Recommender) -> bool:
        """Return whether `recommender` has changed, or has neither a result nor an entry in `_missing`."""
        return self._recommenders.get(name) != recommender or (name not in self._results and name not in self._missing)

    def _evaluate_recommender(
        self, config: _EvaluationConfig, name: str, recommenders: Mapping[str, Recommender]
    ) -> None:
        """Evaluate `recommenders[name]` in a worker thread."""
        recommender = recommenders[name]
        outcome: Result | str
        try:
            with track_progress(f"Evaluating {name}", 1):
                experiment = self.get_experiment(config.cases, config.protocol)
                outcome = experiment.run({name: recommender}, config.metrics, beside=list(recommenders.values()))
        except Cancelled:
            raise
        except InputError as error:
            outcome = f"not run, since {error}"
        # A custom recommender may raise anything, and must not stop the others.
        except BaseException as error:
            outcome = f"failed with {error!r}"
        with self._scheduler.notifier.batch():
            if config == self._config and name in self._recommenders:
                self._record_outcome(name, recommender, outcome)

    def _record_outcome(self, name: str, recommender: Recommender, outcome: Result | str) -> None:
        """Store a result or a failure message. A stale result is kept only while a newer one is pending."""
        is_current = self._recommenders[name] == recommender
        if is_current and isinstance(outcome, str):
            self._missing[name] = outcome
            self._results.pop(name, None)
        elif isinstance(outcome, str):
            return
        elif is_current:
            self._missing.pop(name, None)
            self._results[name] = outcome
        elif self._missing.get(name) == PENDING_STATUS:
            self._results[name] = outcome
        self._publish_standing()

    def _publish_standing(self) -> None:
        """Publish the available results, in row order."""
        results = {name: self._results[name] for name in self._recommenders if name in self._results}
        self.standing = Standing(Result.joined(results) if results else None, dict(self._missing))
        self._publish(self.standing)
