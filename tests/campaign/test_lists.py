"""Campaign lists compared with a loop over `recommend`, and rules compared with plain pandas."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.campaign import blocks
from bizrec_widgets.campaign.export import encode_campaign
from bizrec_widgets.campaign.forecast import CampaignForecast
from bizrec_widgets.campaign.white_space import WhiteSpace


@pytest.fixture(scope="module")
def model(wholesale):
    return bz.ItemKNN().fit(wholesale)


@pytest.fixture(scope="module")
def all_offers(model):
    return model.recommend_all(n=1000)


def list_offer_pairs(table):
    return list(zip(table["customer"], table["item"], strict=True))


@pytest.mark.parametrize("listing", ["new", "own", "all"])
@pytest.mark.parametrize("sample", ["wholesale", "bi_consultancy"])
def test_recommend_all_matches_recommend_with_small_batches(sample, listing, monkeypatch):
    monkeypatch.setattr(blocks, "_MAX_BATCH_CELL_COUNT", 1)
    monkeypatch.setattr(blocks, "_MIN_BATCH_SIZE", 7)
    cases = bz.sample(sample)
    hybrid = bz.Hybrid().fit(cases)
    customers = list(cases.case_ids[::-5])
    table = hybrid.recommend_all(customers, n=4, listing=listing)
    assert list(table["customer"].unique()) == customers
    assert list(table.columns[:6]) == ["customer", "rank", "item", "name", "score", "reason"]
    for customer, offers in table.groupby("customer"):
        expected = hybrid.recommend(customer=customer, n=4, listing=listing)
        assert list(offers["item"]) == list(expected["item"])
        assert offers["score"].to_numpy() == pytest.approx(expected["score"].to_numpy())
        assert list(offers["rank"]) == list(range(1, len(offers) + 1))


def test_expected_value_is_probability_times_spend_times_margin_share(model, all_offers, wholesale):
    items = wholesale.items.set_index("item").loc[all_offers["item"]]
    share = items["margin"].astype(float) / items["price"].astype(float)
    assert all_offers["value"].to_numpy() == pytest.approx(
        all_offers["chance"] * all_offers["spend"] * share.to_numpy()
    )
    best = all_offers.sort_values(["customer", "value"], ascending=[True, False]).groupby("customer").head(3)
    assert list_offer_pairs(model.recommend_all(n=3, by="value")) == list_offer_pairs(best)
    assert set(all_offers["horizon"]) == {60}
    assert (all_offers.groupby("customer")["chance"].diff().dropna() <= 1e-12).all()


def test_spend_scales_with_item_and_customer_and_ignores_outlier():
    """Large shops order ten times as much as small ones, and a crate costs five times as much as a box."""
    lines = [
        (f"{size}{shop}", item, quantity, price)
        for size, quantity in (("large", 10), ("small", 1))
        for shop in range(30)
        for item, price in [(f"box{n}", 2) for n in range(20)] + [(f"crate{n}", 10) for n in range(20)]
        if int(item[-1]) != shop % 10
    ]
    lines.append(("small0", "box1", 10**6, 2))
    selections = pd.DataFrame(lines, columns=["case_id", "item", "quantity", "price"])
    cases = bz.load({"cases": selections[["case_id"]].drop_duplicates(), "selections": selections})
    spend = bz.Popular().fit(cases).recommend_all(n=4).set_index(["customer", "item"])["spend"]
    assert spend["large1", "crate1"] == pytest.approx(100, rel=0.25)
    assert spend["small1", "box1"] == pytest.approx(2, rel=0.3)
    assert spend["small1", "crate1"] == pytest.approx(10, rel=0.25)


def test_prospects_match_recommend_all_offers_of_item(model, all_offers):
    expected = all_offers[all_offers["item"] == "P005"].sort_values("value", ascending=False).head(7)
    actual = model.prospects(expected["name"].iloc[0], n=7, by="value")
    assert list_offer_pairs(actual) == list_offer_pairs(expected)
    assert list(actual.columns) == list(all_offers.columns)
    assert list(actual["rank"]) == list(range(1, 8))


def test_where_filters_items_before_truncation(model, all_offers, wholesale):
    items = wholesale.items
    allowed = items["item"][
        (items["in_stock"] == "yes") & (items["margin"].astype(float) > 3) & (items["category"] != "Baby")
    ]
    actual = model.recommend_all(n=3, where={"in_stock": "yes", "margin": "> 3", "category": "not Baby"})
    assert list_offer_pairs(actual) == list_offer_pairs(
        all_offers[all_offers["item"].isin(allowed)].groupby("customer").head(3)
    )


@pytest.mark.parametrize(("per_category", "per_item"), [(1, None), (None, 6), (2, 9), (None, 1)])
def test_caps_select_offers_greedily_by_value(model, all_offers, per_category, per_item):
    selected = []
    for offer in all_offers.sort_values("value", ascending=False, kind="stable").itertuples():
        customer_offers = [other for other in selected if other.customer == offer.customer]
        if (
            len(customer_offers) == 5
            or sum(other.category == offer.category for other in customer_offers) == per_category
        ):
            continue
        if sum(other.item == offer.item for other in selected) != per_item:
            selected.append(offer)
    actual = model.recommend_all(by="value", most_per_category=per_category, most_per_item=per_item)
    assert set(list_offer_pairs(actual)) == {(offer.customer, offer.item) for offer in selected}
    assert ("fewer than 5" in " ".join(actual.attrs["notes"])) == (len(selected) < 5 * 150)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": {"margin": "> 9999"}}, "(?i)no item"),
        ({"where": {"margin": "> plenty"}}, "plenty"),
        ({"where": {"in_stok": "yes"}}, "in_stock"),
        ({"by": "money"}, "by must be"),
        ({"n": 0}, "n must be"),
        ({"customers": ["s999"]}, "no case 's999'"),
    ],
)
def test_recommend_all_rejects_invalid_arguments(model, arguments, message):
    with pytest.raises(bz.InputError, match=message):
        model.recommend_all(**arguments)


def test_recommend_all_notes_missing_dates_and_prices(consultancy):
    popular_model = bz.Popular().fit(consultancy)
    table = popular_model.recommend_all(n=2)
    assert table["chance"].between(0, 1).all()
    assert table[["horizon", "value"]].isna().all(axis=None)
    assert "no dates" in table.attrs["notes"][-2]
    assert "no prices" in table.attrs["notes"][-1]
    assert popular_model.recommend_all([]).empty
    with pytest.raises(bz.InputError, match="needs prices"):
        popular_model.recommend_all(by="value")


def test_white_space_sums_offers_by_segment_and_category(model, all_offers, wholesale):
    white_space = WhiteSpace.from_forecast(CampaignForecast(model), np.ones(len(wholesale.items), dtype=bool))
    cell = white_space.summarise_by_segment("shop").set_index(["segment", "category"]).loc["Hotel", "Baby"]
    hotels = wholesale.cases["case_id"][wholesale.cases["shop"] == "Hotel"]
    offers = all_offers[all_offers["customer"].isin(hotels) & (all_offers["category"] == "Baby")]
    bought = wholesale.selections.merge(wholesale.items, on="item").query("category == 'Baby'")
    assert cell["open"] == pytest.approx(offers["value"].sum())
    assert cell["held"] == pytest.approx(hotels.isin(bought["case_id"]).mean())
    first = white_space.list_accounts("shop", "Hotel", "Baby").iloc[0]
    assert first["customer"] == offers.groupby("customer")["value"].sum().idxmax()
    assert first["best_offer"] == offers[offers["customer"] == first["customer"]].nlargest(1, "value")["name"].iloc[0]


def test_export_does_not_write_text_as_formula():
    cases = bz.load(pd.DataFrame({"case_id": ["=A1", "007", "c"], "items": ["x", "x; =1+1", "=1+1; x; @y"]}))
    table = bz.Popular().fit(cases).recommend_all()
    sheet = openpyxl.load_workbook(io.BytesIO(encode_campaign(table, ".xlsx")))["Campaign"]
    cells = {cell.value: cell.data_type for row in sheet.iter_rows() for cell in row}
    assert (cells["=A1"], cells["=1+1"], cells["007"]) == ("s", "s", "s")
    written = pd.read_csv(io.BytesIO(encode_campaign(table, ".csv")), dtype=str)
    assert set(written["item"]) == {"'=1+1", "'@y"}
    assert not written["reason"].str.match("[=@]").any()


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # Raised by Dask.
@pytest.mark.slow
def test_recommend_all_on_cluster_matches_local_result(model, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(blocks, "_MAX_BATCH_CELL_COUNT", 5000)
    expected = model.recommend_all(by="value")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as local,
        bz.cluster(local.scheduler_address),
    ):
        pd.testing.assert_frame_equal(model.recommend_all(by="value"), expected)
