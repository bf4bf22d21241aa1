"""Time `audit` on public data, count its false positives, and check that it detects injected leakage.

python -m benchmarks.audit DATA
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import bizrec_widgets as bz
from bizrec_widgets.cases.editing import with_kind
from bizrec_widgets.io.inference.leakage import find_leaking_columns

DATASET_NAMES = [
    "sec_kpis",
    "sec_kpis_82",
    "us_colleges",
    "opendata500",
    "fedramp",
    "online_retail",
    "complete_journey",
]
INJECTION_DATASET_NAMES = ["sec_kpis", "opendata500"]


def inject_item_column(cases):
    """Return `cases` with an additional attribute that lists each case's items."""
    tables = cases.tables()
    joined_items = tables["selections"].groupby("case_id")["item"].agg(";".join)
    tables["cases"] = tables["cases"].assign(remarks=tables["cases"]["case_id"].map(joined_items))
    return with_kind(bz.load(tables, cases.schema), "remarks", "set")


def generate_leaking_columns(cases):
    """Return the cells [cases] of one synthetic column for each kind of leak."""
    rng = np.random.default_rng(0)
    holdings = [list(items) for items in cases.matrix.tolil().rows]
    names = cases.item_names
    holder_counts = cases.matrix.sum(axis=0)

    def find_holders(share):
        return cases.matrix[:, [np.abs(holder_counts - max(share * len(cases), 6)).argmin()]].toarray().ravel() > 0

    def format_amounts(is_set, default="0"):
        return np.where(is_set, rng.integers(20, 900, len(cases)).astype(str), default)

    def format_note(items):
        sold = " and ".join(names[rng.permutation(items)[:3].astype(int)])
        return f"We sold them {sold}." + (f" They asked about {rng.choice(names)}." if rng.random() < 0.3 else "")

    is_holder = find_holders(0.2)
    return {
        "amount": format_amounts(is_holder),
        "amount, rare item": format_amounts(find_holders(0.005), ""),
        "amount, 10% missing": format_amounts(is_holder & (rng.random(len(cases)) > 0.1)),
        "flag": np.where(is_holder, "tak", "nie"),
        "note": [format_note(items) for items in holdings],
        "note, 60% blank": [format_note(items) if rng.random() < 0.4 else "" for items in holdings],
        "item list": [";".join(cases.item_ids[items]) for items in holdings],
        "recoded list": [";".join(f"Z{item * 7}" for item in items) for items in holdings],
        "code of one item": [
            f"Z{max(items, key=lambda item: item * 7919 % 10007)}" if items else "" for items in holdings
        ],
    }


def report_column_detection(title, cases):
    """Print which synthetic leaks are missed, and which of their permutations or the real columns are reported."""
    rng = np.random.default_rng(1)
    leaks = {f"({kind})": cells for kind, cells in generate_leaking_columns(cases).items()}
    controls = {f"permuted {header}": rng.permutation(cells) for header, cells in leaks.items()}
    table = pd.concat([cases.cases, pd.DataFrame(leaks | controls, cases.cases.index, dtype=object)], axis=1)
    extended = replace(cases, cases=table)
    found = {leak.column for compared in (True, False) for leak in find_leaking_columns(extended, compared=compared)}
    print(
        f"{title}: {len(found & leaks.keys())} of {len(leaks)} injected columns found; "
        f"missed {sorted(leaks.keys() - found)}; others reported {sorted(found - leaks.keys())}"
    )


def inject_duplicates(cases, rename):
    """Return `cases` with every tenth case duplicated under another customer, labelled by `rename(rows)`."""
    tables = cases.tables()
    duplicated_ids = cases.case_ids[::10]
    for role in ("cases", "selections"):
        rows = tables[role][tables[role]["case_id"].isin(duplicated_ids)].copy()
        rows["case_id"] += "-2"
        if role == "cases" and cases.schema.group:
            rows[cases.schema.group] += "-2"
        if role == "cases":
            rows[cases.schema.label] = rename(rows)
        tables[role] = pd.concat([tables[role], rows])
    return bz.load(tables, cases.schema)


def report_audit(title, cases):
    """Print the duration and the findings of `audit(cases)`."""
    start = time.perf_counter()
    findings = bz.audit(cases)
    print(f"{title}: {len(findings)} findings in {time.perf_counter() - start:.1f} s")
    for row in findings.itertuples():
        print(f"    {row.column} {row.effect:+.3f}: {row.finding}")


def main(data_directory):
    """Audit each dataset unmodified, and those in `INJECTION_DATASET_NAMES` with each kind of leakage."""
    bz.audit(inject_item_column(bz.sample()))  # Warm up the JIT compiler.
    for name in DATASET_NAMES:
        cases = bz.load(data_directory / name)
        report_audit(name, cases)
        report_column_detection(name, cases)
        if name in INJECTION_DATASET_NAMES:
            label = cases.schema.label
            report_audit(f"{name}, items in a column", inject_item_column(cases))
            report_audit(
                f"{name}, second spellings", inject_duplicates(cases, lambda rows, label=label: rows[label] + ".")
            )
            report_audit(f"{name}, copies", inject_duplicates(cases, lambda rows: "Client " + rows["case_id"]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
