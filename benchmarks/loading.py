"""Time and memory to load a million order lines of 20 columns, including role inference.

Run `python -m benchmarks.loading [LINES]`. The target is about 5 s and 1.5 GB. The synthetic export is loaded in a
separate process to isolate its peak memory.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

_MEASURE_SCRIPT = """
import resource, sys, time
import bizrec_widgets as bz
load = bz.load
start = time.perf_counter()
cases = load(sys.argv[1])
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
print(f"{cases.summary}, {len(cases.selections):,} lines: {seconds:.1f} s, peak {peak:.2f} GB")
"""


def make_order_lines(line_count: int, customer_count: int = 20_000, product_count: int = 5_000) -> pd.DataFrame:
    """Return `line_count` lines, about four per order, in the layout of a retailer's flat export."""
    rng = np.random.default_rng(0)
    order = np.sort(rng.integers(line_count // 4, size=line_count))
    customer = rng.integers(customer_count, size=line_count // 4)[order]
    product = (product_count * rng.random(line_count) ** 2).astype(int)
    day = np.datetime64("2023-01-01") + order * 730 // (line_count // 4)
    quantity = rng.integers(1, 25, size=line_count)
    price = np.round(rng.uniform(1, 400, size=product_count), 2)[product]

    def add_prefix(prefix: str, numbers: np.ndarray) -> np.ndarray:
        return np.array([f"{prefix}{number}" for number in range(numbers.max() + 1)], dtype=object)[numbers]

    return pd.DataFrame(
        {
            "Row ID": np.arange(1, line_count + 1),
            "Order ID": add_prefix("SO-", order),
            "Order Date": day.astype(str),
            "Ship Date": (day + order % 7).astype(str),
            "Ship Mode": add_prefix("Mode ", order % 4),
            "Status": np.where(order % 50 == 0, "Cancelled", "Shipped"),
            "Customer ID": add_prefix("K", customer),
            "Customer Name": add_prefix("Buyer ", customer),
            "Segment": add_prefix("Segment ", customer % 12),
            "Country": add_prefix("Land ", customer % 30),
            "City": add_prefix("Town ", customer % 900),
            "Employees": customer * 37 % 5000,
            "Product ID": add_prefix("P", product),
            "Product Name": add_prefix("Article ", product),
            "Category": add_prefix("Range ", product % 15),
            "Sub-Category": add_prefix("Shelf ", product % 120),
            "Quantity": quantity,
            "Unit Price": price,
            "Discount": rng.integers(4, size=line_count) / 10,
            "Amount": np.round(quantity * price, 2),
        }
    )


def main() -> None:
    line_count = int(sys.argv[1]) if len(sys.argv) > 1 and sys.argv[1].isdigit() else 1_000_000
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "lines.csv"
        # Write in a subprocess too, because a child inherits its parent's peak memory.
        write_script = "from benchmarks.loading import make_order_lines\n"
        write_script += f"make_order_lines({line_count}).to_csv({str(path)!r}, index=False)"
        subprocess.run([sys.executable, "-c", write_script], check=True)
        print(f"{path.stat().st_size / 2**20:.0f} MB of CSV")
        subprocess.run([sys.executable, "-c", _MEASURE_SCRIPT, str(path)], check=True)


if __name__ == "__main__":
    main()
