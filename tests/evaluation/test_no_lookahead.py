"""Property: only the lines dated before a window affect its forecast."""

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.model.registry import RECOMMENDERS

UNTIL = "2025-07-31"
WINDOW_START = "2025-07-02"
WINDOW_DAYS = 30
METRICS = ["ndcg@5", "map", "revenue@5", "coverage@2", "popularity@5", "novelty@5", "diversity@5", "category_fit@5"]
SCHEMA = {
    "attributes": {
        "region": {"kind": "category"},
        "staff": {"kind": "number"},
        "about": {"kind": "text"},
    }
}
# Later ids sort between earlier ones, so that adding or removing one shifts the indexes.
EARLY_CUSTOMERS = [f"k{number:02}" for number in range(0, 60, 2)]
LATER_CUSTOMERS = [f"k{number:02}" for number in range(1, 60, 2)]
EARLY_ITEMS = [f"i{number:02}" for number in range(0, 40, 2)]
LATER_ITEMS = [f"i{number:02}" for number in range(1, 40, 2)]
ALL_RECOMMENDERS = {title: kind() for title, kind in RECOMMENDERS.items()} | {
    "Walk with clusters": bz.RandomWalk(clusters=("statistical", "linguistic"), accepted=[["i00", "i02", "i01"]]),
    "Walk with re-ranking": bz.RandomWalk(accepted=[["i00", "i02", "i01"]], rerank=True),
    "Blend over Auto": bz.CategoryBlend(bz.Auto()),
}


def generate_lines(rng, count, first_date, day_count, customers=EARLY_CUSTOMERS, items=EARLY_ITEMS):
    dates = pd.Timestamp(first_date) + pd.to_timedelta(rng.integers(day_count, size=count), "D")
    weights = 1 / np.arange(2, len(items) + 2)
    return pd.DataFrame(
        {
            "case_id": rng.choice(customers, count),
            "item": rng.choice(items, count, p=weights / weights.sum()),
            "date": dates.astype(str),
            "quantity": rng.choice([-2, 1, 2, 5, 9], count, p=[0.04, 0.24, 0.24, 0.24, 0.24]),
            "price": rng.integers(100, 2000, count) / 100,
        }
    )


def generate_later_lines(rng, count):
    customers = rng.permutation(EARLY_CUSTOMERS + LATER_CUSTOMERS)
    return generate_lines(rng, count, "2025-08-01", 90, customers, rng.permutation(EARLY_ITEMS + LATER_ITEMS))


def build_cases(lines, price_seed=0):
    """Return a case base whose customer and item lists hold exactly the ids in `lines`."""
    customers = pd.DataFrame({"case_id": sorted(set(lines["case_id"]))})
    number = customers["case_id"].str[1:].astype(int)
    customers["region"] = "region " + (number % 6).astype(str)
    customers["staff"] = (number + 1) ** (2 + number % 2)
    customers["about"] = "trade" + (number % 4).astype(str) + " goods" + (number % 5).astype(str)
    items = pd.DataFrame({"item": sorted(set(lines["item"]))})
    number = items["item"].str[1:].astype(int)
    items["name"] = number.map(
        lambda value: f"{['red', 'green', 'blue'][value % 3]} {['cup', 'plate'][value // 20]} {value}"
    )
    items["category"] = "category " + (number % 6).astype(str)
    items["price"] = np.random.default_rng(price_seed).integers(100, 9000, 40)[number] / 100
    items["sold_until"] = np.where(number == 4, "2025-09-15", "")
    rules = pd.DataFrame(
        [("*", "sold_until", ">= today"), ("i06", "region", "region 2")], columns=["item", "attribute", "allowed"]
    )
    return bz.load({"cases": customers, "items": items, "selections": lines, "rules": rules}, SCHEMA)


def generate_variants(lines, seed):
    """Yield a name and a case base for each change that a forecast of the window must not depend on."""
    rng = np.random.default_rng(seed)
    is_later = lines["date"] > UNTIL
    mutated = generate_later_lines(rng, is_later.sum()).set_axis(lines.index[is_later])
    changed = lines.mask(is_later & (rng.random(len(lines)) < 0.5), mutated, axis=0)
    changed = changed[~is_later | (rng.random(len(lines)) < 0.5)]
    yield "changed, removed and added", build_cases(pd.concat([changed, generate_later_lines(rng, 200)]))
    lone_order = generate_later_lines(rng, 1).assign(date="2026-03-01")
    undated = generate_later_lines(rng, 40).assign(date="")
    cases = build_cases(pd.concat([lines[~is_later], lone_order, undated]), price_seed=seed + 1)
    assert len(cases.stray_dates) == 1
    yield "lone order, undated lines and other list prices", cases


def generate_order_history():
    rng = np.random.default_rng(0)
    history = generate_lines(rng, 600, "2025-01-01", 212)
    first_orders = generate_lines(rng, 12, WINDOW_START, WINDOW_DAYS, items=LATER_ITEMS[:3])
    return pd.concat([history, first_orders, generate_later_lines(rng, 150)], ignore_index=True)


@pytest.fixture(scope="module")
def lines():
    return generate_order_history()


def create_experiment(cases):
    return bz.Experiment(cases, bz.TimeSplit(WINDOW_DAYS, until=UNTIL), METRICS)


@pytest.fixture(scope="module")
def experiments(lines):
    variants = {name: create_experiment(cases) for name, cases in generate_variants(lines, seed=1)}
    return create_experiment(build_cases(lines)), variants


@pytest.mark.parametrize("recommender", ALL_RECOMMENDERS.values(), ids=ALL_RECOMMENDERS)
def test_time_split_ignores_lines_after_window(experiments, recommender):
    original, variants = experiments
    expected_lists = original.rankings(recommender, None)
    expected_summary = original.run({"tested": recommender}).summary
    assert expected_lists["hit"].any()
    for name, variant in variants.items():
        pd.testing.assert_frame_equal(variant.rankings(recommender, None), expected_lists, check_exact=True, obj=name)
        pd.testing.assert_frame_equal(variant.run({"tested": recommender}).summary, expected_summary, obj=name)


def test_time_split_ignores_list_prices_without_line_prices(lines):
    first, second = (
        create_experiment(build_cases(lines.drop(columns="price"), seed)).rankings(bz.Auto(), None) for seed in (0, 1)
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_time_split_trains_only_on_earlier_lines(lines):
    received = []

    def fit_item_counts(cases):
        received.append(cases)
        return lambda company, items: cases.selections["item"].value_counts()

    lists = create_experiment(build_cases(lines)).rankings(bz.Custom(fit_item_counts), None)
    training = received[0]
    earlier = lines[lines["date"] < WINDOW_START]
    assert training.selections["date"].tolist() == earlier["date"].tolist()
    assert (list(training.case_ids), list(training.item_ids)) == (EARLY_CUSTOMERS, EARLY_ITEMS)
    is_held = earlier.groupby(["case_id", "item"])["quantity"].transform("sum") > 0
    purchases = earlier[is_held & (earlier["quantity"] > 0)]
    assert training.item_prices == pytest.approx(purchases.groupby("item")["price"].median().to_numpy())
    assert lists["score"].tolist() == lists["item"].map(earlier["item"].value_counts()).tolist()
    regions = training.cases.set_index("case_id")["region"]
    assert set(regions[lists["case_id"][lists["item"] == "i06"]]) == {"region 2"}
    assert "i04" in set(lists["item"])


def test_time_split_detects_outlier_dates_without_later_lines(lines):
    early_line = lines.head(1).assign(item="i01", date="2024-03-01")
    next_years = generate_lines(np.random.default_rng(3), 900, "2025-08-01", 500)
    short = build_cases(pd.concat([early_line, lines[lines["date"] <= UNTIL]]))
    long = build_cases(pd.concat([early_line, lines, next_years]))
    assert (len(short.stray_dates), len(long.stray_dates)) == (1, 0)
    pd.testing.assert_frame_equal(*(create_experiment(cases).rankings(bz.Popular(), None) for cases in (short, long)))
