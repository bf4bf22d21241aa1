"""Small synthetic case bases with known structure."""

import numpy as np
import pandas as pd

import bizrec_widgets as bz

START_DATE = pd.Timestamp(2024, 1, 1)


def load_orders(rows, columns=()):
    """Return a case base from `rows` of (customer, item, day number, *columns)."""
    frame = pd.DataFrame(rows, columns=["case_id", "item", "date", *columns])
    frame["date"] = START_DATE + pd.to_timedelta(frame["date"], unit="D")
    return bz.load(frame, {})


def make_order_rows(customer_count=150, seed=0):
    """Return a year of orders. Even customers buy items 0 to 19, odd ones 20 to 39, and a third stop at day 100."""
    rng = np.random.default_rng(seed)
    rows = []
    for customer in range(customer_count):
        last_day = 100 if customer % 3 == 0 else 365
        for day in rng.integers(last_day, size=last_day // 25):
            rows.append((f"c{customer}", f"i{rng.integers(20) + 20 * (customer % 2)}", int(day)))
    return rows


def make_six_cluster_cases(case_count, seed=0, case_ids=None):
    """Return cases that each hold items of one of six clusters. No attribute predicts the cluster."""
    rng = np.random.default_rng(seed)
    items = []
    for cluster in rng.choice(6, case_count, p=[0.3, 0.25, 0.15, 0.1, 0.1, 0.1]):
        probabilities = np.where(np.arange(48) // 8 == cluster, 0.7, 0.02)
        items.append([f"i{item // 8}{item % 8}" for item in np.flatnonzero(rng.random(48) < probabilities)])
    frame = pd.DataFrame({"case_id": case_ids or [f"c{number}" for number in range(case_count)], "items": items})
    frame["size"] = rng.choice(["small", "large"], case_count)
    return bz.load(frame, {"attributes": {"size": {"kind": "category"}}})
