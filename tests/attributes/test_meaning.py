"""Semantic similarity, tested with the smallest available model."""

import json
import os
import socket
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import bizrec_widgets as bz
from bizrec_widgets.attributes.kinds.meaning import EMBEDDING_WEIGHT
from bizrec_widgets.cases import editing, overview
from bizrec_widgets.embeddings import encoders, sentence_model, vector_cache
from bizrec_widgets.embeddings.sentence_model import embed
from bizrec_widgets.scoring.similarity.suggestion import suggest_table_from_embeddings

SMALL_MODEL = "Xenova/all-MiniLM-L6-v2" if encoders.has_onnxruntime() else "sentence-transformers/all-MiniLM-L6-v2"
GOALS = ["reduce customer churn", "grow the revenue of our stores", "cut the cost of shipping", "hire staff faster", ""]


@pytest.fixture(scope="module")
def model():
    pytest.importorskip("tokenizers")
    sentence_model.download(SMALL_MODEL)
    return SMALL_MODEL


@pytest.fixture(autouse=True)
def isolated_vector_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_cache, "get_cache_path", lambda: tmp_path / "cache" / "vectors.sqlite")


@pytest.fixture
def no_network(monkeypatch):
    def fail_on_network_use(*_):
        pytest.fail("the network was used")

    monkeypatch.setattr(socket.socket, "connect", fail_on_network_use)
    monkeypatch.setattr(socket, "getaddrinfo", fail_on_network_use)


def make_goal_cases(model, kind="meaning"):
    frame = pd.DataFrame(
        {"case_id": [*"abcde"], "goal": GOALS, "items": ["churn", "revenue", "freight", "hires", "pen"]}
    )
    return bz.load(frame, {"model": model, "attributes": {"goal": {"kind": kind}}})


def compute_scores(cases, goal, **options):
    advice = bz.CaseBased(neighbours=9).fit(cases).recommend({"goal": goal}, **options)
    return advice.set_index("item")["score"]


def test_meaning_matches_a_paraphrase_offline(model, no_network):
    assert compute_scores(make_goal_cases(model), "Stop client attrition").index[0] == "churn"
    assert compute_scores(make_goal_cases(model, "text"), "Stop client attrition").empty


def test_similarity_is_the_weighted_mean_of_embedding_and_tfidf_cosines(model):
    from sklearn.feature_extraction.text import TfidfVectorizer

    query = "Lower the cost of customer service"
    vectorizer = TfidfVectorizer(token_pattern=r"\w+").fit(GOALS)
    tfidf_cosines = (vectorizer.transform([query]) @ vectorizer.transform(GOALS).T).toarray()[0]
    embedding_cosines = (embed(GOALS, model) @ embed([query], model)[0]).clip(0)
    actual = compute_scores(make_goal_cases(model), query).reindex(
        ["churn", "revenue", "freight", "hires", "pen"], fill_value=0
    )
    assert actual.tolist() == pytest.approx(
        EMBEDDING_WEIGHT * embedding_cosines + (1 - EMBEDDING_WEIGHT) * tfidf_cosines, abs=1e-6
    )


def test_leaving_a_case_out_equals_a_refit_with_a_cold_cache(model):
    cases = make_goal_cases(model)
    subtracted = compute_scores(cases, GOALS[2], without=["c"])
    vector_cache.get_cache_path().unlink()
    pd.testing.assert_series_equal(subtracted, compute_scores(cases.without(["c"]), GOALS[2]), atol=1e-8)


def test_model_directory_is_saved_with_the_cases(model, tmp_path):
    cases = make_goal_cases(str(sentence_model.locate(model)))
    for suffix in ("bizrec", "xlsx"):
        opened = bz.load(cases.save(tmp_path / f"cases.{suffix}"))
        assert opened.schema == cases.schema
        assert compute_scores(opened, "Stop client attrition").index[0] == "churn"


def test_missing_model_error_names_the_download_command(model, no_network, tmp_path):
    cases = make_goal_cases("someone/not-here")
    assert not sentence_model.is_available(cases.sentence_model)
    assert "someone/not-here from huggingface.co" in sentence_model.describe_download(cases.sentence_model)
    with pytest.raises(bz.InputError, match="bizrec model get someone/not-here"):
        compute_scores(cases, "anything")
    with pytest.raises(bz.InputError, match="holds no sentence model"):
        compute_scores(make_goal_cases(str(tmp_path)), "anything")


def test_missing_libraries_name_the_extra(monkeypatch):
    monkeypatch.setattr(sentence_model, "_LIBRARIES", ("no_such_library",))
    with pytest.raises(bz.InputError, match=r"\.\[meaning\]"):
        embed(["anything"])


def test_failed_download_and_corrupt_model_raise_input_error(model, monkeypatch, tmp_path):
    def fail_to_connect(name, revision):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.list_repo_files", fail_to_connect)
    with pytest.raises(bz.InputError, match=r"could not be downloaded.*no route"):
        sentence_model.download("someone/not-here")
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / name).write_bytes((sentence_model.locate(model) / name).read_bytes())
    weight_file = encoders.select_weight_file(["model.onnx", "model.safetensors"])
    (tmp_path / weight_file).write_bytes(b"cut off")
    with pytest.raises(bz.InputError, match=rf"{weight_file}: this file of the model is damaged"):
        embed(["anything"], str(tmp_path))


def test_vector_cache_is_private_bounded_and_stores_no_text(model, monkeypatch):
    monkeypatch.setattr(vector_cache, "MAX_VECTOR_BYTES", 3 * 384 * 4)
    first = embed(GOALS, model)
    path = vector_cache.get_cache_path()
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT count(*) FROM vectors").fetchone() == (3,)
    assert b"revenue" not in path.read_bytes()
    if os.name == "posix":
        assert (path.stat().st_mode | path.parent.stat().st_mode) & 0o077 == 0
    monkeypatch.setattr(encoders.SentenceEncoder, "encode", None)
    np.testing.assert_array_equal(embed([GOALS[1].upper()], model)[0], first[1])


def test_embed_ignores_a_corrupt_vector_cache(model):
    expected = embed(GOALS, model)
    vector_cache.get_cache_path().write_bytes(b"no database" * 100)
    np.testing.assert_array_equal(embed(GOALS, model), expected)


@pytest.mark.skipif(not encoders.has_onnxruntime(), reason="onnxruntime is not installed")
def test_bert_in_numpy_agrees_with_the_onnx_export_of_the_same_model(model, monkeypatch):
    from huggingface_hub import hf_hub_download

    def fetch_file(name, filename):
        return hf_hub_download(name, filename, revision=sentence_model.download(name).name)

    weights = fetch_file("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    bert = encoders.Bert(weights, json.loads((sentence_model.locate(model) / "config.json").read_text()))
    onnx = encoders.OnnxNetwork(fetch_file(model, "onnx/model.onnx"))
    rng = np.random.default_rng(0)
    texts = [rng.integers(1000, 20000, size=length) for length in (5, 3, 5, 200, 1, 256, 256, 256, 256, 17)]
    expected = np.concatenate(onnx.encode_tokens(texts))
    approximate = np.concatenate(bert.encode_tokens(texts))
    assert np.linalg.norm(approximate - expected) < 0.01 * np.linalg.norm(expected)
    monkeypatch.setattr("bizrec_widgets.embeddings.bert._apply_gelu", lambda inputs: inputs * ndtr(inputs))
    np.testing.assert_allclose(np.concatenate(bert.encode_tokens(texts)), expected, atol=1e-3)


def test_embeddings_suggest_synonyms_and_a_similarity_table(model):
    frame = pd.DataFrame(
        {
            "case_id": [*"abcde"],
            "trade": ["Banking", "Banking", "Finance", "Farming", "Steel mills"],
            "items": ["Number of employees;Rent", "Number of employees;Tax", "Employee count;Rent", "Yield", "Scrap"],
        }
    )
    cases = bz.load(frame, {"model": model, "attributes": {"trade": {"kind": "category"}}})
    assert overview.likely_synonyms(cases)[["keep", "other", "reason"]].to_numpy().tolist() == [
        ["Number of employees", "Employee count", "meaning"]
    ]
    assert overview.likely_synonyms(editing.with_schema(cases, bz.Schema())).empty
    assert max(suggest_table_from_embeddings(cases, "trade").pairs, key=lambda pair: pair[2])[:2] == (
        "Banking",
        "Finance",
    )


def make_trade_cases(model, trades):
    """One case for each trade."""
    frame = pd.DataFrame({"case_id": range(len(trades)), "trade": trades, "items": "Rent"})
    return bz.load(frame, {"model": model, "attributes": {"trade": {"kind": "category"}}})


def test_codes_get_no_similarity_from_meaning(model):
    table = suggest_table_from_embeddings(
        make_trade_cases(model, ["10-K", "10-Q", "BANKING", "Finance", "Farming", "Steel"]), "trade"
    )
    assert {name for pair in table.pairs for name in pair[:2]} == {"BANKING", "Finance"}
    with pytest.raises(bz.InputError, match="codes"):
        suggest_table_from_embeddings(make_trade_cases(model, ["CH", "PR", "US", "1-LAF"]), "trade")


def test_table_from_meaning_omits_weak_similarities(model):
    trades = ["Banking", "Finance", "Farming", "Agriculture", "Steel mills", "Education", "Airlines", "Hotels", "Media"]
    pairs = {
        frozenset(pair[:2]) for pair in suggest_table_from_embeddings(make_trade_cases(model, trades), "trade").pairs
    }
    assert {frozenset(["Banking", "Finance"]), frozenset(["Farming", "Agriculture"])} <= pairs
    assert len(pairs) < len(trades)
