"""The base class of `Workbench` and `Panel`: the header, and the dispatch of browser events to transactions."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from threading import current_thread, main_thread
from typing import Any, NamedTuple, Self

import ipywidgets as widgets
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.cases import editing
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.widgets.controls.bridge import Bridge, Message
from bizrec_widgets.widgets.controls.buttons import ButtonRegistry
from bizrec_widgets.widgets.controls.hosts import preload_vega
from bizrec_widgets.widgets.controls.html import OPEN_CASE, Html, action
from bizrec_widgets.widgets.controls.layout import Control, close_widget_trees, iter_widget_tree, replace_children
from bizrec_widgets.widgets.controls.script import STATIC_DIRECTORY
from bizrec_widgets.widgets.header import render_case_card, render_header
from bizrec_widgets.widgets.reruns import close_previous_cell_views
from bizrec_widgets.workspace.workspace import Workspace

_HEADER_TRAITS = {"state", "saved_state", "file", "progress", "error", "closed", "open_case", "pending_import"}


class _Confirmation(NamedTuple):
    """A pending confirmation dialog."""

    question: str
    confirm_label: str
    on_confirm: Callable[[], object]


class View(widgets.VBox):
    """A box that displays a workspace. A view with a `host` is nested in that view, and has no title bar."""

    def __init__(self, source: Any = None, *, host: View | None = None) -> None:
        """`source` is a workspace to share, or a case base or a path from which to create one."""
        self._is_open = False  # ipywidgets calls `close` on garbage collection, even if `__init__` raised.
        preload_vega()
        self.workspace = source if isinstance(source, Workspace) else Workspace(source, ask=self._can_import())
        self.owns_workspace = self.workspace is not source
        self.host = host
        super().__init__(_dom_classes=["bz-view"] if host else ["bz", "bz-view"])
        self._is_open = True
        self._buttons = ButtonRegistry()
        self._confirmation: _Confirmation | None = None
        self._notices: list[str] = []
        self._invalid_control: Control | None = None
        # The state to which the confirmation, the notices and the validation error apply.
        self._messages_state: object = None
        self._last_polled_revision = 0
        self._handlers: dict[str, Callable[[str], object]] = {}
        self._register_shared_actions()
        self._bridge = Bridge(self._on_browser_message, framed=host is None)
        self._header = Html()
        self._frame_widgets: list[widgets.Widget] = [self._bridge, self._header]
        if host is None:
            close_previous_cell_views(self)
            styles = markup.render_stylesheet() + render_style_element(
                STATIC_DIRECTORY.joinpath("widgets.css").read_text(encoding="utf-8")
            )
            self._frame_widgets.insert(0, widgets.HTML(styles))

    def wait(self, timeout: float | None = None) -> Self:
        """Block until background jobs have finished and the view displays the current state.

        Parameters
        ----------
        timeout : float, optional
            Seconds to wait for a worker before raising `TimeoutError`.

        Returns
        -------
        Panel or Workbench
            This view.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> panel = bz.Calibrate().wait()
        >>> panel.workspace.scheduler.is_busy
        False
        >>> panel.close()
        """
        self.workspace.wait(timeout)
        return self

    def close(self) -> None:
        """Close the view and its widgets, and the workspace if the view owns it."""
        if self._is_open:
            with self.workspace.store.batch():
                self._is_open = False
                self.workspace.store.remove_listener(self._on_workspace_change)
                if self.owns_workspace:
                    self.owns_workspace = False
                    self.workspace.close()
                close_widget_trees(*self._frame_widgets, *self.children, self.layout)
                self.set_trait("children", ())
        super().close()

    def on(self, name: str, handler: Callable[[str], object]) -> None:
        """Register `handler(key)` to run in one transaction when an `action` called `name` is clicked in the view.

        Parameters
        ----------
        name : str
            The action's name.
        handler : callable
            Receives the `key` of the clicked action, as a string.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> class Mine(bz.Panel):
        ...     def setup(self):
        ...         self.on("select", self.workspace.select)
        """
        self._handlers[name] = self.gesture(handler)

    def click(self, name: str, key: object = "") -> None:
        """Call the handler of the action `name` with `key`, as a click in the browser does."""
        if name not in self._handlers:
            raise InputError(f"`name`: the action {name!r} has no handler. {suggest_spelling(name, self._handlers)}")
        self._handlers[name](str(key))

    def button(
        self, text: str, explanation: str, act: Callable[[], object], primary: bool = False, at: Control | None = None
    ) -> widgets.Button:
        """Return a button that calls `act` in one transaction.

        Parameters
        ----------
        text, explanation : str
            Its label and its tooltip.
        act : callable
            The click handler.
        primary : bool, default False
            Whether the button has the primary style.
        at : Control, optional
            The control under which an `InputError` is displayed. Defaults to the error banner.

        Returns
        -------
        ipywidgets.Button
            The button.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> class Mine(bz.Panel):
        ...     def build(self):
        ...         return [self.button("Pin", "Keep these settings as the baseline.", self.workspace.pin)]
        """
        return self._buttons.create_button(
            text, explanation, partial(self.run_handler, act, text, error_control=at), primary
        )

    def gesture(self, handler: Callable[..., object], label: str = "") -> Callable[..., None]:
        """Wrap `handler` in a callback that runs it in one transaction, displays any error and redraws the view.

        Parameters
        ----------
        handler : callable
            Receives the callback's arguments.
        label : str, optional
            The name of the transaction in the Undo button's tooltip.

        Returns
        -------
        callable
            The callback.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> class Mine(bz.Panel):
        ...     def build(self):
        ...         from bizrec_widgets.widgets import ChartHost
        ...         return [ChartHost(self.gesture(self.workspace.select))]
        """

        def handle_event(*arguments: object) -> None:
            self.run_handler(partial(handler, *arguments), label)

        return handle_event

    def run_handler(
        self,
        handler: Callable[[], object],
        label: str = "",
        drag_id: Hashable = None,
        error_control: Control | None = None,
    ) -> Exception | None:
        """Clear the previous event's messages, and call `handler` in one transaction named `label`.

        Return the exception that it raised, or None. An `InputError` is displayed under `error_control`, if given.
        Consecutive calls with the same `drag_id` form one undo step.
        """
        with self.workspace.store.batch():
            self._clear_messages()
            if error_control is not None:
                error_control.message = ""
            self.redraw()
            try:
                with self.workspace.act(label, drag_id):
                    handler()
            except Exception as error:  # ipywidgets would not display an exception from a callback.
                self._show_handler_error(error, error_control)
                return error
            self._messages_state = self.workspace.store.state
            return None

    def confirm(self, question: str, yes: str, then: Callable[[], object]) -> None:
        """Open a confirmation dialog. It closes if the state changes before the user answers.

        Parameters
        ----------
        question, yes : str
            The question, and the label of the confirm button.
        then : callable
            Called in one transaction if the user confirms.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> class Mine(bz.Panel):
        ...     def remove(self):
        ...         self.confirm("Remove this client?", "Remove it", self.workspace.remove_engagement)
        """
        self._confirmation = _Confirmation(question, yes, then)
        self._messages_state = self.workspace.store.state
        self.redraw()

    def notify(self, text: str) -> None:
        """Display a notice until the next event or state change.

        Parameters
        ----------
        text : str
            The text of the notice.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> class Mine(bz.Panel):
        ...     def save(self):
        ...         self.notify(f"Saved as {self.workspace.save()}.")
        """
        self._notices.append(text)
        self._messages_state = self.workspace.store.state
        self.redraw()

    def download(self, name: str, content: bytes) -> None:
        """Start a file download in the browser.

        Parameters
        ----------
        name : str
            The file's name.
        content : bytes
            The file's content.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> class Mine(bz.Panel):
        ...     def export(self):
        ...         self.download("work.bizrec", self.workspace.saved_bytes())
        """
        self._bridge.download(name, content)

    def show_tab(self, title: str) -> None:
        """Select the host's tab with `title`. Does nothing in a standalone panel."""
        if self.host is not None:
            self.host.show_tab(title)

    def redraw(self) -> None:
        """Schedule a draw for the end of the current batch of changes."""
        self.workspace.store.defer(self._draw_and_report_errors)

    def set_content(self, *content: widgets.Widget, keep: Iterable[widgets.Widget] = ()) -> None:
        """Replace the widgets under the header, and close the removed ones, except those in `keep`."""
        replace_children(self, *self._frame_widgets, *content, keep=keep)

    def _subscribe_to_workspace(self) -> None:
        """Draw now and after each change. Call it last in `__init__`, since a worker may notify immediately."""
        with self.workspace.store.batch():
            self.workspace.store.add_listener(self._on_workspace_change)
            self.redraw()

    def _should_redraw(self, changed_traits: set[str]) -> bool:
        """Return whether the content under the header depends on any of `changed_traits`."""
        return False

    def _draw_content(self) -> None:
        """Update the content under the header from the workspace."""

    def _render_error_messages(self) -> list[str]:
        """Return the HTML of the error messages that follow from the state."""
        return []

    def _can_import(self) -> bool:
        """Return whether the view contains the import step."""
        return False

    def _can_display_case(self) -> bool:
        """Return whether the view contains a panel that displays `workspace.open_case`."""
        return False

    def _open_case(self, case_id: str) -> None:
        """Set `workspace.open_case`, and notify the host."""
        self.workspace.read_case(case_id)
        if self.host is not None:
            self.host._open_case(case_id)

    def _register_shared_actions(self) -> None:
        """Register the actions of the header and of the confirmation dialog."""
        self._handlers["undo"] = lambda _: self.workspace.undo()
        self._handlers["redo"] = lambda _: self.workspace.redo()
        self._handlers["confirm"] = lambda _: self._accept_confirmation()
        self.on("decline", lambda _: None)  # Any event clears the dialog and the error banner.
        self.on("dismiss-error", lambda _: None)
        self.on("cancel-jobs", lambda _: self.workspace.cancel())
        self.on(OPEN_CASE, self._open_case)
        self.on("accept-measure", self._accept_builtin_measure)
        self.on("close-case", lambda _: self.workspace.read_case(None))

    def _accept_builtin_measure(self, column: str) -> None:
        """Compare `column` by its built-in kind instead of the custom measure that it was saved with."""
        cases = self.workspace.cases
        self.workspace.revise(editing.with_kind(cases, column, cases.schema.attribute(column).kind))

    def _accept_confirmation(self) -> None:
        if self._confirmation is not None:
            self.run_handler(self._confirmation.on_confirm, self._confirmation.confirm_label)

    def _show_handler_error(self, error: Exception, error_control: Control | None) -> None:
        """Display an `InputError` under `error_control`, if given, and any other error in the banner."""
        self._messages_state = self.workspace.store.state
        if error_control is not None and isinstance(error, InputError):
            error_control.message = error.sentence
            self._invalid_control = error_control
        else:
            self.workspace.scheduler.show_error(error)

    def _clear_messages(self) -> None:
        """Clear the previous event's notices, confirmation dialog and validation error."""
        self._notices = []
        self._confirmation = None
        if self._invalid_control is not None and not self._invalid_control.has_rejected_text:
            self._invalid_control.message = ""
        self._invalid_control = None

    def _on_workspace_change(self, changed_traits: set[str]) -> None:
        """Clear outdated messages, and redraw the parts that depend on `changed_traits`."""
        has_messages = self._notices or self._confirmation or self._invalid_control
        if has_messages and self.workspace.store.state is not self._messages_state:
            self._clear_messages()
            self.redraw()
        elif self._should_redraw(changed_traits):
            self.redraw()
        elif self.host is None and changed_traits & _HEADER_TRAITS:
            self.workspace.store.defer(self._draw_header)

    def _draw_and_report_errors(self) -> None:
        """Draw the view. An exception goes to the error banner, since a thread or a callback would hide it."""
        if not self._is_open:
            return
        try:
            with self.workspace.store.lock_for_drawing():
                self._draw_content()
        except Exception as error:
            self.workspace.scheduler.show_error(error)
        self._draw_header()

    def _draw_header(self) -> None:
        """Draw the header, the view's messages and any confirmation dialog."""
        if not self._is_open:
            return
        workspace = self.workspace
        parts = [render_header(workspace)] if self.host is None else []
        if self.host is None and workspace.open_case is not None and not self._can_display_case():
            parts.append(render_case_card(workspace.cases, workspace.open_case))
        parts += [markup.render_tag("div", notice, kind="bz-note bz-news", role="alert") for notice in self._notices]
        if self._confirmation is not None:
            buttons = [
                action("Cancel", "decline", kind="bz-chip"),
                action(self._confirmation.confirm_label, "confirm", kind="bz-chip bz-on"),
            ]
            parts.append(
                markup.render_tag(
                    "dialog", markup.render_tag("p", self._confirmation.question), markup.render_tag("div", *buttons)
                )
            )
        self._header.value = markup.join_markup([*parts, *self._render_error_messages()])
        if current_thread() is not main_thread() or workspace.scheduler.is_busy:
            workspace.store.defer((self.host or self)._increment_revision)

    def _increment_revision(self) -> None:
        """Increment the revision by which the browser detects missed updates. Deferred, so it runs once per batch."""
        if self._is_open:
            self._bridge.revision += 1

    def _on_browser_message(self, message: Message) -> None:
        try:
            if message["kind"] == "button":
                self._buttons.click_button(message["id"])
            elif message["kind"] == "click":
                self.click(message["action"], message["key"])
            else:
                self._respond_to_poll(message["seen"])
        except Exception as error:
            self.workspace.scheduler.show_error(error)

    def _respond_to_poll(self, browser_revision: int) -> None:
        """Resend all widget state if `browser_revision` is older than the revision at the previous poll."""
        with self.workspace.store.batch():
            self.workspace.live_evaluator.mark_visible()
            revision = self._bridge.revision
            if browser_revision < self._last_polled_revision:
                for widget in iter_widget_tree(self):
                    _resend_state(widget)
            self._last_polled_revision = revision
            self._bridge.send(
                {"kind": "polled", "again": self.workspace.scheduler.is_busy or browser_revision < revision}
            )


def render_style_element(css: str) -> Markup:
    return markup.render_tag("style", Markup(css))


def _resend_state(widget: widgets.Widget) -> None:
    """Send a widget's state and layout to the browser again, without its script."""
    widget.send_state([name for name in widget.keys if name not in ("_esm", "_css")])
    widget.layout.send_state("display")
    if isinstance(widget, Bridge):
        widget.resend_download()
