import os

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import bizrec_widgets as bz

# Dask leaves sockets and files for the garbage collector when a worker dies.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture(scope="module")
def scheduler_address():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster.scheduler_address


@pytest.mark.slow
def test_cluster_results_match_local_results(scheduler_address, wholesale):
    def run_workloads():
        tuned = bz.tune(wholesale, protocol=bz.LeaveOneOut([2]), trials=12)
        refitted = bz.Experiment(wholesale).run({"bpr": bz.BPR(epochs=5)})
        return tuned.settings.assign(gain=tuned.gain), refitted.trials, bz.sensitivity(wholesale, bz.CaseBased()).along

    local_result = run_workloads()
    with Client(scheduler_address, set_as_default=False) as client:
        with bz.cluster(scheduler_address):
            cluster_result = run_workloads()
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) >= 4 + 5 + 2
    for expected, actual in zip(local_result, cluster_result, strict=True):
        pd.testing.assert_frame_equal(expected, actual)


def test_cluster_result_survives_worker_crash(scheduler_address, wholesale, tmp_path):
    marker, parent_pid = tmp_path / "killed", os.getpid()

    @bz.Custom
    def fit_with_one_crash(cases):
        if os.getpid() != parent_pid and "s001" not in cases.case_ids and not marker.exists():
            marker.touch()
            os._exit(1)
        counts = cases.selections.item.value_counts()
        return lambda company, items: counts

    local_result = bz.Experiment(wholesale, bz.LeaveOneOut([2])).run({"it": fit_with_one_crash}).trials
    with bz.cluster(scheduler_address):
        cluster_result = bz.Experiment(wholesale, bz.LeaveOneOut([2])).run({"it": fit_with_one_crash}).trials
    assert marker.exists()
    pd.testing.assert_frame_equal(local_result, cluster_result)
