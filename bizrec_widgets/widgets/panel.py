"""The base class of the panels, which build their widgets once per case base and draw the workspace state into them."""

from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import ipywidgets as widgets

from bizrec_widgets._utils import markup
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.evaluation.protocols.standard import Protocol
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.settings import Setting
from bizrec_widgets.widgets.controls.binding import Binding
from bizrec_widgets.widgets.controls.html import action
from bizrec_widgets.widgets.controls.layout import Control, close_widget_trees
from bizrec_widgets.widgets.controls.slider import Slider
from bizrec_widgets.widgets.view import View, render_style_element
from bizrec_widgets.workspace.equality import is_same_value
from bizrec_widgets.workspace.jobs.comparison import ComparisonEvaluator, Standing
from bizrec_widgets.workspace.jobs.job import Inputs, Job
from bizrec_widgets.workspace.jobs.scheduler import format_error_message
from bizrec_widgets.workspace.workspace import Workspace

_NOT_BUILT = object()


class Panel(View):
    """The base class of a workbench tab. A panel also works standalone.

    A subclass lists the traits that it `reads`, creates its widgets in `build`, and displays the state in `draw`. Only
    event handlers may change the state: those of the controls returned by `input`, `slider` and `button`, and those
    registered with `on`. Run slow computations with `job`. A panel on a hidden tab is not drawn until it is visible.

    Parameters
    ----------
    source : Workspace, CaseBase or path, optional
        A workspace to share, or the source of a new workspace. Defaults to the sample.
    host : Workbench, optional
        The workbench that shows this panel as a tab.

    Attributes
    ----------
    title : str
        The tab's title. By default the name of the class.
    reads : tuple of str
        The traits of the workspace that `draw` reads, besides the cases.
    stylesheet : Path or None
        The path of an additional CSS file.

    Examples
    --------
    >>> import bizrec_widgets as bz, ipywidgets
    >>> class Beta(bz.Panel):
    ...     reads = ("hybrid",)
    ...     def build(self):
    ...         self.label = ipywidgets.Label()
    ...         return [self.label]
    ...     def draw(self):
    ...         self.label.value = f"β is {self.workspace.hybrid.beta}"
    >>> panel = Beta()
    >>> panel.workspace.adjust(beta=0.8)
    >>> panel.label.value
    'β is 0.8'
    >>> panel.close()
    """

    title: ClassVar[str] = "Panel"
    reads: ClassVar[tuple[str, ...]] = ()
    stylesheet: ClassVar[Path | None] = None

    def __init_subclass__(cls, **options: Any) -> None:
        """Default `title` to the class name, and validate the trait names in `reads`."""
        super().__init_subclass__(**options)
        if "title" not in vars(cls):
            cls.title = cls.__name__
        trait_names = [*Workspace.class_trait_names(), "state", "file"]
        for name in cls.reads:
            if name not in trait_names:
                raise InputError(f"`reads`: the workspace has no trait {name!r}. {suggest_spelling(name, trait_names)}")

    def __init__(self, source: Any = None, *, host: View | None = None) -> None:
        self._jobs: dict[Hashable, Job[Any]] = {}
        self._comparison_evaluators: dict[str, ComparisonEvaluator] = {}
        self._persistent_widgets: list[widgets.Widget] = []
        super().__init__(source, host=host)
        self._bindings: list[Binding] = []
        self._memoized_results: dict[Hashable, tuple[Inputs, Any]] = {}
        self._requested_job_keys: set[Hashable] = set()
        self._quiet_job_keys: set[Hashable] = set()
        self._build_key: object = _NOT_BUILT
        self._is_built = False
        self._is_visible = True
        self._input_error_message = ""
        if self.stylesheet is not None:
            self._frame_widgets.insert(
                0, widgets.HTML(render_style_element(self.stylesheet.read_text(encoding="utf-8")))
            )
        self.on("run-again", lambda _: self._retry_jobs())
        with self.workspace.store.lock_for_drawing():
            self.setup()
            self._persistent_widgets = [
                value
                for value in vars(self).values()
                if isinstance(value, widgets.DOMWidget) and value is not self.host
            ]
            self._persistent_bindings = list(self._bindings)
            self._subscribe_to_workspace()

    def setup(self) -> None:
        """Create the attributes and widgets that persist across rebuilds. Called once."""

    def built_from(self) -> object:
        """Return the value that `build` depends on. The panel is rebuilt whenever it changes."""
        return self.workspace.cases

    def build(self) -> list[widgets.Widget]:
        """Return the panel's widgets, or raise `InputError` if the case base does not support this panel."""
        raise NotImplementedError

    def draw(self) -> None:
        """Display the state in the widgets. Called after a trait in `reads` changes, after an event and after a job."""

    def input(
        self,
        field: widgets.Widget,
        read: Callable[[], Any],
        write: Callable[[Any], object],
        help: str = "",
        *beside: widgets.Widget,
    ) -> Control:
        """Bind an input widget to the state. It displays `read()`, and each entry calls `write(value)` in one
        transaction.

        If `write` raises `InputError`, the message is displayed under the field, and the typed text is preserved.

        Parameters
        ----------
        field : Widget
            Any input with a `value`.
        read : callable
            Returns the value from the workspace.
        write : callable
            Receives the entered value and updates the workspace.
        help : str, optional
            The tooltip of the help icon.
        *beside : Widget
            Widgets to display to the right of the field.

        Returns
        -------
        Control
            The field, with its help and its message.

        Examples
        --------
        >>> import bizrec_widgets as bz, ipywidgets
        >>> class Mine(bz.Panel):
        ...     def build(self):
        ...         workspace = self.workspace
        ...         name = ipywidgets.Text(description="Client", continuous_update=False)
        ...         return [self.input(name, lambda: workspace.engagement_name, workspace.rename_engagement)]
        """
        control = Control(field, help, *beside)
        self._bindings.append(Binding(self, control, read, write))
        return control

    def slider(
        self, setting: Setting, read: Callable[[], float], write: Callable[[Any], object], *beside: widgets.Widget
    ) -> Control:
        """Bind a slider to the state, with the label, range and help of `setting`. A drag is one undo step.

        Parameters
        ----------
        setting : Setting
            The label, the range and the help.
        read : callable
            Returns the value from the workspace.
        write : callable
            Receives the entered value and updates the workspace.
        *beside : Widget
            Widgets to display to the right of the field.

        Returns
        -------
        Control
            The slider, with its help and its message.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> class Mine(bz.Panel):
        ...     def build(self):
        ...         workspace = self.workspace
        ...         setting = bz.Setting("β", "The lowest case-based share.", (0, 1, 0.01), (0, 1))
        ...         set_beta = lambda beta: workspace.adjust(beta=beta)
        ...         return [self.slider(setting, lambda: workspace.hybrid.beta, set_beta)]
        """
        return self.input(Slider(setting, read()), read, write, setting.help, *beside)

    def local[W: widgets.Widget](self, field: W) -> W:
        """Register an input whose value is local to this panel. The value is not saved, and a change redraws.

        Parameters
        ----------
        field : Widget
            Any input with a `value`.

        Returns
        -------
        Widget
            The same input.

        Examples
        --------
        >>> import bizrec_widgets as bz, ipywidgets
        >>> class Mine(bz.Panel):
        ...     def build(self):
        ...         self.search = self.local(ipywidgets.Text(description="Find"))
        ...         return [self.search]
        """

        def on_value_change(_change: object) -> None:
            """Redraw, unless `draw` itself set the value."""
            with self.workspace.store.batch():
                if not self.workspace.store.is_drawing:
                    self.redraw()

        field.observe(on_value_change, "value")
        return field

    def job[T](
        self,
        function: Callable[..., T],
        *inputs: Any,
        worker: str = "edit",
        name: Hashable = None,
        quiet: bool = False,
    ) -> Job[T]:
        """Run `function(*inputs)` in the background whenever `inputs` change, and return the job.

        Call it in `draw`, which runs again when the job ends. A job that `draw` no longer requests is cancelled.

        Parameters
        ----------
        function : callable
            Must depend only on its arguments, and must not access widgets.
        *inputs
            The arguments of `function`. Data frames and arrays are compared by identity, other values by equality.
        worker : {"edit", "live", "slow", "learn"}
            The worker thread. "edit" and "live" are for short jobs, the others for long jobs.
        name : hashable, optional
            Distinguishes several uses of the same function.
        quiet : bool, default False
            If True, the panel does not display an `InputError` of the job, so that `draw` can.

        Returns
        -------
        Job
            Its `value` is None until the first run ends. `current` is True if `value` is the result for `inputs`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> class Mine(bz.Panel):
        ...     def draw(self):
        ...         findings = self.job(bz.audit, self.workspace.cases, worker="slow").value
        ...         self.label.value = "Checking…" if findings is None else f"{len(findings)} findings"
        """
        key = (_get_function_key(function), name)
        if key not in self._jobs:
            self._jobs[key] = Job(self.workspace.scheduler, worker, self.redraw)
        if quiet:
            self._quiet_job_keys.add(key)
        self._requested_job_keys.add(key)
        self._jobs[key].request(function, inputs)
        return self._jobs[key]

    def memo[T](self, function: Callable[..., T], *inputs: Any, name: Hashable = None) -> T:
        """Return `function(*inputs)`, calling it only if the inputs differ from those of the last call.

        Parameters
        ----------
        function : callable
            Called synchronously.
        *inputs
            The arguments of `function`. Data frames and arrays are compared by identity, other values by equality.
        name : hashable, optional
            Distinguishes several uses of the same function.

        Returns
        -------
        object
            The return value of `function` for `inputs`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> class Mine(bz.Panel):
        ...     def draw(self):
        ...         self.label.value = self.memo(repr, self.workspace.hybrid)
        """
        key = (_get_function_key(function), name)
        if key not in self._memoized_results or not is_same_value(self._memoized_results[key][0], inputs):
            self._memoized_results[key] = (inputs, function(*inputs))
        return self._memoized_results[key][1]

    def comparison(
        self,
        cases: CaseBase,
        protocol: Protocol,
        metrics: tuple[str, ...],
        recommenders: Mapping[str, Recommender],
        name: str = "",
        cache_mb: int = 200,
    ) -> Standing:
        """Compare recommenders in the background, and return the partial result. Call it in `draw`.

        Parameters
        ----------
        cases, protocol, metrics
            As for `Experiment`.
        recommenders : mapping
            The recommenders by row name.
        name : str, optional
            Distinguishes several comparisons of the same panel.
        cache_mb : int, default 200
            The cache size limit, in megabytes.

        Returns
        -------
        Standing
            The partial `result`, and in `missing` the reason for each row without one. `draw` runs on each update.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> class Mine(bz.Panel):
        ...     def draw(self):
        ...         workspace = self.workspace
        ...         standing = self.comparison(workspace.cases, workspace.protocol, ("map",), {"Linear": bz.Linear()})
        ...         self.label.value = str(standing.missing or standing.result)
        """
        if name not in self._comparison_evaluators:
            self._comparison_evaluators[name] = ComparisonEvaluator(
                self.workspace.scheduler, lambda _: self.redraw(), cache_mb
            )
        self._comparison_evaluators[name].request(cases, protocol, metrics, recommenders)
        return self._comparison_evaluators[name].standing

    def download_later(self, name: str, function: Callable[..., bytes], *inputs: Any) -> None:
        """Generate a file with `function(*inputs)` in the background, and then start its download in the browser.

        Parameters
        ----------
        name : str
            The file's name.
        function : callable
            Returns the file's bytes.
        *inputs
            The arguments of `function`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> class Mine(bz.Panel):
        ...     def export(self):
        ...         self.download_later("settings.json", self.workspace.settings_bytes)
        """

        def generate_and_download() -> None:
            """Runs in the worker thread."""
            content = function(*inputs)
            with self.workspace.store.batch():
                self.download(name, content)
                self.redraw()

        self.workspace.scheduler.workers["files"].submit((self, name), generate_and_download)

    def show_open_case(self) -> None:
        """Reveal the open case after a click on its link. Called on the first tab that reads `open_case`."""

    def set_tab_visible(self, is_visible: bool) -> None:
        """Record whether the panel's tab is the selected one, and redraw on a change."""
        if is_visible != self._is_visible:
            self._is_visible = is_visible
            self.redraw()

    def close(self) -> None:
        """Cancel the panel's jobs, and free its widgets and caches."""
        if self._is_open:
            with self.workspace.store.batch():
                self._discard_jobs()
                super().close()
                close_widget_trees(*self._persistent_widgets)
        super().close()

    def _should_redraw(self, changed_traits: set[str]) -> bool:
        return "cases" in changed_traits or not changed_traits.isdisjoint(self.reads)

    def _can_import(self) -> bool:
        return "pending_import" in self.reads

    def _can_display_case(self) -> bool:
        return "open_case" in self.reads

    def _open_case(self, case_id: str) -> None:
        """Open the case. A standalone panel also reveals it, since there is no workbench to select a tab."""
        super()._open_case(case_id)
        if self.host is None:
            self.show_open_case()

    def _draw_content(self) -> None:
        """Rebuild if `built_from()` changed, call `draw`, sync the inputs, and cancel jobs that were not requested."""
        if not self._is_visible:
            return
        self._requested_job_keys = set()
        if not is_same_value(self._build_key, self.built_from()):
            self._rebuild()
        if not self._is_built:
            return
        self._input_error_message = ""
        try:
            self.draw()
        except InputError as error:
            self._input_error_message = error.sentence
        self._sync_inputs()
        for key in self._jobs.keys() - self._requested_job_keys:
            self._jobs[key].reset()

    def _rebuild(self) -> None:
        """Replace the panel's widgets, and discard its jobs and memoized results."""
        self._build_key = self.built_from()
        self._is_built = False
        self._input_error_message = ""
        self._bindings = list(self._persistent_bindings)
        self._discard_jobs()
        self._memoized_results = {}
        try:
            if not self.workspace.store.has_cases and not self._can_import():
                raise InputError(
                    "the file has not been read yet. Open it in the Data panel, which asks how to read it."
                )
            if self.workspace.cases.schema.has_lost_measures and not self._can_import():
                raise InputError("no figures are shown while a measure is missing.")
            content = self.build()
        except InputError as error:
            self._input_error_message = error.sentence
            content = []
        else:
            self._is_built = True
        self.set_content(*content, keep=self._persistent_widgets)

    def _sync_inputs(self) -> None:
        """Drop the bindings of closed widgets, and update the others from the state."""
        self._bindings = [binding for binding in self._bindings if binding.control.field.comm is not None]
        for binding in self._bindings:
            binding.sync()

    def _render_error_messages(self) -> list[str]:
        """Return the HTML of the panel's input error, and of the messages about failed or cancelled jobs."""
        messages = [markup.render_notes([self._input_error_message])] if self._input_error_message else []
        jobs = {key: job for key, job in self._jobs.items() if key in self._requested_job_keys}
        errors = [
            format_error_message(job.error)
            for key, job in jobs.items()
            if job.error is not None and not (key in self._quiet_job_keys and isinstance(job.error, InputError))
        ]
        messages += [markup.render_tag("div", message, kind="bz-error") for message in dict.fromkeys(errors)]
        if any(job.stopped for job in jobs.values()):
            messages.append(markup.render_tag("div", "Stopped. ", action("Run again", "run-again"), kind="bz-note"))
        return list(messages)

    def _retry_jobs(self) -> None:
        """Reset failed and cancelled jobs, so that the next draw restarts them."""
        for job in self._jobs.values():
            job.reset()
        for evaluator in self._comparison_evaluators.values():
            evaluator.clear_failures()

    def _discard_jobs(self) -> None:
        """Cancel and drop all jobs and comparisons."""
        for job in self._jobs.values():
            job.reset()
        for evaluator in self._comparison_evaluators.values():
            evaluator.reset()
        self._jobs = {}
        self._comparison_evaluators = {}


def _get_function_key(function: Callable[..., object]) -> Hashable:
    """Return a hashable key that is stable across re-creations of the same lambda, bound method or partial."""
    function = getattr(function, "func", function)  # Unwrap a `functools.partial`.
    return getattr(function, "__code__", function)
