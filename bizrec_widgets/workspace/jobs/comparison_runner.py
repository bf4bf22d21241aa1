"""Evaluate the comparison that the state store holds."""

from bizrec_widgets.evaluation.experiment import Experiment
from bizrec_widgets.evaluation.protocols.standard import Protocol
from bizrec_widgets.workspace.jobs.comparison import ComparisonEvaluator
from bizrec_widgets.workspace.jobs.live_evaluator import LiveEvaluator
from bizrec_widgets.workspace.jobs.scheduler import JobScheduler
from bizrec_widgets.workspace.state.store import StateStore


class ComparisonRunner:
    """Evaluates `Work.comparison`, and publishes `standing`."""

    def __init__(self, store: StateStore, scheduler: JobScheduler, live_evaluator: LiveEvaluator) -> None:
        self._store = store
        self._live_evaluator = live_evaluator
        self._evaluator = ComparisonEvaluator(scheduler, lambda standing: store.publish(standing=standing))

    @property
    def protocol(self) -> Protocol:
        """`Work.comparison_protocol`, or by default the sliders' protocol."""
        return self._store.work.comparison_protocol or self._live_evaluator.protocol

    @property
    def experiment(self) -> Experiment:
        """The experiment that produces `standing`, with its trials and rankings."""
        return self._evaluator.get_experiment(self._store.cases, self.protocol)

    def run(self) -> None:
        """Start evaluating the rows that have no current result."""
        work = self._store.work
        self._evaluator.request(self._store.cases, self.protocol, work.metrics, work.comparison)

    def clear_failures(self) -> None:
        """Let the next `run` retry the rows that failed or were cancelled."""
        self._evaluator.clear_failures()
