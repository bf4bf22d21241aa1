"""Traits that hold no value of their own, and delegate to the workspace's state store by name."""

from typing import TYPE_CHECKING, Any

from traitlets import TraitType

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError


class WorkTrait[T](TraitType[Any, Any]):
    """A field of `Work`. Setting it is a transaction."""

    def get(self, obj: Any, cls: Any = None) -> Any:
        return getattr(obj.store.work, str(self.name))

    def set(self, obj: Any, value: Any) -> None:
        obj.store.update(**{str(self.name): value})

    if TYPE_CHECKING:

        def __get__(self, obj: Any, cls: Any = None) -> T: ...  # type: ignore[override]


class ViewTrait[T](WorkTrait[T]):
    """A field of `ViewState`."""

    def get(self, obj: Any, cls: Any = None) -> Any:
        return getattr(obj.store.view_state, str(self.name))


class PublishedTrait[T](WorkTrait[T]):
    """An entry of `StateStore.published`, which is None until it is first published."""

    def get(self, obj: Any, cls: Any = None) -> Any:
        return obj.store.published.get(self.name)

    def set(self, obj: Any, value: Any) -> None:
        obj.store.publish(**{str(self.name): value})


class CasesTrait(WorkTrait[CaseBase]):
    """The case base. It is read-only, because an assignment would not say whether to keep the settings."""

    def get(self, obj: Any, cls: Any = None) -> Any:
        return obj.store.cases

    def set(self, obj: Any, value: Any) -> None:
        raise InputError("`cases` is read-only. Call open(cases) to reset the settings, or revise(cases) to keep them.")
