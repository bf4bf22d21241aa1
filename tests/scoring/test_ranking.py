"""Sorted and counted ranks, compared with a reference sort on narrow and wide tables with many ties."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bizrec_widgets as bz
from bizrec_widgets._utils.numeric.arrays import SparseRows
from bizrec_widgets.evaluation.batches import build_batches
from bizrec_widgets.scoring.ranking.ordering import compute_ranks, rank_items
from bizrec_widgets.scoring.ranking.score_table import UNLISTED, ScoreTable
from bizrec_widgets.scoring.scores import Scores, add_scores


@pytest.fixture(scope="module", params=[12, 200, 1500])
def queries(request):
    rng = np.random.default_rng(request.param)
    baskets = [[f"i{item}" for item in rng.choice(request.param, request.param // 6)] for _ in range(30)]
    cases = bz.load(pd.DataFrame({"case_id": range(30), "items": baskets}), {})
    return build_batches(bz.LeaveOneOut([0, 1]).build_splits(cases), 2)[0].queries


def compute_expected_order(queries, table):
    """Return each query's listed columns by rounded score, then by popularity without absent cases, then by id."""
    # Adding π moves simple fractions off the rounding boundaries, where rounding error would split a tie.
    holders = (queries.partition.popularity - queries.absent_item_counts.toarray())[queries.profile]
    orders = np.lexsort((np.broadcast_to(queries.partition.items, table.shape), -holders, -(table + np.pi).round(8)))
    return [order[row[order] > UNLISTED] for order, row in zip(orders, table, strict=True)]


def scale_min_max(queries, table):
    candidates = np.where(queries.excluded_items, np.nan, np.where(table > UNLISTED, table, 0))
    low = np.nanmin(candidates, axis=1, keepdims=True)
    spread = np.nanmax(candidates, axis=1, keepdims=True) - low
    return (candidates - low) / np.where(spread > 1e-7, spread, np.inf)


def make_random_table(queries, rng):
    """Return skewed scores with many ties, rounding error and unlisted cells."""
    shape = (len(queries), queries.item_count)
    table = (rng.random(shape) ** 6).round(rng.choice([1, 3])) * (1 + 1e-13 * rng.random(shape))
    return np.where((rng.random(shape) < 0.1) | queries.excluded_items, UNLISTED, table)


def make_random_votes(queries, rng):
    shape = (len(queries), queries.item_count)
    is_voted = (rng.random(shape) < rng.choice([0.02, 0.3])) & ~queries.excluded_items
    return np.where(is_voted, rng.integers(1, 4, shape), UNLISTED)


def assert_ranked_as(queries, scores, table, relevant):
    orders = compute_expected_order(queries, table)
    expected = np.zeros(table.shape, dtype=int)
    for row, order in zip(expected, orders, strict=True):
        row[order] = np.arange(1, len(order) + 1)
    np.testing.assert_array_equal(
        compute_ranks(queries, scores, relevant), expected[relevant.row_indices, relevant.columns]
    )
    for n in (None, 1, 10):
        listed = [list(row[row >= 0]) for row in rank_items(queries, scores, n)]
        assert listed == [list(order[:n]) for order in orders]


@pytest.mark.parametrize("seed", range(4))
def test_ranks_match_reference_sort_across_slider_moves(queries, seed):
    rng = np.random.default_rng(seed)
    width = queries.item_count
    relevant = SparseRows.from_csr(sparse.csr_array(rng.random((len(queries), width)) < 0.3))
    table = make_random_table(queries, rng)
    walk = Scores.from_table(queries, table.copy())
    assert_ranked_as(queries, walk, table, relevant)
    vote_table = make_random_votes(queries, rng)
    for _ in range(4):
        # As after a small slider move, many queries keep their list.
        vote_table = np.where(rng.random((len(queries), 1)) < 0.5, vote_table, make_random_votes(queries, rng))
        lists = SparseRows.from_csr(sparse.csr_array(vote_table.clip(0)))
        votes = Scores(ScoreTable.get_empty(len(queries)), lists, queries.candidates)
        assert_ranked_as(queries, votes, vote_table, relevant)
        share = rng.choice([0, 0.25, 0.5, 1], len(queries))
        blend = add_scores({"votes": votes.scaled(share, width), "walk": walk.scaled(1 - share, width)}, width)
        total = share[:, None] * scale_min_max(queries, vote_table) + (1 - share[:, None]) * scale_min_max(
            queries, table
        )
        assert_ranked_as(queries, blend, np.where(np.maximum(table, vote_table) > UNLISTED, total, UNLISTED), relevant)
    assert (walk.memo.statistics.top_cells.size > 0) == (width > 128)


@pytest.mark.parametrize("width", [1, 63, 64, 65, 1000])
def test_score_table_summaries_match_numpy_reference(width):
    rng = np.random.default_rng(width)
    cells = rng.choice([-1e300, -2.5, -0.0, 0.0, 1e-310, 3.0, np.nan, -np.inf], (40, width)) * rng.random((40, width))
    is_excluded = rng.random(cells.shape) < 0.2
    is_listed = (cells > UNLISTED) & ~is_excluded
    table = ScoreTable.from_cells(cells.copy(), np.packbits(is_excluded, axis=1, bitorder="little"))
    np.testing.assert_array_equal(table.cells, np.where(is_listed, cells, UNLISTED))
    np.testing.assert_array_equal(table.segment_maxima, np.maximum.reduceat(table.cells, table.edges[:-1], axis=1))
    np.testing.assert_array_equal(table.minima, cells.min(axis=1, where=is_listed, initial=np.inf))
    np.testing.assert_array_equal(table.listed_counts, is_listed.sum(axis=1))
