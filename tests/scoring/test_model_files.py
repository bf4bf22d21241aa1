"""Model files: round trips, corruption and overwrite protection."""

import json
import random
import subprocess
import sys
import zipfile
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets._utils.numeric.arrays import Array
from bizrec_widgets._utils.progress import report_progress_to
from bizrec_widgets._utils.state_format import CorruptStateError, deserialize_state, serialize_state
from bizrec_widgets.cases.editing import with_kind
from bizrec_widgets.model.model import load_model
from bizrec_widgets.model.registry import RECOMMENDERS
from tests.synthetic import make_cases_from_items, make_dated_two_cluster_cases

RECOMMEND_SCRIPT = """
import json, sys
from bizrec_widgets.model.model import load_model
models = map(load_model, sys.argv[1:])
print(json.dumps([[m.recommend(customer="c1", n=None).to_dict("list"), m.recommend({"camp": "b"}).to_dict("list")]
                  for m in models]))
"""


@pytest.fixture
def model_path(tmp_path):
    return bz.Hybrid().fit(make_cases_from_items(c1="a b", c2="b c")).save(tmp_path / "advice.model")


def patch_json_member(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = json.dumps(json.loads(members[name]) | change)
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return path


@pytest.mark.slow
def test_loaded_models_give_same_scores_in_new_process(tmp_path):
    cases = make_dated_two_cluster_cases()
    customised = bz.CaseBased(measures={"camp": bz.SimilarityTable({("a", "b"): 0.9})}, selector=bz.Frontier())
    models = [recommender.fit(cases) for recommender in [*(kind() for kind in RECOMMENDERS.values()), customised]]
    paths = [model.save(tmp_path / f"{index}.model") for index, model in enumerate(models)]
    outputs = json.loads(
        subprocess.run([sys.executable, "-c", RECOMMEND_SCRIPT, *paths], capture_output=True, check=True).stdout
    )
    for model, (known, new) in zip(models, outputs, strict=True):
        for loaded, recommendations in [
            (known, model.recommend(customer="c1", n=None)),
            (new, model.recommend({"camp": "b"})),
        ]:
            assert loaded["item"] == list(recommendations["item"])
            assert loaded["score"] == pytest.approx(list(recommendations["score"]), abs=1e-12)


def test_load_model_does_not_retrain_nested_auto(tmp_path):
    recommender = bz.Hybrid(bz.Auto(), bz.Popular())
    stages = []
    with report_progress_to(lambda label, share: stages.append(label)):
        model = recommender.fit(make_dated_two_cluster_cases(100))
        model.save(tmp_path / "auto.model")
        stages.clear()
        loaded = load_model(tmp_path / "auto.model")
        recommendations = [loaded.recommend(customer="c1", listing="all"), loaded.recommend({"camp": "a"})]
    assert not stages
    pd.testing.assert_frame_equal(recommendations[0], model.recommend(customer="c1", listing="all"))


def test_corrupted_file_raises_input_error_or_loads_unchanged(model_path):
    content = model_path.read_bytes()
    expected = load_model(model_path).recommend(items=["a"])
    rng = random.Random(0)
    flipped = [
        content[:offset] + bytes([content[offset] ^ 255]) + content[offset + 1 :]
        for offset in rng.sample(range(len(content)), 60)
    ]
    messages = []
    for corrupted in [b"", content[:-30], content[40:], *flipped]:
        model_path.write_bytes(corrupted)
        try:
            pd.testing.assert_frame_equal(load_model(model_path).recommend(items=["a"]), expected)
        except bz.InputError as error:
            messages.append(str(error))
    assert len(messages) > 40
    assert all("advice.model" in message for message in messages)


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("model.json", {"version": 99}, "newer version"),
        ("cases.bizrec", {"version": 99}, "newer version"),
        ("model.json", {"version": "one"}, "damaged"),
        ("model.json", {"recommender": {"kind": "os.system"}}, "damaged"),
        ("model.json", {"recommender": {"kind": "TimeSplit"}}, "damaged"),
        ("model.json", {"recommender": {"kind": "Hybrid", "beta": 7}}, "damaged"),
    ],
)
def test_load_model_rejects_newer_or_invalid_file(model_path, member, change, message):
    with pytest.raises(bz.InputError, match=message):
        load_model(patch_json_member(model_path, member, change))


def test_save_replaces_only_model_files_without_overwrite(model_path, tmp_path):
    model = bz.Popular().fit(make_cases_from_items(c1="a"))
    assert load_model(model.save(model_path)).recommender == bz.Popular()
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    with pytest.raises(bz.InputError, match="overwrite=True"):
        model.save(notes)
    assert notes.read_text() == "mine"
    assert load_model(model.save(notes, overwrite=True)).recommender == bz.Popular()
    with pytest.raises(bz.InputError, match="cannot be written"):
        model.save(tmp_path)
    with pytest.raises(bz.InputError, match="cannot be opened"):
        load_model(tmp_path / "missing.model")


def test_save_rejects_custom_code_before_writing(tmp_path, wholesale):
    custom_recommender = bz.Custom(lambda cases: lambda company, items: {})
    custom_measure_cases = with_kind(wholesale, "region", lambda first, second: 1.0)
    for model in (bz.Hybrid(custom_recommender).fit(wholesale), bz.CaseBased().fit(custom_measure_cases)):
        with pytest.raises(bz.InputError, match="holds no code"):
            model.save(tmp_path / "mine.model")
    assert not list(tmp_path.iterdir())


class Layer(NamedTuple):
    weights: Array
    name: str


class Network(NamedTuple):
    layers: tuple[Layer, ...]
    fallback: Layer | None
    scales: dict[str, float]


def test_state_format_preserves_types_and_rejects_wrong_class_and_object_arrays():
    layer = Layer(np.eye(2, dtype=np.float32), "first")
    content = serialize_state(Network((layer,), None, {"size": np.float64(0.5)}))
    (loaded,), fallback, scales = deserialize_state(content, Network)
    assert (loaded.weights.dtype, loaded.name, fallback, scales) == (np.float32, "first", None, {"size": 0.5})
    with pytest.raises(CorruptStateError):
        deserialize_state(content, Layer)
    with pytest.raises(ValueError, match="pickle"):
        serialize_state(Layer(np.array([print], dtype=object), "code"))
