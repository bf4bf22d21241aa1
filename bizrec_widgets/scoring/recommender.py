"""The base class of recommenders: immutable, hashable settings with one scoring method."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets.cases.casebase import CaseBase, require_case_base
from bizrec_widgets.errors import InputError, MissingDataError
from bizrec_widgets.scoring.queries import Queries
from bizrec_widgets.scoring.scores import Scores
from bizrec_widgets.scoring.settings import HasSettings

if TYPE_CHECKING:
    from bizrec_widgets.model.model import Model


@dataclass(frozen=True, eq=False)
class Recommender(HasSettings, ABC):
    """A recommendation method and its settings. To add a method, subclass it and implement `score`.

    Make the subclass a frozen dataclass whose fields are its settings. Instances with equal settings are then equal,
    and results are cached between runs. Any other subclass compares by identity, and nothing is cached.

    Leave-one-out refits a recommender without the held-out cases, unless its own class sets `subtracts = True`. That
    declares that `score` excludes `queries.absent` itself, which is much faster. `check_recommender` verifies it.

    Users call only `fit`. The other members have defaults that suit most subclasses. Titles, sliders and explanations
    use the optional protocols in `bizrec_widgets.scoring.hooks`.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> from dataclasses import dataclass
    >>> from bizrec_widgets.scoring.scores import Scores
    >>> @dataclass(frozen=True)
    ... class Rare(bz.Recommender):
    ...     def score(self, queries):
    ...         return Scores.from_table(queries, [1 / queries.partition.popularity] * len(queries))
    >>> Rare().fit(bz.sample()).recommend(n=1)["score"].tolist()
    [1.0]
    """

    # Whether to cache the scores per batch, because they are expensive and often blended again.
    caches_scores: ClassVar[bool] = False
    # The type that `get_fitted_state` returns, if there is any state.
    state_class: ClassVar[type | None] = None

    def __init_subclass__(cls, **options: Any) -> None:
        """Reset `subtracts`, `__eq__` and `__hash__`, so that they are neither inherited nor set by `@dataclass`."""
        super().__init_subclass__(**options)
        defaults = {"subtracts": False, "__eq__": Recommender.__eq__, "__hash__": Recommender.__hash__}
        for name, default in defaults.items():
            if name not in vars(cls):
                setattr(cls, name, default)

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, Recommender) or type(other) is not type(self):
            return False
        settings = self._setting_values
        return settings is not None and settings == other._setting_values

    def __hash__(self) -> int:
        settings = self._setting_values
        return id(self) if settings is None else hash((type(self), settings))

    @cached_property
    def _setting_values(self) -> tuple[object, ...] | None:
        """The field values, or None if they are unhashable or may not describe the whole instance."""
        parameters = vars(type(self)).get("__dataclass_params__")
        if parameters is None or not parameters.init:
            return None
        settings = tuple(getattr(self, name) for name in _get_field_names(self))
        try:
            hash(settings)
        except TypeError:  # A list, a dict or an array.
            return None
        return settings

    # Fitting and scoring

    def fit(self, cases: CaseBase) -> "Model":
        """Fit the recommender to a case base.

        Parameters
        ----------
        cases : CaseBase
            The training cases.

        Returns
        -------
        Model
            The fitted model; see `Model.recommend`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> model = bz.Hybrid().fit(bz.sample())
        >>> len(model.recommend({"industry": "Energy"}, n=5))
        5
        """
        from bizrec_widgets.model.model import Model  # A higher layer: a top-level import would be circular.

        self.check(require_items(cases))
        model = Model(self, cases)
        self.prepare(cases, model.cache)
        return model

    @abstractmethod
    def score(self, queries: Queries) -> Scores:
        """Score the partition's items for a batch of queries. Both recommendation and evaluation call this.

        Parameters
        ----------
        queries : Queries
            Use its `fit_partition` to fit once per partition. No case is absent unless the class sets `subtracts`.

        Returns
        -------
        Scores
            Usually made by `Scores.from_table`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> queries, _ = bz.Popular().fit(bz.sample()).ask({}, [])
        >>> bz.Popular().score(queries).has_table
        True
        """

    def get_scores(self, queries: Queries) -> Scores:
        """Return `score(queries)`, cached per batch if `caches_scores` is set."""
        return queries.per_batch(self.score) if self.caches_scores else self.score(queries)

    def check(self, cases: CaseBase) -> None:
        """Raise `InputError` if the settings are incompatible with `cases`."""
        for part in self.parts.values():
            part.check(cases)

    def prepare(self, cases: CaseBase, cache: Cache) -> None:
        """Precompute into `cache` the fits that would slow down the first query."""
        for part in self.parts.values():
            part.prepare(cases, cache)

    def get_fitted_state(self, cases: CaseBase, cache: Cache) -> object:
        """Return the `state_class` instance that a model file stores, fitting it first if `cache` lacks it."""
        return None

    def restore_state(self, state: Any, cases: CaseBase, cache: Cache) -> None:
        """Insert `state`, from `get_fitted_state`, into the cache of a loaded model."""

    # Structure

    @property
    def name(self) -> str:
        """The class name in snake case, such as `case_based`."""
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(self).__name__).lower()

    @property
    def parts(self) -> dict[str, Recommender]:
        """The directly nested recommenders, by field name."""
        values = {name: getattr(self, name, None) for name in _get_field_names(self)}
        return {name: value for name, value in values.items() if isinstance(value, Recommender)}

    @property
    def family(self) -> list[Recommender]:
        """This recommender and all nested ones, in depth-first pre-order."""
        return [self, *(member for part in self.parts.values() for member in part.family)]

    # Evaluation capabilities

    @property
    def subtracts(self) -> bool:
        """Whether `score` can treat cases as absent. Otherwise it is refitted without them. Not inherited."""
        return False

    @property
    def needs_refit_for_absent_cases(self) -> bool:
        """Whether a single query with absent cases should use a new fit without them."""
        return not self.subtracts or any(part.needs_refit_for_absent_cases for part in self.parts.values())

    @property
    def is_cacheable(self) -> bool:
        """Whether the settings alone determine the scores, so that results may be cached between runs.

        A callable setting may read notebook variables, which change between runs.
        """
        settings = self._setting_values
        if settings is None or any(map(callable, settings)):
            return False
        return all(part.is_cacheable for part in self.parts.values())

    @property
    def serves_new_items(self) -> bool:
        """Whether it can score an item that occurs in no case."""
        return False

    def can_score_new_items(self, cases: CaseBase) -> bool:
        """Return `serves_new_items`. Override this if the answer depends on `cases`."""
        return self.serves_new_items

    # Score semantics

    @property
    def has_probability_scores(self) -> bool:
        """Whether a score is the probability that the company has, or will buy, the item."""
        return False

    def horizon_for(self, cases: CaseBase) -> int | None:
        """Return the forecast horizon in days for known customers, or None if the scores are not a forecast."""
        return next(filter(None, (part.horizon_for(cases) for part in self.parts.values())), None)

    @property
    def uses_rejections(self) -> bool:
        """Whether rejected items affect the other items' scores. Otherwise they are only excluded."""
        return any(part.uses_rejections for part in self.parts.values())


def _get_field_names(recommender: Recommender) -> list[str]:
    return [field.name for field in fields(recommender)]


def require_items(cases: CaseBase) -> CaseBase:
    """Return `cases`, or raise `MissingDataError` if it has no selections."""
    if require_case_base(cases).selections.empty:
        raise MissingDataError(
            f"no case in {cases.name!r} has an item, so there is nothing to recommend. "
            "List the items in a selections table, or in a column named 'items'."
        )
    return cases


def require_recommender(value: object, description: str) -> Recommender:
    """Return `value`, or raise `InputError` naming the parameter as `description` if it is not a `Recommender`."""
    if not isinstance(value, Recommender):
        raise InputError(f"{description} must be a recommender such as bz.Popular(), not {value!r}.")
    return value
