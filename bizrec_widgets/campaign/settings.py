"""Campaign settings and their validation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bizrec_widgets.errors import InputError, validate_choice, validate_integer
from bizrec_widgets.scoring.queries import Listing

_MAX_LIST_LENGTH = 1000

type Where = Mapping[str, str] | Sequence[Mapping[str, str]]


@dataclass(frozen=True)
class CampaignSettings:
    """The length, ranking criterion and rules of every customer's list.

    Parameters
    ----------
    n : int, default 5
        The number of items offered to each customer.
    listing : {"new", "own", "all"}, default "new"
        Items that the customer lacks (cross-sell), those that it has (restock), or both.
    by : {"chance", "value"}, default "chance"
        Rank by purchase probability or by expected value.
    where : mapping of str to str, or list of such mappings, optional
        Conditions on columns of the item list, such as ``{"in_stock": "yes", "margin": "> 2"}``. All must hold.
        A list can put several on one column: ``[{"margin": "> 2"}, {"margin": "< 9"}]``.
    most_per_category : int, optional
        At most this many items of one category in a list.
    most_per_item : int, optional
        At most this many customers for an item. Those with the highest chance or value get it.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> bz.CampaignSettings(n=3, by="value", where={"in_stock": "yes"}).where
    {'in_stock': 'yes'}
    """

    n: int = 5
    listing: Listing = "new"
    by: str = "chance"
    where: Where = field(default_factory=dict)
    most_per_category: int | None = None
    most_per_item: int | None = None

    def __post_init__(self) -> None:
        if validate_integer("n", self.n, minimum=1) > _MAX_LIST_LENGTH:
            raise InputError(f"`n` must be at most {_MAX_LIST_LENGTH:,}, got {self.n:,}.")
        validate_choice("listing", self.listing, ("new", "own", "all"))
        validate_choice("by", self.by, ("chance", "value"))
        object.__setattr__(self, "where", _to_where(_to_rules(self.where)))
        if self.most_per_category is not None:
            validate_integer("most_per_category", self.most_per_category, minimum=1)
        if self.most_per_item is not None:
            validate_integer("most_per_item", self.most_per_item, minimum=1)

    @property
    def has_caps(self) -> bool:
        """Whether `most_per_category` or `most_per_item` is set."""
        return self.most_per_category is not None or self.most_per_item is not None

    @property
    def rules(self) -> list[tuple[str, str]]:
        """The distinct (column, condition) pairs of `where`."""
        return _to_rules(self.where)

    def with_rules(self, rules: Iterable[tuple[str, str]]) -> CampaignSettings:
        """Return these settings with `where` replaced.

        Parameters
        ----------
        rules : iterable of (str, str)
            Pairs of a column and a condition. A column may occur several times.

        Returns
        -------
        CampaignSettings

        Examples
        --------
        >>> CampaignSettings().with_rules([("margin", "> 2"), ("margin", "< 9")]).where
        [{'margin': '> 2'}, {'margin': '< 9'}]
        """
        return replace(self, where=_to_where(list(rules)))


def _to_rules(where: object) -> list[tuple[str, str]]:
    """Flatten `where` to distinct (column, condition) pairs. Raises `InputError` if it has another type."""
    rules: list[tuple[str, str]] = []
    for conditions in where if isinstance(where, list | tuple) else [where]:
        if not isinstance(conditions, Mapping):
            raise InputError(
                f"`where` must be a mapping such as {{'in_stock': 'yes'}}, or a list of mappings, got {where!r}."
            )
        rules += [rule for rule in conditions.items() if rule not in rules]
    return rules


def _to_where(rules: list[tuple[str, str]]) -> Where:
    """Return `rules` as one mapping, or as a mapping per rule if a column repeats."""
    by_column = dict(rules)
    return by_column if len(by_column) == len(rules) else [{column: condition} for column, condition in rules]
