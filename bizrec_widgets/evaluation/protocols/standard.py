"""The `Protocol` base class, and the leave-one-out, hold-out and time-split protocols."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import ClassVar

import numpy as np

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, SparseRows, get_row_indices, hash_keys, with_values
from bizrec_widgets._utils.parsing.dates import format_date
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.cases.orders.window import Window
from bizrec_widgets.errors import InputError, MissingDataError, validate_choice, validate_integer
from bizrec_widgets.evaluation.protocols.splits import (
    Split,
    rank_items_alternately,
    rank_items_randomly,
    sample_case_indices,
    sum_line_values,
)
from bizrec_widgets.scoring.queries import Listing, Queries
from bizrec_widgets.scoring.recommender import Recommender
from bizrec_widgets.scoring.scores import Scores

type Level = int | str  # A verbosity, or the name of a task.

_MAX_LEVEL_COUNT = 50
_MAX_VERBOSITY = 10**9
_MAX_ALPHABETICAL_SHARE = 0.05
_HOLD_OUT_FOLD_COUNT = 5
_MAX_UNSAMPLED_CASE_COUNT = 50_000
_DEFAULT_SAMPLE_SIZE = 5000


@dataclass(frozen=True)
class Protocol(ABC):
    """An evaluation protocol: how the cases are split, and how the test queries are scored."""

    # The name of the level column in a result, if there are several levels.
    level_name: ClassVar[str | None] = None
    has_task_levels: ClassVar[bool] = False  # Tasks are not comparable, so they are never averaged.
    metrics: ClassVar[tuple[str, ...]] = ("map",)
    unscored_reason: ClassVar[str] = "there is no item to find"

    @property
    def levels(self) -> Sequence[Level]:
        """The verbosities or tasks. Each test case has one query per level."""
        return ("all",)

    @property
    def sample_size(self) -> int | None:
        """The maximum number of scored cases, or None for all."""
        return None

    @property
    def checkpoints(self) -> tuple[int, ...]:
        """The cumulative number of proposed items after each round; empty if the protocol has no rounds."""
        return ()

    @abstractmethod
    def build_splits(self, cases: CaseBase) -> list[Split]:
        """Return the test cases with their queries and relevant items."""

    def collect_notes(self, cases: CaseBase) -> tuple[str, ...]:
        """Return user-facing caveats about results on `cases`."""
        return ()

    def score_queries(self, recommender: Recommender, queries: Queries, relevant_items: SparseRows) -> Scores:
        """Return the scores to evaluate. Only protocols that simulate feedback use `relevant_items`."""
        return recommender.get_scores(queries)


@dataclass(frozen=True)
class LeaveOneOut(Protocol):
    """Hold out each case with its group, show some of its items, and predict the rest.

    Parameters
    ----------
    verbosity : sequence of int
        The numbers of shown items. Each case has one query per verbosity, with at least one item hidden.
    seed : int
        Seeds, with the case's id, the order in which its items are shown.
    count_query_items : bool
        Whether, as in the papers, the shown items may be recommended and count as hits.
    sampler : {"random", "alphabetical"}
        "alphabetical" shows every second item by name, up to 5% of the case.
    sample : int, optional
        Score only a seeded sample of this many cases. All cases are still used for training.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> experiment = bz.Experiment(bz.sample(), bz.LeaveOneOut([0, 5]))
    >>> experiment.run({"popular": bz.Popular()}).summary["trials"].tolist()
    [82, 82]
    """

    verbosity: Sequence[int] = (0, 2, 5, 10, 15, 20)
    seed: int = 0
    count_query_items: bool = False
    sampler: str = "random"
    sample: int | None = None
    level_name = "verbosity"

    def __post_init__(self) -> None:
        verbosities = self.verbosity if isinstance(self.verbosity, Iterable) else [self.verbosity]
        levels = sorted({validate_integer("verbosity", level) for level in verbosities})
        if not 0 < len(levels) <= _MAX_LEVEL_COUNT or levels[-1] > _MAX_VERBOSITY:
            raise InputError(
                f"`verbosity` must have 1 to {_MAX_LEVEL_COUNT} values of at most {_MAX_VERBOSITY:,}, got {levels}."
            )
        validate_choice("count_query_items", self.count_query_items, (False, True))
        validate_choice("sampler", self.sampler, ("random", "alphabetical"))
        object.__setattr__(self, "verbosity", tuple(levels))
        object.__setattr__(self, "seed", validate_integer("seed", self.seed))
        object.__setattr__(self, "sample", _validate_optional_count("sample", self.sample))

    @classmethod
    def suited_to(cls, cases: CaseBase) -> LeaveOneOut:
        """Return a protocol whose verbosities are below the item count of a typical case.

        The cost is quadratic in the partition size. If a partition has over 50,000 cases, a sample of 5,000 is scored,
        and the result has a note about it.

        Parameters
        ----------
        cases : CaseBase
            The cases that it will test.

        Returns
        -------
        LeaveOneOut

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> bz.LeaveOneOut.suited_to(bz.sample()).verbosity
        (0, 2, 5, 10, 15, 20)
        """
        sizes = cases.sizes[cases.sizes > 0]
        typical_size = np.quantile(sizes, 0.6) if len(sizes) else 0
        levels = [level for level in cls.verbosity if level < typical_size]
        largest_partition = max(Counter(cases.partitions).values(), default=0)
        sample = _DEFAULT_SAMPLE_SIZE if largest_partition > _MAX_UNSAMPLED_CASE_COUNT else None
        return cls(levels if len(levels) > 2 else (0, 1, 2), sample=sample)

    @property
    def levels(self) -> Sequence[int]:
        return self.verbosity

    @property
    def sample_size(self) -> int | None:
        return self.sample

    def build_splits(self, cases: CaseBase) -> list[Split]:
        """Return one split, in which every case with an item is a test case."""
        return [self._build_split(cases, np.flatnonzero(cases.sizes))]

    def _build_split(self, cases: CaseBase, eligible: Array) -> Split:
        """Return the split for the case indices `eligible`, or for a sample of them."""
        test_cases = sample_case_indices(cases, eligible, self.sample, self.seed)
        case_of_query = test_cases.repeat(len(self.verbosity))
        sizes = cases.sizes[case_of_query]
        max_shown_counts = sizes if self.count_query_items else sizes - 1
        if self.sampler == "alphabetical":
            order = rank_items_alternately(cases)[case_of_query]
            max_shown_counts = np.minimum(max_shown_counts, np.ceil(sizes * _MAX_ALPHABETICAL_SHARE))
        else:
            order = rank_items_randomly(cases, self.seed)[case_of_query]
        shown_counts = np.minimum(np.tile(self.verbosity, len(test_cases)), max_shown_counts)
        is_shown = order.data <= shown_counts[get_row_indices(order)]
        return Split(
            training=cases,
            cases=test_cases,
            levels=np.arange(len(self.verbosity)),
            shown=with_values(order, np.where(is_shown, order.data, 0)),
            relevant_items=order.sign() if self.count_query_items else with_values(order, ~is_shown),
            listing="all" if self.count_query_items else "new",
            is_held_out=True,
            spend=sum_line_values(cases),
        )


@dataclass(frozen=True)
class HoldOutCases(LeaveOneOut):
    """Hold out a seeded fifth of the groups, fit once on the rest, and query as `LeaveOneOut` does.

    Parameters
    ----------
    verbosity, seed, count_query_items, sampler, sample
        As in `LeaveOneOut`.
    training : int, optional
        Train on only this many of the other cases, to simulate a small case base.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> experiment = bz.Experiment(bz.sample("wholesale"), bz.HoldOutCases([2], training=40))
    >>> experiment.run({"popular": bz.Popular()}).summary["trials"].tolist()
    [30]
    """

    training: int | None = None
    unscored_reason = "they are for training, or have no item to find"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "training", _validate_optional_count("training", self.training))

    def build_splits(self, cases: CaseBase) -> list[Split]:
        """Return one split, whose test cases are removed from the training data."""
        is_test_case = cases.assign_folds(_HOLD_OUT_FOLD_COUNT, self.seed) == 0
        training_ids = cases.case_ids[~is_test_case]
        if self.training is not None:
            sample = hash_keys(training_ids, self.seed).argsort()[: self.training]
            training_ids = training_ids[sample]
        split = self._build_split(cases, np.flatnonzero(is_test_case & (cases.sizes > 0)))
        remaining = cases.without(cases.case_ids.difference(training_ids))
        return [split._replace(is_held_out=False, reduced_training=remaining)]


@dataclass(frozen=True)
class HoldOutItem(Protocol):
    """Hold out one item of every case at once, fit on the rest, and predict it.

    Parameters
    ----------
    seed : int
        Seeds, with the case's id, which item is hidden.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> result = bz.Experiment(bz.sample("wholesale"), bz.HoldOutItem()).run({"popular": bz.Popular()})
    >>> [str(metric) for metric in result.metrics]
    ['hit@1', 'hit@3', 'hit@5', 'hit@10']
    """

    seed: int = 0
    metrics = ("hit@1", "hit@3", "hit@5", "hit@10")

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", validate_integer("seed", self.seed))

    def build_splits(self, cases: CaseBase) -> list[Split]:
        """Return one split, in which each case shows all its remaining items."""
        order = rank_items_randomly(cases, self.seed)
        test_cases = np.flatnonzero(cases.sizes)
        training = cases.with_selections(order[cases.selected] != 1)
        hidden = with_values(order, order.data == 1)
        split = Split(
            training,
            test_cases,
            np.array([0]),
            training.matrix[test_cases],
            hidden[test_cases],
            spend=sum_line_values(cases),
        )
        return [split]


@dataclass(frozen=True)
class TimeSplit(Protocol):
    """Hold out a window of days, and forecast it from the earlier purchases.

    There are two tasks, which are never averaged: cross-sell ranks the items that a customer has not bought before, and
    restock ranks those that it has. Customers with purchases both before and in the window are scored. Training uses
    only the lines dated before the window, with their customers, items and prices.

    Parameters
    ----------
    days : int
        The length of the window. Recommenders receive it as their horizon.
    until : str or date, optional
        The window's last day, such as "2025-09-30"; by default the last date that is not an outlier. Later lines
        are excluded from both training and scoring.
    sample : int, optional
        Score only this many customers in each task.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> result = bz.Experiment(bz.sample("wholesale"), bz.TimeSplit(60)).run({"popular": bz.Popular()})
    >>> result.leaderboard()["task"].tolist()
    ['cross-sell', 'restock']
    """

    days: int = 60
    until: str | date | None = None  # Normalised to an ISO string.
    sample: int | None = field(default=None, kw_only=True)
    level_name = "task"
    has_task_levels = True
    metrics = ("ndcg@10", "hit@10")
    unscored_reason = "they did not buy both before and after the split"

    def __post_init__(self) -> None:
        object.__setattr__(self, "days", validate_integer("days", self.days, minimum=1))
        object.__setattr__(self, "until", None if self.until is None else _to_iso_date(self.until))
        object.__setattr__(self, "sample", _validate_optional_count("sample", self.sample))

    @property
    def levels(self) -> Sequence[str]:
        return ("cross-sell", "restock")

    @property
    def sample_size(self) -> int | None:
        """The maximum number of scored customers in each task, or None for all."""
        return self.sample

    def build_splits(self, cases: CaseBase) -> list[Split]:
        """Return a split for each task. Both train on `Window.before`."""
        window = Window(cases, self._resolve_last_day(cases), self.days)
        history = window.history
        spend = sum_line_values(window.during)
        bought_before = history.matrix
        bought = window.during.matrix
        tasks: dict[str, tuple[Sparse, Listing]] = {
            "cross-sell": ((bought > bought_before).astype(float), "new"),
            "restock": (bought.multiply(bought_before), "own"),
        }
        splits = []
        for task, (truth, listing) in tasks.items():
            eligible = np.flatnonzero((np.diff(truth.indptr) > 0) & (history.sizes > 0))
            test_cases = sample_case_indices(cases, eligible, self.sample, seed=0)
            level = np.array([self.levels.index(task)])
            split = Split(
                history, test_cases, level, bought_before[test_cases], truth[test_cases], listing, spend=spend
            )
            splits.append(split._replace(reduced_training=window.before, horizon=self.days))
        return splits

    def collect_notes(self, cases: CaseBase) -> tuple[str, ...]:
        """Count the lines without a usable date, and report a window that runs past the data."""
        assert cases.lines.days is not None
        notes = []
        undated_count = np.count_nonzero(np.isnan(cases.lines.days))
        if undated_count:
            notes.append(f"Selections with no date are neither learned from nor scored: {undated_count:,}.")
        if len(cases.stray_dates):
            first = cases.stray_dates.iloc[0]
            notes.append(
                f"Lines with a stray date do not set the window: {len(cases.stray_dates):,}, such as "
                f"{first['item']!r} of {first['case_id']!r} on {first['date']}."
            )
        assert cases.today is not None
        if self._resolve_last_day(cases) > cases.today:
            notes.append(f"The dates end on {format_date(cases.today)}, so the window's last days have no purchases.")
        return tuple(notes)

    def _resolve_last_day(self, cases: CaseBase) -> float:
        """Return the window's last day, in days since the epoch. Raises `InputError` if the window or its history is
        empty.
        """
        if cases.today is None or cases.first_day is None:
            raise MissingDataError("a time split needs dates. Add a column 'date' to the selections.")
        last_day = cases.today if self.until is None else float(np.datetime64(self.until, "D").astype(int))
        dates = f"the dates run from {format_date(cases.first_day)} to {format_date(cases.today)}"
        if last_day - self.days >= cases.today:
            raise InputError(f"nothing was bought in the {self.days} days until {self.until}: {dates}.")
        if last_day - self.days < cases.first_day:
            span = int(cases.today - cases.first_day)
            remedy = "Hide fewer." if self.until is None else "Hide fewer, or choose a later date."
            raise InputError(
                f"hiding {self.days} days leaves nothing to learn from: {dates}, and span {span}. {remedy}"
            )
        return last_day


def _validate_optional_count(name: str, value: object) -> int | None:
    """Return `value` if it is None or a positive integer, else raise `InputError`."""
    return None if value is None else validate_integer(name, value, minimum=1)


def _to_iso_date(value: object) -> str:
    """Normalise a date, timestamp or ISO string to "YYYY-MM-DD". Other formats are rejected as ambiguous."""
    text = str(value).strip()
    try:
        return date.fromisoformat(text[: len("2025-09-30")]).isoformat()
    except ValueError:
        raise InputError(f"`until` must be a date such as '2025-09-30', got {value!r}.") from None
