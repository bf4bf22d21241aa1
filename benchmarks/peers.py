"""Speed against the fastest libraries, at 1,000 cases × 2,000 items × 8 verbosities: `python -m benchmarks.peers`."""

import itertools
import statistics
import warnings

import numpy as np
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse
from sknetwork.ranking import PageRank

import bizrec_widgets as bz
from benchmarks.common import make_synthetic_cases, measure_seconds, print_result
from bizrec_widgets._utils.numeric.arrays import build_incidence_matrix

PROTOCOL = bz.LeaveOneOut([0, 2, 5, 8, 10, 15, 20, 25])
REFIT_COUNT = 20  # The baselines refit this many cases, and their time is extrapolated to all cases.
ROUND_COUNT = 15


class NumpyBaseline:
    """One weight change in plain NumPy: case-based only, cached float32 similarities, and an argsort."""

    def __init__(self, cases, trials):
        rng, count, self.level_count = np.random.default_rng(0), len(cases), len(PROTOCOL.verbosity)
        self.attributes = rng.random((3, count, count), np.float32)
        self.by_items = rng.random((self.level_count, count, count), np.float32)
        self.item_matrix = cases.matrix.toarray().astype(np.float32)
        self.shown = build_shown_matrix(cases, trials).toarray().reshape(count, self.level_count, -1).swapaxes(0, 1) > 0
        self.is_relevant = (self.item_matrix > 0) & ~self.shown

    def evaluate_weight(self, weight):
        shared, maps = np.tensordot(np.float32([weight, 0.06, 0.1]), self.attributes, 1), []
        for by_items, shown, is_relevant in zip(self.by_items, self.shown, self.is_relevant, strict=True):
            similarity = shared + 0.6 * by_items
            np.fill_diagonal(similarity, -1)
            top = np.argpartition(similarity, -2, axis=1)[:, -2:]
            scores = np.einsum("qk,qki->qi", np.take_along_axis(similarity, top, 1), self.item_matrix[top])
            scores[shown] = 0
            order = np.argsort(-scores, axis=1)[:, :56]  # Two neighbours list no more than this.
            hits = np.take_along_axis(is_relevant & (scores > 0), order, 1)
            maps.append(((hits.cumsum(1) / np.arange(1, 57) * hits).sum(1) / is_relevant.sum(1)).mean())
        return maps


def measure_interleaved(experiment, make_hybrid, baseline):
    """Return the median seconds per change for the hybrid and `baseline`, interleaved to equalise noise."""
    steps = (number / 1000 for number in itertools.count(1))
    own_seconds, baseline_seconds = [], []
    for _ in range(ROUND_COUNT):
        baseline_seconds.append(measure_seconds(lambda _: baseline.evaluate_weight(0.2 + next(steps)), 3))
        own_seconds.append(measure_seconds(lambda _: experiment.run({"hybrid": make_hybrid(next(steps))}).summary, 11))
    return statistics.median(own_seconds), statistics.median(baseline_seconds)


def build_shown_matrix(cases, trials):
    shown = trials.query_items.explode().dropna()
    return build_incidence_matrix(shown.index, cases.item_ids.get_indexer(shown), (len(trials), len(cases.items)))


def refit_pagerank(cases, shown, case):
    industry = np.unique(cases.values["industry"], return_inverse=True)[1]
    links = sparse.hstack([cases.matrix, np.eye(industry.max() + 1)[industry]], "csr")[np.arange(len(cases)) != case]
    graph, level_count = (
        sparse.csr_matrix(sparse.block_array([[None, links.T], [links, None]])),
        len(PROTOCOL.verbosity),
    )
    for row in shown[case * level_count : (case + 1) * level_count]:
        seeds = dict.fromkeys([*row.indices.tolist(), len(cases.items) + int(industry[case])], 1)
        PageRank(damping_factor=0.7, n_iter=100, tol=1e-8).fit_predict(graph, seeds).argsort()


def refit_item_knn(cases, shown, case):
    model, level_count = CosineRecommender(K=50), len(PROTOCOL.verbosity)
    with warnings.catch_warnings(action="ignore"):
        model.fit(_to_csr_matrix(cases.matrix[np.arange(len(cases)) != case]), show_progress=False)
    model.recommend(
        np.arange(level_count), _to_csr_matrix(shown[case * level_count : (case + 1) * level_count]), N=len(cases.items)
    )


def _to_csr_matrix(array):
    return sparse.csr_matrix((array.data, array.indices.astype(np.int32), array.indptr.astype(np.int32)), array.shape)


def main():
    cases = make_synthetic_cases(1000, 2000)
    for threads in (1, None):
        print("One thread:" if threads else "All cores:")
        experiment = bz.Experiment(cases, PROTOCOL, threads=threads)
        trials = experiment.run({"hybrid": bz.Hybrid(), "knn": bz.ItemKNN()}).trials.query("recommender == 'hybrid'")
        baseline, shown = NumpyBaseline(cases, trials), build_shown_matrix(cases, trials)
        hybrid_factories = {
            "weight": lambda step: bz.Hybrid(bz.CaseBased(cases.schema.weights | {"industry": 0.3 + step})),
            "β": lambda step: bz.Hybrid(beta=0.4 + step),
            "threshold": lambda step: bz.Hybrid(threshold=5 + step),
        }
        for name, make_hybrid in hybrid_factories.items():
            own_seconds, baseline_seconds = measure_interleaved(experiment, make_hybrid, baseline)
            figure = (
                f"{own_seconds * 1000:.1f} / {baseline_seconds * 1000:.0f} ms, {baseline_seconds / own_seconds:.1f}×"
            )
            print_result(
                f"A {name} move of the hybrid, against NumPy's weight move",
                figure,
                "10×",
                baseline_seconds / own_seconds >= 10,
            )
        for name, recommender, refit in [
            ("Walk, against scikit-network", bz.RandomWalk(), refit_pagerank),
            ("Item kNN, against implicit", bz.ItemKNN(), refit_item_knn),
        ]:
            baseline_seconds = measure_seconds(
                lambda case, refit=refit, shown=shown: refit(cases, shown, case), REFIT_COUNT
            ) * len(cases)
            own_seconds = measure_seconds(
                lambda _, each=recommender, count=threads: bz.Experiment(cases, PROTOCOL, threads=count).run(
                    {"": each}
                ),
                5,
            )
            print_result(
                f"{name}, from cold",
                f"{own_seconds:.2f} / {baseline_seconds:.1f} s, {baseline_seconds / own_seconds:.0f}×",
                "30×",
                baseline_seconds / own_seconds >= 30,
            )


if __name__ == "__main__":
    main()
