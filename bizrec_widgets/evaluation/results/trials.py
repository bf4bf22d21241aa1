"""The trials of an experiment, and one recommender's metric values on them. A trial is one case at one level."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from bizrec_widgets._utils.numeric.arrays import Array, Sparse, get_row_indices
from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import InputError, suggest_spelling
from bizrec_widgets.evaluation.batches import Batch
from bizrec_widgets.evaluation.metrics import Metric
from bizrec_widgets.evaluation.protocols.splits import Split
from bizrec_widgets.evaluation.protocols.standard import Level, Protocol


class Outcome(NamedTuple):
    """One recommender's values on each trial.

    Attributes
    ----------
    values
        [trials] for each metric, with NaN for an unanswered trial.
    is_answered
        [trials]: whether the recommender returned a ranking.
    notes
        User-facing caveats about the values.
    fold_count
        The number of folds, if it trained on fewer cases than under exact leave-one-out.
    fold_outcome
        For an exact outcome, the same recommender's outcome in folds, for comparison with one that needs folds.
    """

    values: Mapping[Metric, Array]
    is_answered: Array
    notes: tuple[str, ...] = ()
    fold_count: int | None = None
    fold_outcome: Outcome | None = None

    @classmethod
    def create_empty(cls, trial_count: int, metrics: Iterable[Metric], note: str) -> Outcome:
        """Return the outcome of a recommender that was not run."""
        return cls(dict.fromkeys(metrics, np.full(trial_count, np.nan)), np.zeros(trial_count, bool), (note,))


class Trials:
    """All trials, in the order of the case ids and then of the levels.

    Attributes
    ----------
    keys, case_indices, level_indices
        [trials]: the key used in `Batch.keys`, and the indices of the trial's case and level.
    relevant_counts
        [trials]: the number of relevant items.
    references
        [trials] by name: the AP of a perfect ranking ("ceiling") and, if shown items count, of their repetition.
    """

    def __init__(self, cases: CaseBase, protocol: Protocol, splits: list[Split], batches: list[Batch]) -> None:
        self.case_base = cases
        self.protocol = protocol
        self.levels = list(protocol.levels)
        self._splits = splits
        self.keys = np.sort(np.concatenate([batch.keys for batch in batches]))
        self.case_indices, self.level_indices = np.divmod(self.keys, len(self.levels))
        order = self.compute_trial_order(batches)
        self.relevant_counts = np.concatenate([batch.relevant_counts for batch in batches])[order]
        reachable = np.concatenate([np.diff(batch.relevant_items.starts) for batch in batches])[order]
        self.references = {"ceiling": reachable / self.relevant_counts}
        if splits[0].listing == "all":
            shown = np.concatenate([batch.queries.verbosity for batch in batches])[order]
            self.references["echo"] = shown / self.relevant_counts

    def __len__(self) -> int:
        return len(self.keys)

    @staticmethod
    def compute_trial_order(batches: Sequence[Batch]) -> Array:
        """Return [trials]: the permutation that sorts the concatenated values of `batches` into trial order."""
        return np.concatenate([batch.keys for batch in batches]).argsort(kind="stable")

    def count_by_level(self, mask: Array) -> Array:
        """Return [levels]: the number of trials where `mask` is true."""
        return np.bincount(self.level_indices[mask], minlength=len(self.levels))

    def average_by_level(self, values: Array, mask: Array | None = None) -> Array:
        """Return [levels]: the mean of the non-NaN `values`, over the trials in `mask` or over all."""
        has_value = ~np.isnan(values)
        if mask is not None:
            has_value &= mask
        sums = np.bincount(self.level_indices[has_value], values[has_value], minlength=len(self.levels))
        counts = self.count_by_level(has_value)
        return sums / np.where(counts > 0, counts, np.nan)

    @cached_property
    def used_item_count(self) -> int:
        """The number of items that some case holds; for a forecast, at the end of the training data."""
        split = self._splits[0]
        return len(np.unique((self.case_base if split.horizon is None else split.training).matrix.indices))

    @cached_property
    def reference_means(self) -> dict[str, Array]:
        """The mean of each reference by level."""
        return {name: self.average_by_level(values) for name, values in self.references.items()}

    def get_level_mask(self, level: Level | None) -> Array:
        """Return [trials]: whether each is at `level`. None selects all verbosities, or the first task."""
        if level is None and not self.protocol.has_task_levels:
            return np.full(len(self), True)
        if level is None:
            return self.level_indices == 0
        if level not in self.levels:
            raise InputError(f"there is no level {level!r}. {suggest_spelling(level, map(str, self.levels))}")
        return self.level_indices == self.levels.index(level)

    def collect_sample_notes(self) -> list[str]:
        """Return a note if only a sample of the cases is scored."""
        scored_count = len(np.unique(self.case_indices))
        if self.protocol.sample_size is None or scored_count == len(self.case_base):
            return []
        return [f"Scored on a fixed sample of {scored_count:,} of the {len(self.case_base):,} cases."]

    @cached_property
    def labels(self) -> pd.DataFrame:
        """A row for each trial: its case_id and, if the protocol has several, its level."""
        labels = pd.DataFrame({"case_id": self.case_base.case_ids[self.case_indices]})
        if self.protocol.level_name:
            labels[self.protocol.level_name] = np.array(self.levels)[self.level_indices]
        return labels

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The labels, then `query_items` in the order of showing, and `right_items`."""
        item_ids = self.case_base.item_ids.to_numpy()
        keys = np.concatenate([split.compute_trial_keys(split.cases, len(self.levels)) for split in self._splits])
        shown = [items for split in self._splits for items in _list_items_by_row(split.shown, item_ids)]
        relevant = [items for split in self._splits for items in _list_items_by_row(split.relevant_items, item_ids)]
        order = keys.argsort()
        return self.labels.assign(
            query_items=[shown[row] for row in order], right_items=[relevant[row] for row in order]
        )


def _list_items_by_row(matrix: Sparse, item_ids: Array) -> list[tuple[str, ...]]:
    """Return the item ids of each row of `matrix`, in ascending order of value."""
    order = np.lexsort((matrix.data, get_row_indices(matrix)))
    ids = item_ids[matrix.indices[order]].tolist()
    return [tuple(ids[start:end]) for start, end in pairwise(matrix.indptr.tolist())]
