"""The "Open and save" page: open cases, append order lines, save the work, and exchange settings."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import ipywidgets as widgets

from bizrec_widgets._utils import markup
from bizrec_widgets._utils.output_paths import FileConflictError
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, format_quoted_list, pluralize
from bizrec_widgets.io.arguments import Rates
from bizrec_widgets.io.loading import list_sample_names, load, resolve_source_path
from bizrec_widgets.io.readers.reading import SOURCE_SUFFIXES
from bizrec_widgets.io.serialization import SUFFIX, build_template_workbook, is_saved_work, serialize_workbook
from bizrec_widgets.io.transform.currency_conversion import CurrencyQuestion
from bizrec_widgets.widgets.controls.html import Html
from bizrec_widgets.widgets.controls.layout import (
    Control,
    create_column_layout,
    create_hbox,
    create_heading,
    create_vbox,
)
from bizrec_widgets.widgets.controls.upload import Upload
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.data.importing.preview import PendingAppend
from bizrec_widgets.widgets.panels.data.pages.base import Page
from bizrec_widgets.widgets.panels.data.uploads import Uploads, open_source, strip_temp_directory
from bizrec_widgets.workspace.persistence.loading import PendingImport
from bizrec_widgets.workspace.workspace import Workspace


class FilesPage(Page):
    """With `Workspace(files=False)`, the page offers only uploads, downloads and the samples."""

    key = "files"
    title = "Open and save"

    def build(self) -> list[widgets.Widget]:
        """Lay out one card per task."""
        self.code = Html()
        self._is_code_visible = False
        left = create_vbox(self._build_open_card(), self._build_append_card(), kind="bz-half")
        right = create_vbox(self._build_save_card(), self._build_settings_card(), kind="bz-half")
        return [create_column_layout(left, right), self.code]

    def draw(self) -> None:
        """Show the default file name, and the Python code if it is toggled on."""
        if self.workspace.files:
            self._file_name_field.placeholder = _get_save_name(self.workspace)
        self.code.value = ""
        if self._is_code_visible:
            code = self.workspace.as_python(_format_load_statement(self.workspace))
            self.code.value = markup.render_hint("Click the code to select it.") + markup.render_tag(
                "pre", code, kind="bz-code"
            )

    def _build_open_card(self) -> widgets.Widget:
        local_sources = _list_local_sources() if self.workspace.files else []
        self._path_field = widgets.Combobox(
            description="Path" if self.workspace.files else "Sample",
            options=[*local_sources, *list_sample_names()],
            placeholder="a file, a folder or a sample" if self.workspace.files else "",
        )
        path_control = Control(self._path_field)
        return _build_card(
            create_heading(
                "Open", "An export, a folder of tables or saved work. Nothing is replaced before you have seen it."
            ),
            create_hbox(
                path_control, self.panel.button("Open", "Read this file.", self._open_typed_path, at=path_control)
            ),
            create_hbox(self.panel.button("Template", "A workbook to fill in.", self._download_template)),
        )

    def _build_append_card(self) -> widgets.Widget:
        help_text = "New customers and items are added too. The tuning stays, and lines seen before change nothing."
        controls = [
            create_hbox(Upload(self.panel, "Upload new lines", "Add these lines to the cases.", self._append_uploaded))
        ]
        if self.workspace.files:
            self._lines_path_field = widgets.Text(description="or from", placeholder="a path")
            path_control = Control(self._lines_path_field)
            controls.append(
                create_hbox(
                    path_control, self.panel.button("Add lines", help_text, self._append_typed_path, at=path_control)
                )
            )
        return _build_card(create_heading("Add new order lines", help_text), *controls)

    def _build_save_card(self) -> widgets.Widget:
        panel = self.panel
        downloads = create_hbox(
            panel.button(
                "Download work", "The cases and all settings, to resume later.", partial(download_work, panel)
            ),
            panel.button("Cases as Excel", "The case base as a tidy workbook.", self._download_cases),
            panel.button("Copy as Python", "Code that gives what is on screen.", self._toggle_code),
        )
        title = create_heading("Save", "Saved work holds the cases, and so your clients' data.")
        if not self.workspace.files:
            return _build_card(title, downloads)
        self._file_name_field = widgets.Text(description="File name")
        name_control = Control(self._file_name_field)
        save_as = panel.button(
            "Save as", "Save the cases and all work under this name.", self._save_as, at=name_control
        )
        return _build_card(title, create_hbox(name_control, save_as), downloads)

    def _build_settings_card(self) -> widgets.Widget:
        """Return the card that exports and imports settings."""
        help_text = "Weights, similarities, the tree, the vocabulary and the rules, with no case and no client."
        export = self.panel.button("Export settings", "Download them for a colleague.", self._download_settings)
        upload = Upload(
            self.panel, "Import settings", "Take a colleague's. The cases stay.", self._import_settings, multiple=False
        )
        return _build_card(create_heading("Settings and knowledge alone", help_text), create_hbox(export, upload))

    def _open_typed_path(self) -> None:
        """Open the path or sample name in the path field."""
        text = _strip_quotes(self._path_field.value)
        if not text or not (self.workspace.files or text in list_sample_names()):
            or_path = "type a path, or " if self.workspace.files else ""
            raise InputError(f"upload a file, or {or_path}choose one of {format_quoted_list(list_sample_names())}.")
        path = resolve_source_path(text)
        if is_saved_work(path):
            _confirm_resume(self.panel, load(path), partial(self.workspace.open, path))
        else:
            self.workspace.pending_import = PendingImport(path)

    def _append_typed_path(self) -> None:
        """Append the order lines of the file in the path field."""
        text = _strip_quotes(self._lines_path_field.value)
        if not text:
            raise InputError("type the path of a file with new order lines.")
        append_lines(self.panel, Path(text).expanduser())

    def _append_uploaded(self, files: dict[str, bytes]) -> None:
        append_lines(self.panel, Uploads(files))

    def _save_as(self) -> None:
        """Save under the typed file name, or under the default name if the field is empty."""
        name = _strip_quotes(self._file_name_field.value)
        if name and not name.casefold().endswith(SUFFIX):
            name += SUFFIX
        save_work(self.panel, name or None)

    def _download_cases(self) -> None:
        """Download the cases as an Excel workbook."""
        self.panel.download_later(f"{self.cases.name} tidy.xlsx", serialize_workbook, self.cases)

    def _download_template(self) -> None:
        """Download the template workbook."""
        self.panel.download("template.xlsx", build_template_workbook())

    def _download_settings(self) -> None:
        """Download the settings. The file name omits the case base's name, which may identify a client."""
        self.panel.download("settings.json", self.workspace.settings_bytes())

    def _import_settings(self, files: dict[str, bytes]) -> None:
        with open_source(Uploads(files)) as path:
            self.workspace.import_settings(path)
        self.panel.notify(f"The settings of {path.name} apply now, as far as they suit these cases.")

    def _toggle_code(self) -> None:
        self._is_code_visible = not self._is_code_visible


def open_uploaded(panel: Panel, files: dict[str, bytes]) -> None:
    """Ask to resume an uploaded work file, or send other files to the import step."""
    uploads = Uploads(files)
    if len(files) > 1 or not is_saved_work(Path(*files)):
        panel.workspace.pending_import = PendingImport(uploads)
        return

    def resume() -> None:
        """Open the work without remembering its temporary path as the save target."""
        with open_source(uploads) as path:
            panel.workspace.open(path, remember_file=False)

    with open_source(uploads) as path:
        _confirm_resume(panel, load(path), resume)


def _confirm_resume(panel: Panel, cases: CaseBase, resume: Callable[[], None]) -> None:
    """Show a summary of `cases`, and call `resume` if the user confirms."""
    question = f"Resume the work on {cases.title} ({cases.summary})?"
    if panel.workspace.store.has_cases and panel.workspace.unsaved:
        question += " Your present work is not saved. Undo brings it back."
    panel.confirm(question, "Resume it", resume)


def append_lines(panel: Panel, source: object, currency: str | None = None, rates: Rates | None = None) -> None:
    """Add order lines to the cases, and report the change. A currency question opens the import step."""
    before = panel.workspace.cases
    try:
        with open_source(source) as lines:
            after = before.append(lines, currency=currency, rates=rates)
    except CurrencyQuestion as question:
        panel.workspace.pending_import = PendingAppend(source, {"currency": before.schema.currency}, question)
        return
    if after.fingerprint == before.fingerprint:
        reason = "there already" if after.notes == before.notes else "there already or in a currency that is left out"
        panel.notify(f"All of these lines were {reason}, so nothing has changed.")
        return
    notes = tuple(map(strip_temp_directory, after.notes))
    panel.workspace.revise(replace(after, notes=notes))
    new_lines = pluralize(len(after.selections) - len(before.selections), "line")
    new_cases = pluralize(len(after) - len(before), "new case")
    new_items = pluralize(len(after.items) - len(before.items), "new item")
    panel.notify(f"Added {new_lines}, with {new_cases} and {new_items}.")
    for note in notes:
        if note not in before.notes:
            panel.notify(note)


def save_work(panel: Panel, name: str | None = None, overwrite: bool = False) -> None:
    """Save as `name`, or to the workspace's current file. Ask before overwriting a conflicting file."""
    try:
        path = panel.workspace.save(name, overwrite)
    except FileConflictError as conflict:
        panel.confirm(
            f"{conflict.file}: {conflict.reason} Replace it?",
            "Replace it",
            partial(save_work, panel, name, overwrite=True),
        )
        return
    panel.notify(f"Saved as {path}. Open it to resume.")
    _notify_unsaved_recommenders(panel)


def download_work(panel: Panel) -> None:
    """Download the cases and all work as one file."""
    panel.download(_get_save_name(panel.workspace), panel.workspace.saved_bytes())
    _notify_unsaved_recommenders(panel)


def _notify_unsaved_recommenders(panel: Panel) -> None:
    """List the custom recommenders, which cannot be serialised."""
    names = panel.workspace.work.custom_recommender_names
    if names:
        panel.notify(f"Your own recommenders are code, and stay in the notebook: {format_quoted_list(names)}.")


def _get_save_name(workspace: Workspace) -> str:
    """Return the name of the file that Save writes."""
    return workspace.file.name if workspace.file else workspace.cases.name + SUFFIX


def _format_load_statement(workspace: Workspace) -> str:
    """Return a Python statement that loads the current cases."""
    cases = workspace.cases
    if workspace.files and cases.recipe and all(path.exists() for path in cases.sources):
        return f"cases = {cases.recipe}"
    return f"cases = bz.load({_get_save_name(workspace)!r})  # Save or download the work first: it holds the cases."


def _build_card(*content: widgets.Widget) -> widgets.Widget:
    return create_vbox(*content, kind="bz-card bz-job")


def _strip_quotes(text: str) -> str:
    """Strip whitespace, and the double quotes that Windows adds to a copied path."""
    return text.strip().strip('"')


def _list_local_sources() -> list[str]:
    """List the working directory's files with a supported suffix, and its subdirectories with a `cases.csv`."""
    suffixes = (*SOURCE_SUFFIXES, SUFFIX)
    return sorted(
        path.name for path in Path().iterdir() if path.suffix.casefold() in suffixes or (path / "cases.csv").exists()
    )
