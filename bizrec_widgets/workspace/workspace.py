"""`Workspace`, the public facade over the state store, the job scheduler and the file store."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import Any, Self

from traitlets import Bunch, HasTraits

from bizrec_widgets.advice.engagement import Engagement
from bizrec_widgets.advice.redaction.policy import RedactionPolicy
from bizrec_widgets.attributes.measures import Measure
from bizrec_widgets.campaign.settings import CampaignSettings
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.evaluation.protocols.standard import LeaveOneOut, Protocol
from bizrec_widgets.io.loading import sample
from bizrec_widgets.io.serialization import is_saved_work
from bizrec_widgets.model.model import Model
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.workspace.commands import cases as case_commands
from bizrec_widgets.workspace.commands import comparison as comparison_commands
from bizrec_widgets.workspace.commands import engagements as engagement_commands
from bizrec_widgets.workspace.commands import redaction as redaction_commands
from bizrec_widgets.workspace.commands import sliders as slider_commands
from bizrec_widgets.workspace.jobs.comparison import Standing
from bizrec_widgets.workspace.jobs.comparison_runner import ComparisonRunner
from bizrec_widgets.workspace.jobs.live_evaluator import LiveEvaluator
from bizrec_widgets.workspace.jobs.scheduler import JobScheduler
from bizrec_widgets.workspace.jobs.tuner import SliderTuner
from bizrec_widgets.workspace.model_cache import ModelCache
from bizrec_widgets.workspace.persistence.file_store import FileStore
from bizrec_widgets.workspace.persistence.loading import load_state, load_state_or_defer_import
from bizrec_widgets.workspace.persistence.python_export import generate_python_code
from bizrec_widgets.workspace.state.history import State
from bizrec_widgets.workspace.state.shortlisting import Shortlisting
from bizrec_widgets.workspace.state.store import StateStore
from bizrec_widgets.workspace.state.work import Work
from bizrec_widgets.workspace.traits import CasesTrait, PublishedTrait, ViewTrait, WorkTrait


class Workspace(HasTraits):
    """The cases and all settings, shared by the panels. Set a trait or call a method, and every panel updates.

    Each change is validated, and is one undo step. Results are computed in the background, and `wait` blocks
    until they are current.

    Parameters
    ----------
    source : CaseBase, path or anything that `load` reads, optional
        The cases, or saved work. By default the sample.
    files : bool, default True
        If false, the panels offer only upload and download, and never touch this machine's files.
    ask : bool, default False
        If true, a file that needs the user's input becomes `pending_import` instead of raising `InputError`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> workspace = bz.Workspace(bz.sample())
    >>> workspace.adjust(weights={"industry": 0.5}, beta=0.8)
    >>> workspace.wait().result.recommenders["Hybrid"].beta
    0.8
    """

    cases = CasesTrait(help="The case base.")
    protocol = WorkTrait[LeaveOneOut](help="The leave-one-out protocol that evaluates the sliders.")
    hybrid = WorkTrait[Any](help="The hybrid that the sliders set.")
    baseline = WorkTrait[Hybrid | None](help="A pinned hybrid to compare with, or None.")
    locked = WorkTrait[tuple[str, ...]](help="The sliders that `suggest` does not tune.")
    comparison = WorkTrait[Mapping[str, Recommender]](help="The recommenders of the Compare panel, by name.")
    following = WorkTrait[Mapping[str, str]](help="For each row that is linked to the sliders, the part it copies.")
    comparison_protocol = WorkTrait[Protocol | None](help="The comparison's protocol; None for the sliders' protocol.")
    metrics = WorkTrait[tuple[str, ...]](help="The comparison's metrics. The first ranks the recommenders.")
    rejected_clusters = WorkTrait[tuple[tuple[str, ...], ...]](help="Mined clusters that the analyst rejected.")
    superseded_clusters = WorkTrait[tuple[tuple[str, ...], ...]](help="Clusters that an edited version replaces.")
    dismissed_twins = WorkTrait[tuple[tuple[str, ...], ...]](help="Groups of similar names that are not duplicates.")
    shortlisting = WorkTrait[Shortlisting](help="The sliders of the Diversity panel.")
    engagements = WorkTrait[Mapping[str, Engagement]](help="All engagements, by name.")
    engagement_name = WorkTrait[str](help="The name of the current engagement.")
    engagement = WorkTrait[Engagement](help="The current engagement.")
    adviser = WorkTrait[str](help="The recommender that advises: 'Auto', 'Hybrid' or a name in the comparison.")
    redaction_policy = WorkTrait[RedactionPolicy](help="The items that the firm has released or withheld.")
    campaign = WorkTrait[CampaignSettings](help="The length, the order and the rules of the campaign's lists.")

    selected_case = ViewTrait[str | None](help="The id of the case that the panels highlight, or None.")
    open_case = ViewTrait[str | None](help="The id of the case that is open in the Data panel, or None.")
    what_if = ViewTrait[Engagement | None](help="The query that Graph shows instead of the engagement, or None.")

    result = PublishedTrait[Any](help="The latest result for the sliders, or None before the first.")
    standing = PublishedTrait[Any](help="The comparison's results so far.")
    suggestion = PublishedTrait[Any](help="The `Tuning` that `suggest` found, or None.")
    pending_import = PublishedTrait[Any](help="A `PendingImport` that needs the user's input, or None.")
    progress = PublishedTrait[Any](help="For each worker with a long-running job, its label and the fraction done.")
    error = PublishedTrait[str](help="The message on the banner. The next transaction clears it.")
    closed = PublishedTrait[bool](help="Whether `close` has been called.")

    def __init__(self, source: Any = None, *, files: bool = True, ask: bool = False) -> None:
        super().__init__()
        source = sample() if source is None else source
        state, pending_import = load_state_or_defer_import(source) if ask else (load_state(source), None)
        self.files = files
        self.store = StateStore(state, self._forward_change, self._on_state_change, has_cases=pending_import is None)
        self.scheduler = JobScheduler(self.store)
        self.file_store = FileStore(self.store)
        self.live_evaluator = LiveEvaluator(self.store, self.scheduler)
        self.comparison_runner = ComparisonRunner(self.store, self.scheduler, self.live_evaluator)
        self.tuner = SliderTuner(self.store, self.scheduler)
        self._model_cache = ModelCache()
        self.store.publish(pending_import=pending_import, standing=Standing(None, {}), closed=False)
        self.live_evaluator.evaluate_sliders()

    @property
    def work(self) -> Work:
        """All settings, as one immutable value."""
        return self.store.work

    @property
    def graph_query(self) -> Engagement:
        """The query that Graph shows: `what_if`, or else the current engagement."""
        return self.engagement if self.what_if is None else self.what_if

    @property
    def file(self) -> Path | None:
        """The file that this work was opened from or last saved to, if any."""
        return self.store.state.file.path

    @property
    def unsaved(self) -> bool:
        """Whether the cases or the work have changed since they were opened, saved or downloaded."""
        return self.file_store.has_unsaved_changes

    def act(self, label: str = "", drag: Hashable = None) -> AbstractContextManager[None]:
        """Return a context manager for a transaction: one undo step, rolled back if the block raises.

        Parameters
        ----------
        label : str, optional
            The label that the Undo button shows.
        drag : hashable, optional
            Consecutive transactions with the same value are merged into one undo step.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> with workspace.act("Try a higher β"):
        ...     workspace.pin()
        ...     workspace.adjust(beta=0.8)
        >>> workspace.undo()
        >>> workspace.baseline, workspace.hybrid.beta
        (None, 0.3)
        """
        return self.store.start_transaction(label, drag)

    def change(self, **values: object) -> None:
        """Set several traits in one transaction.

        Parameters
        ----------
        **values
            The new values, by the names of their traits.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.change(comparison_protocol=bz.HoldOutItem(), metrics="hit@5")
        >>> workspace.metrics
        ('hit@5',)
        """
        self.store.update(**values)

    def undo(self) -> None:
        """Undo the last transaction.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.adjust(beta=0.8)
        >>> workspace.undo()
        >>> workspace.hybrid.beta
        0.3
        """
        self.store.undo()

    def redo(self) -> None:
        """Redo the last undone transaction.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.adjust(beta=0.8)
        >>> workspace.undo()
        >>> workspace.redo()
        >>> workspace.hybrid.beta
        0.8
        """
        self.store.redo()

    def open(self, source: Any, *, remember_file: bool = True, **options: Any) -> None:
        """Load other cases with default settings, or resume saved work.

        Parameters
        ----------
        source : CaseBase, path or anything that `load` reads
            The cases, or saved work.
        remember_file : bool, default True
            Whether `save` writes back to the saved work that was opened. Pass False for a temporary file.
        **options
            Passed to `load`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.open("travel")
        >>> workspace.cases.name
        'travel'
        """
        state = load_state(source, remember_file, **options)
        with self.store.start_transaction():
            case_commands.open_state(self.store, state)
            if is_saved_work(source):  # No file stores an import's options, so an import is unsaved.
                self.file_store.mark_saved()

    def revise(self, cases: CaseBase) -> None:
        """Replace the cases with an edited case base or a newer export, and keep the settings that still apply.

        Parameters
        ----------
        cases : CaseBase
            The new case base.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.adjust(beta=0.8)
        >>> workspace.revise(workspace.cases.without(["c17"]))
        >>> len(workspace.cases), workspace.hybrid.beta
        (81, 0.8)
        """
        case_commands.replace_cases(self.store, cases)

    def revert(self) -> None:
        """Undo all steps up to and including the last change of the cases. `redo` restores them.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.open("travel")
        >>> workspace.revert()
        >>> workspace.cases.name
        'bi_consultancy'
        """
        self.store.revert_cases()

    def merge_items(self, keep: str, others: Iterable[str]) -> None:
        """Merge items into one, in the cases, the engagements and the reviewed clusters.

        Parameters
        ----------
        keep : str
            The id of the target item.
        others : iterable of str
            The ids of the items to merge into it.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.engagement = bz.Engagement(accepted=["Year"])
        >>> workspace.merge_items("Month", ["Year"])
        >>> workspace.engagement.accepted
        ('Month',)
        """
        case_commands.merge_items(self.store, keep, others)

    def merge_values(self, column: str, keep: str, others: Iterable[str]) -> None:
        """Merge values of a column into one, in the cases, the engagements and the similarity table.

        Parameters
        ----------
        column : str
            The column of the cases.
        keep : str
            The target value.
        others : iterable of str
            The values to merge into it.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.merge_values("process", "Sales", ["Finance"])
        >>> "Finance" in set(workspace.cases.cases["process"])
        False
        """
        case_commands.merge_values(self.store, column, keep, others)

    def dismiss_twins(self, *names: str) -> None:
        """Record that similar names are not duplicates, so that their merge is not suggested again.

        Parameters
        ----------
        *names : str
            The items or values.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.dismiss_twins("Year", "Month")
        >>> workspace.dismissed_twins
        (('Month', 'Year'),)
        """
        case_commands.dismiss_duplicates(self.store, names)

    def select(self, case_id: str | None) -> None:
        """Select the case that the panels highlight.

        Parameters
        ----------
        case_id : str or None
            The case's id, or None to clear the selection.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.select("c17")
        >>> workspace.selected_case
        'c17'
        """
        self.store.update(selected_case=case_id)

    def read_case(self, case_id: str | None) -> None:
        """Open a case in the Data panel, and select it.

        Parameters
        ----------
        case_id : str or None
            The case, or None to close the one that is open.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.read_case("c17")
        >>> workspace.open_case
        'c17'
        """
        case_commands.set_open_case(self.store, case_id)

    def adjust(self, weights: Mapping[str, float] | None = None, **settings: float | None) -> None:
        """Set the given sliders, and leave the others unchanged.

        Parameters
        ----------
        weights : mapping, optional
            Weights by attribute.
        **settings
            Other sliders by name: `neighbours`, `sharpness`, `restart`, `beta` and `threshold`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.adjust(weights={"industry": 0.5}, restart=0.2)
        >>> workspace.hybrid.second.restart
        0.2
        """
        slider_commands.adjust_sliders(self.store, weights, settings)

    def apply(self, hybrid: Hybrid) -> None:
        """Set all sliders and switches from a hybrid.

        Parameters
        ----------
        hybrid : Hybrid
            A hybrid of `CaseBased` and `RandomWalk`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.apply(bz.Hybrid(beta=0.5))
        >>> workspace.hybrid.beta
        0.5
        """
        slider_commands.set_hybrid(self.store, hybrid)

    def set_measure(self, attribute: str, measure: Measure | None) -> None:
        """Override the similarity measure of one attribute.

        Parameters
        ----------
        attribute : str
            The column.
        measure : SimilarityTable, SimilarityCurve or None
            A table of pairs for a category, or a curve for a number. None restores the attribute's own measure.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.set_measure("industry", bz.SimilarityTable({("Food", "Energy"): 0.8}))
        >>> workspace.hybrid.first.measures["industry"].pairs
        (('Energy', 'Food', 0.8),)
        """
        slider_commands.set_measure(self.store, attribute, measure)

    def reset(self) -> None:
        """Reset the sliders to their defaults. Switches, accepted clusters and similarity tables are kept.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.adjust(beta=0.8)
        >>> workspace.reset()
        >>> workspace.hybrid == bz.Hybrid()
        True
        """
        slider_commands.reset_sliders(self.store)

    def pin(self) -> None:
        """Store the current hybrid as `baseline`, which later settings are compared with.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.pin()
        >>> workspace.baseline == workspace.hybrid
        True
        """
        slider_commands.pin_baseline(self.store)

    def suggest(self) -> None:
        """Tune the unlocked sliders in the background. The result is published as `suggestion`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.suggest()
        >>> workspace.cancel()  # Or `workspace.wait()`, and then `workspace.apply_suggestion()`.
        """
        self.tuner.start()

    def apply_suggestion(self) -> None:
        """Set the unlocked sliders to their suggested values.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.Workspace().apply_suggestion()
        Traceback (most recent call last):
        bizrec_widgets.errors.InputError: there is no suggestion. Call suggest(), and then wait().
        """
        slider_commands.apply_suggestion(self.store)

    def compare(self, recommenders: Mapping[str, Recommender] | None = None) -> None:
        """Add or replace recommenders in the comparison, and evaluate all rows that have no result.

        Parameters
        ----------
        recommenders : mapping, optional
            Recommenders by name. If omitted, rows that failed or were cancelled are retried.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.compare({"Neighbours": bz.UserKNN()})
        >>> "Neighbours" in workspace.wait().standing.result.recommenders
        True
        """
        with self.store.start_transaction("Change the comparison"):
            comparison_commands.add_recommenders(self.store, recommenders)
            if not recommenders:
                self.comparison_runner.clear_failures()
            self.store.defer(self.run_comparison)

    def run_comparison(self) -> None:
        """Start evaluating the rows that have no current result. Results are published as `standing`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.run_comparison()
        >>> workspace.wait().standing.missing
        {}
        """
        self.comparison_runner.run()

    def rename_recommender(self, old: str, new: str) -> None:
        """Rename a row of the comparison, keeping its order, its link to the sliders and its role as adviser.

        Parameters
        ----------
        old, new : str
            The current name, and an unused one.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.adviser = "Popular"
        >>> workspace.rename_recommender("Popular", "Best sellers")
        >>> workspace.adviser
        'Best sellers'
        """
        comparison_commands.rename_recommender(self.store, old, new)

    def remove_recommender(self, name: str) -> None:
        """Remove a row from the comparison. If it was the adviser, `Auto` replaces it.

        Parameters
        ----------
        name : str
            The name of the row.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.remove_recommender("Popular")
        >>> list(workspace.comparison)
        ['Hybrid', 'Case-based', 'Random walk']
        """
        comparison_commands.remove_recommender(self.store, name)

    def can_follow_sliders(self, name: str) -> bool:
        """Return whether a row of the comparison can be linked to the sliders.

        Parameters
        ----------
        name : str
            The name of the row.

        Returns
        -------
        bool
            True for a hybrid, a case-based recommender or a random walk.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.Workspace().can_follow_sliders("Popular")
        False
        """
        return comparison_commands.find_matching_part(self.work, name) is not None

    def follow_sliders(self, name: str, follow: bool = True) -> None:
        """Link a row of the comparison to the sliders, or unlink it.

        Parameters
        ----------
        name : str
            The name of the row.
        follow : bool, default True
            False unlinks the row, which keeps its current settings.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.follow_sliders("Hybrid", False)
        >>> workspace.adjust(beta=0.8)
        >>> workspace.comparison["Hybrid"].beta
        0.3
        """
        comparison_commands.set_following(self.store, name, follow)

    def new_engagement(self, name: str | None = None) -> None:
        """Add a blank engagement, and make it the current one.

        Parameters
        ----------
        name : str, optional
            By default the next of "Client 2", "Client 3" and so on.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.new_engagement("Bakery")
        >>> list(workspace.engagements)
        ['Client 1', 'Bakery']
        """
        engagement_commands.add_engagement(self.store, name)

    def switch_engagement(self, name: str) -> None:
        """Make another engagement the current one.

        Parameters
        ----------
        name : str
            One of `engagements`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.new_engagement("Bakery")
        >>> workspace.switch_engagement("Client 1")
        >>> workspace.engagement_name
        'Client 1'
        """
        engagement_commands.switch_engagement(self.store, name)

    def rename_engagement(self, name: str) -> None:
        """Rename the current engagement.

        Parameters
        ----------
        name : str
            An unused name.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.rename_engagement("Bakery")
        >>> list(workspace.engagements)
        ['Bakery']
        """
        engagement_commands.rename_engagement(self.store, name)

    def remove_engagement(self, name: str | None = None) -> None:
        """Delete an engagement. If it was the only one, a blank engagement replaces it.

        Parameters
        ----------
        name : str, optional
            By default the current engagement.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.new_engagement("Bakery")
        >>> workspace.remove_engagement("Client 1")
        >>> list(workspace.engagements)
        ['Bakery']
        """
        engagement_commands.remove_engagement(self.store, name)

    def keep_case(self, case_id: str) -> None:
        """Add the current client and its accepted items as a new case. No existing case changes.

        Parameters
        ----------
        case_id : str
            An unused case id.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.engagement = bz.Engagement({"process": "Sales"}, accepted=["Revenue"])
        >>> workspace.keep_case("new")
        >>> workspace.cases.items_of("new")
        ['Revenue']
        """
        engagement_commands.add_case_from_engagement(self.store, case_id)

    def update_case(self) -> None:
        """Write the current engagement's attributes and accepted items to its customer's case.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.engagement = bz.Engagement(accepted=["Orbits"], customer="c17")
        >>> workspace.update_case()
        >>> "Orbits" in workspace.cases.items_of("c17")
        True
        """
        engagement_commands.update_case_from_engagement(self.store)

    def release_items(self, items: Iterable[str]) -> None:
        """Allow reports and exported settings to disclose items, however few customers hold them.

        Parameters
        ----------
        items : iterable of str
            The ids or names of the items.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.release_items(["Revenue"])
        >>> workspace.redaction_policy.released_items
        ('Revenue',)
        """
        redaction_commands.release_items(self.store, items)

    def withhold_items(self, items: Iterable[str]) -> None:
        """Exclude items from reports and exported settings until they are released.

        Parameters
        ----------
        items : iterable of str
            The ids or names of the items.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.withhold_items(["Revenue"])
        >>> workspace.redaction_policy.withheld_items
        ('Revenue',)
        """
        redaction_commands.withhold_items(self.store, items)

    def release_catalogue(self, is_released: bool = True) -> None:
        """Release all current and future items, except those that are withheld or contain a client's name.

        Parameters
        ----------
        is_released : bool, default True
            False revokes the release. Items that were released singly stay released.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace("wholesale")
        >>> workspace.release_catalogue()
        >>> workspace.redaction_policy.is_catalogue_released
        True
        """
        redaction_commands.release_catalogue(self.store, is_released)

    def save(self, path: str | PathLike[str] | None = None, overwrite: bool = False) -> Path:
        """Write the cases and all work to a `.bizrec` file.

        Parameters
        ----------
        path : path, optional
            By default `file`, or else the name of the cases.
        overwrite : bool, default False
            Whether to replace a file that is not this work as it was last opened or saved.

        Returns
        -------
        Path
            The file.

        Examples
        --------
        >>> import tempfile, bizrec_widgets as bz
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     bz.Workspace().save(f"{directory}/March.bizrec").name
        'March.bizrec'
        """
        return self.file_store.save_work(path, overwrite)

    def saved_bytes(self) -> bytes:
        """Return the bytes that `save` would write, for a download, and mark the work as saved.

        Returns
        -------
        bytes
            The contents of a `.bizrec` file.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> b'"format": "bizrec"' in bz.Workspace().saved_bytes()
        True
        """
        return self.file_store.prepare_download()

    def settings_bytes(self) -> bytes:
        """Return the bytes that `export_settings` would write, for a download.

        Returns
        -------
        bytes
            The contents of a JSON file.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> b"Client" in bz.Workspace().settings_bytes()
        False
        """
        return self.file_store.serialize_settings()

    def export_settings(self, path: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write the settings and the knowledge tables to a JSON file, without cases or engagements.

        Parameters
        ----------
        path : path
            The JSON file to write.
        overwrite : bool, default False
            Whether to replace a file with other content.

        Returns
        -------
        Path
            The file.

        Examples
        --------
        >>> import tempfile, bizrec_widgets as bz
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     bz.Workspace().export_settings(f"{directory}/settings.json").name
        'settings.json'
        """
        return self.file_store.export_settings(path, overwrite)

    def import_settings(self, path: str | PathLike[str]) -> None:
        """Import exported settings and knowledge tables, omitting what does not apply to these cases.

        Parameters
        ----------
        path : path
            A file that `export_settings` wrote.

        Examples
        --------
        >>> import tempfile, bizrec_widgets as bz
        >>> sender, recipient = bz.Workspace(), bz.Workspace()
        >>> sender.adjust(beta=0.8)
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     recipient.import_settings(sender.export_settings(f"{directory}/settings.json"))
        >>> recipient.hybrid.beta
        0.8
        """
        self.file_store.import_settings(path)

    def as_python(self, loading: str) -> str:
        """Return a Python program that reproduces the results on screen.

        Parameters
        ----------
        loading : str
            The line of code that sets `cases`.

        Returns
        -------
        str
            Code that sets `calibration`, `comparison`, `advice`, `campaign` and `diversity`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.Workspace().as_python("cases = bz.sample()").splitlines()[2]
        'cases = bz.sample()'
        """
        return generate_python_code(self.cases, self.work, loading)

    def model(self, recommender: Recommender) -> Model:
        """Return a model of the cases, which shares its fit cache with the workspace's other models.

        Parameters
        ----------
        recommender : Recommender
            Equal recommenders give the same model.

        Returns
        -------
        Model
            It is fitted lazily, on the first query.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> len(bz.Workspace().model(bz.Popular()).recommend({"process": "Sales"}, n=3))
        3
        """
        with self.store.batch():
            return self._model_cache.get_model(recommender, self.cases)

    def wait(self, timeout: float | None = None) -> Self:
        """Block until all background jobs have finished, and raise the error of any that failed.

        Parameters
        ----------
        timeout : float, optional
            Seconds to wait for a worker before raising `TimeoutError`.

        Returns
        -------
        Workspace
            This workspace.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> "Hybrid" in bz.Workspace().wait().result.recommenders
        True
        """
        self.scheduler.wait(timeout)
        return self

    def cancel(self) -> None:
        """Cancel the long-running jobs. The sliders are still evaluated.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> workspace = bz.Workspace()
        >>> workspace.cancel()
        """
        self.scheduler.cancel_long_jobs()

    def close(self) -> None:
        """Cancel all jobs and free the caches. Panels that still show this workspace say that it is closed.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.Workspace().close()
        """
        with self.store.batch():
            self.scheduler.reset()
            self._model_cache.clear()
            self.store.publish(closed=True)

    def _forward_change(self, name: str, old_value: object, new_value: object) -> None:
        """Forward a change in the store to the handlers that `observe` registered."""
        self.notify_change(Bunch(name=name, old=old_value, new=new_value, owner=self, type="change"))

    def _on_state_change(self, previous_state: State) -> None:
        """Invalidate what was computed for other cases, and evaluate the sliders if their inputs changed."""
        has_new_cases = self.cases is not previous_state.cases
        if has_new_cases:
            self.scheduler.reset()
            self._model_cache.clear()
            self.store.publish(result=None, standing=Standing(None, {}), suggestion=None)
        has_new_protocol = self.protocol != previous_state.work.protocol
        if has_new_cases or has_new_protocol or self.work.calibration != previous_state.work.calibration:
            self.live_evaluator.evaluate_sliders()
