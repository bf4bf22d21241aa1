import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import bizrec_widgets as bz
from bizrec_widgets.recommenders.auto.forecast import affinity
from bizrec_widgets.recommenders.auto.forecast import model as forecast_model
from bizrec_widgets.recommenders.auto.forecast.history import PurchaseHistory, has_repeat_purchases
from bizrec_widgets.recommenders.auto.ranking.evidence import Evidence, Features, Shortlist
from bizrec_widgets.recommenders.auto.ranking.ranker import Ranker
from bizrec_widgets.recommenders.auto.training_queries import build_training_queries
from bizrec_widgets.scoring.partition import Partition
from tests.recommenders.auto.synthetic_cases import load_orders, make_order_rows


@pytest.fixture(params=["few purchases", "many purchases"])
def sparse_or_dense_task(request, monkeypatch):
    if request.param == "many purchases":
        monkeypatch.setattr(forecast_model, "MAX_SPARSE_PAIR_COUNT", 0)


def predict_all_customers(model, listing="new"):
    """Return the probabilities, [cases, items], scored in one batch."""
    cases = model.cases
    customers = np.arange(len(cases))
    queries = build_training_queries(cases, customers, Partition(cases), cases.matrix, model.cache)
    queries = replace(queries, own_case=customers, forecast=True, listing=listing)
    table = model.recommender.score(queries).dense(queries.item_count).clip(0)
    return pd.DataFrame(table, cases.case_ids, cases.item_ids[queries.partition.items])


def test_auto_uses_recency_and_counts_for_restock():
    rng = random.Random(0)
    rows = []
    for customer in range(80):
        current_item, lapsed_item = rng.sample(range(10), 2)
        rows += [(customer, f"i{current_item}", day) for day in range(100 + customer % 9, 360, 20)]
        rows += [(customer, f"i{lapsed_item}", day) for day in range(0, 90, 4)]
    cases = load_orders(rows)
    hits = bz.Experiment(cases, bz.TimeSplit(40), ["hit@1"]).run({"auto": bz.Auto()}).by_verbosity()
    assert hits.loc["auto", "restock"] == 1
    current_item, lapsed_item = bz.Auto().fit(cases).recommend(customer="3", listing="own").score
    assert current_item > 0.8 > 0.2 > lapsed_item


@pytest.mark.slow
def test_forecast_does_not_depend_on_purchases_after_the_split(wholesale):
    tables = wholesale.tables()
    hidden = wholesale.days > wholesale.today - 60
    customer = wholesale.selections.case_id[hidden].mode()[0]
    rewritten = tables["selections"].assign(
        item=lambda rows: rows.item.mask(hidden & (rows.case_id != customer), "P001")
    )
    other = bz.load(tables | {"selections": rewritten}, wholesale.schema)
    first, second = (
        bz.Experiment(cases, bz.TimeSplit()).rankings(bz.Auto(), 10, customer) for cases in (wholesale, other)
    )
    assert len(first)
    pd.testing.assert_frame_equal(first, second, atol=1e-9)


@pytest.mark.parametrize("horizon", [20, 60])
@pytest.mark.parametrize("listing", ["new", "own"])
@pytest.mark.slow
def test_forecast_probabilities_sum_to_the_purchase_count_within_the_horizon(horizon, listing, sparse_or_dense_task):
    rows = make_order_rows(300)
    earlier = [row for row in rows if row[2] < 300]
    earlier_pairs = {row[:2] for row in earlier}
    bought = {row[:2] for row in rows if 300 <= row[2] < 300 + horizon}
    probabilities = predict_all_customers(bz.Auto(horizon).fit(load_orders(earlier)), listing)
    assert probabilities.sum().sum() == pytest.approx(
        len(bought - earlier_pairs if listing == "new" else bought & earlier_pairs), rel=0.25
    )
    totals = probabilities.sum(axis=1)
    has_stopped = totals.index.str[1:].astype(int) % 3 == 0
    assert totals[has_stopped].mean() < totals[~has_stopped].mean() / 2


def test_auto_uses_the_time_split_length_as_its_horizon():
    rows = [*make_order_rows(), ("c1", "i20", 364), ("c1", "i21", 344), ("c1", "i0", 360)]
    listed = bz.Experiment(load_orders(rows), bz.TimeSplit(20)).rankings(bz.Auto(), 5, "c1")
    advice = bz.Auto(horizon=20).fit(load_orders([row for row in rows if row[2] <= 344])).recommend(customer="c1", n=5)
    np.testing.assert_allclose(listed.score[:5], advice.score, atol=1e-9)


@pytest.mark.parametrize("horizon", [0, -3, 2.5, "soon"])
def test_auto_rejects_a_horizon_that_is_not_a_positive_integer(horizon):
    with pytest.raises(bz.InputError, match="horizon"):
        bz.Auto(horizon)


def test_forecast_probabilities_increase_with_a_horizon_beyond_the_history():
    cases = load_orders(make_order_rows())
    short, long = (bz.Auto(days).fit(cases).recommend(customer="c1").score for days in (121, 700))
    assert (long > short).all()
    assert (long < 1).all()


def test_ranker_caps_other_items_at_the_maximum_shortlist_probability():
    # The first item is already owned, so it is not a candidate.
    estimate = np.array([[50.0, 0.02, 0.01, 0.005]])
    shortlist = Shortlist(columns=np.array([[1, 2]]), is_valid=np.array([[True, True]]))
    features = Features()
    features.add("method", logit([[0.4, 0.2]]))
    evidence = Evidence(estimate, dict, shortlist, features, case_count=np.array([100]))
    probabilities = Ranker(("method",), np.ones(1)).predict_probabilities(evidence, np.arange(1))
    np.testing.assert_allclose(probabilities, [[0.4, 0.4, 0.2, 0.1]])


def test_forecast_batch_equals_single_queries(sparse_or_dense_task):
    model = bz.Auto().fit(load_orders(make_order_rows()))
    probabilities = predict_all_customers(model, "all")
    for customer in ("c0", "c7"):
        advice = model.recommend(customer=customer, listing="all", n=None)
        np.testing.assert_allclose(probabilities.loc[customer, advice.item], advice.score, atol=1e-12)


@pytest.mark.slow
def test_forecast_is_invariant_to_customer_ids(sparse_or_dense_task):
    rows = make_order_rows()
    renamed = [(f"x{int(customer[1:]) * 37 % 150}", item, day) for customer, item, day in rows]
    first = bz.Auto().fit(load_orders(rows)).recommend(customer="c1", listing="all", n=None)
    second = bz.Auto().fit(load_orders(renamed)).recommend(customer="x37", listing="all", n=None)
    pd.testing.assert_frame_equal(first, second, atol=1e-9, rtol=0)


@pytest.mark.parametrize("day", [28_000, 730], ids=["next century", "a year late"])
def test_forecast_ignores_an_outlier_date(day):
    rows = make_order_rows()
    clean, with_outlier = (
        bz.Auto().fit(load_orders(lines)).recommend(customer="c1", n=5) for lines in (rows, [*rows, ("c0", "i3", day)])
    )
    assert with_outlier.score.sum() == pytest.approx(clean.score.sum(), rel=0.25)
    assert all(int(item[1:]) >= 20 for item in with_outlier.item)


def test_restock_probabilities_are_near_zero_without_repeat_purchases():
    cases = load_orders(list({row[:2]: row for row in make_order_rows()}.values()))
    assert not has_repeat_purchases(cases)
    advice = bz.Auto().fit(cases).recommend(customer="c1", listing="own")
    assert advice.score.max() < 0.001
    assert "twice" in advice.attrs["notes"][0]


def test_forecast_accepts_quantities_missing_from_early_windows():
    rows = [(*row, "2" if row[2] > 260 else "") for row in make_order_rows(60)]
    advice = bz.Auto().fit(load_orders(rows, ["quantity"])).recommend(customer="c1", n=3)
    assert [int(item[1:]) >= 20 for item in advice.item] == [True] * 3


def test_forecast_uses_yearly_seasonality(sparse_or_dense_task):
    rng = np.random.default_rng(0)
    rows = []
    for customer in range(200):
        for day in rng.integers(1040, size=12):
            in_season = f"season{day % 365 // 61}-{rng.integers(6)}"
            rows.append((f"c{customer}", in_season if rng.random() < 0.7 else f"i{rng.integers(60)}", int(day)))
    rows = [row for row in rows if row[2] < 2 * 365 + 4 * 61]
    advice = bz.Auto().fit(load_orders(rows)).recommend(customer="c1", n=3)
    assert [item[:7] for item in advice.item] == ["season4"] * 3


def test_forecast_lowers_items_correlated_with_rejected_items(sparse_or_dense_task):
    model = bz.Auto().fit(load_orders([*make_order_rows(), ("new", "i0", 360), ("new", "i20", 360)]))
    rejected_items = [f"i{number}" for number in range(1, 8)]
    excluded_scores, rejected_scores = (
        model.recommend(customer="new", n=None, **{parameter_name: rejected_items}).set_index("item").score
        for parameter_name in ("exclude", "rejected")
    )
    correlated_items = [f"i{number}" for number in range(8, 20)]
    assert (
        rejected_scores[correlated_items].sum() / rejected_scores.sum()
        < 0.9 * excluded_scores[correlated_items].sum() / excluded_scores.sum()
    )


def test_similar_cases_of_a_customer_are_peers_with_similar_purchases():
    model = bz.Auto().fit(load_orders(make_order_rows()))
    queries, _ = model.ask(None, None, customer="c1")
    peers = model.cases.case_ids[queries.partition.cases[model.recommender.find_top_neighbours(queries, 5).columns]]
    assert len(peers) >= 5
    assert "c1" not in peers
    assert all(int(peer[1:]) % 2 for peer in peers)


def test_affinity_weights_equal_ridge_regression_on_the_other_items(monkeypatch):
    monkeypatch.setattr(affinity, "NAME_WEIGHT", 0)
    monkeypatch.setattr(affinity, "MAX_ITEM_COUNT", 30)
    partition = Partition(load_orders(make_order_rows()))
    history = PurchaseHistory.from_partition(partition, 60)
    fitted = affinity.Affinity.fit(partition, history, np.arange(150))
    purchases = history.to_matrix(0.5 ** (history.last_purchase_age / 120)).toarray()[:, fitted.columns]
    purchases /= ((purchases**2).sum(axis=1, keepdims=True) + 3) ** 0.25
    others = purchases[:, 1:]
    expected = np.linalg.solve(others.T @ others + affinity.RIDGE_PENALTY * np.eye(29), others.T @ purchases[:, 0])
    np.testing.assert_allclose(fitted.weights[1:, 0], expected, atol=1e-6)
