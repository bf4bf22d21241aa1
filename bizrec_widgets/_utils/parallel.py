"""Parallel execution on a thread pool, or through joblib on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from importlib import import_module
from itertools import cycle, islice
from threading import Lock
from typing import Any

from bizrec_widgets._utils.progress import track_progress
from bizrec_widgets.errors import InputError

# Each thread holds a batch's working arrays, and memory bandwidth limits the gain from more.
_MAX_THREAD_COUNT = 4
_CONNECT_TIMEOUT_SECONDS = 10
_is_pool_thread = ContextVar("is_pool_thread", default=False)
# One entry per active `limit_blas_threads` block. Only the first holds the limiter.
_blas_limiters: list[Any] = []
_blas_lock = Lock()


def get_thread_count() -> int:
    """Return the number of usable cores, capped at `_MAX_THREAD_COUNT`."""
    return min(os.process_cpu_count() or 1, _MAX_THREAD_COUNT)


@cache
def _get_blas_controller() -> Any:
    """Return the controller of NumPy's and SciPy's BLAS. It detects only loaded libraries, so SciPy's is loaded
    first.
    """
    from threadpoolctl import ThreadpoolController

    import_module("scipy.linalg")
    return ThreadpoolController()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, since its idle threads spin between small calls and compete with the thread pool.

    The limit is process-wide, so the last of several overlapping blocks restores the original.
    """
    with _blas_lock:
        _blas_limiters.append(None if _blas_limiters else _get_blas_controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _blas_lock:
            limiter = _blas_limiters.pop()
            if limiter is not None:
                limiter.restore_original_limits()


def map_in_threads[Task, Outcome](
    label: str, function: Callable[[Task], Outcome], tasks: Sequence[Task], thread_count: int
) -> list[Outcome]:
    """Return `function(task)` for each task, in order, and report progress under `label`.

    The calling thread also runs tasks and never waits for a free pool thread, so calls may overlap and nest.
    """
    queue = deque(enumerate(tasks))
    results: dict[int, Outcome] = {}

    def drain_queue(pop_task: Callable[[], tuple[int, Task]], advance_progress: Callable[[], None]) -> None:
        """Run tasks from one end of the queue until it is empty."""
        try:
            while queue:
                try:
                    index, task = pop_task()
                except IndexError:  # Another thread took the last one.
                    break
                results[index] = function(task)
                advance_progress()
        finally:
            queue.clear()  # After an error, this stops the other threads.

    with track_progress(label, len(tasks)) as advance_progress, limit_blas_threads():
        pool_thread_count = min(thread_count, len(tasks)) - 1
        # Adjacent tasks share cached fits. Threads that start at opposite ends compute different fits concurrently.
        pop_functions = islice(cycle([queue.pop, queue.popleft]), max(pool_thread_count, 0))
        pool_context = copy_context()
        pool_context.run(_is_pool_thread.set, True)
        futures = [
            _get_thread_pool(os.getpid()).submit(pool_context.copy().run, drain_queue, pop_function, advance_progress)
            for pop_function in pop_functions
        ]
        try:
            drain_queue(queue.popleft, advance_progress)
        finally:
            started_futures = [future for future in futures if not future.cancel()]
            wait(started_futures)
        for future in started_futures:
            future.result()
    return [results[index] for index in range(len(tasks))]


def map_staggered[Task, Outcome](function: Callable[[Task], Outcome], tasks: Sequence[Task]) -> list[Outcome]:
    """Return `function(task)` for each task, in order. Pool threads run the tasks in reverse order.

    Threads that need the same fits then compute different ones concurrently, instead of all waiting for the first.
    """
    direction = -1 if _is_pool_thread.get() else 1
    return [function(task) for task in tasks[::direction]][::direction]


@cache
def _get_thread_pool(process_id: int) -> ThreadPoolExecutor:
    """Return the thread pool of the process `process_id`.

    The pool is reused, since a new thread starts on its parent's core and a slider update ends before it migrates.
    """
    return ThreadPoolExecutor(_MAX_THREAD_COUNT, thread_name_prefix="bizrec-pool")


def get_job_count() -> int:
    """Return the number of concurrent jobs of joblib's active backend: 1, unless the caller has selected a backend."""
    from joblib import effective_n_jobs

    return int(effective_n_jobs(None))


def map_on_cluster[Outcome](
    function: Callable[..., Outcome], arguments: Sequence[tuple[Any, ...]], advance_progress: Callable[[], None]
) -> list[Outcome]:
    """Return `function(*job)` for each job in `arguments`, through joblib. Without a backend, jobs run sequentially."""
    from joblib import Parallel, delayed

    results = []
    for result in Parallel(return_as="generator", batch_size=1)(delayed(function)(*job) for job in arguments):
        results.append(result)
        advance_progress()
    return results


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Run refits, sweeps and tuning on a Dask cluster, inside a `with` block. The cases are sent to the cluster.

    Parameters
    ----------
    address : str
        The scheduler's address, such as "tcp://10.0.0.5:8786".

    Returns
    -------
    context manager
        It connects on entry, and raises `InputError` if no scheduler answers.

    Examples
    --------
    >>> import bizrec_widgets as bz
    >>> def tune_on_cluster(cases, address):
    ...     with bz.cluster(address):
    ...         return bz.tune(cases)
    """
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster needs Dask. Install this package with its extra, as in '.[cluster]'.") from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address!r} ({error}). Check the address.") from None
    with client, parallel_config("dask", client=client, n_jobs=-1):
        yield
