"""Generate a synthetic firm's orders, with every field that its systems might export."""

import csv
import random
from dataclasses import dataclass
from datetime import date, timedelta

SYLLABLES = ["al", "bor", "cen", "dra", "el", "fin", "gor", "hal", "ix", "jun", "kor", "lum", "mar", "nov", "or", "pel"]
PRODUCT_NAMES = [
    "Saw",
    "Drill",
    "Glue",
    "Tape",
    "Paint",
    "Brush",
    "Rope",
    "Chain",
    "Valve",
    "Pump",
    "Hose",
    "Clamp",
    "Lamp",
]
CITIES = {"Lund": "SE", "Malmö": "SE", "Turku": "FI", "Köln": "DE", "Bonn": "DE", "Lyon": "FR", "Gent": "BE"}
CATEGORIES_BY_SUBCATEGORY = {
    "Hand tools": "Tools",
    "Power tools": "Tools",
    "Adhesives": "Supplies",
    "Coatings": "Supplies",
}


@dataclass
class SyntheticFirm:
    customers: list[dict]
    products: list[dict]
    orders: list[dict]
    lines: list[dict]

    def compute_expected_items(self, customer_field, item_field, with_statuses=True):
        """Return the item set of each customer, keyed by the two fields. This is the oracle for an import."""
        items_by_customer = {}
        for line in self.lines:
            if line["is_won"] or not with_statuses:
                items_by_customer.setdefault(str(line[customer_field]), set()).add(str(line[item_field]))
        return items_by_customer


def make_firm(seed, customer_count=30, product_count=20, order_count=110):
    rng = random.Random(seed)
    names = rng.sample([a + b + c for a in SYLLABLES for b in SYLLABLES for c in SYLLABLES], customer_count)
    forms = rng.choice([["GmbH", "Ltd", "AB", "S.A."], [""]])
    customers = [_make_customer(rng, number, name, rng.choice(forms)) for number, name in enumerate(names, 1)]
    titles = rng.sample(
        [f"{product_name} {size}" for product_name in PRODUCT_NAMES for size in ("mini", "plus", "pro", "max")],
        product_count,
    )
    products = [_make_product(rng, number, title) for number, title in enumerate(titles, 1)]
    orders = [_make_order(rng, number, rng.choice(customers[:-2])) for number in range(1, order_count + 1)]
    lines = []
    for order in orders:
        order_lines = []
        for index, product in enumerate(rng.sample(products[:-1], rng.randint(1, 4)), 1):
            quantity = rng.choice([1, 1, 2, 3, 5, 10, 12, 24])
            value = round(quantity * product["price"], 2)
            line = {"line_number": len(lines) + len(order_lines) + 1, "position": index, "position_10": 10 * index}
            line |= {"quantity": quantity, "value": value, "tax": round(value / 5, 2), "profit": round(value / 7, 2)}
            order_lines.append(
                line | {"discount": rng.choice([0.0, 0.0, 0.1, 0.2]), "line_guid": _make_guid(rng)} | product
            )
        order["total"] = round(sum(line["value"] for line in order_lines), 2)
        lines += [line | order for line in order_lines]
    return SyntheticFirm(customers, products, orders, lines)


def _make_guid(rng):
    return "-".join(f"{rng.getrandbits(4 * digits):0{digits}x}" for digits in (8, 4, 4, 4, 12))


def _make_customer(rng, number, name, form):
    city = rng.choice(list(CITIES))
    return {
        "customer_number": number,
        "customer_id": 10000 + 7 * number,
        "customer_code": f"{name[:2].upper()}-{100 + number}",
        "customer_guid": _make_guid(rng),
        "customer": f"{name.title()} {form}".strip(),
        "email": f"buying@{name}.example",
        "phone": f"+49 30 {rng.randrange(10**6, 10**7)}",
        "person": f"{name[:3].title()}a {name[3:].title()}son",
        "street": f"{name.title()} Road {number}",
        "postcode": str(rng.randrange(10000, 99999)),
        "city": city,
        "country": CITIES[city],
        "sector": rng.choice(["Retail", "Energy", "Farming", "Health"]),
        "staff": rng.randrange(5, 900),
        "revenue": round(rng.uniform(1e5, 9e6), 2),
        "joined": date(2015, 1, 1) + timedelta(rng.randrange(2000)),
        "manager_number": rng.randint(1, 4),
    }


def _make_product(rng, number, title):
    family = rng.choice(list(CATEGORIES_BY_SUBCATEGORY))
    return {
        "product_number": number,
        "product_id": 500000 + 13 * number,
        "sku": f"{title[:2].upper()}{200 + number}",
        "product_guid": _make_guid(rng),
        "product": title,
        "subcategory": family,
        "subcategory_number": list(CATEGORIES_BY_SUBCATEGORY).index(family) + 1,
        "category": CATEGORIES_BY_SUBCATEGORY[family],
        "price": round(rng.uniform(2, 400), 2),
        "ledger": f"Sales of {CATEGORIES_BY_SUBCATEGORY[family].lower()}",
        "unit": rng.choice(["EA", "BOX"]),
        "stock": rng.randrange(200),
    }


def _make_order(rng, number, customer):
    day = date(2023, 1, 1) + timedelta(rng.randrange(600))
    seller = rng.randint(1, 4)
    return customer | {
        "order_number": number,
        "order_id": 70000 + number,
        "order_code": f"SO{4000 + number}",
        "order_hash": f"#{1000 + number}",
        "order_guid": _make_guid(rng),
        "order_title": f"{customer['customer']} deal {number}",
        "date": day,
        "created": day - timedelta(rng.randrange(5, 60)),
        "shipped": day + timedelta(rng.randrange(1, 9)),
        "year": day.year,
        "month": day.month,
        "is_won": rng.random() < 0.85,
        "seller_number": seller,
        "seller": ["North desk", "South desk", "East desk", "West desk"][seller - 1],
        "carrier": rng.choice(["Air", "Road", "Rail"]),
    }


def format_cell(row, field, dates="%Y-%m-%d", decimal="."):
    """Format `field`: a key of `row`, `=text` for a constant, or `won/lost` for a status."""
    if field.startswith("="):
        return field[1:]
    if "/" in field:
        return field.split("/")[0 if row["is_won"] else 1]
    value = row[field]
    if isinstance(value, date):
        return value.strftime(dates)
    return f"{value:.2f}".replace(".", decimal) if isinstance(value, float) else str(value)


def build_export_rows(rows, layout, **formats):
    """Return a header and rows. `layout` lists `header: field` pairs; a field ending in ^ is only on an order's first
    line.
    """
    pairs = [pair.strip().rsplit(": ", 1) for pair in layout.split(",")]
    body = [
        [
            "" if field.endswith("^") and row["position"] > 1 else format_cell(row, field.rstrip("^"), **formats)
            for _, field in pairs
        ]
        for row in rows
    ]
    return [[header for header, _ in pairs], *body]


def write_csv(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def get_items_by_case(cases):
    return {case_id: set(cases.items_of(case_id)) for case_id in cases.case_ids if cases.items_of(case_id)}
