"""Write the synthetic samples: `python -m sample_data.generators [DIRECTORY]`."""

import random
import sys
from pathlib import Path

from sample_data.generators import bi_consultancy, travel, wholesale


def write_samples(output_directory: Path) -> None:
    for module in (bi_consultancy, travel, wholesale):
        sample_directory = output_directory / module.__name__.rpartition(".")[2]
        sample_directory.mkdir(parents=True, exist_ok=True)
        (sample_directory / "schema.toml").write_text(module.SCHEMA, encoding="utf-8", newline="\n")
        for name, table in module.generate_tables(random.Random(0)).items():
            table.to_csv(sample_directory / f"{name}.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1])
