"""Sentence models run as they declare, with or without onnxruntime, and without telemetry."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import bizrec_widgets as bz
from bizrec_widgets.embeddings import encoders, sentence_model, vector_cache
from bizrec_widgets.embeddings.sentence_model import embed

SAFETENSORS_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = ["Reduce customer churn", "Cut the cost of shipping to our stores"]
POOLING_FILE = "1_Pooling/config.json"
PROMPT_FILE = "config_sentence_transformers.json"
DEFAULT_PROMPT = {PROMPT_FILE: {"prompts": {"query": "query: "}, "default_prompt_name": "query"}}

pytest.importorskip("tokenizers")
requires_onnxruntime = pytest.mark.skipif(not encoders.has_onnxruntime(), reason="onnxruntime is not installed")


@pytest.fixture(autouse=True)
def isolated_vector_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_cache, "get_cache_path", lambda: tmp_path / "cache" / "vectors.sqlite")


@pytest.fixture(scope="module")
def safetensors_directory():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setitem(sys.modules, "onnxruntime", None)  # Otherwise an ONNX export is preferred.
        return sentence_model.download(SAFETENSORS_MODEL)


@pytest.fixture
def make_model(safetensors_directory, tmp_path):
    """Return a function that copies the model and replaces the given JSON files."""

    def make(json_files, name="model"):
        directory = tmp_path / name
        shutil.copytree(safetensors_directory, directory, ignore=shutil.ignore_patterns("onnx", "*.safetensors"))
        (directory / "model.safetensors").symlink_to(safetensors_directory / "model.safetensors")
        for filename, content in json_files.items():
            (directory / filename).parent.mkdir(exist_ok=True)
            (directory / filename).write_text(json.dumps(content))
        return directory

    return make


@pytest.fixture
def mock_hub(tmp_path, monkeypatch):
    """Return a function that serves a directory as a hub repository, and returns the list of fetched filenames."""
    hub = sentence_model._import_hub()
    snapshot = tmp_path / "hub" / "snapshots" / "commit"
    blobs = tmp_path / "hub" / "blobs"
    blobs.mkdir(parents=True)

    def serve(repository):
        fetched = []

        def download_file(name, filename, revision):
            fetched.append(filename)
            path = snapshot / filename
            if not path.exists():  # As in the client's cache, a snapshot holds symbolic links to blobs.
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(shutil.copy(repository / filename, blobs / str(len(fetched))))
            return str(path)

        def find_cached_file(name, filename):
            return str(snapshot / filename) if (snapshot / filename).exists() else None

        filenames = [path.relative_to(repository).as_posix() for path in repository.rglob("*") if path.is_file()]
        monkeypatch.setattr(hub, "list_repo_files", lambda name, revision: filenames)
        monkeypatch.setattr(hub, "hf_hub_download", download_file)
        monkeypatch.setattr(hub, "try_to_load_from_cache", find_cached_file)
        return fetched

    return serve


def compute_cosine(model):
    first, second = embed(TEXTS, str(model))
    return first @ second


# The expected cosines between the two TEXTS were computed with sentence-transformers 6.4.
@pytest.mark.parametrize(
    ("json_files", "expected"),
    [
        ({}, 0.3303),
        ({POOLING_FILE: {"pooling_mode": "cls"}}, 0.7492),
        ({POOLING_FILE: {"pooling_mode": "max"}}, 0.7385),
        ({POOLING_FILE: {"pooling_mode": "lasttoken"}}, 0.4240),
        ({POOLING_FILE: {"pooling_mode": "weightedmean"}}, 0.3183),
        ({POOLING_FILE: {"pooling_mode": "mean_sqrt_len_tokens"}}, 0.3303),
        ({POOLING_FILE: {"pooling_mode": ["cls", "max"]}}, 0.7395),
        ({POOLING_FILE: {"pooling_mode_max_tokens": True, "pooling_mode_mean_tokens": False}}, 0.7385),
        ({POOLING_FILE: {"pooling_mode_lasttoken": True}}, 0.4240),
        (
            {
                "modules.json": [{"type": "sentence_transformers.models.Pooling", "path": "pooler"}],
                "pooler/config.json": {"pooling_mode_cls_token": True},
            },
            0.7492,
        ),
        (DEFAULT_PROMPT, 0.3603),
        (DEFAULT_PROMPT | {POOLING_FILE: {"include_prompt": False}}, 0.3108),
        (DEFAULT_PROMPT | {POOLING_FILE: {"include_prompt": False, "pooling_mode": "weightedmean"}}, 0.2909),
        ({PROMPT_FILE: {"prompts": {"query": "query: "}, "default_prompt_name": None}}, 0.3303),
        ({PROMPT_FILE: {"truncate_dim": 64}}, 0.1141),
        ({"sentence_bert_config.json": {}, "tokenizer_config.json": {"model_max_length": 6}}, 0.2904),
    ],
)
def test_vectors_match_sentence_transformers(make_model, json_files, expected):
    assert compute_cosine(make_model(json_files)) == pytest.approx(expected, abs=1e-3)


def test_cached_vectors_are_not_shared_between_configurations_of_the_same_weights(make_model):
    assert compute_cosine(make_model({}, "plain")) != pytest.approx(compute_cosine(make_model(DEFAULT_PROMPT)))


@pytest.mark.parametrize(
    ("json_files", "message"),
    [
        ({POOLING_FILE: {"pooling_mode": "attention"}}, "got 'attention'"),
        ({POOLING_FILE: {"pooling_mode_median": True}}, "got 'pooling_mode_median'"),
        ({POOLING_FILE: ["cls"]}, "malformed"),
        ({PROMPT_FILE: {"prompts": {}, "default_prompt_name": "query"}}, "not in `prompts`"),
        ({"modules.json": [{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}]}, "Dense"),
        ({"modules.json": [{"type": "custom_code.Transformer", "path": ""}]}, "custom_code"),
        ({"modules.json": [{"type": "sentence_transformers.models.Pooling", "path": "absent"}]}, "is missing"),
        ({"config.json": {"model_type": "mpnet", "hidden_size": 384}}, "needs an ONNX export"),
    ],
)
def test_unsupported_model_is_rejected_before_its_weights_are_fetched(make_model, mock_hub, json_files, message):
    directory = make_model(json_files)
    with pytest.raises(bz.InputError, match=message):
        embed(TEXTS, str(directory))
    fetched = mock_hub(directory)
    with pytest.raises(bz.InputError, match=message):
        sentence_model.download("owner/model")
    assert "model.safetensors" not in fetched


def test_without_onnxruntime_the_safetensors_weights_are_fetched_and_run(make_model, mock_hub, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    repository = make_model(DEFAULT_PROMPT | {"onnx/model.onnx": "unused"})
    fetched = mock_hub(repository)
    sentence_model.download("owner/model")
    assert "onnx/model.onnx" not in fetched
    assert compute_cosine("owner/model") == compute_cosine(repository) == pytest.approx(0.3603, abs=1e-3)
    (repository / "model.safetensors").unlink()
    with pytest.raises(bz.InputError, match="only ONNX weights, and onnxruntime is not installed"):
        embed(TEXTS, str(repository))


def test_a_download_completes_a_cached_model_and_is_optional_offline(make_model, mock_hub, monkeypatch):
    def fail_to_connect(name, revision):
        raise ConnectionError("no route")

    mock_hub(make_model(DEFAULT_PROMPT))
    directory = sentence_model.download("owner/model")
    (directory / PROMPT_FILE).unlink()
    assert sentence_model.download("owner/model") == directory
    assert compute_cosine("owner/model") == pytest.approx(0.3603, abs=1e-3)
    monkeypatch.setattr("huggingface_hub.list_repo_files", fail_to_connect)
    assert sentence_model.download("owner/model") == directory


@requires_onnxruntime
def test_external_onnx_data_is_fetched_before_the_graph(mock_hub, tmp_path):
    source = sentence_model.download(ONNX_MODEL)
    repository = tmp_path / "repository"
    shutil.copytree(source, repository, ignore=shutil.ignore_patterns("*.onnx"))
    onnxruntime = encoders.import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(repository / "onnx/model.onnx")
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "model.onnx_data")
    onnxruntime.InferenceSession(str(source / "onnx/model_quantized.onnx"), options)
    expected = embed(TEXTS, ONNX_MODEL)
    fetched = mock_hub(repository)
    sentence_model.download("owner/model")
    assert fetched[-2:] == ["onnx/model.onnx_data", "onnx/model.onnx"]
    np.testing.assert_allclose(embed(TEXTS, "owner/model"), expected, atol=1e-5)


TELEMETRY_SCRIPT = """
import os, sys

class TelemetryGuard:
    def find_spec(self, name, path, target=None):
        # Exit before the native library is loaded, so that a regression sends nothing.
        if name.startswith("onnxruntime.") and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
            sys.exit("onnxruntime was imported with telemetry enabled")

sys.meta_path.insert(0, TelemetryGuard())
from bizrec_widgets.embeddings.sentence_model import embed
embed(["Reduce customer churn"], sys.argv[1])
assert "onnxruntime" in sys.modules
from huggingface_hub import constants
assert constants.HF_HUB_DISABLE_TELEMETRY
"""


@requires_onnxruntime
def test_embedding_disables_telemetry_and_writes_only_the_vector_cache(tmp_path):
    directory = sentence_model.download(ONNX_MODEL)
    environment = {name: value for name, value in os.environ.items() if not name.endswith("DISABLE_TELEMETRY")}
    environment |= dict.fromkeys(["HOME", "TMPDIR", "XDG_CACHE_HOME", "XDG_DATA_HOME"], str(tmp_path))
    subprocess.run([sys.executable, "-c", TELEMETRY_SCRIPT, directory], env=environment, check=True)
    written_paths = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert written_paths
    assert [path for path in written_paths if "bizrec_widgets" not in path.parts] == []
