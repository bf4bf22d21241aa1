"""Calibration of a recommender's scores as probabilities."""

import numpy as np
import pandas as pd

from bizrec_widgets.evaluation.experiment import Experiment
from bizrec_widgets.scoring.recommender import Recommender

_BIN_EDGES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def reliability(experiment: Experiment, recommender: Recommender, n: int = 50) -> pd.DataFrame:
    """Compare a recommender's predicted probabilities with the observed hit rates.

    Parameters
    ----------
    experiment : Experiment
        The cases and the protocol.
    recommender : Recommender
        One whose scores are meant as probabilities, such as `Auto`.
    n : int
        The number of top items to use from each list.

    Returns
    -------
    DataFrame
        A row for each score bin: the mean score (`predicted`), the hit rate (`observed`) and the
        number of `items`. Under `TimeSplit` each `task` has its own bins.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> experiment = bz.Experiment(bz.sample(), bz.LeaveOneOut([2]))
    >>> bz.reliability(experiment, bz.Linear()).columns.tolist()
    ['predicted', 'observed', 'items']
    """
    lists = experiment.rankings(recommender, n)
    lists["band"] = np.digitize(lists["score"], _BIN_EDGES)
    tasks = ["task"] if experiment.protocol.has_task_levels else []
    bins = lists.groupby([*tasks, "band"], as_index=False)
    table = bins.agg(predicted=("score", "mean"), observed=("hit", "mean"), items=("hit", "size"))
    return table[["predicted", "observed", "items", *tasks]]
