"""The result of an experiment, as data frames."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from bizrec_widgets._utils import markup
from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.evaluation.audit.leaks import format_leak_notes
from bizrec_widgets.evaluation.metrics import Metric
from bizrec_widgets.evaluation.protocols.standard import Level
from bizrec_widgets.evaluation.results.alignment import AlignedOutcomes
from bizrec_widgets.evaluation.results.leaderboard import build_leaderboard
from bizrec_widgets.evaluation.results.segments import assign_segments
from bizrec_widgets.evaluation.results.significance import Estimate, estimate_mean
from bizrec_widgets.evaluation.results.trials import Outcome, Trials
from bizrec_widgets.scoring.recommender import Recommender


class Result:
    """The metrics from `Experiment.run`.

    `summary`, `trials`, `by_case` and `interval` report each recommender independently. The comparison tables are like
    for like: they use only the trials that all recommenders answered and, if one was refitted in folds, the values of
    all in those folds.

    Attributes
    ----------
    summary : DataFrame
        A row for each recommender and level. `ceiling` is the AP of a perfect ranking of what the training cases
        hold. `echo`, given when shown items count, is the AP of repeating the query.
    trials : DataFrame
        A row for each recommender and query. The values are NaN for an unanswered query.
    notes : tuple of str
        Caveats about the figures.
    recommenders, cases, protocol, metrics
        The inputs of the run.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> result = bz.Experiment(bz.sample(), bz.LeaveOneOut([0, 5])).run({"popular": bz.Popular()})
    >>> result.summary.columns.tolist()
    ['recommender', 'verbosity', 'trials', 'map', 'ceiling']
    """

    def __init__(
        self,
        trials: Trials,
        recommenders: Mapping[str, Recommender],
        outcomes: Mapping[str, Outcome],
        metrics: tuple[Metric, ...],
        common_notes: tuple[str, ...],
    ) -> None:
        self._trials = trials
        self._outcomes = dict(outcomes)
        self._common_notes = common_notes
        self._aligned = AlignedOutcomes(trials, self._outcomes)
        self.recommenders = dict(recommenders)
        self.cases = trials.case_base
        self.protocol = trials.protocol
        self.metrics = metrics

    @classmethod
    def joined(cls, results: Mapping[str, Result]) -> Result:
        """Join runs of one experiment into one result.

        Parameters
        ----------
        results : mapping of str to Result
            Each name stands for the first recommender of its run.

        Returns
        -------
        Result

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> experiment = bz.Experiment(bz.sample(), bz.LeaveOneOut([0]))
        >>> list(bz.Result.joined({"baseline": experiment.run({"": bz.Popular()})}).recommenders)
        ['baseline']
        """
        first = next(iter(results.values()))
        recommenders = {name: next(iter(result.recommenders.values())) for name, result in results.items()}
        outcomes = {name: next(iter(result._outcomes.values())) for name, result in results.items()}
        return cls(first._trials, recommenders, outcomes, first.metrics, first._common_notes)

    def select_recommenders(self, names: Iterable[str]) -> Result:
        """Restrict the result to some recommenders, so that the others do not decide which trials are compared.

        Parameters
        ----------
        names : iterable of str
            Their names in the run.

        Returns
        -------
        Result

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> experiment = bz.Experiment(bz.sample(), bz.LeaveOneOut([0, 5]))
        >>> result = experiment.run({"hybrid": bz.Hybrid(), "popular": bz.Popular(), "knn": bz.ItemKNN()})
        >>> result.select_recommenders(["hybrid", "popular"]).leaderboard()["compared_on"][0]
        '82 cases at verbosity 0, 5'
        """
        outcomes = {name: self._outcomes[self._validate_recommender_name(name)] for name in names}
        if not outcomes:
            raise InputError(f"names must contain at least one recommender, got {names!r}.")
        recommenders = {name: self.recommenders[name] for name in outcomes}
        return Result(self._trials, recommenders, outcomes, self.metrics, self._common_notes)

    def __repr__(self) -> str:
        return "\n".join([self._build_overview().to_string(float_format="{:.3f}".format, na_rep="n/a"), *self.notes])

    def _get_currency_notes(self) -> list[str]:
        """Return a note that names the currency, if a metric is an amount of money."""
        currency = self.cases.schema.currency
        has_revenue = any(metric.kind == "revenue" for metric in self.metrics)
        return [f"Revenue is in {currency}."] if currency and has_revenue else []

    def _repr_html_(self) -> str:
        title = markup.render_hint(self.cases.title, ": ", repr(self.protocol))
        return markup.wrap_with_stylesheet(
            title, markup.render_table(self._build_overview().reset_index()), markup.render_notes(self.notes)
        )

    def _build_overview(self) -> pd.DataFrame:
        """Return the table for display: by level for one metric, else the summary with like-for-like values."""
        if len(self.metrics) == 1:
            return self.by_verbosity().rename_axis(self.metrics[0].title)
        table = self.summary.drop(columns=["trials", *self._trials.references]).set_index("recommender")
        for metric in self.metrics:
            table[str(metric)] = self.by_verbosity(str(metric)).to_numpy()[: len(self._outcomes)].ravel()
        return table

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Caveats about the figures, with any leakage last."""
        by_recommender = [f"{name}: {note}" for name, outcome in self._outcomes.items() for note in outcome.notes]
        return (
            *self._common_notes,
            *self._get_currency_notes(),
            *by_recommender,
            *self._aligned.collect_notes(),
            *format_leak_notes(self.cases),
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each recommender and level."""
        trials = self._trials
        outcomes = self._outcomes.values()
        columns: dict[str, object] = {"recommender": [name for name in self._outcomes for _ in trials.levels]}
        if self.protocol.level_name:
            columns[self.protocol.level_name] = np.array(trials.levels * len(outcomes))
        columns["trials"] = np.concatenate([trials.count_by_level(outcome.is_answered) for outcome in outcomes])
        for metric in self.metrics:
            columns[str(metric)] = np.concatenate(
                [trials.average_by_level(outcome.values[metric]) for outcome in outcomes]
            )
        for name, means in trials.reference_means.items():
            columns[name] = np.tile(means, len(outcomes))
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each recommender and query."""
        queries = self._trials.frame.drop(columns="right_items")
        frames = []
        for name, outcome in self._outcomes.items():
            values = {metric.column: outcome.values[metric] for metric in self.metrics if metric.is_per_case}
            frame = queries.assign(**values, relevant=self._trials.relevant_counts, **self._trials.references)
            frame.insert(0, "recommender", name)
            frames.append(frame)
        return pd.concat(frames, ignore_index=True)

    def by_verbosity(self, metric: str | None = None) -> pd.DataFrame:
        """Return the mean at each verbosity or task, like for like.

        Parameters
        ----------
        metric : str, optional
            One of those measured; by default the first.

        Returns
        -------
        DataFrame
            A row for each recommender and a column for each level. For MAP, the reference rows `ceiling` and,
            if shown items count, `echo` follow; see `summary`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> result = bz.Experiment(bz.sample(), bz.LeaveOneOut([0, 5])).run({"popular": bz.Popular()})
        >>> result.by_verbosity().index.tolist()
        ['popular', 'ceiling']
        """
        resolved_metric = self._resolve_metric(metric)
        values = self._aligned.stack_values(resolved_metric)
        shared = self._aligned.find_shared_trials_per_level(values)
        rows = [*values]
        names = [*self._outcomes]
        if str(resolved_metric) == "map":
            rows += self._trials.references.values()
            names += self._trials.references
        means = np.array([self._trials.average_by_level(row, shared) for row in rows])
        return pd.DataFrame(means, index=names, columns=pd.Index(self._trials.levels, name=self.protocol.level_name))

    def by_case(self, recommender: str, metric: str | None = None, level: Level | None = None) -> pd.Series:
        """Return one recommender's value for each case. To compare two, use `like_for_like`.

        Parameters
        ----------
        recommender : str
            Its name in the run.
        metric : str, optional
            One of those measured; by default the first.
        level : int or str, optional
            A verbosity or task. By default the mean over the verbosities, or under `TimeSplit` cross-sell.

        Returns
        -------
        Series
            By case id. It is NaN if the recommender did not answer at one of the levels.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> result = bz.Experiment(bz.sample(), bz.LeaveOneOut([0, 5])).run({"popular": bz.Popular()})
        >>> len(result.by_case("popular", level=5))
        82
        """
        outcome = self._outcomes[self._validate_recommender_name(recommender)]
        resolved_metric = self._resolve_metric(metric)
        selected = self._trials.get_level_mask(level)
        case_indices, case_of_trial = np.unique(self._trials.case_indices[selected], return_inverse=True)
        # A mean skips the trials where the metric is undefined, such as the category fit of an empty query.
        means = pd.Series(outcome.values[resolved_metric][selected]).groupby(case_of_trial).mean().to_numpy(copy=True)
        means[case_of_trial[~outcome.is_answered[selected]]] = np.nan
        return pd.Series(means, index=self.cases.case_ids[case_indices], name=resolved_metric.column)

    def interval(self, recommender: str, metric: str | None = None, level: Level | None = None) -> Estimate:
        """Return one recommender's mean over the cases, with a 95% bootstrap interval over customers.

        Parameters
        ----------
        recommender, metric, level
            As in `by_case`.

        Returns
        -------
        Estimate
            `mean`, `low` and `high`.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> result = bz.Experiment(bz.sample(), bz.LeaveOneOut([0])).run({"popular": bz.Popular()})
        >>> mean, low, high = result.interval("popular")
        >>> low < mean < high
        True
        """
        values = self.by_case(recommender, metric, level)
        return estimate_mean(values.to_numpy(), self._get_groups(values.index))

    def like_for_like(self, metric: str | None = None, level: Level | None = None) -> pd.DataFrame:
        """Return each case's value under every recommender, on the same trials and in the same folds.

        Parameters
        ----------
        metric, level
            As in `by_case`.

        Returns
        -------
        DataFrame
            A row for each case that all answered, and a column for each recommender. One that answered nothing
            has a column of NaN, and does not exclude any case.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> experiment = bz.Experiment(bz.sample(), bz.LeaveOneOut([0, 5]))
        >>> experiment.run({"popular": bz.Popular(), "knn": bz.ItemKNN()}).like_for_like().shape
        (82, 2)
        """
        values = self._aligned.stack_values(self._resolve_metric(metric))
        return self._average_by_case(values, self._aligned.find_shared_trials(values, level))

    def leaderboard(
        self, metric: str | None = None, level: Level | None = None, against: str | None = None
    ) -> pd.DataFrame:
        """Rank the recommenders like for like, with 95% intervals and paired tests over customers.

        Parameters
        ----------
        metric : str, optional
            One of those measured; by default the first.
        level : int or str, optional
            A verbosity or task. By default the mean over the verbosities; tasks are ranked one after the other.
        against : str, optional
            The recommender that gains are measured from; by default the best.

        Returns
        -------
        DataFrame
            Best first: the metric with `low` and `high`, the `gain` with its interval, `wins`, `ties`, `losses`
            and a Holm-corrected `p`. `compared_on` says which trials and folds count, and `task` which task.
            If folds were used, `exact` has the figure under exact leave-one-out.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> experiment = bz.Experiment(bz.sample(), bz.LeaveOneOut([0, 5]))
        >>> table = experiment.run({"popular": bz.Popular(), "knn": bz.ItemKNN()}).leaderboard(against="popular")
        >>> table["compared_on"][0]
        '82 cases at verbosity 5'
        """
        resolved_metric = self._resolve_metric(metric)
        if against is not None:
            self._validate_recommender_name(against)
        by_task = level is None and self.protocol.has_task_levels
        levels = self._trials.levels if by_task else [level]
        table = pd.concat(
            [self._build_level_leaderboard(resolved_metric, one_level, against) for one_level in levels],
            ignore_index=True,
        )
        table.attrs["notes"] = [
            *self._get_currency_notes(),
            *self._trials.collect_sample_notes(),
            *self._aligned.collect_notes(),
            *format_leak_notes(self.cases),
        ]
        return table

    def _build_level_leaderboard(self, metric: Metric, level: Level | None, against: str | None) -> pd.DataFrame:
        """Return the leaderboard for one `level`, or for all verbosities if it is None."""
        values = self._aligned.stack_values(metric)
        shared = self._aligned.find_shared_trials(values, level)
        by_case = self._average_by_case(values, shared)
        table = build_leaderboard(by_case, self._get_groups(by_case.index), metric, against)
        table["compared_on"] = self._aligned.describe_trials(shared, level)
        if self.protocol.has_task_levels:
            table["task"] = level
        if self._aligned.fold_count:
            table["exact"] = self._average_by_case(self._aligned.stack_exact_values(metric), shared).mean()
        return table.rename_axis("recommender").reset_index()

    def by_segment(self, column: str, metric: str | None = None, level: Level | None = None) -> pd.DataFrame:
        """Return the mean within each segment of the cases, like for like.

        Parameters
        ----------
        column : str
            A column of the cases, or "case size".
        metric, level
            As in `by_case`.

        Returns
        -------
        DataFrame
            A row for each segment: its number of `cases`, and a column for each recommender.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> result = bz.Experiment(bz.sample(), bz.LeaveOneOut([0])).run({"popular": bz.Popular()})
        >>> int(result.by_segment("industry")["cases"].sum())
        82
        """
        if not self._resolve_metric(metric).is_per_case:
            raise InputError("coverage belongs to all lists together, and has no segments. Choose another metric.")
        values = self.like_for_like(metric, level)
        segments = values.groupby(assign_segments(self.cases, column).loc[values.index], observed=True)
        return pd.concat([segments.size().rename("cases"), segments.mean()], axis=1)

    def by_round(self, level: Level | None = None) -> pd.DataFrame:
        """Return the mean number of relevant items found after each round of `FeedbackRounds`, like for like.

        Parameters
        ----------
        level : int, optional
            The verbosity at the start; by default the mean over all.

        Returns
        -------
        DataFrame
            A row for each recommender, and a column for each number of items proposed.

        Examples
        --------
        >>> import bizrec_widgets as bz
        >>> result = bz.Experiment(bz.sample(), bz.FeedbackRounds(rounds=3)).run({"popular": bz.Popular()})
        >>> result.by_round().columns.tolist()
        [5, 10, 15]
        """
        if not self.protocol.checkpoints:
            raise InputError("this result has no rounds. Run the experiment under bz.FeedbackRounds().")
        hits = {}
        for proposed in self.protocol.checkpoints:
            precisions = self._aligned.stack_values(Metric("precision", proposed))
            hits[proposed] = (
                proposed * self._average_by_case(precisions, self._aligned.find_shared_trials(precisions, level)).mean()
            )
        return pd.DataFrame(hits).rename_axis(columns="proposed")

    def _average_by_case(self, values: Array, selected: Array) -> pd.DataFrame:
        """Return [cases, recommenders]: the mean of `values` [recommenders, trials] over each case's `selected`
        trials.
        """
        case_indices, case_of_trial = np.unique(self._trials.case_indices[selected], return_inverse=True)
        counts = np.bincount(case_of_trial)
        means = [np.bincount(case_of_trial, row[selected]) / counts for row in values]
        return pd.DataFrame(np.column_stack(means), self.cases.case_ids[case_indices], list(self._outcomes))

    def _get_groups(self, case_ids: pd.Index) -> Array:
        return self.cases.groups[self.cases.case_ids.get_indexer(case_ids)]

    def _validate_recommender_name(self, recommender: str) -> str:
        if recommender not in self._outcomes:
            raise InputError(
                f"no recommender is named {recommender!r}. {suggest_spelling(recommender, self._outcomes)}"
            )
        return recommender

    def _resolve_metric(self, name: str | None) -> Metric:
        """Return the measured metric called `name`, or the first if `name` is None."""
        metric = self.metrics[0] if name is None else Metric.from_name(name)
        if metric not in self.metrics:
            raise InputError(f"{metric} was not measured. Run the experiment with metrics=['{metric}'].")
        return metric
