"""Export rankings and relevance judgements in the formats of trec_eval."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from bizrec_widgets._utils.files import write_atomically
from bizrec_widgets.evaluation.experiment import Experiment
from bizrec_widgets.scoring.recommender import Recommender


def write_trec(
    experiment: Experiment, recommenders: Mapping[str, Recommender], folder: str | PathLike[str], n: int | None = 1000
) -> list[Path]:
    """Write `qrels.txt` and a run file for each recommender, in the formats of trec_eval.

    Parameters
    ----------
    experiment : Experiment
        The cases and the protocol.
    recommenders : mapping of str to Recommender
        The names become the files' names. If one is refitted in folds, all are ranked in those folds.
    folder : path
        The output directory.
    n : int or None
        How many items of each list to write; None for all.

    Returns
    -------
    list of Path
        The files, `qrels.txt` first.

    Examples
    --------
    >>> import tempfile
    >>> import bizrec_widgets as bz
    >>> experiment = bz.Experiment(bz.sample(), bz.LeaveOneOut([2]))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [path.name for path in bz.write_trec(experiment, {"popular": bz.Popular()}, folder)]
    ['qrels.txt', 'popular.run']
    """
    files = format_trec_files(experiment, recommenders, n)
    return [write_atomically(Path(folder, name), text.encode()) for name, text in files.items()]


def format_trec_files(
    experiment: Experiment, recommenders: Mapping[str, Recommender], n: int | None = 1000
) -> dict[str, str]:
    """Return the text of `qrels.txt` and of a `.run` file for each recommender, by file name.

    Ids are percent-encoded, because the formats split on spaces. The score is the negated rank, because trec_eval would
    break ties differently.
    """
    level_name = experiment.protocol.level_name
    truth = experiment.trials.frame.explode("right_items")
    judgements = zip(_format_query_ids(truth, level_name), _percent_encode(truth["right_items"]), strict=True)
    files = {"qrels.txt": "".join(f"{query} 0 {item} 1\n" for query, item in judgements)}
    for name, recommender in recommenders.items():
        lists = experiment.rankings(recommender, n, beside=recommenders.values())
        tag = quote(name, safe="")
        rows = zip(
            _format_query_ids(lists, level_name), _percent_encode(lists["item"]), lists["rank"].tolist(), strict=True
        )
        files[f"{tag}.run"] = "".join(f"{query} Q0 {item} {rank} -{rank} {tag}\n" for query, item, rank in rows)
    return files


def _percent_encode(values: pd.Series) -> list[str]:
    encodings = {value: quote(str(value), safe="") for value in values.unique()}
    return values.map(encodings).tolist()


def _format_query_ids(rows: pd.DataFrame, level_name: str | None) -> list[str]:
    """Return each row's case id, followed by "/" and its level if `level_name` is given."""
    case_ids = _percent_encode(rows["case_id"])
    if level_name is None:
        return case_ids
    return [f"{case_id}/{level}" for case_id, level in zip(case_ids, _percent_encode(rows[level_name]), strict=True)]
