"""The Data panel: import, inspect and edit the cases."""

from functools import partial
from pathlib import Path
from typing import cast

import ipywidgets as widgets
from markupsafe import Markup

from bizrec_widgets._utils import markup
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.widgets.controls.html import OPEN_CASE, Html, action
from bizrec_widgets.widgets.controls.layout import create_vbox, set_widget_visible
from bizrec_widgets.widgets.controls.upload import Upload
from bizrec_widgets.widgets.panel import Panel
from bizrec_widgets.widgets.panels.data.importing.step import ImportStep
from bizrec_widgets.widgets.panels.data.pages.base import Page
from bizrec_widgets.widgets.panels.data.pages.cases import CasesPage
from bizrec_widgets.widgets.panels.data.pages.columns import ColumnsPage
from bizrec_widgets.widgets.panels.data.pages.files import FilesPage, download_work, open_uploaded, save_work
from bizrec_widgets.widgets.panels.data.pages.items import ItemsPage
from bizrec_widgets.widgets.panels.data.pages.overview import OverviewPage
from bizrec_widgets.widgets.panels.data.pages.vocabulary import VocabularyPage
from bizrec_widgets.widgets.panels.data.records import HAS_ITEM_COLUMN, RecordQuery

_PAGES: dict[str, type[Page]] = {
    page.key: page for page in (OverviewPage, CasesPage, ItemsPage, ColumnsPage, VocabularyPage, FilesPage)
}


class Data(Panel):
    """Import, audit, browse and edit cases, and save the work.

    Each edit creates a new case base as one undo step, and the other panels update.

    Parameters
    ----------
    source : Workspace, CaseBase or path, optional
        A workspace to share, or what to start one from. By default the sample. A file that raises a question opens
        at the import step.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> panel = bz.Data()
    >>> panel.workspace.read_case(panel.workspace.cases.case_ids[0])
    >>> panel.current_page
    'Cases'
    >>> panel.close()
    """

    # The generated Python code depends on the whole state.
    reads = ("state", "file", "open_case", "pending_import")
    stylesheet = Path(__file__).with_name("data.css")

    def setup(self) -> None:
        """Select the Overview page."""
        self._page_type: type[Page] = OverviewPage
        self._last_open_case: str | None = None

    def built_from(self) -> object:
        """Rebuild only when an import starts or ends, which frees its tables.

        The pages track the cases themselves, so that an edit preserves the search and the keyboard focus.
        """
        return self.workspace.pending_import

    def build(self) -> list[widgets.Widget]:
        """Create the page bar, with the upload and save buttons that all pages share."""
        self._pages: dict[type[Page], Page] = {}
        self._page_bar = Html()
        self._body = create_vbox(kind="")
        help_text = "An export, several tables at once, or saved work. You see how it is read before anything changes."
        upload = Upload(self, "Upload files", help_text, partial(open_uploaded, self))
        if self.workspace.files:
            self._save_button = self.button("Save", "Save the cases and all work.", partial(save_work, self))
        else:
            self._save_button = self.button("Download", "The cases and all work.", partial(download_work, self))
        self.on("page", lambda key: self._show_page(_PAGES[key]))
        self.on(OPEN_CASE, self._show_case)
        self.on("open-item", self._open_item)
        self.on("list-holders", self._show_holders)
        return [widgets.HBox([self._page_bar, upload, self._save_button], _dom_classes=["bz-data-bar"]), self._body]

    def draw(self) -> None:
        """Draw the import step if an import is pending, or else the current page."""
        workspace = self.workspace
        if workspace.open_case != self._last_open_case:
            self._last_open_case = workspace.open_case
            if workspace.open_case is not None:
                self._page_type = CasesPage
        is_importing = workspace.pending_import is not None
        self._page_bar.value = (
            markup.render_heading("How the files are read") if is_importing else self._render_page_buttons()
        )
        set_widget_visible(self._save_button, not is_importing)
        page = self._get_or_create_page(ImportStep if is_importing else self._page_type)
        for other in self._pages.values():
            set_widget_visible(other.box, other is page)
            if other is not page:
                other.request_hidden_jobs()
        page.draw()

    @property
    def current_page(self) -> str:
        """The title of the selected page."""
        return self._page_type.title

    def page(self, title: str) -> Page:
        """Select the page called `title`, and return it.

        Parameters
        ----------
        title : {"Overview", "Cases", "Items", "Columns", "Vocabulary", "Open and save"}

        Returns
        -------
        Page

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> panel = bz.Data()
        >>> panel.page("Items").title
        'Items'
        >>> panel.close()
        """
        page_types = {page_type.title: page_type for page_type in _PAGES.values()}
        if title not in page_types:
            raise InputError(f"there is no page {title!r}. {suggest_spelling(title, page_types)}")
        return self._show_page(page_types[title])

    def _show_page[P: Page](self, page_type: type[P]) -> P:
        """Select the page of `page_type`, and return it."""
        with self.workspace.store.batch():
            self._page_type = page_type
            self.redraw()
            return cast(P, self._get_or_create_page(page_type))

    def show_open_case(self) -> None:
        """Switch to the Cases page, even if `open_case` has not changed."""
        self._show_page(CasesPage)

    def _get_or_create_page(self, page_type: type[Page]) -> Page:
        if page_type not in self._pages:
            self._pages[page_type] = page_type(self)
            self._body.children = tuple(page.box for page in self._pages.values())
        return self._pages[page_type]

    def _render_page_buttons(self) -> Markup:
        """Render a button per page, with the current page highlighted."""
        buttons = [
            action(
                page.title, "page", key, kind="bz-page-button bz-on" if page is self._page_type else "bz-page-button"
            )
            for key, page in _PAGES.items()
        ]
        return markup.render_tag("nav", *buttons, aria_label="Pages of Data")

    def _show_case(self, case_id: str) -> None:
        """Open `case_id` on the Cases page."""
        self.workspace.read_case(case_id)
        self.show_open_case()

    def _open_item(self, item: str) -> None:
        """Open `item` on the Items page."""
        self._show_page(ItemsPage).open_item = item

    def _show_holders(self, item: str) -> None:
        """Filter the Cases page to the cases that hold `item`."""
        self._show_page(CasesPage).browser.set_query(RecordQuery(conditions=((HAS_ITEM_COLUMN, item),)))
