"""A year of synthetic wholesale orders. Each shop type prefers some categories, and repeats earlier purchases."""

import random
from datetime import date, timedelta

import pandas as pd

SCHEMA = """\
synthetic = true
label = "customer"
currency = "EUR"

[attributes]
shop = { kind = "category" }
region = { kind = "category" }
size = { kind = "ordinal", levels = ["small", "medium", "large"] }
licence = { kind = "category" }
"""
SUBCATEGORIES_BY_CATEGORY = {
    "Baby": "Nappies, Wipes, Baby food",
    "Drinks": "Water, Juice, Coffee, Beer, Wine",
    "Pantry": "Noodles, Rice, Sauces, Biscuits",
    "Household": "Detergent, Dish soap, Paper towels",
    "Personal care": "Shampoo, Soap, Toothpaste",
    "Chilled": "Milk, Cheese, Yoghurt",
}
PREFERRED_CATEGORIES_BY_SHOP = {
    "Baby store": ("Baby", "Personal care"),
    "Café": ("Drinks", "Chilled"),
    "Grocer": ("Pantry", "Chilled", "Drinks"),
    "Pharmacy": ("Personal care", "Baby"),
    "Hotel": ("Household", "Drinks", "Personal care"),
}
RANGES, PACKS = ("Value", "Classic", "Organic"), ("6-pack", "24-pack")
MARKUPS = {"Value": 0.7, "Classic": 1.0, "Organic": 1.5}
CUSTOMER_COUNT = 150


def add_price_and_stock_columns(items: pd.DataFrame) -> pd.DataFrame:
    """Add each product's price and margin per pack, whether it is in stock, and when it leaves the range."""
    rng = random.Random(1)
    piece_prices = {subcategory: rng.lognormvariate(0.6, 0.6) for subcategory in items["subcategory"].unique()}
    rows = []
    for product in items.itertuples():
        product_range = product.name.split()[0]
        pieces = 24 if product.name.endswith("24-pack") else 6
        price = piece_prices[product.subcategory] * MARKUPS[product_range] * pieces**0.9
        margin = price * rng.uniform(0.1, 0.25) * MARKUPS[product_range]
        in_stock = "yes" if rng.random() < 0.9 else "no"
        sold_until = "2026-01-31" if rng.random() < 0.06 else ""
        rows.append((round(price, 2), round(margin, 2), in_stock, sold_until))
    return items.join(pd.DataFrame(rows, columns=["price", "margin", "in_stock", "sold_until"]))


def generate_tables(rng: random.Random) -> dict[str, pd.DataFrame]:
    products = [
        (f"{product_range} {subcategory.lower()}, {pack}", category, subcategory)
        for category, subcategories in SUBCATEGORIES_BY_CATEGORY.items()
        for subcategory in subcategories.split(", ")
        for product_range in RANGES
        for pack in PACKS
    ]
    items = pd.DataFrame(products, columns=["name", "category", "subcategory"])
    items.insert(0, "item", [f"P{number:03}" for number in range(1, len(products) + 1)])
    item_popularity = {item: rng.lognormvariate(0, 0.8) for item in items["item"]}
    cases, orders = [], []
    for number in range(1, CUSTOMER_COUNT + 1):
        shop, size, product_range = (
            rng.choice(list(PREFERRED_CATEGORIES_BY_SHOP)),
            rng.choice(["small", "medium", "large"]),
            rng.choice(RANGES),
        )
        is_licensed = shop in ("Café", "Grocer", "Hotel") and rng.random() < 0.7
        region = rng.choice(["North", "East", "South", "West"])
        cases.append((f"s{number:03}", f"{shop} {number}", shop, region, size, "alcohol" if is_licensed else "none"))
        subcategory_preference = {
            subcategory: rng.lognormvariate(0, 1) for subcategory in items["subcategory"].unique()
        }
        weights = [
            item_popularity[row.item]
            * subcategory_preference[row.subcategory]
            * (8 if row.category in PREFERRED_CATEGORIES_BY_SHOP[shop] else 1)
            * (4 if row.name.startswith(product_range) else 1)
            * (3 if row.name.endswith(PACKS[size != "small"]) else 1)
            * (is_licensed or row.subcategory not in ("Beer", "Wine"))
            for row in items.itertuples()
        ]
        for day in sorted(rng.sample(range(365), rng.randint(4, 14))):
            for index in dict.fromkeys(rng.choices(range(len(items)), weights, k=rng.randint(2, 7))):
                order_date = date(2025, 1, 1) + timedelta(day)
                orders.append((cases[-1][0], items["item"][index], order_date, rng.randint(1, 12)))
                weights[index] *= 1.4
    restricted = items["item"][items["subcategory"].isin(["Beer", "Wine"])]
    return {
        "cases": pd.DataFrame(cases, columns=["case_id", "customer", "shop", "region", "size", "licence"]),
        "selections": pd.DataFrame(orders, columns=["case_id", "item", "date", "quantity"]),
        "items": add_price_and_stock_columns(items),
        "rules": pd.DataFrame({"item": restricted, "attribute": "licence", "allowed": "alcohol"}),
    }
