import errno
import os
import stat
from pathlib import Path

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets.recommenders.auto import disk_cache, models
from tests.recommenders.auto.synthetic_cases import load_orders, make_order_rows, make_six_cluster_cases


@pytest.fixture
def fit_calls(monkeypatch):
    """Record the function name of each training call."""
    calls = []

    def wrap_fit(fit):
        def record_call(*arguments):
            calls.append(fit.__name__)
            return fit(*arguments)

        record_call.__name__ = fit.__name__
        return record_call

    for name in ("fit_holdings", "fit_forecast"):
        monkeypatch.setattr(models, name, wrap_fit(getattr(models, name)))
    return calls


def fit_and_recommend(cases):
    return bz.Auto().fit(cases).recommend(items=["i00"], n=None)


def test_second_fit_reads_the_disk_cache(fit_calls):
    pd.testing.assert_frame_equal(
        fit_and_recommend(make_six_cluster_cases(40)), fit_and_recommend(make_six_cluster_cases(40)), check_exact=True
    )
    assert len(fit_calls) == 1


def test_disk_cache_misses_when_cases_or_source_code_change(fit_calls, monkeypatch):
    fit_and_recommend(make_six_cluster_cases(12))
    fit_and_recommend(make_six_cluster_cases(12, seed=1))
    monkeypatch.setattr(disk_cache, "_hash_source_code", lambda: "next")
    fit_and_recommend(make_six_cluster_cases(12))
    assert len(fit_calls) == 3


def test_auto_trains_each_model_on_first_use(fit_calls):
    model = bz.Auto().fit(load_orders(make_order_rows(30)))
    model.recommend(customer="c1")
    assert fit_calls == ["fit_forecast"]
    model.recommend(customer="c1", listing="own")
    model.recommend(items=["i1"])
    assert fit_calls == ["fit_forecast", "fit_forecast", "fit_holdings"]


def test_experiment_writes_no_cache_files(model_directory):
    for protocol in (bz.LeaveOneOut([0]), bz.HoldOutCases([0]), bz.TimeSplit(30)):
        bz.Experiment(load_orders(make_order_rows(15)), protocol).run({"auto": bz.Auto()})
    assert not model_directory.exists()


@pytest.mark.skipif(os.name != "posix", reason="Windows keeps a user's cache private by other means.")
def test_disk_cache_is_readable_only_by_its_owner(model_directory):
    fit_and_recommend(make_six_cluster_cases(12))
    (path,) = model_directory.iterdir()
    assert stat.S_IMODE(model_directory.stat().st_mode) == 0o700
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_disk_cache_evicts_the_oldest_file_above_the_size_limit(model_directory, monkeypatch):
    fit_and_recommend(make_six_cluster_cases(12))
    (oldest,) = model_directory.iterdir()
    os.utime(oldest, (0, 0))
    monkeypatch.setattr(disk_cache, "MAX_SIZE_BYTES", 1.5 * oldest.stat().st_size)
    fit_and_recommend(make_six_cluster_cases(12, seed=1))
    (kept,) = model_directory.iterdir()
    assert kept != oldest


def test_disk_cache_replaces_a_corrupt_file(model_directory, fit_calls):
    expected = fit_and_recommend(make_six_cluster_cases(12))
    (path,) = model_directory.iterdir()
    path.write_bytes(path.read_bytes()[:200])
    for _ in range(2):
        pd.testing.assert_frame_equal(fit_and_recommend(make_six_cluster_cases(12)), expected)
    assert len(fit_calls) == 2


def test_disk_cache_write_errors_do_not_change_recommendations(model_directory, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", raise_disk_full)
        on_full_disk = fit_and_recommend(make_six_cluster_cases(12))
    assert not list(model_directory.iterdir())
    model_directory.rmdir()
    model_directory.write_text("a file where the directory should be")
    pd.testing.assert_frame_equal(fit_and_recommend(make_six_cluster_cases(12)), on_full_disk)
