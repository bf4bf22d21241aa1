"""Tune the sliders in the background."""

from functools import partial

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut
from bizrec_widgets.evaluation.tuning.search import tune
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.workspace.jobs.scheduler import JobScheduler
from bizrec_widgets.workspace.state.store import StateStore

type _TuningInputs = tuple[CaseBase, Hybrid, tuple[str, ...], LeaveOneOut]


class SliderTuner:
    """Searches for better values of the unlocked sliders, and publishes `suggestion`."""

    def __init__(self, store: StateStore, scheduler: JobScheduler) -> None:
        self._store = store
        self._scheduler = scheduler
        self._suggestion_inputs: _TuningInputs | None = None

    @property
    def is_suggestion_stale(self) -> bool:
        """Whether the sliders, their locks or the protocol have changed since the suggestion was requested."""
        return self._store.published.get("suggestion") is not None and self._suggestion_inputs != self._get_inputs()

    def start(self) -> None:
        """Clear `suggestion`, and submit a search from the current settings."""
        inputs = self._get_inputs()
        self._store.publish(suggestion=None)
        self._scheduler.workers["learn"].submit(self, partial(self._search, inputs))

    def _get_inputs(self) -> _TuningInputs:
        work = self._store.work
        return self._store.cases, work.hybrid, work.locked, work.protocol

    def _search(self, inputs: _TuningInputs) -> None:
        """Tune, and publish the result unless the cases have changed meanwhile."""
        cases, hybrid, locked, protocol = inputs
        tuning = tune(cases, hybrid, locked=locked, protocol=protocol)
        with self._store.batch():
            if cases is self._store.cases:
                self._suggestion_inputs = inputs
                self._store.publish(suggestion=tuning)
