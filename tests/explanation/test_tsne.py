"""The t-SNE embedding of the case map."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.manifold import trustworthiness

import bizrec_widgets as bz
from bizrec_widgets.diversity.candidates import compute_case_similarities


def test_case_map_is_deterministic_and_preserves_neighbours():
    colleges = bz.sample("colleges")
    cases = colleges.without(colleges.case_ids[200:])
    recommender = bz.CaseBased()
    queries, _ = recommender.fit(cases).ask(None, ())
    similarities = compute_case_similarities(
        queries, recommender.resolve_weights(cases), recommender.similarity_measures
    )
    distances = (1 - similarities).clip(0)
    np.fill_diagonal(distances, 0)

    points = bz.case_map(cases)
    pd.testing.assert_frame_equal(bz.case_map(cases), points, check_exact=True)
    assert trustworthiness(distances, points[["x", "y"]], metric="precomputed") > 0.9


@pytest.mark.parametrize("case_count", [9, 60])
def test_case_map_clusters_duplicates_that_outnumber_the_perplexity(case_count):
    clusters = np.arange(case_count) % 3
    items = np.array(["Saw; Drill", "Kiln; Clay", "Rope; Tent"])[clusters]
    cases = bz.load(pd.DataFrame({"case_id": [f"c{index:02}" for index in range(case_count)], "items": items}))
    positions = bz.case_map(cases).sort_values("case_id")[["x", "y"]]
    distances = cdist(positions, positions)
    is_same_cluster = clusters[:, None] == clusters
    assert distances[is_same_cluster].max() < distances[~is_same_cluster].min()
