"""Runs many independent calls, on this machine or on a Dask cluster.

Batches and benchmarks share it.
"""

import multiprocessing
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from workbench.core.errors import WorkbenchError, import_extra, require_count
from workbench.core.progress import progress

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_CLUSTER_WAIT_SECONDS = 30


def cores() -> int:
    """How many cores this process may use. A worker of ours is given a share of them."""
    share = os.environ.get("WORKBENCH_CORES", "")
    if share.isdecimal():
        return max(int(share), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_limits(threads: int) -> dict[str, str]:
    """The environment that keeps a process to so many threads."""
    return dict.fromkeys([*_THREAD_LIMITS, "WORKBENCH_CORES"], str(threads))


def run_all(
    function: Callable[[ItemT], ResultT],
    items: Iterable[ItemT],
    *,
    label: str,
    workers: int | None = None,
    scheduler: str | None = None,
    threads: bool = False,
) -> list[ResultT]:
    """Call an importable function on each item, and return the results in order."""
    results: dict[int, ResultT] = {}
    calls = run_each(
        function, list(items), label=label, workers=workers, scheduler=scheduler, threads=threads
    )
    with closing(calls):
        for index, result in calls:
            if isinstance(result, Exception):
                raise result
            results[index] = result
    return [results[index] for index in sorted(results)]


def run_each(
    function: Callable[[ItemT], ResultT],
    items: Sequence[ItemT],
    *,
    label: str,
    workers: int | None = None,
    scheduler: str | None = None,
    threads: bool = False,
) -> Generator[tuple[int, ResultT | Exception], None, None]:
    """Yield each item's index with its result, or its error, as soon as it is done.

    One worker means this process. `threads` suits a function that lets go of the interpreter.
    """
    count = min(cores() if workers is None else require_count("workers", workers, 1), len(items))
    if scheduler and items:
        results = _on_cluster(function, items, scheduler)
    elif count > 1:
        results = _in_pool(function, items, count, threads)
    else:
        results = ((index, _attempt(function, item)) for index, item in enumerate(items))
    with closing(results), progress(label, len(items)) as advance:
        for result in results:
            yield result
            advance(1)


def kill_children(pid: int | None = None) -> None:
    """End every descendant of a process, since Ctrl-C does not reach a kernel."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()


def _attempt(function: Callable[..., ResultT], *arguments: Any) -> ResultT | Exception:
    try:
        return function(*arguments)
    except Exception as error:
        return error


def _in_pool(
    function: Callable[[ItemT], ResultT], items: Sequence[ItemT], count: int, threads: bool
) -> Generator[tuple[int, ResultT | Exception], None, None]:
    pool: Executor = (
        ThreadPoolExecutor(count)
        if threads
        else ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _use_one_thread)
    )
    try:
        with threadpool_limits(1 if threads else None, "blas"):  # the threads fill the cores
            futures = {pool.submit(function, item): index for index, item in enumerate(items)}
            for future in as_completed(futures):
                yield futures.pop(future), _attempt(future.result)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _on_cluster(
    function: Callable[[ItemT], ResultT], items: Sequence[ItemT], scheduler: str
) -> Generator[tuple[int, ResultT | Exception], None, None]:
    """Dask runs a lost worker's calls again elsewhere."""
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(scheduler, timeout=_CLUSTER_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkbenchError(
            f"No Dask scheduler answers at {scheduler}: {error}. Check the address."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CLUSTER_WAIT_SECONDS)
        except TimeoutError as error:
            raise WorkbenchError(
                f"The scheduler at {scheduler} has no worker. Start one."
            ) from error
        futures = {client.submit(function, item, pure=False): i for i, item in enumerate(items)}
        for future in distributed.as_completed(list(futures), loop=client.loop):
            yield futures.pop(future), _attempt(future.result)


def _use_one_thread() -> None:
    os.environ.update(thread_limits(1), WORKBENCH_PROGRESS="0")
    threadpool_limits(1)  # for libraries that were loaded before the environment was set
