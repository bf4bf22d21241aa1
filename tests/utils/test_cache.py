"""Cache keys, eviction and size estimation."""

import gc
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bizrec_widgets as bz
from bizrec_widgets._utils.caching.cache import Cache
from bizrec_widgets._utils.caching.sizes import estimate_size_bytes

MEGABYTE = 2**20


def allocate_array(calls, megabytes, label=None):
    calls.append(label)
    return np.zeros(int(megabytes * MEGABYTE), np.uint8)


def allocate_per_batch(batch, calls, *settings):
    return batch.call(allocate_array, calls, settings, batch=batch)


@dataclass(frozen=True)
class StubRecommender:
    setting: int

    def fit(self, calls):
        calls.append(self.setting)


def test_cache_keys_a_method_by_its_instance():
    cache = Cache()
    calls = []
    for setting in (1, 2, 1):
        cache.fit_case_base(StubRecommender(setting).fit, calls)
    assert calls == [1, 2]


def test_cache_computes_a_value_once_across_threads():
    cache = Cache()
    calls = []
    with ThreadPoolExecutor(4) as executor:
        values = list(executor.map(lambda _: cache.fit_case_base(allocate_array, calls, 8), range(20)))
    assert len(calls) == 1
    assert all(value is values[0] for value in values)


def test_cache_retries_a_failed_computation():
    cache = Cache()
    with pytest.raises(AttributeError):
        cache.fit_case_base(allocate_array, None, 1)
    assert len(cache.fit_case_base(allocate_array, [], 1)) == MEGABYTE


def test_cache_retains_some_batches_when_a_cyclic_run_exceeds_the_budget():
    cache = Cache(megabytes=10.5)
    batches = [cache.create_child() for _ in range(20)]
    for _ in range(3):
        calls = []
        cache.start_round()
        for batch in batches:
            allocate_per_batch(batch, calls, 1)
            assert cache.size <= 10.5 * MEGABYTE
    assert len(calls) <= 12


def test_cache_with_zero_budget_evicts_a_fit_only_after_use():
    cache = Cache(megabytes=0)
    calls = []
    for partition in "aaabbbccc":
        batch = cache.create_child()
        allocate_per_batch(batch, [], 1)
        cache.call(allocate_array, calls, (1, partition), subject_key=partition, batch=batch)
    assert calls == ["a", "b", "c"]
    assert cache.size < 2.5 * MEGABYTE


def test_cache_evicts_settings_unused_for_two_rounds():
    cache = Cache()
    calls = []
    for step in range(10):
        cache.start_round()
        for label in (step, "left alone"):
            cache.fit_case_base(allocate_array, calls, 1, label)
    assert calls.count("left alone") == 1
    assert cache.size < 3.5 * MEGABYTE


def test_collected_child_cache_releases_its_bytes():
    cache = Cache()
    batch = cache.create_child()
    allocate_per_batch(batch, [], 3)
    assert cache.size == 3 * MEGABYTE
    del batch
    assert cache.size == 0


@pytest.mark.parametrize(
    "make_value",
    [
        lambda: sparse.random_array((2000, 2000), density=0.02, format="csr"),
        lambda: {f"word {index}": index + 1000 for index in range(20_000)},
        lambda: [("items", f"id {index}") for index in range(20_000)],
        lambda: [np.ones(100) for _ in range(3000)],
        lambda: pd.DataFrame({"figure": np.ones(100_000)}),
        lambda: (lambda held: lambda: held)(np.ones(100_000)),
    ],
)
def test_size_estimate_is_close_to_allocated_bytes(make_value):
    make_value()
    tracemalloc.start()
    value = make_value()
    gc.collect()
    allocated = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert estimate_size_bytes(value) == pytest.approx(allocated, rel=0.25)


def test_model_cache_stays_within_budget_across_many_partitions():
    baskets = [[f"{index // 5} {item}" for item in range(index % 5, 150, 3)] for index in range(200)]
    frame = pd.DataFrame({"case_id": range(200), "shop": np.arange(200) // 5, "items": baskets})
    model = bz.Model(bz.RandomWalk(), bz.load(frame, {"partition": "shop"}), Cache(megabytes=3))
    for shop in range(40):
        assert len(model.recommend({"shop": shop}, [f"{shop} 0"])) == 10
    assert MEGABYTE < model.cache.size <= 3 * MEGABYTE


def test_size_estimate_accepts_arbitrary_objects():
    nested = []
    for _ in range(5000):
        nested = [nested]
    model = bz.Hybrid().fit(bz.sample())
    model.recommend()
    unusual_values = [
        nested,
        model,
        (index for index in range(3)),
        weakref.WeakValueDictionary(),
        np.array(None),
        print,
    ]
    assert estimate_size_bytes(unusual_values) > model.cache.size


def test_size_estimate_counts_a_shared_array_once():
    shared = np.zeros(MEGABYTE, np.uint8)
    assert estimate_size_bytes([(index, shared) for index in range(1000)]) < 1.2 * MEGABYTE


def test_transient_scope_leaves_the_cache_unchanged():
    computed = []

    def compute_array(subject, setting):
        computed.append(setting)
        return np.zeros(1000)

    cache = Cache()
    batch = cache.create_child()
    cache.start_round()
    batch.fit_case_base(compute_array, None, "kept")
    size = cache.size
    for setting in ("a", "b", "c"):
        with cache.transient_scope():
            cache.start_round()
            cache.fit_case_base(compute_array, None, "fit")
            batch.fit_case_base(compute_array, None, setting)
            assert cache.size == 3 * size
            batch.finish_batch()
            assert cache.size == 2 * size
        assert cache.size == size
    batch.fit_case_base(compute_array, None, "kept")
    assert computed == ["kept", "fit", "a", "fit", "b", "fit", "c"]
