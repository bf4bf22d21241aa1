"""Subsample the case base `us_colleges`: `python -m sample_data.generators.colleges DIRECTORY`."""

import random
import shutil
import sys
from pathlib import Path

import pandas as pd

CHAIN_COUNT = 500
MAX_CHAIN_SIZE = 10  # A chain of a hundred campuses would be a sixth of the sample.


def write_subsample(source_directory: Path, output_directory: Path) -> None:
    """Write a seeded draw of whole chains, with their programmes."""
    tables = {
        name: pd.read_csv(source_directory / f"{name}.csv", dtype=str, keep_default_na=False)
        for name in ("cases", "selections", "items", "taxonomy")
    }
    sizes = tables["cases"]["chain_id"].value_counts()
    chains = random.Random(0).sample(sorted(sizes.index[sizes <= MAX_CHAIN_SIZE]), CHAIN_COUNT)
    # The predominant degree is derived from the programmes, so it would leak the target.
    cases = tables["cases"].drop(columns="predominant_degree")
    tables["cases"] = cases[cases["chain_id"].isin(chains)]
    tables["selections"] = tables["selections"][tables["selections"]["case_id"].isin(tables["cases"]["case_id"])]
    output_directory.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.to_csv(output_directory / f"{name}.csv", index=False, lineterminator="\n")
    shutil.copyfile(source_directory / "schema.toml", output_directory / "schema.toml")


if __name__ == "__main__":
    write_subsample(Path(sys.argv[1]), Path(__file__).parents[1] / "colleges")
