"""An exception in a job, a listener or an observer does not stop the workers or the other listeners."""

import subprocess
import sys
import threading

import pytest

import bizrec_widgets as bz
from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.workspace.jobs import workers
from bizrec_widgets.workspace.jobs.job import Job
from bizrec_widgets.workspace.jobs.scheduler import JobScheduler
from bizrec_widgets.workspace.jobs.workers import Worker
from bizrec_widgets.workspace.state.notifier import ChangeNotifier

TIMEOUT_SECONDS = 10


def raise_value_error(*_: object) -> None:
    raise ValueError("broken")


def ignore_arguments(*_: object) -> None:
    """Do nothing, whatever the arguments."""


def can_run_another_job(worker: Worker) -> bool:
    """Return whether `worker` becomes idle and then runs a new job."""
    job_started = threading.Event()
    became_idle = worker.wait(TIMEOUT_SECONDS)
    worker.submit("next", job_started.set)
    return became_idle and job_started.wait(TIMEOUT_SECONDS)


def test_worker_survives_failing_error_callback(caplog):
    worker = Worker(on_error=raise_value_error, on_progress=ignore_arguments)
    worker.submit("job", lambda: 1 / 0)
    assert can_run_another_job(worker)
    assert "broken" in caplog.text


def test_job_and_worker_survive_failing_progress_callback(monkeypatch):
    monkeypatch.setattr(workers, "_PROGRESS_DELAY_SECONDS", -1)
    finished = threading.Event()

    def run_job() -> None:
        """Report progress, and then finish."""
        with track_progress("Working", 1):
            finished.set()

    worker = Worker(on_error=ignore_arguments, on_progress=raise_value_error)
    worker.submit("job", run_job)
    assert can_run_another_job(worker)
    assert finished.is_set()


def test_worker_recovers_from_thread_start_failure(monkeypatch):
    worker = Worker(on_error=ignore_arguments, on_progress=ignore_arguments)
    with monkeypatch.context() as patch:
        patch.setattr(workers.Thread, "start", raise_value_error)
        with pytest.raises(ValueError, match="broken"):
            worker.submit("job", ignore_arguments)
    assert can_run_another_job(worker)


def test_wait_raises_runtime_error_for_system_exit_in_job():
    scheduler = JobScheduler(ChangeNotifier())
    scheduler.workers["slow"].submit("job", sys.exit)
    with pytest.raises(RuntimeError, match="SystemExit"):
        scheduler.wait(TIMEOUT_SECONDS)
    assert "SystemExit" in scheduler.notifier.published["error"]


def test_job_is_not_running_after_system_exit():
    scheduler = JobScheduler(ChangeNotifier())
    job = Job(scheduler, "slow", ignore_arguments)
    job.request(sys.exit, (3,))
    with pytest.raises(RuntimeError, match="SystemExit"):
        scheduler.wait(TIMEOUT_SECONDS)
    assert not job.running


def test_system_exit_in_recommender_fails_only_its_row():
    workspace = bz.Workspace()
    workspace.change(comparison={"Quitter": bz.Custom(sys.exit), "Popular": bz.Popular()})
    workspace.run_comparison()
    standing = workspace.wait(60).standing
    assert standing.missing["Quitter"].startswith("failed with SystemExit")
    assert "Popular" in standing.result.recommenders
    workspace.close()


def test_failing_listener_does_not_skip_other_listeners_or_deferred_calls():
    notifier = ChangeNotifier()
    notifications = []
    notifier.add_listener(raise_value_error)
    notifier.add_listener(notifications.append)

    def run_batch() -> None:
        """Set a trait and defer two calls, in one batch."""
        with notifier.batch():
            notifier.defer(raise_value_error)
            notifier.defer(lambda: notifications.append("deferred"))
            notifier.publish(error="news")

    with pytest.raises(ValueError, match="broken"):
        run_batch()
    assert notifications == [{"error"}, "deferred"]
    assert not notifier.is_in_batch


def test_publish_sets_all_values_despite_failing_observer(workspace):
    workspace.observe(raise_value_error, "error")
    with pytest.raises(ValueError, match="broken"):
        workspace.store.publish(error="news", closed=True)
    assert workspace.closed


def test_listeners_receive_all_changes_despite_failing_observer(workspace):
    notifications = set()
    workspace.wait().store.add_listener(notifications.update)
    workspace.observe(raise_value_error, ["adviser", "locked"])
    with pytest.raises(ValueError, match="broken"):
        workspace.change(adviser="Hybrid", locked=["beta"])
    assert {"adviser", "locked"} <= notifications


def test_worker_ignores_error_caused_by_interpreter_shutdown():
    program = """
import time
from concurrent.futures import ThreadPoolExecutor
from bizrec_widgets.workspace.jobs.workers import Worker

def job():
    while True:
        pool.submit(int)
        time.sleep(0.01)

pool = ThreadPoolExecutor(2)
worker = Worker(on_error=print, on_progress=print)
worker.submit("job", job)
pool.submit(worker.wait, 30)  # Python waits for the pool while the main thread is still alive.
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=True)
    assert process.stdout == ""
