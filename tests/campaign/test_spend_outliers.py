"""The spend model under outliers and free items."""

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz


def make_lines(seed: int) -> pd.DataFrame:
    """Return 800 order lines of 40 customers and 60 items, with log-normal quantities."""
    rng = np.random.default_rng(seed)
    item = rng.integers(60, size=800)
    return pd.DataFrame(
        {
            "case_id": [f"c{index}" for index in rng.integers(40, size=800)],
            "item": [f"i{index}" for index in item],
            "date": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(360, size=800), unit="D"),
            "quantity": np.ceil(rng.lognormal(1.5, 0.6, size=800)),
            "price": rng.uniform(5, 40, size=60).round(2)[item],
        }
    )


def compute_spend(lines: pd.DataFrame) -> pd.Series:
    """Return the predicted spend by customer and item."""
    cases = bz.load({"cases": lines[["case_id"]].drop_duplicates(), "selections": lines})
    offers = bz.Popular().fit(cases).recommend_all(n=100, listing="all")
    return offers.set_index(["customer", "item"])["spend"].sort_index()


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("is_only_sale", [False, True])
def test_spend_is_robust_to_outlier_quantity(seed, is_only_sale):
    lines = make_lines(seed)
    if is_only_sale:
        lines.loc[0, "item"] = "rare"
    expected = compute_spend(lines)
    lines.loc[0, "quantity"] = 1_000_000
    ratios = compute_spend(lines) / expected
    assert ratios.mean() == pytest.approx(1, abs=0.02)
    assert ratios.between(0.6, 1.6).all()


@pytest.mark.parametrize("sale_count", [1, 2])
def test_spend_is_robust_to_outlier_price_of_rare_item(sale_count):
    lines = make_lines(0)
    lines.loc[: sale_count - 1, "item"] = "rare"
    expected = compute_spend(lines)
    lines.loc[0, "price"] = 1e7
    spend = compute_spend(lines)
    assert spend.sum() == pytest.approx(expected.sum(), rel=0.03)
    assert spend.max() < 1.5 * expected.max()


@pytest.mark.parametrize("factor", [30, 1000])
def test_outlier_account_affects_only_its_own_spend(factor):
    lines = make_lines(0)
    expected = compute_spend(lines)
    lines.loc[lines["case_id"] == "c0", "quantity"] *= factor
    ratios = compute_spend(lines) / expected
    assert ratios.drop("c0").mean() == pytest.approx(1, abs=0.03)
    assert ratios["c0"].median() > factor**0.75  # Its own factor shrinks on the log scale.


def test_mean_spend_matches_mean_line_value():
    lines = make_lines(0)
    assert compute_spend(lines).mean() == pytest.approx((lines["quantity"] * lines["price"]).mean(), rel=0.1)


@pytest.mark.parametrize("free_items", [["i0"], [f"i{index}" for index in range(60)]])
def test_spend_is_zero_for_free_items(free_items):
    lines = make_lines(0)
    lines.loc[lines["item"].isin(free_items), "price"] = 0
    spend = compute_spend(lines)
    assert (spend == 0).tolist() == spend.index.isin(free_items, level="item").tolist()
