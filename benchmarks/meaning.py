"""MAP of embedding similarity against word similarity, and embedding speed.

    python -m benchmarks.meaning DATA [MODEL]

DATA is the directory of public case bases. The model must have been fetched with `bizrec model get`.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import bizrec_widgets as bz
from bizrec_widgets.cases import editing
from bizrec_widgets.embeddings.encoders import SentenceEncoder
from bizrec_widgets.embeddings.sentence_model import DEFAULT_MODEL, locate

# The embedding's weight in the blend was tuned on the first dataset and on a quarter of the second.
TEXT_COLUMNS = {"opendata500": "description", "us_colleges": "name", "fedramp": "agency", "sec_kpis_82": "industry"}


def compute_empty_query_map(cases, column, neighbours):
    """Return the leave-one-out MAP of `CaseBased` on `column` alone, at verbosity 0."""
    recommender = bz.CaseBased({column: 1}, neighbours=neighbours)
    return bz.Experiment(cases, bz.LeaveOneOut([0])).run({"case-based": recommender}).trials["ap"].mean()


def report_quality(data_directory, model):
    """Print each dataset's MAP with word similarity and with embedding similarity."""
    print("set, column, neighbours: words -> meaning")
    for name, column in TEXT_COLUMNS.items():
        text_cases = editing.with_kind(bz.load(data_directory / name), column, "text")
        embedding_cases = editing.with_kind(text_cases, column, "meaning")
        embedding_cases = editing.with_schema(embedding_cases, replace(embedding_cases.schema, model=model))
        for neighbours in (2, 20):
            word_map = compute_empty_query_map(text_cases, column, neighbours)
            embedding_map = compute_empty_query_map(embedding_cases, column, neighbours)
            print(
                f"{name}, {column}, {neighbours}: {word_map:.3f} -> {embedding_map:.3f} "
                f"({embedding_map / word_map - 1:+.1%})"
            )


def report_speed(data_directory, model):
    """Print the time to load `model` and embed 1,000 short texts, bypassing the vector cache."""
    texts = bz.load(data_directory / "us_colleges").cases["name"].unique()[:1000].tolist()
    start = time.perf_counter()
    SentenceEncoder(locate(model)).encode(texts)
    print(f"{len(texts)} names embed in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    chosen_model = sys.argv[2] if len(sys.argv) > 2 else DEFAULT_MODEL
    report_quality(Path(sys.argv[1]), chosen_model)
    report_speed(Path(sys.argv[1]), chosen_model)
