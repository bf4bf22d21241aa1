"""Background evaluation, cancellation and prefetching."""

import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest

import bizrec_widgets as bz
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.workspace.equality import is_same_value
from bizrec_widgets.workspace.jobs import live_evaluator
from bizrec_widgets.workspace.jobs.job import Job


def run_until_cancelled(started):
    with track_progress("For ever", 1) as step:
        while True:
            started.set()
            threading.Event().wait(0.01)
            step()


def test_queued_slider_moves_are_coalesced_to_latest(workspace, consultancy):
    results = []
    workspace.wait().observe(results.append, "result")
    gate = threading.Event()
    workspace.scheduler.workers["live"].submit("busy", gate.wait)
    for step in range(1, 51):
        workspace.adjust({"industry": step / 50})
    gate.set()
    hybrid = bz.Hybrid(bz.CaseBased(consultancy.schema.weights | {"industry": 1}))
    expected = bz.Experiment(consultancy).run({"Hybrid": hybrid})
    assert workspace.wait().result.by_verbosity().loc["Hybrid"].tolist() == expected.summary["map"].tolist()
    assert len(results) == 1


def test_slow_recommender_does_not_block_other_jobs_and_is_cancellable(workspace):
    started = threading.Event()
    workspace.run_comparison()
    workspace.wait().compare(
        {"Endless": bz.Custom(lambda cases: run_until_cancelled(started)), "Broken": bz.Custom(lambda _: 1 / 0)}
    )
    assert started.wait(60)
    workspace.adjust(beta=0.9)
    workspace.run_comparison()
    assert workspace.scheduler.workers["live"].wait(60)
    assert workspace.scheduler.workers["edit"].wait(60)
    assert workspace.result.recommenders["Hybrid"].beta == workspace.standing.result.recommenders["Hybrid"].beta == 0.9
    workspace.cancel()
    assert workspace.wait().standing.missing == {"Endless": "cancelled", "Broken": "cancelled"}
    workspace.remove_recommender("Endless")
    workspace.compare()
    assert "ZeroDivisionError" in workspace.wait().standing.missing["Broken"]


def test_comparison_uses_folds_for_all_rows_if_one_requires_refit(workspace):
    workspace.comparison = {"Popular": bz.Popular()}
    workspace.compare()
    workspace.wait().compare({"Mined": bz.RandomWalk(clusters=["statistical"])})
    expected = bz.Experiment(workspace.cases).run(dict(workspace.comparison))
    pd.testing.assert_frame_equal(workspace.wait().standing.result.by_verbosity(), expected.by_verbosity())


def test_large_case_base_is_evaluated_on_sample_then_in_full(wholesale, monkeypatch):
    for name in ("_MAX_LIVE_CACHE_MB", "_SAMPLE_CACHE_MB", "_FULL_EVALUATION_DELAY_SECONDS"):
        monkeypatch.setattr(live_evaluator, name, 0)
    workspace = bz.Workspace(wholesale).wait()
    samples = []
    workspace.observe(lambda change: samples.append(change.new.protocol.sample), "result")
    workspace.adjust(beta=1)
    assert workspace.wait().result.summary.trials[0] == 150
    assert samples == [100, None]
    monkeypatch.setattr(live_evaluator, "_MAX_FULL_EVALUATION_MB", 0)
    workspace.adjust(beta=0.5)
    assert workspace.wait().result.protocol.sample == 100


def test_prefetched_restart_result_equals_direct_evaluation(workspace, monkeypatch):
    monkeypatch.setattr(live_evaluator, "_MIN_PREFETCH_CACHE_MB", 0)
    workspace.wait().protocol = bz.LeaveOneOut([2])
    workspace.wait().live_evaluator.mark_visible()
    assert workspace.live_evaluator.prefetcher.worker.wait(120)
    gate = threading.Event()
    workspace.scheduler.workers["live"].submit("busy", gate.wait)
    try:
        workspace.adjust(restart=0.85)
        expected = bz.Experiment(workspace.cases, workspace.protocol).run(workspace.work.calibration.to_dict())
        pd.testing.assert_frame_equal(workspace.result.summary, expected.summary)
        workspace.adjust(beta=0.9, restart=0.5)
        assert workspace.result.recommenders["Hybrid"].second.restart == 0.85
    finally:
        gate.set()
    assert workspace.wait().result.recommenders["Hybrid"] == workspace.hybrid


def test_restart_change_and_prefetch_cache_only_one_walk(workspace, monkeypatch):
    monkeypatch.setattr(live_evaluator, "_MIN_PREFETCH_CACHE_MB", 0)
    cache = workspace.wait().live_evaluator._experiment._cache
    workspace.adjust(restart=0.4)  # The inverse of the walk before it stays.
    workspace.wait()
    size = cache.size
    workspace.live_evaluator.mark_visible()
    assert workspace.live_evaluator.prefetcher.worker.wait(120)
    assert cache.size == size
    for batch in workspace.live_evaluator._experiment._batches_by_layout[None, False]:
        assert len(batch.queries.cache._slots[bz.RandomWalk.score, None]) == 1


def test_job_runs_once_per_input_and_clears_error_on_new_input(workspace):
    calls = []

    def compute_reciprocal(number):
        calls.append(number)
        if not number:
            raise bz.InputError("zero has none.")
        return 1 / number

    job = Job(workspace.scheduler, "edit", lambda: None)
    outcomes = []
    for number in (2, 2, 0, 0, 4):
        job.request(compute_reciprocal, (number,))
        workspace.wait()
        outcomes.append((job.value, job.current, job.error is not None))
    assert calls == [2, 0, 4]
    assert outcomes == [(0.5, True, False)] * 2 + [(None, False, True)] * 2 + [(0.25, True, False)]


def test_cancelled_job_does_not_restart_for_same_inputs(workspace):
    started = threading.Event()
    job = Job(workspace.scheduler, "slow", lambda: None)
    job.request(run_until_cancelled, (started,))
    assert started.wait(60)
    workspace.cancel()
    job.request(run_until_cancelled, (started,))
    assert workspace.wait(60) and job.stopped


def test_is_same_value_compares_frames_by_identity_and_mappings_in_order():
    frame = pd.DataFrame({"a": [1, 2]})
    assert is_same_value((frame, {"b": [1]}), (frame, {"b": [1]}))
    assert not is_same_value((frame,), (frame.copy(),))
    assert not is_same_value({"a": 1, "b": 2}, {"b": 2, "a": 1})


def test_wait_inside_transaction_raises_instead_of_deadlocking(workspace):
    with pytest.raises(bz.InputError, match="inside act"), workspace.act():
        workspace.wait()


def test_interpreter_exit_cancels_running_job():
    script = """
import threading, bizrec_widgets as bz
from tests.workspace.test_background import run_until_cancelled
started = threading.Event()
def job():
    try:
        run_until_cancelled(started)
    finally:
        print("stopped")
bz.Workspace().scheduler.workers["slow"].submit("job", job)
started.wait()
"""
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=Path(__file__).parents[2]
    )
    assert (process.returncode, process.stdout, process.stderr) == (0, "stopped\n", "")
