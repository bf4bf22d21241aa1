"""Synthetic holiday offers. There are no items: the cases themselves are recommended."""

import random

import pandas as pd

SCHEMA = """\
synthetic = true
label = "offer"

[attributes]
holiday = { kind = "category" }
region = { kind = "category" }
season = { kind = "category" }
transport = { kind = "category" }
persons = { kind = "category" }
stars = { kind = "ordinal", levels = ["2", "3", "4", "5"] }
nights = { kind = "number", scale = "linear" }
price = { kind = "number" }
"""
# Per holiday type: regions, seasons, night counts and price per night.
HOLIDAYS = {
    "Beach": (("Algarve", "Crete", "Sardinia", "Baltic coast"), ("Spring", "Summer", "Autumn"), (7, 10, 14), 70),
    "Skiing": (("Tyrol", "Valais", "Dolomites"), ("Winter", "Spring"), (3, 7, 10), 110),
    "City": (("Lisbon", "Prague", "Rome", "Vienna"), ("Spring", "Summer", "Autumn", "Winter"), (2, 3, 5), 95),
    "Hiking": (("Tyrol", "Dolomites", "Crete", "Highlands"), ("Spring", "Summer", "Autumn"), (5, 7, 14), 55),
    "Spa": (("Baltic coast", "Tyrol", "Prague"), ("Autumn", "Winter", "Spring"), (3, 5, 7), 120),
}
FLIGHT_REGIONS = ("Algarve", "Crete", "Sardinia", "Lisbon", "Highlands")
OFFER_COUNT = 300


def generate_tables(rng: random.Random) -> dict[str, pd.DataFrame]:
    rows = []
    for number in range(1, OFFER_COUNT + 1):
        holiday = rng.choice(list(HOLIDAYS))
        region, season, nights = (rng.choice(options) for options in HOLIDAYS[holiday][:3])
        transport = "Plane" if region in FLIGHT_REGIONS else rng.choice(["Car", "Train", "Coach"])
        persons, stars = rng.choice([1, 2, 2, 2, 4, 4, 6]), rng.choice([2, 3, 3, 4, 4, 5])
        price_per_person = HOLIDAYS[holiday][3] * nights * stars / 3 * rng.uniform(0.8, 1.2) + 180 * (
            transport == "Plane"
        )
        offer = f"{holiday}, {region} ({number})"
        rows.append(
            (
                f"t{number:03}",
                offer,
                holiday,
                region,
                season,
                transport,
                persons,
                stars,
                nights,
                round(price_per_person * persons),
            )
        )
    columns = ["case_id", "offer", "holiday", "region", "season", "transport", "persons", "stars", "nights", "price"]
    return {"cases": pd.DataFrame(rows, columns=columns)}
