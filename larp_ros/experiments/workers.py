"""Executors for an experiment's jobs: a local process pool, or a Dask cluster."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from larp_ros.config.base import LarpError

CONNECTION_TIMEOUT = 10
"""Seconds to wait for the Dask scheduler."""

_JOB_LOCK = threading.Lock()


def run_single_threaded(
    function: Callable[..., Any], models_directory: Path, job: dict[str, Any]
) -> Any:
    """Run one job at a time on one thread, so that every worker computes the same result.

    Without the lock, the threads of a Dask worker would share torch's global random generator.
    """
    with _JOB_LOCK:
        torch.set_num_threads(1)
        return function(models_directory, **job)


@contextmanager
def open_executor(scheduler_address: str | None, cache_directory: Path) -> Iterator[Executor]:
    """Yield a Dask executor, or a local process pool if `scheduler_address` is None.

    Workers exchange models through the parent of `cache_directory`, so each must have access to it.
    """
    if scheduler_address:
        with _connect_to_scheduler(scheduler_address) as client:
            _check_shared_directory(client, cache_directory)
            yield client.get_executor(pure=False)
        return
    # One thread per worker. Workers inherit these variables before they import any library.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", LP_NUM_THREADS="0")
    pool = ProcessPoolExecutor(
        max_workers=len(os.sched_getaffinity(0)),
        mp_context=multiprocessing.get_context("spawn"),
        initializer=_start_parent_monitor,
    )
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _connect_to_scheduler(address: str) -> Any:
    from distributed import Client

    try:
        return Client(address, timeout=CONNECTION_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LarpError(
            f"cannot connect to a Dask scheduler at {address}: {error}. Check --cluster"
        ) from None


def _check_shared_directory(client: Any, cache_directory: Path) -> None:
    access_by_worker = client.run(cache_directory.is_dir)
    workers = [worker for worker, has_access in access_by_worker.items() if not has_access]
    if workers:
        raise LarpError(
            f"Dask workers {', '.join(workers)} cannot access {cache_directory.parent}; "
            "put --out on a shared file system"
        )


def _start_parent_monitor() -> None:
    """Make this worker exit when its parent process does."""

    def exit_after_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    threading.Thread(target=exit_after_parent, daemon=True).start()
