"""Background jobs of the import step, which compute a preview from a pending import and a recipe."""

from dataclasses import replace
from typing import NamedTuple

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.io.preview import Preview, is_recipe_applicable, preview
from bizrec_widgets.io.recipe import Recipe
from bizrec_widgets.widgets.panels.data.uploads import Uploads, open_source, strip_temp_directory
from bizrec_widgets.workspace.persistence.loading import PendingImport

_MIN_KNOWN_ITEM_SHARE = 0.5  # An export with fewer known items is treated as another firm's.


class PendingAppend(PendingImport):
    """Order lines that are added to the open cases once their currency `question` is answered."""


class ImportPreview(NamedTuple):
    """A preview. `is_update` means that the source is a newer export of the current cases, read with their recipe."""

    preview: Preview
    is_update: bool
    is_upload: bool

    def load(self) -> CaseBase:
        """Return the cases, without references to the temporary paths of uploads."""
        cases = self.preview.load()
        if not self.is_upload:
            return cases
        return replace(cases, sources=(), recipe="", notes=tuple(map(strip_temp_directory, cases.notes)))


def compute_initial_preview(
    pending: PendingImport, encoding: str | None, current_cases: CaseBase | None
) -> ImportPreview:
    """Preview `pending` with the recipe of `current_cases` if it is a newer export of them, or else by inference.

    This is the only job that reads the files. `encoding` overrides the detected encoding.
    """
    options = dict(pending.options)
    if encoding:
        options["encoding"] = encoding
    is_upload = isinstance(pending.source, Uploads)
    with open_source(pending.source) as source:
        inferred_preview = preview(source, **options)
        if (
            current_cases is not None
            and "recipe" not in options
            and is_recipe_applicable(inferred_preview, current_cases)
        ):
            update_preview = preview(source, current_cases, **options)
            if update_preview.questions or _has_known_items(update_preview.cases, current_cases):
                return ImportPreview(update_preview, is_update=True, is_upload=is_upload)
    return ImportPreview(inferred_preview, is_update=False, is_upload=is_upload)


def apply_recipe(initial: ImportPreview, recipe: Recipe | None) -> ImportPreview:
    """Apply `recipe` to the tables of `initial`, without reading the files again."""
    if recipe is None or not initial.preview.is_source_read:
        return initial
    return initial._replace(preview=initial.preview.revised(recipe.with_encoding(initial.preview.choices.encoding)))


def _has_known_items(cases: CaseBase | None, current_cases: CaseBase) -> bool:
    """Return whether enough items of `cases` are in `current_cases` for both to come from one firm."""
    return cases is not None and cases.item_ids.isin(current_cases.item_ids).sum() >= _MIN_KNOWN_ITEM_SHARE * len(
        cases.item_ids
    )
