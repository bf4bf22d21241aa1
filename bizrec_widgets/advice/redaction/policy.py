"""The firm's decisions on which items outsiders may see."""

from dataclasses import dataclass

from bizrec_widgets.cases.casebase import normalize_ids
from bizrec_widgets.errors import InputError


@dataclass(frozen=True)
class RedactionPolicy:
    """The items that the firm has released or withheld. Any other item needs three customers to be disclosed.

    Parameters
    ----------
    released_items, withheld_items : list of str
        The ids or names of items to disclose, and to withhold, whoever holds them. `withheld_items` takes precedence.
    is_catalogue_released : bool, default False
        Whether to disclose items that fewer than three customers hold, unless they contain a client's name.
    former_clients, former_items : list of str
        The names of clients and of withheld items that are no longer in the cases. A workspace records them.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> bz.RedactionPolicy(["Revenue"]).released_items
    ('Revenue',)
    """

    released_items: tuple[str, ...] = ()
    withheld_items: tuple[str, ...] = ()
    is_catalogue_released: bool = False
    former_clients: tuple[str, ...] = ()
    former_items: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        """Validate the fields and sort the lists, so that equal policies compare equal."""
        if not isinstance(self.is_catalogue_released, bool):
            raise InputError(f"`is_catalogue_released` must be True or False, got {self.is_catalogue_released!r}.")
        for name in ("released_items", "withheld_items", "former_clients", "former_items"):
            object.__setattr__(self, name, tuple(sorted(normalize_ids(getattr(self, name), f"`{name}`"))))
