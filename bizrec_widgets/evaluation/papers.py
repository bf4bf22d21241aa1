"""Reproduce the layout of the papers' results tables on any case base."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bizrec_widgets.cases.casebase import CaseBase
from bizrec_widgets.errors import MissingDataError
from bizrec_widgets.evaluation.experiment import Experiment
from bizrec_widgets.evaluation.protocols.standard import HoldOutItem, LeaveOneOut, TimeSplit
from bizrec_widgets.evaluation.results.significance import SIGNIFICANCE_LEVEL, apply_holm_correction, compare_paired
from bizrec_widgets.recommenders.bpr import BPR
from bizrec_widgets.recommenders.case_based import CaseBased
from bizrec_widgets.recommenders.category_blend import CategoryBlend
from bizrec_widgets.recommenders.confidence_hybrid import ConfidenceHybrid
from bizrec_widgets.recommenders.hybrid import Hybrid
from bizrec_widgets.recommenders.knn import ItemKNN, UserKNN
from bizrec_widgets.recommenders.popular import Popular
from bizrec_widgets.recommenders.walk.random_walk import RandomWalk
from bizrec_widgets.scoring.recommender import Recommender, require_items
from bizrec_widgets.scoring.standard_items import compute_standard_fractions

_VERBOSITIES = (0, 5, 10, 15, 20, 30, 40, 100)
_WALK_VERBOSITIES = {"simple": 0, "verbose": 10**6}  # The alphabetical sampler caps a query at 5% of its case.
_CLUSTER_SOURCES = {"stat.": ["statistical"], "ling.": ["linguistic"], "all": ["statistical", "linguistic"]}


def paper_tables(cases: CaseBase, as_published: bool = True, seed: int = 0) -> dict[str, pd.DataFrame]:
    """Compute the six results tables of the papers for a case base.

    Parameters
    ----------
    cases : CaseBase
        The cases to measure on.
    as_published : bool
        Whether shown items count as hits, as in the papers. The tables then have the echo baseline too.
    seed : int
        Seeds the queries.

    Returns
    -------
    dict of str to DataFrame
        The tables by name. `attrs["notes"]` says what was missing. The walk's tables have `attrs["significant"]`:
        the cells that differ from the baseline by a Holm-corrected Wilcoxon test.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> cases = bz.sample()
    >>> tables = bz.paper_tables(cases.without(cases.case_ids[8:]))
    >>> tables["hybrid"].index.tolist()
    [0, 5, 10, 15, 20, 30, 40, 100]
    """
    require_items(cases)
    verbosity_experiment = Experiment(cases, LeaveOneOut(_VERBOSITIES, seed, as_published))
    walk_protocol = LeaveOneOut(list(_WALK_VERBOSITIES.values()), seed, as_published, sampler="alphabetical")
    walk_experiment = Experiment(cases, walk_protocol, cache_mb=0)
    # The walk paper adds the diagram catalogue to every graph, its baseline included (section 4.2).
    baseline_walk = RandomWalk(diagrams=not cases.diagrams.empty)
    builders: dict[str, Callable[[], pd.DataFrame]] = {
        "single methods": partial(_build_verbosity_table, verbosity_experiment, _create_single_methods()),
        "hybrid": partial(_build_verbosity_table, verbosity_experiment, _create_hybrids()),
        "taxonomy": partial(_build_walk_table, walk_experiment, _create_taxonomy_walks(baseline_walk)),
        "clusters": partial(_build_walk_table, walk_experiment, _create_cluster_walks(baseline_walk)),
        "confidence hybrid": partial(_build_hit_rate_table, cases, seed),
        "category blend": partial(_build_blend_table, cases, seed),
    }
    tables = {}
    for name, build in builders.items():
        try:
            tables[name] = build()
        except MissingDataError as error:
            tables[name] = _attach_notes(pd.DataFrame(), [f"Not made, since {error}"])
    return tables


def _create_single_methods() -> dict[str, Recommender]:
    """Return the recommenders of the hybrid paper's first table, under the paper's names."""
    methods: dict[str, Recommender] = {"user-knn": UserKNN(), "item-knn": ItemKNN(), "graph-based": RandomWalk()}
    return methods | {f"CBR top {count}": CaseBased(neighbours=count) for count in (1, 2, 3, 5)}


def _create_hybrids() -> dict[str, Recommender]:
    """Return the hybrid's two components, and the hybrid at the paper's values of β."""
    parts: dict[str, Recommender] = {"graph-based": RandomWalk(), "CBR top 2": CaseBased()}
    return parts | {f"hybrid β = {beta}": Hybrid(beta=beta) for beta in (0.1, 0.3, 0.5, 0.9)}


def _create_taxonomy_walks(baseline: RandomWalk) -> dict[str, Recommender]:
    """Return `baseline` and the paper's two taxonomy variants."""
    return {
        "no taxonomy": baseline,
        "plain-taxonomy": replace(baseline, taxonomy="tree"),
        "leaf-similarity": replace(baseline, taxonomy="leaves"),
    }


def _create_cluster_walks(baseline: RandomWalk) -> dict[str, Recommender]:
    """Return `baseline` and a variant for each cluster source and mode."""
    walks: dict[str, Recommender] = {"baseline": baseline}
    for mode in ("add-edges", "re-rank"):
        for name, sources in _CLUSTER_SOURCES.items():
            walks[f"{mode} {name}"] = replace(baseline, clusters=sources, rerank=mode == "re-rank")
    return walks


def _attach_notes(table: pd.DataFrame, notes: Iterable[str]) -> pd.DataFrame:
    table.attrs["notes"] = list(notes)
    return table


def _build_verbosity_table(experiment: Experiment, recommenders: Mapping[str, Recommender]) -> pd.DataFrame:
    """Return MAP with a row for each verbosity, and a column for each recommender and for `Popular`."""
    result = experiment.run({**recommenders, "popular": Popular()})
    return _attach_notes(result.by_verbosity().T, result.notes)


def _build_walk_table(experiment: Experiment, recommenders: Mapping[str, Recommender]) -> pd.DataFrame:
    """Return MAP on simple and verbose queries, with each walk tested against the first."""
    result = experiment.run(recommenders)
    cases = experiment.cases
    notes = list(result.notes)
    baseline, *others = recommenders
    scored_ids = result.by_case(baseline).index
    customised_ids = scored_ids.intersection(cases.case_ids[compute_standard_fractions(cases) < 0.5])
    if len(cases.diagrams) and len(customised_ids):
        scored_ids = customised_ids
        notes.append(f"As in the paper, only the {len(scored_ids)} cases with under half standard items are scored.")
    groups = cases.groups[cases.positions(scored_ids)]
    means = {}
    significant = {}
    for query, level in _WALK_VERBOSITIES.items():
        values = result.like_for_like(level=level).reindex(scored_ids)
        means[query] = values.mean()
        p_values = np.array(
            [compare_paired(values[name].to_numpy(), values[baseline].to_numpy(), groups).p for name in others]
        )
        significant[query] = [
            name
            for name, corrected in zip(others, apply_holm_correction(p_values), strict=True)
            if corrected < SIGNIFICANCE_LEVEL
        ]
    table = pd.DataFrame(means).T.rename_axis("queries")
    table.attrs["significant"] = significant
    if "echo" in result.trials:
        trials = result.trials[result.trials["case_id"].isin(scored_ids)]
        table["echo"] = trials.groupby("verbosity")["echo"].mean().to_numpy()
    return _attach_notes(table, notes)


def _build_hit_rate_table(cases: CaseBase, seed: int) -> pd.DataFrame:
    """Return the hit rates of the confidence hybrid and the top-seller baseline under `HoldOutItem`."""
    recommenders = {"hybrid recommender": ConfidenceHybrid(), "top-seller": Popular()}
    result = Experiment(cases, HoldOutItem(seed)).run(recommenders)
    columns = {f"top-{metric.cut_off}": result.like_for_like(str(metric)).mean() for metric in result.metrics}
    return _attach_notes(pd.DataFrame(columns).rename_axis("recommender"), result.notes)


def _build_blend_table(cases: CaseBase, seed: int) -> pd.DataFrame:
    """Return the cross-sell and restock metrics of BPR and of both versions of the category blend."""
    bpr = BPR(seed=seed)
    recommenders = {
        "BPR": bpr,
        "BPR + category": CategoryBlend(bpr, 0.7, 0.3, 0),
        "BPR + category + subcategory": CategoryBlend(bpr),
        "popular": Popular(),
    }
    result = Experiment(cases, TimeSplit(), ["hit@10", "ndcg@10", "category_fit@10"]).run(recommenders)
    columns = {}
    for task in result.protocol.levels:
        for metric in result.metrics:
            columns[f"{task} {metric}"] = result.by_verbosity(str(metric))[task]
    return _attach_notes(pd.DataFrame(columns), result.notes)
